"""The kernel's source, annotated with times and findings."""

from __future__ import annotations

import collections
import functools
import linecache
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs
from pygments import lexers, token

from ascdsl_backends.report.summary import LineTime, LineUse, Place
from ascdsl_isa.diagnostics import Diagnostic

_CONTEXT = 3
_WIDEST = 2000
_DEEPEST_INDENT = 24
_CPP_SUFFIXES = (".asc", ".h", ".hpp", ".cpp", ".cc", ".cxx", ".cce")
_STYLES = {"comment": token.Comment, "keyword": token.Keyword, "literal": token.Literal}

_Pieces: TypeAlias = list[tuple[str, str]]
"""The text of a line, each piece after its style."""


@attrs.frozen
class Line:
    number: int
    pieces: _Pieces
    times: list[LineTime]
    findings: list[tuple[Diagnostic, str]]
    """Each with what it says of this line."""

    @property
    def uses(self) -> list[tuple[str, LineUse]]:
        """Each after its pipe. Times of different pipes, callers or kinds of core do not add up."""
        every = [(time.pipe, use) for time in self.times for use in time.uses or [_only_use(time)]]
        timed = any(use.busy_us or use.stalled_us for _, use in every)
        return every if timed or len(every) == 1 else []

    @property
    def indent(self) -> int:
        text = "".join(text for _, text in self.pieces)
        return min(len(text) - len(text.lstrip()), _DEEPEST_INDENT)


@attrs.frozen
class Listing:
    name: str
    """What the ids of its lines begin with."""
    files: dict[str, dict[int, Line]]
    left_out: int
    """How many lines have a time that is not shown."""

    def anchor(self, file: str, line: int) -> str:
        """The id of a line in the page, or nothing if it is not shown."""
        if line not in self.files.get(file, {}):
            return ""
        return f"{self.name}-file-{list(self.files).index(file) + 1}-line-{line}"


def listing(
    name: str,
    findings: Iterable[Diagnostic],
    times: Sequence[LineTime] = (),
    others: Iterable[Place] = (),
    most_lines: int = 0,
) -> Listing:
    """The lines with a finding, and those around them.

    The first `most_lines` are added too: those with `times`, then their callers and the `others`.
    """
    timed, found = collections.defaultdict(list), collections.defaultdict(list)
    for time in times:
        timed[time.place.file, time.place.line].append(time)
    for finding in findings:
        for location in finding.locations:
            found[location.file, location.line].append((finding, location.note))
    callers = [caller for time in times for use in time.uses for caller in use.callers]
    places = list(dict.fromkeys([*(time.place for time in times), *callers, *others]))[:most_lines]
    wanted: dict[str, set[int]] = collections.defaultdict(set)
    for file, line in (*found, *((place.file, place.line) for place in places)):
        wanted[file].update(range(line - _CONTEXT, line + _CONTEXT + 1))
    files: dict[str, dict[int, Line]] = {}
    for file, numbers in wanted.items():
        text = _text_of(file, [place for place in places if place.file == file])
        files[file] = {
            n: Line(n, text[n], timed.get((file, n), []), found.get((file, n), []))
            for n in sorted(numbers & text.keys())
        }
    return Listing(name, files, sum(line not in files.get(file, {}) for file, line in timed))


def _only_use(time: LineTime) -> LineUse:
    """A report from an earlier release does not divide a line's time."""
    return LineUse((), "", 0, time.count, time.busy_us, time.stalled_us)


def _text_of(file: str, known: list[Place]) -> dict[int, _Pieces]:
    """By line. If the file is gone or has changed, only the lines that the report holds."""
    if not all(linecache.getline(file, e.line).strip().startswith(e.text) for e in known):
        return {each.line: [("", each.text)] for each in known}
    language = "cpp" if file.lower().endswith(_CPP_SUFFIXES) else "python"
    unread: dict[int, _Pieces] = {each.line: [] for each in known}
    return unread | _styled("".join(linecache.getlines(file)), language)


@functools.lru_cache(maxsize=32)
def _styled(source: str, language: str) -> dict[int, _Pieces]:
    lexer = lexers.get_lexer_by_name(language, stripnl=False, tabsize=4)
    cut = (line[:_WIDEST] + "…" * (len(line) > _WIDEST) for line in source.split("\n"))
    lines: list[_Pieces] = [[]]
    for kind, text in lexer.get_tokens("\n".join(cut)):
        style = next(
            (name for name, family in _STYLES.items() if token.is_token_subtype(kind, family)), ""
        )
        first, *later = text.split("\n")
        lines[-1].append((style, first))
        lines += [[(style, piece)] for piece in later]
    return dict(enumerate(lines[:-1], 1))
