"""The enums and params structs of the header: what spellings name, and what vendor.toml adds."""

from __future__ import annotations

import enum
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import Any

import attrs

from ascdsl_isa.instructions.definition.operands import Operand, Role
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
    """A params struct."""

    name: str
    facts: Mapping[str, Any]
    """Its table in vendor.toml."""
    types: dict[str, str]
    """Each field's C++ type."""

    @property
    def orders(self) -> list[list[str]]:
        return [order.split() for order in self.facts.get("orders", ())]

    @property
    def generic(self) -> bool:
        """Whether it takes template arguments that make no difference here."""
        return "template" in self.facts and "<" not in self.name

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
        for name in VENDOR["structs"]:
            self._layout(name)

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
                default = layout.facts.get("defaults", {}).get(field, nested_default)
                yield f".{field}{path}", self.value_of(str(default))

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

    def _layout(self, name: str) -> StructLayout:
        if name not in self.structs:
            facts = VENDOR["structs"].get(name, {})
            fields = " ".join([*facts.get("orders", ()), facts.get("others", "")]).split()
            types = dict.fromkeys(fields, INTEGER) | facts.get("types", {})
            self.structs[name] = StructLayout(name, facts, types)
        return self.structs[name]

    def _struct(self, struct: StructLiteral) -> StructLayout:
        fixed = [term.text for term in struct.template if isinstance(term, Verbatim)]
        layout = self._layout(f"{struct.name}<{', '.join(fixed)}>" if fixed else struct.name)
        for path, term in struct.fields:
            owner = layout
            *outer, field = path.split(".")
            for each in outer:
                owner = self.structs[owner.types[each]]
            if field not in owner.facts.get("types", {}):
                given = self.type_of(term)
                whole = given == NUMBER and not (isinstance(term, Operand) and term.type is None)
                owner.types[field] = INTEGER if whole else given
        return layout

    def _configuration(self, kind: Any) -> StructLayout:
        """The struct for an attrs class. Its fields are the class's, in the same order."""
        layout = self._layout(kind.__name__)
        fields = attrs.fields(attrs.resolve_types(kind))
        for field in fields:
            is_enum = isinstance(field.type, enum.EnumType)
            field_type = self._enum(field.type) if is_enum else INTEGER
            if not layout.facts:
                layout.types[camel_case(field.name)] = field_type
        return layout
