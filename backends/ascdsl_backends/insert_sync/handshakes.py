"""Flags as one writes them by hand, for a buffer whose users take their turns in one order.

Each section of a round waits for the one before it and signals the one after. If another round
may follow, the last section signals the first. That flag is preset for every slot, and drained at
the end.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import attrs

from ascdsl_backends.insert_sync.buffers import SharedRange
from ascdsl_backends.insert_sync.sections import CriticalSection, rounds
from ascdsl_backends.insert_sync.writing import Writer, event_between, id_among
from ascdsl_isa.instructions.synchronisation import HardEvent
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Const


@attrs.frozen(eq=False)
class Handshake:
    buffer: SharedRange
    sections: list[CriticalSection]
    handovers: list[tuple[CriticalSection, CriticalSection, HardEvent]]
    closing: HardEvent | None
    """The flag from the end of one round to the start of the next."""

    @classmethod
    def of(cls, buffer: SharedRange) -> Handshake | None:
        found = list(rounds(buffer, list(buffer.slot_of)))
        whole = [each for each in found if each]
        if len(whole) < len(found) or len({(each[0].pipe, each[-1].pipe) for each in whole}) > 1:
            return None
        several, first, last = len(whole) > 1, whole[0][0], whole[0][-1]
        closes = several or (first.repeats and first is not last)
        pairs = [pair for each in whole for pair in itertools.pairwise(each + each[:closes])]
        if several and not all(giver.writes or taker.writes for giver, taker in pairs):
            return None  # a scoreboard lets two readers run side by side
        handovers = []
        for giver, taker in pairs:
            event = event_between(giver.pipe, taker.pipe)
            if event is None or giver.pipe is taker.pipe:
                return None
            handovers.append((giver, taker, event))
        closing = event_between(last.pipe, first.pipe) if closes else None
        return cls(buffer, list(itertools.chain(*whole)), handovers, closing)

    @property
    def events(self) -> list[HardEvent]:
        """It needs an id of each for every slot."""
        return list(dict.fromkeys(event for _, _, event in self.handovers))

    def write(
        self, ids: Mapping[HardEvent, range], outer: Writer
    ) -> tuple[list[ir.Statement], list[ir.Statement]]:
        """Hangs the flags on the tree, and returns the presets and the drains."""
        for giver, taker, event in self.handovers:
            event_id = id_among(ids[event], giver.slots[0])
            giver.last.after.append(Writer(giver.last.statement.site).set(event, event_id))
            taker.first.before.append(Writer(taker.first.statement.site).wait(event, event_id))
        if (closing := self.closing) is None:
            return [], []
        slots = list(map(Const, ids[closing]))
        return [outer.set(closing, s) for s in slots], [outer.wait(closing, s) for s in slots]
