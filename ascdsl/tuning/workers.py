"""Where trials run: in this process, in local ones, or on a Dask cluster."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import loky
import numpy as np
from numpy.lib.array_utils import byte_bounds

from ascdsl.tuning.results import Config, Trial, TuningError
from ascdsl.tuning.trials import Outcome, TrialRequest, run_trial

Task: TypeAlias = tuple[Config, Mapping[str, Any]]
Runner: TypeAlias = Callable[[Sequence[Task]], Iterator[tuple[int, Outcome]]]
"""Gives each task's position and outcome, as they finish."""

_SECONDS_TO_CONNECT = 5
_SECONDS_BETWEEN_LOOKS = 0.2
_ATTEMPTS = 2


@contextlib.contextmanager
def started(job: TrialRequest, workers: int | None, scheduler: Any) -> Iterator[Runner]:
    if scheduler is not None:
        with _cluster(scheduler) as client:
            yield functools.partial(_on_cluster, client, client.submit(bytes, _packed(job)))
    elif workers == 0:
        yield lambda tasks: enumerate(run_trial(job, *task) for task in tasks)
    else:
        with contextlib.closing(_LocalPool(_packed(job), workers or loky.cpu_count())) as pool:
            yield pool.run


def _packed(job: TrialRequest) -> bytes:
    """The trial's module and its neighbours travel with it, since a worker may not have them."""
    home = inspect.getmodule(getattr(job.trial, "func", job.trial))
    folder = Path(getattr(home, "__file__", None) or "<none>/trial").parent
    neighbours = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__name__", None) == name != "__main__"
        and (file := vars(module).get("__file__"))
        and Path(file).parent == folder
        and name not in cloudpickle.list_registry_pickle_by_value()
    ]
    with contextlib.ExitStack() as undo:
        for module in neighbours:
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            file = io.BytesIO()
            _Pickler(file).dump(job)
            return file.getvalue()
        except (TypeError, pickle.PicklingError) as error:
            raise TuningError(
                f"the trial cannot go to another process ({error}); pass workers=0 to run it here"
            ) from None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """numpy would close the gaps in a view, but a kernel sees its strides."""
        if type(value) is not np.ndarray or value.flags.forc or value.dtype.hasobject:
            return super().reducer_override(value)
        low, high = byte_bounds(value)
        form = value.shape, value.dtype, np.zeros(high - low, np.uint8), value.ctypes.data - low
        np.ndarray(*form, value.strides)[...] = value
        return np.ndarray, (*form, value.strides)


_unpacked = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_packed(job: bytes, task: Task) -> Outcome:
    return run_trial(_unpacked(job), *task)


def _crashed(config: Config) -> Outcome:
    return Outcome(Trial(config, None, "crash", "each worker that tried it died"))


def _end_with(parent: int) -> None:
    """A search that is killed cannot end its workers, so each one watches for that."""
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)


class _LocalPool:
    """Each worker is a pool of its own, so that its death is put down to the right trial."""

    held = b""
    """In a worker, the packed job."""

    def __init__(self, job: bytes, size: int) -> None:
        self.job = job
        self.workers: list[Any] = [None] * size

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
        waiting = [(position, 1) for position in reversed(range(len(tasks)))]
        running: dict[Future[Outcome], tuple[int, int, int]] = {}
        free = list(reversed(range(len(self.workers))))
        while waiting or running:
            while waiting and free:
                slot, (position, attempt) = free.pop(), waiting.pop()
                running[self._worker(slot).submit(self._run, tasks[position])] = (
                    slot,
                    position,
                    attempt,
                )
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, position, attempt = running.pop(future)
                free.append(slot)
                if not isinstance(future.exception(), BrokenExecutor):
                    yield position, future.result()
                    continue
                self.workers[slot] = None
                if attempt < _ATTEMPTS:
                    waiting.append((position, attempt + 1))
                else:
                    yield position, _crashed(tasks[position][0])

    def close(self) -> None:
        for worker in filter(None, self.workers):
            worker.shutdown(kill_workers=True)

    def _worker(self, slot: int) -> Any:
        self.workers[slot] = self.workers[slot] or loky.ProcessPoolExecutor(
            1, initializer=self._hold, initargs=(self.job, os.getpid())
        )
        return self.workers[slot]

    @classmethod
    def _hold(cls, job: bytes, search: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the search ends its workers itself
        threading.Thread(target=_end_with, args=(search,), daemon=True).start()
        cls.held = job

    @classmethod
    def _run(cls, task: Task) -> Outcome:
        return _run_packed(cls.held, task)


@contextlib.contextmanager
def _cluster(scheduler: Any) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise TuningError("a scheduler needs Dask; install ascdsl with its [dask] extra") from None
    with contextlib.ExitStack() as stack:
        client = scheduler
        try:
            if not isinstance(client, distributed.Client):
                client = distributed.Client(
                    scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False
                )
                stack.callback(client.close)
        except (OSError, ValueError, TypeError) as error:
            raise TuningError(
                f"cannot reach a Dask scheduler at {scheduler} ({error}); start one with "
                "`dask scheduler`, or check the address"
            ) from None
        if not client.nthreads():  # not an error, since a cluster may grow on demand
            print("ascdsl: the Dask cluster has no workers; waiting for one.", file=sys.stderr)
        yield client


def _on_cluster(client: Any, job: Any, tasks: Sequence[Task]) -> Iterator[tuple[int, Outcome]]:
    """Dask gives the trial of a worker that dies to another, a few times."""
    import distributed

    futures = {
        client.submit(_run_packed, job, task, pure=False): at for at, task in enumerate(tasks)
    }
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            position = futures[future]
            try:
                yield position, future.result()
            except distributed.KilledWorker:
                yield position, _crashed(tasks[position][0])
            except CancelledError:
                raise TuningError(
                    "the Dask scheduler has gone; run the search again to resume it"
                ) from None
    finally:
        client.cancel(list(futures))
