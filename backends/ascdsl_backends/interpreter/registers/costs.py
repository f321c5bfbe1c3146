"""An analysed trace as the code that timing prices."""

from __future__ import annotations

import functools

import numpy as np

from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.forms import Forms
from ascdsl_backends.interpreter.registers.records import Call
from ascdsl_isa.instructions.definition.steps import LOOP, TRIP, NDArray, RegisterCode, RegisterOp
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

_MOST_KEPT = 512


def code_of(forms: Forms, call: Call) -> RegisterCode:
    """Calls that differ only in their counts and plain addresses share it, and so its price."""
    trace = np.asarray(call.trace)
    issued, table = trace["form"], np.asarray(call.forms)
    numbered = (table["strided"] | (table["kind"] == records.UNROLL))[issued]
    key = issued.tobytes(), trace[numbered].tobytes()
    if (code := forms.codes.get(key)) is None:
        if len(forms.codes) >= _MOST_KEPT:
            forms.codes.clear()
        code = forms.codes[key] = _new_code(forms, call)
    return code


def _new_code(forms: Forms, call: Call) -> RegisterCode:
    """Issues of one form are one RegisterOp, unless their strides differ."""
    trace, table = np.asarray(call.trace), np.asarray(call.forms)
    issued, kinds = trace["form"], table["kind"][trace["form"]]
    keys = issued + len(table) * trace["number"] * table["strided"][issued]
    _, firsts, order = np.unique(keys, return_index=True, return_inverse=True)
    unrolled = {
        int(issued[at + 1]): int(trace["number"][at])
        for at in firsts[kinds[firsts] == records.UNROLL]
        if at + 1 < len(trace)
    }
    ops: list[RegisterOp | None] = []
    for form, *place in trace[firsts].tolist():
        if table["strided"][form]:
            ops.append(_strided(forms, form, *place))
        else:
            ops.append(_plain(forms, form, unrolled.get(table["loop"][form], 1)))
    inputs = np.asarray(call.nodes)["inputs"][: len(trace)] >> 1
    inputs[kinds > records.BARRIER] = -1
    free = np.array([each is None for each in ops], np.bool_)[order] & (kinds <= records.BARRIER)
    return RegisterCode(tuple(ops), order.astype(np.int32), _bypassed(inputs, free))


def _bypassed(inputs: NDArray, free: NDArray) -> NDArray:
    """Whatever needs the result of a free instruction waits for that one's first input."""
    if not free.any():
        return inputs
    source = np.arange(len(inputs) + 2, dtype=inputs.dtype)
    source[-2:], source[:-2][free] = -1, inputs[free, 0]
    while (source[source] != source).any():
        source = source[source]
    return np.asarray(source[inputs])


@functools.lru_cache(maxsize=4096)
def _plain(forms: Forms, form: int, unroll: int) -> RegisterOp | None:
    match forms.table.array[form].kind:
        case records.ENTER:
            return RegisterOp(LOOP, 0)
        case records.ITERATE:
            return RegisterOp(TRIP, 0, unroll=unroll)
        case records.UNROLL | records.LEAVE:
            return None
    statement = forms.statements[form]
    return RegisterOp(statement.rate, statement.instruction.bits) if statement.rate else None


def _strided(
    forms: Forms, form: int, stride: int, which: int, base: int, size: int, offset: int
) -> RegisterOp:
    statement = forms.statements[form]
    blocks = statement.tensor(which, base, size, base + offset).region(
        BLOCK_BYTES, (8, stride * BLOCK_BYTES)
    )
    return RegisterOp(statement.rate, statement.instruction.bits, blocks)
