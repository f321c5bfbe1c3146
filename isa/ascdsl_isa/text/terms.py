"""From the syntax tree of a term to a scalar expression, a tensor or a constant."""

from __future__ import annotations

import enum
import json
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import attrs
import lark

from ascdsl_isa.diagnostics import Kind, suggestion
from ascdsl_isa.machine.dtypes import ALIASES, DTYPES, DType
from ascdsl_isa.program.ir import ZERO, Allocation, Program, Ref
from ascdsl_isa.program.scalar import (
    Array,
    Binary,
    BinaryOp,
    Bitcast,
    Const,
    Convert,
    Element,
    Expr,
    Reg,
    Select,
    Unary,
    UnaryOp,
)
from ascdsl_isa.program.wellformed import MAX_NESTING, too_deep
from ascdsl_isa.text.words import BUILT_IN, NONE, unquote_name

Tree: TypeAlias = lark.Tree[Any]
Node: TypeAlias = Any
"""A tree or a token."""

_T = TypeVar("_T")

DTYPE_WORDS = ALIASES | DTYPES
_UNARY_FUNCTIONS = {name: UnaryOp(name) for name in ("abs", "sqrt", "bool", "int", "float")}
_ARITIES = {**dict.fromkeys([*DTYPES, *_UNARY_FUNCTIONS], 1), "min": 2, "max": 2, "bitcast": 3}
SCALAR_FUNCTIONS = frozenset(_ARITIES)


class Misread(Exception):
    """Text that the grammar admits but that means nothing."""

    def __init__(self, node: Node, message: str, kind: Kind = Kind.SYNTAX) -> None:
        super().__init__(message)
        self.line, self.column = position(node)
        self.message = message
        self.kind = kind


def position(node: Node) -> tuple[int, int]:
    place = node.meta if isinstance(node, lark.Tree) else node
    return place.line, place.column


def look_up(token: Node, table: Mapping[str, _T], what: str, remedy: str = "") -> _T:
    if token in table:
        return table[token]
    hint = suggestion(token, table) or f"; {remedy or 'choose from ' + ', '.join(table)}"
    raise Misread(token, f"unknown {what} {token}{hint}")


def name_of(token: Node) -> str:
    return _unescaped(unquote_name, token)


def string_of(token: Node) -> str:
    return _unescaped(json.loads, token)


def _unescaped(read: Callable[[str], str], token: Node) -> str:
    try:
        return read(str(token))
    except ValueError:
        raise Misread(token, f"{token} needs JSON's escapes, such as \\\\, \\t and \\\"") from None


def word_of(node: Node, what: str) -> lark.Token:
    if node.data != "name":
        raise Misread(node, f"expected the name of a {what}")
    token: lark.Token = node.children[0]
    return token


def bind_arguments(call: Node, names: Iterable[str]) -> dict[str, Node]:
    """Matches a call's arguments to names, as Python does."""
    function, *arguments = call.children
    known = {name: name for name in names}
    unfilled = list(known)
    bound: dict[str, Node] = {}
    for argument in arguments:
        if argument.data == "keyword":
            keyword, term = argument.children
            name, unfilled = (
                look_up(keyword, known, "operand", f"{function} has none" * (not known)),
                [],
            )
        elif unfilled:
            name, term = unfilled.pop(0), argument
        else:
            listed = ", ".join(known)
            raise Misread(argument, f"{function}({listed}) has no place for this unnamed operand")
        if name in bound:
            raise Misread(argument, f"{function} is given {name} twice")
        bound[name] = term
    return bound


class Symbols:
    """The names that one program has declared so far."""

    def __init__(self, functions: Mapping[str, Program]) -> None:
        self.registers: dict[str, Reg | Array] = {}
        self.tensors: dict[str, tuple[Allocation, DType]] = {}
        self._functions = functions

    def scalar(self, node: Node, depth: int = 1) -> Expr:
        while node.data == "group":
            (node,) = node.children
        if (number := _number(node)) is not None:
            return number
        if depth > MAX_NESTING:
            raise Misread(node, too_deep("expressions").message, Kind.LIMIT)

        def inner(part: Node) -> Expr:
            return self.scalar(part, depth + 1)

        match node.data, node.children:
            case "name", [word]:
                return BUILT_IN[word] if word in BUILT_IN else self._storage(word, Reg)
            case "indexed", [array, index]:
                return Element(self._storage(word_of(array, "register array"), Array), inner(index))
            case "unary", [op, operand]:
                return Unary(UnaryOp(str(op)), inner(operand))
            case "binary", [left, op, right]:
                return Binary(BinaryOp(str(op)), inner(left), inner(right))
            case "conditional", [then, condition, otherwise]:
                return Select(inner(condition), inner(then), inner(otherwise))
            case "both", [left, right]:
                return Select(first := inner(left), inner(right), first)
            case "either", [left, right]:
                return Select(first := inner(left), first, inner(right))
            case "applied", [function, *arguments]:
                return _applied(function, arguments, inner)
        raise Misread(node, "expected a scalar expression")

    def _storage(self, word: Node, expected: type[_T]) -> _T:
        name = lark.Token.new_borrow_pos(word.type, name_of(word), word)
        storage = look_up(name, self.registers, "register", "assign it, or declare it with var")
        if not isinstance(storage, expected):
            raise Misread(word, f"{word} is {'not ' * (expected is Array)}an array", Kind.TYPE)
        return storage

    def tensor(self, node: Node) -> Ref:
        """`tile`, or `[ping, pong][i]`, then any `+ bytes`, then any `as dtype`."""
        dtype = None
        if node.data == "reinterpreted":
            node, word = node.children
            dtype = look_up(word, DTYPE_WORDS, "dtype")
        shifts = []
        while node.data == "binary" and node.children[1] in ("+", "-"):
            node, sign, amount = node.children
            shifts.append((BinaryOp(str(sign)), self.scalar(amount)))
        offset: Expr = ZERO
        for op, shift in reversed(shifts):
            offset = shift if offset is ZERO and op is BinaryOp.ADD else Binary(op, offset, shift)
        choices, which = self._choices(node)
        allocations = tuple(allocation for allocation, _ in choices)
        return Ref(allocations, dtype or choices[0][1], offset, which)

    def _choices(self, node: Node) -> tuple[list[tuple[Allocation, DType]], Expr]:
        names, which = [node], typing.cast(Expr, ZERO)
        if node.data == "indexed":
            listed, index = node.children
            if listed.data != "list" or not listed.children:
                raise Misread(node, "an offset into a tensor is in bytes, and is written tile + 32")
            names, which = listed.children, self.scalar(index)
        remedy = "declare it above, as in: tensor tile: half in UB at 0 size 512"
        words = (word_of(name, "tensor") for name in names)
        return [look_up(word, self.tensors, "tensor", remedy) for word in words], which

    def constant(self, node: Node, kind: Any) -> Any:
        """A value of the class, or the annotation, that a definition declares."""
        if node.data == "name" and node.children[0] == NONE:
            return None
        origin, parts = typing.get_origin(kind), typing.get_args(kind)
        if origin in (types.UnionType, typing.Union):
            return self.constant(node, parts[0])
        if origin is tuple:
            return tuple(self.constant(each, parts[0]) for each in elements_of(node))
        if isinstance(kind, enum.EnumType):
            return look_up(word_of(node, kind.__name__), kind.__members__, kind.__name__)
        if kind is DType:
            return look_up(word_of(node, "dtype"), DTYPE_WORDS, "dtype")
        if kind is Program:
            return look_up(
                word_of(node, "function"), self._functions, "function", "define it above"
            )
        if kind is str and node.data == "string":
            return string_of(node.children[0])
        if attrs.has(kind) and node.data == "applied" and node.children[0] == kind.__name__:
            return self._record(node, kind)
        if kind in (bool, int, float) and isinstance(value := self.scalar(node), Const):
            return value.value
        raise Misread(node, f"expected a constant {kind.__name__}", Kind.TYPE)

    def _record(self, node: Node, kind: Any) -> Any:
        hints = typing.get_type_hints(kind)
        kinds = {field.alias: hints[field.name] for field in attrs.fields(kind) if field.init}
        given = bind_arguments(node, kinds)
        fields = {name: self.constant(term, kinds[name]) for name, term in given.items()}
        try:
            return kind(**fields)
        except (TypeError, ValueError) as error:
            raise Misread(node, str(error), Kind.TYPE) from None


def elements_of(node: Node) -> list[Node]:
    if node.data != "list":
        raise Misread(node, "expected a list in square brackets")
    return list(node.children)


def _number(node: Node, signed: bool = True) -> Const | None:
    """A literal. A minus sign directly before one belongs to it."""
    match node.data, node.children:
        case "number", [text]:
            if text.startswith("0x"):
                return Const(int(text, 16))
            return Const(int(text) if text.isdigit() else float(text))
        case "name", ["inf" | "nan" as word]:
            return Const(float(word))
        case "unary", ["-", operand] if signed:
            magnitude = _number(operand, signed=False)
            return None if magnitude is None else Const(-magnitude.value)
    return None


def _applied(function: Node, arguments: list[Node], read: Callable[[Node], Expr]) -> Expr:
    arity = look_up(function, _ARITIES, "scalar function")
    if len(arguments) != arity:
        raise Misread(function, f"{function}() takes {arity} argument{'s' * (arity > 1)}")
    first = read(arguments[0])
    if function in _UNARY_FUNCTIONS:
        return Unary(_UNARY_FUNCTIONS[function], first)
    if function in DTYPES:
        return Convert(first, DTYPES[function])
    if function == "bitcast":
        source, dtype = (look_up(word_of(a, "dtype"), DTYPE_WORDS, "dtype") for a in arguments[1:])
        return Bitcast(first, source, dtype)
    return Binary(BinaryOp(str(function)), first, read(arguments[1]))
