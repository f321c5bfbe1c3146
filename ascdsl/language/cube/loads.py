"""Loads into L0A and L0B, their sticky settings, and the fill of the cube's buffers."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import emit, require
from ascdsl.language.context import current
from ascdsl.language.dispatch import chosen, dtype_for, operands
from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int, Number, describe
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.cube import im2col, load_settings, loads, sparse
from ascdsl_isa.instructions.cube.im2col import IsResetLoad3dConfig, LoadData3DParamsV2
from ascdsl_isa.instructions.cube.load_settings import (
    LoadDataRepeatParam,
    LoadDataRepeatParamWithStride,
)
from ascdsl_isa.instructions.cube.loads import (
    InitConstValueParams,
    LoadData2DMxParams,
    LoadData2DParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParams,
    LoadData2dTransposeParamsV2,
)
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.machine.dtypes import DType

__all__ = [
    "FmatrixMode",
    "LoadData3DParamsV2Pro",
    "fill",
    "init_const_value",
    "load_data",
    "load_data_with_sparse",
    "load_data_with_stride",
    "load_data_with_transpose",
    "set_fmatrix",
    "set_load_data_boundary",
    "set_load_data_padding_value",
    "set_load_data_repeat",
    "set_load_data_repeat_with_stride",
]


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


_LOADS: dict[type, type[Instruction]] = {
    LoadData2DParams: loads.LoadData2D,
    LoadData2DParamsV2: loads.LoadData2DV2,
    LoadData3DParamsV2: im2col.LoadData3D,
    LoadData3DParamsV2Pro: im2col.LoadData3D,
}
_TRANSPOSES: dict[type, type[Instruction]] = {
    LoadData2dTransposeParams: loads.LoadDataWithTranspose,
    LoadData2dTransposeParamsV2: loads.LoadDataWithTransposeV2,
}
_PACKED = {
    "ext_config": (16, "k_extension m_extension k_start_pt m_start_pt"),
    "filter_config": (8, "stride_w stride_h filter_w filter_h dilation_filter_w dilation_filter_h"),
}


class FmatrixMode(enum.IntEnum):
    """Which operand's feature map `set_fmatrix` describes. One setting serves both."""

    FMATRIX_LEFT = 0


@ascendc("LoadData<T=dst>(dst, src: LocalTensor, params: LoadData3DParamsV2Pro)")
def load_data(
    dst: LocalTensor,
    src: LocalTensor | GlobalTensor,
    params: LoadData2DParams
    | LoadData2DParamsV2
    | LoadData3DParamsV2
    | LoadData3DParamsV2Pro
    | LocalTensor,
    load_data_params: LoadData2DParamsV2 | None = None,
    load_mx_data_params: LoadData2DMxParams | None = None,
    *,
    config: IsResetLoad3dConfig | None = None,
) -> None:
    """Moves fractals from L1 to L0A or L0B (MTE1), or from GM (MTE2).

    `load_data(dst, src, scales, window, mx_params)` moves MX data together with its scales.
    `config` lets a 3D load use the feature map and padding that are already set.
    """
    if isinstance(params, LocalTensor):
        window = operands("load_data", load_data_params, LoadData2DParamsV2)
        scales = operands("load_data", load_mx_data_params, LoadData2DMxParams)
        emit(loads.LoadDataMx, dst=dst, src=src, src_mx=params, **window, **scales)
        return
    if load_data_params is not None or load_mx_data_params is not None:
        raise Fault(Kind.TYPE, "load_data with two params objects needs the scales before them")
    load = chosen("load_data", params, _LOADS)
    emit(load, dst=dst, src=src, **_load_operands("load_data", params, config))


def _load_operands(name: str, params: object, config: IsResetLoad3dConfig | None) -> dict[str, Any]:
    for absent in ("f_matrix_ctrl", "en_small_k"):
        require(getattr(params, absent, 0) == 0, Kind.RANGE, f"{name}: {absent} must be False")
    if not isinstance(params, LoadData3DParamsV2Pro):
        fields = operands(name, params)
    else:
        unpacked = ("channel_size", "en_transpose", "filter_size_w", "filter_size_h")
        fields = {field: getattr(params, field) for field in unpacked}
        for packed, (width, names) in _PACKED.items():
            word = getattr(params, packed)
            for place, field in enumerate(names.split()):
                fields[field] = word >> place * width & (1 << width) - 1
        fields |= {"pad_list": (0, 0, 0, 0), "l1_h": 0, "l1_w": 0}
        config = IsResetLoad3dConfig(is_set_f_matrix=False, is_set_padding=False)
    if "pad_list" in fields:
        fields["pad_list"] = _pad_list(name, fields["pad_list"])
    return fields if config is None else {**fields, "config": config}


def _pad_list(name: str, pads: object) -> Sequence[Int]:
    if not isinstance(pads, list | tuple):
        raise Fault(Kind.TYPE, f"{name}: pad_list must be four numbers, but is {describe(pads)}")
    return pads


def load_data_with_stride(
    dst: LocalTensor,
    src: LocalTensor,
    params: LoadData3DParamsV2,
    *,
    config: IsResetLoad3dConfig | None = None,
) -> None:
    """dav-3510's own 3D load. Call `set_load_data_repeat_with_stride` first."""
    name = "load_data_with_stride"
    load = chosen(name, params, {LoadData3DParamsV2: im2col.LoadDataWithStride})
    emit(load, dst=dst, src=src, **_load_operands(name, params, config))


def load_data_with_transpose(
    dst: LocalTensor,
    src: LocalTensor,
    params: LoadData2dTransposeParams | LoadData2dTransposeParamsV2,
) -> None:
    """Transposes squares of fractals from L1 into L0B, or on dav-2201 also into L0A (MTE1)."""
    name = "load_data_with_transpose"
    emit(chosen(name, params, _TRANSPOSES), dst=dst, src=src, **operands(name, params))


def load_data_with_sparse(
    dst: LocalTensor, src: LocalTensor, idx: LocalTensor, load_data_param: LoadData2DParams
) -> None:
    """On dav-2201, loads int8 weights and their indices for `mmad_with_sparse` (MTE1).

    The fractals are consecutive, so only `start_index` and `repeat_times` are used. `idx` holds
    128 bytes for each fractal: 2 bits for each weight, with the first in the lowest bits.
    """
    fields = operands("load_data_with_sparse", load_data_param, LoadData2DParams)
    emit(sparse.LoadDataWithSparse, dst=dst, src=src, idx=idx, **fields)


def set_load_data_repeat(param: LoadDataRepeatParam) -> None:
    """Makes later 3D loads move several windows, which join into one matrix."""
    fields = operands("set_load_data_repeat", param, LoadDataRepeatParam)
    if param.dst_stride is None:
        emit(load_settings.SetLoadDataRepeat, **fields)
    else:
        emit(load_settings.SetLoadDataRepeatWithStride, **fields, dst_stride=param.dst_stride)


def set_load_data_repeat_with_stride(repeat_params: LoadDataRepeatParamWithStride) -> None:
    """On dav-3510, sets the repeats and the destination's pitch for later 3D loads."""
    name = "set_load_data_repeat_with_stride"
    fields = operands(name, repeat_params, LoadDataRepeatParamWithStride)
    emit(load_settings.SetLoadDataRepeatWithStride, **fields)


def set_fmatrix(
    l1_h: Int,
    l1_w: Int,
    pad_list: Sequence[Int] = (0, 0, 0, 0),
    fmatrix_mode: FmatrixMode = FmatrixMode.FMATRIX_LEFT,
) -> None:
    """Describes the feature map for 3D loads whose config has `is_set_f_matrix` off."""
    left = fmatrix_mode == FmatrixMode.FMATRIX_LEFT
    require(left, Kind.RANGE, "set_fmatrix: fmatrix_mode must be FMATRIX_LEFT")
    pads = _pad_list("set_fmatrix", pad_list)
    emit(load_settings.SetFmatrix, l1_h=l1_h, l1_w=l1_w, pad_list=pads)


def set_load_data_padding_value(pad_value: Number, *, dtype: DType | None = None) -> None:
    """Sets the padding for 3D loads whose config has `is_set_padding` off."""
    dtype = dtype_for(pad_value, dtype)
    emit(load_settings.SetLoadDataPaddingValue, pad_value=pad_value, dtype=dtype)


def set_load_data_boundary(boundary: Int) -> None:
    """On dav-2201, makes later 3D loads wrap around to the start of L1 at this byte address.

    0 means no boundary. It is the only value that dav-3510 accepts.
    """
    if current().target.arch == 2201:
        emit(load_settings.SetLoadDataBoundary, boundary=boundary)
    else:
        message = f"set_load_data_boundary: this chip has no boundary; give 0, not {boundary}"
        require(boundary == 0, Kind.RANGE, message)


def fill(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Sets blocks of L1 (MTE2), or on dav-2201 of L0A or L0B (MTE1), to one value."""
    fields = operands("fill", init_const_value_params, InitConstValueParams)
    emit(loads.FillBlocks, dst=dst, **fields)


init_const_value = fill
