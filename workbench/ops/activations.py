"""Smooth activations, each written so that no input overflows."""

from typing import Any

import numpy as np

from workbench.backend import Array, backend
from workbench.core import Fixed, Tensor, composite, dtypes, primitive
from workbench.core.basics import cast, stop_gradient
from workbench.core.precision import adds_up, widened
from workbench.core.shapes import same_shape
from workbench.kernels import gelu as kernel
from workbench.ops.elementwise import exp, log, square
from workbench.ops.logic import only_where
from workbench.ops.reductions import reduce_max, reduce_sum


@primitive
def tanh(x: Array) -> Array:
    """The hyperbolic tangent, from -1 to 1.

    >>> wb.tanh([0.0, 100.0])
    Tensor([0., 1.], dtype=float64)
    """
    return backend(x).tanh(x)


@tanh.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * (1 - square(out) if x.dtype.kind == "c" else _tanh_slope(x))


@primitive
def _tanh_slope(x: Array) -> Array:
    """1 - tanh(x) ** 2, which as written would round to 0 long before this does."""
    return (1 / backend(x).cosh(x)) ** 2


@_tanh_slope.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * -2 * out * tanh(x)


@primitive
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x)), from 0 to 1.

    >>> wb.sigmoid([-1000.0, 0.0, 1000.0])
    Tensor([0. , 0.5, 1. ], dtype=float64)
    """
    return 1 / (1 + backend(x).exp(x * -1.0))


@sigmoid.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * out * sigmoid(-x)  # 1 - out would round to 0 long before this does


@primitive
def softplus(x: Array) -> Array:
    """log(1 + exp(x)): a ReLU with its corner rounded off.

    >>> wb.softplus([-1000.0, 1000.0])
    Tensor([   0., 1000.], dtype=float64)
    """
    return backend(x).logaddexp(x, 0.0)


@softplus.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * sigmoid(x)


@primitive
def silu(x: Array) -> Array:
    """x * sigmoid(x), also called swish: a smooth ReLU that dips a little below 0.

    >>> wb.silu([-1000.0, 0.0, 1000.0])
    Tensor([  -0.,    0., 1000.], dtype=float64)
    """
    return x / (1 + backend(x).exp(x * -1.0))


@silu.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    gate = sigmoid(x)
    return g * (gate + out * (1 - gate))


def _in_floats(function: Any, *arrays: Array, approximate: bool) -> Array:
    dtype = dtypes.real_floating(*[x.dtype for x in arrays])
    return function(*[x.astype(widened(dtype), copy=False) for x in arrays], approximate).astype(dtype, copy=False)


@primitive
def gelu(x: Array, approximate: bool = False) -> Array:
    """x times the chance that a standard normal number is below x: a smooth ReLU.

    With `approximate`, as in GPT-2, that chance is `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.

    >>> wb.gelu([-1.0, 0.0, 1.0])
    Tensor([-0.15865525,  0.        ,  0.84134475], dtype=float64)
    """
    if approximate not in (True, False):  # PyTorch's "none" would count as true
        raise TypeError(f"approximate must be True or False, not {approximate!r}")
    return _in_floats(kernel.gelu, x, approximate=approximate)


@gelu.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor, approximate: bool) -> Tensor:
    exact = gelu(cast(x, "float32"), approximate) if out.dtype == "float16" else out
    return _times_gelu_slope(g, x, exact, approximate)


@primitive(shape=same_shape)
def _times_gelu_slope(factor: Array, x: Array, y: Fixed, approximate: bool) -> Array:
    return _in_floats(
        lambda factor, x, flag: kernel.gelu_gradient(factor, x, y, flag), factor, x, approximate=approximate
    )


@_times_gelu_slope.gradient("factor")
def _(g: Tensor, out: Tensor, factor: Tensor, x: Tensor, y: Tensor, approximate: bool) -> Tensor:
    return _times_gelu_slope(g, x, y, approximate)


@_times_gelu_slope.gradient("x")
def _(g: Tensor, out: Tensor, factor: Tensor, x: Tensor, y: Tensor, approximate: bool) -> Tensor:
    (a, b), x = kernel.TWO_TERMS, cast(x, widened(x.dtype))
    g = cast(g, x.dtype) * factor
    if not approximate:
        return g * a / 2 * exp(-square(x) / 2) * (2 - square(x))
    inner, inner_slope = x * (a + b * square(x)), a + 3 * b * square(x)
    return g * _tanh_slope(inner) * (a + 6 * b * square(x) - x * tanh(inner) * square(inner_slope))


@adds_up
@composite
def softmax(x: Tensor, axis: Any = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along an axis. A cell of -inf gets probability 0; a row of nothing else is NaN.

    >>> wb.softmax([1000.0, 1000.0, -np.inf])
    Tensor([0.5, 0.5, 0. ], dtype=float64)
    """
    shifted, void = _below_peak(x, axis)
    weights = exp(shifted)
    return weights / _total(weights, void, axis) + _nan_where(void, weights)


@adds_up
@composite
def log_softmax(x: Tensor, axis: Any = -1) -> Tensor:
    """log(softmax(x)), exact even where the probability is too small to hold.

    >>> wb.log_softmax([0.0, -1000.0])
    Tensor([    0., -1000.], dtype=float64)
    """
    shifted, void = _below_peak(x, axis)
    return shifted - (log(_total(exp(shifted), void, axis)) + _nan_where(void, shifted))


def _below_peak(x: Tensor, axis: Any) -> tuple[Tensor, Tensor]:
    """x less its largest value, so that exp cannot overflow; and the rows that are void, as all their cells are -inf.

    A shift changes no probability, so it needs no gradient.
    """
    x = cast(x, dtypes.floating(x.dtype))
    peak = stop_gradient(reduce_max(x, axis, keepdims=True))
    void = peak == -np.inf
    return x - only_where(~void, peak), void


def _total(weights: Tensor, void: Tensor, axis: Any) -> Tensor:
    return reduce_sum(weights, axis, keepdims=True) + void


def _nan_where(void: Tensor, like: Tensor) -> Tensor:
    """A void row's NaN is added as a constant. From 0 / 0 it would spoil the gradient even if the row was left out."""
    return only_where(void, like.dtype.type("nan"))
