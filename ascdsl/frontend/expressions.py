"""Evaluates expressions: to Python values where they are known, and otherwise to Scalars."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import types
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ascdsl.frontend import builtins, identity, objects, packages
from ascdsl.frontend.errors import no_such_name
from ascdsl.frontend.flow import Flow
from ascdsl.frontend.functions import Closure, Function, Scope
from ascdsl.frontend.generators import generator
from ascdsl.frontend.joins import Choice, Unset
from ascdsl.frontend.monitor import SIMPLE, check_unrolled
from ascdsl.frontend.parsing import Node, parse_field
from ascdsl.language.context import Activation, Purpose, is_library
from ascdsl.language.core.compile_time import Constant, unwrapped
from ascdsl.language.scalars import NUMBER_CLASSES, Scalar, is_number, refusal, saved, truth, unary
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.scalar import Type, UnaryOp

_Parameter = inspect.Parameter
_NAMESPACES = (type, types.ModuleType, enum.Enum, Function)
"""What they hold is the host's, though no snapshot may have seen it yet."""


@functools.lru_cache(maxsize=4096)
def identifier(token: str) -> str:
    return unicodedata.normalize("NFKC", str(token))


def usable(value: Any) -> Any:
    if (cls := type(value)) is Unset:
        value.refuse()
    return value.value if cls is Constant else value


@functools.lru_cache(maxsize=4096)
def _literal(text: str) -> ast.expr:
    """Python itself reads numbers, and the escapes and fields of strings."""
    return ast.parse(f"({text})", mode="eval").body


@functools.lru_cache(maxsize=4096)
def _constant(text: str) -> Any:
    return ast.literal_eval(_literal(text))


def _item_name(naming: str, index: int, targets: Sequence[str] = ()) -> str:
    return targets[index] if index < len(targets) else naming and f"{naming}_{index}"


class Expressions:
    """One method for each rule of the grammar, on the scope of one call."""

    def __init__(self, flow: Flow, scope: Scope, activation: Activation) -> None:
        self.flow, self.scope, self.activation = flow, scope, activation

    def at(self, node: Node) -> None:
        if node.line:
            self.activation.line, self.activation.column = node.line, node.column

    def value(self, node: Node, naming: str | None = None) -> Any:
        """With `naming`, tensors and registers that the expression makes take that name."""
        if naming is None:
            return getattr(self, node.data)(node)
        outer, self.activation.naming = self.activation.naming, naming
        try:
            return getattr(self, node.data)(node)
        finally:
            self.activation.naming = outer

    def split(self, node: Node, action: Callable[..., Any], *operands: Any) -> Any:
        """`action(*operands)`, for each option of an operand that is chosen at run time."""
        self.at(node)
        return usable(self.flow.split(action, *operands))

    def apply(self, node: Node, action: Callable[..., Any], *operands: Any) -> Any:
        """The same for one of Python's own operations, which may run an operand's plain code."""
        if NUMBER_CLASSES.issuperset(map(type, operands)):
            self.at(node)
            return action(*operands)
        return self.split(node, self.flow.monitor.run, action, *operands)

    def test(self, node: Node) -> Any:
        return self.apply(node, truth, self.value(node))

    def assign(self, target: Node, value: Any) -> None:
        match target.data, target.children:
            case "name", [token]:
                name, ours = identifier(token), is_library(self.activation.file)
                purpose = Purpose.TEMPORARY if ours else Purpose.VARIABLE
                vars(self.scope)[name] = saved(value, name, purpose)
            case "attribute", [owner, name]:
                field = self.field(name)
                self.split(target, lambda o: self.set_attribute(o, field, value), self.value(owner))
            case "subscript", parts:
                operands = map(self.value, parts)
                self.split(target, lambda c, i: self.set_item(c, i, value), *operands)
            case "tuple_display" | "list_display", parts:
                self.split(target, functools.partial(self._unpack, parts), value)
            case _:
                raise Fault(Kind.SYNTAX, "this cannot be assigned to")

    def _unpack(self, targets: Sequence[Node], value: Any) -> None:
        items = self.flow.monitor.run(builtins.listed, value)
        for star, target in enumerate(targets):
            if target.data == "starred" and (end := len(items) - len(targets) + star + 1) >= star:
                items[star:end] = [items[star:end]]
        if len(items) != len(targets):
            raise Fault(Kind.TYPE, f"{len(items)} values cannot fill {len(targets)} variables")
        for target, item in zip(targets, items, strict=True):
            self.assign(target.children[0] if target.data == "starred" else target, item)

    # Atoms

    def name(self, node: Node) -> Any:
        self.at(node)
        name = identifier(node.children[0])
        scope: Scope | None = self.scope
        while scope is not None:
            if name in vars(scope):
                return usable(vars(scope)[name])
            function, scope = scope.__enclosing__()
        if function.is_local(name):
            raise Fault(
                Kind.UNINITIALIZED,
                f"{name} is not set the first time that this line is reached; give it a value",
            )
        if not is_library(function.file):
            self.flow.monitor.reads.note(function.python.__globals__, name)
        elif (
            name in function.python.__globals__ and name not in function.python.__code__.co_freevars
        ):
            return unwrapped(function.python.__globals__[name])  # our tables never change
        try:
            return self._captured(function.captured(name))
        except KeyError:
            raise no_such_name(name, [*vars(self.scope), *function.python.__globals__]) from None

    def _captured(self, value: Any) -> Any:
        self.flow.heap.adopt(value)
        return usable(value)

    def number(self, node: Node) -> Any:
        return _constant(str(node.children[0]))

    def singleton(self, node: Node) -> Any:
        return self.number(node)

    def string(self, node: Node) -> Any:
        return self._text(node, _literal(" ".join(node.children)))

    def _text(self, node: Node, part: ast.expr | None) -> Any:
        if isinstance(part, ast.JoinedStr):
            pieces = [self._text(node, each) for each in part.values]
            return self.split(node, lambda *chosen: "".join(chosen), *pieces)
        if not isinstance(part, ast.FormattedValue):
            return ast.literal_eval(part) if part else ""
        field = parse_field(ast.unparse(part.value), self.activation.file, node.line)
        convert = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(part.conversion)
        value, spec = self.value(field), self._text(node, part.format_spec)
        return self.apply(node, lambda v, s: format(convert(v) if convert else v, s), value, spec)

    # Displays

    def _items(self, nodes: Iterable[Node]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if node.data == "starred":
                items += self.apply(
                    node, lambda v: tuple(builtins.listed(v)), self.value(node.children[0])
                )
            else:
                items.append(self.value(node, _item_name(self.activation.naming, len(items))))
        return items

    def tuple_display(self, node: Node) -> Any:
        return tuple(self._items(node.children))

    def list_display(self, node: Node) -> Any:
        return self._items(node.children)

    def set_display(self, node: Node) -> Any:
        return self.invoke(node, set, [self._items(node.children)], {})

    def dict_display(self, node: Node) -> Any:
        entries: dict[Any, Any] = {}
        for entry in node.children:
            spread = entry.data == "double_starred"
            added = self.value(entry.children[0]) if spread else [self.value(entry)]
            entries.update(self.apply(entry, builtins.entries, added))
        return entries

    def comprehension(self, node: Node, targets: Sequence[str] = ()) -> Any:
        """`targets` are the variables that its items will be unpacked into."""

        def collect(source: Any) -> list[Any]:
            inner = self._inner()
            items: list[Any] = []
            self.flow.held.append(items)
            try:
                for _ in inner._bindings(clauses, source):
                    name = _item_name(self.activation.naming, len(items), targets)
                    items.append(inner._part(element, name))
                    check_unrolled(len(items))
            finally:
                self.flow.held.pop()
            return items

        element, *clauses = node.children
        return self.flow.split(collect, self.value(clauses[0].children[1]))

    def dict_comprehension(self, node: Node) -> Any:
        return self.apply(node, builtins.entries, self.comprehension(node))

    def generator(self, node: Node, targets: Sequence[str] = ()) -> Any:
        def make(source: Any) -> generator:
            inner = self._inner()
            steps = enumerate(inner._bindings(clauses, source))
            names = (_item_name(naming, index, targets) for index, _ in steps)
            elements = (functools.partial(inner._part, element, name) for name in names)
            return generator(inner.scope, source, elements)

        element, *clauses = node.children
        naming = self.activation.naming
        return self.flow.split(make, self.value(clauses[0].children[1]))

    def _inner(self) -> Expressions:
        """For the variables of a comprehension."""
        scope = Scope(self.scope.__enclosing__()[0], self.scope)
        return Expressions(self.flow, scope, self.activation)

    def _part(self, node: Node, naming: str | None = None) -> Any:
        """Evaluates a part of a comprehension, which plain code may be driving."""
        self.flow.scopes.append(self.scope)
        try:
            with self.flow.monitor.paused():
                return self.value(node, naming)
        finally:
            self.flow.scopes.pop()

    def _bindings(self, clauses: Sequence[Node], source: Any = None) -> Iterator[None]:
        """`source` is what the first clause loops over, if that has been evaluated."""
        if not clauses:
            yield
        elif clauses[0].data == "for_clause":
            target, written = clauses[0].children
            source = self._part(written) if source is None else source
            if isinstance(source, Choice):
                source = self.apply(written, lambda v: tuple(builtins.listed(v)), source)
            for item in self.flow.monitor.items(source):
                self.flow.context.spend()
                self.assign(target, item)
                yield from self._bindings(clauses[1:])
        else:
            wanted = self.apply(clauses[0], truth, self._part(clauses[0].children[0]))
            if isinstance(wanted, Scalar):
                raise refusal("a comprehension's `if` must be decided at compile time")
            if wanted:
                yield from self._bindings(clauses[1:])

    # Operators

    def binary(self, node: Node) -> Any:
        chain = [node]  # a long sum is deep, but only on its left
        while chain[-1].children[0].data == "binary":
            chain.append(chain[-1].children[0])
        result = self.value(chain[-1].children[0])
        for link in reversed(chain):
            action = functools.partial(builtins.arithmetic, link.children[1], False)
            result = self.apply(link, action, result, self.value(link.children[2]))
        return result

    def unary(self, node: Node) -> Any:
        symbol, operand = node.children
        return self.apply(node, builtins.UNARY[symbol], self.value(operand))

    def negation(self, node: Node) -> Any:
        return unary(UnaryOp.NOT, self.test(node.children[0]))

    def comparison(self, node: Node) -> Any:
        def compare(left: Any, rest: Sequence[Node]) -> Any:
            test, right = builtins.COMPARISONS[" ".join(rest[0].children)], self.value(rest[1])
            holds = self.apply(node, test, left, right)
            if len(rest) == 2:
                return holds
            return self._short_circuit(node, holds, lambda: compare(right, rest[2:]), False)

        return compare(self.value(node.children[0]), node.children[1:])

    def conjunction(self, node: Node) -> Any:
        return self._chain(node, stops_on=False)

    def disjunction(self, node: Node) -> Any:
        return self._chain(node, stops_on=True)

    def _chain(self, node: Node, stops_on: bool) -> Any:
        result = self.value(node.children[0])
        for operand in node.children[1:]:
            rest = functools.partial(self.value, operand)
            result = self._short_circuit(node, result, rest, stops_on)
        return result

    def _short_circuit(self, node: Node, left: Any, rest: Callable[[], Any], stops_on: bool) -> Any:
        is_bool = isinstance(left, Scalar) and left.expr.type is Type.BOOL
        sides = (lambda: stops_on if is_bool else left), rest
        then, otherwise = sides if stops_on else sides[::-1]
        return self.flow.branch(self.apply(node, truth, left), then, otherwise, pure=True)

    def conditional(self, node: Node) -> Any:
        then, condition, otherwise = node.children
        sides = (functools.partial(self.value, side) for side in (then, otherwise))
        return usable(self.flow.branch(self.test(condition), next(sides), next(sides), pure=True))

    # Attributes, items and calls

    def attribute(self, node: Node) -> Any:
        owner, name = node.children
        return self.split(node, self.get_attribute, self.value(owner), self.field(name))

    def field(self, token: str) -> str:
        """An attribute's name. In a method, Python puts the class's name before `__private`."""
        name = identifier(token)
        if not name.startswith("__") or name.endswith("__"):
            return name
        *_, owner, _ = "", *self.scope.__enclosing__()[0].python.__qualname__.split(".")
        return f"_{owner.lstrip('_')}{name}" if owner.isidentifier() else name

    def get_attribute(self, owner: Any, name: str) -> Any:
        if name in builtins.NUMBER_METHODS and is_number(owner):
            return functools.partial(builtins.NUMBER_METHODS[name], owner)
        if name == "__class__" and isinstance(owner, Scalar):
            return builtins.type_of(owner)
        if isinstance(owner, types.ModuleType):
            if packages.package(owner.__name__) in packages.OURS:
                return unwrapped(getattr(owner, name))
            self.flow.monitor.reads.note_attribute(owner, name)
        if type(owner) in SIMPLE or objects.finds_without_code(type(owner), name):
            found = getattr(owner, name)
        else:
            found = self.flow.monitor.run(getattr, owner, name)
        return self._captured(found) if isinstance(owner, _NAMESPACES) else found

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        self.flow.monitor.run(lambda each: builtins.set_attribute(each, name, value), owner)

    def get_item(self, container: Any, index: Any) -> Any:
        if type(container) in (list, tuple, np.ndarray) and type(index) in (int, Scalar):
            self.flow.heap.refuse_lost([container])
            return builtins.get_item(container, index)
        return self.flow.monitor.run(builtins.get_item, container, index)

    def set_item(self, container: Any, index: Any, value: Any) -> None:
        self.flow.monitor.run(lambda each, at: builtins.set_item(each, at, value), container, index)

    def subscript(self, node: Node) -> Any:
        return self.split(node, self.get_item, *map(self.value, node.children))

    def slice(self, node: Node) -> Any:
        return slice(*(part and self.value(part) for part in node.children))

    def call(self, node: Node) -> Any:
        function = self.value(node.children[0])
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for argument in node.children[1].children:
            if argument.data == "keyword_argument":
                name = identifier(argument.children[0])
                kwargs[name] = self.value(argument.children[1], name)
            elif argument.data == "double_starred":
                spread = self.apply(argument, builtins.entries, self.value(argument.children[0]))
                kwargs = dict(**kwargs, **spread)
            elif argument.data == "starred":
                args += self._items([argument])
            else:
                args.append(self.value(argument))
        return self.invoke(node, function, args, kwargs)

    def invoke(self, node: Node, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return self.split(node, lambda callee: self.call_value(callee, args, kwargs), function)

    def call_value(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if isinstance(getattr(function, "__func__", function), Function | Closure):
            return function(*args, **kwargs)
        if function is super and not args:
            owner = self.scope.__enclosing__()[0]
            instance = vars(self.scope)[next(iter(owner.signature.parameters))]
            return super(owner.captured("__class__"), instance)
        if function is getattr or function is hasattr:
            return self.flow.split(self._look_up, function, *args)
        plain = builtins.REPLACEMENTS.get(id(function), function)

        def with_options(*values: Any) -> Any:
            if not kwargs:
                return plain(*values)
            named = zip(kwargs, values[len(args) :], strict=True)
            return plain(*values[: len(args)], **dict(named))

        def watched(*values: Any) -> Any:
            searches = (function is any or function is all) and len(values) == 1
            if searches and hasattr(type(values[0]), "__next__"):
                return self._search(values[0], stops_on=function is any)
            return self.flow.monitor.call(function, with_options, *values)

        return self.flow.split(watched, *args, *kwargs.values())

    def _look_up(self, function: Any, owner: Any, name: str, *default: Any) -> Any:
        """`getattr` and `hasattr`."""
        identity.refuse_text(name)
        if isinstance(owner, Scalar) and name not in builtins.NUMBER_METHODS:
            present = identity.answer(lambda number: hasattr(number, name), owner)
            if function is hasattr:
                return present
            default = () if present else default
        try:
            found = usable(self.get_attribute(owner, name))
        except AttributeError:
            if function is getattr and not default:
                raise
            return default[0] if default else False
        return function is hasattr or found

    def _search(self, items: Any, stops_on: bool) -> Any:
        """`any` and `all`, which evaluate no element after the one that decides."""
        result: Any = not stops_on
        for element in self._unevaluated(items):

            def rest(element: Callable[[], Any] = element) -> Any:
                return self.flow.split(self.flow.monitor.run, truth, element())

            sides = (lambda: stops_on), rest
            then, otherwise = sides if stops_on else sides[::-1]
            result = self.flow.branch(result, then, otherwise, pure=True)
            if result is stops_on:
                break
        if isinstance(result, Scalar):
            self.flow.monitor.lose(items)  # how far it has got depends on the path
        return result

    def _unevaluated(self, items: Any) -> Iterator[Callable[[], Any]]:
        """For each item of an iterator, a function that gives it."""
        monitor = self.flow.monitor
        if type(items) is generator:
            yield from monitor.items(items, generator.advance)
        elif type(items) is map:
            state: Any = items.__reduce__()  # the only way to its function and its iterators
            function, *sources = state[1]
            for arguments in monitor.items(zip(*sources, strict=False)):
                yield functools.partial(self.flow.split, self._call_with, function, *arguments)
        else:
            for item in monitor.items(items):
                yield functools.partial(usable, item)

    def _call_with(self, function: Any, *args: Any) -> Any:
        return self.call_value(function, args, {})

    def lambda_expression(self, node: Node) -> Any:
        return self.closure("lambda", *node.children)

    def closure(self, name: str, parameters: Node, body: Node) -> Closure:
        declared: list[_Parameter] = []
        kind: Any = _Parameter.POSITIONAL_OR_KEYWORD
        for parameter in parameters.children:
            first, *rest = parameter.children
            if parameter.data == "parameter":
                default = self.value(rest[-1]) if rest[-1] else _Parameter.empty
                declared.append(_Parameter(identifier(first), kind, default=default))
            elif first != "/":
                spread = _Parameter.VAR_POSITIONAL if first == "*" else _Parameter.VAR_KEYWORD
                declared += [_Parameter(identifier(token), spread) for token in rest[:1]]
                kind = _Parameter.KEYWORD_ONLY
        defaults = tuple(each.default for each in declared)
        return Closure(
            name, self.activation.file, inspect.Signature(declared), body, self.scope, defaults
        )
