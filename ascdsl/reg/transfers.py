"""Loads and stores. A tensor stands for a pointer: `t[i:]` is `t + i`."""

from __future__ import annotations

import enum
from typing import Any, overload

from ascdsl.language.scalars import Int
from ascdsl.language.tensors import BaseTensor, LocalTensor
from ascdsl.language.vector.calls import bind
from ascdsl.reg.registers import MaskReg, RegTensor, issue
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.register import indexed, markers, shuffles, transfers
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, RegisterInstruction
from ascdsl_isa.instructions.register.markers import MemType
from ascdsl_isa.instructions.register.transfers import LoadDist, MaskDist, StoreDist


class PostLiteral(enum.IntEnum):
    """Whether repeat_stride offsets this access, or advances the tensor after it."""

    POST_MODE_NORMAL = 0
    POST_MODE_UPDATE = 1


class DataCopyMode(enum.IntEnum):
    """Says that a load or store moves spaced blocks."""

    DATA_BLOCK_COPY = 1


@overload
def load_align(
    dst: RegTensor,
    src: LocalTensor,
    post_update_stride: Int | None = None,
    *,
    post_mode: PostLiteral = PostLiteral.POST_MODE_UPDATE,
    dist: LoadDist = LoadDist.DIST_NORM,
) -> None: ...
@overload
def load_align(
    dst: RegTensor,
    dst1: RegTensor,
    src: LocalTensor,
    post_update_stride: Int | None = None,
    *,
    post_mode: PostLiteral = PostLiteral.POST_MODE_UPDATE,
    dist: LoadDist,
) -> None: ...
@overload
def load_align(
    dst: RegTensor,
    src: LocalTensor,
    data_block_stride: Int,
    mask: MaskReg,
    *,
    data_mode: DataCopyMode = DataCopyMode.DATA_BLOCK_COPY,
) -> None: ...
@overload
def load_align(
    dst: RegTensor,
    src: LocalTensor,
    data_block_stride: Int,
    repeat_stride: Int,
    mask: MaskReg,
    *,
    post_mode: PostLiteral = PostLiteral.POST_MODE_UPDATE,
    data_mode: DataCopyMode = DataCopyMode.DATA_BLOCK_COPY,
) -> None: ...
@overload
def load_align(
    dst: MaskReg,
    src: LocalTensor,
    post_update_stride: Int | None = None,
    *,
    dist: MaskDist = MaskDist.DIST_NORM,
) -> None: ...
def load_align(*args: Any, **kwargs: Any) -> None:
    """Loads from a multiple of 32 bytes: one run, or eight blocks data_block_stride apart.

    Afterwards `src` advances by post_update_stride elements, or by repeat_stride blocks.
    """
    operands = bind("load_align", load_align, args, kwargs)
    instruction: type[RegisterInstruction] = transfers.LOAD_ALIGN
    if isinstance(operands["dst"], MaskReg):
        instruction = transfers.LOAD_MASK
    elif "dst1" in operands:
        instruction = transfers.LOAD_PAIR
    elif "data_block_stride" in operands:
        instruction = transfers.LOAD_BLOCKS
    _transfer(instruction, "src", operands)


@overload
def store_align(
    dst: LocalTensor, src: RegTensor, mask: MaskReg, *, dist: StoreDist = StoreDist.DIST_NORM
) -> None: ...
@overload
def store_align(
    dst: LocalTensor,
    src: RegTensor,
    post_update_stride: Int,
    mask: MaskReg,
    *,
    post_mode: PostLiteral,
    dist: StoreDist = StoreDist.DIST_NORM,
) -> None: ...
@overload
def store_align(
    dst: LocalTensor, src: RegTensor, src1: RegTensor, mask: MaskReg, *, dist: StoreDist
) -> None: ...
@overload
def store_align(
    dst: LocalTensor,
    src: RegTensor,
    data_block_stride: Int,
    mask: MaskReg,
    *,
    data_mode: DataCopyMode,
) -> None: ...
@overload
def store_align(
    dst: LocalTensor,
    src: RegTensor,
    data_block_stride: Int,
    repeat_stride: Int,
    mask: MaskReg,
    *,
    post_mode: PostLiteral = PostLiteral.POST_MODE_UPDATE,
    data_mode: DataCopyMode = DataCopyMode.DATA_BLOCK_COPY,
) -> None: ...
@overload
def store_align(
    dst: LocalTensor,
    src: MaskReg,
    post_update_stride: Int | None = None,
    *,
    dist: MaskDist = MaskDist.DIST_NORM,
) -> None: ...
def store_align(*args: Any, **kwargs: Any) -> None:
    """Stores the enabled lanes at a multiple of 32 bytes: in one run, or in eight spaced blocks.

    As in C++, one number before the mask needs post_mode or data_mode to say what it is.
    """
    operands = bind("store_align", store_align, args, kwargs)
    instruction: type[RegisterInstruction] = transfers.STORE_ALIGN
    if isinstance(operands["src"], MaskReg):
        instruction = transfers.STORE_MASK
    elif "src1" in operands:
        instruction = transfers.STORE_PAIR
    elif "data_block_stride" in operands:
        instruction = transfers.STORE_BLOCKS
    _transfer(instruction, "dst", operands)


def _transfer(instruction: type[RegisterInstruction], side: str, operands: dict[str, Any]) -> None:
    pointer = operands[side]
    updates = operands.pop("post_mode", PostLiteral.POST_MODE_UPDATE)
    elements = operands.pop("post_update_stride", None)
    operands.pop("data_mode", None)
    if "repeat_stride" in operands:
        elements = operands.pop("repeat_stride") * pointer.dtype.c0
    elif not updates:
        raise Fault(Kind.TYPE, "post_update_stride needs POST_MODE_UPDATE; for an offset use t[i:]")
    issue(instruction, **operands | {side: pointer if updates else pointer[elements]})
    if updates and elements is not None:
        pointer.view = pointer[elements].view


def load(dst: RegTensor, src: LocalTensor) -> None:
    """Loads a register from any element."""
    issue(transfers.LOAD, dst=dst, src=src)


def store(dst: LocalTensor, src: RegTensor | MaskReg, count: Int | None = None) -> None:
    """Stores the first `count` lanes, or all of them, at any element.

    Of a mask, it stores one bit for each lane of dst's type, at a multiple of their total size.
    """
    if count is None and isinstance(src, MaskReg):
        issue(transfers.STORE_LANES, dst=dst, src=src)
        return
    if count is None and isinstance(src, RegTensor):
        count = REGISTER_BYTES // src.dtype.sizeof()
    issue(transfers.STORE, dst=dst, src=src, count=count)


@overload
def gather(dst: RegTensor, src: LocalTensor, index: RegTensor, mask: MaskReg) -> None: ...
@overload
def gather(dst: RegTensor, src: RegTensor, index: RegTensor) -> None: ...
def gather(*args: Any, **kwargs: Any) -> None:
    """dst[i] = src[index[i]], from UB or from a register. An index counts elements."""
    operands = bind("gather", gather, args, kwargs)
    operands["src_index"] = operands.pop("index")
    if isinstance(operands["src"], BaseTensor):
        operands["base"] = operands.pop("src")
    issue(indexed.GATHER if "base" in operands else shuffles.GATHER_WITHIN, **operands)


def gather_b(dst: RegTensor, src: LocalTensor, index: RegTensor, mask: MaskReg) -> None:
    """Block i of dst = the 32 bytes that start index[i] bytes after src. The mask is index's."""
    issue(indexed.GATHER_BLOCKS, dst=dst, base=src, src_index=index, mask=mask)


def scatter(dst: LocalTensor, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    """dst[index[i]] = src[i]. An index counts elements."""
    issue(indexed.SCATTER, base=dst, src=src, src_index=index, mask=mask)


def local_mem_bar(src: MemType, dst: MemType) -> None:
    """Makes the function's later accesses of kind `dst` wait for its earlier ones of kind `src`."""
    issue(markers.LOCAL_MEM_BAR, earlier=src, later=dst)


def unroll(factor: int) -> None:
    """Asks for the next loop to be unrolled, as `#pragma unroll` does. Only its time changes."""
    issue(markers.UNROLL, factor=factor)
