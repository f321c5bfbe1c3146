"""Casts, and the operations that end in one."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import captured, choice, scalar
from ascdsl_isa.instructions.definition.passes import Number, Passes
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.vectors import Vector, where
from ascdsl_isa.instructions.scalar_unit import DEQ_SCALE_IS_SET
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.elementwise import UNARY_PARAMS, Binary, Unary
from ascdsl_isa.instructions.vector.forms import Lanewise
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.instructions.vector.masks import VectorSetting
from ascdsl_isa.instructions.vector.rounding import RoundMode, convert
from ascdsl_isa.instructions.vector.saturation import SatMode, Saturating, convert_in_mode
from ascdsl_isa.instructions.vector.types import Pair, Types, describe, pairs
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import DType, half, int32
from ascdsl_isa.machine.target import Target

NONE = (RoundMode.CAST_NONE,)
DIRECTED = tuple(RoundMode)[1:6]
"""RINT, FLOOR, CEIL, ROUND and TRUNC."""

_WIDENING = (
    "int4>half int8>half uint8>half int16>float32 half>float32 bfloat16>float32 "
    "int32>int16 int32>int64 int64>int32"
)
_ROUNDING = (
    "half>int16 half>int32 bfloat16>int32 float32>int16 float32>bfloat16 float32>int32 float32 "
    "float32>int64 int64>float32"
)
_EITHER = "int16>half half>int4 half>int8 half>uint8 int32>float32"
_ANY = "float32>half int32>half"
_NEW_WIDENING = (
    "int4>int16 int4>bfloat16 int8>int16 int8>int32 uint8>uint16 uint8>uint32 fp4_e2m1>bfloat16 "
    "fp4_e1m2>bfloat16 fp8_e5m2>float32 fp8_e4m3fn>float32 int16>int4 int16>uint8 int16>int32 "
    "int16>uint32 uint16>uint8 uint16>uint32 int32>uint8 int32>uint16 uint32>uint8 uint32>int16 "
    "uint32>uint16 hifloat8>half hifloat8>float32"
)
_NEW_ROUNDING = "half>bfloat16 bfloat16>half bfloat16>fp4_e2m1 bfloat16>fp4_e1m2"
_TO_FP8 = "float32>fp8_e5m2 float32>fp8_e4m3fn"


def mode_table(*rows: tuple[str, Sequence[RoundMode]]) -> dict[Pair, Sequence[RoundMode]]:
    return {pair: modes for text, modes in rows for pair in pairs(text)}


_SHARED = (_WIDENING, NONE), (_ROUNDING, DIRECTED), (_ANY, tuple(RoundMode))
MODES = {
    2201: mode_table(*_SHARED, (_EITHER, NONE + DIRECTED)),
    3510: mode_table(
        *_SHARED,
        (_EITHER, NONE + DIRECTED),
        (_NEW_ROUNDING, DIRECTED),
        (_NEW_WIDENING, NONE),
        (_TO_FP8, [RoundMode.CAST_RINT]),
    ),
}
"""The rounding modes of each cast on each target."""
REGISTER_MODES = MODES[3510] | mode_table((_EITHER, DIRECTED), ("fp8_e8m0>bfloat16", NONE))


@instruction("set_deq_scale", "SetDeqScale(half(scale))")
class SetDeqScale(VectorSetting):
    """Sets the half by which conversions from int32 to half multiply."""

    scale: float = scalar()

    def changes(self, target: Target) -> Mapping[State, int]:
        with np.errstate(over="ignore"):
            pattern = int(np.float16(self.scale).view(np.uint16))
        return {State.DEQ_SCALE: DEQ_SCALE_IS_SET | pattern}


@shared_operands
class _Dequantising(Lanewise):
    deq_scale: int = captured(State.DEQ_SCALE)

    def check(self, target: Target) -> None:
        super().check(target)
        if self.pair() == (int32, half) and not self.deq_scale:
            raise Fault(
                Kind.UNINITIALIZED,
                f"{self.mnemonic} from int32 to half multiplies by a scale that this kernel has "
                "not set; call set_deq_scale(1.0) first",
            )


def _dequantised(values: Vector, scale: Vector) -> Vector:
    """`scale` holds the bits of a half."""
    factor = scale.astype(dtypes.uint16).view(half).astype(dtypes.float64)
    return formulas.canonical((values.astype(dtypes.float64) * factor).astype(half))


def cast_rate(pair: Pair) -> str:
    return "cast" if pair[0].floating == pair[1].floating else "cast_integer"


@shared_operands
class Cast(Saturating, _Dequantising, Unary):
    counted_call = "dst, src, round_mode, count"
    strided_call = f"dst, src, round_mode, $mask, repeat_times, {UNARY_PARAMS}"
    preset_types = "dst.dtype, src.dtype"

    round_mode: RoundMode = choice(RoundMode)

    def work_rate(self) -> str:
        return cast_rate(self.pair())

    def check(self, target: Target) -> None:
        check_mode(self.mnemonic, self.pair(), self.round_mode, MODES[target.arch], target)
        lanes = self.lanes
        if (
            min(dtype.bits for dtype in self.pair()) == 4
            and lanes.count != 2 * lanes.grouped(2).count
        ):
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: 4-bit elements come two to a byte, but the count or mask "
                "splits a pair; make it even",
            )
        super().check(target)

    def build(self, dst: Region, reads: Sequence[Region], target: Target, passes: Passes) -> None:
        if self.pair() == (int32, half):
            passes.lanewise(_dequantised, [dst], *reads, Number(self.deq_scale))
        else:
            saturation = self.saturation(dst.dtype, SatMode.SAT)
            passes.lanewise(convert_in_mode, [dst], *reads, dst.dtype, self.round_mode, saturation)


def check_mode(
    mnemonic: str,
    pair: Pair,
    mode: RoundMode,
    table: Mapping[Pair, Sequence[RoundMode]],
    target: Target,
) -> None:
    if mode not in table[pair]:
        listed = ", ".join(each.name for each in table[pair])
        raise Fault(
            Kind.TYPE,
            f"{target.name} has no {mnemonic} of {describe(pair)} as {mode.name}; use {listed}",
        )


@shared_operands
class BinaryThenCast(Binary):
    """The formula is exact, and its result is rounded to even once."""

    rate = "cast"
    preset_types = "dst.dtype, src0.dtype"

    def build(self, dst: Region, reads: Sequence[Region], target: Target, passes: Passes) -> None:
        keeps_nan = target.arch != 2201
        passes.lanewise(_then_cast, [dst], type(self).formula, dst.dtype, keeps_nan, *reads)


def _then_cast(formula: LaneFormula, to: DType, keeps_nan: bool, *sources: Vector) -> Vector:
    exact = dtypes.float64 if sources[0].dtype.floating else dtypes.int64
    result = formula(*(each.astype(exact) for each in sources))
    result = result if keeps_nan else where(result.is_nan(), 0, result)
    return convert(result, to, RoundMode.CAST_RINT)


@shared_operands
class AddDeqRelu(_Dequantising, Binary):
    rate = "cast_integer"
    preset_types = ""

    def build(self, dst: Region, reads: Sequence[Region], target: Target, passes: Passes) -> None:
        passes.lanewise(_add_deq_relu, [dst], *reads, Number(self.deq_scale))


def _add_deq_relu(src0: Vector, src1: Vector, scale: Vector) -> Vector:
    return formulas.relu(_dequantised(src0 + src1, scale))


_CASTS = Types(
    f"{_WIDENING} {_ROUNDING} {_EITHER} {_ANY}", f"{_NEW_WIDENING} {_NEW_ROUNDING} {_TO_FP8}"
)
_NARROWING = Types("half>int8 int16>int8 float32>half", counted="int64>float32 int64>int32")

# fmt: off
CAST = Cast.define("cast", "Cast", "dst = src, rounded. Integer results saturate.", _CASTS)
ADD_RELU_CAST = BinaryThenCast.define(
    "add_relu_cast", "AddReluCast", "dst = cast(max(src0 + src1, 0))", _NARROWING,
    formula=formulas.add_relu,
)
SUB_RELU_CAST = BinaryThenCast.define(
    "sub_relu_cast", "SubReluCast", "dst = cast(max(src0 - src1, 0))", _NARROWING,
    formula=formulas.sub_relu,
)
MUL_CAST = BinaryThenCast.define(
    "mul_cast", "MulCast", "dst = cast(src0 * src1)",
    Types("half>int8 half>uint8", counted="int64>float32 int64>int32"), formula=operator.mul,
)
ADD_DEQ_RELU = AddDeqRelu.define(
    "add_deq_relu", "AddDeqRelu", "dst = max((src0 + src1) * scale, 0), with set_deq_scale's scale",
    Types("int32>half"),
)
# fmt: on
