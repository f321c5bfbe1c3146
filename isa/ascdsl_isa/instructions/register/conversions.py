"""Casts between registers."""

from __future__ import annotations

import enum
from collections.abc import Sequence

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.vectors import (
    FLOAT_FORMATS,
    Vector,
    alternate,
    where,
    zeros,
)
from ascdsl_isa.instructions.register.base import (
    RegisterInstruction,
    masked,
    register,
)
from ascdsl_isa.instructions.register.lanewise import Lanewise
from ascdsl_isa.instructions.vector import casts
from ascdsl_isa.instructions.vector.rounding import RoundMode, clamped, convert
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


class SatMode(enum.IntEnum):
    """Whether a cast clamps what its result cannot hold. UNKNOWN clamps integers only."""

    UNKNOWN = -1
    NO_SAT = 0
    SAT = 1


@shared_operands
class Cast(RegisterInstruction):
    stays_in_blocks = True

    dtype: DType = constant(DType)
    from_dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()
    mask: str = register()
    layout_mode: RegLayout = constant(RegLayout, default=RegLayout.UNKNOWN)
    sat_mode: SatMode = constant(SatMode, default=SatMode.UNKNOWN)
    round_mode: RoundMode = constant(RoundMode, default=RoundMode.CAST_NONE)

    def pair(self) -> Pair:
        return self.from_dtype, self.dtype

    def work_rate(self) -> str:
        return casts.cast_rate(self.pair())

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if casts.MODES[target.arch][self.pair()] != casts.NONE:
            casts.check_mode(
                self.mnemonic, self.pair(), self.round_mode, casts.MODES[target.arch], target
            )
        ratio = self.bits // min(dtype.bits for dtype in self.pair())
        if ratio > 1 and not 0 <= self.layout_mode < ratio:
            layouts = " or ".join(RegLayout(place).name for place in range(ratio))
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic} from {self.from_dtype} to {self.dtype} needs a layout_mode of "
                f"{layouts}, but has {self.layout_mode.name}",
            )

    def places(self, dtype: DType) -> slice:
        """The elements of this type that take part."""
        ratio = self.bits // dtype.bits
        return slice(self.layout_mode if ratio > 1 else 0, None, ratio)

    def enabled(self, mask: Vector) -> Vector:
        return mask[:: self.from_dtype.sizeof()][self.places(self.from_dtype)] > 0

    def placed(self, elements: Vector) -> Vector:
        ratio = self.bits // self.dtype.bits
        parts = [zeros(elements.lanes, elements.dtype)] * ratio
        parts[self.places(self.dtype).start] = elements
        return alternate(*parts)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        source, to = self.pair()
        values = inputs[0].view(source)[self.places(source)]
        if to.floating and source.floating and self.sat_mode is SatMode.SAT:
            values = _saturated(values, to)
        # The manual's table shows half to int16 saturating in either mode.
        narrows = to.bits <= source.bits and self.pair() != (dtypes.half, dtypes.int16)
        wraps = self.sat_mode is SatMode.NO_SAT and narrows
        converted = convert(values, to, self.round_mode, saturate=not wraps)
        return [self.placed(masked(converted, on))]


def _saturated(values: Vector, to: DType) -> Vector:
    """Only a cast to a type of a smaller range saturates."""
    largest = FLOAT_FORMATS[to][-1]
    if largest > FLOAT_FORMATS[values.dtype][-1]:
        return values
    wide = values.astype(dtypes.float32)
    return clamped(where(wide.is_nan(), 0, wide), -largest, largest)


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
        "float32>int32 float32>int64 int64>int32 int64>float32"
    ),
)
# fmt: on
