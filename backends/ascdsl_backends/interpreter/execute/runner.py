"""The compiled loop over a batch's rows."""

from __future__ import annotations

from typing import NamedTuple

from ascdsl_backends.interpreter.execute.moves import move
from ascdsl_backends.interpreter.execute.multiply import multiply
from ascdsl_backends.interpreter.execute.plan import (
    CALLS,
    FILL,
    IN_PYTHON,
    MULTIPLY,
    MoveRecord,
    Place,
    Product,
    Routine,
    StepRecord,
)
from ascdsl_backends.interpreter.formulas.calls import FIRST_ANCHOR, make_calls
from ascdsl_backends.interpreter.native.bound import bind
from ascdsl_backends.interpreter.native.compiler import binder, inlined, inner
from ascdsl_backends.interpreter.native.intrinsics import address_of, prefetch_item, store64
from ascdsl_backends.interpreter.native.tables import Array, Record, i64
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, Buffer, Row
from ascdsl_isa.machine.core import Space

_GM = int(Space.GM)
NANOSECONDS_WORTH_THREADS = 500_000


class Progress(Record):
    position: i64  # of the next row
    step: i64  # at which that row has stopped for Python, or -1
    scratch: i64  # its host address
    scratch_bytes: i64
    computes: bool
    follows: bool  # it takes every row as it is issued, and not the chosen ones


class Work(NamedTuple):
    progress: Array[Progress]
    rows: Array[Row]
    chosen: Array[int]
    routines: Array[Routine]
    steps: Array[StepRecord]
    moves: Array[MoveRecord]
    products: Array[Product]
    words: Array[int]
    anchors: Array[Place]
    code_values: Array[float]
    bases: Array[Array[Array[int]]]
    buffers: Array[Buffer]


@inlined
def _host(bases: Array[Array[Array[int]]], buffers: Array[Buffer], row: Row, place: Place) -> int:
    address: int = bases[row.core, place.space, place.sub_block] + place.start
    address += row.shifts.address[place.relocation]
    if place.space == _GM:
        at = row.address + place.start
        address = buffers[(at >> BUFFER_SHIFT) - 1].host + (at & (1 << BUFFER_SHIFT) - 1)
    return address


@inlined
def _is_for_python(work: Work, end: int) -> bool:
    """Whether the rows to follow are worth threads, or need more scratch memory or a copy."""
    progress, nanoseconds, lacking = work.progress[0], 0.0, False
    for now in range(progress.position, end):
        routine = work.routines[work.rows[now].op]
        nanoseconds += routine.nanoseconds
        lacking |= routine.scratch_bytes > progress.scratch_bytes
    for index in range(len(work.buffers)):
        lacking |= work.buffers[index].borrowed and work.buffers[index].written_high > 0
    return progress.computes and (lacking or nanoseconds > NANOSECONDS_WORTH_THREADS)


@inner
def _run_steps(work: Work, end: int) -> bool:
    """Runs the rows up to `end`, from the step after the one that stopped. False at a stop."""
    progress, bases, buffers = work.progress[0], work.bases, work.buffers
    if progress.follows and _is_for_python(work, end):
        return False
    scratch = progress.scratch
    while progress.position < end:
        row = work.rows[progress.position if progress.follows else work.chosen[progress.position]]
        routine = work.routines[row.op]
        if progress.position + 2 < len(work.chosen):
            prefetch_item(work.rows, work.chosen[progress.position + 2])
        last = routine.end if progress.computes or routine.shows else 0
        for index in range(max(routine.first, progress.step + 1), last):
            step, progress.step = work.steps[index], index
            if step.kind == IN_PYTHON:
                return False
            if step.kind == CALLS:
                for each in range(step.anchors):
                    anchor = _host(bases, buffers, row, work.anchors[step.first_anchor + each])
                    store64(scratch + 8 * (FIRST_ANCHOR + each), anchor)
                first = address_of(work.words) + 8 * step.first
                if not make_calls(first, first + 8 * step.words, scratch, row.values):
                    return False
            elif step.kind == MULTIPLY:
                product = work.products[step.first]
                multiply(product, bases[row.core], row.shifts, work.code_values, scratch)
            else:
                moved = work.moves[step.first]
                source = 0 if step.kind == FILL else _host(bases, buffers, row, moved.src)
                move(moved, _host(bases, buffers, row, moved.dst), source)
        progress.position, progress.step = progress.position + 1, -1
    return True


@binder
def bind_steps(work: Work, room: int) -> int:
    return bind(_run_steps, work, room)
