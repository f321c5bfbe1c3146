"""Keeps the log of one launch, and walks each batch with it."""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.interpreter.check.events import Event
from ascdsl_backends.interpreter.check.loops import records
from ascdsl_backends.interpreter.check.loops.on_chip import STORES
from ascdsl_backends.interpreter.check.loops.records import (
    CheckedBuffer,
    CheckedCore,
    CheckedOp,
    Epoch,
    FindingSlot,
    FlagTally,
    History,
    Lane,
    LogHead,
    Overlap,
    Part,
    Seen,
    Visit,
)
from ascdsl_backends.interpreter.check.loops.tallies import REMEMBERED_WAITS
from ascdsl_backends.interpreter.check.loops.walk import bind_walk
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array, empty, grown, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.memory import MOST_OVERRUN
from ascdsl_backends.interpreter.stream.records import (
    CHANNELS,
    COUNTER_CHANNELS,
    GATHER_CHANNELS,
    PIPES,
    Edge,
    Row,
)
from ascdsl_isa.machine.core import Unit

_LINES_PER_PAGE = records.PAGE_BYTES // records.LINE_BYTES
_VISITS_TOLD_APART = 1 << 12
_MOST_OVERLAPS = 1 << 19
_MOST_TOKENS = 1 << 16
"""Far more sets than this are outstanding only if flags are misused, which is reported."""


@attrs.frozen(eq=False)
class Finding:
    """The first witness of something that the walk found between two sites."""

    kind: int
    earlier: Event
    later: Event
    visits: tuple[Visit, Visit]
    byte: int
    repeats: int
    differs: bool


class Ordering:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._scratch = empty(np.int64, max(launch.target.sizes.values()) // 64 + 1)
        self.log = _new_log(launch, self._scratch)
        self.gave_up = False
        self._walk = BoundLoop(bind_walk)

    def feed(self, batch: Batch, tables: Tables) -> None:
        head, end = self.log.head[0], len(batch.rows)
        self.gave_up |= batch.tokens > _MOST_TOKENS and head.findings > 0 and not batch.partial
        if self.gave_up:
            return
        self.log = self.log._replace(
            ops=tables.ops.array,
            parts=tables.parts.array,
            offsets=tables.offsets.array,
            tokens=grown(self.log.tokens, batch.tokens),
        )
        while not self.follower(batch.rows, batch.edges)(end) and head.row < end:
            visits = grown(self.log.visits, int(head.live + head.wanted) + 3)
            self.log = self.log._replace(visits=visits)
        if not batch.partial:
            head.row = 0

    def follower(self, rows: Array[Row], edges: Array[Edge]) -> BoundLoop[records.AccessLog]:
        self._walk.bind(self.log._replace(rows=rows, edges=edges))
        return self._walk

    def findings(self) -> list[Finding]:
        """In the order in which they were met."""
        table, launch = self.log.findings, self._launch
        slots = np.flatnonzero(table["key"]) if self.log.head[0].findings else ()
        found = []
        for slot in sorted(slots, key=lambda slot: table[slot].order):
            first, second = self.log.witnesses[slot]
            met = table[slot]
            events = Event.of_visit(launch, first), Event.of_visit(launch, second)
            found.append(
                Finding(met.kind, *events, (first, second), met.byte, met.repeats, met.differs)
            )
        return found


def _new_log(launch: Launch, scratch: Array[int]) -> records.AccessLog:
    count, per_group = len(launch.cores), len(launch.kind.cores)
    lanes, stores = count * PIPES, count // per_group * STORES
    heads = zeros(LogHead, 1)
    head = heads[0]
    head.cores_per_group, head.in_turns = per_group, launch.blocks * per_group > count
    head.orders_vector = launch.auto_sync or launch.target.arch == 3510
    head.scratch, head.scratch_bytes = scratch.ctypes.data, scratch.nbytes
    cores = zeros(CheckedCore, count)
    cores["group"], cores["sub_block"] = launch.cores["group"], launch.cores["sub_block"]
    cores["is_cube"] = launch.cores["unit"] == int(Unit.AIC)
    buffers = zeros(CheckedBuffer, len(launch.memory.gm))
    buffers["size"], buffers["writable"] = (launch.memory.buffers[n] for n in ("size", "writable"))
    pages = (buffers["size"] + MOST_OVERRUN) // records.PAGE_BYTES + 1
    buffers["first_page"] = pages.cumsum() - pages
    buffers["first_line"] = pages.sum() + buffers["first_page"] * _LINES_PER_PAGE
    held_rows = PIPES * (launch.target.queue_depth + 1)
    return records.AccessLog(
        head=heads,
        rows=zeros(Row, 0),
        edges=zeros(Edge, 0),
        ops=zeros(CheckedOp, 0),
        parts=zeros(Part, 0),
        offsets=zeros(np.int64, 0),
        visits=empty(Visit, 1 << 18),
        findings=zeros(FindingSlot, 2 * records.MOST_FINDINGS),
        witnesses=empty(Visit, 2 * records.MOST_FINDINGS, 2),
        overlaps=empty(Overlap, _MOST_OVERLAPS),
        cores=cores,
        lanes=zeros(Lane, lanes),
        clocks=zeros(np.int32, lanes, lanes),
        tokens=empty(np.int32, 32, lanes + 1),
        epochs=empty(Epoch, count, held_rows),
        epoch_clocks=empty(np.int32, count, held_rows, lanes),
        histories=zeros(History, stores, 2 * per_group * PIPES),
        latest=zeros(Seen, _VISITS_TOLD_APART),
        visitors=zeros(np.int64, stores),
        buffers=buffers,
        cells=zeros(np.int32, pages.sum() * (1 + _LINES_PER_PAGE), 3),
        tallies=zeros(FlagTally, count, CHANNELS),
        counted=empty(np.int64, count, GATHER_CHANNELS - COUNTER_CHANNELS, REMEMBERED_WAITS),
    )
