"""The clock's records. Times are in cycles of the core clock."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from ascdsl_backends.interpreter.native.tables import Array, Record, f64, i8, i16, i32, i64, u8
from ascdsl_backends.interpreter.stream.records import Extent, IssuedOp, Shifts
from ascdsl_isa.instructions.definition.regions import MAX_AXES
from ascdsl_isa.machine.core import Space

GRAIN = 16
"""Times are whole multiples of 1 / GRAIN cycles, so their sums are exact in any order."""

LINE_SHIFT, SECTOR_SHIFT = 9, 7
LINE_BYTES = 1 << LINE_SHIFT
ACTIVITY_BINS = 256

MARK, SIGNAL, WAIT, FENCE, WORK, L1_READ, GM_COPY, GM_ACCESS = range(8)
"""What an operation is to the clock. Those from WORK on keep their pipe busy."""


class Cost(Record):
    """What one operation costs, as far as that is known before it runs."""

    kind: i8
    source: i8  # the spaces that it moves `bytes` between
    destination: i8
    bypass_l2: bool
    atomic: bool
    site: i32  # equal for the operations of one statement
    line: i32  # equal for those of one pipe at one place in the source
    first_walk: i32
    walks: i32
    first_work: i32  # its BankWork, whose cycles each row adds to `cycles`
    works: i32
    issue: f64  # of the scalar unit
    cycles: f64  # until its pipe can start the next; for a GM copy, the bytes at path rate
    latency: f64  # from then until it has finished; for a GM copy, beyond that of L2
    bank_cycles: f64  # the part of `cycles` that UB bank conflicts add
    peak_cycles: f64  # what it takes of the vector unit's busiest port
    bytes: i64
    macs: i64
    vector_elements: i64  # lanes of the repeats or register instructions that it runs
    ub_read_bytes: i64  # by the vector unit
    ub_write_bytes: i64


class Walk(Record):
    """The bursts of a copy in GM, relative to a row's address. The innermost axis comes first,
    and `outer` is the product of the others' counts."""

    start: i64
    run: i64
    outer: i64
    counts: Annotated[Array[i64], MAX_AXES]
    pitches: Annotated[Array[i64], MAX_AXES]


class Chip(Record):
    """The target's rates that compiled code needs."""

    depth: i64
    operation_cycles: f64
    operand_operations: i64
    flag_cycles: f64
    cross_core_flag_cycles: f64
    cache_line_bytes: i64
    l1_read_delay: f64
    l1_write_delay: f64
    issue_cycles: f64
    request_cycles: f64
    requests: Annotated[Array[f64], 2]  # by Unit
    store_latency_cycles: f64
    alignment_bytes: i64
    misaligned_extra_bytes: f64
    misaligned_port_share: f64
    same_address_cycles: f64
    l2_lines: i64
    fill_bytes: i64
    l2_bytes_per_cycle: f64
    write_back_lag: f64
    l2_latency: f64
    l2_loaded: f64
    hbm_read_bytes_per_cycle: f64
    hbm_write_bytes_per_cycle: f64
    hbm_latency: f64
    hbm_loaded: f64


class Job(Record):
    """A row, from its arrival until no other can refer to it."""

    next: i32  # on its pipe; job 0 stands for none
    op: i32
    source: i32  # a job that it waits for
    more: i32  # a job that only holds its next `source` and `cause`
    holders: i32
    node: i32
    repeat: i32
    pitch: i32
    serial: i64
    address: i64
    cycles: f64  # those of its Cost, where its operands lie
    time: f64  # its scalar work; then when it was issued; then when it started
    end: f64
    core: i16
    wake_low: i16  # the range of other cores that wait for it
    wake_high: i16
    drains: u8
    cause: i8
    passed: bool
    chained: bool  # on pipe V: it uses what the work before it writes, or the reverse
    retry: bool  # it repeats a spin loop's idle trip, which takes time only if a write ends it


class TimedLane(Record):
    """One pipe of one core. Pipe S holds the scalar unit's own time in `free`."""

    first: i32  # its oldest job that has not started
    unissued: i32
    last: i32
    node: i32  # the moments behind `free` and `done`
    done_node: i32
    last_op: i32  # the latest work that has arrived for it
    last_shifts: Shifts
    scheduled: bool  # its first job awaits its turn in global time
    next_serial: i64  # that of `unissued`, plus 1
    issued: i64
    started: i64
    free: f64  # when it can start another job
    done: f64  # when all that it has started has finished
    busy: f64
    requests_free: f64  # when its requests in flight have all been answered
    bin_shift: i64  # an activity bin is 2 ** bin_shift cycles wide


class TimedCore(Record):
    unit: i8
    queued: bool  # it is on the list of cores to run
    serial: i64  # rows issued
    backlog: i64
    fetch_cycles: f64  # what a scalar operation adds when its code has to be fetched
    fetching: f64  # the sum of that
    fixpipe_waiting: f64  # the part of its Fixpipe's busy time that was no work
    l1_written_until: f64
    l1_owed: f64  # what reads of L1 took from the latest copy into it; the next one pays
    moved: Annotated[Array[Array[i64]], len(Space), len(Space)]  # bytes, by source and destination
    macs: i64
    vector_elements: i64
    ub_read_bytes: i64
    ub_write_bytes: i64
    bank_cycles: f64
    l2_read_hits: i64  # requests, each for all or part of one line
    l2_read_misses: i64
    l2_write_hits: i64
    l2_write_misses: i64
    hbm_read_bytes: i64
    hbm_write_bytes: i64  # including the dirty lines that its requests evicted


class Tally(Record):
    """What one operation added up to, over all cores."""

    count: i64
    in_one_place: i64  # its rows whose on-chip operands lie at the lowest addresses
    lowest_shifts: Shifts
    cycles: f64  # what it added to its pipe's busy time
    stalled: f64  # how long its pipe stood idle while it waited
    bursts: i64  # in GM
    misaligned_bursts: i64
    l2_hits: i64
    l2_misses: i64
    refetched_bytes: i64  # misses on lines that L2 had held and evicted
    vector_cycles: f64  # the sum of its rows' `cycles`, if it has BankWork
    bank_cycles: f64
    worst_bank_cycles: f64  # of one row
    worst_shifts: Shifts
    short_burst_cycles: f64  # the parts of `cycles` lost to each cause
    misaligned_cycles: f64
    same_address_cycles: f64
    bandwidth_cycles: f64  # queueing for L2 or HBM
    critical_cycles: f64  # of the critical path: its own work, or a flag's latency
    critical_issue: f64  # of the critical path: the scalar unit getting to it
    critical_stalled: f64  # `stalled`, where the critical path passes through this wait


class LineTally(Record):
    """What the operations of one Cost.line added up to on one core."""

    count: i64
    working: f64
    waiting: f64


class Node(Record):
    """A moment, and the latest of the moments that it had to wait for. Node 0 is the launch."""

    parent: i32
    op: i32
    time: f64
    cycles: f64
    issue: f64
    stalled: f64


class Slot(Record):
    """When a place in a pipe's queue came free."""

    time: f64
    node: i32


class Span(Record):
    op: i32
    source_serial: i32  # the row that it waited for last, if source_core is not -1
    source_core: i16
    waited: f64  # if it is work, how long its pipe stood idle before `start`
    start: f64
    end: f64


class LastCall(Record):
    """What a core last issued at one site."""

    made: bool
    op: i32
    address: i64
    shifts: Shifts


class Turn(Record):
    time: f64
    lane: i64


class Flight(Record):
    """A flow's latest GM copy: its first line, its end, and the copies that joined it there."""

    line: i64
    until: f64
    joined: i64
    l2_share: f64  # of the bandwidth, until then
    hbm_share: f64


class L2Epoch(Record):
    lines: i32
    dirty: i32


class L2Head(Record):
    epoch: i64
    oldest_epoch: i64
    first_epoch: i64  # of this launch
    free_lines: i64
    unwritten: f64  # dirty lines among the free ones
    touched_lines: i64
    steady: bool  # a line's write-back is paid when it becomes dirty, and not when it is evicted


class Server(Record):
    """L2 or HBM."""

    flows: i64  # that have a backlog
    waiting: i64  # the sum of those
    drained: f64  # the time at which they were that large
    load: f64
    load_until: f64


class ClockHead(Record):
    newest_job: i64
    live_jobs: i64
    nodes: i64
    events: i64
    queued: i64
    horizon: f64  # the earliest time at which a row that is yet to come can matter


class Traffic(Record):
    """What the present copy asks of L2 and HBM."""

    bursts: i64
    misaligned: i64
    bytes: i64
    misaligned_bytes: i64
    requests: i64
    misses: i64
    fetched: i64  # bytes from HBM
    refetched: i64
    dirtied: i64  # lines
    written: i64  # bytes to HBM
    waits_for_hbm: bool


class Pipes(NamedTuple):
    """The cores and their pipes."""

    head: Array[ClockHead]
    chip: Array[Chip]
    costs: Array[Cost]
    ops: Array[IssuedOp]
    extents: Array[Extent]
    jobs: Array[Job]
    cores: Array[TimedCore]
    lanes: Array[Array[TimedLane]]
    slots: Array[Array[Array[Slot]]]
    events: Array[Turn]
    """A heap of the jobs that must start in global time order."""
    queued: Array[int]
    nodes: Array[Node]
    tallies: Array[Tally]
    line_tallies: Array[Array[LineTally]]
    """By line and core."""
    spans: Array[Array[Span]]
    """By serial and core."""
    activity: Array[Array[Array[float]]]
    tags: Array[Array[int]]
    """Per core, the lines in its scalar cache."""
    fetched: Array[bool]
    """By site and core: whether its instruction cache has that statement's code."""
    last_calls: Array[LastCall]
    """By site and core. It is empty if the rows count their own scalar work."""


class Shared(NamedTuple):
    """L2 and HBM."""

    walks: Array[Walk]
    first_lines: Array[int]
    """Per GM buffer, its first entry in `lines`."""
    lines: Array[int]
    l2: Array[L2Head]
    epochs: Array[L2Epoch]
    servers: Array[Server]
    backlogs: Array[Array[int]]
    """By server and flow, the work that is not done yet."""
    flights: Array[Flight]
    """Those of every core's loads, and then those of the stores."""
    traffic: Array[Traffic]
