"""Flags as one writes them by hand, for a buffer whose users take their turns in one order.

Each section waits for the one before it and signals the one after. In a loop the last signals
the first, so that flag is preset for every slot, and drained at the end.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import attrs

from ascdsl_backends.insert_sync.buffers import SharedRange
from ascdsl_backends.insert_sync.sections import CriticalSection, in_turn
from ascdsl_backends.insert_sync.writing import Writer, event_between, id_among
from ascdsl_isa.instructions.synchronisation import HardEvent
from ascdsl_isa.program import ir
from ascdsl_isa.program.scalar import Const


@attrs.frozen(eq=False)
class Handshake:
    buffer: SharedRange
    sections: list[CriticalSection]
    handovers: list[tuple[CriticalSection, CriticalSection, HardEvent]]

    @classmethod
    def of(cls, buffer: SharedRange) -> Handshake | None:
        if (sections := in_turn(buffer)) is None:
            return None
        pairs = list(itertools.pairwise(sections))
        if len(sections) > 1 and sections[0].repeats:
            pairs.append((sections[-1], sections[0]))
        handovers = []
        for giver, taker in pairs:
            event = event_between(giver.pipe, taker.pipe)
            if event is None or giver.pipe is taker.pipe:
                return None
            handovers.append((giver, taker, event))
        return cls(buffer, sections, handovers)

    @property
    def events(self) -> list[HardEvent]:
        """It needs an id of each for every slot."""
        return list(dict.fromkeys(event for _, _, event in self.handovers))

    def write(
        self, ids: Mapping[HardEvent, range], outer: Writer
    ) -> tuple[list[ir.Statement], list[ir.Statement]]:
        """Hangs the flags on the tree, and returns the presets and the drains."""
        presets, drains = [], []
        for giver, taker, event in self.handovers:
            event_id = id_among(ids[event], giver.slots[0])
            giver.last.after.append(Writer(giver.last.statement.site).set(event, event_id))
            taker.first.before.append(Writer(taker.first.statement.site).wait(event, event_id))
            if taker is self.sections[0]:
                presets += [outer.set(event, Const(each)) for each in ids[event]]
                drains += [outer.wait(event, Const(each)) for each in ids[event]]
        return presets, drains
