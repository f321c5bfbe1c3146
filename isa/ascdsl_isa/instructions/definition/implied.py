"""The flags and barriers that the vendor's header puts inside a call."""

from __future__ import annotations

import attrs

from ascdsl_isa.machine.core import Pipe


@attrs.frozen
class Implied:
    """What a call issues before and after its work.

    Each item is a flag that is set and at once waited for, or a barrier if its pipes are the same.
    A barrier in `before` must not depend on numbers: insert_sync counts on it at compile time.
    """

    before: tuple[tuple[Pipe, Pipe], ...] = ()
    after: tuple[tuple[Pipe, Pipe], ...] = ()


V_BARRIER, FIX_BARRIER = (Pipe.V, Pipe.V), (Pipe.FIX, Pipe.FIX)
V_S, S_V, S_MTE3, V_MTE3 = (
    (Pipe.V, Pipe.S),
    (Pipe.S, Pipe.V),
    (Pipe.S, Pipe.MTE3),
    (Pipe.V, Pipe.MTE3),
)
