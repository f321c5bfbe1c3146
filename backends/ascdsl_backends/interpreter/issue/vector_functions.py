"""Runs the scalar code of a vector function, to record the trace of one call.

It is register code like a kernel's, with the call's counts and addresses as its inputs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

import attrs
import numpy as np

from ascdsl_backends.interpreter.bytecode import arithmetic
from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, Stop, as_word
from ascdsl_backends.interpreter.issue.assembler import Assembler, Loop
from ascdsl_backends.interpreter.issue.stops import describe
from ascdsl_backends.interpreter.native.compiler import entry
from ascdsl_backends.interpreter.native.intrinsics import wrapping_add
from ascdsl_backends.interpreter.native.tables import Array, dtype_of, empty, typed
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_backends.interpreter.registers.forms import Forms, Settings as Captured
from ascdsl_backends.interpreter.registers.records import Issued
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.steps import RegisterCode, Step
from ascdsl_isa.instructions.register.base import RegisterInstruction
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Expr, Special, Type
from ascdsl_isa.program.vector_function import VectorFunction

MAX_STATEMENTS = 200_000
"""Register instructions and loop iterations in one call."""
_ENTRY_WORDS = dtype_of(Issued).itemsize // 8


class Tracer(Protocol):
    forms: Forms

    def record(self, scalars: Sequence[float]) -> Array[Issued]: ...


@attrs.frozen(eq=False)
class RecordedFunction(ir.Program):
    """A function without a body, whose traces another producer records."""

    tracer: Callable[[Captured], Tracer] = attrs.field(kw_only=True)

    __eq__, __hash__ = object.__eq__, object.__hash__


def runnable(instruction: Instruction, values: Sequence[Expr] = ()) -> Instruction:
    """The instruction itself, or for a vector function, a call that knows its steps and its cost.

    `values` are what the statement gives for the instruction's values, if not all are floats.
    """
    if not isinstance(instruction, VectorFunction):
        return instruction
    call = _TracedCall(**{e.name: getattr(instruction, e.name) for e in instruction.operands})
    vars(call)["types"] = tuple(each.type for each in values) or (Type.FLOAT,) * len(call.values)
    return call


class _TracedCall(VectorFunction):
    types: tuple[Type, ...]

    def _calls(self, target: Target) -> RegisterCalls:
        if "calls" not in vars(self):
            captured = tuple(
                (each.state, getattr(self, each.name))
                for each in self.operands
                if each.state is not None
            )
            if isinstance(self.function, RecordedFunction):
                tracer = self.function.tracer(captured)
            else:
                tracer = _tracer(self.function, self.types, target, captured)
            record = functools.partial(tracer.record, self.scalars)
            vars(self)["calls"] = RegisterCalls(tracer.forms, record)
        calls: RegisterCalls = vars(self)["calls"]
        return calls

    def steps(self, target: Target) -> Iterable[Step]:
        step = self._calls(target).step()
        return [step] if step.writes else []

    def findings(self, target: Target) -> Iterable[Diagnostic]:
        return self._calls(target).findings

    def vector_work(self, target: Target) -> Iterable[RegisterCode]:
        return [self._calls(target).code]


class _Tracer(Assembler):
    """ISSUE adds form `c` to the trace, with the `b` words from `a` as its other fields."""

    def __init__(
        self, function: ir.Program, types: tuple[Type, ...], target: Target, captured: Captured
    ) -> None:
        super().__init__(function, target)
        late = function.parameters[len(function.parameters) - len(types) :]
        places: dict[Expr, tuple[int, Type]]
        places = {each.register: (at, types[at]) for at, each in enumerate(late)}
        self.forms = Forms(target, places, captured)
        self._leave = self.forms.add_marker(records.LEAVE)
        self._outside = 0
        """The loops around the helper that is being assembled."""
        self._room = 256
        self._code = self.finish()

    def record(self, scalars: Sequence[float]) -> Array[Issued]:
        code = self._code
        while True:
            registers = code.registers.copy()
            for (parameter, register), number in zip(code.parameters, scalars, strict=False):
                registers[register] = as_word(number, parameter.register.type)
            room = min(self._room, MAX_STATEMENTS)
            trace = empty(np.int64, room, _ENTRY_WORDS)
            count, pc, stop = _record(code.operations, registers, trace)
            if not stop:
                return typed(trace[:count].view(dtype_of(Issued))[:, 0])
            if stop != Stop.TOO_MANY_STEPS:
                fault = describe(Stop(stop), code, code.operations[pc], registers, Settings())
                raise KernelError([fault.at(code.places[pc])])
            if room == MAX_STATEMENTS:
                message = (
                    f"one call of a vector function runs more than {MAX_STATEMENTS} statements; "
                    "check its loop bounds, or split the work over several calls"
                )
                raise KernelError([Fault(Kind.LIMIT, message).at(code.places[pc])])
            self._room = 4 * room

    def issue(self, issue: ir.Issue) -> None:
        if issubclass(issue.instruction, RegisterInstruction):
            form = self.forms.add(issue)
            statement = self.forms.statements[form]
            words = [statement.operand(Role.NUMBER, Role.VALUE) or ir.ZERO]
            if ref := statement.operand(Role.TENSOR):
                base, size = ref.chosen(lambda each: each.base), ref.chosen(lambda each: each.size)
                words += [ref.which, base, size, ref.offset]
            self.emit(Op.ISSUE, a=self.words(words), b=len(words), c=form)

    def statement(self, statement: ir.Statement) -> None:
        if isinstance(statement, ir.Return) and len(self.loops) > self._outside:
            self.emit(Op.ISSUE, c=self._leave)
        super().statement(statement)

    def function(self, body: ir.Body) -> None:
        outside, self._outside = self._outside, len(self.loops)
        super().function(body)
        self._outside = outside

    def for_loop(self, loop: ir.For) -> None:
        self._entering = self.forms.add_marker(records.ENTER)
        self.emit(Op.ISSUE, c=self._entering)
        super().for_loop(loop)
        self.emit(Op.ISSUE, c=self._leave)

    def loop_body(self, loop: Loop, body: ir.Body) -> None:
        self.emit(Op.ISSUE, c=self.forms.add_marker(records.ITERATE, self._entering))
        super().loop_body(loop, body)

    def value(self, expr: Expr) -> int:
        if isinstance(expr, Special):
            message = f"a vector function cannot read {expr.value}; read it outside and pass it in"
            raise KernelError([Fault(Kind.TYPE, message).at(self.place)])
        return super().value(expr)


_tracer = functools.lru_cache(maxsize=64)(_Tracer)


@entry
def _record(
    code: Array[Bytecode], registers: Array[int], trace: Array[Array[int]]
) -> tuple[int, int, int]:
    """Returns the length of the trace, and where and why it stopped, if it did not end."""
    count = pc = stop = 0
    while not stop and code[pc].op != Op.END:
        now, following = code[pc], pc + 1
        op, a = now.op, now.a
        if op < Op.JUMP:
            if op < Op.FLOAT_ADD:
                result, stop = arithmetic.on_integers(op, registers[a], registers[now.b])
            else:
                result, stop = arithmetic.on_floats(op, registers[a], registers[now.b])
            if not stop:
                registers[now.d] = result
        elif op == Op.ISSUE and count < len(trace):
            trace[count, 0] = now.c
            for word in range(_ENTRY_WORDS - 1):
                trace[count, 1 + word] = registers[a + word] if word < now.b else 0
            count += 1
        elif op == Op.ISSUE:
            stop = Stop.TOO_MANY_STEPS.value
        elif op == Op.JUMP or op == Op.JUMP_UNLESS:
            following = now.d if op == Op.JUMP or registers[a] == 0 else following
        elif op == Op.NEXT and registers[a + 1] == 0:
            following = now.d
        elif op == Op.NEXT:
            registers[now.b], registers[a + 1] = registers[a], registers[a + 1] - 1
            registers[a] = wrapping_add(registers[a], registers[a + 2])
        elif op == Op.ENTER_FOR and registers[a + 2]:
            registers[a + 1] = arithmetic.trips(registers[a], registers[a + 1], registers[a + 2])
        elif op == Op.ENTER_FOR or op == Op.FAIL:
            stop = Stop.ZERO_STEP.value if op == Op.ENTER_FOR else Stop.ASSERTION.value
        elif -now.c <= registers[a] < now.c:
            element = now.b + registers[a] % now.c
            to, source = (now.d, element) if op == Op.GET else (element, now.d)
            registers[to] = registers[source]
        else:
            stop = Stop.INDEX.value
        pc = pc if stop else following
    return count, pc, stop
