"""The structs that describe how results leave L0C."""

from __future__ import annotations

import attrs

from ascdsl_isa.instructions.copy.rules import U12, U16, U32
from ascdsl_isa.instructions.cube.quantisation import QuantModes
from ascdsl_isa.instructions.definition.operands import bits, choice, number, switch
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Params,
    member,
    python_only,
    struct,
)

__all__ = [
    "DataCopyCO12DstParams",
    "FixpipeParamsArch3510",
    "FixpipeParamsV220",
    "Nz2DnParams",
    "Nz2NdParams",
]

_SRC_STRIDE = number(0, U16, "rows")
_DST_STRIDE = number(1, U32, "elements, or 32 bytes for Nz in the older structs")
_QUANT_PRE = choice(QuantModes, default=QuantModes.NoQuant)
_UNIT_FLAG = number(0, 3, "0 off, 2 keep, 3 hand over", default=0)
_V220 = (
    "n_size m_size src_stride dst_stride relu_en quant_pre deq_scalar nd_num src_nd_stride "
    "dst_nd_stride unit_flag"
)


@struct()
class _Size(Params):
    n_size: Int = number(0, U12, "columns")
    """For Nz output a multiple of 16, or of 8 with channel split."""
    m_size: Int = number(0, U16, "rows")


@struct()
class _Conversion(_Size):
    src_stride: Int = _SRC_STRIDE
    """Pitch of L0C's 16-element columns: the Mmad's m rounded up to 16."""
    dst_stride: Int = _DST_STRIDE
    """Pitch of the stored lines, or of Nz's columns of blocks."""
    quant_pre: QuantModes = _QUANT_PRE
    """The conversion, which is never deduced: float32 to half needs F322F16."""
    deq_scalar: Int = bits(default=0)
    """For a scaled mode: bits 13-31 a float32 scale, 37-45 an offset, 46 signed output."""


@struct("n_size m_size src_stride dst_stride relu_en", _V220, f"{_V220} is_channel_split")
class FixpipeParamsV220(_Conversion):
    """Row-major or Nz output, on both chips. It starts with the columns, not the rows.

    For Nz output, `dst_stride` counts 32 bytes. Row-major output has at most 8192 rows.
    """

    nd_num: Int = number(0, U16, "matrices", default=1)
    src_nd_stride: Int = number(0, U16, "1024 bytes on dav-2201, 64 on dav-3510", default=0)
    """Pitch of the matrices in L0C. On dav-2201 it is at most 512."""
    dst_nd_stride: Int = number(0, U16, "elements", default=0)
    relu_en: Bool = switch()
    """True turns negative sums into zero, before any offset."""
    unit_flag: Int = _UNIT_FLAG
    """2 leaves the blocks full, and 3 hands them back to Mmad."""
    is_channel_split: Bool = switch()
    """True writes float32 Nz to GM in columns of 8 elements, not 16."""


@struct()
class Nz2NdParams(Params):
    """Several row-major results in one Fixpipe of dav-3510, and their pitches."""

    nd_num: Int = number(0, U16, "matrices", default=1)
    src_nd_stride: Int = number(0, U16, "64 bytes", default=0)
    dst_nd_stride: Int = number(0, U32, "elements", default=0)


@struct()
class Nz2DnParams(Params):
    """Several column-major results in one Fixpipe of dav-3510, and their pitches."""

    dn_num: Int = number(0, U16, "matrices", default=1)
    src_nz_matrix_stride: Int = number(0, U16, "64 bytes", default=0)
    dst_dn_matrix_stride: Int = number(0, U32, "elements", default=0)
    src_nz_c0_stride: Int = member(number(1, U16, "64 bytes", default=1), cpp=0)
    """Pitch of the rows in L0C."""


@struct(4, template="CO2Layout layout = CO2Layout::ROW_MAJOR")
class FixpipeParamsArch3510(_Conversion):
    """Row-major, column-major or Nz output to GM, L1 or UB, on dav-3510.

    `dst_stride` counts elements. The fields that FixpipeParamsV220 also has mean the same.
    """

    relu_en: Bool = switch()
    unit_flag: Int = _UNIT_FLAG
    dual_dst_ctl: Int = number(0, 2, "0 one core, 1 split rows, 2 split columns", default=0)
    """To UB: whether one vector core gets everything, or each gets half."""
    sub_block_id: Int = number(0, 1, "vector core", default=0)
    params: Nz2NdParams | Nz2DnParams = python_only(attrs.Factory(Nz2NdParams))
    """More than one matrix: Nz2NdParams for row-major output, Nz2DnParams for column-major."""
    is_channel_split: Bool = switch()


@struct(8, cpp_only="sid clip_relu_pre elt_wise_op")
class DataCopyCO12DstParams(_Size):
    """`data_copy` out of L0C. Earlier calls set the scales and the matrix count.

    The fields that FixpipeParamsV220 also has mean the same.
    """

    dst_stride: Int = _DST_STRIDE
    src_stride: Int = _SRC_STRIDE
    quant_pre: QuantModes = _QUANT_PRE
    relu_pre: Int = number(0, 1, "1 is ReLU", default=0)
    channel_split: Bool = switch()
    nz2nd_en: Bool = switch()
    """True writes row-major, after `set_fixpipe_nz2nd_flag`. False writes Nz."""
    unit_flag: Int = _UNIT_FLAG
