"""Small rewrites of a Program, for what C++ says in another way or reads better without."""

from __future__ import annotations

from collections import Counter
from typing import Any

import attrs

from ascdsl_isa.instructions.copy.copies import DataCopy, DataCopyBlocks, length_unit
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program import ir
from ascdsl_isa.program.rewriting import replaced, substituted, with_bodies
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr, Reg, Type, Unary, UnaryOp
from ascdsl_isa.program.traversal import Storage, expressions, storage_in, written_by


def simplified(program: ir.Program) -> ir.Program:
    body = _with_sizes_in_place(program, _in_integers(_with_bias_params(program.body, program)))
    while (shorter := _without_checks(body, _read_in(body))) != body:
        body = shorter
    return attrs.evolve(program, body=body)


def _read_in(body: ir.Body) -> set[Storage]:
    return storage_in(*(expr for each in ir.walk(body) for expr in expressions(each)))


def _without_checks(body: ir.Body, read: set[Storage]) -> ir.Body:
    """Leaves out the checks that our libraries make, and what they compute only for those."""

    def is_needless(statement: ir.Statement) -> bool:
        if isinstance(statement, ir.If | ir.Inlined):
            return not any(ir.bodies(statement))
        unused = isinstance(statement, ir.Assign) and written_by(statement) not in read
        return (unused or isinstance(statement, ir.Assert)) and statement.site.frames[0].library

    kept = (with_bodies(each, lambda inner: _without_checks(inner, read)) for each in body)
    return tuple(each for each in kept if not is_needless(each))


def _with_sizes_in_place(program: ir.Program, body: ir.Body) -> ir.Body:
    """A size in bytes that follows from the parameters needs no variable. C++ counts elements."""
    writes = Counter(map(written_by, ir.walk(body)))
    fixed = {each.register for each in program.parameters} - writes.keys()
    declared = (each["tensor"] for each in ir.issues(body) if each.instruction is Declare)
    sizes = {tensor.size for ref in declared for tensor in ref.candidates}
    values = {
        home.name: each.value
        for each in ir.walk(body)
        if isinstance(each, ir.Assign) and isinstance(home := each.destination, Reg)
        if home in sizes and writes[home] == 1 and storage_in(each.value) <= fixed
    }

    def changed(block: ir.Body) -> ir.Body:
        kept = (each for each in block if getattr(written_by(each), "name", "") not in values)
        return tuple(with_bodies(substituted(each, values), changed) for each in kept)

    return changed(body)


def _with_bias_params(body: ir.Body, program: ir.Program) -> ir.Body:
    """Only the form of DataCopy that takes params can widen a bias."""

    def changed(issue: ir.Statement) -> ir.Statement:
        if not (isinstance(issue, ir.Issue) and issue.instruction is DataCopy):
            return with_bodies(issue, lambda inner: _with_bias_params(inner, program))
        if issue["dst"].dtype is issue["src"].dtype:
            return issue
        unit = length_unit(Space.BT, load_target(program.target)) // issue["src"].dtype.sizeof()
        length = Binary(BinaryOp.FLOOR_DIV, issue["count"], Const(unit))
        given = dict(issue.operands) | {"block_len": length}
        operands = (each for each in DataCopyBlocks.operands if each.state is None)
        filled = (
            (e.name, given[e.name] if e.name in given else Const(e.default)) for e in operands
        )
        return ir.Issue(DataCopyBlocks, tuple(filled), issue.site)

    return tuple(map(changed, body))


def _in_integers(body: ir.Body) -> ir.Body:
    return tuple(with_bodies(replaced(each, _rounded_quotient), _in_integers) for each in body)


def _rounded_quotient(part: Any) -> Expr | None:
    """`math.floor(a / b)` is `a // b`, and `math.ceil` is the same between two negations."""
    match part:
        case Unary(UnaryOp.INT, Binary(BinaryOp.FLOOR_DIV, quotient, Const(value=1))):
            pass
        case _:
            return None
    negative = isinstance(quotient, Unary) and quotient.op is UnaryOp.NEG
    match quotient.operand if isinstance(quotient, Unary) and negative else quotient:
        case Binary(BinaryOp.DIV, left, right) if (a := _whole(left)) and (b := _whole(right)):
            return Binary(BinaryOp.FLOOR_DIV, Unary(UnaryOp.NEG, a) if negative else a, b)
    return None


def _whole(expr: Expr) -> Expr | None:
    match expr:
        case Const(value=float(value)) if value.is_integer() and abs(value) < 1 << 53:
            return Const(int(value))
        case Unary(UnaryOp.FLOAT, operand):
            return _whole(operand)
    whole: Expr | None = None if expr.type is Type.FLOAT else replaced(expr, _rounded_quotient)
    return whole
