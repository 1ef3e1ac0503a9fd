"""Slopes of special functions in their parameters, which have no closed form and which SciPy lacks. All is float64.

A tail of the gamma or beta distribution is a simple factor over a continued fraction. So its slope is the tail times
the slope of its logarithm, which stays of ordinary size however thin the tail is. Each fraction converges fast on one
side of the mean, and the other side is 1 minus the opposite tail.
"""

import math
from functools import partial

from workbench.backend import Array, backend, on_gpu, special
from workbench.kernels.twins import has_twin

# The complex step: f(a + ih) is f(a) + ih f'(a) to the last digit, and no two close numbers are subtracted.
_STEP = 1e-40
_MOST_TERMS = 50_000  # near the mean, a parameter p takes about 10 * cbrt(p) of them
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


@has_twin
def fraction(a: Array, x: Array, bx: Array, a_slope: Array, bx_slope: Array, upper: bool) -> tuple[Array, Array]:
    """1 + term(1) / (1 + term(2) / (1 + ...)), and the slope of its logarithm when a and bx have these slopes.

    Steed's method sums the changes that the terms make. The answer is NaN where they never die down.
    """
    a, bx = a + _STEP * 1j * a_slope, bx + _STEP * 1j * bx_slope
    term = partial(_upper_term, a=a, gap=bx + 1 - a) if upper else partial(_lower_term, a=a, x=x, bx=bx)
    change, ratio = term(1), 1
    total = 1 + change
    for n in range(2, _MOST_TERMS):
        shrink = term(n) * ratio
        ratio = 1 / (1 + shrink)
        change = -change * shrink * ratio
        total = total + change
        if n % 8 == 1:  # odd terms make the larger changes
            moving = (abs(change.real) > 1e-17 * abs(total.real)) | (abs(change.imag) > 1e-17 * abs(total.imag))
            if not moving.any():
                break
    value = backend(total).where(moving, float("nan"), total.real)
    return value, total.imag / value / _STEP


def _upper_term(n: int, a: Array, gap: Array) -> Array:
    """A term for the upper tail of a gamma distribution, at `gap + a - 1`."""
    return n * (a - n) / (gap + 2 * n - 2) / (gap + 2 * n)


def _lower_term(n: int, a: Array, x: Array, bx: Array) -> Array:
    """A term for the lower tail of a beta distribution, given b * x. With x = 0 it is that of a gamma, at bx."""
    m = n // 2
    if n % 2 == 0:
        return m * (bx - m * x) / (a + n - 1) / (a + n)
    return -((a + m) / (a + 2 * m) if m else 1) * (bx + (a + m) * x) / (a + n)


def igamma_slope(a: Array, x: Array) -> Array:
    """The slope of igamma(a, x) in a."""
    xp, sp = backend(a), special(a)
    low = x < a + 1
    tail = xp.where(low, sp.gammainc(a, x), sp.gammaincc(a, x))
    live = (a > 0) & (tail > 0)  # the other cells get arguments that converge at once
    zero, one = xp.zeros(()), xp.ones(())
    a_high, x_high = xp.where(live & ~low, a, 1), xp.where(live & ~low, x, 1e9)
    lower = fraction(xp.where(live & low, a, 1), zero, xp.where(live & low, x, 0), one, zero, False)[1]
    upper = fraction(a_high, zero, x_high, one, zero, True)[1] - 1 / (x_high + 1 - a_high)
    log_slope = xp.where(low, xp.log(x) - sp.digamma(a + 1) - lower, sp.digamma(a) - xp.log(x) + upper)
    return xp.where(live, tail * log_slope, xp.where(a > 0, tail, float("nan")))


def _digamma_rise(start: Array, step: Array) -> Array:
    """digamma(start + step) - digamma(start). For a short step, Taylor's series keeps the digits that would cancel."""
    sp, middle = special(start), start + step / 2
    series = step * sp.zeta(2.0, middle) + step**3 / 4 * sp.zeta(4.0, middle)
    return backend(start).where(abs(step) < 1e-3 * start, series, sp.digamma(start + step) - sp.digamma(start))


def _nearer_tail(a: Array, b: Array, x: Array) -> tuple[Array, Array, Array, Array]:
    """Whether that is the lower one, and the p, q and y for which it is betainc(p, q, y)."""
    xp, low = backend(a), x < (a + 1) / (a + b + 2)
    return low, xp.where(low, a, b), xp.where(low, b, a), xp.where(low, x, 1 - x)


def betainc(a: Array, b: Array, x: Array) -> Array:
    """CuPy's gives up after 300 terms, which is 0.11 for 0.5 at a = b = 1e9. So large shapes take our own fraction."""
    xp, theirs = backend(a), special(a).betainc(a, b, x)
    if not on_gpu(a):
        return theirs
    large = (xp.minimum(a, b) > 1000) & (a + b < math.inf) & (x > 0) & (x < 1)
    low, p, q, y = _nearer_tail(xp.where(large, a, 1), xp.where(large, b, 1), xp.where(large, x, 0))
    # y ** p * (1 - y) ** q / beta(p, q) by Stirling's formula, about the mean, where its huge logarithms cancel.
    excess, n = q * y - p * (1 - y), p + q
    power = p * xp.log1p(excess / p) + q * xp.log1p(-excess / q) + (1 / n - 1 / p - 1 / q) / 12
    tail = xp.exp(power) * xp.sqrt(q / p / n / (2 * math.pi)) / fraction(p, y, q * y, 0 * p, 0 * p, False)[0]
    return xp.where(large, xp.where(low, tail, 1 - tail), theirs)


def betainc_slope(a: Array, b: Array, x: Array, in_a: bool) -> Array:
    """The slope of betainc(a, b, x) in a, or in b."""
    xp, (low, p, q, y) = backend(a), _nearer_tail(a, b, x)
    tail = xp.where((a > 0) & (b > 0), betainc(p, q, y), float("nan"))
    live, in_p = tail > 0, low == in_a
    p, q, y = xp.where(live, p, 1), xp.where(live, q, 1), xp.where(live, y, 0)
    factor = (xp.log(x) if in_a else xp.log1p(-x)) + xp.where(in_p, _digamma_rise(p + 1, q - 1), _digamma_rise(q, p))
    log_slope = factor - fraction(p, y, q * y, in_p, y * ~in_p, False)[1]
    return xp.where(live, xp.where(low, tail, -tail) * log_slope, tail)


def zeta_slope(s: Array, q: Array) -> Array:
    """The slope of zeta(s, q) in s: 16 terms of the sum, and the Euler-Maclaurin formula for all the rest."""
    xp = backend(s)
    total = sum(-xp.log(q + k) * (q + k) ** -s for k in range(16))
    edge = q + 16
    total -= edge ** (1 - s) / (s - 1) * (xp.log(edge) + 1 / (s - 1)) + edge**-s * xp.log(edge) / 2
    term, log_slope = edge**-s * s / edge / 2, 1 / s - xp.log(edge)
    for j, bernoulli in enumerate(_BERNOULLI, 1):
        total += bernoulli * term * log_slope
        term = term * (s + 2 * j - 1) / edge * (s + 2 * j) / edge / ((2 * j + 1) * (2 * j + 2))
        log_slope = log_slope + 1 / (s + 2 * j - 1) + 1 / (s + 2 * j)
    flat = (q == float("inf")) | ((s == float("inf")) & (q >= 1))
    return xp.where((s > 1) & (q > 0), xp.where(flat, 0, total), float("nan"))
