"""Decides which findings fail a launch, by `strict`, `allow` and the comments in the source."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from ascdsl_backends.settings import Settings
from ascdsl_isa.allowances import is_allowed, is_silenced
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind


def warnings_among(
    findings: Iterable[Diagnostic], settings: Settings, stops: Iterable[Diagnostic] = ()
) -> list[Diagnostic]:
    """Raises KernelError if there is an error. `stops` are the faults that ended the launch."""
    stops = [_explained(each, settings) for each in stops]
    judged = [
        attrs.evolve(each, warning=not is_error(each, settings))
        for each in findings
        if not is_silenced(each.kind, *each.locations)
    ]
    errors = [each for each in judged if not each.warning]
    # What stopped the launch comes first, unless it is undefined data, which a race explains.
    if any(stop.kind == Kind.UNINITIALIZED for stop in stops):
        raise KernelError(errors + stops)
    if stops or errors:
        raise KernelError(stops + errors)
    return judged


def is_error(finding: Diagnostic, settings: Settings) -> bool:
    """A kind that is allowed stays a warning under `strict`."""
    return (settings.strict or not finding.warning) and not is_allowed(finding, settings.allow)


def _explained(stop: Diagnostic, settings: Settings) -> Diagnostic:
    if not is_allowed(stop, settings.allow):
        return stop
    reason = f"{stop.kind} is allowed, but the launch cannot go on after this fault"
    return attrs.evolve(stop, message=f"{stop.message} ({reason})")
