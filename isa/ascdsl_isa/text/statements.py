"""From a syntax tree to a Program: one method per rule of the grammar."""

from __future__ import annotations

import enum
from typing import Any

import attrs

from ascdsl_isa.diagnostics import Frame, Kind, Site
from ascdsl_isa.instructions.definition.operands import Operand, Role
from ascdsl_isa.machine.core import KernelKind, Pipe, Space
from ascdsl_isa.machine.target import TARGET_NAMES
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.program.ir import (
    UNSIZED,
    ZERO,
    Allocation,
    Assert,
    Assign,
    Body,
    Break,
    Continue,
    For,
    If,
    Inlined,
    Issue,
    Parameter,
    Program,
    Return,
    Statement,
    While,
)
from ascdsl_isa.program.scalar import Array, Const, Element, Expr, Reg, Type
from ascdsl_isa.program.wellformed import MAX_NESTING, result_type, too_deep
from ascdsl_isa.text.terms import (
    DTYPE_WORDS,
    SCALAR_FUNCTIONS,
    Misread,
    Node,
    Symbols,
    bind_arguments,
    elements_of,
    look_up,
    name_of,
    position,
    string_of,
    word_of,
)
from ascdsl_isa.text.words import BUILT_IN, NONE, pipe_of, written_operands

_TYPES = {each.value: each for each in Type}
_KINDS = {kind.name.lower(): kind for kind in KernelKind}
_FINDINGS = {kind.value: kind for kind in Kind}
_TARGETS = {name: name for name in TARGET_NAMES}
_JUMPS: dict[str, type[Break | Continue | Return]] = {
    "break": Break,
    "continue": Continue,
    "return": Return,
}


@attrs.define
class _Document:
    file: str
    sources: dict[str, tuple[str, bool]] = attrs.Factory(dict)
    """Each label's path, and whether that is a library."""
    functions: dict[str, Program] = attrs.Factory(dict)


def build_kernel(tree: Node, file: str) -> Program:
    document = _Document(file)
    _version, *preamble, kernel = tree.children
    for node in preamble:
        if node.data == "source":
            label, path, library = node.children
            _define(document.sources, label, (string_of(path), library is not None))
        else:
            (program,) = node.children
            _define(document.functions, program.children[0], _Builder(document).program(program))
    return _Builder(document).program(kernel.children[0])


def _define(table: dict[str, Any], token: Node, value: Any, key: str | None = None) -> None:
    if table.setdefault(str(token) if key is None else key, value) is not value:
        raise Misread(token, f"{token} is already declared; choose another name")


class _Builder:
    def __init__(self, document: _Document) -> None:
        self._document = document
        self._scope = Symbols(document.functions)
        self._target = self._function = ""
        self._callers: tuple[Frame, ...] = ()
        self._depth = 0

    def program(self, node: Node) -> Program:
        label, parameters, target, kind, no_auto_sync, site, body = node.children
        name = self._function = name_of(label)
        self._target = look_up(target, _TARGETS, "target")
        return Program(
            name,
            self._target,
            look_up(kind, _KINDS, "kind of kernel"),
            tuple(self._parameter(*each.children) for each in parameters.children),
            site=self._site(site, node),
            body=self._body(body),
            auto_sync=no_auto_sync is None,
        )

    def _parameter(self, label: Node, pointer: Node, word: Node) -> Parameter:
        pointee = look_up(word, DTYPE_WORDS, "dtype") if pointer else None
        remedy = "use int, float, bool, or a pointer such as *half"
        held = Type.INT if pointer else look_up(word, _TYPES, "type", remedy)
        register = Reg(name_of(label), held)
        self._declare(label, register)
        return Parameter(register, pointee)

    def _declare(self, label: Node, storage: Reg | Array) -> None:
        if label in BUILT_IN or label == NONE:
            raise Misread(label, f"{label} is built in; give the register another name")
        _define(self._scope.registers, label, storage, storage.name)

    def _site(self, site: Node | None, statement: Node) -> Site:
        """A statement that names no source is its own."""
        if site is None:
            return Site((Frame(self._document.file, *position(statement), self._function),))
        *frames, enclosing = site.children
        own = tuple(self._frame(*frame.children) for frame in frames)
        return Site(own + self._callers if enclosing else own)

    def _frame(self, label: Node, line: Node, column: Node, function: Node) -> Frame:
        file, library = self._document.sources.get(label) or (name_of(label), False)
        within = self._function if function is None else name_of(function)
        return Frame(file, int(line), int(column or 0), within, library)

    def _body(self, body: Node) -> Body:
        return self._nested(body.children)

    def _nested(self, nodes: list[Node]) -> Body:
        if nodes and self._depth > MAX_NESTING:
            raise Misread(nodes[0], too_deep("statements").message, Kind.LIMIT)
        self._depth += 1
        built = [getattr(self, "_" + node.data.rstrip("_"))(node) for node in nodes]
        self._depth -= 1
        return tuple(statement for statement in built if statement is not None)

    def _var(self, node: Node) -> None:
        label, word, length = node.children
        name, held = name_of(label), look_up(word, _TYPES, "type")
        self._declare(label, Reg(name, held) if length is None else Array(name, held, int(length)))

    def _tensor(self, node: Node) -> None:
        label, dtype, space, base, size, bypass_l2 = node.children
        allocation = Allocation(
            name_of(label),
            look_up(space, Space.__members__, "buffer"),
            self._scope.scalar(base),
            UNSIZED if size is None else self._scope.scalar(size),
            bypass_l2 is not None,
        )
        _define(self._scope.tensors, label, (allocation, look_up(dtype, DTYPE_WORDS, "dtype")))

    def _simple(self, node: Node) -> Statement:
        """An instruction, an instruction with a result, or an assignment."""
        pipe, left, right, site = node.children
        site = self._site(site, node)
        if right is None:
            return self._issue(pipe, left, site)
        if pipe or (right.data == "applied" and right.children[0] not in SCALAR_FUNCTIONS):
            issue = self._issue(pipe, right, site)
            result = self._register(word_of(left, "register"), result_type(issue) or Type.INT)
            return self._on_its_pipe(pipe, attrs.evolve(issue, result=result))
        value = self._scope.scalar(right)
        if left.data == "indexed" and isinstance(element := self._scope.scalar(left), Element):
            return Assign(element, value, site)
        return Assign(self._register(word_of(left, "register"), value.type), value, site)

    def _register(self, label: Node, source: Type) -> Reg:
        """A register that is assigned. Its first assignment declares it."""
        name = name_of(label)
        if name not in self._scope.registers or label in BUILT_IN:
            self._declare(label, Reg(name, source))
        register = self._scope.registers[name]
        if isinstance(register, Array):
            raise Misread(label, f"{label} is an array; assign one element at a time", Kind.TYPE)
        return register

    def _issue(self, pipe: Node, call: Node, site: Site) -> Issue:
        if call.data != "applied":
            raise Misread(call, "expected an instruction, as in: pipe_barrier(PIPE_ALL)")
        mnemonic = call.children[0]
        definition = look_up(mnemonic, INSTRUCTIONS, "instruction", "see the ISA reference")
        declared = {each.name: each for each in definition.operands if each.role is not Role.STATE}
        terms = bind_arguments(call, (each.name for each in written_operands(definition)))
        operands = []
        for name, operand in declared.items():
            if name in terms:
                operands.append((name, self._operand(operand, terms[name])))
            elif operand.default is attrs.NOTHING:
                raise Misread(call, f"{mnemonic} needs {name}", Kind.TYPE)
            else:
                operands.append((name, _default(operand, operand.default)))
        return self._on_its_pipe(pipe, Issue(definition, tuple(operands), site))

    def _on_its_pipe(self, word: Node, issue: Issue) -> Issue:
        if word is not None:
            written, actual = look_up(word, Pipe.__members__, "pipe"), pipe_of(issue, self._target)
            if actual is not None and actual is not written:
                what = f"this {issue.instruction.mnemonic} runs on {actual.name}, not on {word}"
                raise Misread(word, f"{what}; correct the pipe, or leave it out", Kind.TYPE)
        return issue

    def _operand(self, operand: Operand, term: Node) -> Any:
        if operand.many:
            single = attrs.evolve(operand, many=False)
            return tuple(self._operand(single, each) for each in elements_of(term))
        word = term.children[0] if term.data == "name" else None
        if operand.role is Role.CONSTANT or word == NONE:
            return self._scope.constant(term, operand.type)
        if operand.role is Role.TENSOR:
            return self._scope.tensor(term)
        if word and isinstance(operand.type, enum.EnumType):
            is_scalar = word in BUILT_IN or name_of(word) in self._scope.registers
            if word in operand.type.__members__ or not is_scalar:
                return Const(int(self._scope.constant(term, operand.type)))
        return self._scope.scalar(term)

    def _if(self, node: Node) -> If:
        condition, site, then, otherwise = node.children
        rest = [] if otherwise is None else [otherwise]
        if otherwise is not None and otherwise.data == "body":
            rest = otherwise.children
        test = self._scope.scalar(condition)
        return If(test, self._body(then), self._nested(rest), self._site(site, node))

    def _for(self, node: Node) -> For:
        label, call, site, body = node.children
        if call.data != "applied" or call.children[0] != "range" or not 1 < len(call.children) < 5:
            raise Misread(call, "a loop runs over range(stop) or range(start, stop[, step])")
        bounds: list[Expr] = [self._scope.scalar(bound) for bound in call.children[1:]]
        if len(bounds) == 1:
            bounds.insert(0, ZERO)
        start, stop, step = [*bounds, Const(1)][:3]
        counter = self._register(label, Type.INT)
        return For(counter, start, stop, step, self._body(body), self._site(site, node))

    def _while(self, node: Node) -> While:
        condition, site, body = node.children
        return While(self._scope.scalar(condition), self._body(body), self._site(site, node))

    def _call(self, node: Node) -> Inlined:
        label, site, body = node.children
        function, site = name_of(label), self._site(site, node)
        outside = self._function, self._callers
        self._function, self._callers = function, site.frames
        statements = self._body(body)
        self._function, self._callers = outside
        return Inlined(function, statements, site)

    def _jump(self, node: Node) -> Statement:
        word, site = node.children
        return _JUMPS[word](self._site(site, node))

    def _assert(self, node: Node) -> Assert:
        condition, message, *values, word, site = node.children
        test, shown = self._scope.scalar(condition), tuple(map(self._scope.scalar, values))
        kind = Kind.RANGE if word is None else look_up(word, _FINDINGS, "kind of finding")
        return Assert(test, string_of(message), shown, self._site(site, node), kind)


def _default(operand: Operand, default: Any) -> Any:
    if default is None or operand.role is Role.CONSTANT:
        return default
    if isinstance(default, tuple):
        return tuple(_default(operand, each) for each in default)
    return Const(int(default) if isinstance(default, enum.IntEnum) else default)
