"""Runs one candidate, wherever that is."""

from __future__ import annotations

import contextlib
import math
import traceback
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ascdsl.runtime.kernels import KernelLaunch, intercepting
from ascdsl.runtime.settings import options
from ascdsl.tuning.keys import launch_key
from ascdsl.tuning.results import Config, Trial
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.target import Target

if TYPE_CHECKING:
    from ascdsl_backends.report import Report


@attrs.frozen
class TrialRequest:
    """What every trial of a search shares."""

    trial: Callable[..., Any]
    target: Target
    rules: Mapping[str, Any]
    numerics: bool = False
    """Whether even the last launch of a trial has to write its outputs."""


@attrs.frozen
class Outcome:
    trial: Trial
    launches: dict[str, Any] = attrs.Factory(dict)
    """What to store, by key."""


class _Rejected(BaseException):
    """Ends a trial at its first faulty launch, whatever the trial itself would catch."""


class _OutputsNeeded(BaseException):
    """Ends a trial that has gone on after a launch without numerics."""


class Originals:
    """The arrays of some launches, as they were before the first launch wrote them."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[NDArray, NDArray]] = {}

    def save(self, launch: KernelLaunch) -> None:
        for given in launch.arguments.values():
            if isinstance(given, np.ndarray) and given.flags.writeable:
                self._copies[id(given)] = self._copies.get(id(given)) or (given, given.copy())

    def restore(self) -> None:
        for array, copy in reversed(self._copies.values()):  # arrays may overlap
            array[...] = copy


def run_trial(job: TrialRequest, config: Config, known: Mapping[str, Any]) -> Outcome:
    """`known` holds the stored launches, which are not timed again.

    Only a trial's last launch may go without numerics, since whatever follows a launch may depend
    on its outputs. So the trial starts again if it turns out to go on.
    """
    fresh: dict[str, Any] = {}
    for computed in () if job.numerics else (0, 1):
        with contextlib.suppress(_OutputsNeeded):
            return _Attempt(known, fresh, computed).run(job, config)
    return _Attempt(known, fresh, math.inf).run(job, config)


@attrs.define
class _Attempt:
    known: Mapping[str, Any]
    fresh: dict[str, Any]
    computed: float
    """How many launches write their outputs."""
    launches: int = 0
    originals: Originals = attrs.Factory(Originals)
    on_a_stream: bool = False

    def run(self, job: TrialRequest, config: Config) -> Outcome:
        try:
            with options(target=job.target, numerics=False, **job.rules), intercepting(self.launch):
                trial = Trial(config, _task_us(job.trial(**config)))
        except _Rejected as rejection:
            trial = Trial(config, None, *rejection.args)
        except (Exception, SystemExit) as error:
            if self.launches > self.computed:
                raise _OutputsNeeded from None
            trial = rejected(config, error)
        finally:
            self.originals.restore()
        stored = self.launches > 0 and not self.fresh and not self.on_a_stream
        return Outcome(attrs.evolve(trial, stored=stored), self.fresh)

    def launch(self, launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        from ascdsl_backends.report import Report

        def with_settings(**changes: Any) -> KernelLaunch:
            return attrs.evolve(
                launch, settings=attrs.evolve(launch.settings, threads=1, **changes)
            )

        if self.launches > self.computed:
            raise _OutputsNeeded
        self.launches += 1
        judged = with_settings(numerics=False, timing=True, check=True)
        key = launch_key(judged)
        outcome: dict[str, Any] | None
        if judged.settings.carried:  # its time depends on earlier launches, which no key covers
            outcome = _stored_form(lambda: proceed(judged), judged.settings.allow)
            self.on_a_stream = True
        elif not (outcome := self.known.get(key) or self.fresh.get(key)):
            outcome = self.fresh[key] = _stored_form(lambda: proceed(judged), judged.settings.allow)
        if "report" not in outcome:
            raise _Rejected(outcome["kind"], outcome["reason"])
        if self.launches <= self.computed:
            self.originals.save(launch)
            proceed(with_settings(numerics=True, timing=False, check=False))
        return Report.from_json(outcome["report"])


def rejected(config: Config, error: BaseException) -> Trial:
    if isinstance(error, KernelError):
        return Trial(config, None, str(error.diagnostics[0].kind), _reason(error.diagnostics[0]))
    return Trial(config, None, "error", traceback.format_exception_only(error)[-1].strip())


def _task_us(report: Any) -> float:
    task_us = getattr(report, "task_us", None)
    if not isinstance(task_us, float):
        raise TypeError(f"the trial returned {type(report).__name__}; return the launch's Report")
    return task_us


def _stored_form(launch: Callable[[], Report], allow: Collection[str]) -> dict[str, Any]:
    try:
        report = launch()
    except KernelError as error:
        fault = error.diagnostics[0]
    else:
        # A copy that is cut short would win by doing less.
        cut_short = [warning for warning in report.warnings if warning.kind == Kind.TRUNCATED]
        if not cut_short or Kind.TRUNCATED in allow:
            return {"report": report.to_json()}
        fault = cut_short[0]
    return {"kind": str(fault.kind), "reason": _reason(fault)}


def _reason(finding: Diagnostic) -> str:
    places = ", ".join(f"{each.file}:{each.line}" for each in finding.locations[:2])
    headline = finding.message.partition("\n")[0]
    return f"{headline} ({places})" if places else headline
