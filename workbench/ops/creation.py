"""Tensors made from a shape, from indices or by chance."""

from typing import Any

import numpy as np

from workbench.backend import Array, backend_for
from workbench.core import Fixed, IndexTensor, Tensor, as_tensors, composite, dtypes, primitive, static_shape
from workbench.core.basics import cast
from workbench.core.settings import static_setting
from workbench.core.shapes import Shape, same_shape, shapes_differ, sizes, whole
from workbench.kernels.dropout import survivors
from workbench.ops.arrays import broadcast_to, expand_dims
from workbench.ops.kinks import maximum
from workbench.ops.logic import where
from workbench.ops.reductions import reduce_max
from workbench.ops.sizes import positions


def _given_shape(shape: Any, **_: Any) -> Shape:
    return sizes(shape)


@primitive(shape=_given_shape, dtype=dtypes.chosen)
def zeros(shape: Any, dtype: Any = "float32", device: str | None = None) -> Array:
    """A tensor of zeros: False for booleans, and empty for strings, which stay on the CPU.

    >>> wb.zeros([2])
    Tensor([0., 0.], dtype=float32)
    """
    dtype = dtypes.chosen(dtype=dtype)
    return backend_for("cpu" if dtype.kind in "SU" and device != "gpu" else device).zeros(shape, dtype)


@primitive(shape=_given_shape, dtype=dtypes.chosen)
def ones(shape: Any, dtype: Any = "float32", device: str | None = None) -> Array:
    """A tensor of ones.

    >>> wb.ones([2], "int32")
    Tensor([1, 1], dtype=int32)
    """
    return backend_for(device).ones(shape, dtypes.chosen(dtype=dtype))


@composite
def fill(shape: Any, value: Any) -> Tensor:
    """A tensor with one scalar in every cell. A Python float gives float32. The scalar's gradient is a sum.

    >>> wb.fill([2], 12.0)
    Tensor([12., 12.], dtype=float32)
    """
    return broadcast_to(_scalars(value=value)[0], shape)


def _scalars(*beside: Tensor, **values: Any) -> list[Tensor]:
    """Scalars of one dtype, which is float32 if all that is known is that some are Python floats."""
    tensors = as_tensors(*values.values(), name=" or ".join(values), beside=beside)
    for name, t in zip(values, tensors, strict=True):
        if shapes_differ(static_shape(t), ()):
            raise ValueError(f"{name} must be a scalar, but its shape is {t.shape}. For an array, see wb.broadcast_to")
    kinds = set(map(type, values.values()))
    return [cast(t, "float32") for t in tensors] if float in kinds and kinds <= {float, int} else tensors


@composite
def one_hot(indices: IndexTensor, depth: Any, on_value: Any = 1.0, off_value: Any = 0, dtype: Any = None) -> Tensor:
    """A new last axis of size `depth`, with `on_value` at each index. An index outside it gives only `off_value`.

    >>> wb.one_hot([2, -1], 3)
    Tensor([[0., 0., 1.],
            [0., 0., 0.]], dtype=float32)
    """
    whole(static_setting(depth), "depth")
    hot = where(
        expand_dims(indices, -1) == positions(indices, depth),
        *_scalars(indices, on_value=on_value, off_value=off_value),
    )
    return hot if dtype is None else cast(hot, dtype)


@composite
def sequence_mask(lengths: IndexTensor, maxlen: Any = None, dtype: Any = "bool") -> Tensor:
    """A new last axis that is True for the first `lengths` cells. It is `maxlen` long; by default, as the longest.

    >>> wb.sequence_mask([1, 3], 3)
    Tensor([[ True, False, False],
            [ True,  True,  True]], dtype=bool)
    """
    maxlen = maximum(reduce_max(lengths), 0) if maxlen is None else maxlen
    whole(static_setting(maxlen), "maxlen")
    return cast(positions(lengths, maxlen) < expand_dims(lengths, -1), dtype)


@composite
def random_uniform(shape: Any, low: float = 0.0, high: float = 1.0, dtype: Any = "float32", seed: Any = None) -> Tensor:
    """Numbers drawn evenly from `low` up to `high`. `seed` is an int or a NumPy Generator. A graph draws at each run.

    >>> wb.random_uniform([3], seed=0).shape
    (3,)
    """
    if not low <= high:
        raise ValueError(f"low must not be above high, but they are {low} and {high}")
    return _draw(shape, dtype, "uniform", (low, high), np.random.default_rng(seed))


@composite
def random_normal(
    shape: Any, mean: float = 0.0, stddev: float = 1.0, dtype: Any = "float32", seed: Any = None
) -> Tensor:
    """Numbers from a normal distribution. They are drawn on the host, so a seed gives the same ones on any device.

    >>> wb.random_normal([2, 3], seed=0).shape
    (2, 3)
    """
    if not stddev >= 0:
        raise ValueError(f"stddev must be at least 0, not {stddev}")
    return _draw(shape, dtype, "normal", (mean, stddev), np.random.default_rng(seed))


@primitive(shape=_given_shape, dtype=dtypes.chosen, stateful=True)
def _draw(shape: Any, dtype: Any, distribution: str, parameters: Any, generator: Any) -> Array:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"dtype must be a float, not {np.dtype(dtype)}")
    return backend_for().asarray(np.asarray(getattr(generator, distribution)(*parameters, shape), dtype))


@composite
def dropout(x: Tensor, rate: float, seed: Any = None) -> Tensor:
    """x with each cell set to 0 by the chance `rate`. The rest are scaled by `1 / (1 - rate)`, so the mean is kept.

    The gradient goes through the same cells. `seed` is an int or a NumPy Generator. A graph draws at each run.

    >>> wb.dropout(np.ones(5), 0.5, seed=0)
    Tensor([2., 2., 2., 0., 0.], dtype=float64)
    """
    if not 0 <= rate <= 1:
        raise ValueError(f"rate must be from 0 to 1, not {rate}")
    dtype = dtypes.floating(x.dtype)
    return x * _survivors(x, rate, dtype, np.random.default_rng(seed)) if rate else cast(x, dtype)


@primitive(shape=same_shape, dtype=dtypes.chosen, stateful=True)
def _survivors(like: Fixed, rate: float, dtype: Any, generator: Any) -> Array:
    """The factor for each cell."""
    return survivors(like, rate, generator) * dtype.type(1 / (1 - rate) if rate < 1 else 0)
