"""The kernel's source, annotated with times and findings."""

from __future__ import annotations

import collections
import linecache
from collections.abc import Iterable, Iterator, Sequence

import attrs
from pygments import lexers, token

from ascdsl_backends.report.summary import LineTime
from ascdsl_isa.diagnostics import Diagnostic

_CONTEXT = 3
_MOST_LINES = 300
_WIDEST = 300
_STYLES = {"comment": token.Comment, "keyword": token.Keyword, "literal": token.Literal}


@attrs.define
class Line:
    number: int
    follows_gap: bool
    pieces: list[tuple[str, str]]
    """Its text, each piece after its style."""
    times: list[LineTime]
    findings: list[tuple[Diagnostic, str]]
    """Each with what it says of this line."""


def listings(times: Sequence[LineTime], findings: Iterable[Diagnostic]) -> dict[str, list[Line]]:
    """By file, the lines that take most time or have a finding, and those around them."""
    timed, found = collections.defaultdict(list), collections.defaultdict(list)
    for time in times[:_MOST_LINES]:
        timed[time.place.file, time.place.line].append(time)
    for finding in findings:
        for location in finding.locations:
            found[location.file, location.line].append((finding, location.note))
    shown: dict[str, set[int]] = collections.defaultdict(set)
    for file, line in (*found, *timed):
        shown[file].update(range(line - _CONTEXT, line + _CONTEXT + 1))
    return {
        file: [
            Line(n, n - 1 not in numbers, pieces, timed[file, n], found[file, n])
            for n, pieces in enumerate(_styled(file), 1)
            if n in numbers
        ]
        for file, numbers in shown.items()
    }


def _styled(file: str) -> Iterator[list[tuple[str, str]]]:
    language = "cpp" if file.lower().endswith((".asc", ".h", ".hpp", ".cpp")) else "python"
    lexer = lexers.get_lexer_by_name(language, stripnl=False, tabsize=4)
    line: list[tuple[str, str]] = []
    for kind, text in lexer.get_tokens("".join(linecache.getlines(file))):
        style = next(
            (name for name, family in _STYLES.items() if token.is_token_subtype(kind, family)), ""
        )
        for position, piece in enumerate(text.split("\n")):
            if position:
                yield line
                line = []
            if len(line) < _WIDEST:
                line.append((style, piece[:_WIDEST]))
