"""A history drops the large arrays that no gradient rule will read.

In `relu(bias_add(convolution(x, w), b))` the rules read x, w and the result. The two arrays in between would more than
double what a network holds. Each goes when nothing but the history refers to its tensor. That is told by counting
references, which is also how NumPy knows that it may reuse a temporary.
"""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from workbench.backend import backend, constant
from workbench.core.tensor import Node, Tensor

LARGE = 1 << 17  # bytes


def reads_only(what: Literal["shapes", "inputs", "out"], op: Any) -> None:
    """Say which values an op's present gradient rules read, beside g. A rule with no such mark may read them all."""
    for rule in op.rules.values():
        rule.reads = what


def forget_unread(inputs: Sequence[Tensor]) -> None:
    """Look behind an op's inputs, at theirs: by now the caller has let go of those that were only passing through."""
    for t in inputs:
        if (node := t._node) and not _may_read(node, "inputs"):
            for k in range(len(node.inputs)):
                if _is_held_only_by(node, k):
                    _forget(node.inputs[k])


def _may_read(node: Node, what: str) -> bool:
    return any(getattr(rule, "reads", what) == what for rule in node.op.rules.values())


def _is_held_only_by(node: Node, k: int) -> bool:
    in_call = sum(value is node.inputs[k] for value in node.call.arguments.values()) if node.call else 0
    return sys.getrefcount(node.inputs[k]) == 2 + in_call  # the node's, and the one that was made to ask


def _forget(x: Tensor) -> None:
    """Put one NaN in the array's place, so that a rule with the wrong mark cannot go unnoticed."""
    if x._node and x._array.nbytes >= LARGE and not _may_read(x._node, "out"):
        x._array = backend(x._array).broadcast_to(constant(np.array(np.nan, x.dtype), x.device), x.shape)


def remember(tensors: Iterable[Tensor]) -> None:
    """Compute again what these have forgotten, for a picture of them. They must be a whole history, oldest first."""
    for t in tensors:
        if (node := t._node) and t._array.nbytes >= LARGE and not any(t._array.strides) and not _may_read(node, "out"):
            t._array = node.op.computation.run(node.inputs, node.settings)
