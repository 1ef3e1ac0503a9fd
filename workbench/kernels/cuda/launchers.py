"""The twins. Each has the name and the arguments of an array form, whose first array is never empty here."""

import math
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.kernels.cuda.launching import DeclinedError, for_cells, for_rows, launch, threads_for

_MOST_PLACES = 256  # top-k takes a round for each, so for more a sort is quicker


def _empty(like: Array, shape: tuple[int, ...] | None = None, dtype: Any = None) -> Array:
    return backend(like).empty(like.shape if shape is None else shape, dtype or like.dtype)


def gelu(x: Array, approximate: bool) -> Array:
    for_cells("cells.gelu", x.size, x, out := _empty(x), approximate)
    return out


def gelu_gradient(g: Array, x: Array, y: Array, approximate: bool) -> Array:
    for_cells("cells.gelu_gradient", x.size, g, x, out := _empty(x), approximate)
    return out


def power(x: Array, y: Array) -> Array:
    xp, step, shape = backend(x), int(y.size > 1), np.broadcast_shapes(x.shape, y.shape)
    x, y, out = xp.broadcast_to(x, shape), xp.broadcast_to(y, shape) if step else y, _empty(x, shape)
    for_cells("cells.power", out.size, x, y, out, step)
    return out


def fraction(a: Array, x: Array, bx: Array, a_slope: Array, bx_slope: Array, upper: bool) -> tuple[Array, Array]:
    given = [backend(a).broadcast_to(each, a.shape) for each in (a, x, bx, a_slope, bx_slope)]
    for_cells("fractions.fraction", a.size, *given, values := _empty(a), log_slopes := _empty(a), upper)
    return values, log_slopes


def survivors(like: Array, rate: float, generator: "np.random.Generator") -> Array:
    bits, each, pairs = generator.bit_generator, 16, like.size // 2
    with bits.lock:
        now: Any = bits.state
        if type(bits) is not np.random.PCG64 or now["has_uint32"] or like.size % 2:  # each draw must serve two cells
            raise DeclinedError
        halves = [half for name in ("state", "inc") for half in divmod(now["state"][name], 2**64)]
        kept = _empty(like, dtype=bool)
        launch("cells.survivors", -(-pairs // (each * 256)), 256, kept, rate, *halves, each, pairs)
        bits.advance(pairs)
    return kept


def column_sums(x: Array) -> Array:
    rows = len(x)
    for power in 2 / 3, 1 / 3, 0:  # so that no thread has a long sum
        folded = _empty(x, (math.ceil(rows**power), x.shape[1]))
        for_cells("cells.fold_rows", folded.size, x, folded, x.size)
        x = folded
    return x[0]


def unit_rows(x: Array, centre: bool, epsilon: float) -> Array:
    for_rows("rows.unit_rows", x, out := _empty(x), centre, epsilon)
    return out


def unit_rows_gradient(g: Array, x: Array, centre: bool, epsilon: float) -> Array:
    for_rows("rows.unit_rows_gradient", g, x, out := _empty(x), centre, epsilon)
    return out


def softmax_of_visible(scores: Array, causal: bool) -> Array:
    for_rows("rows.softmax_of_visible", scores, causal, scores.shape[-2])
    return scores


def softmax_gradient(g: Array, weights: Array) -> Array:
    for_rows("rows.softmax_gradient", g, weights)
    return g


def sum_exp(x: Array, peaks: Array) -> Array:
    for_rows("rows.sum_exp", x, peaks, totals := _empty(x, x.shape[:-1]))
    return totals


def cross_entropy(logits: Array, labels: Array) -> Array:
    for_rows("rows.cross_entropy", logits, labels, losses := _empty(logits, labels.shape))
    return losses


def softmax_minus_one_hot(logits: Array, labels: Array) -> Array:
    for_rows("rows.softmax_minus_one_hot", logits, labels, out := _empty(logits))
    return out


def top_k_indices(x: Array, k: int) -> Array:
    if not 0 < k <= _MOST_PLACES:
        raise DeclinedError
    for_rows("searching.top_k_indices", x, out := _empty(x, (len(x), k), "int64"), k)
    return out


def best_children(
    logits: Array, log_probs: Array, lengths: Array, finished: Array, eos_token: int, penalty: float, masked: bool
) -> tuple[Array, ...]:
    batch, width = finished.shape
    k = min(2 * width, logits.shape[1])
    count, logits = min(2 * width, width * k), backend(logits).ascontiguousarray(logits)
    tokens = top_k_indices(logits, k)
    added, faulty = _empty(logits, tokens.shape), _empty(finished)
    for_rows("searching.added_by_tokens", logits, tokens, added, faulty, k)
    fields = [_empty(logits, (batch, count), dtype) for dtype in ("int64", "int64", None, "int64", None, bool)]
    fields.append(_empty(logits, (batch,), "int64"))
    known = added, tokens, faulty, log_probs, lengths, finished
    settings = eos_token, penalty, masked, width, k, count
    launch("searching.best_children", batch, threads_for(width * k), *known, _empty(added), *fields, *settings)
    return tuple(fields)


def walk_back(tokens: Array, parents: Array, real: Array, end_token: int) -> Array:
    steps, batch, width = tokens.shape
    for_cells(
        "searching.walk_back", batch * width, tokens, parents, real, out := _empty(tokens), end_token, steps, width
    )
    return out


def add_rows(rows: Array, ids: Array, count: int) -> Array:
    total = backend(rows).zeros((count, rows.shape[1]), rows.dtype)
    for_cells("scatter.add_rows", rows.size if count else 0, rows, ids, total, *total.shape)
    return total


def extreme_rows(rows: Array, ids: Array, count: int, largest: bool, empty: Any) -> Array:
    xp, is_float = backend(rows), rows.dtype.kind == "f"
    least, most = (-math.inf, math.inf) if is_float else (np.iinfo(rows.dtype).min, np.iinfo(rows.dtype).max)
    best, has_rows = xp.full((count, rows.shape[1]), least if largest else most, rows.dtype), xp.zeros((count, 1), bool)
    for_cells("scatter.extreme_rows", rows.size, rows, ids, best, has_rows, largest, rows.shape[1])
    return xp.where(has_rows, best, rows.dtype.type(empty))


def forward_scores(inputs: Array, transitions: Array) -> Array:
    (tags, steps, batch), totals = inputs.shape, _empty(inputs, dtype="float64")
    launch("crf.forward_scores", batch, threads_for(tags), inputs, transitions, totals, tags, steps)
    return totals


def best_tags(inputs: Array, lengths: Array, transitions: Array) -> Array:
    tags, steps, batch = inputs.shape
    best, path = _empty(inputs, dtype="float64"), _empty(inputs, (batch, steps), "int64")
    launch("crf.best_tags", batch, threads_for(tags), inputs, lengths, transitions, best, path, tags, steps)
    return path


def carry(amounts: Array, shares: Array, backwards: bool) -> Array:
    (tags, steps, batch), totals = amounts.shape, amounts.copy("C")
    launch("crf.carry", batch, threads_for(tags), totals, shares, backwards, tags, steps)
    return totals
