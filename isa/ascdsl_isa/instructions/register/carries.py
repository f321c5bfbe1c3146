"""Arithmetic on 32-bit integers whose results have more than 32 bits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.vectors import Vector
from ascdsl_isa.instructions.register.base import RegisterInstruction, as_words, masked, register
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine.dtypes import DType, int64, uint32


@shared_operands
class _Wide(RegisterInstruction):
    types = Types("", "int32 uint32")
    rate = "integer"
    stays_in_blocks = True

    dtype: DType = constant(DType)
    dst: str = register()
    src0: str = register()
    src1: str = register()
    mask: str = register()

    def halves(self, exact: Vector, on: Vector) -> Sequence[Vector]:
        return [masked(each.astype(uint32), on) for each in (exact, exact >> 32)]


@shared_operands
class Mull(_Wide):
    dst1: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        left, right = (each.view(self.dtype).astype(int64) for each in inputs)
        return self.halves(left * right, on)


@shared_operands
class CarryOut(_Wide):
    masks = ("mask", "dst_carry", "src_carry")
    subtracts: ClassVar[bool] = False

    dst_carry: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        left, right, *carried = (as_words(each, 4) for each in inputs)
        carry = (carried[0] & 1).astype(int64) if carried else int(self.subtracts)
        right = ~right if self.subtracts else right
        return self.halves(left.astype(int64) + right.astype(int64) + carry, on)


@shared_operands
class CarryThrough(CarryOut):
    src_carry: str = register()


# fmt: off
MULL = Mull.define(
    "mull", "Mull<dtype>(dst, dst1, src0, src1, mask)",
    "dst = the low half of src0 * src1, and dst1 = the high half",
)
ADD = CarryOut.define(
    "add.carry", "Add<dtype>(dst_carry, dst, src0, src1, mask)",
    "dst = src0 + src1, and dst_carry = the carry",
)
SUB = CarryOut.define(
    "sub.carry", "Sub<dtype>(dst_carry, dst, src0, src1, mask)",
    "dst = src0 - src1, and dst_carry is on where nothing is borrowed", subtracts=True,
)
ADD_C = CarryThrough.define(
    "add_c", "AddC<dtype>(dst_carry, dst, src0, src1, src_carry, mask)",
    "dst = src0 + src1 + src_carry, and dst_carry = the carry",
)
SUB_C = CarryThrough.define(
    "sub_c", "SubC<dtype>(dst_carry, dst, src0, src1, src_carry, mask)",
    "dst = src0 + ~src1 + src_carry, and dst_carry = the carry", subtracts=True,
)
# fmt: on
