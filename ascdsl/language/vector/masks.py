"""The vector mask, which calls with `is_set_mask=False` use."""

from __future__ import annotations

from typing import Any, overload

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Int
from ascdsl.language.vector.calls import overloaded
from ascdsl_isa.instructions.vector import (
    masks,
)
from ascdsl_isa.instructions.vector.masks import MaskMode
from ascdsl_isa.machine.dtypes import DType

__all__ = ["reset_mask", "set_mask_count", "set_mask_norm", "set_vector_mask"]


def set_mask_norm() -> None:
    """From here on, the mask chooses the lanes of each repeat."""
    emit(masks.SetMaskNorm)


def set_mask_count() -> None:
    """From here on, the mask counts elements, and repeat_times is ignored."""
    emit(masks.SetMaskCount)


def reset_mask() -> None:
    """Enables every lane. The mode stays as it is."""
    emit(masks.ResetMask)


@overload
def set_vector_mask(length: Int, *, dtype: DType, mode: MaskMode = MaskMode.NORMAL) -> None: ...
@overload
def set_vector_mask(
    mask_high: Int, mask_low: Int, *, dtype: DType, mode: MaskMode = MaskMode.NORMAL
) -> None: ...
@overloaded
def set_vector_mask(**operands: Any) -> None:
    """Enables the first `length` lanes, or those whose bits are set; or sets the count."""
    emit(masks.SetVectorMask if "length" in operands else masks.SetVectorMaskBits, **operands)
