"""Runs the user's Python files, and shows their errors without our frames."""

from __future__ import annotations

import contextlib
import runpy
import sys
import sysconfig
import traceback
import types
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

import ascdsl
import ascdsl_backends
import ascdsl_isa
from ascdsl.cli.failures import ScriptFailed, WrongCall
from ascdsl_isa.diagnostics import KernelError

_OURS = [Path(package.__path__[0]) for package in (ascdsl, ascdsl_backends, ascdsl_isa)]
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_MODULE_NAME = "__kernels__"


def run_script(path: Path, arguments: Sequence[str]) -> None:
    """As `python SCRIPT ARGS` does. Returns only if the script succeeds."""
    with as_script(path, arguments):
        try:
            runpy.run_path(str(path), run_name="__main__")
        except SystemExit as stop:
            if stop.code not in (None, 0):
                raise


@contextlib.contextmanager
def imported(path: Path) -> Iterator[types.ModuleType]:
    """The file as a module. What it prints goes to standard error."""
    module = sys.modules[_MODULE_NAME] = types.ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    with as_script(path, ()), contextlib.redirect_stdout(sys.stderr):
        try:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except SystemExit:
            raise WrongCall(
                f"{path} exits when it is imported; put its host code under if __name__ == "
                '"__main__":'
            ) from None
        yield module


@contextlib.contextmanager
def as_script(path: Path, arguments: Sequence[str]) -> Iterator[None]:
    outer = sys.argv, sys.path[:]
    sys.argv = [str(path), *arguments]
    sys.path.insert(0, str(path.resolve().parent))
    try:
        yield
    except (KernelError, WrongCall):
        raise
    except Exception as error:
        shown = traceback.TracebackException.from_exception(error)
        misused = isinstance(error, TypeError | ValueError) and _lies_in(shown.stack[-1], _OURS)
        _keep_users_frames(shown)
        if misused:
            raise WrongCall("".join([f"{error}\n", *shown.stack.format()]).rstrip()) from None
        text = "".join(shown.format())
        click.echo(text, err=True, nl=False)
        raise ScriptFailed(text) from None
    finally:
        sys.argv, sys.path[:] = outer


def _lies_in(frame: traceback.FrameSummary, folders: list[Path]) -> bool:
    return any(map(Path(frame.filename).is_relative_to, folders))


def _keep_users_frames(shown: traceback.TracebackException) -> None:
    shown.stack[:] = [
        frame
        for frame in shown.stack
        if not (frame.filename.startswith("<") or _lies_in(frame, _OURS + _INSTALLED))
    ]
    for other in filter(None, [shown.__cause__, shown.__context__, *(shown.exceptions or ())]):
        _keep_users_frames(other)
