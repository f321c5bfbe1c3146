"""How far to trust a launch's modelled time. See docs/reference/timing.md for the errors."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import numpy as np

from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.interpreter.timing.vector_rates import port_cycles, rate_of
from ascdsl_backends.report.operations import high_level_call, pipes_of, worst_places
from ascdsl_backends.report.summary import Trust, Unmeasured
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.steps import Multiply, NDArray, VectorWork
from ascdsl_isa.machine.core import Pipe, Space

SHORT_US = 100
ERRORS = {
    "short": 0.15,
    "cube and vector": 0.10,
    "vector-bound": 0.07,
    "memory-bound": 0.08,
    "cube-bound": 0.03,
}
"""By kind of kernel, rounded up from the errors on the measured rows."""
UNMEASURED_ERROR = 0.5
"""Assumed, for a rate that no measured kernel uses."""

_ON_BOTH = {
    "simple",
    "exp",
    "div",
    "bits16",
    "GM_UB",
    "UB_GM",
    "GM_L1",
    "L0C_GM",
    "L1_L0A",
    "L1_L0B",
}
_MEASURED = {
    2201: _ON_BOTH | {"copy", "cast", "cast_integer", "bits8", "UB_UB"},
    3510: _ON_BOTH
    | {"reduce_repeat", "shuffle", "div_64", "load", "store", "store_strided", "mask", "barrier"}
    | {"div_pair_64", "bits4", "L1_L0A_MX", "L1_L0B_MX", "L0C_UB"},
}
"""The rates that take a fair part of the time of some measured kernel."""
_BOUND_SHARE = 0.7


def assess(profile: Profile) -> Trust:
    critical = profile.tallies["critical_cycles"]
    by_name: dict[str, NDArray] = collections.defaultdict(lambda: np.zeros(len(critical)))
    for index in np.flatnonzero(critical).tolist():
        for name, share in _unmeasured(profile, index):
            by_name[name][index] += share * critical[index]
    parts = [
        Unmeasured(name, profile.microseconds(cycles.sum()), worst_places(profile, cycles))
        for name, cycles in by_name.items()
    ]
    parts.sort(key=lambda part: -part.critical_us)
    share = sum(part.critical_us for part in parts) / (profile.microseconds(profile.cycles) or 1)
    kind = _kind(profile)
    return Trust(kind, (1 - share) * ERRORS[kind] + share * UNMEASURED_ERROR, share, tuple(parts))


def _kind(profile: Profile) -> str:
    on_path = np.bincount(pipes_of(profile), profile.tallies["critical_cycles"], len(Pipe))
    busy = profile.busy.max(axis=0) / max(profile.cycles, 1)
    if profile.task_us < SHORT_US:
        return "short"
    if busy[Pipe.M] and busy[Pipe.V]:
        return "cube and vector"
    if busy[Pipe.M] > _BOUND_SHARE:
        return "cube-bound"
    return "vector-bound" if on_path[Pipe.V] > on_path.sum() / 2 else "memory-bound"


def _unmeasured(profile: Profile, index: int) -> Iterator[tuple[str, float]]:
    """What an entry's time rests on without a measurement, each with its share of that time."""
    entry, cost = profile.entries[index], profile.costs[index]
    mnemonic = entry.mnemonic.partition(".")[0]
    if isinstance(entry.sync, sync.CrossCore):
        yield "cross-core flags", 1
    elif call := high_level_call(entry):
        yield call, 1  # a chip runs the vendor's instructions for it, not ours
    elif cost.atomic:
        yield "atomic stores", 1
    elif cost.kind == records.GM_ACCESS:
        yield "scalar access to GM", 1
    elif cost.kind >= records.WORK and entry.pipe is not Pipe.S:
        rates = _rates_used(profile, index)
        for rate in sorted(rates.keys() - _MEASURED[profile.target.arch]):
            name = rate if mnemonic in (rate, "vf_call") else mnemonic
            yield name, rates[rate] / rates.total()


def _rates_used(profile: Profile, index: int) -> collections.Counter[str]:
    """The keys of the target's tables that an entry's time comes from, with their weights."""
    operation, cost = profile.entries[index].operation, profile.costs[index]
    vector = profile.target.rates.vector
    used: collections.Counter[str] = collections.Counter()
    for work in operation.instruction.vector_work(profile.target):
        if isinstance(work, VectorWork):
            used[rate_of(work, vector)] += math.ceil(work.repeats * port_cycles(work, vector))
            continue
        for op, count in zip(work.ops, work.counts(), strict=True):
            if op and op.bits:
                used[rate_of(op, vector)] += math.ceil(count * port_cycles(op, vector))
    used.update(f"bits{s.a.dtype.bits}" for s in operation.steps if isinstance(s, Multiply))
    if _is_convolution(operation.instruction):
        used["convolution"] = 1
    elif not used:
        used[f"{Space(cost.source).name}_{Space(cost.destination).name}"] = 1
    return +used


def _is_convolution(instruction: object) -> bool:
    """The measured matmuls use a 3D load too, but with a filter of 1 x 1."""
    return getattr(instruction, "filter_w", 1) * getattr(instruction, "filter_h", 1) > 1
