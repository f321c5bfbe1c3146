"""The threads of one launch."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias

Job: TypeAlias = Callable[[], None]


class Crew:
    """`size` threads, counting the one that made it. One that awaits a job runs others meanwhile.

    So few threads ever sleep, and each stays on its processor, whose caches hold its data.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._pending: dict[Future[None], Job] = {}
        self._changed = threading.Condition()
        self._pool = ThreadPoolExecutor(max(size - 1, 1), "ascdsl")

    def start(self, job: Job) -> Job:
        """Returns what waits for its end."""
        future: Future[None] = Future()
        with self._changed:
            self._pending[future] = job
            self._changed.notify_all()
        self._pool.submit(self._run_next, None)
        return functools.partial(self._await, future)

    def shut_down(self) -> None:
        self._pool.shutdown()

    def _await(self, future: Future[None]) -> None:
        while not future.done():
            with self._changed:
                self._changed.wait_for(lambda: self._pending or future.done())
            self._run_next(future)
        future.result()

    def _run_next(self, awaited: Future[None] | None) -> None:
        """The awaited job if it has not started, or else the oldest."""
        with self._changed:
            if not self._pending or (awaited and awaited.done()):
                return
            future = awaited if awaited and awaited in self._pending else next(iter(self._pending))
            job = self._pending.pop(future)
        try:
            job()
        except BaseException as error:
            future.set_exception(error)
            if not isinstance(error, Exception):
                raise  # Ctrl-C must not wait until somebody asks for this job
        else:
            future.set_result(None)
        finally:
            with self._changed:
                self._changed.notify_all()
