"""Numbers that are known only at run time."""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ascdsl.language.context import ACTIVE, Purpose, current, is_library
from ascdsl.language.messages import placeholder
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType, dtype_of
from ascdsl_isa.program import evaluation, scalar as ir
from ascdsl_isa.program.conditions import negated
from ascdsl_isa.program.scalar import BinaryOp, Const, Expr, Type, UnaryOp

MAX_TERMS = 48
"""A longer expression is saved in a register, so that none grows without bound."""
PYTHON_TYPES: dict[Type, type] = {Type.BOOL: bool, Type.INT: int, Type.FLOAT: float}


def _operator(op: BinaryOp, reflected: bool = False) -> Callable[[Scalar, Any], Scalar]:
    def method(self: Scalar, other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        return binary(op, other, self) if reflected else binary(op, self, other)

    return method


class Scalar:
    """A run-time bool, integer or float. Its value never changes once it is made."""

    __slots__ = ("expr", "terms")
    __array_ufunc__ = None  # numpy scalars then defer to the reflected operators

    def __init__(self, expr: Expr, terms: int = 1) -> None:
        if terms > MAX_TERMS:
            expr, terms = current().save(expr, "partial", Purpose.VARIABLE), 1
        self.expr = expr
        self.terms = terms

    __add__, __radd__ = _operator(BinaryOp.ADD), _operator(BinaryOp.ADD, True)
    __sub__, __rsub__ = _operator(BinaryOp.SUB), _operator(BinaryOp.SUB, True)
    __mul__, __rmul__ = _operator(BinaryOp.MUL), _operator(BinaryOp.MUL, True)
    __truediv__, __rtruediv__ = _operator(BinaryOp.DIV), _operator(BinaryOp.DIV, True)
    __floordiv__ = _operator(BinaryOp.FLOOR_DIV)
    __rfloordiv__ = _operator(BinaryOp.FLOOR_DIV, True)
    __mod__, __rmod__ = _operator(BinaryOp.MOD), _operator(BinaryOp.MOD, True)
    __pow__, __rpow__ = _operator(BinaryOp.POW), _operator(BinaryOp.POW, True)
    __and__, __rand__ = _operator(BinaryOp.AND), _operator(BinaryOp.AND, True)
    __or__, __ror__ = _operator(BinaryOp.OR), _operator(BinaryOp.OR, True)
    __xor__, __rxor__ = _operator(BinaryOp.XOR), _operator(BinaryOp.XOR, True)
    __lshift__, __rlshift__ = _operator(BinaryOp.SHL), _operator(BinaryOp.SHL, True)
    __rshift__, __rrshift__ = _operator(BinaryOp.SHR), _operator(BinaryOp.SHR, True)
    __lt__, __le__ = _operator(BinaryOp.LT), _operator(BinaryOp.LE)
    __gt__, __ge__ = _operator(BinaryOp.GT), _operator(BinaryOp.GE)
    __eq__: Callable[[Scalar, Any], Any] = _operator(BinaryOp.EQ)
    __ne__: Callable[[Scalar, Any], Any] = _operator(BinaryOp.NE)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """To all code but ours it is the number that it stands for, as in `match` or dispatch."""
        caller = sys._getframe(1)
        if caller.f_back and caller.f_globals.get("__name__") == "abc":
            caller = caller.f_back
        if is_library(caller.f_code.co_filename) or ACTIVE.get() is None:
            return Scalar
        return PYTHON_TYPES[self.expr.type]

    def __neg__(self) -> Any:
        return unary(UnaryOp.NEG, self)

    def __pos__(self) -> Any:
        return self + 0

    def __invert__(self) -> Any:
        return unary(UnaryOp.INVERT, self)

    def __abs__(self) -> Any:
        return unary(UnaryOp.ABS, self)

    def __divmod__(self, other: Number) -> tuple[Scalar, Scalar]:
        return self // other, self % other

    def __rdivmod__(self, other: Number) -> tuple[Scalar, Scalar]:
        return other // self, other % self

    def __trunc__(self) -> Any:
        return unary(UnaryOp.INT, self)

    def __floor__(self) -> Any:
        return unary(UnaryOp.INT, self // 1)

    def __ceil__(self) -> Any:
        return -math.floor(-self)

    def __round__(self, digits: Int | None = None) -> Any:
        if digits is not None:
            return _rounded(self, operator.index(digits))
        below = math.floor(self)
        excess = self - below
        return below + ((excess > 0.5) | ((excess == 0.5) & below))

    def ceildiv(self, divisor: Int) -> Any:
        """The quotient, rounded up."""
        return ceildiv(self, divisor)

    def cast(self, dtype: DType) -> Any:
        """The value after a C cast: floats round to nearest, and integers wrap."""
        return convert(self, dtype)

    def logical_and(self, other: Bool) -> Any:
        return truth(self) & truth(other)

    def logical_or(self, other: Bool) -> Any:
        return truth(self) | truth(other)

    def __bool__(self) -> bool:
        raise refusal(
            f"plain Python cannot test {describe(self)}; mark the function that does with "
            "@asc.jit, or make the value a ConstExpr",
        )

    def _refuse(self) -> NoReturn:
        raise refusal(
            f"this needs a number known at compile time, but got {describe(self)}; annotate the "
            "argument with asc.ConstExpr, or unroll the loop with asc.static_range",
        )

    def __index__(self) -> int:
        self._refuse()

    def __float__(self) -> float:
        self._refuse()

    def __hash__(self) -> int:
        self._refuse()

    def __format__(self, spec: str) -> str:
        return placeholder(self.expr, spec)

    def __repr__(self) -> str:
        return format(self) if ACTIVE.get() else describe(self)

    def __deepcopy__(self, memo: object) -> Scalar:
        return self


def round_up(number: Any, multiple: Any) -> Any:
    return ceildiv(number, multiple) * multiple


Int: TypeAlias = int | Scalar
Bool: TypeAlias = bool | Scalar
Number: TypeAlias = int | float | Scalar
NUMBER_CLASSES = frozenset([bool, int, float, Scalar])


def refusal(message: str, kind: Kind = Kind.TYPE) -> Fault:
    """A Fault that stops the compilation even if plain code catches it."""
    fault = Fault(kind, message)
    if (context := ACTIVE.get()) is not None:
        context.refused = fault
    return fault


def is_number(value: object) -> bool:
    if type(value) in NUMBER_CLASSES:
        return True
    if isinstance(value, np.generic):
        return dtype_of(value.dtype) is not None
    return isinstance(value, int | float | Scalar | numbers.Real)


def is_constant(value: object) -> bool:
    """Whether a number is known at compile time."""
    return not isinstance(value, Scalar)


def plain(value: Any) -> bool | int | float:
    """A compile-time number, numpy's and enums' included, as a built-in one."""
    if type(value) is int:
        return value
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def describe(value: object) -> str:
    """A value as a message mentions it."""
    if isinstance(value, Scalar):
        named = f" ({value.expr.name.partition('#')[0]})" if isinstance(value.expr, ir.Reg) else ""
        return f"a run-time {value.expr.type.value}{named}"
    if value is None or isinstance(value, int | float | str | DType):
        return repr(value)
    return f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"


_SMALL = [Const(number) for number in range(257)]


def expression(value: object, what: str = "this") -> Expr:
    """A number as an expression of the Program."""
    if isinstance(value, Scalar):
        return value.expr
    if type(value) is int and 0 <= value < len(_SMALL):
        return _SMALL[value]
    if not is_number(value):
        raise Fault(Kind.TYPE, f"{what} must be a number, but is {describe(value)}")
    number = plain(value)
    if isinstance(number, int) and not ir.INT_MIN <= number <= ir.INT_MAX:
        shown = number if number.bit_length() < 256 else f"a {number.bit_length()}-bit integer"
        raise Fault(Kind.RANGE, f"{shown} overflows the 64 bits of a run-time integer")
    return Const(number)


def integer(value: Any, what: str) -> Any:
    """The value, which has to be an integer."""
    if not is_number(value) or expression(value).type is Type.FLOAT:
        remedy = "; use // or int()" if is_number(value) else ""
        raise Fault(Kind.TYPE, f"{what} must be an integer, but is {describe(value)}{remedy}")
    return value if isinstance(value, Scalar) else int(value)


def value_of(expr: Expr) -> Any:
    """The inverse of `expression`."""
    return expr.value if isinstance(expr, Const) else Scalar(expr)


def saved(value: Any, name: str, purpose: Purpose = Purpose.VARIABLE) -> Any:
    """The same value, computed once into a register if it is a run-time expression."""
    if isinstance(value, Scalar) and not isinstance(value.expr, ir.Reg):
        return Scalar(current().save(value.expr, name, purpose))
    return value


def _compound(expr: Expr, *parts: object) -> Scalar:
    return Scalar(expr, 1 + sum(part.terms if isinstance(part, Scalar) else 1 for part in parts))


def unary(op: UnaryOp, operand: Any) -> Any:
    if op in (UnaryOp.BOOL, UnaryOp.NOT) and not is_number(operand):
        # Python would insist that these methods return a plain bool or int.
        ask = getattr(type(operand), "__bool__", None) or getattr(type(operand), "__len__", None)
        operand = ask(operand) if ask else True
    if not isinstance(operand, Scalar):
        return evaluation.UNARY[op](operand)
    if op.value == operand.expr.type.value:
        return operand
    if op is UnaryOp.INVERT:
        integer(operand, "the operand of ~")
    expr = negated(operand.expr) if op is UnaryOp.NOT else ir.Unary(op, operand.expr)
    return _compound(expr, operand)


def truth(value: Any) -> Any:
    """`bool(value)`, at run time if need be."""
    return unary(UnaryOp.BOOL, value)


def binary(op: BinaryOp, left: Number, right: Number) -> Any:
    """`left op right`, of which at least one is a Scalar."""
    a, b = expression(left), expression(right)
    if op in ir.INTEGER_ONLY:
        for side in (left, right):
            integer(side, f"an operand of {op.value}")
    if op is BinaryOp.POW and isinstance(b, Const) and b.value < 0:
        b = Const(float(b.value))
    if a.type is b.type is Type.INT and (simpler := _simplified(op, left, right)) is not None:
        return simpler
    return _compound(ir.Binary(op, a, b), left, right)


_NEUTRAL = {BinaryOp(op): 0 for op in ("+", "-", "|", "^", "<<", ">>")}
_NEUTRAL |= {BinaryOp(op): 1 for op in ("*", "//", "**")}


def _simplified(op: BinaryOp, left: Any, right: Any) -> Any:
    """A shorter form of an integer operation with a constant, or None."""
    if op in (BinaryOp.ADD, BinaryOp.MUL) and is_constant(left):
        left, right = right, left
    if not is_constant(right):
        return None
    if _NEUTRAL.get(op) == right:
        return left
    if (op, right) in ((BinaryOp.MUL, 0), (BinaryOp.MOD, 1)) and isinstance(left.expr, ir.Reg):
        return 0
    match op, left.expr:
        case BinaryOp.MUL, ir.Binary(op=BinaryOp.MUL, left=inner, right=Const(value=factor)):
            if 0 < int(right) * factor <= ir.INT_MAX:
                return Scalar(inner, left.terms - 2) * (int(right) * factor)
    return None


def _rounded(value: Scalar, digits: int) -> Any:
    if value.expr.type is Type.FLOAT:
        raise refusal(
            "round() cannot round a run-time float to decimal digits; write, for example, "
            "round(x * 100) / 100"
        )
    if digits >= 0:
        return unary(UnaryOp.INT, value)
    unit = 10**-digits
    below, excess = divmod(value, unit)
    return (below + (excess + (below & 1) > unit // 2)) * unit  # a tie goes to the even multiple


def minimum(left: Any, right: Any) -> Any:
    both_known = is_constant(left) and is_constant(right)
    return min(left, right) if both_known else binary(BinaryOp.MIN, left, right)


def maximum(left: Any, right: Any) -> Any:
    both_known = is_constant(left) and is_constant(right)
    return max(left, right) if both_known else binary(BinaryOp.MAX, left, right)


def select(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, for numbers."""
    if is_constant(condition):
        return then if condition else otherwise
    if then is True and otherwise is False:
        return truth(condition)
    if then is False and otherwise is True:
        return unary(UnaryOp.NOT, condition)
    expr = ir.Select(condition.expr, expression(then), expression(otherwise))
    return _compound(expr, condition, then, otherwise)


def ceildiv(x: Any, y: Any) -> Any:
    """`x / y`, rounded up."""
    if is_constant(y) and y > 0 and isinstance(y, int) and expression(x).type is Type.INT:
        return (x + (y - 1)) // y
    return -(-x // y)


def convert(value: Any, dtype: DType) -> Any:
    """The value after a C cast to `dtype`."""
    if not isinstance(dtype, DType) or dtype.bits < (16 if dtype.floating else 8):
        raise Fault(Kind.TYPE, f"a scalar cannot be cast to {describe(dtype)}")
    if isinstance(value, Scalar):
        return _compound(ir.Convert(value.expr, dtype), value)
    return evaluation.convert(value, dtype)


def bitcast(value: Any, source: DType, dtype: DType) -> Any:
    """The bits of the value as a `source`, read as a `dtype` of the same width."""
    if source.bits != dtype.bits:
        raise Fault(Kind.TYPE, f"{source} and {dtype} differ in width, so their bits do not match")
    if isinstance(value, Scalar):
        return _compound(ir.Bitcast(value.expr, source, dtype), value)
    return evaluation.bitcast(convert(value, source), source, dtype)
