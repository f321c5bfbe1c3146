"""Turns the inlined calls of a Program back into calls of functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import attrs

from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.layout import (
    HelperCall,
    TensorKey,
    read_by,
    tensors_of,
    writes_a_line,
    written,
)
from ascdsl_backends.emit.library import spelling_in
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Array, Element, Reg, subexpressions
from ascdsl_isa.program.traversal import Storage, expressions, storage_in, with_bodies, written_by

_MOST_PARAMETERS = 16
_WORTH_A_FUNCTION = {False: 2, True: 12}
"""Statements, for a helper of the user's and for one of a library."""

Live: TypeAlias = frozenset[Storage]


class _Exits(NamedTuple):
    """What is live where each kind of jump lands."""

    stop: Live = frozenset()
    skip: Live = frozenset()
    leave: Live = frozenset()


def _live_before(body: Iterable[ir.Statement], live: Live, exits: _Exits) -> Live:
    for statement in reversed(list(body)):
        match statement:
            case ir.If():
                sides = (_live_before(side, live, exits) for side in ir.bodies(statement))
                live = next(sides) | next(sides)
            case ir.Inlined():
                live = _live_before(statement.body, live, _Exits(leave=live))
            case ir.For() | ir.While():
                live = _live_at_head(statement, live, exits)
            case ir.Break() | ir.Continue() | ir.Return():
                live = exits[(ir.Break, ir.Continue, ir.Return).index(type(statement))]
            case _ if isinstance(home := written_by(statement), Reg):
                live -= {home}
        live |= storage_in(*expressions(statement))
    return live


def _live_at_head(loop: ir.For | ir.While, after: Live, exits: _Exits) -> Live:
    """What a second trip needs, the first needs too."""
    trip = _live_before(loop.body, frozenset(), _Exits(after, frozenset(), exits.leave))
    if isinstance(loop, ir.For):
        return after | (trip - {loop.counter})
    return after | trip | storage_in(loop.condition)


@attrs.frozen
class Outliner:
    facts: Facts
    wanted: Callable[[ir.Inlined], bool]

    def body(self, body: ir.Body, live: Live = frozenset(), exits: _Exits = _Exits()) -> ir.Body:  # noqa: B008
        """`live` is what the code after the body reads."""
        result = []
        for statement in reversed(body):
            result.append(self._statement(statement, live, exits))
            live = _live_before([statement], live, exits)
        return tuple(reversed(result))

    def _statement(self, statement: ir.Statement, after: Live, exits: _Exits) -> Any:
        if isinstance(statement, ir.Inlined):
            inner = self.body(statement.body, after, _Exits(leave=after))
            call = self._call(statement, inner, after) if self._suits(statement) else None
            return call or attrs.evolve(statement, body=inner)
        if isinstance(statement, ir.For | ir.While):
            head = _live_at_head(statement, after, exits)
            after, exits = head, _Exits(after, head, exits.leave)
        return with_bodies(statement, [self.body(b, after, exits) for b in ir.bodies(statement)])

    def _suits(self, call: ir.Inlined) -> bool:
        inside = [each for each in ir.walk(call.body) if writes_a_line(each)]
        inside = [each for each in inside if not isinstance(each, ir.Inlined)]
        if not inside or any(
            (s := spelling_in(each)) and s.workspace is not None for each in inside
        ):
            return False
        if any(isinstance(each, ir.Return) for each in inside):
            return True
        size = sum(1 if isinstance(each, ir.Assign) else 2 for each in inside)
        depth = len(call.site.frames) + 1
        library = inside[0].site.frames[-depth:][0].library
        named = call.function not in ("lambda", "with")
        return named and size > _WORTH_A_FUNCTION[library] and self.wanted(call)

    def _call(self, call: ir.Inlined, body: ir.Body, after: Live) -> HelperCall | None:
        inside = list(ir.walk(body))
        changed = dict.fromkeys(home for each in inside for home in written(each))
        tensors = self._passed(call, inside, changed.keys())
        needed = _live_before([call], after, _Exits())
        exposed = _live_before([call], frozenset(), _Exits())
        outputs = [each for each in changed if each in after or isinstance(each, Array)]
        read = dict.fromkeys(_read_in(inside, tensors))
        inputs = [each for each in read if each in exposed and each not in outputs]
        inputs.sort(key=lambda each: each not in self.facts.tensors)
        result = None
        if len(outputs) == 1 and outputs[0] not in needed and isinstance(outputs[0], Reg):
            result, outputs = outputs[0], []
        if len(inputs) + len(outputs) + len(tensors) > _MOST_PARAMETERS:
            return None
        return HelperCall(call, body, (*tensors,), (*inputs,), (*outputs,), result, call.site)

    def _passed(
        self, call: ir.Inlined, inside: list[ir.Statement], changed: Iterable[Storage]
    ) -> list[TensorKey]:
        """The tensors that the caller has placed."""
        own = {
            tensor
            for issue in ir.issues(call.body)
            if issue.instruction is Declare
            for tensor in issue["tensor"].candidates
        }
        return [
            (tensor, dtype)
            for tensor, dtype in dict.fromkeys(key for each in inside for key in tensors_of(each))
            if tensor not in own
            and not self.facts.tensor_type(tensor.base)
            and storage_in(tensor.base, tensor.size).isdisjoint(changed)
        ]


def _read_in(statements: list[ir.Statement], passed: list[TensorKey]) -> Iterator[Storage]:
    """In the order of first use, so that two calls of one helper list their parameters alike."""
    for statement in statements:
        built = [tensor for tensor, dtype in tensors_of(statement) if (tensor, dtype) not in passed]
        for expr in (*(part for t in built for part in (t.base, t.size)), *read_by(statement)):
            for part in subexpressions(expr):
                if isinstance(part, Reg | Element):
                    yield part.array if isinstance(part, Element) else part
