"""Traces in Chrome's JSON format, which Perfetto opens."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.figures import Figures
from ascdsl_backends.report.formatting import title
from ascdsl_backends.report.tracks import Label, Track, Tracks, lay_out
from ascdsl_isa.instructions.definition.steps import NDArray

VERSION = 1
_MOST_ROWS = 1 << 18
_CATEGORIES = {records.SIGNAL: "set", records.WAIT: "wait"}
_Ids: TypeAlias = Mapping[str, int]


class ChromeTrace:
    """Slices on named tracks, which come in named groups. Times are in microseconds."""

    def __init__(self, launches: int) -> None:
        """`launches` is how many will share the trace's room for single instructions."""
        self._rows_each = _MOST_ROWS // max(launches, 1)
        self._events: list[dict[str, Any]] = []
        self._groups: dict[str, int] = {}
        self._tracks: dict[tuple[str, str], _Ids] = {}
        self._omissions: list[str] = []

    def track(self, group: str, name: str) -> _Ids:
        if group not in self._groups:
            self._groups[group] = len(self._groups) + 1
            self._describe("process", {"pid": self._groups[group]}, group, len(self._groups))
        if (group, name) not in self._tracks:
            number = 1000 + len(self._tracks)  # a thread with its process's id would be its main
            self._tracks[group, name] = {"pid": self._groups[group], "tid": number}
            self._describe("thread", self._tracks[group, name], name, number)
        return self._tracks[group, name]

    def add(self, track: _Ids, name: str, start: float, length: float, **more: Any) -> None:
        self._events.append({"ph": "X", "name": name, **track, "ts": start, "dur": length, **more})

    def add_cores(self, report: Figures, start: float) -> None:
        """Each core and pipe of the launch whose task begins at `start`."""
        if (profile := report.profile) is None:
            return
        layout = lay_out(profile, self._rows_each)
        origin = start + profile.launch_us
        starts, ends = _nanoseconds(profile, layout, origin)
        owners: list[_Ids] = []
        for track in layout.tracks:
            ids = self.track(track.core, track.pipe.name)
            owners += [ids] * (track.rows.stop - track.rows.start)
            if track.detail_ends is not None:
                detail_end = ends[track.rows].max(initial=round(origin * 1000))
                self._add_activity(ids, profile, layout, track, origin, int(detail_end))
        self._add_rows(layout, owners, starts.tolist(), ends.tolist())
        if layout.omission:
            self._omissions.append(f"{report.name}: {layout.omission}")

    def document(self) -> dict[str, Any]:
        notes = {"ascdsl_trace": VERSION, "left_out": " ".join(self._omissions)}
        return {"traceEvents": self._events, "displayTimeUnit": "ns", "otherData": notes}

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.document(), separators=(",", ":")), encoding="utf-8")

    def _describe(self, what: str, ids: _Ids, name: str, rank: int) -> None:
        for key, value in (("name", name), ("sort_index", rank)):
            self._events.append({"ph": "M", "name": f"{what}_{key}", **ids, "args": {key: value}})

    def _add_rows(
        self, layout: Tracks, owners: list[_Ids], starts: list[int], ends: list[int]
    ) -> None:
        places = [_source_of(label) for label in layout.labels]
        rows = layout.rows[["op", "kind", "source"]].tolist()
        for (label, kind, source), ids, start, end in zip(rows, owners, starts, ends, strict=True):
            name = layout.labels[label].name
            more = {"cat": _CATEGORIES.get(kind, "work"), "args": places[label]}
            if source >= 0 and kind == records.WAIT and start < min(starts[source] + 1, end - 1):
                # Perfetto points an arrow at whichever slice starts later, so the wait's last
                # moment needs one of its own.
                self.add(ids, name, start / 1000, (end - 1 - start) / 1000, **more)
                name, start = f"{name} passes", end - 1
            self.add(ids, name, start / 1000, (end - start) / 1000, **more)
            if source >= 0 and starts[source] < start:  # work may trail a unit flag more closely
                arrow = {"name": "releases", "cat": "flag", "id": len(self._events)}
                self._events += [
                    {"ph": "s", **arrow, **owners[source], "ts": starts[source] / 1000},
                    {"ph": "f", "bp": "e", **arrow, **ids, "ts": start / 1000},
                ]

    def _add_activity(
        self, ids: _Ids, profile: Profile, layout: Tracks, track: Track, origin: float, after: int
    ) -> None:
        cycles = np.minimum(np.arange(len(track.activity) + 1) * layout.bin_cycles, profile.cycles)
        edges = np.maximum(_in_nanoseconds(profile, cycles, origin), after).tolist()
        for busy, start, end in zip(track.activity.tolist(), edges, edges[1:], strict=False):
            if busy and start < end:
                self.add(ids, f"{busy:.0%} busy", start / 1000, (end - start) / 1000, cat="summary")


def write_trace(path: Path, reports: Sequence[Figures]) -> None:
    """The launches follow one another."""
    trace, start = ChromeTrace(len(reports)), 0.0
    for report in reports:
        length = report.task_us or 0.0
        trace.add(trace.track("tasks", "AI Core"), title(report.summary), start, length)
        trace.add_cores(report, start)
        start += length
    trace.write(path)


def _source_of(label: Label) -> dict[str, str]:
    here, *callers = (f"{each.file}:{each.line}" for each in (label.place, *label.callers))
    called = {"called from": ", ".join(callers)} if callers else {}
    return {"source": here, "code": label.place.text, **called}


def _in_nanoseconds(profile: Profile, cycles: NDArray, origin: float) -> NDArray:
    return np.asarray(np.rint((origin + cycles / profile.target.clock_mhz) * 1000), np.int64)


def _nanoseconds(profile: Profile, layout: Tracks, origin: float) -> tuple[NDArray, NDArray]:
    """An arrow needs a slice of its own at each end, so each row gets at least a nanosecond."""
    starts, ends = (_in_nanoseconds(profile, layout.rows[n], origin) for n in ("start", "end"))
    for track in layout.tracks:
        start, end = starts[track.rows], ends[track.rows]
        steps = np.arange(len(start))
        end[:] = np.maximum.accumulate(np.maximum(end, start + 1) - steps) + steps
        start[1:] = np.maximum(start[1:], end[:-1])
    return starts, ends
