"""What is decided while compiling: constants, unrolling and the kind of kernel."""

from __future__ import annotations

import builtins
import enum
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar

import attrs

from ascdsl.language.builder import get_target
from ascdsl.language.scalars import Bool, Int, ceildiv, describe, integer, is_constant
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

_Value = TypeVar("_Value")


@attrs.frozen
class Constant(Generic[_Value]):
    """Marks an argument as known at compile time: `TILE: asc.ConstExpr[int]`.

    `asc.ConstExpr(value)` does the same for one value.
    """

    value: _Value


if TYPE_CHECKING:  # an editor should see the value's own type
    ConstExpr: TypeAlias = Annotated[_Value, "known at compile time"]
else:
    ConstExpr = Constant


def unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, Constant) else value


class KernelType(enum.Enum):
    """The cores that run one block."""

    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7

    @property
    def kind(self) -> KernelKind:
        mixed = {"MIX_AIC_1_1": KernelKind.MIX_1_1, "MIX_AIC_1_2": KernelKind.MIX_1_2}
        return mixed.get(self.name, KernelKind.VECTOR if "AIV" in self.name else KernelKind.CUBE)


@attrs.frozen(eq=False)
class RunTimeRange:
    """A range with a bound that is known only at run time. Only a `for` statement can use it."""

    start: Any
    stop: Any
    step: Any
    numbered_from: Any = None
    """Set by `enumerate`."""

    def item(self, counter: Any) -> Any:
        if self.numbered_from is None:
            return counter
        return (counter - self.start) // self.step + self.numbered_from, counter

    def __iter__(self) -> Iterator[Any]:
        raise Fault(
            Kind.TYPE,
            "only a `for` statement in a @asc.jit function can loop over a range with run-time "
            "bounds; comprehensions and zip need compile-time ones",
        )

    def __reversed__(self) -> Any:
        last = self.start + (ceildiv(self.stop - self.start, self.step) - 1) * self.step
        return range(last, self.start - self.step, -self.step)


def range(*bounds: Int) -> Any:
    """Python's `range`, whose bounds may be run-time values. A loop over it is not unrolled."""
    checked = [integer(bound, "a bound of range()") for bound in bounds]
    if all(map(is_constant, checked)) or len(checked) > 3:
        return builtins.range(*checked)
    start, stop, step = (0, *checked, 1) if len(checked) == 1 else (*checked, 1)[:3]
    return RunTimeRange(start, stop, step)


@attrs.frozen(init=False)
class static_range:
    """A range that is unrolled, so that its counter is a compile-time number."""

    values: builtins.range

    def __init__(self, *bounds: int) -> None:
        for bound in bounds:
            if not is_constant(bound):
                raise Fault(
                    Kind.TYPE,
                    f"static_range needs compile-time bounds, but got {describe(bound)}; use "
                    "range(), or annotate the argument with asc.ConstExpr",
                )
        object.__setattr__(self, "values", builtins.range(*map(operator.index, bounds)))

    def __iter__(self) -> Iterator[int]:
        return iter(self.values)

    def __reversed__(self) -> Iterator[int]:
        return reversed(self.values)

    def __len__(self) -> int:
        return len(self.values)


def static_assert(test: Bool, message: str | None = None) -> None:
    """Stops the compilation unless `test` holds, even inside a run-time branch."""
    if not is_constant(test):
        raise Fault(Kind.TYPE, f"static_assert got {describe(test)}; use assert instead")
    if not test:
        raise Fault(Kind.RANGE, message or "static_assert failed")


DEFAULT_C0_SIZE = ONE_BLK_SIZE = BLOCK_BYTES
TOTAL_L1_SIZE, TOTAL_L0C_SIZE, TOTAL_UB_SIZE = Space.L1, Space.L0C, Space.UB


def get_property(prop: int) -> int:
    """A constant of the chip, in bytes: `asc.property(asc.TOTAL_L1_SIZE)`."""
    return get_target().sizes[prop] if isinstance(prop, Space) else prop
