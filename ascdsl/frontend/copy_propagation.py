"""Makes a freshly lowered body read like its source. Nothing here changes what it does.

Lowering gives every value a register of its own and copies them wherever paths meet. That is
simple to get right; these passes then remove what it did not need.
"""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence

import attrs

from ascdsl.frontend.naming import final_names
from ascdsl.language.context import Origin, Purpose
from ascdsl_isa.instructions.vector.results import GetRemainCount
from ascdsl_isa.program.conditions import negated
from ascdsl_isa.program.ir import (
    Assign,
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Return,
    Statement,
    While,
    walk,
)
from ascdsl_isa.program.rewriting import read, substituted, with_bodies
from ascdsl_isa.program.scalar import Const, Expr, Reg, children

_MAX_DEPTH = 6
"""A deeper expression reads better in a register."""


def propagate_copies(
    body: Body, origins: Mapping[str, Origin], inputs: Sequence[Reg]
) -> tuple[Body, list[Reg]]:
    """The simplified body, and what its inputs are now called."""
    body = _without_dead(body, needed_registers(body, origins))
    uses = collections.Counter(name for statement in walk(body) for name in read(statement))
    single_use = {
        name
        for name, count in uses.items()
        if count == 1 and origins[name].purpose is Purpose.TEMPORARY
    }
    body = _inlined(body, single_use)
    names = final_names(body, origins, inputs)
    body = _simplified(_renamed(body, names), Return)
    return body, [names[register.name] for register in inputs]


def _target(statement: Statement) -> str | None:
    """The register of a statement that does nothing but set it."""
    if type(statement) is Assign:
        destination = statement.destination
        return destination.name if isinstance(destination, Reg) else destination.array.name
    if type(statement) is Issue and statement.instruction is GetRemainCount:
        return statement.result.name if statement.result else None  # gather_mask reads it unasked
    return None


def needed_registers(body: Body, origins: Mapping[str, Origin]) -> set[str]:
    """The registers that matter. The user's own variables do, since computing one may fault."""
    feeds: dict[str, list[str]] = collections.defaultdict(list)
    pending: list[str] = []

    def visit(block: Body, conditions: list[str]) -> None:
        for statement in block:
            if isinstance(statement, If):
                for side in (statement.then, statement.otherwise):
                    visit(side, conditions + read(statement))
            elif target := _target(statement):
                feeds[target] += conditions + read(statement)
                users = type(statement) is Assign and not statement.site.frames[0].library
                if users and origins[target].purpose is Purpose.VARIABLE:
                    pending.append(target)
            elif isinstance(statement, Inlined):
                visit(statement.body, conditions)
            else:
                pending.extend(conditions + read(statement))
                visit(getattr(statement, "body", ()), [])

    visit(body, [])
    needed: set[str] = set()
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += feeds[name]
    return needed


def _without_dead(body: Body, needed: set[str]) -> Body:
    kept = (
        with_bodies(statement, lambda block: _without_dead(block, needed))
        for statement in body
        if (target := _target(statement)) is None or target in needed
    )
    return tuple(statement for statement in kept if not _is_empty(statement))


def _is_empty(statement: Statement) -> bool:
    match statement:
        case Assign():
            return statement.destination == statement.value
        case (
            If(then=(), otherwise=()) | Inlined(body=()) | While(body=(Break(),), condition=Const())
        ):
            return True
    return False


def _inlined(body: Body, single_use: set[str]) -> Body:
    """Puts a temporary's expression into the next statement, if that is its only use."""
    result: list[Statement] = []
    for statement in body:
        statement = with_bodies(statement, lambda block: _inlined(block, single_use))
        while result and (value := _temporary(result[-1], single_use)):
            if value.keys().isdisjoint(read(statement)):
                break
            statement = substituted(statement, value)
            result.pop()
        result.append(statement)
    return tuple(result)


def _temporary(statement: Statement, single_use: set[str]) -> dict[str, Expr]:
    match statement:
        case Assign(destination=Reg(name=name), value=value) if name in single_use:
            return {name: value} if _depth(value) < _MAX_DEPTH else {}
    return {}


def _depth(expr: Expr) -> int:
    return 1 + max(map(_depth, children(expr)), default=0)


def _renamed(body: Body, names: Mapping[str, Reg]) -> Body:
    return tuple(
        with_bodies(substituted(statement, names), lambda block: _renamed(block, names))
        for statement in body
    )


def _simplified(body: Body, idle_jump: type | None) -> Body:
    """`idle_jump` is the kind of jump that does nothing at the end of this body."""
    result: list[Statement] = []
    for statement in reversed(body):
        at_end = None if result else idle_jump
        if type(statement) is at_end:
            continue
        inner = {If: at_end, Inlined: Return, For: Continue, While: Continue}.get(type(statement))
        statement = with_bodies(statement, lambda block: _simplified(block, inner))  # noqa: B023
        if not _is_empty(statement):
            result.append(_plainer(statement))
    return tuple(reversed(result))


def _plainer(statement: Statement) -> Statement:
    match statement:
        case If(then=()):
            return If(negated(statement.condition), statement.otherwise, (), statement.site)
        case While(
            condition=Const(), body=(If(then=(Break(),), otherwise=()) as test, *rest)
        ) if not (rest and isinstance(rest[-1], Break)):
            return attrs.evolve(statement, condition=negated(test.condition), body=tuple(rest))
    return statement
