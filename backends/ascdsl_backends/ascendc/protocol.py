"""What the simulator and the user's program share.

Both map one file: a Control record, one Ring for each core, and then device memory. The program
describes its launches, call chains and forms as JSON lines in a second file. The two processes
take turns, and hand over with one byte on a socket.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.tables import record
from ascdsl_isa.instructions.definition.operands import MAX_VALUES

FILES_VARIABLE = "ASCDSL_FILES"
START, TURN, FINISH = b"STF"

MOST_CORES = 1024
MOST_FRAMES = 64
RING_RECORDS = 1024
RINGS_START = 4096
DEVICE_START = 1 << 28
SHARED_BYTES = 1 << 41

CONTROL = record(cubes=np.int64, vectors=np.int64, groups=np.int64, turn_microseconds=np.int64)
RECORD = record(
    form=np.int64, base=np.int64, size=np.int64, offset=np.int64, values=(np.int64, MAX_VALUES)
)
"""One call. The three numbers place its dynamic tensor."""
RECORD_WORDS = RECORD.itemsize // 8
RING = record(
    written=np.int64,
    read=np.int64,
    answer=np.int64,
    records=(np.int64, (RING_RECORDS, RECORD_WORDS)),
)
