"""The user's names and text, made legal in C++."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Hashable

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
    |half|sqrt|QuantMode_t|(u?int|char|wchar|size|bfloat|fp[48])\w*_t|main|assert|errno|linux|unix|std(in|out|err)?
    |NULL|EOF|NAN|INFINITY|GM_ADDR|block_idx|block_num|g_coreType|AscendC|ascendc_assert
    |(PIPE|ASCEND|ASCENDC|ACL|EVENT|EXIT|U?INT[0-9]*|FLT|DBL)_[A-Z0-9_]*[A-Z0-9]
    # Names that the emitted file uses.
    |py|host|asc_vf_call|argc|argv
    """,
    re.VERBOSE,
)


class Names:
    """Gives each thing one identifier, as near to its own name as C++ allows."""

    def __init__(self) -> None:
        self._given: dict[Hashable, str] = {}
        self._used: set[str] = set()
        self._next: dict[str, int] = {}

    def of(self, thing: Hashable, name: str) -> str:
        if thing not in self._given:
            self._given[thing] = self.fresh(name)
        return self._given[thing]

    def fresh(self, name: str) -> str:
        identifier = stem = legal_name(name)
        while identifier in self._used:
            self._next[stem] = number = self._next.get(stem, 1) + 1
            identifier = f"{stem.rstrip('_')}_{number}"
        self._used.add(identifier)
        return identifier


def legal_name(name: str) -> str:
    spelled = "".join(char if f"_{char}".isidentifier() else "_" for char in name)
    stem = re.sub("_+", "_", spelled).strip("_")
    if not stem.isidentifier():
        stem = f"v{stem}"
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


def comment(text: str) -> str:
    """Nothing in the text can end the comment, or continue it on the next line."""
    return "// " + "".join(char if char.isprintable() and char != "\\" else "_" for char in text)
