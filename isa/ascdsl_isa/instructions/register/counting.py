"""Register instructions that count lanes: squeeze, its inverse, and histograms."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence

from ascdsl_isa.instructions.definition import vectors
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant
from ascdsl_isa.instructions.definition.vectors import Vector, join, where, zeros
from ascdsl_isa.instructions.register.base import RegisterInstruction, masked, register
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine.dtypes import DType, uint8, uint16

_BINS = 128


class HistogramsBinType(enum.IntEnum):
    """The bytes that a histogram counts: 0 to 127, or 128 to 255."""

    BIN0 = 0
    BIN1 = 1


class HistogramsType(enum.IntEnum):
    """Whether a bin counts its own value, or also all smaller ones."""

    FREQUENCY = 0
    ACCUMULATE = 1


def _moved(values: Vector, places: int) -> Vector:
    """Towards the higher lanes, or the lower ones if `places` is negative. Zeros move in."""
    gap = zeros(abs(places), values.dtype)
    return join(gap, values[:-places]) if places > 0 else join(values[-places:], gap)


def _steps(values: Vector) -> list[int]:
    return [1 << power for power in range(values.lanes.bit_length() - 1)]


def _count_before(on: Vector, *, enabled: bool) -> Vector:
    """For each lane, how many lower ones are enabled, or are not."""
    counts = _moved(where(on, vectors.constant(enabled, uint8), not enabled), 1)
    for step in _steps(counts):
        counts += _moved(counts, step)
    return counts


@shared_operands
class _Counting(RegisterInstruction):
    rate = "shuffle"

    dtype: DType = constant(DType)
    dst: str = register()
    mask: str = register()


@shared_operands
class Squeeze(_Counting):
    types = Types("", "int8 uint8 int16 uint16 half int32 uint32 float32")
    masks_sources = True

    src: str = register()

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        """Each element moves by one bit of its distance at a time, so that no two meet."""
        held = [
            masked(inputs[0].view(self.dtype), on),
            masked(_count_before(on, enabled=False), on),
        ]
        for step in _steps(on):
            leaves, arrives = (each & step > 0 for each in (held[1], _moved(held[1], -step)))
            held = [where(arrives, _moved(e, -step), where(leaves, 0, e)) for e in held]
        return held[:1]


@shared_operands
class Unsqueeze(_Counting):
    types = Types("", "int8 uint8 int16 uint16 int32 uint32")

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        return [_count_before(on, enabled=True).astype(self.dtype)]


@shared_operands
class Histograms(_Counting):
    types = Types("", "uint8")
    rate = "reduce_repeat"
    typed_by = "src"
    masks_sources = True

    src: str = register()
    bin_type: HistogramsBinType = constant(HistogramsBinType)
    histograms_type: HistogramsType = constant(HistogramsType)

    def held_in(self, field: str) -> DType:
        return uint16 if field == "dst" else uint8

    def inputs(self) -> list[str]:
        return [self.src, self.dst]

    def compute(self, on: Vector, *inputs: Vector) -> Sequence[Vector]:
        values = where(on, inputs[0].astype(uint16), 2 * _BINS)
        bins = vectors.constant(range(self.bin_type * _BINS, (self.bin_type + 1) * _BINS), uint16)
        counted = bins.__ge__ if self.histograms_type else bins.equals
        hits = [counted(values[lane]).astype(uint16) for lane in range(values.lanes)]
        while len(hits) > 1:
            hits = list(map(operator.add, hits[::2], hits[1::2]))
        return [inputs[1].view(uint16) + hits[0]]


# fmt: off
SQUEEZE = Squeeze.define(
    "squeeze", "Squeeze<dtype, Reg::GatherMaskMode::NO_STORE_REG>(dst, src, mask)",
    "dst = the enabled elements of src in order, and then zeros",
)
UNSQUEEZE = Unsqueeze.define(
    "unsqueeze", "Unsqueeze<dtype>(dst, mask)", "dst[i] = the number of enabled lanes below i"
)
HISTOGRAMS = Histograms.define(
    "histograms", "Histograms<dtype, dst.dtype, bin_type, histograms_type>(dst, src, mask)",
    "Adds to each of the 128 counts in dst the enabled bytes of src that fall in its bin.",
)
# fmt: on
