"""GELU and its gradient, a cache-sized piece at a time. The arrays are all float32 or all float64."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.backend import Array, backend, special
from workbench.kernels.blocks import in_pieces
from workbench.kernels.twins import has_twin

# The normal distribution's function is close to (1 + tanh(a x + b x**3 + ...)) / 2. GPT-2 stops at two terms. Seven,
# fitted to keep the largest error under 7e-8, are as good as a float32 can hold, and far quicker than SciPy's erf.
TWO_TERMS = (math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi))
_SEVEN_TERMS = (0.797884493, 0.0363339113, -3.29547246e-5, -5.52779531e-5, 3.97311483e-6, -1.33646971e-7, 1.80936562e-9)


@has_twin
def gelu(x: Array, approximate: bool) -> Array:
    """x times a gate. (1 + tanh(u)) / 2 is 1 / (1 + exp(-2 u)), and an exp costs half as much as a tanh."""
    xp, terms = backend(x), [-2 * term for term in (TWO_TERMS if approximate else _SEVEN_TERMS)]
    if not approximate and (xp is not np or x.dtype != np.float32):
        return x * special(x).ndtr(x)

    def piece(x: Array, out: Array) -> None:
        odds = _polynomial(xp.square(x, out=out), terms)
        odds *= x
        xp.exp(odds, out=odds)
        odds += 1
        xp.divide(x, odds, out=out)

    out = xp.empty(x.size, x.dtype)
    in_pieces(piece, x.ravel(), out)
    return out.reshape(x.shape)


@has_twin
def gelu_gradient(g: Array, x: Array, y: Array, approximate: bool) -> Array:
    """g times the slope, which is the gate plus x times the gate's own slope. y is `gelu(x)`, and gives the gate."""
    xp, (a, b) = backend(x), TWO_TERMS

    def piece(g: Array, x: Array, y: Array, slope: Array) -> None:
        gate = y / x
        xp.square(x, out=slope)
        if xp is not np or not slope.min(initial=1) >= 1e-36:  # a NaN may hide an x that is too small to divide by
            xp.copyto(gate, 0.5, where=slope < 1e-36)
        if approximate:
            _polynomial(slope, (2 * a, 6 * b))
            slope *= 1 - gate
            slope *= y
        else:
            xp.multiply(xp.exp(slope * -0.5), a / 2, out=slope)
            slope *= x
        slope += gate
        slope *= g

    out = xp.empty(x.size, x.dtype)
    in_pieces(piece, g.ravel(), x.ravel(), y.ravel(), out)
    return out.reshape(x.shape)


def _polynomial(x: Array, terms: Sequence[float]) -> Array:
    """terms[0] + terms[1] * x + ..., by Horner's rule. With two terms, the result takes x's place."""
    total = backend(x).multiply(x, terms[-1], out=x if len(terms) == 2 else None)
    for term in terms[-2:0:-1]:
        total += term
        total *= x
    total += terms[0]
    return total
