"""Setting an area of GM to one value."""

from __future__ import annotations

from ascdsl.adv.lanewise.control import on_vector_core, order, pieces
from ascdsl.adv.lanewise.operands import MAX_REPEATS
from ascdsl.adv.lanewise.scratch import begin
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.copy import DataCopyExtParams, data_copy_pad
from ascdsl.language.core import GlobalTensor, HardEvent, PipeID, pipe_barrier
from ascdsl.language.scalars import Int, Number, bitcast, describe, saved
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, uint8, uint16
from ascdsl_isa.machine.granules import REPEAT_BYTES


@ascendc("InitOutput<T=dst>(dst, size, value?)")
def init_output(dst: GlobalTensor, size: Int, value: Number = 0) -> None:
    """Sets `size` elements of GM, on pipe MTE3. A cube core skips it."""
    _fill("init_output", dst, size, value, MAX_REPEATS * BLOCK_BYTES)


@ascendc("Fill<T=dst>(dst, size, value)", "InitGlobalMemory<T=dst>(dst, size, value)")
def fill(dst: GlobalTensor, size: Int, value: Number) -> None:
    """Sets elements of GM, as `init_output` does. Later stores of this core wait for it."""
    _fill("fill", dst, size, value, MAX_REPEATS * REPEAT_BYTES)
    for _ in on_vector_core():
        pipe_barrier(PipeID.PIPE_MTE3)


init_global_memory = fill


def _fill(call: str, dst: GlobalTensor, size: Int, value: Number, most_bytes: int) -> None:
    if not isinstance(dst, GlobalTensor) or not 8 <= dst.dtype.bits <= 32:
        found = dst.dtype if isinstance(dst, GlobalTensor) else describe(dst)
        raise Fault(
            Kind.TYPE,
            f"{call}: dst must be a GlobalTensor whose elements have 8, 16 or 32 bits, but is "
            f"{found}; use reinterpret_cast",
        )
    dtype = dst.dtype
    for _ in on_vector_core():
        area = begin(call).claim(BLOCK_BYTES, most_bytes)
        tile, count = area.at(0, dtype), saved(area.size // dtype.sizeof(), "count")
        order(HardEvent.MTE3_V)  # an earlier call may still be reading the same scratch
        if dtype.bits == 8:
            vector.duplicate(area.at(0, uint16), bitcast(value, dtype, uint8) * 0x0101, count // 2)
        else:
            vector.duplicate(tile, value, count)
        order(HardEvent.V_MTE3)
        for start, length in pieces(size, count):
            data_copy_pad(dst[start], tile, DataCopyExtParams(1, length * dtype.sizeof(), 0, 0, 0))
