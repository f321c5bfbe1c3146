"""Register instructions that cross lanes: reductions and rearrangements."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, value
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    address_of,
    join,
    take,
    unsigned,
    where,
    zeros,
)
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    UP_TO_WORDS,
    RegisterInstruction,
    as_words,
    de_interleave,
    interleave,
    lane_numbers,
    masked,
    padded,
    register,
)
from ascdsl_isa.instructions.register.lanewise import Lanewise, Unary
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.reductions import ReduceType, first_lane
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.target import Target

_SUMS = {dtypes.int16: dtypes.int32, dtypes.uint16: dtypes.uint32}


class HighLowPart(enum.IntEnum):
    """A half of a register."""

    LOWEST = 0
    HIGHEST = 1


class IndexOrder(enum.IntEnum):
    """Whether `arange` counts up from its scalar, or down to it."""

    INCREASE_ORDER = 0
    DECREASE_ORDER = 1


@shared_operands
class _OfOne(RegisterInstruction):
    rate = "shuffle"

    dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()


@shared_operands
class Reduce(_OfOne):
    masks_sources = True
    typed_by = "src"
    by_value = ("src", "mask")
    group_bytes: ClassVar[int | None] = None
    """The size of each group that is reduced, which is otherwise a pair."""

    mask: str = register()
    reduction: ReduceType = constant(ReduceType, default=ReduceType.SUM)

    @property
    def indexed(self) -> bool:
        return self.group_bytes == REGISTER_BYTES and self.reduction is not ReduceType.SUM

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if not (self.reduction is ReduceType.SUM or self.group_bytes):
            raise Fault(Kind.TYPE, f"{self.mnemonic} only sums; use max or min on two registers")

    def held_in(self, field: str) -> DType:
        widens = field == "dst" and self.reduction is ReduceType.SUM
        return _SUMS.get(self.dtype, self.dtype) if widens else self.dtype

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        values = where(on, inputs[0].view(self.dtype), self.reduction.identity(self.dtype))
        group = self.group_bytes // self.dtype.sizeof() if self.group_bytes else 2
        best = self.reduction.over(values.astype(self.held_in("dst")), group)
        if self.indexed:
            best = join(best, first_lane(values, best, on, self.dtype))
        return [padded(best)]


@shared_operands
class Broadcast(Unary):
    rate = "shuffle"
    can_merge = True
    stays_in_blocks = False

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [masked(inputs[0].view(self.dtype)[0], on, *inputs[1:])]


@shared_operands
class Arange(Lanewise):
    stays_in_blocks = False

    scalar: None = value()
    order: IndexOrder = constant(IndexOrder, default=IndexOrder.INCREASE_ORDER)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        steps = lane_numbers(self.dtype.sizeof())[:: -1 if self.order else 1]
        return [formulas.evaluated(formulas.counted_from, *self.elements(inputs), steps)]


@shared_operands
class TwoByTwo(RegisterInstruction):
    formula: ClassVar[Callable[..., Sequence[Vector]]]
    rate = "shuffle"

    dtype: DType = constant(DType)
    dst0: str = register()
    dst1: str = register()
    src0: str = register()
    src1: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return type(self).formula(*(each.view(self.dtype) for each in inputs))


@shared_operands
class _Repacking(_OfOne):
    from_dtype: DType = constant(DType)
    part: HighLowPart = constant(HighLowPart, default=HighLowPart.LOWEST)

    def pair(self) -> Pair:
        return self.from_dtype, self.dtype


@shared_operands
class Pack(_Repacking):
    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        low_halves = inputs[0].view(self.dtype)[::2]
        halves = low_halves, zeros(low_halves.lanes, self.dtype)
        return [join(*(halves[::-1] if self.part else halves))]


@shared_operands
class Unpack(_Repacking):
    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        half = inputs[0][self.part * REGISTER_BYTES // 2 :][: REGISTER_BYTES // 2]
        return [half.view(self.from_dtype).astype(self.dtype)]


@shared_operands
class GatherWithin(_OfOne):
    integers = ("src_index",)

    src_index: str = register()

    def held_in(self, field: str) -> DType:
        return unsigned(self.dtype.bits) if field in self.integers else self.dtype

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        words, index = (as_words(each, self.dtype.sizeof()) for each in inputs)
        return [take(address_of(words), (index & words.lanes - 1) * self.dtype.sizeof())]


# fmt: off
REDUCE = Reduce.define(
    "reduce", "Reduce<reduction, dst.dtype, dtype>(dst, src, mask)",
    "dst[0] = the sum, maximum or minimum of the enabled lanes; "
    "dst[1] = its first lane, for a maximum or a minimum",
    types=Types("", "int16 uint16 half int32 uint32 float32 int64 uint64"),
    group_bytes=REGISTER_BYTES, rate="reduce_repeat",
)
REDUCE_DATA_BLOCK = Reduce.define(
    "reduce_data_block", "ReduceDataBlock<reduction, dst.dtype, dtype>(dst, src, mask)",
    "dst[i] = the sum, maximum or minimum of the enabled lanes of block i",
    types=Types("", "int16 uint16 half int32 uint32 float32"),
    group_bytes=BLOCK_BYTES, rate="reduce_block",
)
PAIR_REDUCE_ELEM = Reduce.define(
    "pair_reduce_elem", "PairReduceElem<Reg::PairReduce::SUM, dtype>(dst, src, mask)",
    "dst[i] = src[2 * i] + src[2 * i + 1]", types=Types("", "half float32"), rate="reduce_block",
)
BROADCAST = Broadcast.define(
    "duplicate.first", "Duplicate<dtype, Reg::HighLowPart::LOWEST, mode>(dst, src, mask)",
    "dst = src[0]",
)
ARANGE = Arange.define(
    "arange", "Arange<dtype, order>(dst, scalar)", "dst[i] = scalar + i, or the same reversed",
    types=Types("", "int8 int16 int32 half float32 int64"),
)
INTERLEAVE = TwoByTwo.define(
    "interleave", "Interleave<dtype>(dst0, dst1, src0, src1)",
    "Takes elements from src0 and src1 in turn, filling dst0 and then dst1.", formula=interleave,
)
DE_INTERLEAVE = TwoByTwo.define(
    "de_interleave", "DeInterleave<dtype>(dst0, dst1, src0, src1)",
    "dst0 gets the even elements of src0 and then of src1, and dst1 the odd ones.",
    formula=de_interleave,
)
PACK = Pack.define(
    "pack", "Pack<dtype, from_dtype, part>(dst, src)",
    "One half of dst = the low halves of the elements of src; the other is zero.",
    types=Types(
        "", "int16>uint8 uint16>uint8 int32>uint16 uint32>uint16 int64>uint32 uint64>uint32"
    ),
)
UNPACK = Unpack.define(
    "unpack", "UnPack<dtype, from_dtype, part>(dst, src)", "dst = one half of src, widened",
    types=Types("", "int8>int16 uint8>uint16 int16>int32 uint16>uint32 int32>int64 uint32>uint64"),
)
GATHER_WITHIN = GatherWithin.define(
    "gather.within", "Gather<dtype, src_index.dtype>(dst, src, src_index)",
    "dst[i] = src[src_index[i]]", types=UP_TO_WORDS,
)
# fmt: on
