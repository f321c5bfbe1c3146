"""The parameter structs of vector calls.

A stride runs from the start of one block or repeat to the start of the next, in 32-byte blocks.
"""

from __future__ import annotations

from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int
from ascdsl_isa.instructions.vector.transposes import TransposeType

__all__ = [
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CopyRepeatParams",
    "GatherMaskParams",
    "GatherRepeatParams",
    "TransDataTo5HDParams",
    "TransposeParamsExt",
    "UnaryRepeatParams",
]


@params
class UnaryRepeatParams:
    """Strides in 32-byte blocks: 0 to 65535 within a repeat, and 0 to 255 between repeats."""

    dst_blk_stride: Int = 1
    src_blk_stride: Int = 1
    dst_rep_stride: Int = 8
    src_rep_stride: Int = 8


@params
class BinaryRepeatParams:
    """Strides in 32-byte blocks, 0 to 255. A source stride of 0 reads the same data again."""

    dst_blk_stride: Int = 1
    src0_blk_stride: Int = 1
    src1_blk_stride: Int = 1
    dst_rep_stride: Int = 8
    src0_rep_stride: Int = 8
    src1_rep_stride: Int = 8


@params
class CopyRepeatParams:
    """The strides of `copy`."""

    dst_stride: Int = 0
    """32-byte blocks from one block of a repeat to the next, 1 to 65535."""
    src_stride: Int = 0
    """The same, 0 to 65535."""
    dst_repeat_size: Int = 0
    """32-byte blocks from one repeat to the next, 0 to 4095."""
    src_repeat_size: Int = 0
    """The same, 0 to 4095."""


@params
class BrcbRepeatParams:
    """Where `brcb` writes: strides in 32-byte blocks, up to 65535."""

    dst_blk_stride: Int = 1
    dst_rep_stride: Int = 8


@params
class GatherRepeatParams:
    """Where `gatherb` writes: strides in 32-byte blocks, 0 to 255."""

    dst_blk_stride: Int = 1
    dst_rep_stride: Int = 8


@params
class GatherMaskParams:
    """How `gather_mask` steps through its sources."""

    src0_block_stride: Int = 1
    """32-byte blocks, 0 to 255."""
    repeat_times: Int = 1
    """0 to 65535."""
    src0_repeat_stride: Int = 0
    """32-byte blocks, 0 to 65535."""
    src1_repeat_stride: Int = 0
    """32-byte blocks of the pattern, 0 to 255."""


@params
class TransDataTo5HDParams:
    """How `trans_data_to_5hd` repeats."""

    dst_high_half: Bool = False
    """For 8-bit elements, write the second half of each block."""
    src_high_half: Bool = False
    """For 8-bit elements, read the second half of each block."""
    repeat_times: Int = 1
    """0 to 255."""
    dst_rep_stride: Int = 0
    """32-byte blocks that each address advances per repeat, 0 to 65535."""
    src_rep_stride: Int = 0
    """The same, 0 to 65535."""


@params
class TransposeParamsExt:
    """The shape that the extended `transpose` converts, in elements."""

    n_size: Int = 0
    """0 to 65535."""
    c_size: Int = 0
    """0 to 4095."""
    h_size: Int = 0
    """h_size * w_size is at most 4095, and fills whole 32-byte blocks."""
    w_size: Int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16
