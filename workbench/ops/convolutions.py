"""Convolution. It and its two gradients are one sum over x, the filters and y, with each of the three left out in turn.

So the gradients of each of them are the other two, and the three give every order.
"""

from typing import Any

from workbench.backend import Array
from workbench.core import Tensor, composite, primitive, static_shape
from workbench.core.forgetting import reads_only
from workbench.core.precision import adds_up
from workbench.core.settings import frozen
from workbench.core.shapes import Shape, as_tuple, check_option, check_rank, differ, shapes_differ, sizes, whole
from workbench.kernels import convolution as kernel
from workbench.ops.arrays import concat, split, transpose
from workbench.ops.sizes import shape as shape_of
from workbench.ops.sliding import Sliding, spatial_rank


@composite
def convolution(
    x: Tensor,
    filters: Tensor,
    padding: Any = "VALID",
    strides: Any = None,
    dilation_rate: Any = None,
    data_format: str | None = None,
    groups: int = 1,
) -> Tensor:
    """Slide filters over x, in 1, 2 or 3 dimensions. As everywhere in deep learning, the kernel is not flipped.

    Along each axis, output `o` reads the inputs `o * stride + tap * dilation_rate - padding_before`.

    x is [batch, *spatial, in], or has its channels second if `data_format` is "NCW", "NCHW" or "NCDHW". Filters are
    [*kernel, in // groups, out]. `padding` is "VALID" (none), "SAME" (ceil(size / stride) outputs, the odd cell at the
    end), "CAUSAL" (all at the start) or a [before, after] pair for each axis. An int stands for every axis.

    >>> x, w = np.arange(6).reshape(1, 6, 1), np.array([1, 10]).reshape(2, 1, 1)
    >>> wb.convolution(x, w, dilation_rate=3)[0, :, 0]
    Tensor([30, 41, 52], dtype=int64)
    """
    rank = spatial_rank(filters if x.shape is None else x)
    axes = "DHW"[-rank:]
    check_option(data_format, "data_format", (None, f"N{axes}C", f"NC{axes}"))
    sliding = Sliding.checked(rank, padding, strides, dilation_rate)
    if data_format == f"NC{axes}":
        x = transpose(x, [0, *range(2, rank + 2), 1])
    y = _convolve(x, filters, sliding) if whole(groups, "groups", 1) == 1 else _in_groups(x, filters, sliding, groups)
    return transpose(y, [0, rank + 1, *range(1, rank + 1)]) if data_format == f"NC{axes}" else y


def _in_groups(x: Tensor, filters: Tensor, sliding: Sliding, groups: int) -> Tensor:
    check_rank(static_shape(filters), "filters", x.ndim, x.ndim, "[*kernel, in // groups, out]")
    channels, (each, outputs) = static_shape(x)[-1], static_shape(filters)[-2:]
    if differ(channels, each * groups) or outputs % groups > 0:
        raise ValueError(
            f"with {groups} groups, filters of shape {filters.shape} need {each * groups} input channels and a "
            f"multiple of {groups} output channels, but these are {channels} and {outputs}"
        )
    pairs = zip(split(x, groups, -1), split(filters, groups, -1), strict=True)
    return concat([_convolve(part, own_filters, sliding) for part, own_filters in pairs], -1)


@composite
def conv_transpose(
    y: Tensor, filters: Tensor, input_shape: Any, padding: Any = "VALID", strides: Any = None, dilation_rate: Any = None
) -> Tensor:
    """The gradient of `convolution` in its input: each cell of y stamps the filter onto the cells that it read.

    All but y describe that convolution, so the result has `input_shape`, [batch, *spatial, in]. It must be given,
    since with a stride several sizes lead to the same y.

    >>> y, w = np.array([1, 100]).reshape(1, 2, 1), np.array([1, 2, 3]).reshape(3, 1, 1)
    >>> wb.conv_transpose(y, w, [1, 5, 1], strides=2)[0, :, 0]
    Tensor([  1,   2, 103, 200, 300], dtype=int64)
    """
    sliding = Sliding.checked(spatial_rank(y, "y"), padding, strides, dilation_rate)
    return _input_gradient(y, filters, as_tuple(frozen(input_shape)), sliding)


def _convolved_shape(x: Shape, filters: Shape, sliding: Sliding) -> Shape:
    rank = len(sliding.strides) + 2
    check_rank(x, "x", rank, rank, "[batch, *spatial, in]")
    check_rank(filters, "filters", rank, rank, "[*kernel, in, out]")
    if differ(x[-1], filters[-2]):
        raise ValueError(
            f"x has {x[-1]} channels, but filters of shape {filters} expect {filters[-2]}. "
            "Filters are [*kernel, in, out], and x has its channels last unless data_format says otherwise"
        )
    return (x[0], *sliding.output_sizes(x, filters[:-2]), filters[-1])


@adds_up
@primitive(shape=_convolved_shape)
def _convolve(x: Array, filters: Array, sliding: Sliding) -> Array:
    return kernel.correlate(x, filters, sliding.over(x, filters.shape[:-2]))


@_convolve.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, filters: Tensor, sliding: Sliding) -> Tensor:
    return _input_gradient(g, filters, shape_of(x), sliding)


@_convolve.gradient("filters")
def _(g: Tensor, out: Tensor, x: Tensor, filters: Tensor, sliding: Sliding) -> Tensor:
    return _filter_gradient(x, g, shape_of(filters), sliding)


reads_only("inputs", _convolve)


def _input_shape(y: Shape, filters: Shape, shape: Shape, sliding: Sliding) -> Shape:
    shape = sizes(shape, "input_shape")
    check_rank(shape, "input_shape", len(y), len(y), "as y has")
    expected = _convolved_shape(shape, filters, sliding)
    if shapes_differ(y, expected):
        raise ValueError(f"this convolution of input_shape {shape} gives shape {expected}, but y has shape {y}")
    return shape


@adds_up
@primitive(shape=_input_shape)
def _input_gradient(y: Array, filters: Array, shape: Shape, sliding: Sliding) -> Array:
    return kernel.input_gradient(y, filters, shape, sliding.window(shape, filters.shape[:-2]))


@_input_gradient.gradient("y")
def _(g: Tensor, out: Tensor, y: Tensor, filters: Tensor, shape: Shape, sliding: Sliding) -> Tensor:
    return _convolve(g, filters, sliding)


@_input_gradient.gradient("filters")
def _(g: Tensor, out: Tensor, y: Tensor, filters: Tensor, shape: Shape, sliding: Sliding) -> Tensor:
    return _filter_gradient(g, y, shape_of(filters), sliding)


@adds_up
@primitive(shape=lambda x, y, shape, sliding: shape)
def _filter_gradient(x: Array, y: Array, shape: Shape, sliding: Sliding) -> Array:
    return kernel.filter_gradient(x, y, sliding.window(x.shape, shape[:-2]))


@_filter_gradient.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor, shape: Shape, sliding: Sliding) -> Tensor:
    return _input_gradient(y, g, shape_of(x), sliding)


@_filter_gradient.gradient("y")
def _(g: Tensor, out: Tensor, x: Tensor, y: Tensor, shape: Shape, sliding: Sliding) -> Tensor:
    return _convolve(x, g, sliding)
