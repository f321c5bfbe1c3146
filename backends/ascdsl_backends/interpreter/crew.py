"""The threads of one launch."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias

Job: TypeAlias = Callable[[], None]


class Crew:
    """At most `size` threads work at once, counting the one that made it.

    With more, the system would often suspend one that holds the GIL, and so stall the others.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._turns = threading.Semaphore(size - 1)
        self._pool = ThreadPoolExecutor(size + 1, "ascdsl")

    def start(self, job: Job) -> Job:
        """Returns what waits for its end. Only a working thread may call that."""
        return functools.partial(self._await, self._pool.submit(self._in_turn, job))

    def shut_down(self) -> None:
        self._turns.release()
        self._pool.shutdown()

    def _in_turn(self, job: Job) -> None:
        with self._turns:
            job()

    def _await(self, future: Future[None]) -> None:
        """An exception ends the launch, so the turns no longer matter then."""
        if not future.done():
            self._turns.release()
            future.result()
            self._turns.acquire()
        future.result()
