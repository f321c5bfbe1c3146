"""Explains why no core can move: a cycle of waits, or a signal that nobody will send."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from ascdsl_backends.interpreter.check import participants
from ascdsl_backends.interpreter.check.events import Event, listed, times
from ascdsl_backends.interpreter.check.polling import endless_poll
from ascdsl_backends.interpreter.stream.digest import channel_of
from ascdsl_backends.interpreter.stream.poll_records import Polling
from ascdsl_backends.interpreter.stream.records import GATHER_CHANNELS
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.stream.stream import InstructionStream
from ascdsl_isa.diagnostics import Diagnostic, Kind, Location
from ascdsl_isa.instructions.definition.sync import (
    EVENT_IDS,
    UNIT_FLAG_BYTES,
    CrossCore,
    Drain,
    Flag,
    Mutex,
    Sync,
    UnitFlag,
)
from ascdsl_isa.instructions.synchronisation import SetFlag
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.program.scalar import Const

_Lane: TypeAlias = tuple[int, Pipe]


@attrs.frozen
class _Stall:
    """Why the row at the head of a pipe cannot move."""

    event: Event
    awaited: str
    blocker: _Lane | None = None
    """The stalled pipe that has to move first, if there is one."""
    held: Event | None = None
    """The row there that would end the stall, if it has been issued."""
    cause: str = ""
    """What is wrong if no other pipe is to blame, with the remedy."""
    see: tuple[Location, ...] = ()


def explain_deadlock(stream: InstructionStream) -> list[Diagnostic]:
    """One finding for each root cause. Pipes that are only stuck behind one are left out."""
    stalls = _Stalls(stream).all()
    found: dict[frozenset[object], Diagnostic] = {}
    for lane in stalls:
        path: list[_Lane] = []
        step: _Lane | None = lane
        while step is not None and step not in path:
            path.append(step)
            step = stalls[step].blocker
        roots = [stalls[each] for each in (path[path.index(step) :] if step else path[-1:])]
        key = frozenset(stall.event.entry.origin for stall in roots)
        if key not in found:
            found[key] = _diagnose(roots)
    return list(found.values())


def _diagnose(cycle: list[_Stall]) -> Diagnostic:
    """Blames the earliest wait that can say what is wrong, or else shows the cycle."""
    sites = cycle[0].event.launch.catalog.sites
    first = min(cycle, key=lambda stall: (not stall.cause, sites.index(stall.event.entry.origin)))
    cycle = cycle[cycle.index(first) :] + cycle[: cycle.index(first)]
    event = first.event
    message = f"{event.pipe.name} of {event.core_name} waits for ever for {first.awaited}"
    if first.blocker:
        links = [f"{s.event.pipe.name} of {s.event.core_name} ({s.event.line})" for s in cycle]
        message += f", in the cycle {' -> '.join([*links, links[0]])}"
    remedy = first.cause or (
        "each wait blocks the set that the previous wait needs; move one of the sets before the "
        "wait that blocks it, or set its flag once at the start"
    )
    locations = []
    for stall in cycle:
        locations.append(stall.event.locate(f"waits for {stall.awaited}"))
        if stall.held:
            locations.append(stall.held.locate("would release it, but is blocked by a wait"))
        locations += stall.see
    return Diagnostic(Kind.DEADLOCK, f"{message}; {remedy}", tuple(dict.fromkeys(locations)))


class _Stalls:
    def __init__(self, stream: InstructionStream) -> None:
        self._launch, self._order = stream.launch, stream.order
        self._held = {
            (core, Pipe(pipe)): rows
            for core in range(len(stream.launch.cores))
            for pipe, rows in enumerate(stream.held(core))
            if len(rows)
        }
        self._used = [entry for entry, _ in stream.launch.catalog.used()]

    def all(self) -> dict[_Lane, _Stall]:
        return {lane: self._stall(lane) for lane in self._held}

    def _stall(self, lane: _Lane) -> _Stall:
        row = self._held[lane][0]
        event = Event.of(self._launch, row)
        for pipe in Pipe:
            if row.drains >> pipe & 1 and (event.core, pipe) in self._held:
                return _Stall(event, f"{pipe.name} to be idle", (event.core, pipe))
        if event.entry.origin.polling is Polling.POLLS:
            return self._on_poll(event, row.address)
        match event.entry.sync:
            case Flag() as flag:
                return self._on_flag(event, flag, row.ticket)
            case CrossCore() as counter:
                return self._on_counter(event, counter, row.ticket)
            case UnitFlag() as blocks:
                return self._on_unit_flag(event, blocks)
            case rule:
                assert isinstance(rule, Mutex)
                unlock = self._find(event.core, _equal_to(Mutex(rule.id, lock=False)))
                return _Stall(event, f"mutex {rule.id}", self._blocker(event.core, unlock), unlock)

    def _find(self, core: int, wanted: Callable[[Sync | None], bool]) -> Event | None:
        """The oldest held row of a core that synchronises as wanted."""
        entries = self._launch.catalog.entries
        rows = [row for pipe in Pipe for row in self._held.get((core, pipe), ())]
        rows = [row for row in rows if wanted(entries[row.op].sync)]
        return Event.of(self._launch, min(rows, key=lambda row: row.serial)) if rows else None

    def _blocker(self, core: int, held: Event | None) -> _Lane | None:
        """The pipe that holds the row, or else whatever keeps the core from issuing more."""
        if held:
            return core, held.pipe
        if (core, Pipe.S) in self._held:
            return core, Pipe.S
        depth = self._launch.target.queue_depth
        return next(((core, p) for p in Pipe if len(self._held.get((core, p), ())) > depth), None)

    def _is_ending(self, core: int) -> bool:
        """Whether it has issued all that it ever will in this block."""
        rows = self._held.get((core, Pipe.S))
        if rows is None:
            return self._blocker(core, None) is None
        return Event.of(self._launch, rows[0]).entry.sync == Drain(ends_block=True)

    def _on_poll(self, event: Event, address: int) -> _Stall:
        """Any core may write the word, so a stall of another kind is the likelier root."""
        awaited, cause = endless_poll(event, address, self._order)
        polling = {core for core, _ in self._held if self._order.pollers[core].parked}
        others = (lane for lane in self._held if lane[0] not in polling | {event.core})
        blocker = next((lane for lane in others if not self._waits_for_others(lane)), None)
        return _Stall(event, awaited, blocker, cause=cause)

    def _waits_for_others(self, lane: _Lane) -> bool:
        return bool(self._find(lane[0], lambda rule: isinstance(rule, CrossCore) and rule.wait))

    def _on_flag(self, event: Event, flag: Flag, ticket: int) -> _Stall:
        fired = int(self._order.channels[event.core, channel_of(flag)].delivered)
        awaited = f"flag {flag} (wait number {ticket}, set {times(fired)} so far)"
        held = self._find(event.core, _equal_to(attrs.evolve(flag, wait=False)))
        sites = self._launch.catalog.sites
        setters = [held.entry.origin] if held else [site for site in sites if _may_set(site, flag)]
        later = setters and sites.index(setters[0]) > sites.index(event.entry.origin)
        cause = ""
        if ticket == 1 and later and event.entry.loops:
            cause = (
                f"the loop sets it only after this wait, so the first wait never ends: set {flag} "
                "once before the loop, and wait for it once after"
            )
        elif not held and (self._is_ending(event.core) or not setters):
            cause = (
                f"no set is left to match it{'' if fired else self._other_ids(flag)}; set {flag} "
                f"before {event.line}, or remove the wait"
            )
        if cause and not held:
            return _Stall(event, awaited, cause=cause)
        blocker = self._blocker(event.core, held)
        if blocker and blocker[1] is not Pipe.S and not held:
            awaited += f", whose set cannot be issued while the queue of {blocker[1].name} is full"
        return _Stall(event, awaited, blocker, held, cause)

    def _other_ids(self, flag: Flag) -> str:
        rules = {entry.sync for entry in self._used}
        sets = (attrs.evolve(flag, id=number, wait=False) for number in range(EVENT_IDS))
        ids = [str(rule.id) for rule in sets if rule in rules]
        return f" (this pair is set only with id {listed(ids)})" if ids else ""

    def _on_counter(self, event: Event, wait: CrossCore, ticket: int) -> _Stall:
        launch, channels = self._launch, self._order.channels
        arrived = int(channels[event.core, channel_of(wait)].delivered)
        awaited = f"cross-core flag {wait.id} (wait number {ticket}, signalled {times(arrived)})"
        if arrived >= ticket:
            same = self._find(event.core, lambda r: _same_counter(r, wait))
            return _Stall(event, awaited, self._blocker(event.core, same))
        peers, rule = self._senders(event.core, wait)
        groups = len(launch.cores) // len(launch.kind.cores)
        if rule.mode == 0 and launch.blocks > groups:
            cause = (
                f"mode 0 needs all {launch.blocks} blocks to arrive, but only {groups} run at once "
                f"on {launch.target.name}, and the rest cannot start until one ends; launch at "
                f"most {groups} blocks"
            )
            return _Stall(event, awaited, cause=cause)
        gathering = channels[:, GATHER_CHANNELS + 32 * rule.mode + rule.id]
        absent = [peer for peer in peers if not gathering[peer]["head"]]
        held = {peer: self._find(peer, _equal_to(rule)) for peer in absent}
        gone = [peer for peer in absent if not held[peer] and self._is_ending(peer)]
        if absent and not gone:
            peer = absent[0]
            return _Stall(event, awaited, self._blocker(peer, held[peer]), held[peer])
        present = [peer for peer in peers if peer not in absent]
        cause = (
            (f"{self._names(present)} arrived, but " if present else "")
            + (f"{self._names(gone)} finished without setting it" if gone else "no core can set it")
            + f"{' again' if arrived else ''}; make the sets and the waits equal in number on "
            "every path"
        )
        setters = {e.site: e.site.locate("set here") for e in self._used if e.sync == rule}
        return _Stall(event, awaited, cause=cause, see=tuple(setters.values()))

    def _senders(self, core: int, wait: CrossCore) -> tuple[list[int], CrossCore]:
        """Who would signal this wait, and with which set. The sets that ran know the mode best."""
        launch, count = self._launch, len(self._launch.kind.cores)
        ran = [rule for e in self._used if isinstance(rule := e.sync, CrossCore)]
        mode = wait.mode or (2 if launch.kind.mixed else 0)  # a wait often leaves its mode out
        rules = [rule for rule in ran if not rule.wait]
        rules += [CrossCore(mode, wait.id % 16 + side, wait=False) for side in (0, 16)]
        for rule in rules:
            for sender in range(core - core % count, core - core % count + count):
                for receiver, consumer in participants.receivers(launch, sender, rule):
                    if receiver == core and _same_counter(consumer, wait):
                        return participants.senders(launch, sender, rule), rule
        return [], attrs.evolve(wait, wait=False)

    def _names(self, cores: list[int]) -> str:
        launch = self._launch
        blocks = np.minimum(launch.cores["block"], launch.blocks - 1)
        return listed([launch.core_name(core, int(blocks[core])) for core in cores])

    def _on_unit_flag(self, event: Event, rule: UnitFlag) -> _Stall:
        group = self._launch.cores[event.core].group
        full_words = self._order.full_blocks[group]
        own_words = self._order.block_words[self._order.ops[event.op].first_block_word :]
        full, wanted = (
            int.from_bytes(words.astype("<u8").tobytes(), "little")
            for words in (full_words, own_words[: len(full_words)])
        )
        wrong = wanted & (~full if rule.needs_full else full)
        byte = ((wrong & -wrong).bit_length() - 1) * UNIT_FLAG_BYTES
        state = "full" if rule.needs_full else "empty"
        awaited = f"the unit flag of the block at byte {byte} of L0C to be {state}"

        def flips_it(other: Sync | None) -> bool:
            if not isinstance(other, UnitFlag) or other.needs_full == rule.needs_full:
                return False
            low, high = other.blocks.hull
            return other.flips and low < byte + UNIT_FLAG_BYTES and byte < high

        held = self._find(event.core, flips_it)
        cause = (
            "no Mmad has filled it; give the last Mmad of the K loop unit_flag 3, and let the "
            "Fixpipe read only the blocks that this Mmad writes"
            if rule.needs_full
            else "no Fixpipe has emptied it; write out every block of the previous result with "
            "unit_flag 3, and give only the last Mmad of a K loop unit_flag 3"
        )
        return _Stall(
            event, awaited, self._blocker(event.core, held) if held else None, held, cause
        )


def _equal_to(wanted: Sync) -> Callable[[Sync | None], bool]:
    return lambda rule: rule == wanted


def _may_set(site: IssueSite, flag: Flag) -> bool:
    """Whether a site sets this pair of pipes, with this id or with one chosen at run time."""
    issue = site.issue
    if issue.instruction is not SetFlag or issue["event"].pipes != (flag.source, flag.destination):
        return False
    return not isinstance(issue["event_id"], Const) or issue["event_id"].value == flag.id


def _same_counter(rule: Sync | None, wait: CrossCore) -> bool:
    return isinstance(rule, CrossCore) and rule.wait and channel_of(rule) == channel_of(wait)
