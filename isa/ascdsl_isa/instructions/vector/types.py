"""The element types that an operation takes on each target."""

from __future__ import annotations

from typing import TypeAlias

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType, dtype_named
from ascdsl_isa.machine.target import Target

Pair: TypeAlias = tuple[DType, DType]
"""The type of the sources, then that of the destination."""


def pairs(text: str) -> tuple[Pair, ...]:
    """Reads words such as `half`, or `half>float32` where the destination's type differs."""
    words = [word.split(">") for word in text.split()]
    return tuple((dtype_named(word[0]), dtype_named(word[-1])) for word in words)


def describe(pair: Pair) -> str:
    return str(pair[0]) if pair[0] is pair[1] else f"{pair[0]} to {pair[1]}"


@attrs.frozen
class Types:
    both: tuple[Pair, ...] = attrs.field(converter=pairs)
    dav3510: tuple[Pair, ...] = attrs.field(default="", converter=pairs)
    """What dav-3510 adds in every form."""
    counted: tuple[Pair, ...] = attrs.field(default="", converter=pairs)
    """What dav-3510 adds in the count form alone."""

    @property
    def archs(self) -> tuple[int, ...]:
        return (2201, 3510) if self.both else (3510,)

    def on(self, arch: int, *, counted: bool = True) -> tuple[Pair, ...]:
        if arch == 2201:
            return self.both
        return self.both + self.dav3510 + (self.counted if counted else ())

    def check(self, mnemonic: str, pair: Pair, target: Target, *, counted: bool = True) -> None:
        allowed = self.on(target.arch, counted=counted)
        if pair in allowed:
            return
        if pair in self.on(target.arch):
            remedy = "use the count form"
        else:
            remedy = f"it takes {', '.join(map(describe, allowed))}"
        raise Fault(Kind.TYPE, f"{target.name} has no {mnemonic} for {describe(pair)}; {remedy}")
