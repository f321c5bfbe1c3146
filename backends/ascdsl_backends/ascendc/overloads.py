"""The header's functions, derived from the instructions' spellings.

Spellings with the same name and parameter types share one *overload*. It passes on each of its
numbers, tensors and types as a *slot*, and the slots decide which instruction a call is.
"""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import attrs

from ascdsl_backends.ascendc.vocabulary import LIST, NUMBER, VENDOR, Vocabulary
from ascdsl_isa.instructions.definition.instruction import Instruction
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
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.instruction_set import INSTRUCTIONS

TYPENAME = "typename"
DIRECT = "ascdsl::isa::"
_PLACEHOLDER = Verbatim("MASK_PLACEHOLDER")
_ANY_TYPE = Verbatim("BinaryDefaultType")

Pattern: TypeAlias = Operand | ElementType | int | None
"""What a spelling has in a slot. None accepts anything."""


@attrs.frozen
class CppParameter:
    name: str
    """Such as `t0` for a template parameter, and `a2` for an argument."""
    cpp_type: str
    label: str
    """Its name in the header, and so in messages."""
    default: Any = None
    """For a template parameter: a number, or an attrs object."""


@attrs.frozen
class Slot:
    path: str
    """A parameter's name, then any fields: `a3.dstStride`."""
    default: int
    """What it must hold for a spelling that does not mention it."""


@attrs.frozen
class Candidate:
    definition: type[Instruction]
    patterns: Mapping[str, Pattern]
    """By the path of a slot, or of a whole configuration object."""


@attrs.frozen(eq=False)
class Overload:
    function: str
    template: tuple[CppParameter, ...]
    arguments: tuple[CppParameter, ...]
    slots: tuple[Slot, ...]
    candidates: tuple[Candidate, ...]
    """Those that fix the most slots come first."""

    def operands_in(self, slot: Slot) -> list[Operand]:
        patterns = (candidate.patterns.get(slot.path) for candidate in self.candidates)
        return [pattern for pattern in patterns if isinstance(pattern, Operand)]

    def varies(self, slot: Slot) -> bool:
        """Whether it goes with each record, instead of telling forms of the call apart."""
        scalar = issubclass(self.candidates[0].definition, ScalarAccess)
        roles = (Role.VALUE, Role.TENSOR) if scalar else (Role.VALUE,)
        return any(operand.role in roles for operand in self.operands_in(slot))

    def label(self, path: str) -> str:
        name, dot, fields = path.partition(".")
        owner = next(each for each in (*self.template, *self.arguments) if each.name == name)
        return owner.label + dot + fields


@attrs.frozen
class Api:
    vocabulary: Vocabulary
    overloads: tuple[Overload, ...]


@functools.cache
def api() -> Api:
    """Everything that the header declares. A call refers to its overload by index."""
    vocabulary = Vocabulary()
    groups: dict[tuple[str, tuple[str, ...]], list[tuple[type[Instruction], Call]]] = {}
    for definition, call in _spellings():
        for term in call.template:
            vocabulary.type_of(term)
        for shortened in _without_optionals(call):
            choices = (_argument_types(vocabulary, term) for term in shortened.arguments)
            for types in itertools.product(*choices):
                groups.setdefault((call.function, types), []).append((definition, shortened))
    templates: dict[str, list[tuple[Term, ...]]] = {}
    for (function, _), spelled in groups.items():
        templates.setdefault(function, []).extend(call.template for _, call in spelled)
    overloads = (
        _overload(vocabulary, types, spelled, templates[function])
        for (function, types), spelled in groups.items()
    )
    return Api(vocabulary, tuple(overloads))


def _spellings() -> Iterator[tuple[type[Instruction], Call]]:
    for mnemonic in (*VENDOR["by_hand"], *VENDOR["also_direct"]):
        definition = INSTRUCTIONS[mnemonic]
        given = tuple(each for each in definition.operands if each.role is not Role.STATE)
        yield definition, Call(DIRECT + mnemonic.replace(".", "_"), (), given)
    for mnemonic, definition in sorted(INSTRUCTIONS.items()):
        left_out = definition.ascendc.startswith(tuple(VENDOR["left_out"]))
        if not (left_out or mnemonic in VENDOR["by_hand"]) and (call := spelling_of(definition)):
            yield definition, call


def _without_optionals(call: Call) -> Iterator[Call]:
    """The call, and those that leave out optional tensors or a last mode that has a default."""
    choices: list[list[tuple[Term, ...]]] = []
    for term in call.arguments:
        optional = isinstance(term, Operand) and (
            (term.role is Role.TENSOR and term.default is None)
            or (
                term is call.arguments[-1]
                and len(call.arguments) > 1
                and isinstance(term.default, bool | enum.IntEnum)
            )
        )
        choices.append([(term,), ()] if optional else [(term,)])
    for chosen in itertools.product(*choices):
        yield attrs.evolve(call, arguments=sum(chosen, ()))


def _argument_types(vocabulary: Vocabulary, term: Term) -> tuple[str, ...]:
    if isinstance(term, Scratch):
        return (f"{term.type}&",)
    return (NUMBER, LIST) if term == _PLACEHOLDER else (vocabulary.type_of(term),)


def _overload(
    vocabulary: Vocabulary,
    types: tuple[str, ...],
    spelled: list[tuple[type[Instruction], Call]],
    namesakes: list[tuple[Term, ...]],
) -> Overload:
    calls = [call for _, call in spelled]
    template = tuple(_template(vocabulary, [call.template for call in calls], namesakes))
    labels = [_label(terms) for terms in zip(*(call.arguments for call in calls), strict=True)]
    arguments = tuple(
        CppParameter(f"a{at}", cpp_type, label + (str(at) if labels.count(label) > 1 else ""))
        for at, (cpp_type, label) in enumerate(zip(types, labels, strict=True))
    )
    slots = tuple(slot for each in (*template, *arguments) for slot in _slots(vocabulary, each))
    candidates = sorted(
        (Candidate(definition, dict(_patterns(vocabulary, call))) for definition, call in spelled),
        key=lambda each: -sum(isinstance(pattern, int) for pattern in each.patterns.values()),
    )
    return Overload(calls[0].function, template, arguments, slots, tuple(candidates))


def _template(
    vocabulary: Vocabulary, own: list[tuple[Term, ...]], namesakes: list[tuple[Term, ...]]
) -> Iterator[CppParameter]:
    """The longest list that a spelling has. A count form borrows its masked forms' `isSetMask`."""
    longest = max(own, key=len)
    if not longest:
        flags = (terms for terms in namesakes if terms[-1:] == (Verbatim("false"),))
        longest = max(flags, key=len, default=())
    for at, term in enumerate(longest):
        name = f"t{at}"
        always_given = all(at < len(terms) for terms in own)
        match term:
            case ElementType() | Verbatim(_ANY_TYPE.text):
                yield CppParameter(name, TYPENAME, f"T{at}")
            case Operand(type=kind) if kind is DType:
                yield CppParameter(name, TYPENAME, f"T{at}")
            case Verbatim("true" | "false"):
                yield CppParameter(name, "bool", "isSetMask", 1)
            case _:
                default = getattr(term, "default", attrs.NOTHING)
                if default is attrs.NOTHING:
                    default = None if always_given else 0
                cpp_type = vocabulary.type_of(term)
                yield CppParameter(
                    name, "auto" if cpp_type == NUMBER else cpp_type, _label((term,)), default
                )


def _label(terms: tuple[Term, ...]) -> str:
    for term in terms:
        if isinstance(term, Operand | StaticCast):
            return (term.operand if isinstance(term, StaticCast) else term).name
    names = {StructLiteral: "params", Scratch: "result"}
    return "mask" if terms[0] == _PLACEHOLDER else names.get(type(terms[0]), "mode")


def _slots(vocabulary: Vocabulary, parameter: CppParameter) -> Iterator[Slot]:
    if parameter.cpp_type.endswith("&"):
        return
    for path, default in vocabulary.leaves(parameter.cpp_type):
        own = parameter.default if isinstance(parameter.default, int) else default
        yield Slot(parameter.name + path, own)


def _patterns(vocabulary: Vocabulary, call: Call) -> Iterator[tuple[str, Pattern]]:
    pending = [(f"t{at}", term) for at, term in enumerate(call.template)]
    pending += [(f"a{at}", term) for at, term in enumerate(call.arguments)]
    for path, term in pending:
        match term:
            case StructLiteral():
                pending += [(f"{path}.{field}", inner) for field, inner in term.fields]
            case Verbatim():
                anything = term in (_PLACEHOLDER, _ANY_TYPE)
                yield path, None if anything else vocabulary.value_of(term.text)
            case StaticCast():
                yield path, term.operand
            case Operand() | ElementType():
                yield path, term
