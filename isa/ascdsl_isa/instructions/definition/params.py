"""Params structs, such as Nd2NzParams. One class declares a struct for every purpose.

- It is the class that a kernel uses in Python, built by position, by keyword or field by field.
- An instruction that inherits from it has its fields as operands.
- In a spelling, `Name{...}` stands for its fields.
- The C++ header's struct has the same fields in camelCase.

A field's default is that of its operand, or else zero. `member` states any exception.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Protocol,
    TypeAlias,
    TypeVar,
    dataclass_transform,
)

import attrs

from ascdsl_isa.instructions.definition.operands import Operand, Role

_Read = TypeVar("_Read")
_Written = TypeVar("_Written")


class RunTimeValue(Protocol):
    """What a kernel holds in place of a number that is known only when it runs."""

    @property
    def terms(self) -> int: ...


class Field(Generic[_Read, _Written]):
    """For type checkers: a kernel may store a run-time value, but an instruction sees a number."""

    if TYPE_CHECKING:

        def __get__(self, params: object, owner: object) -> _Read: ...
        def __set__(self, params: object, value: _Written) -> None: ...


Int: TypeAlias = Field[int, int | RunTimeValue]
Bool: TypeAlias = Field[bool, bool | RunTimeValue]
Number: TypeAlias = Field[int | float, int | float | RunTimeValue]
Ints: TypeAlias = Field[tuple[int, ...], Sequence[int | RunTimeValue]]


@attrs.frozen
class Member:
    """How a field differs from its operand. None and "" mean that it does not."""

    python: Any = None
    """Its default in Python, where pyasc's is followed."""
    cpp: int | None = None
    """Its default in C++, where that is not the one in Python."""
    operand: str = ""
    cpp_name: str = ""
    cpp_alias: str = ""
    cpp_type: str = ""
    """Needed for an array, such as `uint8_t[4]`."""
    in_cpp: bool = True


def member(operand: Any, /, **differences: Any) -> Any:
    """A field that is this operand, but for some attributes of Member."""
    metadata = {**operand.metadata, Member: Member(**differences)}
    return attrs.field(default=metadata[Operand].default, metadata=metadata, kw_only=True)


def reserved(default: int = 0) -> Any:
    """A field that is no operand. C++ that changes it is refused."""
    return attrs.field(default=default, kw_only=True)


def python_only(default: Any = attrs.NOTHING) -> Any:
    """A field that is no operand, and that C++ lacks or takes from the spelling."""
    return attrs.field(default=default, metadata={Member: Member(in_cpp=False)}, kw_only=True)


def member_of(field: attrs.Attribute[Any]) -> Member:
    found: Member = field.metadata.get(Member, Member())
    return found


class Params:
    """The base of every params struct."""

    template: ClassVar[str]
    """Its template parameters in C++."""
    constructors: ClassVar[tuple[int | str, ...]]
    """For each in C++: how many of the first fields it takes, or their names."""
    cpp_only: ClassVar[str]
    """Fields that only C++ has, besides any that a constructor names."""
    _names: ClassVar[frozenset[str]]

    def __setattr__(self, name: str, value: object) -> None:
        if name not in self._names:
            message = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise AttributeError(message, name=name, obj=self)
        object.__setattr__(self, name, value)


STRUCTS: dict[str, type[Params]] = {}
_Struct = TypeVar("_Struct", bound=type[Params])


@dataclass_transform(eq_default=False)
def struct(
    *constructors: int | str, template: str = "", cpp_only: str = ""
) -> Callable[[_Struct], _Struct]:
    """Completes a subclass of Params. Unless told otherwise, C++ constructs it from all fields."""

    def define(plain: _Struct) -> _Struct:
        made: _Struct = attrs.define(eq=False, slots=False, field_transformer=_for_python)(plain)
        made.template, made.constructors, made.cpp_only = template, constructors, cpp_only
        made._names = frozenset(field.name for field in fields_of(made))
        ranges = (f"{field.name}: {each.described()}" for field, each in operand_fields(made))
        made.__doc__ = "\n- ".join([inspect.cleandoc(plain.__doc__ or "") + "\n", *ranges])
        STRUCTS[made.__name__] = made
        return made

    return define


def _for_python(_: type, fields: list[attrs.Attribute[Any]]) -> list[attrs.Attribute[Any]]:
    """Gives each field its default. Those after `_: KW_ONLY` go by keyword."""
    made, by_keyword = [], False
    for field in fields:
        if field.name == "_":
            by_keyword = True
            continue
        default, operand = member_of(field).python, field.metadata.get(Operand)
        if default is None:
            is_number = operand and operand.role is Role.NUMBER and not operand.many
            default = 0 if is_number and field.default is attrs.NOTHING else field.default
        made.append(field.evolve(default=default, kw_only=by_keyword))
    return made


def fields_of(kind: type) -> tuple[attrs.Attribute[Any], ...]:
    return tuple(attrs.fields(kind))


def operand_fields(kind: type[Params]) -> Iterator[tuple[attrs.Attribute[Any], Operand]]:
    """Each field that is an operand, and that operand under its name in instructions."""
    for field in fields_of(kind):
        if operand := field.metadata.get(Operand):
            yield field, attrs.evolve(operand, name=member_of(field).operand or field.name)


def operands_in(params: Params) -> dict[str, Any]:
    """What a params object gives to an instruction."""
    return {
        member_of(field).operand or field.name: getattr(params, field.name)
        for field in fields_of(type(params))
        if Operand in field.metadata
    }


def cpp_default(field: attrs.Attribute[Any]) -> int:
    default = field.default if member_of(field).cpp is None else member_of(field).cpp
    return int(default) if isinstance(default, int | enum.IntEnum) else 0
