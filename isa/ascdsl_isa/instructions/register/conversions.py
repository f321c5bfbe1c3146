"""Casts between registers."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, value
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    alternate,
    unsigned,
    zeros,
)
from ascdsl_isa.instructions.register.base import (
    RegisterInstruction,
    masked,
    register,
)
from ascdsl_isa.instructions.register.lanewise import Binary, Lanewise
from ascdsl_isa.instructions.vector import casts, formulas
from ascdsl_isa.instructions.vector.rounding import RoundMode, convert
from ascdsl_isa.instructions.vector.saturation import SatMode, Saturating, convert_in_mode
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target


@shared_operands
class Truncate(Lanewise):
    rate = "cast_integer"

    src: str = register()
    mask: str = register()
    round_mode: RoundMode = constant(RoundMode)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        table = {self.pair(): casts.DIRECTED}
        casts.check_mode(self.mnemonic, self.pair(), self.round_mode, table, target)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(convert(inputs[0].view(self.dtype), self.dtype, self.round_mode), on)]


class RegLayout(enum.IntEnum):
    """Which narrow element, of those that share a wide one's bytes, a cast reads or writes."""

    UNKNOWN = -1
    ZERO = 0
    ONE = 1
    TWO = 2
    THREE = 3


class ChangesWidth(RegisterInstruction):
    """Each lane has a wide element, and one of the narrow ones that share its bytes."""

    stays_in_blocks = True
    from_dtype: DType
    layout_mode: RegLayout

    def pair(self) -> Pair:
        return self.from_dtype, self.dtype

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        ratio = self.bits // min(dtype.bits for dtype in self.pair())
        if ratio > 1 and not 0 <= self.layout_mode < ratio:
            layouts = " or ".join(RegLayout(place).name for place in range(ratio))
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic} from {self.from_dtype} to {self.dtype} needs a layout_mode of "
                f"{layouts}, but has {self.layout_mode.name}",
            )

    def enabled(self, mask: Vector) -> Vector:
        return self._parts(mask, self.from_dtype)[:: self._part_bytes(self.from_dtype)] > 0

    def taken(self, held: Vector) -> Vector:
        """The elements of a source that take part."""
        return self._parts(held, self.from_dtype).view(self.from_dtype)

    def placed(self, elements: Vector, on: Vector) -> Vector:
        parts = masked(elements.view(unsigned(8 * self._part_bytes(self.dtype))), on)
        lanes = [zeros(parts.lanes, parts.dtype)] * (self.bits // self.dtype.bits)
        lanes[self.layout_mode if len(lanes) > 1 else 0] = parts
        return alternate(*lanes)

    def _part_bytes(self, dtype: DType) -> int:
        """What one lane holds of this type. Where a type has 4 bits, that is two elements."""
        return dtype.bytes(2 if any(each.bits == 4 for each in self.pair()) else 1)

    def _parts(self, held: Vector, dtype: DType) -> Vector:
        ratio = self.bits // dtype.bits
        places = np.arange(held.lanes).reshape(-1, ratio, self._part_bytes(dtype))
        return held[places[:, self.layout_mode].ravel()] if ratio > 1 else held


@shared_operands
class Cast(Saturating, ChangesWidth):
    dtype: DType = constant(DType)
    from_dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()
    mask: str = register()
    layout_mode: RegLayout = constant(RegLayout, default=RegLayout.UNKNOWN)
    sat_mode: SatMode = constant(SatMode, default=SatMode.UNKNOWN)
    round_mode: RoundMode = constant(RoundMode, default=RoundMode.CAST_NONE)

    def work_rate(self) -> str:
        return casts.cast_rate(self.pair())

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        modes = casts.REGISTER_MODES
        if modes[self.pair()] != casts.NONE:
            casts.check_mode(self.mnemonic, self.pair(), self.round_mode, modes, target)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        saturation = self.saturation(self.dtype, self.sat_mode)
        converted = convert_in_mode(self.taken(inputs[0]), self.dtype, self.round_mode, saturation)
        return [self.placed(converted, on)]


@shared_operands
class ExpSub(ChangesWidth, Binary):
    from_dtype: DType = constant(DType, default=dtypes.float32)
    layout_mode: RegLayout = constant(RegLayout, default=RegLayout.ZERO)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        sides = (self.taken(each).astype(self.dtype) for each in inputs)
        return [masked(formulas.evaluated(formulas.exp_sub, *sides), on)]


@shared_operands
class MulsCast(ChangesWidth):
    rate = "cast"

    dtype: DType = constant(DType)
    from_dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()
    scalar: None = value()
    mask: str = register()
    layout_mode: RegLayout = constant(RegLayout, default=RegLayout.ZERO)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        product = self.taken(inputs[0]) * formulas.as_element(inputs[1], self.from_dtype)
        return [self.placed(convert(product, self.dtype, RoundMode.CAST_ROUND), on)]


# fmt: off
TRUNCATE = Truncate.define(
    "truncate", "Truncate<dtype, round_mode>(dst, src, mask)",
    "dst = src, rounded to a whole number", types=Types("", "half bfloat16 float32"),
)
CAST = Cast.define(
    "cast",
    "Cast<dtype, from_dtype, Reg::CastTrait{layout_mode, sat_mode, "
    "mrgMode=Reg::MaskMergeMode::ZEROING, round_mode}>(dst, src, mask)",
    "dst = src, converted. The mask applies to the elements of src.",
    types=Types(
        "",
        "int8>int16 int8>half int8>int32 uint8>uint16 uint8>half uint8>uint32 fp8_e5m2>float32 "
        "fp8_e4m3fn>float32 int16>uint8 int16>half int16>int32 int16>uint32 int16>float32 "
        "uint16>uint8 uint16>uint32 half>int8 half>uint8 half>int16 half>bfloat16 half>int32 "
        "half>float32 bfloat16>half bfloat16>int32 bfloat16>float32 int32>uint8 int32>int16 "
        "int32>uint16 int32>float32 int32>int64 uint32>uint8 uint32>int16 uint32>uint16 "
        "float32>fp8_e5m2 float32>fp8_e4m3fn float32>int16 float32>half float32>bfloat16 "
        "float32>int32 float32>int64 int64>int32 int64>float32 int4>int16 int4>half "
        "int4>bfloat16 int16>int4 half>int4 fp4_e2m1>bfloat16 fp4_e1m2>bfloat16 "
        "bfloat16>fp4_e2m1 bfloat16>fp4_e1m2 hifloat8>half hifloat8>float32 fp8_e8m0>bfloat16"
    ),
)
EXP_SUB = ExpSub.define(
    "exp_sub", "ExpSub<dtype, from_dtype, layout_mode, mode>(dst, src0, src1, mask)",
    "dst = e ** (src0 - src1)", types=Types("", "float32 half>float32"), rate="exp",
)
MULS_CAST = MulsCast.define(
    "muls_cast", "MulsCast<dtype, from_dtype, scalar.dtype, layout_mode>(dst, src, scalar, mask)",
    "dst = src * scalar, as a half. A tie rounds away from zero.", types=Types("", "float32>half"),
)
# fmt: on
