"""Scalar accesses to GM that pass the scalar cache by, and the barrier that orders them."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import ClassVar

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import require_dtype
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import constant, destination, source, value
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Step, Touch
from ascdsl_isa.instructions.scalar_unit import GetValue, OnScalarUnit, ScalarAccess, SetValue
from ascdsl_isa.machine import dtypes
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


class Update(enum.IntEnum):
    ADD, MAX, MIN, EXCH, CAS = range(1, 6)


@shared_operands
class ScalarAtomic(Uncached, GetValue):
    """Reads one word of GM into a register and changes it, with no other access between."""

    src: Tensor = destination(Space.GM, also_read=True)
    scalar: None = value()
    update: ClassVar[Update]

    def check_form(self, target: Target) -> None:
        allowed = [dtypes.uint32, dtypes.uint64]
        if self.update < Update.EXCH:
            allowed += [dtypes.int32, dtypes.int64, dtypes.float32]
        require_dtype(self, self.src, allowed, "for this operation")

    def steps(self, target: Target) -> Iterable[Step]:
        yield Touch(reads=(self.src.elements(1),), writes=(self.src.elements(1),), atomic=True)


@instruction("atomic_add", "AtomicAdd<src.dtype>(&src, scalar)", archs=(3510,))
class AtomicAdd(ScalarAtomic):
    """Adds to a word of GM, and gives its old value."""

    update = Update.ADD


@instruction("atomic_max", "AtomicMax<src.dtype>(&src, scalar)", archs=(3510,))
class AtomicMax(ScalarAtomic):
    """Raises a word of GM to at least `scalar`, and gives its old value."""

    update = Update.MAX


@instruction("atomic_min", "AtomicMin<src.dtype>(&src, scalar)", archs=(3510,))
class AtomicMin(ScalarAtomic):
    """Lowers a word of GM to at most `scalar`, and gives its old value."""

    update = Update.MIN


@instruction("atomic_exch", "AtomicExch<src.dtype>(&src, scalar)", archs=(3510,))
class AtomicExch(ScalarAtomic):
    """Replaces a word of GM, and gives its old value."""

    update = Update.EXCH


@instruction("atomic_cas", "AtomicCas<src.dtype>(&src, expected, scalar)", archs=(3510,))
class AtomicCas(ScalarAtomic):
    """Replaces a word of GM if it holds `expected`, and gives its old value."""

    expected: None = value()
    update = Update.CAS


@instruction("data_sync_barrier", "DataSyncBarrier<memory>()")
class DataSyncBarrier(OnScalarUnit):
    """Waits for earlier scalar accesses. The model carries those out in order anyway."""

    memory: MemDsbT = constant(MemDsbT)
