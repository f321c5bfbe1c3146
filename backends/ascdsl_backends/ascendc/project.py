"""The files of a C++ program, and the options that it is built with."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import attrs

SOURCE_SUFFIXES = (".asc", ".cpp", ".cc", ".cxx", ".c++", ".cce")
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".inc")
SUFFIXES = (*SOURCE_SUFFIXES, *HEADER_SUFFIXES)


class UnusableSetup(Exception):
    """The call or the machine is at fault, and not the kernel: a tool or `main` is missing."""


def _paths(given: Iterable[str | PathLike[str]]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(each).absolute() for each in given))


def _macros(given: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    for name, value in given.items():
        if not name.isidentifier() or re.search(r"[\r\n]|\\$", value):
            raise UnusableSetup(
                f"cannot define {name!r} as {value!r}; give a name and one line of C++"
            )
    return tuple(given.items())


def _words(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(given)


@attrs.frozen
class Project:
    files: tuple[Path, ...] = attrs.field(converter=_paths)
    """Each source is compiled by itself. Each header is read before every source."""
    includes: tuple[Path, ...] = attrs.field(default=(), converter=_paths)
    defines: tuple[tuple[str, str], ...] = attrs.field(factory=dict, converter=_macros)
    compiler_flags: tuple[str, ...] = attrs.field(default=(), converter=_words)
    linker_flags: tuple[str, ...] = attrs.field(default=(), converter=_words)
    auto_sync: bool = True


def text_of(file: Path) -> str:
    """Bytes that are not UTF-8, as in a comment saved as GBK, pass through unchanged."""
    content = file.read_bytes()
    if b"\0" in content:
        raise UnusableSetup(f"{file} is binary or UTF-16; save it as UTF-8 text")
    return content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")


def remember_lines(file: Path) -> None:
    """Findings take their lines from linecache, which by itself reads nothing of a GBK file."""
    found = file.stat()
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        linecache.cache[str(file)] = found.st_size, found.st_mtime, list(lines), str(file)


def without_comments(text: str) -> str:
    """Every line keeps its number."""
    return re.sub(
        r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/',
        lambda found: found[1] or " " + "\n" * found[0].count("\n"),
        text,
        flags=re.DOTALL,
    )


def quoted_includes(text: str) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*["<]([^">\n]+)[">]', text, re.MULTILINE)


def with_includes(start: Path, folders: Iterable[Path]) -> dict[Path, str]:
    """The text of a file and of the user's headers that it includes, each after its own."""
    texts: dict[Path, str] = {}

    def read(file: Path) -> None:
        texts[file] = text = without_comments(text_of(file))
        for name in quoted_includes(text):
            paths = ((folder / name).resolve() for folder in (file.parent, *folders))
            if (found := next(filter(Path.is_file, paths), file)) not in texts:
                read(found)
        texts[file] = texts.pop(file)

    read(start)
    return texts
