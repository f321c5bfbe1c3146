"""The language in which vector instructions state their formulas.

A formula is a Python function of Vectors. Calling it computes nothing: it builds a graph, which
the interpreter compiles. A Vector of one lane, or a plain number, stands for any number of lanes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType, float32, float64, half, int64, uint8, uint32

BIT = DType("bit", 1, False, "bool", "bool")
"""The type of a condition. In memory, eight lanes share a byte, and the first is the lowest bit."""

FLOAT_FORMATS = {
    float32: (23, -126, (2 - 2**-23) * 2.0**127),
    half: (10, -14, 65504.0),
    dtypes.bfloat16: (7, -126, (2 - 2**-7) * 2.0**127),
    dtypes.fp8_e4m3fn: (3, -6, 448.0),
    dtypes.fp8_e5m2: (2, -14, 57344.0),
    dtypes.fp4_e2m1: (1, 0, 6.0),
    dtypes.fp4_e1m2: (2, 0, 1.75),
}
"""Mantissa bits, the exponent of the smallest normal number, and the largest number."""

Given: TypeAlias = "Vector | float"


def unsigned(bits: int) -> DType:
    return dtypes.DTYPES[f"uint{bits}"]


def signed(bits: int) -> DType:
    return dtypes.DTYPES[f"int{bits}"]


def is_signed(dtype: DType) -> bool:
    return dtype.name.startswith("int")


def _operator(op: str, *, swapped: bool = False) -> Callable[[Vector, Given], Vector]:
    def method(self: Vector, other: Given) -> Vector:
        sides = _alike(self, other)[:: -1 if swapped else 1]
        return _lanewise(op, *sides)

    return method


@attrs.frozen(eq=False)
class Vector:
    """Some lanes of one type. Integers wrap, and floats round to even after every operation."""

    op: str
    dtype: DType
    lanes: int
    args: tuple[Vector, ...] = ()
    detail: Any = None

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    """An integer quotient is truncated. It must exist."""
    __lshift__, __rshift__ = _operator("shl"), _operator("shr")
    """By fewer places than a lane has bits."""
    __lt__, __gt__ = _operator("lt"), _operator("lt", swapped=True)
    __le__, __ge__ = _operator("le"), _operator("le", swapped=True)
    equals = _operator("eq")

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on its data; use where")

    def __invert__(self) -> Vector:
        return (self.raw() ^ -1).view(self.dtype)

    def __neg__(self) -> Vector:
        if self.dtype.floating:
            return (self.raw() ^ 1 << self.dtype.bits - 1).view(self.dtype)
        return constant(0, self.dtype) - self

    def __abs__(self) -> Vector:
        if self.dtype.floating:
            return (self.raw() & ~(1 << self.dtype.bits - 1)).view(self.dtype)
        return where(self < 0, -self, self)

    def __getitem__(self, index: Any) -> Vector:
        """The lanes that a numpy index picks."""
        picked = np.atleast_1d(np.arange(self.lanes)[index])
        return Vector("shuffle", self.dtype, len(picked), (self,), picked)

    def repeat(self, times: int) -> Vector:
        return self[np.arange(self.lanes).repeat(times)]

    def is_nan(self) -> Vector:
        if self.dtype in (half, dtypes.bfloat16):
            return abs(self).raw() > constant(np.inf, self.dtype).raw()
        return ~self.equals(self)

    def sign_bit(self) -> Vector:
        return self.view(signed(self.dtype.bits)) < 0

    def raw(self) -> Vector:
        """The lanes' bit patterns."""
        return self if self.dtype is BIT else self.view(unsigned(self.dtype.bits))

    def view(self, dtype: DType) -> Vector:
        """The same bytes as lanes of another type. The first of two 4-bit lanes is low."""
        if dtype is self.dtype:
            return self
        if self.dtype.bits == 4:
            codes = _held_as(self, uint8)
            return (codes[::2] | codes[1::2] << 4).view(dtype)
        if dtype.bits == 4:
            pairs = self.view(uint8)
            return _held_as(alternate(pairs & 15, pairs >> 4), dtype)
        return Vector("view", dtype, self.lanes * self.dtype.bits // dtype.bits, (self,))

    def astype(self, dtype: DType) -> Vector:
        """As numpy converts. A float that becomes an integer must fit."""
        if dtype is self.dtype:
            return self
        if self.dtype is dtypes.int4:
            return (_held_as(self, dtypes.int8) << 4 >> 4).astype(dtype)
        if dtype is dtypes.int4:
            return _held_as(self.astype(uint8) & 15, dtype)
        if _is_narrow(self.dtype):
            return _widened(self).astype(dtype)
        if not _is_narrow(dtype):
            return Vector("convert", dtype, self.lanes, (self,))
        rounds_once = self.dtype is float64 and dtype is not dtypes.bfloat16
        return _narrowed(_rounded_to_odd(self) if rounds_once else self.astype(float32), dtype)


def constant(numbers: Any, dtype: DType) -> Vector:
    """One lane for a number, or one for each number of a sequence."""
    if dtype.floating:
        held = np.array(numbers, dtype.numpy, ndmin=1)
        patterns = held.view(f"u{held.itemsize}").tolist()
    else:
        listed = numbers if np.ndim(numbers) else [numbers]
        patterns = [int(number) % (1 << dtype.bits) for number in listed]
    return Vector("constant", dtype, len(patterns), (), patterns)


def where(condition: Vector, then: Given, otherwise: Given) -> Vector:
    sides = _alike(then, otherwise)
    return _node("where", sides[0].dtype, condition, *sides)


def join(*parts: Vector) -> Vector:
    """The lanes of all parts, in order."""
    return Vector("join", parts[0].dtype, sum(part.lanes for part in parts), parts)


def alternate(*parts: Vector) -> Vector:
    """One lane of each part in turn."""
    whole = join(*parts)
    return whole[np.arange(whole.lanes).reshape(len(parts), -1).T.ravel()]


def zeros(lanes: int, dtype: DType) -> Vector:
    return constant([0] * lanes, dtype)


def function(name: str, values: Vector) -> Vector:
    """sqrt, floor, ceil, trunc or rint, which are exact."""
    return _lanewise(name, values)


def approximated(ufunc: np.ufunc, values: Vector) -> Vector:
    """What a function of numpy, such as exp, gives for half or float32."""
    return Vector("ufunc", values.dtype, values.lanes, (values,), ufunc)


def address_of(values: Vector) -> Vector:
    """A table that holds these lanes, for `take`."""
    return Vector("spill", values.dtype, 1, (values,))


def take(table: Vector, offsets: Vector) -> Vector:
    """The elements at these byte offsets. Every offset must be inside the table."""
    return Vector("take", table.dtype, offsets.lanes, (table, offsets.astype(int64)))


def put(table: Vector, offsets: Vector, values: Vector, on: Vector | None = None) -> Vector:
    """The effect of storing each lane that is on at its byte offset, first lane first."""
    condition = constant(1, BIT) if on is None else on
    stored = _node("put", values.dtype, condition, values, offsets.astype(int64))
    return attrs.evolve(stored, args=(*stored.args, table))


def only(on: Vector, values: Vector) -> Vector:
    """An output of which only the lanes that are on are stored."""
    return _node("only", values.dtype, on, values)


def refuse(wrong: Vector) -> Vector:
    """The effect of stopping with a fault if any lane is true."""
    return Vector("refuse", BIT, wrong.lanes, (wrong,))


def _node(op: str, dtype: DType, *args: Vector) -> Vector:
    lanes = max(each.lanes for each in args)
    if any(each.lanes not in (1, lanes) for each in args):
        raise TypeError(f"{op} of {[each.lanes for each in args]} lanes")
    spread = (each if each.lanes == lanes else each.repeat(lanes) for each in args)
    return Vector(op, dtype, lanes, tuple(spread))


def _alike(*given: Given) -> Sequence[Vector]:
    (dtype,) = {each.dtype for each in given if isinstance(each, Vector)}
    return [each if isinstance(each, Vector) else constant(each, dtype) for each in given]


def _lanewise(op: str, *args: Vector) -> Vector:
    """float32 has over twice the digits of a narrow type, so rounding twice does no harm."""
    dtype = BIT if op in ("lt", "le", "eq") else args[0].dtype
    if _is_narrow(args[0].dtype):
        return _lanewise(op, *map(_widened, args)).astype(dtype)
    return _node(op, dtype, *args)


def _is_narrow(dtype: DType) -> bool:
    return dtype.floating and dtype.bits < 32


def _held_as(values: Vector, dtype: DType) -> Vector:
    """A 4-bit lane is held in the low bits of a byte."""
    return Vector("view", dtype, values.lanes, (values,))


def _widened(values: Vector) -> Vector:
    if values.dtype is half:
        return Vector("convert", float32, values.lanes, (values,))
    if values.dtype is dtypes.bfloat16:
        return (values.raw().astype(uint32) << 16).view(float32)
    if values.dtype not in FLOAT_FORMATS:
        table = address_of(constant(dtypes.code_values(values.dtype), float32))
        return take(table, values.raw().astype(int64) * 4)
    return decoded(values)


def _narrowed(values: Vector, dtype: DType) -> Vector:
    bits = values.raw()
    if dtype is half:
        return Vector("convert", half, values.lanes, (values,))
    if dtype is dtypes.bfloat16:
        rounded = where(values.is_nan(), 0x7FFF, bits + (bits >> 16 & 1) + 0x7FFF >> 16)
        return rounded.astype(dtypes.uint16).view(dtype)
    if dtype is dtypes.fp8_e8m0:
        exponent = bits + (1 << 22) >> 23
        return where((values > 0) & (exponent < 255), exponent, 255).astype(uint8).view(dtype)
    return encoded(values, dtype)


def _rounded_to_odd(values: Vector) -> Vector:
    """A float32 that rounds to any narrower type as the double would."""
    nearest = values.astype(float32)
    exact = nearest.astype(float64)
    odd = nearest.raw() - (abs(exact) > abs(values)).astype(uint32) | 1
    return where(exact.equals(values) | values.is_nan(), nearest, odd.view(float32))


def _layout(dtype: DType) -> tuple[int, float, int]:
    """A narrow type's places from float32's, the ratio of their biases, and its largest code."""
    mantissa, lowest, largest = FLOAT_FORMATS[dtype]
    places, ratio = 23 - mantissa, 2.0 ** (lowest + 126)
    return places, ratio, int(np.float32(largest / ratio).view(np.uint32)) >> places


def decoded(values: Vector) -> Vector:
    """A narrow float as float32, from its bits."""
    places, ratio, last = _layout(values.dtype)
    sign = 1 << values.dtype.bits - 1
    codes = _held_as(values, unsigned(max(values.dtype.bits, 8))).astype(uint32)
    size = codes & sign - 1
    finite = (size << places).view(float32) * ratio
    infinite = size.equals(last + 1) & (size < sign - 1)
    number = where(size <= last, finite, where(infinite, constant(np.inf, float32), np.nan))
    return where(codes >= sign, -number, number)


def encoded(values: Vector, dtype: DType) -> Vector:
    """float32 as a narrow float. What overflows gets the code after the largest number's."""
    places, ratio, last = _layout(dtype)
    _, lowest, largest = FLOAT_FORMATS[dtype]
    size = where(abs(values) < 2 * largest, abs(values), 2 * largest)
    power = (where(size < 2.0**lowest, 2.0**lowest, size).raw() & 0xFF << 23).view(float32)
    carrier = power * 2.0**places
    codes = ((size + carrier - carrier) * (1 / ratio)).raw() >> places
    sign = 1 << dtype.bits - 1
    codes = where(codes > last, last + 1, codes) | (values.raw() >> 31) * sign
    codes = where(values.is_nan(), sign - 1, codes)
    return _held_as(codes.astype(unsigned(max(dtype.bits, 8))), dtype)
