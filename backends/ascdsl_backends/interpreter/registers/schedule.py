"""The calls of compiled formulas that run an analysed trace. Dead instructions get none.

The calls between two marks of a loop form a block. Blocks that differ only in addresses and
scalars, which go on evenly, are listed once and repeated.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import (
    CALL_WORDS,
    DATA_WORDS,
    OFFSET,
    REPEATED_WORDS,
    STRIDE,
    TRIPS,
)
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import wrapping_add, wrapping_sub
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import block_address, block_bits, table_bytes
from ascdsl_backends.interpreter.registers.byte_sets import word_of
from ascdsl_backends.interpreter.registers.forms import LOG_BYTES
from ascdsl_backends.interpreter.registers.records import NONE, SLOT_WORDS, Call
from ascdsl_isa.machine.granules import REPEAT_BLOCKS

_MOST_WORDS = REPEAT_BLOCKS * (CALL_WORDS + 1) + 4 * CALL_WORDS
"""In the calls for one node, and in those at the end."""
_INDEXED_WORDS = 2 + SLOT_WORDS


@inlined
def _begin(words: Array[int], at: int, function: int, layout: int, offset: int, data: int) -> int:
    first = np.uint64(at)
    words[first], words[first + np.uint64(1)] = function, layout
    words[first + np.uint64(OFFSET)], words[first + np.uint64(STRIDE)] = offset, 0
    words[first + np.uint64(DATA_WORDS)] = data
    return at + CALL_WORDS


@inner
def list_calls(call: Call, words: Array[int], capacity: int) -> bool:
    """False if the words have no room, or if a folded iteration does not continue its block."""
    verdict, at, block, calls = call.verdict[0], 0, 0, 0
    verdict.log_end = call.progress[0].log_start
    for index in range(verdict.length + 1):
        if at + _MOST_WORDS > len(words):
            return False
        issued, node = call.trace[np.uint64(index)], call.nodes[np.uint64(index)]
        if index == verdict.length or call.forms[np.uint64(issued.form)].kind >= records.ENTER:
            if at > block:
                at = block = _end_block(words, block, at, call.trace[np.uint64(index - 1)].skipped)
            if at < 0:
                return False
        elif node.live:
            form, demand = call.forms[np.uint64(issued.form)], node.demand
            calls += 1 + issued.skipped
            if form.strided or (form.kind <= records.SCATTER and form.kind & 1):
                at = _in_parts(call, words, at, index, capacity)
                continue
            if form.scalar:
                at = _begin(words, at, form.function, form.layout, issued.number, 0)
                continue
            span = demand.needs[0] | demand.needs[1]
            if form.kind != records.LOAD:
                span = demand.wanted[0] | demand.wanted[1]
            # A load of which nothing is needed may have any address.
            address = issued.base + issued.offset if form.groups and span != NONE else 0
            at = _begin(words, at, form.function, form.layout, address, 1) + 1
            words[np.uint64(at - 1)] = issued.number
    verdict.checked_words, verdict.calls = at, calls
    if call.progress[0].watched:  # Python judges the logged offsets
        at = _begin(words, at, call.progress[0].hand_over, 0, 0, 3) + 3
        words[at - 3] = words[at - 2] = words[at - 1] = 1
    verdict.words = at
    return True


@inner
def _in_parts(call: Call, words: Array[int], at: int, index: int, capacity: int) -> int:
    """A strided transfer has a call for each block. A gather or scatter may first log."""
    issued, verdict = call.trace[index], call.verdict[0]
    form = call.forms[issued.form]
    for part in range(REPEAT_BLOCKS if form.strided else 0):
        used = block_bits(call, index, part)
        if used or form.kind != records.STORE:
            address = block_address(call, index, part) if used else 0
            at = _begin(
                words, at, form.function, form.layout + part * form.layout_bytes, address, 1
            )
            words[at] = issued.number
            at += 1
    for logs in range(-1 if form.strided else call.progress[0].watched, -1, -1):
        function = form.logger if logs else form.function
        layout = form.logger_layout if logs else form.layout
        at = _begin(words, at, function, layout, issued.base + issued.offset, _INDEXED_WORDS)
        words[at] = table_bytes(call, index, capacity)
        for word in range(SLOT_WORDS):
            words[at + 1 + word] = word_of(call, call.nodes[index].demand.wanted, word)
        at += _INDEXED_WORDS
        words[at - 1] = verdict.log_end
        verdict.log_end += logs * LOG_BYTES
    return at


@inlined
def _end_block(words: Array[int], block: int, end: int, skipped: int) -> int:
    """Each block ends with a call that repeats it. Returns where the next one starts, or -1."""
    repeat, length = block - CALL_WORDS, end - block
    if block and words[repeat + REPEATED_WORDS] == length:
        trips, distance, at, differences = words[repeat + TRIPS], length + CALL_WORDS, block, 0
        while at < end and not differences:
            differences = _differences(words, at, at - distance, trips, skipped)
            at += CALL_WORDS + words[np.uint64(at + DATA_WORDS)]
        if not differences:
            at = block if trips == 1 else end
            while at < end:
                gained = wrapping_sub(words[at + OFFSET], words[at - distance + OFFSET])
                words[at - distance + STRIDE] = gained // (1 + skipped)
                at += CALL_WORDS + words[at + DATA_WORDS]
            words[repeat + TRIPS] += 1 + skipped
            return block
    if skipped:
        return -1
    _begin(words, end, 0, 0, 0, 0)
    words[end + REPEATED_WORDS], words[end + TRIPS] = length, 1
    return end + CALL_WORDS


@inlined
def _differences(words: Array[int], one: int, first: int, trips: int, skipped: int) -> int:
    """Nonzero unless a call is the next trip of the first. Equal layouts mean equal functions."""
    found = words[np.uint64(one + 1)] ^ words[np.uint64(first + 1)]
    if trips > 1:
        gained = (trips + skipped) * words[np.uint64(first + STRIDE)]
        expected = wrapping_add(words[np.uint64(first + OFFSET)], gained)
        found |= words[np.uint64(one + OFFSET)] ^ expected
    for word in range(CALL_WORDS, CALL_WORDS + words[np.uint64(one + DATA_WORDS)]):
        found |= words[np.uint64(one + word)] ^ words[np.uint64(first + word)]
    return found
