"""A launch's timeline as one track per core and pipe, for the trace and the HTML page."""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile, TimedRow
from ascdsl_backends.report.operations import DATA_ORDER, label_of, place_of
from ascdsl_backends.report.summary import Place
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Unit


@attrs.frozen(eq=False)
class Track:
    core: str
    pipe: Pipe
    rows: slice
    detail_ends: float | None
    """If its core's later rows are left out, the cycle after which only `activity` is known."""
    activity: NDArray
    """The busy share of each bin."""


@attrs.frozen(eq=False)
class Tracks:
    tracks: list[Track]
    rows: Array[TimedRow]
    """Rows by track, none overlapping the next. `op` indexes `labels`."""
    labels: list[tuple[str, Place]]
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
    """The rows worth drawing, by track, and how far they go on each core."""
    rows, cores = profile.timeline().rows, len(profile.cores)
    early = np.arange(len(rows)) - np.searchsorted(rows["core"], rows["core"]) < most_rows // cores
    chosen = np.flatnonzero(early & ~np.isin(rows["kind"], [records.MARK, records.FENCE]))
    chosen = chosen[np.argsort(_track_keys(rows[chosen]), kind="stable")]
    places = np.full(len(rows) + 1, -1)
    places[chosen] = np.arange(len(chosen))
    result = rows[chosen]
    result["source"] = places[result["source"]]
    return result, np.bincount(rows["core"][early], minlength=cores)


def _part(rows: Array[TimedRow]) -> float:
    """Starts each row where the one before ends, as busy time is counted. Returns the last end."""
    rows["end"] = np.maximum.accumulate(rows["end"])
    rows["start"][1:] = np.maximum(rows["start"][1:], rows["end"][:-1])
    return float(rows["end"][-1])


def _relabel(profile: Profile, rows: Array[TimedRow]) -> list[tuple[str, Place]]:
    operations, positions = np.unique(rows["op"], return_inverse=True)
    labels: dict[tuple[str, Place], int] = {}
    entries = [profile.entries[index] for index in operations.tolist()]
    numbers = [labels.setdefault((label_of(e), place_of(e)), len(labels)) for e in entries]
    rows["op"] = np.array(numbers, int)[positions]
    return list(labels)
