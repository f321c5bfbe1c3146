"""Findings about a kernel, and where in its source they lie."""

from __future__ import annotations

import difflib
import enum
import linecache
import unicodedata
from collections.abc import Iterable

import attrs


class Kind(enum.StrEnum):
    SYNTAX = "syntax"
    TYPE = "type"
    RANGE = "range"
    ALIGNMENT = "alignment"
    BOUNDS = "bounds"
    RACE = "race"
    DEADLOCK = "deadlock"
    FLAG = "flag"
    UNINITIALIZED = "uninitialized"
    TRUNCATED = "truncated"
    LIMIT = "limit"


@attrs.frozen(cache_hash=True)
class Frame:
    """A position in one function. Lines and columns count from 1; column 0 is unknown."""

    file: str
    line: int
    column: int = 0
    function: str = ""
    library: bool = False

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@attrs.frozen(cache_hash=True)
class Site:
    """Where a statement was written, then each call that it was inlined through."""

    frames: tuple[Frame, ...]

    @property
    def user_frames(self) -> tuple[Frame, ...]:
        """The frames outside our own libraries, or all of them if there are none."""
        return tuple(frame for frame in self.frames if not frame.library) or self.frames

    def locate(self, note: str = "") -> Location:
        """This site as a finding shows it: at the innermost line that the user wrote."""
        here, *callers = self.user_frames
        inside = self.frames[: self.frames.index(here)]
        return Location(here.file, here.line, here.column, note, tuple(callers), inside)


@attrs.frozen
class Location:
    """One place that a finding points at."""

    file: str
    line: int
    column: int = 0
    note: str = ""
    callers: tuple[Frame, ...] = ()
    inside: tuple[Frame, ...] = ()
    """Library frames below this line, innermost first."""

    def __str__(self) -> str:
        lines = [f"  {self.file}:{self.line}" + (f": {self.note}" if self.note else "")]
        source = linecache.getline(self.file, self.line).rstrip()
        if text := source.lstrip():
            lines.append(f"    | {text}")
            indent = len(source) - len(text)
            if self.column > indent:
                lines.append(f"    | {' ' * _width(source[indent : self.column - 1])}^")
        lines += [f"    inside {frame.function} ({frame})" for frame in reversed(self.inside)]
        lines += [f"    called from {frame.function} ({frame})" for frame in self.callers]
        return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


@attrs.frozen
class Diagnostic:
    """One finding. The message holds the values and the remedy."""

    kind: Kind
    message: str
    locations: tuple[Location, ...] = ()
    warning: bool = False

    def __str__(self) -> str:
        head = f"{'warning' if self.warning else 'error'}[{self.kind}]: {self.message}"
        return "\n".join([head, *map(str, self.locations)])


def further_reading(findings: Iterable[Diagnostic]) -> list[str]:
    """The line that ends a list of findings, unless the list is empty."""
    first = list(findings)[:1]
    return [f"For an example and its fix, run: ascdsl explain {each.kind}" for each in first]


class KernelError(Exception):
    """A fault in a kernel, found while compiling or running it."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.diagnostics), *further_reading(self.diagnostics)])


class Fault(Exception):
    """A finding raised by code that does not know its site. Whoever does calls `at`."""

    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message

    def at(self, site: Site, note: str = "", *, warning: bool = False) -> Diagnostic:
        return Diagnostic(self.kind, self.message, (site.locate(note),), warning)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the likely one, or nothing if none is close."""
    close = difflib.get_close_matches(name, [each for each in known if each[:1] != "_"], n=1)
    return f"; did you mean {close[0]}?" if close else ""
