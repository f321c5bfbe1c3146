"""A launch's timeline as one track per core and pipe, for the trace and the HTML page."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile, TimedRow, fair_shares
from ascdsl_backends.report.operations import DATA_ORDER, awaited_by, callers_of, label_of, place_of
from ascdsl_backends.report.summary import Place
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Unit


class Label(NamedTuple):
    name: str
    place: Place
    callers: tuple[Place, ...]


@attrs.frozen(eq=False)
class Track:
    core: str
    pipe: Pipe
    rows: slice
    detail_ends: float | None
    """If its core's later rows are left out, the cycle after which only `activity` is known."""
    activity: NDArray
    """The share of each bin in which its pipe works."""


@attrs.frozen(eq=False)
class Tracks:
    tracks: list[Track]
    rows: Array[TimedRow]
    """Rows by track, none overlapping the next. `op` indexes `labels`."""
    labels: list[Label]
    bin_cycles: int
    left_out: int

    @property
    def omission(self) -> str:
        if not self.left_out:
            return ""
        return (
            "The timeline has each core's first instructions, and leaves out the other "
            f"{self.left_out:,}. From there on it shows how busy each pipe is, in steps of "
            f"{self.bin_cycles:,} cycles."
        )


def lay_out(profile: Profile, most_rows: int) -> Tracks:
    rows, kept = _first_rows(profile, most_rows)
    bin_cycles, activity = profile.activity()
    left_out = profile.cores["serial"] - kept
    keys, units, tracks = _track_keys(rows), profile.cores["unit"].tolist(), []
    for core, unit in enumerate(units):
        name = f"{Unit(unit).name} {units[:core].count(unit)}"
        for position, pipe in enumerate(DATA_ORDER):
            key = core * len(Pipe) + position
            own = slice(*np.searchsorted(keys, [key, key + 1]).tolist())
            if own.start < own.stop or profile.busy[core, pipe]:
                ends = _part(rows[own]) if own.start < own.stop else 0.0
                cut = ends if left_out[core] else None
                tracks.append(Track(name, pipe, own, cut, activity[core, pipe]))
    return Tracks(tracks, rows, _relabel(profile, rows), bin_cycles, int(left_out.sum()))


def _track_keys(rows: Array[TimedRow]) -> NDArray:
    return np.asarray(rows["core"].astype(int) * len(Pipe) + np.argsort(DATA_ORDER)[rows["pipe"]])


def _first_rows(profile: Profile, most_rows: int) -> tuple[Array[TimedRow], NDArray]:
    """The rows worth drawing, by track, and how far they go on each core.

    Work that had to wait becomes two rows, a wait and the work.
    """
    rows, kept = profile.timeline().rows, fair_shares(profile.kept, most_rows)
    early = np.arange(len(rows)) - np.searchsorted(rows["core"], rows["core"]) < kept[rows["core"]]
    silent = np.isin(rows["kind"], [records.MARK, records.FENCE])
    rows["kind"][silent] = records.WAIT
    chosen = np.flatnonzero(early & ~(silent & (rows["start"] == rows["end"])))
    chosen = chosen[np.argsort(_track_keys(rows[chosen]), kind="stable")]
    parts = 1 + (rows["waited"][chosen] > 0)
    places = np.full(len(rows) + 1, -1)
    places[chosen] = parts.cumsum() - 1
    result = rows[np.repeat(chosen, parts)]
    result["source"] = places[result["source"]]
    works = places[chosen[parts == 2]]
    result["kind"][works - 1], result["end"][works - 1] = records.WAIT, result["start"][works]
    result["start"][works - 1] -= result["waited"][works]
    result["source"][works], result["waited"][works] = -1, 0
    return result, kept


def _part(rows: Array[TimedRow]) -> float:
    """Starts each row where the one before ends, as busy time is counted. Returns the last end."""
    rows["end"] = np.maximum.accumulate(rows["end"])
    rows["start"][1:] = np.maximum(rows["start"][1:], rows["end"][:-1])
    return float(rows["end"][-1])


def _relabel(profile: Profile, rows: Array[TimedRow]) -> list[Label]:
    keys, positions = np.unique(2 * rows["op"] + (rows["waited"] > 0), return_inverse=True)
    labels: dict[Label, int] = {}
    numbers = []
    for index, waits in (divmod(key, 2) for key in keys.tolist()):
        entry = profile.entries[index]
        name = f"{label_of(entry)} waits ({awaited_by(entry)})" if waits else label_of(entry)
        label = Label(name, place_of(entry), callers_of(entry))
        numbers.append(labels.setdefault(label, len(labels)))
    rows["op"] = np.array(numbers, int)[positions]
    return list(labels)
