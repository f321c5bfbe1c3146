"""Scalar expressions as text, with Python's operators and precedence."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable

from ascdsl_isa.program.scalar import (
    COMPARISONS,
    Array,
    Binary,
    BinaryOp,
    Bitcast,
    Const,
    Convert,
    Element,
    Expr,
    Reg,
    Select,
    Special,
    Type,
    Unary,
    UnaryOp,
)

_LARGEST_DECIMAL = 1 << 40
"""Larger integers are nearly always bit patterns, which read better in hexadecimal."""


class Level(enum.IntEnum):
    """How tightly a form binds."""

    CONDITIONAL = 0
    OR = enum.auto()
    AND = enum.auto()
    NOT = enum.auto()
    COMPARISON = enum.auto()
    BIT_OR = enum.auto()
    BIT_XOR = enum.auto()
    BIT_AND = enum.auto()
    SHIFT = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    SIGN = enum.auto()
    POWER = enum.auto()
    ATOM = enum.auto()


_LEFT_TO_RIGHT = {
    BinaryOp(symbol): level
    for level, symbols in {
        Level.BIT_OR: "|",
        Level.BIT_XOR: "^",
        Level.BIT_AND: "&",
        Level.SHIFT: "<< >>",
        Level.SUM: "+ -",
        Level.PRODUCT: "* / // %",
    }.items()
    for symbol in symbols.split()
}


def literal(constant: Const) -> str:
    value = constant.value
    if constant.type is Type.BOOL:
        return "true" if value else "false"
    if constant.type is Type.INT:
        return hex(int(value)) if abs(value) > _LARGEST_DECIMAL else str(int(value))
    return "-nan" if math.isnan(value) and math.copysign(1, value) < 0 else repr(float(value))


class Infix:
    def __init__(self, spell: Callable[[Reg | Array], str]) -> None:
        self._spell = spell

    def __call__(self, expr: Expr, within: int = Level.CONDITIONAL) -> str:
        """The text, in parentheses if it binds less tightly than `within`."""
        text, level = self._form(expr)
        return text if level >= within else f"({text})"

    def _form(self, expr: Expr) -> tuple[str, Level]:
        match expr:
            case Const():
                text = literal(expr)
                return text, Level.SIGN if text.startswith("-") else Level.ATOM
            case Reg():
                return self._spell(expr), Level.ATOM
            case Element():
                return f"{self._spell(expr.array)}[{self(expr.index)}]", Level.ATOM
            case Special():
                return expr.value, Level.ATOM
            case Convert():
                return f"{expr.dtype}({self(expr.operand)})", Level.ATOM
            case Bitcast():
                return f"bitcast({self(expr.operand)}, {expr.source}, {expr.dtype})", Level.ATOM
            case Unary():
                return self._unary(expr)
            case Binary():
                return self._binary(expr)
            case Select():
                return self._select(expr)

    def _unary(self, expr: Unary) -> tuple[str, Level]:
        op, operand = expr.op, expr.operand
        if op is UnaryOp.NOT:
            return f"not {self(operand, Level.NOT)}", Level.NOT
        if op is UnaryOp.NEG and isinstance(operand, Const):
            return f"-({self(operand)})", Level.SIGN  # -5 is a constant, and -(5) negates one
        if op in (UnaryOp.NEG, UnaryOp.INVERT):
            return op.value + self(operand, Level.SIGN), Level.SIGN
        return f"{op.value}({self(operand)})", Level.ATOM

    def _binary(self, expr: Binary) -> tuple[str, Level]:
        if expr.op in (BinaryOp.MIN, BinaryOp.MAX):
            return f"{expr.op.value}({self(expr.left)}, {self(expr.right)})", Level.ATOM
        if expr.op is BinaryOp.POW:
            return f"{self(expr.left, Level.ATOM)} ** {self(expr.right, Level.SIGN)}", Level.POWER
        level = _LEFT_TO_RIGHT.get(expr.op, Level.COMPARISON)
        left = self(expr.left, level + (expr.op in COMPARISONS))
        return f"{left} {expr.op.value} {self(expr.right, level + 1)}", level

    def _select(self, expr: Select) -> tuple[str, Level]:
        condition, then, otherwise = expr.condition, expr.then, expr.otherwise
        if not isinstance(condition, Const):
            if otherwise == condition:
                return f"{self(condition, Level.NOT)} and {self(then, Level.AND)}", Level.AND
            if then == condition:
                return f"{self(condition, Level.AND)} or {self(otherwise, Level.OR)}", Level.OR
        text = f"{self(then, Level.OR)} if {self(condition, Level.OR)} else {self(otherwise)}"
        return text, Level.CONDITIONAL
