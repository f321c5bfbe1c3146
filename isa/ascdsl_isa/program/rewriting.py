"""Reading and replacing the expressions in statements."""

from __future__ import annotations

import functools
import operator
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
    names, pending = [], [*exprs][::-1]
    while pending:
        if type(part := pending.pop()) is Reg:
            names.append(part.name)
        elif type(part) is ir.Binary:
            pending += part.right, part.left
        elif type(part) is not ir.Const:
            names += [part.array.name] if type(part) is Element else []
            pending += ir.children(part)[::-1]
    return names


def read(statement: Statement) -> list[str]:
    """Each use of a register or array by the statement itself, leaving out its bodies."""
    if type(statement) is Assign and type(statement.destination) is Reg:
        return names_in(statement.value)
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
        parts = tuple([substituted(part, values) for part in item])
        return item if all(map(operator.is_, parts, item)) else parts
    if type(item) is Assign:
        target, value = substituted(item.destination, values), substituted(item.value, values)
        return Assign(target, value, item.site)
    changes = {}
    for field in _parts(item.__class__):
        if (new := substituted(old := getattr(item, field), values)) is not old:
            changes[field] = new
    return attrs.evolve(item, **changes) if changes else item


def replaced(item: Any, change: Callable[[Any], Any]) -> Any:
    """The item with each outermost part for which `change` gives a replacement, and not None."""
    if isinstance(item, tuple):
        return tuple(replaced(part, change) for part in item)
    if (new := change(item)) is not None:
        return new
    fields = ("index",) if isinstance(item, Element) else _parts(item.__class__)
    changes = {field: replaced(getattr(item, field), change) for field in fields}
    return attrs.evolve(item, **changes) if changes else item


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    if type(statement) is Assign or type(statement) is Issue:
        return statement
    if type(statement) is If:
        then, otherwise = change(statement.then), change(statement.otherwise)
        return If(statement.condition, then, otherwise, statement.site)
    return traversal.with_bodies(statement, [change(body) for body in bodies(statement)])
