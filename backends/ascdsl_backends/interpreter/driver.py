"""Runs a launch: issues its Stream batch by batch, and checks, executes and times each batch."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from ascdsl_backends.interpreter.check import Checker, explain_deadlock
from ascdsl_backends.interpreter.check.verdict import warnings_among
from ascdsl_backends.interpreter.execute.executor import Executor, Job
from ascdsl_backends.interpreter.first_start import await_the_checker, checker_compiled_aside
from ascdsl_backends.interpreter.issue.scalar_units import ScalarUnits, loaded
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.memory import Memory
from ascdsl_backends.interpreter.stream.stream import (
    BATCH_ROWS,
    InstructionStream,
    NumericsNeeded,
    plan_launch,
)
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

_ROWS_WORTH_A_THREAD = 2000


class Producer(Protocol):
    """What issues a Stream: the scalar units running a Program, or a compiled C++ kernel."""

    reads_clock: bool

    def issue(self, quotas: NDArray) -> bool:
        """Lets each core issue up to its quota of rows. Returns whether any core got further."""

    def head_start(self, quotas: NDArray) -> list[Job]:
        """May begin the next `issue`, as jobs that run while the present batch is in use."""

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
    launch, settings = stream.launch, stream.launch.settings
    launch.memory.buffers["borrowed"] = not settings.numerics
    checker = Checker(launch, stream.computes) if settings.check else None
    clock = Clock(launch) if settings.timing or producer.reads_clock else None
    executor = Executor(launch, stream.computes)
    threads = settings.threads or _processors()
    faults: list[Diagnostic] = []
    executed = True
    with ThreadPoolExecutor(threads, "ascdsl") as pool:

        def execute(batch: Batch) -> None:
            for phase in executor.phases(batch, threads):
                _run_all(phase, pool if len(phase) > 1 else None)

        def consume(batch: Batch, jobs: list[Job]) -> None:
            nonlocal executed
            jobs += [functools.partial(checker.feed, batch)] if checker else []
            worth_it = threads > 1 and len(jobs) > 1 and len(batch.rows) > _ROWS_WORTH_A_THREAD
            _run_all(jobs, pool if worth_it else None)
            executed = False
            done = executor.take_over(batch)
            if checker:
                checker.watch(batch, done, execute)
            else:
                execute(batch.part(done, len(batch.rows)))
            executed = True

        def catch_up(batch: Batch) -> list[BoundLoop[Any]]:
            await_the_checker(launch)
            consume(batch, [])
            rows, edges = stream.order.rows, stream.order.edges
            checking = checker.followers(rows, edges) if checker else []
            return [*checking, executor.follower(rows, len(batch.rows))]

        stream.catch_up = catch_up
        try:
            for batch, jobs in _batches(stream, producer, clock):
                if executed:
                    consume(batch, jobs + ([functools.partial(clock.feed, batch)] if clock else []))
        except KernelError as error:
            faults += error.diagnostics
        finally:
            executor.stopped = True
            stream.catch_up = None  # no cycle may keep the launch's memory
    launch.memory.write_back()
    executor.print_output()
    findings = checker.finish(not faults, executed) if checker else []
    warnings = warnings_among([*findings, *_warnings(launch)], settings, faults)
    return Report(launch, clock.finish() if clock and settings.timing else None, warnings)


def _batches(
    stream: InstructionStream, producer: Producer, clock: Clock | None
) -> Iterator[tuple[Batch, list[Job]]]:
    """Issues in modelled-time order: the cores whose rows the clock has used up go first."""
    launch = stream.launch
    share = np.full(len(launch.cores), max(BATCH_ROWS // len(launch.cores), 64))
    issued, idle = 0, 0

    def quotas() -> NDArray:
        return share - clock.backlog if clock and not idle else share

    while True:
        try:
            with checker_compiled_aside(launch):
                moved = producer.issue(quotas())
        except KernelError:
            yield stream.take(), []  # an earlier race may be the cause
            raise
        batch = stream.take()
        long_to_go = len(batch.rows) > _ROWS_WORTH_A_THREAD and not batch.finished.all()
        yield batch, producer.head_start(quotas()) if long_to_go else []
        if batch.finished.all():
            return
        for core in producer.clock_readers() if clock else ():
            if clock and (cycle := clock.system_cycle(core, insist=idle > 0)) is not None:
                producer.give_cycle(core, cycle)
                moved = True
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


def _run_all(jobs: list[Job], pool: ThreadPoolExecutor | None) -> None:
    for finish in [pool.submit(job).result for job in jobs] if pool else jobs:
        finish()


def _warnings(launch: Launch) -> list[Diagnostic]:
    """One per site and kind, from the operations that this launch used and from its producer."""
    found: dict[object, tuple[Fault, Site]] = {}
    for entry, _ in launch.catalog.used() if launch.settings.check else ():
        for position, fault in enumerate(entry.operation.warnings):
            found.setdefault((entry.site, fault.kind, position), (fault, entry.site))
    for entry, states in launch.catalog.inherited() if launch.settings.check else ():
        found[entry] = inherited(entry.operation.instruction.mnemonic, states), entry.site
    warnings = [fault.at(site, warning=True) for fault, site in found.values()]
    return [*warnings, *launch.findings.values()]


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
