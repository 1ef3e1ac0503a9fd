"""The recursions of a linear-chain CRF.

Scores are [tags, time, batch]. With the few tags in front, a sum over them adds long runs of memory.
"""

from itertools import pairwise

import numpy as np

from workbench.backend import Array, backend, on_gpu
from workbench.kernels.twins import has_twin


def peak_of(scores: Array) -> Array:
    """The best score over the tags; never -inf, as it will be subtracted from -inf."""
    return backend(scores).maximum(scores.max(axis=0), np.finfo(scores.dtype).min)


def _moderate(transitions: Array) -> bool:
    """Whether exp(transitions) is so far from overflow and underflow that a matmul may do the sum over tags.

    Then the best tag's term is sure to outweigh any that underflows. Otherwise each term needs an exp of its own,
    as it gets on a GPU, where asking would mean waiting.
    """
    return not on_gpu(transitions) and bool((abs(transitions) < np.log(np.finfo(transitions.dtype).max) / 3).all())


@has_twin
def forward_scores(inputs: Array, transitions: Array) -> Array:
    """For each tag and step, the log of the sum of exp(score) over all paths that end there.

    The totals grow with time, so they are float64.
    """
    xp, moves = backend(inputs), transitions.astype("float64")
    totals = inputs.swapaxes(0, 1).astype("float64", order="C")
    factors = xp.exp(moves.T) if _moderate(moves) else None
    for before, now in pairwise(totals):
        scores = before[:, None] + moves[:, :, None] if factors is None else before
        peak = peak_of(scores)
        terms = xp.exp(scores - peak)
        now += xp.log(terms.sum(axis=0) if factors is None else factors.dot(terms)) + peak
    return totals.swapaxes(0, 1)


def came_from(totals: Array, transitions: Array) -> Array:
    """The softmax over i of `totals[i] + transitions[i, j]`, as [i, j, time, batch]; 0 where no path reaches j."""
    xp, (count, steps, batch) = backend(totals), totals.shape
    # Shifted, the totals are small enough for float32.
    shifted = (totals - peak_of(totals)).astype(transitions.dtype, order="C").reshape(count, steps * batch)
    if _moderate(transitions):
        terms, factors = xp.exp(shifted), xp.ascontiguousarray(xp.exp(transitions))
        weights, sums = xp.einsum("in,ij->ijn", terms, factors), factors.T.dot(terms)
    else:
        weights = shifted[:, None] + transitions.copy()[:, :, None]
        weights -= peak_of(weights)
        sums = xp.exp(weights, out=weights).sum(axis=0)
    weights /= xp.maximum(sums, np.finfo(sums.dtype).tiny)
    return weights.reshape(count, count, steps, batch)


@has_twin
def carry(amounts: Array, shares: Array, backwards: bool) -> Array:
    """Running sums through time. `shares[i, j, t]` weighs what passes between tag i at step t and tag j at the next."""
    xp, totals, moves = backend(amounts), amounts.swapaxes(0, 1).copy(), shares.transpose(2, 0, 1, 3)
    steps, moves = (totals[::-1], moves[::-1]) if backwards else (totals, moves.swapaxes(1, 2))
    for (source, target), move in zip(pairwise(steps), moves, strict=True):
        target += xp.einsum("ijb,jb->ib", move, source)
    return totals.swapaxes(0, 1)


def forward_scores_gradient(g: Array, totals: Array, transitions: Array) -> Array:
    """The gradients of the inputs and of the transitions, flat and end to end. g has the transitions' dtype."""
    xp, count = backend(g), len(transitions)
    if _moderate(transitions):  # `came_from` is then a product of three small arrays, and need not be written out
        steps, factors = totals.swapaxes(0, 1)[:-1], np.exp(transitions)
        terms = np.exp((steps - peak_of(totals)[:-1, None]).astype(g.dtype))
        sums = factors.T @ terms
        marginals, onward = g.swapaxes(0, 1).copy(), 1 / np.where(sums > 0, sums, np.inf)
        for t in reversed(range(len(terms))):
            onward[t] *= marginals[t + 1]
            marginals[t] += terms[t] * factors.dot(onward[t])
        marginals, moves = marginals.swapaxes(0, 1), factors * (terms @ onward.mT).sum(0)
    else:
        shares = came_from(totals[:, :-1], transitions)
        marginals, cells = carry(g, shares, True), shares.size // count**2
        moves = (shares.reshape(count, count, cells).swapaxes(0, 1) @ marginals[:, 1:].reshape(count, cells, 1)).T
    return xp.concatenate([marginals.ravel(), moves.ravel()])


@has_twin
def best_tags(inputs: Array, lengths: Array, transitions: Array) -> Array:
    """Viterbi's algorithm: the forward recursion with a maximum for the sum, then a walk back. Gives [batch, time]."""
    xp, (_, steps, batch) = backend(inputs), inputs.shape
    best, tags = inputs.astype("float64", order="C"), xp.zeros((batch, steps), "int64")
    if not inputs.size:
        return tags
    for t in range(1, steps):
        best[:, t] += (best[:, None, t - 1] + transitions[:, :, None]).max(axis=0)
    for t in reversed(range(steps)):
        onward = xp.where(t + 1 < lengths, transitions[:, tags[:, t + 1]], 0) if t + 1 < steps else 0
        tags[:, t] = xp.where(t < lengths, (best[:, t] + onward).argmax(axis=0), 0)
    return tags
