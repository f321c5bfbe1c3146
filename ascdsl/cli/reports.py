"""What `ascdsl run` prints and writes about its launches."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import attrs
import click

from ascdsl.cli.failures import ScriptFailed, WrongCall
from ascdsl.cli.launches import Watcher
from ascdsl.cli.outputs import OutputPath, Staging, staging
from ascdsl_backends.text_files import write_text
from ascdsl_isa.diagnostics import KernelError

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


def write_reports(files: Staging, watcher: Watcher, paths: Mapping[str, Path]) -> None:
    if not paths:
        return
    from ascdsl_backends.report import profiler_files, storage, trace

    reports = watcher.reports
    writers = {
        "json": lambda path: write_text(path, storage.dump(each.summary for each in reports)),
        "csv": lambda path: profiler_files.write_csv(path, reports),
        "trace": lambda path: trace.write_trace(path, reports),
        "html": lambda path: write_text(path, _page(watcher)),
    }
    for name, path in paths.items():
        files.write(path, writers[name])


def write_failure(path: Path, watcher: Watcher, error: BaseException) -> None:
    """The page of a run that failed. It goes beside an existing one, which stays as it was."""
    watcher.progress.clear()
    if not (watcher.reports or watcher.faults or isinstance(error, KernelError)):
        click.echo(f"{path} was not written, because no kernel was launched.", err=True)
        return
    if path.is_file():
        path = path.with_stem(f"{path.stem}.failed")
    try:
        with staging() as files:
            files.write_text(path, _page(watcher, error))
    except WrongCall as unwritten:
        unwritten.show()  # the first failure matters more
        return
    if isinstance(error, KernelError):
        click.echo(f"{path} shows the findings in the source.", err=True)
    else:
        click.echo(f"{path} shows this failure and the launches before it.", err=True)


def _page(watcher: Watcher, error: BaseException | None = None) -> str:
    """It also shows the faults that the script caught."""
    from ascdsl_backends.report.page import page

    faults = [*watcher.faults, error] if isinstance(error, KernelError) else watcher.faults
    findings = list(dict.fromkeys(each for fault in faults for each in fault.diagnostics))
    return page(watcher.reports, findings, arguments=watcher.arguments, failure=_failure(error))


def _failure(error: BaseException | None) -> str:
    match error:
        case ScriptFailed():
            return error.traceback
        case click.ClickException():
            return error.format_message()
        case SystemExit(code=int(status)):
            return f"The script exited with status {status}."
        case SystemExit():
            return str(error.code)
        case _:
            return ""
