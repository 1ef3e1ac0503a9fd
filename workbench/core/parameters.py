"""An op's signature: which arguments are inputs, what each is for, and which are settings."""

import inspect
from collections.abc import Callable, Sequence
from enum import Enum
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np

from workbench.backend import Array
from workbench.core.tensor import Tensor
from workbench.core.trees import leaves, map_leaves


class Role(Enum):
    """What an input is for. An op declares it by annotating the argument with one of the aliases below."""

    VALUES = "numbers"  # `Array` or `Tensor`: gradients flow, and Python numbers adapt to the arrays beside them
    INDICES = "integers"
    MASK = "booleans"
    FIXED = "anything"  # no gradient flows, as when only the shape is read


Indices: TypeAlias = Annotated[Array, Role.INDICES]
Mask: TypeAlias = Annotated[Array, Role.MASK]
Fixed: TypeAlias = Annotated[Array, Role.FIXED]
IndexTensor: TypeAlias = Annotated[Tensor, Role.INDICES]
MaskTensor: TypeAlias = Annotated[Tensor, Role.MASK]
FixedTensor: TypeAlias = Annotated[Tensor, Role.FIXED]


class Input(NamedTuple):
    name: str
    role: Role = Role.VALUES


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._declared = declared = list(inspect.signature(function, eval_str=True).parameters.values())
        self.names = [p.name for p in declared if p.kind != p.VAR_KEYWORD]
        self.inputs = [Input(p.name, role) for p in declared if (role := _role(p))]
        self.positional = [p.name for p in declared if p.kind <= p.VAR_POSITIONAL]
        self._variadic = any(p.kind is p.VAR_POSITIONAL for p in declared)
        self._defaults = {p.name: p.default for p in declared if p.default is not p.empty}
        optional = {p.name for p in declared if type(None) in get_args(p.annotation) and p.kind != p.VAR_POSITIONAL}
        self._optional = [(k, name) for k, (name, _) in enumerate(self.inputs) if name in optional]
        self._only_inputs = len(self.inputs) == len(declared) and not self._variadic and not self._optional
        self._places = _differentiable_places(self.inputs)
        self.all_differentiable = all(role is Role.VALUES for _, role in self.inputs)

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        """A call's inputs in order, and its settings by name. An optional input that is None counts as a setting."""
        if self._only_inputs and not kwargs and len(args) == len(self.inputs):
            return args, {}
        return self._sorted(args, kwargs)

    def _sorted(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The rest of `split`. Its comprehensions would slow every call there, even one that returns before them."""
        given = (*args, *kwargs.values(), *self._defaults.values())
        inputs, named = _places_in_call(self, len(args), *kwargs)
        values = [given[k] for k in inputs]
        settings = {name: given[k] if type(k) is int else map_leaves(given.__getitem__, k) for name, k in named.items()}
        for k, name in reversed(self._optional):
            if values[k] is None:
                settings[name] = values.pop(k)
        return values, settings

    def by_name(self, inputs: Sequence[Tensor], settings: dict[str, Any]) -> dict[str, Any]:
        """Undo `split`."""
        names = [name for name, _ in self.inputs if name not in settings]
        given = (*inputs[: len(names) - 1], tuple(inputs[len(names) - 1 :])) if self._variadic else inputs
        return dict.fromkeys(self.names) | dict(zip(names, given, strict=True)) | settings  # in the signature's order

    def call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        """Call the function with what `by_name` gave. `*parts` cannot go by name, nor then can what precedes it."""
        if not self._variadic:
            return function(**arguments)
        settings = dict(arguments)
        *first, parts = map(settings.pop, self.positional)
        return function(*first, *parts, **settings)

    def inputs_for(self, count: int) -> Sequence[Input]:
        """The name and role of each of `count` inputs; `*parts` stands for as many as are left."""
        return self.inputs[:-1] + self.inputs[-1:] * (count + 1 - len(self.inputs)) if self._variadic else self.inputs

    def differentiable(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Those of the inputs that gradient flows to."""
        return inputs if self.all_differentiable else [inputs[k] for k, _ in self.differentiable_places(len(inputs))]

    def differentiable_places(self, count: int) -> Sequence[tuple[int, str]]:
        """The position and name of each of those, among `count` inputs."""
        return _differentiable_places(self.inputs_for(count)) if self._variadic else self._places

    def check_differentiable(self, name: str, op: str) -> None:
        names = [name for name, role in self.inputs if role is Role.VALUES]
        if name not in names:
            raise ValueError(f'{op} has no input {name!r}. Write @{op}.gradient("...") with one of {names}')


@lru_cache(512)  # `Signature.bind` takes longer than most ops
def _places_in_call(parameters: Parameters, count: int, *keywords: str) -> tuple[list[int], dict[str, Any]]:
    """Where the inputs and the settings stand in `(*args, *kwargs.values(), *defaults)`, in any call of this form.

    Those positions are bound in place of the arguments, so `*parts` has a tuple of them. Each keyword that `**options`
    takes is a setting of its own.
    """
    nameable = [p.replace(kind=max(p.kind, p.POSITIONAL_OR_KEYWORD)) for p in parameters._declared]  # in spite of a /
    by_keyword = {name: k for k, name in enumerate(keywords, count)}
    by_default = {name: k for k, name in enumerate(parameters._defaults, count + len(keywords))}
    known = by_default | inspect.Signature(nameable).bind(*range(count), **by_keyword).arguments
    places: dict[str, Any] = {name: known.get(name, ()) for name in parameters.names} | by_keyword
    return leaves([places.pop(name) for name, _ in parameters.inputs]), places


def _differentiable_places(inputs: Sequence[Input]) -> list[tuple[int, str]]:
    return [(k, name) for k, (name, role) in enumerate(inputs) if role is Role.VALUES]


def _role(parameter: inspect.Parameter) -> Role | None:
    """An input is annotated as one of the kinds of array, or has neither an annotation nor a default."""
    annotation = parameter.annotation
    if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
        return None
    if annotation is parameter.empty:
        return Role.VALUES if parameter.default is parameter.empty else None
    options = get_args(annotation) if type(None) in get_args(annotation) else (annotation,)
    for option in options:
        if roles := [mark for mark in getattr(option, "__metadata__", ()) if isinstance(mark, Role)]:
            return roles[0]
        if option in (Array, Tensor) or getattr(option, "__origin__", option) is np.ndarray:
            return Role.VALUES
    return None
