"""The operations of a Catalog as Python objects.

Compiled code adds most operations that differ only in their numbers, as *instances* of a template.
Python elaborates such an instance only if someone asks for it.
"""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import SupportsIndex

import attrs

from ascdsl_backends.interpreter.bytecode.operations import as_number
from ascdsl_backends.interpreter.native.tables import Table
from ascdsl_backends.interpreter.stream.records import LOOPS_KEPT, IssuedOp
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_isa.diagnostics import Fault, Site
from ascdsl_isa.instructions.definition.operation import Operation
from ascdsl_isa.instructions.definition.sync import Sync
from ascdsl_isa.machine.core import Pipe


@attrs.frozen(eq=False)
class Entry:
    """One distinct operation of one site."""

    model: Operation
    """It differs from `operation` at most in counts, strides and addresses."""
    origin: IssueSite
    errors: tuple[Fault, ...] = ()
    """Its faults after which the launch went on."""
    _elaborate: Callable[[], Operation] | None = None

    @functools.cached_property
    def operation(self) -> Operation:
        return self._elaborate() if self._elaborate else self.model

    @property
    def mnemonic(self) -> str:
        return self.model.instruction.mnemonic

    @property
    def pipe(self) -> Pipe:
        return self.model.pipe

    @property
    def sync(self) -> Sync | None:
        return self.model.sync

    @property
    def site(self) -> Site:
        return self.origin.issue.site

    @property
    def loops(self) -> tuple[str, ...]:
        """The names of the counters in a row's `loops`."""
        return self.origin.loops[-LOOPS_KEPT:]

    def iteration(self, counters: Iterable[int]) -> str:
        """Such as "i = 2, k = 0"."""
        return ", ".join(f"{name} = {n}" for name, n in zip(self.loops, counters, strict=False))

    def values(self, words: Sequence[int]) -> list[int | float]:
        return [as_number(w, e.type) for e, w in zip(self.origin.values, words, strict=False)]


class Entries:
    """By the number of their operation."""

    def __init__(self, ops: Table[IssuedOp], elaborate: Callable[[IssuedOp], Operation]) -> None:
        self._ops, self._elaborate = ops, elaborate
        self._made: dict[int, Entry] = {}
        self._length: int | None = None

    def __len__(self) -> int:
        return self._ops.count if self._length is None else self._length

    def __getitem__(self, index: SupportsIndex) -> Entry:
        number = operator.index(index)
        if number not in self._made:
            op = self._ops.array[: len(self)][number].copy()  # type: ignore[attr-defined]
            model = self._made[op.model]
            elaborate = functools.partial(self._elaborate, op)
            self._made.setdefault(number, Entry(model.model, model.origin, (), elaborate))
        return self._made[number]

    def __setitem__(self, number: int, entry: Entry) -> None:
        self._made[number] = entry

    def __iter__(self) -> Iterator[Entry]:
        return map(self.__getitem__, range(len(self)))

    def so_far(self) -> Entries:
        """Without those that later launches add."""
        entries = copy.copy(self)
        entries._length = len(self)
        return entries
