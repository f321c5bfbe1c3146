"""Operations in which each element of the result depends on one lane."""

from __future__ import annotations

from typing import Any, overload

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Int, Number
from ascdsl.language.tensors import LocalTensor
from ascdsl.language.vector.calls import Mask, VectorCall, bind, issue, overloaded
from ascdsl.language.vector.tensor_scalars import ON_THE_RIGHT, issue_with_tensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector import (
    arithmetic,
    casts,
)
from ascdsl_isa.instructions.vector.elementwise import BinaryRepeatParams, UnaryRepeatParams
from ascdsl_isa.instructions.vector.rounding import RoundMode
from ascdsl_isa.instructions.vector.tensor_scalars import BinaryConfig

__all__ = [
    "abs",
    "abs_sub",
    "add",
    "add_deq_relu",
    "add_relu",
    "add_relu_cast",
    "adds",
    "ands",
    "axpy",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "cast",
    "div",
    "divs",
    "exp",
    "exp_sub",
    "fused_mul_add",
    "fused_mul_add_relu",
    "leaky_relu",
    "ln",
    "max",
    "maxs",
    "min",
    "mins",
    "mul",
    "mul_add_dst",
    "mul_add_relu",
    "mul_cast",
    "muls",
    "neg",
    "ors",
    "prelu",
    "reciprocal",
    "relu",
    "rsqrt",
    "set_deq_scale",
    "shift_left",
    "shift_right",
    "sqrt",
    "sub",
    "sub_relu",
    "sub_relu_cast",
    "subs",
]


class _Unary(VectorCall):
    @overload
    def __call__(
        self, dst: LocalTensor, src: LocalTensor, count: Int, is_set_mask: bool = True
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_times: Int,
        repeat_params: UnaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.run(args, kwargs)


class _Binary(VectorCall):
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Int,
        is_set_mask: bool = True,
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        mask: Mask,
        repeat_times: Int,
        repeat_params: BinaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.run(args, kwargs)


class _WithScalar(VectorCall):
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        scalar: Number,
        count: Int,
        is_set_mask: bool = True,
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        scalar: Number,
        mask: Mask,
        repeat_times: Int,
        repeat_params: UnaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        count: Int,
        config: BinaryConfig = ON_THE_RIGHT,
    ) -> None: ...
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        operands = bind(self.__name__, _WithScalar.__call__, args, kwargs)
        (issue_with_tensor if "config" in operands else issue)(self.forms, operands)


add = _Binary(arithmetic.ADD)
sub = _Binary(arithmetic.SUB)
mul = _Binary(arithmetic.MUL)
div = _Binary(arithmetic.DIV)
max = _Binary(arithmetic.MAX)
min = _Binary(arithmetic.MIN)
bitwise_and = _Binary(arithmetic.AND)
bitwise_or = _Binary(arithmetic.OR)
add_relu = _Binary(arithmetic.ADD_RELU)
sub_relu = _Binary(arithmetic.SUB_RELU)
abs_sub = _Binary(arithmetic.ABS_SUB)
exp_sub = _Binary(arithmetic.EXP_SUB)
prelu = _Binary(arithmetic.PRELU)
mul_add_dst = _Binary(arithmetic.MUL_ADD_DST)
fused_mul_add = _Binary(arithmetic.FUSED_MUL_ADD)
fused_mul_add_relu = _Binary(arithmetic.FUSED_MUL_ADD_RELU)

add_relu_cast = _Binary(casts.ADD_RELU_CAST)
sub_relu_cast = _Binary(casts.SUB_RELU_CAST)
mul_cast = _Binary(casts.MUL_CAST)
add_deq_relu = _Binary(casts.ADD_DEQ_RELU)

adds = _WithScalar(arithmetic.ADDS)
subs = _WithScalar(arithmetic.SUBS)
muls = _WithScalar(arithmetic.MULS)
divs = _WithScalar(arithmetic.DIVS)
maxs = _WithScalar(arithmetic.MAXS)
mins = _WithScalar(arithmetic.MINS)
ands = _WithScalar(arithmetic.ANDS)
ors = _WithScalar(arithmetic.ORS)
leaky_relu = _WithScalar(arithmetic.LEAKY_RELU)
axpy = _WithScalar(arithmetic.AXPY)
shift_left = _WithScalar(arithmetic.SHIFT_LEFT)
shift_right = _WithScalar(arithmetic.SHIFT_RIGHT)

abs = _Unary(arithmetic.ABS)
neg = _Unary(arithmetic.NEG)
relu = _Unary(arithmetic.RELU)
exp = _Unary(arithmetic.EXP)
ln = _Unary(arithmetic.LN)
sqrt = _Unary(arithmetic.SQRT)
rsqrt = _Unary(arithmetic.RSQRT)
reciprocal = _Unary(arithmetic.RECIPROCAL)
bitwise_not = _Unary(arithmetic.NOT)


@overload
def cast(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, count: Int) -> None: ...
@overload
def cast(
    dst: LocalTensor,
    src: LocalTensor,
    round_mode: RoundMode,
    mask: Mask,
    repeat_times: Int,
    repeat_params: UnaryRepeatParams,
    is_set_mask: bool = True,
) -> None: ...
@overloaded
def cast(**operands: Any) -> None:
    """Converts src to the type of dst. The wider type sets the lanes of a repeat."""
    issue(casts.CAST, operands)


def set_deq_scale(scale: Number, *more: object) -> None:
    """Sets the scale, a half, that add_deq_relu and a cast from int32 to half multiply by."""
    if more:
        raise Fault(
            Kind.TYPE,
            "set_deq_scale with an offset or a tensor is only for cast_deq, which is not "
            "modelled; give the scale alone",
        )
    emit(casts.SetDeqScale, scale=scale)


mul_add_relu = fused_mul_add_relu
