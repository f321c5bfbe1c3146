"""Scalar accesses to GM that pass the scalar cache by, and the barrier that orders them."""

from __future__ import annotations

import enum

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import constant, destination, source, value
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.scalar_unit import GetValue, OnScalarUnit, ScalarAccess, SetValue
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.target import Target


class MemDsbT(enum.IntEnum):
    """The memory whose scalar accesses a barrier waits for. DDR is GM."""

    ALL = 0
    DDR = 1
    UB = 2
    SEQ = 3


class Uncached(ScalarAccess):
    def check_form(self, target: Target) -> None:
        super().check_form(target)
        (tensor,) = self.tensors()
        if tensor.dtype.floating:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {tensor.name} holds {tensor.dtype}; reinterpret it as integers",
            )


@instruction("read_gm_by_pass_dcache", "ReadGmByPassDCache(&src)")
class ReadGmByPassDCache(Uncached, GetValue):
    """Reads one integer from GM itself, whatever the core has cached."""

    src: Tensor = source(Space.GM)


@instruction("write_gm_by_pass_dcache", "WriteGmByPassDCache(&dst, scalar)")
class WriteGmByPassDCache(Uncached, SetValue):
    """Writes one integer to GM at once, and leaves the rest of its cache line alone."""

    dst: Tensor = destination(Space.GM)
    scalar: None = value()


@instruction("data_sync_barrier", "DataSyncBarrier<memory>()")
class DataSyncBarrier(OnScalarUnit):
    """Waits for earlier scalar accesses. The model carries those out in order anyway."""

    memory: MemDsbT = constant(MemDsbT)
