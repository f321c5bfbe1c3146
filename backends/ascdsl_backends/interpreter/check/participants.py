"""Who takes part in a cross-core flag."""

from __future__ import annotations

from ascdsl_backends.interpreter.stream.batch import Launch
from ascdsl_isa.instructions.definition.sync import CROSS_CORE_IDS, CrossCore
from ascdsl_isa.machine.core import Unit


def senders(launch: Launch, core: int, rule: CrossCore) -> list[int]:
    """The cores that must all make the set that `core` makes, before anyone counts it."""
    if rule.mode == 4:
        return [core]
    return _cores(launch, _unit(launch, core), None if rule.mode == 0 else core)


def receivers(launch: Launch, core: int, rule: CrossCore) -> list[tuple[int, CrossCore]]:
    """The cores that count this set, each with the wait that consumes it."""
    unit = _unit(launch, core)
    number = rule.id
    if rule.mode in (0, 1):
        cores = senders(launch, core, rule) if rule.mode == 0 or unit is Unit.AIV else []
    else:
        cores = _cores(launch, Unit.AIV if unit is Unit.AIC else Unit.AIC, core)
    if rule.mode == 4:
        side, number = divmod(rule.id, CROSS_CORE_IDS)
        if unit is Unit.AIC:
            cores = cores[side : side + 1]
        else:
            number += CROSS_CORE_IDS * launch.cores[core].sub_block
    return [(each, CrossCore(rule.mode, number, wait=True)) for each in cores]


def _unit(launch: Launch, core: int) -> Unit:
    return Unit(launch.cores[core].unit)


def _cores(launch: Launch, unit: Unit, beside: int | None) -> list[int]:
    """All cores of one kind, or those in the group of the core `beside`."""
    kinds = launch.kind.cores
    first = 0 if beside is None else beside - beside % len(kinds)
    end = len(launch.cores) if beside is None else first + len(kinds)
    return [core for core in range(first, end) if kinds[core % len(kinds)] is unit]
