"""Work that is shared among threads gives what one thread gives, and leaves BLAS as it was."""

import contextlib
import gc
import multiprocessing
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import workbench as wb
from tests.checks import assert_close
from tests.registry.example import normal
from workbench.core import computing
from workbench.core.trees import leaves
from workbench.kernels import attention, blocks, convolution, products, threads, updates

threadpoolctl = pytest.importorskip("threadpoolctl")
HERE = np.zeros(0)


@pytest.fixture
def cores(monkeypatch):
    """Call it with a number of threads. Pieces are tiny, so that small arrays are shared out."""
    monkeypatch.setenv("WORKBENCH_DEVICE", "cpu")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for module in attention, blocks, convolution, updates:
        monkeypatch.setattr(module, "block_bytes", lambda array: 2048)
    monkeypatch.setattr(computing, "_WORTH_SHARING", 1)
    monkeypatch.setattr(products, "_SHARE", 1)
    with threadpoolctl.threadpool_limits(1, "blas"):
        if not threads._blas():
            pytest.skip("this BLAS cannot be told how many threads to use")
        yield threads._give_blas


def slopes(f, *shapes):
    y, pull_back = wb.vjp(f, *[normal(*shape, seed=k) for k, shape in enumerate(shapes)])
    return y, pull_back(normal(*y.shape))


def train(optimizer):
    model = wb.models.GPT(11, layers=1, heads=2, width=32, context=40, dropout=0.2)
    ids = np.random.default_rng(0).integers(11, size=(7, 41))
    return [optimizer.minimize(lambda k=k: model.loss(ids, True, seed=k)).astype("float16") for k in range(3)]


WORK = {
    "convolution": lambda: slopes(lambda x, w: wb.convolution(x, w, "SAME"), (5, 9, 8, 4), (3, 3, 4, 6)),
    "strided": lambda: slopes(lambda x, w: wb.convolution(x, w, "SAME", 2), (5, 19, 8, 3), (3, 3, 3, 6)),
    "one channel": lambda: slopes(lambda x, w: wb.convolution(x, w, "SAME", 2), (9, 19, 8, 1), (3, 5, 1, 6)),
    "dilated": lambda: slopes(lambda x, w: wb.convolution(x, w, "SAME", 1, 2), (2, 19, 8, 5), (3, 3, 5, 2)),
    "pooling": lambda: slopes(lambda x: wb.max_pool(wb.relu(x), 3, "SAME", 2), (7, 9, 8, 4)),
    "attention": lambda: slopes(lambda *x: wb.attention(*x, causal=True), (3, 4, 70, 8), (3, 2, 70, 8), (3, 2, 70, 8)),
    "shared keys": lambda: slopes(wb.attention, (3, 4, 70, 8), (1, 1, 70, 8), (3, 1, 70, 8), (4, 1, 70)),
    "norm and gelu": lambda: slopes(lambda x, s: wb.gelu(wb.layer_norm(x, s)), (3, 50, 16), (16,)),
    "products": lambda: slopes(lambda a, b: wb.tanh(a @ b), (3, 50, 40), (40, 170)),
    "cell by cell": lambda: slopes(lambda x, b: wb.where(x > b, wb.identity(x) * 2, wb.exp(b)), (900, 30), (30,)),
    "one long vector": lambda: slopes(lambda x: wb.sigmoid(x) * x, (9000,)),
    "top_k": lambda: slopes(lambda x: wb.top_k(x, 3).values, (9, 3000)),
    "training": lambda: train(wb.optim.AdamW(0.01)),
}


@pytest.mark.parametrize("count", [2, 5, 16])
@pytest.mark.parametrize("name", WORK)
def test_the_number_of_threads_changes_only_rounding(cores, name, count, monkeypatch):
    expected, sender_to, shared = WORK[name](), threads._sender_to, []
    monkeypatch.setattr(threads, "_sender_to", lambda number: shared.append(number) or sender_to(number))
    cores(count)
    for found, alone in zip(leaves(WORK[name]()), leaves(expected), strict=True):
        assert_close(found, alone, 1e-3 if found.dtype == "float16" else 1e-12)
    assert shared
    assert threads.thread_count(HERE) == count


def test_an_error_in_another_thread_arrives_and_spoils_nothing(cores):
    cores(3)
    with pytest.raises(ZeroDivisionError):
        threads.shared_out(lambda run: 1 / run[0], [0, 1, 2], HERE)
    assert threads.shared_out(sum, range(6), HERE) == [1, 5, 9]


def test_an_error_lets_go_of_the_arrays_at_once(cores):
    arrays = []

    def work(run):
        arrays.append(weakref.ref(array := np.zeros(3)))
        raise MemoryError(array.size)

    cores(2)
    gc.disable()
    try:
        with contextlib.suppress(MemoryError):
            threads.shared_out(work, [0, 1], HERE)
        assert not any(alive() is not None for alive in arrays)
    finally:
        gc.enable()
    assert arrays


def test_an_interrupt_waits_for_the_thread_that_is_at_work(cores):
    begun, ended = threading.Event(), []

    def work(run):
        if run == [0]:
            begun.wait(60)
            raise KeyboardInterrupt
        begun.set()
        time.sleep(0.05)
        ended.append(run)

    cores(2)
    with pytest.raises(KeyboardInterrupt):
        threads.shared_out(work, [0, 1], HERE)
    assert ended == [[1]]
    assert threads.thread_count(HERE) == 2


def test_work_goes_on_when_no_thread_can_be_had(cores, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    cores(3)
    monkeypatch.setattr(threads, "_sender_to", threads._sender_to.__wrapped__)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert threads.shared_out(sum, range(6), HERE) == [1, 5, 9]


def test_the_users_own_threads_may_all_ask_at_once(cores):
    expected, found = WORK["convolution"]()[0], []
    cores(3)
    users = [threading.Thread(target=lambda: found.append(WORK["convolution"]()[0])) for _ in range(4)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, users))
    assert len(found) == 4
    for y in found:
        assert_close(y, expected)
    assert threads.thread_count(HERE) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own(cores):
    cores(2)
    threads.shared_out(sum, range(4), HERE)
    child = multiprocessing.get_context("fork").Process(
        target=threads.shared_out, args=(sum, range(4), HERE), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
