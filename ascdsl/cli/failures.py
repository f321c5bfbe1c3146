"""How a command fails: 1 for a fault in the kernel, 2 for a wrong call."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

FAULT = 1
WRONG_CALL = 2
INTERRUPTED = 130


class WrongCall(click.ClickException):
    """A mistake in the command or its files, for which the usage line would be no help."""

    exit_code = WRONG_CALL


@contextlib.contextmanager
def accessing(path: Path, verb: str) -> Iterator[None]:
    """Names the file in whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise WrongCall(f"cannot {verb} {path}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        raise WrongCall(f"{path} is not UTF-8 (see byte {error.start}); save it as that") from None
