"""The gamma function and its relatives. They take real numbers, work in float64, and give NaN outside their domain.

A slope in a parameter is a primitive with no rule for that parameter, which is what makes it first order only.
"""

from functools import partial
from typing import Any

import numpy as np

from workbench.backend import Array, backend, special
from workbench.core import Tensor, dtypes, primitive
from workbench.core.basics import cast
from workbench.kernels import special as kernel
from workbench.ops.elementwise import exp, log, log1p
from workbench.ops.logic import only_where, where


def _in_float64(function: Any, *arrays: Array) -> Array:
    dtype = dtypes.real_floating(*(x.dtype for x in arrays))
    return function(*(x.astype("float64", copy=False) for x in arrays)).astype(dtype, copy=False)


def _or_nan(valid: Array, values: Array) -> Array:
    return backend(values).where(valid, values, values.dtype.type("nan"))


@primitive(dtype=dtypes.real_floating)
def lgamma(x: Array) -> Array:
    """log |gamma(x)|, which is log((x - 1)!) at a whole number. It is infinite at 0, -1, -2 and so on.

    >>> wb.exp(wb.lgamma([1, 5]))
    Tensor([ 1., 24.], dtype=float64)
    """
    return _in_float64(lambda x: special(x).gammaln(backend(x).where(x == -np.inf, np.inf, x)), x)


@lgamma.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * digamma(x)


@primitive(dtype=dtypes.real_floating)
def digamma(x: Array) -> Array:
    """The slope of `lgamma`. It is -inf at 0, and NaN at a negative whole number.

    >>> wb.digamma([1.0])
    Tensor([-0.57721566], dtype=float64)
    """
    return _in_float64(special(x).digamma, x)


@digamma.gradient("x")
def _(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    return g * polygamma(1, x)


@primitive(dtype=dtypes.real_floating)
def polygamma(n: Array, x: Array) -> Array:
    """The n-th derivative of `digamma`. It is NaN unless n is a whole number from 0 to 170, and has no gradient in n.

    >>> wb.polygamma([0, 1], 1.0)  # the second is pi ** 2 / 6
    Tensor([-0.57721566,  1.64493407], dtype=float64)
    """
    xp, sp = backend(x), special(x)

    def derivative(n: Array, x: Array) -> Array:
        higher = (2 * (n % 2) - 1) * sp.gamma(n + 1) * sp.zeta(n + 1, x)
        return _or_nan((n >= 0) & (n <= 170) & (n % 1 == 0), xp.where(n == 0, sp.digamma(x), higher))  # 171! overflows

    return _in_float64(derivative, n, x)


@polygamma.gradient("x")
def _(g: Tensor, out: Tensor, n: Tensor, x: Tensor) -> Tensor:
    return g * polygamma(cast(n, out.dtype) + 1, x)


@primitive(dtype=dtypes.real_floating)
def zeta(s: Array, q: Array) -> Array:
    """Hurwitz's zeta function: the sum of (q + k) ** -s over k = 0, 1, 2, ... It is infinite at s = 1 and NaN below.

    Its gradient in s is of first order only, and needs q > 0.

    >>> wb.zeta([2.0], 1.0)
    Tensor([1.64493407], dtype=float64)
    """
    return _in_float64(special(s).zeta, s, q)


@zeta.gradient("s")
def _(g: Tensor, out: Tensor, s: Tensor, q: Tensor) -> Tensor:
    return g * _zeta_slope(s, q)


@zeta.gradient("q")
def _(g: Tensor, out: Tensor, s: Tensor, q: Tensor) -> Tensor:
    s = cast(s, "float64")
    return where(s > 1, -s, np.nan) * g * zeta(s + 1, q)


@primitive(dtype=dtypes.real_floating)
def _zeta_slope(s: Array, q: Array) -> Array:
    return _in_float64(kernel.zeta_slope, s, q)


@_zeta_slope.gradient("q")
def _(g: Tensor, out: Tensor, s: Tensor, q: Tensor) -> Tensor:
    return -g * (zeta(s + 1, q) + s * _zeta_slope(s + 1, q))


@primitive(dtype=dtypes.real_floating)
def igamma(a: Array, x: Array) -> Array:
    """The chance that a gamma variable of shape a > 0 is below x >= 0. Its slope in x is that variable's density.

    Its gradient in a is of first order only. For a beyond 1e10 and x close to it, that gradient may be NaN.

    >>> wb.igamma(1.0, [0.0, np.log(2), np.inf])
    Tensor([0. , 0.5, 1. ], dtype=float64)
    """
    return _or_nan(a > 0, _in_float64(special(a).gammainc, a, x))


@primitive(dtype=dtypes.real_floating)
def igammac(a: Array, x: Array) -> Array:
    """1 - igamma(a, x), with all its digits even far out in the tail, where the subtraction would give 0.

    >>> wb.log(wb.igammac(1.0, 100.0))
    Tensor(-100., dtype=float64)
    """
    return _or_nan(a > 0, _in_float64(special(a).gammaincc, a, x))


@primitive(dtype=dtypes.real_floating)
def _igamma_slope(a: Array, x: Array) -> Array:
    return _in_float64(kernel.igamma_slope, a, x)


@primitive(dtype=dtypes.real_floating)
def _igammac_slope(a: Array, x: Array) -> Array:
    return -_in_float64(kernel.igamma_slope, a, x)


def _gamma_density_slope(a: Tensor, x: Tensor) -> Tensor:
    return _density_slope(_gamma_density(a, x), x, -digamma(cast(a, "float64")))


igamma.gradient("a")(lambda g, out, a, x: g * _igamma_slope(a, x))
igamma.gradient("x")(lambda g, out, a, x: g * _gamma_density(a, x))
igammac.gradient("a")(lambda g, out, a, x: g * _igammac_slope(a, x))
igammac.gradient("x")(lambda g, out, a, x: -g * _gamma_density(a, x))
_igamma_slope.gradient("x")(lambda g, out, a, x: g * _gamma_density_slope(a, x))
_igammac_slope.gradient("x")(lambda g, out, a, x: -g * _gamma_density_slope(a, x))


@primitive(dtype=dtypes.real_floating)
def betainc(a: Array, b: Array, x: Array) -> Array:
    """The chance that a beta variable of shapes a > 0 and b > 0 is below x, from 0 to 1. Its slope in x is the density.

    Its gradients in a and b are of first order only. With both beyond 1e10 and x near the mean, they may be NaN.

    >>> wb.betainc(2.0, 1.0, [0.0, 0.5, 1.0])
    Tensor([0.  , 0.25, 1.  ], dtype=float64)
    """
    return _or_nan((a > 0) & (b > 0), _in_float64(kernel.betainc, a, b, x))


@primitive(dtype=dtypes.real_floating)
def _betainc_slope(a: Array, b: Array, x: Array, in_a: bool) -> Array:
    return _in_float64(partial(kernel.betainc_slope, in_a=in_a), a, b, x)


betainc.gradient("a")(lambda g, out, a, b, x: g * _betainc_slope(a, b, x, in_a=True))
betainc.gradient("b")(lambda g, out, a, b, x: g * _betainc_slope(a, b, x, in_a=False))
betainc.gradient("x")(lambda g, out, a, b, x: g * _beta_density(a, b, x))


@_betainc_slope.gradient("x")
def _(g: Tensor, out: Tensor, a: Tensor, b: Tensor, x: Tensor, in_a: bool) -> Tensor:
    a, b, x = cast(a, "float64"), cast(b, "float64"), cast(x, "float64")
    return g * _density_slope(_beta_density(a, b, x), x if in_a else 1 - x, digamma(a + b) - digamma(a if in_a else b))


def _positive(shape: Tensor) -> Tensor:
    """A shape parameter in float64, as the logarithms below are large and nearly cancel. NaN if it is out of range."""
    return where(shape > 0, cast(shape, "float64"), np.nan)


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    """x ** (a - 1) * exp(-x) / gamma(a). Each factor alone overflows for a in the hundreds, so their logs are added."""
    a, x = _positive(a), where(x == np.inf, 1e300, cast(x, "float64"))
    at_edge, log_power = _power(x, log(where(x == 0, 1, x)), a - 1)
    return at_edge * exp(log_power - x - lgamma(a))


def _beta_density(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b), in log space too."""
    a, b, x = _positive(a), _positive(b), cast(x, "float64")
    at_0, left = _power(x, log(where(x == 0, 1, x)), a - 1)
    at_1, right = _power(1 - x, log1p(-only_where(x != 1, x)), b - 1)
    return at_0 * at_1 * exp(left + right + lgamma(a + b) - lgamma(a) - lgamma(b))


def _power(base: Tensor, log_base: Tensor, exponent: Tensor) -> tuple[Tensor, Tensor]:
    """base ** exponent as a factor and a logarithm. Where base is 0 it has no logarithm, and the factor does the work.

    A high power of 0 gets the logarithm -inf as well, or the factor 0 might meet an overflow.
    """
    edge = base == 0
    return where(edge, base, 1) ** exponent, where(edge & (exponent > 16), -np.inf, exponent * log_base)


def _density_slope(density: Tensor, base: Tensor, rest: Tensor) -> Tensor:
    """The slope of a density in the exponent of `base`. `rest` is that of the logarithm of its other factors."""
    return density * (log(where((base == 0) | (base == np.inf), 1, cast(base, "float64"))) + rest)
