"""Operations on registers. Lanes that the mask leaves off become zero, unless they merge."""

from __future__ import annotations

from typing import Any, TypeVar

import attrs

from ascdsl.language.scalars import Int, Number, maximum
from ascdsl.language.tensors import checked_dtype
from ascdsl.reg.registers import MaskReg, RegTensor, issue
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.register import arithmetic, conversions, masks, shuffles
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, MaskMergeMode, RegisterInstruction
from ascdsl_isa.instructions.register.conversions import RegLayout, SatMode
from ascdsl_isa.instructions.register.masks import MaskPattern
from ascdsl_isa.instructions.register.shuffles import HighLowPart, IndexOrder
from ascdsl_isa.instructions.vector.comparisons import CMPMODE
from ascdsl_isa.instructions.vector.reductions import ReduceType
from ascdsl_isa.instructions.vector.rounding import RoundMode
from ascdsl_isa.machine.dtypes import DType

_Register = TypeVar("_Register", RegTensor, MaskReg)


class _Operation:
    def __init__(self, instruction: type[RegisterInstruction]) -> None:
        self.instruction = instruction
        self.__name__ = instruction.mnemonic.removeprefix("reg.")
        self.__doc__ = instruction.__doc__

    def __repr__(self) -> str:
        return f"asc.{self.instruction.mnemonic}"


class _Unary(_Operation):
    def __call__(
        self,
        dst: RegTensor,
        src: RegTensor,
        mask: MaskReg,
        mode: MaskMergeMode = MaskMergeMode.ZEROING,
    ) -> None:
        issue(self.instruction, dst=dst, src=src, mask=mask, mode=mode)


class _Binary(_Operation):
    def __call__(
        self,
        dst: RegTensor,
        src0: RegTensor,
        src1: RegTensor,
        mask: MaskReg,
        mode: MaskMergeMode = MaskMergeMode.ZEROING,
    ) -> None:
        issue(self.instruction, dst=dst, src0=src0, src1=src1, mask=mask, mode=mode)


class _WithScalar(_Operation):
    def __call__(
        self,
        dst: RegTensor,
        src: RegTensor,
        scalar: Number,
        mask: MaskReg,
        mode: MaskMergeMode = MaskMergeMode.ZEROING,
    ) -> None:
        issue(self.instruction, dst=dst, src=src, scalar=scalar, mask=mask, mode=mode)


class _Reduction(_Operation):
    def __call__(
        self,
        dst: RegTensor,
        src: RegTensor,
        mask: MaskReg,
        reduce_type: ReduceType = ReduceType.SUM,
    ) -> None:
        issue(self.instruction, dst=dst, src=src, mask=mask, reduction=reduce_type)


class _TwoByTwo(_Operation):
    def __call__(self, dst0: RegTensor, dst1: RegTensor, src0: RegTensor, src1: RegTensor) -> None:
        issue(self.instruction, dst0=dst0, dst1=dst1, src0=src0, src1=src1)


class _Repacking(_Operation):
    def __call__(
        self, dst: RegTensor, src: RegTensor, part: HighLowPart = HighLowPart.LOWEST
    ) -> None:
        issue(self.instruction, dst=dst, src=src, part=part)


class _Logic(_Operation):
    """It works on masks as well."""

    def __init__(
        self, instruction: type[RegisterInstruction], on_masks: type[RegisterInstruction]
    ) -> None:
        super().__init__(instruction)
        self.on_masks = on_masks

    def __call__(self, dst: _Register, src0: _Register, src1: _Register, mask: MaskReg) -> None:
        chosen = self.on_masks if isinstance(dst, MaskReg) else self.instruction
        issue(chosen, dst=dst, src0=src0, src1=src1, mask=mask)


add = _Binary(arithmetic.ADD)
sub = _Binary(arithmetic.SUB)
mul = _Binary(arithmetic.MUL)
div = _Binary(arithmetic.DIV)
max = _Binary(arithmetic.MAX)
min = _Binary(arithmetic.MIN)
prelu = _Binary(arithmetic.PRELU)
abs_sub = _Binary(arithmetic.ABS_SUB)
exp_sub = _Binary(arithmetic.EXP_SUB)
mul_add_dst = _Binary(arithmetic.MUL_ADD_DST)
mul_dst_add = _Binary(arithmetic.MUL_DST_ADD)
shift_left = _Binary(arithmetic.SHIFT_LEFT)
shift_right = _Binary(arithmetic.SHIFT_RIGHT)

adds = _WithScalar(arithmetic.ADDS)
muls = _WithScalar(arithmetic.MULS)
maxs = _WithScalar(arithmetic.MAXS)
mins = _WithScalar(arithmetic.MINS)
leaky_relu = _WithScalar(arithmetic.LEAKY_RELU)
axpy = _WithScalar(arithmetic.AXPY)
shift_lefts = _WithScalar(arithmetic.SHIFT_LEFTS)
shift_rights = _WithScalar(arithmetic.SHIFT_RIGHTS)

abs = _Unary(arithmetic.ABS)
neg = _Unary(arithmetic.NEG)
relu = _Unary(arithmetic.RELU)
exp = _Unary(arithmetic.EXP)
ln = _Unary(arithmetic.LN)
log2 = _Unary(arithmetic.LOG2)
log10 = _Unary(arithmetic.LOG10)
sqrt = _Unary(arithmetic.SQRT)

reduce = _Reduction(shuffles.REDUCE)
reduce_data_block = _Reduction(shuffles.REDUCE_DATA_BLOCK)
pair_reduce_elem = _Reduction(shuffles.PAIR_REDUCE_ELEM)

interleave = _TwoByTwo(shuffles.INTERLEAVE)
de_interleave = _TwoByTwo(shuffles.DE_INTERLEAVE)

pack = _Repacking(shuffles.PACK)
unpack = _Repacking(shuffles.UNPACK)

bitwise_and = _Logic(arithmetic.AND, masks.AND)
bitwise_or = _Logic(arithmetic.OR, masks.OR)
bitwise_xor = _Logic(arithmetic.XOR, masks.XOR)


def bitwise_not(dst: _Register, src: _Register, mask: MaskReg) -> None:
    """dst = ~src, for registers or for masks."""
    issue(masks.NOT if isinstance(dst, MaskReg) else arithmetic.NOT, dst=dst, src=src, mask=mask)


def create_mask(dtype: DType, pattern: MaskPattern = MaskPattern.ALL) -> MaskReg:
    """A fixed pattern of the lanes of `dtype`."""
    mask = MaskReg()
    issue(masks.CREATE_MASK, dtype=checked_dtype(dtype), dst=mask, pattern=pattern)
    return mask


def update_mask(count: Int, dtype: DType) -> tuple[MaskReg, Any]:
    """A mask of the first `count` lanes, and how many elements are left after one register.

    Write `mask, count = update_mask(count, dtype)` at the top of a loop.
    """
    mask = MaskReg()
    issue(masks.UPDATE_MASK, dtype=checked_dtype(dtype), dst=mask, count=count)
    return mask, maximum(count - REGISTER_BYTES // dtype.sizeof(), 0)


def move(dst: RegTensor, src: RegTensor, mask: MaskReg | None = None) -> None:
    """Copies the enabled lanes. The others keep their values."""
    if mask is None:
        issue(arithmetic.MOVE_ALL, dst=dst, src=src)
    else:
        issue(arithmetic.MOVE, dst=dst, src=src, mask=mask, mode=MaskMergeMode.MERGING)


def duplicate(
    dst: RegTensor,
    src: Number | RegTensor,
    mask: MaskReg | None = None,
    mode: MaskMergeMode = MaskMergeMode.ZEROING,
) -> None:
    """Fills dst with a number, or under a mask with the first element of a register."""
    if isinstance(src, RegTensor):
        issue(shuffles.BROADCAST, dst=dst, src=src, mask=mask, mode=mode)
    elif mask is None:
        issue(arithmetic.DUPLICATE_ALL, dst=dst, scalar=src)
    else:
        issue(arithmetic.DUPLICATE, dst=dst, scalar=src, mask=mask, mode=mode)


def arange(dst: RegTensor, scalar: Number, order: IndexOrder = IndexOrder.INCREASE_ORDER) -> None:
    """dst[i] = scalar + i, or the same reversed."""
    issue(shuffles.ARANGE, dst=dst, scalar=scalar, order=order)


def compare(
    dst: MaskReg, src0: RegTensor, src1: RegTensor, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ
) -> None:
    """dst = the enabled lanes in which src0 and src1 are so related."""
    issue(masks.COMPARE, dst=dst, src0=src0, src1=src1, mask=mask, cmp_mode=mode)


def compares(
    dst: MaskReg, src: RegTensor, scalar: Number, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ
) -> None:
    """dst = the enabled lanes in which src and the scalar are so related."""
    issue(masks.COMPARES, dst=dst, src=src, scalar=scalar, mask=mask, cmp_mode=mode)


def select(dst: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """dst = src0 where the mask is on, and src1 elsewhere."""
    issue(arithmetic.SELECT, dst=dst, src0=src0, src1=src1, mask=mask)


@attrs.frozen
class CastTrait:
    """How a cast places its narrow elements, saturates and rounds."""

    layout_mode: RegLayout = RegLayout.UNKNOWN
    sat_mode: SatMode = SatMode.UNKNOWN
    mrg_mode: MaskMergeMode = MaskMergeMode.UNKNOWN
    round_mode: RoundMode = RoundMode.CAST_NONE


def cast(dst: RegTensor, src: RegTensor, mask: MaskReg, trait: CastTrait) -> None:
    """Converts src to the type of dst. The mask applies to the elements of src."""
    if not isinstance(trait, CastTrait) or trait.mrg_mode is MaskMergeMode.MERGING:
        raise Fault(Kind.TYPE, "reg.cast: trait must be a CastTrait whose mrg_mode is not MERGING")
    modes = {"layout_mode": trait.layout_mode, "sat_mode": trait.sat_mode}
    issue(conversions.CAST, dst=dst, src=src, mask=mask, round_mode=trait.round_mode, **modes)


def truncate(dst: RegTensor, src: RegTensor, mask: MaskReg, round_mode: RoundMode) -> None:
    """Rounds each element to a whole number of the same type."""
    issue(conversions.TRUNCATE, dst=dst, src=src, mask=mask, round_mode=round_mode)
