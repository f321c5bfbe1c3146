"""Reads a preprocessed source file for its kernels, and rewrites their launches."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator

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
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)".*\n', re.MULTILINE)
_CORES = re.compile(r"ascdsl_cores\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_DECLARED_NAME = re.compile(r"([^\s(<*&:]+)\s*(?:<[^;{]*>\s*)?\(")
_NAME_AT_END = re.compile(r"(?:::\s*)?(?:[^\W\d]\w*\s*::\s*)*([^\W\d]\w*)\s*\Z")
_LONGEST_NAME = 1000


@attrs.frozen
class KernelDeclaration:
    name: str
    site: Site
    kind: KernelKind | None
    """None if the source does not say."""


class Source:
    def __init__(self, text: str) -> None:
        self._text = text = _LITERAL_OR_LETTER.sub(_spelled_out, text)
        # The same text with literals and line markers blanked, so that only code is searched.
        self._code = _LITERAL.sub(lambda found: re.sub(".", " ", found[0]), text)
        self._markers = list(_LINE_MARKER.finditer(text))

    def kernels(self) -> Iterator[KernelDeclaration]:
        """One for each declaration that is `__global__`."""
        code = self._code
        for marker in re.finditer(r"\bascdsl_kernel\b", code):
            start = max(code.rfind(each, 0, marker.start()) for each in ";{}") + 1
            opening = re.compile(r"[;{]|\Z").search(code, marker.end())
            assert opening is not None
            end = self._closing(opening.start()) if opening[0] == "{" else opening.start()
            after = code.index(")", code.index(")", marker.end()) + 1) + 1
            if name := _DECLARED_NAME.search(_ATTRIBUTE.sub(" ", code[after : opening.start()])):
                site = self.site(marker.start(), name[1])
                yield KernelDeclaration(name[1], site, _kind(_CORES.search(code, start, end), site))

    def own_code(self) -> str:
        """The code, with system headers and ours blanked."""
        pieces, done = [], 0
        for marker, following in itertools.pairwise([*self._markers, None]):
            end = following.start() if following else len(self._code)
            if marker and not re.search(r'" .*3', marker[0]):
                pieces += [" " * (marker.end() - done), self._code[marker.end() : end]]
                done = end
        return "".join(pieces)

    def called(self) -> set[str]:
        """The names that are followed by arguments in that code."""
        return set(re.findall(r"\b([A-Z]\w*)\s*[<(]", self.own_code()))

    def with_plain_launches(self) -> str:
        """`k<<<n>>>(x)` becomes `Launch("k", n)([&](auto&... a) { k(a...); }, x)`."""
        code, text, pieces, done = self._code, self._text, [], 0
        for chevrons in re.finditer(
            r"(?<!operator)<<<(?P<inside>[^;]*?)>>>\s*\((?P<none>\s*\))?", code
        ):
            start, name = self._callee(chevrons.start())
            callee, inside = text[start : chevrons.start()], text[slice(*chevrons.span("inside"))]
            gap = text[chevrons.end("inside") + 3 : code.index("(", chevrons.end("inside"))]
            pieces += [
                text[done:start],
                f'::ascdsl::Launch("{name}", {inside}){gap}',
                f"([&](auto&... ascdslArguments) {{ {callee}(ascdslArguments...); }}",
                "" if chevrons["none"] else ", ",
            ]
            done = chevrons.start("none") if chevrons["none"] else chevrons.end()
        return "".join([*pieces, text[done:]])

    def _callee(self, end: int) -> tuple[int, str]:
        """Where the kernel's name starts, and that name without scope or template arguments."""
        at = len(self._code[:end].rstrip())
        angles = rounds = 0
        while at and (angles or self._code[at - 1] == ">"):
            at -= 1
            char = self._code[at]
            rounds += (char == ")") - (char == "(")
            angles += 0 if rounds else (char == ">") - (char == "<")
        if not (name := _NAME_AT_END.search(self._code, max(at - _LONGEST_NAME, 0), at)):
            fault = Fault(Kind.SYNTAX, "<<< must follow the name of a kernel")
            raise KernelError([fault.at(self.site(end))])
        return name.start(), name[1]

    def _closing(self, opening: int) -> int:
        depth = 0
        for brace in re.compile("[{}]").finditer(self._code, opening):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return brace.end()
        return len(self._code)

    def site(self, position: int, function: str = "") -> Site:
        marker = self._markers[bisect.bisect(self._markers, position, key=re.Match.end) - 1]
        line = int(marker[1]) + self._text.count("\n", marker.end(), position)
        return Site((Frame(re.sub(r"\\(.)", r"\1", marker[2]), line, function=function),))


def _spelled_out(found: re.Match[str]) -> str:
    return chr(int(found["letter"], 16)) if found["letter"] else found[0]


def _kind(cores: re.Match[str] | None, site: Site) -> KernelKind | None:
    try:
        return KernelKind((int(cores[1]), int(cores[2]))) if cores else None
    except ValueError:
        message = "a block has one cube core, and one or two vector cores; write __mix__(1, 2)"
        raise KernelError([Fault(Kind.RANGE, message).at(site)]) from None
