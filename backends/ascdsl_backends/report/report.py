"""What a launch returns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ascdsl_backends.stream.batch import Launch
from ascdsl_backends.timing.profile import PIPE_COLUMNS, Profile
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.machine import Unit


class Report:
    """The times and warnings of one launch. With timing off, every time is None."""

    def __init__(
        self, launch: Launch, profile: Profile | None, warnings: Iterable[Diagnostic]
    ) -> None:
        self.name = launch.name
        self.target = launch.target
        self.blocks = launch.blocks
        self.profile = profile
        self.warnings = list(warnings)
        self._units = launch.cores["unit"].tolist()

    @property
    def task_us(self) -> float | None:
        return self.profile.task_us if self.profile else None

    def rows(self) -> list[dict[str, Any]]:
        """One row per kind of core that ran, with times in microseconds."""
        if self.profile:
            return self.profile.rows()
        times = dict.fromkeys(["task_us", "core_us", *PIPE_COLUMNS.values()])
        return [
            {"unit": unit.name.lower(), "cores": self._units.count(unit), **times}
            for unit in Unit
            if unit in self._units
        ]

    def __str__(self) -> str:
        rows = self.rows()
        table = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
        title = f"{self.name} on {self.target.name}, {self.blocks} blocks"
        return "\n".join([title, *lines, *map(str, self.warnings)])


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
