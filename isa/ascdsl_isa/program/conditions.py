"""The opposite of a condition, and what a condition says about a value."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import (
    COMPARISONS,
    Binary,
    BinaryOp,
    Const,
    Expr,
    Reg,
    Select,
    Type,
    Unary,
    UnaryOp,
)
from ascdsl_isa.program.traversal import Storage, storage_in, written_by

ONE = Const(1)
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}

Fact = tuple[Expr, bool]
"""A condition, and whether it holds."""


class Write(NamedTuple):
    statement: ir.Statement
    facts: tuple[Fact, ...]


def negated(condition: Expr) -> Expr:
    match condition:
        case Unary(op=UnaryOp.NOT, operand=inner) if inner.type is Type.BOOL:
            return inner
        case Binary(op=op, left=left, right=right) if op in COMPARISONS:
            if Type.FLOAT not in (left.type, right.type):  # a NaN fails both comparisons
                return Binary(BinaryOp(_OPPOSITE[op.value]), left, right)
    return Unary(UnaryOp.NOT, condition)


def linear(expr: Expr, stride: int = 1) -> dict[Expr, int]:
    """An integer expression as factors and their strides. The constant's factor is ONE."""
    strides: Counter[Expr]
    match expr:
        case Const():
            strides = Counter({ONE: stride * int(expr.value)})
        case Binary(op=BinaryOp.ADD | BinaryOp.SUB):
            strides = Counter(linear(expr.left, stride))
            strides.update(linear(expr.right, stride if expr.op is BinaryOp.ADD else -stride))
        case (
            Binary(op=BinaryOp.MUL, left=Const() as by, right=rest)
            | Binary(op=BinaryOp.MUL, left=rest, right=Const() as by)
        ):
            return linear(rest, stride * int(by.value))
        case _:
            return {expr: stride}
    return {factor: each for factor, each in strides.items() if each}


@functools.lru_cache(maxsize=4096)
def implied(value: Expr, fact: Fact) -> tuple[str, int] | None:
    """A comparison of the value with a constant that follows from the fact."""
    condition, holds = fact
    if not (isinstance(condition, Binary) and condition.op in COMPARISONS):
        return None
    difference = Binary(BinaryOp.SUB, condition.left, condition.right)
    if not (difference.type is value.type is Type.INT):
        return None
    symbol = condition.op.value if holds else _OPPOSITE[condition.op.value]
    for op, comparison in ((BinaryOp.SUB, symbol), (BinaryOp.ADD, _MIRRORED[symbol])):
        rest = linear(Binary(op, value, difference))
        if rest.keys() <= {ONE}:
            return comparison, rest.get(ONE, 0)
    return None


def writes(body: ir.Body, facts: tuple[Fact, ...] = ()) -> Iterator[Write]:
    """Each statement that writes a register, with the conditions that still hold there."""
    for statement, following in itertools.zip_longest(body, body[1:]):
        if written_by(statement) is not None:
            yield Write(_corrected(statement, following), facts)
        if isinstance(statement, ir.If):
            yield from writes(statement.then, (*facts, (statement.condition, True)))
            yield from writes(statement.otherwise, (*facts, (statement.condition, False)))
        else:
            yield from itertools.chain.from_iterable(map(writes, ir.bodies(statement)))
        if facts:
            changed: set[Storage | None] = set(map(written_by, ir.walk([statement])))
            facts = tuple(fact for fact in facts if not storage_in(fact[0]) & changed)


def _corrected(statement: ir.Statement, following: ir.Statement | None) -> ir.Statement:
    """In `i += 1; if i == 2: i = 0`, only the test ever sees the 2."""
    match statement, following:
        case ir.Assign(Reg() as home, first), ir.If(
            Binary(left=tested, right=Const()) as test, [ir.Assign(again, Const() as second)], []
        ) if home == tested == again:
            choice = Select(attrs.evolve(test, left=first), second, first)
            return ir.Assign(home, choice, statement.site)
    return statement
