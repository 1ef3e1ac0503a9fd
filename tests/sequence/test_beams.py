import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

import workbench as wb
from tests.checks import assert_close

EOS = 0


def trigram_step(table):
    """The state is the token before last, so a search that does not reorder it goes wrong."""
    return lambda tokens, before: (wb.gather_nd(table, wb.stack([before, tokens], 1)), tokens)


def every_sequence(table, start, length, penalty):
    """(score, tokens padded with EOS), best first."""
    found = {}
    for tokens in itertools.product(range(len(table)), repeat=length):
        tokens = tokens[: tokens.index(EOS) + 1] if EOS in tokens else tokens
        path = (start, start, *tokens)
        total = sum(log_softmax(table[a, b])[c] for a, b, c in zip(path, path[1:], path[2:], strict=False))
        found[tokens] = total / ((5 + len(tokens)) / 6) ** penalty
    return sorted(((s, [*t, *[EOS] * (length - len(t))]) for t, s in found.items() if s > -np.inf), reverse=True)


@given(st.integers(2, 3), st.integers(1, 4), st.sampled_from([0.0, 0.7, 2.0]), st.integers(0, 2**16))
def test_a_wide_beam_is_exhaustive_search(vocabulary, length, penalty, seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(vocabulary,) * 3) * 2
    table[..., 1:][rng.random(table[..., 1:].shape) < 0.2] = -np.inf
    starts, width = [1, vocabulary - 1, 0], vocabulary**length
    result = wb.sequence.beam_search(trigram_step(table), starts, EOS, width, length, penalty, np.array(starts))
    for row, start in enumerate(starts):
        scores, tokens = zip(*every_sequence(table, start, length, penalty), strict=True)
        assert_close(result.scores[row], np.array([*scores, *[-np.inf] * (width - len(scores))]))
        assert result.tokens[row, : len(tokens)].tolist() == list(tokens)


def test_a_finished_beam_keeps_its_score_only_with_the_mask():
    table = np.log([[0.2, 0.4, 0.4], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])

    def best(mask):
        result = wb.sequence.beam_search(lambda t, s: (wb.gather(table, t), s), [1], EOS, 2, 4, mask_finished=mask)
        return np.exp(float(result.log_probs[0, 0]))

    assert best(False) < best(True) == pytest.approx(0.5)


def test_huge_logits_do_not_overflow():
    result = wb.sequence.beam_search(lambda t, s: (np.float32([[1e4, 1e4]] * 2), s), [1], EOS, 2, 1)
    assert_close(result.log_probs, np.log([[0.5, 0.5]]), 1e-6)


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda t, s: np.zeros((2, 3)), TypeError, "pair"),
        (lambda t, s: (np.zeros((1, 3)), s), ValueError, "a row for each beam"),
        (lambda t, s: (np.array([[0, np.nan]] * 2), s), ValueError, "NaN"),
        (lambda t, s: (np.array([[0, np.inf]] * 2), s), ValueError, "NaN or"),
        (lambda t, s: (np.zeros((2, 3)), np.zeros(5)), ValueError, "must have 2 rows"),
    ],
)
def test_a_faulty_step_is_explained(step, error, words):
    with pytest.raises(error, match=f"^beam_search: .*{words}"):
        wb.sequence.beam_search(step, [1], EOS, 2, 3)


def test_a_search_refuses_placeholders():
    with wb.Graph(), pytest.raises(TypeError, match="graphs have none"):
        wb.sequence.beam_search(lambda t, s: (t, s), wb.placeholder("start", [1], "int64"), EOS, 2, 3)


@pytest.mark.parametrize("masked", [True, False])
def test_a_nan_of_a_finished_beam_stays_one_under_a_gradient(masked):
    def scores(table):
        return wb.sequence.beam_search(lambda t, s: (table[t], s), [1], 0, 2, 3, mask_finished=masked).scores

    table = wb.tensor([[np.nan, 0], [0, 0.5]])
    np.testing.assert_allclose(wb.vjp(scores, table)[0], scores(table))


@pytest.mark.parametrize("masked", [True, False])
def test_a_search_under_a_gradient_gives_the_same_beams(masked):
    table = np.random.default_rng(3).normal(size=(4, 4))
    table[1, 2] = -np.inf

    def scores(table):
        found = wb.sequence.beam_search(lambda t, s: (table[t], s), [1, 2], 0, 5, 4, 0.7, mask_finished=masked)
        return [(beams.log_probs, beams.scores) for step in found.history for beams in step]

    traced, pull_back = wb.vjp(scores, table)
    for found, plain in zip(traced, scores(wb.tensor(table)), strict=True):
        np.testing.assert_allclose(found, plain)
    assert np.isfinite(pull_back(None)[0].numpy()).all()
