"""An op's code and its gradient rules, highlighted in the notebook."""

import inspect
import textwrap
import types
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pygments
from pygments.formatters import HtmlFormatter
from pygments.lexers import CudaLexer, PythonLexer

from workbench.core import Op, Primitive
from workbench.core.primitive import ALL_INPUTS
from workbench.kernels.cuda import array_forms
from workbench.kernels.cuda.launching import listing
from workbench.viz.canvas.picture import Picture, Text
from workbench.viz.canvas.svg import stylesheet
from workbench.viz.canvas.view import View


@dataclass(frozen=True, repr=False)
class Source:
    """Pieces of code under their headings. `str` gives them as plain text."""

    sections: tuple[tuple[str, str], ...]

    def __repr__(self) -> str:
        return "\n\n".join(f"# {heading}\n{code}" for heading, code in self.sections).rstrip()

    def save(self, path: str | Path, theme: str = "light") -> Path:
        """Write the listing as a picture, as `View.save` does."""
        picture = Picture(f"The source of {self.sections[0][0]}.")
        for row, line in enumerate(repr(self).expandtabs(4).splitlines()):
            color = "muted" if line.lstrip().startswith("#") else "ink"
            picture.add(Text(0, 18 * row, line, color, anchor="start", mono=True))
        return View(lambda: picture).save(path, theme)

    def _repr_html_(self) -> str:
        formatter = HtmlFormatter(nowrap=True, classprefix="wb-")
        lexers = {True: CudaLexer(), False: PythonLexer()}
        body = "".join(
            f"<div class='wb-heading'>{escape(heading)}</div>"
            f"<pre>{pygments.highlight(code, lexers[code.startswith('KERNEL')], formatter)}</pre>"
            for heading, code in self.sections
        )
        return f'<style>{stylesheet("source")}</style><div class="wb-source">{body}</div>'


def source(op: Any) -> Source:
    """Show the code of an op with its gradient rules, or of any function or class.

    An op composed of others has no rules of its own, so the private primitives that it calls are shown with it.

    >>> [heading for heading, code in wb.viz.source(wb.maximum).sections]
    ['maximum', 'the gradient of maximum for x', 'the gradient of maximum for y']
    """
    if not (callable(op) or hasattr(op, "__dict__")) or isinstance(op, types.ModuleType):
        raise TypeError(f"source takes an op, a function or a class, such as wb.gather, not {op!r}")
    if not isinstance(op, Op):
        named = op if hasattr(op, "__name__") else type(op)
        has_twin = array_forms.get(named.__name__) is inspect.unwrap(named)
        twins = [
            (f"{named.__name__}, as a CUDA kernel", code) for code in (listing(named.__name__) if has_twin else [])
        ]
        return Source(((named.__name__, _code(named)), *twins))
    return Source(tuple(section for each in _with_private_ops(op) for section in _sections(each)))


def _sections(op: Op[Any]) -> Iterator[tuple[str, str]]:
    name, rules = op.function.__name__, op.rules if isinstance(op, Primitive) else {}
    yield name, _code(op.function)
    for rule in dict.fromkeys(rules.values()):
        inputs = " and ".join(key for key, value in rules.items() if value is rule).replace(ALL_INPUTS, "every input")
        yield f"the gradient of {name} for {inputs}", _code(rule)


def _with_private_ops(op: Op[Any]) -> list[Op[Any]]:
    """`op`, and the private ops that its code names, directly or through private helpers."""
    found: list[Any] = [op]
    for caller in found:  # grows as it is read
        function = inspect.unwrap(caller.function if isinstance(caller, Op) else caller)
        if isinstance(caller, Primitive):
            continue  # a primitive works on arrays, and calls no ops
        for name in _names(function.__code__):
            called = function.__globals__.get(name)
            if name.startswith("_") and isinstance(called, Op | types.FunctionType) and called not in found:
                found.append(called)
    return [each for each in found if isinstance(each, Op)]


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _code(value: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(value)).rstrip()
    except (OSError, TypeError):
        methods = [each for each in vars(value).values() if inspect.isfunction(each)] if inspect.isclass(value) else []
        if methods:  # Python keeps no source for a class defined in a notebook, but does for its methods
            return f"class {value.__name__}:\n" + textwrap.indent("\n\n".join(map(_code, methods)), "    ")
        name = getattr(value, "__name__", value)
        raise ValueError(
            f"source: Python has no source for {name}; it is compiled, or was not defined in a file"
        ) from None
