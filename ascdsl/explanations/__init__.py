"""A page for each kind of finding. `ascdsl explain` prints one, and the manual holds them all."""

from __future__ import annotations

import re
from importlib import resources

from ascdsl_isa.diagnostics import Kind

__all__: list[str] = []

_INTRODUCTION = """\
# Kinds of finding

Each finding starts with its kind, as in `error[race]`. This page shows a failing kernel and its fix
for each kind, and `ascdsl explain KIND` prints the same text. [The checker](../guides/checker.md)
has the exact rules.

<!-- Generated: python -m ascdsl.explanations > docs/reference/findings.md -->
"""


def page(kind: Kind) -> str:
    return (resources.files(__name__) / f"{kind}.md").read_text("utf-8")


def summary(kind: Kind) -> str:
    """The first paragraph of its page, which is one line."""
    return page(kind).split("\n\n")[1]


def manual() -> str:
    return "\n".join([_INTRODUCTION, *(re.sub(r"^#", "##", page(kind)) for kind in sorted(Kind))])
