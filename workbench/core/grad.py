"""The engine, part 4 of 4: `vjp` runs a function on a new tape, and `grad` asks it for the gradient of a scalar.

In the example, `grad` wraps 2.0 in a tensor x that carries a new tape, and calls the function. It closes the tape, and
runs the backward pass from the result to x.

Calls nest. In `grad(grad(f))`, the inner backward pass runs while the outer tape is still open. Its rules are ops, on
tensors that carry the outer tape, so that pass is recorded like any other work, and the outer `grad` differentiates it.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from workbench.core import checks
from workbench.core.backward import backward
from workbench.core.basics import identity, zeros_like
from workbench.core.conversion import own
from workbench.core.seam import mode_of
from workbench.core.shares import conjugated
from workbench.core.tensor import Tensor, new_tape, watching, wrap
from workbench.core.trees import leaves, map_leaves, with_leaves


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """f's result, and a function that turns a gradient of that result into a tuple of gradients, one for each input.

    The name is short for vector-Jacobian product, and `primals` are f's inputs. They and the result may be nested
    lists, tuples and dicts. With `has_aux`, f returns `(result, aux)`, and aux comes back as a third item.

    >>> y, pull_back = wb.vjp(wb.square, np.array([1.0, 2.0]))
    >>> pull_back(np.array([1.0, 10.0]))
    (Tensor([ 2., 40.], dtype=float64),)
    """
    return traced("vjp", f, primals, has_aux)


def traced(
    caller: str, f: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool = False, once: bool = False
) -> tuple[Any, ...]:
    """`vjp` itself. `caller` is the function that the user called, which errors name.

    If `pull_back` will be called only `once`, it gives the history up to the backward pass, which frees it as it goes.
    `leaves` lists the arrays in a nest of lists, tuples and dicts, and `with_leaves` puts others in their places.
    """
    with new_tape() as tape:
        xs = [_watched(checks.float_input(x, caller), tape) for x in leaves(primals)]
        result, aux = checks.call(f, with_leaves(primals, xs), has_aux, caller)
    ys = leaves(result)

    def pull_back(cotangent: Any) -> Any:  # a *cotangent* is a gradient of the result; None stands for ones
        given = checks.cotangents(cotangent, value)
        return with_leaves(primals, _gradients(ys if once else ys.copy(), given, xs, f"{caller}: the cotangent"))

    value = map_leaves(_released, result)  # for the caller; `ys` keeps the history for `pull_back`
    return (value, pull_back, map_leaves(_released, aux)) if has_aux else (value, pull_back)


def _watched(value: Tensor, tape: object) -> Tensor:
    """A new tensor for an input, which carries the tape. This is how nested calls keep their variables apart.

    Take `grad(lambda x: grad(lambda y: x * y * y)(x))(3.0)`. x and y both hold 3, but y is a new tensor, made from x by
    `identity`. The inner pass looks for paths to y alone, so x is a constant to it, and it computes `2 * x * y`. The
    outer pass looks for paths from there to x. It finds one directly and one through y, since `identity` was recorded
    on the outer tape, and so gives 6 + 6.
    """
    x = identity.apply([value], {})
    x._tapes |= {tape}
    return x


def _gradients(ys: list[Tensor], given: Sequence[Any], xs: Sequence[Tensor], name: str) -> list[Any]:
    """The gradient of each x, from those `given` for ys. An x that they do not depend on gets zeros."""
    with mode_of([*ys, *given, *xs]):  # this changes nothing, except in graph mode
        seeds = [checks.seed(y, g, name) for y, g in zip(ys, given, strict=True)]
        found = backward(ys, [conjugated(seed) for seed in seeds], xs)  # `conjugated` changes only complex numbers
        return [own(conjugated(found[x])) if x in found else zeros_like(x) for x in xs]


def _released(value: Any) -> Any:
    """A result without its history, if no open tape needs that. Keeping a loss then keeps only the number."""
    return wrap(value._array) if type(value) is Tensor and value._tapes and not watching([value]) else value


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the new function gives `(value, gradient)`, or `((value, aux), gradient)`.

    >>> wb.value_and_grad(lambda x: x**3)(2.0)
    (Tensor(8., dtype=float64), Tensor(12., dtype=float64))
    """

    @functools.wraps(f, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = checks.restrict(f, argnums, args, kwargs, "grad")  # f, with its other arguments fixed
        value, pull_back, *aux = traced("grad", of_chosen, (chosen,), has_aux, once=True)
        checks.check_scalar(value)
        (gradient,) = pull_back(None)  # a result's gradient in itself is 1
        return ((value, *aux) if has_aux else value), gradient

    return differentiated


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the gradient of the scalar f in the argument `argnums`, or in a tuple of arguments.

    An argument may be nested lists, tuples and dicts of floats, and its gradient is nested alike. One that f ignores
    gets zeros. With `has_aux`, f returns `(value, aux)` and the new function `(gradient, aux)`. Calls nest, for
    gradients of any order.

    >>> float(wb.grad(wb.grad(lambda x: x**3))(2.0))
    12.0
    """
    both = value_and_grad(f, argnums, has_aux)

    @functools.wraps(f, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def gradients(y: Any, xs: Any, grad_y: Any = None) -> list[Any]:
    """The gradient of y with respect to each of xs, which are variables, placeholders or results that came from them.

    No function is needed, since what comes from a variable is always recorded. A non-scalar y is summed, with the
    weights `grad_y` if they are given; so is a list of them. An x that y does not depend on gets zeros, and a variable
    that y reads only through `gather` gets `IndexedSlices`. In a graph the gradients are new nodes.

    >>> v = wb.Variable([1.0, 2.0])
    >>> wb.gradients(v * v, [v])
    [Tensor([2., 4.], dtype=float64)]
    """
    ys, given, xs = checks.as_lists(y, grad_y, xs)
    del y  # if the caller does not hold it either, the pass frees its history
    return _gradients(ys, given, xs, "gradients: grad_y")
