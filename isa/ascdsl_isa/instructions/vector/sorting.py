"""Sorting. A result is a record of 8 bytes: a score in its low half, an index in its high."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import number, source, switch
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Field,
    Int,
    Ints,
    Params,
    member,
    python_only,
    struct,
)
from ascdsl_isa.instructions.definition.passes import Compiled, Number, Passes, Table
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import (
    Vector,
    constant,
    put,
    take,
    unsigned,
    where,
)
from ascdsl_isa.instructions.vector import formulas, overlap
from ascdsl_isa.instructions.vector.base import (
    VectorInstruction,
    read_from_ub,
    repeats,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.results import MERGED_COUNTS
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import REPEAT_BYTES, ceil_div
from ascdsl_isa.machine.target import Target

__all__ = ["MrgSort4Info", "MrgSortSrcList"]

RECORD_BYTES = 8
GROUP = 32
_LISTS_BY_VALID_BIT = {0b0011: 2, 0b0111: 3, 0b1111: 4}


def _rows(tensor: Tensor, rows: int, length: int, pitch: int, dtype: dtypes.DType) -> Region:
    return tensor.region(dtype.bytes(length), (rows, dtype.bytes(pitch))).view(dtype)


def _whole_rows(inputs: Sequence[NDArray], length: int) -> Sequence[NDArray]:
    """One undefined element may land anywhere in its row."""
    known = np.logical_and.reduce([each.all(axis=-1) for each in inputs])
    return [np.repeat(known[:, None], length, axis=1)]


def _order(scores: Vector) -> Vector:
    """An int32 that is greater for a greater score. Both zeros tie, and NaN comes last."""
    ranks = formulas.rank(where(scores.equals(0), 0, scores), nan_greatest=False)
    return ranks.astype(dtypes.int32)


def _sorted(records: Vector, scores: Vector, indices: Vector) -> Vector:
    """A record's place is the number of those that come before it."""
    order, places = _order(scores), constant(0, dtypes.int32)
    for lane in range(GROUP):
        wins_ties = constant(np.arange(GROUP) > lane, dtypes.int32)
        places = places + (order[lane] + wins_ties > order).astype(dtypes.int32)
    unsorted = indices.astype(records.dtype) << 32 | scores.raw().astype(records.dtype)
    return put(records, places * RECORD_BYTES, unsorted)


def _sorting(bits: int, records: int) -> VectorWork:
    return VectorWork("sort", bits, ceil_div(records * bits, 8 * REPEAT_BYTES))


def _merged(dtype: DType, done: Vector, *lists_and_sizes: Vector) -> tuple[Vector, Vector]:
    """The best of the lists' next records, and the bytes of each list that are then done."""
    heads = []
    for which, table in enumerate(lists_and_sizes[::2]):
        at, size = done[which], lists_and_sizes[2 * which + 1].astype(done.dtype)
        record = take(table, at)
        score = record.astype(unsigned(dtype.bits)).view(dtype)
        standing = _order(score).astype(dtypes.int64) << 2 | 3 - which
        heads.append((where(at < size, standing, -1 << 40), record))
    best, chosen = heads[0]
    for standing, record in heads[1:]:
        best, chosen = formulas.maximum(best, standing), where(standing > best, record, chosen)
    advances = (best & 3).astype(done.dtype).equals(constant([3, 2, 1, 0], done.dtype))
    return chosen, where(advances, done + RECORD_BYTES, done)


def _merge_until_exhausted(
    dtype: DType, filled: list[int], out: NDArray, counts: NDArray, *lists: NDArray
) -> None:
    """`filled` numbers the lists. An empty list takes no part, so it does not stop the merge."""
    records, lengths = np.concatenate(lists, axis=1)[0], [each.size for each in lists]
    scores = records.astype(f"u{dtype.sizeof()}").view(dtype.numpy)
    order = np.argsort(-scores, kind="stable")
    order = order[: np.flatnonzero(np.isin(order, np.cumsum(lengths) - 1))[0] + 1]
    out[0, : len(order)] = records[order]
    counts[:] = np.bincount(np.repeat(filled, lengths)[order], minlength=4)


def _all_or_nothing(*inputs: NDArray) -> Sequence[NDArray]:
    return [np.array(all(each.all() for each in inputs))] * 2


@instruction("sort32", "Sort32(dst, src0, src1, repeat_times)")
class Sort32(VectorInstruction):
    """Each repeat sorts 32 scores, greatest first, with their indices. Ties keep their order."""

    types = Types("half float32")
    auxiliary = {"src1": (dtypes.uint32,)}  # noqa: RUF012

    dst: Tensor = written_to_ub()
    src0: Tensor = read_from_ub()
    src1: Tensor = read_from_ub()
    repeat_times: int = repeats()

    def _regions(self) -> list[Region]:
        held = (dtypes.uint64, self.src0.dtype, dtypes.uint32)
        tensors = zip((self.dst, self.src0, self.src1), held, strict=True)
        return [_rows(each, self.repeat_times, GROUP, GROUP, dtype) for each, dtype in tensors]

    def check_overlap(self, target: Target) -> None:
        records, *sources = self._regions()
        for each in sources:
            overlap.check_apart(self.mnemonic, records, each)

    def steps(self, target: Target) -> Iterable[Step]:
        records, *sources = self._regions()
        sort = Compiled(lambda passes: passes.runwise(_sorted, [], Table(records), *sources))
        yield Compute(sort, (records,), tuple(sources), lambda *each: _whole_rows(each, GROUP))

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield _sorting(self.bits, self.repeat_times * GROUP)


@struct(template="typename T")
class MrgSortSrcList(Params):
    """Two to four sorted lists of records whose scores have this dtype."""

    dtype: DType = python_only()
    src1: Field[Tensor, Any] = read_from_ub()
    src2: Field[Tensor, Any] = read_from_ub()
    src3: Field[Tensor | None, Any] = source(Space.UB, optional=True)
    src4: Field[Tensor | None, Any] = source(Space.UB, optional=True)


@struct()
class MrgSort4Info(Params):
    """What `mrg_sort` merges. A record has 8 bytes."""

    element_lengths: Ints = member(number(0, 4095, "records", many=True), cpp_type="uint16_t[4]")
    if_exhausted_suspension: Bool = switch()
    """True stops when a list runs out. `get_mrg_sort_result` then says how far each list got."""
    valid_bit: Int = member(number(3, 15, "a bit for each list", default=15), cpp=0)
    """3, 7 or 15, for two, three or four lists."""
    repeat_times: Int = number(0, 255, "repeats", default=1)
    """More than 1 needs four lists of one length, back to back."""


@instruction("mrg_sort", "MrgSort(dst, MrgSortSrcList<dst.dtype>{...}, MrgSort4Info{...})")
class MrgSort(MrgSort4Info, MrgSortSrcList, VectorInstruction):
    """Merges two to four sorted lists of records. On a tie, the earlier list comes first.

    Repeats take four lists of one length that lie back to back, and move past all four.
    """

    listed_last = (
        "src1 src2 src3 src4 element_lengths valid_bit repeat_times if_exhausted_suspension"
    )
    types = Types("half float32")

    dst: Tensor = written_to_ub()

    def alignment(self, tensor: Tensor, target: Target) -> int:
        return super().alignment(tensor, target) if tensor.operand == "dst" else RECORD_BYTES

    def _lists(self) -> list[tuple[Tensor, int]]:
        count = _LISTS_BY_VALID_BIT.get(self.valid_bit, 0)
        given = zip(
            (self.src1, self.src2, self.src3, self.src4), self.element_lengths, strict=False
        )
        lists = [(tensor, length) for tensor, length in list(given)[:count] if tensor]
        if not count or len(lists) < count:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: valid_bit is {self.valid_bit}; give 3, 7 or 15, and a tensor "
                "and a length for each of the two, three or four lists",
            )
        return lists

    def _regions(self) -> list[Region]:
        lists = self._lists()
        total = sum(length for _, length in lists)
        return [
            _rows(tensor, self.repeat_times, length, total, dtypes.uint64)
            for tensor, length in [(self.dst, total), *(each for each in lists if each[1])]
        ]

    def check(self, target: Target) -> None:
        length = self.element_lengths[0] if self.element_lengths else 0
        found = [(tensor.address - self.src1.address, size) for tensor, size in self._lists()]
        adjoining = [(at * length * RECORD_BYTES, length) for at in range(4)]
        if self.repeat_times > 1 and (found != adjoining or self.if_exhausted_suspension):
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: repeat_times is {self.repeat_times}, which needs four lists of "
                "one length that follow one another without gaps, and if_exhausted_suspension "
                "off; merge these in one repeat",
            )

    def check_overlap(self, target: Target) -> None:
        merged, *sources = self._regions()
        for each in sources:
            overlap.check_apart(self.mnemonic, merged, each)

    def steps(self, target: Target) -> Iterable[Step]:
        merged, *sources = self._regions()
        if self.if_exhausted_suspension:
            filled = [at for at, (_, length) in enumerate(self._lists()) if length]
            function = functools.partial(_merge_until_exhausted, self.dst.dtype, filled)
            writes = merged, MERGED_COUNTS.elements(1).view(dtypes.uint16)
            yield Compute(function, writes, tuple(sources), _all_or_nothing)
            return

        def merge(passes: Passes) -> None:
            def for_each_record(region: Region, pitch: int = 0) -> Region:
                """Repeats take turns, so that the host can work on several at once."""
                return attrs.evolve(region, axes=((length, pitch), *region.axes))

            done = passes.temporary(dtypes.int32, 4 * self.repeat_times)
            passes.lanewise(constant, [done.elements(4 * self.repeat_times)], 0, done.dtype)
            state = for_each_record(done.region(16, (self.repeat_times, 16)))
            record = for_each_record(attrs.evolve(merged, run=RECORD_BYTES), RECORD_BYTES)
            lists = [
                x for each in sources for x in (Table(for_each_record(each)), Number(each.run))
            ]
            passes.runwise(_merged, [record, state], self.dst.dtype, state, *lists)

        length = merged.shape[-1]
        yield Compute(
            Compiled(merge), (merged,), tuple(sources), lambda *each: _whole_rows(each, length)
        )

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        records = self._regions()[0].size // RECORD_BYTES
        yield _sorting(self.bits, records)
