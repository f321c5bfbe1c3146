"""Evaluates expressions: to Python values where they are known, and otherwise to Scalars."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import types
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ascdsl.frontend import builtins
from ascdsl.frontend.errors import no_such_name
from ascdsl.frontend.flow import Flow
from ascdsl.frontend.functions import Closure, Function, Scope
from ascdsl.frontend.joins import Unset
from ascdsl.frontend.parsing import Node, parse_field
from ascdsl.language.context import Activation, Purpose, is_library
from ascdsl.language.core.compile_time import unwrapped
from ascdsl.language.scalars import Scalar, is_number, saved, truth, unary
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.program.scalar import Type, UnaryOp

_Parameter = inspect.Parameter


def identifier(token: str) -> str:
    return unicodedata.normalize("NFKC", str(token))


def usable(value: Any) -> Any:
    return value.refuse() if isinstance(value, Unset) else unwrapped(value)


@functools.lru_cache(maxsize=4096)
def _literal(text: str) -> ast.expr:
    """Python itself reads numbers, and the escapes and fields of strings."""
    return ast.parse(f"({text})", mode="eval").body


class Expressions:
    """One method for each rule of the grammar, on the scope of one call."""

    def __init__(self, flow: Flow, scope: Scope, activation: Activation) -> None:
        self.flow, self.scope, self.activation = flow, scope, activation

    def at(self, node: Node) -> None:
        if not node.meta.empty:
            self.activation.line, self.activation.column = node.meta.line, node.meta.column

    def value(self, node: Node, naming: str | None = None) -> Any:
        """With `naming`, tensors and registers that the expression makes take that name."""
        outer = self.activation.naming
        self.activation.naming = outer if naming is None else naming
        try:
            return getattr(self, node.data)(node)
        finally:
            self.activation.naming = outer

    def apply(self, node: Node, action: Callable[..., Any], *operands: Any) -> Any:
        self.at(node)
        return usable(self.flow.split(action, *operands))

    def test(self, node: Node) -> Any:
        return self.apply(node, truth, self.value(node))

    def assign(self, target: Node, value: Any) -> None:
        match target.data, target.children:
            case "name", [token]:
                name, ours = identifier(token), is_library(self.activation.file)
                purpose = Purpose.TEMPORARY if ours else Purpose.VARIABLE
                vars(self.scope)[name] = saved(value, name, purpose)
            case "attribute", [owner, name]:
                store = builtins.set_attribute
                self.apply(target, lambda o: store(o, self.field(name), value), self.value(owner))
            case "subscript", parts:
                operands = map(self.value, parts)
                self.apply(target, lambda c, i: builtins.set_item(c, i, value), *operands)
            case "tuple_display" | "list_display", parts:
                self.apply(target, functools.partial(self._unpack, parts), value)
            case _:
                raise Fault(Kind.SYNTAX, "this cannot be assigned to")

    def _unpack(self, targets: Sequence[Node], value: Any) -> None:
        items = builtins.listed(value)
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
        try:
            return self._captured(function.captured(name))
        except KeyError:
            raise no_such_name(name, [*vars(self.scope), *function.python.__globals__]) from None

    def _captured(self, value: Any) -> Any:
        self.flow.heap.adopt(value)
        return unwrapped(value)

    def number(self, node: Node) -> Any:
        return ast.literal_eval(_literal(str(node.children[0])))

    def singleton(self, node: Node) -> Any:
        return self.number(node)

    def string(self, node: Node) -> Any:
        return self._text(node, _literal(" ".join(node.children)))

    def _text(self, node: Node, part: ast.expr | None) -> Any:
        if isinstance(part, ast.JoinedStr):
            return "".join([self._text(node, each) for each in part.values])
        if not isinstance(part, ast.FormattedValue):
            return ast.literal_eval(part) if part else ""
        field = parse_field(ast.unparse(part.value), self.activation.file, node.meta.line)
        convert = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(part.conversion)
        value, spec = self.value(field), self._text(node, part.format_spec)
        return self.apply(node, lambda v: format(convert(v) if convert else v, spec), value)

    # Displays

    def _items(self, nodes: Iterable[Node]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if node.data == "starred":
                items += self.apply(
                    node, lambda v: tuple(builtins.listed(v)), self.value(node.children[0])
                )
            else:
                items.append(self.value(node, self._item_name(len(items))))
        return items

    def _item_name(self, index: int) -> str:
        return self.activation.naming and f"{self.activation.naming}_{index}"

    def tuple_display(self, node: Node) -> Any:
        return tuple(self._items(node.children))

    def list_display(self, node: Node) -> Any:
        return self._items(node.children)

    def set_display(self, node: Node) -> Any:
        return set(self._items(node.children))

    def dict_display(self, node: Node) -> Any:
        entries: dict[Any, Any] = {}
        for entry in node.children:
            spread = entry.data == "double_starred"
            entries.update(self.value(entry.children[0]) if spread else [self.value(entry)])
        return entries

    def comprehension(self, node: Node) -> Any:
        element, *clauses = node.children
        items: list[Any] = []
        with self._inner_scope():
            for _ in self._bindings(clauses):
                items.append(self.value(element, self._item_name(len(items))))
                if len(items) > builtins.MAX_UNROLL:
                    builtins.listed(items)
        return items

    def dict_comprehension(self, node: Node) -> Any:
        return dict(self.comprehension(node))

    @contextlib.contextmanager
    def _inner_scope(self) -> Iterator[None]:
        outer = self.scope
        self.scope = Scope(outer.__enclosing__()[0], outer)
        self.flow.scopes.append(self.scope)
        try:
            yield
        finally:
            self.scope = outer
            self.flow.scopes.pop()

    def _bindings(self, clauses: Sequence[Node]) -> Iterator[None]:
        if not clauses:
            yield
        elif clauses[0].data == "for_clause":
            target, source = clauses[0].children
            for item in builtins.listed(self.value(source)):
                self.flow.context.spend()
                self.assign(target, item)
                yield from self._bindings(clauses[1:])
        elif isinstance(wanted := self.test(clauses[0].children[0]), Scalar):
            raise Fault(Kind.TYPE, "a comprehension's `if` must be decided at compile time")
        elif wanted:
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
        return self.apply(node, self.get_attribute, self.value(owner), self.field(name))

    def field(self, token: str) -> str:
        """An attribute's name. In a method, Python puts the class's name before `__private`."""
        name = identifier(token)
        *_, owner, _ = "", *self.scope.__enclosing__()[0].python.__qualname__.split(".")
        private = name.startswith("__") and not name.endswith("__") and owner.isidentifier()
        return f"_{owner.lstrip('_')}{name}" if private else name

    def get_attribute(self, owner: Any, name: str) -> Any:
        if name in builtins.NUMBER_METHODS and is_number(owner):
            return functools.partial(builtins.NUMBER_METHODS[name], owner)
        found = getattr(owner, name)
        return self._captured(found) if isinstance(owner, type | types.ModuleType) else found

    def subscript(self, node: Node) -> Any:
        return self.apply(node, builtins.get_item, *map(self.value, node.children))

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
                kwargs = dict(**kwargs, **self.value(argument.children[0]))
            elif argument.data == "starred":
                args += self._items([argument])
            else:
                args.append(self.value(argument))
        return self.apply(node, lambda callee: self._call(callee, args, kwargs), function)

    def _call(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if function is super and not args:
            owner = self.scope.__enclosing__()[0]
            instance = vars(self.scope)[next(iter(owner.signature.parameters))]
            return super(owner.captured("__class__"), instance)
        if isinstance(getattr(function, "__func__", function), Function | Closure):
            return function(*args, **kwargs)
        plain = builtins.REPLACEMENTS.get(id(function), function)

        def with_options(*values: Any) -> Any:
            named = zip(kwargs, values[len(args) :], strict=True)
            return plain(*values[: len(args)], **dict(named))

        return self.flow.split(with_options, *args, *kwargs.values())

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
        return Closure(name, self.activation.file, inspect.Signature(declared), body, self.scope)
