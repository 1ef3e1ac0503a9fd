"""The engine, part 2 of 4: every op ends in `Primitive.apply`, which converts, computes and records.

A *primitive* is a function on arrays, with a gradient rule for each input. `sin` and `multiply` are primitives. Larger
ops, such as `softmax`, are plain functions of these, and need no rules of their own (see `composite.py`).

This is all that the engine is told of `multiply`. A rule gets the gradient g of the result, and gives an input's:

    @primitive
    def multiply(x, y): return x * y

    @multiply.gradient("x")
    def _(g, out, x, y): return g * y

    @multiply.gradient("y")
    def _(g, out, x, y): return g * x

In the example, `sin(x)` and then `multiply(sin(x), x)` pass through `apply`. x carries a tape, so both are recorded.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, overload

from workbench.backend import Array
from workbench.core.computing import Computation
from workbench.core.context import current
from workbench.core.conversion import convert
from workbench.core.dtypes import DType
from workbench.core.errors import BLAMED, blame_op
from workbench.core.forgetting import LARGE, forget_unread
from workbench.core.parameters import Parameters
from workbench.core.registry import register
from workbench.core.seam import graph_for
from workbench.core.shapes import Shape, broadcast_shape
from workbench.core.tensor import Node, Tensor, watching, wrap

Result = TypeVar("Result")
Rule = TypeVar("Rule", bound=Callable[..., Any])

ALL_INPUTS = "*"  # the key of a rule that gives the gradients of all the inputs at once


class Op(Generic[Result]):
    """A named function. Its arguments are *inputs*, which become tensors, and *settings*, such as an axis."""

    __slots__ = ("__dict__", "__weakref__", "name", "parameters")  # a slot is only quicker to read
    calls_back = False  # whether it runs a function of the user's, whose errors are then not its own

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.function, self.name = function, function.__name__
        self.built_in = (function.__module__ or "").startswith("workbench.")
        self.parameters = Parameters(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        """Sort the arguments into inputs and settings, and `apply` the op. A first reading can skip the rest."""
        try:
            values, settings = self.parameters.split(args, kwargs)
            if interceptor := current().interceptor:  # as in a `gradient_override` block
                return interceptor(self, values, settings)  # type: ignore[no-any-return]
            return self.apply(values, settings)
        except BLAMED as error:
            blame_op(self, error, args, kwargs)  # raises it again, with this op's name and arguments in the message

    def apply(self, values: Sequence[Any], settings: dict[str, Any]) -> Result:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __reduce__(self) -> str:
        return self.function.__name__  # copied and pickled by name, as a function is


class Primitive(Op[Tensor]):
    __slots__ = ("computation", "elementwise", "rules")
    acts = False  # whether it changes a variable, which a graph does only when all reads are done

    def __init__(self, function: Callable[..., Array], shape: Any, dtype: Any, stateful: bool) -> None:
        super().__init__(function)
        self.elementwise, self.stateful = shape is broadcast_shape, stateful  # elementwise: no shape rule was given
        self.computation = Computation(function, self.parameters, shape, dtype, self.built_in and not stateful)
        self.rules: dict[str, Callable[..., Any]] = {}  # by the name of the input
        register(self)

    def apply(self, values: Sequence[Any], settings: dict[str, Any]) -> Tensor:
        """The one path by which a result is made: convert, compute, record."""
        # Convert: numbers, lists and arrays become tensors on one device. Settings become values that cannot change.
        inputs, settings = convert(values, self.parameters, settings)

        # In graph mode, the graph takes the call and computes it later. Otherwise `graph` is None.
        graph = graph_for(inputs, settings)
        if graph and graph._defers(self, inputs, settings):
            return graph._add_node(self, inputs, settings)

        # Compute: the function sees bare arrays.
        array = self.computation.run(inputs, settings)

        # Record, if a gradient may be wanted. Indices and masks get no gradient, and only float or complex results do.
        tapes = watching(self.parameters.differentiable(inputs))
        if not tapes or array.dtype.kind not in "fc":
            return wrap(array)
        if array.nbytes >= LARGE:
            forget_unread(inputs)  # this only saves memory
        return wrap(array, Node(self, tuple([x._kept() for x in inputs]), settings, current().call), tapes)

    def gradient(self, name: str = ALL_INPUTS) -> Callable[[Rule], Rule]:
        """Decorate `rule(g, out, *inputs, **settings)`, which turns the gradient `g` of `out` into that of an input.

        With no name, the rule returns a list with an item for each input. A rule is written in ops, so it passes
        through `apply` too, and can itself be differentiated. An elementwise op's rule may ignore broadcasting.
        """
        if name != ALL_INPUTS:
            self.parameters.check_differentiable(name, self.name)

        def attach(rule: Rule) -> Rule:
            self.rules[name] = rule
            return rule

        return attach


@overload
def primitive(function: Callable[..., Array], /) -> Primitive: ...
@overload
def primitive(
    *, shape: Callable[..., Shape] = ..., dtype: Callable[..., DType] | None = ..., stateful: bool = ...
) -> Callable[[Callable[..., Array]], Primitive]: ...
def primitive(
    function: Any = None, /, *, shape: Any = broadcast_shape, dtype: Any = None, stateful: bool = False
) -> Any:
    """Make an op from a function on arrays. Attach its gradient rules, written in ops, with `@op.gradient("x")`.

    The function takes its arrays first. An argument that has a default, is keyword-only, or is annotated as something
    other than an array is a setting.

    `shape(*input_shapes, **settings)` gives the result's shape, and raises if the inputs do not fit. In a graph a size
    may be unknown: arithmetic on it gives an unknown, and `<` and `>` are false. Without a shape rule the op is
    elementwise. `dtype(*input_dtypes, **settings)` is needed only if the result's is not the inputs' promoted. A
    `stateful` op, such as a random one, is run afresh at each run of a graph.

    >>> @wb.primitive
    ... def cube(x):
    ...     return x**3
    >>> @cube.gradient("x")
    ... def _(g, out, x):
    ...     return g * 3 * x**2
    >>> float(wb.grad(wb.grad(cube))(2.0))
    12.0
    """
    make = functools.partial(Primitive, shape=shape, dtype=dtype, stateful=stateful)
    return make if function is None else make(function)
