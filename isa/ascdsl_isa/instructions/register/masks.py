"""The instructions that make masks."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import ClassVar

from ascdsl_isa.instructions.definition import vectors
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, number, value
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    unsigned,
    where,
)
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    RegisterInstruction,
    lane_numbers,
    mask_register,
    masked,
    register,
)
from ascdsl_isa.instructions.register.lanewise import Lanewise
from ascdsl_isa.instructions.vector.comparisons import CMPMODE
from ascdsl_isa.instructions.vector.formulas import LaneFormula
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

NEEDS_NO_DATA = "mask"
"""The rate of the instructions whose result is known if their inputs are."""


class MaskPattern(enum.IntEnum):
    """Every lane, the first n (VLn), every third or fourth, the first half or quarter, or none."""

    ALL = 0
    VL1 = 1
    VL2 = 2
    VL3 = 3
    VL4 = 4
    VL8 = 5
    VL16 = 6
    VL32 = 7
    VL64 = 8
    VL128 = 9
    M3 = 10
    M4 = 11
    H = 12
    Q = 13
    ALLF = 15

    def enables(self, lane: int, count: int) -> bool:
        if self.name.startswith("VL"):
            return lane < int(self.name[2:])
        if self.name.startswith("M"):
            return lane % int(self.name[1:]) == 0
        return lane < {"ALL": count, "H": count // 2, "Q": count // 4, "ALLF": 0}[self.name]


@shared_operands
class _Made(RegisterInstruction):
    """In C++ the call returns `dst`."""

    rate = NEEDS_NO_DATA
    masks = ("dst",)

    dtype: DType = constant(DType)
    dst: str = register()


@shared_operands
class CreateMask(_Made):
    pattern: MaskPattern = constant(MaskPattern, default=MaskPattern.ALL)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        count = REGISTER_BYTES // self.dtype.sizeof()
        lanes = [self.pattern.enables(lane, count) for lane in range(count)]
        return [vectors.constant(lanes, unsigned(self.dtype.bits))]


@shared_operands
class UpdateMask(_Made):
    count: int = number(0, (1 << 32) - 1, "elements")

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        size, count = (
            self.dtype.sizeof(),
            where(inputs[0] < REGISTER_BYTES, inputs[0], REGISTER_BYTES),
        )
        return [mask_register(lane_numbers(size) < count.astype(dtypes.int32), size)]


@shared_operands
class _Comparing(Lanewise):
    types = Types("", "int8 uint8 int16 uint16 half bfloat16 int32 uint32 float32 int64 uint64")
    masks = ("dst", "mask")

    cmp_mode: CMPMODE = constant(CMPMODE, default=CMPMODE.EQ)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        holds = self.cmp_mode.holds(*self.elements(inputs))
        return [masked(mask_register(holds, self.dtype.sizeof()), on)]


@shared_operands
class Compare(_Comparing):
    src0: str = register()
    src1: str = register()
    mask: str = register()


@shared_operands
class CompareScalar(_Comparing):
    src: str = register()
    scalar: None = value()
    mask: str = register()


@shared_operands
class _MaskLogic(RegisterInstruction):
    formula: ClassVar[LaneFormula]
    stays_in_blocks = True
    rate = NEEDS_NO_DATA
    masks = ("dst", "src", "src0", "src1", "mask")
    dtype = dtypes.uint8

    dst: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(type(self).formula(*inputs) & 1, on)]


@shared_operands
class OfOneMask(_MaskLogic):
    src: str = register()
    mask: str = register()


@shared_operands
class OfTwoMasks(_MaskLogic):
    src0: str = register()
    src1: str = register()
    mask: str = register()


# fmt: off
CREATE_MASK = CreateMask.define(
    "create_mask", "CreateMask<dtype, pattern>()", "dst = a fixed pattern of lanes"
)
UPDATE_MASK = UpdateMask.define(
    "update_mask", "UpdateMask<dtype>(count)", "dst = the first `count` lanes"
)
COMPARE = Compare.define(
    "compare", "Compare<dtype, cmp_mode>(dst, src0, src1, mask)",
    "dst = the enabled lanes in which src0 and src1 are so related",
)
COMPARES = CompareScalar.define(
    "compares", "Compares<dtype, cmp_mode>(dst, src, scalar, mask)",
    "dst = the enabled lanes in which src and scalar are so related",
)
AND, OR, XOR = (
    OfTwoMasks.define(
        f"bitwise_{name.lower()}.mask", f"{name}(dst, src0, src1, mask)",
        f"dst = src0 {name.lower()} src1, where the mask is on", formula=formula,
    )
    for name, formula in (("And", operator.and_), ("Or", operator.or_), ("Xor", operator.xor))
)
NOT = OfOneMask.define(
    "bitwise_not.mask", "Not(dst, src, mask)", "dst = not src, where the mask is on",
    formula=operator.invert,
)
# fmt: on
