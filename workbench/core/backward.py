"""The engine, part 3 of 4: the backward pass, which is one loop over the history, youngest tensor first.

The *gradient* of a tensor says how fast the final result changes when that tensor does. A tensor whose gradient is
complete runs its op's rules, which give each input a *share*. An input that was read twice gets the sum of two shares.

In the example, `y = sin(x) * x` starts with gradient 1. Its rules send the share `x` to `sin(x)`, and the share
`sin(x)` to x. Then the rule of `sin` sends `x * cos(x)` to x, whose gradient is the sum of those two.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from workbench.core.basics import sum_like
from workbench.core.shapes import surely_equal
from workbench.core.shares import checked, completed, shares_of_all, summed
from workbench.core.tensor import Tensor, static_shape


def backward(ys: list[Tensor], seeds: Sequence[Tensor], xs: Sequence[Tensor]) -> dict[Tensor, Any]:
    """Carry `seeds`, the gradients of ys, back to xs. The result has the gradient of each x that was reached.

    Gradients live in a dict that belongs to this one pass, so passes over the same history cannot disturb each other.
    The pass empties the list ys, and lets go of each tensor in turn. So a history that nobody else holds is freed.
    """
    path, wanted = path_between(xs, ys), set(xs)
    found: dict[Tensor, Any] = {}
    totals: dict[Tensor, Any] = {}  # for each tensor, the sum of the shares that it has received so far
    receive(totals, zip(ys, seeds, strict=True))
    ys.clear()
    while path:
        t, _ = path.popitem()  # the youngest
        if t not in totals:  # a rule may send nothing, as that of `sign` does
            continue
        # Everything that read t is younger than t, and has had its turn. So t's gradient is complete.
        g = completed(totals.pop(t), t)  # in t's dtype
        if t in wanted:
            found[t] = g
        receive(totals, shares(t, g, path))
    return found


def receive(totals: dict[Tensor, Any], sent: Iterable[tuple[Tensor, Any]]) -> None:
    for x, share in sent:
        totals[x] = summed(totals[x], share) if x in totals else share  # `summed` is +, with care for rounding


def shares(t: Tensor, g: Tensor, path: Container[Tensor]) -> Iterator[tuple[Tensor, Any]]:
    """What t sends to each of its inputs that is on the path, given its gradient g. No other input's rule is run."""
    if t._node is None:
        return
    op, inputs, settings, _ = t._node
    together: Sequence[Any] = ()
    for position, name in op.parameters.differentiable_places(len(inputs)):
        x = inputs[position]
        if x not in path:
            continue
        if name in op.rules:
            share = op.rules[name](g, t, *inputs, **settings)
        else:  # the op has one rule for all its inputs, which is run only once; or it has none, which is an error
            together = together or shares_of_all(t, g, name)
            share = together[position]
        if share is not None:
            yield x, fitted(share, x, op.name, op.elementwise)


def fitted(share: Any, x: Tensor, name: str, elementwise: bool) -> Any:
    """The share in x's shape. This is where broadcasting is undone, for every elementwise op at once.

    If x of shape [3] was multiplied by a matrix of shape [2, 3], each of its cells was read twice, and its share
    arrives with shape [2, 3]. `sum_like` adds that up over the axes along which x was stretched. The rule of any other
    op, such as `matmul`, must give x's shape itself.
    """
    if type(share) is type(x) is Tensor and share._array.shape == x._array.shape:
        return share
    share = checked(share, x, name, elementwise)  # makes an array a tensor, and raises on a wrong shape
    stretched = elementwise and isinstance(share, Tensor) and not surely_equal(static_shape(share), static_shape(x))
    return sum_like(share, x) if stretched else share


def path_between(xs: Sequence[Tensor], ys: Sequence[Tensor]) -> dict[Tensor, None]:
    """The tensors that ys came from and that come from xs, oldest first. (A dict is a set that keeps its order.)

    To this pass, every other tensor is a constant, whatever tapes it carries. Tapes decide what is recorded, and xs
    decides what is differentiated.
    """
    starts, path = set(xs), dict[Tensor, None]()
    for t, sources in ancestors(ys, oldest=min((x._serial for x in xs), default=0)).items():
        if t in starts or not path.keys().isdisjoint(sources):
            path[t] = None
    return path


def ancestors(ys: Sequence[Tensor], oldest: int = -1) -> dict[Tensor, Sequence[Tensor]]:
    """ys and all that they came from, oldest first, each with the inputs that its gradient can flow to.

    A tensor that is older than every x cannot depend on one, so the search turns back at the serial number `oldest`.
    """
    sources, unexplored = dict[Tensor, Sequence[Tensor]](), list(ys)
    while unexplored:  # a loop and not a recursion, since a history can be longer than Python's stack is deep
        t = unexplored.pop()
        if t._tapes and t not in sources:
            node = t._node if t._serial > oldest else None
            sources[t] = node.op.parameters.differentiable(node.inputs) if node else ()
            unexplored += sources[t]
    return {t: sources[t] for t in sorted(sources, key=attrgetter("_serial"))}
