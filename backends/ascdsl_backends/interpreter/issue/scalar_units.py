"""The producer that issues a Program's Stream."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping

import numpy as np

from ascdsl_backends.interpreter.bytecode.operations import Stop, as_word
from ascdsl_backends.interpreter.issue import machine
from ascdsl_backends.interpreter.issue.assembler import Code, assemble
from ascdsl_backends.interpreter.issue.machine import Control, Thread
from ascdsl_backends.interpreter.issue.stops import describe
from ascdsl_backends.interpreter.issue.vector_functions import runnable
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import empty, zeros
from ascdsl_backends.interpreter.stream import records
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_isa.allowances import is_allowed
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError
from ascdsl_isa.instructions.copy.atomics import SetAtomicAdd
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.uncached import ScalarAtomic
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Parameter, Program
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Type

_OPERATIONS_WORTH_KEEPING = 20_000
_ATOMIC = SetAtomicAdd, ScalarAtomic


@functools.lru_cache(maxsize=32)
def _assembled(program: Program, target: Target) -> tuple[Code, list[Catalog]]:
    return assemble(program, target), []


@contextlib.contextmanager
def loaded(program: Program, target: Target) -> Iterator[tuple[Code, Catalog]]:
    """A Program's code, and the loan of a Catalog that earlier launches may have filled."""
    code, spare = _assembled(program, target)
    try:
        catalog = spare.pop()
    except IndexError:
        catalog = Catalog(target, program.kind, runnable)
        for site in code.sites:
            catalog.add_site(site)
    yield code, catalog
    if catalog.reusable and len(catalog.entries) <= _OPERATIONS_WORTH_KEEPING:
        spare.append(catalog)


class ScalarUnits:
    def __init__(self, code: Code, stream: InstructionStream, values: Mapping[str, object]) -> None:
        """`values` holds each scalar parameter's value and each pointer's modelled address."""
        self.code = code
        self.stream = stream
        if code.polls:
            stream.log_writes()
        self.reads_clock, self.counts_operations = code.reads_clock, True
        self.runs_ahead = not (self.reads_clock or (code.accesses_memory and _order_shows(code)))
        self.overtakes = True
        initial = code.registers.copy()
        for parameter, register in code.parameters:
            initial[register] = _word(parameter, values)
        shape = len(stream.launch.cores), len(initial)
        self.machine = machine.Machine(
            code.operations,
            initial,
            empty(np.int64, *shape),
            empty(np.int32, *shape),
            zeros(Thread, shape[0]),
            zeros(Control, 1),
        )
        self._round = BoundLoop(machine.bind_round)
        self.control = self.machine.control[0]
        settings = stream.launch.settings
        self.control.keeps_turn = stream.launch.kind is KernelKind.VECTOR and not _order_shows(code)
        self.control.max_steps = min(settings.max_steps, INT_MAX)
        self.control.max_while_trips = min(settings.max_while_trips, INT_MAX)

    def issue(self, quotas: NDArray) -> bool:
        stream, control = self.stream, self.control
        before = control.steps
        self.machine.threads["last_serial"] = stream.launch.cores["serial"] + quotas
        control.idle_turns, control.round_ends = 0, before + machine.STEPS_PER_ROUND
        while status := self._run_round():
            try:
                if status >= min(Stop):
                    raise self._stopped(Stop(status))
                stream.serve(status)
            except Fault as fault:
                finding = self._locate(fault, status)
                if status != Stop.UNDEFINED or not is_allowed(
                    finding, stream.launch.settings.allow
                ):
                    raise KernelError([finding]) from None
                stream.launch.note(finding)
                taints = self.machine.taints[control.core]
                taints[taints == control.origin] = 0
        return bool(control.steps != before)

    def _run_round(self) -> int:
        self._round.bind(machine.Round(self.machine, self.stream.order, self.stream.lookup))
        return self._round()

    def clock_readers(self) -> list[int]:
        readers: list[int] = np.flatnonzero(self.machine.threads["reading_clock"]).tolist()
        return readers

    def give_cycle(self, core: int, cycle: int) -> None:
        thread = self.machine.threads[core]
        register = self.code.operations[thread.pc - 1].d
        self.machine.registers[core, register], self.machine.taints[core, register] = cycle, 0
        thread.reading_clock = False

    def _stopped(self, stop: Stop) -> Fault:
        core = self.control.core
        if stop is Stop.LONG_WHILE and (stale := self.stream.stale_poll(core)):
            return stale
        now = self.code.operations[self.machine.threads[core].pc]
        settings = self.stream.launch.settings
        return describe(stop, self.code, now, self.machine.registers[core], settings)

    def _locate(self, fault: Fault, status: int) -> Diagnostic:
        launch, index = self.stream.launch, self.control.core
        core, pc = launch.cores[index], self.machine.threads[index].pc
        loops = self._loops_around(pc)
        if status == Stop.TOO_MANY_STEPS and loops:
            pc = next(reversed(loops))
        counters = zip(loops.values(), core.loops, strict=False)
        iteration = [f"{name} = {value}" for name, value in counters][-records.LOOPS_KEPT :]
        note = ", ".join([f"on {launch.core_name(index, core.block)}", *iteration])
        locations = [self.code.places[pc].locate(note)]
        if status == Stop.UNDEFINED:
            locations.append(self.code.places[self.control.origin - 1].locate("read here"))
        return Diagnostic(fault.kind, fault.message, tuple(locations))

    def _loops_around(self, pc: int) -> dict[int, str]:
        """The first operation and the counter of each, outermost first."""
        return {top: name for top, end, name in self.code.loops if top <= pc < end}


def _order_shows(code: Code) -> bool:
    """Whether results or times may depend on how the cores take turns, even without a race."""
    atomic = any(issubclass(site.issue.instruction, _ATOMIC) for site in code.sites)
    return bool(atomic or code.polls or code.reads_clock)


def _word(parameter: Parameter, values: Mapping[str, object]) -> int:
    name, kind = parameter.register.name, parameter.register.type
    value = values.get(name)
    if not isinstance(value, int | float if kind is Type.FLOAT else int):
        wanted = f"an array of {parameter.pointee}" if parameter.pointee else f"a {kind.value}"
        raise ValueError(f"argument {name} must be {wanted}, not {type(value).__name__}")
    assert isinstance(value, int | float)
    if kind is not Type.FLOAT and not INT_MIN <= value < 1 << 64:
        raise ValueError(f"argument {name} is {value}, which does not fit in 64 bits")
    return as_word(value, kind)
