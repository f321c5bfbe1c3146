"""The user's names and text, made legal in C++."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

_LINE_LENGTH = 120
_TAKEN = re.compile(
    r"""
    alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|class|compl|concept
    |const|consteval|constexpr|constinit|continue|co_await|co_return|co_yield|decltype|default
    |delete|do|double|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int
    |long|mutable|namespace|new|noexcept|not|not_eq|nullptr|operator|or|or_eq|private|protected
    |public|register|requires|restrict|return|short|signed|sizeof|static|static_assert|struct|switch
    |template|this|thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using
    |virtual|void|volatile|while|xor|xor_eq|(const|dynamic|reinterpret|static)_cast
    # Types, macros and built-in variables of the C library and of the vendor's compiler.
    |half|sqrt|\w+_t|main|assert|errno|linux|unix|std(in|out|err)?|(un)?likely|offsetof|alloca
    |block_idx|block_num|g_\w*[A-Z]\w*|AscendC|ascendc_assert|matmul|optiling|sk|bisheng|math_errhandling
    |st_[acm]time|s[ai]_(handler|sigaction|pid|uid|addr|value|int|ptr|status)|va_(arg|copy|end|start)
    # Names that the emitted file uses.
    |arithmetic|host|asc_vf_call|argc|argv|acl[a-z]*[A-Z]\w*|GetSysWorkSpacePtr
    |CubeFormat|LayoutMode|MatmulConfig|[A-Z]\w*Tiling
    """,
    re.VERBOSE,
)
_LIKE_A_MACRO = re.compile(r"[A-Z][A-Z0-9_]+|[A-Z][A-Z0-9]*_\w*")
"""No list could hold all the macros of the C library, of the toolkit and of PyTorch."""


class Names:
    """Gives each thing one identifier, as near to its own name as C++ allows."""

    def __init__(self, outer: Names | None = None) -> None:
        """No name of a function hides one of the `outer` file's, whichever is made first."""
        self.objects: dict[Any, str] = {}
        """The library's objects that have been named here."""
        self._outer = outer
        self._hidden: set[str] = set()
        self._given: dict[Hashable, str] = {}
        self._used: set[str] = set()
        self._next: dict[str, int] = {}

    def of(self, thing: Hashable, name: str) -> str:
        if thing not in self._given:
            self._given[thing] = self.fresh(name)
        return self._given[thing]

    def shared(self, instance: Hashable, name: str) -> str:
        return self.objects.setdefault(instance, self.of(instance, name))

    def numbered(self, text: str) -> str:
        """The text with a number for each of these names, to compare it with another's."""
        numbers: dict[str, int] = {}

        def number(found: re.Match[str]) -> str:
            own = found[0] in self._used
            return f"${numbers.setdefault(found[0], len(numbers))}" if own else found[0]

        return re.sub(r'"(?:[^"\\]|\\.)*"|(?<![\w.:])\w+', number, " ".join(text.split()))

    def fresh(self, name: str) -> str:
        identifier = stem = legal_name(name.partition("#")[0])
        others = self._outer._used if self._outer else self._hidden
        while identifier in self._used or identifier in others:
            self._next[stem] = number = self._next.get(stem, 1) + 1
            identifier = f"{stem.rstrip('_')}_{number}"
        self._used.add(identifier)
        if self._outer:
            self._outer._hidden.add(identifier)
        return identifier


def legal_name(name: str) -> str:
    spelled = "".join(char if f"_{char}".isidentifier() else "_" for char in name)
    stem = re.sub("_+", "_", spelled).strip("_")
    if not stem.isidentifier():
        stem = f"v{stem}"
    if _LIKE_A_MACRO.fullmatch(stem):
        stem = stem.lower()
    return f"{stem}_" if _TAKEN.fullmatch(stem) else stem


def string_literal(text: str) -> str:
    def escaped(char: str) -> str:
        if char in '"\\\n':
            return "\\" + char.replace("\n", "n")
        if char.isprintable():
            return char
        return "".join(f"\\{byte:03o}" for byte in char.encode(errors="replace"))

    return '"' + "".join(map(escaped, text)).replace("??", "?\\?") + '"'


def wrapped(function: str, arguments: list[str], indent: str = "") -> str:
    if len(line := f"{indent}{function}({', '.join(arguments)})") <= _LINE_LENGTH:
        return line
    return f"{indent}{function}(\n" + textwrap.indent(",\n".join(arguments), indent + "    ") + ")"


def folded(line: str) -> list[str]:
    """A long line, broken after its outermost commas, or the semicolons of a `for`."""
    if len(line) <= _LINE_LENGTH or line.lstrip().startswith("//"):
        return [line]
    depth, breaks = 0, defaultdict(list)
    for found in re.finditer(r'"(?:[^"\\]|\\.)*"|[,;] |[][(){}]', line):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if found[0][0] in ",;" and depth:
            breaks[depth, found[0] == ", "].append(found.end())
    places = breaks[min(breaks)] if breaks else []
    lines, indent = [""], " " * (len(line) - len(line.lstrip()) + 4)
    for start, end in itertools.pairwise([0, *places, len(line)]):
        if lines[-1] and len(lines[-1] + line[start:end].rstrip()) > _LINE_LENGTH:
            lines[-1:] = [lines[-1].rstrip(), indent]
        lines[-1] += line[start:end]
    return lines


def comment(text: str) -> str:
    """Nothing in the text can end the comment, or continue it on the next line."""
    return "// " + "".join(char if char.isprintable() and char != "\\" else "_" for char in text)
