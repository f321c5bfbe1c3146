"""The barriers that the accesses of a call need.

The chip keeps two accesses in order only if they use the same register, if the store's data
comes from the load, or if a barrier stands between them.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import address_of, line_differs
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import find_runs, note_barrier, share_a_register
from ascdsl_backends.interpreter.registers.folding import step_back, sweep, swept
from ascdsl_backends.interpreter.registers.records import SLOTS, Call, Memory
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

_MIXED = -1
_LINE = np.uint64(16)
"""The marks that `line_differs` compares at once."""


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
            memory.block_marks[0, np.uint64(block)] = memory.block_marks[1, np.uint64(block)] = 0
    for pair in range(4):
        progress.fenced[pair] = 0
    for index in range(call.verdict[0].length):
        issued = call.trace[index]
        form = call.forms[issued.form]
        if form.kind > records.SCATTER:
            note_barrier(call, form, index)
        elif call.nodes[index].live:
            runs = find_runs(call, memory, index, logged) if progress.log or ~form.kind & 1 else 0
            logged += form.kind & 1
            if issued.skipped and _crosses_iterations(call, memory, index, runs):
                call.verdict[0].races += 1
            for _ in range(sweep(memory, issued, runs) if runs else 0):
                _compare(call, memory, index, runs)
                for run in range(runs):
                    low, high = memory.runs[run, 0], memory.runs[run, 1]
                    _mark(memory, form.kind >> 1, low, high, index + 1)
                step_back(memory, issued, runs)


@inner
def _crosses_iterations(call: Call, memory: Memory, index: int, runs: int) -> bool:
    """Whether an access of a folded iteration may meet an earlier one's bytes of another iteration.

    If none does, each access can be taken for all its iterations at once.
    """
    issued, node = call.trace[index], call.nodes[index]
    node.low = node.high = 0
    for run in range(runs):
        node.low = min(node.low, memory.runs[run, 0]) if run else memory.runs[run, 0]
        node.high = max(node.high, memory.runs[run, 1])
    low, high = swept(issued, node.low, node.high)
    while call.trace[index - 1].skipped:
        index -= 1
        earlier, other = call.trace[index], call.nodes[index]
        if runs and other.live and call.forms[earlier.form].kind <= records.SCATTER:
            other_low, other_high = swept(earlier, other.low, other.high)
            width = max(node.high, other.high) - min(node.low, other.low)
            in_step = earlier.pitch == issued.pitch and not 0 < abs(issued.pitch) < width
            if low < other_high and other_low < high and not in_step:
                return True
    return False


@inlined
def _may_race(call: Call) -> bool:
    """Whether the hull of some store meets that of an access through other registers.

    Two statements cannot race if a barrier separates all accesses of one from those of the other.
    """
    for store in call.forms:
        if store.latest and store.kind >> 1:
            for other in call.forms:
                meet = store.hull_low < other.hull_high and other.hull_low < store.hull_high
                if other.latest and meet and not share_a_register(store, other):
                    first = other.latest <= store.fenced[other.kind >> 1]
                    if not (first or store.latest <= other.fenced[1]):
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
                following = at + 1
                if min(other, load) != _MIXED:
                    following = _end_of_marks(blocks, earlier, at, memory.runs[run, 1])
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
def _end_of_marks(blocks: Array[Array[int]], side: int, at: int, end: int) -> int:
    """The first byte of a later block whose marks differ from those at this one, or of the end."""
    first = block = np.uint64(at // BLOCK_BYTES)
    mark, load, last = blocks[side, first], blocks[0, first], np.uint64(-(-end // BLOCK_BYTES))
    while block + _LINE <= last and _is_line_of(blocks[side], block, mark):
        if not _is_line_of(blocks[0], block, load):
            break
        block += _LINE
    while block < last and blocks[side, block] == mark and blocks[0, block] == load:
        block += np.uint64(1)
    return int(block) * BLOCK_BYTES


@inlined
def _is_line_of(marks: Array[int], first: np.uint64, mark: int) -> bool:
    return not line_differs(address_of(marks) + marks.itemsize * int(first), mark << 32 | mark)


@inlined
def _mark(memory: Memory, side: int, low: int, high: int, mark: int) -> None:
    for block in range(-(-low // BLOCK_BYTES), high // BLOCK_BYTES):
        memory.block_marks[side, np.uint64(block)] = mark
    for end in (low, high):
        block = end // BLOCK_BYTES
        if end % BLOCK_BYTES:
            before, memory.block_marks[side, block] = memory.block_marks[side, block], _MIXED
            for at in range(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES):
                if low <= at < high or before != _MIXED:
                    memory.byte_marks[side, at] = mark if low <= at < high else before


@inner
def _flows(call: Call, source: int, sink: int) -> bool:
    """Whether `sink` has to wait for a register that `source` writes. A fold hides that."""
    call.nodes[sink].mark = sink
    for index in range(sink, source, -1):
        if call.trace[index].skipped != call.trace[source].skipped:
            return False
        if call.nodes[index].mark == sink:
            for slot in range(SLOTS):
                call.nodes[call.nodes[index].inputs[slot] >> 1].mark = sink
    return call.nodes[source].mark == sink
