"""What a launch returns."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from ascdsl_backends.report import storage
from ascdsl_backends.report.analysis import analyse
from ascdsl_backends.report.memory_map import memory_map
from ascdsl_backends.report.summary import Advice, Chip, Row, Summary
from ascdsl_backends.stream.batch import Launch
from ascdsl_backends.timing.profile import PIPE_COLUMNS, Profile
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.machine import Unit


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

        `launch` picks one of several, counting from 0.
        """
        try:
            summaries = storage.load(text)
        except ValueError as error:
            raise ValueError(f"cannot read this report: {error}") from None
        if len(summaries) != 1 if launch is None else launch not in range(len(summaries)):
            raise ValueError(
                f"this report has {len(summaries)} launches; pick one with launch=, from 0"
            )
        summary, report = summaries[launch or 0], cls.__new__(cls)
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
        table = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
        title = f"{self.name} on {self.target.name}, {self.blocks} blocks"
        return "\n".join([title, *lines, *map(str, self.warnings)])


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
