"""A slow, plain judge of a Program's synchronisation, to hold the checker against.

It shares only the instruction definitions with the interpreter, and `check/test_footprints.py`
measures their footprints. It runs the scalar code itself, pairs the flags itself, works out for
every instruction the set of all those that must finish before it starts, and compares every two
accesses byte by byte. Its cost is quadratic: keep to a few thousand instructions. It does not
follow polls.

    verdict = judge(program, blocks, {"x": array, "n": 3})
"""

import collections
import dataclasses
import itertools

from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.machine.core import Pipe, Space, Unit
from ascdsl_isa.machine.target import load_target
from oracle_cores import issue_block, place_arguments

LINE = 64


@dataclasses.dataclass(frozen=True)
class Race:
    """Two Events that nothing orders, and the memory in which they meet."""

    events: frozenset
    memory: tuple

    @property
    def lines(self):
        return frozenset(event.line for event in self.events)


@dataclasses.dataclass
class Verdict:
    races: set
    stale: set
    """Each is a write, and a later scalar access that finds an older copy of its line cached."""
    deadlock: bool
    misuses: list
    """Flags set twice or left set, mutexes out of turn and counters that can overflow."""

    @property
    def kinds(self):
        """The kinds of error that the checker should report."""
        races = self.races or self.stale
        found = {"race": races, "deadlock": self.deadlock, "flag": self.misuses}
        return {kind for kind, present in found.items() if present}

    @property
    def harmless(self):
        return not self.kinds


def judge(program, blocks, arguments, target=None):
    """`arguments` are as `driver.run` takes them. The arrays are left unchanged."""
    chip = _Chip(program, target or load_target(program.target), blocks, arguments)
    chip.run()
    deadlock = any(core.pending or core.code for core in chip.cores)
    misuses = chip.misuses + ([] if deadlock else list(chip.left_over()))
    return Verdict(set(chip.races()), set(chip.stale()), deadlock, misuses)


def issued(program, blocks, arguments):
    """Every Event of a launch."""
    chip = _Chip(program, load_target(program.target), blocks, arguments)
    chip.run()
    return chip.events


def precedes(a, b):
    """Whether `a` is sure to be over when `b` starts."""
    return bool(a.ends_with and b.before & a.ends_with.bit)


def _is(event, kind, **fields):
    rule = event.operation.sync
    return isinstance(rule, kind) and all(getattr(rule, k) == v for k, v in fields.items())


class _Core:
    """One core for one block. Every block gets cores of its own."""

    def __init__(self, block, unit, side):
        self.block, self.unit, self.side = block, unit, side
        self.code = None
        self.pipes = collections.defaultdict(list)
        self.pending = []
        self.sets = collections.defaultdict(list)
        self.waits = collections.defaultdict(list)
        self.signals = collections.defaultdict(list)
        """By cross-core counter: for each signal, the sets that made it."""
        self.undrained = collections.defaultdict(list)
        self.dirty = []
        self.loaded = {}
        """By line of GM, the scalar access that brought it into the cache."""
        self.flipped = {}
        """By block of L0C, the instruction that last flipped its unit flag."""


class _Chip:
    """An event's `before` has a bit for each event that must end before it starts. Its `through`
    has one for each that has ended once it, and all before it on its pipe, have."""

    def __init__(self, program, target, blocks, arguments):
        self.target, self.auto_sync = target, program.auto_sync
        self.all_start = blocks <= target.parallel_blocks(program.kind)
        self.events, self.misuses, self.cores = [], [], []
        values, memory = place_arguments(arguments)
        units = program.kind.cores
        for block, (at, unit) in itertools.product(range(blocks), enumerate(units)):
            core = _Core(block, unit, units[:at].count(unit))
            core.code = issue_block(program, target, core, blocks, values, memory)
            self.cores.append(core)

    def run(self):
        while sum(self._advance(core) for core in self.cores):
            pass

    def _advance(self, core):
        """Fires whatever can fire, and issues while the scalar unit is free."""
        moves = 0
        while True:
            heads = {event.pipe: event for event in reversed(core.pending)}
            queued = collections.Counter(event.pipe for event in core.pending)
            stalled = Pipe.S in heads or max(queued.values(), default=0) > self.target.queue_depth
            if fired := next((event for event in heads.values() if self._fire(event)), None):
                core.pending.remove(fired)
            elif core.code and not stalled:
                if event := next(core.code, None):
                    self._issue(core, event)
                else:
                    core.code = None
            else:
                return moves
            moves += 1

    def _issue(self, core, event):
        assert len(self.events) < 100_000, "too long for the oracle; perhaps the kernel polls"
        event.core, event.bit, event.before = core, 1 << len(self.events), None
        event.previous = core.pipes[event.pipe][-1] if core.pipes[event.pipe] else None
        event.issuer = core.pipes[Pipe.S][-1] if core.pipes[Pipe.S] else None
        event.drained = [core.pipes[pipe][-1] for pipe in self._drains(core, event)]
        for drained in event.drained:
            core.undrained[drained.pipe].clear()
        self.events.append(event)
        core.pending.append(event)
        core.pipes[event.pipe].append(event)
        core.undrained[event.pipe] += event.accesses
        self._count(core, event)
        self._cache(core, event)

    def _drains(self, core, event):
        """The pipes that a barrier, or the vendor's compiler, makes the scalar unit wait for."""
        busy = [pipe for pipe in Pipe if pipe is not Pipe.S and core.pipes[pipe]]
        if _is(event, sync.Drain):
            return busy
        if not (event.whole and self.auto_sync and core.unit is Unit.AIV):
            return []
        if event.whole.writes and event.whole.memory[0] is Space.GM:
            return []
        return [pipe for pipe in busy if any(map(event.whole.conflicts, core.undrained[pipe]))]

    def _count(self, core, event):
        rule = event.operation.sync
        if isinstance(rule, sync.Flag):
            event.key = rule.source, rule.destination, rule.id
            event.turn = len(core.waits[event.key])
            (core.waits if rule.wait else core.sets)[event.key].append(event)
            if not rule.wait and len(core.sets[event.key]) > len(core.waits[event.key]) + 1:
                self.misuses.append(f"{rule} set twice")
            if rule.id in (6, 7) and not event.site.frames[0].library:
                self.misuses.append(f"{rule} is reserved")
        elif isinstance(rule, sync.Mutex):
            event.key = "mutex", rule.id
            locks, unlocks = core.sets[event.key], core.waits[event.key]
            event.unlock = unlocks[-1] if unlocks else None
            held = locks[-1].pipe if len(locks) > len(unlocks) else None
            if held != (None if rule.lock else event.pipe):
                self.misuses.append(f"mutex {rule.id} out of turn")
            (locks if rule.lock else unlocks).append(event)
        elif _is(event, sync.CrossCore, wait=True):
            event.key = "counter", rule.mode == 4, rule.id
            event.turn = len(core.waits[event.key])
            core.waits[event.key].append(event)

    def _cache(self, core, event):
        """A scalar store to GM is not over until a flush that covers it."""
        for access in event.accesses:
            if event.cached and access.memory[0] is Space.GM:
                event.loader = core.loaded.setdefault(access.low // LINE, event)
                if access.writes:
                    event.ends_with = None
                    core.dirty.append((access.low // LINE, event))
        if _is(event, sync.Flush):
            for line in list(core.loaded):
                if event.operation.sync.everything or line == event.address // LINE:
                    del core.loaded[line]
            for line, store in core.dirty:
                if event.operation.sync.everything or line == event.address // LINE:
                    store.ends_with = store.ends_with or event

    def _fire(self, event):
        awaited = self._awaited(event)
        if awaited is None or any(each.before is None for each in awaited):
            return False
        before = event.previous.before if event.previous else 0
        for each in [*awaited, *filter(None, [event.issuer])]:
            before |= each.through
        through = event.previous.through if event.previous else 0
        if _is(event, sync.Fence) or event.pipe is Pipe.S:
            before |= through
        if _is(event, sync.UnitFlag):
            before, through = self._pass_unit_flags(event, before, through)
        event.before, event.through = before, before | through | event.bit
        if _is(event, sync.CrossCore, wait=False):
            self._signal(event)
        elif _is(event, sync.CrossCore) and event.turn >= sync.CROSS_CORE_COUNTER_LIMIT:
            room = event.core.waits[event.key][event.turn - sync.CROSS_CORE_COUNTER_LIMIT]
            if not any(each.through & room.bit for each in awaited):
                self.misuses.append(f"{event.key} can overflow")
        return True

    def _awaited(self, event):
        """The events that it waits for, or None if it cannot pass yet for want of one."""
        core, rule = event.core, event.operation.sync
        if _is(event, sync.Flag, wait=True):
            return core.sets[event.key][event.turn : event.turn + 1] or None
        if _is(event, sync.Mutex, lock=True):
            return [event.unlock] if event.unlock and event.unlock.pipe != event.pipe else []
        if _is(event, sync.CrossCore, wait=True):
            signals = core.signals[event.key]
            in_turn = not event.turn or core.waits[event.key][event.turn - 1].before is not None
            return signals[event.turn] if in_turn and event.turn < len(signals) else None
        if isinstance(rule, sync.UnitFlag):
            full = (core.flipped.get(block) for block in event.unit_blocks)
            ready = all(bool(by and by.pipe is Pipe.M) == rule.needs_full for by in full)
            return [] if ready else None
        return event.drained

    def _pass_unit_flags(self, event, before, through):
        """It starts after those that it trails have started. An Mmad ends before a full drain."""
        flipped = event.core.flipped
        for source in {flipped[block] for block in event.unit_blocks if block in flipped}:
            before |= source.before
            if source.pipe is Pipe.M and source.unit_blocks <= event.unit_blocks:
                through |= source.through
        if event.operation.sync.flips:
            flipped.update(dict.fromkeys(event.unit_blocks, event))
        return before, through

    def _signal(self, event):
        core, rule = event.core, event.operation.sync
        key = "gather", rule.mode, rule.id
        core.sets[key].append(event)
        turn = len(core.sets[key]) - 1
        near = [each for each in self.cores if rule.mode == 0 or each.block == core.block]
        alike = [core] if rule.mode == 4 else [each for each in near if each.unit is core.unit]
        if any(len(each.sets[key]) <= turn for each in alike) or not (rule.mode or self.all_start):
            return
        sets = [each.sets[key][turn] for each in alike]
        for each in alike:
            each.waits[key].append(event)
        for receiver in alike if rule.mode < 2 else [c for c in near if c.unit is not core.unit]:
            if rule.mode != 4:
                receiver.signals["counter", False, rule.id].append(sets)
            elif core.unit is Unit.AIV:
                receiver.signals["counter", True, rule.id % 16 + 16 * core.side].append(sets)
            elif receiver.side == rule.id // 16:
                receiver.signals["counter", True, rule.id % 16].append(sets)

    def left_over(self):
        for core in self.cores:
            for key, sent in [*core.sets.items(), *core.signals.items()]:
                if len(sent) > len(core.waits[key]):
                    yield f"{key} left set"

    def races(self):
        by_memory = collections.defaultdict(list)
        for event in self.events:
            for access in event.accesses if event.before is not None else ():
                by_memory[access.memory].append((event, access))
        for memory, accesses in by_memory.items():
            space = memory[0]
            for (a, x), (b, y) in itertools.combinations(accesses, 2):
                if (x.writes or y.writes) and not self._ordered(a, b, space):
                    cached = space is Space.GM and (a.cached or b.cached)
                    if cached and x.writes and y.writes:
                        x, y = (x.line(LINE), y) if a.cached else (x, y.line(LINE))
                    if x.conflicts(y) and not (x.atomic and y.atomic):
                        yield Race(frozenset([a, b]), memory)

    def stale(self):
        fired = [event for event in self.events if event.before is not None]
        for use in (event for event in fired if event.loader not in (None, event)):
            (used,) = use.accesses
            used = used.line(LINE) if used.writes else used
            for write in fired:
                own = write.cached and write.core is use.core
                hits = any(each.writes and each.conflicts(used) for each in write.accesses)
                if hits and not own and precedes(write, use) and not precedes(write, use.loader):
                    yield write, use

    def _ordered(self, a, b, space):
        if a is b or space is Space.SPR:
            return True
        if a.core is b.core and a.pipe is b.pipe:
            vectors = self.auto_sync or self.target.arch == 3510
            if a.pipe in (Pipe.S, Pipe.M) or (a.pipe is Pipe.V and vectors):
                return True
        elif space is Space.L0C and _is(a, sync.UnitFlag) and _is(b, sync.UnitFlag):
            return True
        return precedes(a, b) or precedes(b, a)
