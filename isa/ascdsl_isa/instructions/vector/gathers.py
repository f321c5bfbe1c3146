"""Instructions whose addresses depend on data.

The footprint of the operand that they index is all of its tensor, from where the operand starts.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import number, switch
from ascdsl_isa.instructions.definition.params import (
    Int,
    Params,
    member,
    struct,
)
from ascdsl_isa.instructions.definition.passes import Compiled, Number, Passes, Table
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.settings import MASK_NORMAL
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step, VectorWork
from ascdsl_isa.instructions.definition.vectors import (
    BIT,
    Vector,
    constant,
    join,
    put,
    refuse,
    take,
    where,
)
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.instructions.vector.base import (
    MAX_COUNT,
    VectorInstruction,
    read_from_ub,
    repeats,
    stride,
    written_to_ub,
)
from ascdsl_isa.instructions.vector.fills import OTHER_WIDTHS, WORDS
from ascdsl_isa.instructions.vector.forms import Lanewise, mask_state
from ascdsl_isa.instructions.vector.lanes import Grid, Lanes, Walk, first_bits
from ascdsl_isa.instructions.vector.results import REMAIN_COUNT
from ascdsl_isa.instructions.vector.types import Types
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BLOCKS, REPEAT_BYTES, ceil_div, round_up
from ascdsl_isa.machine.target import Target

__all__ = ["GatherMaskParams", "GatherRepeatParams"]

_OFFSETS = dict.fromkeys(("src_offset", "dst_offset", "offset"), (dtypes.uint32, dtypes.int32))


def reach(tensor: Tensor, target: Target, skip: int = 0) -> Region:
    """From `skip` bytes into an operand to the end of its tensor; at least one element."""
    end = target.sizes[Space.UB] if tensor.size is None else tensor.base + tensor.size
    size = tensor.dtype.sizeof()
    return tensor.region(max((end - tensor.address - skip) // size, 1) * size, offset=skip)


def places(mnemonic: str, offsets: NDArray, unit: int, region: Region) -> NDArray:
    """Byte offsets into a region as indices of pieces of `unit` bytes."""
    offsets = offsets.view(np.uint32)
    name = region.tensor.name if region.tensor else "UB"
    if (outside := offsets[offsets > region.run - unit]).size:
        raise Fault(
            Kind.BOUNDS,
            f"{mnemonic}: an offset is {outside[0]}, but only {region.run} bytes of {name} lie "
            "past the base; offsets count bytes, and must be written before they are used",
        )
    if (uneven := offsets[offsets % unit != 0]).size:
        raise Fault(
            Kind.ALIGNMENT,
            f"{mnemonic}: an offset is {uneven[0]}, which is not a multiple of {unit}; offsets "
            f"count bytes, so multiply an index by {unit}",
        )
    return offsets // unit


def offset_checks(unit: int, size: Vector, offsets: Vector) -> Vector:
    """Refuses what `places` does."""
    offsets = offsets.raw()
    outside = (offsets > (size - unit).astype(offsets.dtype)) | (size < unit)
    return refuse(outside | ((offsets & unit - 1) > 0))


def _taken(table: Vector, size: Vector, offsets: Vector) -> Vector:
    """Lanes past the end of a run hold any offset."""
    offsets = offsets.raw()
    return take(table, where(offsets < size.astype(offsets.dtype), offsets, 0))


def take_at(passes: Passes, dst: Region, table: Region, offsets: Region) -> None:
    """Copies the elements at byte offsets that are known to be good."""
    passes.lanewise(_taken, [dst], Table(table), Number(table.run), offsets)


def _scattered(
    size: int, unit: int, table: Vector, on: Vector, offsets: Vector, values: Vector
) -> Vector:
    """The table's elements have `size` bytes, and the offsets are for elements of `unit`."""
    return put(table, offsets.raw() / unit * size, values, on)


def _claim_checks(unit: int, claims: Vector, on: Vector, offsets: Vector, lanes: Vector) -> Vector:
    return refuse(on & ~take(claims, offsets.raw() / unit * 4).equals(lanes))


def block_taken(table: Vector, offset: Vector) -> Vector:
    words = constant(range(0, BLOCK_BYTES, table.dtype.sizeof()), dtypes.uint32)
    return take(table, offset.raw() + words)


def refuse_in_place(mnemonic: str, dst: Tensor, src: Tensor) -> None:
    if dst.address == src.address:
        raise Fault(
            Kind.RACE,
            f"{mnemonic}: dst ({dst.name}) and {src.operand} ({src.name}) both start at byte "
            f"{dst.address} of UB, but {mnemonic} cannot work in place; write to another tensor",
        )


@shared_operands
class _Indexed(Lanewise):
    auxiliary = _OFFSETS
    preset_types = None
    rate = "gather"

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()

    def relocatable(self, target: Target) -> bool:
        """How far it may reach depends on where in its tensor an operand starts."""
        return False

    def check_overlap(self, target: Target) -> None:
        refuse_in_place(self.mnemonic, self.dst, self.src)

    def indexed(self, tensor: Tensor, base: int, target: Target) -> Region:
        if base % tensor.dtype.sizeof():
            raise Fault(
                Kind.ALIGNMENT,
                f"{self.mnemonic}: {tensor.operand}_base is {base}, but it counts bytes, so it "
                f"must be a multiple of {tensor.dtype.sizeof()}",
            )
        return reach(tensor, target, base)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield VectorWork(self.rate, self.bits, self.lanes.repeats)


_GATHER_STRIDES = {"repeat_times": repeats(), "dst_rep_stride": stride(8, 65535)}
_SCATTER_STRIDES = {"repeat_times": repeats(), "src_rep_stride": stride(8)}


@shared_operands
class Gather(_Indexed):
    counted_call = "dst, src, uint32_t(src_offset), src_base, count"
    strided_call = "dst, src, uint32_t(src_offset), src_base, $mask, repeat_times, dst_rep_stride"
    strides = _GATHER_STRIDES

    src_offset: Tensor = read_from_ub()
    src_base: int = number(0, MAX_COUNT, "bytes")

    def steps(self, target: Target) -> Iterable[Step]:
        dst, offsets = self.grid(self.dst), self.grid(self.src_offset)
        src = self.indexed(self.src, self.src_base, target)

        unit = src.dtype.sizeof()

        def gather(passes: Passes) -> None:
            table, chosen = dst.blank(passes), offsets.rows(passes, 0)
            passes.lanewise(offset_checks, [], unit, Number(src.run), chosen)
            take_at(passes, table.rows(self.lanes.repeats), src, chosen)
            dst.store(passes, table)

        def explain(*views: NDArray) -> None:
            places(self.mnemonic, offsets.read(views[len(dst.regions) + 1 :], 0), unit, src)

        def defined(table: NDArray, *inputs: NDArray) -> Sequence[NDArray]:
            return dst.cut(offsets.read(inputs, True) & table.any())

        if self.lanes.count:
            reads = src, *offsets.regions
            yield Compute(Compiled(gather, explain), dst.regions, reads, defined, table=True)

    def changes(self, target: Target) -> Mapping[State, int]:
        """It leaves the mask of its last repeat and keeps the mode, but for a count on dav-3510."""
        if not self.lanes.count or (self.has_count and target.arch == 3510):
            return {}
        return mask_state(first_bits(self.lanes.tail) if self.lanes.tail else self.lanes.mask)

    def relies_on(self, target: Target) -> Iterable[State]:
        return (State.MASK_MODE,) if target.arch == 2201 else ()


@shared_operands
class Scatter(_Indexed):
    counted_call = "dst, src, uint32_t(dst_offset), dst_base, count"
    strided_call = "dst, src, uint32_t(dst_offset), dst_base, $mask, repeat_times, src_rep_stride"
    strides = _SCATTER_STRIDES

    dst_offset: Tensor = read_from_ub()
    dst_base: int = number(0, MAX_COUNT, "bytes")

    def steps(self, target: Target) -> Iterable[Step]:
        src, offsets = self.grid(self.src), self.grid(self.dst_offset)
        dst, enabled = self.indexed(self.dst, self.dst_base, target), self.lanes.enabled()
        unit = dst.dtype.sizeof()

        def scatter(passes: Passes) -> None:
            on, chosen = self.lanes.listed(passes), offsets.rows(passes, 0)
            passes.lanewise(offset_checks, [], unit, Number(dst.run), chosen)
            # Each lane claims its element. If two share one, the earlier finds its claim gone.
            claims = Table(passes.temporary(dtypes.uint32, dst.shape[0]).elements(dst.shape[0]))
            numbers = passes.listed(np.arange(enabled.size), dtypes.uint32)
            lanes = Walk.packed(numbers, self.lanes.width).rows(self.lanes.repeats)
            passes.lanewise(_scattered, [], 4, unit, claims, on, chosen, lanes)
            passes.lanewise(_claim_checks, [], unit, claims, on, chosen, lanes)
            passes.lanewise(_scattered, [], unit, unit, Table(dst), on, chosen, src.rows(passes))

        def explain(table: NDArray, *views: NDArray) -> None:
            given = offsets.read(views[len(src.regions) :], 0)[enabled]
            twice = np.flatnonzero(np.bincount(places(self.mnemonic, given, unit, dst)) > 1)
            raise Fault(
                Kind.RACE,
                f"{self.mnemonic}: two lanes have the offset {twice[0] * unit}, so either value "
                "may be stored there; make the offsets distinct",
            )

        def defined(*inputs: NDArray) -> Sequence[NDArray]:
            return [np.full(dst.shape, all(each.all() for each in inputs))]

        if self.lanes.count:
            reads = *src.regions, *offsets.regions
            yield Compute(Compiled(scatter, explain), (dst,), reads, defined)


@struct()
class GatherRepeatParams(Params):
    """Where `gatherb` writes."""

    dst_blk_stride: Int = stride(1)
    dst_rep_stride: Int = stride(8)


@instruction(
    "gatherb", "Gatherb(dst, src, uint32_t(offset), repeat_times, GatherRepeatParams{...})"
)
class Gatherb(GatherRepeatParams, VectorInstruction):
    """Each repeat takes the next eight byte offsets, and copies the block of src at each."""

    listed_last = "dst_blk_stride dst_rep_stride"
    types = Types("uint16 uint32", f"int16 half bfloat16 int32 float32 {OTHER_WIDTHS}")
    auxiliary = _OFFSETS
    rate = "gatherb"

    dst: Tensor = written_to_ub()
    src: Tensor = read_from_ub()
    offset: Tensor = read_from_ub()
    repeat_times: int = repeats()

    def relocatable(self, target: Target) -> bool:
        """How far it may reach depends on where in its tensor an operand starts."""
        return False

    def check_overlap(self, target: Target) -> None:
        refuse_in_place(self.mnemonic, self.dst, self.src)

    def steps(self, target: Target) -> Iterable[Step]:
        pitches = max(self.dst_blk_stride, 1) * BLOCK_BYTES, self.dst_rep_stride * BLOCK_BYTES
        dst = Walk(self.dst, REPEAT_BLOCKS * self.dst.dtype.c0, *pitches).blocks(self.repeat_times)
        offsets = self.offset.region(4, (self.repeat_times, 32), (REPEAT_BLOCKS, 4))
        src = reach(self.src, target)

        def gather(passes: Passes) -> None:
            every = self.offset.elements(self.repeat_times * REPEAT_BLOCKS)
            passes.lanewise(offset_checks, [], BLOCK_BYTES, Number(src.run), every)
            taken = passes.temporary(dtypes.uint64, dst.size // 8)
            blocks = Walk.packed(taken, REPEAT_BYTES // 8).blocks(self.repeat_times)
            passes.runwise(block_taken, [blocks], Table(src.view(taken.dtype)), offsets)
            passes.runwise(formulas.copy, [dst.view(taken.dtype)], blocks)

        def explain(out: NDArray, table: NDArray, at: NDArray) -> None:
            places(self.mnemonic, at, BLOCK_BYTES, src)

        def defined(table: NDArray, at: NDArray) -> Sequence[NDArray]:
            return [np.broadcast_to(at & table.any(), dst.shape)]

        yield Compute(Compiled(gather, explain), (dst,), (src, offsets), defined, table=True)

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        yield VectorWork(self.rate, self.bits, self.repeat_times)

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 it turns every lane of the mask on."""
        return mask_state(first_bits(128)) if target.arch == 2201 else {}


_FIXED_PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}
"""The first lane that each keeps, and the distance to the next."""
_PATTERN = {"src1_pattern": (dtypes.uint8, dtypes.uint16, dtypes.uint32)}
_GATHER_MASK = (
    "GatherMask(dst, src0, src1_pattern, reduce_mode, mask, GatherMaskParams{...}, uint64_t&)"
)


@struct()
class GatherMaskParams(Params):
    """How `gather_mask` steps through src0, and through the pattern, which is src1."""

    src0_block_stride: Int = stride(1)
    repeat_times: Int = member(repeats(65535), python=1, cpp=0)
    src0_repeat_stride: Int = member(stride(0, 65535), cpp=8)
    src1_repeat_stride: Int = member(stride(0), cpp=8)


@shared_operands
class _Compacting(GatherMaskParams, VectorInstruction):
    listed_last = "src0_block_stride repeat_times src0_repeat_stride src1_repeat_stride"
    types = Types(WORDS, "int8 uint8")
    rate = "gather_mask"

    dst: Tensor = written_to_ub()
    src0: Tensor = read_from_ub()
    reduce_mode: bool = switch()
    mask: int = number(0, 1 << 18, "elements of each repeat, with reduce_mode")

    def source(self) -> Grid:
        per_repeat = REPEAT_BYTES * 8 // self.bits
        count = self.mask if self.reduce_mode else per_repeat
        width = round_up(max(count, 1), per_repeat)
        if width * self.repeat_times > 1 << 22:
            raise Fault(
                Kind.LIMIT,
                f"{self.mnemonic}: {self.repeat_times} repeats of {count} elements are far more "
                "than UB holds; work on one tile at a time",
            )
        pitches = self.src0_block_stride * BLOCK_BYTES, self.src0_repeat_stride * BLOCK_BYTES
        lanes = Lanes.masked(width, self.repeat_times, first_bits(count))
        return Grid(lanes, Walk(self.src0, width, *pitches))

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 it leaves normal mode, with its `mask` argument as the mask's bits."""
        if target.arch == 3510:
            return {}
        return {**mask_state(self.mask), State.MASK_MODE: MASK_NORMAL}

    def vector_work(self, target: Target) -> Iterable[VectorWork]:
        lanes = self.source().lanes
        count = lanes.repeats * lanes.width * self.bits // (REPEAT_BYTES * 8)
        yield VectorWork(self.rate, self.bits, count)


def _copy_of(passes: Passes, src: Grid) -> Region:
    """Its table in one run, which stays as it is while dst is written."""
    table = src.blank(passes)
    passes.lanewise(formulas.copy, [table.rows(src.lanes.repeats)], src.rows(passes))
    return table.tensor.elements(src.lanes.repeats * src.lanes.width)


def _leaving(count: int, remain: Region) -> Step:
    leave = Compiled(lambda passes: passes.runwise(formulas.copy, [remain], Number(count)))
    return Compute(leave, (remain,))


def _appended(
    kept: Vector, count: Vector, values: Vector, chosen: Vector, on: Vector
) -> tuple[Vector, Vector]:
    """Puts the chosen of eight lanes after the `count` elements that are kept so far."""
    wanted = chosen & on
    places = [count]
    for lane in range(values.lanes):
        places.append(places[-1] + wanted[lane].astype(count.dtype))
    return places[-1], put(kept, join(*places[:-1]) * values.dtype.sizeof(), values, wanted)


def _room_checks(count: Vector, room: Vector) -> Vector:
    return refuse(count > room)


def _first_few(count: Vector, numbers: Vector, kept: Vector, old: Vector) -> Vector:
    return where(numbers < count.astype(numbers.dtype), kept, old)


@instruction("gather_mask.fixed", _GATHER_MASK)
class GatherFixedMask(_Compacting):
    """Packs chosen lanes into dst: 1 even, 2 odd, 3 to 6 one of each four, 7 all."""

    src1_pattern: int = number(1, 7)

    def steps(self, target: Target) -> Iterable[Step]:
        src = self.source()
        first, apart = _FIXED_PATTERNS[self.src1_pattern]
        kept = src.lanes.enabled() & (np.arange(src.lanes.width) % apart == first)
        count = int(kept.sum())

        dst, remain = self.dst.elements(count), REMAIN_COUNT.elements(1)

        def compact(passes: Passes) -> None:
            table = _copy_of(passes, src)
            offsets = passes.listed(np.flatnonzero(kept) * dst.dtype.sizeof(), dtypes.uint32)
            take_at(passes, dst, table, offsets.elements(count))

        def defined(*inputs: NDArray) -> Sequence[NDArray]:
            return [src.read(inputs, True)[kept]]

        yield Compute(Compiled(compact), (dst,), src.regions, defined)
        yield _leaving(count, remain)

    def changes(self, target: Target) -> Mapping[State, int]:
        """On dav-2201 it does the same as gather_mask. On dav-3510, patterns 1 to 6 of elements
        wider than a byte stay as the mask.
        """
        first, step = _FIXED_PATTERNS[self.src1_pattern]
        if target.arch == 2201 or step == 1 or self.bits == 8:
            return super().changes(target)
        lanes = range(first, REPEAT_BYTES * 8 // self.bits, step)
        return mask_state(sum(1 << lane for lane in lanes))


@instruction("gather_mask", _GATHER_MASK)
class GatherMask(_Compacting):
    """Packs into dst the lanes whose bits are set in src1_pattern."""

    auxiliary = _PATTERN

    src1_pattern: Tensor = read_from_ub()

    def relocatable(self, target: Target) -> bool:
        """How far it may reach depends on where in its tensor an operand starts."""
        return False

    def steps(self, target: Target) -> Iterable[Step]:
        src = self.source()
        lanes = src.lanes
        rows = lanes.repeats, self.src1_repeat_stride * BLOCK_BYTES
        pattern = self.src1_pattern.region(ceil_div(lanes.mask.bit_length(), 8), rows)
        dst = self.dst.elements(min(lanes.count, reach(self.dst, target).shape[0]))

        remain, room = REMAIN_COUNT.elements(1), dst.shape[0]

        def compact(passes: Passes) -> None:
            def in_eights(rows: Region) -> Region:
                run = rows.dtype.bytes(8)
                return attrs.evolve(rows, run=run, axes=(*rows.axes, (lanes.width // 8, run)))

            kept = passes.temporary(dst.dtype, lanes.count).elements(room)
            inputs = map(in_eights, (src.rows(passes), pattern.view(BIT), lanes.listed(passes)))
            passes.runwise(formulas.copy, [remain], Number(0))
            passes.runwise(_appended, [remain], Table(kept), remain, *inputs)
            passes.runwise(_room_checks, [], remain, Number(room))
            numbers = passes.listed(np.arange(room), dtypes.int32).elements(room)
            passes.lanewise(_first_few, [dst], remain, numbers, kept, dst)

        def explain(out: NDArray, count: NDArray, *inputs: NDArray) -> None:
            raise Fault(
                Kind.BOUNDS,
                f"{self.mnemonic} keeps {count[0]} elements, but {self.dst.name} has room "
                f"for {room}; make it larger",
            )

        def defined(packed: NDArray, *inputs: NDArray) -> Sequence[NDArray]:
            known = packed.all() and any(each.any() for each in inputs)
            return np.full(dst.shape, known), np.full(1, packed.all())

        reads = pattern.view(dtypes.uint8), *src.regions
        if lanes.count:
            yield Compute(Compiled(compact, explain), (dst, remain), reads, defined)
        else:
            yield _leaving(0, remain)


# fmt: off
GATHER = Gather.define(
    "gather", "Gather", "dst[i] = the element src_base + src_offset[i] bytes into src",
    Types(WORDS, "int64 uint64", "int8 uint8"),
)
SCATTER = Scatter.define(
    "scatter", "Scatter", "The element dst_base + dst_offset[i] bytes into dst = src[i]",
    Types("", f"{WORDS} int64 uint64", "int8 uint8"),
)
# fmt: on
