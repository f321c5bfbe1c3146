"""One clock for all the cores of a launch."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, empty, grown, typed, zeros
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.records import PIPES, SCALAR_PIPE
from ascdsl_backends.interpreter.timing import critical_path, records
from ascdsl_backends.interpreter.timing.costs import Costs, nearest_grain
from ascdsl_backends.interpreter.timing.engine import advance
from ascdsl_backends.interpreter.timing.jobs import admit
from ascdsl_backends.interpreter.timing.l2_contents import L2Contents
from ascdsl_backends.interpreter.timing.profile import Profile, fair_shares
from ascdsl_backends.interpreter.timing.records import (
    ClockHead,
    Cost,
    Flight,
    Job,
    LastCall,
    LineTally,
    Node,
    Pipes,
    Server,
    Shared,
    Slot,
    Span,
    Tally,
    TimedCore,
    TimedLane,
    Traffic,
    Turn,
)
from ascdsl_backends.settings import Carried
from ascdsl_isa.instructions.definition.steps import NDArray

TIMELINE_ROWS = 1 << 17
"""The rows whose times are kept. A core with few leaves its room to the others."""
_MOST_SHARES = 4
"""How many times its even share of those a core may get, since each needs that much memory."""

_NODES_PER_JOB = 2
_FIRST_BIN_SHIFT = 4


class Clock:
    """Takes a Stream batch by batch, and keeps the rows that it cannot time yet."""

    def __init__(self, launch: Launch, counts_operations: bool = True) -> None:
        self._launch, self._counts_operations = launch, counts_operations
        self._costs = costs = launch.catalog.derived(Costs)
        self._pipes = _new_pipes(launch, costs)
        self._carried = launch.settings.carried or Carried()
        self._l2 = L2Contents(launch, self._carried.l2)
        self._shared = _new_shared(launch, costs, self._l2)
        self._head = self._pipes.head[0]
        self._tokens = zeros(np.int32, 0)

    @property
    def backlog(self) -> NDArray:
        """Per core, the rows that its scalar unit has not reached."""
        return np.asarray(self._pipes.cores["backlog"])

    def feed(self, batch: Batch) -> None:
        self._make_room(batch)
        admit(self._pipes, self._costs.banks.arrays(), batch.rows, batch.edges, self._tokens)
        advance(self._pipes, self._shared, batch.finished, batch.waiting)

    def system_cycle(self, core: int, insist: bool) -> int | None:
        """The system counter at the core's latest row, or None if the clock is not there yet.

        To insist is to say that no other core can issue first.
        """
        if self.backlog[core] and insist:
            everyone = typed(np.ones(len(self.backlog), np.bool_))
            advance(self._pipes, self._shared, everyone, everyone)
        elif self.backlog[core]:
            return None
        target = self._launch.target
        cycles = self._pipes.lanes[core, SCALAR_PIPE].free
        return int(cycles * target.rates.launch.system_counter_mhz / target.clock_mhz)

    def finish(self) -> Profile:
        launch, pipes = self._launch, self._pipes
        scalars = pipes.lanes[:, SCALAR_PIPE]
        operations = len(launch.catalog.entries)
        last = int(scalars[scalars["free"].argmax()]["node"])
        critical_path.charge(pipes.nodes[: self._head.nodes], last, pipes.tallies)
        self._carried.l2 = self._l2
        kept = self._spans_kept()
        spans = pipes.spans[: kept.max()]
        return Profile(
            target=launch.target,
            kind=launch.kind,
            blocks=launch.blocks,
            entries=launch.catalog.entries.so_far(),
            costs=_mean_costs(pipes.costs[:operations], pipes.tallies[:operations]),
            tallies=pipes.tallies[:operations],
            line_tallies=pipes.line_tallies,
            cores=pipes.cores,
            ends=scalars["free"].copy(),
            busy=pipes.lanes["busy"].copy(),
            touched_bytes=self._l2.heads[0].touched_lines * records.LINE_BYTES,
            l2=launch.settings.l2,
            kept=kept,
            spans=spans if 2 * len(spans) >= TIMELINE_ROWS // len(kept) else spans.copy(),
            bins=pipes.activity,
            bin_shifts=pipes.lanes["bin_shift"].copy(),
        )

    def _spans_kept(self) -> NDArray:
        """Per core. Once the room is full, later rows can only lower the most that a core gets."""
        cores, spans = self._pipes.cores, self._pipes.spans
        return fair_shares(np.minimum(cores["serial"], len(spans)), TIMELINE_ROWS)

    def _make_room(self, batch: Batch) -> None:
        """Compiled code does not allocate, so this provides for the worst that it can need."""
        catalog, pipes, head = self._launch.catalog, self._pipes, self._head
        costs = self._costs
        jobs = head.live_jobs + len(batch.rows) + len(batch.edges) + 1
        sites = len(costs.sites) * len(pipes.cores)
        self._tokens = grown(self._tokens, batch.tokens)
        self._shared = self._shared._replace(walks=costs.walks.array)
        kept = self._spans_kept()
        full = (kept < np.minimum(pipes.cores["serial"], len(pipes.spans))).any()
        self._pipes = pipes._replace(
            spans=pipes.spans[: kept.max()] if full else pipes.spans,
            costs=costs.costs.array,
            ops=catalog.ops.array,
            extents=catalog.extents.array,
            nodes=self._nodes_with_room(_NODES_PER_JOB * jobs),
            jobs=grown(pipes.jobs, jobs),
            tallies=grown(pipes.tallies, len(catalog.entries)),
            line_tallies=grown(pipes.line_tallies, len(costs.lines)),
            fetched=grown(pipes.fetched, sites),
            last_calls=grown(pipes.last_calls, 0 if self._counts_operations else sites),
        )

    def _nodes_with_room(self, wanted: int) -> Array[Node]:
        pipes, used = self._pipes, self._head.nodes
        if used + wanted <= len(pipes.nodes):
            return pipes.nodes
        if used <= wanted // 2:
            return grown(pipes.nodes, used + wanted * 3 // 2, used)
        passed = pipes.slots["time"] <= pipes.lanes["free"][:, SCALAR_PIPE, None, None]
        pipes.slots["node"][passed] = 0  # these can no longer hold up the scalar unit
        holders = [each["node"] for each in (pipes.jobs, pipes.lanes, pipes.slots)]
        holders.append(pipes.lanes["done_node"])
        used = critical_path.compact(pipes.nodes[:used], holders, len(pipes.tallies))
        self._head.nodes = used
        return grown(pipes.nodes, 2 * used + wanted, used)


def _mean_costs(costs: Array[Cost], tallies: Array[Tally]) -> Array[Cost]:
    means, banked = costs.copy(), np.flatnonzero(costs["works"] * tallies["count"])
    means["cycles"][banked] = tallies["vector_cycles"][banked] / tallies["count"][banked]
    means["bank_cycles"][banked] = tallies["bank_cycles"][banked] / tallies["count"][banked]
    return means


def _new_pipes(launch: Launch, costs: Costs) -> Pipes:
    target, count = launch.target, len(launch.cores)
    heads = zeros(ClockHead, 1)
    heads[0].nodes = 1
    cores = zeros(TimedCore, count)
    cores["unit"] = launch.cores["unit"]
    scalar = target.rates.scalar
    for unit, alike in enumerate(np.bincount(cores["unit"]).tolist()):
        fetch_cycles = scalar.fetch_cycles * (1 + (alike - 1) * scalar.fetch_growth)
        cores["fetch_cycles"][cores["unit"] == unit] = nearest_grain(fetch_cycles)
    lanes = zeros(TimedLane, count, PIPES)
    lanes["bin_shift"] = _FIRST_BIN_SHIFT
    return Pipes(
        head=heads,
        chip=costs.chip,
        costs=costs.costs.array,
        ops=launch.catalog.ops.array,
        extents=launch.catalog.extents.array,
        jobs=zeros(Job, 1),
        cores=cores,
        lanes=lanes,
        slots=zeros(Slot, count, PIPES, 1 << (target.queue_depth - 1).bit_length()),
        events=zeros(Turn, count * PIPES),
        queued=zeros(np.int64, count),
        nodes=zeros(Node, 1),
        tallies=zeros(Tally, 0),
        line_tallies=zeros(LineTally, 0, count),
        spans=empty(Span, TIMELINE_ROWS * min(_MOST_SHARES, count) // count, count),
        activity=zeros(np.float32, count, PIPES, records.ACTIVITY_BINS),
        tags=zeros(np.int64, count, scalar.cache_bytes // scalar.cache_line_bytes),
        fetched=zeros(np.bool_, 0),
        last_calls=zeros(LastCall, 0),
    )


def _new_shared(launch: Launch, costs: Costs, l2: L2Contents) -> Shared:
    flows = 2 * len(launch.cores)
    return Shared(
        walks=costs.walks.array,
        first_lines=l2.first_lines,
        lines=l2.lines,
        l2=l2.heads,
        epochs=l2.epochs,
        servers=zeros(Server, 2),
        backlogs=zeros(np.int64, 2, flows),
        flights=zeros(Flight, flows),
        traffic=zeros(Traffic, 1),
    )
