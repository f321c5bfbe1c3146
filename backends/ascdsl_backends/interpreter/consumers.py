"""Hands the batches of a launch to the checker, the clock and the executor, on threads."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ascdsl_backends.interpreter.check import Checker
from ascdsl_backends.interpreter.crew import Crew, Job
from ascdsl_backends.interpreter.execute.executor import Executor
from ascdsl_backends.interpreter.first_start import await_compilers
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.stream.batch import Batch
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_backends.interpreter.timing import Clock
from ascdsl_backends.settings import processors

_ROWS_WORTH_A_THREAD = 2000


def is_long_to_go(batch: Batch) -> bool:
    """Whether it is worth working on this batch and on the next one at the same time."""
    return len(batch.rows) > _ROWS_WORTH_A_THREAD and not batch.finished.all()


class Consumers:
    """The number of threads decides only when work is done, and never what it gives."""

    def __init__(
        self, stream: InstructionStream, checker: Checker | None, clock: Clock | None
    ) -> None:
        self.executor = Executor(stream.launch, stream.computes)
        self.failed = False
        """The executor has stopped inside a batch."""
        self._stream, self._checker, self._clock = stream, checker, clock
        self._crew = Crew(stream.launch.settings.threads or processors())
        self._lagging: Job | None = None
        """It waits for the batch that the producer has overtaken."""

    def __enter__(self) -> Consumers:
        self._stream.consumers = self
        return self

    def __exit__(self, *error: object) -> None:
        self.executor.stopped = True
        self._stream.consumers = None  # no cycle may keep the launch's memory
        self._crew.shut_down()

    def consume(self, batch: Batch, overtaken: bool = False, needs_clock: bool = True) -> None:
        """If `overtaken`, the work goes on after the return, except the clock's if it is needed."""
        self.await_execution()
        if self.failed:
            return
        timing = [functools.partial(self._clock.feed, batch)] if self._clock else []
        if not (overtaken and self._crew.size > 1):
            self._process(batch, [] if batch.partial else timing)
            return
        self._stream.spare_the_batch()
        self._stream.head.executing = True
        job = functools.partial(self._process, batch, [] if needs_clock else timing)
        self._lagging = self._crew.start(job)
        _finish(timing if needs_clock else [])

    def catch_up(self, batch: Batch) -> list[BoundLoop[Any]]:
        await_compilers(self._stream.launch)
        self.consume(batch)
        rows, edges = self._stream.order.rows, self._stream.order.edges
        checking = self._checker.followers(rows, edges) if self._checker else []
        return [*checking, self.executor.follower(rows, len(batch.rows))]

    def await_execution(self) -> None:
        if lagging := self._lagging:
            self._lagging, self._stream.head.executing = None, False
            lagging()

    def _process(self, batch: Batch, timing: Sequence[Job]) -> None:
        """Only the search for races comes before execution, since it may ask for comparisons."""
        checker = self._checker
        following: list[Job] = [functools.partial(checker.follow_data, batch)] if checker else []
        jobs = [*timing, *following]
        if len(batch.rows) > _ROWS_WORTH_A_THREAD:
            jobs = self._started(timing) + self._started(following, in_python=True)
        if checker:
            checker.find_races(batch)
        try:
            self.failed = True
            done = self.executor.take_over(batch)
            if checker and checker.has_stores_to_compare:
                checker.execute_and_compare(batch, done, self._execute)
            else:
                self._execute(batch.part(done, len(batch.rows)))
            self.failed = False
        finally:
            _finish(jobs)

    def _execute(self, batch: Batch) -> None:
        for phase in self.executor.phases(batch, self._crew.size):
            _finish(self._started(phase) if phase[1:] else phase)

    def _started(self, jobs: Sequence[Job], in_python: bool = False) -> list[Job]:
        """For each job, what finishes it."""
        return [self._crew.start(job, in_python) if self._crew.size > 1 else job for job in jobs]


def _finish(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job()
