"""What a launch returns."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np

from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.timing.profile import PIPE_COLUMNS, Profile
from ascdsl_backends.report import storage
from ascdsl_backends.report.analysis import analyse
from ascdsl_backends.report.comparison import Comparison
from ascdsl_backends.report.formatting import aligned, counted, figure
from ascdsl_backends.report.memory_map import memory_map
from ascdsl_backends.report.profiler_files import write_csv
from ascdsl_backends.report.summary import Advice, Chip, Row, Summary
from ascdsl_backends.report.terminal import full_text
from ascdsl_backends.report.trace import write_trace
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.machine.core import Unit


class Report:
    """The times and warnings of one launch. With timing off, every time is None.

    It prints as a table. The analysis behind `details`, `advice` and the files is done on demand.
    """

    def __init__(
        self, launch: Launch, profile: Profile | None, warnings: Iterable[Diagnostic]
    ) -> None:
        self.name = launch.name
        self.target = Chip(launch.target.name, launch.target.clock_mhz)
        self.blocks = launch.blocks
        self.task_us = profile.task_us if profile else None
        self.warnings = list(warnings)
        self.profile = profile
        """The clock's own records, whose form may change. A report read from JSON has none."""
        entries, uses = launch.catalog.entries, launch.catalog.ops.array["uses"]
        self._entries = [entries[index] for index in np.flatnonzero(uses).tolist()]
        self._full_target = launch.target
        self._units = launch.cores["unit"].tolist()

    @classmethod
    def from_json(cls, text: str | bytes, launch: int | None = None) -> Report:
        """Reads what `to_json` or `ascdsl run --json` wrote. Raises ValueError.

        `launch` picks one of several, counting from 1.
        """
        try:
            summaries = storage.load(text)
        except ValueError as error:
            raise ValueError(f"cannot read this report: {error}") from None
        if len(summaries) != 1 if launch is None else launch not in range(1, len(summaries) + 1):
            count = counted(len(summaries), "launch", "launches")
            raise ValueError(f"this report has {count}; pick one with launch=, counting from 1")
        summary, report = summaries[(launch or 1) - 1], cls.__new__(cls)
        report.name, report.blocks, report.task_us = summary.kernel, summary.blocks, summary.task_us
        report.target = Chip(summary.target, summary.clock_mhz)
        report.warnings, report.profile, report.summary = list(summary.warnings), None, summary
        report._rows = summary.rows
        return report

    def to_json(self) -> str:
        """All but the timeline and the counters of single cores."""
        return storage.dump([self.summary])

    def rows(self) -> list[dict[str, Any]]:
        """One row per kind of core that ran, with times in microseconds."""
        return [dict(row) for row in self._rows]

    @property
    def advice(self) -> list[Advice]:
        """What to change, with the largest saving first."""
        return list(self.summary.timing.advice) if self.summary.timing else []

    def details(self) -> str:
        """The full report, as `ascdsl run` prints it."""
        return full_text(self.summary)

    def compare(self, other: Report) -> Comparison:
        """This report as A, beside the other as B."""
        if not isinstance(other, Report):
            raise TypeError(f"a Report compares with another, not with a {type(other).__name__}")
        return Comparison(self.summary, other.summary)

    def write_csv(self, folder: str | os.PathLike[str]) -> None:
        """Writes the eight files of the vendor's profiler."""
        self._need_profile("the CSV files need")
        write_csv(Path(folder), [self])

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace for Perfetto."""
        self._need_profile("a trace needs")
        write_trace(Path(path), [self])

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Writes one page that works offline."""
        from ascdsl_backends.report.page import page  # jinja2 and pygments are slow to import

        Path(path).write_text(page([self]), encoding="utf-8")

    def _repr_html_(self) -> str:
        from ascdsl_backends.report.page import inline

        return inline(self)

    def _need_profile(self, who: str) -> None:
        if self.profile is None:
            cause = "timing was off" if self.task_us is None else "JSON does not hold them"
            raise ValueError(f"{who} the clock's records, but {cause}; run the launch with timing")

    @functools.cached_property
    def summary(self) -> Summary:
        """Every figure of the full report, named as in its JSON."""
        memory = memory_map(self._entries, self._full_target)
        return Summary(
            kernel=self.name,
            target=self.target.name,
            clock_mhz=self.target.clock_mhz,
            blocks=self.blocks,
            task_us=self.task_us,
            rows=self._rows,
            warnings=tuple(self.warnings),
            memory=memory,
            timing=analyse(self.profile, memory) if self.profile else None,
        )

    @functools.cached_property
    def _rows(self) -> tuple[Row, ...]:
        times = dict.fromkeys(["task_us", "core_us", *PIPE_COLUMNS.values()])
        untimed = [
            {"unit": unit.name.lower(), "cores": self._units.count(unit), **times}
            for unit in Unit
            if unit in self._units
        ]
        return cast(tuple[Row, ...], tuple(self.profile.rows() if self.profile else untimed))

    def __str__(self) -> str:
        rows = self.rows()
        table = aligned([list(rows[0]), *([*map(figure, row.values())] for row in rows)])
        title = f"{self.name} on {self.target.name}, {counted(self.blocks, 'block')}"
        return "\n".join([title, *table, *map(str, self.warnings)])

    def __repr__(self) -> str:
        return f"<Report of {self.name} on {self.target.name}: task_us {figure(self.task_us)}>"
