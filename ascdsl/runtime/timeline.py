"""The report of a stream: its tasks as a table, and on one timeline."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from ascdsl.runtime.launcher import STAGES, TaskRecord

TRACE_VERSION = 1
_DEVICE, _HOST = 1, 2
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
        """The tasks end to end, and their host stages, in Chrome's trace format for Perfetto."""
        names = [
            _label("process_name", _DEVICE, 0, "stream"),
            _label("process_name", _HOST, 0, "launcher (measured host time)"),
            *(_label("thread_name", _DEVICE, n, track) for n, track in enumerate(_TRACKS.values())),
        ]
        events = [*names, *self._task_slices(), *self._stage_slices()]
        return {"traceEvents": events, "otherData": {"ascdsl_stream_trace": TRACE_VERSION}}

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def _task_slices(self) -> Iterator[dict[str, Any]]:
        start = 0.0
        for task, row in zip(self.tasks, self.rows(), strict=True):
            on_aicpu = task.unit == "aicpu"
            length = (task.host_us.get("Launch") if on_aicpu else task.device_us) or 0.0
            track = list(_TRACKS).index(task.unit)
            yield _slice(task.name, _DEVICE, track, start, length) | {"args": row}
            start += length

    def _stage_slices(self) -> Iterator[dict[str, Any]]:
        for task in self.tasks:
            for stage, length in task.host_us.items():
                since = task.timestamps_ns[STAGES[stage][0]] - self.tasks[0].timestamps_ns[0]
                yield _slice(stage, _HOST, 0, since / 1000, length) | {"args": {"task": task.name}}


def _label(what: str, process: int, track: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": what, "pid": process, "tid": track, "args": {"name": name}}


def _slice(name: str, process: int, track: int, start: float, length: float) -> dict[str, Any]:
    return {"ph": "X", "name": name, "pid": process, "tid": track, "ts": start, "dur": length}
