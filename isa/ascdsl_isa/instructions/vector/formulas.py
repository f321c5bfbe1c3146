"""The element-wise functions that numpy lacks. Each is called as a ufunc is, with `out=`.

Tensor and register instructions share them. `out` may be one of the inputs.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DType


def as_element(number: float, dtype: DType) -> Any:
    """A scalar operand as C converts it: floats round to nearest, integers truncate and wrap."""
    if dtype.floating:
        return dtype.numpy.type(float(number))
    if not math.isfinite(number):
        raise Fault(Kind.RANGE, f"the scalar is {number}, which {dtype} cannot hold")
    return np.uint64(int(number) % (1 << 64)).astype(dtype.numpy)


def is_integer(array: NDArray) -> bool:
    return array.dtype.kind in "iu"


def raw(array: NDArray) -> NDArray:
    """The elements' bit patterns."""
    return array.view(f"u{array.itemsize}")


def _exact(array: NDArray) -> NDArray:
    """The values in a type that holds any product of two of them, or wraps as they do."""
    return array if is_integer(array) else array.astype(np.float64)


def copy(src: NDArray, out: NDArray) -> None:
    out[...] = src


def relu(src: NDArray, out: NDArray) -> None:
    np.maximum(src, src.dtype.type(0), out=out)


def leaky_relu(src: NDArray, slope: Any, out: NDArray) -> None:
    if np.ndim(slope) == 0 and 0 < slope <= 1:
        np.maximum(src, src * slope, out=out)  # several times quicker than choosing
    else:
        out[...] = np.where(src < 0, src * slope, src)


def divide(src0: NDArray, src1: Any, out: NDArray) -> None:
    """Integers divide as in C, and give all ones for a zero divisor."""
    if not is_integer(out):
        np.divide(src0, src1, out=out)
        return
    quotient = (src0 - np.fmod(src0, src1)) // src1
    out[...] = np.where(src1 == 0, ~out.dtype.type(0), quotient)


def reciprocal(src: NDArray, out: NDArray) -> None:
    divide(np.ones((), src.dtype), src, out)


def rsqrt(src: NDArray, out: NDArray) -> None:
    out[...] = 1 / np.sqrt(_exact(src))


def invert(src: NDArray, out: NDArray) -> None:
    np.invert(raw(src), out=raw(out))


def shift_left(src: NDArray, places: Any, out: NDArray) -> None:
    """A signed element keeps its sign bit."""
    sign = src & np.iinfo(src.dtype).min
    out[...] = src << places & np.iinfo(src.dtype).max | sign


def add_relu(src0: NDArray, src1: NDArray, out: NDArray) -> None:
    relu(np.add(src0, src1, out=out), out)


def sub_relu(src0: NDArray, src1: NDArray, out: NDArray) -> None:
    relu(np.subtract(src0, src1, out=out), out)


def abs_sub(src0: NDArray, src1: NDArray, out: NDArray) -> None:
    np.abs(np.subtract(src0, src1, out=out), out=out)


def exp_sub(src0: NDArray, src1: NDArray, out: NDArray) -> None:
    np.exp(np.subtract(src0, src1, out=out, dtype=out.dtype), out=out)


def mul_add_dst(src0: NDArray, src1: Any, dst: NDArray, out: NDArray) -> None:
    """Rounds once."""
    out[...] = _exact(src0) * src1 + dst


def mul_dst_add(src0: NDArray, src1: NDArray, dst: NDArray, out: NDArray) -> None:
    mul_add_dst(src0, dst, src1, out)


def mul_dst_add_relu(src0: NDArray, src1: NDArray, dst: NDArray, out: NDArray) -> None:
    mul_dst_add(src0, src1, dst, out)
    relu(out, out)


def axpy(src: NDArray, dst: NDArray, scalar: Any, out: NDArray) -> None:
    mul_add_dst(src, scalar, dst, out)


def tree_sum(values: NDArray) -> NDArray:
    """Sums the last axis, whose length is a power of two, in pairs, rounding at each level."""
    while values.shape[-1] > 1:
        values = values[..., ::2] + values[..., 1::2]
    return values[..., 0]
