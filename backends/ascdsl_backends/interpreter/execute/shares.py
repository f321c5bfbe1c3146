"""Which rows of a batch the executor has work for, and how threads can share them."""

from __future__ import annotations

import itertools

import numpy as np

from ascdsl_backends.interpreter.execute.plan import Routine
from ascdsl_backends.interpreter.native.compiler import entry
from ascdsl_backends.interpreter.native.tables import Array, Record, f64, i64
from ascdsl_backends.interpreter.stream.records import Row


class Survey(Record):
    """What the chosen rows of a batch add up to."""

    rows: i64
    in_python: i64
    nanoseconds: f64
    longest: f64
    scratch_bytes: i64
    ordered: bool


@entry
def choose_rows(
    rows: Array[Row],
    routines: Array[Routine],
    computes: bool,
    chosen: Array[int],
    cores: Array[int],
    surveys: Array[Survey],
) -> None:
    """Lists the rows that have steps to carry out, and their cores."""
    survey, count = surveys[0], 0
    for position in range(len(rows)):
        routine = routines[np.uint32(rows[position].op)]
        if routine.end > routine.first if computes else routine.shows:
            chosen[count], cores[count], count = position, rows[position].core, count + 1
            survey.in_python += routine.in_python
            survey.nanoseconds += routine.nanoseconds
            survey.longest = max(survey.longest, routine.nanoseconds)
            survey.scratch_bytes = max(survey.scratch_bytes, routine.scratch_bytes)
            survey.ordered |= routine.ordered
    survey.rows = count


def by_group(chosen: Array[int], groups: Array[int], shares: int) -> list[Array[int]]:
    """About equal parts, each with all the rows of its groups."""
    order = np.argsort(groups, kind="stable")
    chosen, groups = chosen[order], groups[order]
    marks = groups[np.arange(1, shares if len(groups) else 0) * len(groups) // shares]
    bounds = [0, *np.searchsorted(groups, marks).tolist(), len(groups)]
    return [chosen[low:high] for low, high in itertools.pairwise(bounds) if low < high]
