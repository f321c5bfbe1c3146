"""Scalar expressions. They have no effects, and mean what they mean in Python.

Integers have 64 bits, and overflow is a fault. Floats are doubles. A bool counts as 0 or 1.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import TypeAlias

import attrs

from ascdsl_isa.machine.dtypes import DType

INT_MIN, INT_MAX = -(1 << 63), (1 << 63) - 1


class _Keyword(enum.Enum):
    __hash__ = object.__hash__  # every pass hashes expressions, and an Enum's own hash is slow


class Type(_Keyword):
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"


def _exactly(number: int | float) -> int | str:
    """Tells 0.0 from -0.0, and lets NaN equal itself."""
    return number.hex() if isinstance(number, float) else number


@attrs.frozen
class Const:
    value: int | float = attrs.field(eq=_exactly)
    type: Type = attrs.field()  # compared too, since 1 == 1.0 == True

    @type.default
    def _type_of_value(self) -> Type:
        if isinstance(self.value, bool):
            return Type.BOOL
        return Type.INT if isinstance(self.value, int) else Type.FLOAT


@attrs.frozen(cache_hash=True)
class Reg:
    """A mutable register, private to a core. Its name is unique in its Program."""

    name: str
    type: Type


@attrs.frozen
class Array:
    """A small array of registers, indexed at run time. Like them, it starts as zeros."""

    name: str
    type: Type
    length: int


@attrs.frozen
class Element:
    """An index from -length to length - 1 is legal."""

    array: Array
    index: Expr

    @property
    def type(self) -> Type:
        return self.array.type


class Special(_Keyword):
    """What a core knows about its place in the launch."""

    BLOCK_IDX = "block_idx"
    BLOCK_NUM = "block_num"
    SUB_BLOCK_IDX = "sub_block_idx"
    SUB_BLOCK_NUM = "sub_block_num"
    IS_AIC = "is_aic"
    IS_AIV = "is_aiv"

    @property
    def type(self) -> Type:
        return Type.BOOL if self in (Special.IS_AIC, Special.IS_AIV) else Type.INT


class UnaryOp(_Keyword):
    NEG = "-"
    INVERT = "~"
    NOT = "not"
    ABS = "abs"
    SQRT = "sqrt"
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"


@attrs.frozen(cache_hash=True)
class Unary:
    op: UnaryOp
    operand: Expr
    type: Type = attrs.field(init=False, eq=False, repr=False)

    @type.default
    def _result_type(self) -> Type:
        if self.op in (UnaryOp.NOT, UnaryOp.BOOL):
            return Type.BOOL
        if self.op in (UnaryOp.SQRT, UnaryOp.FLOAT):
            return Type.FLOAT
        return Type.INT if self.op is UnaryOp.INT else _arithmetic(self.operand.type)


class BinaryOp(_Keyword):
    ADD = "+"
    SUB = "-"
    MUL = "*"
    DIV = "/"
    FLOOR_DIV = "//"
    MOD = "%"
    POW = "**"
    AND = "&"
    OR = "|"
    XOR = "^"
    SHL = "<<"
    SHR = ">>"
    MIN = "min"
    MAX = "max"
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    EQ = "=="
    NE = "!="


COMPARISONS = frozenset(map(BinaryOp, ("<", "<=", ">", ">=", "==", "!=")))
INTEGER_ONLY = frozenset(map(BinaryOp, ("&", "|", "^", "<<", ">>")))
_KEEP_BOOL = frozenset(map(BinaryOp, ("&", "|", "^", "min", "max")))


@attrs.frozen(cache_hash=True)
class Binary:
    """If either side is a float, the other is converted first."""

    op: BinaryOp
    left: Expr
    right: Expr
    type: Type = attrs.field(init=False, eq=False, repr=False)

    @type.default
    def _result_type(self) -> Type:
        sides = (self.left.type, self.right.type)
        if self.op in COMPARISONS or (self.op in _KEEP_BOOL and sides == (Type.BOOL, Type.BOOL)):
            return Type.BOOL
        return Type.FLOAT if self.op is BinaryOp.DIV else _arithmetic(*sides)


@attrs.frozen(cache_hash=True)
class Select:
    """Evaluates only the side that the truth of `condition` picks; `and` and `or` are Selects."""

    condition: Expr
    then: Expr
    otherwise: Expr
    type: Type = attrs.field(init=False, eq=False, repr=False)

    @type.default
    def _result_type(self) -> Type:
        sides = (self.then.type, self.otherwise.type)
        return Type.BOOL if sides == (Type.BOOL, Type.BOOL) else _arithmetic(*sides)


@attrs.frozen(cache_hash=True)
class Convert:
    """The value after a C cast to `dtype`: floats round to nearest, integers wrap."""

    operand: Expr
    dtype: DType

    @property
    def type(self) -> Type:
        return type_holding(self.dtype)


@attrs.frozen(cache_hash=True)
class Bitcast:
    """The bits of the value as a `source`, read as a `dtype`."""

    operand: Expr
    source: DType
    dtype: DType

    @property
    def type(self) -> Type:
        return type_holding(self.dtype)


Expr: TypeAlias = Const | Reg | Element | Special | Unary | Binary | Select | Convert | Bitcast


def _arithmetic(*types: Type) -> Type:
    return Type.FLOAT if Type.FLOAT in types else Type.INT


def type_holding(dtype: DType) -> Type:
    return Type.FLOAT if dtype.floating else Type.INT


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Element():
            return (expr.index,)
        case Unary() | Convert() | Bitcast():
            return (expr.operand,)
        case Binary():
            return expr.left, expr.right
        case Select():
            return expr.condition, expr.then, expr.otherwise
        case _:
            return ()


def subexpressions(expr: Expr) -> Iterator[Expr]:
    """`expr` and everything in it."""
    pending = [expr]
    while pending:
        yield (part := pending.pop())
        if type(part) is Binary:
            pending += part.right, part.left
        elif type(part) is not Reg and type(part) is not Const:
            pending += children(part)[::-1]
