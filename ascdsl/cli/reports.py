"""What `ascdsl run` prints and writes about its launches."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import click

from ascdsl.cli.failures import WrongCall
from ascdsl.cli.outputs import OutputPath, Staging, staging
from ascdsl_backends.text_files import write_text
from ascdsl_isa.diagnostics import Diagnostic, KernelError

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

_FULL_REPORTS = 20

REPORT_OPTIONS = {
    name: click.option(
        f"--{name}", metavar=metavar, type=OutputPath(folder=metavar == "DIR"), help=purpose
    )
    for name, metavar, purpose in [
        ("json", "F", "Write the reports as JSON."),
        ("csv", "DIR", "Write the CSV files of the vendor's profiler."),
        ("trace", "F", "Write a trace for Perfetto."),
        ("html", "F", "Write a page with the timeline, the source and any findings."),
    ]
}


@attrs.define
class Printer:
    """Prints the full report of each launch that is unlike those before it."""

    launches: int = 0
    _seen: set[str] = attrs.Factory(set)

    def __call__(self, report: Report) -> None:
        from ascdsl_backends.report.terminal import full_text

        self.launches += 1
        brief = str(report) in self._seen or len(self._seen) == _FULL_REPORTS
        if not brief:
            self._seen.add(str(report))
        click.echo(full_text(report.summary, f"launch {self.launches}: ", brief=brief))


def write_reports(
    files: Staging,
    reports: Sequence[Report],
    paths: Mapping[str, Path],
    faults: Iterable[KernelError] = (),
) -> None:
    """`faults` are those that the script caught."""
    if not paths:
        return
    from ascdsl_backends.report import page, profiler_files, storage, trace

    writers = {
        "json": lambda path: write_text(path, storage.dump(each.summary for each in reports)),
        "csv": lambda path: profiler_files.write_csv(path, reports),
        "trace": lambda path: trace.write_trace(path, reports),
        "html": lambda path: write_text(path, page.page(reports, _findings(faults))),
    }
    for name, path in paths.items():
        files.write(path, writers[name])


def write_failure(path: Path, reports: Sequence[Report], faults: Iterable[KernelError]) -> None:
    """The page of a run that failed. It goes beside an existing one, which stays as it was."""
    from ascdsl_backends.report.page import page

    if path.is_file():
        path = path.with_stem(f"{path.stem}.failed")
    try:
        with staging() as files:
            files.write_text(path, page(reports, _findings(faults)))
    except WrongCall as error:
        error.show()  # the kernel's fault matters more
    else:
        click.echo(f"{path} shows the findings in the source.", err=True)


def _findings(faults: Iterable[KernelError]) -> list[Diagnostic]:
    return list(dict.fromkeys(each for error in faults for each in error.diagnostics))
