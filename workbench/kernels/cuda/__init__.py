"""The GPU's twins of some routines: CUDA source, what launches it, and the trials that it must pass first.

Each `.cu` file is compiled when it is first needed, after `common.cu`.
"""

from collections.abc import Callable
from typing import Any

array_forms: dict[str, Callable[..., Any]] = {}  # by name, each routine that has a twin here
