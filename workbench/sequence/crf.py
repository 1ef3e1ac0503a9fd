"""A linear-chain conditional random field, which scores whole paths of tags.

A path's score is `inputs[b, t, tag]` at each step plus `transitions[tag, next tag]` at each move, and -inf forbids
either. Inputs are [batch, time, tags], tags [batch, time] and lengths [batch]. What lies past a length is never used.
"""

import math
from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import Fixed, IndexTensor, Indices, Mask, Tensor, composite, dtypes, primitive, static_shape, vjp
from workbench.core.bounds import known_within, within
from workbench.core.shapes import Shape, best_known, check_rank, differ, same_shape, shapes_differ
from workbench.kernels import crf as kernel
from workbench.ops import (
    cast,
    concat,
    exp,
    expand_dims,
    gather_nd,
    maximum,
    reduce_sum,
    reshape,
    reshape_like,
    stack,
    take_along_axis,
    transpose,
)
from workbench.ops.arrays import cut_into
from workbench.ops.checks import check_range
from workbench.ops.logic import only_where
from workbench.ops.sizes import count_cells, positions


def _steps_shape(lengths: Shape, padded: Shape, name: str) -> Shape:
    rank, layout = (3, "[batch, time, tags]") if name == "inputs" else (2, "[batch, time]")
    check_rank(padded, name, rank, rank, layout)
    if padded[2:] == (0,):
        raise ValueError(f"inputs must have at least one tag, but their shape is {padded}")
    if shapes_differ(lengths, padded[:1]):
        raise ValueError(f"lengths must have one number for each of {padded[0]} sequences, but its shape is {lengths}")
    return padded[:2]


@primitive(shape=_steps_shape, dtype=lambda **_: np.dtype(bool))
def _real_steps(lengths: Indices, padded: Fixed, name: str) -> Array:
    """Which steps are not padding, as [batch, time]."""
    surely_fit = known_within(lengths, 0, padded.shape[1] + 1)
    if not surely_fit and (wrong := (lengths < 0) | (lengths > padded.shape[1])).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"lengths[{row}] is {int(lengths[row])}, but it must be from 0 to the {padded.shape[1]} steps of {name}"
        )
    return backend(padded).arange(padded.shape[1]) < lengths[:, None]


def _tags_shape(tags: Shape, real: Shape, count: int) -> Shape:
    if shapes_differ(tags, real):
        raise ValueError(f"tags must have the [batch, time] of inputs, {real}, but their shape is {tags}")
    return real


@primitive(shape=_tags_shape, dtype=dtypes.index)
def _checked_tags(tags: Indices, real: Mask, count: int) -> Array:
    """The tags with 0 for padding, which may hold anything."""
    unpadded = tags * real
    if not known_within(tags, 0, count):
        check_range(unpadded, count, "tags", "the set of tags")
    return within(unpadded.astype("int64"), count)


def _check_transitions(transitions: Shape, count: Any) -> None:
    check_rank(transitions, "transitions", 2, 2, "[tag, next tag]")
    if differ(*transitions) or differ(best_known(*transitions), count):
        raise ValueError(f"transitions must be [tags, tags], here {(count, count)}, but their shape is {transitions}")


def _score_dtype(*scores: Tensor) -> dtypes.DType:
    dtype = dtypes.floating(*(x.dtype for x in scores))
    if dtype.kind == "c":
        raise TypeError(f"scores must be real, not {dtype}")
    return dtype


@composite
def crf_unary_score(tags: IndexTensor, lengths: IndexTensor, inputs: Tensor) -> Tensor:
    """For each sequence, the sum of `inputs[b, t, tags[b, t]]` over its `lengths[b]` steps. Padding may hold any tag.

    >>> wb.sequence.crf_unary_score([[1, 0, -1]], [2], [[[1.0, 2.0], [10.0, 20.0], [100.0, 200.0]]])
    Tensor([12.], dtype=float64)
    """
    real = _real_steps(lengths, inputs, "inputs")
    chosen = _checked_tags(tags, real, count_cells(inputs, 2))
    return reduce_sum(only_where(real, take_along_axis(inputs, chosen[..., None])[..., 0]), 1)


@composite
def crf_binary_score(tags: IndexTensor, lengths: IndexTensor, transitions: Tensor) -> Tensor:
    """For each sequence, the sum of `transitions[tag, next tag]` over its moves. A length of 0 or 1 has none.

    >>> wb.sequence.crf_binary_score([[0, 1, 1]], [3], [[1.0, 2.0], [10.0, 20.0]])
    Tensor([22.], dtype=float64)
    """
    _check_transitions(static_shape(transitions), best_known(*static_shape(transitions)))
    real = _real_steps(lengths, tags, "tags")
    chosen = _checked_tags(tags, real, count_cells(transitions, 0))
    moves = gather_nd(transitions, stack([chosen[:, :-1], chosen[:, 1:]], -1))
    return reduce_sum(only_where(real[:, 1:], moves), 1)


def _forward_shape(inputs: Shape, transitions: Shape) -> Shape:
    _check_transitions(transitions, inputs[0])
    return inputs


@primitive(shape=_forward_shape, dtype=lambda *_: np.dtype("float64"))
def _forward_scores(inputs: Array, transitions: Array) -> Array:
    """`out[j, t] = inputs[j, t] + logsumexp(out[:, t - 1] + transitions[:, j])`, on [tags, time, batch]."""
    return kernel.forward_scores(inputs, transitions)


@_forward_scores.gradient()
def _(g: Tensor, out: Tensor, inputs: Tensor, transitions: Tensor) -> list[Tensor]:
    flat = _forward_shares(cast(g, inputs.dtype), out, transitions)  # see `_plain_shares`
    marginals, moves = cut_into(flat, [count_cells(inputs), count_cells(transitions)], 0)
    return [reshape_like(marginals, inputs), reshape_like(moves, transitions)]


def _plain_shares(g: Tensor, totals: Tensor, transitions: Tensor) -> Tensor:
    """The gradient flows back along the paths, and a move gets all that flows through it. Both come flat."""
    came_from = _came_from(totals[:, :-1], transitions)
    marginals = _carry(g, came_from, backwards=True)
    return concat([reshape(t, [count_cells(t)]) for t in (marginals, reduce_sum(came_from * marginals[:, 1:], (2, 3)))])


@primitive(shape=lambda g, totals, transitions: (math.prod(g) + math.prod(transitions),), dtype=lambda g, *_: g)
def _forward_shares(step: Array, totals: Array, transitions: Array) -> Array:
    """`_plain_shares`, with no room taken for each pair of tags at each step."""
    return kernel.forward_scores_gradient(step, totals, transitions)


@_forward_shares.gradient()
def _(g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor]:
    return list(vjp(_plain_shares, *inputs)[1](g))


@primitive(shape=lambda totals, transitions: (*transitions, *totals[1:]), dtype=lambda totals, transitions: transitions)
def _came_from(totals: Array, transitions: Array) -> Array:
    """The slope of each step's logsumexp, a softmax: `[i, j]` is the chance that a path into tag j came from tag i."""
    return kernel.came_from(totals, transitions)


@_came_from.gradient()
def _(g: Tensor, out: Tensor, totals: Tensor, transitions: Tensor) -> list[Tensor]:
    slopes = out * (g - reduce_sum(g * out, 0))
    return [reduce_sum(slopes, 1), reduce_sum(slopes, (2, 3))]


@primitive(shape=same_shape)
def _carry(amounts: Array, shares: Array, backwards: bool) -> Array:
    """Running sums through time, weighted by `shares`. Each direction is the other's gradient, so any order works."""
    return kernel.carry(amounts, shares, backwards)


@_carry.gradient()
def _(g: Tensor, out: Tensor, amounts: Tensor, shares: Tensor, backwards: bool) -> list[Tensor]:
    returned = _carry(g, shares, not backwards)
    earlier, later = (returned, out) if backwards else (out, returned)
    return [returned, earlier[:, None, :-1] * later[:, 1:]]


@primitive(shape=lambda totals, is_last: totals[2:])
def _total_at(totals: Array, is_last: Mask) -> Array:
    """The logsumexp over the tags at the step that `is_last` marks. With none it is 0, the empty path's score."""
    xp = backend(totals)
    last = xp.where(is_last, totals, 0).sum(axis=1)
    peak = kernel.peak_of(last)
    return xp.where(is_last.any(axis=0), peak + xp.log(xp.exp(last - peak).sum(axis=0)), 0)


@_total_at.gradient("totals")
def _(g: Tensor, out: Tensor, totals: Tensor, is_last: Tensor) -> Tensor:
    last = reduce_sum(only_where(is_last, totals), 1, keepdims=True)
    return only_where(is_last, g * exp(last - maximum(out, dtypes.lowest(out.dtype))))


def _tags_first(inputs: Tensor, lengths: Tensor) -> Tensor:
    """The inputs as [tags, time, batch], with 0 for padding."""
    return only_where(transpose(_real_steps(lengths, inputs, "inputs")), transpose(inputs))


def _log_norm(inputs: Tensor, lengths: Tensor, transitions: Tensor) -> Tensor:
    dtype = np.result_type(_score_dtype(inputs, transitions), np.float32)
    scores = [x if x.dtype == dtype else cast(x, dtype) for x in (_tags_first(inputs, lengths), transitions)]
    is_last = expand_dims(positions(inputs, count_cells(inputs, 1)) + 1, 1) == lengths
    return _total_at(_forward_scores(*scores), is_last)


def _path_score(inputs: Tensor, tags: Tensor, lengths: Tensor, transitions: Tensor) -> Tensor:
    unary = crf_unary_score(tags, lengths, cast(inputs, "float64"))
    return unary + crf_binary_score(tags, lengths, cast(transitions, "float64"))


@composite
def crf_log_norm(inputs: Tensor, lengths: IndexTensor, transitions: Tensor) -> Tensor:
    """For each sequence, the log of the sum of exp(score) over all its paths, in time linear in its length.

    Its gradient in `inputs` is the chance of each tag at each step, and in `transitions` the expected count of each
    move. A length of 0 gives 0. If every path is forbidden it is -inf, with gradient 0.

    >>> wb.exp(wb.sequence.crf_log_norm(np.zeros((1, 3, 2)), [3], [[0, 0], [0, -np.inf]]))  # no two 1s in a row
    Tensor([5.], dtype=float64)
    """
    return cast(_log_norm(inputs, lengths, transitions), _score_dtype(inputs, transitions))


@composite
def crf_log_likelihood(inputs: Tensor, tags: IndexTensor, lengths: IndexTensor, transitions: Tensor) -> Tensor:
    """For each sequence, the log of the chance of its tags: their score less `crf_log_norm`.

    A length of 0 gives 0, and a forbidden path gives -inf.

    >>> wb.exp(wb.sequence.crf_log_likelihood(np.zeros((1, 3, 2)), [[1, 0, 1]], [3], [[0, 0], [0, -np.inf]]))
    Tensor([0.2], dtype=float64)
    """
    norm = _log_norm(inputs, lengths, transitions)
    score = _path_score(inputs, tags, lengths, transitions)
    return cast(score - only_where(norm != -np.inf, norm), _score_dtype(inputs, transitions))


def _best_shape(inputs: Shape, lengths: Shape, transitions: Shape) -> Shape:
    _check_transitions(transitions, inputs[0])
    return (inputs[2], inputs[1])


@primitive(shape=_best_shape, dtype=dtypes.index)
def _best_tags(inputs: Fixed, lengths: Indices, transitions: Fixed) -> Array:
    return within(kernel.best_tags(inputs, lengths.astype("int64"), transitions), len(inputs))


@composite
def crf_decode(inputs: Tensor, lengths: IndexTensor, transitions: Tensor) -> tuple[Tensor, Tensor]:
    """The best path of each sequence, by Viterbi's algorithm: `(tags padded with 0, scores)`.

    A tie goes to the lower tag, from the last step backwards. The scores' gradient is that of the path chosen.

    >>> wb.sequence.crf_decode([[[0.0, 1.0], [0.0, 3.0], [0.0, 1.0]]], [3], [[0, 0], [0, -np.inf]])
    (Tensor([[0, 1, 0]], dtype=int64), Tensor([3.], dtype=float64))
    """
    dtype = _score_dtype(inputs, transitions)
    tags = _best_tags(_tags_first(inputs, lengths), lengths, transitions)
    return tags, cast(_path_score(inputs, tags, lengths, transitions), dtype)
