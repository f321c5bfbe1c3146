"""Finds the loops of a C++ program that wait for another core by reading GM again and again.

The rule is that of `interpreter/issue/spin_loops.py`. A compiled kernel does not show its loops, so
here it is applied to the preprocessed text. A loop that is in doubt is not a spin loop: its reads
are then checked like any others.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ascdsl_backends.ascendc.source import Source
from ascdsl_backends.interpreter.issue.spin_loops import has_effect, reads_gm
from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_isa.instructions.scalar_unit import GetValue
from ascdsl_isa.instructions.uncached import ReadGmByPassDCache, ScalarAtomic
from ascdsl_isa.program.ir import Issue

_ATOMIC = r"Atomic(?:Add|Max|Min|Exch|Cas)"
_OBSERVING = re.compile(rf"{_ATOMIC}|IBSet|IBWait|GroupBarrier|WaitPreBlock|RegisterMatmuls")
_SOFT_SYNC_ALL = re.compile(r"\bSyncAll\b[^(;]*\(\s*[^)\s]")
_READS = {
    "atomic": re.compile(rf"\b{_ATOMIC}\b"),
    "uncached": re.compile(r"\bReadGmByPassDCache\b"),
    "cached": re.compile(r"\bGetValue\b|\b(?!if\b|while\b|for\b)[a-z]\w*\s*\("),
    "copy": re.compile(r"\bDataCopy(?:Pad)?\b"),
}
_TRACELESS = re.compile(
    rf"{_ATOMIC}|ReadGmByPassDCache|Data(?:Copy|Cache|Sync)\w*|(?:Set|Wait)Flag|PipeBarrier|Get\w*"
    r"|(?:Fetch|Alloc|Release)EventID|\w+Tensor|EnQue|DeQue|ReinterpretCast|Nop|Trap"
    r"|CacheLine|SetGlobalBuffer"
)
_CALL = re.compile(r"\b(\w+)\s*(?:<[^;(){}<>|&]*>\s*)?\(")
_VARIABLE = re.compile(r"\b(?!u?int\d*(?:_t)?\b|this\b|AscendC\b)[A-Za-z_]\w*\b(?!\s*::)")
_ASSIGNMENT = re.compile(r"(\w+)\s*(?:\[[^]]*\]\s*)?([-+*/|&^%]|<<|>>)?=(?!=)(?=(.*))", re.DOTALL)
_STEP = re.compile(r"(\w+)\s*(?:\+\+|--)|(?:\+\+|--)\s*(?:this->)?(\w+)")
_LEAVES = re.compile(r"\b(?:break|return|goto)\b[^;]*;[\s}]*\Z")
_BRACKET = re.compile(r"[(){}]")
_SIMPLE = re.compile(r"[^;{}]+")
_DEEPEST_HELPER = 4
_FIRST_ATTEMPT_CHARS = 1000

_Line = tuple[str, int]


class _Clause(NamedTuple):
    """A simple statement or a condition."""

    start: int
    text: str
    test: bool = False  # it decides whether the loop ends
    optional: bool = False  # some trips pass it by


class SpinLoops:
    def __init__(self, source: Source) -> None:
        self._source, self._code = source, source.own_code().rstrip()
        self._idle: set[_Line] = set()
        self._stale: set[_Line] = set()
        self._polls: set[tuple[_Line, str]] = set()
        """Each line of a spin loop's test, with the kinds of read that poll there."""
        self._bodies = functools.cache(self._find_bodies)
        for tests, trip, start in self._loops():
            self._examine(tests, trip, start)
        self.may_observe = bool(self._polls) or any(map(_OBSERVING.fullmatch, source.called()))
        self.may_observe |= bool(_SOFT_SYNC_ALL.search(self._code))
        """Whether a kernel of this program may follow another core's writes."""

    def role(self, issue: Issue) -> Polling:
        lines = [(frame.file, frame.line) for frame in issue.site.frames]
        kind = _kind_of_read(issue)
        if any((line, kind) in self._polls for line in lines):
            return Polling.POLLS
        if kind == "atomic" and lines[:1] not in ([line] for line in self._unused_atomics):
            return Polling.USED_ATOMIC
        if kind == "cached" and self._stale.intersection(lines):
            return Polling.STALE
        idles = self._idle.intersection(lines) and not has_effect(issue)
        return Polling.IDLES if idles else Polling.NONE

    @functools.cached_property
    def _unused_atomics(self) -> set[_Line]:
        alone = re.compile(rf"(?:[;{{}})]|\belse)\s*(?:AscendC::)?({_ATOMIC})\b")
        return {self._line(found.start(1)) for found in alone.finditer(self._code)}

    def _loops(self) -> Iterator[tuple[list[_Clause], list[_Clause], int]]:
        """The condition of each loop that has no step, its idle trip, and where it starts."""
        code = self._code
        for found in re.finditer(r"\b(?:do\b|(while|for)\s*\()", code):
            body = self._closing(found.end() - 1) if found[1] else found.end()
            end = self._statement_end(body)
            opening = found.end() - 1 if found[1] else code.find("(", end)
            head = code[opening + 1 : self._closing(opening) - 1]
            if found[1] == "for":
                if not (parts := re.fullmatch(r"[^;]*;([^;]*);\s*", head)):
                    continue
                opening, head = opening + parts.start(1), parts[1]
            yield [_Clause(opening + 1, head, True)], list(self._trip(body, end)), found.start()

    def _trip(
        self, start: int, end: int, optional: bool = False, nested: bool = False
    ) -> Iterator[_Clause]:
        """The clauses of the paths that come back to the top. `nested` is for an inner loop."""
        code = self._code
        while found := _SIMPLE.search(code, start, end):
            start = found.end()
            if not (branch := re.match(r"\s*(?:(if|for|while)\b[\w\s]*\(|else\b|do\b)", found[0])):
                yield _Clause(found.start(), found[0], optional=optional)
                continue
            opening = found.start() + branch.end()
            body = self._closing(opening - 1) if branch[1] else opening
            start = self._statement_end(body, with_else=False)
            arm = code[body:start]
            ends_trip = branch[1] == "if" and re.search(r"\bcontinue\b", arm) and not nested
            has_else = re.compile(r"\s*else\b").match(code, start)
            test = branch[1] == "if" and bool(has_else or re.search(r"[^=!<>]=[^=]|\+\+", arm))
            test |= bool(ends_trip or re.search(r"\b(?:break|return|goto)\b", arm))
            for part in _SIMPLE.finditer(code, opening, body):
                yield _Clause(part.start(), part[0], test, optional)
            inner = nested or branch[1] in ("for", "while")
            if inner or not _LEAVES.search(arm):
                skipped = optional or (branch[1] == "if" and not has_else and not ends_trip)
                yield from self._trip(body, start, skipped, inner)
            if ends_trip and _LEAVES.search(code[start:end]):
                return

    def _examine(self, tests: list[_Clause], trip: list[_Clause], start: int) -> None:
        trip = tests + trip
        whole = {clause: self._with_helpers(clause.text) for clause in trip}
        calls = {name for text in whole.values() for name in _CALL.findall(text)}
        if any(n[0].isupper() and not (_TRACELESS.fullmatch(n) or self._bodies(n)) for n in calls):
            return
        feeding, tested = _feeding(whole)
        if tested & _counters(text for clause, text in whole.items() if not clause.optional):
            return
        kinds = set(_READS)
        if not any("DataCacheCleanAndInvalid" in text for text in whole.values()):
            self._stale.update(line for clause in feeding for line in self._lines(clause))
            kinds.remove("cached")
        if not any(_READS["cached"].search(whole[clause]) for clause in feeding):
            kinds.remove("copy")
        # The first attempt often stands before the loop.
        earlier = _SIMPLE.finditer(self._code, max(start - _FIRST_ATTEMPT_CHARS, 0), start)
        again = tuple(" ".join(each.text.split()) for each in feeding if "=" in each.text)
        attempts = [
            _Clause(e.start(), e[0]) for e in earlier if " ".join(e[0].split()).endswith(again)
        ]
        polls = {
            (line, kind)
            for clause in (*feeding, *attempts[-1:])
            for kind in kinds
            if _READS[kind].search(self._with_helpers(clause.text))
            for line in self._lines(clause)
        }
        if polls:
            self._polls |= polls
            self._idle.update(line for clause in trip for line in self._lines(clause))

    def _with_helpers(self, text: str) -> str:
        """The text, followed by the bodies of the functions that it calls."""
        bodies = {text: None}
        for _ in range(_DEEPEST_HELPER):
            names = [name for each in bodies for name in _CALL.findall(each)]
            bodies |= dict.fromkeys(body for name in names for body in self._bodies(name))
        return ";".join(bodies)

    def _find_bodies(self, name: str) -> list[str]:
        heads = () if name in ("if", "for", "while", "switch") else self._heads.get(name, ())
        opening = re.compile(r"\s*(?:const\s*)?\{")
        found = (opening.match(self._code, self._closing(head)) for head in heads)
        return [self._code[each.end() : self._closing(each.end() - 1)] for each in found if each]

    @functools.cached_property
    def _heads(self) -> dict[str, list[int]]:
        heads: dict[str, list[int]] = {}
        for found in re.finditer(r"\b(\w+)\s*(?:=\s*\[[^]]*\]\s*)?\(", self._code):
            heads.setdefault(found[1], []).append(found.end() - 1)
        return heads

    def _statement_end(self, start: int, with_else: bool = True) -> int:
        code = self._code
        while found := re.compile(r"[;({]").search(code, start):
            start = found.end() if found[0] == ";" else self._closing(found.start())
            if found[0] != "(" and not (with_else and re.compile(r"\s*else\b").match(code, start)):
                return start
        return len(code)

    def _closing(self, opening: int) -> int:
        depth = 0
        for bracket in _BRACKET.finditer(self._code, opening):
            depth += 1 if bracket[0] in "({" else -1
            if not depth:
                return bracket.end()
        return len(self._code)

    def _lines(self, clause: _Clause) -> set[_Line]:
        return {self._line(clause.start + word.start()) for word in _CALL.finditer(clause.text)}

    def _line(self, position: int) -> _Line:
        frame = self._source.site(position).frames[0]
        return os.path.normpath(frame.file), frame.line


def _kind_of_read(issue: Issue) -> str:
    if not reads_gm(issue) or has_effect(issue):
        return ""
    kinds = {ScalarAtomic: "atomic", ReadGmByPassDCache: "uncached", GetValue: "cached"}
    return next(
        (name for kind, name in kinds.items() if issubclass(issue.instruction, kind)), "copy"
    )


def _feeding(trip: dict[_Clause, str]) -> tuple[list[_Clause], set[str]]:
    """The clauses on which the loop's tests depend, and the names in them."""
    feeding: list[_Clause] = []
    tested: set[str] = set()
    while more := [
        clause
        for clause, text in trip.items()
        if clause not in feeding
        and (clause.test or _written(text) & tested or _fills(clause, text, tested))
    ]:
        feeding += more
        tested |= {name for clause in more for name in _VARIABLE.findall(trip[clause])}
    return feeding, tested


def _written(text: str) -> set[str]:
    return {found[1] for found in _ASSIGNMENT.finditer(text)} | _stepped(text)


def _stepped(text: str) -> set[str]:
    return {before or after for before, after in _STEP.findall(text)}


def _fills(clause: _Clause, text: str, tested: set[str]) -> bool:
    """A copy fills its first argument. Through a helper or a queue, it may fill any tensor."""
    first = re.search(r"\bDataCopy(?:Pad)?\b[^(]*\(\s*(?:this->)?(\w+)", text)
    return bool(first and (first[1] in tested or text != clause.text or "DeQue" in tested))


def _counters(texts: Iterable[str]) -> set[str]:
    """What is computed from its own value in the trip before."""
    fresh: set[str] = set()
    counters: set[str] = set()
    for statement in _SIMPLE.findall(";".join(texts)):
        counters |= _stepped(statement) - fresh
        for name, operator, value in _ASSIGNMENT.findall(statement):
            if operator or name in _VARIABLE.findall(value):
                counters |= {name} - fresh
            elif name not in counters:
                fresh.add(name)
    return counters
