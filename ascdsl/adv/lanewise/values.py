"""Formulas of one lane. Python's operators on a `Value` record vector operations.

There is no comparison or select: those work on whole repeats only, which would multiply the least
temporary space. A *mask* is a lane of all ones or all zeros, and `where` blends bits by it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl.adv.lanewise.operands import Operand, Operation
from ascdsl.language import vector
from ascdsl.language.builder import get_target
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Number
from ascdsl.language.vector import RoundMode
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector.casts import MODES
from ascdsl_isa.machine.dtypes import DType, bfloat16, dtype_named, float32, half, int32, uint32

BITWISE: tuple[Operation, ...] = (vector.bitwise_and, vector.bitwise_or, vector.bitwise_not)
Term: TypeAlias = "Value | Number"

_INFINITY_BITS = 0x7F800000


@attrs.frozen(eq=False)
class Value:
    """`operation(*inputs, *extra)`; or else a source, or other elements' view of `inputs[0]`."""

    dtype: DType
    operation: Operation | None = None
    inputs: tuple[Value, ...] = ()
    extra: tuple[Any, ...] = ()
    source: Operand | None = None

    @property
    def stored(self) -> Value:
        """The value whose bytes this one is."""
        return self.inputs[0].stored if self.inputs and self.operation is None else self

    def then(self, operation: Operation, *extra: Any) -> Value:
        return Value(self.dtype, operation, (self,), extra)

    def _with(self, other: Term, of_tensors: Operation, of_scalar: Operation | None) -> Value:
        if of_scalar is not None and not isinstance(other, Value):
            return self.then(of_scalar, other)
        return Value(self.dtype, of_tensors, (self, filled(other, self.dtype)))

    def __add__(self, other: Term) -> Value:
        return self._with(other, vector.add, vector.adds)

    def __mul__(self, other: Term) -> Value:
        return self._with(other, vector.mul, vector.muls)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Term) -> Value:
        return self._with(other, vector.sub, None) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: Number) -> Value:
        return -self + other

    def __truediv__(self, other: Term) -> Value:
        return self._with(other, vector.div, None)

    def __rtruediv__(self, other: Number) -> Value:
        return filled(other, self.dtype) / self

    def __neg__(self) -> Value:
        return self * -1

    def __abs__(self) -> Value:
        return self.then(vector.abs) if self.dtype.floating else self.at_least(-self)

    def __and__(self, other: Value) -> Value:
        return self._with(other, vector.bitwise_and, None)

    def __or__(self, other: Value) -> Value:
        return self._with(other, vector.bitwise_or, None)

    def __invert__(self) -> Value:
        return self.then(vector.bitwise_not)

    def __lshift__(self, places: int) -> Value:
        return self.then(vector.shift_left, places)

    def __rshift__(self, places: int) -> Value:
        return self.then(vector.shift_right, places)

    def at_least(self, other: Term) -> Value:
        return self._with(other, vector.max, vector.maxs)

    def at_most(self, other: Term) -> Value:
        return self._with(other, vector.min, vector.mins)

    def within(self, limit: float) -> Value:
        return self.at_least(-limit).at_most(limit)

    def view(self, dtype: DType) -> Value:
        """The same bits as another type of the same size."""
        return Value(dtype, None, (self,))

    def rounded(self, mode: RoundMode = RoundMode.CAST_RINT) -> Value:
        """A whole number, as a float32."""
        return self.then(vector.cast, mode)

    def to(self, dtype: DType, mode: RoundMode = RoundMode.CAST_RINT) -> Value:
        """The number as another type, by way of a third type where the target needs that."""
        if dtype is self.dtype:
            return self
        casts = MODES[get_target().arch]
        scales = (self.dtype, dtype) == (int32, half)  # that cast multiplies by a stored scale
        if not scales and (modes := casts.get((self.dtype, dtype))):
            return Value(dtype, vector.cast, (self,), (mode if mode in modes else modes[0],))
        for way in (float32, half, bfloat16, int32):
            if way is not self.dtype and (self.dtype, way) in casts and _leads(way, dtype):
                whole = self.dtype is float32 and not dtype.floating  # so it is rounded only once
                return (self.rounded(mode) if whole else self).to(way).to(dtype, mode)
        raise Fault(Kind.TYPE, f"{get_target().name} cannot convert {self.dtype} to {dtype}")


def _leads(way: DType, dtype: DType) -> bool:
    casts = MODES[get_target().arch]
    return (way, dtype) in casts or any(
        (way, last) in casts and (last, dtype) in casts for last in (float32, half)
    )


def filled(term: Term, dtype: DType = float32) -> Value:
    return term if isinstance(term, Value) else Value(dtype, vector.duplicate, (), (term,))


def position(dtype: DType = float32) -> Value:
    """The number of the lane's column."""
    return Value(dtype, vector.create_vec_index)


def gathered(table: LocalTensor, index: Value) -> Value:
    """`table[index]`, in a formula that has one row."""
    offset = index.to(int32) * table.dtype.sizeof()
    return Value(table.dtype, vector.gather, (offset.view(uint32),), (table,))


def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """`a * b + c`. dav-3510 rounds it once, and dav-2201 rounds the product too."""
    return Value(c.dtype, vector.mul_add_dst, (c, a, b))


def exp(x: Value) -> Value:
    return x.then(vector.exp)


def ln(x: Value) -> Value:
    return x.then(vector.ln)


def sqrt(x: Value) -> Value:
    return x.then(vector.sqrt)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule. The constant term comes first."""
    *lower, second, highest = coefficients
    total = x * highest + second
    for coefficient in reversed(lower):
        total = total * x + coefficient
    return total


def quotient(index: Value, divisor: Any) -> Value:
    """`index // divisor` for whole numbers that index UB, held as float32."""
    inverse: Number = 1 / divisor
    return ((index + 0.5) * inverse).rounded(RoundMode.CAST_FLOOR)


def negative(x: Value) -> Value:
    """The mask of the lanes whose sign bit is set."""
    return x.view(int32) >> 31


def is_zero(x: Value) -> Value:
    return negative(abs(x).view(int32) - 1)


def is_finite(x: Value) -> Value:
    return negative(abs(x).view(int32) - _INFINITY_BITS)


def is_nan(x: Value) -> Value:
    return negative(_INFINITY_BITS - abs(x).view(int32))


def is_infinite(x: Value) -> Value:
    return ~(is_finite(x) | is_nan(x))


def nonzero(x: Value, like: DType) -> Value:
    """The mask, as wide as `like`, of the lanes that are not 0."""
    if x.dtype.bits == 8:
        mask = -x.view(dtype_named("uint8")).to(half).at_most(1)
    elif x.dtype.floating:
        mask = ~is_zero(x.to(float32))
    else:
        mask = -abs(x.view(_signed(x.dtype)).to(float32)).at_most(1)
    return mask.to(_signed(like))


def _signed(like: DType) -> DType:
    return dtype_named(f"int{like.bits}")


def where(mask: Value, then: Term, otherwise: Term, dtype: DType = float32) -> Value:
    """Either side may be NaN or infinite in the lanes that do not take it."""
    dtype = next((side.dtype for side in (then, otherwise) if isinstance(side, Value)), dtype)
    return (filled(then, dtype) & mask) | (filled(otherwise, dtype) & ~mask)


def sign_bit(x: Value) -> Value:
    return x.view(uint32) >> 31 << 31


def with_sign(magnitude: Value, of: Value) -> Value:
    return magnitude | sign_bit(of)
