"""The copy of dav-3510 that walks up to five dimensions of single elements, and pads each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import U8, U16, U40, DmaTransfer, require_range
from ascdsl_isa.instructions.copy.strides import Stride, at, element_bytes, move
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import (
    constant,
    destination,
    number,
    scalar,
    source,
)
from ascdsl_isa.instructions.definition.params import (
    Ints,
    Number,
    Params,
    fields_of,
    member,
    python_only,
    struct,
)
from ascdsl_isa.instructions.definition.regions import MAX_AXES, Tensor
from ascdsl_isa.instructions.definition.steps import Fill, Step
from ascdsl_isa.instructions.scalar_unit import OnScalarUnit
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import Target

__all__ = ["NdDmaConfig", "NdDmaLoopInfo", "NdDmaParams"]

_U20 = (1 << 20) - 1


def _per_dimension(high: int) -> Any:
    return member(number(0, high, "elements", many=True), cpp_type=f"int64_t[{MAX_AXES}]")


@struct(template="uint8_t dim")
class NdDmaLoopInfo(Params):
    """One number in each list for each of 1 to 5 dimensions, innermost first."""

    loop_src_stride: Ints = _per_dimension(U40)
    loop_dst_stride: Ints = _per_dimension(_U20)
    loop_size: Ints = _per_dimension(_U20)
    loop_lp_size: Ints = _per_dimension(U8)
    """Padding before the data."""
    loop_rp_size: Ints = _per_dimension(U8)
    """Padding after it."""


@struct("loop_info constant_value", template="typename T, uint8_t dim")
class NdDmaParams(Params):
    """A multidimensional copy into UB, on dav-3510."""

    loop_info: NdDmaLoopInfo = python_only()
    constant_value: Number = scalar(default=0)
    """What padding holds, unless the config repeats the nearest element."""


_LOOP_FIELDS = tuple(field.name for field in fields_of(NdDmaLoopInfo))


@attrs.frozen
class NdDmaConfig:
    """Whether padding repeats the nearest element, and any padding that all dimensions share."""

    is_nearest_value_mode: bool = False
    loop_lp_size: int = U16
    loop_rp_size: int = U16


class _Dimension(NamedTuple):
    src_pitch: int
    dst_pitch: int
    size: int
    left: int
    right: int

    @property
    def padded(self) -> int:
        return self.left + self.size + self.right


@instruction("nd_dma_dci", "NdDmaDci()", archs=(3510,))
class NdDmaDci(OnScalarUnit):
    """Empties the cache of multidimensional copies. The model's copies always read GM itself."""


@instruction(
    "data_copy_nd_dma",
    "DataCopy<dst.dtype, dim, config>"
    "(dst, src, NdDmaParams<dst.dtype, dim>{loopInfo=NdDmaLoopInfo<dim>{...}, ...})",
    archs=(3510,),
)
class DataCopyNdDma(NdDmaParams, NdDmaLoopInfo, DmaTransfer):
    """Copies elements along `dim` dimensions, innermost first, with padding on either side."""

    dst: Tensor = destination(Space.UB)
    src: Tensor = source(Space.GM)
    dim: int = constant(int, default=0)
    """0 for as many as have a size."""
    config: NdDmaConfig = constant(NdDmaConfig, default=NdDmaConfig())

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        given = {len(getattr(self, field)) for field in _LOOP_FIELDS}
        if len(given) > 1 or not 0 <= self.dim <= min(given) <= MAX_AXES or self.src.dtype.bits < 8:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: give each list one number per dimension, for 1 to {MAX_AXES} "
                "dimensions of elements that have at least 8 bits",
            )
        if not all(0 <= pad <= U8 or pad == U16 for pad in attrs.astuple(self.config)):
            raise Fault(Kind.RANGE, f"{self.mnemonic}: a config's padding is from 0 to {U8}")

    def _dimensions(self) -> list[_Dimension]:
        width, (_, *shared) = self.src.dtype.sizeof(), attrs.astuple(self.config)
        rows = zip(*(getattr(self, field) for field in _LOOP_FIELDS), strict=True)
        dimensions = [
            _Dimension(
                *(src * width, dst * width, size),
                *(own if each == U16 else each for own, each in zip(pads, shared, strict=True)),
            )
            for src, dst, size, *pads in rows
        ]
        return dimensions[: self.dim or sum(size > 0 for size in self.loop_size)]

    def check(self, target: Target) -> None:
        if not all(each.size for each in self._dimensions()) or not self._dimensions():
            sizes = list(self.loop_size)
            raise Fault(Kind.RANGE, f"{self.mnemonic}: loop_size is {sizes}; make each at least 1")
        if self.src.dtype.bits == 64:
            require_range(self, "constant_value", 0, 0, f"for {self.src.dtype}")

    def steps(self, target: Target) -> Iterable[Step]:
        dimensions, width = self._dimensions(), self.src.dtype.sizeof()
        start = sum(each.left * each.dst_pitch for each in dimensions)
        walks = [Stride(each.size, each.dst_pitch, each.src_pitch) for each in dimensions]
        yield move(at(self.dst, start), at(self.src), width, *reversed(walks))
        # Each dimension pads what the earlier ones have padded, which fills the corners.
        for place, each in enumerate(dimensions):
            others = [
                Stride(other.padded if before < place else other.size, *[other.dst_pitch] * 2)
                for before, other in enumerate(dimensions)
                if before != place
            ]
            last = start + (each.size - 1) * each.dst_pitch
            first = start - each.left * each.dst_pitch
            sides = ((each.left, first, start), (each.right, last + each.dst_pitch, last))
            for count, to, edge in sides:
                across = Stride(count, each.dst_pitch, 0)
                step = move(at(self.dst, to), at(self.dst, edge), width, across, *reversed(others))
                pattern = element_bytes(self.constant_value, self.dst.dtype)
                yield step if self.config.is_nearest_value_mode else Fill(step.dst, pattern)
            start = first
