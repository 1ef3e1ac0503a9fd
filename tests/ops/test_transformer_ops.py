"""Values worked by hand, edges and refusals. tests/libraries/test_ops.py compares the same ops with PyTorch's."""

import tracemalloc

import numpy as np
import pytest
import scipy.special

import workbench as wb
from tests.checks import assert_close
from tests.registry.example import normal
from workbench.kernels import attention as kernel
from workbench.ops.attending import _plain_attention

ZEROS, VALUES = np.zeros((3, 2)), np.array([[3.0], [6.0], [12.0]])


def test_attention_by_hand():
    assert_close(wb.attention([[np.log(2)]], [[0.0], [1.0], [0.0]], VALUES), [[27 / 4]])
    assert_close(wb.attention(ZEROS[:1], ZEROS, VALUES, [True, False, True]), [[7.5]])
    assert_close(wb.attention(ZEROS[:1], ZEROS, VALUES, np.log([1, 1, 2])), [[33 / 4]])
    assert_close(wb.attention(ZEROS[:2], ZEROS, VALUES, causal=True), [[4.5], [7]])
    assert_close(wb.attention(np.zeros((4, 1, 2)), np.zeros((2, 1, 2)), [[[1]], [[2]]])[:, 0, 0], [1.0, 1, 2, 2])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_shift_of_a_rows_scores_changes_nothing(dtype):
    """Some rows' exponentials overflow, some are too small to be normal, and some are near each of those edges."""
    shifts = np.array([0, -20, -23, -85, -101, -104, -730, -800, 66, 69, 87, 88, 708, 709, 800], dtype)[:, None]
    q, k, v = np.zeros((len(shifts), 2), dtype), ZEROS.astype(dtype), VALUES.astype(dtype)
    scores, weights = np.array([0, 1, 1], dtype), scipy.special.softmax([0, 1, 1])
    value, pull_back = wb.vjp(lambda mask: wb.attention(q, k, v, mask), shifts + scores)
    mean, tolerance = weights @ VALUES[:, 0], 20 * np.finfo(dtype).eps
    np.testing.assert_allclose(value.numpy(), mean, tolerance)
    np.testing.assert_allclose(pull_back(None)[0].numpy() / (weights * (VALUES[:, 0] - mean)), 1, tolerance)


def test_a_tiny_weight_keeps_its_digits_in_a_row_of_low_scores():
    zeros, v = np.zeros((2, 1), "float32"), np.float32([[0], [1e37]])
    found = wb.attention(zeros[:1], zeros, v, np.float32([-20, -105]))
    np.testing.assert_allclose(found.numpy(), 1e37 * np.exp(-85.0), 1e-6)


@pytest.mark.parametrize("mask", [np.zeros(3, bool), np.full(3, -np.inf)])
def test_a_query_that_sees_nothing_gives_zeros_and_no_gradient(mask):
    value, pull_back = wb.vjp(lambda *xs: wb.attention(*xs, mask), normal(2, 2), normal(3, 2), VALUES)
    assert not any(t.numpy().any() for t in [value, *pull_back(None)])


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_attention_over_nothing(batch, queries, keys):
    inputs = [np.ones((batch, 2, time, 4)) for time in (queries, keys, keys)]
    value, pull_back = wb.vjp(wb.attention, *inputs)
    assert_close(value, np.zeros((batch, 2, queries, 4)))
    assert [g.shape for g in pull_back(None)] == [x.shape for x in inputs]


@pytest.mark.parametrize("tile_bytes", [1, 100, 500, 2000])
@pytest.mark.parametrize(("queries", "keys"), [(5, 5), (3, 7), (7, 4)])
def test_tiles_agree_with_the_definition(monkeypatch, tile_bytes, queries, keys):
    monkeypatch.setattr(kernel, "_MOST_BYTES", tile_bytes)
    inputs = normal(6, queries, 2), normal(3, 2, keys, 2), normal(1, 2, keys, 3), normal(6, 1, keys)
    found, expected = (
        wb.value_and_grad(lambda xs, f=f: wb.sin(f(*xs, causal=True, scale=None)).sum())(inputs)
        for f in (wb.attention, _plain_attention)
    )
    for a, b in zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True):
        assert_close(a, b)


def test_attention_in_forward_mode():
    inputs, seen = (normal(2, 3, 2), normal(1, 4, 2), normal(1, 4, 3)), normal(3, 4) > 0
    steps = [normal(*x.shape, seed=1) for x in inputs]
    ends = [wb.attention(*(x + h * step for x, step in zip(inputs, steps, strict=True)), seen) for h in (1e-6, -1e-6)]
    assert_close(wb.jvp(lambda *xs: wb.attention(*xs, seen), inputs, steps)[1], (ends[0] - ends[1]) / 2e-6, 1e-7)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize(("causal", "mask"), [(False, None), (True, None), (False, "bool"), (True, "float32")])
def test_long_attention_never_holds_its_scores(causal, mask):
    inputs = [normal(1, 4, 8192, 64, seed=k).astype("float32") for k in range(3)]
    padding = [(np.arange(8192) < 8000).reshape(1, 1, 1, -1).astype(mask)] if mask else []
    learnt, fixed = ([*inputs, *padding], []) if mask == "float32" else (inputs, padding)
    assert peak_bytes(lambda: wb.grad(lambda xs: wb.attention(*xs, *fixed, causal=causal).sum())(learnt)) < 200e6


def test_grouped_heads_do_not_copy_the_cache():
    q, cache = np.ones((8, 1, 64)), wb.tensor(np.ones((2, 2000, 64)))
    assert peak_bytes(lambda: wb.attention(q, cache, cache)) < cache.numpy().nbytes / 2


def test_gelu_in_float32_is_as_exact_as_float32_is():
    x = np.concatenate([np.linspace(-12, 12, 100_001), [-1e30, 1e30]]).astype("float32")
    np.testing.assert_allclose(wb.gelu(x).numpy(), x * scipy.special.ndtr(x.astype(float)), 3e-7, 3e-7)


def test_rotated_products_depend_only_on_distance():
    q, k = normal(8), normal(8, seed=1)
    assert_close(wb.rotary(q, 7) @ wb.rotary(k, 3), wb.rotary(q, 1004) @ wb.rotary(k, 1000))
    assert_close(wb.rotary([1, 1, 0, 0], 2, base=4), [np.cos(2), np.cos(1), np.sin(2), np.sin(1)])
    assert_close(wb.rotary([1, 0, 1, 0], 2, 4, interleaved=True), [np.cos(2), np.sin(2), np.cos(1), np.sin(1)])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: wb.attention(x, x, x, np.zeros(2)),
        lambda x: wb.einsum("ij,kj,->ik", x / 30, x / 30, 0.5),
        lambda x: wb.rotary(x, [0, 3000]),
        lambda x: wb.dropout(x, 0.1, seed=0),
        wb.layer_norm,
        wb.rms_norm,
        wb.gelu,
        wb.silu,
    ],
)
def test_halves_stay_halves_though_their_squares_overflow(f):
    x = (300 * normal(2, 8)).astype("float16")
    (found, pull_back), expected = wb.vjp(f, x), f(x.astype("float64"))
    assert found.dtype == pull_back(None)[0].dtype == "float16"
    assert_close(found, expected, 3e-3)


def test_dropout_keeps_the_mean_and_its_gradient_takes_the_same_cells():
    value, pull_back = wb.vjp(lambda x: wb.dropout(x, 0.2), np.ones(100_000))
    assert set(value.numpy()) == {0, 1.25} and abs(float(value.mean()) - 1) < 0.02
    assert_close(pull_back(None)[0], value)
    assert_close(wb.stack([wb.dropout([1.0, 2.0], rate) for rate in (0, 1)]), [[1.0, 2.0], [0.0, 0.0]])


def test_a_graph_drops_other_cells_at_each_run():
    with wb.Graph() as graph:
        x = wb.placeholder("x", None, "float64")
        y, constant = wb.dropout(x, 0.5), wb.dropout(np.ones(100), 0.5)
        fetches = [y, *wb.gradients(y, [x]), constant]
    first, second = (graph.run(fetches, {"x": np.ones(100)}) for _ in range(2))
    assert_close(first[0], first[1])
    assert all((a != b).numpy().any() for a, b in zip(first, second, strict=True))


def random_equation(rng):
    """With repeated letters, "...", empty axes, sizes of 1 that broadcast, and half the time no result."""
    sizes = dict(zip("abcAB", rng.choice(4, 5, p=[0.04, 0.16, 0.4, 0.4]), strict=True))
    words, operands = [], []
    for _ in range(rng.integers(1, 5)):
        own = {letter: size if rng.random() < 0.85 else 1 for letter, size in sizes.items()}
        word = list(rng.choice(list(sizes), rng.integers(4)))
        shape = [own[letter] for letter in word]
        if rng.random() < 0.3:
            word.insert(place := rng.integers(len(word) + 1), "...")
            shape[place:place] = [rng.choice([size, 1]) for size in [3, 2][rng.integers(3) :]]
        words.append("".join(word))
        operands.append(rng.standard_normal(shape))
    kept = [part for part in [*sizes, "..."] if part in "".join(words) and (part == "..." or rng.random() < 0.5)]
    return ",".join(words) + ("->" + "".join(rng.permutation(kept))) * rng.integers(2), operands


@pytest.mark.parametrize("count", [50, pytest.param(3000, marks=pytest.mark.slow)])
def test_einsum_agrees_with_numpy(count):
    rng = np.random.default_rng(count)
    for _ in range(count):
        equation, operands = random_equation(rng)
        value, pull_back = wb.vjp(lambda *xs, equation=equation: wb.einsum(equation, *xs), *operands)
        assert_close(value, np.einsum(equation, *operands))
        g = rng.standard_normal(value.shape)
        for k, slope in enumerate(pull_back(g)):  # it is linear in each operand
            step = rng.standard_normal(slope.shape)
            moved = np.einsum(equation, *operands[:k], step, *operands[k + 1 :])
            assert_close(np.sum(slope.numpy() * step), np.sum(g * moved))


def test_einsum_keeps_booleans_and_small_integers():
    for x in np.eye(2, dtype=bool), np.eye(2, dtype="uint8"):
        for equation in "ij,jk", "ii,jk->":
            found, expected = wb.einsum(equation, x, x), np.einsum(equation, x, x)
            assert found.dtype == expected.dtype
            assert_close(found, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wb.attention([1.0], ZEROS, ZEROS), ValueError, "attention: q must have at least 2 axes"),
        (lambda: wb.attention(VALUES, ZEROS, ZEROS), ValueError, "q and k must end in the same size"),
        (lambda: wb.attention(ZEROS, ZEROS, ZEROS[:2]), ValueError, "k and v must have the same heads and time"),
        (lambda: wb.attention([ZEROS] * 3, [ZEROS] * 2, [ZEROS] * 2), ValueError, "k has 2 heads, which must divide"),
        (lambda: wb.attention(ZEROS, ZEROS, ZEROS, ZEROS), ValueError, r"mask must broadcast to .* \(3, 3\)"),
        (lambda: wb.attention(ZEROS, ZEROS, ZEROS, [1, 0, 1]), TypeError, "mask must hold booleans"),
        (lambda: wb.attention(ZEROS, ZEROS, ZEROS, scale=[1, 2]), TypeError, "scale must be a number"),
        (lambda: wb.layer_norm(ZEROS, offset=[1.0]), ValueError, r"layer_norm: offset must have shape \(2,\)"),
        (lambda: wb.rms_norm(ZEROS, epsilon=-1), ValueError, "rms_norm: epsilon must be at least 0"),
        (lambda: wb.rms_norm(1.0), ValueError, "x must have at least 1 axis"),
        (lambda: wb.layer_norm([1j]), TypeError, "must be real"),
        (lambda: wb.gelu(1j), TypeError, "gelu: the inputs must be real"),
        (lambda: wb.gelu(1.0, "none"), TypeError, "approximate must be True or False"),
        (lambda: wb.rotary(VALUES, [0, 1, 2]), ValueError, "x must end in an even size"),
        (lambda: wb.rotary(ZEROS, [0, 1]), ValueError, "positions must broadcast"),
        (lambda: wb.rotary(ZEROS, 0.5), TypeError, "positions must hold integers"),
        (lambda: wb.dropout(ZEROS, 1.5), ValueError, "dropout: rate must be from 0 to 1"),
        (lambda: wb.einsum(ZEROS, [0, 1]), TypeError, "einsum: equation must be a string"),
        (lambda: wb.einsum("i.j", ZEROS), ValueError, "equation must be letters"),
        (lambda: wb.einsum("ij,jk", ZEROS), ValueError, "is for 2 operands, but there are 1"),
        (lambda: wb.einsum("ijk...", ZEROS), ValueError, r"operands\[0\] has shape"),
        (lambda: wb.einsum("ij->k", ZEROS), ValueError, "each letter after"),
        (lambda: wb.einsum("...j->j", ZEROS), ValueError, 'needs "..."'),
        (lambda: wb.einsum("ij,jk", ZEROS, ZEROS), ValueError, "'j' is both 3 and 2 long"),
        (lambda: wb.einsum("ii", VALUES), ValueError, "'i' is both 1 and 3 long"),
        (lambda: wb.einsum("i,i", *np.full((2, 2), 99, "uint8")), ValueError, "overflow uint8"),
    ],
)
def test_errors_name_the_argument(call, error, message):
    with pytest.raises(error, match=message):
        call()
