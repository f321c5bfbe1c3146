"""Tracks which bytes hold meaningful data, and reports the others if they end up in an argument."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.check import bitmaps
from ascdsl_backends.interpreter.check.bitmaps import GRAIN, Excerpt, coverage
from ascdsl_backends.interpreter.check.events import Event, name_of, span
from ascdsl_backends.interpreter.check.loops import spread
from ascdsl_backends.interpreter.check.loops.records import CheckedOp, Part, Visit
from ascdsl_backends.interpreter.check.loops.spread import Cursor, Effect, Settled
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.native.tables import typed, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, Row, Shifts
from ascdsl_isa.diagnostics import Diagnostic, Kind
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Space, Unit

_SETTLED_OPS = 512


@attrs.frozen(eq=False)
class _Origin:
    """The instruction that first took up some undefined bytes, and the one that stored them."""

    event: Event
    what: str
    store: Event | None = None


class _Plane:
    """A bit for each byte of some memory, and for each grain the number of its origin."""

    def __init__(self, bits: NDArray) -> None:
        self.bits = bits
        self.origins = np.zeros(len(bits) * 8 // GRAIN + 1, np.int32)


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


class Definedness:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._shadow = _new_shadow(launch)
        self._planes: dict[int | None, _Plane] = {}
        """By GM buffer, or None for the chip. One is made when undefined data first gets there."""
        self._unread: dict[int, NDArray] = {}
        """By GM buffer, a bit for each byte that the kernel has not read since it wrote it."""
        self._origins: list[_Origin] = []
        self._numbers: dict[tuple[object, ...], int] = {}

    def feed(self, batch: Batch, tables: Tables) -> None:
        shadow = self._shadow._replace(
            ops=tables.ops.array,
            parts=tables.parts.array,
            offsets=tables.offsets.array,
            effects=tables.effects.array,
        )
        cursor = shadow.cursor[0]
        cursor.row = 0
        if tables.scalar_stores:
            shadow.versions[:] += 1
        spread.spread(shadow, batch.rows)
        while cursor.row < len(batch.rows):
            row = batch.rows[cursor.row]
            if self._follow(row, cursor.step):
                shadow.versions[row.core // cursor.cores_per_group] += 1
            cursor.step += 1
            spread.spread(shadow, batch.rows)

    def findings(self) -> list[Diagnostic]:
        """One for each pair of lines that left undefined bytes in an argument."""
        found: dict[object, Diagnostic] = {}
        for buffer, unread in self._unread.items():
            plane = self._planes[buffer]
            grains = (unread & ~plane.bits).view("<u4")
            spoilt = np.flatnonzero(grains)
            for number in np.unique(plane.origins[spoilt]).tolist():
                origin = self._origins[number - 1]
                own = spoilt[plane.origins[spoilt] == number]
                key = origin.event.entry.site, origin.store and origin.store.entry.site
                found.setdefault(key, self._explain(origin, buffer, own, grains[own]))
        return list(found.values())

    def _explain(self, origin: _Origin, buffer: int, grains: NDArray, bits: NDArray) -> Diagnostic:
        first = int(grains[0]) * GRAIN + (int(bits[0]) & -int(bits[0])).bit_length() - 1
        end = int(grains[-1]) * GRAIN + int(bits[-1]).bit_length()
        start = (buffer + 1) << BUFFER_SHIFT
        where = span(self._launch, Space.GM, start + first, start + end)
        count = int(np.bitwise_count(bits).sum())
        amount = where if count == end - first else f"{count} of the {where}"
        event, store = origin.event, origin.store or origin.event
        message = (
            f"{amount} are left holding uninitialised data: {event.mnemonic} {origin.what}; "
            f"write those bytes before {event.line}, or keep them out of the result"
        )
        locations = [store.locate(f"{store.mnemonic} stores it")]
        if event.entry.site != store.entry.site:
            locations.append(event.locate(f"{event.mnemonic} {origin.what}"))
        return Diagnostic(Kind.UNINITIALIZED, message, tuple(locations))

    def _follow(self, row: Row, number: int) -> bool:
        """Carries out a step that meets undefined data. Returns whether it changed any bit."""
        event, tainted = Event.of(self._launch, row), row.tainted
        step = event.entry.operation.steps[number]
        reads, writes = ([self._place(row, r) for r in each] for each in (step.reads, step.writes))
        excerpts = [self._excerpt(place) for place in reads + writes]
        results, culprit, gap = bitmaps.outcome(event.entry.operation, number, tainted, *excerpts)
        if culprit is not None:
            origin = self._trace(event, row.shifts, reads[culprit], gap)
        elif tainted:
            origin = self._number(
                event, row.shifts, "is given a scalar made from bytes never written"
            )
        else:
            origin = self._number(event, row.shifts, "leaves arbitrary padding")
        for place in reads:
            if place.buffer in self._unread:  # what the kernel reads back is its workspace
                self._unread[place.buffer][place.extent] &= ~coverage(place.region, place.skew)
        for place, result in zip(writes, results, strict=True):
            if result.changed or len(result.spoilt):
                self._write(event, place, result, origin)
        return any(result.changed for result in results)

    def _write(self, event: Event, place: _Place, result: bitmaps.Result, origin: int) -> None:
        plane = self._plane(place.buffer)
        if place.buffer is not None:
            self._unread[place.buffer][place.extent] |= coverage(place.region, place.skew)
            origin = self._stored(origin, event)
        # Two regions of one step may interleave, so only this one's bits are taken.
        held = plane.bits[place.extent]
        held ^= (held ^ result.bits) & coverage(place.region, place.skew)
        plane.origins[place.first_byte // GRAIN + result.spoilt] = origin

    def _place(self, row: Row, region: Region) -> _Place:
        memory = self._launch.memory
        buffer: int | None
        if region.space is Space.GM:
            buffer, base = memory.buffer_at(row.address)
        else:
            buffer, base = None, int(memory.offsets[row.core, region.space, region.sub_block])
            base += int(row.shifts.address[region.relocation])
        return _Place(region, buffer, base, bitmaps.extent(region, base))

    def _excerpt(self, place: _Place) -> Excerpt:
        if place.buffer is not None and place.buffer not in self._planes:
            return Excerpt(None, place.skew)
        return Excerpt(self._plane(place.buffer).bits[place.extent].tobytes(), place.skew)

    def _plane(self, buffer: int | None) -> _Plane:
        if buffer not in self._planes:
            bits: NDArray = self._launch.memory.defined
            if buffer is not None:
                size = self._launch.memory.gm[buffer].data.size
                bits = np.full((size // 64 + 1) * 8, 0xFF, np.uint8)
                self._unread[buffer] = np.zeros(len(bits), np.uint8)
                self._shadow.gm_bits[buffer] = bits.ctypes.data
            self._planes[buffer] = _Plane(bits)
        return self._planes[buffer]

    def _trace(self, event: Event, shifts: Shifts, place: _Place, gap: range) -> int:
        """The origin of some undefined bytes that a row reads. It may be the first to do so."""
        first, region = place.first_byte + gap.start, place.region
        number = int(self._plane(place.buffer).origins[first // GRAIN])
        in_gm = place.buffer is not None
        if number and (in_gm or self._origins[number - 1].event.block == event.block):
            return number
        low = first - place.base - (region.tensor.base if region.tensor else 0)
        low += int(shifts.address[region.relocation] - shifts.base[region.relocation])
        where = f"bytes {low} to {low + len(gap)} of {name_of(region)} in {region.space.name}"
        return self._number(event, shifts, f"reads {where}, which were never written")

    def _number(self, event: Event, shifts: Shifts, what: str) -> int:
        key = event.op, shifts.address.tobytes(), event.block, what
        return self._intern(key, _Origin(event, what))

    def _stored(self, number: int, store: Event) -> int:
        origin = attrs.evolve(self._origins[number - 1], store=store)
        return self._intern((origin.event.entry.origin, store.entry.origin), origin)

    def _intern(self, key: tuple[object, ...], origin: _Origin) -> int:
        if key not in self._numbers:
            self._origins.append(origin)
            self._numbers[key] = len(self._origins)
        return self._numbers[key]


def _new_shadow(launch: Launch) -> spread.Shadow:
    memory, per_group = launch.memory, len(launch.kind.cores)
    groups = len(launch.cores) // per_group
    on_cube = launch.cores["unit"] == int(Unit.AIC)
    starts = np.where(on_cube, memory.offsets[:, Space.L1, 0], memory.offsets[:, Space.UB, 0])
    cursors = zeros(Cursor, 1)
    cursor = cursors[0]
    cursor.bits = memory.defined.ctypes.data
    cursor.cores_per_group, cursor.in_turns = per_group, launch.blocks > groups
    return spread.Shadow(
        cursor=cursors,
        ops=zeros(CheckedOp, 0),
        parts=zeros(Part, 0),
        offsets=zeros(np.int64, 0),
        effects=zeros(Effect, 0),
        versions=typed(np.ones(groups, np.int64)),
        starts=np.append(starts, len(memory.local)) // 8,
        settled=zeros(Settled, len(launch.cores), _SETTLED_OPS),
        places=memory.offsets,
        gm_bits=zeros(np.int64, len(memory.gm)),
        scratch=zeros(Visit, 1),
    )
