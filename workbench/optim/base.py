"""What every optimizer shares: slots, checks, sparse gradients, constraints, graphs and files."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from workbench.archive import load_arrays, save_arrays
from workbench.backend import Array, backend, move
from workbench.core import Tensor, Variable, array_of, gradients, no_grad, tensor, wrap
from workbench.core.backward import ancestors
from workbench.core.composite import unlisted
from workbench.core.context import changed, current
from workbench.core.trees import leaves
from workbench.core.variable import when_run
from workbench.graph import control_dependencies
from workbench.graph.symbols import common_graph
from workbench.kernels.updates import Rule, update
from workbench.ops import IndexedSlices, stop_gradient
from workbench.optim.pairs import Gradient, by_variable, check_variable, checked, combine_replicas, label

LearningRate = float | Callable[[int], float]


class Optimizer:
    """Moves variables against their gradients, and keeps for each some slots of its shape, dtype and device.

    The learning rate may be a function of the step, which counts from 0 as `iterations` does. A step that is refused
    changes nothing. Inside a `Graph` block a step is a node, which acts when it is fetched.

    >>> v, optimizer = wb.Variable(4.0), wb.optim.SGD(0.25)
    >>> float(optimizer.minimize(lambda: v * v)), float(v), optimizer.iterations
    (16.0, 2.0, 1)
    """

    _first_slots: ClassVar[dict[str, float]] = {}  # the name of each slot, and the value that it starts from
    _divisors: ClassVar[set[str]] = set()  # the slots that the rule divides by
    _leaves_other_rows: ClassVar[bool] = False  # whether a sparse gradient moves only its own rows
    _is_elementwise: ClassVar[bool] = True  # whether the rule treats each cell alone

    def __init__(self, learning_rate: LearningRate) -> None:
        if not callable(learning_rate):
            self._checked("learning_rate", learning_rate)
        self.learning_rate = learning_rate
        self.iterations = 0
        self._slots: dict[Variable, list[Array]] = {}

    def _rule(self, rate: float, step: int) -> tuple[Rule, Sequence[float]]:
        """The function that makes step number `step`, counted from 1, and the numbers that it takes after the slots."""
        raise NotImplementedError

    def _checked(self, name: str, value: Any, below: float = math.inf) -> float:
        try:
            number = float(value if isinstance(value, Tensor) else value + 0)
        except TypeError:
            raise TypeError(f"{type(self).__name__}: {name} must be a number, not {value!r}") from None
        if not 0 <= number < below:
            limit = "finite" if below == math.inf else f"below {below}"
            raise ValueError(f"{type(self).__name__}: {name} must be at least 0 and {limit}, not {number}")
        return number

    def __repr__(self) -> str:
        settings = [
            f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_" and name != "iterations"
        ]
        return f"{type(self).__name__}({', '.join(settings)})"

    @property
    def slot_names(self) -> tuple[str, ...]:
        """The names that `get_slot` takes."""
        return tuple(self._first_slots)

    def get_slot(self, variable: Variable, name: str) -> Tensor:
        """A copy of a slot as it is now. Before the variable's first step, it is the value that it starts from."""
        check_variable(variable)
        if name not in self.slot_names:
            raise ValueError(f"get_slot: {type(self).__name__} has the slots {list(self.slot_names)}, not {name!r}")
        return wrap(self._slots_of(variable)[self.slot_names.index(name)].copy())

    def _slots_of(self, variable: Variable) -> list[Array]:
        x = array_of(variable)
        return self._slots.get(variable) or [
            backend(x).full(x.shape, first, x.dtype) for first in self._first_slots.values()
        ]

    def minimize(self, loss: Tensor | Callable[[], Tensor], variables: Any = None) -> Tensor:
        """Take one step down a loss, given as a tensor or as a function of no arguments, and give its value before it.

        By default the step moves every trainable variable that the loss came from. A non-scalar loss is summed.
        """
        held = [tensor(loss() if callable(loss) else loss)]  # popped below, so that the pass can free its history
        used = [t for t in ancestors(held) if t._is_variable]
        if not used:
            raise ValueError(
                "minimize: the loss does not come from any trainable variable. Was it computed under no_grad, or "
                "through .numpy()?"
            )
        chosen: list[Any] = used if variables is None else list(dict.fromkeys(leaves(variables)))
        with changed(graph=common_graph(held, current().graph)):
            value = held[0] if held[0].graph else stop_gradient(held[0])
            with no_grad():
                found = gradients(held.pop(), chosen)
            step = self.apply_gradients(zip(found, chosen, strict=True))
            with control_dependencies([] if step is None else [step]):
                return stop_gradient(value)

    def apply_gradients(self, pairs: Iterable[tuple[Any, Variable]]) -> Tensor | None:
        """Take one step, from pairs of (gradient, variable). A gradient of None leaves its variable alone.

        `IndexedSlices` act as their dense form does, and are refused for a variable with a constraint.
        """
        return _apply_gradients(self, list(pairs))

    def apply_replica_gradients(
        self, replicas: Iterable[Iterable[tuple[Any, Variable]]], reduction: str = "sum"
    ) -> Tensor | None:
        """Take one step from a list of pairs for each replica, with their "sum" or "mean". Sparse ones stay sparse."""
        return _apply_replica_gradients(self, [list(pairs) for pairs in replicas], reduction)

    def _schedule(self, pairs: list[Any]) -> Tensor | None:
        found = by_variable(pairs)
        if not found:
            raise ValueError("there is no gradient to apply: the list is empty, or every gradient is None")
        parts = [[g.values, g.indices] if isinstance(g, IndexedSlices) else [g] for g in found.values()]

        def step(*arrays: Array) -> None:
            supply = map(wrap, arrays)
            values = {
                v: IndexedSlices(next(supply), next(supply), v.shape) if isinstance(g, IndexedSlices) else next(supply)
                for v, g in found.items()
            }
            self._step({v: checked(g, v) for v, g in values.items()})

        node = when_run(step, *leaves(parts))
        return node if node.is_symbolic else None

    def _next_rule(self) -> tuple[Rule, Sequence[float]]:
        rate = self.learning_rate(self.iterations) if callable(self.learning_rate) else self.learning_rate
        return self._rule(self._checked(f"the learning rate at step {self.iterations}", rate), self.iterations + 1)

    def _step(self, found: dict[Variable, Gradient]) -> None:
        """Work out every new value, and only then store any, so that an error on the way changes nothing."""
        rule, numbers = self._next_rule()
        dense = {v: move(array_of(tensor(g)), v.device).astype(v.dtype, copy=False) for v, g in found.items()}
        nothing_can_fail = not any(variable.constraint for variable in found)
        divisors = [name in self._divisors for name in self.slot_names]
        results = {}
        for variable, gradient in found.items():
            x, slots = array_of(variable), self._slots_of(variable)
            if self._leaves_other_rows and isinstance(gradient, IndexedSlices):
                rows = move(array_of(gradient.indices), variable.device)  # a repeated row is given the same value twice
                new = [array.copy() for array in (x, *slots)]
                moved = update(
                    rule, x[rows], dense[variable][rows], [slot[rows] for slot in slots], numbers, True, divisors
                )
                for array, part in zip(new, moved, strict=True):
                    array[rows] = part
            else:
                new = update(rule, x, dense[variable], slots, numbers, nothing_can_fail, divisors, self._is_elementwise)
            results[variable] = _constrained(new[0], variable), new[1:]
        for variable, (x, slots) in results.items():
            variable._array, self._slots[variable] = x, slots
        self.iterations += 1

    def save(self, path: str | os.PathLike[str], variables: Sequence[Variable]) -> None:
        """Write the count of steps, and the slots of these variables, to an .npz file. Settings are not saved."""
        save_arrays(path, self._kind, self.to_arrays(variables))

    def load(self, path: str | os.PathLike[str], variables: Sequence[Variable]) -> None:
        """Read what `save` wrote, for the same variables in that order. A file that does not fit changes nothing."""
        self.from_arrays(load_arrays(path, self._kind), variables, os.fspath(path))

    def to_arrays(self, variables: Sequence[Variable]) -> dict[str, Array]:
        """What `save` writes, as NumPy arrays by name, to keep in one file with the weights."""
        slots = {
            f"{k}/{name}": self.get_slot(v, name).numpy() for k, v in enumerate(variables) for name in self.slot_names
        }
        return {"iterations": np.array(self.iterations), **slots}

    def from_arrays(self, arrays: Mapping[str, Array], variables: Sequence[Variable], source: str = "arrays") -> None:
        """Take up what `to_arrays` gave, as `load` does. An error names `source`."""
        arrays = dict(arrays)
        iterations = arrays.pop("iterations", np.array(-1))
        wanted = {f"{k}/{name}": v for k, v in enumerate(variables) for name in self.slot_names}
        if arrays.keys() != wanted.keys() or iterations.shape or iterations.dtype.kind != "i" or iterations < 0:
            raise ValueError(
                f"{source} holds {len(arrays)} slots, which are not the {len(wanted)} that these variables need"
            )
        loaded: dict[Variable, dict[str, Array]] = {}  # by name, since a shared variable may be listed twice
        for key, variable in wanted.items():
            check_variable(variable)
            if arrays[key].shape != variable.shape or arrays[key].dtype.kind != "f":
                raise ValueError(
                    f"in {source}, the slot {key} is {arrays[key].dtype} of shape {arrays[key].shape}, "
                    f"which does not fit {label(variable)}"
                )
            slot = move(arrays[key].astype(variable.dtype), variable.device)
            loaded.setdefault(variable, {})[key.partition("/")[2]] = slot
        self._slots.update({variable: list(slots.values()) for variable, slots in loaded.items()})
        self.iterations = int(iterations)

    @property
    def _kind(self) -> str:
        return f"{type(self).__name__} state"


def _constrained(x: Array, variable: Variable) -> Array:
    if variable.constraint is None:
        return x
    result = tensor(variable.constraint(wrap(x)), variable.dtype, variable.device)
    if result.shape != variable.shape:
        raise ValueError(
            f"the constraint of {label(variable)} must keep its shape, {variable.shape}, but gave {result.shape}"
        )
    return array_of(result)


def _from_pairs(optimizer: Optimizer, pairs: list[Any]) -> Tensor | None:
    return optimizer._schedule(pairs)


def _from_replicas(optimizer: Optimizer, replicas: list[Any], reduction: str) -> Tensor | None:
    return optimizer._schedule(combine_replicas(replicas, reduction))


_apply_gradients = unlisted(_from_pairs, "apply_gradients")
_apply_replica_gradients = unlisted(_from_replicas, "apply_replica_gradients")
