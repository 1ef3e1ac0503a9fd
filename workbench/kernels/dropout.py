"""Which cells survive dropout."""

import numpy as np

from workbench.backend import Array, device_of, move
from workbench.kernels.twins import has_twin


@has_twin
def survivors(like: Array, rate: float, generator: "np.random.Generator") -> Array:
    """A mask of `like`'s shape, on its device. A seed gives the same one on any device."""
    return move(np.asarray(generator.random(like.shape, "float32") >= rate), device_of(like))
