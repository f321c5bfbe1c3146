"""The compiled loop over a batch's rows."""

from __future__ import annotations

from ascdsl_backends.interpreter.execute.moves import move
from ascdsl_backends.interpreter.execute.multiply import multiply
from ascdsl_backends.interpreter.execute.plan import (
    CALLS,
    FILL,
    IN_PYTHON,
    MULTIPLY,
    Place,
    Routine,
    StepRecord,
)
from ascdsl_backends.interpreter.formulas.calls import FIRST_ANCHOR, make_calls
from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.intrinsics import store64
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, Buffer, Row
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)
_ROWS_PER_CALL = 512
"""Returning this often lets Ctrl-C through."""


@inlined
def _host(bases: Array[Array[Array[int]]], buffers: Array[Buffer], row: Row, place: Place) -> int:
    address: int = bases[row.core, place.space, place.sub_block] + place.start
    address += row.shifts.address[place.relocation]
    if place.space == _GM:
        at = row.address + place.start
        address = buffers[(at >> BUFFER_SHIFT) - 1].host + (at & (1 << BUFFER_SHIFT) - 1)
    return address


@entry
def run_steps(
    rows: Array[Row],
    chosen: Array[int],
    position: int,
    done: int,
    routines: Array[Routine],
    steps: Array[StepRecord],
    anchors: Array[Place],
    code_values: Array[float],
    bases: Array[Array[Array[int]]],
    buffers: Array[Buffer],
    scratch: int,
) -> tuple[int, int, int]:
    """Runs rows[chosen[position:]], from the step after `done`, up to a step that needs Python.

    Returns the position, that step and its core, or the position to go on from and -1 twice.
    """
    end = min(position + _ROWS_PER_CALL, len(chosen))
    for now in range(position, end):
        row = rows[chosen[now]]
        routine = routines[row.op]
        for index in range(max(routine.first, done + 1), routine.end):
            step = steps[index]
            if step.kind == IN_PYTHON:
                return now, index, row.core
            if step.kind == CALLS:
                for each in range(step.anchors):
                    anchor = _host(bases, buffers, row, anchors[step.first_anchor + each])
                    store64(scratch + 8 * (FIRST_ANCHOR + each), anchor)
                if not make_calls(step.calls, step.calls + step.run, scratch, row.values):
                    return now, index, row.core
            elif step.kind == MULTIPLY:
                multiply(step, bases[row.core], row.shifts, code_values, scratch)
            else:
                source = 0 if step.kind == FILL else _host(bases, buffers, row, step.src)
                move(step, _host(bases, buffers, row, step.dst), source)
        done = -1
    return end, -1, -1
