"""Copies between GM and the buffers, and the atomic mode of those that write GM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from ascdsl.language.builder import emit, get_target, shared
from ascdsl.language.copy.multidimensional import SliceInfo, copy_nd, copy_slices
from ascdsl.language.dispatch import chosen, dtype_for, only, operands
from ascdsl.language.places import TPosition
from ascdsl.language.scalars import Int, Number, describe, is_number
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy import atomics, copies, padded_copies, relayouts
from ascdsl_isa.instructions.copy.copies import DataCopyParams
from ascdsl_isa.instructions.copy.multidimensional import NdDmaConfig, NdDmaParams
from ascdsl_isa.instructions.copy.padded_copies import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    PaddingMode,
)
from ascdsl_isa.instructions.copy.relayouts import Dn2NzParams, Nd2NzParams, Nz2NdParamsFull
from ascdsl_isa.instructions.cube import staged
from ascdsl_isa.instructions.cube.fixpipe_params import DataCopyCO12DstParams
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType

__all__ = [
    "data_copy",
    "data_copy_l1_to_ub",
    "data_copy_pad",
    "disable_dma_atomic",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_pad_value",
]

Tensor: TypeAlias = LocalTensor | GlobalTensor
CopyParams: TypeAlias = (
    DataCopyParams
    | Nd2NzParams
    | Dn2NzParams
    | Nz2NdParamsFull
    | DataCopyCO12DstParams
    | NdDmaParams
)

_COPIES: dict[type, type[Instruction]] = {
    DataCopyParams: copies.DataCopyBlocks,
    Nd2NzParams: relayouts.DataCopyNd2Nz,
    Dn2NzParams: relayouts.DataCopyDn2Nz,
    Nz2NdParamsFull: relayouts.DataCopyNz2Nd,
    DataCopyCO12DstParams: staged.DataCopyCO1,
}
_PADDED_IN: dict[type, tuple[type[Instruction], type]] = {
    DataCopyExtParams: (padded_copies.DataCopyPadIn, DataCopyPadExtParams),
    DataCopyParams: (padded_copies.DataCopyPadInShort, DataCopyPadParams),
}
_PADDED_OUT: dict[type, type[Instruction]] = {
    DataCopyExtParams: padded_copies.DataCopyPadOut,
    DataCopyParams: padded_copies.DataCopyPadOutShort,
}


class ToCubeCore:
    """Once a Matmul is registered, a vector core can have its cube core copy to L1."""

    def __init__(self) -> None:
        self.sender: Any = None


def _sender_for(dst: object, src: object) -> Any:
    if not (isinstance(dst, LocalTensor) and isinstance(src, Tensor) and dst.space is Space.L1):
        return None
    has_own_path = src.space is Space.UB and get_target().arch == 3510
    return None if has_own_path else shared(ToCubeCore).sender


def data_copy(
    dst: Tensor,
    src: Tensor,
    count: Int | CopyParams | Sequence[SliceInfo] | None = None,
    src_slices: Sequence[SliceInfo] = (),
    dim_value: int = 1,
    *,
    config: NdDmaConfig | None = None,
    repeat_params: DataCopyParams | None = None,
    intri_params: CopyParams | None = None,
) -> None:
    """Copies a count of elements, or what a params object in its place describes.

    A count is rounded down to whole 32-byte blocks; `data_copy_pad` takes any length. The buffers
    decide the pipe: MTE2 from GM, MTE3 from UB or L1 to GM, V within UB, and FIX from L0C.
    Two lists of SliceInfo, for dst and for src, copy a slice of `dim_value` dimensions.
    """
    extent = only("data_copy", "a count or a params object", count, repeat_params, intri_params)
    if (src_slices and not isinstance(extent, Sequence)) or (
        config and not isinstance(extent, NdDmaParams)
    ):
        raise Fault(Kind.TYPE, "data_copy takes one params object; config goes with NdDmaParams")
    if sender := _sender_for(dst, src):
        sender.send(dst, src, extent)
    elif is_number(extent):
        emit(copies.DataCopy, dst=dst, src=src, count=extent)
    elif isinstance(extent, NdDmaParams):
        copy_nd(dst, src, extent, config)
    elif isinstance(extent, list | tuple):
        copy_slices(dst, src, extent[:dim_value], src_slices[:dim_value])
    else:
        copy = chosen("data_copy without a count", extent, _COPIES)
        emit(copy, dst=dst, src=src, **operands("data_copy", extent))


def data_copy_l1_to_ub(
    dst: LocalTensor, src: LocalTensor, count: Int | DataCopyParams, sub_block_id: int = 0
) -> None:
    """On a cube core of dav-3510, copies from L1 to the UB of its vector core 0 or 1 (MTE1)."""
    route = {"dst": dst, "src": src, "sub_block_id": sub_block_id}
    if is_number(count):
        emit(copies.DataCopyL1ToUB, **route, count=count)
    else:
        bursts = operands("data_copy_l1_to_ub", count, DataCopyParams)
        emit(copies.DataCopyL1ToUBBlocks, **route, **bursts)


def data_copy_pad(
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | None = None,
    mode: PaddingMode = PaddingMode.Normal,
) -> None:
    """Copies bursts of any length between GM and UB. In UB each starts on a 32-byte boundary.

    In a copy to UB, each burst overwrites whole 32-byte blocks. With PaddingMode.Compact, on
    dav-3510, the bursts follow one another in UB without gaps.
    """
    name = "data_copy_pad"
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor):
        raise Fault(
            Kind.TYPE,
            f"{name} from UB to L1 is not modelled; copy to GM with {name}, and from there to L1 "
            "with Nd2NzParams",
        )
    if isinstance(src, LocalTensor):
        if pad_params is not None:
            raise Fault(Kind.TYPE, f"{name} pads nothing on the way to GM; leave pad_params out")
        copy, fields = chosen(name, data_copy_params, _PADDED_OUT), {}
    else:
        copy, padding = chosen(name, data_copy_params, _PADDED_IN)
        fields = operands(name, pad_params or padding(), padding)
        if (dtype := getattr(pad_params, "dtype", None)) not in (None, getattr(dst, "dtype", None)):
            raise Fault(
                Kind.TYPE,
                f"{name}: the first field of DataCopyPadExtParams is the dtype of the tensors, "
                f"but it is {describe(dtype)}",
            )
    if mode != PaddingMode.Normal:
        chosen(f"{name} with a mode", data_copy_params, {DataCopyExtParams: None})
        outward = isinstance(src, LocalTensor)
        copy = padded_copies.DataCopyPadOutMode if outward else padded_copies.DataCopyPadInMode
        fields["mode"] = mode
    emit(copy, dst=dst, src=src, **operands(name, data_copy_params), **fields)


def set_pad_value(
    padding_value: Number, pos: TPosition = TPosition.MAX, *, dtype: DType | None = None
) -> None:
    """Sets what `data_copy_pad` pads with when `is_pad` is off. `dtype` is its type in C++."""
    if pos not in (TPosition.MAX, TPosition.VECIN, TPosition.VECOUT):
        raise Fault(Kind.TYPE, f"set_pad_value: pos is {describe(pos)}; give VECIN or VECOUT")
    dtype = dtype_for(padding_value, dtype)
    emit(padded_copies.SetPadValue, padding_value=padding_value, dtype=dtype)


def set_atomic_add(dtype: DType) -> None:
    """Makes later copies and Fixpipes to GM add to what is there. Nothing clears GM first."""
    emit(atomics.SetAtomicAdd, dtype=dtype)


def set_atomic_max(dtype: DType) -> None:
    """Makes later copies and Fixpipes to GM keep the larger value."""
    emit(atomics.SetAtomicMax, dtype=dtype)


def set_atomic_min(dtype: DType) -> None:
    """Makes later copies and Fixpipes to GM keep the smaller value."""
    emit(atomics.SetAtomicMin, dtype=dtype)


def set_atomic_type(dtype: DType) -> None:
    """Changes the element type of atomic stores."""
    emit(atomics.SetAtomicType, dtype=dtype)


def disable_dma_atomic() -> None:
    """Makes later copies and Fixpipes to GM overwrite again."""
    emit(atomics.DisableDmaAtomic)


set_atomic_none = disable_dma_atomic
