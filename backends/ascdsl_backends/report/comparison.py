"""Two reports side by side."""

from __future__ import annotations

import collections
from typing import Any

import attrs

from ascdsl_backends.report.formatting import aligned, figure, title
from ascdsl_backends.report.summary import Summary, Timing


@attrs.frozen(repr=False)
class Comparison:
    """It prints as a table of the figures of A and B, and how B's differ."""

    a: Summary
    b: Summary

    @property
    def speedup(self) -> float | None:
        """How many times faster B is than A, if both were timed."""
        return self.a.task_us / self.b.task_us if self.a.task_us and self.b.task_us else None

    def rows(self) -> list[dict[str, Any]]:
        """Each `figure` that either has, with its values `a` and `b`. A missing one is None."""
        groups = zip(_figures(self.a), _figures(self.b), strict=True)
        return [
            {"figure": name, "a": a.get(name), "b": b.get(name)}
            for a, b in groups
            for name in a | b
            if a.get(name) or b.get(name)
        ]

    def __str__(self) -> str:
        rows = [
            (row["figure"], figure(row["a"]), figure(row["b"]), _change(row["a"], row["b"]))
            for row in self.rows()
        ]
        table = aligned([("", "A", "B", "change"), *rows], left=[0])
        return "\n".join([f"A: {title(self.a)}", f"B: {title(self.b)}", self._verdict(), *table])

    __repr__ = __str__

    def _verdict(self) -> str:
        if (speedup := self.speedup) is None:
            return "They were not both timed."
        if speedup == 1:
            return "They take the same time."
        return f"{'B' if speedup > 1 else 'A'} is {max(speedup, 1 / speedup):.3f} times as fast."


def _change(a: float | None, b: float | None) -> str:
    return f"{b / a - 1:+.1%}" if a and b is not None and a != b else ""


def _figures(summary: Summary) -> list[dict[str, Any]]:
    """In groups, so that a figure that only B has stays with its kind."""
    per_unit = {
        f"{row['unit']} {name}": value
        for row in summary.rows
        for name, value in row.items()
        if name not in ("unit", "task_us")
    }
    memory = {f"{buffer.name} bytes used": buffer.used for buffer in summary.memory}
    return [{"task_us": summary.task_us}, per_unit, memory, *_timed(summary.timing)]


def _timed(timing: Timing | None) -> list[dict[str, Any]]:
    groups: list[dict[str, float]] = [collections.defaultdict(float) for _ in range(4)]
    general, path, stalls, advice = groups
    if timing is not None:
        general["launch us"] = timing.launch_us
        general["roofline: cube us"] = timing.roofline.cube_us
        general["roofline: vector us"] = timing.roofline.vector_us
        general["roofline: HBM us"] = timing.roofline.hbm_us
        general["roofline: L2 us"] = timing.roofline.l2_us
        general["L2 hit rate"] = timing.l2_hit_rate or 0.0
        for each in timing.balance:
            general[f"{each.unit} slowest core us"] = each.slowest_us
        for line in timing.lines:
            path[f"critical path: {line.pipe} us"] += line.critical_us
        for stall in timing.stalls:
            stalls[f"waiting for {stall.flag} us"] += stall.stalled_us
        for piece in timing.advice:
            advice[f"advice: {piece.topic} us"] += piece.saving_us
    return [dict(group) for group in groups]
