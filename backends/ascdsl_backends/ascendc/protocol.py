"""What the simulator and the user's program share.

Both map one file: a Control record, one Ring for each core, a launch that Python asks for with its
arguments, the routines of the libraries, and then device memory. The program describes its
launches, call chains and forms as JSON lines in a second file.
The two processes take turns, and hand over with one byte on a socket.
"""

from __future__ import annotations

from typing import Annotated

from ascdsl_backends.interpreter.native.tables import Array, Record, i64
from ascdsl_isa.instructions.scalar_unit import EndBlock, GetSystemCycle, ScalarAccess
from ascdsl_isa.program.ir import Issue
from ascdsl_isa.program.wellformed import result_type

FILES_VARIABLE = "ASCDSL_FILES"
START, TURN, FINISH = b"STF"

MOST_CORES = 1024
MOST_FRAMES = 64
RING_WORDS = 8192
PAGE_BYTES = 8192
RINGS_START = 4096
REQUEST_START = 74 << 20
ARGUMENTS_START = 76 << 20
ROUTINES_START = 80 << 20
DEVICE_START = 1 << 28
SHARED_BYTES = 1 << 41
SYSTEM_WORKSPACE = -1
"""Stands for the place that made this allocation."""

UNKNOWN, PLAIN, READS, WRITES, READS_CLOCK, ENDS_BLOCK, ASKS_FOR_ROUTINE = range(7)
"""What the simulator does with the records of a form."""


class Control(Record):
    cubes: i64
    vectors: i64
    groups: i64
    turn_microseconds: i64


class Ring(Record):
    """One core's records. Each is its length, its form, and the words that the form takes."""

    written: i64
    read: i64
    answer: i64
    wants_page: i64  # with the answer to its last record: see runtime/pages.cpp
    page_low: i64  # the addresses between which `page` is filled
    page_high: i64
    page: Annotated[Array[i64], PAGE_BYTES // 8]
    words: Annotated[Array[i64], RING_WORDS]


def action_of(issue: Issue) -> int:
    definition = issue.instruction
    if issubclass(definition, ScalarAccess):
        return READS if result_type(issue) else WRITES
    if definition is GetSystemCycle:
        return READS_CLOCK
    return ENDS_BLOCK if definition is EndBlock else PLAIN
