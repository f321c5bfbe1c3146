"""How each type of value passes between C++ and Python.

A call sends two lists of words. Its *constants* choose the routine, and its *values* are the
routine's inputs. Each class here writes the C++ that appends to them, and reads them back.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import attrs

from ascdsl.language.places import TPosition
from ascdsl.language.scalars import expression, value_of
from ascdsl.language.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascdsl.language.views import View
from ascdsl_backends.ascendc.macros import DATA_TYPES
from ascdsl_backends.ascendc.vocabulary import members
from ascdsl_backends.interpreter.bytecode.operations import as_number
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DTYPES, DType, uint8
from ascdsl_isa.program.ir import Allocation
from ascdsl_isa.program.scalar import Type

_POSITIONS = {each.space: each for each in reversed(TPosition) if each is not TPosition.MAX}


class Reader(Protocol):
    """The words of one call, in the order in which C++ appended them."""

    def constant(self) -> int: ...
    def value(self, kind: Type) -> Any: ...
    def name(self) -> str: ...
    def instance(self) -> Any: ...


class Passing:
    cpp: str
    """Its type in C++."""
    by_reference = False

    @property
    def argument(self) -> str:
        """The type of a parameter."""
        return f"const {self.cpp}&" if self.by_reference else self.cpp

    @property
    def output(self) -> str:
        """The type of a parameter that receives a result."""
        return f"{self.cpp}&"

    def send(self, text: str, constant: bool) -> Iterator[str]:
        """The statements that append the C++ expression `text` to `call`."""
        raise NotImplementedError

    def read(self, reader: Reader, constant: bool) -> Any:
        raise NotImplementedError

    def receive(self, text: str) -> Iterator[str]:
        """The statements that store a result in `text`."""
        raise TypeError(f"a {self.cpp} cannot be a result")

    def words(self, result: Any) -> Iterator[Any]:
        """The numbers that `receive` expects."""
        raise NotImplementedError

    def literal(self, value: Any) -> str:
        """A default value in C++."""
        return "{}"

    def parts(self) -> Iterator[Passing]:
        """The types that have to be declared for this one, innermost first."""
        yield self


@attrs.frozen
class NumberPassing(Passing):
    cpp: str
    kind: Type | None
    """None if C++ may give an integer or a float."""
    run_time: bool

    @property
    def output(self) -> str:
        return "ascdsl::Output" if self.kind is Type.INT else f"{self.cpp}&"

    def send(self, text: str, constant: bool) -> Iterator[str]:
        if self.kind is None:
            yield f"call.Constant(ascdsl::Number({text}).floating);"
        word = text if self.kind in (Type.INT, Type.BOOL) else f"ascdsl::Number({text}).word"
        yield f"call.{'Value' if self.run_time and not constant else 'Constant'}({word});"

    def read(self, reader: Reader, constant: bool) -> Any:
        kind = self.kind or (Type.FLOAT if reader.constant() else Type.INT)
        if self.run_time and not constant:
            return reader.value(kind)
        word = reader.constant()
        return bool(word) if kind is Type.BOOL else as_number(word, kind)

    def receive(self, text: str) -> Iterator[str]:
        yield f"{text} = call.{'Float' if self.kind is Type.FLOAT else ''}Result();"

    def words(self, result: Any) -> Iterator[Any]:
        yield result * 1.0 if self.kind is Type.FLOAT else result

    def literal(self, value: Any) -> str:
        return str(int(value or 0) if self.kind is Type.INT else value or 0).lower()


@attrs.frozen
class EnumPassing(Passing):
    cpp: str
    kind: enum.EnumType

    @property
    def numbers(self) -> dict[str, int]:
        """Of its members in C++."""
        known = {member: number for number, member in members(self.kind).items()}
        return {name: known[each] for name, each in self._members.items()}

    @property
    def _members(self) -> Mapping[str, enum.Enum]:
        return self.kind.__members__

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Constant(int64_t({text}));"

    def read(self, reader: Reader, constant: bool) -> Any:
        number = reader.constant()
        name = next((name for name, each in self.numbers.items() if each == number), str(number))
        if name not in self.kind.__members__:
            raise Fault(Kind.TYPE, f"ascdsl does not model the {self.kind.__name__} {name} here")
        return self.kind[name]

    def receive(self, text: str) -> Iterator[str]:
        yield f"{text} = {self.cpp}(call.Result());"

    def words(self, result: Any) -> Iterator[Any]:
        yield self.numbers[result.name]

    def literal(self, value: Any) -> str:
        return f"{self.cpp}(0)" if value is None else f"{self.cpp}::{value.name}"


class DataTypePassing(EnumPassing):
    """The host has two enums for a dtype. Both have the numbers of an operator's build here."""

    @property
    def argument(self) -> str:
        return "ascdsl::AnyEnum"

    @property
    def numbers(self) -> dict[str, int]:
        return DATA_TYPES | {name: DATA_TYPES[each.name] for name, each in self._members.items()}


@attrs.frozen
class DTypePassing(Passing):
    cpp: str = "typename"
    """A struct holds the name of the type instead."""

    def send(self, text: str, constant: bool) -> Iterator[str]:
        name = f"ascdsl::Element<{text}>::name" if self.cpp == "typename" else text
        yield f"call.Type({name});"

    def read(self, reader: Reader, constant: bool) -> Any:
        return _dtype(reader)

    def literal(self, value: Any) -> str:
        if self.cpp != "typename":
            return "nullptr"
        return value.ascendc if isinstance(value, DType) else "void"


def _dtype(reader: Reader) -> DType | None:
    number = reader.constant()
    return list(DTYPES.values())[number] if number >= 0 else None


@attrs.frozen
class TensorPassing(Passing):
    cpp: str = "ascdsl::Tensor"
    by_reference = True

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Add({text});"

    def read(self, reader: Reader, constant: bool) -> Any:
        dtype, number, bypass_l2 = _dtype(reader), reader.constant(), bool(reader.constant())
        name, (base, size, offset) = reader.name(), [reader.value(Type.INT) for _ in range(3)]
        if number == len(Space):
            return LocalTensor(dtype, name=name)
        space = Space(number)
        tensor = GlobalTensor(name=name) if space is Space.GM else LocalTensor(name=name)
        place = Allocation(name, space, expression(base), expression(size), bypass_l2)
        tensor.view = View(dtype, (place,), offset=offset)
        if isinstance(tensor, LocalTensor):
            tensor.position = _POSITIONS[space]
        return tensor

    def receive(self, text: str) -> Iterator[str]:
        yield f"call.Result({text});"

    def words(self, result: Any) -> Iterator[Any]:
        view = result.placed
        yield from (int(result.space), view.base, view.size, value_of(expression(view.offset)))


class PointerPassing(Passing):
    """A pointer into GM. It counts in bytes."""

    cpp = "const void*"

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Pointer({text});"

    def read(self, reader: Reader, constant: bool) -> Any:
        return GlobalAddress(reader.value(Type.INT), uint8)


@attrs.frozen
class ObjectPassing(Passing):
    """An instance of a library's class. C++ holds its fields, and only Python understands them."""

    cpp, by_reference = "ascdsl::Object", True

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Add({text});"

    def read(self, reader: Reader, constant: bool) -> Any:
        return reader.instance()


@attrs.frozen
class Member:
    name: str
    cpp_name: str
    passing: Passing
    default: Any
    keyword: str
    """Its name in the constructor."""


@attrs.frozen
class StructPassing(Passing):
    cpp: str
    kind: type
    members: tuple[Member, ...]
    by_reference = True

    def send(self, text: str, constant: bool) -> Iterator[str]:
        for each in self.members:
            yield from each.passing.send(f"{text}.{each.cpp_name}", constant)

    def read(self, reader: Reader, constant: bool) -> Any:
        return self.kind(**{e.keyword: e.passing.read(reader, constant) for e in self.members})

    def receive(self, text: str) -> Iterator[str]:
        for each in self.members:
            yield from each.passing.receive(f"{text}.{each.cpp_name}")

    def words(self, result: Any) -> Iterator[Any]:
        for each in self.members:
            yield from each.passing.words(getattr(result, each.name))

    def literal(self, value: Any) -> str:
        given = self.members if value is not None else ()
        return f"{{{', '.join(e.passing.literal(getattr(value, e.name)) for e in given)}}}"

    def parts(self) -> Iterator[Passing]:
        for each in self.members:
            yield from each.passing.parts()
        yield self


@attrs.frozen
class ArrayPassing(Passing):
    item: Passing
    length: str
    """A C++ expression."""

    @property
    def cpp(self) -> str:  # type: ignore[override]
        return f"const {self.item.cpp}{'* const' * self._of_objects}*"

    @property
    def _of_objects(self) -> bool:
        return isinstance(self.item, ObjectPassing)

    def send(self, text: str, constant: bool) -> Iterator[str]:
        each = " ".join(self.item.send(f"{'*' * self._of_objects}{text}[at]", constant))
        yield f"for (int at = 0, end = call.Length({self.length}); at < end; ++at) {{ {each} }}"

    def read(self, reader: Reader, constant: bool) -> Any:
        return [self.item.read(reader, constant) for _ in range(reader.constant())]

    def parts(self) -> Iterator[Passing]:
        return self.item.parts()


class ShapePassing(Passing):
    cpp, by_reference = "std::vector<int64_t>", True

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Length({text}.size()); for (int64_t each : {text}) call.Constant(each);"

    def read(self, reader: Reader, constant: bool) -> Any:
        return [reader.constant() for _ in range(reader.constant())]
