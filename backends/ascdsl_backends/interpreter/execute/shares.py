"""Which rows of a batch the executor has work for, and how threads share them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.execute.plan import Routine
from ascdsl_backends.interpreter.execute.runner import NANOSECONDS_WORTH_THREADS
from ascdsl_backends.interpreter.native.compiler import entry, inlined
from ascdsl_backends.interpreter.native.intrinsics import address_of, prefetch
from ascdsl_backends.interpreter.native.tables import Array, Record, empty, f64, i64, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.records import ROWS_AHEAD, Row

_NANOSECONDS_PER_PYTHON_STEP = 10_000


class Survey(Record):
    """What the chosen rows of a batch add up to."""

    rows: i64
    shares: i64
    longest: f64  # in nanoseconds
    scratch_bytes: i64


class Share(Record):
    """A stretch of the chosen rows. Those of one phase may run at once."""

    phase: i64
    first: i64
    end: i64


class Division(NamedTuple):
    survey: Array[Survey]
    chosen: Array[int]
    shares: Array[Share]
    groups: Array[int]
    """That of each chosen row's core."""
    ends: Array[int]
    room: Array[int]


def divide(
    launch: Launch, batch: Batch, routines: Array[Routine], computes: bool, threads: int
) -> tuple[Survey, Array[int], Array[Share]]:
    rows, size = len(batch.rows), len(launch.kind.cores)
    division = Division(
        survey=zeros(Survey, 1),
        chosen=empty(np.int64, rows),
        shares=empty(Share, min(rows, (len(batch.cuts) + 1) * len(launch.cores))),
        groups=empty(np.int16, rows),
        ends=empty(np.int64, len(launch.cores) // size + 1),
        room=empty(np.int32, rows),
    )
    threads = threads if launch.settings.schedule is None else 1
    _divide(division, batch.rows, batch.cuts, routines, computes, size, threads)
    survey = division.survey[0]
    return survey, division.chosen[: survey.rows], division.shares[: survey.shares]


@entry
def _divide(
    division: Division,
    rows: Array[Row],
    cuts: Array[int],
    routines: Array[Routine],
    computes: bool,
    group_size: int,
    threads: int,
) -> None:
    """Atomic sums keep the Stream's order, so that no result depends on the thread count."""
    survey, count, gain, ordered = division.survey[0], 0, 0.0, False
    for position in range(len(rows)):
        prefetch(address_of(rows) + (position + 2 * ROWS_AHEAD) * rows.itemsize)
        routine = routines[np.uint32(rows[position].op)]
        if routine.end > routine.first if computes else routine.shows:
            division.chosen[count] = position
            division.groups[count] = rows[position].core // group_size
            count += 1
            gain += routine.nanoseconds - routine.in_python * _NANOSECONDS_PER_PYTHON_STEP
            ordered |= routine.ordered
            survey.longest = max(survey.longest, routine.nanoseconds)
            survey.scratch_bytes = max(survey.scratch_bytes, routine.scratch_bytes)
    survey.rows = count
    if threads == 1 or ordered or gain <= NANOSECONDS_WORTH_THREADS:
        _add_share(division, 0, 0, count)
        return
    first = end = 0
    for phase in range(len(cuts) + 1):
        while end < count and (phase == len(cuts) or division.chosen[end] < cuts[phase]):
            end += 1
        _share_out(division, phase, first, end, threads)
        first = end


@inlined
def _share_out(division: Division, phase: int, first: int, end: int, threads: int) -> None:
    """A counting sort by group. Shares get smaller, so that few let all threads end together."""
    chosen, groups, ends = division.chosen, division.groups, division.ends
    for group in range(len(ends)):
        ends[group] = 0 if group else first
    for index in range(first, end):
        division.room[index] = chosen[index]
        ends[groups[index] + 1] += 1
    for group in range(1, len(ends)):
        ends[group] += ends[group - 1]
    for index in range(first, end):
        chosen[ends[groups[index]]] = division.room[index]
        ends[groups[index]] += 1
    for group in range(len(ends)):
        if (ends[group] - first) * (threads + 1) >= end - first:
            _add_share(division, phase, first, ends[group])
            first = ends[group]


@inlined
def _add_share(division: Division, phase: int, first: int, end: int) -> None:
    if first < end:
        share = division.shares[division.survey[0].shares]
        share.phase, share.first, share.end = phase, first, end
        division.survey[0].shares += 1
