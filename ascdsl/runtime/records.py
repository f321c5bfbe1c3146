"""What is recorded of each task: its stages' host times, and its report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

STAGES = {
    "FindTask": (0, 1),
    "UpdateShape": (2, 3),
    "ShapeH2D": (3, 4),
    "UpdateArgs": (5, 6),
    "Launch": (6, 7),
    "CopyShapeD2H": (7, 8),
    "UpdateOutputShape": (8, 9),
}
"""The two of the ten timestamp slots that each stage lies between."""


@attrs.frozen
class TaskRecord:
    """What one task did. Host times are measured here; `report` holds modelled device time."""

    name: str
    unit: str
    """Where it ran: `aicore` or `aicpu`."""
    index: int
    cached: bool
    """Whether FindTask found it in the cache."""
    timestamps_ns: tuple[int, ...]
    """The ten slots, on the monotonic clock. A task that failed has only the first few."""
    report: Report | None = None
    error: BaseException | None = None

    @property
    def host_us(self) -> dict[str, float]:
        """Microseconds of host time in each stage that was completed."""
        stamps = self.timestamps_ns
        done = {stage: slots for stage, slots in STAGES.items() if slots[1] < len(stamps)}
        return {stage: (stamps[end] - stamps[start]) / 1000 for stage, (start, end) in done.items()}

    @property
    def device_us(self) -> float | None:
        """The modelled time of a timed kernel. The AICPU is not modelled, so it has none."""
        return self.report.task_us if self.report else None

    def __str__(self) -> str:
        lines = [f"test case opType: {self.name}, index: {self.index}"]
        return "\n".join(lines + [f"{stage} : {us:f} " for stage, us in self.host_us.items()])
