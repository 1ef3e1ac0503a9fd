"""The pieces that kernels cut their work into."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.backend import Array, backend, device_of, memory_bytes
from workbench.kernels.threads import even_cuts, shared_out, thread_count

if sys.platform == "linux":
    # glibc hands freed memory back to the system once it has twice the largest block that it ever freed, so each step
    # of training would fault its pages in again. Freeing this block, which is never touched, sets that to the most.
    np.empty(31 << 20, "uint8")


def block_bytes(array: Array) -> int:
    """How much a kernel should work on at a time: a CPU wants its cache warm, a GPU wants to be kept busy."""
    # CuPy's kernels index with 32 bits, which is much faster, while an array is under 2 GB.
    return 1 << 20 if device_of(array) == "cpu" else min(1 << 30, int(memory_bytes("gpu")) // 16)


def in_pieces(work: Callable[..., object], *arrays: Array, blocks: float = 1 / 4) -> None:
    """Call `work` on the same run of rows of each array, until all rows are done. It writes into some of them.

    A piece of the first array is so many `blocks`. By default, a few temporaries of that size stay in the cache.
    """
    first, block = arrays[0], block_bytes(arrays[0])
    if first.nbytes <= blocks * block:
        work(*arrays)
        return
    # Threads take turns at Python's lock between NumPy's calls, so they do better on few and large pieces.
    threads = max(1, min(thread_count(first), first.nbytes // (block // 2)))
    count = math.ceil(first.nbytes / (block * (blocks if threads == 1 else max(blocks, 2)) * threads)) * threads

    def run(cuts: Sequence[slice]) -> None:
        for cut in cuts:
            work(*[array[cut] for array in arrays])

    if threads == 1:
        run(even_cuts(len(first), count))
    else:
        shared_out(run, even_cuts(len(first), count), like=first)


def cellwise(function: Callable[..., Array], /, *arrays: Array, **settings: Any) -> Array:
    """An elementwise function, shared among the cores if its arrays are large and alike, or single rows or numbers."""
    large = max(arrays, key=lambda x: x.size)
    alike = all(x.flags.c_contiguous and x.shape in (large.shape, large.shape[-1:], ()) for x in arrays)
    threads = thread_count(large) if alike and large.nbytes >= 2 * block_bytes(large) else 1
    if threads == 1 or large.nbytes * threads < 32 * block_bytes(large):  # too little to pay for copying each piece
        return function(*arrays, **settings)
    shape = as_rows(large).shape if large.ndim > 1 else large.shape
    rows = [x.reshape(shape) if x.size == large.size else np.broadcast_to(x, shape) for x in arrays]
    first = function(*[x[:1] for x in rows], **settings)
    if any(np.may_share_memory(first, x) for x in arrays):  # as `identity` does no work at all
        return function(*arrays, **settings)
    out = np.empty(shape, first.dtype)
    in_pieces(lambda out, *parts: np.copyto(out, function(*parts, **settings)), out, *rows)
    return out.reshape(large.shape)


def as_rows(x: Array) -> Array:
    """[..., n] as [rows, n], even if it is empty."""
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def copy_runs(target: Array, source: Array) -> Array:
    """`target[...] = source`, for one shape and dtype. Both libraries are slow at short rows, so cells go in bulk."""
    bulk = source.dtype
    if source.size and source.strides[-1] == target.strides[-1] == source.itemsize:
        run = source.shape[-1] * source.itemsize
        if device_of(source) == "cpu":
            bulk = f"V{run}"
        elif math.gcd(run, source.data.ptr, target.data.ptr, *source.strides[:-1], *target.strides[:-1]) % 16 == 0:
            bulk = "complex128"
    target.view(bulk)[...] = source.view(bulk)
    return target


def packed(x: Array) -> Array:
    """A contiguous copy, made by `copy_runs`."""
    return copy_runs(backend(x).empty(x.shape, x.dtype), x)
