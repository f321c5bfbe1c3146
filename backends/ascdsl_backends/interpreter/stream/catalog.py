"""The distinct operations that a kernel has issued.

A large kernel issues millions of instructions, but once GM addresses and data values are set
aside it has only hundreds of distinct ones. Each is elaborated once, in plain Python, and a row
refers to it by index. A Catalog outlives a launch, but serves one at a time.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np

from ascdsl_backends.interpreter.native.tables import Table, zeros
from ascdsl_backends.interpreter.registers.calls import runnable
from ascdsl_backends.interpreter.stream import records
from ascdsl_backends.interpreter.stream.digest import digest
from ascdsl_backends.interpreter.stream.records import Extent, IssuedOp, SiteLayout
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.diagnostics import Site
from ascdsl_isa.instructions.definition.operation import Operation, elaborate
from ascdsl_isa.machine.core import KernelKind, State
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.binding import bind, sketch
from ascdsl_isa.program.scalar import Const, Expr, Type


@attrs.frozen(eq=False)
class Entry:
    """One distinct operation of one site."""

    operation: Operation
    origin: IssueSite

    @property
    def site(self) -> Site:
        return self.origin.issue.site

    @property
    def loops(self) -> tuple[str, ...]:
        """The names of the counters in a row's `loops`."""
        return self.origin.loops[-records.LOOPS_KEPT :]

    def iteration(self, counters: Iterable[int]) -> str:
        """Such as "i = 2, k = 0"."""
        return ", ".join(f"{name} = {n}" for name, n in zip(self.loops, counters, strict=False))

    def values(self, words: Sequence[int]) -> list[int | float]:
        return [as_number(w, e.type) for e, w in zip(self.origin.values, words, strict=False)]


def as_number(word: int, kind: Type) -> int | float:
    if kind is Type.FLOAT:
        return float(struct.unpack("d", struct.pack("q", word))[0])
    return int(word)


def as_word(number: int | float, kind: Type) -> int:
    if kind is Type.FLOAT:
        return int(struct.unpack("q", struct.pack("d", number))[0])
    return (int(number) + (1 << 63)) % (1 << 64) - (1 << 63)


class Derived(Protocol):
    """A table that a consumer derives from the entries, in their order."""

    def add(self, entry: Entry) -> None: ...


_Derived = TypeVar("_Derived", bound=Derived)


class Catalog:
    def __init__(self, target: Target, kind: KernelKind) -> None:
        self.target = target
        self.kind = kind
        self.sites: list[IssueSite] = []
        self.entries: list[Entry] = []
        self.site_records = Table(SiteLayout)
        self.ops = Table(IssuedOp)
        self.extents = Table(Extent)
        self.keys = Table(np.int64, 1024)
        """Each operation's key: its site, then the site's key words and captured state."""
        self.slots = zeros(np.int64, 256, 2)
        """An open-addressed hash table of (hash, operation + 1)."""
        self.key = zeros(np.int64, 1)
        """Room for the key that is being looked up."""
        self._derived: dict[object, tuple[Any, int]] = {}

    def add_site(self, site: IssueSite) -> int:
        definition = site.issue.instruction
        self.sites.append(site)
        if len(self.key) < (length := 1 + len(site.keys) + records.STATES):
            self.key = zeros(np.int64, length)
        return self.site_records.append(
            units=sum(1 << unit for unit in sketch(site.issue, checked=False).units(self.target)),
            dynamic=site.dynamic is not None,
            keys=len(site.keys),
            values=len(site.values),
            depth=min(len(site.loops), records.LOOP_DEPTH),
            captures=sum({1 << o.state for o in definition.operands if o.state is not None}),
        )

    def define(self, hashed: int, key: Sequence[int]) -> None:
        """Adds the operation with this key. Raises a Fault if it is illegal."""
        site = self.sites[key[0]]
        captures = int(self.site_records.array[key[0]].captures)
        states = [state for state in State if captures >> state & 1]
        key = key[: 1 + len(site.keys) + len(states)]
        known = {e: as_number(word, e.type) for e, word in zip(site.keys, key[1:], strict=False)}

        def evaluate(expr: Expr) -> int | float:
            return expr.value if isinstance(expr, Const) else known[expr]

        state = dict(zip(states, key[1 + len(site.keys) :], strict=True))
        operation = elaborate(runnable(bind(site.issue, evaluate, state)), self.target, self.kind)
        fields, extents = digest(operation, self.target)
        self.entries.append(Entry(operation, site))
        self.ops.append(
            **fields,
            first_key=self.keys.extend(key),
            first_extent=self.extents.extend(extents),
            extents=len(extents),
        )
        self._insert(hashed, len(self.entries))

    def used(self) -> list[tuple[Entry, int]]:
        """The operations that the present launch has issued, and how often."""
        uses = self.ops.array["uses"][: len(self.entries)].tolist()
        return [(entry, count) for entry, count in zip(self.entries, uses, strict=True) if count]

    def derived(self, make: Callable[[Catalog], _Derived]) -> _Derived:
        """The table that `make` creates, brought up to date and kept for later launches."""
        table, done = self._derived.pop(make, None) or (make(self), 0)
        for entry in self.entries[done:]:
            table.add(entry)
        self._derived[make] = table, len(self.entries)
        return table

    def _insert(self, hashed: int, number: int) -> None:
        if 2 * number > len(self.slots):
            old, self.slots = self.slots, zeros(np.int64, 4 * len(self.slots), 2)
            for each in old[old[:, 1] > 0].tolist():
                self._insert(*each)
        slot = hashed % len(self.slots)
        while self.slots[slot, 1]:
            slot = (slot + 1) % len(self.slots)
        self.slots[slot] = hashed, number
