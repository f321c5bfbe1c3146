"""From text to a syntax tree, with errors in words."""

from __future__ import annotations

import functools
import re
from importlib import resources
from pathlib import Path

import lark

from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location
from ascdsl_isa.program.ir import Program
from ascdsl_isa.text.statements import build_kernel
from ascdsl_isa.text.terms import Misread
from ascdsl_isa.text.words import MAGIC, VERSION

MAX_TEXT_LENGTH = 16 << 20

_HEADER = re.compile(rf"(?:\s++|#[^\n]*+)*+{MAGIC}[ \t]+([0-9]+)")
_TOKEN_WORDS = {
    "_NL": "the end of the line",
    "$END": "the end of the file",
    "NAME": "a name",
    "QUOTED": "a name",
    "NUMBER": "a number",
    "INT": "a whole number",
    "STRING": "a string",
    "TARGET": "a target",
}
_MOST_EXPECTED = 6


def read_program(path: Path) -> Program:
    """Raises OSError or UnicodeDecodeError if the file cannot be read as UTF-8 text."""
    with path.open(encoding="utf-8-sig") as file:
        return parse_program(file.read(MAX_TEXT_LENGTH + 1), str(path))


def parse_program(text: str, file: str = "<text>") -> Program:
    """Raises KernelError at a line of `file`. The Program still has to be verified."""

    def error(message: str, line: int = 1, column: int = 0, kind: Kind = Kind.SYNTAX) -> Exception:
        return KernelError([Diagnostic(kind, message, (Location(file, line, column),))])

    if len(text) > MAX_TEXT_LENGTH:
        raise error(f"a program has at most {MAX_TEXT_LENGTH} characters", kind=Kind.LIMIT)
    if not (header := _HEADER.match(text)):
        raise error(f"this is not an ascdsl program, whose first line is: {MAGIC} {VERSION}")
    if header[1] != str(VERSION):
        raise error(
            f"this program is in version {header[1]} of the text form, and this ascdsl reads "
            f"version {VERSION}; compile the kernel again, or upgrade ascdsl",
            line=header[0].count("\n") + 1,
        )
    try:
        return build_kernel(_parser().parse(text + "\n"), file)
    except lark.UnexpectedCharacters as stray:
        raise error(f"unexpected character {stray.char!r}", stray.line, stray.column) from None
    except lark.UnexpectedToken as stray:
        raise error(_unexpected(stray), stray.line, stray.column) from None
    except Misread as misread:
        raise error(misread.message, misread.line, misread.column, misread.kind) from None


@functools.cache
def _parser() -> lark.Lark:
    grammar = (resources.files(__package__) / "grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", propagate_positions=True)


def _unexpected(stray: lark.UnexpectedToken) -> str:
    def described(terminal: str) -> str:
        return _TOKEN_WORDS.get(terminal) or f"'{_parser().get_terminal(terminal).pattern.value}'"

    token = stray.token
    if token.type == "$END":
        return "the file ends too early; it needs a kernel, and a } for each {"
    found = described(token.type) if token.type == "_NL" else f"'{token}'"
    expected = sorted({described(terminal) for terminal in stray.accepts or stray.expected})
    if len(expected) > _MOST_EXPECTED:
        return f"did not expect {found}"
    return f"expected {' or '.join(expected)}, but found {found}"
