"""What to change. Each rule finds one cause on the critical path, and says what it costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.conflicts import bank_conflicts
from ascdsl_backends.report.formatting import counted, percent, size, us
from ascdsl_backends.report.operations import (
    DATA_ORDER,
    awaited_by,
    grouped,
    pipes_of,
    place_of,
    runs_per_block,
    working_cores,
    worst_places,
)
from ascdsl_backends.report.savings import (
    exposed_latency,
    hbm_us,
    memory_floor,
    occupancy,
    saving_us,
)
from ascdsl_backends.report.summary import Advice, BufferUse
from ascdsl_backends.report.vector_advice import vector_advice
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Unit

_WORTH_SAYING = 0.02
"""The share of the task time that a piece of advice must be able to save."""
_SERIAL_SHARE = 0.08
"""Even a full pipeline waits for a buffer now and then, but for less than this share."""
_SCALAR_SHARE = 0.15
"""Some issuing is always on the critical path. More than this share of it is worth a look."""
_SMALL_COPY, _LARGE_COPY = 4096, 16384
"""Bytes. The time of a small copy to or from GM is nearly all latency."""
_CORE_KINDS = {Unit.AIC: "cube core", Unit.AIV: "vector core"}


def advise(profile: Profile, memory: Sequence[BufferUse]) -> tuple[Advice, ...]:
    least = _WORTH_SAYING * profile.task_us
    of_copies = _short_bursts, _misaligned, _same_address, _l2_overflow
    rules = _overlap, *of_copies, _cores, _scalar, _start_up, vector_advice
    found = [advice for rule in rules for advice in rule(profile)]
    found += bank_conflicts(profile, memory, least)
    worthwhile = [advice for advice in found if advice.saving_us >= least]
    return tuple(sorted(worthwhile, key=lambda advice: -advice.saving_us))


def _share_of(profile: Profile, cause: str) -> NDArray:
    """Per entry, the share of its time that this field of the tallies accounts for."""
    tallies = profile.tallies
    return np.asarray(np.minimum(tallies[cause] / np.maximum(tallies["cycles"], 1), 1))


def _overlap(profile: Profile) -> Iterator[Advice]:
    tallies, busiest = profile.tallies, profile.busy.max()
    work = tallies["critical_cycles"] * (profile.costs["kind"] >= records.WORK)
    by_pipe = np.bincount(pipes_of(profile), work, len(Pipe))
    ranked = [Pipe(pipe) for pipe in np.argsort(-by_pipe).tolist()]
    ranked = [pipe for pipe in ranked if by_pipe[pipe] > _WORTH_SAYING * profile.cycles]
    if len(ranked) < 2:
        return
    busy, occupied = profile.busy.max(axis=0), occupancy(profile)
    stalls = _buffer_stalls(profile)
    if stalls.sum() > _SERIAL_SHARE * profile.cycles:
        blamed, remedy = stalls, _more_buffers(profile, stalls)
        hidden = (busy - occupied) / 2  # two instructions in flight share one latency
        needed = busy - hidden
        if profile.entries[stalls.argmax()].pipe is Pipe.MTE2:  # L1 is read meanwhile
            needed[Pipe.MTE2] += busy[Pipe.MTE1] * profile.target.rates.on_chip.l1_write_delay
        limit = needed[Pipe.S + 1 :].max() + _fetching(profile) + _least_core_time(profile)
        saving = min(profile.cycles - limit, stalls.sum() + hidden[ranked[0]])
    elif tallies["in_one_place"][work > 0].max() <= len(profile.cores) and _is_long(profile, work):
        blamed, remedy = work, "Cut each core's work into several tiles, with two buffers for each"
        # Of four tiles, three overlap, and the second pair pays the latency of a load again.
        saving = occupied[ranked[1:]].sum() * 3 / 4 - _miss_cycles(profile)
    else:
        return
    turns = ", ".join(f"{us(profile.microseconds(by_pipe[p]))} in {p.name}" for p in ranked)
    yield Advice(
        "overlap",
        f"Loads, compute and stores do not overlap: the critical path spends {turns}, and no pipe "
        f"works more than {percent(busiest, profile.cycles)} of the time. {remedy}.",
        profile.microseconds(min(saving, profile.cycles - memory_floor(profile))),
        worst_places(profile, blamed),
    )


def _buffer_stalls(profile: Profile) -> NDArray:
    """Per entry, how long it holds the critical path up until a buffer is free again."""
    tallies, runs = profile.tallies, runs_per_block(profile)
    stalls = np.array(tallies["critical_stalled"])
    # A pipe that needs two buffers spends most of its idle time at the wait that comes first.
    idle = np.bincount(pipes_of(profile), tallies["stalled"], len(Pipe))
    passes = tallies["critical_cycles"] / max(profile.target.rates.scalar.flag_cycles, 1)
    for index in np.flatnonzero(stalls).tolist():
        entry = profile.entries[index]
        if runs[index] <= 1 or not _looks_downstream(entry):  # a single wait ends the kernel
            stalls[index] = 0
        elif isinstance(entry.sync, sync.Flag) and entry.pipe is Pipe.V:
            each = idle[Pipe.V] / tallies["count"][index]
            stalls[index] = max(stalls[index], passes[index] * each)
    return stalls


def _looks_downstream(entry: Entry) -> bool:
    pipe = entry.pipe
    match entry.sync:
        case sync.Flag(source=source):
            return source is not Pipe.S and DATA_ORDER.index(source) > DATA_ORDER.index(pipe)
        case sync.Drain(ends_block=ends_block):
            return not ends_block
        case sync.Mutex():
            return pipe is Pipe.MTE2
        case _:
            return False


def _more_buffers(profile: Profile, stalls: NDArray) -> str:
    worst = profile.entries[int(stalls.argmax())]
    flag, pipe = awaited_by(worst), worst.pipe
    idle = stalls[grouped(profile, stalls, awaited_by)[flag]].sum()
    wait = f"{pipe.name} waits {us(profile.microseconds(idle))} for {flag}"
    if pipe is Pipe.S:
        return f"{wait}; replace that barrier with flags between the pipes, and use two buffers"
    return f"{wait}; give it one more buffer to fill, with smaller tiles if there is no room"


def _is_long(profile: Profile, work: NDArray) -> bool:
    """Whether there is enough work for tiles, each of which pays the copies' latency again."""
    return bool(work.sum() > 2 * _least_core_time(profile))


def _short_bursts(profile: Profile) -> Iterator[Advice]:
    shares = _share_of(profile, "short_burst_cycles")
    shares = np.maximum(shares, (shares + exposed_latency(profile)) * _spared_copies(profile))
    if not (places := worst_places(profile, shares * profile.tallies["critical_cycles"])):
        return
    worst = grouped(profile, shares, place_of)[places[0]]
    counts, bursts = profile.tallies["count"][worst], profile.tallies["bursts"][worst].sum()
    moved, copies = counts @ profile.costs["bytes"][worst], counts.sum()
    remedy = (
        f"Make the rows of a tile at least {records.LINE_BYTES} bytes long"
        if bursts > copies and moved < bursts * records.LINE_BYTES
        else f"Move more with each copy, {size(_LARGE_COPY)} if there is room"
    )
    yield Advice(
        "short bursts",
        f"Bursts are short: {counted(bursts, 'burst')} of {size(moved / bursts)}, in copies of "
        f"{size(moved / copies)}. Each copy has a fixed cost, and so has each "
        f"{records.LINE_BYTES}-byte line that a burst touches. {remedy}.",
        saving_us(profile, shares),
        places,
    )


def _spared_copies(profile: Profile) -> NDArray:
    """Per entry, the share of its runs that would go if the user's small copies were large."""
    moved = np.maximum(profile.costs["bytes"], 1)
    own = np.array([not entry.site.frames[0].library for entry in profile.entries])
    small = own & (profile.tallies["bursts"] > 0) & (moved <= _SMALL_COPY)
    growth = np.clip(runs_per_block(profile), 1, _LARGE_COPY / np.minimum(moved, _SMALL_COPY))
    return np.asarray(small * (1 - 1 / growth))


def _misaligned(profile: Profile) -> Iterator[Advice]:
    shares, tallies = _share_of(profile, "misaligned_cycles"), profile.tallies
    unit = profile.target.rates.copies.alignment_bytes
    yield Advice(
        "misaligned",
        f"Bursts are misaligned: {tallies['misaligned_bursts'].sum():,} of "
        f"{tallies['bursts'].sum():,} cross more {unit}-byte boundaries of GM than their length "
        f"needs. Start each tile and each row at a multiple of {unit} bytes.",
        saving_us(profile, shares),
        worst_places(profile, shares * tallies["critical_cycles"]),
    )


def _same_address(profile: Profile) -> Iterator[Advice]:
    shares, runs = _share_of(profile, "same_address_cycles"), runs_per_block(profile)
    for line in grouped(profile, runs, place_of).values():
        if runs[line].sum() <= 1:  # each core needs this one tile, so it has no other to start at
            shares[line] = 0
    lost = shares * profile.tallies["critical_cycles"]
    share = percent(lost.sum(), profile.tallies["critical_cycles"][lost > 0].sum())
    yield Advice(
        "same address",
        f"Cores copy the same lines of GM at the same moment, which costs {share} of those "
        "copies' time. Let each core start at a different tile, and wrap around.",
        saving_us(profile, shares),
        worst_places(profile, lost),
    )


def _l2_overflow(profile: Profile) -> Iterator[Advice]:
    tallies, rates = profile.tallies, profile.target.rates
    again = tallies["refetched_bytes"]
    moved = np.maximum(tallies["count"] * profile.costs["bytes"], 1)
    missed = tallies["l2_misses"] / np.maximum(tallies["l2_misses"] + tallies["l2_hits"], 1)
    latency = np.maximum(rates.l2.latency_cycles + missed * rates.hbm.latency_cycles, 1)
    slower = np.minimum(again / moved, missed) * rates.hbm.latency_cycles / latency
    waiting = exposed_latency(profile) + _share_of(profile, "short_burst_cycles")
    lost = tallies["critical_cycles"] * waiting * slower
    # HBM's time counts in so far as the launch has to queue for it.
    queueing = again.sum() / rates.hbm.read_tb_per_s / 1e6 * hbm_us(profile) / profile.task_us
    yield Advice(
        "L2 overflow",
        f"The working set of {size(profile.touched_bytes)} overflows the "
        f"{size(rates.l2.size_bytes)} of L2, so {size(again.sum())} is evicted and fetched from "
        "HBM again. Finish with one part of the data before starting on the next, and give what "
        "is used only once set_l2_cache_hint(CacheMode.CACHE_MODE_DISABLE).",
        float(max(profile.microseconds(lost.sum()), queueing)),
        worst_places(profile, again),
    )


def _cores(profile: Profile) -> Iterator[Advice]:
    """Speaks of the kind of core that has the busiest pipe."""
    unit = Unit(profile.cores["unit"][profile.busy.max(axis=1).argmax()])
    working, noun = working_cores(profile, unit), _CORE_KINDS[unit]
    if not len(working):
        return
    ends, floor = profile.ends[working], memory_floor(profile) + _least_core_time(profile)
    blocks = profile.target.parallel_blocks(profile.kind)
    available = blocks * profile.kind.cores.count(unit)
    even = max(ends.mean(), floor)
    if len(working) < available:
        dearer = profile.target.rates.launch.all_blocks_us - profile.launch_us
        spread = max(ends.sum() / available, floor)
        yield Advice(
            "idle cores",
            f"{available - len(working)} of {counted(available, noun)} are idle, while the rest "
            f"work for {us(profile.microseconds(ends.mean()))}. Launch {blocks} blocks, and "
            "divide the work so that each has a part.",
            profile.microseconds(even - spread) - dearer,
        )
    remedy = "Give each the same work, with smaller tiles if necessary"
    if profile.blocks > blocks:
        remedy = f"Launch {blocks} blocks, since only so many of the {profile.blocks} run at once"
    issued = profile.cores["serial"][working] + profile.cores["moved"][working].sum(axis=(1, 2))
    yield Advice(
        "imbalance",
        f"The {noun}s have different amounts of work: they finish between "
        f"{us(profile.microseconds(ends.min()))} and {us(profile.microseconds(ends.max()))}, and "
        f"the mean is {us(profile.microseconds(ends.mean()))}. {remedy}.",
        profile.microseconds(
            min(ends.max() - even, ends.max() * (1 - issued.mean() / issued.max()))
        ),
    )


def _least_core_time(profile: Profile) -> float:
    """A core that has anything to do waits for one load and one store."""
    return _miss_cycles(profile) + profile.target.rates.copies.store_latency_cycles


def _miss_cycles(profile: Profile) -> float:
    return profile.target.rates.l2.latency_cycles + profile.target.rates.hbm.latency_cycles


def _scalar(profile: Profile) -> Iterator[Advice]:
    tallies = profile.tallies
    on_scalar_unit = pipes_of(profile) == Pipe.S
    accesses = on_scalar_unit & (profile.costs["kind"] >= records.WORK)
    accessing = tallies["critical_cycles"] * accesses
    issuing = tallies["critical_issue"]
    issuing = issuing * (1 - _fetching(profile) / max(issuing.sum(), 1))
    lost = accessing + issuing
    if lost.sum() < _SCALAR_SHARE * profile.cycles:
        return
    in_library = np.array([entry.site.frames[0].library for entry in profile.entries])
    saving = lost.sum()
    if lost @ in_library > lost.sum() / 2:
        remedy = "Most of that is the fixed cost of library calls; give each call a larger tile"
        saving += (tallies["critical_cycles"] * exposed_latency(profile)) @ (in_library & ~accesses)
    elif accessing.sum() > issuing.sum() / 2:
        remedy = (
            f"{tallies['count'][accesses].sum():,} elements pass through it one by one; use copies "
            "and vector instructions for them"
        )
    else:
        remedy = (
            f"It issues {profile.cores['serial'].max():,} instructions on one core; issue fewer "
            "and larger ones, and make their parameters ConstExpr"
        )
    yield Advice(
        "scalar",
        f"The scalar unit takes {percent(lost.sum(), profile.cycles)} of the critical path. "
        f"{remedy}.",
        profile.microseconds(min(saving, profile.cycles - _other_limits(profile))),
        worst_places(profile, lost),
    )


def _other_limits(profile: Profile) -> float:
    return float(max(occupancy(profile)[Pipe.S + 1 :].max(), memory_floor(profile)))


def _fetching(profile: Profile) -> float:
    """The cycles of the critical path in which a scalar unit waits for its code."""
    return float(min(profile.cores["fetching"].max(), profile.tallies["critical_issue"].sum()))


def _start_up(profile: Profile) -> Iterator[Advice]:
    lost = _fetching(profile)
    if lost >= max(_SCALAR_SHARE * profile.cycles, _miss_cycles(profile)):
        yield Advice(
            "start-up",
            f"Fetching the scalar code for the first time takes {percent(lost, profile.cycles)} "
            "of the critical path. Make sizes and tilings ConstExpr, or compute them on the "
            "host, so that less code runs.",
            profile.microseconds(lost / 2),  # the arithmetic on indices stays
            worst_places(profile, profile.tallies["critical_issue"]),
        )
