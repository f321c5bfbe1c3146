"""The structs that describe loads into L0. A fractal is 16 rows of 32 bytes: 512 bytes."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int, Number

__all__ = [
    "InitConstValueParams",
    "LoadData2DMxParams",
    "LoadData2DParams",
    "LoadData2DParamsV2",
    "LoadData2dTransposeParams",
    "LoadData2dTransposeParamsV2",
    "LoadData3DParamsV2",
    "LoadData3DParamsV2Pro",
    "LoadDataRepeatParam",
    "LoadDataRepeatParamWithStride",
]


@params
class LoadData2DParams:
    """A row of fractals, each of which may be transposed in place."""

    start_index: Int = 0
    """The first fractal of the source, 0 to 65535."""
    repeat_times: Int = 1
    """Fractals to move, 0 to 255."""
    src_stride: Int = 0
    """Pitch in the source, in fractals, 0 to 65535."""
    sid: Int = 0
    """Reserved; leave it 0."""
    dst_gap: Int = 0
    """Gap in the destination, in fractals, 0 to 65535."""
    if_transpose: Bool = False
    """True transposes each fractal. Only for 16-bit types, and only from L1."""
    addr_mode: Int = 0
    """0, or from GM to L1 also 1, which steps backwards through the source."""


@params
class LoadData2DParamsV2:
    """A window of an Nz matrix, on dav-3510. M and K mean the stored rows and columns."""

    m_start_position: Int = 0
    """The window's first row, in 16 rows, 0 to 2**32 - 1."""
    k_start_position: Int = 0
    """The window's first column, in 32 bytes, 0 to 2**32 - 1."""
    m_step: Int = 0
    """Its height, in 16 rows, 0 to 255. To transpose, even for 8 bits and a multiple of 4 for 4."""
    k_step: Int = 0
    """Its width, in 32 bytes, 0 to 255. To transpose, even for 32-bit types."""
    src_stride: Int = 0
    """Pitch of the source's columns of fractals, in fractals, a signed 32-bit number."""
    dst_stride: Int = 0
    """Pitch of the destination's columns of fractals, in fractals, 0 to 65535."""
    if_transpose: Bool = False
    """True transposes the whole window. Only from L1."""
    sid: Int = 0
    """Reserved; leave it 0."""


@params
class LoadData2DMxParams:
    """The scales of an MX window. A block is 32 bytes: 16 rows by 64 elements of K."""

    x_start_position: Int = 0
    """The first row, in 16 rows, 0 to 65535."""
    y_start_position: Int = 0
    """The first block along K, 0 to 65535."""
    x_step: Int = 0
    """Height, in 16 rows, 0 to 255."""
    y_step: Int = 0
    """Blocks along K, 0 to 255."""
    src_stride: Int = 0
    """Pitch of the source's rows of blocks, in 32 bytes, 0 to 65535."""
    dst_stride: Int = 0
    """Pitch of the destination's rows of blocks, in 32 bytes, 0 to 65535."""


@params
class LoadData2dTransposeParams:
    """A row of squares. One is 1 fractal of 16-bit data, 2 of 8- or 32-bit, or 4 of 4-bit."""

    start_index: Int = 0
    """The first square of the source, 0 to 65535."""
    repeat_times: Int = 1
    """Squares to transpose, 0 to 255."""
    src_stride: Int = 0
    """Pitch in the source, in squares, 0 to 65535."""
    dst_gap: Int = 0
    """Gap between the first fractals of two results, in fractals, 0 to 65535."""
    dst_frac_gap: Int = 0
    """Gap between the fractals of one result, in fractals, 0 to 65535."""
    addr_mode: Int = 0
    """0, or 1 to step backwards through the source."""


@params
class LoadData2dTransposeParamsV2:
    """A row of squares whose fractals need not be neighbours, on dav-3510."""

    start_index: Int = 0
    """The first fractal of the source, 0 to 65535."""
    repeat_times: Int = 0
    """Squares to transpose, 0 to 255."""
    src_stride: Int = 0
    """Pitch in the source, in fractals, 0 to 65535."""
    dst_gap: Int = 0
    """Gap between the first fractals of two results, in fractals, 0 to 65535."""
    dst_frac_gap: Int = 0
    """Gap between the fractals of one result, in fractals, 0 to 65535."""
    src_frac_gap: Int = 0
    """Gap between the fractals of one square in the source, in fractals, 0 to 65535."""
    addr_mode: Int = 0
    """0, or 1 to step backwards through the source."""


@params
class LoadData3DParamsV2:
    """A window of the matrix that a filter unfolds an NC1HWC0 feature map to.

    With the default 1 x 1 filter the map is an Nz matrix of `l1_h * l1_w` rows.
    """

    pad_list: Sequence[Int] = attrs.field(factory=lambda: [0, 0, 0, 0])
    """Padding on the left, right, top and bottom, in pixels, each 0 to 255."""
    l1_h: Int = 1
    """The map's height, in pixels, 0 to 32767."""
    l1_w: Int = 1
    """The map's width, in pixels, 0 to 32767."""
    channel_size: Int = 1
    """Channels, 0 to 65535: whole 32-byte blocks, and perhaps 4, 8, 16 or 32 more."""
    k_extension: Int = 1
    """The window's columns, 0 to 65535: whole 32-byte blocks, unless it reaches the last."""
    m_extension: Int = 1
    """The window's rows, 0 to 65535: a multiple of 16, unless it reaches the last fractal."""
    k_start_pt: Int = 0
    """The window's first column, in elements, 0 to 65535, on a 32-byte boundary."""
    m_start_pt: Int = 0
    """The window's first row, 0 to 32767."""
    stride_w: Int = 1
    """The filter's step along the width, in pixels, 0 to 63."""
    stride_h: Int = 1
    """The filter's step along the height, in pixels, 0 to 63."""
    filter_w: Int = 1
    """The filter's width, in taps, 0 to 255."""
    filter_h: Int = 1
    """The filter's height, in taps, 0 to 255."""
    dilation_filter_w: Int = 1
    """Pitch of the taps along the width, in pixels, 0 to 255."""
    dilation_filter_h: Int = 1
    """Pitch of the taps along the height, in pixels, 0 to 255."""
    en_transpose: Bool = False
    """True transposes the window on its way to L0A. To L0B it is always transposed."""
    pad_value: Number = 0
    """What the padding holds: any value of the element type."""
    filter_size_w: Bool = False
    """True adds 256 to `filter_w`."""
    filter_size_h: Bool = False
    """True adds 256 to `filter_h`."""
    f_matrix_ctrl: Bool = False
    """Must be False: there is one feature map setting."""


@params
class LoadData3DParamsV2Pro:
    """A 3D load with packed fields. It uses the feature map and padding that are already set."""

    channel_size: Int = 0
    """Channels, 0 to 65535: whole 32-byte blocks, and perhaps 4, 8, 16 or 32 more."""
    en_transpose: Bool = False
    """True transposes the window on its way to L0A. To L0B it is always transposed."""
    en_small_k: Bool = False
    """Must be False: these chips have dropped it."""
    filter_size_w: Bool = False
    """True adds 256 to the filter's width."""
    filter_size_h: Bool = False
    """True adds 256 to the filter's height."""
    f_matrix_ctrl: Bool = False
    """Must be False: there is one feature map setting."""
    ext_config: Int = 0
    """16 bits each, from the lowest: k_extension, m_extension, k_start_pt, m_start_pt."""
    filter_config: Int = 0x010101010101
    """8 bits each, from the lowest: the stride, the filter and the dilation, each W then H."""


@params
class LoadDataRepeatParam:
    """How later 3D loads repeat their window."""

    repeat_time: Int = 1
    """Windows, 0 to 255."""
    repeat_stride: Int = 0
    """Their pitch, 0 to 65535: in 16 rows along M, or in 32 bytes along K."""
    repeat_mode: Int = 0
    """0 repeats along M, and 1 along K."""
    dst_stride: Int | None = None
    """On dav-3510, the pitch of the result's columns of fractals, in fractals, 0 to 65535."""


@params
class LoadDataRepeatParamWithStride:
    """How later 3D loads repeat their window and lay out their result, on dav-3510."""

    repeat_stride: Int = 0
    """Pitch of the windows, 0 to 65535: in 16 rows along M, or in 32 bytes along K."""
    repeat_time: Int = 1
    """Windows, 0 to 255."""
    repeat_mode: Int = 0
    """0 repeats along M, and 1 along K."""
    dst_stride: Int = 0
    """Pitch of the result's columns of fractals, in fractals, 1 to 65535."""


@params
class InitConstValueParams:
    """Blocks to fill. A block is 32 bytes in L1, and a fractal in L0A and L0B."""

    repeat_times: Int = 0
    """Runs of blocks, 0 to 32767."""
    block_num: Int = 0
    """Blocks in a run, 0 to 32767."""
    dst_gap: Int = 0
    """Gap between runs, in blocks, 0 to 32767."""
    init_value: Number = 0
    """Any value of the element type."""
