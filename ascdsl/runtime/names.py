"""What `asc.<name>` says when there is no such name."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterable
from importlib import resources
from typing import Any

from ascdsl_isa.diagnostics import suggestion

_LIBRARIES = ("adv", "reg", "te", "blaze")


def _folded(name: str) -> str:
    """The same for a name's spellings in C++ and in Python."""
    return name.replace("_", "").lower()


@functools.cache
def _not_modelled() -> frozenset[str]:
    text = resources.files(__package__).joinpath("not_modelled.txt").read_text(encoding="utf-8")
    return frozenset(map(_folded, re.sub("#.*", "", text).split()))


def missing_name(name: str) -> Any:
    """The package's `__getattr__`."""
    if name == "Report":  # it loads the compiled loops, which compiling a kernel does not need
        from ascdsl_backends.report import Report

        return Report
    package = sys.modules["ascdsl"]
    if name.startswith("_") or name in (*_LIBRARIES, "__all__") or "__all__" not in vars(package):
        raise AttributeError(f"module 'ascdsl' has no attribute {name!r}")
    ours = {each: f"asc.{each}" for each in package.__all__}
    for library in _LIBRARIES:
        ours = {each: f"asc.{library}.{each}" for each in vars(package)[library].__all__} | ours
    spelling = next((ours[each] for each in ours if _folded(each) == _folded(name)), "")
    raise AttributeError(_explanation(name, spelling, package.__all__))


def library_name(name: str) -> str | None:
    """Why `asc.adv` has no such name, unless it is just misspelt."""
    if _folded(name) in _not_modelled():
        return f"asc.adv.{name} is part of AscendC, but is not modelled; see docs/limits"
    return None


def _explanation(name: str, spelling: str, known: Iterable[str]) -> str:
    if spelling.startswith("asc.reg.") and _folded(name) in _not_modelled():
        return f"{name} on tensors is not modelled; on dav-3510, {spelling} works on registers"
    if spelling:
        return f"there is no asc.{name}; it is spelled {spelling}"
    if _folded(name) in _not_modelled():
        return f"{name} is part of AscendC, but is not modelled; see docs/limits"
    return f"there is no asc.{name}{suggestion(name, known)}"
