"""Comparisons, which give one bit per lane, and the selections that consume such bits."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.implied import S_V, V_BARRIER, V_S, Implied
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import choice, value
from ascdsl_isa.instructions.definition.passes import Compiled, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Fill, Move, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.sync import Drain, Sync
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, where
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import read_from_ub, written_to_ub
from ascdsl_isa.instructions.vector.elementwise import (
    BINARY_PARAMS,
    BINARY_STRIDES,
    UNARY_PARAMS,
    UNARY_STRIDES,
    checked_scalar,
)
from ascdsl_isa.instructions.vector.forms import Lanewise, Preset
from ascdsl_isa.instructions.vector.lanes import Grid, Lanes, Walk, split
from ascdsl_isa.instructions.vector.results import COMPARE_MASK
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Pipe, Space, State, Unit
from ascdsl_isa.machine.granules import ceil_div
from ascdsl_isa.machine.target import Target


class CMPMODE(enum.IntEnum):
    """The relation that a comparison tests."""

    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5

    def holds(self, left: Vector, right: Vector, *, nan_differs: bool = True) -> Vector:
        """No relation holds for a NaN, except NE on dav-3510."""
        if self is CMPMODE.NE:
            return ~left.equals(right) if nan_differs else (left < right) | (left > right)
        return (left < right, left > right, left.equals(right), left <= right, left >= right)[self]


class SELMODE(enum.IntEnum):
    """Whether a selection reuses one repeat's bits, takes a scalar, or takes two tensors."""

    VSEL_CMPMASK_SPR = 0
    VSEL_TENSOR_SCALAR_MODE = 1
    VSEL_TENSOR_TENSOR_MODE = 2


_BITS_OUT = {"dst": (dtypes.uint8, dtypes.int8)}
_BITS_IN = {"sel_mask": (dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64)}
_ONE_REPEAT = {name: field for name, field in BINARY_STRIDES.items() if name != "repeat_times"}


def _pack(bits: NDArray) -> NDArray:
    return np.packbits(bits, bitorder="little")


def _second(first: Vector, second: Vector) -> Vector:
    """Lanes of the same type as they are, or a scalar converted to it."""
    return second if second.dtype is first.dtype else formulas.as_element(second, first.dtype)


def _compared(mode: CMPMODE, nan_differs: bool, on: Vector, left: Vector, right: Vector) -> Vector:
    return mode.holds(left, _second(left, right), nan_differs=nan_differs) & on


def _selected(choices: Vector, src0: Vector, src1: Vector) -> Vector:
    return where(choices, src0, _second(src0, src1))


def _sides(passes: Passes, grids: Sequence[Grid]) -> list[object]:
    """Two tensors, or one and the instruction's scalar."""
    sides: list[object] = [grid.rows(passes) for grid in grids]
    return sides if sides[1:] else [*sides, checked_scalar(passes, grids[0].walk.tensor.dtype)]


def _tables(grids: Sequence[Grid], masks: Sequence[NDArray]) -> list[NDArray]:
    """Which lanes of each grid are defined. Those that are off count as defined."""
    groups = split(masks, *(len(grid.regions) for grid in grids))
    return [grid.read(group, True) for grid, group in zip(grids, groups, strict=False)]


@shared_operands
class _Comparing(Lanewise):
    """Only whole repeats are compared. dav-2201 ignores a mask; dav-3510 gives 0 under it."""

    auxiliary = _BITS_OUT

    cmp_mode: CMPMODE = choice(CMPMODE)

    def result(self, size: int) -> Region:
        return next(self.tensors()).region(size).view(dtypes.uint8)

    def compared(self, target: Target) -> Lanes:
        lanes = self.lanes
        if self.has_count:
            return Lanes.counted(lanes.width, lanes.count - lanes.tail)
        return lanes.unmasked() if target.arch == 2201 else lanes

    def check(self, target: Target) -> None:
        super().check(target)
        if target.arch == 2201 and self.pair()[0] is dtypes.int32 and self.cmp_mode != CMPMODE.EQ:
            raise Fault(
                Kind.TYPE,
                f"{target.name} compares int32 for EQ only, not {self.cmp_mode.name}; "
                "cast to float32",
            )

    def warnings(self, target: Target) -> Iterable[Fault]:
        yield from super().warnings(target)
        if self.has_count and self.lanes.tail:
            yield Fault(
                Kind.TRUNCATED,
                f"{self.mnemonic}: count is {self.lanes.count}, but only whole repeats of "
                f"{self.width} elements are compared, so the last {self.lanes.tail} are not; "
                f"round it up to {self.lanes.repeats * self.width}",
            )

    def check_overlap(self, target: Target) -> None:
        lanes = self.compared(target)
        result = self.result(lanes.repeats * lanes.width // 8)
        if result.tensor and result.space is Space.UB:
            packed = Lanes.counted(lanes.width // 8, result.run)
            written = Grid(packed, Walk.packed(result.tensor, packed.width))
            for tensor in self.data():
                overlap.check_feedback(self.mnemonic, written, Grid(lanes, self.walk(tensor)))

    def steps(self, target: Target) -> Iterable[Step]:
        lanes = self.compared(target)
        grids = [Grid(lanes, self.walk(tensor)) for tensor in self.data()]
        result = self.result(lanes.repeats * lanes.width // 8)

        def compare(passes: Passes) -> None:
            bits = passes.temporary(BIT, 8 * result.run)
            rows = Walk.packed(bits, lanes.width).rows(lanes.repeats)
            inputs = lanes.listed(passes), *_sides(passes, grids)
            passes.lanewise(_compared, [rows], self.cmp_mode, target.arch != 2201, *inputs)
            passes.lanewise(formulas.copy, [result], bits.region(result.run).view(result.dtype))

        def defined(*inputs: NDArray) -> Sequence[NDArray]:
            # A count is usually rounded up past the data, so one good lane redeems its byte.
            return [_pack(np.logical_and.reduce(_tables(grids, inputs))) != 0]

        reads = tuple(region for grid in grids for region in grid.regions)
        explain = functools.partial(formulas.explain_scalar, self.pair()[0])
        yield Compute(Compiled(compare, explain), (result,), reads, defined)

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201, a comparison into a tensor leaves the mask as it was."""
        into_tensor = self.result(1).space is Space.UB
        return {} if target.arch == 2201 and into_tensor else super().changes(target)


@shared_operands
class _Into(Lanewise):
    dst: Tensor = written_to_ub()


@shared_operands
class _OfTwo(Lanewise):
    strides = BINARY_STRIDES

    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()


@shared_operands
class _OfOne(Lanewise):
    src: Tensor = read_from_ub()
    scalar: None = value()


@shared_operands
class Compare(_Comparing, _OfTwo, _Into):
    counted_call = "dst, src0, src1, cmp_mode, count"
    strided_call = f"dst, src0, src1, cmp_mode, $mask, repeat_times, {BINARY_PARAMS}"
    preset_types = "src0.dtype, dst.dtype"


@shared_operands
class CompareScalar(_Comparing, _OfOne, _Into):
    counted_call = "dst, src, scalar, cmp_mode, count"
    strided_call = f"dst, src, scalar, cmp_mode, $mask, repeat_times, {UNARY_PARAMS}"
    preset_types = "src.dtype, dst.dtype"
    strides = UNARY_STRIDES


@shared_operands
class CompareToRegister(_Comparing, _OfTwo):
    strided_call = f"src0, src1, cmp_mode, $mask, {BINARY_PARAMS}"
    preset_types = "src0.dtype"
    strides = _ONE_REPEAT

    def counter_lanes(self, count: int) -> Lanes:
        return Lanes.counted(self.width, min(count, self.width))

    def result(self, size: int) -> Region:
        return COMPARE_MASK.elements(size)

    def implied(self, target: Target) -> Implied:
        """On dav-3510: S_V before it, and V_S after it."""
        return Implied((S_V,), (V_S,)) if target.arch == 3510 else Implied()


class _MovingCompareMask(Instruction):
    def pipe(self, target: Target) -> Pipe:
        return Pipe.V if target.arch == 2201 else Pipe.S

    def units(self, target: Target) -> frozenset[Unit]:
        return frozenset([Unit.AIV])

    def sync(self, target: Target) -> Sync | None:
        """On dav-3510 the scalar unit does the work, after a barrier on all pipes."""
        return None if target.arch == 2201 else Drain()

    def in_ub(self) -> Region:
        return next(self.tensors()).region(16).view(dtypes.uint8)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield VectorWork("simple", 16, 1)


@instruction("get_cmp_mask", "GetCmpMask(dst)")
class GetCmpMask(_MovingCompareMask):
    """Stores the 128 bits of the compare mask."""

    dst: Tensor = written_to_ub()

    def steps(self, target: Target) -> Iterable[Step]:
        yield Move(self.in_ub(), COMPARE_MASK.elements(16))


@instruction("set_cmp_mask", "SetCmpMask(src)")
class SetCmpMask(_MovingCompareMask):
    """Loads the 128 bits of the compare mask."""

    src: Tensor = read_from_ub()

    def steps(self, target: Target) -> Iterable[Step]:
        yield Move(COMPARE_MASK.elements(16), self.in_ub())


@shared_operands
class _Selecting(_Into):
    """A set bit takes src0, and a clear one src1."""

    auxiliary = _BITS_IN
    strides = BINARY_STRIDES
    preset_types = "dst.dtype, sel_mask.dtype"
    modes: ClassVar[Sequence[SELMODE]] = (SELMODE.VSEL_CMPMASK_SPR, SELMODE.VSEL_TENSOR_TENSOR_MODE)

    sel_mode: SELMODE = choice(SELMODE)

    def choices(self) -> Tensor:
        return next(tensor for tensor in self.tensors() if tensor.operand == "sel_mask")

    def check(self, target: Target) -> None:
        super().check(target)
        if self.sel_mode not in self.modes:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: sel_mode is {self.sel_mode.name}, but these operands need "
                f"{' or '.join(mode.name for mode in self.modes)}",
            )

    def check_overlap(self, target: Target) -> None:
        for src in self.data()[1:]:
            overlap.check_lanewise(self.mnemonic, self.grid(self.dst), self.grid(src))

    def steps(self, target: Target) -> Iterable[Step]:
        dst, *sources = (self.grid(tensor) for tensor in self.data())
        enabled = self.lanes.enabled()
        reused = enabled[:1] if self.sel_mode is SELMODE.VSEL_CMPMASK_SPR else enabled
        used = len(np.trim_zeros(reused.ravel(), "b"))
        choices = self.choices().region(ceil_div(used, 8)).view(dtypes.uint8)

        def per_lane(packed: NDArray) -> NDArray:
            bits = np.unpackbits(packed, count=reused.size, bitorder="little")
            return bits.view(np.bool_).reshape(reused.shape)

        def select(passes: Passes) -> None:
            table, (repeats, width) = dst.blank(passes), enabled.shape
            pitch = width // 8 if reused is enabled else 0
            bits = self.choices().region(width // 8, (repeats, pitch)).view(BIT)
            passes.lanewise(_selected, [table.rows(repeats)], bits, *_sides(passes, sources))
            dst.store(passes, table)

        def defined(packed: NDArray, *inputs: NDArray) -> Sequence[NDArray]:
            # Selecting is how kernels drop undefined lanes, so either side will do.
            tables = _tables(sources, inputs)
            either = tables[0] | tables[1] if len(tables) == 2 else np.ones_like(enabled)
            return dst.cut(either & per_lane(packed * np.uint8(255)))

        reads = tuple(region for grid in sources for region in grid.regions)
        explain = functools.partial(formulas.explain_scalar, self.dst.dtype)
        yield Compute(Compiled(select, explain), dst.regions, (choices, *reads), defined)
        if target.arch == 2201 and choices.space is Space.UB:
            yield from self._through_compare_mask(choices)

    def _through_compare_mask(self, choices: Region) -> Iterable[Step]:
        """The other modes pass an address or their scalar in it, which is of no use afterwards."""
        kept = choices.run if self.sel_mode is SELMODE.VSEL_CMPMASK_SPR else 0
        yield Move(COMPARE_MASK.elements(kept), attrs.evolve(choices, run=kept))
        yield Fill(COMPARE_MASK.region(16 - kept, offset=kept), defined=False)

    def implied(self, target: Target) -> Implied:
        """On dav-2201, with a tensor of bits: it overwrites the compare mask, and a V barrier
        comes before it, and after it if it has a count and two tensors. On dav-3510, with the
        compare mask: S_V before it.
        """
        if self.choices().space is not Space.UB:
            return Implied((S_V,)) if target.arch == 3510 else Implied()
        ends_with_one = self.has_count and self.sel_mode is not SELMODE.VSEL_TENSOR_SCALAR_MODE
        return (
            Implied((V_BARRIER,), (V_BARRIER,) * ends_with_one)
            if target.arch == 2201
            else Implied()
        )

    def warnings(self, target: Target) -> Iterable[Fault]:
        yield from super().warnings(target)
        if isinstance(self, Preset) and self.choices().space is Space.UB:
            yield Fault(
                Kind.RANGE,
                f"{self.mnemonic}: is_set_mask is reserved, so the vendor's Select uses its mask "
                "argument where this model uses the mask that is set; pass the mask, and leave "
                "is_set_mask on",
            )


@shared_operands
class _Chosen(Lanewise):
    sel_mask: Tensor = read_from_ub()


@shared_operands
class Select(_OfTwo, _Chosen, _Selecting):
    counted_call = "dst, sel_mask, src0, src1, sel_mode, count"
    strided_call = f"dst, sel_mask, src0, src1, sel_mode, $mask, repeat_times, {BINARY_PARAMS}"


@shared_operands
class SelectScalar(_Chosen, _Selecting):
    counted_call = "dst, sel_mask, src0, scalar, sel_mode, count"
    strided_call = f"dst, sel_mask, src0, scalar, sel_mode, $mask, repeat_times, {BINARY_PARAMS}"
    modes = (SELMODE.VSEL_TENSOR_SCALAR_MODE,)

    src0: Tensor = read_from_ub()
    scalar: None = value()


@shared_operands
class SelectByRegister(_OfTwo, _Selecting):
    strided_call = f"dst, src0, src1, repeat_times, {BINARY_PARAMS}"
    modes = (SELMODE.VSEL_CMPMASK_SPR,)

    def choices(self) -> Tensor:
        return COMPARE_MASK


_NEW, _NEW_COUNTED = "int16 uint16 bfloat16 uint32", "int8 uint8 int64 uint64"
_COMPARED = Types("half float32 int32", _NEW, _NEW_COUNTED)
_SELECTED = Types("half float32", f"int32 {_NEW}", _NEW_COUNTED)

# fmt: off
COMPARE = Compare.define(
    "compare", "Compare", "Bit i of dst = the comparison of src0[i] with src1[i]", _COMPARED
)
COMPARE_SCALAR = CompareScalar.define(
    "compare_scalar", "Compares", "Bit i of dst = the comparison of src[i] with the scalar",
    _COMPARED,
)
COMPARE_TO_REGISTER = CompareToRegister.define(
    "compare_to_register", "Compare", "Compares one repeat into the compare mask.",
    Types("half float32"),
)
SELECT = Select.define(
    "select", "Select", "dst[i] = src0[i] if bit i of sel_mask is set, else src1[i]", _SELECTED
)
SELECT_SCALAR = SelectScalar.define(
    "select_scalar", "Select", "dst[i] = src0[i] if bit i of sel_mask is set, else scalar",
    _SELECTED,
)
SELECT_BY_REGISTER = SelectByRegister.define(
    "select_by_register", "Select",
    "dst[i] = src0[i] if bit i of the compare mask is set, else src1[i], in every repeat",
    _SELECTED, template="dst.dtype, sel_mode",
)
# fmt: on
