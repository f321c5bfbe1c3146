"""One number for each row, applied to all its columns."""

from collections.abc import Callable

from ascdsl.language import vector
from ascdsl.language.core import LocalTensor, PipeID, pipe_barrier
from ascdsl.language.scalars import Int, ceildiv
from ascdsl.runtime import jit


@jit
def by_row(
    operation: Callable[..., None],
    dst: LocalTensor,
    src: LocalTensor,
    per_row: LocalTensor,
    rows: Int,
    columns: Int,
    pitch: Int | None = None,
    *,
    temp_buffer: LocalTensor,
) -> None:
    """dst[i, j] = operation(src[i, j], per_row[i])."""
    c0 = src.dtype.c0
    pitch = columns if pitch is None else pitch
    vector.brcb(temp_buffer, per_row, ceildiv(rows, 8), vector.BrcbRepeatParams())
    pipe_barrier(PipeID.PIPE_V)
    if rows * 8 * c0 >= columns and pitch // c0 < 256:
        strides = vector.BinaryRepeatParams(1, 1, 0, pitch // c0, pitch // c0, 1)
        for at in range(0, columns, 8 * c0):
            operation(dst[at:], src[at:], temp_buffer, min(columns - at, 8 * c0), rows, strides)
    else:
        same = vector.BinaryRepeatParams(src1_blk_stride=0, src1_rep_stride=0)
        vector.set_mask_count()
        for row in range(rows):
            operation(
                dst[row * pitch :], src[row * pitch :], temp_buffer[row * c0 :], columns, 1, same
            )
        vector.set_mask_norm()
        vector.reset_mask()
