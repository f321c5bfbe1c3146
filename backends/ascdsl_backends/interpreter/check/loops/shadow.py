"""The records that the flow of defined data keeps."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from ascdsl_backends.interpreter.check.loops.records import CheckedOp, Part, Visit
from ascdsl_backends.interpreter.native.compiler import inlined
from ascdsl_backends.interpreter.native.tables import Array, Record, i32, i64
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT, LOOPS_KEPT, Buffer, Row, Shifts

MOST_EFFECTS = 32
"""The outcome of a step with more regions than this is not remembered."""
FIRST_RECURRENCE = 1 << 30
"""The number of the first Recurrence as an origin."""


class Effect(Record):
    """What one step does to one region. A step's TESTs come first."""

    step: i32
    part: i32
    how: i32
    enough: i32
    """If so many bytes at the start of a table are defined, the rest needs no TEST."""


class Settled(Record):
    """At this version, the operation changed no bit here, so it would change none again."""

    op: i64
    version: i64
    shifts: Shifts


class PlaneRecord(Record):
    """The host addresses of a Plane's arrays."""

    origins: i64
    blocks: i64  # on the chip
    read_back: i64  # in GM


class Outcome(Record):
    """What Python made of a step that read undefined bytes."""

    key: i64
    first_word: i32  # for each region written: its origin, and then its bits
    source: i32  # the effect whose origin the on-chip bytes inherit, or -1
    taken_up: i32  # the origin that it made for on-chip bytes that were never written, or 0


class Recurrence(Record):
    """Another block has taken up bytes just as an origin did. It is an origin too."""

    origin: i32
    op: i32
    core: i32
    block: i32
    loops: Annotated[Array[i32], LOOPS_KEPT]


class Cursor(Record):
    row: i64
    step: i64  # the first step of that row that is still to do
    stopped: bool  # Python has to do that step
    version: i64  # of the row's group, before the row
    bits: i64  # the host address of Memory.defined
    cores_per_group: i64
    in_turns: bool
    scalar_stores: bool  # the scalar units change bits too
    first_effect: i64  # of the latest step that read undefined bytes
    end_effect: i64
    key: i64  # of its outcome, or 0 if that is not to be remembered
    origins: Annotated[Array[i32], MOST_EFFECTS]  # by effect: those that it found, or left
    source: i64
    taken_up: i64
    takes_up: bool  # some of the on-chip bytes that it reads have no origin yet
    has_makers: bool  # some row has left undefined bytes without reading any
    recurrences: i64
    word: i64  # the next of `words` to read or write
    words_used: i64


class Shadow(NamedTuple):
    cursor: Array[Cursor]
    rows: Array[Row]
    ops: Array[CheckedOp]
    parts: Array[Part]
    offsets: Array[int]
    effects: Array[Effect]
    versions: Array[int]
    """By group. It changes whenever one of the group's bits may have."""
    starts: Array[int]
    """By core, where its bits begin, in bytes. Then comes the end of the last."""
    settled: Array[Array[Settled]]
    """By core, a direct-mapped cache."""
    places: Array[Array[Array[int]]]
    """Memory.offsets."""
    buffers: Array[Buffer]
    planes: Array[PlaneRecord]
    """That of the chip, and then those of the buffers."""
    outcomes: Array[Outcome]
    """A direct-mapped cache."""
    words: Array[int]
    recurrences: Array[Recurrence]
    scratch: Array[Visit]
    """One visit."""


@inlined
def buffer_start(row: Row, op: CheckedOp) -> int:
    """The address of the buffer that a row reaches into."""
    return (row.address + op.gm_low) >> BUFFER_SHIFT << BUFFER_SHIFT


@inlined
def buffer_of(shadow: Shadow, row: Row, op: CheckedOp) -> Buffer:
    return shadow.buffers[(buffer_start(row, op) >> BUFFER_SHIFT) - 1]
