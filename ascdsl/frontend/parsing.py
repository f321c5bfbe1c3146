"""From the lines of a function to its syntax tree."""

from __future__ import annotations

import contextlib
import functools
import gzip
import hashlib
import inspect
import io
import itertools
import sys
import tokenize
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, Protocol

import lark
from lark import Lark, Token
from lark.exceptions import UnexpectedInput
from lark.indenter import DedentError, PythonIndenter
from lark.tree import Meta

from ascdsl_backends.cache import cache_folder, keep
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location


class Node(Protocol):
    """A tree named after a rule. Its children are trees, tokens, and None for what is left out."""

    data: str
    children: list[Any]

    @property
    def meta(self) -> Meta: ...


_CHANGED = "the file has changed since it was loaded; load it again"
_REMEDIES = {
    "async": "kernels are ordinary functions",
    "class": "define the class outside the kernel, with @asc.jit methods",
    "del": "leave the variable alone",
    "else": "a loop cannot have one, so use a flag",
    "global": "keep what changes in a field of an object",
    "import": "import at the top of the file",
    "match": "use if and elif",
    "nonlocal": "keep what changes in a field of an object",
    "try": "a fault always stops the launch",
    "yield": "return a list, or write a class with a method that gives the next item",
    ":=": "assign in a statement of its own",
}


class _Indenter(PythonIndenter):
    """Takes the indentation of the first line as the margin, so columns stay the file's."""

    always_accept = ("_NEWLINE", "RESERVED")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        first = next(stream)
        self._margin = self._width(first) if first.type == self.NL_type else 0
        yield from super().process(itertools.chain([first], stream))  # type: ignore[no-untyped-call]

    def handle_NL(self, token: Token) -> Iterator[Token]:
        yield from super().handle_NL(
            token.update(value="\n" + " " * (self._width(token) - self._margin))
        )

    @staticmethod
    def _width(newline: Token) -> int:
        return len(newline.rpartition("\n")[2].rpartition("\f")[2].expandtabs())


@functools.cache
def _parser() -> Lark:
    """Building its tables takes longer than compiling most kernels, so they are kept on disk."""
    grammar = resources.files(__package__).joinpath("kernel.lark").read_text(encoding="utf-8")
    identity = repr((grammar, inspect.getsource(_parser), lark.__version__, sys.version))
    kept = cache_folder() / "parsers" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    with contextlib.suppress(Exception):  # absent, or damaged, which gzip's checksum shows
        return Lark.load(io.BytesIO(gzip.decompress(kept.read_bytes())))
    parser = Lark(
        grammar,
        parser="lalr",
        lexer="basic",
        start=["function", "field"],
        postlex=_Indenter(),
        propagate_positions=True,
    )
    tables = io.BytesIO()
    parser.save(tables)
    keep(kept, lambda file: file.write(gzip.compress(tables.getvalue())))
    return parser


def parse_function(file: str, lines: Sequence[str], first_line: int) -> Node:
    """The definition that starts at `first_line`, with the file's own positions."""
    try:
        text = "".join(inspect.getblock(list(lines[first_line - 1 :])))
    except (tokenize.TokenError, SyntaxError):
        raise _refusal(_CHANGED, file, first_line) from None
    # The indenter needs a line break before the first line; it is taken off the count again.
    return _parse(f"\n{text}\n", "function", file, first_line - 2)


@functools.lru_cache(maxsize=1024)
def parse_field(text: str, file: str, line: int) -> Node:
    """The expression in one field of an f-string."""
    return _parse(f"({text})", "field", file, line - 1)


def _parse(text: str, start: str, file: str, shift: int) -> Node:
    try:
        tree = _parser().parse(text.replace("\r\n", "\n"), start)
    except UnexpectedInput as error:
        line = text.split("\n")[max(error.line, 1) - 1]
        message = _explain(getattr(error, "token", None), line)
        raise _refusal(message, file, error.line + shift, error.column) from None
    except DedentError:
        raise _refusal(_CHANGED, file, shift + 2) from None
    for node in tree.iter_subtrees():
        if not node.meta.empty:
            node.meta.line += shift
    return tree


def _explain(token: Token | None, line: str) -> str:
    word = "match" if line.split()[:1] == ["match"] else str(token or "").strip()
    if word in _REMEDIES:
        return f"a kernel cannot use `{word}` here; {_REMEDIES[word]}"
    return f"a kernel cannot use `{word}` here" if word else "a kernel cannot use this form"


def _refusal(message: str, file: str, line: int, column: int = 0) -> KernelError:
    return KernelError([Diagnostic(Kind.SYNTAX, message, (Location(file, line, column),))])
