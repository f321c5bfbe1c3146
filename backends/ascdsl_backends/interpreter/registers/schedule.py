"""The calls of compiled formulas that run an analysed trace. Dead instructions get none."""

from __future__ import annotations

from ascdsl_backends.interpreter.formulas.calls import CALL_WORDS
from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.accesses import block_address, block_bits, table_bytes
from ascdsl_backends.interpreter.registers.forms import LOG_BYTES
from ascdsl_backends.interpreter.registers.records import SLOT_WORDS, Call
from ascdsl_isa.machine.granules import REPEAT_BLOCKS

MOST_WORDS = REPEAT_BLOCKS * (CALL_WORDS + 1)
"""In the calls for one node."""
_INDEXED_WORDS = 2 + SLOT_WORDS


@inlined
def _begin(words: Array[int], at: int, function: int, layout: int, offset: int, data: int) -> int:
    words[at], words[at + 1], words[at + 2], words[at + 3] = function, layout, offset, data
    return at + CALL_WORDS


@entry
def list_calls(arrays: Call, words: Array[int], capacity: int, log: int) -> tuple[int, int]:
    """Returns the words that it has filled, and where the log that starts at `log` ends."""
    call, at = by_reference(arrays), 0
    for index in range(len(call.trace)):
        issued, node = call.trace[index], call.nodes[index]
        form, address = call.forms[issued.form], issued.base + issued.offset
        if not node.live:
            continue
        if form.kind <= records.SCATTER and form.kind & 1:
            for logs in range(call.verdict[0].watched, -1, -1):
                function = form.logger if logs else form.function
                layout = form.logger_layout if logs else form.layout
                at = _begin(words, at, function, layout, address, _INDEXED_WORDS)
                words[at], words[at + _INDEXED_WORDS - 1] = table_bytes(call, index, capacity), log
                for word in range(SLOT_WORDS):
                    words[at + 1 + word] = node.wanted[word]
                at, log = at + _INDEXED_WORDS, log + logs * LOG_BYTES
            continue
        for part in range(REPEAT_BLOCKS if form.strided else 1):
            used = 0
            for block in range(
                part, part + 1 if form.strided else 4 * SLOT_WORDS * (form.groups > 0)
            ):
                used |= block_bits(call, index, block)
            if used or form.kind != records.STORE:
                # A load of which nothing is needed may have any address.
                address = block_address(call, index, part) if used else 0
                at = _begin(
                    words, at, form.function, form.layout + part * form.layout_bytes, address, 1
                )
                words[at] = issued.number
                at += 1
    return at, log
