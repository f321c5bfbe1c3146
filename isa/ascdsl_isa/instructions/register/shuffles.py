"""Register instructions that cross lanes: reductions and rearrangements."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, value
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.base import (
    REGISTER_BYTES,
    UP_TO_WORDS,
    Enabled,
    RegisterInstruction,
    as_bytes,
    as_words,
    masked,
    register,
    spread,
    touched,
)
from ascdsl_isa.instructions.register.lanewise import Lanewise, Unary
from ascdsl_isa.instructions.vector.reductions import ReduceType, index_bits
from ascdsl_isa.instructions.vector.transposes import de_interleave, interleave
from ascdsl_isa.instructions.vector.types import Pair, Types
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.target import Target


class HighLowPart(enum.IntEnum):
    """A half of a register."""

    LOWEST = 0
    HIGHEST = 1


class IndexOrder(enum.IntEnum):
    """Whether `arange` counts up from its scalar, or down to it."""

    INCREASE_ORDER = 0
    DECREASE_ORDER = 1


def _at_front(elements: NDArray) -> NDArray:
    """A register that starts with these elements, and is zero after them."""
    front = as_bytes(elements)
    result = np.zeros((len(front), REGISTER_BYTES), np.uint8)
    result[:, : front.shape[1]] = front
    return result


@shared_operands
class _OfOne(RegisterInstruction):
    rate = "shuffle"

    dtype: DType = constant(DType)
    dst: str = register()
    src: str = register()


@shared_operands
class Reduce(_OfOne):
    group_bytes: ClassVar[int | None] = None
    """The size of each group that is reduced, which is otherwise a pair."""

    mask: str = register()
    reduction: ReduceType = constant(ReduceType, default=ReduceType.SUM)

    @property
    def indexed(self) -> bool:
        return self.group_bytes == REGISTER_BYTES and self.reduction is not ReduceType.SUM

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        sums = self.reduction is ReduceType.SUM
        if not (sums or self.group_bytes):
            raise Fault(Kind.TYPE, f"{self.mnemonic} only sums; use max or min on two registers")
        if sums and self.bits == 16 and not self.dtype.floating:
            raise Fault(
                Kind.TYPE, f"the widening sum of {self.dtype} is not modelled; unpack it first"
            )

    def groups(self, lanes: NDArray) -> NDArray:
        size = self.group_bytes // self.dtype.sizeof() if self.group_bytes else 2
        return lanes.reshape(len(lanes), -1, size)

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        held = self.dtype.numpy
        values = np.where(on, inputs[0].view(held), held.type(self.reduction.identity(held)))
        best = self.reduction.over(self.groups(values))
        if self.indexed:
            best = np.hstack([best, index_bits(self.reduction.find(values, on)[:, None], best)])
        return [_at_front(best)]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        lanes = touched(inputs[0], self.dtype.sizeof()) & on.may | on.tainted
        size = self.dtype.sizeof() * (1 + self.indexed)
        return [_at_front(self.groups(lanes).any(axis=-1).repeat(size, axis=1))]


@shared_operands
class Broadcast(Unary):
    rate = "shuffle"
    can_merge = True

    def first(self, held: NDArray) -> NDArray:
        return np.tile(held[:, : self.dtype.sizeof()], self.row)

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        return [masked(self.first(inputs[0]), on, *inputs[1:])]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        return super().taint(on, self.first(inputs[0]), *inputs[1:])


@shared_operands
class Arange(Lanewise):
    scalar: None = value()
    order: IndexOrder = constant(IndexOrder, default=IndexOrder.INCREASE_ORDER)

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        steps = np.arange(*self.row)[None, :: -1 if self.order else 1]
        return [as_bytes((steps + inputs[0]).astype(self.dtype.numpy))]


@shared_operands
class TwoByTwo(RegisterInstruction):
    formula: ClassVar[Callable[..., Sequence[NDArray]]]
    rate = "shuffle"

    dtype: DType = constant(DType)
    dst0: str = register()
    dst1: str = register()
    src0: str = register()
    src1: str = register()

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        words = np.broadcast_arrays(*(as_words(each, self.dtype.sizeof()) for each in inputs))
        return [as_bytes(each) for each in type(self).formula(*words)]


@shared_operands
class _Repacking(_OfOne):
    from_dtype: DType = constant(DType)
    part: HighLowPart = constant(HighLowPart, default=HighLowPart.LOWEST)

    def pair(self) -> Pair:
        return self.from_dtype, self.dtype


@shared_operands
class Pack(_Repacking):
    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        low_halves = _at_front(as_words(inputs[0], self.dtype.sizeof())[:, ::2])
        return [np.roll(low_halves, self.part * REGISTER_BYTES // 2, axis=1)]


@shared_operands
class Unpack(_Repacking):
    def half(self, held: NDArray) -> NDArray:
        return np.hsplit(held, 2)[self.part]

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        return [as_bytes(self.half(inputs[0]).view(self.from_dtype.numpy).astype(self.dtype.numpy))]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        lanes = touched(self.half(inputs[0]), self.from_dtype.sizeof())
        return [spread(lanes, self.dtype.sizeof())]


@shared_operands
class GatherWithin(_OfOne):
    src_index: str = register()

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        words, index = np.broadcast_arrays(*(as_words(x, self.dtype.sizeof()) for x in inputs))
        return [as_bytes(np.take_along_axis(words, index & words.shape[1] - 1, axis=1))]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        anywhere = inputs[0].any(axis=1, keepdims=True)
        return [spread(touched(inputs[1], self.dtype.sizeof()) | anywhere, self.dtype.sizeof())]


# fmt: off
REDUCE = Reduce.define(
    "reduce", "Reduce<reduction, dtype>(dst, src, mask)",
    "dst[0] = the sum, maximum or minimum of the enabled lanes; dst[1] = an extreme's first lane",
    types=Types("", "int16 uint16 half int32 uint32 float32 int64 uint64"),
    group_bytes=REGISTER_BYTES, rate="reduce_repeat",
)
REDUCE_DATA_BLOCK = Reduce.define(
    "reduce_data_block", "ReduceDataBlock<reduction, dtype>(dst, src, mask)",
    "dst[i] = the sum, maximum or minimum of the enabled lanes of block i",
    types=Types("", "int16 uint16 half int32 uint32 float32"),
    group_bytes=BLOCK_BYTES, rate="reduce_block",
)
PAIR_REDUCE_ELEM = Reduce.define(
    "pair_reduce_elem", "PairReduceElem<reduction, dtype>(dst, src, mask)",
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
    "Deals the elements of src0 and then src1 to dst0 and dst1 in turn.", formula=de_interleave,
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
    "gather.within", "Gather<dtype>(dst, src, src_index)", "dst[i] = src[src_index[i]]",
    types=UP_TO_WORDS,
)
# fmt: on
