"""The threads of one launch."""

from __future__ import annotations

import functools
import threading
from collections import deque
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
        self._pending: deque[tuple[Future[None], Job]] = deque()
        self._deferred: deque[tuple[Future[None], Job]] = deque()
        self._maker = threading.get_ident()
        self._changed = threading.Condition()
        self._pool = ThreadPoolExecutor(max(size - 1, 1), "ascdsl")

    def start(self, job: Job, in_python: bool = False) -> Job:
        """Returns what waits for its end.

        A job that may run much Python is best left to the crew's maker, which often has the GIL.
        """
        future: Future[None] = Future()
        with self._changed:
            (self._deferred if in_python else self._pending).append((future, job))
            self._changed.notify_all()
        self._pool.submit(self._run_oldest)
        return functools.partial(self._await, future)

    def shut_down(self) -> None:
        self._pool.shutdown()

    def _await(self, future: Future[None]) -> None:
        while not future.done():
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._deferred or future.done())
            self._run_oldest(future)
        future.result()

    def _run_oldest(self, awaited: Future[None] | None = None) -> None:
        with self._changed:
            queue = self._pending or self._deferred
            if threading.get_ident() == self._maker:
                queue = self._deferred or self._pending
            if not queue or (awaited and awaited.done()):
                return
            future, job = queue.popleft()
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
