"""The value of a scalar expression. The interpreter's compiled arithmetic is tested against it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType, bfloat16
from ascdsl_isa.program import scalar
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, BinaryOp, Expr, Type, UnaryOp

Read: TypeAlias = Callable[[scalar.Reg | scalar.Element | scalar.Special], Any]


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, float):
        return math.pow(base, exponent)
    if exponent < 0:
        raise ValueError("the exponent of an integer must be 0 or more")
    return base ** min(exponent, 64 + exponent % 2)  # past 64, only 0, 1 and -1 fit in 64 bits


UNARY: dict[UnaryOp, Callable[[Any], Any]] = {
    UnaryOp.NEG: operator.neg,
    UnaryOp.INVERT: lambda number: ~int(number),
    UnaryOp.NOT: operator.not_,
    UnaryOp.ABS: abs,
    UnaryOp.SQRT: math.sqrt,
    UnaryOp.BOOL: bool,
    UnaryOp.INT: int,
    UnaryOp.FLOAT: float,
}
BINARY: dict[BinaryOp, Callable[[Any, Any], Any]] = {
    BinaryOp.ADD: operator.add,
    BinaryOp.SUB: operator.sub,
    BinaryOp.MUL: operator.mul,
    BinaryOp.DIV: operator.truediv,
    BinaryOp.FLOOR_DIV: operator.floordiv,
    BinaryOp.MOD: operator.mod,
    BinaryOp.POW: _power,
    BinaryOp.AND: operator.and_,
    BinaryOp.OR: operator.or_,
    BinaryOp.XOR: operator.xor,
    BinaryOp.SHL: lambda number, places: number << min(places, 64),
    BinaryOp.SHR: operator.rshift,
    BinaryOp.MIN: min,
    BinaryOp.MAX: max,
    BinaryOp.LT: operator.lt,
    BinaryOp.LE: operator.le,
    BinaryOp.GT: operator.gt,
    BinaryOp.GE: operator.ge,
    BinaryOp.EQ: operator.eq,
    BinaryOp.NE: operator.ne,
}
"""Both tables raise Python's own errors, and do not check that a result fits in 64 bits."""


def evaluate(expr: Expr, read: Read) -> Any:
    """`read` gives the value of a register, an element or a special. Raises a Fault."""
    match expr:
        case scalar.Const():
            return expr.value
        case scalar.Binary(op=op):
            sides = evaluate(expr.left, read), evaluate(expr.right, read)
            if op is BinaryOp.DIV or Type.FLOAT in (expr.left.type, expr.right.type):
                sides = float(sides[0]), float(sides[1])
            return _checked(op.value, BINARY[op], *sides)
        case scalar.Unary(op=op):
            return _checked(op.value, UNARY[op], evaluate(expr.operand, read))
        case scalar.Select():
            picked = evaluate(expr.then if evaluate(expr.condition, read) else expr.otherwise, read)
            return float(picked) if expr.type is Type.FLOAT else picked
        case scalar.Convert():
            return convert(evaluate(expr.operand, read), expr.dtype)
        case scalar.Bitcast():
            return bitcast(evaluate(expr.operand, read), expr.source, expr.dtype)
    return read(expr)


def convert(number: Any, dtype: DType) -> Any:
    """The number after a C cast to `dtype`, as a register holds it."""
    if dtype.floating:
        with np.errstate(over="ignore"):
            wide = _rounded_to_odd(float(number)) if dtype is bfloat16 else np.float64(number)
            return float(wide.astype(dtype.numpy))
    whole = _checked("int", int, number) if isinstance(number, float) else int(number)
    signed = dtype.numpy.kind == "i" or dtype.bits == 64  # registers hold 64 signed bits
    half_range = 1 << (dtype.bits - 1) if signed else 0
    return (whole + half_range) % (1 << dtype.bits) - half_range


def bitcast(number: Any, source: DType, dtype: DType) -> Any:
    """The bits of the number as a `source`, read as a `dtype`."""
    element = np.array(convert(number, source)).astype(source.numpy).view(dtype.numpy)
    return float(element) if dtype.floating else convert(element, dtype)


def _rounded_to_odd(number: float) -> np.float32:
    """ml_dtypes rounds a double to float32 first. Starting from this float32, it rounds once."""
    narrow = np.float32(number)
    if float(narrow) == number or math.isnan(number):
        return narrow
    bits = (int(narrow.view(np.uint32)) - (abs(float(narrow)) > abs(number))) | 1
    return np.uint32(bits).view(np.float32)


def _checked(symbol: str, function: Callable[..., Any], *sides: Any) -> Any:
    try:
        result = function(*sides)
    except (ArithmeticError, ValueError) as error:
        raise Fault(Kind.RANGE, f"{symbol} of {' and '.join(map(str, sides))}: {error}") from None
    if isinstance(result, int) and not INT_MIN <= result <= INT_MAX:
        raise Fault(Kind.RANGE, f"{symbol} of {' and '.join(map(str, sides))} overflows 64 bits")
    return result
