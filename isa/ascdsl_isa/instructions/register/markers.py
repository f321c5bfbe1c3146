"""The barrier and the unrolling hint of a vector function."""

from __future__ import annotations

import enum

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import shared_operands
from ascdsl_isa.instructions.definition.operands import constant, number
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.target import Target


class MemType(enum.IntEnum):
    """A kind of access to UB from inside a vector function."""

    VEC_STORE = 0
    VEC_LOAD = 1
    SCALAR_STORE = 2
    SCALAR_LOAD = 3
    VEC_ALL = 4
    SCALAR_ALL = 5


class Marker(RegisterInstruction):
    """An instruction that computes nothing."""

    dtype = dtypes.uint32


@shared_operands
class LocalMemBar(Marker):
    rate = "barrier"

    earlier: MemType = constant(MemType)
    later: MemType = constant(MemType)

    def check_form(self, target: Target) -> None:
        sides = self.earlier, self.later
        if any(side.name.startswith("SCALAR") for side in sides):
            raise Fault(
                Kind.TYPE,
                "ascdsl does not model scalar access to UB inside a vector function, and so has "
                f"no barrier from {self.earlier.name} to {self.later.name}",
            )
        if sides.count(MemType.VEC_ALL) == 1 or sides.count(MemType.VEC_LOAD) == 2:
            raise Fault(
                Kind.TYPE,
                f"there is no barrier from {self.earlier.name} to {self.later.name}; one side "
                "must be VEC_STORE, or both VEC_ALL",
            )


@shared_operands
class Unroll(Marker):
    factor: int = number(1, 64, "iterations")


LOCAL_MEM_BAR = LocalMemBar.define(
    "local_mem_bar",
    "LocalMemBar<earlier, later>()",
    "Accesses of the later kind wait for those of the earlier kind.",
)
UNROLL = Unroll.define("unroll", "", "Asks for the next loop to be unrolled.")
