"""Convolution and its two gradients as matrix products, on a block of patches at a time.

The whole patch matrix is `taps` times the size of the input. A block that fits in the cache is faster to make, and is
still large enough for the matrix product to run at full speed.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, groupby, product
from operator import add, itemgetter

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.blocks import as_rows, block_bytes, copy_runs, in_pieces, packed
from workbench.kernels.threads import even_cuts, shared_out, thread_count
from workbench.kernels.twins import has_twin
from workbench.kernels.windows import Window, patch_view

Place = tuple[slice, slice]  # some images, and some rows of their output


@has_twin
def correlate(x: Array, filters: Array, window: Window) -> Array:
    """[batch, *spatial, in] and [*kernel, in, out] give [batch, *out, out]."""
    xp, (channels, outputs) = backend(x), filters.shape[-2:]
    thin = 0 < 2 * outputs <= min(channels, 32) and x.ndim > 3 and window.strides[0] == 1 < len(filters)
    if thin and xp is np and x[:1].nbytes <= 4 * block_bytes(x) < 4 * x.nbytes:
        return _by_lines(x, filters, window)
    matrix = xp.ascontiguousarray(as_rows(filters))
    y = (xp.empty if filters.size else xp.zeros)((len(x), *window.output_sizes(x.shape), filters.shape[-1]), x.dtype)

    def work(places: Sequence[Place]) -> None:
        for place, rows in _patch_rows(x, window, places):
            xp.matmul(rows, matrix, out=as_rows(y[place]))

    if y.size and filters.size:
        shared_out(work, _places(x, y.shape[:-1], len(matrix)), like=x)
    return y


def _by_lines(x: Array, filters: Array, window: Window) -> Array:
    """With few outputs, making the patches takes longer than their product. So each line of the kernel acts as a
    filter of its own, on patches one line high, and the results are shifted into place and added.
    """
    lines, outputs = len(filters), filters.shape[-1]
    side_by_side = np.moveaxis(filters, 0, -2).reshape(1, *filters.shape[1:-1], lines * outputs)
    one_line = window._replace(kernel=(1, *window.kernel[1:]), pads=((0, 0), *window.pads[1:]))

    def piece(x: Array, y: Array) -> None:
        for line, part in enumerate(np.split(correlate(x, side_by_side, one_line), lines, -1)):
            shift = line * window.rates[0] - window.pads[0][0]
            read = part[:, max(shift, 0) : max(y.shape[1] + shift, 0)]
            y[:, max(-shift, 0) :][:, : read.shape[1]] += packed(read)

    y = np.zeros((len(x), *window.output_sizes(x.shape), outputs), x.dtype)
    in_pieces(piece, x, y, blocks=1 / 2)
    return y


@has_twin
def filter_gradient(x: Array, g: Array, window: Window) -> Array:
    """The patches, transposed, times the gradient of the output."""
    xp, shape = backend(x), (*window.kernel, x.shape[-1], g.shape[-1])

    def work(places: Sequence[Place]) -> Array:
        blocks = _patch_rows(x, window, places)  # for a small result, `@` would keep the other threads waiting
        return sum(rows.T.dot(as_rows(xp.ascontiguousarray(g[place]))) for place, rows in blocks)

    if not (g.size and math.prod(shape)):
        return xp.zeros(shape, x.dtype)
    return reduce(add, shared_out(work, _places(x, g.shape[:-1], math.prod(shape[:-1])), like=x)).reshape(shape)


@has_twin
def input_gradient(g: Array, filters: Array, shape: tuple[int, ...], window: Window) -> Array:
    """The gradient of each patch is g times the filters, transposed; patches that overlap add up."""
    xp = backend(g)
    channels, outputs = filters.shape[-2:]
    if not (g.size and filters.size):
        return xp.zeros(shape, g.dtype)
    rest = tuple((span - 1 - a, span - 1 - b) for span, (a, b) in zip(window.spans, window.pads, strict=True))
    if max(window.strides) == 1 and min(map(min, rest)) >= 0 and outputs <= 4 * channels:
        # At stride 1 this is itself a convolution, with the filters flipped, and nothing needs adding up.
        flipped = filters[(slice(None, None, -1),) * len(window.kernel)].swapaxes(-1, -2)
        return correlate(g, flipped, window._replace(pads=rest))
    total = xp.zeros(window.padded_shape(shape), g.dtype)
    # A stride's worth of neighbouring taps never meet the same cell twice, so they are added at once.
    joined = window.strides[-1] if window.rates[-1] == 1 and channels > 1 else 1
    *lines, last = window.kernel
    bunches = list(product(*map(range, lines), [slice(k, k + joined) for k in range(0, last, joined)]))
    targets, filters = patch_view(total, window, g.shape[1:-1]), xp.ascontiguousarray(filters)
    # A block holds every tap's share if there is one channel, and otherwise g, one share and its target.
    places = _places(g, g.shape[:-1], len(bunches) if channels == 1 else outputs + 2 * joined * channels)

    def add_shares(place: Place) -> None:
        rows = as_rows(xp.ascontiguousarray(g[place]))
        # With one channel, a tap alone would be a mere matrix times a vector: one product serves them all.
        shares = as_rows(filters) @ rows.T if channels == 1 else (rows @ as_rows(filters[b]).T for b in bunches)
        for bunch, share in zip(bunches, shares, strict=True):
            target = targets[place][(..., *bunch, slice(None))]
            target += share.reshape(target.shape)

    by_image = [list(same) for _, same in groupby(places, itemgetter(0))]  # two threads must not add to one image
    shared_out(lambda run: list(map(add_shares, chain(*run))), by_image, like=g)
    return total[window.inside(shape)]


def _places(like: Array, positions: tuple[int, ...], cells: int) -> list[Place]:
    """Blocks of several whole images, or of some rows of one, if each position of the output needs so many cells."""
    batch, height, *across = positions
    threads, room = thread_count(like), block_bytes(like) * (1 if on_gpu(like) else 2)  # a block is read only once
    rows = max(1, room // (math.prod([*across, cells]) * like.itemsize))
    fewest = math.ceil(batch / max(1, rows // height))
    count = 1 if fewest == 1 else math.ceil(fewest / threads) * threads  # as many for each thread
    return list(product(even_cuts(batch, count), even_cuts(height, max(1, round(height / rows)))))


def _patch_rows(x: Array, window: Window, places: Sequence[Place]) -> Iterator[tuple[Place, Array]]:
    """The patch matrix, a block at a time: one row for each output position, one column for each tap and channel."""
    xp, out = backend(x), window.output_sizes(x.shape)
    most = tuple(slice(max(cut.stop - cut.start for cut in cuts)) for cuts in zip(*places, strict=True))
    frame = xp.zeros(window.padded_shape(x[most[0]].shape), x.dtype)  # some images, with padding that stays zero
    view, framed = patch_view(frame, window, out), None
    store = xp.empty(view[most].size, x.dtype)
    # `take` beats a strided copy on pixels of two sizes, and on wide ones that are not neighbours. All blocks read
    # alike, each from where it starts in the frame.
    pixel = x.shape[-1] * x.itemsize
    taking = xp is np and len(places) > 2 and (pixel in (16, 32) or (pixel > 32 and window.rates[-1] > 1))
    if taking:
        pixels = np.arange(frame[..., 0].size).reshape(*frame.shape[:-1], 1)
        reads = patch_view(pixels, window, out)[most].ravel()
    for images, rows in places:
        if images != framed:
            frame[: len(x[images])][window.inside(x.shape)], framed = x[images], images
        patches = view[: len(x[images]), rows]
        if taking:
            taken, start = store[: patches.size].reshape(-1, x.shape[-1]), rows.start * window.strides[0]
            as_rows(frame)[start * pixels[0, 0].size :].take(reads[: len(taken)], 0, taken, "clip")
            yield (images, rows), taken.reshape(math.prod(patches.shape[: len(out) + 1]), -1)
        else:
            yield (images, rows), _as_matrix(patches, store[: patches.size], len(out))


def _as_matrix(patches: Array, store: Array, rank: int) -> Array:
    """Copy patches into `store`, in the order that makes the longest runs of neighbouring cells."""
    columns = math.prod(patches.shape[rank + 1 :])
    if patches.shape[-1] > 2:
        if patches.strides[-2] == patches.shape[-1] * patches.itemsize:  # undilated taps are neighbours, and join up
            patches = patches.reshape(*patches.shape[:-2], -1)
        return copy_runs(store.reshape(patches.shape), patches).reshape(-1, columns)
    taps_first = patches.transpose(*range(rank + 1, patches.ndim), *range(rank + 1))
    store.reshape(taps_first.shape)[...] = taps_first
    return store.reshape(columns, -1).T
