"""Run-time branches, loops and jumps, built from callbacks that lower their parts."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn

import attrs

from ascdsl.frontend import heap, objects
from ascdsl.frontend.errors import located
from ascdsl.frontend.functions import Scope
from ascdsl.frontend.joins import Choice, Picker
from ascdsl.frontend.merging import Carrier, Edge, Merger
from ascdsl.frontend.monitor import Monitor
from ascdsl.language.builder import Unreachable, fail
from ascdsl.language.context import Block, Compound, Context, Purpose
from ascdsl.language.scalars import Scalar, select
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.program.ir import Assign, Break, Continue, If, Inlined, Return, Statement, While
from ascdsl_isa.program.scalar import Const, Reg, Type

MAX_DEPTH = 64
"""Run-time branches and loops inside one another."""
MAX_PASSES = 64
_SHORT_LOOP = 8
"""In statements."""

Step = Callable[[], Any]


@attrs.define(eq=False)
class Label:
    """Where a `break`, `continue` or `return` leads, and the paths that have taken it."""

    statement: Callable[..., Statement]
    depth: int
    scopes: int
    """How many scopes are still open there."""
    edges: list[Edge] = attrs.Factory(list)


class _Leave(BaseException):
    """A jump that every core on the current path takes, so that it needs no statement."""

    def __init__(self, label: Label, value: Any) -> None:
        self.label, self.value = label, value


class Flow:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.scopes: list[Scope] = []
        self.held: list[Any] = []
        """Objects in use that no variable need name, such as a `with` statement's."""
        self.heap = heap.Heap()
        self.monitor = Monitor(context, self.heap)
        self._labels: list[Label] = []
        self._depth = 0
        self._deferred: list[KernelError] | None = None
        self._carried_before: dict[Hashable, list[tuple[Any, Any, Any]]] = {}
        self._surveying = self._void = False
        """In the first pass of an outermost loop, an inner loop gets one pass too. If that is too
        few, the whole pass is void, but it has shown what each of the loops changes. A short
        inner loop is finished, since what it leaves behind may save the outer one a pass."""
        self._fixed_serials = 0
        """Registers before this one lie outside every loop, so no new pass replaces them."""

    def label(self, statement: Callable[..., Statement]) -> Label:
        return Label(statement, self._depth, len(self.scopes))

    def jump(self, label: Label, value: Any = None) -> NoReturn:
        inner = self._labels[self._labels.index(label) + 1 :]
        if label.depth == self._depth and not any(other.edges for other in inner):
            raise _Leave(label, value)
        label.edges.append(self._edge("when the jump at line {} is taken", value, label))
        self.context.add(label.statement(self.context.site()))
        raise Unreachable

    @property
    def kernel_end(self) -> Label:
        return self._labels[0]

    def exit_kernel(self) -> NoReturn:
        """This jump takes a kind of core out, so a fault after it still counts as certain."""
        try:
            self.jump(self.kernel_end)
        except Unreachable:
            self.kernel_end.edges[-1].sets_aside = self.context.some_have_left = True
            raise

    def region(self, label: Label, body: Step, wrap: Callable[[Block], Block]) -> Any:
        """Lowers `body`, after which the jumps to `label` land. Returns the value they carry."""
        place: Block = []
        block: Block = []
        self.context.block.append(place)
        with self._construct(label):
            try:
                with self.context.writing(block):
                    value, edges = self._to_end_of(label, body)
            finally:
                place += wrap(block)
        return self._merge(edges) if edges else value

    def _to_end_of(self, label: Label, body: Step) -> tuple[Any, list[Edge]]:
        try:
            value = body()
        except _Leave as leave:
            if leave.label is not label:
                raise
            value = leave.value
        except Unreachable:
            if not label.edges:
                raise
            return None, label.edges
        return value, label.edges and [
            *label.edges,
            self._edge("on reaching line {}", value, label),
        ]

    def branch(self, condition: Any, then: Step, otherwise: Step | None, pure: bool = False) -> Any:
        """`then() if condition else otherwise()`. If `pure`, an expression is preferred."""
        if not isinstance(condition, Scalar):
            return then() if condition else otherwise and otherwise()
        site, before = self.context.site(), self._capture()
        blocks: tuple[Block, Block] = ([], [])
        when = f"when the condition at line {site.locate().line} is "
        with self._construct():
            edges = self._path(blocks[0], then, when + "true")
            if otherwise is None:
                edges.append(Edge(before, blocks[1], site, when + "false"))
            else:
                self.heap.restore(before, just_captured=bool(edges))
                edges += self._path(blocks[1], otherwise, when + "false")
        self._return_to(site)
        if (
            pure
            and len(edges) == 2
            and _nothing_happened(self.heap.completed(before), blocks, edges)
        ):
            picker = Picker(lambda sides: select(condition, *sides))
            return picker.join(self._value_name, [edge.value for edge in edges])
        self.context.add(Compound(functools.partial(If, condition.expr, site=site), blocks))
        return self._merge(edges, just_captured=len(edges) == 2)

    def split(self, action: Callable[..., Any], *values: Any) -> Any:
        """`action(*values)`, with a branch for each option of a value chosen at run time."""
        if Choice not in map(type, values):
            return action(*values)
        choice = next(value for value in values if type(value) is Choice)

        def using(option: Any) -> Any:
            try:
                return self.split(action, *(option if v is choice else v for v in values))
            except (Fault, TypeError, AttributeError) as error:
                if option is not None:
                    raise
                fail(Kind.TYPE, f"a value chosen at run time is None: {error}")

        def starting_at(index: int) -> Any:
            this = functools.partial(using, choice.options[index])
            if index == len(choice.options) - 1:
                return this()
            return self.branch(choice.which == index, this, lambda: starting_at(index + 1), True)

        return starting_at(0)

    def unroll(self, source: Any, body: Callable[[Any, Label, Label], None]) -> None:
        """Lowers `body` once for each item. A run-time jump leaves a loop that runs once."""
        site = self.context.site()

        def once(label: Label, block: Block) -> Block:
            loop = functools.partial(While, Const(True), site=site)
            return [Compound(loop, ([block, Break(site)],))] if label.edges else block

        def iteration(item: Any) -> None:
            skip, earlier = self.label(Break), len(stop.edges)

            def wrap(block: Block) -> Block:
                if not (skip.edges and stop.edges[earlier:]):
                    return once(skip, block)
                return self.forwarded(once(skip, block), stop.edges[earlier:], Break(site))

            self.region(skip, lambda: body(item, stop, skip), wrap)

        def iterations() -> None:
            for count, item in enumerate(self.monitor.steps(source)):
                self.context.iterations[-1] = count
                iteration(item)

        stop = self.label(Break)
        self.context.iterations.append(0)
        source = self.monitor.iterable(source)
        self.held.append(source)
        try:
            self.region(stop, iterations, functools.partial(once, stop))
        finally:
            self.context.iterations.pop()
            self.held.pop()

    def inlined(self, name: str, site: Site) -> Callable[[Block, Label], Block]:
        """Wraps a block that is about to be lowered, so that a `Return` leaves only that block."""
        build = functools.partial(Inlined, name, site=site)
        end = self.kernel_end.edges if self._labels else []
        earlier = len(end)

        def wrap(block: Block, leave: Label) -> Block:
            exits = end[earlier:]
            if exits and not leave.edges:
                return block
            whole: Block = [Compound(build, (block,))]
            return self.forwarded(whole, exits, Return(site)) if exits else whole

        return wrap

    def forwarded(self, block: Block, edges: Sequence[Edge], jump: Break | Return) -> Block:
        """The block catches these edges' jumps on their way out, so `jump` repeats them."""
        leaving = self.context.register("leaving", Type.BOOL, Purpose.JOIN)
        for edge in edges:
            edge.gap.append(Assign(leaving, Const(True), jump.site))
        return [
            Assign(leaving, Const(False), jump.site),
            block,
            If(leaving, (jump,), (), jump.site),
        ]

    def loop(
        self,
        build: Callable[..., Statement],
        body: Callable[[Label, Label], None],
        *,
        counter: Reg | None = None,
        may_skip: bool = False,
    ) -> None:
        """Lowers a run-time loop again and again, until all that it changes is in registers.

        A loop with a `counter` may end after any iteration; another ends only at a `break`.
        """
        site = self.context.site()
        entry = self._edge("when the loop at line {} does not run")
        carrier = Carrier(self.heap, entry, counter)
        scope, key = self.scopes[-1], (site, *self.context.iterations)
        if self._deferred is None:
            self._fixed_serials = carrier.first_serial
            self._carried_before.clear()
        for obj, field, earlier in self._carried_before.get(key, ()):
            carrier.expect(scope if obj is None else obj, field, earlier, self._fixed_serials)
        outermost = self._deferred is None
        with self._deferring():
            undo = self._checkpoint()
            for attempt in range(MAX_PASSES):
                if outermost:
                    self._surveying, self._void = attempt == 0, False
                carrier.enter()
                head, first = self._capture(), self.context.statements
                block: Block = []
                stop, skip = self.label(Break), self.label(Continue)
                with self._construct(stop, skip):
                    step = functools.partial(body, stop, skip)
                    back_edges = self._path(block, step, "in every iteration of the loop")
                back_edges += skip.edges
                self._return_to(site)
                done = carrier.fits(head, back_edges)
                if self._surveying and (outermost or self.context.statements > first + _SHORT_LOOP):
                    self._void |= not done
                    done = not (outermost and self._void)
                if done:
                    break
                undo()
            else:
                raise Fault(
                    Kind.LIMIT, "a value that this loop changes becomes larger in every iteration"
                )
        self._carried_before[key] = [
            (None if obj is scope else obj, field, value)
            for (_, field), (obj, value) in carrier.widened.items()
        ]
        self.context.add(Compound(build, ([carrier.head_copies(), block],)))
        self._merge([*([entry] if may_skip else []), *(back_edges if counter else []), *stop.edges])

    @contextlib.contextmanager
    def _deferring(self) -> Iterator[None]:
        """Holds errors back in a loop: an early pass may take a variable for a constant."""
        if self._deferred is not None:
            yield
            return
        errors = self._deferred = []
        try:
            yield
        finally:
            self._deferred = None
        if errors:
            raise errors[0]

    def _checkpoint(self) -> Callable[[], None]:
        context = self.context
        lists: list[Any] = [self._deferred, context.exit_hooks, *(x.edges for x in self._labels)]
        lengths = list(map(len, lists))
        statements, conditional = context.statements, context.conditional

        def undo() -> None:
            context.statements, context.conditional = statements, conditional
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]

        return undo

    @contextlib.contextmanager
    def _construct(self, *labels: Label) -> Iterator[None]:
        conditional = self.context.conditional
        self._labels += labels
        try:
            yield
        finally:
            del self._labels[len(self._labels) - len(labels) :]
            pending = (edge for label in self._labels for edge in label.edges)
            self.context.conditional = conditional or any(not e.sets_aside for e in pending)

    def _path(self, block: Block, step: Step, when: str) -> list[Edge]:
        """Lowers code that a core may or may not run. Returns its end, if that can be reached."""
        if self._depth >= MAX_DEPTH:
            raise Fault(Kind.LIMIT, f"branches and loops are nested more than {MAX_DEPTH} deep")
        self._depth += 1
        self.context.conditional = True
        try:
            with self.context.writing(block):
                return [self._edge(when, step())]
        except Unreachable:
            return []
        except Exception as error:
            if self._deferred is None:
                raise
            found = located(error, self.context.calls[-1])
            if found.diagnostics[0].kind is Kind.LIMIT:
                raise found from None
            self._deferred.append(found)
            return []
        finally:
            self._depth -= 1

    def _capture(self, value: Any = None, bound_for: Label | None = None) -> heap.State:
        scopes = self.scopes[: bound_for.scopes] if bound_for else self.scopes
        return self.heap.capture(value, *scopes, *self.held, *self.context.exit_hooks)

    def _edge(self, when: str, value: Any = None, bound_for: Label | None = None) -> Edge:
        gap: Block = []
        self.context.block.append(gap)
        site = self.context.site()
        state = self._capture(value, bound_for)
        return Edge(state, gap, site, when.format(site.locate().line), value)

    def _merge(self, edges: Sequence[Edge], just_captured: bool = False) -> Any:
        if not edges:
            raise Unreachable
        merger = Merger(self.heap, edges)
        merger.merge(just_captured)
        return merger.join(self._value_name, [edge.value for edge in edges])

    @property
    def _value_name(self) -> str:
        return next((call.naming for call in self.context.calls[::-1] if call.naming), "result")

    def _return_to(self, site: Site) -> None:
        call = self.context.calls[-1]
        call.line, call.column = site.frames[0].line, site.frames[0].column


def _nothing_happened(before: heap.State, blocks: Sequence[Block], edges: Sequence[Edge]) -> bool:
    return not any(map(_has_statements, blocks)) and all(
        key not in before or before[key] is entry or objects.same(before[key][1], entry[1])
        for edge in edges
        for key, entry in edge.state.items()
    )


def _has_statements(block: Block) -> bool:
    return any(not isinstance(item, list) or _has_statements(item) for item in block)
