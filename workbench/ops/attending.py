"""Attention, and the rotation that tells it where each token stands. Read `_plain_attention` first."""

import functools
import math
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import FixedTensor, Indices, Tensor, composite, dtypes, primitive, vjp
from workbench.core.basics import cast
from workbench.core.precision import widened
from workbench.core.shapes import UNKNOWN, UNRANKED, Shape, broadcast_shape, check_broadcasts_to, check_rank, differ
from workbench.kernels import attention as kernel
from workbench.ops.activations import softmax
from workbench.ops.arrays import concat, cut_into, reshape, reshape_like
from workbench.ops.deferred import when_sized
from workbench.ops.linalg import matrix_transpose
from workbench.ops.logic import where
from workbench.ops.reductions import reduce_max
from workbench.ops.sizes import count_cells


def _plain_attention(q: Tensor, k: Tensor, v: Tensor, mask: Any = 0, *, causal: bool, scale: Any) -> Tensor:
    """The definition, for a float mask. It holds every score at once, so only derivatives of gradients run it."""
    if (heads := _heads(q.shape)) > (shared := _heads(k.shape)) > 1:
        k, v = (x[..., np.arange(heads) * shared // heads, :, :] for x in (k, v))
    scores = q @ matrix_transpose(k) * _scale(scale, q) + mask
    if causal:
        queries, keys = scores.shape[-2:]
        scores = where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)
    return where(reduce_max(scores, -1, keepdims=True) == -np.inf, 0, softmax(scores)) @ v


@composite
def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: FixedTensor | None = None, causal: bool = False, scale: float | None = None
) -> Tensor:
    """`softmax(q @ k.mT * scale) @ v`: each query gets an average of the values, weighted by how well their keys match.

    q is [..., heads, queries, size], k is [..., heads, keys, size], and v is like k but may have another size. k and v
    may have fewer heads, each of which then serves a run of q's. `scale` is `1 / sqrt(size)` unless given.

    `mask` broadcasts to [..., heads, queries, keys]. A boolean one is true where a key may be seen; a float one is
    added to the scores, and has a gradient. `causal` hides later keys, and lines the last query up with the last key,
    as a cache needs. A query that sees nothing gives zeros. The scores are made a tile at a time, and made again for
    the gradient, so memory grows with the length and not with its square.

    >>> q = k = np.zeros((1, 3, 4))  # every key matches equally well
    >>> wb.attention(q, k, [[[3.0], [5.0], [10.0]]], causal=True)[0, :, 0]
    Tensor([3., 4., 6.], dtype=float64)
    """
    if mask is not None and mask.dtype.kind not in "bf":
        raise TypeError(f"mask must hold booleans, or floats to add, not {mask.dtype}. For 1s and 0s, use mask != 0")
    return _attention(q, k, v, *([] if mask is None else [mask]), causal=causal, scale=scale)


def _heads(x: Shape) -> Any:
    return x[-3] if len(x) > 2 else 1


def _scale(scale: float | None, q: Array) -> float:
    return 1 / math.sqrt(q.shape[-1] or 1) if scale is None else scale


def _check_fits(name: str, shape: Shape, layout: str, whole: Shape) -> None:
    try:
        check_broadcasts_to(shape, whole)
    except ValueError:
        raise ValueError(f"{name} must broadcast to {layout}, which is {whole}, but its shape is {shape}") from None


def _attended_shape(q: Shape, k: Shape, v: Shape, *mask: Shape, causal: bool, scale: Any) -> Shape:
    for name, shape in ("q", q), ("k", k), ("v", v):
        check_rank(shape, name, 2, layout="[..., heads, time, size]")
    if differ(q[-1], k[-1]):
        raise ValueError(f"q and k must end in the same size, but their shapes are {q} and {k}")
    if differ(k[-2], v[-2]) or differ(_heads(k), _heads(v)):
        raise ValueError(f"k and v must have the same heads and time, but their shapes are {k} and {v}")
    if _heads(k) == 0 or _heads(q) % _heads(k) > 0:
        raise ValueError(f"k has {_heads(k)} heads, which must divide the {_heads(q)} of q. Heads are axis -3")
    if not isinstance(scale, int | float | None):
        raise TypeError(f"scale must be a number, not {scale!r}")
    heads = (_heads(q),) if max(len(q), len(k), len(v)) > 2 else ()
    rows = (*broadcast_shape(q[:-3], k[:-3], v[:-3]), *heads, q[-2])
    if mask:
        _check_fits("mask", mask[0], "[..., heads, queries, keys]", (*rows, k[-2]))
    return (*rows, v[-1])


def _attended_dtype(*inputs: dtypes.DType, **_: Any) -> dtypes.DType:
    return dtypes.real_floating(*inputs[:3])


def _wide(*arrays: Array) -> list[Array]:
    """The arrays in the dtype that the kernel takes. `adds_up` would make numbers of a boolean mask as well."""
    dtype = widened(dtypes.real_floating(*[x.dtype for x in arrays]))
    return [x.astype(dtype, copy=False) for x in arrays]


@primitive(shape=_attended_shape, dtype=_attended_dtype)
def _attention(q: Array, k: Array, v: Array, *mask: Array, causal: bool, scale: Any) -> Array:
    out = kernel.attend([*_wide(q, k, v), *mask], causal, _scale(scale, q))
    return out.astype(_attended_dtype(q.dtype, k.dtype, v.dtype), copy=False)


@_attention.gradient()
def _(g: Tensor, out: Tensor, *inputs: Tensor, **settings: Any) -> list[Tensor | None]:
    flat = _attention_shares(g, *inputs, of_mask=False, **settings)
    pieces = cut_into(flat, [count_cells(x) for x in inputs[:3]], 0)
    return [*map(reshape_like, pieces, inputs), None][: len(inputs)]


@_attention.gradient("mask")
def _(g: Tensor, out: Tensor, *inputs: Tensor, **settings: Any) -> Tensor:
    return reshape_like(_attention_shares(g, *inputs, of_mask=True, **settings), inputs[3])


@primitive(shape=lambda *_, **__: (UNKNOWN,), dtype=lambda g, *_, **__: g)
def _attention_shares(g: Array, *inputs: Array, causal: bool, scale: Any, of_mask: bool) -> Array:
    """The gradients of q, k and v, or else the mask's. One pass gives all three, so they come flat and end to end."""
    wide_g, *wide = _wide(g, *inputs[:3])
    flat = kernel.shares(wide_g, [*wide, *inputs[3:]], causal, _scale(scale, inputs[0]), of_mask)
    return flat.astype(g.dtype, copy=False)


@_attention_shares.gradient()
def _(g: Tensor, out: Tensor, *inputs: Tensor, of_mask: bool, **settings: Any) -> list[Tensor]:
    def plain_shares(g: Tensor, *xs: Tensor) -> Tensor:
        found = vjp(functools.partial(_plain_attention, **settings), *xs)[1](g)
        return concat([reshape(share, -1) for share in (found[3:] if of_mask else found[:3])])

    # vjp takes only floats. As floats, a boolean mask is 0 where a key may be seen and -inf elsewhere.
    wide = widened(out.dtype)
    floats = [cast(x, wide) for x in inputs[:4]]
    floats += [cast(where(mask, 0, -np.inf) if mask.dtype == bool else mask, wide) for mask in inputs[4:]]
    sized = functools.partial(when_sized, plain_shares, shape=lambda: (UNKNOWN,), dtype=wide)
    return list(vjp(sized, *floats)[1](g))


def _rotated_shape(x: Shape, positions: Shape, base: float, interleaved: bool) -> Shape:
    if not base > 0:
        raise ValueError(f"base must be above 0, not {base}")
    if x is not UNRANKED:
        check_rank(x, "x", 1, layout="[..., time, size]")
        if x[-1] % 2 > 0:
            raise ValueError(f"x must end in an even size, since its cells turn in pairs, but its shape is {x}")
        _check_fits("positions", positions, "x's [..., time]", x[:-1])
    return x


@primitive(shape=_rotated_shape, dtype=dtypes.real_floating)
def rotary(x: Array, positions: Indices, base: float = 10000.0, interleaved: bool = False) -> Array:
    """x's cells taken in pairs as points of a plane, and pair i turned by the angle `position / base ** (2 i / size)`.

    When queries and keys are both turned, their product depends only on how far apart they stand. x is
    [..., time, size], and the integers `positions` broadcast to [..., time]. A pair is a cell from each half of the
    last axis, as in Llama's checkpoints, or two neighbours if `interleaved`.

    >>> wb.rotary([[1.0, 0.0], [1.0, 0.0]], positions=[0, 1]).numpy().round(2)
    array([[1.  , 0.  ],
           [0.54, 0.84]])
    """
    xp, half, dtype = backend(x), x.shape[-1] // 2, dtypes.real_floating(x.dtype)
    angles = positions[..., None] * base ** (xp.arange(half) / -half)  # in float64, or far positions would blur
    cos, sin = xp.cos(angles).astype(widened(dtype)), xp.sin(angles).astype(widened(dtype))
    first, second = np.s_[0::2, 1::2] if interleaved else np.s_[:half, half:]
    a, b, out = x[..., first], x[..., second], xp.empty(x.shape, dtype)
    out[..., first], out[..., second] = a * cos - b * sin, a * sin + b * cos
    return out


@rotary.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, positions: Tensor, **settings: Any) -> Tensor:
    return rotary(g, -cast(positions, "int64"), **settings)
