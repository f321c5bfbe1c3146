"""Running a formula over rows, in tiles that fit the temporary space."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl.adv.lanewise.control import barrier, known, pieces
from ascdsl.adv.lanewise.operands import (
    MAX_REPEATS,
    REPEAT_BITS,
    Layout,
    Operand,
    Operation,
    blocks,
    issue,
)
from ascdsl.adv.lanewise.scratch import Area, Scratch
from ascdsl.adv.lanewise.values import BITWISE, Value
from ascdsl.language import vector
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, ceildiv, maximum, minimum, round_up, saved
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, float32, uint8, uint16

Formula: TypeAlias = Callable[..., Value]
Source: TypeAlias = "Operand | LocalTensor | int | float | Any"
"""A plain tensor is one row, which stands for all. A number or None is passed on unchanged."""

_DST = -1
_PREFERRED_LANES = 64
_BRCB_ROWS = 8


def apply(
    formula: Formula,
    dst: Operand | LocalTensor,
    sources: Sequence[Source],
    width: Int,
    scratch: Scratch | Area,
    rows: Int = 1,
    *,
    dst_is_free: bool = False,
) -> None:
    """dst = formula(*sources), converted to the type of dst.

    dst may be one of the sources, unless `dst_is_free` lets it hold intermediate results.
    """
    result = _operand(dst)
    value = _traced(formula, sources).to(result.dtype)
    if value.stored.source is not None:
        value = value | value  # a copy that keeps every bit
    plan = _Plan(value, result, dst_is_free, known(rows == 1))
    for tile in plan.tiles(rows, width, scratch):
        plan.run(tile)


def _operand(given: Operand | LocalTensor) -> Operand:
    return given if isinstance(given, Operand) else Operand(given)


def _traced(formula: Formula, sources: Sequence[Source]) -> Value:
    return formula(
        *(
            Value(each.dtype, source=_operand(each))
            if isinstance(each, Operand | LocalTensor)
            else each
            for each in sources
        )
    )


def widened(formula: Formula, dtype: DType = float32) -> Formula:
    """The formula, with each of its tensors converted first."""
    return lambda *terms: formula(*(x.to(dtype) if isinstance(x, Value) else x for x in terms))


def copy(dst: Operand | LocalTensor, src: Source, width: Int, rows: Int = 1) -> None:
    """dst = src, of one type."""
    apply(lambda x: x, dst, [src], width, Scratch("a copy", None, 0), rows)


@attrs.frozen
class Reduction:
    combine: Operation
    of_repeat: Operation | None
    identity: float

    def of(self, one: Value, other: Value) -> Value:
        return Value(one.dtype, self.combine, (one, other))

    def finish(self, dst: LocalTensor, src: Operand, rows: Int, width: Int) -> None:
        """Reduces rows of at most one repeat."""
        assert self.of_repeat is not None
        order = () if self is SUM else (vector.ReduceOrder.ORDER_ONLY_VALUE,)
        vector.set_mask_norm()
        for row, repeats in pieces(rows, MAX_REPEATS, "row"):
            first = src.at(row, 0).tensor
            self.of_repeat(dst[row], first, width, repeats, 1, 1, src.pitch // src.dtype.c0, *order)
        vector.reset_mask()
        barrier()


SUM = Reduction(vector.add, vector.whole_reduce_sum, 0)
MAX = Reduction(vector.max, vector.whole_reduce_max, -math.inf)
MIN = Reduction(vector.min, vector.whole_reduce_min, math.inf)


def reduce_rows(
    reduction: Reduction,
    formula: Formula,
    dst: LocalTensor,
    sources: Sequence[Source],
    width: Int,
    scratch: Scratch | Area,
    rows: Int = 1,
) -> None:
    """dst[i] reduces row i of formula(*sources), in the type of dst."""
    dtype = dst.dtype
    value = _traced(formula, sources).to(dtype)
    lanes = REPEAT_BITS // dtype.bits
    if value.source is not None and known(width <= lanes):
        reduction.finish(dst, value.source, rows, width)
        return
    plan = _Plan(value, None, False, False)
    tiling = plan.tiling(rows, width, scratch, REPEAT_BITS // 8)
    assert tiling.area is not None
    totals = Operand(tiling.area.at(0, dtype), lanes, Layout.FOLDED)
    limit = 2 ** (dtype.bits - 1)
    identity = reduction.identity
    identity = identity if dtype.floating else int(max(-limit, min(identity, limit - 1)))
    for row, height in pieces(rows, tiling.height, "row"):
        if known(width <= lanes) and (tiling.width is None or known(width <= tiling.width)):
            reduction.finish(dst[row], plan.run(tiling.tile(row, height, 0, width)), height, width)
            continue
        vector.duplicate(totals.tensor, identity, height * lanes)
        barrier()
        for column, size in pieces(width, tiling.width, "column"):
            terms = plan.run(tiling.tile(row, height, column, size))
            issue(reduction.combine, [totals, terms, totals], (), height, size)
        reduction.finish(dst[row], totals, height, lanes)


@attrs.frozen
class _Tile:
    row: Any
    height: Any
    column: Any
    width: Any
    tiling: _Tiling


@attrs.frozen
class _Tiling:
    """The largest tile, and where its parts lie in the area. None means that there is no limit."""

    area: Area | None = None
    height: Any = None
    width: Any = None
    blocks_at: Sequence[Any] = ()
    slots_at: Sequence[Any] = ()

    def tile(self, row: Int, height: Int, column: Int, width: Int) -> _Tile:
        return _Tile(row, height, column, width, self)


class _Plan:
    """A formula's operations in order, with a slot of temporary space for each result."""

    def __init__(self, value: Value, dst: Operand | None, dst_is_free: bool, flat: bool) -> None:
        self.value, self.dst = value, dst
        ordered = _ordered(value.stored, {})
        self.steps = [each for each in ordered if each.source is None]
        self.spread = [
            each for each in ordered if each.source and each.source.layout is Layout.PER_ROW
        ]
        self.granule = max(each.dtype.c0 for each in ordered)
        self.slots: dict[Value, int] = {}
        self.slot_count = 0
        self._assign_slots(dst_is_free, flat)
        held = [each.dtype.sizeof() for each, slot in self.slots.items() if slot != _DST]
        self.lane_bytes = max(held, default=0)

    def _assign_slots(self, dst_is_free: bool, flat: bool) -> None:
        last_use = {
            each.stored: index for index, step in enumerate(self.steps) for each in step.inputs
        }
        sources_end = max((at for each, at in last_use.items() if each.source), default=0)
        if any(step.operation in (vector.gather, vector.mul_add_dst) for step in self.steps):
            sources_end = len(self.steps)
        free = [_DST] if self.dst else []
        for index, step in enumerate(self.steps):
            dying = dict.fromkeys(
                self.slots[each.stored]
                for each in step.inputs
                if each.stored in self.slots and last_use[each.stored] == index
            )
            if _works_in_place(step):
                free, dying = [*free, *dying], {}
            dst_fits = self.dst is not None and self.dst.dtype.bits == step.dtype.bits
            dst_fits &= dst_is_free or (flat and index >= sources_end)
            usable = [slot for slot in free if slot != _DST or dst_fits]
            if self.dst and step is self.steps[-1]:
                usable = [_DST]
            elif not usable:
                usable, self.slot_count = [self.slot_count], self.slot_count + 1
            self.slots[step] = min(usable)
            free = [slot for slot in (*free, *dying) if slot != self.slots[step]]

    def tiling(self, rows: Int, width: Int, scratch: Scratch | Area, row_bytes: int = 0) -> _Tiling:
        """The area starts with `row_bytes` for each row of a tile."""
        per_lane = self.slot_count * self.lane_bytes
        per_row = row_bytes + BLOCK_BYTES * len(self.spread)
        if not (per_lane or per_row):
            return _Tiling()
        # brcb starts on a block of its source, and takes eight rows at a time.
        slack = [(each.dtype.c0 + _BRCB_ROWS - 2) * BLOCK_BYTES for each in self.spread]
        fixed, padded = sum(slack), saved(round_up(maximum(width, 1), self.granule), "padded")
        area = scratch.claim(
            fixed + per_row + per_lane * self.granule,
            fixed + rows * (per_row + per_lane * padded),
            fixed + per_row + per_lane * minimum(padded, _PREFERRED_LANES),
        )
        room, widest = area.size - fixed, None
        if per_lane:
            fitting = (room - per_row) // (per_lane * self.granule) * self.granule
            widest = saved(minimum(padded, fitting), "tile_width")
        height: Any = 1
        if not known(rows == 1):
            most = minimum(maximum(rows, 1), (MAX_REPEATS - 4) * _BRCB_ROWS)
            each_row = per_row if widest is None else per_row + per_lane * widest
            height = saved(minimum(most, room // each_row), "tile_height")
        sizes = [height * row_bytes, *(height * BLOCK_BYTES + extra for extra in slack)]
        sizes += [height * widest * self.lane_bytes] * self.slot_count if per_lane else []
        starts = [sizes[0]]
        for size in sizes[1:-1]:
            starts.append(saved(starts[-1] + size, "offset"))
        return _Tiling(area, height, widest, starts[: len(slack)], starts[len(slack) :])

    def tiles(self, rows: Int, width: Int, scratch: Scratch | Area) -> Iterator[_Tile]:
        tiling = self.tiling(rows, width, scratch)
        for row, height in pieces(rows, tiling.height, "row"):
            for column, size in pieces(width, tiling.width, "column"):
                yield tiling.tile(row, height, column, size)

    def run(self, tile: _Tile) -> Operand:
        """Issues the formula for one tile, and returns where its result is."""
        spread = {
            each: _spread(each, tile, at)
            for each, at in zip(self.spread, tile.tiling.blocks_at, strict=False)
        }

        def place(value: Value) -> Operand:
            stored = value.stored
            if stored in spread:
                return spread[stored].viewed(value.dtype)
            if outside := stored.source or (self.dst if self.slots[stored] == _DST else None):
                return outside.at(tile.row, tile.column).viewed(value.dtype)
            assert tile.tiling.area is not None
            tensor = tile.tiling.area.at(tile.tiling.slots_at[self.slots[stored]], value.dtype)
            return Operand(tensor, tile.tiling.width)

        for step in self.steps:
            involved = (step, *step.inputs)
            inside = all(self.slots.get(each.stored, _DST) != _DST for each in involved)
            whole = inside and not known(tile.height == 1)  # a count is cheaper than strides
            width = tile.tiling.width if whole else tile.width
            _issue_step(step, [place(each) for each in involved], tile, width)
        return place(self.value)


def _ordered(value: Value, seen: dict[Value, None]) -> dict[Value, None]:
    """Every stored value that this one depends on, each after its inputs."""
    if value not in seen:
        for each in value.inputs:
            _ordered(each.stored, seen)
        seen[value] = None
    return seen


def _works_in_place(step: Value) -> bool:
    if step.operation in (vector.gather, vector.mul_add_dst):
        return False
    return all(each.dtype.bits == step.dtype.bits for each in step.inputs)


def _spread(value: Value, tile: _Tile, offset: Int) -> Operand:
    """One block for each of the tile's rows."""
    assert value.source is not None and tile.tiling.area is not None
    dtype: DType = value.dtype
    tensor, skipped = tile.tiling.area.at(offset, dtype), tile.row % dtype.c0
    repeats = ceildiv(skipped + tile.height, _BRCB_ROWS)
    first = value.source.tensor[tile.row - skipped]
    vector.brcb(tensor, first, repeats, vector.BrcbRepeatParams())
    barrier()
    return blocks(tensor[skipped * dtype.c0])


def _issue_step(step: Value, operands: list[Operand], tile: _Tile, width: Int) -> None:
    operation, extra = step.operation, step.extra
    assert operation is not None
    if operation is vector.create_vec_index:
        extra = (tile.column,)
    elif operation is vector.gather:
        operands, extra = [operands[0], Operand(extra[0]), operands[1]], (0,)
    elif operation is vector.mul_add_dst:
        total, addend, *factors = operands
        issue(vector.muls, [total, addend], (1,), tile.height, width)
        operands = [total, *factors]
    elif operation in BITWISE:  # dav-2201 has these for 16 bits only
        bits = uint8 if step.dtype.bits == 8 else uint16
        operands = [each.viewed(bits) for each in operands]
        width = width * (step.dtype.bits // bits.bits)
    issue(operation, operands, extra, tile.height, width)
