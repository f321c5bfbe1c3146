"""What a row on pipe V costs, as far as that depends on where its operands lie."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.stream.records import Row, Shifts
from ascdsl_backends.interpreter.timing.banks import Banks, work_cycles
from ascdsl_backends.interpreter.timing.counters import compare_places
from ascdsl_backends.interpreter.timing.records import GRAIN, Job, Pipes, Tally, TimedLane


@inner
def place_vector_work(pipes: Pipes, banks: Banks, row: Row, job: Job) -> None:
    cost, lane = pipes.costs[row.op], pipes.lanes[row.core, row.pipe]
    job.chained = _depends(pipes, row, lane)
    lane.last_op, lane.last_shifts = row.op, row.shifts
    cycles, conflicts = 0.0, cost.bank_cycles
    for index in range(cost.first_work, cost.first_work + cost.works):
        work = banks.works[index]
        taken = work_cycles(banks, work, row.shifts.address)
        cycles, conflicts = cycles + taken, conflicts + (taken - work.least * work.repeats)
    job.cycles, conflicts = _nearest_grain(cost.cycles + cycles), _nearest_grain(conflicts)
    tally = pipes.tallies[row.op]
    tally.vector_cycles += job.cycles
    tally.bank_cycles += conflicts
    pipes.cores[row.core].bank_cycles += conflicts
    if _is_worst(tally, conflicts, row.shifts):
        tally.worst_bank_cycles, tally.worst_shifts = conflicts, row.shifts


@inlined
def _nearest_grain(cycles: float) -> float:
    return float(np.rint(cycles * GRAIN)) / GRAIN


@inlined
def _depends(pipes: Pipes, row: Row, lane: TimedLane) -> bool:
    """Whether one of a row and the work before it writes on-chip bytes that the other uses."""
    one, other = pipes.ops[row.op], pipes.ops[lane.last_op]
    for index in range(one.first_extent, one.first_extent + one.extents):
        for earlier in range(other.first_extent, other.first_extent + other.extents):
            a, b = pipes.extents[index], pipes.extents[earlier]
            moved = row.shifts.address[a.relocation] - lane.last_shifts.address[b.relocation]
            meet = a.space == b.space and a.low + moved < b.high and b.low < a.high + moved
            if meet and (a.writes or b.writes):
                return True
    return False


@inlined
def _is_worst(tally: Tally, conflicts: float, shifts: Shifts) -> bool:
    """The lowest addresses win a tie, so that the order of the rows does not matter."""
    if conflicts == tally.worst_bank_cycles > 0:
        return compare_places(shifts, tally.worst_shifts) < 0
    return conflicts > tally.worst_bank_cycles
