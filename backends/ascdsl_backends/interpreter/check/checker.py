"""The checker of one launch."""

from __future__ import annotations

from ascdsl_backends.interpreter.check import advice, flags
from ascdsl_backends.interpreter.check.definedness import Definedness
from ascdsl_backends.interpreter.check.ordering import Ordering
from ascdsl_backends.interpreter.check.races import explain_conflicts
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_isa.diagnostics import Diagnostic, Kind


class Checker:
    """Judges a Stream by its ordering alone. It never reads the data."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._ordering = Ordering(launch)
        self._definedness = Definedness(launch)

    def feed(self, batch: Batch) -> None:
        if len(batch.rows):
            tables = self._launch.catalog.derived(Tables)
            self._ordering.feed(batch, tables)
            self._definedness.feed(batch, tables)

    def finish(self, complete: bool) -> list[Diagnostic]:
        """Errors and warnings. A launch that was cut short is not judged on how it ended."""
        launch, log = self._launch, self._ordering.log
        tables, used = launch.catalog.derived(Tables), launch.catalog.used()
        findings = self._ordering.findings()
        found = [
            *explain_conflicts(launch, tables, findings),
            *flags.explain_misuse(findings),
            *flags.reserved_ids(used),
        ]
        if complete and not self._ordering.gave_up:
            # What a racing read sees depends on the schedule, so the race is all there is to say.
            if not any(each.kind == Kind.RACE and not each.warning for each in found):
                found += self._definedness.findings()
            found += flags.left_over(launch, log.tallies)
            found += advice.needless_sync(launch, tables, used, log.head[0].needed)
        return found + advice.reserved_areas(launch)
