"""Sums, maxima and minima over pairs, blocks, repeats and whole tensors."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from ascdsl_isa.instructions.definition.implied import S_MTE3, S_V, V_S, Implied
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import choice, number, switch
from ascdsl_isa.instructions.definition.passes import Compiled, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.settings import MASK_NORMAL
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    constant,
    join,
    unsigned,
    where,
)
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import read_from_ub, repeats, stride, written_to_ub
from ascdsl_isa.instructions.vector.forms import Lanewise, mask_state
from ascdsl_isa.instructions.vector.lanes import Grid, Lanes, Walk, first_bits
from ascdsl_isa.instructions.vector.results import REDUCED_SUM
from ascdsl_isa.instructions.vector.rounding import limits
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.target import Target


class ReduceType(enum.IntEnum):
    """What a reduction computes."""

    SUM = 0
    MAX = 1
    MIN = 2

    def identity(self, dtype: DType) -> float:
        if self is ReduceType.SUM:
            return 0
        least, greatest = (-math.inf, math.inf) if dtype.floating else limits(dtype)
        return least if self is ReduceType.MAX else greatest

    def of_two(self, left: Vector, right: Vector) -> Vector:
        return (operator.add, formulas.maximum, formulas.minimum)[self](left, right)

    def over(self, values: Vector, group: int) -> Vector:
        """Reduces each group of lanes."""
        if self is ReduceType.SUM:
            return formulas.canonical(formulas.in_pairs(self.of_two, values, group))
        ranks = formulas.rank(values, nan_greatest=self is ReduceType.MAX)
        best = formulas.in_pairs(self.of_two, ranks, group)
        return formulas.canonical(formulas.from_rank(best, values.dtype))


_NOWHERE = (1 << 31) - 1


def _matches(values: Vector, best: Vector, on: Vector, places: Vector) -> Vector:
    """The places of the enabled lanes that hold the maximum or minimum."""
    return where((values.equals(best) | values.is_nan()) & on, places, _NOWHERE)


def _first(places: Vector, dtype: DType) -> Vector:
    """An index as the chip stores it: an unsigned integer in the place of an element."""
    first = ReduceType.MIN.over(places, places.lanes)
    return where(first.equals(_NOWHERE), 0, first).astype(unsigned(dtype.bits)).view(dtype)


def first_lane(values: Vector, best: Vector, on: Vector, dtype: DType) -> Vector:
    """The first enabled lane that holds the maximum or minimum, as an element of `dtype`."""
    return _first(_matches(values, best, on, constant(range(values.lanes), dtypes.int32)), dtype)


def _reduced(reduction: ReduceType, dtype: DType, group: int, values: Vector) -> Vector:
    return reduction.over(values.astype(dtype), group)


class ReduceOrder(enum.IntEnum):
    """What each repeat's maximum or minimum leaves in dst."""

    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3


def _with_lane(reduction: ReduceType, order: ReduceOrder, values: Vector, on: Vector) -> Vector:
    best = reduction.over(values, values.lanes)
    if order is ReduceOrder.ORDER_ONLY_INDEX:
        return first_lane(values, best, on, unsigned(max(best.dtype.bits, 32))).view(best.dtype)
    parts = best, first_lane(values, best, on, best.dtype)
    return join(*(parts if order is ReduceOrder.ORDER_VALUE_INDEX else parts[::-1]))


_GROUP_STRIDES = {
    "repeat_times": repeats(),
    "dst_rep_stride": number(0, 65535, "results of one repeat", default=1),
    "src_blk_stride": stride(1, 65535),
    "src_rep_stride": stride(8, 65535),
}
_GROUP_CALL = f"dst, src, $mask, {', '.join(_GROUP_STRIDES)}"


@shared_operands
class _Reduction(Lanewise):
    reduction: ClassVar[ReduceType]

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()

    @property
    def bits(self) -> int:
        return self.src.dtype.bits

    def rows(self, passes: Passes) -> Region:
        return self.grid(self.src).rows(passes, self.reduction.identity(self.src.dtype))

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        count = self.lanes.repeats
        yield VectorWork(self.rate, self.bits, count, (self.walk(self.src).blocks(count),))


@shared_operands
class GroupReduction(_Reduction):
    """Reduces each group of lanes. For an empty group dav-2201 writes nothing."""

    strided_call = _GROUP_CALL
    preset_types = "dst.dtype, src.dtype"
    strides = _GROUP_STRIDES
    group_bytes: ClassVar[int | None] = None
    """The size of a group, which is otherwise a pair."""
    dst_rep_stride = 1

    @property
    def group(self) -> int:
        return self.group_bytes // self.src.dtype.sizeof() if self.group_bytes else 2

    @property
    def fields(self) -> int:
        """Elements of dst for each group."""
        return 1

    @property
    def result_bytes(self) -> int:
        return self.dst.dtype.bytes(self.width // self.group * self.fields)

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return min(self.result_bytes, BLOCK_BYTES) if tensor is self.dst else BLOCK_BYTES

    def results(self, target: Target) -> Grid:
        groups = self.lanes.grouped(self.group)
        if self.fields > 1:
            groups = Lanes(self.fields, groups.repeats, first_bits(self.fields))
        elif target.arch == 3510:
            groups = groups.unmasked()
        pitch = self.dst_rep_stride * self.result_bytes
        return Grid(groups, Walk(self.dst, groups.width, BLOCK_BYTES, pitch))

    def check_overlap(self, target: Target) -> None:
        overlap.check_feedback(self.mnemonic, self.results(target), self.grid(self.src))

    def reduce(self, passes: Passes, results: Region) -> None:
        rows = self.rows(passes)
        passes.runwise(_reduced, [results], self.reduction, results.dtype, self.group, rows)

    def steps(self, target: Target) -> Iterable[Step]:
        src, dst = self.grid(self.src), self.results(target)
        shape = self.lanes.repeats, -1, self.group

        def reduce(passes: Passes) -> None:
            table = dst.blank(passes)
            self.reduce(passes, table.rows(self.lanes.repeats))
            dst.store(passes, table)

        def defined(*inputs: NDArray) -> Sequence[NDArray]:
            groups = src.read(inputs, True).reshape(shape).all(axis=-1)
            return dst.cut(groups.repeat(self.fields, axis=-1))

        yield Compute(Compiled(reduce), dst.regions, src.regions, defined)


@shared_operands
class RepeatExtreme(GroupReduction):
    strided_call = f"{_GROUP_CALL}, order"
    group_bytes = REPEAT_BYTES
    rate = "reduce_repeat"

    order: ReduceOrder = choice(ReduceOrder, default=ReduceOrder.ORDER_VALUE_INDEX)

    @property
    def fields(self) -> int:
        if self.order is ReduceOrder.ORDER_ONLY_INDEX:
            return 32 // self.bits
        return 1 if self.order is ReduceOrder.ORDER_ONLY_VALUE else 2

    def reduce(self, passes: Passes, results: Region) -> None:
        if self.order is ReduceOrder.ORDER_ONLY_VALUE:
            super().reduce(passes, results)
        else:
            inputs = self.rows(passes), self.lanes.listed(passes)
            passes.runwise(_with_lane, [results], self.reduction, self.order, *inputs)


_TOTAL_STRIDES = {"repeat_times": repeats(4095), "src_rep_stride": stride(8, 65535)}
_THROUGH_THE_SCALAR_UNIT = Implied(after=(V_S, S_V, S_MTE3))
_SCRATCH: dict[str, tuple[Any, ...]] = {"shared_tmp_buffer": ()}


def _in_turn(passes: Passes, reduction: ReduceType, rows: Region) -> Region:
    """Reduces the runs of a region to one, lane by lane, in their order."""
    ((count, pitch),) = rows.axes
    total = passes.temporary(rows.dtype, rows.shape[-1]).region(rows.run)
    apply = passes.lanewise if rows.run >= BLOCK_BYTES else passes.runwise
    apply(formulas.copy, [total], attrs.evolve(rows, axes=()))
    rest = attrs.evolve(rows, start=rows.start + pitch, axes=((count - 1, pitch),))
    apply(ReduceType.of_two, [total], reduction, total, rest)
    return total


def _each_run(passes: Passes, reduction: ReduceType, rows: Region, room: int = 0) -> Region:
    """Reduces each run to an element. Zeros follow these, up to `room` elements."""
    count, dtype = math.prod(rows.shape[:-1]), rows.dtype
    results = passes.temporary(dtype, max(count, room))
    if room > count:
        passes.lanewise(constant, [results.elements(room)], 0, dtype)
    each = Walk.packed(results, 1).rows(count) if rows.axes else results.elements(1)
    passes.runwise(_reduced, [each], reduction, dtype, rows.shape[-1], rows)
    return each


@shared_operands
class _Total(_Reduction):
    """Reduces every enabled lane. dav-2201 keeps partial results in the scratch tensor."""

    preset_types = None
    strides = _TOTAL_STRIDES
    auxiliary = _SCRATCH
    rate = "reduce_repeat"

    shared_tmp_buffer: Tensor = written_to_ub()

    def levels(self, fields: int) -> list[int]:
        """The repeats of each pass, when each repeat leaves this many elements for the next."""
        levels = [self.lanes.repeats]
        while levels[-1] > 1:
            levels.append(ceil_div(levels[-1] * fields, self.width))
        return levels

    def scratch(self, *counts: int) -> Region:
        blocks = sum(ceil_div(count, self.src.dtype.c0) for count in counts)
        return self.shared_tmp_buffer.region(blocks * BLOCK_BYTES).view(self.src.dtype)

    def total(self, passes: Passes, target: Target) -> Region:
        """Leaves the result in a temporary region."""
        raise NotImplementedError

    def step(self, target: Target, scratch: Sequence[Region], results: Sequence[Region]) -> Step:
        src = self.grid(self.src)

        def reduce(passes: Passes) -> None:
            total = self.total(passes, target)
            for result in results:
                passes.runwise(formulas.copy, [result], total)

        def defined(*inputs: NDArray) -> Sequence[NDArray]:
            known = all(each.all() for each in inputs)
            return [np.zeros(region.shape, bool) for region in scratch] + [
                np.full(region.shape, known) for region in results
            ]

        return Compute(Compiled(reduce), (*scratch, *results), src.regions, defined)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield from super().vector_work(target)
        for count in self.levels(1 if self.reduction is ReduceType.SUM else 2)[1:]:
            yield VectorWork(self.rate, self.bits, count)


@shared_operands
class TotalSum(_Total):
    counted_call = "dst, src, dst.dtype(shared_tmp_buffer), count"
    strided_call = "dst, src, dst.dtype(shared_tmp_buffer), $mask, repeat_times, src_rep_stride"
    reduction = ReduceType.SUM

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.sizeof() if tensor is self.dst else BLOCK_BYTES

    def accumulates(self, target: Target) -> bool:
        return self.has_count and target.arch == 2201

    def total(self, passes: Passes, target: Target) -> Region:
        rows, count, summing = self.rows(passes), self.lanes.repeats, self.reduction
        if self.accumulates(target):
            return _each_run(
                passes, summing, _in_turn(passes, summing, _each_run(passes, summing, rows))
            )
        if self.has_count and count <= 4:
            return _each_run(passes, summing, _in_turn(passes, summing, rows))
        count = 1 << (count - 1).bit_length()
        sums = _each_run(passes, summing, rows, count)
        while count > 1:
            group = min(count, self.width)
            count, run = count // group, sums.dtype.bytes(group)
            sums = _each_run(passes, summing, attrs.evolve(sums, run=run, axes=((count, run),)))
        return sums

    def steps(self, target: Target) -> Iterable[Step]:
        scratch, results = [], [self.dst.elements(1)]
        if self.has_count:
            results.append(REDUCED_SUM.region(results[0].run).view(self.dst.dtype))
        elif target.arch == 2201:
            scratch.append(self.scratch(self.lanes.repeats))
        if self.lanes.count:
            yield self.step(target, scratch, results)

    def implied(self, target: Target) -> Implied:
        """On dav-2201: V_S, S_V and S_MTE3 after it, unless a masked form has more repeats than a
        repeat has lanes. On dav-3510: V_S after the count form for floats.
        """
        if target.arch == 3510:
            return Implied(after=(V_S,) * (self.has_count and self.dst.dtype.floating))
        stays_on_v = not self.has_count and self.lanes.repeats > self.width
        return _THROUGH_THE_SCALAR_UNIT if self.lanes.count and not stays_on_v else Implied()

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201, a masked form with several repeats leaves the mask of its last pass."""
        if not self.lanes.count:
            return {}
        if target.arch == 3510 or self.has_count or self.lanes.repeats == 1:
            return super().changes(target)
        passes = ceil_div(self.lanes.repeats, self.width)
        mask = self.lanes.repeats if passes == 1 else first_bits(passes)  # a count, or lanes
        return {**mask_state(mask), State.MASK_MODE: MASK_NORMAL}


@shared_operands
class TotalExtreme(_Total):
    counted_call = f"{TotalSum.counted_call}, cal_index"
    strided_call = f"{TotalSum.strided_call}, cal_index"

    cal_index: bool = switch()

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return tensor.dtype.bytes(1 + self.cal_index) if tensor is self.dst else BLOCK_BYTES

    def total(self, passes: Passes, target: Target) -> Region:
        rows, (repeats, width) = self.rows(passes), (self.lanes.repeats, self.width)
        best = _each_run(passes, self.reduction, _in_turn(passes, self.reduction, rows))
        if not self.cal_index:
            return best
        found = passes.temporary(dtypes.int32, repeats * width)
        numbered, matches = self.lanes.numbered(passes), Walk.packed(found, width).rows(repeats)
        passes.lanewise(_matches, [matches], rows, best, self.lanes.listed(passes), numbered)
        both = passes.temporary(best.dtype, 2).elements(2)
        passes.runwise(_with_first, [both], best, _in_turn(passes, ReduceType.MIN, matches))
        return both

    def steps(self, target: Target) -> Iterable[Step]:
        kept = self.levels(2) if self.cal_index else self.levels(2)[:1]
        scratch = [self.scratch(*(2 * count for count in kept))] if target.arch == 2201 else []
        if self.lanes.count:
            yield self.step(target, scratch, [self.dst.elements(1 + self.cal_index)])

    def implied(self, target: Target) -> Implied:
        """On dav-2201: V_S, S_V and S_MTE3 after it, unless it finds the index in one repeat."""
        stays_on_v = self.cal_index and self.lanes.repeats == 1
        reads_back = target.arch == 2201 and self.lanes.count and not stays_on_v
        return _THROUGH_THE_SCALAR_UNIT if reads_back else Implied()

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 every form leaves the mask of its last pass, and the mode as it was."""
        if target.arch == 3510:
            return super().changes(target)
        if not self.lanes.count:
            return {}
        if self.lanes.repeats == 1:
            return (
                mask_state(first_bits(self.lanes.count))
                if self.has_count
                else super().changes(target)
            )
        if self.has_count and self.lanes.tail:
            return mask_state(0b11)  # the last pass compares the body's result with the tail's
        # A pass reads the even lanes, which hold the values of the pass before it.
        *_, values, _ = levels = self.levels(2)
        idle_pass = len(levels) == 2 and not self.cal_index
        return mask_state(first_bits(2 * (1 if idle_pass else values)) // 3)

    def relies_on(self, target: Target) -> Iterable[State]:
        return (State.MASK_MODE,) if target.arch == 2201 else ()


def _with_first(best: Vector, places: Vector) -> Vector:
    return join(best, _first(places, best.dtype))


_FLOATS = Types("half float32")
_EXTREMES = Types("half float32", "int16 uint16 int32 uint32", "int64 uint64")


def _of(kind: ReduceType, **traits: Any) -> dict[str, Any]:
    return {"reduction": kind, "template": f"ReduceType::{kind.name}", **traits}


_BLOCKS = {"group_bytes": BLOCK_BYTES, "rate": "reduce_block"}

# fmt: off
PAIR_REDUCE_SUM = GroupReduction.define(
    "pair_reduce_sum", "ReducePairElem", "Adds each even element to the next.", _FLOATS,
    **_of(ReduceType.SUM),
)
BLOCK_REDUCE_SUM = GroupReduction.define(
    "block_reduce_sum", "ReduceDataBlock", "Sums each block, as a tree of pairs.", _FLOATS,
    **_of(ReduceType.SUM, **_BLOCKS),
)
BLOCK_REDUCE_MAX = GroupReduction.define(
    "block_reduce_max", "ReduceDataBlock", "Finds each block's maximum.", _FLOATS,
    **_of(ReduceType.MAX, **_BLOCKS),
)
BLOCK_REDUCE_MIN = GroupReduction.define(
    "block_reduce_min", "ReduceDataBlock", "Finds each block's minimum.", _FLOATS,
    **_of(ReduceType.MIN, **_BLOCKS),
)
WHOLE_REDUCE_SUM = GroupReduction.define(
    "whole_reduce_sum", "ReduceRepeat", "Sums each repeat, as a tree of pairs.",
    Types("half float32", "int32 uint32 int16>int32 uint16>uint32"),
    **_of(ReduceType.SUM, group_bytes=REPEAT_BYTES, rate="reduce_repeat"),
)
WHOLE_REDUCE_MAX = RepeatExtreme.define(
    "whole_reduce_max", "ReduceRepeat", "Finds each repeat's maximum, and its first lane.",
    _EXTREMES, **_of(ReduceType.MAX),
)
WHOLE_REDUCE_MIN = RepeatExtreme.define(
    "whole_reduce_min", "ReduceRepeat", "Finds each repeat's minimum, and its first lane.",
    _EXTREMES, **_of(ReduceType.MIN),
)
REDUCE_SUM = TotalSum.define(
    "reduce_sum", "ReduceSum", "Sums every element into dst[0].",
    Types("half float32", "int32 uint32", "int64 uint64"),
)
REDUCE_MAX = TotalExtreme.define(
    "reduce_max", "ReduceMax", "dst[0] = the maximum; with cal_index, dst[1] = its first index.",
    _EXTREMES, reduction=ReduceType.MAX,
)
REDUCE_MIN = TotalExtreme.define(
    "reduce_min", "ReduceMin", "dst[0] = the minimum; with cal_index, dst[1] = its first index.",
    _EXTREMES, reduction=ReduceType.MIN,
)
# fmt: on
