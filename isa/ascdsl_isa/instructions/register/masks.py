"""The instructions that make masks."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition import vectors
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, number, value
from ascdsl_isa.instructions.definition.vectors import (
    BIT,
    Vector,
    alternate,
    join,
    unsigned,
    where,
    zeros,
)
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    UP_TO_WORDS,
    RegisterInstruction,
    de_interleave,
    interleave,
    lane_numbers,
    mask_register,
    masked,
    register,
)
from ascdsl_isa.instructions.register.lanewise import Lanewise
from ascdsl_isa.instructions.register.shuffles import HighLowPart, TwoByTwo
from ascdsl_isa.instructions.vector.comparisons import CMPMODE
from ascdsl_isa.instructions.vector.formulas import LaneFormula, copy
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target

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


@shared_operands
class SelectMask(OfTwoMasks):
    zeroes = False

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(inputs[0], on, inputs[1])]


@shared_operands
class MoveMask(_MaskLogic):
    src: str = register()


@shared_operands
class _Repacking(MoveMask):
    stays_in_blocks = False

    part: HighLowPart = constant(HighLowPart, default=HighLowPart.LOWEST)


@shared_operands
class PackMask(_Repacking):
    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        halves = inputs[0][::2], zeros(REGISTER_BYTES // 2, self.dtype)
        return [join(*(halves[::-1] if self.part else halves))]


@shared_operands
class UnpackMask(_Repacking):
    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        half = inputs[0][self.part * REGISTER_BYTES // 2 :][: REGISTER_BYTES // 2]
        return [alternate(half, zeros(half.lanes, self.dtype))]


@shared_operands
class MaskFromBits(RegisterInstruction):
    types = Types("", "int16 uint16 half bfloat16 int32 uint32 float32")
    rate = "shuffle"
    masks = ("dst",)

    dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()
    offset: int = constant(int)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if not 0 <= self.offset < self.bits:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: offset is {self.offset}, but must be from 0 to {self.bits - 1}",
            )

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        size = REGISTER_BYTES // self.bits
        bits = inputs[0][self.offset * size :][:size].view(BIT)
        return [mask_register(bits, 1).repeat(self.dtype.sizeof())]


_SHUFFLES_MASKS = {
    "masks": ("dst0", "dst1", "src0", "src1"),
    "rate": NEEDS_NO_DATA,
    "types": UP_TO_WORDS,
}

# fmt: off
CREATE_MASK = CreateMask.define(
    "create_mask", "CreateMask<dtype, pattern>()", "dst = a fixed pattern of lanes"
)
UPDATE_MASK = UpdateMask.define(
    "update_mask", "UpdateMask<dtype>(count)", "dst = the first `count` lanes"
)
COMPARE = Compare.define(
    "compare", "Compare<dtype, cmp_mode>(dst, src0, src1, mask)",
    "dst = the enabled lanes in which the comparison of src0 with src1 is true",
)
COMPARES = CompareScalar.define(
    "compares", "Compares<dtype, cmp_mode>(dst, src, scalar, mask)",
    "dst = the enabled lanes in which the comparison of src with the scalar is true",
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
MOVE = OfOneMask.define(
    "move.mask", "Move(dst, src, mask)", "dst = src, where the mask is on", formula=copy
)
MOVE_ALL = MoveMask.define("move.mask.all", "Move(dst, src)", "dst = src", formula=copy)
SELECT = SelectMask.define(
    "select.mask", "Select(dst, src0, src1, mask)", "dst = src0 where the mask is on, else src1"
)
INTERLEAVE = TwoByTwo.define(
    "interleave.mask", "Interleave<dtype>(dst0, dst1, src0, src1)",
    "Takes the bits of one lane from src0 and src1 in turn, filling dst0 and then dst1.",
    formula=interleave, **_SHUFFLES_MASKS,
)
DE_INTERLEAVE = TwoByTwo.define(
    "de_interleave.mask", "DeInterleave<dtype>(dst0, dst1, src0, src1)",
    "dst0 gets the even lanes of src0 and then of src1, and dst1 gets the odd ones.",
    formula=de_interleave, **_SHUFFLES_MASKS,
)
PACK = PackMask.define(
    "pack.mask", "Pack<part>(dst, src)", "One half of dst = the even bits of src; the other is off."
)
UNPACK = UnpackMask.define(
    "unpack.mask", "UnPack<part>(dst, src)", "The even bits of dst = one half of src"
)
FROM_BITS = MaskFromBits.define(
    "mask_gen_with_reg_tensor", "MaskGenWithRegTensor<dtype, offset>(dst, src)",
    "Lane i of dst = bit offset * lanes + i of src",
)
# fmt: on
