"""Arithmetic, fused and logic operations."""

from __future__ import annotations

import operator

from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.elementwise import (
    Binary,
    Shift,
    Ternary,
    TernaryWithScalar,
    Unary,
    WithScalar,
)
from ascdsl_isa.instructions.vector.types import Types

_SIGNED, _FLOAT = "int16 half int32 float32", "half float32"
_B8, _B64 = "int8 uint8", "int64 uint64"

FLOATS = Types(_FLOAT)
_SUMS = Types(_SIGNED, "uint16 uint32 bfloat16", f"{_B8} {_B64}")
_SCALAR_SUMS = Types(_SIGNED, "bfloat16", f"{_B8} {_B64}")
_RECTIFIED = Types("int16 half float32", counted=_B64)
_LOGIC = Types("int16 uint16", "int32 uint32", f"{_B8} {_B64}")
_SHIFTS = Types("int16 uint16 int32 uint32", counted=f"{_B8} {_B64}")
_NEW_FLOATS = Types("", _FLOAT)
_NEW_LOGIC = Types("", "int16 uint16", _B64)
_TWO_TYPES = "dst.dtype, src0.dtype"

# fmt: off
ADD = Binary.define(
    "add", "Add", "dst = src0 + src1", _SUMS,
    formula=operator.add, integer_rate="integer", carries=True,
)
SUB = Binary.define(
    "sub", "Sub", "dst = src0 - src1", _SUMS,
    formula=operator.sub, integer_rate="integer", carries=True,
)
MUL = Binary.define(
    "mul", "Mul", "dst = src0 * src1", Types(_SIGNED, "uint16 uint32 bfloat16", _B64),
    formula=operator.mul, integer_rate="integer", carries=True,
)
DIV = Binary.define(
    "div", "Div", "dst = src0 / src1", Types(_FLOAT, "int16 uint16 int32 uint32", _B64),
    formula=formulas.divide, rate="div",
)
MAX = Binary.define(
    "max", "Max", "dst = max(src0, src1)", _SUMS, formula=formulas.maximum, carries=True
)
MIN = Binary.define(
    "min", "Min", "dst = min(src0, src1)", _SUMS, formula=formulas.minimum, carries=True
)

ADDS = WithScalar.define(
    "adds", "Adds", "dst = src + scalar", _SCALAR_SUMS, formula=operator.add, integer_rate="integer"
)
SUBS = WithScalar.define(
    "subs", "Subs", "dst = src - scalar", Types("", f"{_SIGNED} bfloat16", _B64),
    formula=operator.sub, integer_rate="integer",
)
MULS = WithScalar.define(
    "muls", "Muls", "dst = src * scalar", Types(_SIGNED, "bfloat16", _B64),
    formula=operator.mul, integer_rate="integer",
)
DIVS = WithScalar.define(
    "divs", "Divs", "dst = src / scalar", Types("", _FLOAT, _B64),
    formula=formulas.divide, rate="div",
)
MAXS = WithScalar.define(
    "maxs", "Maxs", "dst = max(src, scalar)", _SCALAR_SUMS, formula=formulas.maximum
)
MINS = WithScalar.define(
    "mins", "Mins", "dst = min(src, scalar)", _SCALAR_SUMS, formula=formulas.minimum
)
LEAKY_RELU = WithScalar.define(
    "leaky_relu", "LeakyRelu", "dst = src * scalar where src < 0, and src elsewhere", FLOATS,
    formula=formulas.leaky_relu,
)

ABS = Unary.define(
    "abs", "Abs", "dst = |src|", Types(_FLOAT, "int16 int32", "int8 int64"),
    formula=abs, integer_rate="integer",
)
NEG = Unary.define(
    "neg", "Neg", "dst = -src", Types("", f"{_SIGNED} int8 int64"),
    formula=operator.neg, integer_rate="integer", strided_call=None,
)
RELU = Unary.define(
    "relu", "Relu", "dst = max(src, 0)", Types("half int32 float32", counted="int64"),
    formula=formulas.relu,
)
EXP = Unary.define("exp", "Exp", "dst = e ** src", FLOATS, formula=formulas.exp, rate="exp")
LN = Unary.define("ln", "Ln", "dst = ln(src)", FLOATS, formula=formulas.ln, rate="exp")
SQRT = Unary.define("sqrt", "Sqrt", "dst = sqrt(src)", FLOATS, formula=formulas.sqrt, rate="exp")
RSQRT = Unary.define("rsqrt", "Rsqrt", "dst = 1 / sqrt(src)", FLOATS, formula=formulas.rsqrt)
RECIPROCAL = Unary.define(
    "reciprocal", "Reciprocal", "dst = 1 / src", Types(_FLOAT, counted=_B64),
    formula=formulas.reciprocal,
)

ADD_RELU = Binary.define(
    "add_relu", "AddRelu", "dst = max(src0 + src1, 0)", _RECTIFIED,
    formula=formulas.add_relu, carries=True,
)
SUB_RELU = Binary.define(
    "sub_relu", "SubRelu", "dst = max(src0 - src1, 0)", _RECTIFIED,
    formula=formulas.sub_relu, carries=True,
)
ABS_SUB = Binary.define(
    "abs_sub", "AbsSub", "dst = |src0 - src1|", _NEW_FLOATS,
    formula=formulas.abs_sub, strided_call=None,
)
EXP_SUB = Binary.define(
    "exp_sub", "ExpSub", "dst = e ** (src0 - src1)", Types("", "float32 half>float32"),
    formula=formulas.exp_sub, rate="exp", strided_call=None,
)
PRELU = Binary.define(
    "prelu", "Prelu", "dst = src0 * src1 where src0 < 0, and src0 elsewhere", _NEW_FLOATS,
    formula=formulas.leaky_relu, strided_call=None,
)
AXPY = TernaryWithScalar.define(
    "axpy", "Axpy", "dst += src * scalar", Types(f"{_FLOAT} half>float32", "bfloat16", _B64),
    formula=formulas.axpy, preset_types="dst.dtype, src.dtype",
)
MUL_ADD_DST = Ternary.define(
    "mul_add_dst", "MulAddDst", "dst += src0 * src1", Types(f"{_FLOAT} half>float32", "", _B64),
    formula=formulas.mul_add_dst, rate="mul_add_dst", preset_types=_TWO_TYPES,
)
FUSED_MUL_ADD = Ternary.define(
    "fused_mul_add", "FusedMulAdd", "dst = src0 * dst + src1", Types(_FLOAT, "bfloat16", _B64),
    formula=formulas.mul_dst_add,
)
FUSED_MUL_ADD_RELU = Ternary.define(
    "fused_mul_add_relu", "MulAddRelu", "dst = max(src0 * dst + src1, 0)", Types(_FLOAT, "", _B64),
    formula=formulas.mul_dst_add_relu,
)

AND = Binary.define("bitwise_and", "And", "dst = src0 & src1", _LOGIC, formula=operator.and_)
OR = Binary.define("bitwise_or", "Or", "dst = src0 | src1", _LOGIC, formula=operator.or_)
NOT = Unary.define(
    "bitwise_not", "Not", "dst = ~src",
    Types("int16 uint16", "half int32 uint32 float32", f"{_B8} {_B64}"), formula=formulas.invert,
)
ANDS = WithScalar.define("ands", "Ands", "dst = src & scalar", _NEW_LOGIC, formula=operator.and_)
ORS = WithScalar.define("ors", "Ors", "dst = src | scalar", _NEW_LOGIC, formula=operator.or_)
SHIFT_LEFT = Shift.define(
    "shift_left", "ShiftLeft", "dst = src << scalar. A signed element keeps its sign.", _SHIFTS,
    formula=formulas.shift_left,
)
SHIFT_RIGHT = Shift.define(
    "shift_right", "ShiftRight", "dst = src >> scalar", _SHIFTS, formula=formulas.shift_right
)
# fmt: on
