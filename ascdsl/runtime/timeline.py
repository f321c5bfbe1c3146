"""The report of a stream: its tasks as a table, and on one timeline."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from ascdsl.runtime.records import STAGES, TaskRecord

if TYPE_CHECKING:
    from ascdsl_backends.report.trace import ChromeTrace

_TRACKS = {"aicore": "AI Core (modelled time)", "aicpu": "AICPU (host time of the body)"}


@attrs.frozen
class StreamReport:
    tasks: tuple[TaskRecord, ...]

    @property
    def device_us(self) -> float:
        """The modelled time of its kernels."""
        return sum(task.device_us or 0.0 for task in self.tasks)

    def rows(self) -> list[dict[str, Any]]:
        """One row per task. `device_us` is modelled; `host_us` is measured, over all stages."""
        return [
            {
                "index": task.index,
                "name": task.name,
                "unit": task.unit,
                "status": "failed" if task.error else "ok",
                "device_us": task.device_us,
                "host_us": sum(task.host_us.values()),
            }
            for task in self.tasks
        ]

    def __str__(self) -> str:
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table("task", "name", "unit", "status", box=None, pad_edge=False)
        for heading in ("modelled device us", "measured host us"):
            table.add_column(heading, justify="right")
        for row in self.rows():
            *labels, device, host = row.values()
            times = ("-" if time is None else f"{time:.1f}" for time in (device, host))
            table.add_row(*(Text(str(cell)) for cell in (*labels, *times)))
        console = Console(width=120, color_system=None)
        with console.capture() as captured:
            console.print(table)
        return captured.get().rstrip()

    def trace(self) -> dict[str, Any]:
        """For Perfetto: the tasks end to end, each kernel's pipes, and the host's stages."""
        return self._traced().document()

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        self._traced().write(Path(path))

    def _traced(self) -> ChromeTrace:
        from ascdsl_backends.report.trace import ChromeTrace  # it loads the compiled loops

        trace, start = ChromeTrace(sum(task.report is not None for task in self.tasks)), 0.0
        tracks = {unit: trace.track("stream", name) for unit, name in _TRACKS.items()}
        launcher = trace.track("launcher", "stages (measured host time)")
        for task, row in zip(self.tasks, self.rows(), strict=True):
            length = (task.host_us.get("Launch") if task.unit == "aicpu" else task.device_us) or 0.0
            trace.add(tracks[task.unit], task.name, start, length, args=row)
            if task.report is not None:
                trace.add_cores(task.report, start)
            start += length
            for stage, spent in task.host_us.items():
                since = task.timestamps_ns[STAGES[stage][0]] - self.tasks[0].timestamps_ns[0]
                trace.add(launcher, stage, since / 1000, spent, args={"task": task.name})
        return trace
