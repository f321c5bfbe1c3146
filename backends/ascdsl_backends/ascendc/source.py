"""A preprocessed source file: what it declares, and where each part was written."""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from ascdsl_isa.diagnostics import Fault, Frame, KernelError, Kind, Site
from ascdsl_isa.machine.core import KernelKind

_LITERAL = re.compile(
    r"""R"(?P<tag>[^\s()\\]{0,16})\(.*?\)(?P=tag)"   # a raw string
      | "(?:[^"\\\n]|\\.)*"
      | (?<![0-9A-Fa-f])'(?:[^'\\\n]|\\.)*'          # not a digit separator
      | ^\#[^\n]*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# The preprocessor writes a name's non-ASCII letters as escapes.
_LITERAL_OR_LETTER = re.compile(
    _LITERAL.pattern + r"| \\U(?P<letter>000[0-9A-Fa-f]{5})", _LITERAL.flags
)
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)"(.*)\n', re.MULTILINE)
_CORES = re.compile(r"ascdsl_cores\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\[\[.*?\]\]")
_DECLARED_NAME = re.compile(r"([^\s(<*&:]+)\s*(<[^;{]*>\s*)?\(")
_PARAMETER = re.compile(r"\s*(.*?[\s*&>.])([^\W\d]\w*)\s*(\[[^]]*\]\s*)*", re.DOTALL)
_NOT_A_NAME = re.compile(r"(?:const|volatile|int|char|long|short|signed|__restrict\w*)\Z")
_CLOSERS = {"{": "}", "(": ")", "<": ">"}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@attrs.frozen
class Parameter:
    type: str
    name: str
    """Empty if it has none."""
    default: str = ""


@attrs.frozen
class KernelDeclaration:
    name: str
    site: Site
    kind: KernelKind | None
    """None if the source does not say."""
    parameters: tuple[Parameter, ...] = ()
    template: tuple[Parameter, ...] = ()
    specialised: str = ""
    """The arguments of an explicit specialisation, with their angle brackets."""
    body: range = range(0)
    """Its positions, braces included. Empty for a mere declaration."""


class Note(NamedTuple):
    """What a macro such as REGISTER_TILING_DEFAULT was given."""

    position: int
    text: str


class Source:
    def __init__(self, text: str) -> None:
        self.text = _LITERAL_OR_LETTER.sub(_spelled_out, text) if "\\U000" in text else text
        self._markers = list(_LINE_MARKER.finditer(self.text))

    @classmethod
    def joined(cls, sources: Sequence[Source]) -> Source:
        distinct = list(dict.fromkeys(sources))
        if len(distinct) == 1:
            return distinct[0]
        whole = cls("".join(each.text for each in distinct))
        whole.code = "".join(each.code for each in distinct)
        return whole

    @functools.cached_property
    def code(self) -> str:
        """The text with literals and line markers blanked, so that only code is searched."""
        return _LITERAL.sub(lambda found: blanked(found[0]), self.text)

    def own_code(self) -> str:
        """The code, with system headers and ours blanked."""
        return self._own_code

    def own_files(self) -> list[Path]:
        names = dict.fromkeys(each[2] for each in self._markers if each[2] not in self._system)
        return [path for path in map(Path, map(_unescaped, names)) if path.is_file()]

    def called(self) -> set[str]:
        """The names that are followed by arguments in that code."""
        return set(re.findall(r"\b([A-Z]\w*)\s*[<(]", self.own_code()))

    def notes(self, subject: str) -> list[Note]:
        found = re.finditer(rf'"ascdsl_note {subject}\b ?((?:[^"\\\n]|\\.)*)"', self.text)
        return [Note(each.start(), _unescaped(each[1])) for each in found]

    def kernels(self) -> Iterator[KernelDeclaration]:
        """One for each declaration that is `__global__`."""
        return iter(self._kernels)

    def closing(self, opening: int) -> int:
        """The position after the bracket that closes this one."""
        depth, bracket = 0, self.code[opening]
        pair = re.compile(f"[{bracket}{_CLOSERS[bracket]}]")
        for each in pair.finditer(self.code, opening):
            depth += 1 if each[0] == bracket else -1
            if not depth:
                return each.end()
        return len(self.code)

    def site(self, position: int, function: str = "") -> Site:
        marker = self._markers[bisect.bisect(self._markers, position, key=re.Match.end) - 1]
        line = int(marker[1]) + self.text.count("\n", marker.end(), position)
        return Site((Frame(_unescaped(marker[2]), line, function=function),))

    def edited(self, edits: Iterable[Edit]) -> str:
        """An edit inside the range of another one is dropped."""
        pieces, done = [], 0
        for start, end, text in sorted(edits, key=lambda each: each[:2]):
            if start >= done:
                pieces += [self.text[done:start], text]
                done = end
        return "".join([*pieces, self.text[done:]])

    @functools.cached_property
    def _system(self) -> set[str]:
        return {each[2] for each in self._markers if each[3].split()[:2] == ["1", "3"]}

    @functools.cached_property
    def _own_code(self) -> str:
        pieces, done = [], 0
        for marker, following in itertools.pairwise([*self._markers, None]):
            end = following.start() if following else len(self.code)
            if marker and marker[2] not in self._system:
                pieces += [" " * (marker.end() - done), self.code[marker.end() : end]]
                done = end
        return "".join(pieces)

    @functools.cached_property
    def _kernels(self) -> list[KernelDeclaration]:
        found = map(self._kernel_at, re.finditer(r"\bascdsl_kernel\b", self.code))
        return [each for each in found if each]

    def _kernel_at(self, marker: re.Match[str]) -> KernelDeclaration | None:
        code = self.code
        start = max(code.rfind(each, 0, marker.start()) for each in ";{}") + 1
        opening = re.compile(r"[;{]|\Z").search(code, marker.end())
        assert opening is not None
        end = self.closing(opening.start()) if opening[0] == "{" else opening.start()
        head = _ATTRIBUTE.sub(lambda found: blanked(found[0]), code[start : opening.start()])
        if not (name := _DECLARED_NAME.search(head, marker.start() - start)):
            return None
        site = self.site(marker.start(), name[1])
        template = re.search(r"\btemplate\s*<(.*)>", head[: marker.start() - start], re.DOTALL)
        return KernelDeclaration(
            name[1],
            site,
            _kind(_CORES.search(code, start, end), site),
            _parameters(head[name.end() : self.closing(start + name.end() - 1) - start - 1]),
            _parameters(template[1]) if template else (),
            (name[2] or "").strip(),
            range(opening.start(), end),
        )


def blanked(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def split_arguments(text: str) -> list[str]:
    """Splits at the commas that are in no brackets."""
    pieces, depth, done = [], 0, 0
    for each in re.finditer(r"<<|[(\[{<,>}\])]", text):
        depth += (each[0] in "([{<") - (each[0] in ")]}>")
        if each[0] == "," and not depth:
            pieces.append(text[done : each.start()].strip())
            done = each.end()
    return [each for each in (*pieces, text[done:].strip()) if each]


def _parameters(text: str) -> tuple[Parameter, ...]:
    parameters = []
    for each in split_arguments("" if text.strip() == "void" else text):
        declared, _, default = (part.strip() for part in each.partition("="))
        found = _PARAMETER.fullmatch(declared)
        if found and not _NOT_A_NAME.match(found[2]) and found[1].strip() != "const":
            parameters.append(Parameter(" ".join(found[1].split()), found[2], default))
        else:
            parameters.append(Parameter(declared, "", default))
    return tuple(parameters)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _spelled_out(found: re.Match[str]) -> str:
    return chr(int(found["letter"], 16)) if found["letter"] else found[0]


def _kind(cores: re.Match[str] | None, site: Site) -> KernelKind | None:
    try:
        return KernelKind((int(cores[1]), int(cores[2]))) if cores else None
    except ValueError:
        message = "a block has one cube core, and one or two vector cores; write __mix__(1, 2)"
        raise KernelError([Fault(Kind.RANGE, message).at(site)]) from None
