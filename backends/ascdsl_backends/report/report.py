"""What a launch returns."""

from __future__ import annotations

import os
from pathlib import Path

from ascdsl_backends.report import storage
from ascdsl_backends.report.comparison import Comparison
from ascdsl_backends.report.figures import Figures
from ascdsl_backends.report.formatting import aligned, counted, figure
from ascdsl_backends.report.profiler_files import write_csv
from ascdsl_backends.report.summary import Advice, Chip
from ascdsl_backends.report.terminal import full_text
from ascdsl_backends.report.trace import write_trace
from ascdsl_backends.text_files import write_text


class Report(Figures):
    """The times and warnings of one launch. With timing off, every time is None.

    It prints as a table. The analysis behind `details`, `advice` and the files is done on demand.
    """

    @classmethod
    def from_json(cls, text: str | bytes, launch: int | None = None) -> Report:
        """Reads what `to_json` or `ascdsl run --json` wrote. Raises ValueError.

        `launch` picks one of several, counting from 1.
        """
        try:
            summaries = storage.load(text)
        except ValueError as error:
            raise ValueError(f"cannot read this report: {error}") from None
        if len(summaries) != 1 if launch is None else launch not in range(1, len(summaries) + 1):
            count = counted(len(summaries), "launch", "launches")
            raise ValueError(f"this report has {count}; pick one with launch=, counting from 1")
        summary, report = summaries[(launch or 1) - 1], cls.__new__(cls)
        report.name, report.blocks, report.task_us = summary.kernel, summary.blocks, summary.task_us
        report.target = Chip(summary.target, summary.clock_mhz)
        report.warnings, report.profile, report.summary = list(summary.warnings), None, summary
        report._rows, report.dumps = summary.rows, []
        return report

    def to_json(self) -> str:
        """Returns the report as JSON, without the timeline and the counters of single cores."""
        return storage.dump([self.summary])

    @property
    def advice(self) -> list[Advice]:
        """What to change, with the largest saving first."""
        return list(self.summary.timing.advice) if self.summary.timing else []

    def details(self) -> str:
        """The full report, as `ascdsl run` prints it."""
        return full_text(self.summary)

    def compare(self, other: Report) -> Comparison:
        """Compares this report, as A, with the other one, as B."""
        if not isinstance(other, Report):
            raise TypeError(f"a Report compares with another, not with a {type(other).__name__}")
        return Comparison(self.summary, other.summary)

    def write_csv(self, folder: str | os.PathLike[str]) -> None:
        """Writes the eight files of the vendor's profiler."""
        self._need_profile("the CSV files need")
        write_csv(Path(folder), [self])

    def write_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace for Perfetto."""
        self._need_profile("a trace needs")
        write_trace(Path(path), [self])

    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Writes one page that works offline."""
        from ascdsl_backends.report.page import page  # jinja2 and pygments are slow to import

        write_text(Path(path), page([self]))

    def _repr_html_(self) -> str:
        from ascdsl_backends.report.page import inline

        return inline(self)

    def _need_profile(self, who: str) -> None:
        if self.profile is None:
            cause = "timing was off" if self.task_us is None else "JSON does not hold them"
            raise ValueError(f"{who} the clock's records, but {cause}; run the launch with timing")

    def __str__(self) -> str:
        rows = self.rows()
        table = aligned([list(rows[0]), *([*map(figure, row.values())] for row in rows)])
        title = f"{self.name} on {self.target.name}, {counted(self.blocks, 'block')}"
        return "\n".join([title, *table, *map(str, self.warnings)])

    def __repr__(self) -> str:
        return f"<Report of {self.name} on {self.target.name}: task_us {figure(self.task_us)}>"
