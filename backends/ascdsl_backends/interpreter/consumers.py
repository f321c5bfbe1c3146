"""Hands the batches of a launch to the checker, the clock and the executor, on threads."""

from __future__ import annotations

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ascdsl_backends.interpreter.check import Checker
from ascdsl_backends.interpreter.execute.executor import Executor, Job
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
        self._threads = stream.launch.settings.threads or processors()
        self._pool = ThreadPoolExecutor(self._threads, "ascdsl")
        self._phases: list[list[Job]] = []
        """What is left of a batch that the producer may overtake."""
        self._running: list[Job] = []

    def __enter__(self) -> Consumers:
        self._stream.consumers = self
        return self

    def __exit__(self, *error: object) -> None:
        self.executor.stopped = True
        self._stream.consumers = None  # no cycle may keep the launch's memory
        self._pool.shutdown()

    def consume(self, batch: Batch, jobs: list[Job], overtaken: bool = False) -> None:
        """`jobs` run beside the checker. If `overtaken`, execution goes on after the return."""
        self.await_execution()
        if self.failed:
            return
        checker = self._checker
        observers = checker, None if batch.partial else self._clock
        jobs = [*jobs, *(functools.partial(each.feed, batch) for each in observers if each)]
        _finish(self._started(jobs) if len(batch.rows) > _ROWS_WORTH_A_THREAD else jobs)
        self.failed = True
        done = self.executor.take_over(batch)
        if checker and checker.has_stores_to_compare:
            checker.execute_and_compare(batch, done, self._execute)
        elif overtaken:
            self._start_lagging(batch.part(done, len(batch.rows)))
        else:
            self._execute(batch.part(done, len(batch.rows)))
        self.failed = False

    def catch_up(self, batch: Batch) -> list[BoundLoop[Any]]:
        await_compilers(self._stream.launch)
        self.consume(batch, [])
        rows, edges = self._stream.order.rows, self._stream.order.edges
        checking = self._checker.followers(rows, edges) if self._checker else []
        return [*checking, self.executor.follower(rows, len(batch.rows))]

    def await_execution(self) -> None:
        if self._stream.head.executing:
            self._stream.head.executing, self.failed = False, True
            _finish(self._running)
            for phase in self._phases:
                _finish(self._started(phase))
            self.failed = False

    def _start_lagging(self, batch: Batch) -> None:
        first, *self._phases = self.executor.phases(batch, self._threads)
        self._running = self._started(first, least=1)
        self._stream.spare_the_batch()
        self._stream.head.executing = True

    def _execute(self, batch: Batch) -> None:
        for phase in self.executor.phases(batch, self._threads):
            _finish(self._started(phase))

    def _started(self, jobs: list[Job], least: int = 2) -> list[Job]:
        """For each job, what finishes it. Fewer than `least` are left to the calling thread."""
        if self._threads == 1 or len(jobs) < least:
            return jobs
        return [self._pool.submit(job).result for job in jobs]


def _finish(jobs: list[Job]) -> None:
    for job in jobs:
        job()
