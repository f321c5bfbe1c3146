"""Lowers statements, and the calls that are inlined."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ascdsl.frontend import builtins, objects
from ascdsl.frontend.errors import as_finding, located
from ascdsl.frontend.expressions import Expressions, identifier, usable
from ascdsl.frontend.flow import Flow, Label
from ascdsl.frontend.functions import Closure, Function, Scope
from ascdsl.frontend.joins import Choice
from ascdsl.frontend.monitor import is_simple
from ascdsl.frontend.parsing import Node
from ascdsl.language.builder import fail, require
from ascdsl.language.context import MARKING, Activation, Block, Purpose, is_library
from ascdsl.language.core.compile_time import RunTimeRange, unwrapped
from ascdsl.language.scalars import Scalar, describe, expression, saved, truth, unary
from ascdsl_isa.diagnostics import Fault, Kind, Site
from ascdsl_isa.program.ir import For, Return, While
from ascdsl_isa.program.ranges import Values
from ascdsl_isa.program.scalar import Const, Type, UnaryOp

MAX_CALL_DEPTH = 32
_STEPS_IN_A_CALL = 6


def inline(
    flow: Flow, callee: Function | Closure, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Lowers a call in place, and returns its value."""
    site = flow.context.site(skipped=2)  # this function, and the callee's __call__
    with flow.monitor.paused():
        return _inline(flow, callee, _arguments(flow, callee, args, kwargs), site)


def _inline(
    flow: Flow, callee: Function | Closure, arguments: Mapping[str, Any], site: Site
) -> Any:
    context = flow.context
    if len(context.calls) > MAX_CALL_DEPTH:
        raise Fault(
            Kind.LIMIT,
            f"calls nest more than {MAX_CALL_DEPTH} deep in {callee.name}; helpers are inlined, "
            "so a recursion has to end on a compile-time condition",
        )
    context.spend(_STEPS_IN_A_CALL)
    activation = Activation(callee.file, callee.name, site.frames, callee.line)
    return lower_body(flow, callee, arguments, activation, flow.inlined(callee.name, site))


def _arguments(
    flow: Flow, callee: Function | Closure, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        bound = callee.signature.bind(*args, **kwargs)
    except TypeError as error:
        raise Fault(Kind.TYPE, f"{callee.name}(): {error}") from None
    bound.apply_defaults()
    if isinstance(callee, Function) and not is_library(callee.file):
        for default in callee.defaults:
            flow.heap.adopt(default)
    arguments = {}
    for name, value in bound.arguments.items():
        if isinstance(value, Scalar) and name in getattr(callee, "constants", ()):
            raise Fault(
                Kind.TYPE, f"{name} of {callee.name} is a ConstExpr, but got {describe(value)}"
            )
        arguments[name] = saved(unwrapped(value), name, Purpose.TEMPORARY)
    return arguments


def lower_body(
    flow: Flow,
    callee: Function | Closure,
    arguments: Mapping[str, Any],
    activation: Activation,
    wrap: Callable[[Block, Label], Block],
) -> Any:
    body = callee.body
    if isinstance(callee, Closure):
        scope = Scope(callee.scope.__enclosing__()[0], callee.scope)
    else:
        scope = Scope(callee)
    vars(scope).update(arguments)
    statements = (MARKING.get() or Statements)(flow, scope, activation)
    flow.scopes.append(scope)
    flow.held.append(tuple(arguments.values()))  # the caller may be plain Python, as with __init__
    flow.context.calls.append(activation)
    try:
        leave = statements.leave
        return flow.region(leave, lambda: statements.run(body), lambda block: wrap(block, leave))
    finally:
        flow.scopes.pop()
        flow.held.pop()
        flow.context.calls.pop()


class Statements(Expressions):
    def __init__(self, flow: Flow, scope: Scope, activation: Activation) -> None:
        super().__init__(flow, scope, activation)
        self.leave = flow.label(Return)
        self._loop: tuple[Label, Label, int] | None = None
        """The innermost loop's `break` and `continue`, and how many `with`s lie outside it."""
        self._managers: list[Any] = []
        """For each `with` that is open, its object, or the Label to which its jumps go first."""

    def run(self, node: Node) -> Any:
        """Lowers a statement. Whatever goes wrong becomes a finding at the place reached."""
        self.at(node)
        try:
            self.flow.context.spend()
            return getattr(self, node.data)(node)
        except Exception as error:
            raise located(error, self.activation) from None

    def block(self, node: Node) -> None:
        for statement in node.children:
            self.run(statement)

    def pass_statement(self, node: Node) -> None:
        pass

    def expression_statement(self, node: Node) -> None:
        self.value(node.children[0])

    def definition(self, node: Node) -> None:
        decorators, name, parameters, _, body = node.children
        function: Any = self.closure(identifier(name), parameters, body)
        for decorator in reversed(decorators.children):
            function = self.invoke(decorator, self.value(decorator), [function], {})
        vars(self.scope)[identifier(name)] = function

    # Assignment

    def assignment(self, node: Node) -> None:
        self._assign_all(node, node.children[:-1], node.children[-1])

    def annotated(self, node: Node) -> None:
        target, _, source = node.children
        if source is not None:
            self._assign_all(node, [target], source)

    def _assign_all(self, node: Node, targets: Sequence[Node], source: Node) -> None:
        value = self._value_for(targets[0], source)
        for target in targets:
            self.at(node)
            self.assign(target, value)

    def _value_for(self, target: Node, source: Node) -> Any:
        if target.data == source.data == "tuple_display":
            parts = (*target.children, *source.children)
            if len(parts) == 2 * len(source.children) and all(p.data != "starred" for p in parts):
                return tuple(map(self._value_for, target.children, source.children))
        if target.data == "tuple_display" and source.data in ("generator", "comprehension"):
            before_star = itertools.takewhile(lambda each: each.data != "starred", target.children)
            return getattr(self, source.data)(source, [_name_of(each) for each in before_star])
        return self.value(source, _name_of(target))

    def augmented(self, node: Node) -> None:
        target, symbol, source = node.children
        action = functools.partial(builtins.arithmetic, symbol[:-1], True)

        def updated(old: Any) -> Any:
            if isinstance(old, np.ndarray):
                self._refuse_if_shared(old, symbol)
            return self.apply(node, action, usable(old), self._value_for(target, source))

        def update_field(owner: Any, name: str) -> None:
            self.set_attribute(owner, name, updated(self.get_attribute(owner, name)))

        def update_item(container: Any, index: Any) -> None:
            self.set_item(container, index, updated(self.get_item(container, index)))

        if target.data == "attribute":
            owner, name = target.children
            self.split(node, update_field, self.value(owner), self.field(name))
        elif target.data == "subscript":
            self.split(node, update_item, *map(self.value, target.children))
        else:
            self.assign(target, updated(self.value(target)))

    def _refuse_if_shared(self, array: Any, symbol: str) -> None:
        """An update makes a new numpy array, which another reference to the old one would miss."""
        reached = self.flow.heap.reachable(*self.flow.scopes)
        held = [part for obj in reached for part in objects.parts(obj)]
        owners = [array] if array.base is None else [array, array.base]
        if sum(part is owner for part in held for owner in owners) > len(owners):
            raise Fault(
                Kind.TYPE,
                "a kernel cannot change a numpy array in place if something else refers to it; "
                f"write a = a {symbol[:-1]} b",
            )

    # Findings

    def assert_statement(self, node: Node) -> None:
        condition, message = node.children
        holds = self.test(condition)
        if isinstance(holds, Scalar) or not holds:
            text = f"assertion failed: {self.value(message)}" if message else "assertion failed"
            self.at(node)
            require(holds, Kind.RANGE, text)

    def raise_statement(self, node: Node) -> None:
        error = self.value(node.children[0])
        self.at(node)
        fault = as_finding(error() if isinstance(error, type) else error)
        fail(fault.kind, fault.message)

    # Control flow

    def if_statement(self, node: Node) -> None:
        condition, then, otherwise = node.children
        holds = self.test(condition)
        self.at(node)
        alternative = None if otherwise is None else functools.partial(self.run, otherwise)
        self.flow.branch(holds, functools.partial(self.run, then), alternative)

    def for_statement(self, node: Node) -> None:
        self.split(node, functools.partial(self._for, node), self.value(node.children[1]))

    def _for(self, node: Node, items: Any) -> None:
        target, _, body = node.children

        def iteration(item: Any, stop: Label, skip: Label) -> None:
            self.at(node)
            self.assign(target, item)
            self._loop_body(stop, skip, lambda: self.run(body))

        if not isinstance(items, range | RunTimeRange):
            self.flow.unroll(items, iteration)
        elif items:
            last = target.children[-1] if target.data == "tuple_display" else target
            name = identifier(last.children[0]) if last.data == "name" else "index"
            self._count(name, items, iteration)

    def _count(
        self, name: str, items: range | RunTimeRange, iteration: Callable[[Any, Label, Label], None]
    ) -> None:
        context = self.flow.context
        counter = context.register(name, Type.INT, Purpose.COUNTER)
        if isinstance(items, range):
            context.known[counter] = Values(min(items[0], items[-1]), max(items[0], items[-1]))
        start, stop, step = map(expression, (items.start, items.stop, items.step))
        build = functools.partial(For, counter, start, stop, step, site=context.site())
        item = Scalar(counter)

        def trip(stop: Label, skip: Label) -> None:
            iteration(item if isinstance(items, range) else items.item(item), stop, skip)

        self.flow.loop(build, trip, counter=counter, may_skip=isinstance(items, RunTimeRange))

    def while_statement(self, node: Node) -> None:
        condition, body = node.children
        self._while(lambda: self.test(condition), lambda: self.run(body))

    def _while(self, test: Callable[[], Any], body: Callable[[], None]) -> None:
        def iteration(stop: Label, skip: Label) -> None:
            ended = unary(UnaryOp.NOT, test())
            self.flow.branch(ended, lambda: self.flow.jump(stop), None)
            self._loop_body(stop, skip, body)

        build = functools.partial(While, Const(True), site=self.flow.context.site())
        self.flow.loop(build, iteration)

    def _loop_body(self, stop: Label, skip: Label, body: Callable[[], None]) -> None:
        outer, self._loop = self._loop, (stop, skip, len(self._managers))
        try:
            body()
        finally:
            self._loop = outer

    def break_statement(self, node: Node) -> None:
        self._jump("break")

    def continue_statement(self, node: Node) -> None:
        self._jump("continue")

    def return_statement(self, node: Node) -> None:
        value = node.children[0] and self.value(node.children[0], self._callers_naming())
        self.at(node)
        self._jump("return", value)

    def _callers_naming(self) -> str:
        calls = self.flow.context.calls
        return next((call.naming for call in reversed(calls) if call.naming), "")

    def _jump(self, word: str, value: Any = None) -> None:
        label, managers_kept = self.leave, 0
        if word != "return":
            assert self._loop is not None  # Python has refused it otherwise
            stop, skip, managers_kept = self._loop
            label = skip if word == "continue" else stop
        self.flow.held.append(value)
        try:
            for manager in reversed(self._managers[managers_kept:]):
                if isinstance(manager, Label):
                    self.flow.jump(manager, (word, value))
                self._method(manager, "__exit__", None, None, None)
        finally:
            self.flow.held.pop()
        self.flow.jump(label, value)

    def with_statement(self, node: Node) -> None:
        self._with(node.children[:-1], node.children[-1])

    def _with(self, items: Sequence[Node], body: Node) -> None:
        if not items:
            self.run(body)
            return
        source, target = items[0].children
        manager = self.value(source)

        def block() -> None:
            self._with(items[1:], body)

        def once() -> None:
            self.at(items[0])
            entered = self._method(manager, "__enter__")
            if target is not None:
                self.assign(target, entered)
            jump = self._within(manager, block)
            self.at(items[0])
            self.flow.held.append(jump)
            try:
                self._method(manager, "__exit__", None, None, None)
            finally:
                self.flow.held.pop()
            self.flow.split(lambda taken: self._jump(*taken) if taken else None, jump)

        first = manager.options[0] if isinstance(manager, Choice) else manager
        self.flow.held.append(manager)
        try:
            if hasattr(first, "__repeat__"):
                self._while(lambda: truth(self._method(manager, "__repeat__")), once)
            else:
                once()
        finally:
            self.flow.held.pop()

    def _within(self, manager: Any, block: Callable[[], None]) -> Any:
        """Lowers the block of a `with`, and returns the jump that is still to be made, if any.

        Plain code may finish a generator, which can be done only once. So the jumps out of its
        block meet at the block's end. Any other object is exited at each jump.
        """
        options = manager.options if isinstance(manager, Choice) else [manager]
        meet = not all(is_simple(getattr(type(each), "__exit__", None)) for each in options)
        end = self.flow.label(Return)
        self._managers.append(end if meet else manager)
        try:
            if not meet:
                return block()
            wrap = self.flow.inlined("with", self.flow.context.site())
            return self.flow.region(end, block, lambda b: wrap(b, end) if end.edges else b)
        finally:
            self._managers.pop()

    def _method(self, owner: Any, name: str, *args: Any) -> Any:
        def call(each: Any) -> Any:
            return self.call_value(self.get_attribute(each, name), args, {})

        return usable(self.flow.split(call, owner))


def _name_of(target: Node) -> str:
    """What a tensor or a register that is assigned to this target is called."""
    while target.data == "subscript":
        target = target.children[0]
    return (
        identifier(target.children[-1]).lstrip("_") if target.data in ("name", "attribute") else ""
    )
