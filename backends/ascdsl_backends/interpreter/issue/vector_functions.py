"""A Program's vector functions, and the scalar code that records the trace of one call.

That is register code like a kernel's, with the call's counts and addresses as its inputs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

import attrs
import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Op, Stop, as_word
from ascdsl_backends.interpreter.issue.assembler import Assembler, Loop
from ascdsl_backends.interpreter.issue.induction import SLOPE_ROWS, WatchedLoop
from ascdsl_backends.interpreter.issue.recorder import OPERAND_WORDS, Recording, bind_recording
from ascdsl_backends.interpreter.issue.stops import describe
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import typed, zeros
from ascdsl_backends.interpreter.registers import records
from ascdsl_backends.interpreter.registers.analyser import Analyser, Tracer
from ascdsl_backends.interpreter.registers.calls import RegisterCalls
from ascdsl_backends.interpreter.registers.forms import Forms, Settings as Captured
from ascdsl_backends.interpreter.symbolic import foreign
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.steps import RegisterCode, Step
from ascdsl_isa.instructions.register.base import REGISTER_BYTES, RegisterInstruction
from ascdsl_isa.instructions.register.masks import UpdateMask
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Expr, Select, Special, Type
from ascdsl_isa.program.vector_function import VectorFunction

MAX_STATEMENTS = 200_000
"""Register instructions and loop iterations in one call."""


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

    def record(self, scalars: Sequence[float], analyser: Analyser, folds: bool) -> None:
        code, call = self._code, analyser.call
        if not analyser.recorder:
            homes = typed(np.array([home for _, home in self._parameters], np.int64))
            arrays = Recording(
                *(code.operations, self._operands, code.registers, code.registers.copy()),
                *(zeros(np.int64, len(homes) + 1), homes),
                *(zeros(WatchedLoop, 1), zeros(np.int64, SLOPE_ROWS, len(code.registers))),
                *(call.trace[: min(analyser.room, MAX_STATEMENTS)], call.verdict),
            )
            analyser.recorder = BoundLoop(bind_recording), arrays
            analyser.recorder[0].bind(arrays)
        loop, arrays = analyser.recorder
        given = zip(self._parameters, scalars, strict=True)
        words = [as_word(number, parameter.register.type) for (parameter, _), number in given]
        foreign.call(loop, arrays.inputs, [*words, int(folds)])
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
    def __init__(self, function: ir.Program, forms: Forms) -> None:
        super().__init__(function, forms.target)
        self.forms = forms
        self.operands = [[self.value(ir.ZERO)] * OPERAND_WORDS]
        self._leave = forms.add_marker(records.LEAVE)
        self._outside = 0
        """The loops around the helper that is being assembled."""

    def issue(self, issue: ir.Issue) -> None:
        if issubclass(issue.instruction, RegisterInstruction):
            form = self.forms.add(issue)
            statement = self.forms.statements[form]
            words = [statement.operand(Role.NUMBER, Role.VALUE) or ir.ZERO]
            if isinstance(update := statement.instruction, UpdateMask):
                words = [_at_most_all_lanes(words[0], update, self.forms.table.array[form].high)]
            if ref := statement.operand(Role.TENSOR):
                base, size = ref.chosen(lambda each: each.base), ref.chosen(lambda each: each.size)
                words += [ref.which, base, size, ref.offset]
            self.operands.append([*map(self.value, words), *self.operands[0]][:OPERAND_WORDS])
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


def _at_most_all_lanes(count: Expr, update: UpdateMask, legal: int) -> Expr:
    """All legal counts that fill the mask become one, so that full iterations are alike."""
    filled = Binary(BinaryOp.MIN, count, Const(REGISTER_BYTES // update.dtype.sizeof()))
    return Select(Binary(BinaryOp.LE, count, Const(legal)), filled, count)


_tracer = functools.lru_cache(maxsize=64)(_Tracer)
