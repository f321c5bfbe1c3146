"""Reading and replacing the expressions in statements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ascdsl_isa import scalar as ir
from ascdsl_isa.program import (
    Allocation,
    Assert,
    Assign,
    Body,
    For,
    If,
    Inlined,
    Issue,
    Ref,
    Statement,
    While,
)
from ascdsl_isa.scalar import Element, Expr, Reg

_COMPOUND = (ir.Binary, ir.Unary, ir.Select, ir.Convert, ir.Bitcast)
_EXPRESSIONS = {
    Assign: ("destination", "value"),
    Assert: ("condition", "values"),
    If: ("condition",),
    While: ("condition",),
    For: ("counter", "start", "stop", "step"),
    Issue: ("operands", "result"),
}
_BODIES = {If: ("then", "otherwise"), For: ("body",), While: ("body",), Inlined: ("body",)}


@functools.cache
def _parts(cls: type) -> tuple[str, ...]:
    """The fields of a class that may hold expressions."""
    if cls in (*_COMPOUND, Ref, Allocation):
        skipped = ("op", "type", "dtype", "source", "name", "space", "bypass_l2")
        return tuple(field.name for field in attrs.fields(cls) if field.name not in skipped)
    return _EXPRESSIONS.get(cls, ())


def names_in(item: Any) -> list[str]:
    """Each mention of a register or array in an expression, or in a statement's own fields."""
    if isinstance(item, Reg):
        return [item.name]
    if isinstance(item, Element):
        return [item.array.name, *names_in(item.index)]
    parts = item if isinstance(item, tuple) else [getattr(item, f) for f in _parts(item.__class__)]
    return [name for part in parts for name in names_in(part)]


def written(statement: Statement) -> Reg | None:
    """The register that a statement sets."""
    match statement:
        case Assign(destination=Reg() as register) | For(counter=register):
            return register
        case Issue():
            return statement.result
    return None


def read(statement: Statement) -> list[str]:
    """Each use of a register or array by the statement itself, leaving out its bodies."""
    names = names_in(statement)
    if register := written(statement):
        names.remove(register.name)
    return names


def substituted(item: Any, values: Mapping[str, Expr]) -> Any:
    """The expression or statement with registers replaced. An array takes a register's name."""
    if isinstance(item, Reg):
        return values.get(item.name, item)
    if isinstance(item, Element):
        renamed = values.get(item.array.name)
        name = renamed.name if isinstance(renamed, Reg) else item.array.name
        return Element(attrs.evolve(item.array, name=name), substituted(item.index, values))
    if isinstance(item, tuple):
        return tuple([substituted(part, values) for part in item])
    changes = {f: substituted(getattr(item, f), values) for f in _parts(item.__class__)}
    return attrs.evolve(item, **changes) if changes else item


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    fields = _BODIES.get(type(statement), ())
    changes: dict[str, Any] = {field: change(getattr(statement, field)) for field in fields}
    return attrs.evolve(statement, **changes) if changes else statement
