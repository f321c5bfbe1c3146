"""From the lines of a function to its syntax tree."""

from __future__ import annotations

import contextlib
import functools
import gzip
import hashlib
import inspect
import io
import itertools
import json
import sys
import tokenize
import zlib
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

import attrs
import lark
from lark import Lark, Token
from lark.exceptions import UnexpectedInput
from lark.indenter import DedentError, PythonIndenter

from ascdsl.language.context import is_library
from ascdsl_backends.cache import cache_folder, keep
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location


@attrs.define(eq=False)
class Node:
    """A tree named after a rule. Its children are trees, words, and None for what is left out."""

    data: str
    children: list[Any]
    line: int
    """0 if it has no text."""
    column: int


_REMEDIES = {
    "async": "kernels are ordinary functions",
    "class": "define the class outside the kernel, with @asc.jit methods",
    "del": "leave the variable alone",
    "else": "a loop cannot have one, so use a bool variable",
    "global": "keep the changing value in a field of an object",
    "import": "import at the top of the file",
    "match": "use if and elif",
    "nonlocal": "keep the changing value in a field of an object",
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
def _grammar() -> str:
    return resources.files(__package__).joinpath("kernel.lark").read_text(encoding="utf-8")


@functools.cache
def _edition() -> str:
    own_text = inspect.getsource(sys.modules[__name__])
    return _digest(repr((_grammar(), own_text, lark.__version__, sys.version)))


def _folder() -> Path:
    """Where the parser's tables and the trees of our libraries are kept."""
    return cache_folder() / "parser" / _edition()


@functools.lru_cache(maxsize=64)
def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


@functools.cache
def _parser() -> Lark:
    """Building its tables takes longer than compiling most kernels, so they are kept on disk."""
    kept = _folder() / "tables"
    with contextlib.suppress(Exception):  # absent, or damaged, which gzip's checksum shows
        return Lark.load(io.BytesIO(gzip.decompress(kept.read_bytes())))
    parser = Lark(
        _grammar(),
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


@functools.lru_cache(maxsize=1024)
def parse_function(file: str, source: str, first_line: int) -> Node:
    """The definition that starts at `first_line` of the file's text, with the file's positions."""
    if not is_library(file):
        return _parse_function(file, source, first_line)
    kept = _folder() / f"{_digest(source)}-{first_line}"
    with contextlib.suppress(Exception):  # absent or damaged; zlib checks a sum
        return _from_json(json.loads(zlib.decompress(kept.read_bytes())))
    tree = _parse_function(file, source, first_line)
    data = zlib.compress(json.dumps(tree, default=_to_json).encode())
    keep(kept, lambda stored: stored.write(data))
    return tree


def _to_json(node: Node) -> list[Any]:
    return [node.data, node.children, node.line, node.column]


def _from_json(stored: list[Any]) -> Node:
    data, parts, line, column = stored
    return Node(data, [_from_json(p) if type(p) is list else p for p in parts], line, column)


def _parse_function(file: str, source: str, first_line: int) -> Node:
    try:
        text = "".join(inspect.getblock(lines_of(source)[first_line - 1 :]))
    except (tokenize.TokenError, SyntaxError):
        raise changed_file(file, first_line) from None
    # The indenter needs a line break before the first line; it is taken off the count again.
    return _parse(f"\n{text}\n", "function", file, first_line - 2)


@functools.lru_cache(maxsize=64)
def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline=None).readlines()


@functools.lru_cache(maxsize=1024)
def parse_field(text: str, file: str, line: int) -> Node:
    """The expression in one field of an f-string."""
    return _parse(f"({text})", "field", file, line - 1)


def _parse(text: str, start: str, file: str, shift: int) -> Node:
    try:
        tree = _parser().parse(text, start)
    except UnexpectedInput as error:
        line = text.split("\n")[max(error.line, 1) - 1]
        message = _explain(getattr(error, "token", None), line)
        raise _refusal(message, file, error.line + shift, error.column) from None
    except DedentError:
        raise changed_file(file, shift + 2) from None
    nodes: dict[int, Node] = {}
    for each in tree.iter_subtrees():  # children first, and without recursion
        children = [nodes.get(id(child)) or (child and str(child)) for child in each.children]
        place = (0, 0) if each.meta.empty else (each.meta.line + shift, each.meta.column)
        nodes[id(each)] = Node(str(each.data), children, *place)
    return nodes[id(tree)]


def _explain(token: Token | None, line: str) -> str:
    word = "match" if line.split()[:1] == ["match"] else str(token or "").strip()
    if word in _REMEDIES:
        return f"a kernel cannot use `{word}` here; {_REMEDIES[word]}"
    return f"a kernel cannot use `{word}` here" if word else "a kernel cannot use this form"


def changed_file(file: str, line: int) -> KernelError:
    return _refusal("the file has changed since it was loaded; load it again", file, line)


def _refusal(message: str, file: str, line: int, column: int = 0) -> KernelError:
    return KernelError([Diagnostic(Kind.SYNTAX, message, (Location(file, line, column),))])
