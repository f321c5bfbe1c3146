"""Writes the C++ declarations of the register instructions, from their spellings."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from typing import Any

from ascdsl_backends.ascendc.vocabulary import VENDOR, members
from ascdsl_backends.interpreter.issue.vector_functions import MAX_STATEMENTS
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.instructions.definition.spelling import (
    Call,
    ElementType,
    Scratch,
    StaticCast,
    StructLiteral,
    Term,
    Verbatim,
    spelling_of,
)
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.instruction_set import INSTRUCTIONS

_FACTS = VENDOR["registers"]
_ZEROING = Verbatim("Reg::MaskMergeMode::ZEROING")


def constants_of(definition: type[RegisterInstruction]) -> list[Operand]:
    """The operands that a call sends as numbers, in order."""
    constants = (each for each in definition.operands if each.role is Role.CONSTANT)
    return [each for each in constants if each.type not in (str, DType)]


def registers_of(definition: type[RegisterInstruction]) -> list[str]:
    return [each.name for each in definition.operands if each.type is str]


def _spelled() -> Iterator[tuple[type[RegisterInstruction], Call]]:
    for _, definition in sorted(INSTRUCTIONS.items()):
        if issubclass(definition, RegisterInstruction) and (call := spelling_of(definition)):
            yield definition, call


def register_enums() -> Iterator[str]:
    kinds = {each.type for definition, _ in _spelled() for each in constants_of(definition)}
    yield '#include "ascdsl/generated_calls.h"'
    yield "namespace AscendC::Reg {"
    for kind in sorted(kinds, key=lambda each: each.__name__):
        if isinstance(kind, enum.EnumType) and kind.__name__ not in _FACTS["outer_enums"]:
            body = ", ".join(f"{each.name} = {number}" for number, each in members(kind).items())
            yield f"enum class {kind.__name__} {{ {body} }};"
    yield "}"


def register_calls() -> Iterator[str]:
    """Those that return their result or take a stream are written by hand."""
    yield '#include "ascdsl/register_types.h"'
    yield f"namespace ascdsl::reg {{ constexpr size_t kMostStatements = {MAX_STATEMENTS}; }}"
    for definition, call in _spelled():
        passed = {each.name for each in call.operands()}
        streams = any(isinstance(term, Scratch) for term in call.arguments)
        if streams or not passed.issuperset(registers_of(definition)):
            continue
        name, function = call.function.removeprefix("Reg::"), _Function(definition, call)
        if name in _FACTS["wrapped"]:
            yield "namespace ascdsl::wrapped { using namespace AscendC::Reg;"
        else:
            yield "namespace AscendC::Reg {"
        older = _FACTS["older_names"]
        for each in filter(None, (name, older.get(definition.mnemonic) or older.get(name))):
            yield from function.lines(each)
        yield "}"


class _Function:
    """As in the vendor's header, registers that must hold one type share a template parameter."""

    def __init__(self, definition: type[RegisterInstruction], call: Call) -> None:
        self._definition = definition
        self._operands = {each.name: each for each in definition.operands}
        self._named = {term.tensor.name for term in call.template if isinstance(term, ElementType)}
        self._template: list[str] = []
        self._checks: list[str] = []
        self._values: dict[str, str] = {}
        """What the C++ has for each constant operand."""
        self._dtype, self._pointer, self._scalar = "nullptr", "nullptr", ""
        self._number = "ascdsl::reg::kNoNumber"
        takes_mode = call.function.removeprefix("Reg::") in _FACTS["take_a_mode"]
        for at, term in enumerate(call.template + (_ZEROING,) * takes_mode):
            self._add_template(term, f"T{at}")
        self._deduced: list[str] = []
        self._arguments = [self._argument(term) for term in call.arguments]
        if "Scalar" in self._deduced and "dst" not in definition.masks:
            self._deduced.sort(key=lambda name: name != "Scalar")
        self._template += [f"typename {name}" for name in dict.fromkeys(self._deduced)]

    def lines(self, name: str) -> Iterator[str]:
        definition = self._definition
        registers = registers_of(definition)
        held = (
            f"{{ascdsl::reg::kTypeIn<{kind}>, {kind}::REG_NUM}}" if kind else "{nullptr, 1}"
            for kind in map(self._type_of, registers)
        )
        constants: Iterable[str] = (
            f"int64_t({self._values.get(each.name) or _literal(each.default)})"
            for each in constants_of(definition)
        )
        if getattr(definition, "has_algorithms", False):
            constants = (*constants, "ascdsl::reg::Flushes(mode)")
        roles = {each.role for each in definition.operands}
        # The two halves of a pair may need different scalars.
        has_value = f"{self._type_of('scalar')}::REG_NUM == 1" if Role.VALUE in roles else "false"
        flags = f"{str(Role.TENSOR in roles).lower()}, {has_value}"
        places = (f"{each}.reg" if self._type_of(each) else f"&{each}" for each in registers)
        yield f"template <{', '.join(self._template)}>" if self._template else "inline"
        yield f"void {name}({', '.join(self._arguments)}) {{"
        yield from self._checks
        yield f'static constexpr ascdsl::reg::Form form{{"{definition.mnemonic}", {self._dtype},'
        yield f"    {flags}, {{{', '.join(held)}}}, {{{', '.join(constants)}}}}};"
        yield f"ascdsl::reg::Record(form, {{{', '.join(places)}}},"
        yield f"    {self._number}, {self._pointer});"
        yield "}"

    def _type_of(self, field: str) -> str:
        """The template parameter that is a register's type, or nothing for a mask."""
        if field in self._definition.masks:
            return ""
        if field in self._definition.integers or (field in self._named and field != "scalar"):
            return f"Held_{field}"
        converts = "from_dtype" in self._operands and not field.startswith("dst")
        return "Held_src" if converts else "Held"

    def _add_template(self, term: Term, name: str) -> None:
        match term:
            case Operand(type=kind) if kind is DType:
                if any(map(self._type_of, registers_of(self._definition))):
                    self._add_element_type(name, "Held" if term.name == "dtype" else "Held_src")
                else:
                    self._template.append(f"typename {name}")
                    self._dtype = f"ascdsl::reg::kLanesOf<{name}>"
            case Operand():
                self._add_constant(term)
            case ElementType(tensor=Operand(role=Role.TENSOR)):
                self._template.append("typename Pointee = DefaultType")
                self._dtype = "ascdsl::reg::kNameOf<Pointee>"
            case ElementType(tensor=Operand(role=Role.VALUE)) | Verbatim("int16_t"):
                self._template.append("typename Scalar")
                self._scalar = "Scalar"
            case ElementType():
                self._add_element_type(name, self._type_of(term.tensor.name))
            case StructLiteral():
                self._template.append("const CastTrait& trait = castTrait")
                for field, given in term.fields:
                    if isinstance(given, Operand):
                        self._values[given.name] = f"trait.{field}"
                self._refuse_if("trait.mrgMode == MaskMergeMode::MERGING", "with MERGING")
            case Verbatim():
                fixed = term.text.removeprefix("Reg::")
                self._template.append(f"{fixed.rpartition('::')[0]} {name} = {fixed}")
                self._refuse_if(f"{name} != {fixed}", f"except with {fixed}")

    def _add_element_type(self, name: str, held: str) -> None:
        self._template.append(f"typename {name} = DefaultType")
        self._assert(f"ascdsl::reg::kAgrees<{name}, {held}>", "a register holds another type")

    def _add_constant(self, operand: Operand) -> None:
        name, kind = operand.name, operand.type
        default = _FACTS["defaults"].get(self._definition.mnemonic, {}).get(name)
        if not default and isinstance(kind, enum.EnumType) and isinstance(operand.default, kind):
            default = operand.default.name
        given = f" = {kind.__name__}::{default}" if default else ""
        if name == "mode" and getattr(self._definition, "has_algorithms", False):
            self._template.append(f"auto mode{given}")
            self._values[name] = "ascdsl::reg::MergeMode(mode)"
        else:
            self._template.append(f"{kind.__name__} {name}{given}")
            self._values[name] = name

    def _argument(self, term: Term) -> str:
        operand = term.operand if isinstance(term, StaticCast) else term
        assert isinstance(operand, Operand)
        name = operand.name
        if operand.role is Role.TENSOR:
            self._pointer = name
            return f"Pointee* {name}"
        if operand.role is Role.NUMBER:
            self._number = name
            return f"uint32_t {name}"
        if operand.role is Role.VALUE:
            self._deduced += [] if self._scalar else ["Scalar"]
            self._number = f"ascdsl::reg::AsElement<{self._type_of(name)}>({name})"
            if isinstance(term, StaticCast):
                self._assert(f"std::is_same_v<Scalar, {term.type}>", f"give it an {term.type}")
                self._number = name
            return f"Scalar {name}"
        kind = self._type_of(name)
        self._deduced += [kind] if kind else []
        if name in self._definition.integers:
            sign = "unsigned" if name == "src_index" else "signed"
            held = f"typename {kind}::ActualT"
            test = f"std::is_integral_v<{held}> && std::is_{sign}_v<{held}>"
            self._assert(test, f"{name} must hold {sign} integers")
        return f"{kind or 'MaskReg'}{'' if name in self._definition.by_value else '&'} {name}"

    def _assert(self, condition: str, message: str) -> None:
        self._checks.append(
            f'static_assert({condition}, "{self._definition.mnemonic}: {message}");'
        )

    def _refuse_if(self, condition: str, how: str) -> None:
        message = f"ascdsl does not model {self._definition.mnemonic} {how}"
        self._checks.append(f'if constexpr ({condition}) {{ ascdsl::Fail("type", "{message}"); }}')


def _literal(member: Any) -> int:
    kind: Any = type(member)
    return next(number for number, each in members(kind).items() if each is member)
