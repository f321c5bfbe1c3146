"""Runs the scalar code of a vector function, to record the trace of one call.

It is register code like a kernel's, with the call's counts and addresses as its inputs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_backends.interpreter.bytecode import arithmetic
from ascdsl_backends.interpreter.bytecode.operations import Bytecode, Op, Stop, as_word
from ascdsl_backends.interpreter.issue.assembler import Assembler, Loop
from ascdsl_backends.interpreter.issue.stops import describe
from ascdsl_backends.interpreter.native.bound import BoundLoop, bind
from ascdsl_backends.interpreter.native.compiler import entry, inner
from ascdsl_backends.interpreter.native.intrinsics import wrapping_add
from ascdsl_backends.interpreter.native.tables import Array, dtype_of, typed, zeros
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.analyser import Analyser, Tracer
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_backends.interpreter.registers.forms import Forms, Settings as Captured
from ascdsl_backends.interpreter.registers.records import Issued, Verdict
from ascdsl_backends.interpreter.symbolic import foreign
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
_OPERAND_WORDS = dtype_of(Issued).itemsize // 8 - 1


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
            vars(self)["calls"] = RegisterCalls(tracer, self.scalars)
        calls: RegisterCalls = vars(self)["calls"]
        return calls

    def steps(self, target: Target) -> Iterable[Step]:
        step = self._calls(target).step()
        return [step] if step.writes else []

    def findings(self, target: Target) -> Iterable[Diagnostic]:
        return self._calls(target).findings

    def vector_work(self, target: Target) -> Iterable[RegisterCode]:
        return [self._calls(target).code]


class _Tracer(Tracer):
    def __init__(
        self, function: ir.Program, types: tuple[Type, ...], target: Target, captured: Captured
    ) -> None:
        late = function.parameters[len(function.parameters) - len(types) :]
        places: dict[Expr, tuple[int, Type]]
        places = {each.register: (at, types[at]) for at, each in enumerate(late)}
        super().__init__(Forms(target, places, captured))
        assembler = _Assembler(function, self.forms)
        self._code = assembler.finish()
        self._operands = typed(np.array(assembler.operands, np.uint32))
        self._parameters = self._code.parameters[: len(function.parameters) - len(types)]

    def record(self, scalars: Sequence[float], analyser: Analyser) -> None:
        code, call = self._code, analyser.call
        if not analyser.recorder:
            homes = typed(np.array([home for _, home in self._parameters], np.int64))
            arrays = _Recording(
                *(code.operations, self._operands, code.registers, code.registers.copy()),
                *(zeros(np.int64, len(homes)), homes),
                *(call.trace[: min(analyser.room, MAX_STATEMENTS)], call.verdict),
            )
            analyser.recorder = BoundLoop(_bind_recording), arrays
            analyser.recorder[0].bind(arrays)
        loop, arrays = analyser.recorder
        given = zip(self._parameters, scalars, strict=True)
        words = [as_word(number, parameter.register.type) for (parameter, _), number in given]
        foreign.call(loop, arrays.inputs, words)
        verdict = call.verdict[0]
        if verdict.fault == records.STOPPED:
            now, stop = code.operations[verdict.node], Stop(verdict.first)
            fault = describe(stop, code, now, arrays.registers, Settings())
        elif verdict.fault and analyser.room >= MAX_STATEMENTS:
            fault = Fault(
                Kind.LIMIT,
                f"one call of a vector function runs more than {MAX_STATEMENTS} statements; "
                "check its loop bounds, or split the work over several calls",
            )
        else:
            return
        raise KernelError([fault.at(code.places[verdict.node])])


class _Assembler(Assembler):
    """ISSUE adds form `c` to the trace. Row `a` of `operands` has the registers of its fields."""

    def __init__(self, function: ir.Program, forms: Forms) -> None:
        super().__init__(function, forms.target)
        self.forms = forms
        self.operands = [[self.value(ir.ZERO)] * _OPERAND_WORDS]
        self._leave = forms.add_marker(records.LEAVE)
        self._outside = 0
        """The loops around the helper that is being assembled."""

    def issue(self, issue: ir.Issue) -> None:
        if issubclass(issue.instruction, RegisterInstruction):
            form = self.forms.add(issue)
            statement = self.forms.statements[form]
            words = [statement.operand(Role.NUMBER, Role.VALUE) or ir.ZERO]
            if ref := statement.operand(Role.TENSOR):
                base, size = ref.chosen(lambda each: each.base), ref.chosen(lambda each: each.size)
                words += [ref.which, base, size, ref.offset]
            self.operands.append([*map(self.value, words), *self.operands[0]][:_OPERAND_WORDS])
            self.emit(Op.ISSUE, a=len(self.operands) - 1, c=form)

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


class _Recording(NamedTuple):
    code: Array[Bytecode]
    operands: Array[Array[int]]
    initial: Array[int]
    registers: Array[int]
    inputs: Array[int]
    homes: Array[int]
    """The register of each input."""
    trace: Array[Issued]
    verdict: Array[Verdict]


@entry
def _bind_recording(arrays: _Recording, room: int) -> int:
    return bind(_record, arrays, room)


@inner
def _record(arrays: _Recording, unused: int) -> int:
    code, registers, trace, verdict = arrays.code, arrays.registers, arrays.trace, arrays.verdict[0]
    for register in range(len(registers)):
        registers[register] = arrays.initial[register]
    for position in range(len(arrays.inputs)):
        registers[arrays.homes[position]] = arrays.inputs[position]
    count = pc = stop = 0
    while not stop and code[np.uint64(pc)].op != Op.END:
        now, following = code[np.uint64(pc)], pc + 1
        op, a, b, d = now.op, np.uint32(now.a), np.uint32(now.b), np.uint32(now.d)
        if op < Op.JUMP:
            if op < Op.FLOAT_ADD:
                result, stop = arithmetic.on_integers(op, registers[a], registers[b])
            else:
                result, stop = arithmetic.on_floats(op, registers[a], registers[b])
            if not stop:
                registers[d] = result
        elif op == Op.ISSUE and count < len(trace):
            issued, homes = trace[np.uint64(count)], arrays.operands
            issued.form, issued.number = now.c, registers[homes[a, 0]]
            issued.which, issued.base = registers[homes[a, 1]], registers[homes[a, 2]]
            issued.size, issued.offset = registers[homes[a, 3]], registers[homes[a, 4]]
            count += 1
        elif op == Op.ISSUE:
            stop = Stop.TOO_MANY_STEPS.value
        elif op == Op.JUMP or op == Op.JUMP_UNLESS:
            following = now.d if op == Op.JUMP or registers[a] == 0 else following
        elif op == Op.NEXT and registers[now.a + 1] == 0:
            following = now.d
        elif op == Op.NEXT:
            registers[b], registers[now.a + 1] = registers[a], registers[now.a + 1] - 1
            registers[a] = wrapping_add(registers[a], registers[now.a + 2])
        elif op == Op.ENTER_FOR and registers[now.a + 2]:
            limit, step = registers[now.a + 1], registers[now.a + 2]
            registers[now.a + 1] = arithmetic.trips(registers[a], limit, step)
        elif op == Op.ENTER_FOR or op == Op.FAIL:
            stop = Stop.ZERO_STEP.value if op == Op.ENTER_FOR else Stop.ASSERTION.value
        elif -now.c <= registers[a] < now.c:
            element = now.b + registers[a] % now.c
            to, source = (now.d, element) if op == Op.GET else (element, now.d)
            registers[to] = registers[source]
        else:
            stop = Stop.INDEX.value
        pc = pc if stop else following
    fault = records.NO_ROOM if stop == Stop.TOO_MANY_STEPS else records.STOPPED
    verdict.fault, verdict.node, verdict.first = fault if stop else records.FINE, pc, stop
    verdict.length = count
    return 0
