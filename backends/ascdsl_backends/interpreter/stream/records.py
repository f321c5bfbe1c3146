"""The records that the Stream is made of."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from ascdsl_backends.interpreter.native.tables import Array, Record, i8, i16, i32, i64, u8
from ascdsl_backends.interpreter.stream.poll_records import GmUse
from ascdsl_isa.instructions.definition.operands import MAX_VALUES
from ascdsl_isa.machine.core import Pipe, State

PIPES = len(Pipe)
STATES = len(State)
SCALAR_PIPE = int(Pipe.S)
LOOPS_KEPT = 4
LOOP_DEPTH = 64
NO_TOKEN = -1
POISON = 0xFF
"""Fresh memory holds this byte, which makes a NaN of every float type."""

BUFFER_SHIFT = 40
"""Buffer i of GM starts at modelled address (i + 1) << BUFFER_SHIFT, so no overrun hits another."""

ROWS_AHEAD = 24
"""A batch is too large for the host's nearer caches, so loops prefetch this far ahead."""

RELOCATIONS = 6


class Shifts(Record):
    """By `Tensor.relocation`, how many bytes further on an operand lies than in its Operation.

    Item 0 is always 0. A site's sixth and later operands are never shifted.
    """

    address: Annotated[Array[i32], RELOCATIONS]
    base: Annotated[Array[i32], RELOCATIONS]  # of its tensor


class Row(Record):
    """One issued instruction."""

    op: i32  # its index in the Catalog
    core: i16  # its index in Launch.cores
    pipe: i8
    drains: u8  # on pipe S: a bit for each pipe that must first be idle
    block: i32
    token: i32  # where to keep what later edges need to know of this row, or NO_TOKEN
    serial: i64  # its place in its core's program order, from 0
    rank: i64  # its place on its pipe, from 1
    address: i64  # what the dynamic operand's regions are relative to
    repeat: i32  # a scalar access stands for this many, `pitch` bytes apart; otherwise 1
    pitch: i32
    scalar_work: i64  # scalar operations that its core did since its previous row
    first_edge: i32
    edges: i16
    tainted: bool  # one of its values derives from undefined data
    retry: bool  # it repeats a spin loop's idle trip
    ticket: i64  # for a wait or lock: how many signals its channel must have had
    surplus: i32  # for a flag or mutex: signals less waits in program order, after this row
    loops: Annotated[Array[i32], LOOPS_KEPT]  # the counters of the loops in Entry.loops
    values: Annotated[Array[i64], MAX_VALUES]  # floats as their bits
    shifts: Shifts


BY_FLAG, BY_CROSS_CORE_FLAG, BY_MUTEX, BY_UNIT_FLAG, BY_BARRIER, BY_AUTO_SYNC = range(6)
BY_POLL, BY_ATOMIC = 6, 7


class Edge(Record):
    """A row's pipe waits until another pipe has finished its rows up to `rank`.

    That row came earlier in the Stream. It either carried this `token`, which no row has taken
    since, or, with NO_TOKEN, is the latest row of its pipe. A unit flag orders block by block, so
    there the waiting row may trail the other instead of following it.
    """

    core: i16
    pipe: i8
    cause: i8
    token: i32
    rank: i64
    op: i32


class Core(Record):
    unit: i8
    sub_block: i8
    group: i32  # the AI Core that it belongs to; a group runs one block at a time
    block: i32  # the block that it is running
    finished: bool
    blocked: bool  # it cannot issue until a queued row moves
    stuck: bool  # its only queued row is on pipe S, and cannot move
    holding: u8  # a bit for each pipe with queued rows
    serial: i64
    scalar_work: i64
    issued: Annotated[Array[i64], PIPES]
    released: Annotated[Array[i64], PIPES]  # rows that have gone out in a batch
    unit_flag_seen: Annotated[
        Array[i64], PIPES
    ]  # the latest flip by the other pipe that this one follows
    unit_flag_flipped: Annotated[Array[i64], PIPES]
    buffers_written: Annotated[
        Array[i64], PIPES
    ]  # GM buffers that each pipe has written since a drain
    last_piped: i64  # the serial after its latest row that was not a scalar access
    access_op: i64  # its latest scalar access
    access_address: i64
    access_base: i64
    access_after: i64  # the stretch that must be executed first, or 0 if not yet decided
    worked_in: i64  # on a group's first core: the latest stretch with work for its memories
    piped_ub: bool  # on a group's first core: a pipe has written UB
    settings: i64  # a bit for each State that its block has set
    state: Annotated[Array[i64], STATES]
    loops: Annotated[Array[i64], LOOP_DEPTH]


class LoggedAccess(Record):
    """One scalar access of a launch that is being debugged."""

    core: i64
    base: i64  # of its tensor
    before: i64  # the element's bits
    after: i64


class SiteLayout(Record):
    """The layout of a site's words: keys; places; a dynamic base, size and offset; values."""

    units: u8  # a bit for each Unit that does not skip it
    dynamic: bool
    keys: i32
    places: i32
    relocations: i32
    values: i32
    depth: i32
    captures: i64  # a bit for each State
    latest: i64  # the operation that its first probe found last time, plus 1
    template: i64  # where the code of its templates starts, or 0
    instances: i64  # the operations that they have added


KEY_LENGTH, KEY_SITE, KEY_WORDS = range(3)
"""The first words of a key. Then come the site's keys, its captured state, and perhaps more."""


class CatalogHead(Record):
    count_at: i64  # the host address of the number of operations
    indexed: i64  # how many of them the hash table has seen
    outcome: i64  # of the templates for the latest new key, or 0 if none were tried


NO_SYNC, SIGNAL, AWAIT, LOCK, GATHER, UNIT_FLAG = range(6)
UNIT_FLAG_WORDS = 16


class IssuedOp(Record):
    """What issuing and ordering need to know of an Operation."""

    pipe: i8
    drains: u8
    sync: i8
    cause: i8
    mode: i8  # of a cross-core set
    flag_id: i8
    needs_full: bool
    flips: bool
    auto_synced: bool
    works: bool  # it changes or reads memory when its batch is executed
    dynamic_in_gm: bool
    dynamic_reads: bool
    dynamic_writes: bool
    dynamic_space: i8
    channel: i32
    element: i32  # the element code of a scalar access; otherwise 0
    dynamic_alignment: i64
    dynamic_low: i64
    dynamic_high: i64
    first_extent: i32
    extents: i32
    first_relocation: i32
    relocations: i32
    relocatable: bool
    keyed: bool
    model: i32  # the operation that its template was traced from, or else itself
    first_key: i64
    changed: i64  # a bit for each State that it sets
    relied_on: i64  # a bit for each State that should be set before it
    inherited: i64  # those of them that were not, in the present launch
    first_implied: i32  # the operations that are issued before it, and then those after it
    implied_before: i8
    implied_after: i8
    gm: GmUse
    uses: i64  # in the present launch
    slack: i64  # in the present launch: the bytes by which it may leave its tensor or argument
    first_state: i64  # among the keys: a word for each State that it sets
    first_block_word: i64  # of its UNIT_FLAG_WORDS


class Extent(Record):
    """The hull of one on-chip region."""

    space: i8
    sub_block: i8
    writes: bool
    relocation: i8
    low: i32
    high: i32


class Relocation(Record):
    """Where an on-chip operand lies in an Operation. Those that a row can shift come first."""

    number: i8  # its `Tensor.relocation`
    space: i8
    name: i32  # stands for its site and its tensor's name
    base_word: i32  # which of a site's words place it
    size_word: i32
    offset_word: i32
    alignment: i64
    base: i64
    size: i64
    address: i64
    low: i64  # the hull of what is touched, from its address
    high: i64


class Placement(Record):
    """A tensor that a relocated operand has lain in during a launch."""

    next: i32  # in its hash bucket; 0 ends the list
    name: i32
    op: i32  # that first used it
    used: bool
    base: i64
    size: i64
    reach: i64  # the offset after the last byte touched


class Buffer(Record):
    host: i64
    size: i64
    spare: i64  # the bytes that the host has for it after its end
    defined: i64  # the host address of a bit per byte, or 0 as long as all of it is defined
    stored: i64  # the same, for the bytes that the checker has seen written
    writable: bool
    borrowed: bool  # it is the user's array, which must not change
    reach: i64  # the offset after the last byte that any instruction has touched
    written_low: i64  # the hull of what pipes have written
    written_high: i64
    touched_low: i64  # the same, with what they have read
    touched_high: i64


class Channel(Record):
    """A flag, mutex or counter: a queue of deliveries, each of one or more tokens."""

    signals_issued: i64
    waits_issued: i64
    delivered: i64
    consumed: i64
    head: i32
    tail: i32


FLAG_CHANNELS = 0
MUTEX_CHANNELS = FLAG_CHANNELS + PIPES * PIPES * 8
COUNTER_CHANNELS = MUTEX_CHANNELS + 32
PAIR_CHANNELS = COUNTER_CHANNELS + 16  # the counters of mode 4
GATHER_CHANNELS = PAIR_CHANNELS + 32  # a core's sets that wait for its peers', by mode
PRIVATE_CHANNELS = GATHER_CHANNELS + 5 * 32  # the flags inside calls, by pair of pipes
CHANNELS = PRIVATE_CHANNELS + PIPES * PIPES


class Link(Record):
    next: i32
    token: i32
    ends_delivery: bool


class Token(Record):
    next: i32
    holders: i32
    op: i32
    core: i16
    pipe: i8
    rank: i64


class Follower(Record):
    """A bound loop that takes the batch up to a given row. It returns whether it got there."""

    function: i64
    argument: i64


class Head(Record):
    """The Stream's counters."""

    stretch: i64  # counts from 1 the runs of rows that are executed together
    caught_up: i64  # the rows of this batch that belong to earlier stretches
    awaited: bool  # a scalar access waits for the present stretch to be executed
    executing: bool  # the previous batch may not have been checked and executed to its end
    following: i64  # how many of the followers are bound to the present arrays
    followers: Annotated[Array[Follower], 3]
    rows: i64
    edges: i64
    cuts: i64
    accesses: i64
    nodes: i64  # high-water marks of the two pools
    tokens: i64
    free_node: i64
    free_token: i64
    blocks: i64
    groups: i64
    cores_per_group: i64
    depth: i64
    local: i64  # the host address of on-chip memory
    defined: i64  # that of Memory.defined
    computes: bool
    checks: bool
    auto_sync: bool
    overflowed: bool  # the pools ran out
    random: np.uint64  # 0 unless the order is arbitrary
    eagerness: Annotated[Array[np.uint64], PIPES]
    worked_in: i64  # the latest stretch with work for any memory
    max_operations: i64
    shifts: Shifts  # of the latest issue
    placements: i64
    op: i64  # the operation, and its dynamic tensor, of the latest issue
    base: i64
    size: i64
    address: i64
    word: i64  # what the latest scalar read gave
    undefined: bool


(
    DONE,
    NEW_OPERATION,  # Python must define it; then issue again
    NEEDS_ROOM,  # Python must lengthen the list of placements; then issue again
    MISALIGNED,
    OUT_OF_BOUNDS,
    READ_ONLY,
    NEEDS_COPY,  # Python must make the buffer private; then access it again
    NEEDS_NUMERICS,  # a scalar read wants data that was not computed
    NOT_YET,  # access it again in a later stretch
    NEEDS_CATCHING_UP,  # Python must check and execute the rows so far
    NEEDS_EXECUTION,  # Python must wait for the previous batch; then access it again
) = range(11)
