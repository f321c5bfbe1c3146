"""`asc.tune`."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ascdsl.runtime.arguments import as_array
from ascdsl.runtime.kernels import KernelLaunch, intercepting
from ascdsl.runtime.settings import current_options, options
from ascdsl.runtime.streams import launches_apart
from ascdsl.tuning.results import Config, Trial, TuningError, TuningResult, rejections, spelled
from ascdsl.tuning.search import SearchSpace, search
from ascdsl.tuning.trials import Originals, TrialRequest, rejected
from ascdsl_backends.settings import rules_of
from ascdsl_isa.instructions.definition.steps import NDArray

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

_WINNERS_TO_TRY = 5
_ROUNDING = 1e-6


@launches_apart()
def tune(
    trial: Callable[..., Report],
    space: Mapping[str, Iterable[Any]],
    *,
    budget: int = 200,
    reference: Mapping[str, Any] | None = None,
    tolerance: float = 1e-3,
    workers: int | None = None,
    scheduler: Any = None,
    store: str | os.PathLike[str] | bool = True,
    seed: int = 0,
) -> TuningResult:
    """Finds the config for which `trial(**config)` returns the shortest modelled time.

    A space of at most `budget` candidates is searched whole. Trials run in `workers` local
    processes (0: in this one), or on the Dask cluster whose address or client is `scheduler`. The
    last launch of a trial runs without numerics. `store` is the file in which trials are kept; True
    is one in the user's cache folder. The winner then runs here with numerics, and each argument of
    its kernel that `reference` names has to match that array or CPU tensor within `tolerance`,
    absolute plus relative.
    """
    from ascdsl.tuning import store as stores
    from ascdsl.tuning.workers import started

    candidates, now = SearchSpace(space), current_options()
    _check_counts(budget=(budget, 1), workers=(workers or 0, 0), seed=(seed, 0))
    _check_call(trial, candidates, reference)
    expected = {name: _expected(name, each) for name, each in (reference or {}).items()}

    def ranked(numerics: bool) -> TuningResult:
        job = TrialRequest(trial, now.target, rules_of(now.settings), numerics)
        with (
            stores.opened(store) as kept,
            started(job, workers, scheduler) as run,
            _progress(min(candidates.size, budget)) as show,
        ):

            def evaluate(configs: list[Config]) -> list[Trial]:
                found = {}
                for position, outcome in run([(config, kept.known(config)) for config in configs]):
                    kept.add(configs[position], outcome.launches)
                    found[position] = attrs.evolve(outcome.trial, config=configs[position])
                    show(found[position])
                return [found[position] for position in range(len(configs))]

            trials = search(candidates, budget, seed, evaluate)
        return TuningResult(trials, candidates.size, now.target.name)

    with contextlib.suppress(_Misranked):
        return _confirmed(ranked(False), trial, expected, tolerance, exactly=True)
    return _confirmed(ranked(True), trial, expected, tolerance, exactly=False)


class _Misranked(Exception):
    """The winner's real time is not its ranked time, so the trial depends on its outputs."""


def _expected(name: str, given: object) -> NDArray:
    array = as_array(name, given)
    return np.asarray(given if array is None else array).astype(np.float64).ravel()


def _check_counts(**counts: tuple[object, int]) -> None:
    for name, (value, least) in counts.items():
        if not isinstance(value, int | np.integer) or not least <= value < 2**32:
            raise TuningError(
                f"{name} is {value!r}, but must be an integer from {least} to {2**32 - 1}"
            )


def _check_call(trial: Callable[..., Report], space: SearchSpace, reference: object) -> None:
    if not isinstance(reference, Mapping | None):
        raise TuningError(
            f"the reference has type {type(reference).__name__}; map the kernel's parameter "
            'names to the arrays expected, as in {"c": a @ b}'
        )
    try:
        inspect.signature(trial).bind(**dict.fromkeys(space.values))
    except TypeError as error:
        raise TuningError(
            f"the trial cannot be called with {', '.join(map(str, space.values))}: {error}"
        ) from None


@contextlib.contextmanager
def _progress(total: int) -> Iterator[Callable[[Trial], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console, times = Console(stderr=True), []
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)

        def show(trial: Trial) -> None:
            times.extend([trial.task_us] if trial.task_us else [])
            bar.update(task, advance=1, description=f"best {min(times):.3f} us" if times else "")

        yield show


def _confirmed(
    result: TuningResult,
    trial: Callable[..., Report],
    reference: Mapping[str, NDArray],
    tolerance: float,
    exactly: bool,
) -> TuningResult:
    """Runs the winner with numerics. If it fails, it is rejected and the next one wins.

    Its time has to be `exactly` the ranked one, unless the trial may draw new data each time.
    """
    for _ in range(_WINNERS_TO_TRY):
        if (ranked_us := result.trials[0].task_us) is None:
            break
        originals = Originals()
        outcome = _run_with_numerics(trial, result.best, reference, tolerance, originals)
        if not isinstance(outcome, Trial):
            if not math.isclose(outcome.task_us or 0, ranked_us, rel_tol=_ROUNDING):
                if exactly:
                    originals.restore()
                    raise _Misranked
                warnings.warn(
                    f"the winner was ranked at {ranked_us:.3f} us, but then took "
                    f"{outcome.task_us:.3f} us; give every trial the same data",
                    stacklevel=3,
                )
            timing = outcome.summary.timing
            return attrs.evolve(
                result,
                report=outcome,
                verified=bool(reference),
                target=outcome.target.name,
                model_error=timing.trust.error if timing and timing.trust else result.model_error,
            )
        originals.restore()
        result = attrs.evolve(result, trials=(*result.trials[1:], outcome))
    if result.trials[0].task_us is None:
        summary = f"none of the {len(result.trials)} candidates tried is legal"
    else:
        summary = f"the {_WINNERS_TO_TRY} fastest candidates all fail with numerics on"
    raise TuningError("\n".join([summary, *rejections(result.trials)]), result.trials)


def _run_with_numerics(
    trial: Callable[..., Report],
    config: Config,
    reference: Mapping[str, NDArray],
    tolerance: float,
    originals: Originals,
) -> Report | Trial:
    arrays: dict[str, NDArray] = {}

    def keep(launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        originals.save(launch)
        arrays.update({k: v for k, v in launch.arguments.items() if isinstance(v, np.ndarray)})
        full = attrs.evolve(launch.settings, numerics=True, timing=True, check=True)
        return proceed(attrs.evolve(launch, settings=full))  # whatever the trial switches off

    try:
        with options(numerics=True, timing=True, check=True), intercepting(keep):
            report = trial(**config)
    except Exception as error:
        return rejected(config, error)
    for name, wanted in reference.items():
        if name not in arrays or arrays[name].size != wanted.size:
            sizes = ", ".join(f"{each} ({array.size})" for each, array in arrays.items())
            raise TuningError(
                f"the reference has {wanted.size} elements for {name}, but with "
                f"{spelled(config)} the kernel's arrays are {sizes}"
            )
        got = arrays[name].astype(np.float64).ravel()
        if wrong := np.count_nonzero(
            ~np.isclose(got, wanted, tolerance, tolerance, equal_nan=True)
        ):
            return Trial(
                config, None, "mismatch", f"{wrong} elements of {name} differ from the reference"
            )
    return report
