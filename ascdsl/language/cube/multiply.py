"""The matrix multiply and its modes."""

from __future__ import annotations

import enum

from ascdsl.language.builder import emit
from ascdsl.language.dispatch import operands
from ascdsl.language.scalars import Bool
from ascdsl.language.tensors import LocalTensor
from ascdsl_isa.instructions.cube import mmad as isa
from ascdsl_isa.instructions.cube.mmad import MmadParams
from ascdsl_isa.instructions.cube.sparse import MmadWithSparse
from ascdsl_isa.instructions.definition.instruction import Instruction

__all__ = [
    "HF32Mode",
    "HF32TransMode",
    "mmad",
    "mmad_mx",
    "mmad_with_sparse",
    "set_hf32_mode",
    "set_hf32_trans_mode",
    "set_mm_column_major",
    "set_mm_layout_transform",
    "set_mm_row_major",
]


class HF32Mode(enum.IntEnum):
    """Whether float32 inputs are rounded to HF32."""

    DISABLE = 0
    ENABLE = 1


class HF32TransMode(enum.IntEnum):
    """How HF32 rounds a tie. NEAREST_ZERO is modelled as ties away from zero."""

    NEAREST_EVEN = 0
    NEAREST_ZERO = 1


def mmad(
    dst: LocalTensor,
    fm: LocalTensor,
    filter: LocalTensor,
    bias: LocalTensor | MmadParams | None = None,
    params: MmadParams | None = None,
) -> None:
    """dst = fm @ filter, from L0A and L0B into L0C (M). The params come last; a bias is optional.

    `fm` is Zz on dav-2201 and Nz on dav-3510, `filter` is Zn and `dst` is Nz, each packed for
    this m, n and k.

    m = 1 selects GEMV: `fm` is then k contiguous elements, and not fractals. To multiply one row
    that is stored as fractals, give m = 2 and ignore the second row of `dst`. On dav-3510 you can
    set `disable_gemv` instead.
    """
    _multiply(isa.Mmad, bias, params, dst=dst, fm=fm, filter=filter)


def mmad_mx(
    dst: LocalTensor,
    fm: LocalTensor,
    filter: LocalTensor,
    bias: LocalTensor | MmadParams | None = None,
    params: MmadParams | None = None,
) -> None:
    """`mmad` for fp8 or fp4 data that was loaded with its scales. k is a multiple of 64."""
    _multiply(isa.MmadMx, bias, params, dst=dst, fm=fm, filter=filter)


def mmad_with_sparse(
    dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, mmad_params: MmadParams
) -> None:
    """On dav-2201, `mmad` for int8 weights of which at most two in every four are not zero.

    `filter` holds those two, so it has k / 2 rows. Load it with `load_data_with_sparse`. The index
    of the first weight is its place among the four, and that of the second is its place minus one.
    """
    _multiply(MmadWithSparse, None, mmad_params, dst=dst, fm=fm, filter=filter)


def _multiply(multiply: type[Instruction], bias: object, shape: object, **tensors: object) -> None:
    if shape is None:
        bias, shape = None, bias
    emit(multiply, **tensors, bias=bias, **operands(multiply.mnemonic, shape, MmadParams))


def set_hf32_mode(hf32_mode: Bool | HF32Mode) -> None:
    """Makes later multiplies round float32 inputs to HF32, which is faster."""
    emit(isa.SetHF32Mode, enable=hf32_mode)


def set_hf32_trans_mode(trans_mode: Bool | HF32TransMode) -> None:
    """Chooses how HF32 rounds a tie: True away from zero, False to even."""
    emit(isa.SetHF32TransMode, ties_away=trans_mode)


def set_mm_layout_transform(mm_layout_mode: Bool) -> None:
    """True makes multiplies produce their fractals along N first. No result depends on it."""
    emit(isa.SetMMLayoutTransform, row_major=mm_layout_mode)


def set_mm_row_major() -> None:
    """Makes multiplies produce their fractals along N first."""
    set_mm_layout_transform(True)


def set_mm_column_major() -> None:
    """Makes multiplies produce their fractals along M first."""
    set_mm_layout_transform(False)
