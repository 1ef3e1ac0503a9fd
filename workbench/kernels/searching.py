"""Beam search on bare arrays: one step forward, and the walk back from the last."""

import numpy as np

from workbench.backend import Array, backend
from workbench.kernels.exponentials import sum_exp
from workbench.kernels.top_k import top_k_indices
from workbench.kernels.twins import has_twin

ALL_FINISHED, GOING, NOT_A_NUMBER = 0, 1, 2  # the verdicts on a batch row; the highest counts


@has_twin
def best_children(
    logits: Array, log_probs: Array, lengths: Array, finished: Array, eos_token: int, penalty: float, masked: bool
) -> tuple[Array, ...]:
    """The best `2 * width` children of each batch row's beams, as the fields of `Beams`, and a verdict on each row.

    The logits are [batch * width, vocabulary], and what is known of the beams is [batch, width].
    """
    xp, (batch, width) = backend(logits), finished.shape
    # A beam's children are all of one length, so its best are its largest logits, and only those need a score.
    k = min(2 * width, logits.shape[1])
    tokens = top_k_indices(logits, k)
    best = logits[xp.arange(len(logits))[:, None], tokens]
    peak = xp.where(xp.isfinite(best[:, :1]), best[:, :1], 0)
    total = sum_exp(logits, peak[:, 0])[:, None]
    added = xp.where(best > -np.inf, best - peak - xp.log(total + (total == 0)), -np.inf).reshape(batch, width, k)
    faulty, tokens = ~(total < np.inf).reshape(batch, width) & ~finished, tokens.reshape(added.shape)
    if masked:  # what `mask_probs` does, to the few candidates alone
        added = xp.where(finished[..., None], xp.where(xp.arange(k) == 0, 0, -np.inf).astype(added.dtype), added)
        tokens = xp.where(finished[..., None], eos_token, tokens)

    log_probs, lengths = log_probs[..., None] + added, lengths + ~finished
    scores = log_probs / (((5 + lengths[..., None]) / 6) ** penalty).astype(added.dtype)
    chosen, row = top_k_indices(scores.reshape(batch, width * k), min(2 * width, width * k)), xp.arange(batch)[:, None]
    tokens, log_probs, scores = (x.reshape(batch, width * k)[row, chosen] for x in (tokens, log_probs, scores))
    parents, empty = chosen // k, ~(log_probs > -np.inf)
    finished = finished[row, parents] | (tokens == eos_token) | empty
    verdicts = xp.where(faulty.any(1), NOT_A_NUMBER, xp.where(finished[:, :width].all(1), ALL_FINISHED, GOING))
    return tokens, parents, log_probs, xp.where(empty, 0, lengths[row, parents]), scores, finished, verdicts


@has_twin
def walk_back(tokens: Array, parents: Array, real: Array, end_token: int) -> Array:
    """`gather_tree`, for int64 [time, batch, beam]. `real` is [time, batch, 1], and false past a row's length."""
    xp, (steps, batch, width) = backend(tokens), tokens.shape
    parents, row = xp.where(real, parents, xp.arange(width)), xp.arange(batch)[:, None]
    paths, beam = xp.empty(tokens.shape, "int64"), xp.arange(width)
    for t in reversed(range(steps)):
        paths[t], beam = tokens[t][row, beam], parents[t][row, beam]
    return xp.where(real & ((paths == end_token).cumsum(0) == 0), paths, end_token)
