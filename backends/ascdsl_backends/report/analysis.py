"""Turns what the clock found into the figures that an engineer asks for."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.advice import advise
from ascdsl_backends.report.operations import (
    awaited_by,
    callers_of,
    critical_cycles,
    grouped,
    place_of,
    working_cores,
)
from ascdsl_backends.report.summary import (
    Balance,
    BufferUse,
    LineTime,
    LineUse,
    Roofline,
    Stall,
    Timing,
)
from ascdsl_backends.report.trust import assess
from ascdsl_isa.instructions.definition.steps import Multiply, NDArray
from ascdsl_isa.machine.core import Space, Unit
from ascdsl_isa.machine.rates import Rates

_BYTES_PER_US_IN_A_TB_PER_S = 1e6
_MACS_PER_K = 16 * 16


def analyse(profile: Profile, memory: Sequence[BufferUse]) -> Timing:
    hits, misses = (int(profile.cores[name].sum()) for name in ("l2_read_hits", "l2_read_misses"))
    return Timing(
        launch_us=profile.launch_us,
        critical_us=profile.microseconds(profile.cycles),
        roofline=_roofline(profile),
        l2_hit_rate=hits / (hits + misses) if hits + misses else None,
        working_set_bytes=profile.touched_bytes,
        refetched_bytes=int(profile.tallies["refetched_bytes"].sum()),
        balance=tuple(_balance(profile, unit) for unit in Unit if unit in profile.kind.cores),
        lines=tuple(sorted(_lines(profile), key=lambda line: (-line.critical_us, -line.busy_us))),
        stalls=tuple(sorted(_stalls(profile), key=lambda stall: -stall.stalled_us)),
        advice=advise(profile, memory),
        l2=profile.l2,
        trust=assess(profile),
        fixpipe_waiting_us=_fixpipe_waiting_us(profile),
    )


def _roofline(profile: Profile) -> Roofline:
    """As the vendor reckons it: a byte's first load comes from HBM, and any later one from L2."""
    rates, counts = profile.target.rates, profile.tallies["count"]
    cube_cycles = sum(
        counts[index] * step.m * step.n * step.k / (_MACS_PER_K * _k_per_cycle(step, rates))
        for index in np.flatnonzero(counts * profile.costs["macs"])
        for step in profile.entries[index].operation.products
    )
    cube_cores, vector_cores = (
        max(int(np.count_nonzero(profile.cores["unit"] == unit)), 1)
        for unit in (Unit.AIC, Unit.AIV)
    )
    loaded = int(profile.cores["moved"][:, Space.GM].sum())
    fetched = profile.cores["hbm_read_bytes"].sum() - profile.tallies["refetched_bytes"].sum()
    first = min(int(fetched), loaded)  # HBM delivers whole lines
    return Roofline(
        macs=int(profile.cores["macs"].sum()),
        cube_us=profile.microseconds(cube_cycles / cube_cores),
        hbm_bytes=first,
        hbm_us=first / rates.hbm.peak_tb_per_s / _BYTES_PER_US_IN_A_TB_PER_S,
        l2_bytes=loaded - first,
        l2_us=(loaded - first) / rates.l2.peak_tb_per_s / _BYTES_PER_US_IN_A_TB_PER_S,
        vector_us=profile.microseconds(counts @ profile.costs["peak_cycles"] / vector_cores),
    )


def _k_per_cycle(step: Multiply, rates: Rates) -> float:
    hf32 = step.a.dtype.bits == 32 and step.mantissa_bits < np.finfo(np.float32).nmant
    return rates.cube.k_per_cycle["hf32" if hf32 else f"bits{step.a.dtype.bits}"]


def _balance(profile: Profile, unit: Unit) -> Balance:
    ends = profile.ends[profile.cores["unit"] == unit]
    return Balance(
        unit.name.lower(),
        len(working_cores(profile, unit)),
        profile.target.cores(unit),
        *map(profile.microseconds, (ends.min(), ends.mean(), ends.max())),
    )


def _lines(profile: Profile) -> Iterator[LineTime]:
    critical = critical_cycles(profile)
    groups = grouped(profile, profile.tallies["count"], lambda e: (place_of(e), e.pipe))
    for (place, pipe), group in groups.items():
        tallies = _by_core(profile, group)
        times = *_mean_times(profile, tallies), profile.microseconds(critical[group].sum())
        if any(times):
            uses = sorted(_uses(profile, group), key=lambda use: (use.unit, use.callers))
            yield LineTime(place, pipe.name, int(tallies["count"].sum()), *times, tuple(uses))


def _uses(profile: Profile, group: list[int]) -> Iterator[LineUse]:
    by_callers = collections.defaultdict(list)
    for index in group:
        by_callers[callers_of(profile.entries[index])].append(index)
    for callers, entries in by_callers.items():
        by_core = _by_core(profile, entries)
        for unit in Unit:
            tallies = by_core[:, profile.cores["unit"] == unit]
            if count := int(tallies["count"].sum()):
                times = _mean_times(profile, tallies)
                yield LineUse(callers, unit.name.lower(), _cores_in(tallies), count, *times)


def _by_core(profile: Profile, entries: list[int]) -> NDArray:
    return np.asarray(profile.line_tallies[np.unique(profile.costs["line"][entries])])


def _cores_in(tallies: NDArray) -> int:
    return int(np.count_nonzero(tallies["count"].sum(axis=0)))


def _mean_times(profile: Profile, tallies: NDArray) -> tuple[float, float]:
    """Of work and of waiting, over the cores that ran any of these."""
    working, waiting = (tallies[name].sum() / _cores_in(tallies) for name in ("working", "waiting"))
    return profile.microseconds(working), profile.microseconds(waiting)


def _fixpipe_waiting_us(profile: Profile) -> float:
    if Unit.AIC not in profile.kind.cores:
        return 0.0
    (cycles,) = profile.as_profiled(Unit.AIC, profile.cores["fixpipe_waiting"][:, None])
    return profile.microseconds(cycles)


def _stalls(profile: Profile) -> Iterator[Stall]:
    stalled = profile.tallies["critical_stalled"]
    groups = grouped(profile, stalled, lambda e: (awaited_by(e), e.pipe, place_of(e)))
    for (flag, pipe, place), group in groups.items():
        yield Stall(flag, pipe.name, place, profile.microseconds(stalled[group].sum()))
