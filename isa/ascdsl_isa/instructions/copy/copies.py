"""Copies that keep the data's layout and move whole 32-byte blocks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.atomics import GmStore
from ascdsl_isa.instructions.copy.loop_mode import Looping
from ascdsl_isa.instructions.copy.rules import (
    U12,
    U16,
    U32,
    require_dtype,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.copy.strides import Stride, at, move, with_slack
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import (
    captured,
    constant,
    destination,
    number,
    source,
)
from ascdsl_isa.instructions.definition.params import (
    Int,
    Params,
    member,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Step, VectorWork
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BLOCKS, ceil_div
from ascdsl_isa.machine.target import Target

__all__ = ["DataCopyParams"]

BIAS_DTYPES = {
    dtypes.half: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.int32: dtypes.int32,
}
"""What the bias table makes of each type that it takes. dav-2201 does not take bfloat16."""

# Copies to the two tables count their length in larger units than 32 bytes.
_LENGTH_UNITS = {(Space.BT, 2201): 64, (Space.FB, 2201): 128, (Space.FB, 3510): 128}
_TABLE_ROW_BYTES = {Space.BT: 64, Space.FB: 128}
_TO_UB = "DataCopyL1ToUB<dst.dtype, sub_block_id>"


def length_unit(dst: Space, target: Target) -> int:
    """The bytes that `block_len` counts."""
    return _LENGTH_UNITS.get((dst, target.arch), BLOCK_BYTES)


class _Bursts(NamedTuple):
    length: int
    """Source bytes in one burst."""
    stride: Stride


@shared_operands
class _Copy(Looping, GmStore):
    dst: Tensor = destination(Space.GM, Space.UB, Space.L1, Space.BT, Space.FB)
    src: Tensor = source(Space.GM, Space.UB, Space.L1)
    atomic_op: int = captured(State.ATOMIC_OP)
    atomic_dtype: int = captured(State.ATOMIC_DTYPE)

    def bursts(self, target: Target) -> _Bursts:
        raise NotImplementedError

    def receiving_core(self) -> int:
        return 0

    def check_dtypes(self, target: Target) -> None:
        if self.dst.space is Space.BT:
            taken = [held for held in BIAS_DTYPES if (held, target.arch) != (dtypes.bfloat16, 2201)]
            require_dtype(self, self.src, taken, f"for the bias table of {target.name}")
            widened = BIAS_DTYPES[self.src.dtype]
            require_dtype(self, self.dst, [widened], f"for a bias of {self.src.dtype}")
            return
        if self.dst.space is Space.FB:
            require_dtype(self, self.src, [dtypes.uint64], "for the Fixpipe buffer")
        super().check_dtypes(target)

    def one_trip(self, target: Target) -> Iterable[Step]:
        length, stride = self.bursts(target)
        dst, src = self.dst, self.src
        if row := _TABLE_ROW_BYTES.get(dst.space):
            dst = with_slack(dst, row * dst.dtype.sizeof() // src.dtype.sizeof())
            src = attrs.evolve(src, size=src.size and ceil_div(src.size, row) * row)
        place = attrs.evolve(at(dst), sub_block=self.receiving_core())
        yield self.stored(move(place, at(src), length, stride))

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        length, stride = self.bursts(target)
        blocks = length // BLOCK_BYTES
        repeats = stride.pieces * ceil_div(blocks, REPEAT_BLOCKS)

        def banks(tensor: Tensor, pitch: int) -> tuple[Region]:
            width = min(blocks, REPEAT_BLOCKS)
            step = pitch if width == blocks else width * BLOCK_BYTES
            axes = ((repeats, step), (width, BLOCK_BYTES))
            return (tensor.region(BLOCK_BYTES, *axes),)

        if repeats and self.dst.space is self.src.space:
            reads, writes = banks(self.src, stride.src), banks(self.dst, stride.dst)
            yield VectorWork("copy", self.src.dtype.bits, repeats, reads, writes)


@instruction("data_copy", "DataCopy(dst, dst.dtype(src), count)")
class DataCopy(_Copy):
    """Copies `count` elements. The length is rounded down to whole 32-byte blocks."""

    count: int = number(0, U32, "elements")

    def _granule(self, target: Target) -> int:
        if self.dst.space is Space.BT and target.arch == 3510:
            return _TABLE_ROW_BYTES[Space.BT] * self.src.dtype.bits // self.dst.dtype.bits
        return _TABLE_ROW_BYTES.get(self.dst.space, BLOCK_BYTES)

    def bursts(self, target: Target) -> _Bursts:
        wanted = self.src.dtype.bytes(self.count)
        return _Bursts(wanted - wanted % self._granule(target), Stride(1, 0, 0))

    def warnings(self, target: Target) -> Iterable[Fault]:
        wanted, moved = self.src.dtype.bytes(self.count), self.bursts(target).length
        if moved < wanted:
            padded = {self.src.space, self.dst.space} == {Space.GM, Space.UB}
            yield Fault(
                Kind.TRUNCATED,
                f"{self.mnemonic}: {self.count} {self.src.dtype} elements are {wanted} bytes, but "
                f"the length is rounded down to a multiple of {self._granule(target)}, so {moved} "
                f"are moved and bytes {moved} to {wanted} of this part of {self.dst.name} are not "
                f"written; {'use data_copy_pad' if padded else 'round the count up'}",
            )


@struct()
class DataCopyParams(Params):
    """Bursts for `data_copy`. In `data_copy_pad`, the units are those of DataCopyExtParams.

    A stride is the gap from the end of one burst to the start of the next.
    """

    block_count: Int = number(0, U12, "bursts", default=1)
    block_len: Int = number(0, U16, "32 bytes")
    """To the bias table of dav-2201 the unit is 64 bytes, and to the Fixpipe buffer 128."""
    src_stride: Int = member(number(0, U16, "32 bytes", default=0), cpp_alias="srcGap")
    dst_stride: Int = member(number(0, U16, "32 bytes", default=0), cpp_alias="dstGap")
    """It has the unit of `block_len`."""


@instruction("data_copy_blocks", "DataCopy(dst, src, DataCopyParams{...})")
class DataCopyBlocks(DataCopyParams, _Copy):
    """Copies `block_count` bursts. The two strides are gaps, from one burst's end to the next.

    To the bias table of dav-2201, `block_len` and `dst_stride` count 64 bytes, and to the Fixpipe
    buffer 128. The length is that of the source, before a bias is widened.
    """

    def check(self, target: Target) -> None:
        super().check(target)
        if self.dst.space is Space.BT and target.arch == 3510 and self.src.dtype.bits == 32:
            require_multiple(self, "block_len", 2, f"for the bias table of {target.name}")

    def bursts(self, target: Target) -> _Bursts:
        unit = length_unit(self.dst.space, target)
        length = self.block_len * unit
        dst_pitch = length * self.dst.dtype.bits // self.src.dtype.bits + self.dst_stride * unit
        src_pitch = length + self.src_stride * BLOCK_BYTES
        return _Bursts(length, Stride(self.block_count, dst_pitch, src_pitch))


@shared_operands
class _ToVectorCore(_Copy):
    dst: Tensor = destination(Space.UB)
    src: Tensor = source(Space.L1)
    sub_block_id: int = constant(int, default=0)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        require_range(self, "sub_block_id", 0, 1, "to name a vector core")

    def receiving_core(self) -> int:
        return self.sub_block_id


@instruction("data_copy_l1_to_ub", f"{_TO_UB}(dst, src, count)", archs=(3510,))
class DataCopyL1ToUB(_ToVectorCore, DataCopy):
    """Copies `count` elements from L1 to the UB of one of the two vector cores."""


@instruction(
    "data_copy_l1_to_ub_blocks", f"{_TO_UB}(dst, src, DataCopyParams{{...}})", archs=(3510,)
)
class DataCopyL1ToUBBlocks(_ToVectorCore, DataCopyBlocks):
    """Copies bursts from L1 to the UB of one of the two vector cores."""
