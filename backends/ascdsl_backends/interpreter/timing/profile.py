"""What the clock found, as plain data. Times are in cycles from the start of the cores."""

from __future__ import annotations

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, Record, f64, i8, i16, i32, zeros
from ascdsl_backends.interpreter.stream.entries import Entries
from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.records import Cost, LineTally, Span, Tally, TimedCore
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import KernelKind, Pipe, Unit
from ascdsl_isa.machine.target import Target

PIPE_COLUMNS = {
    Pipe.M: "mac_us",
    Pipe.V: "vec_us",
    Pipe.S: "scalar_us",
    Pipe.MTE1: "mte1_us",
    Pipe.MTE2: "mte2_us",
    Pipe.MTE3: "mte3_us",
    Pipe.FIX: "fixpipe_us",
}


def fair_shares(wanted: NDArray, room: int) -> NDArray:
    """Each gets what it wants, up to one limit for all: the highest for which there is room."""
    ordered = np.sort(wanted)
    limits = (room - (ordered.cumsum() - ordered)) // np.arange(len(ordered), 0, -1)
    return np.asarray(np.minimum(wanted, limits.max(initial=0)))


class TimedRow(Record):
    """A set is the instant at which it fires, and a wait lasts while its pipe stands idle.

    Work on one pipe overlaps by its latency, but starts and ends in order.
    """

    core: i16
    pipe: i8
    kind: i8  # one of MARK to GM_ACCESS
    op: i32
    source: i32  # the index of the row that it waited for last, or -1
    waited: f64  # if it is work, how long its pipe stood idle before `start`
    start: f64
    end: f64


@attrs.frozen(eq=False)
class Timeline:
    """The first rows of each core, in program order."""

    rows: Array[TimedRow]
    left_out: int
    """How many later rows the launch had."""


@attrs.frozen(eq=False)
class Profile:
    target: Target
    kind: KernelKind
    blocks: int
    entries: Entries
    """The distinct operations, each with its site. Some may belong to other launches."""
    costs: Array[Cost]
    """Per entry, for one execution on average."""
    tallies: Array[Tally]
    """Per entry. Its `critical_cycles` and `critical_issue` sum to `cycles`."""
    line_tallies: Array[Array[LineTally]]
    """By the `line` of a Cost, and by core."""
    cores: Array[TimedCore]
    """Per core, in the order of `Launch.cores`."""
    ends: NDArray
    """Per core, when it finished. All start at 0."""
    busy: NDArray
    """By core and pipe."""
    touched_bytes: int
    """The distinct lines of GM that passed through L2."""
    l2: str
    """The option of that name."""
    kept: NDArray
    """Per core, how many of its rows the timeline has."""
    _spans: Array[Array[Span]]
    """By serial and core."""
    _bins: NDArray
    _bin_shifts: NDArray

    @property
    def cycles(self) -> float:
        return float(self.ends.max())

    def microseconds(self, cycles: float) -> float:
        return float(cycles / self.target.clock_mhz)

    @property
    def launch_us(self) -> float:
        """The part of the task time in which no core runs."""
        rates, most = self.target.rates.launch, self.target.parallel_blocks(self.kind)
        share = (len(self.cores) // len(self.kind.cores) - 1) / max(most - 1, 1)
        return rates.one_block_us + share * (rates.all_blocks_us - rates.one_block_us)

    @property
    def task_us(self) -> float:
        return self.launch_us + self.microseconds(self.cycles)

    def rows(self) -> list[dict[str, str | int | float]]:
        """One row per kind of core, averaged over cores as the chip's profiler does."""
        return [self._row(unit) for unit in Unit if unit in self.kind.cores]

    def as_profiled(self, unit: Unit, cycles: NDArray) -> NDArray:
        """The profiler's figures for one kind of core, from a table with a row per core."""
        chosen = self.cores["unit"] == unit
        ends, own = self.ends[chosen], cycles[chosen]
        if self.target.rates.launch.reports_slowest_core:
            return np.asarray(ends.max() * (own / np.maximum(ends, 1)[:, None]).mean(axis=0))
        return np.asarray(own.mean(axis=0))

    def _row(self, unit: Unit) -> dict[str, str | int | float]:
        ends, pipes = self.ends[self.cores["unit"] == unit], self.as_profiled(unit, self.busy)
        core = ends.max() if self.target.rates.launch.reports_slowest_core else ends.mean()
        return {
            "unit": unit.name.lower(),
            "cores": len(ends),
            "task_us": self.task_us,
            "core_us": self.microseconds(core),
            **{column: self.microseconds(pipes[pipe]) for pipe, column in PIPE_COLUMNS.items()},
        }

    def activity(self) -> tuple[int, NDArray]:
        """The whole launch in bins: their width, and the working share by core, pipe and bin."""
        shift = max(
            int(self._bin_shifts.max()), (int(self.cycles) // records.ACTIVITY_BINS).bit_length()
        )
        merged = np.zeros(self._bins.shape)
        places = np.arange(records.ACTIVITY_BINS) >> (shift - self._bin_shifts)[..., None]
        core, pipe = np.indices(merged.shape)[:2]
        np.add.at(merged, (core, pipe, places), self._bins)
        return 1 << shift, merged[..., : (int(self.cycles) >> shift) + 1] / (1 << shift)

    def timeline(self) -> Timeline:
        issued, kept = self.cores["serial"], self.kept
        spans = np.asarray(self._spans).T[np.arange(kept.max()) < kept[:, None]]
        core = np.repeat(np.arange(len(kept)), kept)
        rows = zeros(TimedRow, len(spans))
        for name in ("op", "waited", "start", "end"):
            rows[name] = spans[name]
        rows["core"], rows["kind"] = core, self.costs["kind"][spans["op"]]
        rows["pipe"] = np.array([entry.pipe for entry in self.entries])[spans["op"]]
        source, place = spans["source_core"], spans["source_serial"]
        known = (source >= 0) & (place < kept[source])
        rows["source"] = np.where(known, (kept.cumsum() - kept)[source] + place, -1)
        return Timeline(rows, int((issued - kept).sum()))
