"""Flattens a Program into register code."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, as_word
from ascdsl_backends.interpreter.issue.spin_loops import polling_roles
from ascdsl_backends.interpreter.native.elements import element_code
from ascdsl_backends.interpreter.native.tables import Array, dtype_of, typed
from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_backends.interpreter.stream.records import LOOP_DEPTH
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.scalar_unit import EndBlock, GetSystemCycle, ScalarAccess
from ascdsl_isa.machine.core import Unit
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir, scalar as ex
from ascdsl_isa.program.binding import sketch
from ascdsl_isa.program.scalar import BinaryOp, Const, Expr, Type, UnaryOp

_MIRRORED = {BinaryOp.GT: BinaryOp.LT, BinaryOp.GE: BinaryOp.LE}
_SIGN_BIT = Const(ex.INT_MIN)


@attrs.frozen(eq=False)
class Code:
    operations: Array[Bytecode]
    places: list[Site]
    """The statement that each operation belongs to."""
    registers: Array[int]
    """What the registers hold when a block starts, apart from parameters and specials."""
    parameters: list[tuple[ir.Parameter, int]]
    sites: list[IssueSite]
    assertions: list[ir.Assert]
    loops: list[tuple[int, int, str]]
    """Each loop's first operation, the one after its last, and its counter, in order."""
    homes: Mapping[object, int]
    """The first register of each Reg and Array that the Program names."""

    @property
    def accesses_memory(self) -> bool:
        return bool((self.operations["op"] == Op.ACCESS).any())

    @property
    def polls(self) -> bool:
        return any(site.polling > Polling.NONE for site in self.sites)

    @property
    def reads_clock(self) -> bool:
        return bool((self.operations["op"] == Op.READ_CLOCK).any())


@attrs.frozen
class Loop:
    counter: str
    top: int
    exits: list[int]
    """Jumps that are yet to be aimed past the loop."""


def assemble(program: ir.Program, target: Target) -> Code:
    return Assembler(program, target).finish()


class Assembler:
    def __init__(self, program: ir.Program, target: Target) -> None:
        self.program = program
        self.target = target
        self.code: list[list[int]] = []
        self.places: list[Site] = []
        self.place = program.site
        self.initial = [0] * len(ex.Special)
        self.homes: dict[object, int] = {special: at for at, special in enumerate(ex.Special)}
        self.known: dict[Expr, int] = {}
        """Expressions already computed in this statement."""
        self.sites: list[IssueSite] = []
        self.polling = polling_roles(program.body)
        self.assertions: list[ir.Assert] = []
        self.loops: list[Loop] = []
        self.extents: list[tuple[int, int, str]] = []
        self.returns: list[int] = []

    def finish(self) -> Code:
        parameters = [(each, self.value(each.register)) for each in self.program.parameters]
        self.function(self.program.body)
        self.statement(ir.Issue(EndBlock, (), self.program.site))
        self.emit(Op.END, cost=0)
        operations = typed(np.array([tuple(each) for each in self.code], dtype_of(Bytecode)))
        registers = typed(np.array(self.initial, np.int64))
        loops = sorted(self.extents)
        return Code(
            operations,
            self.places,
            registers,
            parameters,
            self.sites,
            self.assertions,
            loops,
            self.homes,
        )

    def emit(self, op: Op, d: int = 0, a: int = 0, b: int = 0, c: int = 0, cost: int = 1) -> int:
        self.code.append([op, cost, d, a, b, c])
        self.places.append(self.place)
        return len(self.code) - 1

    def land(self, *jumps: int) -> None:
        """Aims these jumps at the next operation."""
        for jump in jumps:
            self.code[jump][2] = len(self.code)

    def fresh(self, count: int = 1) -> int:
        self.initial += [0] * count
        return len(self.initial) - count

    def function(self, body: ir.Body) -> None:
        outer, self.returns = self.returns, []
        self.body(body)
        self.land(*self.returns)
        self.returns = outer

    def body(self, body: ir.Body) -> None:
        place = self.place
        for statement in body:
            self.statement(statement)
        self.place = place

    def statement(self, statement: ir.Statement) -> None:
        self.place, self.known = statement.site, {}
        match statement:
            case ir.Issue():
                self.issue(statement)
            case ir.Assign(destination=ex.Element(array=array, index=index)):
                value = self.value_as(statement.value, array.type)
                self.emit(Op.PUT, value, self.value(index), self.array(array), array.length)
            case ir.Assign(destination=register):
                self.move(self.value(register), self.value_as(statement.value, register.type))
            case ir.If():
                self.branch(statement)
            case ir.For():
                self.for_loop(statement)
            case ir.While():
                self.while_loop(statement)
            case ir.Break():
                self.loops[-1].exits.append(self.emit(Op.JUMP))
            case ir.Continue():
                self.emit(Op.JUMP, self.loops[-1].top)
            case ir.Inlined():
                self.function(statement.body)
            case ir.Return():
                self.returns.append(self.emit(Op.JUMP, cost=0))
            case ir.Assert():
                self.assertion(statement)

    def move(self, destination: int, source: int) -> None:
        self.emit(Op.MOVE, destination, source, source, cost=0)

    def branch(self, statement: ir.If) -> None:
        skip = self.emit(Op.JUMP_UNLESS, a=self.truth(statement.condition))
        self.body(statement.then)
        if statement.otherwise:
            skip, otherwise = self.emit(Op.JUMP, cost=0), skip
            self.land(otherwise)
            self.body(statement.otherwise)
        self.land(skip)

    def for_loop(self, loop: ir.For) -> None:
        state = self.words((loop.start, loop.stop, loop.step), prefill=False)
        leaves = any(isinstance(each, ir.Break | ir.Return) for each in ir.walk(loop.body))
        self.emit(Op.ENTER_FOR, a=state, b=not leaves)
        top = self.emit(Op.NEXT, a=state, b=self.value(loop.counter), c=self.depth())
        self.loop_body(Loop(loop.counter.name, top, [top]), loop.body)

    def while_loop(self, loop: ir.While) -> None:
        state = self.fresh(3)
        self.emit(Op.ENTER_WHILE, a=state, cost=0)
        top = self.emit(Op.TRIP, a=state, c=self.depth(), cost=0)
        leave = self.emit(Op.JUMP_UNLESS, a=self.truth(loop.condition))
        self.loop_body(Loop("while trip", top, [leave]), loop.body)

    def depth(self) -> int:
        return min(len(self.loops), LOOP_DEPTH - 1)

    def loop_body(self, loop: Loop, body: ir.Body) -> None:
        self.loops.append(loop)
        self.body(body)
        self.emit(Op.JUMP, loop.top, cost=0)
        self.land(*self.loops.pop().exits)
        self.extents.append((loop.top, len(self.code), loop.counter))

    def assertion(self, statement: ir.Assert) -> None:
        first = len(self.code)
        holds = self.emit(Op.JUMP_UNLESS, a=self.value(ex.Unary(UnaryOp.NOT, statement.condition)))
        self.emit(Op.FAIL, a=self.words(statement.values), c=len(self.assertions))
        self.assertions.append(statement)
        self.land(holds)
        for operation in self.code[first:]:
            operation[1] = 0  # a release build has no assertions

    def issue(self, issue: ir.Issue) -> None:
        present = set(self.program.kind.cores)
        acting = present & sketch(issue, checked=False).units(self.target)
        if not acting:
            return
        skips = []
        if acting != present:
            guard = ex.Special.IS_AIC if Unit.AIC in acting else ex.Special.IS_AIV
            skips.append(self.emit(Op.JUMP_UNLESS, a=self.value(guard), cost=0))
        counters = tuple(loop.counter for loop in self.loops)
        site = IssueSite.of(issue, counters, self.polling.get(id(issue), Polling.NONE))
        words = site.words
        self.emit(Op.ISSUE, a=self.words(words), b=len(words), c=len(self.sites), cost=0)
        self.sites.append(site)
        result = self.value(issue.result) if issue.result else self.fresh()
        if issubclass(issue.instruction, ScalarAccess) and site.dynamic:
            held = ex.type_holding(site.dynamic.dtype)
            stored = self.value_as(site.values[0], held) if site.values else self.value(Const(0))
            self.emit(Op.ACCESS, result, stored, cost=0)
            if issue.result and issue.result.type is Type.FLOAT and held is Type.INT:
                self.emit(Op.TO_FLOAT, result, result, result)
        elif issue.instruction is GetSystemCycle:
            self.emit(Op.READ_CLOCK, result, cost=0)
        self.land(*skips)

    def words(self, expressions: Iterable[Expr], prefill: bool = True) -> int:
        """Puts the values in consecutive registers, and returns the first."""
        listed = list(expressions)
        first = self.fresh(len(listed))
        for register, expr in enumerate(listed, first):
            if prefill and isinstance(expr, Const):
                self.initial[register] = as_word(expr.value, expr.type)
            else:
                self.move(register, self.value(expr))
        return first

    def array(self, array: ex.Array) -> int:
        if array not in self.homes:
            self.homes[array] = self.fresh(array.length)
        return self.homes[array]

    def value(self, expr: Expr) -> int:
        """The register that holds `expr`."""
        if isinstance(expr, Const | ex.Reg | ex.Special):
            word = as_word(expr.value, expr.type) if isinstance(expr, Const) else 0
            home = word if isinstance(expr, Const) else expr
            if home not in self.homes:
                self.homes[home] = self.fresh()
                self.initial[-1] = word
            return self.homes[home]
        if expr not in self.known:
            self.known[expr] = self.compute(expr)
        return self.known[expr]

    def compute(self, expr: Expr) -> int:
        match expr:
            case ex.Element():
                index, result = self.value(expr.index), self.fresh()
                self.emit(Op.GET, result, index, self.array(expr.array), expr.array.length)
                return result
            case ex.Unary():
                return self.unary(expr)
            case ex.Binary():
                return self.binary(expr)
            case ex.Select():
                return self.select(expr)
            case ex.Convert():
                return self.recode(expr.operand, expr.dtype, expr.dtype)
            case ex.Bitcast():
                return self.recode(expr.operand, expr.source, expr.dtype)
        raise TypeError(expr)

    def apply(self, op: Op, a: int, b: int | None = None) -> int:
        result = self.fresh()
        self.emit(op, result, a, a if b is None else b)
        return result

    def value_as(self, expr: Expr, wanted: Type) -> int:
        if wanted is Type.BOOL and expr.type is not Type.BOOL:
            return self.value(ex.Binary(BinaryOp.NE, expr, Const(0)))
        if (expr.type is Type.FLOAT) == (wanted is Type.FLOAT):
            return self.value(expr)
        if wanted is Type.FLOAT and isinstance(expr, Const):
            return self.value(Const(float(expr.value)))
        return self.apply(Op.TO_FLOAT if wanted is Type.FLOAT else Op.TO_INT, self.value(expr))

    def truth(self, expr: Expr) -> int:
        return self.value_as(expr, Type.BOOL if expr.type is Type.FLOAT else expr.type)

    def unary(self, expr: ex.Unary) -> int:
        operand, floating = expr.operand, expr.operand.type is Type.FLOAT
        match expr.op:
            case UnaryOp.NEG if floating:
                return self.apply(Op.XOR, self.value(operand), self.value(_SIGN_BIT))
            case UnaryOp.NEG:
                return self.value(ex.Binary(BinaryOp.SUB, Const(0), operand))
            case UnaryOp.INVERT:
                return self.value(ex.Binary(BinaryOp.XOR, operand, Const(-1)))
            case UnaryOp.NOT:
                return self.value(ex.Binary(BinaryOp.EQ, operand, Const(0)))
            case UnaryOp.ABS if floating:
                return self.apply(Op.AND, self.value(operand), self.value(Const(ex.INT_MAX)))
            case UnaryOp.ABS:
                return self.apply(Op.ABS, self.value(operand))
            case UnaryOp.SQRT:
                return self.apply(Op.FLOAT_SQRT, self.value_as(operand, Type.FLOAT))
            case _:
                return self.value_as(operand, expr.type)

    def binary(self, expr: ex.Binary) -> int:
        floating = expr.op is BinaryOp.DIV or Type.FLOAT in (expr.left.type, expr.right.type)
        kind = Type.FLOAT if floating else Type.INT
        sides = [self.value_as(expr.left, kind), self.value_as(expr.right, kind)]
        if expr.op in _MIRRORED:
            sides.reverse()
        return self.apply(Op["FLOAT_" * floating + _MIRRORED.get(expr.op, expr.op).name], *sides)

    def select(self, expr: ex.Select) -> int:
        result = self.fresh()
        otherwise = self.emit(Op.JUMP_UNLESS, a=self.truth(expr.condition))
        self.arm(result, expr.then, expr.type)
        done = self.emit(Op.JUMP, cost=0)
        self.land(otherwise)
        self.arm(result, expr.otherwise, expr.type)
        self.land(done)
        return result

    def arm(self, result: int, expr: Expr, kind: Type) -> None:
        before = dict(self.known)
        self.move(result, self.value_as(expr, kind))
        self.known = before

    def recode(self, expr: Expr, source: DType, dtype: DType) -> int:
        value = self.value_as(expr, ex.type_holding(source))
        bits = self.apply(Op.ENCODE, value, self.value(Const(element_code(source))))
        self.code[-1][1] = 0  # the pair is one conversion
        return self.apply(Op.DECODE, bits, self.value(Const(element_code(dtype))))
