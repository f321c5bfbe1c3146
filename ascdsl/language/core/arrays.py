"""Small arrays of scalars, indexed at run time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ascdsl.language.builder import fail, suggested_name
from ascdsl.language.context import Purpose, Untracked, current
from ascdsl.language.scalars import (
    Int,
    Number,
    Scalar,
    convert,
    describe,
    expression,
    integer,
    is_constant,
)
from ascdsl.language.tensors import checked_dtype
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.program import scalar as ir
from ascdsl_isa.program.ir import ZERO, Assign, For

MAX_ARRAY_LENGTH = 4096


class Array(Untracked):
    """Scalars in a core's registers. A value is cast to the dtype as it is stored."""

    def __init__(self, dtype: dtypes.DType, length: int) -> None:
        if not is_constant(length):
            raise Fault(Kind.TYPE, f"an array's length must be constant, not {describe(length)}")
        if not 1 <= integer(length, "an array's length") <= MAX_ARRAY_LENGTH:
            raise Fault(
                Kind.LIMIT,
                f"an array holds 1 to {MAX_ARRAY_LENGTH} scalars, not {length}; use a tensor in UB",
            )
        self.dtype = checked_dtype(dtype)
        self._name = suggested_name("array")
        held = current().register(self._name, ir.type_holding(dtype), Purpose.VARIABLE)
        self.storage = ir.Array(held.name, held.type, int(length))

    def __len__(self) -> int:
        return self.storage.length

    def __iter__(self) -> Iterator[Scalar]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Int) -> Scalar:
        # Read now: the element may be assigned before the value is used.
        element = self._element(index)
        return Scalar(current().save(element, f"{self._name}_item", Purpose.TEMPORARY))

    def __setitem__(self, index: Int, value: Number) -> None:
        context = current()
        context.add(Assign(self._element(index), self._stored(value), context.site()))

    def fill(self, value: Number) -> None:
        context = current()
        site = context.site()
        counter = context.register("slot", ir.Type.INT, Purpose.COUNTER)
        store = Assign(ir.Element(self.storage, counter), self._stored(value), site)
        context.add(For(counter, ZERO, ir.Const(len(self)), ir.Const(1), (store,), site))

    def _stored(self, value: Number) -> ir.Expr:
        given = expression(value, f"an element of {self._name}")
        exact = self.dtype.bits == 64 and given.type is self.storage.type
        return given if exact else expression(convert(value, self.dtype))

    def _element(self, index: Int) -> ir.Element:
        index = integer(index, f"an index into {self._name}")
        if isinstance(index, int) and not -len(self) <= index < len(self):
            fail(Kind.BOUNDS, f"index {index} is outside the {len(self)} elements of {self._name}")
        return ir.Element(self.storage, expression(index))


def array(dtype: dtypes.DType, length: int | Sequence[Any], /, fill_value: Number = 0) -> Array:
    """An array of `length` scalars, or of the given ones: `asc.array(asc.int32, [4, 8])`."""
    if not isinstance(length, Sequence):
        filled = Array(dtype, length)
        filled.fill(fill_value)
        return filled
    listed = Array(dtype, len(length))
    for index, value in enumerate(length):
        listed[index] = value
    return listed
