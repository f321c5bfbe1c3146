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
    body = rewriter.without_jumps(function.body, {}, top=True)
    return attrs.evolve(function, body=(*rewriter.straight(body, depth=0),))


class _Rewriter:
    def __init__(self) -> None:
        self._serials = itertools.count()

    def _register(self, name: str, type_: Type) -> Reg:
        return Reg(f"{name}#{next(self._serials)}", type_)

    def without_jumps(
        self, body: ir.Body, flags: dict[type, list[Reg]], top: bool = False
    ) -> ir.Body:
        """A jump clears the `flags` of its kind, and what it would skip tests them."""
        if top:
            return self._region(body, {}, ir.Return, "running")
        result: list[ir.Statement] = []
        pending = list(dict.fromkeys(itertools.chain(*flags.values())))
        skippable = False
        for statement in body:
            new = self._unjumped(statement, flags)
            if skippable and new:
                going: Expr = functools.reduce(_both, pending)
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
                body = self._region(statement.body, {}, ir.Return, "running")
                return (attrs.evolve(statement, body=body),)
            case ir.For():
                return self._loop(statement, {ir.Return: flags.get(ir.Return, [])})
        bodies = [self.without_jumps(each, flags) for each in ir.bodies(statement)]
        return (with_bodies(statement, bodies),)

    def _region(
        self, body: ir.Body, flags: dict[type, list[Reg]], jump: type, name: str
    ) -> ir.Body:
        if not _takes(body, jump):
            return self.without_jumps(body, flags)
        flag = self._register(name, Type.BOOL)
        start = ir.Assign(flag, _TRUE, body[0].site)
        return (start, *self.without_jumps(body, flags | {jump: [flag]}))

    def _loop(self, loop: ir.For, flags: dict[type, list[Reg]]) -> ir.Body:
        """A trip that follows a `break` or a `return` does nothing, and keeps the counter."""
        site, start = loop.site, []
        if _takes(loop.body, ir.Break):
            flags[ir.Break] = [self._register("looping", Type.BOOL)]
            start = [ir.Assign(flags[ir.Break][0], _TRUE, site)]
        ending = [each for jump in flags if _takes(loop.body, jump) for each in flags[jump]]
        body = self._region(loop.body, flags, ir.Continue, "staying")
        if not ending:
            return (attrs.evolve(loop, body=body),)
        trip = self._register(loop.counter.name, Type.INT)
        going: Expr = functools.reduce(_both, ending)
        guarded = ir.If(going, (ir.Assign(loop.counter, trip, site), *body), (), site)
        return (*start, attrs.evolve(loop, counter=trip, body=(guarded,)))

    def straight(self, body: ir.Body, depth: int) -> Iterator[ir.Statement]:
        """`depth` counts the loops around the body."""
        for statement in body:
            if depth:
                before: list[ir.Statement] = []
                statement = replaced(statement, functools.partial(self._chosen, before, statement))
                yield from self.straight(tuple(before), depth)
            if isinstance(statement, ir.For):
                yield from self._counted(statement, depth)
            elif isinstance(statement, ir.If) and depth:
                yield from self._as_loops(statement, depth)
            else:
                inner = [tuple(self.straight(each, depth)) for each in ir.bodies(statement)]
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
            return ex.Binary(BinaryOp.OR, _both(test, then), _both(negated(test), otherwise))
        products = [(test, then), (negated(test), otherwise)]
        terms: list[Expr] = [ex.Binary(BinaryOp.MUL, *p) for p in products if p[1] != ir.ZERO]
        return functools.reduce(functools.partial(ex.Binary, BinaryOp.ADD), terms or [ir.ZERO])

    def _counted(self, loop: ir.For, depth: int) -> Iterator[ir.Statement]:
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
            raise _refusal(f"has at most {MOST_TRIPS} trips, but this one has {trips.value}", site)
        yield self._hardware_loop(counter, trips, body, site, depth)

    def _as_loops(self, branch: ir.If, depth: int) -> Iterator[ir.Statement]:
        test, site = _truth(branch.condition), branch.site
        if branch.otherwise:
            yield ir.Assign(saved := self._register("holds", Type.BOOL), test, site)
            test = saved
        for trips, body in ((test, branch.then), (negated(test), branch.otherwise)):
            if body:
                once = self._register("once", Type.INT)
                yield self._hardware_loop(once, trips, body, site, depth)

    def _hardware_loop(
        self, counter: Reg, trips: Expr, body: ir.Body, site: Site, depth: int
    ) -> ir.For:
        if depth == _MOST_LEVELS:
            what = f"nests at most {_MOST_LEVELS} deep, and an `if` inside one counts as a loop"
            raise _refusal(what, site)
        return ir.For(counter, ir.ZERO, trips, _ONE, (*self.straight(body, depth + 1),), site)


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


def _both(left: Expr, right: Expr) -> Expr:
    return ex.Binary(BinaryOp.AND, left, right)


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
