"""Attention, a tile of the scores at a time. A tile is some queries of some heads, against all the keys they see.

Each of its rows is whole, so its softmax is the ordinary one. The backward pass keeps nothing from the forward pass: it
computes each tile again. q, k and v are all float32 or all float64. The plain form is in `ops/attending.py`.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.blocks import block_bytes
from workbench.kernels.exponentials import softmax_gradient, softmax_of_visible
from workbench.kernels.threads import shared_out, thread_count

Tile = tuple[slice, ...]  # of the axes [..., heads of k, queries' heads for each, queries]

_ALL = slice(None)
_MOST_BYTES = 1 << 26  # of one tile, on any device


def attend(inputs: Sequence[Array], causal: bool, scale: float) -> Array:
    """The result for q, k, v and perhaps a mask."""
    rows, (q, k, v, mask) = _grouped(*inputs)
    out = backend(q).zeros_like(q, shape=(*rows, v.shape[-1]))  # laid out as q is, so that heads join with no copy

    def work(tiles: Iterable[Tile]) -> None:
        for tile, keys, weights in _tiles(tiles, q, k, mask, causal, scale):
            backend(q).matmul(weights, _part(v, keys), out=out[tile])

    shared_out(work, _cut(rows, k), like=q)
    shape = (*rows[:-3], rows[-3] * rows[-2], *out.shape[-2:])
    return out.reshape(shape[-max(x.ndim for x in inputs) :])


def shares(g: Array, inputs: Sequence[Array], causal: bool, scale: float, of_mask: bool) -> Array:
    """The gradients of q, k and v, or else that of the mask, flat and end to end."""
    rows, (q, k, v, mask) = _grouped(*inputs)
    wanted = [mask] if of_mask else [q, k, v]
    ends = list(itertools.accumulate(x.size for x in wanted))
    flat, g = backend(g).zeros(ends[-1], q.dtype), g.reshape(*rows, g.shape[-1])
    found = [flat[end - x.size : end].reshape(x.shape) for x, end in zip(wanted, ends, strict=True)]

    def work(bundles: Iterable[list[Tile]]) -> None:
        for tile, keys, weights in _tiles(itertools.chain(*bundles), q, k, mask, causal, scale):
            d_scores = softmax_gradient(g[tile] @ _part(v, keys).mT, weights)
            if of_mask:
                _add(_part(found[0], (*tile, keys[-1])), d_scores)
            else:
                _add(_part(found[0], tile), d_scores @ _part(k, keys))
                _add(_part(found[1], keys), _for_each_key(d_scores, _part(q, tile)))
                _add(_part(found[2], keys), _for_each_key(weights, g[tile]))

    shared_out(work, _bundles(_cut(rows, k), wanted), like=q)
    if not of_mask:
        flat[: ends[1]] *= scale
    return flat


def _grouped(q: Array, k: Array, v: Array, mask: Array | None = None) -> tuple[tuple[int, ...], list[Array]]:
    """The shape of the rows of scores, and views of one rank in which a head of k broadcasts over its group."""
    rank, groups = max(q.ndim, k.ndim, v.ndim, 3), k.shape[-3] if k.ndim > 2 else 1

    def split(x: Array) -> Array:
        *batch, heads, time, size = (1,) * (rank - x.ndim) + x.shape
        return x.reshape(*batch, *((1, 1) if heads == 1 else (groups, heads // groups)), time, size)

    q, k, v = split(q), split(k), split(v)
    batch = [max(sizes) if all(sizes) else 0 for sizes in zip(q.shape, k.shape, v.shape[:-4], strict=False)]
    return (*batch, *q.shape[-4:-1]), [q, k, v, None if mask is None else split(mask)]


def _tiles(
    tiles: Iterable[Tile], q: Array, k: Array, mask: Array | None, causal: bool, scale: float
) -> Iterator[tuple[Tile, Tile, Array]]:
    """Each tile, its keys, and its softmax. A row that sees nothing is all 0."""
    xp, length = backend(q), k.shape[-2]
    for tile in tiles:
        seen = tile[-1].stop + length - q.shape[-2] if causal else length
        if seen <= 0:
            continue
        keys, queries = (*tile[:-1], slice(seen)), _part(q, tile)
        if queries.shape[:-1] != (rows := tuple([cut.stop - cut.start for cut in tile])):
            queries = xp.broadcast_to(queries, (*rows, q.shape[-1]))
        if on_gpu(q):  # there the queries are the fewer cells to scale; on a CPU their short rows would be slower
            scores = (queries * scale) @ _part(k, keys).mT
        else:
            scores = queries @ _part(k, keys).mT
            scores *= scale
        if mask is not None and mask.dtype == bool:
            xp.copyto(scores, -math.inf, where=~_part(mask, (*tile, keys[-1])))
        elif mask is not None:
            scores += _part(mask, (*tile, keys[-1]))
        yield tile, keys, softmax_of_visible(scores, causal)


def _for_each_key(table: Array, by_query: Array) -> Array:
    """`table.mT @ by_query`. CuPy copies what is transposed in a stack of products, so there the table stays put."""
    return (by_query.mT @ table).mT if on_gpu(table) else table.mT @ by_query


def _cut(rows: tuple[int, ...], k: Array) -> list[Tile]:
    """Tiles that cover the rows: a run of queries, and as much as there is room for of each axis before it."""
    # On a CPU a shorter run makes slow products, and a longer one wastes more work on keys that `causal` hides.
    keys = k.shape[-2]
    run = rows[-1] if on_gpu(k) else min(max(keys // 4, 32), 64)
    row_bytes = max(keys, 1) * k.itemsize
    room = max(1, min(max(block_bytes(k) // 2 // row_bytes, run), _MOST_BYTES // row_bytes))
    if (threads := thread_count(k)) > 1:  # a tile for each, unless that makes them mostly Python
        share, least = math.prod(rows[:-1]) * run // threads, block_bytes(k) // 8 // row_bytes
        room = min(room, max(share, least, 1))
    cuts: list[list[slice]] = []
    for size in reversed(rows):
        step = max(1, min(size, room, size if cuts else run))
        step = math.ceil(size / math.ceil(size / step)) if size else 1  # so that the last is no mere sliver
        cuts.append([slice(start, min(start + step, size)) for start in range(0, size, step)])
        room //= step
    return list(itertools.product(*reversed(cuts)))


def _bundles(tiles: list[Tile], totals: list[Array]) -> list[list[Tile]]:
    """The tiles, with those together that add to the same cells of these totals, since two threads must not."""
    apart = [axis for axis in range(totals[0].ndim - 2) if all(x.shape[axis] > 1 for x in totals)]
    bundles: dict[tuple[int, ...], list[Tile]] = {}
    for tile in tiles:
        bundles.setdefault(tuple([tile[axis].start for axis in apart]), []).append(tile)
    return list(bundles.values())


def _part(x: Array, tile: Tile) -> Array:
    """`x[tile]`, for an x that may be broadcast."""
    return x[tuple([_ALL if size == 1 else cut for size, cut in zip(x.shape, tile, strict=False)])]


def _add(total: Array, share: Array) -> None:
    stretched = tuple(axis for axis, size in enumerate(total.shape) if size != share.shape[axis])
    total += share.sum(stretched, keepdims=True) if stretched else share
