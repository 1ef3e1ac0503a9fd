"""A GPU is fast while the host only queues work, and queues it in few and large pieces. So these tests count."""

import numpy as np
import pytest

import workbench as wb

OPTIMIZERS = ["SGD", "Adagrad", "RMSProp", "Adam", "AdamW", "AMSGrad", "AdaMax", "FTRL"]


def cnn_step(batch, side, loss):
    nn, optimizer = wb.nn, wb.optim.Adam(0.01)
    first, second = nn.Conv(8, 3, padding="SAME"), nn.Conv(16, 3, padding="SAME", strides=2)
    norm, last = nn.BatchNorm(), nn.Dense(10)
    x = wb.tensor(np.random.default_rng(0).normal(size=(batch, side, side, 1)), "float32")
    labels = wb.tensor(np.arange(batch) % 10)

    def forward():
        h = wb.max_pool(wb.relu(norm(first(x), training=True)), 2)
        return wb.reduce_mean(loss(labels, last(wb.reduce_mean(wb.relu(second(h)), [1, 2]))))

    return lambda: optimizer.minimize(forward)


def test_a_step_of_a_cnn_waits_only_when_its_loss_is_read(cost):
    step = cnn_step(4, 8, wb.nn.softmax_cross_entropy)
    assert cost(step).keys() == {"kernels"}
    found = cost(lambda: float(step()))
    assert found["waits"] == 1
    assert found["kernels"] <= 110


def test_a_step_of_a_gpt_waits_only_when_its_loss_is_read(counts, kernels, tmp_path, monkeypatch):
    monkeypatch.setattr(wb.models.training, "SAVE_SECONDS", 1e9)
    monkeypatch.setattr(wb.models.training, "SAMPLE_TOKENS", 1)
    steps = wb.models.train_gpt(wb.data.alice()[:3000], tmp_path, 9, width=8, context=8, merges=10)
    next(steps), next(steps), counts.clear(), next(steps)
    assert (counts["waits"], counts["uploads"]) == (1, 2)  # the batch and its positions; dropout draws on the device
    assert counts["kernels"] <= 270


def test_a_search_waits_once_a_step_for_its_verdict(cost):
    table = wb.tensor(np.random.default_rng(0).normal(size=(500, 500)) - 50 * np.eye(500)[0])

    def search(steps):
        return cost(lambda: wb.sequence.beam_search(lambda t, s: (table[t], s), [1, 2], 0, 4, steps, state=table[:2]))

    assert search(3)["waits"] == 3
    assert search(4)["kernels"] - search(3)["kernels"] <= 10


def test_a_crf_takes_no_more_kernels_for_a_longer_text(cost):
    def both(steps):
        x, tags, lengths = wb.ones([3, steps, 4]), wb.tensor(np.ones((3, steps), int)), wb.tensor([steps, 2, 0])
        slope = wb.grad(lambda x, moves: wb.sequence.crf_log_likelihood(x, tags, lengths, moves).sum(), (0, 1))
        return cost(lambda: (slope(x, wb.ones([4, 4])), wb.sequence.crf_decode(x, lengths, wb.ones([4, 4]))))

    assert both(5) == both(50)
    assert both(5).keys() == {"kernels"}


def test_a_step_with_no_indices_never_waits(cost):
    assert cost(cnn_step(4, 8, lambda labels, y: 0.5 * wb.square(y - 1))).keys() == {"kernels"}


def test_more_images_and_rows_take_no_more_kernels(cost):
    small, large = (cost(cnn_step(*size, wb.nn.softmax_cross_entropy)) for size in [(64, 32), (128, 48)])
    assert small == large


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_update_is_one_kernel(cost, name):
    v, g, optimizer = wb.Variable(np.ones(100_000, "float32")), wb.ones([100_000]), getattr(wb.optim, name)(0.1)
    assert cost(lambda: optimizer.apply_gradients([(g, v)])) == {"kernels": 1}


def test_muon_never_waits(cost):
    v, g, optimizer = wb.Variable(np.ones((4, 3), "float32")), wb.ones([4, 3]), wb.optim.Muon()
    assert cost(lambda: optimizer.apply_gradients([(g, v)])).keys() == {"kernels"}


def test_clipping_and_a_schedule_never_wait(cost):
    v, optimizer = wb.Variable(np.ones(3)), wb.optim.SGD(lambda step: 1 / (1 + step), momentum=0.9)

    def step():
        clipped, _ = wb.optim.clip_by_global_norm(wb.gradients(wb.reduce_sum(v * v), [v]), 1.0)
        optimizer.apply_gradients(zip(clipped, [v], strict=True))

    assert cost(step).keys() == {"kernels"}


@pytest.mark.parametrize(
    "f",
    [
        lambda x, ids: wb.unsorted_segment_sum(x, ids, 5),
        lambda x, ids: wb.unsorted_segment_max(x, ids, 5),
        lambda x, ids: wb.gather(x, ids),
        lambda x, ids: wb.top_k(x, 2).values,
        lambda x, ids: wb.softmax(x),
    ],
)
def test_no_op_loops_over_rows(cost, f):
    def step(rows):
        x, ids = wb.tensor(np.random.default_rng(0).random((rows, 64))), wb.tensor(np.arange(rows) % 5)
        return lambda: wb.grad(lambda x: wb.reduce_sum(f(x, ids)))(x)

    assert cost(step(10)) == cost(step(5000))
