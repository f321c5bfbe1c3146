"""The ways in which an instruction can wait for others, or release them."""

from __future__ import annotations

from typing import TypeAlias

import attrs

from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.machine.core import Pipe

EVENT_IDS = 8
PRIVATE_ID = EVENT_IDS
"""That of a flag inside a vendor's call, which asks TPipe for a free id and so meets no other."""
CROSS_CORE_IDS = 16
CROSS_CORE_COUNTER_LIMIT = 15
UNIT_FLAG_BYTES = 512
SELF_ORDERING_FRACTALS = 10
"""The chip orders Mmads on one accumulator only if it has at least this many fractals."""


@attrs.frozen
class Flag:
    """A set or a wait. The n-th wait on a flag passes once its n-th set has fired."""

    source: Pipe
    destination: Pipe
    id: int
    wait: bool

    def __str__(self) -> str:
        which = "inside a call" if self.id == PRIVATE_ID else f"id {self.id}"
        return f"{self.source.name}_{self.destination.name} {which}"


@attrs.frozen
class Fence:
    """Later work on the instruction's pipe starts after its earlier work has finished."""


@attrs.frozen
class Drain:
    """The scalar unit waits until every pipe of its core is idle."""

    ends_block: bool = False


@attrs.frozen
class CrossCore:
    """A set or a wait on a counter. Modes 0 to 2 share their ids; mode 4 has its own."""

    mode: int
    id: int
    wait: bool


@attrs.frozen
class Mutex:
    """A lock waits for the unlock that precedes it in program order."""

    id: int
    lock: bool


@attrs.frozen
class UnitFlag:
    """Waits until each 512-byte block of L0C in `blocks` is full, or empty; may then flip it."""

    blocks: Region
    needs_full: bool
    flips: bool


@attrs.frozen
class Flush:
    """Writes the scalar cache back to GM: the line at the dynamic address, or every line."""

    everything: bool


Sync: TypeAlias = Flag | Fence | Drain | CrossCore | Mutex | UnitFlag | Flush
