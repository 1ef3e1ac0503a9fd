"""Each tuned kernel against its plain loop, with blocks small enough that a small input takes several."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import workbench as wb
from tests.checks import assert_close, awkward, windows
from workbench.backend import move
from workbench.kernels import blocks, convolution, exponentials, loops, pooling, resampling, scatter, top_k, updates
from workbench.kernels.cuda import sliding

seeds = st.integers(0, 2**16)


@pytest.fixture(scope="module", params=[64, 2048, 1 << 20], ids=lambda size: f"blocks of {size}")
def run(request, device):
    """Call a kernel on the device under test, and bring its result back."""
    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        for module in blocks, convolution, scatter, sliding:
            patch.setattr(module, "block_bytes", lambda array: request.param)
        yield lambda kernel, *args: move(
            kernel(*(move(x, device) if isinstance(x, np.ndarray) else x for x in args)), "cpu"
        )


@given(windows(), st.integers(0, 3), st.sampled_from([0, 1, 2, 3, 4]), st.sampled_from([0, 1, 3, 9]), seeds)
def test_convolution_and_its_gradients(run, case, batch, channels, outputs, seed):
    (sizes, window), rng = case, np.random.default_rng(seed)
    x, w = rng.normal(size=(batch, *sizes, channels)), rng.normal(size=(*window.kernel, channels, outputs))
    x = np.asfortranarray(x) if seed % 2 else x
    g = rng.normal(size=(batch, *window.output_sizes(x.shape), outputs))
    for name, args in [("correlate", (x, w)), ("filter_gradient", (x, g)), ("input_gradient", (g, w, x.shape))]:
        assert_close(run(getattr(convolution, name), *args, window), getattr(loops, name)(*args, window))


@given(windows(), st.sampled_from([4, 8, 9]), seeds)
def test_many_images_with_few_outputs(run, case, channels, seed):
    (sizes, window), rng = case, np.random.default_rng(seed)
    x, w = rng.normal(size=(9, *sizes, channels)), rng.normal(size=(*window.kernel, channels, 2))
    x[rng.random(x.shape) < 0.002] = np.nan
    assert_close(run(convolution.correlate, x, w, window), loops.correlate(x, w, window))


@given(windows(), seeds)
def test_a_nan_reaches_only_the_outputs_that_read_it(run, case, seed):
    (sizes, window), rng = case, np.random.default_rng(seed)
    x, w = awkward(rng, 2, *sizes, 3), rng.normal(size=(*window.kernel, 3, 2))
    assert_close(run(convolution.correlate, x, w, window), loops.correlate(x, w, window))


@given(windows(), st.integers(0, 2), seeds)
def test_max_pool_on_ties_and_nan(run, case, batch, seed):
    sizes, window = case
    x = awkward(np.random.default_rng(seed), batch, *sizes, 2)
    sources = loops.max_pool_sources(x, window)
    assume((sources >= 0).all())  # the op refuses a window that lies wholly in the padding
    pooled = run(pooling.max_pool, x, window)
    assert_close(pooled, x.ravel()[sources])
    assert_close(run(pooling.max_pool_sources, x, pooled, window), sources)
    g = np.random.default_rng(seed).normal(size=pooled.shape)
    expected = loops.add_rows(g.reshape(-1, 1), sources.ravel(), x.size).reshape(x.shape)
    assert_close(run(pooling.max_pool_gradient, g, x, pooled, window), expected)


def test_max_pool_of_long_doubles():
    x = wb.tensor(np.arange(4, dtype="longdouble").reshape(1, 2, 2, 1), device="cpu")
    assert wb.grad(lambda x: wb.reduce_sum(wb.max_pool(x, 2)))(x).numpy().ravel().tolist() == [0, 0, 0, 1]


def test_a_long_row_of_logits_keeps_its_digits():
    logits = np.full(50_001, -16.7, "float32")
    logits[0] = 0
    loss = wb.nn.softmax_cross_entropy(0, wb.tensor(logits, device="cpu"))
    assert float(loss) == pytest.approx(np.log1p(50_000 * np.exp(-16.7)), 5e-4)


@given(st.integers(0, 60), st.integers(0, 9), st.sampled_from(["float64", "int64"]), seeds)
def test_rows_combined_by_skewed_ids(run, count, width, dtype, seed):
    rng = np.random.default_rng(seed)
    rows = awkward(rng, count, width) if dtype == "float64" else rng.integers(-(2**62), 2**62, (count, width))
    ids = rng.zipf(2, count) % 7
    assert_close(run(scatter.add_rows, rows, ids, 8), loops.add_rows(rows, ids, 8))
    for largest in True, False:
        assert_close(run(scatter.extreme_rows, rows, ids, 8, largest, 0), loops.extreme_rows(rows, ids, 8, largest, 0))


def test_enough_rows_to_be_added_by_a_sparse_matrix(run):
    rng = np.random.default_rng(0)
    rows, ids = rng.normal(size=(3000, 80)), rng.zipf(2, 3000) % 50
    rows[5, 5], rows[6, 6] = np.nan, -np.inf
    assert_close(run(scatter.add_rows, rows, ids, 60), loops.add_rows(rows, ids, 60))


@given(
    st.integers(0, 3),
    st.sampled_from([0, 1, 7, 97, 400, 2500, 5001]),
    st.sampled_from([0, 1, 2, 5, 70]),
    st.integers(0, 3),
    seeds,
)
def test_top_k_on_ties_and_nan(run, rows, n, k, kind, seed):
    rng = np.random.default_rng(seed)
    rare_nan = np.where(rng.random((rows, n)) < 0.004, np.nan, rng.normal(size=(rows, n)))
    x = [rare_nan, awkward(rng, rows, n), rng.integers(0, n // 2 + 1, (rows, n)), np.zeros((rows, n))][kind]
    assert_close(run(top_k.top_k_indices, x, min(k, n)), loops.top_k_indices(x, min(k, n)))


@given(st.integers(0, 9), st.integers(0, 9), seeds)
def test_sum_exp(run, rows, n, seed):
    rng = np.random.default_rng(seed)
    x, peaks = awkward(rng, rows, n), rng.normal(size=rows)
    assert_close(run(exponentials.sum_exp, x, peaks), loops.sum_exp(x, peaks))


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(0, 7)), min_size=1, max_size=3), st.data())
def test_periodic_resample(run, axes, data):
    source, target = map(list, zip(*axes, strict=True))
    adjustable, depth = data.draw(st.integers(0, len(axes))), data.draw(st.integers(1, 2))
    factor = int(np.prod([-(-new // old) for old, new in axes]))
    source.insert(adjustable, max(factor, 1) * depth)
    target.insert(adjustable, depth)
    x = np.arange(np.prod(source)).reshape(source)
    expected = loops.periodic_resample(x, tuple(target), adjustable)
    assert_close(run(resampling.periodic_resample, x, tuple(target), adjustable), expected)


@pytest.mark.parametrize("shape", [(0,), (), (3, 50_000)])
@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_update_in_chunks_equals_the_rule_on_the_whole(shape, reuse, order):
    def rule(xp, x, g, velocity, rate):
        velocity = 0.9 * velocity + g
        return x - rate * velocity, velocity

    x, g, slot = (np.asarray(awkward(np.random.default_rng(seed), *shape), order=order) for seed in range(3))
    before = x.copy(), slot.copy()
    with np.errstate(all="ignore"):
        expected, found = rule(np, x, g, slot, 0.1), updates.update(rule, x, g, [slot], [0.1], reuse, [False])
    for a, b in zip([*found, x, *[slot] * (not reuse)], [*expected, *before], strict=False):
        assert_close(a, b)


@pytest.mark.parametrize("k", [1, 3])
def test_top_k_breaks_a_tie_between_distant_cells_by_position(k):
    """The kernel folds a long row, which can put the later of two equal cells in the earlier column."""
    rng = np.random.default_rng(0)
    x = rng.random((50, 300))
    np.put_along_axis(x, rng.integers(0, 300, (50, 6)), 2.0, axis=1)
    assert wb.top_k(x, k).indices.tolist() == loops.top_k_indices(x, k).tolist()
