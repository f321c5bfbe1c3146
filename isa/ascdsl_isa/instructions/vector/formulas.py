"""What instructions compute in each lane. Tensor and register instructions share these."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.vectors import (
    FLOAT_FORMATS,
    Vector,
    approximated,
    constant,
    function,
    is_signed,
    refuse,
    signed,
    where,
)
from ascdsl_isa.machine.dtypes import DType, float64, int64

LaneFormula: TypeAlias = Callable[..., Vector]


def evaluated(formula: LaneFormula, *inputs: Vector) -> Vector:
    """A formula's result as the chip gives it. Only moving bits about keeps a NaN's payload."""
    result = formula(*inputs)
    return result if formula in (copy, invert) else canonical(result)


def canonical(values: Vector) -> Vector:
    """The chip computes only one NaN, which has every bit set but the sign."""
    if not values.dtype.floating or values.dtype.bits < 16:
        return values
    return where(values.is_nan(), _largest(values.dtype.bits), values.raw()).view(values.dtype)


def flushed(values: Vector) -> Vector:
    """A subnormal number becomes a zero of its sign."""
    if not values.dtype.floating:
        return values
    zero = (values.raw() & ~_largest(values.dtype.bits)).view(values.dtype)
    return where(abs(values) < 2.0 ** FLOAT_FORMATS[values.dtype][1], zero, values)


def _largest(bits: int) -> int:
    return (1 << bits - 1) - 1


def as_element(number: Vector, dtype: DType) -> Vector:
    """A scalar operand as C converts it: floats round to nearest, integers truncate and wrap."""
    if dtype.floating:
        return number.astype(float64).astype(dtype)
    if number.dtype.floating:
        number = number - function("floor", number * 2.0**-64 + 0.5) * 2.0**64
    return number.astype(int64).astype(dtype)


def scalar_checks(number: Vector, dtype: DType) -> Sequence[Vector]:
    """Refuses a scalar that `as_element` cannot convert."""
    risky = number.dtype.floating and not dtype.floating
    return [refuse(~(abs(number) < math.inf))] if risky else []


def unconvertible(scalar: object, dtype: DType) -> Fault:
    return Fault(Kind.RANGE, f"the scalar is {scalar}, which {dtype} cannot hold")


def explain_scalar(dtype: DType, *arguments: object) -> None:
    raise unconvertible(arguments[-1], dtype)


def copy(src: Vector) -> Vector:
    return src


def invert(src: Vector) -> Vector:
    return ~src


def rank(values: Vector, *, nan_greatest: bool) -> Vector:
    """Integers in the order of the values, with -0 just below +0."""
    if not values.dtype.floating:
        return values
    top = _largest(values.dtype.bits)
    return where(values.is_nan(), top if nan_greatest else ~top, _mirrored(values))


def from_rank(ranks: Vector, dtype: DType) -> Vector:
    return _mirrored(ranks).view(dtype) if dtype.floating else ranks


def _mirrored(values: Vector) -> Vector:
    bits = values.view(signed(values.dtype.bits))
    return bits ^ bits >> values.dtype.bits - 1 & _largest(values.dtype.bits)


def maximum(src0: Vector, src1: Vector) -> Vector:
    left, right = (rank(each, nan_greatest=True) for each in (src0, src1))
    return from_rank(where(left > right, left, right), src0.dtype)


def minimum(src0: Vector, src1: Vector) -> Vector:
    left, right = (rank(each, nan_greatest=False) for each in (src0, src1))
    return from_rank(where(left < right, left, right), src0.dtype)


def relu(src: Vector) -> Vector:
    return where(src <= 0, 0, src)


def leaky_relu(src: Vector, slope: Vector) -> Vector:
    """-0 counts as negative."""
    return where(src.sign_bit(), src * slope, src)


def divide(src0: Vector, src1: Vector) -> Vector:
    """Integers divide as in C, and give all ones for a zero divisor."""
    if src0.dtype.floating:
        return src0 / src1
    by_zero = src1.equals(0)
    if is_signed(src0.dtype):  # the host traps on the least number over -1
        src0, src1 = where(src1.equals(-1), -src0, src0), where(src1.equals(-1), 1, src1)
    return where(by_zero, -1, src0 / where(by_zero, 1, src1))


def reciprocal(src: Vector) -> Vector:
    return divide(constant(1, src.dtype), src)


sqrt = functools.partial(function, "sqrt")
exp, ln, log2, log10 = (
    functools.partial(approximated, ufunc) for ufunc in (np.exp, np.log, np.log2, np.log10)
)


def rsqrt(src: Vector) -> Vector:
    return (1 / sqrt(src.astype(float64))).astype(src.dtype)


def shift_left(src: Vector, places: Vector) -> Vector:
    """A signed element keeps its sign bit."""
    shifted = where(places.raw() < src.dtype.bits, src << places, 0)
    top = _largest(src.dtype.bits)
    return shifted & top | src & ~top if is_signed(src.dtype) else shifted


def shift_right(src: Vector, places: Vector) -> Vector:
    emptied = src >> src.dtype.bits - 1 >> 1
    return where(places.raw() < src.dtype.bits, src >> places, emptied)


def add_relu(src0: Vector, src1: Vector) -> Vector:
    return relu(src0 + src1)


def sub_relu(src0: Vector, src1: Vector) -> Vector:
    return relu(src0 - src1)


def abs_sub(src0: Vector, src1: Vector) -> Vector:
    return abs(src0 - src1)


def exp_sub(src0: Vector, src1: Vector) -> Vector:
    return exp(src0 - src1)


def mul_add_dst(src0: Vector, src1: Vector, dst: Vector, *, fused: bool = True) -> Vector:
    """A fused product is not rounded. dav-2201 rounds it, and so it may overflow."""
    if not (fused and dst.dtype.floating):
        return src0 * src1 + dst
    return (src0.astype(float64) * src1.astype(float64) + dst.astype(float64)).astype(dst.dtype)


def mul_dst_add(src0: Vector, src1: Vector, dst: Vector, *, fused: bool = True) -> Vector:
    return mul_add_dst(src0, dst, src1, fused=fused)


def mul_dst_add_relu(src0: Vector, src1: Vector, dst: Vector, *, fused: bool = True) -> Vector:
    return relu(mul_dst_add(src0, src1, dst, fused=fused))


def axpy(src: Vector, dst: Vector, scalar: Vector, *, fused: bool = True) -> Vector:
    return mul_add_dst(src, scalar, dst, fused=fused)


@functools.cache
def unfused(formula: LaneFormula) -> LaneFormula:
    return functools.partial(formula, fused=False)


def counted_from(first: Vector, steps: Vector) -> Vector:
    """The exact sum, rounded once."""
    exact = float64 if first.dtype.floating else int64
    return (first.astype(exact) + steps.astype(exact)).astype(first.dtype)


def in_pairs(combine: LaneFormula, values: Vector, group: int) -> Vector:
    """Combines each group of lanes, whose size is a power of two, as a tree of neighbours."""
    for _ in range(group.bit_length() - 1):
        values = combine(values[::2], values[1::2])
    return values
