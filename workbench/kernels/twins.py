"""A routine may have a twin in `cuda/`, which does its work on a GPU in a launch or two.

The array form is the definition. The first time that a twin is wanted, both are run on that card, and a twin that
does not compile or does not agree is never used.
"""

import functools
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np

from workbench.backend import Array
from workbench.kernels.cuda import array_forms

Routine = TypeVar("Routine", bound=Callable[..., Any])


def has_twin(routine: Routine) -> Routine:
    """On a GPU, call the function of the same name in `cuda/`, unless that declines the arguments."""
    name = routine.__name__
    array_forms[name] = routine

    @functools.wraps(routine)
    def on_either_device(first: Array, *others: Any) -> Any:
        if not isinstance(first, np.ndarray) and first.size and (twin := trusted_twin(name, first.dtype)):
            with suppress(NotImplementedError):
                return twin(first, *others)
        return routine(first, *others)

    return cast(Routine, on_either_device)


@functools.cache
def trusted_twin(name: str, dtype: np.dtype[Any]) -> Callable[..., Any] | None:
    from workbench.kernels.cuda.trials import dtypes_of, fault, twin_of

    if dtype not in dtypes_of(name):
        return None
    if found := fault(name, array_forms[name], dtype):
        warnings.warn(found, stacklevel=2)
        return None
    return twin_of(name)
