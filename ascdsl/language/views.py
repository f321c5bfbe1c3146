"""What a tensor object holds: a position in one of several named allocations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from ascdsl.language.builder import require
from ascdsl.language.scalars import Int, expression, integer, is_constant, select, value_of
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import Allocation, Ref


@attrs.frozen(eq=False)
class View:
    """`offset` bytes into `candidates[which]`. A tensor that is not placed yet has none."""

    dtype: DType | None = None
    candidates: tuple[Allocation, ...] = ()
    which: Int = 0
    offset: Int = 0

    @property
    def space(self) -> Space | None:
        return self.candidates[0].space if self.candidates else None

    @property
    def base(self) -> Any:
        return pick(self.which, [value_of(candidate.base) for candidate in self.candidates])

    @property
    def size(self) -> Any:
        return pick(self.which, [value_of(candidate.size) for candidate in self.candidates])

    def ref(self) -> Ref:
        assert self.dtype is not None
        return Ref(self.candidates, self.dtype, expression(self.offset), expression(self.which))


def same_number(one: Any, other: Any) -> bool:
    """Whether two numbers are sure to be equal, and of one type."""
    if is_constant(one) or is_constant(other):
        return type(one) is type(other) and repr(one) == repr(other)
    return bool(one.expr == other.expr)


def pick(index: Int, numbers: Sequence[Any]) -> Any:
    """`numbers[index]`, for an index that is known to be legal and not negative."""
    if isinstance(index, int):
        return numbers[index]
    if all(same_number(number, numbers[0]) for number in numbers):
        return numbers[0]
    if len(numbers) == 2:
        return select(index, numbers[1], numbers[0])
    picked = numbers[-1]
    for candidate in reversed(range(len(numbers) - 1)):
        picked = select(index == candidate, numbers[candidate], picked)
    return picked


def byte_offset(elements: Any, dtype: DType, what: str = "an offset") -> Any:
    elements = integer(elements, what)
    if dtype.bits >= 8:
        return elements * dtype.sizeof()
    require(
        elements % 2 == 0,
        Kind.ALIGNMENT,
        f"{what} of {elements} {dtype} elements is not a whole number of bytes; make it even",
    )
    return elements // 2
