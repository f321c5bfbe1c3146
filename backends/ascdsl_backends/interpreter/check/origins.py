"""Where undefined bytes came from."""

from __future__ import annotations

from typing import Any

import attrs

from ascdsl_backends.interpreter.check.events import Event
from ascdsl_backends.interpreter.check.loops.shadow import FIRST_RECURRENCE, Recurrence
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.batch import Launch


@attrs.frozen(eq=False)
class Origin:
    """The instruction that first took up some undefined bytes, and the one that stored them."""

    event: Event
    what: str
    """What it did, such as "reads bytes 0 to 32 of t in UB, which were never written"."""
    remedy: str
    overrun: bool = False
    """It read them from beyond the end of an argument."""
    store: Event | None = None
    atomic: bool = False
    tail: bool = False
    """The store left them only at the end of its last 32-byte block, and over no result."""


class Origins:
    """They are numbered from 1. Compiled code adds Recurrences, which are worked out on demand."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._listed: list[Origin] = []
        self.numbers: dict[tuple[object, ...], int] = {}
        """Of the origins that are alike, only the first is kept."""
        self._recurrences: list[tuple[int, int, tuple[Any, ...]]] = []
        """The number of the first that is alike, that of its model, and the rest of its record."""

    def __getitem__(self, number: int) -> Origin:
        if number < FIRST_RECURRENCE:
            return self._listed[number - 1]
        first, model, (op, core, block, loops) = self._recurrences[number - FIRST_RECURRENCE]
        if first != number:
            return self[first]
        event = Event(self._launch, op, core, block, tuple(loops.tolist()))
        return attrs.evolve(self[model], event=event)

    def intern(self, key: tuple[object, ...], origin: Origin) -> int:
        if key not in self.numbers:
            self._listed.append(origin)
            self.numbers[key] = len(self._listed)
        return self.numbers[key]

    def take_in(self, recurrences: Array[Recurrence]) -> None:
        """They are all those so far."""
        for model, op, core, block, loops in recurrences[len(self._recurrences) :].tolist():
            number = FIRST_RECURRENCE + len(self._recurrences)
            first = self.numbers.setdefault((op, block, self[model].what), number)
            self._recurrences.append((first, model, (op, core, block, loops)))
