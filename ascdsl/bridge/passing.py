"""How each type of value passes between C++ and Python.

A call sends two lists of words. Its *constants* choose the routine, and its *values* are the
routine's inputs. Each class here writes the C++ that appends to them, and reads them back.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any, Protocol

import attrs

from ascdsl.language.places import TPosition
from ascdsl.language.scalars import expression, value_of
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl.language.views import View
from ascdsl_backends.ascendc.vocabulary import members
from ascdsl_backends.interpreter.stream.catalog import as_number
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DTYPES, DType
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
        return str(value or 0).lower()


@attrs.frozen
class EnumPassing(Passing):
    cpp: str
    kind: enum.EnumType

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Constant(int64_t({text}));"

    def read(self, reader: Reader, constant: bool) -> Any:
        if (number := reader.constant()) not in members(self.kind):
            raise Fault(Kind.TYPE, f"ascdsl does not model the {self.cpp} with the number {number}")
        return members(self.kind)[number]

    def literal(self, value: Any) -> str:
        return f"{self.cpp}(0)" if value is None else f"{self.cpp}::{value.name}"


class DTypePassing(Passing):
    cpp = "typename"

    def send(self, text: str, constant: bool) -> Iterator[str]:
        yield f"call.Type(ascdsl::Element<{text}>::name);"

    def read(self, reader: Reader, constant: bool) -> Any:
        return _dtype(reader)

    def literal(self, value: Any) -> str:
        return value.ascendc if isinstance(value, DType) else "void"


def _dtype(reader: Reader) -> DType | None:
    number = reader.constant()
    return list(DTYPES.values())[number] if number >= 0 else None


class TensorPassing(Passing):
    cpp, by_reference = "ascdsl::Tensor", True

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
        return self.kind(**{e.name: e.passing.read(reader, constant) for e in self.members})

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
        return f"const {self.item.cpp}*"

    def send(self, text: str, constant: bool) -> Iterator[str]:
        each = " ".join(self.item.send(f"{text}[at]", constant))
        yield f"for (int at = 0, count = call.Length({self.length}); at < count; ++at) {{ {each} }}"

    def read(self, reader: Reader, constant: bool) -> Any:
        return [self.item.read(reader, constant) for _ in range(reader.constant())]

    def parts(self) -> Iterator[Passing]:
        return self.item.parts()
