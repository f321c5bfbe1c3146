"""Lets the checker and the executor catch up inside a batch, for a scalar access that needs them.

They are called by address, so the scalar units need not return to Python. Each keeps its own
place in the batch. If one of them stops early, Python takes over from there.
"""

from __future__ import annotations

from ascdsl_backends.interpreter.native.compiler import inlined
from ascdsl_backends.interpreter.native.intrinsics import call_with_two
from ascdsl_backends.interpreter.stream.records import Core, Head


@inlined
def is_early(head: Head, core: Core, worked_in: int) -> bool:
    """Only work released before the access counts, so busy neighbours cannot starve it."""
    if not core.access_after and worked_in == head.stretch:
        core.access_after = head.stretch
    early = bool(core.access_after == head.stretch)
    head.awaited |= early
    return early


@inlined
def catch_up(head: Head) -> bool:
    """Ends the present stretch. Returns False if Python has to finish the work on its rows."""
    head.stretch += 1
    head.awaited, head.caught_up = False, head.rows
    for index in range(head.following):
        follower = head.followers[index]
        if not call_with_two(follower.function, follower.argument, head.rows):
            return False
    return head.following > 0
