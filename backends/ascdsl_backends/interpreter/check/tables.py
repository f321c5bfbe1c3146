"""Each operation, boiled down to what the checker's loops need."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ascdsl_backends.interpreter.check.loops import records, shapes
from ascdsl_backends.interpreter.check.loops.records import CheckedOp, Part
from ascdsl_backends.interpreter.check.loops.shadow import Effect
from ascdsl_backends.interpreter.native.tables import Table
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.digest import dynamic_fields, is_cached, sync_fields
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.numbering import Numbering
from ascdsl_isa.instructions.definition.operation import Access, Operation
from ascdsl_isa.instructions.definition.regions import Axis, Region
from ascdsl_isa.instructions.definition.steps import Compute, Fill, Multiply, Touch
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.granules import FRACTAL, ceil_div

_MOST_BITS = 63


class Tables:
    """One CheckedOp record per entry of a Catalog, and the parts and effects that they refer to."""

    def __init__(self, catalog: Catalog) -> None:
        self._target, self._sites = catalog.target, catalog.sites
        self.ops: Table[CheckedOp] = catalog.table(CheckedOp)
        self.parts: Table[Part] = catalog.table(Part)
        self.offsets: Table[int] = catalog.table(np.int64)
        self.effects: Table[Effect] = catalog.table(Effect)
        self.sites: dict[IssueSite, int] = {}
        """Each site's place in the catalog, which for a Program is source order."""
        self.bits: dict[IssueSite, int] = {}
        """The user's waits and barriers."""
        self.scalar_stores = False
        self._listed: dict[tuple[Axis, ...], tuple[int, int, int]] = {}
        """For some axes: their first offset, the number of offsets, and their period."""

    def add(self, entry: Entry) -> None:
        operation, polling = entry.operation, entry.origin.polling
        for site in self._sites[len(self.sites) :]:
            self.sites[site] = len(self.sites)
        scalar = isinstance(operation.instruction, ScalarAccess)
        issued = dynamic_fields(operation, self._target) | sync_fields(operation.sync)
        stores, gm_low = issued.get("dynamic_writes", False), issued.get("dynamic_low", 0)
        self.scalar_stores |= scalar and stores
        racing, first_part, role = racing_parts(operation), self.parts.count, _role(operation.sync)
        parts = Numbering(racing)
        effects = [
            (step, first_part + parts.number(access), how, enough)
            for step, access, how, enough in _effects(operation)
        ]
        for access in parts.items:
            self._add_part(access)
        self.ops.append(
            role=role,
            site=self.sites[entry.origin],
            channel=issued.get("channel", 0),
            first_part=first_part,
            parts=len(racing),
            first_effect=self.effects.extend(effects),
            effects=len(effects),
            erases=any(how == shapes.ERASE for _, _, how, _ in effects),
            in_gm=issued.get("dynamic_in_gm", False),
            writes_gm=stores or role == records.FLUSH_LINE,
            gm_low=gm_low,
            gm_high=max(issued.get("dynamic_high", 0), gm_low + 1),
            scalar=scalar,
            cached=is_cached(operation),
            polls=polling == Polling.POLLS,
            observes=polling >= Polling.USED_ATOMIC,
            small_mmad=any(map(_is_small_mmad, operation.steps)),
            room=1 + sum(_most_visits(access.region) for access in racing),
            bit=self._bit(entry),
            **(_unit_flags(issued["blocks"]) if "blocks" in issued else {}),
        )

    def _add_part(self, access: Access) -> None:
        """The longest axis is kept as a count and a pitch, and the others are listed."""
        region = access.region
        *others, (count, pitch) = sorted(region.axes) or [(1, 0)]
        if (key := tuple(others)) not in self._listed:
            starts = np.zeros(1, np.int64)
            for n, apart in others:
                starts = np.add.outer(starts, np.arange(n) * apart).ravel()
            period = math.gcd(*(apart for _, apart in others))
            self._listed[key] = self.offsets.extend(starts), len(starts), period
        first_offset, offsets, period = self._listed[key]
        low, high = region.hull
        self.parts.append(
            space=region.space,
            sub_block=region.sub_block,
            writes=access.writes,
            atomic=access.atomic,
            relocation=region.relocation,
            low=low,
            high=high,
            run=region.run,
            count=count,
            pitch=pitch,
            first_offset=first_offset,
            offsets=offsets,
            period=period,
        )

    def _bit(self, entry: Entry) -> int:
        match entry.sync:
            case sync.Flag(wait=True) | sync.Drain(ends_block=False):
                judged = not entry.operation.steps
            case sync.Fence():
                judged = entry.pipe is not Pipe.M  # whether it is needed hangs on sizes
            case _:
                judged = False
        if judged and not entry.site.frames[0].library and len(self.bits) < _MOST_BITS:
            self.bits.setdefault(entry.origin, 1 << len(self.bits))
        return self.bits.get(entry.origin, 0)


def racing_parts(operation: Operation) -> list[Access]:
    """The chip itself orders the registers in which vector instructions leave results."""
    return [each for each in operation.footprint if each.region.space is not Space.SPR]


def _role(rule: sync.Sync | None) -> int:
    match rule:
        case sync.Fence():
            return records.FENCE
        case sync.Drain(ends_block=True):
            return records.END_BLOCK
        case sync.Flush():
            return records.FLUSH_ALL if rule.everything else records.FLUSH_LINE
        case sync.Flag(id=sync.PRIVATE_ID):
            return records.WORK  # it orders rows, but cannot be misused
        case sync.Flag():
            return records.WAIT if rule.wait else records.SET
        case sync.Mutex():
            return records.LOCK if rule.lock else records.UNLOCK
        case sync.CrossCore():
            return records.CROSS_WAIT if rule.wait else records.CROSS_SET
        case _:
            return records.WORK


def _effects(operation: Operation) -> Iterator[tuple[int, Access, int, int]]:
    """What each step does to the bitmaps of defined bytes, if all that it reads is defined."""
    for number, step in enumerate(operation.steps):
        reads, writes = step.reads, step.writes
        if isinstance(step, Touch):  # the scalar unit keeps the on-chip bits itself
            reads, writes = (), tuple(each for each in writes if each.space is Space.GM)
        atomic = isinstance(step, Compute | Touch) and step.atomic
        for index, region in enumerate(reads + writes if atomic else reads):
            is_table = isinstance(step, Compute) and step.table and index == 0
            size = region.dtype.bytes(1)
            enough = size if is_table and region.run >= size else 0
            yield number, Access(region.merged(), writes=False), shapes.TEST, enough
        how = shapes.ERASE if isinstance(step, Fill) and not step.defined else shapes.MARK
        for region in writes:
            yield number, Access(region.merged(), writes=True, atomic=atomic), how, 0


def result_blocks(step: Multiply) -> int:
    return ceil_div(step.m, FRACTAL) * ceil_div(step.n, FRACTAL)


def _is_small_mmad(step: object) -> bool:
    return isinstance(step, Multiply) and result_blocks(step) < sync.SELF_ORDERING_FRACTALS


def _most_visits(region: Region) -> int:
    if region.space is not Space.GM:
        return 1
    return 1 + region.size // region.run * (region.run // records.PAGE_BYTES + 2)


def _unit_flags(words: Any) -> dict[str, int]:
    mask = int.from_bytes(words.astype("<u8").tobytes(), "little")
    end = mask.bit_length()
    first = end - mask.bit_count()
    consecutive = mask == (1 << end) - (1 << first)
    return {"unit_flag": True, "first_block": first if consecutive else end, "end_block": end}
