"""Scalar accesses to GM that pass the core's cache by."""

from __future__ import annotations

from ascdsl.language.builder import emit, emit_result
from ascdsl.language.scalars import Int, Scalar
from ascdsl.language.tensors import GlobalAddress, GlobalTensor
from ascdsl_isa.instructions import uncached
from ascdsl_isa.instructions.uncached import MemDsbT
from ascdsl_isa.program.scalar import type_holding


def tensor_at(addr: GlobalAddress) -> GlobalTensor:
    tensor = GlobalTensor(name="addr")
    tensor.set_global_buffer(addr)
    return tensor


def read_gm_by_pass_dcache(addr: GlobalAddress) -> Scalar:
    """Reads an integer from GM itself, so it is never stale."""
    src = tensor_at(addr)
    return emit_result(uncached.ReadGmByPassDCache, type_holding(src.dtype), src=src)


def write_gm_by_pass_dcache(addr: GlobalAddress, value: Int) -> None:
    """Writes an integer to GM at once. Cores may write different words of one cache line."""
    emit(uncached.WriteGmByPassDCache, dst=tensor_at(addr), scalar=value)


def data_sync_barrier(arg0: MemDsbT) -> None:
    """Waits for this core's earlier scalar accesses to GM (DDR), to UB or to both."""
    emit(uncached.DataSyncBarrier, memory=arg0)
