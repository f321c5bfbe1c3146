"""Traits, which are fixed at compile time, and the params that an atom takes at run time."""

from __future__ import annotations

import enum

import attrs

from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int


class RoundMode(enum.Enum):
    """How a quantised result is rounded. The chip's other mode is for hifloat8 only."""

    DEFAULT = 0


class DualDstMode(enum.IntEnum):
    """Whether a result goes to one vector core, or half of its rows or columns to each."""

    DUAL_DST_DISABLE = 0
    DUAL_DST_SPLIT_M = 1
    DUAL_DST_SPLIT_N = 2


class MmadType(enum.Enum):
    """MX multiplies by the scales that were copied beside the operands."""

    NORMAL = 0
    MX = 1


@attrs.frozen
class CopyTrait:
    """The trait of a path that has no options."""


@attrs.frozen
class CopyL0C2GMTrait:
    """What happens to results on their way to GM."""

    round_mode: RoundMode = RoundMode.DEFAULT
    enable_relu: bool = False
    enable_channel_split: bool = False


@attrs.frozen
class CopyL0C2UBTrait(CopyL0C2GMTrait):
    """What happens to results on their way to UB."""

    dual_dst_ctl: DualDstMode = DualDstMode.DUAL_DST_DISABLE


@attrs.frozen
class MmadTrait:
    """The form of a multiply. The first two fields are for older code, and have no effect."""

    fm_offset: int = 0
    k_direction_align: bool = False
    cmatrix_source: bool = False
    disable_gemv: bool = True
    mmad_type: MmadType = MmadType.NORMAL


@params
class FixpipeParams:
    """The run-time part of a copy out of L0C."""

    unit_flag: Int = 0
    """0 off; 2 on, and leaves the blocks full; 3 on, and hands them back to Mmad."""
    sub_block_id: Int = 0
    """To UB without a split: the vector core, 0 or 1."""


@params
class MmadParams:
    """The run-time part of a multiply."""

    m: Int = 0
    """Rows of the left operand, 0 to 4095."""
    n: Int = 0
    """Columns of the right operand, 0 to 4095."""
    k: Int = 0
    """Elements in each sum, 0 to 4095."""
    unit_flag: Int = 0
    """0 off; 2 on, with more to add; 3 on, and hands the result to the copy out of L0C."""
    cmatrix_init_val: Bool = False
    """Without a bias: True starts from zero, and False adds to what L0C holds."""
