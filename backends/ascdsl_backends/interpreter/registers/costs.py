"""An analysed trace as the loops that timing prices."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ascdsl_backends.interpreter.native.compiler import entry, inner
from ascdsl_backends.interpreter.native.references import by_reference
from ascdsl_backends.interpreter.native.tables import (
    Array,
    Record,
    dtype_of,
    empty,
    i32,
    i64,
    zeros,
)
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.records import (
    SLOTS,
    Call,
)
from ascdsl_isa.instructions.definition.steps import RegisterLoop, RegisterOp
from ascdsl_isa.instructions.register.transfers import Transfer
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import ceil_div


class Priced(Record):
    """An instruction in the first iteration of a loop."""

    form: i32
    after: Annotated[Array[i32], SLOTS]  # the places in the loop of its inputs' producers, or -1
    carried: Annotated[Array[i32], SLOTS]
    which: i32
    number: i64
    base: i64
    size: i64
    address: i64


def loops_of(forms: Forms, call: Call) -> Iterator[RegisterLoop]:
    priced = zeros(Priced, len(call.trace) + 1)
    loops, first = empty(np.int64, len(call.trace) + 1, 3), 0
    for end, trips, unroll in loops[: _list_loops(call, priced, loops)].tolist():
        yield RegisterLoop(_body(forms, priced[first:end].tobytes()), trips, unroll)
        first = end


@functools.lru_cache(maxsize=4096)
def _body(forms: Forms, items: bytes) -> tuple[RegisterOp, ...]:
    body = []
    for item in np.frombuffer(items, dtype_of(Priced)):
        statement = forms.statements[item.form]
        instruction, blocks = statement.instruction, None
        if isinstance(instruction, Transfer):
            start = statement.tensor(item.which, item.base, item.size, item.address)
            stride = item.number if forms.table.array[item.form].strided else 1
            axis = ceil_div(instruction.span, BLOCK_BYTES), stride * BLOCK_BYTES
            blocks = start.region(BLOCK_BYTES, axis)
        after, carried = (
            tuple(sorted({*each.tolist()} - {-1})) for each in (item.after, item.carried)
        )
        body.append(RegisterOp(instruction.work_rate(), instruction.bits, after, carried, blocks))
    return tuple(body)


@entry
def _list_loops(arrays: Call, priced: Array[Priced], loops: Array[Array[int]]) -> int:
    """Iterations in a row that issue the same statements make one loop.

    A loop is the end of its body in `priced`, its trips and its unrolling. Returns how many.
    """
    call = by_reference(arrays)
    count = filled = start = first = size = previous_run = run = 0
    hint = unroll = 1
    for index in range(len(call.trace) + 1):
        kind = call.forms[call.trace[index].form].kind if index < len(call.trace) else records.LEAVE
        if kind == records.UNROLL:
            hint = call.trace[index].number
        elif kind == records.ENTER:
            entering = call.forms[call.trace[index].form]
            entering.latest, entering.unroll = index + 1, hint
        elif kind > records.ENTER:
            end = filled + _describe(call, start, index, start, priced, filled)
            alike = run != 0 and run == previous_run and end - filled == size
            for place in range(size if alike else 0):
                ours, theirs = priced[filled + place].form, priced[filled - size + place].form
                alike &= call.forms[ours].site == call.forms[theirs].site
            if alike:
                loops[count - 1, 1] += 1
                if loops[count - 1, 1] == 2:
                    _describe(call, start, index, first, priced, filled)
                    for place in range(size * SLOTS):
                        carried = priced[filled + place // SLOTS].after[place % SLOTS]
                        priced[filled - size + place // SLOTS].carried[place % SLOTS] = (
                            carried if carried < size else -1
                        )
            elif end > filled:
                loops[count, 0], loops[count, 1], loops[count, 2] = end, 1, unroll
                count, size, filled, first, previous_run = count + 1, end - filled, end, start, run
            start, hint, run, unroll = index + 1, 1, 0, 1
            if kind == records.ITERATE:
                entering = call.forms[call.forms[call.trace[index].form].loop]
                run, unroll = entering.latest, entering.unroll
    return count


@inner
def _describe(call: Call, start: int, end: int, origin: int, priced: Array[Priced], at: int) -> int:
    """Lists straight-line code. A node's mark becomes its place, counted from node `origin`."""
    count, first_place = 0, len(priced) if origin < start else 0
    for index in range(start, end):
        issued, node = call.trace[index], call.nodes[index]
        form, item = call.forms[issued.form], priced[at + count]
        if form.kind > records.BARRIER:
            continue
        node.mark, item.form, item.which = first_place + count, issued.form, issued.which
        item.number = issued.number if form.strided else 0
        item.base, item.size = issued.base, issued.size
        item.address = (issued.base + issued.offset) & -BLOCK_BYTES
        for slot in range(SLOTS):
            source = node.inputs[slot] >> 1
            item.after[slot], item.carried[slot] = (
                call.nodes[source].mark if source >= origin else -1,
                -1,
            )
        count += 1
    return count
