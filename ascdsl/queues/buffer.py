"""Scratch memory."""

from __future__ import annotations

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require, suggested_name
from ascdsl.language.core import LocalTensor, TPosition
from ascdsl.language.scalars import Int
from ascdsl.language.tensors import checked_dtype
from ascdsl.queues.resources import Buffers, BufferSpace
from ascdsl.queues.routes import checked_position
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType


class TBuf(Buffers):
    """One buffer with no flags of its own, for values that stay on one pipe."""

    @ascendc("TBuf<pos>()")
    def __init__(self, pos: TPosition = TPosition.VECCALC) -> None:
        self.memory = BufferSpace(checked_position(pos), suggested_name("buffer"))

    @ascendc("Get<dtype>(len?)")
    def get(self, dtype: DType, len: Int | None = None) -> LocalTensor:
        """Returns the whole buffer as a tensor, or its first `len` elements."""
        if len is not None:
            return self.get_with_offset(len, 0, dtype)
        self.memory.require_assigned()
        return self.memory.tensor(checked_dtype(dtype), 0)

    @ascendc("AllocTensor<dtype>()", "DeQue<dtype>()")
    def alloc_tensor(self, dtype: DType) -> LocalTensor:
        """The same as `get`, for code that treats it as a queue of one buffer."""
        return self.get(dtype)

    @ascendc("FreeTensor<T=tensor>(tensor)", "EnQue<T=tensor>(tensor)")
    def free_tensor(self, tensor: LocalTensor) -> None:
        """There is no flag to set, so this only checks that the tensor is its own."""
        self.memory.offset_of(tensor, "free_tensor")

    @ascendc("GetWithOffset<dtype>(size, buf_offset)")
    def get_with_offset(self, size: Int, buf_offset: Int, dtype: DType) -> LocalTensor:
        """Returns a tensor of `size` elements that starts at byte `buf_offset`."""
        memory = self.memory
        memory.require_assigned()
        require(
            buf_offset % BLOCK_BYTES == 0,
            Kind.ALIGNMENT,
            f"buf_offset is {buf_offset}; make it a multiple of {BLOCK_BYTES} bytes",
        )
        require(
            (buf_offset >= 0)
            & (size * checked_dtype(dtype).bits <= (memory.size - buf_offset) * 8),
            Kind.BOUNDS,
            f"{size} {dtype} elements from byte {buf_offset} do not fit the {memory.size} bytes "
            f"of {memory.name}; give init_buffer a greater length",
        )
        return memory.tensor(dtype, buf_offset, size)
