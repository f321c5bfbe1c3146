"""The two ways in which a user accepts a finding: the option `allow`, and a comment on its line."""

from __future__ import annotations

import itertools
import linecache
import re
from collections.abc import Collection

from ascdsl_isa.diagnostics import Diagnostic, Frame, Kind, Location

_KIND = rf"(?:{'|'.join(Kind)})\b"
_COMMENT = re.compile(rf"(?:#|//|/\*)\s*ascdsl\s*:\s*allow\s+({_KIND}(?:[\s,]+{_KIND})*)")
_STRING = re.compile(r"""(#.*|/\*.*?\*/)|"(?:\\.|[^"\\])*"|(?<!\d)'(?:\\.|[^'\\])*'""")
"""A string, or else a comment, in which quotes start no string."""
_LONGEST_STATEMENT = 50
"""Lines."""


def kinds_allowed_at(place: Frame | Location) -> set[str]:
    """The kinds that `ascdsl: allow` names on the lines of the call that starts here."""
    kinds: set[str] = set()
    open_brackets = 0
    for number in itertools.islice(itertools.count(place.line), _LONGEST_STATEMENT):
        line = _STRING.sub(r"\1", linecache.getline(place.file, number))
        for listed in _COMMENT.findall(line):
            kinds.update(re.findall(r"\w+", listed))
        code = line.partition("#")[0]
        open_brackets += code.count("(") - code.count(")")
        if open_brackets <= 0:
            break
    return kinds


def is_silenced(kind: Kind, *locations: Location) -> bool:
    """Whether a comment allows this kind at one of the locations, or at a call that led there."""
    places: list[Frame | Location] = [*locations]
    places += [caller for location in locations for caller in location.callers]
    return any(kind in kinds_allowed_at(place) for place in places)


def is_allowed(finding: Diagnostic, allow: Collection[str]) -> bool:
    return finding.kind in allow or is_silenced(finding.kind, *finding.locations)
