"""The parsed form of an instruction's `ascendc` spelling.

`Name<a, dst.dtype>(b, Struct{...})` is a call. In it, the name of an operand stands for that
operand, and any other word or number for itself. Also:

    S{..., a, b=c}  a params struct; `...` is each of its declared operands that is not named
    dst.dtype       the tensor's element type
    half(scale)     an operand converted to a C++ type, which may be `src.dtype`; for a tensor,
                    the same bytes as elements of that type
    uint64_t&       a variable that the callee fills and that the instruction does not use
    &src            a pointer to the first element of a tensor in GM
    src.Method(0)   a call of a tensor's method

An optional tensor that is absent is left out of the call.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator
from typing import TypeAlias

import attrs
import lark

from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Operand
from ascdsl_isa.instructions.definition.params import STRUCTS, operand_fields

_GRAMMAR = r"""
call: WORD ["<" terms ">"] "(" [terms] ")"
terms: _term ("," _term)*
_term: word | struct | conversion | scratch | pointer
word: WORD | NUMBER
conversion: WORD "(" word ")"
scratch: WORD "&"
pointer: "&" WORD
struct: WORD ["<" terms ">"] "{" [field ("," field)*] "}"
field: [WORD "="] _term | "..." -> declared
WORD: /[A-Za-z_]\w*((::|\.)\w+)*/
NUMBER: /-?\d+/
%ignore " "
"""


@attrs.frozen
class Verbatim:
    """C++ that is the same in every call, such as `true` or `CFG_ROW_MAJOR`."""

    text: str


@attrs.frozen
class ElementType:
    tensor: Operand


@attrs.frozen
class StaticCast:
    type: str | ElementType
    operand: Operand


@attrs.frozen
class Scratch:
    type: str


@attrs.frozen
class Pointer:
    operand: Operand


@attrs.frozen
class StructLiteral:
    """A params object. Fields that it does not name keep the vendor's defaults."""

    name: str
    template: tuple[Term, ...]
    fields: tuple[tuple[str, Term], ...]
    """Each field's C++ name, and what it holds."""


Term: TypeAlias = Operand | Verbatim | ElementType | StaticCast | Scratch | Pointer | StructLiteral
_Field: TypeAlias = tuple[str, Term]
_DECLARED = Verbatim("...")


@attrs.frozen
class Call:
    function: str
    """Its name within the namespace AscendC."""
    template: tuple[Term, ...]
    arguments: tuple[Term, ...]
    receiver: Operand | None = None
    """The tensor whose method it is."""

    def operands(self) -> Iterator[Operand]:
        """Each operand that the call passes, in the order written."""
        pending: list[Term | None] = [self.receiver, *self.template, *self.arguments]
        while pending:
            match pending.pop(0):
                case (Operand() as operand) | StaticCast(operand=operand) | Pointer(operand):
                    yield operand
                case StructLiteral() as struct:
                    pending[:0] = [*struct.template, *(term for _, term in struct.fields)]


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def spelling_of(definition: type[Instruction]) -> Call | None:
    """The call that issues this instruction, or None if C++ has none."""
    if not definition.ascendc:
        return None
    return _parsed(definition.ascendc, definition.operands)


@functools.cache
def _parsed(spelling: str, operands: tuple[Operand, ...]) -> Call:
    return _Reader(operands).transform(_parser().parse(spelling))


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, start="call", parser="lalr")


@lark.v_args(inline=True)
class _Reader(lark.Transformer[lark.Token, Call]):
    def __init__(self, operands: tuple[Operand, ...]) -> None:
        super().__init__()
        self._operands = {operand.name: operand for operand in operands}

    def call(
        self, name: str, template: tuple[Term, ...] | None, arguments: tuple[Term, ...] | None
    ) -> Call:
        receiver, _, function = name.rpartition(".")
        tensor = self._operands[receiver] if receiver else None
        return Call(function, template or (), arguments or (), tensor)

    def terms(self, *terms: Term) -> tuple[Term, ...]:
        return terms

    def word(self, text: str) -> Term:
        if text.endswith(".dtype"):
            return ElementType(self._operands[text.removesuffix(".dtype")])
        return self._operands.get(text, Verbatim(str(text)))

    def conversion(self, name: str, operand: Operand) -> Term:
        kind = self.word(name)
        return StaticCast(kind if isinstance(kind, ElementType) else str(name), operand)

    def scratch(self, name: str) -> Term:
        return Scratch(str(name))

    def pointer(self, name: str) -> Term:
        return Pointer(self._operands[name])

    def struct(self, name: str, template: tuple[Term, ...] | None, *fields: _Field | None) -> Term:
        named = dict(filter(None, fields))
        expanded: list[_Field] = []
        for field, term in named.items():
            expanded += self._declared(name, named) if term == _DECLARED else [(field, term)]
        return StructLiteral(str(name), template or (), tuple(expanded))

    def _declared(self, struct: str, named: Container[str]) -> Iterator[_Field]:
        for field, operand in operand_fields(STRUCTS[struct]):
            if camel_case(field.name) not in named:
                yield camel_case(field.name), self._operands[operand.name]

    def declared(self) -> _Field:
        return "", _DECLARED

    def field(self, name: str | None, term: Term) -> _Field:
        if name is not None:
            return str(name), term
        operand = term.operand if isinstance(term, StaticCast) else term
        if not isinstance(operand, Operand):
            raise ValueError(f"{term} is not an operand, so its field needs a name")
        return camel_case(operand.name), term
