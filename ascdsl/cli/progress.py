"""A line on the terminal that shows a long launch is getting on."""

from __future__ import annotations

import sys
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


class Progress:
    """Serves as `Settings.progress`. It stays hidden for short launches, and off a terminal."""

    def __init__(self) -> None:
        self._started: float | None = None
        self._status: Status | None = None

    def __call__(self, kernel: str, instructions: int) -> None:
        now = monotonic()
        self._started = self._started or now
        if (elapsed := now - self._started) < _QUIET_SECONDS or not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.text import Text

        if self._status is None:
            self._status = Console(stderr=True).status("")
            self._status.start()
        self._status.update(Text(f"{kernel}: {instructions:,} instructions in {elapsed:.0f} s"))

    def clear(self) -> None:
        if self._status is not None:
            self._status.stop()
        self._started = self._status = None
