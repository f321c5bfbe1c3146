"""Races in the on-chip buffers.

A buffer keeps a history of reads and one of writes for each lane, newest first. A new access looks
back only as far as its clock leaves unordered, which in a sound kernel is a few entries.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.check.loops.records import (
    SMALL_MMAD,
    AccessLog,
    CheckedCore,
    History,
    Part,
    Visit,
    discard,
    report,
    report_race,
    word,
)
from ascdsl_backends.interpreter.check.loops.shapes import MARK, paint, shared_byte
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import fill_bytes
from ascdsl_backends.interpreter.stream.records import PIPES, SCALAR_PIPE
from ascdsl_isa.machine.core import Pipe, Space

STORES = len(Space)
"""On-chip buffers per group. The second vector core's UB takes the number that GM leaves free."""

_V, _M = int(Pipe.V), int(Pipe.M)
_L1, _L0C, _UB = int(Space.L1), int(Space.L0C), int(Space.UB)
_SHORT_HISTORY = 256
_FARTHEST_CREDIT = 256


@inlined
def _store_of(core: CheckedCore, part: Part) -> int:
    side = part.sub_block if core.is_cube else core.sub_block
    store: int = core.group * STORES + (0 if side and part.space == _UB else part.space)
    return store


@inner
def _look_back(log: AccessLog, visit: Visit, part: Part, lane: int, newest: int) -> None:
    """Compares a visit with the latest one in a history that shares a byte with it."""
    head, pipe = log.head[0], lane % PIPES
    known = log.clocks[visit.lane, lane]
    in_order = lane == visit.lane and (pipe == SCALAR_PIPE or (pipe == _V and head.orders_vector))
    unproven = 0
    if lane // PIPES == visit.lane // PIPES:
        unproven = log.lanes[visit.lane].carriers[pipe] & ~head.needed
    index, passed = newest, 0
    while index:
        other = log.visits[index]
        index = other.next
        if in_order or other.stamp <= known:
            passed += 1
            if not unproven or passed > _FARTHEST_CREDIT:
                head.needed |= unproven
                return
        if other.high <= visit.low or visit.high <= other.low:
            continue
        if (other.stamp == visit.stamp and lane == visit.lane) or other.block != visit.block:
            continue
        byte = shared_byte(log.offsets, visit, part, other, log.parts[other.part])
        if byte < 0:
            continue
        if other.stamp <= known or in_order:
            head.needed |= unproven
            return
        earlier = log.ops[other.op]
        if lane == visit.lane and pipe == _M:
            if earlier.small_mmad and not part.writes:
                report(log, SMALL_MMAD, other, visit, byte)
            return
        if part.space == _L0C and earlier.unit_flag and log.ops[visit.op].unit_flag:
            continue  # each block's flag makes the two take turns
        if not report_race(log, other, visit, byte):  # a store of the same values hides nothing
            return


@inlined
def _slot_of(log: AccessLog, visit: Visit) -> int:
    return (visit.part + (visit.low * 0x2545F4914F6CDD1D >> 40)) & (len(log.latest) - 1)


@inner
def _prune(log: AccessLog, history: History) -> None:
    """Drops visits whose bytes newer ones repeat: what races with the old races with the new.

    Dropping those that repeat a part in the same place is quick. Only if that is not enough are
    bytes compared.
    """
    head, visits, parts = log.head[0], log.visits, log.parts
    by_bytes = history.kept > 2 * history.distinct + _SHORT_HISTORY
    head.prunings += 1
    if by_bytes:
        fill_bytes(head.scratch, 0, head.scratch_bytes)
    index, kept, history.length = history.newest, 0, 0
    while index:
        visit = visits[index]
        part = parts[visit.part]
        slot = _slot_of(log, visit)
        twin = log.latest[slot]
        alike = twin.part == visit.part and twin.low == visit.low
        repeated = alike and twin.pruning == head.prunings
        if by_bytes and not repeated:
            repeated = not paint(head.scratch, word(0), log.offsets, visit, part, MARK)
        if repeated:
            index = visits[kept].next = discard(head, visits, index)
        else:
            twin.part, twin.low = visit.part, visit.low
            twin.pruning = 0 if log.ops[visit.op].scalar else head.prunings
            history.length += 1
            kept, index = index, visit.next
    history.kept = history.length
    if by_bytes:
        history.distinct = history.length


@inner
def visit_on_chip(log: AccessLog, index: int) -> None:
    head, visit = log.head[0], log.visits[index]
    part, core = log.parts[visit.part], log.cores[visit.lane // PIPES]
    store, first_lane = _store_of(core, part), core.group * head.cores_per_group * PIPES
    conflicting = log.visitors[store] & (-1 if part.writes else 0x2AAAAAAAAAAAAAAA)
    slot = 0
    while conflicting >> slot:
        if conflicting >> slot & 1:
            newest = log.histories[store, slot].newest
            _look_back(log, visit, part, first_lane + (slot >> 1), newest)
        slot += 1
    slot = 2 * (visit.lane - first_lane) + part.writes
    log.visitors[store] |= 1 << slot
    history = log.histories[store, slot]
    visit.next, history.newest = history.newest, index
    history.length += 1
    if history.length > 2 * history.kept + 4:
        _prune(log, history)


@inner
def forget_buffers(log: AccessLog, core: CheckedCore) -> None:
    """What a core's block has left in its buffers is nothing to the next."""
    first, end = (_L1, _UB) if core.is_cube else (0, 1) if core.sub_block else (_UB, _UB + 1)
    for store in range(core.group * STORES + first, core.group * STORES + end):
        slot = 0
        while log.visitors[store] >> slot:
            history = log.histories[store, slot]
            if not log.head[0].in_turns:
                history.newest = 0  # no later block could use the room
            while history.newest:
                history.newest = discard(log.head[0], log.visits, history.newest)
            history.length = history.kept = history.distinct = 0
            slot += 1
        log.visitors[store] = 0
