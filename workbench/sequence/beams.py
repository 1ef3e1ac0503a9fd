"""Beam search, and the mask that keeps a finished beam as it is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.backend import Array, backend, move
from workbench.core import (
    Fixed,
    IndexTensor,
    Indices,
    MaskTensor,
    Tensor,
    array_of,
    as_tensors,
    composite,
    dtypes,
    primitive,
    static_shape,
    wrap,
)
from workbench.core.bounds import known_within, same_values, within
from workbench.core.precision import widened
from workbench.core.shapes import Shape, check_rank, shapes_differ, whole
from workbench.core.tensor import watching
from workbench.kernels.exponentials import sum_exp
from workbench.kernels.searching import ALL_FINISHED, NOT_A_NUMBER, best_children, walk_back
from workbench.ops import (
    broadcast_to,
    cast,
    exp,
    is_finite,
    log,
    one_hot,
    pad,
    reduce_max,
    reshape,
    stack,
    stop_gradient,
    take_along_axis,
    transpose,
    where,
    zeros_like,
)
from workbench.ops.checks import below, check_range
from workbench.ops.sizes import count_cells, positions
from workbench.sequence.state import check_unchanged, out_of_reach, reordered


@composite
def mask_probs(log_probs: Tensor, eos_token: int, finished: MaskTensor) -> Tensor:
    """Make EOS certain for the beams that have finished: 0 there, and the lowest finite value for every other token.

    `log_probs` is [..., vocabulary] and `finished` is [...]. A finished beam then has one child, with its own score.

    >>> wb.exp(wb.sequence.mask_probs(np.log([[0.5, 0.5], [0.5, 0.5]]), 1, [False, True]))
    Tensor([[0.5, 0.5],
            [0. , 1. ]], dtype=float64)
    """
    check_rank(static_shape(log_probs), "log_probs", 1, layout="[..., vocabulary]")
    _check_eos(eos_token, static_shape(log_probs)[-1])
    if shapes_differ(static_shape(finished), static_shape(log_probs)[:-1]):
        raise ValueError(f"finished must have a flag for each beam, shape {log_probs.shape[:-1]}, not {finished.shape}")
    dtype = dtypes.floating(log_probs.dtype)
    is_eos = positions(log_probs, count_cells(log_probs, -1)) == eos_token
    return where(finished[..., None], where(is_eos, 0, dtypes.lowest(dtype)), cast(log_probs, dtype))


def _check_eos(eos_token: int, vocabulary: int) -> None:
    if whole(eos_token, "eos_token") >= vocabulary:
        raise ValueError(f"eos_token is {eos_token}, but the vocabulary has only {vocabulary} tokens")


class Beams(NamedTuple):
    """Candidates at one step, best first; each field is [batch, count]. One that holds nothing scores -inf."""

    tokens: Tensor  # the token that was just added
    parents: Tensor  # which of the step before's kept beams it was added to
    log_probs: Tensor
    lengths: Tensor
    scores: Tensor
    finished: Tensor


class BeamStep(NamedTuple):
    """One step of a search: the beams that were kept, and up to as many of the best that were pruned."""

    kept: Beams
    pruned: Beams


@dataclass(frozen=True)
class BeamSearchResult:
    """`tokens` is [batch, beam, max_length], best first and padded with EOS. The other tensors are [batch, beam]."""

    tokens: Tensor
    log_probs: Tensor
    lengths: Tensor
    scores: Tensor
    history: tuple[BeamStep, ...]

    def __repr__(self) -> str:
        return f"BeamSearchResult(tokens={self.tokens!r}, scores={self.scores!r}, {len(self.history)} steps)"


@composite(calls_back=True)
def beam_search(
    step: Callable[[Tensor, Any], tuple[Any, Any]],
    start_tokens: IndexTensor,
    eos_token: int,
    beam_width: int,
    max_length: int,
    length_penalty: float = 0.0,
    state: Any = None,
    mask_finished: bool = True,
) -> BeamSearchResult:
    """Grow sequences a token at a time, keeping the `beam_width` best for each of `start_tokens`, which is [batch].

    `step(tokens, state)` gives `(logits, state)` for `batch * beam` rows. `state` is arrays with `batch` rows, nested
    in lists, tuples, dicts or dataclasses; the search tiles it, and reorders it with the beams. A beam's score is
    `log_prob / ((5 + length) / 6) ** length_penalty`, and its EOS counts in its length. A beam with nothing to hold has
    -inf and length 0. The search stops early when all have finished. `mask_finished=False` shows what goes wrong
    without the mask.

    >>> table = np.log([[0.1, 0.5, 0.4], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]])  # token 0 is EOS
    >>> result = wb.sequence.beam_search(lambda t, state: (wb.gather(table, t), state), [0], 0, 2, 3)
    >>> result.tokens[0], wb.exp(result.log_probs[0])
    (Tensor([[2, 0, 0],
            [1, 0, 0]], dtype=int64), Tensor([0.36, 0.2 ], dtype=float64))
    """
    check_rank(static_shape(start_tokens), "start_tokens", 1, 1, "[batch]")
    _check_eager(start_tokens, "start_tokens")
    batch, width = len(start_tokens), whole(beam_width, "beam_width", 1)
    if not np.isfinite(length_penalty):
        raise ValueError(f"length_penalty must be finite, not {length_penalty}")
    rows = positions(start_tokens, batch)[:, None]
    beams = _first_beams(start_tokens, width)
    state = reordered(state, broadcast_to(rows, [batch, width]), batch)
    shared = out_of_reach(state, batch * width)
    history: list[BeamStep] = []
    for _ in range(whole(max_length, "max_length", 1)):
        logits, state = _call_step(step, reshape(beams.tokens, [batch * width]), state)
        _check_eos(eos_token, logits.shape[1])
        wide = logits if logits.dtype == widened(logits.dtype) else cast(logits, widened(logits.dtype))
        beams, pruned, all_finished = _next_beams(beams, wide, eos_token, float(length_penalty), mask_finished)
        history.append(BeamStep(_rounded(beams, logits), _rounded(pruned, logits)))
        if all_finished:
            break
        if width > 1:
            check_unchanged(state, batch * width, shared)
        if state is not None:
            state = reordered(state, below(rows * width + beams.parents, batch * width), batch * width)
    tokens, parents = stack([s.kept.tokens for s in history]), stack([s.kept.parents for s in history])
    steps = zeros_like(start_tokens, "int64") + len(history)
    paths = transpose(gather_tree(tokens, below(parents, width), steps, eos_token), [1, 2, 0])
    paths = where(beams.lengths[..., None] > 0, paths, eos_token)
    paths = pad(paths, [(0, 0), (0, 0), (0, max_length - len(history))], constant_values=eos_token)
    last = history[-1].kept
    return BeamSearchResult(paths, last.log_probs, last.lengths, last.scores, tuple(history))


def _rounded(beams: Beams, logits: Tensor) -> Beams:
    """The search adds halves up as floats, and reports them as halves."""
    if logits.dtype != np.float16:
        return beams
    return beams._replace(log_probs=cast(beams.log_probs, "float16"), scores=cast(beams.scores, "float16"))


def _first_beams(start_tokens: Tensor, width: int) -> Beams:
    """All start alike, so only the first may count, or the search would find one sequence `width` times."""
    tokens = broadcast_to(cast(start_tokens, "int64")[:, None], [len(start_tokens), width])
    log_probs = one_hot(zeros_like(start_tokens), width, 0.0, -np.inf, "float16")  # so as to take the logits' dtype
    return Beams(tokens, zeros_like(tokens), log_probs, zeros_like(tokens), log_probs, log_probs < 0)


def _next_beams(
    beams: Beams, logits: Tensor, eos_token: int, penalty: float, masked: bool
) -> tuple[Beams, Beams, bool]:
    """The children that are kept, those that are pruned, and whether all that are kept have finished.

    The choice has no gradient, so it is made on bare arrays. Its verdict is the one thing that a step waits for.
    """
    width, vocabulary = beams.tokens.shape[1], logits.shape[1]
    dtype = np.result_type(logits.dtype, beams.log_probs.dtype)
    before, lengths, finished = (
        move(array_of(t), logits.device) for t in (beams.log_probs, beams.lengths, beams.finished)
    )
    wide = array_of(logits).astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        *fields, verdicts = best_children(wide, before, lengths, finished, eos_token, penalty, masked)
    verdict = move(verdicts, "cpu").max(initial=ALL_FINISHED)
    if verdict == NOT_A_NUMBER:
        raise ValueError("step gave NaN or +inf as a logit of a beam that has not finished")
    within(fields[0], vocabulary)
    parts = np.s_[:width, width:]
    if watching([logits, beams.log_probs]):
        children = _with_history(Beams(*map(wrap, fields)), beams, logits, penalty, masked)
        halves = [Beams(*(field[:, part] for field in children)) for part in parts]
    else:
        halves = [Beams(*(wrap(same_values(field[:, part], field)) for field in fields)) for part in parts]
    return halves[0], halves[1], bool(verdict == ALL_FINISHED)


def _with_history(children: Beams, beams: Beams, logits: Tensor, penalty: float, masked: bool) -> Beams:
    """The children's log-probabilities and scores again, made by ops, so that they have a gradient."""
    (batch, width), vocabulary = beams.tokens.shape, logits.shape[1]
    parents = below(children.parents, width)
    peak = stop_gradient(reduce_max(logits, 1))
    peak = where(is_finite(peak), peak, 0.0)
    total = _sum_exp(logits, peak)
    peak, total = (take_along_axis(reshape(t, [batch, width]), parents) for t in (peak, total))
    cell = below(parents * vocabulary + children.tokens, width * vocabulary)
    chosen = take_along_axis(reshape(logits, [batch, width * vocabulary]), cell)
    added = chosen - peak - log(where(total == 0, 1, total))
    added = where(take_along_axis(beams.finished, parents), 0, added) if masked else added
    added = where(is_finite(children.log_probs), added, children.log_probs)
    log_probs = take_along_axis(beams.log_probs, parents) + added
    scores = log_probs / cast(((5 + children.lengths) / 6) ** penalty, log_probs.dtype)
    return children._replace(log_probs=log_probs, scores=scores)


@primitive(shape=lambda logits, peaks: peaks)
def _sum_exp(logits: Array, peaks: Fixed) -> Array:
    return sum_exp(logits, peaks)


@_sum_exp.gradient("logits")
def _(g: Tensor, out: Tensor, logits: Tensor, peaks: Tensor) -> Tensor:
    return g[:, None] * exp(logits - peaks[:, None])


def _check_eager(t: Tensor, name: str) -> None:
    if t.is_symbolic:
        raise TypeError(
            f"{name} is a node of a graph, but a search needs a loop, and graphs have none. Call it on values"
        )


def _call_step(step: Callable[[Tensor, Any], Any], tokens: Tensor, state: Any) -> tuple[Tensor, Any]:
    pair = step(tokens, state)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError("step must return a pair (logits, state). If it has no state, return (logits, None)")
    logits = as_tensors(pair[0], name="the logits from step", beside=[tokens])[0]
    _check_eager(logits, "what step returned")
    if logits.ndim != 2 or len(logits) != len(tokens):
        raise ValueError(
            f"step must give logits of shape [{len(tokens)}, vocabulary], a row for each beam, not {logits.shape}"
        )
    return logits if logits.dtype.kind == "f" else cast(logits, "float64"), pair[1]


def _tree_shape(step_ids: Shape, parent_ids: Shape, max_sequence_lengths: Shape, end_token: int) -> Shape:
    check_rank(step_ids, "step_ids", 3, 3, "[time, batch, beam]")
    if shapes_differ(parent_ids, step_ids) or shapes_differ(max_sequence_lengths, step_ids[1:2]):
        raise ValueError(
            f"for step_ids of shape {step_ids}, parent_ids must have the same and max_sequence_lengths "
            f"{step_ids[1:2]}, but they have {parent_ids} and {max_sequence_lengths}"
        )
    whole(end_token, "end_token", None)
    return step_ids


@primitive(shape=_tree_shape, dtype=dtypes.index)
def gather_tree(step_ids: Indices, parent_ids: Indices, max_sequence_lengths: Indices, end_token: int) -> Array:
    """Whole sequences from each step's tokens and parents, all [time, batch, beam], by walking back from the last step.

    Everything after a sequence's first `end_token`, or past its batch row's length, becomes `end_token`.

    >>> wb.sequence.gather_tree([[[1, 2]], [[3, 4]]], [[[0, 0]], [[1, 1]]], [2], 0)[:, 0].T
    Tensor([[2, 3],
            [2, 4]], dtype=int64)
    """
    steps, _, width = step_ids.shape
    real = (backend(step_ids).arange(steps)[:, None] < max_sequence_lengths)[..., None]
    if not known_within(parent_ids, 0, width):
        check_range((parent_ids * real)[1:], width, "parent_ids[1:]", "the beam")
    return walk_back(step_ids.astype("int64", copy=False), parent_ids.astype("int64", copy=False), real, end_token)
