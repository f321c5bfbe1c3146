"""Lowers a kernel with a mark before and after each of the user's statements, for the debugger."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ascdsl.frontend import objects, packages
from ascdsl.frontend.expressions import Expressions
from ascdsl.frontend.flow import Label
from ascdsl.frontend.functions import Scope
from ascdsl.frontend.joins import Choice, Unset
from ascdsl.frontend.parsing import Node
from ascdsl.frontend.statements import Statements
from ascdsl.language.context import MARKING, is_library
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Scalar, expression
from ascdsl.language.tensors import BaseTensor, GlobalAddress
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.ir import UNSIZED, ZERO, Assert, Program
from ascdsl_isa.program.marks import Fields, Held, Mark, MarkedProgram, OneOf, Placed
from ascdsl_isa.program.scalar import Const, Element, Expr

_DEEPEST = 4
_LOOPS = ("for_statement", "while_statement")
_WITH_BLOCKS = ("if_statement", "with_statement", "definition", *_LOOPS)
_JUMPS = ("break_statement", "continue_statement", "return_statement", "raise_statement")
_CONSTANTS = (bool, int, float, str, type(None), enum.Enum, DType, np.generic, np.ndarray, range)
_HIDDEN: Any = object()


def marked(compile_kernel: Callable[[], Program]) -> MarkedProgram:
    marks: dict[str, Mark] = {}
    token = MARKING.set(functools.partial(_MarkedStatements, marks))
    try:
        return MarkedProgram(compile_kernel(), marks)
    finally:
        MARKING.reset(token)


class _MarkedStatements(Statements):
    def __init__(self, marks: dict[str, Mark], *arguments: Any) -> None:
        super().__init__(*arguments)
        self._marks = marks
        self._loops: list[Node] = []

    def run(self, node: Node) -> Any:
        if node.data == "block" or _is_docstring(node) or is_library(self.activation.file):
            return super().run(node)
        self._mark(node, after=False)
        if node.data in _LOOPS:
            self._loops.append(node)
            try:
                return super().run(node)
            finally:
                self._loops.pop()
        if node.data in _WITH_BLOCKS or node.data in _JUMPS:
            self._mark(node, after=True)
            return super().run(node)
        result = super().run(node)
        self._mark(node, after=True)
        return result

    def _loop_body(self, stop: Label, skip: Label, body: Callable[[], None]) -> None:
        """A loop's own line has run once for each pass."""
        for loop in self._loops[-1:]:
            self._mark(loop, after=True)
        super()._loop_body(stop, skip, body)

    def _mark(self, node: Node, after: bool) -> None:
        self.at(node)
        capture = _Capture()
        variables = {name: capture(value, 0) for name, value in _variables(self)}
        visible = {name: each for name, each in variables.items() if each is not _HIDDEN}
        key = str(len(self._marks))
        self._marks[key] = Mark(_last_line(node), after, visible)
        site = Site(self.activation.frames)
        self.flow.context.block.append(Assert(Const(True), key, (*capture.values,), site))


def _variables(statements: Expressions) -> Iterator[tuple[str, Any]]:
    """Those of enclosing functions come first."""
    scopes: list[Scope] = [statements.scope]
    while (parent := scopes[-1].__enclosing__()[1]) is not None:
        scopes.append(parent)
    return (item for scope in reversed(scopes) for item in vars(scope).items())


def _is_docstring(node: Node) -> bool:
    return node.data == "expression_statement" and node.children[0].data == "string"


def _last_line(node: Node) -> int:
    """Of the statement itself, without the statements inside it."""
    parts = (each for each in node.children if isinstance(each, Node))
    own = (each for each in parts if each.data not in ("block", "if_statement"))
    return max([node.line, *map(_last_line, own)])


class _Capture:
    """Turns a compile-time value into what a Mark holds."""

    def __init__(self) -> None:
        self.values: dict[Expr, int] = {}

    def __call__(self, value: Any, depth: int) -> Any:
        if isinstance(value, Scalar):
            return self._held(value.expr)
        if isinstance(value, _CONSTANTS):
            return value
        if isinstance(value, GlobalAddress):
            place = map(self._held, (expression(value.address), UNSIZED, ZERO))
            return Placed(Space.GM, value.dtype, *place)
        if isinstance(value, BaseTensor):
            return self._tensor(value) if value.view.candidates else None
        if isinstance(value, Array):
            return [self._held(Element(value.storage, Const(at))) for at in range(len(value))]
        if isinstance(value, Unset) or depth >= _DEEPEST:
            return _HIDDEN
        return self._container(value, depth + 1)

    def _container(self, value: Any, depth: int) -> Any:
        if isinstance(value, Choice):
            options = [self._shown(each, depth) for each in value.options]
            return OneOf(self._held(expression(value.which)), options)
        if isinstance(value, dict):
            return {key: self._shown(each, depth) for key, each in value.items()}
        if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
            return [self._shown(each, depth) for each in value]
        if callable(value):
            return _HIDDEN
        how = objects.access(value.__class__)
        fields = how.contents(value) if how and how.contents else getattr(value, "_asdict", dict)()
        ours = packages.package(type(value).__module__) in packages.OURS
        named = [n for n in fields if isinstance(n, str) and not (ours and n.startswith("_"))]
        found = {name: self(fields[name], depth + ours) for name in named}
        shown = Fields({name: each for name, each in found.items() if each is not _HIDDEN})
        return shown or _HIDDEN

    def _shown(self, value: Any, depth: int) -> Any:
        return None if (found := self(value, depth)) is _HIDDEN else found

    def _tensor(self, tensor: BaseTensor) -> Placed:
        ref = tensor.as_operand()
        base, size = ref.chosen(lambda each: each.base), ref.chosen(lambda each: each.size)
        return Placed(ref.space, ref.dtype, *map(self._held, (base, size, ref.offset)))

    def _held(self, expr: Expr) -> Held:
        return Held(self.values.setdefault(expr, len(self.values)))
