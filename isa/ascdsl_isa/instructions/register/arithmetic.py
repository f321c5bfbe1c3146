"""Arithmetic and logic on registers."""

from __future__ import annotations

import operator
from typing import Any

from ascdsl_isa.instructions.register.lanewise import (
    Binary,
    Filled,
    FilledUnderMask,
    Lanewise,
    Select,
    Shift,
    Unary,
    Unmasked,
    WithScalar,
)
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.instructions.vector.types import Types


def _types(text: str) -> Types:
    return Types("", text)


_INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64"
_PRODUCTS = "int16 uint16 half int32 uint32 float32 int64 uint64"
_FLOATS = _types("half float32")
_NUMBERS = _types(f"{_INTEGERS} half bfloat16 float32")
_SIGNED = _types("int8 int16 half int32 float32 int64")
_BY_PLACES = "<dtype, int16_t, mode>(dst, src, int16_t(scalar), mask)"
_ARGUMENTS = {
    Unary: "<dtype, mode>(dst, src, mask)",
    Binary: "<dtype, mode>(dst, src0, src1, mask)",
    Shift: "<dtype, src1.dtype, mode>(dst, src0, src1, mask)",
    WithScalar: "<dtype, scalar.dtype, mode>(dst, src, scalar, mask)",
}


def _define(
    family: type[Lanewise],
    name: str,
    meaning: str,
    formula: LaneFormula,
    types: Types,
    **traits: Any,
) -> type[Lanewise]:
    call = name.removeprefix("bitwise_").title().replace("_", "") + _ARGUMENTS[family]
    return family.define(name, call, f"dst = {meaning}", formula=formula, types=types, **traits)


# fmt: off
ADD = _define(
    Binary, "add", "src0 + src1", operator.add, _NUMBERS, integer_rate="integer", can_merge=True
)
SUB = _define(Binary, "sub", "src0 - src1", operator.sub, _NUMBERS, integer_rate="integer")
MUL = _define(
    Binary, "mul", "src0 * src1", operator.mul, _types(f"{_PRODUCTS} bfloat16"),
    integer_rate="integer",
)
DIV = _define(
    Binary, "div", "src0 / src1", formulas.divide, _types(_PRODUCTS), rate="div",
    has_algorithms=True,
)
MAX = _define(Binary, "max", "max(src0, src1)", formulas.maximum, _NUMBERS, can_merge=True)
MIN = _define(Binary, "min", "min(src0, src1)", formulas.minimum, _NUMBERS, can_merge=True)
PRELU = _define(Binary, "prelu", "src0 * src1 if src0 < 0, else src0", formulas.leaky_relu, _FLOATS)
ABS_SUB = _define(
    Binary, "abs_sub", "|src0 - src1|", formulas.abs_sub, _types("half float32 int64")
)
MUL_ADD_DST = _define(
    Binary, "mul_add_dst", "src0 * src1 + dst", formulas.mul_add_dst,
    _types(f"{_PRODUCTS} bfloat16"), accumulates=True,
)
MUL_DST_ADD = _define(
    Binary, "mul_dst_add", "src0 * dst + src1", formulas.mul_dst_add,
    _types("half bfloat16 float32"), accumulates=True,
)
AND = _define(Binary, "bitwise_and", "src0 & src1", operator.and_, _types(_INTEGERS))
OR = _define(Binary, "bitwise_or", "src0 | src1", operator.or_, _types(_INTEGERS))
XOR = _define(Binary, "bitwise_xor", "src0 ^ src1", operator.xor, _types(_INTEGERS))
SHIFT_LEFT = _define(Shift, "shift_left", "src0 << src1", formulas.shift_left, _types(_INTEGERS))
SHIFT_RIGHT = _define(
    Shift, "shift_right", "src0 >> src1", formulas.shift_right, _types(_INTEGERS)
)

ADDS = _define(WithScalar, "adds", "src + scalar", operator.add, _NUMBERS, integer_rate="integer")
MULS = _define(
    WithScalar, "muls", "src * scalar", operator.mul, _types(_PRODUCTS), integer_rate="integer"
)
MAXS = _define(WithScalar, "maxs", "max(src, scalar)", formulas.maximum, _NUMBERS)
MINS = _define(WithScalar, "mins", "min(src, scalar)", formulas.minimum, _NUMBERS)
LEAKY_RELU = _define(
    WithScalar, "leaky_relu", "src * scalar if src < 0, else src", formulas.leaky_relu, _FLOATS
)
AXPY = _define(
    WithScalar, "axpy", "src * scalar + dst", formulas.axpy, _types("half float32 int64 uint64"),
    accumulates=True,
)
SHIFT_LEFTS = WithScalar.define(
    "shift_lefts", f"ShiftLefts{_BY_PLACES}", "dst = src << scalar",
    formula=formulas.shift_left, types=_types(_INTEGERS),
)
SHIFT_RIGHTS = WithScalar.define(
    "shift_rights", f"ShiftRights{_BY_PLACES}", "dst = src >> scalar",
    formula=formulas.shift_right, types=_types(_INTEGERS),
)

ABS = _define(Unary, "abs", "|src|", abs, _SIGNED, integer_rate="integer")
NEG = _define(Unary, "neg", "-src", operator.neg, _SIGNED, integer_rate="integer")
RELU = _define(Unary, "relu", "max(src, 0)", formulas.relu, _types("half int32 float32 int64"))
EXP, LN, LOG2, LOG10, SQRT = (
    _define(Unary, name, meaning, getattr(formulas, name), _FLOATS, rate="exp", has_algorithms=True)
    for name, meaning in (
        ("exp", "e ** src"), ("ln", "ln(src)"), ("log2", "log2(src)"), ("log10", "log10(src)"),
        ("sqrt", "sqrt(src)"),
    )
)
NOT = _define(Unary, "bitwise_not", "~src", formulas.invert, _types(f"{_INTEGERS} half float32"))
MOVE = _define(Unary, "move", "src", formulas.copy, _NUMBERS, can_merge=True, by_value=("mask",))

MOVE_ALL = Unmasked.define("move.all", "Move<dtype>(dst, src)", "dst = src", formula=formulas.copy)
DUPLICATE = FilledUnderMask.define(
    "duplicate", "Duplicate<dtype, mode>(dst, scalar, mask)", "dst = scalar",
    formula=formulas.copy, can_merge=True,
)
DUPLICATE_ALL = Filled.define(
    "duplicate.all", "Duplicate<dtype>(dst, scalar)", "dst = scalar", formula=formulas.copy
)
SELECT = Select.define(
    "select", "Select<dtype>(dst, src0, src1, mask)", "dst = src0 where the mask is on, else src1"
)
# fmt: on
