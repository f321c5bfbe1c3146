"""The records that the checker keeps.

A *lane* is one pipe of one core, numbered `core * PIPES + pipe`. A *stamp* is a row's place in its
core's program order, from 1. A *clock* holds, for each lane, the stamp up to which it has finished.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Record, Records, record
from ascdsl_backends.interpreter.stream.records import LOOPS_KEPT, PIPES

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

OP = record(
    role=np.int8,
    site=np.int32,
    channel=np.int32,
    first_part=np.int32,
    parts=np.int32,
    first_effect=np.int32,
    effects=np.int32,
    in_gm=np.bool_,
    writes_gm=np.bool_,
    scalar=np.bool_,
    cached=np.bool_,  # a scalar access that goes through the cache, if it is to GM
    small_mmad=np.bool_,
    unit_flag=np.bool_,
    first_block=np.int16,  # the unit flags that it uses, if they are consecutive
    end_block=np.int16,
    gm_low=np.int64,
    gm_high=np.int64,
    room=np.int64,  # the most visits that a row of it can add
    bit=np.int64,  # stands for its site, if that is a user's wait or barrier
)

PART = record(
    space=np.int8,
    sub_block=np.int8,
    writes=np.bool_,
    atomic=np.bool_,
    marked=np.bool_,  # scratch
    count=np.int32,
    first_offset=np.int32,
    offsets=np.int32,
    low=np.int64,
    high=np.int64,
    run=np.int64,
    pitch=np.int64,
    period=np.int64,  # divides the distance between any two runs
)
"""A region: from `low` plus each of its offsets, `count` runs that are `pitch` bytes apart."""

VISIT = record(
    next=np.int32,
    op=np.int32,
    part=np.int32,
    lane=np.int32,
    stamp=np.int32,  # negated while a scalar store is still in the cache
    block=np.int32,
    count=np.int64,
    pitch=np.int64,
    low=np.int64,
    high=np.int64,
    loops=(np.int32, LOOPS_KEPT),
)
"""One row's access to one part, on a linked list that starts with the newest. 0 ends a list."""

LANE = record(
    last=np.int32,  # its latest row that others may need to follow
    trails=np.int32,  # on FIX: the Mmads up to here are over once this lane is idle
    epoch=np.int32,  # the scalar unit's epoch that its clock includes
    carriers=(np.int64, PIPES),  # by pipe: the sites that have ordered its work before this lane
)

CORE = record(
    group=np.int32,
    sub_block=np.int8,
    is_cube=np.bool_,
    epoch=np.int32,  # the stamp of the latest row at which the scalar unit waited
    seen=np.int32,  # rows since then that have come
    past_epochs=np.int32,
    flushed=np.int32,  # the stamp at which its scalar cache was last emptied
    dirty=np.int32,  # a list of the lines that hold its unflushed stores
)

EPOCH = record(start=np.int32, end=np.int32, missing=np.int32)
"""A past stretch between two waits of a scalar unit, some of whose rows are still held."""

HISTORY = record(
    newest=np.int32,
    length=np.int32,
    kept=np.int32,  # its length when it was last pruned
    distinct=np.int32,  # the same, when it was last pruned byte by byte
)

READS, WRITES, CACHED = map(word, range(3))
"""The lists of one cell of GM, which is a page or a cache line."""

BUFFER = record(
    first_page=np.int64,  # its first cell of each kind
    first_line=np.int64,
    uses_lines=np.bool_,
    size=np.int64,
    writable=np.bool_,
    written_low=np.int64,
    written_high=np.int64,
    log=np.int32,  # reads that are not filed by page, since no write has come near them
    logged=np.int32,
    log_low=np.int64,
    log_high=np.int64,
)

TALLY = record(
    sets=np.int32,
    waits=np.int32,
    locked=np.int32,  # a bit for each pipe that holds this mutex
    op=np.int32,  # the latest set or lock
    block=np.int32,
    loops=(np.int32, LOOPS_KEPT),
)

RACE, STALE, SMALL_MMAD, SET_TWICE, LOCKED_TWICE, NOT_LOCKED, OVERFLOW = map(word, range(1, 8))

FINDING = record(
    key=np.int64,
    kind=np.int8,
    order=np.int32,
    byte=np.int64,
    repeats=np.int64,
    latest=np.int64,  # the row that it was last met at
)

HEAD = record(
    free=np.int32,
    used=np.int64,  # the high-water mark of the visits
    live=np.int64,
    wanted=np.int64,  # the room that the walk stopped for
    findings=np.int32,
    rows=np.int64,  # walked so far, with the present one
    cores_per_group=np.int32,
    in_turns=np.bool_,  # there are more blocks than groups
    orders_vector=np.bool_,
    needed=np.int64,  # the sites that have ordered two conflicting accesses
    scratch=np.int64,  # the host address of a bit per byte of the largest buffer
    scratch_bytes=np.int64,
)


class AccessLog(NamedTuple):
    """Everything that the walk over the rows reads and keeps."""

    head: Records
    ops: Records
    parts: Records
    offsets: Records
    visits: Records
    findings: Records
    """An open-addressed hash table."""
    witnesses: Records
    """For each finding, its earlier and its later visit."""
    cores: Records
    lanes: Records
    clocks: Records
    """By lane: what has finished before its next row starts."""
    tokens: Records
    """By token: a clock, then the stamp of the row that carried it."""
    epochs: Records
    epoch_clocks: Records
    histories: Records
    """By on-chip buffer, then by `2 * lane in the group + writes`."""
    visitors: Records
    """By on-chip buffer, a bit for each of its histories that is in use."""
    buffers: Records
    cells: Records
    tallies: Records
    counted: Records
    """By core, cross-core counter and ticket modulo 16: a wait's `lane << 32 | stamp`."""


@inlined
def new_visit(head: Record, visits: Records) -> int:
    index: int = head.free
    if index:
        head.free = visits[index].next
    else:
        head.used += 1
        index = head.used
    head.live += 1
    return index


@inlined
def discard(head: Record, visits: Records, index: int) -> int:
    """Frees a visit, and returns the one that came after it."""
    following: int = visits[index].next
    visits[index].next = head.free
    head.free = index
    head.live -= 1
    return following


@inlined
def describe(visit: Record, row: Record) -> None:
    visit.op, visit.block, visit.stamp = row.op, row.block, row.serial + 1
    visit.lane = row.core * PIPES + row.pipe
    for loop in range(LOOPS_KEPT):
        visit.loops[loop] = row.loops[loop]


@inner
def report(log: AccessLog, kind: int, other: Record, visit: Record, byte: int) -> None:
    """Keeps the first witness of each kind of finding between two sites, and counts the rest."""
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
