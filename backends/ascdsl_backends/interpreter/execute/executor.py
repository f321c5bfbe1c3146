"""Executes batches: in compiled code where it can, in numpy where a step says so."""

from __future__ import annotations

import functools
import io
import os
import threading
from collections import defaultdict

import numpy as np

from ascdsl_backends.dumps import Dump
from ascdsl_backends.interpreter.crew import Job
from ascdsl_backends.interpreter.execute.plan import StepTables
from ascdsl_backends.interpreter.execute.runner import (
    Progress,
    Work,
    bind_steps,
)
from ascdsl_backends.interpreter.execute.shares import divide
from ascdsl_backends.interpreter.formulas.calls import carry_out
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array, typed, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import Row
from ascdsl_backends.interpreter.stream.stream import NumericsNeeded
from ascdsl_isa.diagnostics import Fault, KernelError
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import CONTINUED, Compute, NDArray, Show
from ascdsl_isa.machine.core import Space

_NANOSECONDS_PER_CALL, _NANOSECONDS_PER_ROW = 30_000_000, 100
"""Returning this often lets Ctrl-C through. Each return has to wait for the GIL."""
_VIEWS_KEPT = 20_000
_NONE_CHOSEN = np.zeros(0, np.int64)


class _Runner:
    """The compiled loop, with scratch memory of its own."""

    def __init__(self, computes: bool, follows: bool) -> None:
        self.loop = BoundLoop(bind_steps)
        self.records = zeros(Progress, 1)
        self.progress = self.records[0]
        self.progress.step, self.progress.computes, self.progress.follows = -1, computes, follows
        self.scratch: NDArray = np.empty(0, np.uint8)

    def reserve(self, size: int) -> None:
        if len(self.scratch) <= size:
            room = np.empty(2 * size + 128, np.uint8)
            self.scratch = room[-room.ctypes.data % 64 :]
            self.progress.scratch = self.scratch.ctypes.data
            self.progress.scratch_bytes = len(self.scratch)


class Executor:
    def __init__(self, launch: Launch, computes: bool) -> None:
        self.launch = launch
        self.memory = launch.memory
        self.computes = computes
        self._plan = launch.catalog.derived(StepTables)
        self._rows_per_call = 1
        self._scratch_bytes = 0
        """The most that a row has needed."""
        self.shows = os.environ.get("ASCENDC_DUMP") != "0"
        self.stopped = False
        self.bases = typed(self.memory.offsets + self.memory.local.ctypes.data)
        self.offsets = self.memory.offsets.tolist()
        self.output: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
        self.views: dict[tuple[int, int, bytes], list[NDArray]] = {}
        self._runners: defaultdict[int, _Runner] = defaultdict(lambda: _Runner(computes, False))
        """By thread."""
        self._follower = _Runner(computes, follows=True)

    def phases(self, batch: Batch, threads: int) -> list[list[Job]]:
        """The jobs of one phase may run at once. Phases run in order."""
        routines = self._plan.routines.array
        survey, chosen, shares = divide(self.launch, batch, routines, self.computes, threads)
        self._scratch_bytes = max(self._scratch_bytes, survey.scratch_bytes)
        buffers = self.memory.buffers
        for index in np.flatnonzero(buffers["borrowed"] & (buffers["written_high"] > 0)):
            if self.computes:
                self.memory.make_private(int(index))
        longest = survey.longest + _NANOSECONDS_PER_ROW
        self._rows_per_call = 1 + int(_NANOSECONDS_PER_CALL / longest)
        phases: defaultdict[int, list[Job]] = defaultdict(list)
        for phase, first, end in shares.tolist():
            phases[phase].append(functools.partial(self._run, batch.rows, chosen, first, end))
        return list(phases.values())

    def follower(self, rows: Array[Row], position: int) -> BoundLoop[Work]:
        """A loop that executes these rows as they are issued, from this position on."""
        self._bind(self._follower, rows, _NONE_CHOSEN)
        self._follower.progress.position = position
        return self._follower.loop

    def take_over(self, batch: Batch) -> int:
        """Finishes the row at which the follower stopped. Returns how many rows are executed."""
        follower = self._follower
        position, step = follower.progress.position, follower.progress.step
        follower.progress.position, follower.progress.step = 0, -1
        if step < 0:
            return position
        routine = self._plan.routines.array[batch.rows[position].op]
        self._scratch_bytes = max(self._scratch_bytes, routine.scratch_bytes)
        with np.errstate(all="ignore"):
            self._in_python(step, batch.rows[position], follower.scratch)
        self._run(batch.rows, np.array([position]), 0, 1, step)
        return position + 1

    def print_output(self) -> None:
        """Each core's lines together, so that their order does not depend on the schedule."""
        for (block, core), pieces in sorted(self.output.items()):
            for line in io.StringIO("".join(pieces), newline=None):
                text = line.removesuffix("\n").replace(CONTINUED, "\n")
                print(f"[{self.launch.core_name(core, block)}] {text}")

    def _run(
        self, rows: Array[Row], chosen: NDArray, first: int, end: int, after: int = -1
    ) -> None:
        """Runs a stretch of the chosen rows. The first starts with the step `after` this one."""
        runner = self._runners[threading.get_ident()]
        self._bind(runner, rows, chosen)
        progress = runner.progress
        progress.position, progress.step = first, after
        with np.errstate(all="ignore"):
            while (position := progress.position) < end and not self.stopped:
                if not runner.loop(min(position + self._rows_per_call, end)):
                    row = rows[chosen[progress.position]]
                    self._in_python(progress.step, row, runner.scratch)

    def _bind(self, runner: _Runner, rows: Array[Row], chosen: NDArray) -> None:
        runner.reserve(self._scratch_bytes)
        plan = self._plan
        work = Work(
            progress=runner.records,
            rows=rows,
            chosen=typed(chosen),
            routines=plan.routines.array,
            steps=plan.steps.array,
            moves=plan.moves.array,
            products=plan.products.array,
            words=plan.words.array,
            anchors=plan.anchors.array,
            code_values=plan.code_values.array,
            bases=self.bases,
            buffers=self.memory.buffers,
        )
        runner.loop.bind(work)

    def _in_python(self, index: int, row: Row, scratch: NDArray) -> None:
        entry, core = self.launch.catalog.entries[row.op], row.core
        step = entry.operation.steps[index - self._plan.routines.array[row.op].first]
        try:
            if isinstance(step, Compute):
                views = self._views(step, entry, index, core, row)
                values = entry.values(row.values.tolist()) if entry.origin.values else ()
                carry_out(step, scratch, *views, *values)
            elif self.shows:
                assert isinstance(step, Show)
                if step.views and not self.computes:
                    raise NumericsNeeded
                views = [self._view(view, core, row) for view in step.views]
                self.output[row.block, core].append(step.function(*views))
                if step.keep:
                    self._dump(*step.keep(*views), entry, row)
        except Fault as fault:
            where = [f"on {self.launch.core_name(core, row.block)}"]
            note = ", ".join(filter(None, [*where, entry.iteration(row.loops)]))
            raise KernelError([fault.at(entry.site, note)]) from None

    def _dump(self, desc: int, data: NDArray, entry: Entry, row: Row) -> None:
        place, tensor = entry.site.locate(), next(entry.operation.instruction.tensors())
        loops = dict(zip(entry.loops, row.loops.tolist(), strict=False))
        core = self.launch.core_name(row.core, row.block)
        dump = Dump(data, desc, tensor.name, place.file, place.line, core, loops)
        self.launch.dumps.setdefault((int(row.block), int(row.core)), []).append(dump)

    def _views(self, step: Compute, entry: Entry, index: int, core: int, row: Row) -> list[NDArray]:
        key = index, core, row.shifts.address.tobytes() if entry.origin.relocated else b""
        if key in self.views:
            return self.views[key]
        regions = step.writes + step.reads
        views = [self._view(region, core, row) for region in regions]
        if len(self.views) < _VIEWS_KEPT and all(each.space is not Space.GM for each in regions):
            self.views[key] = views
        return views

    def _view(self, region: Region, core: int, row: Row) -> NDArray:
        if region.space is Space.GM:
            index, start = self.memory.buffer_at(row.address + region.start)
            data = self.memory.gm[index].data
        else:
            start = self.offsets[core][region.space][region.sub_block] + region.start
            start += int(row.shifts.address[region.relocation]) if region.relocation else 0
            data = self.memory.local
        return np.ndarray(region.shape, region.dtype.numpy, data, start, region.strides)
