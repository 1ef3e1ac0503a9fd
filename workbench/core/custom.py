"""Gradients of the user's own choosing: for one function, or for every use of an op in a block."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from workbench.backend import Array
from workbench.core.backward import fitted
from workbench.core.composite import as_one_call, inputs_of
from workbench.core.context import Apply, intercepting
from workbench.core.conversion import as_tensors, own
from workbench.core.parameters import Fixed
from workbench.core.primitive import Op, Primitive, primitive
from workbench.core.registry import registry
from workbench.core.settings import frozen
from workbench.core.shapes import same_shape
from workbench.core.shares import conjugated, one_for_each
from workbench.core.tensor import Tensor, next_serial, watching
from workbench.core.variable import tensor


@primitive(shape=same_shape, dtype=lambda *_, dtype, **__: dtype)
def _with_gradient(value: Fixed, *inputs: Array, rule: Callable[..., Any], name: str, dtype: Any) -> Array:
    return value


@_with_gradient.gradient()
def _(
    g: Tensor, out: Tensor, value: Tensor, *inputs: Tensor, rule: Callable[..., Any], name: str, dtype: Any
) -> list[Any]:
    shares = one_for_each(rule(own(conjugated(g)), out, *inputs), inputs, name)
    pairs = zip(shares, inputs, strict=True)
    return [None, *(None if g is None else conjugated(fitted(g, x, name, elementwise=True)) for g, x in pairs)]


def custom_gradient(f: Callable[..., tuple[Any, Callable[[Tensor], Any]]]) -> Callable[..., Tensor]:
    """Decorate a function that returns `(result, rule)`, where `rule(g)` gives a gradient for each positional input.

    Keyword arguments are settings. Whatever needs a gradient must be an input, not a variable that f reaches on its
    own. If the rule is not linear in g, only reverse mode (`grad`, `vjp`) has a meaning, and `jvp` has none.

    >>> @wb.custom_gradient
    ... def straight_through_sign(x):
    ...     return wb.sign(x), lambda g: g
    >>> wb.value_and_grad(straight_through_sign)(0.3)
    (Tensor(1., dtype=float64), Tensor(1., dtype=float64))
    """
    name = getattr(f, "__name__", "a custom gradient")

    @functools.wraps(f)
    def with_rule(*args: Any, **settings: Any) -> Tensor:
        inputs = [tensor(x) for x in as_tensors(*args, name=f"an input of {name}")]
        start = next_serial()
        pair = f(*inputs, **settings)
        if not (isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1])):
            raise TypeError(f"{name} has a custom gradient, so it must return a pair (result, rule)")
        value, graph = tensor(pair[0]), _graph_of(inputs)
        _check_closed(value, inputs, start, name)

        def rule(g: Tensor, out: Tensor, *now: Tensor) -> Any:
            copied = _graph_of(now) not in (None, graph)  # a rewrite has moved the node, so the closure is stale
            return (f(*now, **settings) if copied else pair)[1](g)

        return _with_gradient(value, *inputs, rule=rule, name=name, dtype=value.dtype)

    return with_rule


def _graph_of(tensors: Sequence[Tensor]) -> Any:
    return next((t.graph for t in tensors if t.graph), None)


def _check_closed(value: Tensor, inputs: list[Tensor], start: int, name: str) -> None:
    """Refuse a function that used something else that needs a gradient, which would silently get none."""
    seen, unexplored = set(map(id, inputs)), [value]
    while unexplored:
        t = unexplored.pop()
        if id(t) not in seen and watching([t]):
            seen.add(id(t))
            if t._serial < start:
                raise TypeError(
                    f"{name} has a custom gradient, but uses a tensor that needs a gradient and is not one of its "
                    "inputs. Pass it as an argument, or use wb.stop_gradient on it before the call"
                )
            unexplored += t._node.inputs if t._node else ()


@contextmanager
def gradient_override(rules: Mapping[str, Any]) -> Iterator[None]:
    """Ops called inside this block use another gradient rule, whenever their gradient is taken.

    Each rule is `rule(g, out, *inputs, **settings)` and gives a gradient, or None, for each input. The name "identity"
    stands for a rule that passes the gradient straight to the first input.

    >>> def loss(x):
    ...     with wb.gradient_override({"relu": lambda g, out, x: g}):
    ...         return wb.relu(x)
    >>> float(wb.grad(loss)(-1.0))
    1.0
    """
    chosen = {
        registry._find(name).name: _straight_through if rule == "identity" else rule for name, rule in rules.items()
    }
    for name, rule in chosen.items():
        if not callable(rule):
            raise TypeError(f'gradient_override: the rule for {name} must be a function or "identity", not {rule!r}')
    with intercepting(_override) if not _overrides.get() else nullcontext(), overriding({**_overrides.get(), **chosen}):
        yield


_overrides: ContextVar[Mapping[str, Callable[..., Any]]] = ContextVar("overrides", default=MappingProxyType({}))


@contextmanager
def overriding(rules: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    token = _overrides.set(rules)
    try:
        yield
    finally:
        _overrides.reset(token)


def _override(proceed: Apply, op: Op[Any], values: Sequence[Any], settings: dict[str, Any]) -> Any:
    """The op's result with the given rule in the place of its own. They are two nodes, but one call."""
    if op.name not in _overrides.get():
        return proceed(op, values, settings)
    if isinstance(op, Primitive):
        settings = {name: frozen(value) for name, value in settings.items()}
    inputs, rule = inputs_of(op, values, settings), functools.partial(_overrides.get()[op.name], **settings)

    def with_rule() -> Tensor:
        out = proceed(op, inputs, settings)
        if not isinstance(out, Tensor):
            raise TypeError("only the gradient of an op with a single result can be overridden")
        return _with_gradient(out, *inputs, rule=rule, name=op.name, dtype=out.dtype)

    return as_one_call(op, op.parameters.by_name(inputs, settings), with_rule)


def _straight_through(g: Tensor, out: Tensor, *inputs: Tensor, **_: Any) -> list[Tensor | None]:
    return [g, *[None] * (len(inputs) - 1)]
