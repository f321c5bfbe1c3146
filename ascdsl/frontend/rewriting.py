"""Reading and replacing the expressions in statements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ascdsl_isa.program import scalar as ir, traversal
from ascdsl_isa.program.ir import (
    Allocation,
    Assert,
    Assign,
    Body,
    For,
    If,
    Issue,
    Ref,
    Statement,
    While,
    bodies,
)
from ascdsl_isa.program.scalar import Element, Expr, Reg

_COMPOUND = (ir.Binary, ir.Unary, ir.Select, ir.Convert, ir.Bitcast)
_EXPRESSIONS = {
    Assign: ("destination", "value"),
    Assert: ("condition", "values"),
    If: ("condition",),
    While: ("condition",),
    For: ("counter", "start", "stop", "step"),
    Issue: ("operands", "result"),
}


@functools.cache
def _parts(cls: type) -> tuple[str, ...]:
    """The fields of a class that may hold expressions."""
    if cls in (*_COMPOUND, Ref, Allocation):
        skipped = ("op", "type", "dtype", "source", "name", "space", "bypass_l2")
        return tuple(field.name for field in attrs.fields(cls) if field.name not in skipped)
    return _EXPRESSIONS.get(cls, ())


def names_in(*exprs: Expr) -> list[str]:
    """Each mention of a register or an array."""
    parts = (part for expr in exprs for part in ir.subexpressions(expr))
    return [
        part.array.name if isinstance(part, Element) else part.name
        for part in parts
        if isinstance(part, Reg | Element)
    ]


def read(statement: Statement) -> list[str]:
    """Each use of a register or array by the statement itself, leaving out its bodies."""
    return names_in(*traversal.expressions(statement))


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
    return traversal.with_bodies(statement, [change(body) for body in bodies(statement)])
