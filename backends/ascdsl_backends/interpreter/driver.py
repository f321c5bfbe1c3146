"""Runs a launch: issues its Stream batch by batch, and checks, executes and times each batch."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from ascdsl_backends.interpreter.check import Checker, explain_deadlock
from ascdsl_backends.interpreter.check.verdict import warnings_among
from ascdsl_backends.interpreter.consumers import Consumers, is_long_to_go
from ascdsl_backends.interpreter.first_start import compiling_aside
from ascdsl_backends.interpreter.issue.scalar_units import ScalarUnits, loaded
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.memory import Memory
from ascdsl_backends.interpreter.stream.stream import (
    BATCH_ROWS,
    InstructionStream,
    NumericsNeeded,
    plan_launch,
)
from ascdsl_backends.interpreter.stream.tape import RECORDER, Tape
from ascdsl_backends.interpreter.timing import Clock
from ascdsl_backends.report import Report
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Diagnostic, Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.settings import inherited
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Program

__all__ = ["Producer", "bytes_reached", "drive", "run"]

_NEVER = 1 << 30


class Producer(Protocol):
    """What issues a Stream: the scalar units running a Program, or a compiled C++ kernel."""

    reads_clock: bool
    counts_operations: bool
    """Whether its rows have their `scalar_work`."""
    overtakes: bool
    """It may issue while the latest batch is still in use. Its scalar accesses then wait."""
    runs_ahead: bool
    """Nothing that it issues depends on that batch's times, so it need not wait for the clock."""

    def issue(self, quotas: NDArray) -> bool:
        """Lets each core issue up to its quota of rows. Returns whether any core got further."""

    def clock_readers(self) -> list[int]:
        """The cores that are suspended in `get_system_cycle`."""

    def give_cycle(self, core: int, cycle: int) -> None: ...


def run(
    program: Program,
    target: Target,
    blocks: int,
    arguments: Mapping[str, NDArray | int | float],
    settings: Settings,
    uses: Mapping[str, Use] | None = None,
) -> Report:
    """Launches a verified Program. Arrays are written in place. Raises KernelError on a fault."""
    with contextlib.suppress(NumericsNeeded):
        return _attempt(program, target, blocks, arguments, settings, settings.numerics, uses)[0]
    return _attempt(program, target, blocks, arguments, settings, True, uses)[0]


def bytes_reached(
    program: Program,
    target: Target,
    blocks: int,
    arguments: Mapping[str, NDArray | int | float],
    settings: Settings,
) -> dict[str, int]:
    """Launches a Program as `run` does, and returns how far into each array it reached."""
    _, memory = _attempt(program, target, blocks, arguments, settings, computes=True)
    reaches = zip(memory.gm, memory.buffers["reach"].tolist(), strict=True)
    return {name: reach for buffer, reach in reaches for name in buffer.names}


def _attempt(
    program: Program,
    target: Target,
    blocks: int,
    arguments: Mapping[str, NDArray | int | float],
    settings: Settings,
    computes: bool,
    uses: Mapping[str, Use] | None = None,
) -> tuple[Report, Memory]:
    arrays = {name: given for name, given in arguments.items() if isinstance(given, np.ndarray)}
    with loaded(program, target) as (code, catalog):
        launch = plan_launch(
            program.name, program.site, catalog, blocks, arrays, settings, program.auto_sync, uses
        )
        stream = InstructionStream(launch, computes=computes, scalar_accesses=code.accesses_memory)
        producer = ScalarUnits(code, stream, {**arguments, **launch.memory.addresses})
        return drive(stream, producer), launch.memory


def drive(stream: InstructionStream, producer: Producer) -> Report:
    """Runs a Stream to its end, whatever produces it."""
    if (recorder := RECORDER.get()) is None:
        return _drive(stream, producer, None)
    with recorder.recording(stream) as tape:
        return _drive(stream, producer, tape)


def _drive(stream: InstructionStream, producer: Producer, tape: Tape | None) -> Report:
    launch, settings = stream.launch, stream.launch.settings
    launch.memory.buffers["borrowed"] = not settings.numerics
    checker = Checker(launch, stream.computes) if settings.check else None
    timed = settings.timing or producer.reads_clock
    clock = Clock(launch, producer.counts_operations) if timed else None
    faults: list[Diagnostic] = []
    with _no_full_collections(), Consumers(stream, checker, clock) as consumers:
        try:
            try:
                _run_batches(stream, producer, consumers, clock, tape)
            except KernelError:
                consumers.await_execution()  # its fault would be the earlier one
                raise
        except KernelError as error:
            faults += error.diagnostics
    launch.memory.write_back()
    consumers.executor.print_output()
    findings = checker.finish(not faults, not consumers.failed) if checker else []
    warnings = warnings_among([*findings, *_warnings(launch)], settings, faults)
    return Report(launch, clock.finish() if clock and settings.timing else None, warnings)


@contextlib.contextmanager
def _no_full_collections() -> Iterator[None]:
    """New operations all stay alive, yet they make Python search its whole heap for garbage.

    With numba loaded, one such search takes as long as a thousand of them. Young garbage is still
    collected. The middle generation waits too, or its collections would add up to a full one.
    """
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, _NEVER, _NEVER)
    try:
        yield
    finally:
        if old != _NEVER:  # otherwise a launch on another thread restores it
            gc.set_threshold(young, middle, old)


def _run_batches(
    stream: InstructionStream,
    producer: Producer,
    consumers: Consumers,
    clock: Clock | None,
    tape: Tape | None,
) -> None:
    """Issues in modelled-time order: the cores whose rows the clock has used up go first."""
    launch = stream.launch
    share = np.full(len(launch.cores), max(BATCH_ROWS // len(launch.cores), 64))
    issued, idle, early_quotas = 0, 0, None

    def quotas() -> NDArray:
        return share - clock.backlog if clock and not idle else share

    def taken() -> Batch:
        batch = stream.take()
        if tape:
            tape.feed(batch)
        return batch

    while True:
        try:
            with compiling_aside(launch):
                moved = producer.issue(quotas() if early_quotas is None else early_quotas)
        except KernelError:
            consumers.consume(taken())  # an earlier race may be the cause
            raise
        batch = taken()
        overtaken, ahead = producer.overtakes and is_long_to_go(batch), producer.runs_ahead
        consumers.await_execution()
        early_quotas = quotas() if overtaken and ahead else None
        consumers.consume(batch, overtaken, needs_clock=not ahead)
        if batch.finished.all():
            return
        for core in producer.clock_readers() if clock else ():
            if clock and (cycle := clock.system_cycle(core, insist=idle > 0)) is not None:
                producer.give_cycle(core, cycle)
                moved = True
                if tape:
                    tape.cycles[core].append(cycle)
        issued += len(batch.rows)
        _check_limits(stream, issued)
        if launch.settings.progress:
            launch.settings.progress(launch.name, issued)
        idle = 0 if moved or len(batch.rows) else idle + 1
        if idle > 1:
            raise KernelError(explain_deadlock(stream))


def _check_limits(stream: InstructionStream, issued: int) -> None:
    launch = stream.launch
    if issued > launch.settings.max_instructions:
        message = (
            f"{launch.name} has issued more than {launch.settings.max_instructions} instructions; "
            "if that is intended, raise the option max_instructions"
        )
    elif stream.head.overflowed:
        message = f"{launch.name} keeps setting flags that nothing waits for; add the waits"
    else:
        return
    site = launch.catalog.entries[stream.head.op].site
    raise KernelError([Fault(Kind.LIMIT, message).at(site, "stopped here")])


def _warnings(launch: Launch) -> list[Diagnostic]:
    """One per site and kind, from the operations that this launch used and from its producer."""
    found: dict[object, tuple[Fault, Site]] = {}
    used = launch.catalog.used()
    for entry, _ in used:
        for finding in entry.operation.instruction.findings(launch.target):
            if launch.settings.check or finding.kind != Kind.RACE:
                launch.note(finding)
        for position, fault in enumerate(entry.operation.warnings * launch.settings.check):
            found.setdefault((entry.site, fault.kind, position), (fault, entry.site))
    for entry, states in launch.catalog.inherited() if launch.settings.check else ():
        found[entry] = inherited(entry.mnemonic, states), entry.site
    warnings = [fault.at(site, warning=True) for fault, site in found.values()]
    errors = {(e.site, f.kind): f.at(e.site) for e, _ in used for f in e.errors}
    return [*errors.values(), *warnings, *launch.findings.values()]
