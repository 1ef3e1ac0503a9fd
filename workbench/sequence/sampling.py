"""Drawing sequences at random, and the masks that keep unlikely tokens out of the draw."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench import ops
from workbench.core import IndexTensor, Tensor, composite, dtypes, static_shape, tensor
from workbench.core.precision import adds_up
from workbench.core.shapes import check_rank, whole
from workbench.ops import argmax, argsort, cast, cumsum, log_softmax, reduce_max, softmax, take_along_axis, where
from workbench.ops.sizes import count_cells, positions
from workbench.sequence.beams import _call_step, _check_eager, _check_eos
from workbench.sequence.state import reordered


@adds_up
@composite
def filter_logits(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    """Logits, [..., vocabulary], divided by `temperature` and with -inf for the tokens that may not be drawn.

    As in transformers, `top_k` comes first, and keeps the k largest and any that tie with the last. Of what is left,
    `top_p` keeps the fewest whose chances add up to at least p, and never none; a tie goes to the higher token.
    Temperature 0 keeps only the first of the largest, undivided. A NaN is never masked.

    >>> logits = np.log([0.1, 0.6, 0.3])
    >>> wb.softmax(wb.sequence.filter_logits(logits, top_p=0.8)).numpy().round(2)
    array([0.  , 0.67, 0.33])
    >>> wb.softmax(wb.sequence.filter_logits(logits, temperature=0.5, top_k=2))
    Tensor([0. , 0.8, 0.2], dtype=float64)
    """
    check_rank(static_shape(logits), "logits", 1, layout="[..., vocabulary]")
    _check_settings(temperature, top_k, top_p)
    logits = cast(logits, dtypes.floating(logits.dtype))
    tokens = positions(logits, count_cells(logits, -1))
    if temperature == 0:
        return where((tokens == argmax(logits, -1)[..., None]) | (logits != logits), logits, -np.inf)
    logits = logits / float(temperature)
    if top_k is not None and not top_k >= static_shape(logits)[-1]:
        logits = where(logits < ops.top_k(logits, top_k).values[..., -1:], -np.inf, logits)
    if top_p is not None and top_p < 1:
        order = argsort(logits)  # the least likely first
        tail = cumsum(softmax(take_along_axis(logits, order)), -1)
        dropped = (tail <= 1 - float(top_p)) & (tokens < count_cells(logits, -1) - 1)
        logits = where(take_along_axis(dropped, argsort(order)), -np.inf, logits)
    return logits


def _check_settings(temperature: Any, top_k: Any, top_p: Any) -> None:
    if not (isinstance(temperature, Real) and 0 <= float(temperature) < np.inf):
        raise ValueError(f"temperature must be a finite number, at least 0, not {temperature!r}")
    if top_k is not None:
        whole(top_k, "top_k", 1)
    if top_p is not None and not (isinstance(top_p, Real) and 0 <= float(top_p) <= 1):
        raise ValueError(f"top_p must be a number from 0 to 1, or None, not {top_p!r}")


@dataclass(frozen=True)
class SampleResult:
    """`tokens` is [batch, max_length], padded with EOS. `log_probs` and `lengths` are [batch], and count the EOS."""

    tokens: Tensor
    log_probs: Tensor
    lengths: Tensor


@composite(calls_back=True)
def sample(
    step: Callable[[Tensor, Any], tuple[Any, Any]],
    start_tokens: IndexTensor,
    eos_token: int | None,
    max_length: int,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: Any = None,
    state: Any = None,
) -> SampleResult:
    """Grow a sequence from each of `start_tokens`, [batch], drawing each token from the softmax of `filter_logits`.

    `step` and `state` are as in `beam_search`, with `batch` rows. A row ends at `eos_token`, or never if that is None,
    and the loop stops when all have ended. Temperature 0 is greedy. `seed` is an int or a NumPy Generator. The result's
    `log_probs` are the model's own, before the temperature and the masks, so they compare with a search's.

    >>> table = np.log([[0.1, 0.5, 0.4], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]])  # token 0 is EOS
    >>> result = wb.sequence.sample(lambda t, state: (wb.gather(table, t), state), [0, 2], 0, 3, temperature=0)
    >>> result.tokens, result.lengths, wb.exp(result.log_probs)
    (Tensor([[1, 0, 0],
            [0, 0, 0]], dtype=int64), Tensor([2, 1], dtype=int64), Tensor([0.2, 0.9], dtype=float64))
    """
    check_rank(static_shape(start_tokens), "start_tokens", 1, 1, "[batch]")
    _check_eager(start_tokens, "start_tokens")
    _check_settings(temperature, top_k, top_p)
    batch, generator, tokens = len(start_tokens), np.random.default_rng(seed), cast(start_tokens, "int64")
    state = reordered(state, positions(tokens, batch), batch)  # a copy, so that one state can start many draws
    lengths, log_probs, finished = (ops.zeros_like(tokens, dtype) for dtype in ("int64", "float64", "bool"))
    drawn = []
    for _ in range(whole(max_length, "max_length", 1)):
        logits, state = _call_step(step, tokens, state)
        shifted = _below_peak(where(finished[:, None], 0, logits))
        # Whichever token leads once Gumbel noise is added is a draw from the softmax, and -inf can never lead.
        noise = tensor(generator.gumbel(size=shifted.shape), device=shifted.device) if temperature else 0
        tokens = argmax(filter_logits(shifted, temperature, top_k, top_p) + noise, 1)
        log_probs = log_probs + where(finished, 0, take_along_axis(log_softmax(shifted), tokens[:, None])[:, 0])
        lengths = lengths + ~finished
        if eos_token is not None:
            _check_eos(eos_token, logits.shape[1])
            tokens = where(finished, eos_token, tokens)
            finished = tokens == eos_token
        drawn.append(tokens)
        if not batch or (eos_token is not None and not reduce_max(~finished)):
            break
    drawn += [tokens] * (max_length - len(drawn))  # if it stopped early, these are all EOS
    return SampleResult(ops.stack(drawn, 1), cast(log_probs, logits.dtype), lengths)


def _below_peak(logits: Tensor) -> Tensor:
    """Each row less its largest, in float64, so that no temperature is so small that the best token overflows."""
    peak = reduce_max(ops.stop_gradient(logits), 1, keepdims=True)
    if ops.reduce_sum(~ops.is_finite(peak)):
        raise ValueError("step gave NaN, +inf or nothing but -inf as the logits of a row that has not finished")
    return cast(logits, "float64") - peak
