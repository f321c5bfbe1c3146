"""Loads and stores whose addresses come from a register."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.register.base import (
    Enabled,
    as_words,
    masked,
    register,
    spread,
    touched,
)
from ascdsl_isa.instructions.register.transfers import LoadStore
from ascdsl_isa.instructions.vector.base import read_from_ub, written_to_ub
from ascdsl_isa.instructions.vector.types import Types


class Indexed(LoadStore):
    """Its meaning ends with a view of its tensor, from where the operand starts."""

    types = Types("", "int16 uint16 half bfloat16 int32 uint32 float32")
    rate = "gather"

    def places(self, on: NDArray, index: NDArray, table: NDArray) -> NDArray:
        places = np.where(on, as_words(index, self.dtype.sizeof()), 0)
        if (highest := places.max()) >= len(table):
            raise Fault(
                Kind.BOUNDS,
                f"{self.mnemonic}: an index is {highest}, but only {len(table)} elements of "
                f"{self.tensor.name} lie past the base",
            )
        return places


@shared_operands
class Gather(Indexed):
    dst: str = register()
    base: Tensor = read_from_ub()
    src_index: str = register()
    mask: str = register()

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        index, table = inputs
        return [masked(table[self.places(on, index, table)], on)]

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        size = self.dtype.sizeof()
        return [spread(touched(inputs[0], size) & on.may | on.tainted, size)]


@shared_operands
class Scatter(Indexed):
    base: Tensor = written_to_ub()
    src: str = register()
    src_index: str = register()
    mask: str = register()

    def compute(self, on: NDArray, *inputs: Any) -> Sequence[NDArray]:
        src, index, table = inputs
        on, places, values = np.broadcast_arrays(
            on, self.places(on, index, table), src.view(table.dtype)
        )
        table[places[on]] = values[on]
        return []

    def taint(self, on: Enabled, *inputs: NDArray) -> Sequence[NDArray]:
        size = self.dtype.sizeof()
        return [spread(touched(inputs[0] | inputs[1], size) & on.may | on.tainted, size)]


GATHER = Gather.define(
    "gather", "Gather(dst, base, src_index, mask)", "dst[i] = base[src_index[i]]"
)
SCATTER = Scatter.define(
    "scatter", "Scatter(base, src, src_index, mask)", "base[src_index[i]] = src[i]"
)
