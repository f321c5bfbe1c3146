"""The matrix multiply and its modes."""

from __future__ import annotations

import enum

import attrs

from ascdsl.language.builder import emit
from ascdsl.language.dispatch import operands
from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int
from ascdsl.language.tensors import LocalTensor
from ascdsl_isa.instructions.cube import mmad as isa
from ascdsl_isa.instructions.definition.instruction import Instruction

__all__ = [
    "HF32Mode",
    "HF32TransMode",
    "MmadParams",
    "mmad",
    "mmad_mx",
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


@params
class MmadParams:
    """The shape of a multiply, and what its sum starts from."""

    m: Int = 0
    """Rows of the left operand, 0 to 4095. With 1, it is read as k contiguous elements (GEMV)."""
    n: Int = 0
    """Columns of the right operand, 0 to 4095."""
    k: Int = 0
    """Elements in each sum, 0 to 4095."""
    unit_flag: Int = 0
    """0 off; 2 on, with more to add; 3 on, and hands the result to Fixpipe."""
    cmatrix_source: Bool = False
    """With `cmatrix_init_val` off: True starts from the bias table, False from L0C."""
    cmatrix_init_val: Bool = True
    """True starts from zero. It must be off to accumulate, and to add a bias."""
    k_direction_align: Bool = attrs.field(default=False, kw_only=True)
    """For float32 on dav-2201: True pads the left operand's K to 16 elements, not 8."""
    disable_gemv: Bool = attrs.field(default=False, kw_only=True)
    """On dav-3510: True reads a left operand of one row as fractals."""
    is_bias: Bool = attrs.field(default=False, kw_only=True)
    """Deprecated: True is the same as turning `cmatrix_init_val` off."""
    fm_offset: Int = attrs.field(default=0, kw_only=True)
    """Reserved; leave it 0."""
    en_ssparse: Bool = attrs.field(default=False, kw_only=True)
    """Reserved; leave it False."""
    en_winograd_a: Bool = attrs.field(default=False, kw_only=True)
    """Reserved; leave it False."""
    en_winograd_b: Bool = attrs.field(default=False, kw_only=True)
    """Reserved; leave it False."""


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
    """True has multiplies produce their fractals along N first. No result depends on it."""
    emit(isa.SetMMLayoutTransform, row_major=mm_layout_mode)


def set_mm_row_major() -> None:
    """Has multiplies produce their fractals along N first."""
    set_mm_layout_transform(True)


def set_mm_column_major() -> None:
    """Has multiplies produce their fractals along M first."""
    set_mm_layout_transform(False)
