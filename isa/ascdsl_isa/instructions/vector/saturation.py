"""How the casts of dav-3510 saturate, and the bits of its register CTRL that decide it."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import captured, constant, number
from ascdsl_isa.instructions.definition.vectors import FLOAT_FORMATS, Vector, where
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.instructions.vector.rounding import RoundMode, clamped, convert
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

CTRL_AT_START = 1 << 60 | 1 << 48 | 1 << 3
"""The vendor's default, in the INF/NAN mode that bit 48 turns on."""
CTRL_STATES = {48: State.HALF_SATURATES, 59: State.CAST_WRAPS, 60: State.CAST_BY_TRAIT}
"""Each of these states is 1 if its bit differs from CTRL_AT_START."""
_WRITABLE_BITS = {6, 7, 8, 9, 10, 45, 50, 53, *CTRL_STATES}


def ctrl_from(settings: Any) -> int:
    """The register, from what a core holds for each State."""
    return CTRL_AT_START ^ sum(int(settings[each]) << bit for bit, each in CTRL_STATES.items())


class SatMode(enum.IntEnum):
    """Whether a cast clamps what its result cannot hold. UNKNOWN clamps integers only."""

    UNKNOWN = -1
    NO_SAT = 0
    SAT = 1


@instruction("set_ctrl_spr", "SetCtrlSpr<start_bit, end_bit>(value)")
class SetCtrlSpr(OnScalarUnit):
    """Sets some bits of the register CTRL. Only bits 48, 59 and 60 may change.

    While bit 60 is 1, which is its default, a cast ignores the sat_mode of its trait: floats
    saturate if bit 48 is 0, and integers saturate unless bit 59 is 1. dav-2201 has only bit 48.
    """

    start_bit: int = constant(int)
    end_bit: int = constant(int)
    value: int = number(0, 31)

    def check_form(self, target: Target) -> None:
        writable = _WRITABLE_BITS if target.arch == 3510 else {48}
        if not (self._bits() and writable.issuperset(self._bits())):
            raise Fault(
                Kind.RANGE,
                f"set_ctrl_spr cannot set bits {self.start_bit} to {self.end_bit}; on "
                f"{target.name} it can set {', '.join(map(str, sorted(writable)))}",
            )

    def check(self, target: Target) -> None:
        if self.value >> len(self._bits()):
            raise Fault(
                Kind.RANGE, f"set_ctrl_spr: {self.value} does not fit in {len(self._bits())} bits"
            )
        for bit in self._bits():
            if bit not in CTRL_STATES and self._differs(bit):
                raise Fault(
                    Kind.TYPE,
                    f"ascdsl models bit {bit} of CTRL only as {CTRL_AT_START >> bit & 1}; "
                    "set_ctrl_spr may change bits 48, 59 and 60",
                )

    def changes(self, target: Target) -> Mapping[State, int]:
        return {CTRL_STATES[at]: self._differs(at) for at in self._bits() if at in CTRL_STATES}

    def _bits(self) -> range:
        return range(self.start_bit, self.end_bit + 1)

    def _differs(self, bit: int) -> int:
        return (self.value << self.start_bit ^ CTRL_AT_START) >> bit & 1


@shared_operands
class OnHalves(Instruction):
    """Arithmetic whose 16-bit floats would saturate if bit 48 of CTRL were 0."""

    half_saturates: int = captured(State.HALF_SATURATES)

    def check_saturation(self, result: DType) -> None:
        if self.half_saturates and result.floating and result.bits == 16:
            raise Fault(
                Kind.TYPE,
                f"ascdsl does not model {self.mnemonic} of {result} while bit 48 of CTRL is 0, "
                "which makes it saturate; call set_ctrl_spr(48, 48, 1) first",
            )


@shared_operands
class Saturating(OnHalves):
    """A cast that obeys CTRL."""

    cast_by_trait: int = captured(State.CAST_BY_TRAIT)
    cast_wraps: int = captured(State.CAST_WRAPS)

    def check_saturation(self, result: DType) -> None:
        """It is modelled in every mode."""

    def saturation(self, to: DType, of_trait: SatMode) -> SatMode:
        if self.cast_by_trait:
            return of_trait
        saturates = self.half_saturates if to.floating else not self.cast_wraps
        return SatMode.SAT if saturates else SatMode.NO_SAT


def convert_in_mode(values: Vector, to: DType, mode: RoundMode, saturation: SatMode) -> Vector:
    source = values.dtype
    if to.floating and source.floating and saturation is SatMode.SAT:
        values = _saturated(values, to)
    # The manual's table shows half to int16 saturating in either mode.
    narrows = to.bits <= source.bits and (source, to) != (dtypes.half, dtypes.int16)
    return convert(values, to, mode, saturate=not (saturation is SatMode.NO_SAT and narrows))


def _saturated(values: Vector, to: DType) -> Vector:
    """Only a cast to a type of a smaller range saturates."""
    if to not in FLOAT_FORMATS or values.dtype not in FLOAT_FORMATS:
        return values
    largest = FLOAT_FORMATS[to][-1]
    if largest >= FLOAT_FORMATS[values.dtype][-1]:
        return values
    wide = values.astype(dtypes.float32)
    return clamped(where(wide.is_nan(), 0, wide), -largest, largest)
