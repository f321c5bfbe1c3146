"""Sums, maxima and minima."""

from __future__ import annotations

from typing import Any, overload

from ascdsl.language.builder import emit_result
from ascdsl.language.scalars import Bool, Int, Scalar
from ascdsl.language.tensors import LocalTensor, checked_dtype
from ascdsl.language.vector.calls import Mask, VectorCall, bind, issue, overloaded
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.vector import (
    reductions,
    results,
)
from ascdsl_isa.instructions.vector.forms import Forms
from ascdsl_isa.instructions.vector.reductions import ReduceOrder, ReduceType
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Allocation, Ref
from ascdsl_isa.program.scalar import Const, type_holding

__all__ = [
    "block_reduce_max",
    "block_reduce_min",
    "block_reduce_sum",
    "get_reduce_repeat_sum_spr",
    "pair_reduce_sum",
    "reduce_data_block",
    "reduce_max",
    "reduce_min",
    "reduce_pair_elem",
    "reduce_repeat",
    "reduce_sum",
    "repeat_reduce_sum",
    "whole_reduce_max",
    "whole_reduce_min",
    "whole_reduce_sum",
]


class _RepeatsFirst(VectorCall):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        repeat: Int,
        mask: Mask,
        dst_rep_stride: Int,
        src_blk_stride: Int,
        src_rep_stride: Int,
        is_set_mask: bool = True,
    ) -> None:
        self.run(
            (dst, src, repeat, mask, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask),
            {},
        )


class _RepeatExtreme(VectorCall):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_time: Int,
        dst_rep_stride: Int,
        src_blk_stride: Int,
        src_rep_stride: Int,
        order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
        is_set_mask: bool = True,
    ) -> None:
        self.run(
            (
                dst,
                src,
                mask,
                repeat_time,
                dst_rep_stride,
                src_blk_stride,
                src_rep_stride,
                order,
                is_set_mask,
            ),
            {},
        )


class _TotalExtreme(VectorCall):
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        shared_tmp_buffer: LocalTensor,
        count: Int,
        cal_index: Bool = False,
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        shared_tmp_buffer: LocalTensor,
        mask: Mask,
        repeat_time: Int,
        src_rep_stride: Int,
        cal_index: Bool = False,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.run(args, kwargs)


block_reduce_sum = _RepeatsFirst(reductions.BLOCK_REDUCE_SUM)
block_reduce_max = _RepeatsFirst(reductions.BLOCK_REDUCE_MAX)
block_reduce_min = _RepeatsFirst(reductions.BLOCK_REDUCE_MIN)
whole_reduce_max = _RepeatExtreme(reductions.WHOLE_REDUCE_MAX)
whole_reduce_min = _RepeatExtreme(reductions.WHOLE_REDUCE_MIN)
reduce_max = _TotalExtreme(reductions.REDUCE_MAX)
reduce_min = _TotalExtreme(reductions.REDUCE_MIN)


@overload
def reduce_sum(
    dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, count: Int
) -> None: ...
@overload
def reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor,
    mask: Mask,
    repeat_time: Int,
    src_rep_stride: Int,
) -> None: ...
@overloaded
def reduce_sum(**operands: Any) -> None:
    """Sums every element into dst[0]."""
    issue(reductions.REDUCE_SUM, operands)


def whole_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: Int,
    dst_rep_stride: Int,
    src_blk_stride: Int,
    src_rep_stride: Int,
    is_set_mask: bool = True,
) -> None:
    """Sums each repeat, as a tree of pairs. dst_rep_stride counts elements."""
    issue(reductions.WHOLE_REDUCE_SUM, bind("whole_reduce_sum", whole_reduce_sum, (), locals()))


def repeat_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: Int,
    mask: Int,
    dst_blk_stride: Int,
    src_blk_stride: Int,
    dst_rep_stride: Int,
    src_rep_stride: Int,
    is_set_mask: bool = True,
) -> None:
    """whole_reduce_sum with its arguments in another order. dst_blk_stride has no effect."""
    whole_reduce_sum(
        dst, src, mask, repeat_time, dst_rep_stride, src_blk_stride, src_rep_stride, is_set_mask
    )


def pair_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: Int,
    mask: Mask,
    dst_rep_stride: Int,
    src_blk_stride: Int,
    src_rep_stride: Int,
    is_set_mask: bool = True,
) -> None:
    """Adds each even element to the next. dst_rep_stride counts 128 bytes."""
    issue(reductions.PAIR_REDUCE_SUM, bind("pair_reduce_sum", pair_reduce_sum, (), locals()))


class _ByType:
    """The manual's newer spelling, in which `reduce_type` chooses the operation."""

    def __init__(self, name: str, *choices: Forms) -> None:
        self.__name__, self._choices = name, choices
        self.__doc__ = (
            "Runs one of these calls, chosen by reduce_type: "
            f"{', '.join(forms.name for forms in choices)}."
        )

    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_time: Int,
        dst_rep_stride: Int,
        src_blk_stride: Int,
        src_rep_stride: Int,
        order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
        *,
        reduce_type: ReduceType,
        is_set_mask: bool = True,
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        operands = bind(self.__name__, type(self).__call__, (), given)
        if not isinstance(operands.pop("reduce_type"), ReduceType) or reduce_type >= len(
            self._choices
        ):
            legal = ", ".join(each.name for each in list(ReduceType)[: len(self._choices)])
            raise Fault(Kind.TYPE, f"{self.__name__}: reduce_type must be a constant: {legal}")
        forms = self._choices[reduce_type]
        if forms not in (reductions.WHOLE_REDUCE_MAX, reductions.WHOLE_REDUCE_MIN):
            del operands["order"]
        issue(forms, operands)


reduce_repeat = _ByType(
    "reduce_repeat",
    reductions.WHOLE_REDUCE_SUM,
    reductions.WHOLE_REDUCE_MAX,
    reductions.WHOLE_REDUCE_MIN,
)
reduce_data_block = _ByType(
    "reduce_data_block",
    reductions.BLOCK_REDUCE_SUM,
    reductions.BLOCK_REDUCE_MAX,
    reductions.BLOCK_REDUCE_MIN,
)
reduce_pair_elem = _ByType("reduce_pair_elem", reductions.PAIR_REDUCE_SUM)


def get_reduce_repeat_sum_spr(dtype: DType) -> Scalar:
    """The result of the last reduce_sum with a count."""
    return read_result(results.GetReducedSum, results.REDUCED_SUM, checked_dtype(dtype))


def read_result(instruction: type[Instruction], register: Tensor, dtype: DType) -> Scalar:
    place = Allocation(
        register.name, register.space, Const(register.base), Const(register.size or 0)
    )
    return emit_result(instruction, type_holding(dtype), src=Ref((place,), dtype))
