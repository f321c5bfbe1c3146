"""Turns the inlined calls of a Program back into calls of functions."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import attrs

from ascdsl_backends.emit.facts import Facts
from ascdsl_backends.emit.layout import (
    HelperCall,
    TensorKey,
    read_by,
    tensor_operands,
    tensors_of,
    writes_a_line,
)
from ascdsl_backends.emit.library import spelling_in
from ascdsl_backends.emit.tensors import family_name
from ascdsl_isa.instructions.scalar_unit import Declare
from ascdsl_isa.program import ir
from ascdsl_isa.program.rewriting import replaced, with_bodies
from ascdsl_isa.program.scalar import Array, Const, Element, Expr, Reg, subexpressions
from ascdsl_isa.program.traversal import (
    Storage,
    expressions,
    leaves_early,
    may_fault,
    storage_in,
    written_by,
)
from ascdsl_isa.program.vector_function import VectorFunction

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
    _places: Iterator[Const] = attrs.field(factory=lambda: map(Const, itertools.count(-1, -1)))
    """Addresses that tell the tensor parameters apart."""

    def body(self, body: ir.Body, live: Live = frozenset(), exits: _Exits = _Exits()) -> ir.Body:  # noqa: B008
        """`live` is what the code after the body reads."""
        result = []
        for statement in reversed(body):
            result.append(self._statement(statement, live, exits))
            live = _live_before([statement], live, exits)
        return tuple(reversed(result))

    def _statement(self, statement: ir.Statement, after: Live, exits: _Exits) -> Any:
        if isinstance(statement, ir.Inlined):
            if self._suits(statement) and (call := self._call(statement, after)):
                return call
            return attrs.evolve(
                statement, body=self.body(statement.body, after, _Exits(leave=after))
            )
        if isinstance(statement, ir.For | ir.While):
            head = _live_at_head(statement, after, exits)
            after, exits = head, _Exits(after, head, exits.leave)
        return with_bodies(statement, lambda body: self.body(body, after, exits))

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

    def _call(self, call: ir.Inlined, after: Live) -> HelperCall | None:
        changed = dict.fromkeys(filter(None, map(written_by, ir.walk(call.body))))
        body, views = self._with_tensor_parameters(call.body, changed.keys())
        passed = [(name, ref.dtype) for name, ref in views]
        needed, exposed = (_live_before([call], live, _Exits()) for live in (after, frozenset()))
        outputs = [each for each in changed if each in after or isinstance(each, Array)]
        read = dict.fromkeys(_read_in(ir.walk(body), passed))
        inputs = [each for each in read if each in exposed and each not in outputs]
        inputs.sort(key=lambda each: each not in self.facts.tensors)
        result = None
        if len(outputs) == 1 and outputs[0] not in needed and isinstance(outputs[0], Reg):
            result, outputs = outputs[0], []
        if len(inputs) + len(outputs) + len(views) > _MOST_PARAMETERS:
            return None
        body = self.body(body, after, _Exits(leave=after))
        return HelperCall(call, body, (*views,), (*inputs,), (*outputs,), result, call.site)

    def _with_tensor_parameters(
        self, body: ir.Body, changed: Collection[Storage]
    ) -> tuple[ir.Body, list[tuple[ir.Allocation, ir.Ref]]]:
        """The tensors that the caller has placed become parameters.

        Where it can, the caller also chooses the slot and the view, so that calls which differ
        only in that share one function.
        """
        uses: defaultdict[ir.Ref, dict[Expr, None]] = defaultdict(dict)
        own: set[ir.Allocation] = set()
        in_registers: set[ir.Allocation] = set()
        for issue in ir.issues(body):
            for ref in tensor_operands(issue):
                if issue.instruction is Declare:
                    own.update(ref.candidates)
                else:
                    uses[attrs.evolve(ref, offset=ir.ZERO)][ref.offset] = None
                if issue.instruction is VectorFunction:  # its body names them too
                    in_registers.update(ref.candidates)
        first = itertools.takewhile(lambda each: not leaves_early([each]), body)
        certain = {ref for each in first for ref in tensor_operands(each)}

        def is_fixed(*parts: Expr) -> bool:
            return storage_in(*parts).isdisjoint(changed) and not any(map(may_fault, parts))

        views: dict[TensorKey, ir.Ref] = {}
        stand_ins: dict[ir.Ref, ir.Ref] = {}
        for whole, offsets in uses.items():
            given = [t for t in whole.candidates if t not in own and is_fixed(t.base, t.size)]
            if (
                len(given) < len(whole.candidates)
                or in_registers & {*given}
                or not is_fixed(whole.which)
            ):
                plain = (each for each in given if not self.facts.tensor_type(each.base))
                views |= {(each, whole.dtype): ir.Ref((each,), whole.dtype) for each in plain}
                continue
            name = ir.Allocation(family_name(whole), whole.space, next(self._places), ir.UNSIZED)
            view, *others = (attrs.evolve(whole, offset=each) for each in offsets)
            moved = not others and view in certain and is_fixed(view.offset)
            views[name, whole.dtype] = view if moved else whole
            for each in (view, *others):
                stand_ins[each] = ir.Ref((name,), whole.dtype, ir.ZERO if moved else each.offset)

        def stand_in(part: object) -> ir.Ref | None:
            return stand_ins.get(part) if isinstance(part, ir.Ref) else None

        def renamed(block: ir.Body) -> ir.Body:
            return tuple(with_bodies(replaced(each, stand_in), renamed) for each in block)

        return renamed(body), [(name, ref) for (name, _), ref in views.items()]


def _read_in(statements: Iterable[ir.Statement], passed: list[TensorKey]) -> Iterator[Storage]:
    """In the order of first use, so that two calls of one helper list their parameters alike."""
    for statement in statements:
        built = [tensor for tensor, dtype in tensors_of(statement) if (tensor, dtype) not in passed]
        for expr in (*(part for t in built for part in (t.base, t.size)), *read_by(statement)):
            for part in subexpressions(expr):
                if isinstance(part, Reg | Element):
                    yield part.array if isinstance(part, Element) else part
