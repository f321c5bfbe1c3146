"""Streams: tasks that run in order, and are reported together."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar, Token
from typing import Self

from ascdsl.runtime.records import TaskRecord
from ascdsl.runtime.timeline import StreamReport
from ascdsl_backends.locks import Lock
from ascdsl_backends.settings import Carried


class Stream:
    """Runs its tasks one at a time, in the order of their calls.

    A task joins it through `kernel[blocks, stream]` or `operator[stream]`, or by being called
    inside `with stream:`. A call returns when its task is done. Each launch finds in L2 what the
    earlier ones left there.
    """

    def __init__(self) -> None:
        self.tasks: list[TaskRecord] = []
        self.turn = Lock()
        self.carried: Carried | None = Carried()
        self._entered = threading.local()

    def __enter__(self) -> Self:
        tokens: list[Token[Stream | None]] = vars(self._entered).setdefault("tokens", [])
        tokens.append(CURRENT_STREAM.set(self))
        return self

    def __exit__(self, *_: object) -> None:
        CURRENT_STREAM.reset(self._entered.tokens.pop())

    def report(self) -> StreamReport:
        """The tasks that have run so far, those that failed included."""
        with self.turn:
            return StreamReport(tuple(self.tasks))

    def synchronize(self) -> None:
        """Waits for a task that another thread is running on this stream."""
        with self.turn:
            pass


CURRENT_STREAM: ContextVar[Stream | None] = ContextVar("ascdsl_stream", default=None)


@contextlib.contextmanager
def launches_apart() -> Iterator[None]:
    """Inside, the launches on the current stream are timed as if each were alone."""
    stream = CURRENT_STREAM.get() or Stream()
    carried, stream.carried = stream.carried, None
    try:
        yield
    finally:
        stream.carried = carried


def checked_stream(stream: object) -> Stream | None:
    if stream is None or isinstance(stream, Stream):
        return stream
    raise TypeError(f"a stream must be an asc.Stream or None, not a {type(stream).__name__}")
