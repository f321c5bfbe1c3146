"""Watches each launch, as a profiler would, and reports on it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import click

from ascdsl.cli.launch_arguments import described
from ascdsl.cli.parameters import l2_option, verdict_options
from ascdsl.cli.progress import Progress
from ascdsl.runtime.kernels import KernelLaunch, intercepting
from ascdsl.runtime.settings import current_options, set_defaults
from ascdsl_backends.locks import Lock
from ascdsl_backends.settings import LIMITS
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.scalar import INT_MAX

if TYPE_CHECKING:
    from ascdsl_backends.report import Report


@attrs.define
class Watcher:
    show: Callable[[Report], object]
    keeps_reports: bool = False
    insists_on_checking: bool = False
    launches: int = 0
    reports: list[Report] = attrs.Factory(list)
    arguments: list[dict[str, str]] = attrs.Factory(list)
    """Those of each report, as text."""
    faults: list[KernelError] = attrs.Factory(list)
    progress: Progress = attrs.Factory(Progress)
    _lock: Lock = attrs.Factory(Lock)

    def __call__(self, launch: KernelLaunch, proceed: Callable[[KernelLaunch], Report]) -> Report:
        settings = attrs.evolve(
            launch.settings,
            progress=launch.settings.progress or self.progress,
            check=launch.settings.check or self.insists_on_checking,
        )
        try:
            report = proceed(attrs.evolve(launch, settings=settings))
        except KernelError as error:
            self.progress.clear()
            self.faults.append(error)
            raise
        self.finished(report, launch.written)
        return report

    def finished(self, report: Report, arguments: Mapping[str, Any] | None = None) -> None:
        with self._lock:
            self.progress.clear()
            self.launches += 1
            if self.keeps_reports:
                self.reports.append(report)
                self.arguments.append(described(arguments or {}))
            self.show(report)

    @contextlib.contextmanager
    def watching(self, target: Target | None, settings: dict[str, Any]) -> Iterator[None]:
        """Makes these the defaults on every thread. A script's own `asc.options` come first."""
        outer = current_options()
        set_defaults(target=target, **settings)
        try:
            with intercepting(self, all_threads=True):
                yield
        finally:
            set_defaults(target=outer.target, **attrs.asdict(outer.settings, recurse=False))


def settings_options() -> list[Callable[[Any], Any]]:
    """The flags for limits and verdicts. A command gets them as keywords, None where not given."""
    limits = [
        click.option(
            f"--{field.name.replace('_', '-')}",
            type=click.IntRange(1),
            callback=lambda _ctx, _param, limit: limit and min(limit, INT_MAX),
            metavar="N",
            help=f"A limit; by default {field.default:,}.",
        )
        for field in LIMITS
    ]
    threads = click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Host threads to use."
    )
    return [verdict_options, l2_option, threads, *limits]
