"""What each twin is tried on before it is trusted: rows of one warp and of several, ties, NaN and infinities."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.backend import Array, move
from workbench.kernels.cuda import array_forms, launchers, sliding
from workbench.kernels.windows import Window

Arguments = tuple[Any, ...]

_OWN_DTYPES = {"add_rows": "fdil", "extreme_rows": "fdil", "walk_back": "l", "fraction": "d"}
_WINDOWS = [  # the input's shape, and how it is read
    ((3, 9, 8, 8), Window((3, 2), (2, 1), (1, 2), ((1, 2), (0, 1)))),
    ((2, 4, 5, 6, 3), Window((2, 3, 2), (1, 2, 2), (2, 1, 1), ((1, 0), (1, 1), (0, 1)))),
    ((2, 300, 1), Window((5,), (1,), (1,), ((2, 2),))),
]


def dtypes_of(name: str) -> list[np.dtype[Any]]:
    """Those that a twin's first array may have."""
    return [np.dtype("int64" if code == "l" else code) for code in _OWN_DTYPES.get(name, "fd")]


def twin_of(name: str) -> Callable[..., Any]:
    twin: Callable[..., Any] = vars(launchers).get(name) or vars(sliding)[name]
    return twin


def fault(name: str, array_form: Callable[..., Any], dtype: np.dtype[Any]) -> str | None:
    """What to tell the user if the twin, on the GPU, falls short of the array form on the CPU; or None."""
    found = _shortfall(name, array_form, dtype)
    return found and f"The GPU kernel {name} {found}. Its slower array form is used instead."


def _shortfall(name: str, array_form: Callable[..., Any], dtype: np.dtype[Any]) -> str | None:
    for arguments in _Draws(dtype).trials(name):
        try:
            found = twin_of(name)(*[move(x, "gpu") if type(x) is np.ndarray else x for x in copy.deepcopy(arguments)])
            results = [move(x, "cpu") for x in _as_tuple(found)]
        except MemoryError:
            raise  # which says nothing about the kernel
        except Exception as error:  # CuPy has a class for each of CUDA's libraries
            return f"does not run ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
        with np.errstate(all="ignore"):
            if not all(map(_agree, results, _as_tuple(array_form(*arguments)))):
                return f"disagrees with its NumPy form in {dtype}"
    return None


def _as_tuple(result: Any) -> tuple[Array, ...]:
    return result if isinstance(result, tuple) else (result,)


def _agree(found: Array, expected: Array) -> bool:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype) or found.dtype.kind != "f":
        return found.dtype == expected.dtype and np.array_equal(found, expected)
    tolerance = 2e-4 if found.dtype == np.float32 else 1e-10
    return bool(np.allclose(found, expected, rtol=tolerance, atol=tolerance, equal_nan=True))


class _Draws:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.rng = dtype, np.random.default_rng(0)

    def coarse(self, *shape: int) -> Array:
        """Small multiples of a quarter: they tie, and their products are exact even in a card's TF32."""
        return (self.rng.integers(-12, 13, shape) / 4).astype(self.dtype)

    def awkward(self, *shape: int) -> Array:
        """The same, with a row that is all -inf, and some others that hold -inf, NaN or inf."""
        x = self.coarse(*shape)
        if self.dtype.kind == "f":
            rows = x.reshape(-1, shape[-1])
            rows[1], rows[2, ::3], rows[3, -2:], rows[4, 0] = -np.inf, -np.inf, np.nan, np.inf
        return x

    @np.errstate(all="ignore")
    def trials(self, name: str) -> list[Arguments]:
        on_rows = [self._on_rows(flag, n) for flag, n in [(True, 5), (False, 70), (True, 701)]]
        tables = on_rows if name in on_rows[0] else [self._on_windows(*each) for each in _WINDOWS]
        return [table[name]() for table in tables]

    def _on_rows(self, flag: bool, n: int) -> dict[str, Callable[[], Arguments]]:
        x, g, pick, tags = self.awkward(12, n), self.coarse(12, n), self.rng.integers, min(n, 40)
        scores, moves, lengths = self.awkward(tags, 4, 3), self.coarse(tags, tags), np.array([4, 0, 2])
        scores[3:5], beams = self.coarse(2, 4, 3), (self.coarse(3, 4), pick(9, size=(3, 4)), pick(3, size=(3, 4)) == 0)
        return {
            "gelu": lambda: (x, flag),
            "gelu_gradient": lambda: (g, x, array_forms["gelu"](x, flag), flag),
            "survivors": lambda: (self.coarse(14, n), 0.3, np.random.default_rng(n)),
            "power": lambda: (x, g if flag else g[0, :1]),
            "fraction": lambda: (
                abs(g) + 2,
                abs(g) / 9,
                abs(g) + (9 if flag else 0.5),
                1.0 * (g > 0),
                1.0 * (g < 0),
                flag,
            ),
            "column_sums": lambda: (g.T,),
            "unit_rows": lambda: (x, flag, 1e-3),
            "unit_rows_gradient": lambda: (g, x, flag, 1e-3),
            "softmax_of_visible": lambda: (x.reshape(2, 6, n), flag),
            "softmax_gradient": lambda: (g, self.coarse(12, n)),
            "sum_exp": lambda: (x, g[:, 0]),
            "cross_entropy": lambda: (x, pick(n, size=12)),
            "softmax_minus_one_hot": lambda: (x, pick(n, size=12)),
            "top_k_indices": lambda: (x, 5),
            "best_children": lambda: (x, *beams, 2, 0.6, flag),
            "walk_back": lambda: (
                pick(9, size=(4, 3, n)),
                pick(n, size=(4, 3, n)),
                np.arange(4)[:, None, None] < lengths[:, None],
                0,
            ),
            "add_rows": lambda: (x.T, pick(4, size=n), 5),
            "extreme_rows": lambda: (x.T, pick(4, size=n), 5, flag, 7),
            "forward_scores": lambda: (scores, moves),
            "best_tags": lambda: (scores, lengths, moves),
            "carry": lambda: (self.coarse(tags, 4, 3), self.coarse(tags, tags, 3, 3) / 16, flag),
        }

    def _on_windows(self, shape: tuple[int, ...], window: Window) -> dict[str, Callable[[], Arguments]]:
        x, filters, out = self.coarse(*shape), self.coarse(*window.kernel, shape[-1], 6), window.output_sizes(shape)
        g, odd = self.coarse(shape[0], *out, 6), self.awkward(*shape)
        return {
            "correlate": lambda: (x, filters, window),
            "filter_gradient": lambda: (x, g, window),
            "input_gradient": lambda: (g, filters, shape, window),
            "max_pool": lambda: (odd, window),
            "max_pool_gradient": lambda: (
                self.coarse(shape[0], *out, shape[-1]),
                odd,
                array_forms["max_pool"](odd, window),
                window,
            ),
        }
