"""What a core knows about itself, and the scalar unit's own instructions."""

from __future__ import annotations

import enum
from typing import Any

from ascdsl.language.builder import emit, emit_result, fail
from ascdsl.language.context import current
from ascdsl.language.scalars import Int, Scalar
from ascdsl.language.tensors import GlobalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.scalar_unit import FlushCache, GetSystemCycle, InitSocState
from ascdsl_isa.instructions.vector.saturation import SetCtrlSpr
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.program.scalar import Special, Type


def _special(register: Special) -> Scalar:
    current()  # refuses a call on the host
    return Scalar(register)


def get_block_idx() -> Scalar:
    """This core's index among cores of its kind.

    If each block has two vector cores, their indices go up to twice the number of blocks.
    """
    return _special(Special.BLOCK_IDX)


def get_block_num() -> Scalar:
    """The number of blocks in the launch."""
    return _special(Special.BLOCK_NUM)


def get_sub_block_idx() -> Scalar:
    """Which of its block's vector cores this is; 0 on a cube core."""
    return _special(Special.SUB_BLOCK_IDX)


def get_sub_block_num() -> Scalar:
    """How many cores of this kind its block has."""
    return _special(Special.SUB_BLOCK_NUM)


get_task_ratio = get_sub_block_num


def _is_unit(unit: Unit, register: Special) -> Any:
    return _special(register) if current().unit is None else current().unit is unit


def ascend_is_aic() -> Any:
    """Whether this is a cube core."""
    return _is_unit(Unit.AIC, Special.IS_AIC)


def ascend_is_aiv() -> Any:
    """Whether this is a vector core."""
    return _is_unit(Unit.AIV, Special.IS_AIV)


def get_data_block_size_in_bytes() -> int:
    """The size of a data block, which is 32 bytes."""
    return BLOCK_BYTES


def get_system_cycle() -> Scalar:
    """The modelled system counter. Reading it does not wait for the pipes."""
    return emit_result(GetSystemCycle, Type.INT)


def init_soc_state() -> None:
    """Resets the settings that the previous kernel may have left on this core."""
    emit(InitSocState)


def set_ctrl_spr(start_bit: int, end_bit: int, value: Int) -> None:
    """Sets bits of dav-3510's register CTRL. With bit 60 off, a cast uses its trait's sat_mode."""
    emit(SetCtrlSpr, start_bit=start_bit, end_bit=end_bit, value=value)


def trap() -> None:
    """Stops the launch."""
    fail(Kind.RANGE, "the kernel called trap()")


class CacheLine(enum.IntEnum):
    """Whether `data_cache_clean_and_invalid` flushes one line or the whole cache."""

    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class DcciDst(enum.IntEnum):
    """The memory whose cached data `data_cache_clean_and_invalid` flushes. OUT is GM."""

    CACHELINE_ALL = 0
    CACHELINE_UB = 1
    CACHELINE_OUT = 2
    CACHELINE_ATOMIC = 3


def data_cache_clean_and_invalid(
    entire_type: CacheLine,
    dcci_dst: DcciDst | GlobalTensor = DcciDst.CACHELINE_OUT,
    dst: GlobalTensor | None = None,
) -> None:
    """Writes back and invalidates the scalar cache's 64-byte line at `dst`, or the entire cache."""
    if isinstance(dcci_dst, GlobalTensor):
        dst = dcci_dst
    elif dcci_dst not in (DcciDst.CACHELINE_ALL, DcciDst.CACHELINE_OUT):
        raise Fault(Kind.TYPE, f"{DcciDst(dcci_dst).name} is not modelled; use CACHELINE_OUT")
    emit(FlushCache, dst=dst, entire=entire_type == CacheLine.ENTIRE_DATA_CACHE)
