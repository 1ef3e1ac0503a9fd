"""Work shared among the CPU's cores. NumPy lets go of Python's lock inside each call, so threads are enough."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, Generic, TypeVar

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


def even_cuts(size: int, count: int) -> list[slice]:
    """So many slices of an axis, or fewer if some would be empty. Their lengths differ by at most 1."""
    return [slice(*ends) for ends in pairwise(sorted({k * size // count for k in range(count + 1)}))]


def shared_out(work: Callable[[Sequence[Item]], Result], items: Sequence[Item], like: Array) -> list[Result]:
    """`work(run)` for a run of the items in each thread, in the items' order.

    BLAS is held to one thread meanwhile, even for one item. Its own would go on spinning on the cores that ours need.
    """
    cores = thread_count(like) if len(items) > 1 or (items and like.nbytes > _SMALL) else 1
    if cores == 1:
        return [work(items)]
    runs = [items[cut] for cut in even_cuts(len(items), cores)]
    with _in_use:
        try:
            _give_blas(1)  # here first: threadpoolctl lets only the thread that began change it back
            return _side_by_side(work, runs)
        finally:
            _give_blas(cores)


class _Job(Generic[Result]):
    """Work for whichever thread asks first. A `Future` would do, but its threads wait on each other far more often."""

    result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self.work: Callable[[], Result] | None = work
        self.error: BaseException | None = None
        self.lock = threading.Lock()

    def finish(self, prepare: Callable[[], None] = lambda: None) -> None:
        """Do the work, or wait for the thread that is doing it."""
        with self.lock:
            work, self.work = self.work, None
            if work:
                try:
                    prepare()
                    self.result = work()
                except BaseException as error:
                    self.error = error


def _side_by_side(work: Callable[[Item], Result], runs: list[Item]) -> list[Result]:
    """The caller does the first run, and then any that no other thread has begun."""
    jobs = [_Job(partial(contextvars.copy_context().run, work, run)) for run in runs]
    try:
        for number, job in enumerate(jobs[1:]):
            with suppress(RuntimeError):  # no thread can be had, as when Python is about to exit
                _sender_to(number)(job)
        for job in jobs:
            job.finish()
            if job.error is not None:
                raise job.error
        return [job.result for job in jobs]
    except BaseException:
        for job in jobs:
            job.work = None
        for job in jobs:
            job.finish()  # after an error or an interrupt, it may still be at work
            job.error = None  # or its traceback would keep the arrays until Python looks for cycles
        raise


@cache
def _sender_to(number: int) -> Callable[[_Job[Any]], None]:
    """Start a thread, and give the way to send it jobs. It always gets the same run, which its core may have cached."""
    from queue import SimpleQueue

    inbox = SimpleQueue[_Job[Any]]()

    def serve() -> None:
        hold_blas = cache(lambda: _give_blas(1))  # once, as some libraries keep this setting for each thread
        while True:
            inbox.get().finish(hold_blas)

    threading.Thread(target=serve, name=f"workbench_{number}", daemon=True).start()
    return inbox.put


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


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_sender_to.cache_clear)  # a child has none of its parent's threads
