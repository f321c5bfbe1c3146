"""Tracks which bytes hold meaningful data, and reports the others if they end up in an argument."""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.check import flow
from ascdsl_backends.check.events import Event, name_of, span
from ascdsl_backends.check.loops import spread
from ascdsl_backends.check.loops.ledger import VISIT
from ascdsl_backends.check.tables import Tables
from ascdsl_backends.native.tables import Record
from ascdsl_backends.stream.batch import Batch, Launch
from ascdsl_backends.stream.records import BUFFER_SHIFT
from ascdsl_isa.diagnostics import Diagnostic, Kind
from ascdsl_isa.machine import Space, Unit
from ascdsl_isa.regions import Region
from ascdsl_isa.steps import Compute, NDArray, Step

_GRAIN = 32
"""Undefined bytes remember where they came from in blocks of this many."""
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
        self.origins = np.zeros(len(bits) * 8 // _GRAIN + 1, np.int32)


class _Window:
    """The bits of one region, unpacked."""

    def __init__(self, bits: NDArray, region: Region, base: int) -> None:
        low, high = (base + end for end in region.hull)
        self.first = low - low % _GRAIN
        self._packed = bits[self.first // 8 : -(-high // _GRAIN) * _GRAIN // 8]
        self._all = np.unpackbits(self._packed, bitorder="little").view(np.bool_)
        self._layout = (
            flow.byte_shape(region),
            base + region.start - self.first,
            (*(pitch for _, pitch in region.axes), 1),
        )
        self.mask = self._view(self._all)

    def _view(self, flat: NDArray) -> NDArray:
        shape, offset, strides = self._layout
        return np.ndarray(shape, np.bool_, flat, offset, strides)

    def commit(self) -> bool:
        """Packs the mask back. Returns whether that changed anything."""
        packed = np.packbits(self._all, bitorder="little")
        changed = not np.array_equal(packed, self._packed)
        self._packed[:] = packed
        return changed

    def undefined(self) -> NDArray:
        """From `first` on, true for each of the region's bytes that is undefined."""
        flat = np.zeros(len(self._all), np.bool_)
        self._view(flat)[...] = ~self.mask
        return flat


class Definedness:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._shadow = _new_shadow(launch)
        self._planes: dict[int | None, _Plane] = {}
        """By GM buffer, or None for on-chip memory."""
        self._delivered: dict[int, NDArray] = {}
        """By GM buffer: clear for the undefined bytes that the kernel has not read back."""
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
        cursor["row"] = 0
        if tables.scalar_stores:
            shadow.versions[:] += 1
        spread.spread(shadow, batch.rows)
        while cursor["row"] < len(batch.rows):
            row = batch.rows[cursor["row"]]
            step = self._launch.catalog.entries[row["op"]].operation.steps[cursor["step"]]
            if self._follow(row, step):
                shadow.versions[row["core"] // cursor["cores_per_group"]] += 1
            cursor["step"] += 1
            spread.spread(shadow, batch.rows)

    def findings(self) -> list[Diagnostic]:
        """One for each pair of lines that left undefined bytes in an argument."""
        found: dict[object, Diagnostic] = {}
        for buffer, delivered in self._delivered.items():
            plane = self._planes[buffer]
            grains = ~(plane.bits | delivered).view("<u4")
            spoilt = np.flatnonzero(grains)
            for number in np.unique(plane.origins[spoilt]).tolist():
                origin = self._origins[number - 1]
                own = spoilt[plane.origins[spoilt] == number]
                key = origin.event.entry.site, origin.store and origin.store.entry.site
                found.setdefault(key, self._explain(origin, buffer, own, grains[own]))
        return list(found.values())

    def _explain(self, origin: _Origin, buffer: int, grains: NDArray, bits: NDArray) -> Diagnostic:
        first = int(grains[0]) * _GRAIN + (int(bits[0]) & -int(bits[0])).bit_length() - 1
        end = int(grains[-1]) * _GRAIN + int(bits[-1]).bit_length()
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

    def _follow(self, row: Record, step: Step) -> bool:
        """Carries out a step that meets undefined data. Returns whether it changed any bit."""
        reads = [self._window(row, region) for region in step.reads]
        inputs = [window.mask for window in reads]
        event = Event.of(self._launch, row)
        if row["tainted"] or all(mask.all() for mask in inputs):
            outputs = [np.zeros((), np.bool_)] * len(step.writes)
            what = "is given a scalar that derives from bytes that were never written"
            origin = self._number(event, what if row["tainted"] else "leaves arbitrary padding")
        else:
            outputs = flow.pass_through(step, inputs)
            index = flow.culprit(step, inputs)
            origin = self._trace(event, row, step.reads[index], reads[index])
        for region in step.reads:
            self._note_delivery(row, region, pending=False)
        changed = False
        for region, output in zip(step.writes, outputs, strict=True):
            if region.space is Space.GM and output.all() and not self._has_plane(row):
                continue
            window = self._window(row, region)
            atomic = isinstance(step, Compute) and step.atomic
            window.mask[...] = output & window.mask if atomic else output
            changed |= window.commit()
            spoilt = np.flatnonzero(window.undefined().reshape(-1, _GRAIN).any(axis=1))
            stored = self._stored(origin, event) if region.space is Space.GM else origin
            self._plane(row, region)[0].origins[window.first // _GRAIN + spoilt] = stored
            self._note_delivery(row, region, pending=True)
        return changed

    def _has_plane(self, row: Record) -> bool:
        return self._launch.memory.buffer_at(int(row["address"]))[0] in self._planes

    def _plane(self, row: Record, region: Region) -> tuple[_Plane, int]:
        """The plane that a row's region lies in, and where the region's byte 0 is."""
        memory = self._launch.memory
        if region.space is not Space.GM:
            if None not in self._planes:
                self._planes[None] = _Plane(memory.defined)
            base = memory.offsets[row["core"], region.space, region.sub_block]
            return self._planes[None], int(base)
        buffer, base = memory.buffer_at(int(row["address"]))
        if buffer not in self._planes:
            bits = np.full((memory.gm[buffer].data.size // 64 + 1) * 8, 0xFF, np.uint8)
            self._planes[buffer], self._delivered[buffer] = _Plane(bits), np.zeros_like(bits)
            self._shadow.gm_bits[buffer] = bits.ctypes.data
        return self._planes[buffer], base

    def _window(self, row: Record, region: Region) -> _Window:
        plane, base = self._plane(row, region)
        return _Window(plane.bits, _repeated(row, region), base)

    def _note_delivery(self, row: Record, region: Region, *, pending: bool) -> None:
        """Bytes of GM that the kernel reads back are its workspace, not its result."""
        if region.space is Space.GM:
            buffer, base = self._launch.memory.buffer_at(int(row["address"]))
            window = _Window(self._delivered[buffer], _repeated(row, region), base)
            window.mask[...] = not pending
            window.commit()

    def _trace(self, event: Event, row: Record, region: Region, window: _Window) -> int:
        """The origin of the first undefined byte that a row reads in a region."""
        undefined = window.undefined()
        first = int(undefined.argmax())
        plane, base = self._plane(row, region)
        number = int(plane.origins[(window.first + first) // _GRAIN])
        if number and (region.space is Space.GM or self._is_current(number, event)):
            return number
        length = int(np.append(undefined[first:], False).argmin())
        low = window.first + first - base - (region.tensor.base if region.tensor else 0)
        owner = f"{name_of(region)} in {region.space.name}"
        return self._number(event, f"reads bytes {low} to {low + length} of {owner}, never written")

    def _is_current(self, number: int, event: Event) -> bool:
        return self._origins[number - 1].event.block == event.block

    def _number(self, event: Event, what: str) -> int:
        return self._intern((event.op, event.block, what), _Origin(event, what))

    def _stored(self, number: int, store: Event) -> int:
        origin = attrs.evolve(self._origins[number - 1], store=store)
        return self._intern((origin.event.entry.origin, store.entry.origin), origin)

    def _intern(self, key: tuple[object, ...], origin: _Origin) -> int:
        if key not in self._numbers:
            self._origins.append(origin)
            self._numbers[key] = len(self._origins)
        return self._numbers[key]


def _repeated(row: Record, region: Region) -> Region:
    """One row can stand for a loop of scalar accesses."""
    if row["repeat"] == 1:
        return region
    return attrs.evolve(region, axes=((int(row["repeat"]), int(row["pitch"])),))


def _new_shadow(launch: Launch) -> spread.Shadow:
    memory, per_group = launch.memory, len(launch.kind.cores)
    groups = len(launch.cores) // per_group
    on_cube = launch.cores["unit"] == int(Unit.AIC)
    starts = np.where(on_cube, memory.offsets[:, Space.L1, 0], memory.offsets[:, Space.UB, 0])
    cursors = np.zeros(1, spread.CURSOR)
    cursor = cursors[0]
    cursor["bits"] = memory.defined.ctypes.data
    cursor["cores_per_group"], cursor["in_turns"] = per_group, launch.blocks > groups
    return spread.Shadow(
        cursor=cursors,
        ops=None,
        parts=None,
        offsets=None,
        effects=None,
        versions=np.ones(groups, np.int64),
        starts=np.append(starts, len(memory.local)) // 8,
        settled=np.zeros((len(launch.cores), _SETTLED_OPS), spread.SETTLED),
        places=memory.offsets,
        gm_bits=np.zeros(len(memory.gm), np.int64),
        scratch=np.zeros(1, VISIT),
    )
