"""What a launch does, and the limits that stop a runaway one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from ascdsl_isa.diagnostics import Kind, suggestion

_positive = [attrs.validators.instance_of(int), attrs.validators.gt(0)]


def _kinds(given: str | Iterable[str]) -> frozenset[str]:
    known = [kind.value for kind in Kind]
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if name not in known:
            remedy = suggestion(str(name), known) or f"; the kinds are {', '.join(known)}"
            raise ValueError(f"allow names {name!r}, which is not a kind of finding{remedy}")
    return frozenset(map(str, names))


L2_STATES = ("cold", "warm", "steady")


def _l2_state(_: object, __: object, state: object) -> None:
    if state not in L2_STATES:
        raise ValueError(f"l2 is {state!r}, but must be one of {', '.join(map(repr, L2_STATES))}")


@attrs.define(eq=False)
class Carried:
    """What each timed launch of a stream leaves for the next."""

    l2: Any = None


@attrs.frozen(kw_only=True)
class Settings:
    numerics: bool = True
    """Compute results. If false, the arguments are left as they are."""
    timing: bool = True
    check: bool = True
    strict: bool = False
    """Warnings fail the launch as errors do, unless their kind is allowed."""
    allow: frozenset[str] = attrs.field(default=frozenset(), converter=_kinds)
    """Findings of these kinds are warnings, wherever the launch can continue."""
    l2: str = attrs.field(default="cold", validator=_l2_state)
    """What L2 holds at the start: nothing (cold), the arguments (warm), or the dirty lines of
    earlier launches (steady)."""
    carried: Carried | None = None
    """Set by the stream that the launch runs on."""
    schedule: int | None = None
    """Seeds an arbitrary legal order of execution, in place of the one nearest program order."""
    threads: int | None = attrs.field(default=None, validator=attrs.validators.optional(_positive))
    """Host threads to use; by default, one per processor."""
    progress: Callable[[str, int], None] | None = None
    """Called now and then with the kernel's name and the instructions issued so far."""

    max_blocks: int = attrs.field(default=65_535, validator=_positive)
    max_instructions: int = attrs.field(default=50_000_000, validator=_positive)
    """Pipe instructions and flags in one launch."""
    max_steps: int = attrs.field(default=2_000_000_000, validator=_positive)
    """Scalar operations in one launch."""
    max_while_trips: int = attrs.field(default=1_000_000, validator=_positive)
    """Trips that issue an instruction, in the `while` loops that the cores are still inside."""
    max_operations: int = attrs.field(default=500_000, validator=_positive)
    """Instructions that differ in more than their addresses and data values."""


LIMITS = tuple(field for field in attrs.fields(Settings) if field.name.startswith("max_"))


def rules_of(settings: Settings) -> dict[str, Any]:
    """The settings that decide whether a checked launch passes, and its time."""
    limits = {field.name: getattr(settings, field.name) for field in LIMITS}
    return {**limits, "strict": settings.strict, "allow": sorted(settings.allow), "l2": settings.l2}


def processors() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
