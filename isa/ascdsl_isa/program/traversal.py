"""What a statement reads and writes, and how to rebuild it, for passes over a Program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import (
    Array,
    Binary,
    BinaryOp,
    Const,
    Element,
    Expr,
    Reg,
    subexpressions,
)

Storage: TypeAlias = Reg | Array
_MAY_FAULT = frozenset(map(BinaryOp, ("/", "//", "%", "**", "<<", ">>")))


def given_operands(issue: ir.Issue, *roles: Role) -> Iterator[tuple[Operand, Any]]:
    """Each operand of these roles that is present, with every item of a `many` on its own."""
    given = dict(issue.operands)
    for operand in issue.instruction.operands:
        if operand.role in roles and (held := given[operand.name]) is not None:
            yield from ((operand, each) for each in (held if operand.many else (held,)))


def refs(issue: ir.Issue) -> Iterator[tuple[Operand, ir.Ref]]:
    return given_operands(issue, Role.TENSOR)


def ref_expressions(ref: ir.Ref) -> list[Expr]:
    return [ref.which, ref.offset, *(e for each in ref.candidates for e in (each.base, each.size))]


def expressions(statement: ir.Statement) -> list[Expr]:
    """The expressions that a statement evaluates, apart from those in its bodies."""
    match statement:
        case ir.Issue():
            scalars = [expr for _, expr in given_operands(statement, Role.NUMBER, Role.VALUE)]
            return scalars + [expr for _, ref in refs(statement) for expr in ref_expressions(ref)]
        case ir.Assign(destination=Element(index=index)):
            return [statement.value, index]
        case ir.Assign():
            return [statement.value]
        case ir.If() | ir.While():
            return [statement.condition]
        case ir.For():
            return [statement.start, statement.stop, statement.step]
        case ir.Assert():
            return [statement.condition, *statement.values]
        case _:
            return []


def storage_in(*read: Expr) -> set[Storage]:
    return {
        part.array if isinstance(part, Element) else part
        for expr in read
        for part in subexpressions(expr)
        if isinstance(part, Reg | Element)
    }


def may_fault(expr: Expr) -> bool:
    """Such an expression cannot be moved out of the branch that guards it."""
    return any(
        isinstance(part, Element)
        or (isinstance(part, Binary) and part.op in _MAY_FAULT and type(part.right) is not Const)
        for part in subexpressions(expr)
    )


def written_by(statement: ir.Statement) -> Storage | None:
    match statement:
        case ir.Assign(destination=Element(array=array)):
            return array
        case ir.Assign(destination=Reg() as register) | ir.For(counter=register):
            return register
        case ir.Issue():
            return statement.result
        case _:
            return None


def leaves_early(
    body: Iterable[ir.Statement], jumps: tuple[type, ...] = (ir.Break, ir.Continue, ir.Return)
) -> bool:
    """Whether a jump may leave these statements before their end."""
    for statement in body:
        still_open = (ir.Return,) if isinstance(statement, ir.For | ir.While) else jumps
        nested = () if isinstance(statement, ir.Inlined) else ir.bodies(statement)
        if isinstance(statement, jumps) or any(leaves_early(each, still_open) for each in nested):
            return True
    return False


def with_bodies(statement: ir.Statement, bodies: Sequence[ir.Body]) -> ir.Statement:
    """The statement with other bodies, given in the order of `program.bodies`."""
    match statement:
        case ir.If():
            return attrs.evolve(statement, then=bodies[0], otherwise=bodies[1])
        case ir.For() | ir.While() | ir.Inlined():
            return attrs.evolve(statement, body=bodies[0])
        case _:
            return statement


def pointer_roots(program: ir.Program) -> dict[Storage, set[int]]:
    """For each register, the positions of the pointer parameters that it may derive from."""
    found: dict[Storage, set[int]] = {
        parameter.register: {at}
        for at, parameter in enumerate(program.parameters)
        if parameter.pointee
    }
    assignments = [each for each in ir.walk(program.body) if isinstance(each, ir.Assign)]
    grown = True
    while grown:
        grown = False
        for assignment in assignments:
            sources = {at for each in storage_in(assignment.value) for at in found.get(each, ())}
            if (home := written_by(assignment)) and not sources <= found.get(home, set()):
                found[home], grown = sources | found.get(home, set()), True
    return found


def written_parameters(program: ir.Program) -> set[str]:
    """The pointer parameters that the kernel may write through.

    An address that was read from memory may be any pointer that the kernel has stored.
    """
    roots = pointer_roots(program)

    def pointers(*read: Expr) -> set[int]:
        return {at for each in storage_in(*read) for at in roots.get(each, ())}

    issues = list(ir.issues(program.body))
    stored = pointers(*(value for each in issues for _, value in given_operands(each, Role.VALUE)))
    written = {
        at
        for issue in issues
        for operand, ref in refs(issue)
        if operand.writes and ref.space is Space.GM
        for place in ref.candidates
        for at in pointers(place.base) or stored
    }
    return {program.parameters[at].register.name for at in written}
