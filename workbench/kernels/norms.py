"""Rows scaled to a mean square of 1, as in `layer_norm` and `rms_norm`. The arrays are all float32 or all float64."""

from workbench.backend import Array, backend
from workbench.kernels.blocks import as_rows, in_pieces
from workbench.kernels.sums import row_dots, row_sums
from workbench.kernels.twins import has_twin


@has_twin
def unit_rows(x: Array, centre: bool, epsilon: float) -> Array:
    xp, n = backend(x), x.shape[-1]

    def piece(x: Array, out: Array) -> None:
        deviation = xp.subtract(x, row_sums(x) / n, out=out) if centre else x
        xp.multiply(deviation, (row_dots(deviation, deviation) / n + epsilon) ** -0.5, out=out)

    out = xp.empty(x.shape, x.dtype)
    in_pieces(piece, as_rows(x), as_rows(out), blocks=1 / 2)
    return out


@has_twin
def unit_rows_gradient(g: Array, x: Array, centre: bool, epsilon: float) -> Array:
    """A step along the row itself changes only its length, which is divided out. So that part of g is taken away."""
    xp, n = backend(x), x.shape[-1]

    def piece(g: Array, x: Array, out: Array) -> None:
        deviation = xp.subtract(x, row_sums(x) / n, out=out) if centre else x
        variance = row_dots(deviation, deviation) / n + epsilon
        xp.multiply(deviation, row_dots(g, deviation) / (-n * variance), out=out)
        out += g
        if centre:
            out -= row_sums(g) / n
        out *= variance**-0.5

    out = xp.empty(x.shape, x.dtype)
    in_pieces(piece, as_rows(g), as_rows(x), as_rows(out), blocks=1 / 2)
    return out
