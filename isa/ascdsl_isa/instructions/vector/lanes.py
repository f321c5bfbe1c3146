"""Which elements an instruction touches: masks, repeats and strides, turned into regions.

Lanes are numbered straight through the repeats: lane `l` of repeat `r` is `r * width + l`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from ascdsl_isa.instructions.definition.passes import Number, Passes
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.vectors import BIT, Vector, constant
from ascdsl_isa.instructions.vector import formulas
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, int32
from ascdsl_isa.machine.granules import ceil_div

_Lane = TypeVar("_Lane", int, NDArray)


def first_bits(count: int) -> int:
    return (1 << count) - 1


def bits_of(mask: int, width: int) -> NDArray:
    """A mask as `width` booleans, lowest bit first."""
    packed = np.frombuffer(mask.to_bytes(ceil_div(width, 8), "little"), np.uint8)
    return np.unpackbits(packed, count=width, bitorder="little").view(np.bool_)


def mask_of(enabled: NDArray) -> int:
    return int.from_bytes(np.packbits(enabled, bitorder="little").tobytes(), "little")


@attrs.frozen
class Walk:
    """How the lanes step through one operand. Pitches are in bytes."""

    tensor: Tensor
    width: int
    block_pitch: int
    repeat_pitch: int

    @classmethod
    def packed(cls, tensor: Tensor, width: int) -> Walk:
        return cls(tensor, width, BLOCK_BYTES, tensor.dtype.bytes(width))

    @property
    def is_packed(self) -> bool:
        packed = BLOCK_BYTES, self.tensor.dtype.bytes(self.width)
        return (self.block_pitch, self.repeat_pitch) == packed

    def offset(self, lane: _Lane) -> _Lane:
        """Bytes from the operand's address to a lane."""
        dtype = self.tensor.dtype
        repeat, within = lane // self.width, lane % self.width
        block, element = within // dtype.c0, within % dtype.c0
        start: _Lane = repeat * self.repeat_pitch + block * self.block_pitch
        start += element * dtype.bits // 8
        return start

    def rows(self, repeats: int) -> Region:
        """A run for each repeat. The blocks of a repeat must lie side by side."""
        return self.tensor.region(self.tensor.dtype.bytes(self.width), (repeats, self.repeat_pitch))

    def blocks(self, repeats: int) -> Region:
        """The operand as the banks of UB see it."""
        blocks = ceil_div(self.width, self.tensor.dtype.c0)
        axes = (repeats, self.repeat_pitch), (blocks, self.block_pitch)
        return self.tensor.region(BLOCK_BYTES, *axes)


@attrs.frozen
class Piece:
    """A box of lanes: `run` in a row from `first`, repeated along axes of (count, lanes apart)."""

    first: int
    run: int
    axes: tuple[tuple[int, int], ...] = ()

    def region(self, walk: Walk) -> Region:
        start = walk.offset(self.first)
        axes = [(count, walk.offset(self.first + step) - start) for count, step in self.axes]
        return walk.tensor.region(walk.tensor.dtype.bytes(self.run), *axes, offset=start)

    def within(self, grid: NDArray) -> NDArray:
        """Its lanes of a contiguous array that has one element per lane, shaped as its region."""
        size = grid.itemsize
        shape = [count for count, _ in self.axes] + [self.run]
        strides = [step * size for _, step in self.axes] + [size]
        return np.ndarray(shape, grid.dtype, grid.data, self.first * size, strides)


@attrs.frozen
class Lanes:
    """`full` repeats under one mask, then the first `tail` lanes of one more.

    With a tail, the mask enables every lane.
    """

    width: int
    full: int
    mask: int
    tail: int = 0

    @classmethod
    def counted(cls, width: int, count: int) -> Lanes:
        return cls(width, count // width, first_bits(width), count % width)

    @classmethod
    def masked(cls, width: int, repeats: int, mask: int) -> Lanes:
        mask &= first_bits(width)
        return cls(width, repeats if mask else 0, mask)

    @property
    def repeats(self) -> int:
        return self.full + bool(self.tail)

    @property
    def count(self) -> int:
        return self.full * self.mask.bit_count() + self.tail

    def enabled(self) -> NDArray:
        """One row of booleans per repeat."""
        grid = np.tile(bits_of(self.mask, self.width), (self.repeats, 1))
        grid[self.full :] = np.arange(self.width) < self.tail
        return grid

    def listed(self, passes: Passes) -> Region:
        """For compiled code, the same as bits. No constant depends on a count."""
        if not self.tail:
            mask = np.packbits(bits_of(self.mask, self.width), bitorder="little")
            return Walk(passes.listed(mask, BIT), self.width, BLOCK_BYTES, 0).rows(self.repeats)
        held = passes.temporary(BIT, self.repeats * self.width)
        bits = Walk.packed(held, self.width).rows(self.repeats)
        passes.lanewise(_below, [bits], self.numbered(passes), Number(self.count))
        return bits

    def numbered(self, passes: Passes) -> Region:
        """For compiled code, the number of each lane."""
        enough = 1
        while enough < self.repeats:
            enough *= 4
        numbers = passes.listed(np.arange(enough * self.width), int32)
        return Walk.packed(numbers, self.width).rows(self.repeats)

    def grouped(self, size: int) -> Lanes:
        """One lane for each group of `size`, enabled if any of the group is."""
        groups = np.asarray(bits_of(self.mask, self.width).reshape(-1, size).any(axis=1))
        return Lanes(self.width // size, self.full, mask_of(groups), ceil_div(self.tail, size))

    def unmasked(self) -> Lanes:
        return Lanes(self.width, self.repeats, first_bits(self.width))

    def pieces(self, walks: Sequence[Walk]) -> Iterator[Piece]:
        """Few boxes that cover the enabled lanes exactly, each a region in every operand."""
        if self.mask == first_bits(self.width) and all(walk.is_packed for walk in walks):
            if self.count:
                yield Piece(0, self.count)
            return
        for piece in _cut(self.mask, walks) if self.full else ():
            yield Piece(piece.first, piece.run, ((self.full, self.width), *piece.axes))
        for piece in _cut_first(self.tail, walks):
            yield Piece(self.full * self.width + piece.first, piece.run, piece.axes)

    def pieces_in_turn(self, walks: Sequence[Walk]) -> Iterator[Piece]:
        """The same lanes, in boxes that each stay within one repeat."""
        cuts = [_cut(self.mask, walks)] * self.full + [_cut_first(self.tail, walks)]
        for repeat, cut in enumerate(cuts):
            for piece in cut:
                yield Piece(repeat * self.width + piece.first, piece.run, piece.axes)


def _below(numbers: Vector, count: Vector) -> Vector:
    return numbers < count.astype(int32)


def _cut(mask: int, walks: Sequence[Walk]) -> list[Piece]:
    """The boxes of one repeat: equal runs that are evenly spaced in every operand share one."""
    return _cut_anywhere(
        mask, *((each.tensor.dtype, each.width, each.block_pitch) for each in walks)
    )


def _cut_first(count: int, walks: Sequence[Walk]) -> list[Piece]:
    """The same for the first lanes. Without a mask, one trace can serve many counts."""
    blocks = {walk.tensor.dtype.c0 for walk in walks if walk.block_pitch != BLOCK_BYTES}
    if len(blocks) > 1:
        return _cut(first_bits(count), walks)
    block = blocks.pop() if blocks else walks[0].width
    whole, rest = divmod(count, block)
    pieces = [Piece(0, block, ((whole, block),) if whole > 1 else ())] if whole else []
    return [*pieces, Piece(whole * block, rest)] if rest else pieces


@functools.lru_cache(maxsize=4096)
def _cut_anywhere(mask: int, *shapes: tuple[DType, int, int]) -> list[Piece]:
    walks = [
        Walk(Tensor("", "", Space.UB, dtype), width, pitch, 0) for dtype, width, pitch in shapes
    ]

    def distance(first: int, second: int) -> list[int]:
        return [second - first] + [walk.offset(second) - walk.offset(first) for walk in walks]

    groups: list[tuple[int, list[int]]] = []
    for first, run in _runs(mask, walks):
        if groups and groups[-1][0] == run:
            firsts = groups[-1][1]
            if len(firsts) == 1 or distance(firsts[-1], first) == distance(*firsts[:2]):
                firsts.append(first)
                continue
        groups.append((run, [first]))
    return [
        Piece(firsts[0], run, ((len(firsts), firsts[1] - firsts[0]),) if firsts[1:] else ())
        for run, firsts in groups
    ]


def _runs(mask: int, walks: Sequence[Walk]) -> Iterator[tuple[int, int]]:
    """The first lane and the length of each stretch that is contiguous in every operand."""
    width = mask.bit_length()
    strided = [walk.tensor.dtype.c0 for walk in walks if walk.block_pitch != BLOCK_BYTES]
    longest = min(strided, default=width)
    while mask:
        first = (mask & -mask).bit_length() - 1
        rest = mask >> first
        run = min((~rest & rest + 1).bit_length() - 1, longest - first % longest)
        yield first, run
        mask ^= first_bits(run) << first


@attrs.frozen(slots=False)
class Grid:
    """One operand as a table of repeats by lanes, for meanings that cross lanes.

    A Compute step lists `regions`. Compiled code uses `rows`, `blank` and `store`. Python
    passes the views of the regions to `read`.
    """

    lanes: Lanes
    walk: Walk

    @functools.cached_property
    def pieces(self) -> tuple[Piece, ...]:
        return tuple(self.lanes.pieces([self.walk]))

    @functools.cached_property
    def regions(self) -> tuple[Region, ...]:
        return tuple(piece.region(self.walk) for piece in self.pieces)

    def read(self, views: Sequence[NDArray], elsewhere: Any) -> NDArray:
        """The table, with `elsewhere` in the lanes that are off. It may be a view."""
        shape = self.lanes.repeats, self.lanes.width
        if views[0].size == math.prod(shape):
            return views[0].reshape(shape)
        table = np.full(shape, elsewhere, views[0].dtype)
        for piece, view in zip(self.pieces, views, strict=True):
            piece.within(table.view(f"u{table.itemsize}"))[...] = view.view(f"u{view.itemsize}")
        return table

    def cut(self, table: NDArray) -> list[NDArray]:
        """The part of a table that belongs in each region."""
        raw = np.ascontiguousarray(table).view(f"u{table.itemsize}")
        return [piece.within(raw).view(table.dtype) for piece in self.pieces]

    def rows(self, passes: Passes, elsewhere: float | None = None) -> Region:
        """For compiled code, the table as a run for each repeat. It may be the operand itself.

        The lanes that are off hold `elsewhere`, or without it, anything.
        """
        lanes, walk = self.lanes, self.walk
        whole = elsewhere is None or lanes.count == lanes.repeats * lanes.width
        if whole and walk.block_pitch == BLOCK_BYTES:
            return walk.rows(lanes.repeats)
        table = self.blank(passes)
        if elsewhere is not None:
            every = table.tensor.elements(lanes.repeats * lanes.width)
            passes.lanewise(constant, [every], elsewhere, every.dtype)
        for piece, region in zip(self.pieces, self.regions, strict=True):
            passes.lanewise(formulas.copy, [piece.region(table)], region)
        return table.rows(lanes.repeats)

    def blank(self, passes: Passes) -> Walk:
        """Room for a table of this operand."""
        count = self.lanes.repeats * self.lanes.width
        return Walk.packed(passes.temporary(self.walk.tensor.dtype, count), self.lanes.width)

    def store(self, passes: Passes, table: Walk) -> None:
        """Copies the lanes that are on from a table into the operand."""
        for piece, region in zip(self.pieces, self.regions, strict=True):
            passes.lanewise(formulas.copy, [region], piece.region(table))


def split(views: Sequence[NDArray], *counts: int) -> list[Sequence[NDArray]]:
    """The views in groups of these sizes, then one group of the rest."""
    edges = [0, *itertools.accumulate(counts), len(views)]
    return [views[start:stop] for start, stop in itertools.pairwise(edges)]
