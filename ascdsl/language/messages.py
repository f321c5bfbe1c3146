"""Run-time values inside strings.

Formatting a Scalar leaves a placeholder in an ordinary string, so f-strings, `str.format` and
concatenation all work. Whatever shows the string turns the placeholders back into operands.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ascdsl.language.context import current
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.scalar import Expr, Reg, Type

# Unicode sets these two aside for internal use, so no real text holds them.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PLACEHOLDER = re.compile(f"{_OPEN}([0-9]+):([^{_CLOSE}]*){_CLOSE}")


def placeholder(value: Expr, spec: str) -> str:
    try:
        format(0.0 if value.type is Type.FLOAT else 0, spec)
    except ValueError:
        raise Fault(Kind.TYPE, f"{spec!r} is not a format for a {value.type.value}") from None
    formatted = current().formatted
    formatted.append(value)
    return f"{_OPEN}{len(formatted) - 1}:{spec}{_CLOSE}"


def holds_value(text: str) -> bool:
    return _OPEN in text


def values_in(texts: Iterable[str]) -> set[int]:
    """The positions in `Context.formatted` that the texts refer to."""
    return {int(found[1]) for text in texts for found in _PLACEHOLDER.finditer(text)}


def template(text: str, *, specs: bool = True) -> tuple[str, tuple[Expr, ...]]:
    """A template for `str.format`, and the values that it shows."""
    values: list[Expr] = []

    def field(found: re.Match[str]) -> str:
        values.append(current().formatted[int(found[1])])
        current().shown.add(int(found[1]))
        return f"{{:{found[2]}}}" if specs and found[2] else "{}"

    escaped = text.replace("{", "{{").replace("}", "}}")
    return _PLACEHOLDER.sub(field, escaped), tuple(values)


def without_values(text: str) -> str:
    """The text as it can be shown at compile time, with names for run-time values."""

    def name(found: re.Match[str]) -> str:
        value = current().formatted[int(found[1])]
        return f"<{value.name.partition('#')[0] if isinstance(value, Reg) else 'run-time value'}>"

    return _PLACEHOLDER.sub(name, text)
