"""A shift and a scale for each channel: biases, and normalisation over a batch or over each row."""

from workbench.backend import Array
from workbench.core import Tensor, composite, dtypes, primitive, static_shape
from workbench.core.basics import cast, sum_like
from workbench.core.forgetting import reads_only
from workbench.core.precision import adds_up
from workbench.core.shapes import UNRANKED, Shape, Size, best_known, check_option, check_rank, replaced, shapes_differ
from workbench.kernels import norms
from workbench.ops.elementwise import rsqrt
from workbench.ops.reductions import reduce_mean, reduce_sum

_CHANNELS_FIRST = ("NCW", "NCHW", "NCDHW")


@composite
def bias_add(x: Tensor, bias: Tensor, data_format: str | None = None) -> Tensor:
    """x plus one number for each channel. Unlike `add` it stretches nothing else, so a wrong size is an error.

    The channels are the last axis, or the second if `data_format` is "NCW", "NCHW" or "NCDHW".

    >>> wb.bias_add([[1, 2], [3, 4]], [10, 20])
    Tensor([[11, 22],
            [13, 24]], dtype=int64)
    """
    check_option(data_format, "data_format", (None, "NWC", "NHWC", "NDHWC", *_CHANNELS_FIRST))
    return _add_along(x, bias, 1 if data_format in _CHANNELS_FIRST else -1)


def _biased_shape(x: Shape, bias: Shape, axis: int) -> Shape:
    check_rank(x, "x", 2 if axis == 1 else 1)
    _check_channels(x[axis], "x", bias=bias)
    return replaced(x, axis % len(x), best_known(x[axis], *(() if bias is UNRANKED else bias)))


@primitive(shape=_biased_shape)
def _add_along(x: Array, bias: Array, axis: int) -> Array:
    return x + (bias.reshape(len(bias), *[1] * (x.ndim - 2)) if axis == 1 else bias)


@_add_along.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, bias: Tensor, axis: int) -> Tensor:
    return g


@_add_along.gradient("bias")
def _(g: Tensor, out: Tensor, x: Tensor, bias: Tensor, axis: int) -> Tensor:
    return reduce_sum(g, [0, *range(2, x.ndim)]) if axis == 1 else sum_like(g, bias)


reads_only("shapes", _add_along)


def _check_channels(channels: Size, owner: str, **vectors: Shape) -> None:
    for name, shape in vectors.items():
        if shapes_differ(shape, (channels,)):
            raise ValueError(f"{name} must have shape ({channels},), a number for each channel of {owner}, not {shape}")


@adds_up
@composite
def batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, offset: Tensor | None, scale: Tensor | None, epsilon: float = 1e-3
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset. All of them broadcast; offset and scale may be None.

    The statistics are inputs: `wb.nn.BatchNorm` gives it the batch's own in training, and moving averages afterwards.

    >>> wb.batch_norm([1.0, 5.0], mean=3.0, variance=4.0, offset=10.0, scale=2.0, epsilon=0)
    Tensor([ 8., 12.], dtype=float64)
    """
    normalized = (x - mean) * _multiplier(variance, scale, epsilon)
    return normalized if offset is None else normalized + offset


@adds_up
@composite
def fold_batch_norm(
    filters: Tensor, mean: Tensor, variance: Tensor, offset: Tensor | None, scale: Tensor | None, epsilon: float = 1e-3
) -> tuple[Tensor, Tensor]:
    """`(filters, bias)` that do in one convolution, or matmul, what these filters and then `batch_norm` would do.

    Both steps are linear, so the scale of each output channel (the last axis of `filters`) can move into its filter.

    >>> wb.fold_batch_norm([[6.0]], mean=[3.0], variance=[4.0], offset=[10.0], scale=[1.0], epsilon=0)
    (Tensor([[3.]], dtype=float64), Tensor([8.5], dtype=float64))
    """
    if filters.shape is not None:
        check_rank(static_shape(filters), "filters", 1, layout="the last for the output channels")
        given = {"mean": mean, "variance": variance, "offset": offset, "scale": scale}
        vectors = {name: static_shape(t) for name, t in given.items() if t is not None and t.shape not in ((), (1,))}
        _check_channels(static_shape(filters)[-1], "the filters' output", **vectors)
    multiplier = _multiplier(variance, scale, epsilon)
    shift = mean * multiplier
    return filters * multiplier, -shift if offset is None else offset - shift


def _multiplier(variance: Tensor, scale: Tensor | None, epsilon: float) -> Tensor:
    inverse = rsqrt(variance + _checked_epsilon(epsilon))
    return inverse if scale is None else inverse * scale


def _checked_epsilon(epsilon: float) -> float:
    if not epsilon >= 0:
        raise ValueError(f"epsilon must be at least 0, not {epsilon}")
    return float(epsilon)


@adds_up
@composite
def layer_norm(x: Tensor, scale: Tensor | None = None, offset: Tensor | None = None, epsilon: float = 1e-5) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, with the mean and variance of each row of the last axis.

    Unlike in `batch_norm`, no example depends on another. `scale` and `offset` have a number for each cell of a row.

    >>> wb.layer_norm([[1.0, 3.0], [10.0, 50.0]], epsilon=0)
    Tensor([[-1.,  1.],
            [-1.,  1.]], dtype=float64)
    """
    return _scaled(_unit_rows(_rows(x), True, _checked_epsilon(epsilon)), scale, offset)


@adds_up
@composite
def rms_norm(x: Tensor, scale: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
    """x / sqrt(mean(x ** 2) + epsilon) * scale, along the last axis: `layer_norm` that does not subtract the mean.

    >>> wb.rms_norm([1.0, 7.0], epsilon=0)
    Tensor([0.2, 1.4], dtype=float64)
    """
    return _scaled(_unit_rows(_rows(x), False, _checked_epsilon(epsilon)), scale, None)


def _rows(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else cast(x, dtypes.real_floating(x.dtype))


def _scaled(x: Tensor, scale: Tensor | None, offset: Tensor | None) -> Tensor:
    if x.shape is not None:
        given = {name: static_shape(t) for name, t in [("scale", scale), ("offset", offset)] if t is not None}
        _check_channels(static_shape(x)[-1], "x", **given)
    x = x if scale is None else x * scale
    return x if offset is None else x + offset


def _rows_shape(x: Shape, *_: Shape, **__: float) -> Shape:
    check_rank(x, "x", 1)
    return x


@primitive(shape=_rows_shape)
def _unit_rows(x: Array, centre: bool, epsilon: float) -> Array:
    return norms.unit_rows(x, centre, epsilon)


@_unit_rows.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, centre: bool, epsilon: float) -> Tensor:
    return _unit_rows_share(g, x, centre, epsilon)


reads_only("inputs", _unit_rows)


@primitive(shape=_rows_shape)
def _unit_rows_share(step: Array, x: Array, centre: bool, epsilon: float) -> Array:
    """How `_unit_rows(x)` changes when x takes a step. That matrix is symmetric, so this is its gradient too."""
    return norms.unit_rows_gradient(step.astype(x.dtype, copy=False), x, centre, epsilon)


@_unit_rows_share.gradient()
def _(g: Tensor, out: Tensor, step: Tensor, x: Tensor, centre: bool, epsilon: float) -> list[Tensor]:
    def mean(t: Tensor) -> Tensor:
        return reduce_mean(t, -1, keepdims=True)

    y, back, deviation = _unit_rows(x, centre, epsilon), _unit_rows_share(g, x, centre, epsilon), x - centre * mean(x)
    bend = y * mean(g * out) + out * mean(g * y) + back * mean(step * y)
    return [back, -bend * rsqrt(mean(deviation * deviation) + epsilon)]
