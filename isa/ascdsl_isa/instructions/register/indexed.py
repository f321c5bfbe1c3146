"""Loads and stores whose addresses come from a register."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    put,
    refuse,
    take,
    where,
)
from ascdsl_isa.instructions.register.base import (
    as_words,
    masked,
    register,
)
from ascdsl_isa.instructions.register.transfers import LoadStore
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.base import read_from_ub, written_to_ub
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes


class Indexed(LoadStore):
    """Its last inputs are its table, the table's size in bytes, and the bytes that matter."""

    types = Types("", "int16 uint16 half bfloat16 int32 uint32 float32")
    rate = "gather"

    def offsets(self, on: Vector, index: Vector, wanted: Vector) -> Vector:
        """Each lane's byte offset, or -1 if it is off or its result is never stored."""
        size = self.dtype.sizeof()
        matters = formulas.in_pairs(operator.or_, wanted, size)
        offsets = as_words(index, size).astype(dtypes.int64) * size
        return where(on, where(matters, offsets, -1), -1)

    def outside(self, offset: int, size: int, name: str) -> Fault:
        unit = self.dtype.sizeof()
        return Fault(
            Kind.BOUNDS,
            f"{self.mnemonic}: an index is {offset // unit}, but only {size // unit} elements of "
            f"{name} lie past the base",
        )


@shared_operands
class Gather(Indexed):
    dst: str = register()
    base: Tensor = read_from_ub()
    src_index: str = register()
    mask: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        index, table, size, wanted = inputs
        offsets = self.offsets(on, index, wanted)
        taken = take(table, where(offsets.raw() < size.raw(), offsets, 0))
        return [masked(taken, on), refuse(offsets >= size)]


@shared_operands
class Scatter(Indexed):
    base: Tensor = written_to_ub()
    src: str = register()
    src_index: str = register()
    mask: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        src, index, table, size, wanted = inputs
        offsets = self.offsets(on, index, wanted)
        return [refuse(offsets >= size), put(table, offsets, src.view(table.dtype), on)]


GATHER = Gather.define(
    "gather", "Gather(dst, base, src_index, mask)", "dst[i] = base[src_index[i]]"
)
SCATTER = Scatter.define(
    "scatter", "Scatter(base, src, src_index, mask)", "base[src_index[i]] = src[i]"
)
