"""Gives the loops of a vector function the form that the hardware runs itself.

The manual asks for at most four levels, each of which counts from 0 in steps of 1, and for no
jump inside a loop. In place of an `if`, it suggests a loop that runs once or not at all.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import attrs

from ascdsl_backends.emit.facts import MOST_TRIPS
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.conditions import negated
from ascdsl_isa.program.rewriting import replaced
from ascdsl_isa.program.scalar import BinaryOp, Const, Expr, Reg, Type
from ascdsl_isa.program.traversal import leaves_early, may_fault, with_bodies

_MOST_LEVELS = 4
_ONE, _TRUE, _FALSE = Const(1), Const(True), Const(False)


def with_hardware_loops(function: ir.Program) -> ir.Program:
    rewriter = _Rewriter()
    body = rewriter.region(function.body, {}, ir.Return, "running")
    body = tuple(rewriter.counting(body, in_loop=False))
    return attrs.evolve(function, body=tuple(rewriter.predicated(body, None, depth=0)))


class _Rewriter:
    def __init__(self) -> None:
        self._serials = itertools.count()

    def _register(self, name: str, type_: Type) -> Reg:
        return Reg(f"{name}#{next(self._serials)}", type_)

    def _without_jumps(self, body: ir.Body, flags: dict[type, list[Reg]]) -> ir.Body:
        """A jump clears the `flags` of its kind, and what it would skip tests them."""
        result: list[ir.Statement] = []
        pending = list(dict.fromkeys(itertools.chain(*flags.values())))
        skippable = False
        for statement in body:
            new = self._unjumped(statement, flags)
            if skippable and new:
                going = _all(*pending)
                new = (ir.If(going, new, (), statement.site),)
            result += new
            skippable |= not isinstance(statement, ir.Inlined) and leaves_early([statement])
        return tuple(result)

    def _unjumped(self, statement: ir.Statement, flags: dict[type, list[Reg]]) -> ir.Body:
        match statement:
            case ir.Break() | ir.Continue() | ir.Return():
                cleared = flags[type(statement)]
                return tuple(ir.Assign(each, _FALSE, statement.site) for each in cleared)
            case ir.Assert():  # the vendor's assert has a branch
                return ()
            case ir.Inlined():
                body = self.region(statement.body, {}, ir.Return, "running")
                return (attrs.evolve(statement, body=body),)
            case ir.For():
                return self._loop(statement, {ir.Return: flags.get(ir.Return, [])})
        bodies = [self._without_jumps(each, flags) for each in ir.bodies(statement)]
        return (with_bodies(statement, bodies),)

    def region(self, body: ir.Body, flags: dict[type, list[Reg]], jump: type, name: str) -> ir.Body:
        if not _takes(body, jump):
            return self._without_jumps(body, flags)
        flag = self._register(name, Type.BOOL)
        start = ir.Assign(flag, _TRUE, body[0].site)
        return (start, *self._without_jumps(body, flags | {jump: [flag]}))

    def _loop(self, loop: ir.For, flags: dict[type, list[Reg]]) -> ir.Body:
        """A trip that follows a `break` or a `return` does nothing, and keeps the counter."""
        site, start = loop.site, []
        if _takes(loop.body, ir.Break):
            flags[ir.Break] = [self._register("looping", Type.BOOL)]
            start = [ir.Assign(flags[ir.Break][0], _TRUE, site)]
        ending = [each for jump in flags if _takes(loop.body, jump) for each in flags[jump]]
        body = self.region(loop.body, flags, ir.Continue, "staying")
        if not ending:
            return (attrs.evolve(loop, body=body),)
        trip = self._register(loop.counter.name, Type.INT)
        going = _all(*ending)
        guarded = ir.If(going, (ir.Assign(loop.counter, trip, site), *body), (), site)
        return (*start, attrs.evolve(loop, counter=trip, body=(guarded,)))

    def counting(self, body: ir.Body, in_loop: bool) -> Iterator[ir.Statement]:
        """Makes each loop count from 0, and takes the conditional expressions out of loops."""
        for statement in body:
            if in_loop:
                before: list[ir.Statement] = []
                statement = replaced(statement, functools.partial(self._chosen, before, statement))
                yield from self.counting(tuple(before), in_loop)
            if isinstance(statement, ir.For):
                yield from self._counted(statement)
            else:
                inner = [tuple(self.counting(each, in_loop)) for each in ir.bodies(statement)]
                yield with_bodies(statement, inner)

    def _chosen(self, before: list[ir.Statement], statement: Any, expr: Any) -> Expr | None:
        """A choice between integers is arithmetic. Any other becomes an `if` before it."""
        if isinstance(expr, ex.Binary) and expr.type is Type.FLOAT:
            order = {BinaryOp.MIN: BinaryOp.LT, BinaryOp.MAX: BinaryOp.GT}.get(expr.op)
            if order:
                expr = ex.Select(ex.Binary(order, expr.right, expr.left), expr.right, expr.left)
        if not isinstance(expr, ex.Select):
            return None
        if expr.type is Type.FLOAT or may_fault(expr.then) or may_fault(expr.otherwise):
            choice, site = self._register("chosen", expr.type), statement.site
            sides = ((ir.Assign(choice, side, site),) for side in (expr.then, expr.otherwise))
            before.append(ir.If(expr.condition, next(sides), next(sides), site))
            return choice
        inner = functools.partial(self._chosen, before, statement)
        test, then, otherwise = (replaced(each, inner) for each in ex.children(expr))
        test = _truth(test)
        if expr.type is Type.BOOL:
            return ex.Binary(BinaryOp.OR, _all(test, then), _all(negated(test), otherwise))
        products = [(test, then), (negated(test), otherwise)]
        terms: list[Expr] = [ex.Binary(BinaryOp.MUL, *p) for p in products if p[1] != ir.ZERO]
        return functools.reduce(functools.partial(ex.Binary, BinaryOp.ADD), terms or [ir.ZERO])

    def _counted(self, loop: ir.For) -> Iterator[ir.Statement]:
        counter, start, step, site = loop.counter, loop.start, loop.step, loop.site
        trips, body = loop.stop, loop.body
        if (start, step) != (ir.ZERO, _ONE):
            if not isinstance(step, Const):
                yield ir.Assign(step := self._register("step", Type.INT), loop.step, site)
            if not isinstance(start, Const):
                yield ir.Assign(start := self._register("start", Type.INT), loop.start, site)
            trips, counter = _trips(start, loop.stop, step), self._register("trip", Type.INT)
            value = counter if step == _ONE else ex.Binary(BinaryOp.MUL, counter, step)
            value = value if start == ir.ZERO else ex.Binary(BinaryOp.ADD, start, value)
            body = (ir.Assign(loop.counter, value, site), *body)
        if isinstance(trips, Const) and trips.value > MOST_TRIPS:
            raise _refusal(
                f"has at most {MOST_TRIPS} iterations, but this one has {trips.value}", site
            )
        yield ir.For(counter, ir.ZERO, trips, _ONE, tuple(self.counting(body, True)), site)

    def predicated(self, body: ir.Body, guard: Reg | None, depth: int) -> Iterator[ir.Statement]:
        """Turns the branches inside loops into loops, side by side however deep they were nested.

        The body runs only if the `guard` holds. `depth` counts the loops around it.
        """
        for compound, run in itertools.groupby(body, lambda each: bool(ir.bodies(each))):
            if not compound:
                yield from self._guarded(tuple(run), guard, depth)
                continue
            for statement in run:
                if isinstance(statement, ir.For):
                    yield from self._nested_loop(statement, guard, depth)
                elif isinstance(statement, ir.If) and depth:
                    yield from self._sides(statement, guard, depth)
                else:
                    inner = [(*self.predicated(b, guard, depth),) for b in ir.bodies(statement)]
                    yield with_bodies(statement, inner)

    def _guarded(self, body: ir.Body, guard: Reg | None, depth: int) -> Iterator[ir.Statement]:
        if guard is None:
            yield from body
        else:
            _check_depth(depth, site := body[0].site)
            yield ir.For(self._register("once", Type.INT), ir.ZERO, guard, _ONE, body, site)

    def _under(
        self, home: Reg, value: Expr, site: Site, guard: Reg | None, depth: int
    ) -> Iterator[ir.Statement]:
        """Sets the register to the value if the guard holds, and otherwise to zero."""
        if guard is not None and may_fault(value):
            yield ir.Assign(home, _FALSE, site)
            yield from self._guarded((ir.Assign(home, value, site),), guard, depth)
        else:
            both = BinaryOp.AND if home.type is Type.BOOL else BinaryOp.MUL
            yield ir.Assign(home, value if guard is None else ex.Binary(both, guard, value), site)

    def _nested_loop(self, loop: ir.For, guard: Reg | None, depth: int) -> Iterator[ir.Statement]:
        _check_depth(depth, loop.site)
        if guard is not None:
            trips = self._register("trips", Type.INT)
            yield from self._under(trips, loop.stop, loop.site, guard, depth)
            loop = attrs.evolve(loop, stop=trips)
        yield attrs.evolve(loop, body=tuple(self.predicated(loop.body, None, depth + 1)))

    def _sides(self, branch: ir.If, guard: Reg | None, depth: int) -> Iterator[ir.Statement]:
        holds, fails = (self._register(name, Type.BOOL) for name in ("holds", "fails"))
        yield from self._under(holds, _truth(branch.condition), branch.site, guard, depth)
        if branch.otherwise:
            yield from self._under(fails, negated(holds), branch.site, guard, depth)
        yield from self.predicated(branch.then, holds, depth)
        yield from self.predicated(branch.otherwise, fails, depth)


def _check_depth(depth: int, site: Site) -> None:
    if depth == _MOST_LEVELS:
        rule = f"nests at most {_MOST_LEVELS} deep, and code under an `if` counts as a loop"
        raise _refusal(rule, site)


def _takes(body: ir.Body, jump: type) -> bool:
    """Whether a jump of this kind leaves the body."""
    return any(
        isinstance(each, jump)
        or (
            not isinstance(each, ir.Inlined)
            and (jump is ir.Return or isinstance(each, ir.If))
            and any(_takes(inner, jump) for inner in ir.bodies(each))
        )
        for each in body
    )


def _all(first: Expr, *others: Expr) -> Expr:
    return ex.Binary(BinaryOp.AND, first, _all(*others)) if others else first


def _truth(expr: Expr) -> Expr:
    return expr if expr.type is Type.BOOL else ex.Unary(ex.UnaryOp.BOOL, expr)


def _trips(start: Expr, stop: Expr, step: Expr) -> Expr:
    match start, stop, step:
        case Const(value=int(first)), Const(value=int(end)), Const(value=int(stride)):
            return Const(len(range(first, end, stride)))
    span = stop if start == ir.ZERO else ex.Binary(BinaryOp.SUB, stop, start)
    if isinstance(step, Const) and step.value > 0:
        padded = ex.Binary(BinaryOp.ADD, span, Const(step.value - 1))
        return span if step == _ONE else ex.Binary(BinaryOp.FLOOR_DIV, padded, step)
    back = ex.Binary(BinaryOp.FLOOR_DIV, ex.Binary(BinaryOp.SUB, start, stop), step)
    return ex.Unary(ex.UnaryOp.NEG, back)


def _refusal(rule: str, site: Site) -> KernelError:
    message = f"on the chip, a loop in a vector function {rule}; move a loop into the kernel"
    return KernelError([Fault(Kind.LIMIT, message).at(site)])
