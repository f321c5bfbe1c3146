"""The barriers that the accesses of a call need.

The chip keeps two accesses in order only if they use the same register, if the store's data
comes from the load, or if a barrier stands between them.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import find_runs, note_barrier, share_a_register
from ascdsl_backends.interpreter.registers.records import SLOTS, Call, Memory
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

_MIXED = -1


@inner
def find_races(call: Call, memory: Memory) -> None:
    """After the accesses have been placed."""
    progress, logged = call.progress[0], 0
    call.verdict[0].races = 0
    for form in call.forms:
        form.race = 0
    if not _may_race(call):
        return
    for group in memory.groups:
        for block in range(group.low // BLOCK_BYTES, -(-group.high // BLOCK_BYTES)):
            memory.block_marks[0, block] = memory.block_marks[1, block] = 0
    for pair in range(4):
        progress.fenced[pair] = 0
    for index in range(call.verdict[0].length):
        form = call.forms[call.trace[index].form]
        if form.kind > records.SCATTER:
            note_barrier(call, form, index)
        elif call.nodes[index].live:
            runs = find_runs(call, memory, index, logged) if progress.log or ~form.kind & 1 else 0
            logged += form.kind & 1
            _compare(call, memory, index, runs)
            for run in range(runs):
                _mark(memory, form.kind >> 1, memory.runs[run, 0], memory.runs[run, 1], index + 1)


@inlined
def _may_race(call: Call) -> bool:
    """Whether the hull of some store meets that of an access through other registers."""
    for store in call.forms:
        if store.latest and store.kind >> 1:
            for other in call.forms:
                meet = store.hull_low < other.hull_high and other.hull_low < store.hull_high
                if other.latest and meet and not share_a_register(store, other):
                    return True
    return False


@inlined
def _compare(call: Call, memory: Memory, index: int, runs: int) -> None:
    form = call.forms[call.trace[index].form]
    stores, blocks, marks = form.kind >> 1, memory.block_marks, memory.byte_marks
    for earlier in range(1 - stores, 2):
        fenced, judged = call.progress[0].fenced[2 * earlier + stores], 0
        for run in range(runs):
            at = memory.runs[run, 0]
            while at < memory.runs[run, 1]:
                other, load = blocks[earlier, at // BLOCK_BYTES], blocks[0, at // BLOCK_BYTES]
                following = at + 1 if min(other, load) == _MIXED else (at | BLOCK_BYTES - 1) + 1
                other = marks[earlier, at] if other == _MIXED else other
                load, at = marks[0, at] if load == _MIXED else load, following
                if other <= fenced or other == judged:
                    continue
                if earlier == stores and other < load:
                    continue  # the load in between has been checked against both stores
                judged = other
                if share_a_register(form, call.forms[call.trace[other - 1].form]):
                    continue
                if not form.race and (earlier or not _flows(call, other - 1, index)):
                    form.race, form.races_with = index + 1, other - 1
                    call.verdict[0].races += 1


@inlined
def _mark(memory: Memory, side: int, low: int, high: int, mark: int) -> None:
    for block in range(low // BLOCK_BYTES, -(-high // BLOCK_BYTES)):
        first, before = block * BLOCK_BYTES, memory.block_marks[side, block]
        whole = low <= first and first + BLOCK_BYTES <= high
        memory.block_marks[side, block] = mark if whole else _MIXED
        for at in range(first, first if whole else first + BLOCK_BYTES):
            if low <= at < high or before != _MIXED:
                memory.byte_marks[side, at] = mark if low <= at < high else before


@inner
def _flows(call: Call, source: int, sink: int) -> bool:
    """Whether `sink` has to wait for a register that `source` writes."""
    call.nodes[sink].mark = sink
    for index in range(sink, source, -1):
        if call.nodes[index].mark == sink:
            for slot in range(SLOTS):
                call.nodes[call.nodes[index].inputs[slot] >> 1].mark = sink
    return call.nodes[source].mark == sink
