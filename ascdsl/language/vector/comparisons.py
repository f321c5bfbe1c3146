"""Comparing, and selecting by the result."""

from __future__ import annotations

from typing import Any, overload

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Int, Number
from ascdsl.language.tensors import BaseTensor, LocalTensor
from ascdsl.language.vector.calls import Mask, issue, overloaded
from ascdsl.language.vector.tensor_scalars import ON_THE_RIGHT, issue_with_tensor
from ascdsl_isa.instructions.vector import (
    comparisons,
)
from ascdsl_isa.instructions.vector.comparisons import CMPMODE, SELMODE
from ascdsl_isa.instructions.vector.elementwise import BinaryRepeatParams, UnaryRepeatParams
from ascdsl_isa.instructions.vector.tensor_scalars import BinaryConfig

__all__ = ["compare", "compare_scalar", "compares", "get_cmp_mask", "select", "set_cmp_mask"]


@overload
def compare(
    dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, cmp_mode: CMPMODE, count: Int
) -> None: ...
@overload
def compare(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_times: Int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overload
def compare(
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overloaded
def compare(**operands: Any) -> None:
    """Sets one bit of dst for each pair of elements whose comparison is true.

    Without dst, the bits go to the compare mask.
    """
    issue(comparisons.COMPARE if "dst" in operands else comparisons.COMPARE_TO_REGISTER, operands)


@overload
def compare_scalar(
    dst: LocalTensor, src0: LocalTensor, src1_scalar: Number, cmp_mode: CMPMODE, count: Int
) -> None: ...
@overload
def compare_scalar(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_scalar: Number,
    cmp_mode: CMPMODE,
    mask: Mask,
    repeat_times: Int,
    repeat_params: UnaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overload
def compare_scalar(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    cmp_mode: CMPMODE,
    count: Int,
    config: BinaryConfig = ON_THE_RIGHT,
) -> None: ...
@overloaded
def compare_scalar(**operands: Any) -> None:
    """Sets one bit of dst for each element whose comparison with the scalar is true."""
    if "config" in operands:
        issue_with_tensor(comparisons.COMPARE_SCALAR, operands)
    else:
        operands |= {"src": operands.pop("src0"), "scalar": operands.pop("src1_scalar")}
        issue(comparisons.COMPARE_SCALAR, operands)


@overload
def select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    sel_mode: SELMODE,
    count: Int,
    config: BinaryConfig = ON_THE_RIGHT,
) -> None: ...
@overload
def select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    sel_mode: SELMODE,
    mask: Mask,
    repeat_times: Int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overload
def select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: Number,
    sel_mode: SELMODE,
    count: Int,
) -> None: ...
@overload
def select(
    dst: LocalTensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: Number,
    sel_mode: SELMODE,
    mask: Mask,
    repeat_times: Int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overload
def select(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    repeat_times: Int,
    repeat_params: BinaryRepeatParams,
    sel_mode: SELMODE,
) -> None: ...
@overloaded
def select(**operands: Any) -> None:
    """Takes src0 where a bit of sel_mask, or of the compare mask, is set, and src1 elsewhere."""
    if "sel_mask" not in operands:
        issue(comparisons.SELECT_BY_REGISTER, {**operands, "is_set_mask": False})
    elif "config" in operands and operands["sel_mode"] is SELMODE.VSEL_TENSOR_SCALAR_MODE:
        del operands["sel_mode"]
        issue_with_tensor(comparisons.SELECT_SCALAR, operands)
    elif isinstance(operands["src1"], BaseTensor):
        operands.pop("config", None)  # it has a meaning only with a scalar
        issue(comparisons.SELECT, operands)
    else:
        operands["scalar"] = operands.pop("src1")
        issue(comparisons.SELECT_SCALAR, operands)


def get_cmp_mask(dst: LocalTensor) -> None:
    """Stores the 128 bits of the compare mask."""
    emit(comparisons.GetCmpMask, dst=dst)


def set_cmp_mask(src: LocalTensor) -> None:
    """Loads the 128 bits of the compare mask."""
    emit(comparisons.SetCmpMask, src=src)


compares = compare_scalar
