"""The clock's records. Times are in cycles of the core clock."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascdsl_backends.interpreter.native.tables import Records, record
from ascdsl_isa.instructions.definition.regions import MAX_AXES
from ascdsl_isa.machine.core import Space

GRAIN = 16
"""Times are whole multiples of 1 / GRAIN cycles, so their sums are exact in any order."""

LINE_SHIFT, SECTOR_SHIFT = 9, 7
LINE_BYTES, SECTOR_BYTES = 1 << LINE_SHIFT, 1 << SECTOR_SHIFT
ACTIVITY_BINS = 256

MARK, SIGNAL, WAIT, FENCE, WORK, L1_READ, GM_COPY, GM_ACCESS = range(8)
"""What an operation is to the clock. Those from WORK on keep their pipe busy."""

COST = record(
    kind=np.int8,
    source=np.int8,  # the spaces that it moves `bytes` between
    destination=np.int8,
    bypass_l2=np.bool_,
    atomic=np.bool_,
    first_walk=np.int32,
    walks=np.int32,
    issue=np.float64,  # of the scalar unit
    cycles=np.float64,  # until its pipe can start the next; for a GM copy, the bytes at path rate
    latency=np.float64,  # from then until it has finished
    bank_cycles=np.float64,  # the part of `cycles` that UB bank conflicts add
    bytes=np.int64,
    macs=np.int64,
    vector_elements=np.int64,  # lanes of the repeats or register instructions that it runs
    ub_read_bytes=np.int64,  # by the vector unit
    ub_write_bytes=np.int64,
)
"""What one operation costs, as far as that is known before it runs."""

WALK = record(
    start=np.int64,
    run=np.int64,
    outer=np.int64,
    counts=(np.int64, MAX_AXES),
    pitches=(np.int64, MAX_AXES),
)
"""The bursts of a copy in GM, relative to a row's address. The innermost axis comes first,
and `outer` is the product of the others' counts."""

CHIP = record(
    depth=np.int64,
    operation_cycles=np.float64,
    flag_cycles=np.float64,
    cross_core_flag_cycles=np.float64,
    cache_line_bytes=np.int64,
    l1_read_delay=np.float64,
    l1_write_delay=np.float64,
    issue_cycles=np.float64,
    request_cycles=np.float64,
    requests=(np.float64, 2),  # by Unit
    store_latency_cycles=np.float64,
    alignment_bytes=np.int64,
    misaligned_extra_bytes=np.float64,
    misaligned_port_share=np.float64,
    same_address_cycles=np.float64,
    l2_lines=np.int64,
    fill_bytes=np.int64,
    l2_bytes_per_cycle=np.float64,
    write_back_lag=np.float64,
    l2_latency=np.float64,
    l2_loaded=np.float64,
    hbm_read_bytes_per_cycle=np.float64,
    hbm_write_bytes_per_cycle=np.float64,
    hbm_latency=np.float64,
    hbm_loaded=np.float64,
)
"""The target's rates that compiled code needs."""

JOB = record(
    next=np.int32,  # on its pipe; job 0 stands for none
    op=np.int32,
    source=np.int32,  # a job that it waits for
    more=np.int32,  # a job that only holds its next `source` and `cause`
    holders=np.int32,
    node=np.int32,
    repeat=np.int32,
    pitch=np.int32,
    serial=np.int64,
    address=np.int64,
    time=np.float64,  # its scalar work; then when it was issued; then when it started
    end=np.float64,
    core=np.int16,
    wake_low=np.int16,  # the range of other cores that wait for it
    wake_high=np.int16,
    drains=np.uint8,
    cause=np.int8,
    passed=np.bool_,
)
"""A row, from its arrival until no other can refer to it."""

LANE = record(
    first=np.int32,  # its oldest job that has not started
    unissued=np.int32,
    last=np.int32,
    node=np.int32,  # the moments behind `free` and `done`
    done_node=np.int32,
    last_op=np.int32,  # its latest work
    scheduled=np.bool_,  # its first job awaits its turn in global time
    next_serial=np.int64,  # that of `unissued`, plus 1
    issued=np.int64,
    started=np.int64,
    free=np.float64,  # when it can start another job
    done=np.float64,  # when all that it has started has finished
    busy=np.float64,
    requests_free=np.float64,  # when its requests in flight have all been answered
    bin_shift=np.int64,  # an activity bin is 2 ** bin_shift cycles wide
)
"""One pipe of one core. Pipe S holds the scalar unit's own time in `free`."""

CORE = record(
    unit=np.int8,
    queued=np.bool_,  # it is on the list of cores to run
    serial=np.int64,  # rows issued
    backlog=np.int64,
    l1_written_until=np.float64,
    l1_owed=np.float64,  # what reads of L1 took from the latest copy into it; the next one pays
    moved=(np.int64, (len(Space), len(Space))),  # bytes, by source and destination
    macs=np.int64,
    vector_elements=np.int64,
    ub_read_bytes=np.int64,
    ub_write_bytes=np.int64,
    bank_cycles=np.float64,
    l2_read_hits=np.int64,  # requests, each for all or part of one line
    l2_read_misses=np.int64,
    l2_write_hits=np.int64,
    l2_write_misses=np.int64,
    hbm_read_bytes=np.int64,
    hbm_write_bytes=np.int64,  # including the dirty lines that its requests evicted
)

TALLY = record(
    count=np.int64,
    cycles=np.float64,  # what it added to its pipe's busy time
    stalled=np.float64,  # how long its pipe stood idle while it waited
    bursts=np.int64,  # in GM
    misaligned_bursts=np.int64,
    l2_hits=np.int64,
    l2_misses=np.int64,
    refetched_bytes=np.int64,  # misses on lines that L2 had held and evicted
    short_burst_cycles=np.float64,  # the parts of `cycles` lost to each cause
    misaligned_cycles=np.float64,
    same_address_cycles=np.float64,
    bandwidth_cycles=np.float64,  # queueing for L2 or HBM
    critical_cycles=np.float64,  # of the critical path: its own work, or a flag's latency
    critical_issue=np.float64,  # of the critical path: the scalar unit getting to it
    critical_stalled=np.float64,  # `stalled`, where the critical path passes through this wait
)
"""What one operation added up to, over all cores."""

NODE = record(
    parent=np.int32,
    op=np.int32,
    time=np.float64,
    cycles=np.float64,
    issue=np.float64,
    stalled=np.float64,
)
"""A moment, and the latest of the moments that it had to wait for. Node 0 is the launch."""

SLOT = record(time=np.float64, node=np.int32)
"""When a place in a pipe's queue came free."""

SPAN = record(
    op=np.int32,
    source_serial=np.int32,  # the row that it waited for last, if source_core is not -1
    source_core=np.int16,
    start=np.float64,
    end=np.float64,
)

EVENT = record(time=np.float64, lane=np.int64)
FLIGHT = record(line=np.int64, until=np.float64, joined=np.int64)
"""A core's latest GM copy: its first line, its end, and the copies that have joined it there."""

EPOCH = record(lines=np.int32, dirty=np.int32)
SERVER = record(free=np.float64, load=np.float64, measured=np.float64)

HEAD = record(
    newest_job=np.int64,
    live_jobs=np.int64,
    nodes=np.int64,
    events=np.int64,
    queued=np.int64,
    horizon=np.float64,  # the earliest time at which a row that is yet to come can matter
    epoch=np.int64,
    oldest_epoch=np.int64,
    free_lines=np.int64,
    unwritten=np.float64,  # dirty lines among the free ones
    touched_lines=np.int64,
)

TRAFFIC = record(
    bursts=np.int64,
    misaligned=np.int64,
    bytes=np.int64,
    misaligned_bytes=np.int64,
    requests=np.int64,
    misses=np.int64,
    fetched=np.int64,  # bytes from HBM
    refetched=np.int64,
    written=np.int64,  # bytes to HBM
    waits_for_hbm=np.bool_,
)
"""What the present copy asks of L2 and HBM."""


class Pipes(NamedTuple):
    """The cores and their pipes."""

    head: Records
    chip: Records
    costs: Records
    ops: Records
    extents: Records
    jobs: Records
    cores: Records
    lanes: Records
    slots: Records
    events: Records
    """A heap of the jobs that must start in global time order."""
    queued: Records
    nodes: Records
    tallies: Records
    spans: Records
    """By serial and core."""
    activity: Records
    tags: Records
    """Per core, the lines in its scalar cache."""


class Shared(NamedTuple):
    """L2 and HBM."""

    walks: Records
    first_lines: Records
    """Per GM buffer, its first entry in `lines`."""
    lines: Records
    epochs: Records
    servers: Records
    flights: Records
    traffic: Records
