"""Turns what the clock found into the figures that an engineer asks for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.advice import advise
from ascdsl_backends.report.operations import (
    awaited_by,
    cores_running,
    critical_cycles,
    grouped,
    place_of,
    working_cores,
)
from ascdsl_backends.report.summary import Balance, BufferUse, LineTime, Roofline, Stall, Timing
from ascdsl_backends.report.trust import assess
from ascdsl_isa.instructions.definition.steps import Multiply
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
    groups = grouped(profile, profile.tallies["count"], lambda e: (place_of(e), e.operation.pipe))
    for (place, pipe), group in groups.items():
        cores = cores_running(profile, profile.entries[group[0]])
        tallies = profile.tallies[group]
        cycles = tallies["cycles"].sum() / cores, tallies["stalled"].sum() / cores
        times = [profile.microseconds(each) for each in (*cycles, critical[group].sum())]
        if any(times):
            yield LineTime(place, pipe.name, int(tallies["count"].sum()), *times)


def _stalls(profile: Profile) -> Iterator[Stall]:
    stalled = profile.tallies["critical_stalled"]
    groups = grouped(profile, stalled, lambda e: (awaited_by(e), e.operation.pipe, place_of(e)))
    for (flag, pipe, place), group in groups.items():
        yield Stall(flag, pipe.name, place, profile.microseconds(stalled[group].sum()))
