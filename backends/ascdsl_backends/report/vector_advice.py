"""Advice for kernels that the vector unit bounds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.interpreter.timing.vector_rates import port_cycles
from ascdsl_backends.interpreter.timing.vector_unit import vector_cost
from ascdsl_backends.report.formatting import percent
from ascdsl_backends.report.operations import high_level_call, runs_per_block, worst_places
from ascdsl_backends.report.savings import exposed_latency, saving_us
from ascdsl_backends.report.summary import Advice
from ascdsl_isa.instructions.definition.steps import NDArray, VectorWork
from ascdsl_isa.instructions.vector.elementwise import Elementwise
from ascdsl_isa.instructions.vector.forms import Lanewise
from ascdsl_isa.instructions.vector.reductions import TotalExtreme, TotalSum

_FOLD_CYCLES = 2
"""Of an add or max of two parts of one tensor, per repeat. They usually share their banks."""
_FUSED_CYCLES = 0.85
"""Of one operation on one register, in the measured gelu loops."""
_SHORTEST_CHAIN = 3
_GROWTH = 8
"""How much larger the pieces of a high-level call are taken to become."""


def vector_advice(profile: Profile) -> Iterator[Advice]:
    for rule in (_reductions, _lane_use, _chains, _small_pieces):
        yield from rule(profile)


def _shares(profile: Profile, remaining: Callable[[Lanewise], float | None]) -> NDArray:
    """Per entry, the share of its time that goes if each run of it takes `remaining` cycles."""
    tallies, shares = profile.tallies, np.zeros(len(profile.entries))
    for index in np.flatnonzero(tallies["cycles"] * profile.costs["vector_elements"]):
        entry = profile.entries[index]
        if entry.site.frames[0].library:
            continue  # the user cannot rewrite a library's instructions
        instruction = entry.operation.instruction
        if isinstance(instruction, Lanewise) and (cycles := remaining(instruction)):
            shares[index] = 1 - cycles * tallies["count"][index] / tallies["cycles"][index]
    return np.maximum(shares, 0)


def _first_work(profile: Profile, instruction: Lanewise) -> VectorWork:
    work = next(iter(instruction.vector_work(profile.target)))
    assert isinstance(work, VectorWork)
    return work


def _advice(profile: Profile, topic: str, shares: NDArray, message: str) -> Advice:
    critical = profile.tallies["critical_cycles"]
    part = percent(critical[shares > 0].sum(), profile.cycles)
    places = worst_places(profile, shares * critical)
    return Advice(topic, message.format(part=part), saving_us(profile, shares), places)


def _reductions(profile: Profile) -> Iterator[Advice]:
    vector = profile.target.rates.vector
    start = vector.startup_cycles + vector.issue_cycles

    def folded(instruction: Lanewise) -> float | None:
        if not isinstance(instruction, TotalSum | TotalExtreme):
            return None
        if getattr(instruction, "cal_index", False):
            return None
        work = _first_work(profile, instruction)
        halvings = math.ceil(math.log2(work.repeats))
        return (
            _FOLD_CYCLES * (work.repeats - 1) + start * (halvings + 1) + port_cycles(work, vector)
        )

    yield _advice(
        profile,
        "reductions",
        _shares(profile, folded),
        "Reductions of whole tensors take {part} of the critical path. They need "
        f"{vector.repeat_cycles_32['reduce_repeat']:g} cycles for each 256 bytes, and add, max and "
        "min need 1 or 2. Combine the two halves of the tensor with one of those until 256 bytes "
        "are left, and reduce only that.",
    )


def _lane_use(profile: Profile) -> Iterator[Advice]:
    vector = profile.target.rates.vector

    def packed(instruction: Lanewise) -> float | None:
        lanes = instruction.lanes
        used = lanes.count / (lanes.repeats * lanes.width)
        if not isinstance(instruction, Elementwise) or used > 0.5:
            return None
        cost = vector_cost(_first_work(profile, instruction), profile.target)
        return used * cost.cycles + (vector.startup_cycles if lanes.repeats > 1 else 0)

    yield _advice(
        profile,
        "lane use",
        _shares(profile, packed),
        "Vector instructions that use half of their lanes or fewer take {part} of the critical "
        "path. A repeat takes the same time however few of its 256 bytes it uses. Store the rows "
        "without gaps, and give one instruction many of them.",
    )


def _chains(profile: Profile) -> Iterator[Advice]:
    def fused(instruction: Lanewise) -> float | None:
        cycles = _FUSED_CYCLES * instruction.lanes.repeats
        return cycles if isinstance(instruction, Elementwise) else None

    if profile.target.arch != 3510:
        return
    shares = _shares(profile, fused)
    critical = shares * profile.tallies["critical_cycles"]
    if (
        len({profile.entries[index].origin for index in np.flatnonzero(critical)})
        >= _SHORTEST_CHAIN
    ):
        yield _advice(
            profile,
            "vector function",
            shares,
            "Elementwise instructions take {part} of the critical path, and each of them loads "
            "from UB and stores to it. Put each chain of them in one vector function "
            "(asc.reg.vf_call), which keeps the values in registers.",
        )


def _small_pieces(profile: Profile) -> Iterator[Advice]:
    latency = exposed_latency(profile)
    shares = latency * (1 - 1 / _GROWTH) * (latency > 1 / 3) * (runs_per_block(profile) >= _GROWTH)
    for index in np.flatnonzero(shares).tolist():
        shares[index] *= high_level_call(profile.entries[index]) is not None
    yield _advice(
        profile,
        "small pieces",
        shares,
        "High-level calls that work in small pieces take {part} of the critical path, and each "
        "piece has a fixed cost. Give each call more elements, and a larger temp_buffer. Without a "
        "temp_buffer or a TPipe, a call takes only a few KiB at the top of UB.",
    )
