"""One real backward pass, with all that was sent on the way."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.core import Tensor, tensor
from workbench.core.backward import ancestors, backward, shares
from workbench.core.forgetting import remember
from workbench.core.grad import traced
from workbench.core.shares import conjugated, read_from_variable
from workbench.ops import cast, ones_like, zeros_like
from workbench.viz.canvas.values import Array, host
from workbench.viz.diagrams.blocks import is_number
from workbench.viz.diagrams.naming import call_with_names

_MOST_TENSORS = 80


class Share(NamedTuple):
    """What the rule of `sender` sent back to one of its inputs."""

    sender: Tensor
    receiver: Tensor
    value: Array


class Recording:
    """The tensors that f made on its way to its result, oldest first, and the shares in the order they were sent."""

    def __init__(self, f: Callable[..., Any], inputs: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        self.shares: list[Share] = []
        self.names: dict[Tensor, str] = {}
        watched = {name: x for name, x in inputs.items() if getattr(x, "dtype", np.dtype(int)).kind in "fc"}

        def run(*xs: Tensor) -> Tensor:
            self.names.update(zip(xs, watched, strict=True))
            given = {**inputs, **dict(zip(watched, xs, strict=True))}
            y, local_names = call_with_names(f, given, settings)
            if not isinstance(y, Tensor) or y.dtype.kind not in "fc" or not y._tapes:
                raise TypeError("backward_pass: f must return one float tensor, made by ops from its inputs or weights")
            self._record(tensor(y), xs, local_names)
            return y

        traced("backward_pass", run, tuple(watched.values()))

    def _record(self, y: Tensor, xs: Sequence[Tensor], local_names: Mapping[Tensor, str]) -> None:
        remember(found := list(ancestors([y])))
        self.result, self.inputs = _source(y), [*xs, *(t for t in found if t._is_variable)]
        made = [t for t in found if t._node and _source(t) is t and t not in self.names]
        if len(made) > _MOST_TENSORS:
            raise ValueError(f"f runs {len(made)} primitives, and {_MOST_TENSORS} can be drawn. Try a part of it")
        self.reads = {t: [_source(x) for x in t._node.inputs] for t in made if t._node}
        sources = [
            x for x in dict.fromkeys([*self.inputs, *itertools.chain(*self.reads.values())]) if x not in self.reads
        ]
        self.tensors = [x for x in sources if x in self.names or x in local_names or not is_number(x)] + made
        spare = (name for k in itertools.count(1) if (name := f"t{k}") not in local_names.values())
        constants = (f"c{k}" for k in itertools.count(1))
        for t in self.tensors:
            name = self.names.get(t) or local_names.get(t) or "/".join((getattr(t, "name", "") or "").split("/")[-2:])
            name = name or ("out" if t is self.result else next(spare) if t._tapes else next(constants))
            taken = set(self.names.values()) - {self.names.get(t)}
            self.names[t] = next(n for k in itertools.count() if (n := name + "′" * k) not in taken)

        complete, path = backward([y], [ones_like(y)], found), set(found)
        for t, g in complete.items():
            if t in self.reads:
                self.shares += _shares(t, g, path)


def _shares(t: Tensor, g: Any, path: set[Tensor]) -> list[Share]:
    """The pass adds shares up as it goes. To tell them apart, run t's rules again."""
    assert t._node is not None
    waiting = [x for x in t._node.op.parameters.differentiable(t._node.inputs) if x in path]
    sent = list(shares(t, g, path))
    silent = [(x, zeros_like(x)) for x in waiting if all(x is not receiver for receiver, _ in sent)]
    return [Share(t, _source(x), host(conjugated(cast(share, x.dtype)))) for x, share in sent + silent]


def _source(t: Tensor) -> Tensor:
    """The variable, if t is only what an op read from one."""
    while t._node and read_from_variable(t):
        t = t._node.inputs[0]
    return t
