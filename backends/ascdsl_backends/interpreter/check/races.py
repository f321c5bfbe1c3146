"""Turns conflicting accesses into findings, each with its remedy."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import attrs

from ascdsl_backends.interpreter.check.events import Event, line_of, name_of, span, times
from ascdsl_backends.interpreter.check.loops import records
from ascdsl_backends.interpreter.check.ordering import Finding
from ascdsl_backends.interpreter.check.tables import Tables, racing_parts, result_blocks
from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_backends.interpreter.stream.digest import is_cached
from ascdsl_isa.allowances import is_silenced
from ascdsl_isa.diagnostics import Diagnostic, Kind, Location
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.operation import Access
from ascdsl_isa.instructions.definition.steps import Multiply
from ascdsl_isa.instructions.definition.sync import SELF_ORDERING_FRACTALS
from ascdsl_isa.instructions.synchronisation import HardEvent
from ascdsl_isa.machine.core import Pipe, Space, Unit

_L0_INPUTS = (Space.L0A, Space.L0B, Space.L0A_MX, Space.L0B_MX)
_FLUSH = "data_cache_clean_and_invalid"


@attrs.frozen
class _Side:
    """One of the two accesses."""

    event: Event
    access: Access
    low: int
    high: int
    stamp: int
    unflushed: bool

    @property
    def is_cached_store(self) -> bool:
        in_gm = self.access.region.space is Space.GM
        return in_gm and self.access.writes and is_cached(self.event.entry.operation)

    @property
    def verb(self) -> str:
        return "write" if self.access.writes else "read"

    @property
    def name(self) -> str:
        return name_of(self.access.region)

    def locate(self, prefix: str = "") -> Location:
        return self.event.locate(f"{prefix}{self.event.mnemonic} {self.verb}s {self.name}")


@attrs.frozen
class _Conflict:
    earlier: _Side
    later: _Side
    finding: Finding

    @property
    def route(self) -> tuple[object, ...]:
        """Conflicts with one route and a site in common have one remedy."""
        a, b = self.earlier.event, self.later.event
        return a.pipe, b.pipe, a.core == b.core, a.block == b.block, self.earlier.unflushed

    @property
    def within_one_pipe(self) -> bool:
        a, b = self.earlier.event, self.later.event
        return a.pipe is b.pipe and a.core_name == b.core_name

    @property
    def is_between_loads(self) -> bool:
        """Whether two loads on MTE1 write the same bytes of L0A or L0B."""
        in_l0 = self.later.access.region.space in _L0_INPUTS
        return in_l0 and self.within_one_pipe and self.later.event.pipe is Pipe.MTE1

    @property
    def is_silenced(self) -> bool:
        return is_silenced(Kind.RACE, self.earlier.locate(), self.later.locate())

    @property
    def bytes(self) -> str:
        region, byte = self.later.access.region, self.finding.byte
        ends = [_end_of_run(side, byte) for side in (self.earlier, self.later)]
        if min(ends) <= byte:
            byte -= byte % records.LINE_BYTES
            line = span(self.later.event.launch, region.space, byte, byte + records.LINE_BYTES)
            return f"the cache line at {line}"
        return span(self.later.event.launch, region.space, byte, min(ends))


def explain_conflicts(
    launch: Launch, tables: Tables, findings: list[Finding], same_values: Collection[Finding]
) -> list[Diagnostic]:
    """`same_values` are the races between stores that were seen to store the same values."""

    def of_kind(*kinds: int) -> list[_Conflict]:
        return [_conflict(tables, finding) for finding in findings if finding.kind in kinds]

    conflicts = of_kind(records.RACE, records.STORED_TWICE)
    raced = {_sites(each) for each in conflicts}
    causes = _causes([each for each in conflicts if each.finding not in same_values])
    races = [each for each in causes if not (each.is_silenced or each.is_between_loads)]
    return [
        *(_race(launch, tables, group) for group in _grouped(launch, tables, races)),
        *(_stale(each) for each in of_kind(records.STALE) if _sites(each) not in raced),
        *(_same_values(each) for each in conflicts if each.finding in same_values),
        *(_overlapping_loads(each) for each in causes if each.is_between_loads),
        *map(_small_mmads, of_kind(records.SMALL_MMAD)),
    ]


def _conflict(tables: Tables, finding: Finding) -> _Conflict:
    earlier, later = (
        _Side(
            event,
            racing_parts(event.entry.operation)[visit.part - tables.ops.array[visit.op].first_part],
            visit.low,
            visit.high,
            abs(visit.stamp),
            unflushed=bool(visit.stamp < 0),
        )
        for event, visit in zip((finding.earlier, finding.later), finding.visits, strict=True)
    )
    a, b = earlier.event, later.event
    if a.core != b.core and a.block == b.block and a.entry.loops and not earlier.unflushed:
        # One core may have run far ahead. The reader thinks of the lower iteration as earlier.
        counters = zip(a.entry.loops, b.entry.loops, a.loops, b.loops, strict=False)
        if next((mine > theirs for *_, mine, theirs in counters if mine != theirs), False):
            earlier, later = later, earlier
    return _Conflict(earlier, later, finding)


def _causes(races: list[_Conflict]) -> list[_Conflict]:
    """A missing flag also breaks the round trip that ordered a pipe against itself."""
    broken = {
        (site, race.later.access.region.space)
        for race in races
        if not race.within_one_pipe
        for site in _sites(race)
    }
    return [
        race
        for race in races
        if not race.within_one_pipe
        or all((site, race.later.access.region.space) not in broken for site in _sites(race))
    ]


def _sites(conflict: _Conflict) -> frozenset[object]:
    return frozenset(side.event.entry.origin for side in (conflict.earlier, conflict.later))


def _end_of_run(side: _Side, byte: int) -> int:
    """Where the consecutive bytes that an access touches from `byte` on come to an end."""
    region = side.access.region
    if region.space is Space.GM or not region.axes:
        return side.high
    within = byte - side.low
    for count, pitch in region.axes:
        within -= min(within // pitch, count - 1) * pitch
    return byte + max(region.run - within, 1)


def _grouped(launch: Launch, tables: Tables, races: list[_Conflict]) -> list[list[_Conflict]]:
    groups: list[list[_Conflict]] = []
    for race in races:
        for group in groups:
            alike = group[0].route == race.route and any(_sites(race) & _sites(r) for r in group)
            if alike or any(_follows_from(launch, tables, cause, race) for cause in group):
                group.append(race)
                break
        else:
            groups.append([race])
    return groups


def _follows_from(launch: Launch, tables: Tables, cause: _Conflict, race: _Conflict) -> bool:
    """Whether a flag carries on to the race the order that the cause's remedy would give."""
    first, middle, last = cause.earlier.event, cause.later.event, race.later.event
    if first.entry.origin is not race.earlier.event.entry.origin:
        return False
    if len({each.core_name for each in (first, race.earlier.event, middle, last)}) > 1:
        return False
    start, after, before = (tables.sites[each.entry.origin] for each in (first, middle, last))
    halves = {
        rule.wait
        for entry, _ in launch.catalog.used()
        if start < after < tables.sites[entry.origin] < before
        and isinstance(rule := entry.sync, sync.Flag)
        and (rule.source, rule.destination) == (middle.pipe, last.pipe)
    }
    return halves == {False, True}


def _race(launch: Launch, tables: Tables, group: list[_Conflict]) -> Diagnostic:
    """Leads with the tightest pair: the first access that is too early, and what it must follow."""
    first = group[0].later.event.entry.origin
    race = max(
        (each for each in group if each.later.event.entry.origin is first),
        key=lambda each: each.earlier.stamp,
    )
    earlier, later = race.earlier, race.later
    repeats = max(each.finding.repeats for each in group)
    message = (
        f"{later.verb} after {earlier.verb} on {race.bytes}: {later.event.mnemonic} on "
        f"{_place(later, earlier)} may {later.verb} {later.name} before {earlier.event.mnemonic} "
        f"on {_place(earlier, later)} has {'written' if earlier.access.writes else 'read'} "
        + ("it" if earlier.name == later.name else earlier.name)
        + (f" (seen {times(repeats)})" if repeats > 1 else "")
        + "".join(f"; {hint}" for hint in _false_friends(launch, tables, race))
        + f"; {_remedy(launch, tables, race)}"
    )
    others = {
        side.event.entry.site: side
        for each in group
        for side in (each.earlier, each.later)
        if side.event.entry.site not in (earlier.event.entry.site, later.event.entry.site)
    }
    locations = later.locate(), earlier.locate(), *(s.locate("likewise, ") for s in others.values())
    return Diagnostic(Kind.RACE, message, locations)


def _place(side: _Side, other: _Side) -> str:
    here, there = side.event, other.event
    same = here.core_name == there.core_name
    return here.pipe.name if same else f"{here.pipe.name} of {here.core_name}"


def _remedy(launch: Launch, tables: Tables, race: _Conflict) -> str:
    a, b = race.earlier.event, race.later.event
    cached = [side for side in (race.earlier, race.later) if side.is_cached_store]
    if cached and race.earlier.access.writes and race.later.access.writes and a.block != b.block:
        return (
            f"a scalar store writes back its whole {records.LINE_BYTES}-byte cache line, so give "
            "each core lines of its own, or store with data_copy_pad"
        )
    if race.earlier.unflushed:
        order = "" if a.core_name == b.core_name else ", before the cores synchronise"
        return f"a scalar store stays in its core's cache, so call {_FLUSH} after {a.line}{order}"
    if a.core_name != b.core_name and a.pipe is b.pipe is Pipe.S:
        return (
            f"put a cross-core flag or sync_all between {a.line} and {b.line}, or poll in a while "
            "loop that has no time-out and does nothing else until the word changes"
        )
    stores = race.finding.kind == records.STORED_TWICE
    unknown = stores and not (race.finding.differs or launch.settings.numerics)
    note = (
        " (with numerics on, this is only a warning if both store the same values)"
        if unknown
        else ""
    )
    if a.core_name != b.core_name and a.line == b.line:
        return f"the cores run {a.line} in any order, so give each core its own bytes{note}"
    if a.block != b.block:
        return (
            "blocks run in any order, so give each its own bytes, "
            + ("make both stores atomic, " if stores else "")
            + f"or put sync_all between {a.line} and {b.line}{note}"
        )
    if a.core != b.core:
        mode = 2 if Unit.AIC in (launch.cores[each.core].unit for each in (a, b)) else 1
        return (
            f"set a cross-core flag (mode {mode}, PIPE_{a.pipe.name}) after {a.line}, and wait "
            f"for it before {b.line}"
        )
    return _remedy_within_a_core(tables, race)


def _remedy_within_a_core(tables: Tables, race: _Conflict) -> str:
    a, b = race.earlier.event, race.later.event
    event = f"{a.pipe.name}_{b.pipe.name}"
    if a.pipe is b.pipe:
        return (
            "a pipe may start an instruction before the previous one ends, so put "
            f"pipe_barrier(PIPE_{a.pipe.name}) before {b.line}"
        )
    if event not in HardEvent.__members__:
        return f"there is no {event} flag, so put pipe_barrier(PIPE_ALL) before {b.line}"
    carried = tables.sites[a.entry.origin] >= tables.sites[b.entry.origin] and b.entry.loops
    priming = ", with one set before the loop and one wait after it" if carried else ""
    return f"set {event} after {a.line}, wait for it before {b.line}{priming}"


def _false_friends(launch: Launch, tables: Tables, race: _Conflict) -> Iterator[str]:
    """Synchronisation between the two lines that looks as if it would help, and does not."""
    a, b = race.earlier.event, race.later.event
    if a.core != b.core or a.block != b.block or a.pipe is b.pipe:
        return
    between = range(tables.sites[a.entry.origin], tables.sites[b.entry.origin])
    for entry, _ in launch.catalog.used():
        if tables.sites[entry.origin] in between:
            rule, pipe, line = entry.sync, entry.pipe, line_of(launch, entry)
            if isinstance(rule, sync.Fence) and pipe is a.pipe:
                yield f"the barrier on {line} orders {pipe.name} only against itself"
                return
            if isinstance(rule, sync.Flag) and rule.wait and pipe is b.pipe:
                if rule.source is not a.pipe:
                    yield f"the wait on {line} follows {rule.source.name}, not {a.pipe.name}"
                return


def _stale(conflict: _Conflict) -> Diagnostic:
    earlier, later = conflict.earlier, conflict.later
    effect = "would write old bytes back over" if later.access.writes else "may not see"
    message = (
        f"stale scalar cache on {conflict.bytes}: {later.event.core_name} cached the line "
        f"earlier, so {later.event.mnemonic} {effect} what {earlier.event.mnemonic} wrote on "
        f"{_place(earlier, later)}; call {_FLUSH} before {later.event.line}"
    )
    return Diagnostic(Kind.RACE, message, (later.locate(), earlier.locate()))


def _same_values(conflict: _Conflict) -> Diagnostic:
    earlier, later = conflict.earlier, conflict.later
    message = (
        f"{earlier.event.core_name} and {later.event.core_name} both store to {conflict.bytes}, in "
        "either order; in this launch they store the same values, so the result is right; other "
        "inputs may give different values, so give each core its own bytes"
    )
    return Diagnostic(Kind.RACE, message, (later.locate(), earlier.locate()), warning=True)


def _overlapping_loads(conflict: _Conflict) -> Diagnostic:
    earlier, later = conflict.earlier, conflict.later
    message = (
        f"two loads on MTE1 write {conflict.bytes} with no barrier between them; the vendor's "
        "samples rely on the later load overwriting the earlier one, but the manual does not "
        f"promise it; to be sure, put pipe_barrier(PIPE_MTE1) before {later.event.line}"
    )
    return Diagnostic(Kind.RACE, message, (later.locate(), earlier.locate()), warning=True)


def _small_mmads(conflict: _Conflict) -> Diagnostic:
    earlier, later = conflict.earlier, conflict.later
    step = next(s for s in earlier.event.entry.operation.steps if isinstance(s, Multiply))
    message = (
        f"{later.event.mnemonic} accumulates onto {name_of(later.access.region)} while the "
        f"previous one may still write it: {step.m} x {step.n} fills {result_blocks(step)} of the "
        f"{SELF_ORDERING_FRACTALS} blocks of 16 x 16 that the chip needs to keep them in order; "
        f"put pipe_barrier(PIPE_M) after {earlier.event.line}"
    )
    return Diagnostic(Kind.RACE, message, (later.locate(), earlier.locate()), warning=True)
