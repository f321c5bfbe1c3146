"""The bytes of UB that a call touches, and their bounds."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import load64, trailing_zeros
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.byte_sets import word_of
from ascdsl_backends.interpreter.registers.folding import step_back, sweep
from ascdsl_backends.interpreter.registers.footprint import add_run
from ascdsl_backends.interpreter.registers.forms import LOG_BYTES
from ascdsl_backends.interpreter.registers.liveness import fail
from ascdsl_backends.interpreter.registers.records import NONE, SLOT_WORDS, Call, Form, Memory
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

MOST_RUNS = REGISTER_BYTES


@inlined
def block_bits(call: Call, index: int, block: int) -> int:
    """Which bytes of one block of its span a load needs, or a store writes."""
    demand, form = call.nodes[index].demand, call.forms[call.trace[index].form]
    word = word_of(call, demand.wanted, block >> 1)
    if form.kind == records.LOAD:
        word = word_of(call, demand.needs, block >> 1)
    return word >> BLOCK_BYTES * (block & 1) & (1 << BLOCK_BYTES) - 1


@inlined
def block_address(call: Call, index: int, block: int) -> int:
    issued = call.trace[index]
    stride = issued.number if call.forms[issued.form].strided else 1
    return issued.base + issued.offset + block * stride * BLOCK_BYTES


@inlined
def table_bytes(call: Call, index: int, capacity: int) -> int:
    """What a gather or scatter may reach: the rest of its tensor, and at least one element."""
    issued = call.trace[index]
    end = capacity if issued.size == -1 else issued.base + issued.size
    element = call.forms[issued.form].element
    return max((end - issued.base - issued.offset) // element, 1) * element


@inner
def place_accesses(call: Call, memory: Memory) -> bool:
    """Checks the bounds of each, and adds it to the footprint. False at a fault."""
    progress, logged = call.progress[0], 0
    progress.indexed = progress.watched = False
    for pair in range(4):
        progress.fenced[pair] = 0
    for form in call.forms:
        form.latest = 0
        progress.indexed |= form.kind == records.GATHER or form.kind == records.SCATTER
    for index in range(call.verdict[0].length):
        issued = call.trace[np.uint64(index)]
        form = call.forms[np.uint64(issued.form)]
        if form.kind > records.SCATTER:
            note_barrier(call, form, index)
        elif call.nodes[np.uint64(index)].live:
            runs = find_runs(call, memory, index, logged)
            logged += form.kind & 1
            for _ in range(sweep(memory, issued, runs) if runs else 0):
                if not _place(call, memory, index, runs):
                    return False
                step_back(memory, issued, runs if issued.skipped else 0)
    return True


@inlined
def note_barrier(call: Call, form: Form, index: int) -> None:
    for pair in range(4 if form.fences else 0):
        if form.fences >> pair & 1:
            call.progress[0].fenced[pair] = index + 1


@inlined
def find_runs(call: Call, memory: Memory, index: int, logged: int) -> int:
    """Leaves them in `memory.runs`. `logged` counts the gathers and scatters before it."""
    issued, node = call.trace[np.uint64(index)], call.nodes[np.uint64(index)]
    form, demand = call.forms[np.uint64(issued.form)], node.demand
    loads = form.kind == records.LOAD
    first = call.sets[np.uint32(demand.needs[0] if loads else demand.wanted[0])]
    second = demand.needs[1] if loads else demand.wanted[1]
    if form.kind & 1 or form.strided or second != NONE or not first.solid:
        return _scattered_runs(call, memory, index, logged)
    start = issued.base + issued.offset
    memory.runs[0, 0], memory.runs[0, 1] = start + first.first, start + first.end
    return 1


@inner
def _scattered_runs(call: Call, memory: Memory, index: int, logged: int) -> int:
    runs, count = memory.runs, 0
    form, start = call.forms[call.trace[index].form], block_address(call, index, 0)
    if form.kind & 1 and not call.progress[0].log:
        runs[0, 0], runs[0, 1] = start, start + table_bytes(call, index, memory.byte_marks.shape[1])
        return 1
    if form.kind & 1:
        for lane in range(REGISTER_BYTES // max(form.element, 2)):
            offset = load64(call.progress[0].log + logged * LOG_BYTES + 8 * lane)
            runs[count, 0], runs[count, 1] = start + offset, start + offset + form.element
            count += offset >= 0
        return count
    for block in range(4 * SLOT_WORDS):
        bits = block_bits(call, index, block)
        while bits:
            first = trailing_zeros(bits)
            end = first + trailing_zeros(~(bits >> first))
            bits = bits >> end << end
            at = block_address(call, index, block)
            if not (count and runs[count - 1, 1] == at + first):
                runs[count, 0] = at + first
                count += 1
            runs[count - 1, 1] = at + end
    return count


@inlined
def _place(call: Call, memory: Memory, index: int, runs: int) -> bool:
    issued, capacity = call.trace[np.uint64(index)], memory.byte_marks.shape[1]
    form, low, high = call.forms[np.uint64(issued.form)], memory.runs[0, 0], memory.runs[0, 1]
    for run in range(1, runs):
        low, high = min(low, memory.runs[run, 0]), max(high, memory.runs[run, 1])
    sized = issued.size != -1 and 0 <= issued.base <= capacity - issued.size
    least, most = (issued.base, issued.base + issued.size) if sized else (0, capacity)
    if low < least or high > most:
        return fail(call, records.OUT_OF_BOUNDS, index, low, high)
    number = form.first_group + issued.which + (form.groups if issued.which < 0 else 0)
    group = memory.groups[np.uint64(number)]
    group.low, group.high = min(group.low, low) if group.high else low, max(group.high, high)
    group.base, group.size = issued.base, issued.size
    for run in range(runs):
        add_run(memory, number, memory.runs[run, 0], memory.runs[run, 1])
    if call.progress[0].indexed:
        _watch(call, form, low, high)
    for earlier in range(0 if form.latest else 2):
        form.fenced[earlier] = call.progress[0].fenced[2 * earlier + (form.kind >> 1)]
    form.hull_low = min(form.hull_low, low) if form.latest else low
    form.hull_high, form.latest = max(form.hull_high, high) if form.latest else high, index + 1
    return True


@inner
def _watch(call: Call, form: Form, low: int, high: int) -> None:
    """Notes if a gather or scatter may meet another access, with no barrier between them."""
    progress = call.progress[0]
    for other in call.forms:
        pair = (other.kind & 2) + (form.kind >> 1)
        if pair and (form.kind | other.kind) & 1 and other.latest > progress.fenced[pair]:
            meet = low < other.hull_high and other.hull_low < high
            progress.watched |= meet and not share_a_register(form, other)


@inner
def share_a_register(one: Form, other: Form) -> bool:
    """An access has up to two registers besides its mask, or one each way.

    Two that only read a register are kept in order if it holds the data of both, not an index.
    """
    for ours in range(4):
        register = one.inputs[ours] if ours < 2 else one.outputs[ours - 2]
        for theirs in range(2 if register >= 0 else 0):
            indexes = ours < 2 and (_is_index(one, ours) or _is_index(other, theirs))
            if other.outputs[theirs] == register:
                return True
            if other.inputs[theirs] == register and not indexes:
                return True
    return False


@inlined
def _is_index(form: Form, slot: int) -> bool:
    return form.kind == (records.SCATTER if slot else records.GATHER)
