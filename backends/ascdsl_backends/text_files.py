"""Text that holds the user's names and paths, on its way into a file."""

from __future__ import annotations

from pathlib import Path


def encodable(text: str) -> str:
    """Escapes lone surrogates, which is how Python holds a path that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def write_text(path: Path, text: str) -> None:
    path.write_text(encodable(text), encoding="utf-8", newline="\n")
