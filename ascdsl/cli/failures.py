"""How a command fails: 1 for a fault in the kernel, 2 for a wrong call."""

from __future__ import annotations

import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path

import click

FAULT = 1
WRONG_CALL = 2
INTERRUPTED = 130


class WrongCall(click.ClickException):
    """A mistake in the command or its files, for which the usage line would be no help."""

    exit_code = WRONG_CALL


class ScriptFailed(click.exceptions.Exit):
    """The user's own code has raised an exception, and its traceback has been printed."""

    def __init__(self, traceback: str) -> None:
        super().__init__(FAULT)
        self.traceback = traceback


def show(error: Exception) -> None:
    click.echo("\n\n".join([str(error), *getattr(error, "__notes__", ())]), err=True)


@contextlib.contextmanager
def accessing(path: Path, verb: str) -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise WrongCall(f"cannot {verb} {path}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        raise WrongCall(f"{path} is not UTF-8 (see byte {error.start}); save it as UTF-8") from None


@contextlib.contextmanager
def standard_output() -> Iterator[None]:
    """Escapes what the terminal cannot show, and turns a full disk into a message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            yield
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except OSError as error:
        with contextlib.suppress(OSError):
            sys.stdout.close()  # or Python would try to write the rest again as it exits
        what = f"use {error.filename}" if error.filename else "write the output"
        click.echo(f"Error: cannot {what}: {error.strerror or error}", err=True)
        sys.exit(WRONG_CALL)
