"""Findings about the misuse of flags, mutexes and cross-core counters."""

from __future__ import annotations

import collections
from collections.abc import Iterator

import numpy as np

from ascdsl_backends.interpreter.check import participants
from ascdsl_backends.interpreter.check.events import Event, listed, times
from ascdsl_backends.interpreter.check.loops import records
from ascdsl_backends.interpreter.check.loops.records import FlagTally
from ascdsl_backends.interpreter.check.ordering import Finding
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.digest import channel_of
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.stream.records import COUNTER_CHANNELS, GATHER_CHANNELS
from ascdsl_isa.diagnostics import Diagnostic, Kind, Location, Site
from ascdsl_isa.instructions.definition.sync import CROSS_CORE_COUNTER_LIMIT, CrossCore, Flag, Mutex
from ascdsl_isa.instructions.synchronisation import FREE_EVENT_IDS


def explain_misuse(findings: list[Finding]) -> Iterator[Diagnostic]:
    for finding in findings:
        earlier, later = finding.earlier, finding.later
        match finding.kind, later.entry.sync:
            case records.SET_TWICE, Flag() as flag:
                message = (
                    f"flag {flag} is set twice with no wait between, but a flag can hold only one "
                    f"set; wait for it before {later.line}, or use another id"
                )
                locations = [later.locate("set again"), earlier.locate("still set from here")]
            case records.LOCKED_TWICE, Mutex() as mutex:
                message = (
                    f"mutex {mutex.id} is locked twice with no unlock between; unlock it before "
                    f"{later.line}, or use another id"
                )
                locations = [later.locate("locked again"), earlier.locate("locked here")]
            case records.NOT_LOCKED, Mutex() as mutex:
                message = (
                    f"mutex {mutex.id} is unlocked on {later.pipe.name}, which does not hold it; "
                    "lock and unlock must alternate and name the same pipe"
                )
                locations = [later.locate("unlocked here")]
                if earlier.op != later.op:
                    locations.append(earlier.locate("last locked here"))
            case records.OVERFLOW, CrossCore() as counter:
                message = (
                    f"cross-core flag {counter.id} can overflow: nothing keeps "
                    f"{earlier.core_name} from getting more than {CROSS_CORE_COUNTER_LIMIT} "
                    f"signals ahead of {later.core_name}, and its counter cannot hold more; "
                    f"signal back on another id after {later.line}, and wait for that before "
                    f"{earlier.line}"
                )
                locations = [earlier.entry.site.locate("set here"), later.locate("consumed here")]
            case _:
                continue
        yield Diagnostic(Kind.FLAG, message, tuple(locations))


def reserved_ids(used: list[tuple[Entry, int]]) -> Iterator[Diagnostic]:
    """One finding per flag, at each of the user's lines that names it."""
    sites: dict[str, dict[Site, Location]] = collections.defaultdict(dict)
    flags = [(e, rule) for e, _ in used if isinstance(rule := e.sync, Flag)]
    # A TPipe whose queues have reached the last free id goes on to hand out the reserved ones.
    own = ((rule, entry.site.frames[0].library) for entry, rule in flags)
    crowded = {
        (r.source, r.destination) for r, library in own if library and r.id == FREE_EVENT_IDS - 1
    }
    for entry, rule in flags:
        reserved = rule.id >= FREE_EVENT_IDS and (rule.source, rule.destination) not in crowded
        if reserved and not entry.site.frames[0].library:
            sites[str(rule)][entry.site] = entry.site.locate()
    for flag, locations in sites.items():
        message = (
            f"flag {flag} is reserved: the vendor's compiler uses ids {FREE_EVENT_IDS} and "
            f"{FREE_EVENT_IDS + 1} itself; use one from 0 to {FREE_EVENT_IDS - 1}"
        )
        yield Diagnostic(Kind.FLAG, message, tuple(locations.values()))


def left_over(launch: Launch, tallies: Array[Array[FlagTally]]) -> list[Diagnostic]:
    """What the next kernel on these cores would inherit. One finding per site."""
    found: dict[object, Diagnostic] = {}
    on_core = ((event, message, False) for event, message in _left_on_core(launch, tallies))
    for event, message, warning in (*on_core, *_left_across_cores(launch, tallies)):
        location = event.locate(f"the last {event.mnemonic}")
        finding = Diagnostic(Kind.FLAG, message, (location,), warning)
        found.setdefault((event.entry.origin, warning), finding)
    return list(found.values())


def _left_on_core(launch: Launch, tallies: Array[Array[FlagTally]]) -> Iterator[tuple[Event, str]]:
    local = tallies[:, :COUNTER_CHANNELS]
    for core, channel in zip(*np.nonzero(local["sets"] > local["waits"]), strict=True):
        tally = local[core, channel]
        event = Event.on_core(launch, tally, int(core))
        match event.entry.sync:
            case Mutex(id=number):
                message = f"mutex {number} is still locked when the kernel ends; unlock it"
            case flag:
                message = (
                    f"flag {flag} is still set when the kernel ends (set {times(tally['sets'])}, "
                    f"awaited {times(tally['waits'])}), so a wait in the next kernel on this core "
                    "would pass too early; wait for it before the kernel returns"
                )
        yield event, message


def _left_across_cores(
    launch: Launch, tallies: Array[Array[FlagTally]]
) -> Iterator[tuple[Event, str, bool]]:
    """The last item is true for a warning. Only more signals than a counter holds are an error."""
    sets = tallies["sets"]
    signals: dict[tuple[int, int], list[tuple[Event, int]]] = collections.defaultdict(list)
    for core, offset in np.argwhere(sets[:, GATHER_CHANNELS:]).tolist():
        channel = GATHER_CHANNELS + offset
        event = Event.on_core(launch, tallies[core, channel], core)
        rule = event.entry.sync
        assert isinstance(rule, CrossCore)
        peers = participants.senders(launch, core, rule)
        complete = int(sets[peers, channel].min())
        if sets[core, channel] > complete:
            late = [_name(launch, peer) for peer in peers if sets[peer, channel] == complete]
            message = (
                f"cross-core flag {rule.id} is set {times(sets[core, channel])} by "
                f"{event.core_name} but {times(complete)} by {listed(late)}; mode {rule.mode} "
                "signals only once all have set it, so set it equally often on each"
            )
            yield event, message, sets[core, channel] - complete <= CROSS_CORE_COUNTER_LIMIT
        elif core == peers[0]:
            for receiver, wait in participants.receivers(launch, core, rule):
                signals[receiver, channel_of(wait)].append((event, complete))
    for (core, channel), sources in signals.items():
        sent, awaited = sum(count for _, count in sources), int(tallies[core, channel].waits)
        if sent > awaited:
            event = sources[0][0]
            rule = event.entry.sync
            assert isinstance(rule, CrossCore)
            if event.entry.site.frames[0].library and rule.mode == 2 and not awaited:
                continue  # as the vendor's does, a Matmul answers one vector core and both hear it
            fits = sent - awaited <= CROSS_CORE_COUNTER_LIMIT
            effect = (
                "a wait on this id in a later kernel may pass too early"
                if fits
                else f"its counter, which holds {CROSS_CORE_COUNTER_LIMIT}, overflows"
            )
            message = (
                f"cross-core flag {rule.id} is signalled {times(sent)} but awaited "
                f"{times(awaited)} by {_name(launch, core)}, so {effect}; wait for every signal "
                "before the kernel returns"
            )
            yield event, message, fits


def _name(launch: Launch, core: int) -> str:
    return launch.core_name(core, launch.cores[core].group)
