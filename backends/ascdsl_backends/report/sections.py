"""The tables of the full report, which the terminal and the HTML page both show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import attrs

from ascdsl_backends.interpreter.timing.profile import PIPE_COLUMNS
from ascdsl_backends.report.formatting import percent, size, us
from ascdsl_backends.report.summary import Place, Summary, Timing
from ascdsl_isa.machine.core import Pipe

_ROWS_SHOWN = 8


@attrs.frozen
class Bar:
    part: float
    whole: float
    pipe: str = ""

    @property
    def share(self) -> float:
        return min(self.part / self.whole, 1) if self.whole else 0


Cell: TypeAlias = str | int | float | Bar | Place
"""A float is a time in microseconds."""


@attrs.frozen
class Section:
    title: str
    headings: tuple[str, ...]
    rows: list[tuple[Cell, ...]]
    note: str = ""
    meaning: str = ""
    """What its figures mean. Only the HTML page has room for this."""

    @property
    def longest_row(self) -> tuple[Cell, ...]:
        """A row may stop short. This one shows the type of each column."""
        return max(self.rows, key=len)


def sections(summary: Summary) -> list[Section]:
    if (timing := summary.timing) is None:
        return []
    rows = [dict(row) for row in summary.rows]
    times = _pipes(rows, timing), _roofline(rows, timing), _balance(timing), _path(timing)
    return [section for section in (*times, _flags(timing), _trust(timing)) if section.rows]


def headline(summary: Summary) -> str:
    if summary.timing is None or summary.task_us is None:
        return "Timing is off."
    timing = summary.timing
    return (
        f"task_us {summary.task_us:.3f} = {us(timing.launch_us)} to launch + "
        f"{us(timing.critical_us)} until the last core ends"
        + ("" if timing.l2 == "cold" else f", with L2 {timing.l2}")
    )


def _pipes(rows: list[dict[str, Any]], timing: Timing) -> Section:
    def cells(row: dict[str, Any]) -> Iterator[tuple[Cell, ...]]:
        yield row["unit"], "core_us", "", row["core_us"]
        for pipe, column in PIPE_COLUMNS.items():
            if time := row[column]:
                yield "", column, pipe.name, time, Bar(time, row["core_us"], pipe.name)
            if time and pipe is Pipe.FIX and (waiting := timing.fixpipe_waiting_us):
                yield "", "of which waiting", "", waiting, Bar(waiting, row["core_us"])

    means = [each.mean_us for each in timing.balance]
    scaled = any(row["core_us"] > 1.0001 * mean for row, mean in zip(rows, means, strict=False))
    return Section(
        "Pipe utilization",
        ("unit", "figure", "pipe", "us", "of core time"),
        [each for row in rows for each in cells(row)],
        "As in the vendor's profiler, fixpipe_us includes the waits for unit flags."
        if timing.fixpipe_waiting_us
        else "",
        "Each time is the mean over all the cores of its kind."
        if not scaled
        else "As in this chip's profiler, core_us is that of the slowest core, and each pipe's "
        "time is its mean share of the core time, multiplied by core_us.",
    )


def _roofline(rows: list[dict[str, Any]], timing: Timing) -> Section:
    roofline, whole = timing.roofline, timing.critical_us
    bounds = [
        ("cube", f"{roofline.macs:.4g} MACs", roofline.cube_us, "M"),
        ("vector", "its instructions", roofline.vector_us, "V"),
        ("HBM", f"{size(roofline.hbm_bytes)} loaded first", roofline.hbm_us, "MTE2"),
        ("L2", f"{size(roofline.l2_bytes)} loaded again", roofline.l2_us, "MTE2"),
        ("HBM + L2", size(roofline.hbm_bytes + roofline.l2_bytes), roofline.loads_us, "MTE2"),
    ]
    pairs = [
        ("mac_us", roofline.cube_us, "the cube limit"),
        ("vec_us", roofline.vector_us, "the vector limit"),
        ("mte2_us", roofline.loads_us, "HBM + L2"),
    ]
    notes = [
        f"{column} is {max(row[column] for row in rows) / least:.2f} times {name}."
        for column, least, name in pairs
        if least
    ]
    if timing.l2_hit_rate is not None:
        notes.append(f"{percent(timing.l2_hit_rate, 1)} of load requests hit L2.")
    if timing.refetched_bytes:
        notes.append(
            f"The working set of {size(timing.working_set_bytes)} overflows L2, so HBM in fact "
            f"delivers another {size(timing.refetched_bytes)}."
        )
    return Section(
        "Roofline",
        ("limit", "work", "us at peak", "of the run"),
        [(name, work, time, Bar(time, whole, pipe)) for name, work, time, pipe in bounds if time],
        " ".join(notes),
        "Each row is the least time that this work needs at the chip's peak rate.",
    )


def _balance(timing: Timing) -> Section:
    return Section(
        "Balance between cores",
        ("unit", "working", "fastest us", "mean us", "slowest us", "mean of slowest"),
        [
            (
                each.unit,
                f"{each.working} of {each.available}",
                each.fastest_us,
                each.mean_us,
                each.slowest_us,
                Bar(each.mean_us, each.slowest_us),
            )
            for each in timing.balance
        ],
        meaning="These are the times at which the cores end.",
    )


def _path(timing: Timing) -> Section:
    whole = timing.critical_us
    shown = [line for line in timing.lines[:_ROWS_SHOWN] if line.critical_us >= whole / 200]
    rest = sum(line.critical_us for line in timing.lines[len(shown) :])
    return Section(
        "Critical path by source line",
        ("us", "of the path", "pipe", "line"),
        [(e.critical_us, Bar(e.critical_us, whole, e.pipe), e.pipe, e.place) for e in shown],
        f"Other lines take {us(rest)}." if rest else "",
        "The critical path is the chain of instructions, on any cores, that decided when the last "
        "core ended. Its lines add up to that time.",
    )


def _flags(timing: Timing) -> Section:
    whole = timing.critical_us
    return Section(
        "Flags waited on along the critical path",
        ("idle us", "of the path", "pipe", "waits for", "line"),
        [
            (e.stalled_us, Bar(e.stalled_us, whole, e.pipe), e.pipe, e.flag, e.place)
            for e in timing.stalls[:_ROWS_SHOWN]
            if e.stalled_us >= whole / 200
        ],
        meaning="These are only the waits that the path passes through, while the source view has "
        "the mean of all of a line's waits. Pipes can be idle at once, so the rows do not add up.",
    )


def _trust(timing: Timing) -> Section:
    whole, rows = timing.critical_us, list[tuple[Cell, ...]]()
    if (trust := timing.trust) is None:
        return Section("", (), rows)
    measured = whole * (1 - trust.unmeasured_share)
    rows.append(("measured rates", measured, Bar(measured, whole)))
    rows += [
        (
            f"unmeasured: {each.name}",
            each.critical_us,
            Bar(each.critical_us, whole),
            *each.places[:1],
        )
        for each in trust.unmeasured[:_ROWS_SHOWN]
        if each.critical_us >= whole / 200
    ]
    return Section(
        "How far to trust it",
        ("the critical path rests on", "us", "of the path", "line")[: max(map(len, rows))],
        rows,
        f"This is a {trust.kind} kernel, and {percent(trust.unmeasured_share, 1)} of its critical "
        "path uses rates that have not been measured on a chip. Expect the time on a chip to "
        f"differ by about {percent(trust.error, 1)}.",
    )
