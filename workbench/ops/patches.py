"""The cells under a sliding window: as they are, or pooled."""

from typing import Any

from workbench.backend import Array
from workbench.core import Fixed, Tensor, composite, dtypes, primitive, static_shape
from workbench.core.basics import ones_like
from workbench.core.bounds import within
from workbench.core.precision import adds_up
from workbench.core.settings import frozen
from workbench.core.shapes import Shape, differ, sizes
from workbench.kernels import pooling, windows
from workbench.ops.arrays import reshape
from workbench.ops.indexing import gather
from workbench.ops.reductions import reduce_mean
from workbench.ops.sizes import count_cells
from workbench.ops.sliding import Sliding, per_axis, spatial_rank


@composite
def extract_convolution_patches(
    x: Tensor, filter_shape: Any, padding: Any = "VALID", strides: Any = None, dilation_rate: Any = None
) -> Tensor:
    """What each output of a convolution reads, as [batch, *out, *kernel, in]. `filter_shape` is [*kernel, in, out].

    With one patch to a row, the convolution is a matrix product. A cell in several patches adds their gradients.

    >>> wb.extract_convolution_patches(np.arange(4).reshape(1, 4, 1), [2, 1, 1], dilation_rate=2)[0, :, :, 0]
    Tensor([[0, 2],
            [1, 3]], dtype=int64)
    """
    rank, filters = spatial_rank(x), sizes(frozen(filter_shape), "filter_shape")
    if len(filters) != rank + 2:
        raise ValueError(f"filter_shape must have {rank + 2} sizes, [*kernel, in, out], but it is {list(filters)}")
    if differ(static_shape(x)[-1], filters[-2]):
        raise ValueError(f"x has {x.shape[-1]} channels, but filter_shape {list(filters)} expects {filters[-2]}")
    return _patches(x, filters[:-2], Sliding.checked(rank, padding, strides, dilation_rate))


@primitive(shape=lambda x, kernel, sliding: (x[0], *sliding.output_sizes(x, kernel), *kernel, x[-1]))
def _patches(x: Array, kernel: Shape, sliding: Sliding) -> Array:
    return windows.patches(x, sliding.over(x, kernel))


@_patches.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, kernel: Shape, sliding: Sliding) -> Tensor:
    return _add_patches(g, x, kernel, sliding)


@adds_up
@primitive(shape=lambda patches, like, kernel, sliding: like)
def _add_patches(patches: Array, like: Fixed, kernel: Shape, sliding: Sliding) -> Array:
    return windows.add_patches(patches, like.shape, sliding.window(like.shape, kernel))


@_add_patches.gradient("patches")
def _(g: Tensor, out: Tensor, patches: Tensor, like: Tensor, kernel: Shape, sliding: Sliding) -> Tensor:
    return _patches(g, kernel, sliding)


def _pool_settings(x: Tensor, window: Any, padding: Any, strides: Any) -> tuple[Shape, Sliding]:
    rank = spatial_rank(x)
    kernel = per_axis(window, rank, "window")
    sliding = Sliding.checked(rank, padding, kernel if strides is None else strides)
    if isinstance(sliding.padding, tuple) and any(
        max(pair) >= n for pair, n in zip(sliding.padding, kernel, strict=True)
    ):
        raise ValueError(
            f"padding {padding} must be less than the window {list(kernel)}, or a window would hold no cell"
        )
    if x.dtype.kind not in "biuf":
        raise TypeError(f"x must hold real numbers, not {x.dtype}")
    return kernel, sliding


@composite
def avg_pool(x: Tensor, window: Any, padding: Any = "VALID", strides: Any = None) -> Tensor:
    """The mean of each window of x, [batch, *spatial, channels], with padding left out. Strides default to the window.

    >>> wb.avg_pool(np.array([1.0, 3.0, 8.0]).reshape(1, 3, 1), 2, "SAME")[0, :, 0]
    Tensor([2., 8.], dtype=float64)
    """
    kernel, sliding = _pool_settings(x, window, padding, strides)
    taps = range(-1 - len(kernel), -1)
    mean = reduce_mean(_patches(x, kernel, sliding), taps)
    if sliding.padding == "VALID":
        return mean
    return mean / reduce_mean(_patches(ones_like(x[:1, ..., :1], mean.dtype), kernel, sliding), taps)


@composite
def max_pool(x: Tensor, window: Any, padding: Any = "VALID", strides: Any = None) -> Tensor:
    """The largest cell of each window of x, [batch, *spatial, channels]. Strides default to the window.

    Padding never wins, and on a tie the first cell in reading order gets the whole gradient.

    >>> wb.max_pool(np.array([1, 3, -8]).reshape(1, 3, 1), 2, "SAME")[0, :, 0]
    Tensor([ 3, -8], dtype=int64)
    """
    return _max_pool(x, *_pool_settings(x, window, padding, strides))


@primitive(shape=lambda x, kernel, sliding: (x[0], *sliding.output_sizes(x, kernel), x[-1]))
def _max_pool(x: Array, kernel: Shape, sliding: Sliding) -> Array:
    return pooling.max_pool(x, sliding.over(x, kernel))


@_max_pool.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, kernel: Shape, sliding: Sliding) -> Tensor:
    return _to_maxima(g, x, out, kernel, sliding)


@adds_up
@primitive(shape=lambda values, x, pooled, kernel, sliding: x)
def _to_maxima(values: Array, x: Fixed, pooled: Fixed, kernel: Shape, sliding: Sliding) -> Array:
    return pooling.max_pool_gradient(values, x, pooled, sliding.window(x.shape, kernel))


@_to_maxima.gradient("values")
def _(g: Tensor, out: Tensor, values: Tensor, x: Tensor, pooled: Tensor, kernel: Shape, sliding: Sliding) -> Tensor:
    return gather(reshape(g, [count_cells(g)]), _max_pool_sources(x, pooled, kernel, sliding))


@primitive(shape=lambda x, pooled, kernel, sliding: pooled, dtype=dtypes.index)
def _max_pool_sources(x: Fixed, pooled: Fixed, kernel: Shape, sliding: Sliding) -> Array:
    return within(pooling.max_pool_sources(x, pooled, sliding.window(x.shape, kernel)), x.size)
