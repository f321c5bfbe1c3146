"""Operations on registers. Lanes that the mask leaves off become zero, unless they merge."""

from __future__ import annotations

from typing import Any, TypeVar

import attrs

from ascdsl.language.scalars import Int, Number, maximum
from ascdsl.language.tensors import checked_dtype
from ascdsl.reg.registers import MaskReg, RegTensor, issue
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.register import (
    arithmetic,
    carries,
    conversions,
    counting,
    masks,
    shuffles,
)
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, MaskMergeMode, RegisterInstruction
from ascdsl_isa.instructions.register.conversions import RegLayout
from ascdsl_isa.instructions.register.counting import HistogramsBinType, HistogramsType
from ascdsl_isa.instructions.register.masks import MaskPattern
from ascdsl_isa.instructions.register.shuffles import HighLowPart, IndexOrder
from ascdsl_isa.instructions.vector.comparisons import CMPMODE
from ascdsl_isa.instructions.vector.reductions import ReduceType
from ascdsl_isa.instructions.vector.rounding import RoundMode
from ascdsl_isa.instructions.vector.saturation import SatMode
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


class _WithCarry(_Operation):
    def __init__(
        self, instruction: type[RegisterInstruction], first: type[RegisterInstruction]
    ) -> None:
        super().__init__(instruction)
        self.first = first
        self.__doc__ = f"{self.__doc__}. For the lowest words, give None as src_carry."

    def __call__(
        self,
        dst_carry: MaskReg,
        dst: RegTensor,
        src0: RegTensor,
        src1: RegTensor,
        src_carry: MaskReg | None,
        mask: MaskReg,
    ) -> None:
        operands = {"dst": dst, "src0": src0, "src1": src1, "dst_carry": dst_carry, "mask": mask}
        if src_carry is None:
            issue(self.first, **operands)
        else:
            issue(self.instruction, **operands, src_carry=src_carry)


class _AlsoOnMasks(_Operation):
    def __init__(
        self, instruction: type[RegisterInstruction], on_masks: type[RegisterInstruction]
    ) -> None:
        super().__init__(instruction)
        self.on_masks = on_masks

    def _issue(self, **operands: Any) -> None:
        first = next(iter(operands.values()))
        issue(self.on_masks if isinstance(first, MaskReg) else self.instruction, **operands)


class _TwoByTwo(_AlsoOnMasks):
    def __call__(
        self,
        dst0: _Register,
        dst1: _Register,
        src0: _Register,
        src1: _Register,
        dtype: DType | None = None,
    ) -> None:
        if isinstance(dst0, MaskReg) == (dtype is None):
            message = f"reg.{self.__name__} takes the lanes' dtype for masks, and only for masks"
            raise Fault(Kind.TYPE, message)
        typed = {} if dtype is None else {"dtype": checked_dtype(dtype)}
        self._issue(dst0=dst0, dst1=dst1, src0=src0, src1=src1, **typed)


class _Repacking(_AlsoOnMasks):
    def __call__(
        self, dst: _Register, src: _Register, part: HighLowPart = HighLowPart.LOWEST
    ) -> None:
        self._issue(dst=dst, src=src, part=part)


class _Logic(_AlsoOnMasks):
    def __call__(self, dst: _Register, src0: _Register, src1: _Register, mask: MaskReg) -> None:
        self._issue(dst=dst, src0=src0, src1=src1, mask=mask)


add = _Binary(arithmetic.ADD)
sub = _Binary(arithmetic.SUB)
mul = _Binary(arithmetic.MUL)
div = _Binary(arithmetic.DIV)
max = _Binary(arithmetic.MAX)
min = _Binary(arithmetic.MIN)
prelu = _Binary(arithmetic.PRELU)
abs_sub = _Binary(arithmetic.ABS_SUB)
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

interleave = _TwoByTwo(shuffles.INTERLEAVE, masks.INTERLEAVE)
de_interleave = _TwoByTwo(shuffles.DE_INTERLEAVE, masks.DE_INTERLEAVE)

pack = _Repacking(shuffles.PACK, masks.PACK)
unpack = _Repacking(shuffles.UNPACK, masks.UNPACK)

bitwise_and = _Logic(arithmetic.AND, masks.AND)
bitwise_or = _Logic(arithmetic.OR, masks.OR)
bitwise_xor = _Logic(arithmetic.XOR, masks.XOR)
select = _Logic(arithmetic.SELECT, masks.SELECT)

add_c = _WithCarry(carries.ADD_C, carries.ADD)
sub_c = _WithCarry(carries.SUB_C, carries.SUB)


def mull(dst0: RegTensor, dst1: RegTensor, src0: RegTensor, src1: RegTensor, mask: MaskReg) -> None:
    """dst0 = the low half of src0 * src1, and dst1 = the high half."""
    issue(carries.MULL, dst=dst0, dst1=dst1, src0=src0, src1=src1, mask=mask)


def exp_sub(
    dst: RegTensor,
    src0: RegTensor,
    src1: RegTensor,
    mask: MaskReg,
    mode: MaskMergeMode = MaskMergeMode.ZEROING,
    layout: RegLayout = RegLayout.ZERO,
) -> None:
    """dst = e ** (src0 - src1), as float32. Of halves, `layout` takes the even or the odd ones."""
    operands = {"dst": dst, "src0": src0, "src1": src1, "mask": mask}
    issue(conversions.EXP_SUB, **operands, mode=mode, layout_mode=layout)


def muls_cast(
    dst: RegTensor,
    src: RegTensor,
    scalar: Number,
    mask: MaskReg,
    layout: RegLayout = RegLayout.ZERO,
) -> None:
    """The even or the odd halves of dst = src * scalar. A tie rounds away from zero."""
    issue(conversions.MULS_CAST, dst=dst, src=src, scalar=scalar, mask=mask, layout_mode=layout)


def squeeze(dst: RegTensor, src: RegTensor, mask: MaskReg) -> None:
    """dst = the enabled elements of src in order, and then zeros."""
    issue(counting.SQUEEZE, dst=dst, src=src, mask=mask)


def unsqueeze(dst: RegTensor, mask: MaskReg) -> None:
    """dst[i] = the number of enabled lanes below i."""
    issue(counting.UNSQUEEZE, dst=dst, mask=mask)


def histograms(
    dst: RegTensor, src: RegTensor, mask: MaskReg, mode: HistogramsBinType, type: HistogramsType
) -> None:
    """Adds to each of the 128 counts in dst the enabled bytes of src that fall in its bin."""
    issue(counting.HISTOGRAMS, dst=dst, src=src, mask=mask, bin_type=mode, histograms_type=type)


def mask_gen_with_reg_tensor(dst: MaskReg, src: RegTensor, offset: int) -> None:
    """Lane i of dst = bit `offset * lanes + i` of src, for the lanes of src's type."""
    issue(masks.FROM_BITS, dst=dst, src=src, offset=offset)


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


def move(dst: _Register, src: _Register, mask: MaskReg | None = None) -> None:
    """Copies the enabled lanes. The others keep their values, but in a mask they become off."""
    if mask is None:
        issue(masks.MOVE_ALL if isinstance(dst, MaskReg) else arithmetic.MOVE_ALL, dst=dst, src=src)
    elif isinstance(dst, MaskReg):
        issue(masks.MOVE, dst=dst, src=src, mask=mask)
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
    """dst = the enabled lanes in which the comparison of src0 with src1 is true."""
    issue(masks.COMPARE, dst=dst, src0=src0, src1=src1, mask=mask, cmp_mode=mode)


def compares(
    dst: MaskReg, src: RegTensor, scalar: Number, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ
) -> None:
    """dst = the enabled lanes in which the comparison of src with the scalar is true."""
    issue(masks.COMPARES, dst=dst, src=src, scalar=scalar, mask=mask, cmp_mode=mode)


@attrs.frozen
class CastTrait:
    """How a cast places its narrow elements, saturates and rounds.

    `sat_mode` counts only after `asc.set_ctrl_spr(60, 60, 0)`.
    """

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
