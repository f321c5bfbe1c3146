"""The one path that kernel launches and AICPU tasks take, in seven timed stages."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ascdsl.runtime.records import TaskRecord
from ascdsl.runtime.streams import CURRENT_STREAM, Stream
from ascdsl_backends.locks import Lock

if TYPE_CHECKING:
    from ascdsl_backends.report import Report
    from ascdsl_backends.settings import Carried

CACHED_TASKS = 256

_Value = TypeVar("_Value")


class TaskCache:
    """Keeps the entries that were used most recently."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: Hashable) -> Any:
        """None if there is no such entry."""
        with self._lock:
            if (entry := self._entries.get(key)) is not None:
                self._entries.move_to_end(key)
            return entry

    def put(self, key: Hashable, entry: object) -> None:
        with self._lock:
            self._entries[key] = entry
            if len(self._entries) > self._capacity:
                self._entries.popitem(last=False)

    def find(self, key: Hashable, make: Callable[[], _Value]) -> tuple[_Value, bool]:
        """The entry, and whether it was already there."""
        if (entry := self.get(key)) is not None:
            return entry, True
        self.put(key, made := make())
        return made, False


TASKS = TaskCache(CACHED_TASKS)


class Task(Generic[_Value]):
    """One call of a kernel or an operator. The launcher calls these methods in order."""

    name: str
    unit: str
    cached = False
    report: Report | None = None
    carried: Carried | None = None
    """What the earlier tasks of its stream left on the chip."""

    def find(self) -> None:
        raise NotImplementedError

    def update_shape(self) -> None:
        raise NotImplementedError

    def shape_to_device(self) -> None:
        raise NotImplementedError

    def update_args(self) -> None:
        raise NotImplementedError

    def launch(self) -> None:
        raise NotImplementedError

    def shape_to_host(self) -> None:
        """Nothing comes back if the outputs' shapes were known before."""

    def update_output_shape(self) -> _Value:
        raise NotImplementedError


_latest: ContextVar[TaskRecord | None] = ContextVar("ascdsl_task", default=None)
_indices = itertools.count()
_printing = Lock()


def last_task() -> TaskRecord | None:
    """The record of this thread's latest kernel launch or AICPU task."""
    return _latest.get()


def run(task: Task[_Value], stream: Stream | None = None) -> _Value:
    stream = stream or CURRENT_STREAM.get()
    task.carried = stream.carried if stream else None
    stamps: list[int] = []  # each task has its own, so threads cannot mix them
    with stream.turn if stream else contextlib.nullcontext():
        try:
            result = _stages(task, lambda: stamps.append(time.monotonic_ns()))
        except Exception as error:
            _record(task, stamps, stream, error)
            raise
        _record(task, stamps, stream, None)
    return result


def _stages(task: Task[_Value], stamp: Callable[[], None]) -> _Value:
    stamp()
    task.find()
    stamp()
    stamp()
    task.update_shape()
    stamp()
    task.shape_to_device()
    stamp()
    stamp()
    task.update_args()
    stamp()
    task.launch()
    stamp()
    task.shape_to_host()
    stamp()
    result = task.update_output_shape()
    stamp()
    return result


def _record(
    task: Task[Any], stamps: Sequence[int], stream: Stream | None, error: Exception | None
) -> None:
    index = next(_indices)
    record = TaskRecord(task.name, task.unit, index, task.cached, (*stamps,), task.report, error)
    _latest.set(record)
    if stream:
        stream.tasks.append(record)
    if error is None and os.environ.get("GE_PROFILING_TO_STD_OUT") == "1":
        with _printing:
            sys.stdout.write(f"{record}\n")
