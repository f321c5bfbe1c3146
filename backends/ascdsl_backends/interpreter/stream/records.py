"""The records that the Stream is made of."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.tables import record
from ascdsl_isa.instructions.definition.operands import MAX_VALUES
from ascdsl_isa.machine.core import Pipe, State

PIPES = len(Pipe)
STATES = len(State)
SCALAR_PIPE = int(Pipe.S)
LOOPS_KEPT = 4
LOOP_DEPTH = 64
NO_TOKEN = -1

BUFFER_SHIFT = 40
"""Buffer i of GM starts at modelled address (i + 1) << BUFFER_SHIFT, so no overrun hits another."""

ROW = record(
    op=np.int32,  # its index in the Catalog
    core=np.int16,  # its index in Launch.cores
    pipe=np.int8,
    drains=np.uint8,  # on pipe S: a bit for each pipe that must first be idle
    block=np.int32,
    token=np.int32,  # where to keep what later edges need to know of this row, or NO_TOKEN
    serial=np.int64,  # its place in its core's program order, from 0
    rank=np.int64,  # its place on its pipe, from 1
    address=np.int64,  # what the dynamic operand's regions are relative to
    repeat=np.int32,  # a scalar access stands for this many, `pitch` bytes apart; otherwise 1
    pitch=np.int32,
    scalar_work=np.int64,  # scalar operations that its core did since its previous row
    first_edge=np.int32,
    edges=np.int16,
    tainted=np.bool_,  # one of its values derives from undefined data
    ticket=np.int64,  # for a wait or lock: how many signals its channel must have had
    surplus=np.int32,  # for a flag or mutex: signals less waits in program order, after this row
    loops=(np.int32, LOOPS_KEPT),  # the counters of the loops in Entry.loops
    values=(np.int64, MAX_VALUES),  # floats as their bits
)
"""One issued instruction."""

BY_FLAG, BY_CROSS_CORE_FLAG, BY_MUTEX, BY_UNIT_FLAG, BY_BARRIER, BY_AUTO_SYNC = range(6)

EDGE = record(
    core=np.int16,
    pipe=np.int8,
    cause=np.int8,
    token=np.int32,
    rank=np.int64,
    op=np.int32,
)
"""A row's pipe waits until another pipe has finished its rows up to `rank`.

That row came earlier in the Stream. It either carried this `token`, which no row has taken
since, or, with NO_TOKEN, is the latest row of its pipe. A unit flag orders block by block, so
there the waiting row may trail the other instead of following it.
"""

CORE = record(
    unit=np.int8,
    sub_block=np.int8,
    group=np.int32,  # the AI Core that it belongs to; a group runs one block at a time
    block=np.int32,  # the block that it is running
    finished=np.bool_,
    blocked=np.bool_,  # it cannot issue until a queued row moves
    stuck=np.bool_,  # its only queued row is on pipe S, and cannot move
    holding=np.uint8,  # a bit for each pipe with queued rows
    serial=np.int64,
    scalar_work=np.int64,
    issued=(np.int64, PIPES),
    released=(np.int64, PIPES),  # rows that have gone out in a batch
    unit_flag_seen=(np.int64, PIPES),  # the latest flip by the other pipe that this one follows
    unit_flag_flipped=(np.int64, PIPES),
    buffers_written=(np.int64, PIPES),  # GM buffers that each pipe has written since a drain
    last_piped=np.int64,  # the serial after its latest row that was not a scalar access
    access_op=np.int64,  # its latest scalar access
    access_address=np.int64,
    access_after=np.int64,  # the batch that must be executed first, or 0 if not yet decided
    worked_in=np.int64,  # on a group's first core: the latest batch with work for its memories
    piped_ub=np.bool_,  # on a group's first core: a pipe has written UB
    state=(np.int64, STATES),
    loops=(np.int64, LOOP_DEPTH),
)

SITE = record(
    units=np.uint8,  # a bit for each Unit that does not skip it
    dynamic=np.bool_,
    keys=np.int32,
    values=np.int32,
    depth=np.int32,
    captures=np.int64,  # a bit for each State
)
"""The layout of a site's words: keys; a dynamic base, size and offset; values."""

NO_SYNC, SIGNAL, AWAIT, LOCK, GATHER, UNIT_FLAG = range(6)
UNIT_FLAG_WORDS = 16

OP = record(
    pipe=np.int8,
    drains=np.uint8,
    sync=np.int8,
    cause=np.int8,
    mode=np.int8,  # of a cross-core set
    flag_id=np.int8,
    needs_full=np.bool_,
    flips=np.bool_,
    auto_synced=np.bool_,
    works=np.bool_,  # it changes or reads memory when its batch is executed
    dynamic_in_gm=np.bool_,
    dynamic_reads=np.bool_,
    dynamic_writes=np.bool_,
    dynamic_space=np.int8,
    channel=np.int32,
    element=np.int32,  # the element code of a scalar access; otherwise 0
    dynamic_alignment=np.int64,
    dynamic_low=np.int64,
    dynamic_high=np.int64,
    first_extent=np.int32,
    extents=np.int32,
    first_key=np.int64,
    changed=np.int64,  # a bit for each State that it sets
    uses=np.int64,  # in the present launch
    state=(np.int64, STATES),
    blocks=(np.uint64, UNIT_FLAG_WORDS),
)
"""What issuing and ordering need to know of an Operation."""

EXTENT = record(space=np.int8, sub_block=np.int8, writes=np.bool_, low=np.int32, high=np.int32)
"""The hull of one on-chip region."""

BUFFER = record(
    host=np.int64,
    size=np.int64,
    writable=np.bool_,
    borrowed=np.bool_,  # it is the user's array, which must not change
    reach=np.int64,  # the offset after the last byte that any instruction has touched
    written_low=np.int64,  # the hull of what pipes have written
    written_high=np.int64,
    touched_low=np.int64,  # the same, with what they have read
    touched_high=np.int64,
)

CHANNEL = record(
    signals_issued=np.int64,
    waits_issued=np.int64,
    delivered=np.int64,
    consumed=np.int64,
    head=np.int32,
    tail=np.int32,
)
"""A flag, mutex or counter: a queue of deliveries, each of one or more tokens."""

FLAG_CHANNELS = 0
MUTEX_CHANNELS = FLAG_CHANNELS + PIPES * PIPES * 8
COUNTER_CHANNELS = MUTEX_CHANNELS + 32
PAIR_CHANNELS = COUNTER_CHANNELS + 16  # the counters of mode 4
GATHER_CHANNELS = PAIR_CHANNELS + 32  # a core's sets that wait for its peers', by mode
CHANNELS = GATHER_CHANNELS + 5 * 32

NODE = record(next=np.int32, token=np.int32, ends_delivery=np.bool_)
TOKEN = record(
    next=np.int32, holders=np.int32, op=np.int32, core=np.int16, pipe=np.int8, rank=np.int64
)

HEAD = record(
    batch=np.int64,  # counts from 1
    rows=np.int64,
    edges=np.int64,
    cuts=np.int64,
    nodes=np.int64,  # high-water marks of the two pools
    tokens=np.int64,
    free_node=np.int64,
    free_token=np.int64,
    blocks=np.int64,
    groups=np.int64,
    cores_per_group=np.int64,
    depth=np.int64,
    local=np.int64,  # the host address of on-chip memory
    computes=np.bool_,
    checks=np.bool_,
    auto_sync=np.bool_,
    overflowed=np.bool_,  # the pools ran out
    random=np.uint64,  # 0 unless the order is arbitrary
    eagerness=(np.uint64, PIPES),
    worked_in=np.int64,  # the latest batch with work for any memory
    hashed=np.int64,  # the hash of the key that was not found
    op=np.int64,  # the operation, and its dynamic tensor, of the latest issue
    base=np.int64,
    size=np.int64,
    address=np.int64,
    word=np.int64,  # what the latest scalar read gave
    undefined=np.bool_,
)
"""The Stream's counters."""

(
    DONE,
    NEW_OPERATION,  # Python must define it; then issue again
    MISALIGNED,
    OUT_OF_BOUNDS,
    READ_ONLY,
    NEEDS_COPY,  # Python must make the buffer private; then access it again
    NEEDS_NUMERICS,  # a scalar read wants data that was not computed
    NOT_YET,  # access it again in a later batch
) = range(8)
