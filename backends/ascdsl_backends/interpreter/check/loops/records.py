"""The records that the checker keeps.

A *lane* is one pipe of one core, numbered `core * PIPES + pipe`. A *stamp* is a row's place in its
core's program order, from 1. A *clock* holds, for each lane, the stamp up to which it has finished.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, NamedTuple, cast

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array, Record, i8, i16, i32, i64
from ascdsl_backends.interpreter.stream.records import LOOPS_KEPT, PIPES, Edge, Row

# numba compiles a function once for each literal that it is called with. These hide a literal.
word = cast("Callable[[int], int]", np.int64)
truth = cast("Callable[[bool], bool]", np.bool_)

LINE_BYTES = 64
PAGE_BYTES = 1024
MOST_FINDINGS = 256

(
    WORK,
    FENCE,
    END_BLOCK,
    FLUSH_LINE,
    FLUSH_ALL,
    SET,
    WAIT,
    LOCK,
    UNLOCK,
    CROSS_SET,
    CROSS_WAIT,
) = range(11)


class CheckedOp(Record):
    role: i8
    site: i32
    channel: i32
    first_part: i32
    parts: i32
    first_effect: i32
    effects: i32
    in_gm: bool
    writes_gm: bool
    erases: bool  # it leaves arbitrary bytes
    scalar: bool
    cached: bool  # a scalar access that goes through the cache, if it is to GM
    polls: bool
    observes: bool  # it follows the writes that it sees
    small_mmad: bool
    unit_flag: bool
    first_block: i16  # the unit flags that it uses, if they are consecutive
    end_block: i16
    gm_low: i64
    gm_high: i64
    room: i64  # the most visits that a row of it can add
    bit: i64  # stands for its site, if that is a user's wait or barrier


class Part(Record):
    """A region: from `low` plus each of its offsets, `count` runs that are `pitch` bytes apart."""

    space: i8
    sub_block: i8
    writes: bool
    atomic: bool
    relocation: i8
    count: i32
    first_offset: i32
    offsets: i32
    low: i64
    high: i64
    run: i64
    pitch: i64
    period: i64  # divides the distance between any two runs


class Visit(Record):
    """One row's access to one part, on a linked list that starts with the newest. 0 ends a list."""

    next: i32
    op: i32
    part: i32
    lane: i32
    stamp: i32  # negated while a scalar store is still in the cache
    block: i32
    count: i64
    pitch: i64
    low: i64
    high: i64
    loops: Annotated[Array[i32], LOOPS_KEPT]


class Lane(Record):
    last: i32  # its latest row that others may need to follow
    trails: i32  # on FIX: the Mmads up to here are over once this lane is idle
    epoch: i32  # the scalar unit's epoch that its clock includes
    carriers: Annotated[
        Array[i64], PIPES
    ]  # by pipe: the sites that have ordered its work before this lane


class CheckedCore(Record):
    group: i32
    sub_block: i8
    is_cube: bool
    epoch: i32  # the stamp of the latest row at which the scalar unit waited
    seen: i32  # rows since then that have come
    past_epochs: i32
    observer: i32  # 1 + the latest block in which it has observed writes to GM
    flushed: i32  # the stamp at which its scalar cache was last emptied
    dirty: i32  # a list of the lines that hold its unflushed stores


class Epoch(Record):
    """A past stretch between two waits of a scalar unit, some of whose rows are still held."""

    start: i32
    end: i32
    missing: i32


class Seen(Record):
    """A part in a place, which a pruning has kept a visit to."""

    part: i32
    low: i32
    pruning: i64


class History(Record):
    newest: i32
    length: i32
    kept: i32  # its length when it was last pruned
    distinct: i32  # the same, when it was last pruned byte by byte


READS, WRITES, CACHED = map(word, range(3))
"""The lists of one cell of GM, which is a page or a cache line."""


class CheckedBuffer(Record):
    first_page: i64  # its first cell of each kind
    first_line: i64
    uses_lines: bool
    size: i64
    writable: bool
    written_low: i64
    written_high: i64
    log: i32  # reads that are not filed by page, since no write has come near them
    logged: i32
    log_low: i64
    log_high: i64


class FlagTally(Record):
    sets: i32
    waits: i32
    locked: i32  # a bit for each pipe that holds this mutex
    op: i32  # the latest set or lock
    block: i32
    loops: Annotated[Array[i32], LOOPS_KEPT]


RACE, STORED_TWICE, STALE, SMALL_MMAD = map(word, range(1, 5))
"""STORED_TWICE is a race between two cores' plain stores, whose values may be the same."""
SET_TWICE, LOCKED_TWICE, NOT_LOCKED, OVERFLOW = map(word, range(5, 9))


class FindingSlot(Record):
    key: i64
    kind: i8
    order: i32
    byte: i64
    repeats: i64
    latest: i64  # the row that it was last met at
    differs: bool  # the values of two stores differ, or could not all be compared


class Overlap(Record):
    """Bytes that a row of the present batch stores, as another core has done before it."""

    row: i32
    finding: i32
    space: i8
    sub_block: i8
    low: i64
    high: i64


class LogHead(Record):
    prunings: i64
    free: i32
    used: i64  # the high-water mark of the visits
    live: i64
    wanted: i64  # the room that the walk stopped for
    findings: i32
    rows: i64  # walked so far, with the present one
    row: i32  # the index in its batch of the present one, or else of the next
    overlaps: i32  # among the rows that are not executed yet
    cores_per_group: i32
    in_turns: bool  # there are more blocks than groups
    orders_vector: bool
    needed: i64  # the sites that have ordered two conflicting accesses
    scratch: i64  # the host address of a bit per byte of the largest buffer
    scratch_bytes: i64


class AccessLog(NamedTuple):
    """Everything that the walk over the rows reads and keeps."""

    head: Array[LogHead]
    rows: Array[Row]
    edges: Array[Edge]
    ops: Array[CheckedOp]
    parts: Array[Part]
    offsets: Array[int]
    visits: Array[Visit]
    findings: Array[FindingSlot]
    """An open-addressed hash table."""
    witnesses: Array[Array[Visit]]
    """For each finding, its earlier and its later visit."""
    overlaps: Array[Overlap]
    cores: Array[CheckedCore]
    lanes: Array[Lane]
    clocks: Array[Array[int]]
    """By lane: what has finished before its next row starts."""
    tokens: Array[Array[int]]
    """By token: a clock, then the stamp of the row that carried it."""
    epochs: Array[Array[Epoch]]
    epoch_clocks: Array[Array[Array[int]]]
    histories: Array[Array[History]]
    """By on-chip buffer, then by `2 * lane in the group + writes`."""
    latest: Array[Seen]
    """While a history is pruned, a hash table of the visits kept, by their part and address."""
    visitors: Array[int]
    """By on-chip buffer, a bit for each of its histories that is in use."""
    buffers: Array[CheckedBuffer]
    cells: Array[Array[int]]
    tallies: Array[Array[FlagTally]]
    counted: Array[Array[Array[int]]]
    """By core, cross-core counter and ticket modulo 16: a wait's `lane << 32 | stamp`."""


@inlined
def new_visit(head: LogHead, visits: Array[Visit]) -> int:
    index: int = head.free
    if index:
        head.free = visits[index].next
    else:
        head.used += 1
        index = head.used
    head.live += 1
    return index


@inlined
def discard(head: LogHead, visits: Array[Visit], index: int) -> int:
    """Frees a visit, and returns the one that came after it."""
    following: int = visits[index].next
    visits[index].next = head.free
    head.free = index
    head.live -= 1
    return following


@inlined
def describe(visit: Visit, row: Row) -> None:
    visit.op, visit.block, visit.stamp = row.op, row.block, row.serial + 1
    visit.lane = row.core * PIPES + row.pipe
    for loop in range(LOOPS_KEPT):
        visit.loops[loop] = row.loops[loop]


@inner
def report(log: AccessLog, kind: int, other: Visit, visit: Visit, byte: int) -> int:
    """Keeps the first witness of each kind of finding between two sites, and counts the rest.

    Returns the finding's slot.
    """
    if other.lane // PIPES == visit.lane // PIPES and abs(other.stamp) > abs(visit.stamp):
        other, visit = visit, other
    head, findings = log.head[0], log.findings
    key = (log.ops[other.op].site << 32 | log.ops[visit.op].site << 4) + kind
    slot = (key * 0x2545F4914F6CDD1D >> 40) & (len(findings) - 1)
    while findings[slot].key and findings[slot].key != key:
        slot = (slot + 1) & (len(findings) - 1)
    finding = findings[slot]
    finding.repeats += finding.latest != head.rows
    finding.latest = head.rows
    if not finding.key and head.findings < MOST_FINDINGS:
        finding.key, finding.kind, finding.byte, finding.order = key, kind, byte, head.findings
        head.findings += 1
        log.witnesses[slot, 0], log.witnesses[slot, 1] = other, visit
    return slot


@inner
def report_race(log: AccessLog, other: Visit, visit: Visit, byte: int) -> bool:
    """Returns whether it is between plain stores of two cores, whose bytes it then lists."""
    head, part, other_part = log.head[0], log.parts[visit.part], log.parts[other.part]
    plain = not (
        part.atomic | other_part.atomic | log.ops[visit.op].scalar | log.ops[other.op].scalar
    )
    apart = (other.lane // PIPES != visit.lane // PIPES) | (other.block != visit.block)
    stores = part.writes & other_part.writes & plain & apart
    slot = report(log, STORED_TWICE if stores else RACE, other, visit, byte)
    log.findings[slot].differs |= head.overlaps == len(log.overlaps)
    if stores and not log.findings[slot].differs:
        low, high = max(visit.low, other.low), min(visit.high, other.high)
        last = log.overlaps[max(head.overlaps - 1, 0)]
        if head.overlaps and (last.row == head.row) & (last.finding == slot) & (
            last.low <= low <= last.high
        ):
            last.high = max(last.high, high)
        else:
            new = log.overlaps[head.overlaps]
            new.row, new.finding, new.low, new.high = head.row, slot, low, high
            new.space, new.sub_block = part.space, part.sub_block
            head.overlaps += 1
    return stores
