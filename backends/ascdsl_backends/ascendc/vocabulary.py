"""The enums and params structs of the header, as the spellings name them."""

from __future__ import annotations

import enum
import itertools
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any

import attrs

from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.params import STRUCTS, cpp_default, fields_of, member_of
from ascdsl_isa.instructions.definition.spelling import (
    StaticCast,
    StructLiteral,
    Term,
    Verbatim,
    camel_case,
)
from ascdsl_isa.machine.dtypes import DType

INTEGER, NUMBER, TENSOR, LIST = "int64_t", "ascdsl::Number", "ascdsl::Tensor", "ascdsl::List"

VENDOR: Mapping[str, Any] = tomllib.loads(
    (resources.files(__package__) / "vendor.toml").read_text("utf-8")
)


def members(kind: enum.EnumType) -> dict[int, enum.Enum]:
    """Each member of an enum, by the number that it has in C++."""
    listed: list[enum.Enum] = list(kind)
    return {each if isinstance(each, int) else at: each for at, each in enumerate(listed)}


@attrs.define
class StructLayout:
    """A params struct or a configuration in C++.

    Its integers have 64 bits, so a value that the chip's field would truncate is reported.
    """

    name: str
    template: str
    types: dict[str, str]
    """Each field's C++ type."""
    defaults: Mapping[str, int]
    aliases: Mapping[str, str]
    orders: list[list[str]]
    """Each constructor's parameters."""

    @classmethod
    def of(cls, name: str, kind: type) -> StructLayout:
        """Its fields are integers until a spelling shows otherwise."""
        fields = {
            member_of(field).cpp_name or camel_case(field.name): field
            for field in fields_of(kind)
            if member_of(field).in_cpp
        }
        every_length = range(1, len(fields) + 1)
        orders = [
            list(fields)[:each] if isinstance(each, int) else list(map(camel_case, each.split()))
            for each in getattr(kind, "constructors", every_length) or [len(fields)]
        ]
        others = map(camel_case, getattr(kind, "cpp_only", "").split())
        types = dict.fromkeys(itertools.chain(*orders, fields, others), INTEGER)
        types |= {at: array for at, each in fields.items() if (array := member_of(each).cpp_type)}
        defaults = {at: cpp_default(each) for at, each in fields.items()}
        aliases = {at: member_of(each).cpp_alias for at, each in fields.items()}
        return cls(name, getattr(kind, "template", ""), types, defaults, aliases, orders)

    @property
    def generic(self) -> bool:
        """Whether it takes template arguments that make no difference here."""
        return bool(self.template) and "<" not in self.name

    @property
    def cpp_type(self) -> str:
        return f"{self.name}OfAnyType" if self.generic else self.name


class Vocabulary:
    """It grows as spellings mention types."""

    def __init__(self) -> None:
        self.enums: dict[str, dict[str, int]] = {
            name: {member: at for at, member in enumerate(listed)}
            for name, listed in VENDOR["enums"].items()
        }
        self.structs: dict[str, StructLayout] = {}

    def type_of(self, term: Term) -> str:
        """The C++ type of a parameter or a field that is given this term."""
        match term:
            case StructLiteral():
                return self._struct(term).name
            case StaticCast(operand=operand):
                return TENSOR if operand.role is Role.TENSOR else NUMBER
            case Verbatim():
                scope = term.text.rpartition("::")[0]
                return scope or NUMBER
            case Operand(many=True):
                return LIST
            case Operand(role=Role.TENSOR):
                return TENSOR
            case Operand(type=enum.EnumType() as kind):
                return self._enum(kind)
            case Operand(type=type() as kind) if attrs.has(kind) and kind is not DType:
                return self._configuration(kind).name
            case Operand(type=kind) if kind is str:
                return "const char*"
        return NUMBER

    def cpp_type(self, name: str) -> str:
        return self.structs[name].cpp_type if name in self.structs else name

    def leaves(self, cpp_type: str) -> Iterator[tuple[str, int]]:
        """How to reach each number in a value of this type, and the default of that number."""
        if cpp_type not in self.structs:
            yield "", 0
            return
        layout = self.structs[cpp_type]
        for field, field_type in layout.types.items():
            for path, nested_default in self.leaves(field_type):
                yield f".{field}{path}", layout.defaults.get(field, nested_default)

    def value_of(self, text: str) -> int:
        """The number that a word of C++ stands for."""
        scope, _, word = text.rpartition("::")
        if scope:
            return self.enums[scope][word]
        return int(word == "true") if word in ("true", "false") else int(word)

    def _enum(self, kind: enum.EnumType) -> str:
        name: str = VENDOR["built_in"].get(kind.__name__, kind.__name__)
        self.enums[name] = {member.name: number for number, member in members(kind).items()}
        return name

    def _layout(self, name: str, kind: type) -> StructLayout:
        if name not in self.structs:
            self.structs[name] = StructLayout.of(name, kind)
        return self.structs[name]

    def _struct(self, struct: StructLiteral) -> StructLayout:
        # A nested struct enters the vocabulary first, and so is defined first.
        given = [(field, term, self.type_of(term)) for field, term in struct.fields]
        fixed = [term.text for term in struct.template if isinstance(term, Verbatim)]
        name = f"{struct.name}<{', '.join(fixed)}>" if fixed else struct.name
        layout = self._layout(name, STRUCTS[struct.name])
        for field, term, kind in given:
            whole = kind == NUMBER and not (isinstance(term, Operand) and term.type is None)
            if kind != LIST:
                layout.types[field] = INTEGER if whole else kind
        return layout

    def _configuration(self, kind: Any) -> StructLayout:
        """The struct for an attrs class. Its fields are the class's, in the same order."""
        layout = self._layout(kind.__name__, kind)
        for name, field in zip(layout.types, fields_of(attrs.resolve_types(kind)), strict=True):
            held: object = field.type
            if isinstance(held, enum.EnumType):
                layout.types[name] = self._enum(held)
        return layout
