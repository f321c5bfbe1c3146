"""Runs one candidate, wherever that is."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from ascdsl.runtime.kernels import KernelLaunch, intercepting
from ascdsl.runtime.settings import options
from ascdsl.tuning.keys import launch_key
from ascdsl.tuning.results import Config, Trial
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind
from ascdsl_isa.machine.target import Target

if TYPE_CHECKING:
    from ascdsl_backends.report import Report


@attrs.frozen
class TrialRequest:
    """What every trial of a search shares."""

    trial: Callable[..., Any]
    target: Target
    rules: Mapping[str, Any]


@attrs.frozen
class Outcome:
    trial: Trial
    launches: dict[str, Any] = attrs.Factory(dict)
    """What to store, by key."""


class _Rejected(BaseException):
    """Ends a trial at its first faulty launch, whatever the trial itself would catch."""


def run_trial(job: TrialRequest, config: Config, known: Mapping[str, Any]) -> Outcome:
    """`known` holds the stored launches, which are not run again."""
    fresh: dict[str, Any] = {}
    recalled: list[str] = []

    def launch_or_recall(launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        from ascdsl_backends.report import Report

        judged = attrs.evolve(launch.settings, numerics=False, timing=True, check=True, threads=1)
        launch = attrs.evolve(launch, settings=judged)
        key = launch_key(launch)
        if key in known:
            recalled.append(key)
        else:
            fresh[key] = _stored_form(lambda: proceed(launch), judged.allow)
        outcome = known.get(key) or fresh[key]
        if "report" not in outcome:
            raise _Rejected(outcome["kind"], outcome["reason"])
        return Report.from_json(outcome["report"])

    try:
        with (
            options(target=job.target, numerics=False, **job.rules),
            intercepting(launch_or_recall),
        ):
            trial = Trial(config, _task_us(job.trial(**config)))
    except _Rejected as rejection:
        trial = Trial(config, None, *rejection.args)
    except (Exception, SystemExit) as error:
        trial = rejected(config, error)
    return Outcome(attrs.evolve(trial, stored=bool(recalled) and not fresh), fresh)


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
