"""The kinds of operand that an instruction's fields declare."""

from __future__ import annotations

import enum
from typing import Any

import attrs

from ascdsl_isa.machine.core import Space, State


class Role(enum.Enum):
    TENSOR = "tensor"
    NUMBER = "number"
    """Known at issue. It may shape the footprint."""
    VALUE = "value"
    """Data for a Compute step, carried by the Stream row. The field itself holds None."""
    CONSTANT = "constant"
    """Known at compile time."""
    STATE = "state"
    """Captured from the core at issue."""


MAX_VALUES = 4


@attrs.frozen
class Operand:
    role: Role
    name: str = ""
    default: Any = attrs.field(factory=lambda: attrs.NOTHING)
    many: bool = False
    """The field is a tuple of such operands."""
    type: Any = int
    """For a number: int, bool, float, an IntEnum, or None for "as given". For a constant, its
    class: str, int, bool, DType, an Enum, or an attrs class."""
    unit: str = ""
    low: int = 0
    high: int = 0
    spaces: tuple[Space, ...] = ()
    reads: bool = False
    writes: bool = False
    state: State | None = None

    def described(self) -> str:
        """What it may hold, in the words of the documentation."""
        return ("a list, each " if self.many else "") + self._described_once()

    def _described_once(self) -> str:
        if self.role is Role.TENSOR:
            uses = " and ".join(["read"] * self.reads + ["written"] * self.writes)
            return f"{uses or 'a tensor'} in {', '.join(space.name for space in self.spaces)}"
        if self.role is Role.STATE:
            return "a setting"
        if self.role is Role.VALUE:
            return "a value"
        if self.role is Role.CONSTANT:
            return f"a constant {self.type.__name__}"
        if self.type is not int:
            return f"a {self.type.__name__}" if self.type else "an integer or a float"
        if self.unit == "bits":
            return f"a pattern of {self.high.bit_length()} bits"
        return f"{self.low} to {self.high}" + (f" ({self.unit})" if self.unit else "")


def as_field(operand: Operand) -> Any:
    return attrs.field(default=operand.default, metadata={Operand: operand}, kw_only=True)


def source(*spaces: Space, optional: bool = False, many: bool = False) -> Any:
    """A tensor that is read."""
    default = None if optional else attrs.NOTHING
    return as_field(Operand(Role.TENSOR, default=default, many=many, spaces=spaces, reads=True))


def destination(*spaces: Space, also_read: bool = False, many: bool = False) -> Any:
    """A tensor that is written."""
    return as_field(Operand(Role.TENSOR, many=many, spaces=spaces, reads=also_read, writes=True))


def mention(*spaces: Space) -> Any:
    """A tensor whose contents are neither read nor written."""
    return as_field(Operand(Role.TENSOR, spaces=spaces))


def number(
    low: int, high: int, unit: str = "", *, default: Any = attrs.NOTHING, many: bool = False
) -> Any:
    """An integer from `low` to `high`. Narrower limits of one target belong in `check`."""
    return as_field(Operand(Role.NUMBER, default=default, many=many, unit=unit, low=low, high=high))


def bits(*, default: Any = attrs.NOTHING) -> Any:
    """A pattern of 64 bits. It may be given signed or unsigned, and is held unsigned."""
    return number(0, (1 << 64) - 1, "bits", default=default)


def switch(*, default: Any = False) -> Any:
    return as_field(Operand(Role.NUMBER, default=default, type=bool, high=1))


def choice(options: type[enum.IntEnum], *, default: Any = attrs.NOTHING) -> Any:
    """A member of an enum, which may be chosen at run time."""
    return as_field(Operand(Role.NUMBER, default=default, type=options))


def scalar(*, default: Any = attrs.NOTHING, many: bool = False) -> Any:
    """An integer or float that the definition has to see. Prefer `value` for plain data."""
    return as_field(Operand(Role.NUMBER, default=default, many=many, type=None))


def value(*, many: bool = False) -> Any:
    """An integer or float that only a Compute step sees. There are at most MAX_VALUES."""
    return as_field(Operand(Role.VALUE, many=many))


def constant(kind: type, *, default: Any = attrs.NOTHING, many: bool = False) -> Any:
    return as_field(Operand(Role.CONSTANT, default=default, many=many, type=kind))


def captured(state: State) -> Any:
    """A sticky setting of the core, as a signed 64-bit integer."""
    return as_field(Operand(Role.STATE, default=0, state=state))
