"""Range analysis: the values that an integer expression may take."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import attrs

from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.conditions import Fact, Write, implied, writes
from ascdsl_isa.program.evaluation import BINARY
from ascdsl_isa.program.scalar import BinaryOp, Expr, Type
from ascdsl_isa.program.traversal import Storage, expressions, leaves_early, storage_in, written_by

_MOST_MEMBERS = 64
_ROUNDS_BEFORE_WIDENING = 12
_GUESSING_DEPTH = 4


@attrs.frozen
class Values:
    """A range, and its members too while they are few. The ends may be infinite."""

    low: float
    high: float
    members: frozenset[int] | None = None

    @classmethod
    def of(cls, numbers: Iterable[int]) -> Values:
        found = frozenset(numbers)
        few = found if len(found) <= _MOST_MEMBERS else None
        return cls(min(found, default=math.inf), max(found, default=-math.inf), few)

    @classmethod
    def between(cls, low: float, high: float) -> Values:
        few = high - low < _MOST_MEMBERS
        return cls.of(range(int(low), int(high) + 1)) if few else cls(low, high)

    def __or__(self, other: Values) -> Values:
        if self.members is not None and other.members is not None:
            return Values.of(self.members | other.members)
        return Values(min(self.low, other.low), max(self.high, other.high))

    def narrowed(self, comparison: str, bound: int) -> Values:
        """Those that compare so with the bound."""
        low = {">": bound + 1, ">=": bound, "==": bound}.get(comparison, -math.inf)
        high = {"<": bound - 1, "<=": bound, "==": bound}.get(comparison, math.inf)
        if self.members is None:
            low, high = max(low, self.low), min(high, self.high)
            return Values(low, high) if low <= high else NOTHING
        excluded = {bound} if comparison == "!=" else set()
        return Values.of(each for each in self.members - excluded if low <= each <= high)

    def __contains__(self, number: int) -> bool:
        return self.low <= number <= self.high if self.members is None else number in self.members


NOTHING = Values.of(())
ANYTHING = Values(-math.inf, math.inf)
NATURAL, _ZERO, _BOOLS = Values(0, math.inf), Values.of([0]), Values.of([0, 1])


class Ranges:
    """Called with an expression, it gives the values that it may take where it does not fault."""

    def __init__(self, held: Callable[[Storage], Values]) -> None:
        self._held = held

    def __call__(self, expr: Expr) -> Values:
        if expr.type is Type.FLOAT:
            return ANYTHING
        match expr:
            case ex.Const():
                return Values.of([int(expr.value)])
            case ex.Reg():
                values = self._held(expr)
                return _BOOLS if expr.type is Type.BOOL and values == ANYTHING else values
            case ex.Element():
                return self._held(expr.array) | _ZERO
            case ex.Select():
                taken = self._given(expr.then, [(expr.condition, True)])
                return taken | self._given(expr.otherwise, [(expr.condition, False)])
            case _ if expr.type is Type.BOOL or expr is ex.Special.SUB_BLOCK_IDX:
                return _BOOLS
            case ex.Special() | ex.Unary(op=ex.UnaryOp.ABS):
                return NATURAL
            case ex.Binary():
                return _combine(expr.op, self(expr.left), self(expr.right))
            case ex.Unary(op=ex.UnaryOp.INT):
                return self(expr.operand)
            case ex.Unary(op=ex.UnaryOp.NEG):
                return _combine(BinaryOp.SUB, _ZERO, self(expr.operand))
            case _:
                return ANYTHING

    def _given(self, expr: Expr, facts: Iterable[Fact]) -> Values:
        values = self(expr)
        for bound in filter(None, (implied(expr, fact) for fact in facts)):
            values = values.narrowed(*bound)
        return values


class ValueAnalysis(Ranges):
    """In a whole Program, a register may hold whatever is assigned to it anywhere."""

    def __init__(self, program: ir.Program) -> None:
        self.held: defaultdict[Storage, Values] = defaultdict(lambda: NOTHING)
        super().__init__(self.held.__getitem__)
        self._note_initial_zeros(program.body, set())
        self.held.update({parameter.register: ANYTHING for parameter in program.parameters})
        statements = list(writes(program.body))
        self.assigned: defaultdict[Expr, list[Expr]] = defaultdict(list)
        for statement, _ in statements:
            if isinstance(statement, ir.Assign):
                self.assigned[statement.destination].append(statement.value)
        distinct = {_effect(write): write for write in statements}.values()
        for rounds in itertools.count():
            widen = rounds >= _ROUNDS_BEFORE_WIDENING
            if not sum(self._assign(write, widen) for write in distinct):
                break

    def usual(self, expr: Expr, depth: int = _GUESSING_DEPTH) -> Values:
        """A guess that leaves out the tails: where a value is a constant or else, the constant."""
        match expr:
            case ex.Reg() if self.assigned[expr] and depth:
                options = [self.usual(each, depth - 1) for each in self.assigned[expr]]
            case ex.Select():
                options = [self.usual(each, depth) for each in (expr.then, expr.otherwise)]
            case ex.Binary(op=BinaryOp.MIN):
                options = [self.usual(each, depth) for each in (expr.left, expr.right)]
            case ex.Binary() if expr.type is Type.INT:
                sides = (self.usual(each, depth) for each in (expr.left, expr.right))
                return _combine(expr.op, *sides)
            case _:
                return self(expr)
        fixed = [each for each in options if each.low == each.high > 0]
        return functools.reduce(operator.or_, fixed or options)

    def _assign(self, write: Write, widen: bool) -> bool:
        """Returns whether that added any value."""
        statement, home = write.statement, written_by(write.statement)
        assert home is not None
        match statement:
            case ir.Assign():
                values = self._given(statement.value, write.facts)
            case ir.For():
                values = _counter(*map(self, (statement.start, statement.stop, statement.step)))
            case _:
                values = ANYTHING
        old = self.held[home]
        new = old | values
        if widen and new != old and old != NOTHING:
            low = old.low if new.low == old.low else -math.inf
            new = Values(low, old.high if new.high == old.high else math.inf)
        self.held[home] = new
        return new != old

    def _note_initial_zeros(self, body: ir.Body, written: set[Storage]) -> set[Storage]:
        """A register that may be read before it is written holds 0 too."""
        for statement in body:
            for register in storage_in(*expressions(statement)) - written:
                self.held[register] |= _ZERO
            own = {home} if (home := written_by(statement)) else set()
            after = [self._note_initial_zeros(b, written | own) for b in ir.bodies(statement)]
            if isinstance(statement, ir.If):
                written = after[0] & after[1]
            elif isinstance(statement, ir.Inlined) and not leaves_early(statement.body):
                written = after[0]
            elif not after:
                written = written | own
        return written


def _effect(write: Write) -> Hashable:
    """The copies of a statement in an unrolled loop have one effect."""
    statement = write.statement
    if not isinstance(statement, ir.Assign):
        return id(statement)
    bounds = filter(None, (implied(statement.value, fact) for fact in write.facts))
    return written_by(statement), statement.value, *bounds


def _counter(start: Values, stop: Values, step: Values) -> Values:
    if NOTHING in (start, stop, step):
        return NOTHING
    if step.low < 0:
        return start | Values(stop.low, stop.high)
    if start.low == start.high and step.low == step.high > 0 and math.isfinite(stop.high):
        counters = range(int(start.low), int(stop.high), int(step.low))
        if len(counters[: _MOST_MEMBERS + 1]) <= _MOST_MEMBERS:
            return Values.of(counters)
    return Values(start.low, stop.high - 1)


def _combine(op: BinaryOp, left: Values, right: Values) -> Values:
    if NOTHING in (left, right):
        return NOTHING
    if left.members is not None and right.members is not None:
        return Values.of(_results(op, left.members, right.members))
    corners = list(itertools.product((left.low, left.high), (right.low, right.high)))
    match op:
        case BinaryOp.ADD:
            return Values(left.low + right.low, left.high + right.high)
        case BinaryOp.SUB:
            return Values(left.low - right.high, left.high - right.low)
        case BinaryOp.MUL:
            ends = [a * b if a and b else 0 for a, b in corners]
        case BinaryOp.MIN | BinaryOp.MAX:
            ends = [min(pair) if op is BinaryOp.MIN else max(pair) for pair in corners]
        case BinaryOp.FLOOR_DIV if right.low > 0 and math.isfinite(right.high):
            ends = [a // b if math.isfinite(a) else a for a, b in corners]
        case BinaryOp.MOD if right.low >= 0:
            return Values.between(0, right.high - 1)
        case BinaryOp.AND if max(left.low, right.low) >= 0:
            return Values.between(0, right.high if right.low >= 0 else left.high)
        case BinaryOp.SHL | BinaryOp.SHR if left.low >= 0:
            return NATURAL
        case BinaryOp.FLOOR_DIV | BinaryOp.OR | BinaryOp.XOR if min(left.low, right.low) >= 0:
            return NATURAL
        case _:
            return ANYTHING
    return Values(min(ends), max(ends))


def _results(op: BinaryOp, lefts: Iterable[int], rights: Iterable[int]) -> set[int]:
    found: set[int] = set()
    for right in rights:
        with contextlib.suppress(ArithmeticError, ValueError):  # it is the right side that faults
            found.update(map(BINARY[op], lefts, itertools.repeat(right)))
    return found
