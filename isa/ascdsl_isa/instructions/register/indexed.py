"""Loads and stores whose addresses come from a register."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    constant,
    put,
    refuse,
    take,
    unsigned,
    where,
)
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, masked, register
from ascdsl_isa.instructions.register.transfers import LoadStore
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.base import read_from_ub, written_to_ub
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType


class Indexed(LoadStore):
    """Its last inputs are its table, the table's size in bytes, and the bytes that matter.

    A byte has a lane of 16 bits. Only the low half of an index of 64 bits counts.
    """

    types = Types("", "int8 uint8 int16 uint16 half bfloat16 int32 uint32 float32 int64 uint64")
    rate = "gather"
    integers = ("src_index",)
    typed_by = "base"

    @property
    def reach(self) -> int:
        """The bytes of UB that one index reaches."""
        return self.dtype.sizeof()

    @property
    def lanes(self) -> int:
        return REGISTER_BYTES // max(self.reach, 2)

    def held_in(self, field: str) -> DType:
        return unsigned(max(self.dtype.bits, 16)) if field == "src_index" else self.dtype

    def enabled(self, mask: Vector) -> Vector:
        return mask[:: self.held_in("src_index").sizeof()][: self.lanes] > 0

    def offsets(self, on: Vector, index: Vector, wanted: Vector) -> Vector:
        """Each lane's byte offset, or -1 if it is off or its result is never stored."""
        numbers = index.view(self.held_in("src_index"))[: self.lanes].astype(dtypes.uint32)
        offsets = numbers.astype(dtypes.int64) * self._unit()
        if isinstance(self, Gather):
            matters = formulas.in_pairs(operator.or_, wanted, REGISTER_BYTES // self.lanes)
            offsets = where(matters, offsets, -1)
        return where(on, offsets, -1)

    def _unit(self) -> int:
        return self.reach

    def refusal(
        self, index: NDArray, mask: NDArray, wanted: NDArray, size: int, name: str
    ) -> Fault:
        """Why it refused these bytes of its registers, for a table of `size` bytes."""
        width = self.held_in("src_index").sizeof()
        on = mask[::width][: self.lanes] != 0
        on &= wanted.reshape(self.lanes, -1).any(axis=1) | isinstance(self, Scatter)
        numbers = index.view(f"u{width}")[: self.lanes][on].astype(np.uint32)
        unit = self._unit()
        if len(uneven := numbers[numbers % (self.reach // unit) != 0]):
            return Fault(
                Kind.ALIGNMENT,
                f"{self.mnemonic}: an index is {uneven[0]} bytes, which is not a multiple of 32",
            )
        return Fault(
            Kind.BOUNDS,
            f"{self.mnemonic}: an index is {numbers.max()}, but only {size // unit} "
            f"{'elements' if unit == self.reach else 'bytes'} of {name} lie past the base",
        )


@shared_operands
class Gather(Indexed):
    dst: str = register()
    base: Tensor = read_from_ub()
    src_index: str = register()
    mask: str = register()

    def held_in(self, field: str) -> DType:
        widened = {dtypes.int8: dtypes.int16, dtypes.uint8: dtypes.uint16}
        return widened.get(held := super().held_in(field), held)

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        index, table, size, wanted = inputs
        offsets = self.offsets(on, index, wanted)
        taken = take(table, where(offsets.raw() < size.raw(), offsets, 0)).raw()
        return [masked(taken.astype(self.held_in("src_index")), on), refuse(offsets >= size)]


@shared_operands
class GatherBlocks(Gather):
    reach = BLOCK_BYTES

    def held_in(self, field: str) -> DType:
        return dtypes.uint32 if field == "src_index" else self.dtype

    def _unit(self) -> int:
        return 1

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        index, table, size, wanted = inputs
        offsets, each = self.offsets(on, index, wanted), self.dtype.c0
        wrong = (offsets >= size) | (offsets >= 0) & (offsets & BLOCK_BYTES - 1 > 0)
        starts = where(wrong | (offsets < 0), 0, offsets).repeat(each)
        steps = constant([*range(0, BLOCK_BYTES, self.dtype.sizeof())] * self.lanes, dtypes.int64)
        return [masked(take(table, starts + steps), on.repeat(each)), refuse(wrong)]


@shared_operands
class Scatter(Indexed):
    base: Tensor = written_to_ub()
    src: str = register()
    src_index: str = register()
    mask: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        src, index, table, size, wanted = inputs
        offsets, elements = self.offsets(on, index, wanted), src.view(table.dtype)
        stored = elements[:: elements.lanes // self.lanes]
        return [refuse(offsets >= size), put(table, offsets, stored, on)]


# fmt: off
GATHER = Gather.define(
    "gather", "Gather<dst.dtype, base.dtype, src_index.dtype>(dst, base, src_index, mask)",
    "dst[i] = base[src_index[i]]. A byte is widened to 16 bits with zeros.",
)
GATHER_BLOCKS = GatherBlocks.define(
    "gather_b", "GatherB<base.dtype>(dst, base, src_index, mask)",
    "Block i of dst = the block that starts src_index[i] bytes after base, if lane i is on.",
)
SCATTER = Scatter.define(
    "scatter", "Scatter<base.dtype, src_index.dtype>(base, src, src_index, mask)",
    "base[src_index[i]] = src[i]. Of bytes, it stores every second one.",
)
# fmt: on
