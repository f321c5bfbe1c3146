"""The bytes of UB that a call touches, their bounds, and the barriers that they need.

The chip keeps two accesses in order only if they use the same register, if the store's data
comes from the load, or if a barrier stands between them.
"""

from __future__ import annotations

from typing import NamedTuple

from ascdsl_backends.interpreter.native.compiler import entry, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import trailing_zeros
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.forms import LOG_BYTES
from ascdsl_backends.interpreter.registers.liveness import fail
from ascdsl_backends.interpreter.registers.records import SLOT_WORDS, SLOTS, Call, Form, Group
from ascdsl_isa.instructions.register.base import REGISTER_BYTES
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

MOST_RUNS = REGISTER_BYTES
_LOG_WORDS = LOG_BYTES // 8


class Memory(NamedTuple):
    latest: Array[Array[int]]
    """For loads and for stores, by byte of UB: the latest node, plus 1."""
    touched: Array[Array[int]]
    """By group, a bit for each byte of UB."""
    groups: Array[Group]
    runs: Array[Array[int]]
    """Room for the first byte and the end of each run of one access."""
    log: Array[int]
    """The offsets of each gather and scatter. It is empty until the function has run."""


@inlined
def block_bits(call: Call, index: int, block: int) -> int:
    """Which bytes of one block of its span a load needs, or a store writes."""
    node, loads = call.nodes[index], call.forms[call.trace[index].form].kind == records.LOAD
    word = node.needs[block >> 1] if loads else node.wanted[block >> 1]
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


@entry
def follow_accesses(call_arrays: Call, memory_arrays: Memory) -> None:
    call, memory = by_reference(call_arrays), by_reference(memory_arrays)
    verdict, logged = call.verdict[0], 0
    verdict.fault = 0
    for pair in range(4):
        verdict.fenced[pair] = 0
    for form in call.forms:
        form.latest = form.race = 0
        verdict.indexed |= form.kind == records.GATHER or form.kind == records.SCATTER
    for index in range(len(call.trace)):
        form = call.forms[call.trace[index].form]
        for pair in range(4):
            if form.fences >> pair & 1:
                verdict.fenced[pair] = index + 1
        if form.kind > records.SCATTER or not call.nodes[index].live:
            continue
        indexed = form.kind & 1
        runs = _find_runs(call, memory, index, logged)
        logged += indexed
        if runs and not _place(call, memory, index, runs):
            return
        if runs and (len(memory.log) or not indexed):
            _order(call, memory, index, runs)


@inner
def _find_runs(call: Call, memory: Memory, index: int, logged: int) -> int:
    runs, count = memory.runs, 0
    form, start = call.forms[call.trace[index].form], block_address(call, index, 0)
    if form.kind & 1 and not len(memory.log):
        runs[0, 0], runs[0, 1] = start, start + table_bytes(call, index, memory.latest.shape[1])
        return 1
    if form.kind & 1:
        for lane in range(REGISTER_BYTES // max(form.element, 2)):
            offset = memory.log[logged * _LOG_WORDS + lane]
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


@inner
def _place(call: Call, memory: Memory, index: int, runs: int) -> bool:
    """Checks an access's bounds, and adds it to the footprint."""
    issued, capacity = call.trace[index], memory.latest.shape[1]
    form, low, high = call.forms[issued.form], memory.runs[0, 0], memory.runs[0, 1]
    for run in range(runs):
        low, high = min(low, memory.runs[run, 0]), max(high, memory.runs[run, 1])
    sized = issued.size != -1 and 0 <= issued.base <= capacity - issued.size
    if low < (issued.base if sized else 0) or high > (
        issued.base + issued.size if sized else capacity
    ):
        return fail(call, records.OUT_OF_BOUNDS, index, low, high)
    number = form.first_group + issued.which % form.groups
    group = memory.groups[number]
    group.low, group.high = min(group.low, low) if group.high else low, max(group.high, high)
    group.base, group.size = issued.base, issued.size
    for run in range(runs):
        at, end = memory.runs[run, 0], memory.runs[run, 1]
        while at < end:
            count = min(end - at, 64 - (at & 63))
            memory.touched[number, at >> 6] |= ~(-2 << count - 1) << (at & 63)
            at += count
    if call.verdict[0].indexed:
        _watch(call, form, low, high)
    form.hull_low = min(form.hull_low, low) if form.latest else low
    form.hull_high, form.latest = max(form.hull_high, high), index + 1
    return True


@inlined
def _watch(call: Call, form: Form, low: int, high: int) -> None:
    """Notes if a gather or scatter may meet another access, with no barrier between them."""
    verdict = call.verdict[0]
    for other in call.forms:
        pair = (other.kind & 2) + (form.kind >> 1)
        if pair and (form.kind | other.kind) & 1 and other.latest > verdict.fenced[pair]:
            meet = low < other.hull_high and other.hull_low < high
            verdict.watched |= meet and not _share_a_register(form, other)


@inner
def _order(call: Call, memory: Memory, index: int, runs: int) -> None:
    form = call.forms[call.trace[index].form]
    stores, loads = form.kind >> 1, memory.latest[0]
    for earlier in range(1 - stores, 2):
        fenced, judged = call.verdict[0].fenced[2 * earlier + stores], 0
        latest = memory.latest[earlier]
        for run in range(runs):
            for at in range(memory.runs[run, 0], memory.runs[run, 1]):
                other = latest[at]
                if other <= fenced or other == judged:
                    continue
                if earlier == stores and other < loads[at]:
                    continue  # the load in between has been checked against both stores
                judged = other
                if _share_a_register(form, call.forms[call.trace[other - 1].form]):
                    continue
                if not form.race and (earlier or not _flows(call, other - 1, index)):
                    form.race, form.races_with = index + 1, other - 1
    for run in range(runs):
        marks = memory.latest[stores, memory.runs[run, 0] : memory.runs[run, 1]]
        for at in range(len(marks)):
            marks[at] = index + 1


@inner
def _share_a_register(one: Form, other: Form) -> bool:
    """An access has up to two registers besides its mask, or one each way."""
    for ours in range(4):
        register = one.inputs[ours] if ours < 2 else one.outputs[ours - 2]
        for theirs in range(2):
            if register >= 0 and (
                other.inputs[theirs] == register or other.outputs[theirs] == register
            ):
                return True
    return False


@inner
def _flows(call: Call, source: int, sink: int) -> bool:
    """Whether `sink` has to wait for a register that `source` writes."""
    call.nodes[sink].mark = sink
    for index in range(sink, source, -1):
        if call.nodes[index].mark == sink:
            for slot in range(SLOTS):
                call.nodes[call.nodes[index].inputs[slot] >> 1].mark = sink
    return call.nodes[source].mark == sink
