"""What gradient rules give: checking it, adding it up, and the sparse and complex cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.core.basics import add, cast, conj, identity
from workbench.core.conversion import Borrowed, as_tensors, own
from workbench.core.primitive import ALL_INPUTS
from workbench.core.protocols import Operand
from workbench.core.shapes import shapes_differ
from workbench.core.tensor import Tensor, static_shape


class SparseGradient(Operand[Tensor]):
    """A gradient that stays in a compact form for as long as it is only added to others like it."""

    _for_variables = True  # whether it is what a variable's gradient may be; if not, it ends with its tensor's turn

    def to_dense(self) -> Tensor:
        raise NotImplementedError

    def _merged(self, other: Any) -> Any:
        raise NotImplementedError


def completed(g: Any, t: Tensor) -> Any:
    """The sum of all t's shares, in the form that its rules take."""
    if type(g) is type(t) is Tensor and g._array.dtype is t._array.dtype:
        return g
    if isinstance(g, SparseGradient) and not g._for_variables:
        g = g.to_dense()
    elif type(g) is Borrowed and t._node and not t._node.op.built_in:  # the user's rule might keep the user's array
        g = own(g)
    return g if g.dtype == t.dtype else cast(g, t.dtype)


def shares_of_all(t: Tensor, g: Tensor, wanted: str) -> Sequence[Any]:
    """What the one rule of t's op sends to each input. `wanted` is the input that has no rule of its own."""
    assert t._node is not None
    op, inputs, settings, call = t._node
    if ALL_INPUTS in op.rules:
        return one_for_each(op.rules[ALL_INPUTS](g, t, *inputs, **settings), inputs, op.name)
    culprit = call.op.name if call else op.name
    if culprit.startswith("_"):  # a private op reads as words: _igamma_slope is the igamma slope
        culprit = f"the{culprit.replace('_', ' ')}"
    raise NotImplementedError(
        f"{culprit} has no gradient of this order in its input {wanted}. "
        "If that input is meant to be a constant, wrap it in wb.stop_gradient"
    )


def checked(share: Any, x: Tensor, name: str, elementwise: bool) -> Any:
    """What the rule of the op `name` gave for x, as a tensor. Only a variable's gradient may stay sparse."""
    if isinstance(share, SparseGradient) and (not share._for_variables or read_from_variable(x)):
        return share
    if not isinstance(share, Tensor):
        share = own(as_tensors(x, share, name=f"the gradient from {name}")[1])
    found, wanted = static_shape(share), static_shape(x)
    if found != wanted and not elementwise and shapes_differ(found, wanted):
        raise ValueError(f"the gradient rule of {name} gave shape {found} for an input of shape {wanted}")
    return share


def one_for_each(shares: Any, inputs: Sequence[Tensor], name: str) -> Sequence[Any]:
    found = shares if isinstance(shares, list | tuple) else [shares]
    if len(found) != len(inputs):
        raise ValueError(f"the gradient rule of {name} gave {len(found)} gradients for {len(inputs)} inputs")
    return found


def read_from_variable(x: Tensor) -> bool:
    """Whether x is a variable, or the value that an op read from one."""
    return x._is_variable or (x._node is not None and x._node.op is identity and x._node.inputs[0]._is_variable)


def summed(a: Any, b: Any) -> Any:
    """The sum of two gradients. It is sparse if both are, and never float16, in which a long sum would stall."""
    if type(a) is type(b) and isinstance(a, SparseGradient):
        return a._merged(b)
    return add(cast(a, "float32") if a.dtype == _HALF else a, b)


_HALF = np.dtype("float16")


def conjugated(g: Any) -> Any:
    """A gradient on its way between the user and the rules.

    Rules use the plain derivative of a complex function. Conjugating on the way in and out turns that into the
    convention of TensorFlow and PyTorch, in which the gradient of a real loss points uphill.
    """
    return conj(g) if g.dtype.kind == "c" else g
