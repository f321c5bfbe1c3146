"""Where on the chip a tensor lies."""

from __future__ import annotations

import enum

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space


class Hardware(enum.IntEnum):
    """A physical buffer."""

    GM = 0
    UB = 1
    L1 = 2
    L0A = 3
    L0B = 4
    L0C = 5
    BIAS = 6
    FIXBUF = 7

    @property
    def space(self) -> Space:
        return Space[{"BIAS": "BT", "FIXBUF": "FB"}.get(self.name, self.name)]


class TPosition(enum.IntEnum):
    """A logical position. Positions on one buffer share its addresses."""

    GM = 0
    A1 = 1
    A2 = 2
    B1 = 3
    B2 = 4
    C1 = 5
    C2 = 6
    CO1 = 7
    CO2 = 8
    VECIN = 9
    VECOUT = 10
    VECCALC = 11
    MAX = 12
    """No position."""
    TSCM = 13
    C2PIPE2GM = 14

    @property
    def space(self) -> Space:
        for space, names in _POSITIONS.items():
            if self.name in names:
                return space
        raise Fault(Kind.TYPE, f"TPosition.{self.name} is not a place for a tensor")


_POSITIONS = {
    Space.GM: ("GM", "CO2"),
    Space.L1: ("A1", "B1", "C1", "TSCM"),
    Space.L0A: ("A2",),
    Space.L0B: ("B2",),
    Space.L0C: ("CO1",),
    Space.BT: ("C2",),
    Space.FB: ("C2PIPE2GM",),
    Space.UB: ("VECIN", "VECOUT", "VECCALC"),
}


class CacheMode(enum.IntEnum):
    """Whether accesses to a tensor in GM pass through L2."""

    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1
    CACHE_MODE_LAST = 2
    CACHE_MODE_PERSISTENT = 4


class CacheRwMode(enum.IntEnum):
    """The accesses that a cache hint applies to. Only RW is modelled."""

    READ = 1
    WRITE = 2
    RW = 3
