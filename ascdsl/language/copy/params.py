"""The structs that describe copies. A gap runs from an end to a start, a pitch between starts."""

from __future__ import annotations

from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int, Number
from ascdsl_isa.machine.dtypes import DType

__all__ = [
    "DataCopyExtParams",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "Dn2NzParams",
    "Nd2NzParams",
    "Nz2NdParamsFull",
]


@params
class DataCopyParams:
    """Bursts for `data_copy`. In `data_copy_pad`, the units are those of DataCopyExtParams."""

    block_count: Int = 1
    """Bursts, 0 to 4095."""
    block_len: Int = 0
    """Length of a burst in 32 bytes, 0 to 65535. To the bias table of dav-2201 the unit is 64
    bytes, and to the Fixpipe buffer 128."""
    src_stride: Int = 0
    """Gap between bursts in the source, in 32 bytes, 0 to 65535."""
    dst_stride: Int = 0
    """Gap between bursts in the destination, in the unit of `block_len`, 0 to 65535."""


@params
class DataCopyExtParams:
    """Bursts of any length, for `data_copy_pad`."""

    block_count: Int = 1
    """Bursts, 0 to 4095."""
    block_len: Int = 0
    """Length of a burst in bytes, 0 to 2097151, and a whole number of elements."""
    src_stride: Int = 0
    """Gap between bursts in the source: bytes in GM, 32 bytes in UB. 0 to 2**32 - 1; on dav-3510,
    -block_len to 2**40 - 1 in GM and 0 to 65535 in UB."""
    dst_stride: Int = 0
    """Gap between bursts in the destination, with the units and ranges of `src_stride`."""
    rsv: Int = 0
    """Reserved; leave it 0."""


@params
class DataCopyPadExtParams:
    """What `data_copy_pad` writes beside each burst. It goes with DataCopyExtParams."""

    dtype: DType | None = None
    """The tensors' element type. If it is given, it must be theirs."""
    is_pad: Bool = False
    """True pads with `padding_value`. False pads with `set_pad_value`'s, or with garbage."""
    left_padding: Int = 0
    """Elements before each burst, 0 to 32 bytes' worth."""
    right_padding: Int = 0
    """Elements after each burst, 0 to 32 bytes' worth."""
    padding_value: Number = 0
    """Any value of the element type; only 0 for a 64-bit one."""


@params
class DataCopyPadParams:
    """What `data_copy_pad` writes beside each burst. It goes with DataCopyParams."""

    is_pad: Bool = False
    """True pads with `padding_value`. False pads with `set_pad_value`'s, or with garbage."""
    left_padding: Int = 0
    """Elements before each burst, 0 to 32 bytes' worth."""
    right_padding: Int = 0
    """Elements after each burst, 0 to 32 bytes' worth."""
    padding_value: Int = 0
    """The element's bit pattern, such as 0x3C00 for a half of 1.0; only 0 for a 64-bit one."""


@params
class Nd2NzParams:
    """Row-major matrices that become Nz. For 4-bit data, an element here is a byte."""

    nd_num: Int = 1
    """Matrices, 0 to 4095."""
    n_value: Int = 0
    """Rows of a matrix, 0 to 16384."""
    d_value: Int = 0
    """Columns of a matrix, in elements, 0 to 65535."""
    src_nd_matrix_stride: Int = 0
    """Pitch of the source's matrices, in elements, 0 to 65535."""
    src_d_value: Int = 0
    """Pitch of the source's rows, in elements, 1 to 65535."""
    dst_nz_c0_stride: Int = 0
    """Pitch of the destination's 32-byte columns, in 32 bytes, 1 to 16384: its padded height."""
    dst_nz_n_stride: Int = 1
    """Pitch of the destination's rows, in 32 bytes, 1 to 16384."""
    dst_nz_matrix_stride: Int = 0
    """Pitch of the destination's matrices, in elements, 0 to 65535."""


@params
class Dn2NzParams:
    """Column-major matrices that become Nz, on dav-3510."""

    dn_num: Int = 1
    """Matrices, 0 to 4095."""
    n_value: Int = 0
    """Rows of a matrix, which is the length of a stored line, in elements, 0 to 16384."""
    d_value: Int = 0
    """Columns of a matrix, which is the number of stored lines, 0 to 2**21 - 1."""
    src_dn_matrix_stride: Int = 0
    """Pitch of the source's matrices, in elements, 0 to 2**40 - 1."""
    src_d_value: Int = 0
    """Pitch of the stored lines, in elements, 1 to 2**40 - 1."""
    dst_nz_c0_stride: Int = 0
    """Pitch of the destination's 32-byte columns, in 32 bytes, 1 to 16384: its padded height."""
    dst_nz_n_stride: Int = 1
    """Pitch of the destination's rows, in 32 bytes, 1 to 16384."""
    dst_nz_matrix_stride: Int = 0
    """Pitch of the destination's matrices, in elements, 0 to 2**32 - 1."""


@params
class Nz2NdParamsFull:
    """Nz matrices in UB, in columns 16 elements wide, that become row-major in GM."""

    nd_num: Int = 1
    """Matrices, 0 to 4095."""
    n_value: Int = 0
    """Rows of a matrix, 1 to 8192."""
    d_value: Int = 0
    """Columns of a matrix, in elements: a multiple of 16, up to 8192."""
    src_nd_matrix_stride: Int = 1
    """Pitch of the source's matrices, in 256 elements, 1 to 512."""
    src_n_stride: Int = 0
    """Pitch of the source's 16-element columns, in 16 elements, 0 to 4096."""
    dst_d_stride: Int = 0
    """Pitch of the destination's rows, in elements, 1 to 65535."""
    dst_nd_matrix_stride: Int = 1
    """Pitch of the destination's matrices, in elements, 1 to 65535."""
