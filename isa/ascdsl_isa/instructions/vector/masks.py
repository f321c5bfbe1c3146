"""The instructions that set the vector mask. The scalar unit carries them out."""

from __future__ import annotations

import enum
from collections.abc import Mapping

from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import bits, constant, number
from ascdsl_isa.instructions.definition.settings import MASK_CHOSEN, MASK_COUNTER, MASK_NORMAL
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.instructions.vector.base import MAX_COUNT
from ascdsl_isa.instructions.vector.forms import mask_state
from ascdsl_isa.instructions.vector.lanes import first_bits
from ascdsl_isa.machine.core import State, Unit
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import REPEAT_BYTES
from ascdsl_isa.machine.target import Target


class MaskMode(enum.IntEnum):
    """What the vector mask holds: the lanes of each repeat, or a total count of elements."""

    NORMAL = 0
    COUNTER = 1


class VectorSetting(OnScalarUnit):
    def units(self, target: Target) -> frozenset[Unit]:
        return frozenset([Unit.AIV])


@instruction("set_mask_norm", "SetMaskNorm()")
class SetMaskNorm(VectorSetting):
    """From here on, the mask chooses the lanes of each repeat."""

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.MASK_MODE: MASK_NORMAL}


@instruction("set_mask_count", "SetMaskCount()")
class SetMaskCount(VectorSetting):
    """From here on, the mask counts elements, and repeat_times is ignored."""

    def changes(self, target: Target) -> Mapping[State, int]:
        return {State.MASK_MODE: MASK_COUNTER}


@instruction("reset_mask", "ResetMask()")
class ResetMask(VectorSetting):
    """Enables every lane. The mode stays as it is."""

    def changes(self, target: Target) -> Mapping[State, int]:
        return mask_state(first_bits(128))


def _chosen(mask: int, dtype: DType) -> dict[State, int]:
    """A mask that the kernel asked for, and so should not leave to the next unless it is full."""
    every_lane = first_bits(min(REPEAT_BYTES // dtype.sizeof(), 128))
    return mask_state(mask) | (
        {} if mask & every_lane == every_lane else {State.MASK_SET: MASK_CHOSEN}
    )


@instruction("set_vector_mask", "SetVectorMask<dtype, mode>(length)")
class SetVectorMask(VectorSetting):
    """Enables the first lanes of each repeat, or sets the count. It does not set the mode."""

    dtype: DType = constant(DType)
    mode: MaskMode = constant(MaskMode, default=MaskMode.NORMAL)
    length: int = number(0, MAX_COUNT, "elements")

    def changes(self, target: Target) -> Mapping[State, int]:
        if self.mode is MaskMode.COUNTER:
            return _chosen(self.length, self.dtype)
        return _chosen(
            first_bits(min(self.length, REPEAT_BYTES // self.dtype.sizeof())), self.dtype
        )


@instruction("set_vector_mask.bits", "SetVectorMask<dtype, mode>(mask_high, mask_low)")
class SetVectorMaskBits(VectorSetting):
    """Enables the lanes whose bits are set. In counter mode, `mask_low` is the count."""

    dtype: DType = constant(DType)
    mode: MaskMode = constant(MaskMode, default=MaskMode.NORMAL)
    mask_high: int = bits()
    mask_low: int = bits()

    def changes(self, target: Target) -> Mapping[State, int]:
        return _chosen(self.mask_high << 64 | self.mask_low, self.dtype)
