"""Which page each public name is on."""

from __future__ import annotations

import importlib
import inspect
from typing import NamedTuple

import ascdsl
from ascdsl.reference.entries import Entry, constants, is_constant


class Page(NamedTuple):
    file: str
    title: str
    prefix: str
    """How a user's code spells the package."""
    package: str
    parts: tuple[str, ...] = ()
    """If given, the page has only the names that these modules export."""


def _of_asc(file: str, title: str, parts: str = "") -> Page:
    return Page(file, title, "asc", "ascdsl", tuple(f"ascdsl.{each}" for each in parts.split()))


PAGES = (
    _of_asc("kernels", "Tensors, flags and scalars", "language.core block_sync tiles"),
    _of_asc("copies", "Copies", "language.copy"),
    _of_asc("vector", "The vector unit", "language.vector"),
    _of_asc("cube", "The cube unit", "language.cube"),
    _of_asc("queues", "Pipes and queues", "queues"),
    Page("reg", "Register vectors", "asc.reg", "ascdsl.reg"),
    Page("adv", "The high-level API", "asc.adv", "ascdsl.adv"),
    _of_asc("adv-enums", "Enumerations of the high-level API", "adv.enums"),
    Page("te", "The Tensor API", "asc.te", "ascdsl.te"),
    Page("blaze", "Blaze", "asc.blaze", "ascdsl.blaze"),
    _of_asc("launching", "Launching, loading, debugging and tuning"),
    Page("host", "Tiling on the host", "host", "ascdsl.lib.host"),
    Page("devices", "The device, as pyasc asks for it", "runtime", "ascdsl.lib.runtime"),
    Page("testing", "Testing", "testing", "ascdsl.testing"),
)
_INTRODUCTION = """\
# The Python API

These pages list every public name. `python -m ascdsl.reference docs/api` writes them from the
signatures, the docstrings and the definitions of the instructions.

- `Int`, `Bool` and `Number` may be known only at run time. `int`, `bool` and enumerations must be
  known when the kernel is compiled.
- "half to float32" means that the source holds half and the destination holds float32.
- A *block* is 32 bytes, and a *fractal* is the cube's tile of 16 rows.
- A guide shows how the calls work together: start from [the manual](../README.md).

| Page | Import | Names |
|---|---|---|
"""


def pages() -> dict[str, str]:
    """The text of each page, by the name of its file."""
    texts, rows, placed = {}, [], set[str]()
    for page in PAGES:
        package = importlib.import_module(page.package)
        parts = [importlib.import_module(each) for each in page.parts] or [package]
        names = {name for part in parts for name in part.__all__} & set(package.__all__)
        if package is ascdsl:
            names -= placed
            placed |= names
        values = {name: getattr(package, name) for name in sorted(names, key=_alphabetical)}
        values = {name: each for name, each in values.items() if not inspect.ismodule(each)}
        texts[f"{page.file}.md"] = _text(page, values)
        rows.append(f"| [{page.title}]({page.file}.md) | `{_import(page)}` | {len(values)} |\n")
    return {"README.md": _INTRODUCTION + "".join(rows), **texts}


def _alphabetical(name: str) -> tuple[str, str]:
    return name.lower(), name


def _import(page: Page) -> str:
    if page.prefix.startswith("asc"):
        return "import ascdsl as asc"
    return "from {} import {}".format(*page.package.rsplit(".", 1))


def _text(page: Page, values: dict[str, object]) -> str:
    plain = {name: each for name, each in values.items() if is_constant(each)}
    entries = [Entry(page.prefix, *each) for each in values.items() if each[0] not in plain]
    sections = [f"# {page.title}\n\nThis page is part of [the Python API](README.md)."]
    for heading in ("Functions", "Classes", "Structs", "Enumerations"):
        if listed := [entry.text() for entry in entries if entry.heading == heading]:
            sections += [f"## {heading}", *listed]
    if plain:
        sections += ["## Constants", constants(page.prefix, plain)]
    return "\n\n".join(sections) + "\n"
