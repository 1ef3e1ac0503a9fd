"""Work shared among the CPU's cores. NumPy lets go of Python's lock inside each call, so threads are enough."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

from workbench.backend import Array, device_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALL = 1 << 16  # bytes; work on no more is not worth a word to BLAS
_in_use = threading.Lock()


def thread_count(like: Array) -> int:
    """As many as BLAS uses, so OMP_NUM_THREADS sets both. It is 1 for a GPU's array, and while they are all busy."""
    if device_of(like) != "cpu" or _in_use.locked() or os.environ.get("OMP_NUM_THREADS") == "1" or not _has_threads():
        return 1
    return min((library.num_threads for library in _blas()), default=os.cpu_count() or 1)  # Apple's cannot be asked


def shared_out(work: Callable[[Sequence[Item]], Result], items: Sequence[Item], like: Array) -> list[Result]:
    """`work(run)` for a run of the items in each thread, in the items' order.

    BLAS is held to one thread meanwhile, even for one item. Its own would go on spinning on the cores that ours need.
    """
    cores = thread_count(like) if len(items) > 1 or (items and like.nbytes > _SMALL) else 1
    if cores == 1 or not _in_use.acquire(blocking=False):
        return [work(items)]
    try:
        _give_blas(1)  # here first: threadpoolctl lets only the thread that began change it back
        count = min(len(items), cores)
        runs = [items[k * len(items) // count : (k + 1) * len(items) // count] for k in range(count)]
        return _side_by_side(work, runs)
    finally:
        _give_blas(cores)
        _in_use.release()


def _side_by_side(work: Callable[[Item], Result], runs: list[Item]) -> list[Result]:
    """The caller does the first run, and then any that no other thread has begun."""
    from concurrent.futures import Future

    def elsewhere(future: Future[Result], run: Item) -> None:
        if future.set_running_or_notify_cancel():
            try:
                _give_blas(1)  # some libraries keep this setting for each thread
                future.set_result(work(run))
            except BaseException as error:
                future.set_exception(error)

    futures = [Future[Result]() for _ in runs]
    try:
        with suppress(RuntimeError):  # no thread can be had, as when Python is about to exit
            for future, run in zip(futures[1:], runs[1:], strict=True):
                _pool().submit(contextvars.copy_context().run, elsewhere, future, run)
        return [work(run) if future.cancel() else future.result() for future, run in zip(futures, runs, strict=True)]
    finally:
        for future in futures:
            if not future.cancel():
                future.exception()  # after an error or an interrupt, it may still be at work


def _give_blas(count: int) -> None:
    for library in _blas():
        library.set_num_threads(count)


@cache
def _has_threads() -> bool:
    """A browser has none, and a bare checkout may lack threadpoolctl."""
    return sys.platform != "emscripten" and find_spec("threadpoolctl") is not None


@cache
def _blas() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "workbench")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads
