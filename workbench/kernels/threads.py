"""Work shared among the CPU's cores. NumPy lets go of Python's lock inside each call, so threads are enough."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, TypeVar

from workbench.backend import Array, device_of

Item = TypeVar("Item")
Result = TypeVar("Result")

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
    cores = thread_count(like) if items else 1
    if cores == 1 or not _in_use.acquire(blocking=False):
        return [work(items)]
    count = min(len(items), cores)
    cuts = [k * len(items) // count for k in range(count)]

    def elsewhere(run: Sequence[Item]) -> Result:
        _give_blas(1)  # some libraries keep this setting for each thread
        return work(run)

    others = []
    try:
        _give_blas(1)  # here first: threadpoolctl lets only the thread that began change it back
        others += [_pool().submit(contextvars.copy_context().run, elsewhere, items[a:b]) for a, b in pairwise(cuts)]
        own = work(items[cuts[-1] :])
        return [*(other.result() for other in others), own]
    finally:
        try:
            for other in others:
                other.exception()  # after an error or an interrupt, it may still be at work
        finally:
            _give_blas(cores)
            _in_use.release()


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
