"""The checker of one launch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascdsl_backends.interpreter.check import advice, flags
from ascdsl_backends.interpreter.check.definedness import Definedness
from ascdsl_backends.interpreter.check.loops.records import STORED_TWICE
from ascdsl_backends.interpreter.check.ordering import Finding, Ordering
from ascdsl_backends.interpreter.check.races import explain_conflicts
from ascdsl_backends.interpreter.check.same_values import execute_and_compare
from ascdsl_backends.interpreter.check.tables import Tables
from ascdsl_backends.interpreter.check.verdict import is_error
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.records import Edge, Row
from ascdsl_isa.diagnostics import Diagnostic, Kind


class Checker:
    """Judges a Stream by its ordering. It reads data only to compare overlapping stores."""

    def __init__(self, launch: Launch, computes: bool) -> None:
        self._launch, self._computes = launch, computes
        self._tables = launch.catalog.derived(Tables)
        self._ordering = Ordering(launch)
        self._definedness = Definedness(launch)

    def find_races(self, batch: Batch) -> None:
        """Each batch goes here and to `follow_data`. The two may run at the same time."""
        if len(batch.rows):
            self._ordering.feed(batch, self._tables)

    def follow_data(self, batch: Batch) -> None:
        if len(batch.rows):
            self._definedness.feed(batch, self._tables)

    @property
    def has_stores_to_compare(self) -> bool:
        return bool(self._ordering.log.head[0].overlaps)

    def execute_and_compare(
        self, batch: Batch, done: int, execute: Callable[[Batch], None]
    ) -> None:
        """Has the latest batch executed from row `done` on, in parts."""
        log = self._ordering.log
        if self._computes:
            execute_and_compare(self._launch, log, batch, done, execute)
        else:
            execute(batch.part(done, len(batch.rows)))
        log.head[0].overlaps = 0

    def followers(self, rows: Array[Row], edges: Array[Edge]) -> list[BoundLoop[Any]]:
        """After a partial batch, the loops that go on checking these rows as they are issued."""
        spread = self._definedness.follower(rows)
        return (
            [spread] if self._ordering.gave_up else [self._ordering.follower(rows, edges), spread]
        )

    def finish(self, complete: bool, executed: bool) -> list[Diagnostic]:
        """Errors and warnings. A launch that was cut short is not judged on how it ended.

        `executed` is false if the executor stopped inside a batch that the checker has seen.
        """
        launch, log = self._launch, self._ordering.log
        tables, used = self._tables, launch.catalog.used()
        findings = self._ordering.findings()
        same_values = {each for each in findings if executed and self._stores_same_values(each)}
        found = [
            *explain_conflicts(launch, tables, findings, same_values),
            *flags.explain_misuse(findings),
            *flags.reserved_ids(used),
        ]
        if complete and not self._ordering.gave_up:
            # What a racing read sees depends on the schedule, so the race is all there is to say.
            if not any(
                each.kind == Kind.RACE and not each.warning and is_error(each, launch.settings)
                for each in found
            ):
                found += self._definedness.findings()
            found += flags.left_over(launch, log.tallies)
            found += advice.needless_sync(launch, tables, used, log.head[0].needed)
        return found + advice.reserved_areas(launch)

    def _stores_same_values(self, finding: Finding) -> bool:
        sites = {finding.earlier.entry.origin, finding.later.entry.origin}
        known = self._computes and sites.isdisjoint(self._definedness.unknown_stores)
        return finding.kind == STORED_TWICE and known and not finding.differs
