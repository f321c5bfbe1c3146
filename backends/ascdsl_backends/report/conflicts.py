"""Which tensors conflict in UB's banks, and the padding that parts them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from ascdsl_backends.interpreter.stream.records import Shifts
from ascdsl_backends.interpreter.timing.banks import bank_cycles
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.interpreter.timing.vector_unit import vector_cost
from ascdsl_backends.report.formatting import percent
from ascdsl_backends.report.operations import high_level_call, worst_places
from ascdsl_backends.report.summary import Advice, BufferUse
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import RegisterCode, VectorWork
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.rates import BankRates

_OPERATIONS_TRIED = 12
_REPEATS_TRIED = 32


def bank_conflicts(
    profile: Profile, memory: Sequence[BufferUse], least_us: float
) -> Iterator[Advice]:
    costs, critical = profile.costs, profile.tallies["critical_cycles"]
    lost = critical * costs["bank_cycles"] / np.maximum(costs["cycles"] + costs["latency"], 1)
    for index in np.flatnonzero(lost).tolist():
        if high_level_call(profile.entries[index]):  # the user cannot move its intermediate results
            lost[index] = 0
    if profile.microseconds(lost.sum()) < least_us:
        return
    work = max(
        _work_of(profile, int(lost.argmax())),
        key=lambda each: vector_cost(each, profile.target).bank_cycles,
    )
    culprits = _culprits(profile.target.rates.banks, work)
    share = percent(lost.sum(), critical[lost > 0].sum())
    cost = f"in UB's banks, which takes {share} of those instructions' time"
    if len(culprits) == 1:
        saving, stride = lost.sum(), culprits[0].axes[-1][1] // BLOCK_BYTES
        message = (
            f"{_name(culprits[0])} conflicts with itself {cost}. Blocks that are {stride} apart "
            "fall into the same bank group; pad its rows so that the block stride is odd."
        )
    else:
        top = max((t.end for each in memory if each.name == "UB" for t in each.tensors), default=0)
        saving, remedy = _best_gap(profile, top, *sorted(culprits, key=lambda each: each.start))
        names = dict.fromkeys(map(_name, culprits))
        subject = " and ".join(names) if len(names) > 1 else f"Two parts of {_name(culprits[0])}"
        message = f"{subject} conflict {cost}. {remedy}."
    places = worst_places(profile, lost)
    yield Advice("bank conflicts", message, profile.microseconds(saving), places)


def _name(region: Region) -> str:
    return region.tensor.name if region.tensor else f"the data at byte {region.start}"


def _base(region: Region) -> int:
    return region.tensor.base if region.tensor else region.start


def _work_of(profile: Profile, index: int) -> list[VectorWork | RegisterCode]:
    """An entry's work, in the place where it conflicted most."""
    shifts = profile.tallies[index].worst_shifts

    def shifted(regions: Sequence[Region]) -> tuple[Region, ...]:
        return tuple(_shifted(region, shifts) for region in regions)

    return [
        attrs.evolve(work, reads=shifted(work.reads), writes=shifted(work.writes))
        if isinstance(work, VectorWork)
        else work
        for work in profile.entries[index].operation.instruction.vector_work(profile.target)
    ]


def _shifted(region: Region, shifts: Shifts) -> Region:
    if not (tensor := region.tensor):
        return region
    by, base_by = int(shifts.address[tensor.relocation]), int(shifts.base[tensor.relocation])
    tensor = attrs.evolve(tensor, address=tensor.address + by, base=tensor.base + base_by)
    return attrs.evolve(region, start=region.start + by, tensor=tensor)


def _culprits(banks: BankRates, work: VectorWork | RegisterCode) -> tuple[Region, ...]:
    """The operand that is slow by itself, or else the pair that is slowest together."""
    if isinstance(work, RegisterCode):
        operands, repeats = [(op.blocks, False) for op in work.ops if op and op.blocks], 1
    else:
        operands = [(each, False) for each in work.reads] + [(each, True) for each in work.writes]
        repeats = min(work.repeats, _REPEATS_TRIED)

    def cycles(chosen: Sequence[tuple[Region, bool]]) -> float:
        reads, writes = ([r for r, written in chosen if written == side] for side in (False, True))
        return bank_cycles(banks, repeats, reads, writes) / repeats

    worst = max(itertools.combinations(operands, 1), key=cycles)
    if cycles(worst) <= 1 and len(operands) > 1:
        return tuple(region for region, _ in max(itertools.combinations(operands, 2), key=cycles))
    return (worst[0][0],)


def _best_gap(profile: Profile, top: int, first: Region, later: Region) -> tuple[float, str]:
    """Tries gaps before the later operand. A gap moves everything behind it as well."""
    apart = _base(later) > _base(first)
    address = _base(later) if apart else later.start
    what = _name(later) if apart else "the second"
    banks = profile.target.rates.banks
    half_turn, to_next_bank = banks.groups * BLOCK_BYTES // 2, -address % banks.bank_bytes
    room = profile.target.usable(Space.UB, profile.kind) - top
    gaps = [gap for gap in (half_turn, to_next_bank, to_next_bank + half_turn) if 0 < gap <= room]
    gain = _gain_of_gap(profile, address)
    gap = max(gaps or [half_turn], key=gain)
    start = "Leave" if gaps else "Make room in UB, and leave"
    return gain(gap), f"{start} {gap} bytes free before {what}, which is at byte {address}"


def _gain_of_gap(profile: Profile, address: int) -> Callable[[int], float]:
    """The cycles of the critical path that a gap at this address saves, by its size."""
    costs, target = profile.costs, profile.target
    critical = profile.tallies["critical_cycles"] * (costs["vector_elements"] > 0)
    heaviest = [i for i in np.argsort(-critical)[:_OPERATIONS_TRIED].tolist() if critical[i]]
    runs = critical / np.maximum(costs["cycles"] + costs["latency"], 1)
    works = [
        (runs[index], work)
        for index in heaviest
        for work in _work_of(profile, index)
        if isinstance(work, VectorWork)
    ]

    def moved(regions: Sequence[Region], gap: int) -> tuple[Region, ...]:
        return tuple(attrs.evolve(r, start=r.start + gap * (r.start >= address)) for r in regions)

    def gain(gap: int) -> float:
        total = 0.0
        for count, work in works:
            after = attrs.evolve(work, reads=moved(work.reads, gap), writes=moved(work.writes, gap))
            total += count * (vector_cost(work, target).cycles - vector_cost(after, target).cycles)
        return float(total * critical.sum() / critical[heaviest].sum()) if total else 0.0

    return gain
