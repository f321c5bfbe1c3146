"""Finds out whether two cores that store to the same bytes store the same values.

The later store in the Stream is executed alone. If it leaves the shared bytes as they were, then
either order of the two stores gives the same result.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ascdsl_backends.interpreter.check.loops.records import AccessLog, Overlap
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_isa.machine.core import Space


def execute_and_compare(
    launch: Launch, log: AccessLog, batch: Batch, done: int, execute: Callable[[Batch], None]
) -> None:
    """Executes a walked batch from row `done` on, and marks the findings whose values differ."""
    overlaps, differs = log.overlaps[: log.head[0].overlaps], log.findings["differs"]
    while len(overlaps):
        row = overlaps[0].row
        count = int(np.searchsorted(overlaps["row"], row, side="right"))
        own, overlaps = overlaps[:count], overlaps[count:]
        execute(batch.part(done, row))
        before = _contents(launch, batch.rows[row].core, own)
        execute(batch.part(row, done := row + 1))
        after = _contents(launch, batch.rows[row].core, own)
        if before != after:
            differs[
                own["finding"][[old != new for old, new in zip(before, after, strict=True)]]
            ] = 1
            overlaps = overlaps[~differs[overlaps["finding"]]]
    execute(batch.part(done, len(batch.rows)))


def _contents(launch: Launch, core: int, overlaps: Array[Overlap]) -> list[bytes]:
    memory, found = launch.memory, []
    for space, sub_block, low, high in overlaps[["space", "sub_block", "low", "high"]].tolist():
        if space == Space.GM:
            index, start = memory.buffer_at(low)
            data = memory.gm[index].data
        else:
            data, start = memory.local, memory.offsets[core, space, sub_block] + low
        found.append(data[start : start + high - low].tobytes())
    return found
