"""What the Stream keeps in order to find the writes that a poll has seen. See `polls`."""

from __future__ import annotations

import enum
from typing import Annotated

from ascdsl_backends.interpreter.native.tables import Array, Record, i8, i16, i32, i64
from ascdsl_isa.machine.core import Pipe

CACHE_LINE_BYTES = 64
WRITES_LOGGED = 1 << 12
FLUSHES_LINE, FLUSHES_ALL = 1, 2


class Polling(enum.IntEnum):
    """What a site has to do with waiting for other cores. The last two observe their writes."""

    STALE = -1
    """It would be a poll, but it reads the scalar cache, and the loop never flushes that."""
    NONE = 0
    IDLES = 1
    """It is part of a spin loop's idle trip."""
    USED_ATOMIC = 2
    """It is a scalar atomic whose result is used."""
    POLLS = 3
    """It is the read on which a spin loop depends."""


class GmUse(Record):
    """What an Operation has to do with ordering through GM."""

    polling: i8
    flushes: i8
    update: i8  # the Update of a scalar atomic; otherwise 0
    cached: bool  # a scalar access that goes through the cache
    atomic: bool
    run: i64  # it writes at most the first `run` of every `pitch` bytes
    pitch: i64


class LoggedWrite(Record):
    low: i64
    high: i64
    run: i64
    pitch: i64
    token: i32  # of the row that made it visible, or NO_TOKEN
    core: i16
    cached: bool  # a scalar store that is yet to be flushed
    atomic: bool


class Change(Record):
    address: i64
    epoch: i64  # in which it was last written


class Poller(Record):
    """One core."""

    op: i32  # its latest poll in this spin loop, or -1
    marked_op: i32  # an earlier one
    address: i64
    marked_address: i64
    reads: i64  # since the marked one
    reads_between_marks: i64
    low: i64  # the hull of what it has polled
    high: i64
    woken: bool  # that has been written since the marked poll
    parked: bool
    retrying: bool
    tries: i32  # trips since anything new
    place: i32  # of its latest scalar store in the log
    cached: i32  # its stores in the log that are yet to be flushed
    wanted: i64  # the address that it is waiting to write, or 0
    wanted_in: i64  # the epoch in which it last asked
    wrote_in: i64
    observed: Annotated[Array[i32], len(Pipe)]  # scratch: 1 + the latest token of each pipe


class PollHead(Record):
    active: bool  # the kernel may observe writes
    accessing: bool  # a scalar row has passed, and its access is yet to come
    copying: bool  # a polling copy has passed since the latest cut
    epoch: i64
    quiet_epochs: i64
    cached: i64
    logged: Annotated[Array[i64], 2]  # small writes so far, and large ones
