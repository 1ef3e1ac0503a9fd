"""Our CUDA kernels against their NumPy forms. With no GPU, the stand-in runs their source on the CPU."""

import copy

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.checks import assert_close, awkward, windows
from workbench import backend, nn, sequence  # noqa: F401 (a routine is listed as it is loaded)
from workbench.backend import move
from workbench.kernels.cuda import array_forms, launchers, launching, sliding, trials
from workbench.kernels.twins import trusted_twin

pytestmark = pytest.mark.usefixtures("kernels")
drawn = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
seeds, floats = st.integers(0, 2**16), st.sampled_from(["float32", "float64"])
lengths = st.sampled_from([1, 2, 31, 32, 33, 257, 300, 1030, 8200])


def assert_twins_agree(name, *arguments):
    """The twin is called directly, so it cannot hide behind its array form."""
    there = [move(x, "gpu") if isinstance(x, np.ndarray) else x for x in copy.deepcopy(arguments)]
    with np.errstate(all="ignore"):
        found, expected = trials.twin_of(name)(*there), array_forms[name](*copy.deepcopy(arguments))
    for ours, theirs in zip(*(x if isinstance(x, tuple) else [x] for x in (found, expected)), strict=True):
        assert ours.dtype == theirs.dtype
        assert_close(move(ours, "cpu"), theirs, 1e-4 if theirs.dtype == "float32" else 1e-10)


def values(rng, dtype, *shape):
    """Ordinary numbers, or ties, or those with a few NaNs and infinities."""
    normal = 3 * rng.normal(size=shape)
    odd = np.where(rng.random(shape) < 1 / (shape[-1] + 1), awkward(rng, *shape), normal)
    return [normal, normal.round(), odd, awkward(rng, *shape)][rng.integers(4)].astype(dtype)


@pytest.fixture
def fresh_trials():
    trusted_twin.cache_clear()
    yield
    trusted_twin.cache_clear()


@pytest.mark.parametrize("name", sorted(array_forms))
def test_every_twin_passes_its_trials_and_a_wrong_one_does_not(name, monkeypatch):
    for dtype in trials.dtypes_of(name):
        assert trials.fault(name, array_forms[name], dtype) is None

    def spoiled(*arguments):
        found = array_forms[name](*arguments)
        first = found[0] if isinstance(found, tuple) else found
        return np.logical_not(first) if first.dtype == bool else first + 1

    assert "disagrees" in trials.fault(name, spoiled, dtype)


@drawn
@given(lengths, floats, st.booleans(), seeds)
def test_kernels_on_rows(n, dtype, flag, seed):
    rng = np.random.default_rng(seed)
    x, g, labels = values(rng, dtype, 2, 2, n), rng.normal(size=(2, 2, n)).astype(dtype), rng.integers(n, size=(2, 2))
    assert_twins_agree("gelu", x, flag)
    assert_twins_agree("gelu_gradient", g, x.T.copy().T, wb.gelu(x, flag).numpy(), flag)
    assert_twins_agree("unit_rows", x, flag, 0.1)
    assert_twins_agree("unit_rows_gradient", g, x, flag, 0.1)
    assert_twins_agree("softmax_of_visible", x, flag)
    assert_twins_agree("softmax_gradient", g, abs(g) / n)
    assert_twins_agree("sum_exp", x[0], g[0, :, 0])
    assert_twins_agree("cross_entropy", x, labels)
    assert_twins_agree("softmax_minus_one_hot", x, labels)
    assert_twins_agree("top_k_indices", x[0], int(rng.integers(min(n, 9))) + 1)
    assert_twins_agree("column_sums", x[0].T)
    assert_twins_agree("power", x, [g, g.round(), g[0, 0], g[0, 0, :1].round()][seed % 4])


@drawn
@given(windows(), st.sampled_from([1, 2, 3, 4, 8]), st.sampled_from([1, 5]), floats, seeds)
def test_kernels_on_windows(monkeypatch, case, channels, outputs, dtype, seed):
    (sizes, window), rng = case, np.random.default_rng(seed)
    x, w = (rng.normal(size=s).astype(dtype) for s in [(3, *sizes, channels), (*window.kernel, channels, outputs)])
    out = window.output_sizes(x.shape)
    if not x.size:
        return
    one_image = np.prod([*out, *w.shape[:-1]]) * x.itemsize
    monkeypatch.setattr(sliding, "block_bytes", lambda _: int(one_image) * (1 + seed % 3))
    g = rng.normal(size=(3, *out, outputs)).astype(dtype)
    assert_twins_agree("correlate", x, w, window)
    assert_twins_agree("filter_gradient", x, g, window)
    assert_twins_agree("input_gradient", g, w, x.shape, window)
    x = values(rng, dtype, *x.shape)
    pooled = array_forms["max_pool"](x, window)
    assert_twins_agree("max_pool", x, window)
    assert_twins_agree("max_pool_gradient", rng.normal(size=pooled.shape).astype(dtype), x, pooled, window)


def test_a_convolution_of_an_array_that_starts_anywhere_in_memory():
    flat, w = np.arange(97, dtype="float32"), np.ones((2, 4, 3), "float32")
    expected = wb.convolution(wb.tensor(flat[1:].reshape(2, 12, 4), device="cpu"), w)
    assert_close(wb.convolution(wb.tensor(flat)[1:].reshape(2, 12, 4), w), expected)


@drawn
@given(st.integers(1, 700), st.integers(1, 5), st.sampled_from(["f4", "f8", "i4", "i8"]), st.booleans(), seeds)
def test_kernels_that_scatter(count, width, dtype, largest, seed):
    rng = np.random.default_rng(seed)
    rows = values(rng, dtype, count, width) if "f" in dtype else rng.bytes(count * width * int(dtype[1]))
    rows, ids = np.frombuffer(rows, dtype).reshape(count, width), rng.zipf(2, count) % 7
    assert_twins_agree("add_rows", rows, ids, 9)
    assert_twins_agree("extreme_rows", rows, ids, 9, largest, 3)


@drawn
@given(st.sampled_from([1, 2, 5, 20]), st.sampled_from([1, 2, 9, 300]), floats, st.booleans(), seeds)
def test_kernels_of_a_search(width, vocabulary, dtype, masked, seed):
    rng = np.random.default_rng(seed)
    before = np.where(rng.random((2, width)) < 0.3, -np.inf, -rng.random((2, width))).astype(dtype)
    beams = before, rng.integers(9, size=(2, width)), rng.random((2, width)) < seed % 4 / 3
    assert_twins_agree("best_children", values(rng, dtype, 2 * width, vocabulary), *beams, 0, seed % 3 / 2, masked)
    tokens, parents = rng.integers(9, size=(5, 3, width)), rng.integers(width, size=(5, 3, width))
    assert_twins_agree("walk_back", tokens, parents, (np.arange(5)[:, None] < [0, 3, 9])[..., None], 2)


@drawn
@given(st.sampled_from([1, 3, 33, 70]), st.integers(1, 5), floats, st.booleans(), seeds)
def test_kernels_of_a_crf(tags, steps, dtype, backwards, seed):
    rng = np.random.default_rng(seed)
    x, moves = (rng.normal(size=shape).round(1).astype(dtype) for shape in [(tags, steps, 3), (tags, tags)])
    x[rng.random(x.shape) < 0.2], moves[rng.random(moves.shape) < seed % 3 / 3] = -np.inf, -np.inf
    assert_twins_agree("forward_scores", x * 100, moves * 100)
    assert_twins_agree("best_tags", x, rng.integers(steps + 1, size=3), moves)
    shares = rng.random((tags, tags, steps - 1, 3)).astype(dtype)
    assert_twins_agree("carry", rng.normal(size=x.shape).astype(dtype), shares, backwards)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_dropout_draws_the_hosts_own_stream_and_leaves_it_where_the_host_would(bits):
    found = {}
    for device in "cpu", "gpu":
        generator = np.random.Generator(bits(7))
        masks = [wb.dropout(wb.ones([n], device=device), 0.3, generator).tolist() for n in (2, 20_002, 7, 10, 5, 64)]
        found[device] = masks, generator.random()
    assert found["gpu"] == found["cpu"]


def test_whole_powers_are_exact():
    x, y = np.arange(1.0, 60), np.array([[0.0], [1], [2], [3], [4], [7]])
    assert wb.pow(x, y).tolist() == [[int(a) ** int(b) for a in x] for b in y[:, 0]]
    assert wb.pow(x * x, 0.5).tolist() == x.tolist()


def test_betainc_of_large_shapes():
    a, b = np.array([[2e3, 1e5, 1e9, 3e7, 5.0], [1.5e3, 3e5, 1e9, 2e3, 1e9]])
    x = a / (a + b) + np.array([[-6], [-1], [0], [0.5], [3]]) * np.sqrt(a * b / (a + b) ** 3)
    expected = wb.betainc(wb.tensor(a, device="cpu"), b, x).numpy()
    np.testing.assert_allclose(wb.betainc(a, b, x).numpy(), expected, 1e-7)


@pytest.mark.parametrize("twin", [lambda x, approximate: x * 0, lambda x, approximate: 1 / 0])
def test_a_kernel_that_fails_its_trial_is_named_and_never_used(monkeypatch, fresh_trials, twin):
    monkeypatch.setattr(launchers, "gelu", twin)
    with pytest.warns(UserWarning, match="The GPU kernel gelu (disagrees|does not run)"):
        assert_close(wb.gelu([1.0]), [0.8413447460685429])


def test_arrays_too_large_for_a_kernel_take_the_array_form(monkeypatch):
    x = np.random.default_rng(0).normal(size=(3, 50))
    expected = wb.layer_norm(x)
    monkeypatch.setattr(launching, "MOST_CELLS", 100)
    assert_close(wb.layer_norm(x), expected)


def doctor():
    from typer.testing import CliRunner

    from workbench.cli import app

    return CliRunner().invoke(app, ["doctor"])


def test_doctor_compares_every_kernel(monkeypatch):
    assert f"{len(array_forms)} of {len(array_forms)} agree" in doctor().output
    monkeypatch.setattr(launchers, "gelu", lambda x, approximate: x)
    assert (report := doctor()).exit_code == 1
    assert "The GPU kernel gelu disagrees with its NumPy form in float32" in report.output


def test_auto_takes_the_cpu_and_says_why_if_the_gpu_cannot_compute(cupy, monkeypatch):
    def no_compiler(*_):
        raise RuntimeError("CuPy failed to load libnvrtc.so.12")

    monkeypatch.setattr(cupy, "ones", no_compiler)
    backend.gpu_problem.cache_clear()
    try:
        with pytest.warns(UserWarning, match=r'"auto" uses the CPU.*libnvrtc.*\.\[gpu\]'):
            assert wb.tensor(1.0, device="auto").device == "cpu"
        with pytest.raises(RuntimeError, match="cannot compute"):
            wb.tensor(1.0, device="gpu")
    finally:
        backend.gpu_problem.cache_clear()
