"""The structs that describe how results leave L0C."""

from __future__ import annotations

import attrs

from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int
from ascdsl_isa.instructions.cube.quantisation import QuantModes

__all__ = [
    "DataCopyCO12DstParams",
    "FixpipeParamsArch3510",
    "FixpipeParamsV220",
    "Nz2DnParams",
    "Nz2NdParams",
]


@params
class FixpipeParamsV220:
    """Row-major or Nz output, on both chips. It starts with the columns, not the rows."""

    n_size: Int = 0
    """Columns, 0 to 4095. For Nz output a multiple of 16, or of 8 with channel split."""
    m_size: Int = 0
    """Rows, 0 to 8192 for row-major output and 0 to 65535 for Nz."""
    src_stride: Int = 0
    """Pitch of L0C's 16-element columns, in rows, 0 to 65535: the Mmad's m rounded up to 16."""
    dst_stride: Int = 0
    """1 to 2**32 - 1. Row-major: the rows' pitch in elements. Nz: the columns' in 32 bytes."""
    quant_pre: QuantModes = QuantModes.NoQuant
    """The conversion, which is never deduced: float32 to half needs F322F16."""
    deq_scalar: Int = 0
    """For a scaled mode, 64 bits: 13-31 a float32 scale, 37-45 an offset, 46 signed output."""
    nd_num: Int = 1
    """Matrices, for row-major output, 0 to 65535."""
    src_nd_stride: Int = 0
    """Pitch of the matrices in L0C: 0 to 512 KB on dav-2201, 0 to 65535 x 64 B on dav-3510."""
    dst_nd_stride: Int = 0
    """Pitch of the matrices in the destination, in elements, 0 to 65535."""
    relu_en: Bool = False
    """True turns negative sums into zero, before any offset."""
    unit_flag: Int = 0
    """0 off; 2 on, and leaves the blocks full; 3 on, and hands them back to Mmad."""
    is_channel_split: Bool = False
    """True writes float32 Nz to GM in columns of 8 elements, not 16."""


@params
class Nz2NdParams:
    """Several row-major results in one Fixpipe of dav-3510."""

    nd_num: Int = 1
    """Matrices, 0 to 65535."""
    src_nd_stride: Int = 0
    """Their pitch in L0C, in 64 bytes, 0 to 65535."""
    dst_nd_stride: Int = 0
    """Their pitch in the destination, in elements, 0 to 2**32 - 1."""


@params
class Nz2DnParams:
    """Several column-major results in one Fixpipe of dav-3510."""

    dn_num: Int = 1
    """Matrices, 0 to 65535."""
    src_nz_matrix_stride: Int = 0
    """Their pitch in L0C, in 64 bytes, 0 to 65535."""
    dst_dn_matrix_stride: Int = 0
    """Their pitch in the destination, in elements, 0 to 2**32 - 1."""
    src_nz_c0_stride: Int = 1
    """Pitch of the rows in L0C, in 64 bytes, 1 to 65535."""


@params
class FixpipeParamsArch3510:
    """Row-major, column-major or Nz output to GM, L1 or UB, on dav-3510."""

    n_size: Int = 0
    """Columns, 0 to 4095. For Nz output a multiple of 16, or of 8 with channel split."""
    m_size: Int = 0
    """Rows, 0 to 65535."""
    src_stride: Int = 0
    """Pitch of L0C's 16-element columns, in rows, 0 to 65535: the Mmad's m rounded up to 16."""
    dst_stride: Int = 0
    """Pitch of the stored lines, or of Nz's columns of blocks, in elements, 1 to 2**32 - 1."""
    quant_pre: QuantModes = QuantModes.NoQuant
    """The conversion, which is never deduced: float32 to half needs F322F16."""
    deq_scalar: Int = 0
    """For a scaled mode, 64 bits: 13-31 a float32 scale, 37-45 an offset, 46 signed output."""
    relu_en: Bool = False
    """True turns negative sums into zero, before any offset."""
    unit_flag: Int = 0
    """0 off; 2 on, and leaves the blocks full; 3 on, and hands them back to Mmad."""
    dual_dst_ctl: Int = 0
    """To UB: 0 sends all to one vector core, 1 half of the rows to each, 2 half of the columns."""
    sub_block_id: Int = 0
    """To UB with `dual_dst_ctl` 0: the vector core, 0 or 1."""
    params: Nz2NdParams | Nz2DnParams = attrs.field(factory=Nz2NdParams)
    """More than one matrix: Nz2NdParams for row-major output, Nz2DnParams for column-major."""
    is_channel_split: Bool = False
    """True writes float32 Nz to GM in columns of 8 elements, not 16."""


@params
class DataCopyCO12DstParams:
    """`data_copy` out of L0C. Scales and the matrix count come from earlier setters."""

    n_size: Int = 0
    """Columns, 0 to 4095. For Nz output a multiple of 16, or of 8 with channel split."""
    m_size: Int = 0
    """Rows, 0 to 65535."""
    dst_stride: Int = 0
    """1 to 2**32 - 1. Row-major: the rows' pitch in elements. Nz: the columns' in 32 bytes."""
    src_stride: Int = 0
    """Pitch of L0C's 16-element columns, in rows, 0 to 65535: the Mmad's m rounded up to 16."""
    quant_pre: QuantModes = QuantModes.NoQuant
    """The conversion, which is never deduced: float32 to half needs F322F16."""
    relu_pre: Int = 0
    """0, or 1 to turn negative sums into zero."""
    channel_split: Bool = False
    """True writes float32 Nz to GM in columns of 8 elements, not 16."""
    nz2nd_en: Bool = False
    """True writes row-major, after `set_fixpipe_nz2nd_flag`. False writes Nz."""
    unit_flag: Int = 0
    """0 off; 2 on, and leaves the blocks full; 3 on, and hands them back to Mmad."""
