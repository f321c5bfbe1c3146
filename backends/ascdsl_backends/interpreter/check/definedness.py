"""Tracks which bytes hold meaningful data, and where the others came from."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.check import bitmaps
from ascdsl_backends.interpreter.check.bitmaps import GRAIN, Excerpt, coverage
from ascdsl_backends.interpreter.check.events import Event, name_of, span
from ascdsl_backends.interpreter.check.loops.records import CheckedOp, Part, Visit
from ascdsl_backends.interpreter.check.loops.shadow import (
    Cursor,
    Effect,
    Outcome,
    PlaneRecord,
    Recurrence,
    Settled,
    Shadow,
)
from ascdsl_backends.interpreter.check.loops.spread import bind_spread
from ascdsl_backends.interpreter.check.origins import Origin, Origins
from ascdsl_backends.interpreter.check.planes import (
    ChipPlane,
    GmPlane,
    Plane,
    mark,
    new_bits,
)
from ascdsl_backends.interpreter.check.results import Results, between
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array, empty, typed, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.digest import has_dynamic_address
from ascdsl_backends.interpreter.stream.memory import MOST_OVERRUN, Argument, GmBuffer
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, Row
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.instructions.copy.padded_copies import DataCopyPadOut
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Fill, NDArray
from ascdsl_isa.machine.core import Space, Unit

_SETTLED_OPS = 512
_OUTCOMES, _OUTCOME_WORDS = 1 << 16, 1 << 21
_RECURRENCES = 1 << 15
_ROWS_SEARCHED = 256
"""How far back to look for the row that left padding or a scalar undefined."""


class _Place(NamedTuple):
    """Where one region of one row lies."""

    region: Region
    buffer: int | None
    """In GM, or None on the chip."""
    base: int
    extent: slice

    @property
    def skew(self) -> int:
        return (self.base + self.region.hull[0]) % GRAIN

    @property
    def first_byte(self) -> int:
        """That of its excerpt."""
        return int(self.extent.start * 8)

    @property
    def coverage(self) -> NDArray:
        return coverage(self.region, self.skew)

    def holds(self, byte: int) -> bool:
        inside = self.extent.start <= byte // 8 < self.extent.stop
        return inside and bool(self.coverage[byte // 8 - self.extent.start] >> byte % 8 & 1)


class Definedness:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._shadow = _new_shadow(launch)
        self._chip = ChipPlane(launch.memory.defined)
        self._shadow.planes[:1] = self._chip.origins.ctypes.data, self._chip.blocks.ctypes.data, 0
        self._cursor, self._spread = self._shadow.cursor[0], BoundLoop(bind_spread)
        self._planes: dict[int, GmPlane] = {}
        """By buffer. One is made when the buffer first has an undefined byte."""
        self._stored = [new_bits(buffer.size + MOST_OVERRUN) for buffer in launch.memory.gm]
        launch.memory.buffers["stored"] = [bits.ctypes.data for bits in self._stored]
        self._origins = Origins(launch)
        self.unknown_stores: set[IssueSite] = set()
        """The sites that have written undefined data, other than as the tail of a block."""
        for index, buffer in enumerate(launch.memory.gm):
            if not all(each.use.starts_defined and each.dense for each in buffer.arguments):
                self._plane(index)

    def feed(self, batch: Batch, tables: Tables) -> None:
        shadow = self._shadow = self._shadow._replace(
            ops=tables.ops.array,
            parts=tables.parts.array,
            offsets=tables.offsets.array,
            effects=tables.effects.array,
        )
        for index in np.flatnonzero(shadow.buffers["spare"]).tolist():
            self._plane(index)
        cursor, spread = self._cursor, self.follower(batch.rows)
        cursor.scalar_stores = tables.scalar_stores
        while not spread(len(batch.rows)):
            rows = batch.rows[max(cursor.row - _ROWS_SEARCHED, 0) : cursor.row + 1]
            if self._follow(rows, cursor.step):
                shadow.versions[rows[-1].core // cursor.cores_per_group] += 1
            cursor.step, cursor.stopped = cursor.step + 1, False
            if len(self._shadow.words) == 0:
                room = {
                    "outcomes": zeros(Outcome, _OUTCOMES),
                    "words": empty(np.int64, _OUTCOME_WORDS),
                    "recurrences": empty(Recurrence, _RECURRENCES),
                }
                self._shadow = self._shadow._replace(**room)
                self.follower(batch.rows)
        if not batch.partial:
            cursor.row = 0

    def follower(self, rows: Array[Row]) -> BoundLoop[Shadow]:
        self._spread.bind(self._shadow._replace(rows=rows))
        return self._spread

    def findings(self) -> list[Diagnostic]:
        """One for each pair of lines that left undefined bytes in an argument, and each gap."""
        found: dict[object, Diagnostic] = {}
        for index, plane in self._planes.items():
            results = Results(self._launch, index, plane, self._stored[index])
            for each in results.undefined(self._origins):
                places = (attrs.evolve(location, note="") for location in each.locations)
                found.setdefault((each.warning, *places), each)
            found |= {each.message: each for each in (*results.unwritten(), *results.strayed())}
        return list(found.values())

    def _follow(self, rows: Array[Row], number: int) -> bool:
        """Carries out a step of the last row. Returns whether it changed any bit."""
        self._origins.take_in(self._shadow.recurrences[: self._cursor.recurrences])
        row = rows[-1]
        event = Event.of(self._launch, row)
        operation = event.entry.operation
        step = operation.steps[number]
        reads, writes = ([self._place(row, r) for r in each] for each in (step.reads, step.writes))
        excerpts = [self._excerpt(place) for place in reads + writes]
        results, culprit, gap = bitmaps.outcome(operation, number, row.tainted, *excerpts)
        if culprit is None:
            origin = self._maker(event, row.tainted)
        else:
            origin = self._trace(rows, event, (reads + writes)[culprit], gap)
        for place in reads:
            if place.buffer in self._planes:
                self._planes[place.buffer].read_back[place.extent] |= place.coverage
        passes_on = culprit is None or culprit < len(reads)
        left = [
            self._write(event, place, result, origin, passes_on)
            if result.changed or len(result.spoilt)
            else 0
            for place, result in zip(writes, results, strict=True)
        ]
        cursor = self._cursor
        if culprit is None or operation.instruction.why_unwritten((reads + writes)[culprit].region):
            cursor.key = 0
        elif cursor.key:
            cursor.source = culprit if cursor.origins[culprit] else -1
            on_chip = (reads + writes)[culprit].buffer is None
            cursor.taken_up = origin if on_chip and cursor.source < 0 else 0
            cursor.origins[len(reads) : len(reads) + len(left)] = left
        return any(result.changed for result in results)

    def _write(
        self, event: Event, place: _Place, result: bitmaps.Result, origin: int, passes_on: bool
    ) -> int:
        """Returns the origin that it leaves.

        `passes_on` is false for an atomic store of defined data onto undefined bytes.
        """
        plane, grains = self._plane(place.buffer), place.first_byte // GRAIN + result.spoilt
        held = plane.bits[place.extent]
        # Two regions of one step may interleave, so only this one's bits are taken.
        changes, tail = (held ^ result.bits) & place.coverage, result.tail
        if place.buffer is None:
            self._chip.blocks[grains] = event.block
        else:
            self._planes[place.buffer].read_back[place.extent] &= ~place.coverage
            tail = tail and not (changes & held & self._stored[place.buffer][place.extent]).any()
            origin = self._stored_by(origin, event, passes_on, tail)
        held ^= changes
        plane.origins[grains if passes_on else grains[plane.origins[grains] == 0]] = origin
        if len(grains) and not tail:
            self.unknown_stores.add(event.entry.origin)
        return origin

    def _place(self, row: Row, region: Region) -> _Place:
        memory = self._launch.memory
        buffer: int | None
        if region.space is Space.GM:
            buffer, base = memory.buffer_at(row.address)
        else:
            buffer, base = None, int(memory.offsets[row.core, region.space, region.sub_block])
            base += row.address if has_dynamic_address(region) else 0
            base += int(row.shifts.address[region.relocation]) if region.relocation else 0
        return _Place(region, buffer, base, bitmaps.extent(region, base))

    def _excerpt(self, place: _Place) -> Excerpt:
        if place.buffer is not None and place.buffer not in self._planes:
            return Excerpt(None, place.skew)
        return Excerpt(self._plane(place.buffer).bits[place.extent].tobytes(), place.skew)

    def _plane(self, index: int | None) -> Plane:
        if index is None:
            return self._chip
        if index not in self._planes:
            buffer = self._launch.memory.gm[index]
            bits = new_bits(buffer.size + MOST_OVERRUN)
            for argument in buffer.arguments:
                if argument.use.starts_defined:
                    mark(bits, argument)
            plane = self._planes[index] = GmPlane(bits)
            record = self._shadow.planes[index + 1]
            record.origins = plane.origins.ctypes.data
            record.read_back = plane.read_back.ctypes.data
            self._shadow.buffers[index].defined = bits.ctypes.data
        return self._planes[index]

    def _trace(self, rows: Array[Row], event: Event, place: _Place, gap: range) -> int:
        """The origin of some undefined bytes that a row reads. It may be the first to do so."""
        first, region = place.first_byte + gap.start, place.region
        number = int(self._plane(place.buffer).origins[first // GRAIN])
        if place.buffer is not None:
            stored = self._stored[place.buffer][first // 8] >> first % 8 & 1
            return number if stored else self._unwritten_in_gm(event, place.buffer, first, len(gap))
        cause = event.entry.operation.instruction.why_unwritten(region)
        if number and self._chip.blocks[first // GRAIN] == event.block and not cause:
            return number
        low = first - place.base - (region.tensor.base if region.tensor else 0)
        shifts = rows[-1].shifts
        low += int(shifts.address[region.relocation] - shifts.base[region.relocation])
        where = f"bytes {low} to {low + len(gap)} of {name_of(region)} in {region.space.name}"
        what = f"reads {where}, which were never written"
        key = event.op, event.block, what
        if key not in self._origins.numbers and (maker := self._find_maker(rows, first)):
            self._origins.numbers[key] = maker
        remedy = cause or f"write those bytes before {event.line}, or keep them out of the result"
        return self._origins.intern(key, Origin(event, what, remedy))

    def _find_maker(self, rows: Array[Row], byte: int) -> int | None:
        """The origin of an on-chip byte that a recent row left undefined without reading any."""
        earlier, entries = rows[:-1], self._launch.catalog.entries
        makes = self._shadow.ops["erases"][earlier["op"]] | earlier["tainted"]
        for index in np.flatnonzero(makes & (earlier["block"] == rows[-1].block))[::-1]:
            row = earlier[index]
            for step in entries[row.op].operation.steps:
                if row.tainted or (isinstance(step, Fill) and not step.defined):
                    places = (self._place(row, region) for region in step.writes)
                    if any(place.buffer is None and place.holds(byte) for place in places):
                        return self._maker(Event.of(self._launch, row), row.tainted)
        return None

    def _maker(self, event: Event, tainted: bool) -> int:
        if tainted:
            what = "is given a scalar made from bytes never written"
            remedy = "write those bytes before the scalar unit reads them"
        else:
            what = "leaves arbitrary padding"
            remedy = "give the padding a value, or keep it out of the result"
        return self._origins.intern((event.op, event.block, what), Origin(event, what, remedy))

    def _unwritten_in_gm(self, event: Event, index: int, first: int, length: int) -> int:
        buffer, start = self._launch.memory.gm[index], ((index + 1) << BUFFER_SHIFT) + first
        key = event.entry.origin, index, first >= buffer.size
        if key in self._origins.numbers:
            return self._origins.numbers[key]
        verb = "updates" if _is_atomic(event) else "reads"
        what = f"{verb} {span(self._launch, Space.GM, start, start + length)}, which "
        if overrun := first >= buffer.size:
            what += f"has only {buffer.size} bytes"
            remedy = "copy the exact length with data_copy_pad, or make the argument longer"
        elif (view := _view_around(buffer, first)) is not None:
            overrun, (where, remedy) = True, between(view).split("; ")
            what += where
        else:
            what += "were never written"
            remedy = (
                "an output or a workspace starts with whatever was there before, so clear those "
                f"bytes before {event.line}, or pass a plain array that the host has cleared"
            )
        return self._origins.intern(key, Origin(event, what, remedy, overrun))

    def _stored_by(self, number: int, store: Event, passes_on: bool, tail: bool) -> int:
        source, atomic = self._origins[number], passes_on and _is_atomic(store)
        tail = tail and _stores_whole_blocks(store)
        key = source.event.entry.origin, source.overrun, store.entry.origin, atomic, tail
        return self._origins.intern(
            key, attrs.evolve(source, store=store, atomic=atomic, tail=tail)
        )


def _view_around(buffer: GmBuffer, byte: int) -> Argument | None:
    """A view among the buffer's arguments, if this byte belongs to none of them."""
    views = [each for each in buffer.arguments if not each.dense]
    if not views:
        return None
    bits = new_bits(buffer.size)
    for argument in buffer.arguments:
        mark(bits, argument)
    return None if bits[byte // 8] >> byte % 8 & 1 else views[0]


def _is_atomic(event: Event) -> bool:
    return any(access.atomic for access in event.entry.operation.footprint)


def _stores_whole_blocks(event: Event) -> bool:
    """Whether it is a copy out of UB whose length the user could not have made exact."""
    copy = event.entry.operation.instruction
    return not isinstance(copy, DataCopyPadOut) and any(t.space is Space.UB for t in copy.tensors())


def _new_shadow(launch: Launch) -> Shadow:
    memory, per_group = launch.memory, len(launch.kind.cores)
    groups = len(launch.cores) // per_group
    on_cube = launch.cores["unit"] == int(Unit.AIC)
    starts = np.where(on_cube, memory.offsets[:, Space.L1, 0], memory.offsets[:, Space.UB, 0])
    cursors = zeros(Cursor, 1)
    cursor = cursors[0]
    cursor.bits = memory.defined.ctypes.data
    cursor.cores_per_group, cursor.in_turns = per_group, launch.blocks > groups
    return Shadow(
        cursor=cursors,
        rows=zeros(Row, 0),
        ops=zeros(CheckedOp, 0),
        parts=zeros(Part, 0),
        offsets=zeros(np.int64, 0),
        effects=zeros(Effect, 0),
        versions=typed(np.ones(groups, np.int64)),
        starts=np.append(starts, len(memory.local)) // 8,
        settled=zeros(Settled, len(launch.cores), _SETTLED_OPS),
        places=memory.offsets,
        buffers=memory.buffers,
        planes=zeros(PlaneRecord, 1 + len(memory.gm)),
        outcomes=zeros(Outcome, 1),
        words=zeros(np.int64, 0),
        recurrences=zeros(Recurrence, 0),
        scratch=zeros(Visit, 1),
    )
