"""Chooses how each buffer is synchronised, shares out the event ids, and rebuilds the Program."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

import attrs

from ascdsl_backends.insert_sync.accesses import AccessFinder, MayAccess
from ascdsl_backends.insert_sync.barriers import Barriers
from ascdsl_backends.insert_sync.buffers import SharedRange, find_buffers
from ascdsl_backends.insert_sync.handshakes import Handshake
from ascdsl_backends.insert_sync.scoreboards import Scoreboard, hazards
from ascdsl_backends.insert_sync.sections import CriticalSection, as_they_come
from ascdsl_backends.insert_sync.tree import Anchor, harvest, nodes_in, plant
from ascdsl_backends.insert_sync.windows import Window
from ascdsl_backends.insert_sync.writing import Writer, event_between
from ascdsl_isa.instructions.debugging import DumpTensor
from ascdsl_isa.instructions.scalar_unit import FlushCache
from ascdsl_isa.instructions.synchronisation import FREE_EVENT_IDS, HardEvent, SetFlag, WaitFlag
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program import ir
from ascdsl_isa.program.ranges import ValueAnalysis
from ascdsl_isa.program.traversal import written_by

_IDS_FOR_A_SCOREBOARD = 2


def insert_sync(program: ir.Program, target: Target) -> ir.Program:
    """The Program with the flags and barriers that order its buffers within each core.

    Flags that it already has stay, and keep their ids. Different pointer arguments are taken
    not to overlap.
    """
    return _Pass(program, target).run()


class _Pass:
    def __init__(self, program: ir.Program, target: Target) -> None:
        self.program = program
        self.tree = plant(program.body)
        self.values = ValueAnalysis(program)
        self.outer = Writer(program.site)
        self.presets: list[ir.Statement] = []
        self.drains: list[ir.Statement] = []
        written = filter(None, map(written_by, ir.walk(program.body)))
        self.names = {each.name for each in (*written, *(p.register for p in program.parameters))}
        finder = AccessFinder(program, target, self.values)
        accesses = [access for node in nodes_in(self.tree) for access in finder.accesses(node)]
        self.buffers = list(find_buffers(accesses, self.values))
        self.windows = {each.buffer: each for each in map(Window.of, self.buffers) if each}
        ordered = {Pipe.S, Pipe.V} if program.auto_sync or target.arch == 3510 else {Pipe.S}
        self.barriers = Barriers(frozenset(ordered), self.values, self._fresh_name, target)
        self.free = self._free_ids()

    def run(self) -> ir.Program:
        flagged = []
        for buffer in self.buffers:
            self._flush_scalar_accesses(buffer)
            if buffer.space is Space.L0C and all(map(self._has_unit_flag, buffer.slot_of)):
                self.barriers.plan(buffer, list(as_they_come(buffer, buffer.slot_of)), in_turn=True)
            else:
                flagged.append(buffer)
        handshakes, irregular = self._choose(flagged)
        for handshake in handshakes:
            ids = {event: self._take(event, handshake.buffer.slots) for event in handshake.events}
            presets, drains = handshake.write(ids, self.outer)
            self.presets += presets
            self.drains += drains
            self.barriers.plan(handshake.buffer, handshake.sections, in_turn=True)
        self._keep_scoreboards(irregular)
        self.barriers.write()
        for node in nodes_in(self.tree):
            inlined = any(isinstance(each.statement, ir.Inlined) for each in node.lineage)
            if isinstance(node.statement, ir.Return) and not inlined:
                node.before += self.drains
            elif isinstance(node.statement, ir.Issue) and node.statement.instruction is DumpTensor:
                node.before.append(Writer(node.statement.site).barrier(None))
        return attrs.evolve(self.program, body=(*self.presets, *harvest(self.tree), *self.drains))

    def _choose(
        self, buffers: list[SharedRange]
    ) -> tuple[list[Handshake], dict[SharedRange, list[CriticalSection]]]:
        """A buffer gets a handshake if it is regular, and ids enough remain for the scoreboards."""
        handshakes = [handshake for handshake in map(Handshake.of, buffers) if handshake]
        handshakes = [h for h in handshakes if not (h.closing and h.buffer in self.windows)]
        while True:
            regular = {handshake.buffer for handshake in handshakes}
            irregular = {b: self._sections(b) for b in buffers if b not in regular}
            events = {event_between(*pair) for each in irregular.values() for pair in hazards(each)}
            wanted = Counter(dict.fromkeys(events, _IDS_FOR_A_SCOREBOARD))
            for handshake in handshakes:
                wanted.update(dict.fromkeys(handshake.events, handshake.buffer.slots))
                if any(wanted[event] > len(self.free[event]) for event in handshake.events):
                    handshakes.remove(handshake)
                    break
            else:
                return handshakes, irregular

    def _sections(self, buffer: SharedRange) -> list[CriticalSection]:
        window = self.windows.get(buffer)
        return window.sections if window else list(as_they_come(buffer, buffer.slot_of))

    def _keep_scoreboards(self, irregular: dict[SharedRange, list[CriticalSection]]) -> None:
        scoreboards: dict[HardEvent, Scoreboard] = {}
        drained: dict[Anchor, None] = {}
        for buffer, sections in irregular.items():
            for source, destination in hazards(sections):
                event = event_between(source, destination)
                if event is not None and self.free[event]:
                    if event not in scoreboards:
                        scoreboards[event] = Scoreboard(event, self.free[event], self._fresh_name)
                    if window := self.windows.get(buffer):
                        window.guard(scoreboards[event])
                    else:
                        scoreboards[event].guard(buffer, sections)
                else:
                    drained |= {each.first: None for each in sections if each.pipe is destination}
            self.barriers.plan(buffer, sections, in_turn=False)
        for node in drained:
            node.before.append(Writer(node.statement.site).barrier(None))
        self.drains += [
            scoreboard.catch_up(self.outer, scoreboard.sets) for scoreboard in scoreboards.values()
        ]

    def _free_ids(self) -> defaultdict[HardEvent, range]:
        """For each pair of pipes, the ids above those that the kernel uses itself."""
        free: defaultdict[HardEvent, range] = defaultdict(lambda: range(FREE_EVENT_IDS))
        for issue in ir.issues(self.program.body):
            if issue.instruction in (SetFlag, WaitFlag):
                above = min(self.values(issue["event_id"]).high + 1, FREE_EVENT_IDS)
                first = max(above, free[issue["event"]].start)
                free[issue["event"]] = range(int(first), FREE_EVENT_IDS)
        return free

    def _take(self, event: HardEvent, count: int) -> range:
        taken, self.free[event] = self.free[event][:count], self.free[event][count:]
        return taken

    def _has_unit_flag(self, access: MayAccess) -> bool:
        assert isinstance(access.node.statement, ir.Issue)
        unit_flag = dict(access.node.statement.operands).get("unit_flag")
        return unit_flag is not None and 0 not in self.values(unit_flag)

    def _flush_scalar_accesses(self, buffer: SharedRange) -> None:
        """The scalar unit's cache is not coherent with what the pipes do in GM."""
        if buffer.space is not Space.GM or buffer.pipes() == {Pipe.S}:
            return
        for access in _on_pipe(buffer.slot_of, Pipe.S):
            site = Writer(access.node.statement.site).site
            flush = ir.Issue(FlushCache, (("dst", access.ref), ("entire", False)), site)
            access.node.after.append(flush)

    def _fresh_name(self, wish: str) -> str:
        name = "".join(char if char.isalnum() else "_" for char in wish)
        while name in self.names:
            name += "_"
        self.names.add(name)
        return name


def _on_pipe(accesses: Iterable[MayAccess], pipe: Pipe) -> list[MayAccess]:
    return [access for access in accesses if access.pipe is pipe]
