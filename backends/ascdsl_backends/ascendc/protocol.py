"""What the simulator and the user's program share.

Both map one file: a Control record, one Ring for each core, and then device memory. The program
describes its launches, call chains and forms as JSON lines in a second file. The two processes
take turns, and hand over with one byte on a socket.
"""

from __future__ import annotations

from typing import Annotated

from ascdsl_backends.interpreter.native.tables import Array, Record, dtype_of, i64
from ascdsl_isa.instructions.definition.operands import MAX_VALUES

FILES_VARIABLE = "ASCDSL_FILES"
START, TURN, FINISH = b"STF"

MOST_CORES = 1024
MOST_FRAMES = 64
RING_RECORDS = 1024
RINGS_START = 4096
DEVICE_START = 1 << 28
SHARED_BYTES = 1 << 41


class Control(Record):
    cubes: i64
    vectors: i64
    groups: i64
    turn_microseconds: i64


class Call(Record):
    """One call. The three numbers place its dynamic tensor."""

    form: i64
    base: i64
    size: i64
    offset: i64
    values: Annotated[Array[i64], MAX_VALUES]


RECORD_WORDS = dtype_of(Call).itemsize // 8


class Ring(Record):
    written: i64
    read: i64
    answer: i64
    records: Annotated[Array[Array[i64]], RING_RECORDS, RECORD_WORDS]
