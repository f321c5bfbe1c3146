"""`ascdsl run` and `ascdsl check`, for scripts, `.isa` programs and AscendC files."""

from __future__ import annotations

import functools
import itertools
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

from ascdsl.cli import programs
from ascdsl.cli.arrays import save_array
from ascdsl.cli.failures import ScriptFailed, WrongCall
from ascdsl.cli.launches import Watcher, settings_options
from ascdsl.cli.outputs import OutputPath, staging
from ascdsl.cli.parameters import Command, pairs_option, target_option, together
from ascdsl.cli.reports import REPORT_OPTIONS, Printer, write_failure, write_reports
from ascdsl.cli.scripts import run_script
from ascdsl.runtime.kernels import intercepted
from ascdsl_backends.ascendc.project import SUFFIXES, Project, UnusableSetup
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import KernelError, further_reading
from ascdsl_isa.machine.target import DEFAULT_TARGET, Target, load_target

if TYPE_CHECKING:
    from ascdsl_backends.report import Report

_AFTER_DASHES = "ascdsl.after_dashes"
_FLAGS_OF = {
    ".py": {"ARGS"},
    ".isa": {"--blocks", "--in", "--out", "--shape", "-D"},
    "C++": {"ARGS", "-I", "-D", "--no-auto-sync", "--cxxflags", "--ldflags"},
}


@attrs.frozen
class RunRequest:
    """A file to run, and how."""

    file: Path
    others: tuple[Path, ...]
    """The other files of a C++ program."""
    arguments: tuple[str, ...]
    target: Target | None
    includes: tuple[Path, ...]
    definitions: dict[str, str]
    no_auto_sync: bool
    cxxflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    blocks: int | None
    inputs: dict[str, str]
    shapes: dict[str, str]
    outputs: dict[str, str]
    settings: dict[str, Any]

    @classmethod
    def of(cls, given: dict[str, Any]) -> RunRequest:
        """Takes a command's keywords. Those that are not its fields are settings."""
        given = given | _with_other_files(given["file"], given["arguments"])
        own = {name: given[name] for name in attrs.fields_dict(cls) if name != "settings"}
        settings = {k: v for k, v in given.items() if k not in own and v is not None}
        return cls(**own, settings=settings)

    def perform(self, watcher: Watcher) -> dict[Path, Any]:
        """Returns the array for each output file."""
        suffix = "C++" if _is_cpp(self.file) else self.file.suffix.lower()
        self._check_flags(suffix)
        if suffix == ".isa":
            return self._program(watcher)
        if suffix == "C++":
            self._ascendc(watcher)
        else:
            with watcher.watching(self.target, self.settings):
                run_script(self.file, self.arguments)
        return {}

    def _check_flags(self, suffix: str) -> None:
        if suffix not in _FLAGS_OF:
            raise WrongCall(
                f"{self.file} is not a .py script, an .isa program or a C++ file (.asc, .cpp, .cc)"
            )
        given = {
            "ARGS": self.arguments,
            "-I": self.includes,
            "-D": self.definitions,
            "--no-auto-sync": self.no_auto_sync,
            "--cxxflags": self.cxxflags,
            "--ldflags": self.ldflags,
            "--blocks": self.blocks,
            "--in": self.inputs,
            "--out": self.outputs,
            "--shape": self.shapes,
        }
        for flag in (flag for flag in given if given[flag] and flag not in _FLAGS_OF[suffix]):
            kinds = " and ".join(kind for kind, flags in _FLAGS_OF.items() if flag in flags)
            remedy = "; a script's own options go after --" if suffix == ".py" else ""
            raise WrongCall(f"{flag} is for {kinds} files, not for {self.file}{remedy}")

    def _program(self, watcher: Watcher) -> dict[Path, Any]:
        if self.blocks is None:
            raise click.UsageError("an .isa program needs --blocks N")
        if self.outputs and self.settings.get("numerics") is False:
            raise WrongCall("--no-numerics computes nothing for --out; give --shape in its place")
        paths = {
            name: OutputPath().convert(file, None, None) for name, file in self.outputs.items()
        }
        if len({path.resolve() for path in paths.values()}) < len(paths):
            raise WrongCall("two --out go to one file; give each its own file")
        program, target = programs.load_program(
            self.file, self.target, self.settings.get("allow", ())
        )
        flags = programs.DataFlags(self.inputs, self.outputs, self.shapes, self.definitions)
        settings = Settings(progress=watcher.progress, **self.settings)
        launch = programs.plan(program, target, self.blocks, flags, settings)
        watcher(launch, intercepted)
        return {path: launch.arguments[name] for name, path in paths.items()}

    def _ascendc(self, watcher: Watcher) -> None:
        from ascdsl.bridge import run_source

        try:
            sources = (self.file, *self.others), self.includes, self.definitions
            status = run_source(
                Project(*sources, self.cxxflags, self.ldflags, not self.no_auto_sync),
                self.target or load_target(DEFAULT_TARGET),
                Settings(progress=watcher.progress, **self.settings),
                watcher.finished,
                arguments=self.arguments,
            )
        except UnusableSetup as error:
            raise WrongCall(str(error)) from None
        if status:
            raise click.ClickException(f"{self.file} exited with status {status}")


def _is_cpp(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def _with_other_files(file: Path, arguments: tuple[str, ...]) -> dict[str, Any]:
    """The C++ files that follow the first one belong to the program, unless they follow `--`."""
    before = arguments[: len(arguments) - click.get_current_context().meta[_AFTER_DASHES]]
    others = tuple(itertools.takewhile(_is_cpp, map(Path, before))) if _is_cpp(file) else ()
    for other in others:
        if not other.is_file():
            raise WrongCall(f"there is no file {other}")
    return {"others": others, "arguments": arguments[len(others) :]}


class JobCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_AFTER_DASHES] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


def _flags_option(name: str, help: str) -> Callable[[Command], Command]:
    def split(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> object:
        try:
            return tuple(word for each in given for word in shlex.split(each))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return click.option(name, metavar="FLAGS", multiple=True, callback=split, help=help)


def _off(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(f"--no-{name}", name, flag_value=False, default=None, help=help)


job_options = together(
    [
        click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
        click.argument("arguments", metavar="[C++ FILES] [-- ARGS]", nargs=-1),
        target_option,
        _off("numerics", "Check and time, but compute no results."),
        pairs_option(
            "-D", "definitions", value="VALUE", bare="1", help=".isa: a scalar. C++: a macro."
        ),
        click.option(
            "-I",
            "includes",
            metavar="DIR",
            multiple=True,
            type=click.Path(exists=True, file_okay=False, path_type=Path),
            help="C++: a folder of headers.",
        ),
        click.option(
            "--no-auto-sync", is_flag=True, help="C++: as the vendor's --cce-auto-sync=off."
        ),
        _flags_option("--cxxflags", "C++: more flags for the compiler."),
        _flags_option("--ldflags", "C++: more flags for the linker, such as -lgtest."),
        click.option(
            "--blocks", metavar="N", type=click.IntRange(1), help=".isa: blocks to launch."
        ),
        pairs_option("--in", "inputs", value="FILE", help=".isa: a pointer's data, .bin or .npy."),
        pairs_option(
            "--out", "outputs", value="FILE", help=".isa: where to save a pointer's data."
        ),
        pairs_option("--shape", "shapes", value="AxB", help=".isa: the size of an output."),
    ]
)


@click.command(cls=JobCommand)
@job_options
@_off("timing", "Skip the clock.")
@_off("check", "Skip the search for races and undefined data.")
@together(list(REPORT_OPTIONS.values()))
@click.option("-q", "--quiet", is_flag=True, help="Print only warnings, not each report.")
@together(settings_options())
def run(quiet: bool, **given: Any) -> None:
    """Run a script, an .isa program or an AscendC file, and report on each launch."""
    paths = {name: path for name in REPORT_OPTIONS if (path := given.pop(name)) is not None}
    watcher = Watcher(print_warnings if quiet else Printer(), keeps_reports=bool(paths))
    _finish(RunRequest.of(given), watcher, paths)


@click.command(cls=JobCommand)
@job_options
@together(settings_options())
def check(**given: Any) -> None:
    """Run a file, and report each launch's races, deadlocks and other findings.

    A fault counts even if the script catches it. A clean run covers the shapes and paths that ran.
    """
    watcher = Watcher(_print_verdict, insists_on_checking=True)
    _finish(RunRequest.of(given), watcher, {})


def _finish(job: RunRequest, watcher: Watcher, paths: dict[str, Path]) -> None:
    try:
        arrays = job.perform(watcher)
    except (KernelError, ScriptFailed, SystemExit, click.ClickException) as error:
        if "html" in paths:
            write_failure(paths["html"], watcher, error)
        raise
    finally:
        watcher.progress.clear()
    if watcher.insists_on_checking and watcher.faults:
        raise KernelError(dict.fromkeys(d for error in watcher.faults for d in error.diagnostics))
    if not (watcher.launches or watcher.faults):
        click.echo(f"warning: {job.file} launched no kernel", err=True)
    with staging() as files:
        write_reports(files, watcher, paths)
        for path, array in arrays.items():
            files.write(path, functools.partial(save_array, array=array))
    for path, array in arrays.items():
        click.echo(f"{path}: {' x '.join(map(str, array.shape))} {array.dtype}")


def print_warnings(report: Report) -> None:
    for text in (*report.warnings, *further_reading(report.warnings)):
        click.echo(text, err=True)


def _print_verdict(report: Report) -> None:
    print_warnings(report)
    count = len(report.warnings)
    verdict = f"no errors, {count} warning{'s' * (count > 1)}" if count else "clean"
    click.echo(f"{report.name}[{report.blocks}] on {report.target.name}: {verdict}")
