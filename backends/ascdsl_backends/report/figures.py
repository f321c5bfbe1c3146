"""The figures of one launch, from which every form of its report is written."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, cast

from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.tensors import UsedTensors
from ascdsl_backends.interpreter.timing.profile import PIPE_COLUMNS, Profile
from ascdsl_backends.report.analysis import analyse
from ascdsl_backends.report.memory_map import memory_map
from ascdsl_backends.report.summary import Chip, Row, Summary
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.machine.core import Unit


class Figures:
    """With timing off, every time is None. The summary is worked out when it is first used."""

    def __init__(
        self, launch: Launch, profile: Profile | None, warnings: Iterable[Diagnostic]
    ) -> None:
        self.name = launch.name
        self.target = Chip(launch.target.name, launch.target.clock_mhz)
        self.blocks = launch.blocks
        self.task_us = profile.task_us if profile else None
        self.warnings = list(warnings)
        self.dumps = [dump for _, dumps in sorted(launch.dumps.items()) for dump in dumps]
        """What `dump_tensor` has shown, core by core. A report read from JSON has none."""
        self.profile = profile
        """The clock's own records, whose form may change. A report read from JSON has none."""
        self._tensors = UsedTensors(launch)
        self._full_target = launch.target
        self._units = launch.cores["unit"].tolist()

    def rows(self) -> list[dict[str, Any]]:
        """One row per kind of core that ran, with times in microseconds."""
        return [dict(row) for row in self._rows]

    @functools.cached_property
    def summary(self) -> Summary:
        """Every figure of the full report, named as in its JSON."""
        memory = memory_map(self._tensors, self._full_target)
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
