"""What this package needs from the libraries that C++ calls, which are written in the DSL."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Protocol

import attrs

from ascdsl_isa.diagnostics import Site
from ascdsl_isa.machine.core import KernelKind, Unit
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Array, Reg

BLOCK_END = -1
"""The function that a core calls when its block returns, if it has called any other."""

# Unicode sets this character aside for internal use, so no real text holds it.
NAMED = re.compile("\ufdd2(-?[0-9]+)\ufdd2")


def name_of(argument: int) -> str:
    """Stands for the name of a call's n-th tensor or object, since one routine serves them all."""
    return f"\ufdd2{argument}\ufdd2"


@attrs.frozen
class Request:
    function: int
    constants: Sequence[int]
    kind: KernelKind
    unit: Unit
    site: Site
    """Of the first call. Every site of the routine ends with it."""


@attrs.frozen
class Routine:
    """A library function, compiled for some constants. The C++ program runs it by itself."""

    program: Program
    inputs: tuple[Reg | Array, ...]
    outputs: tuple[Reg | Array, ...]


class Session(Protocol):
    def compile(self, request: Request) -> Routine: ...
    def in_cpp_words(self, message: str) -> str: ...
    def call_host(
        self, function: int, constants: Sequence[int], values: Sequence[int]
    ) -> list[int]: ...


class Libraries(Hashable, Protocol):
    package: Path
    """The folder of the code that defines them."""

    def headers(self, declared: Collection[str]) -> dict[str, str]:
        """Declare them all, but for the enums and structs with these names."""

    def session(self, target: Target) -> Session: ...
