"""All that a report says about a launch, as plain data. Times are in microseconds.

The field names are the keys of the JSON form.
"""

from __future__ import annotations

from typing import TypedDict

import attrs

from ascdsl_isa.diagnostics import Diagnostic


class Row(TypedDict):
    """The profiler's figures for one kind of core. With timing off, every time is None."""

    unit: str
    cores: int
    task_us: float | None
    core_us: float | None
    mac_us: float | None
    vec_us: float | None
    scalar_us: float | None
    mte1_us: float | None
    mte2_us: float | None
    mte3_us: float | None
    fixpipe_us: float | None


@attrs.frozen
class Chip:
    name: str
    clock_mhz: float


@attrs.frozen(order=True)
class Place:
    """A line of source."""

    file: str
    line: int
    text: str


@attrs.frozen
class Placed:
    """A tensor's bytes in an on-chip buffer."""

    name: str
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


@attrs.frozen
class BufferUse:
    name: str
    size: int
    used: int
    """Bytes that belong to at least one tensor."""
    tensors: tuple[Placed, ...]


@attrs.frozen
class Roofline:
    """What the launch's work would take at the published peak rates."""

    macs: int
    cube_us: float
    hbm_bytes: int
    """What is loaded for the first time, or past L2."""
    hbm_us: float
    l2_bytes: int
    """What is loaded again."""
    l2_us: float
    vector_us: float = 0.0
    """If no instruction waited for another, and no banks conflicted."""

    @property
    def loads_us(self) -> float:
        return self.hbm_us + self.l2_us


@attrs.frozen
class Balance:
    """When the cores of one kind finish."""

    unit: str
    working: int
    available: int
    fastest_us: float
    mean_us: float
    slowest_us: float


@attrs.frozen
class LineUse:
    """The part of a line's time that belongs to one chain of calls and one kind of core."""

    callers: tuple[Place, ...]
    """The innermost comes first."""
    unit: str
    cores: int
    """How many ran it."""
    count: int
    busy_us: float
    """The mean over those cores, as is `stalled_us`."""
    stalled_us: float


@attrs.frozen
class LineTime:
    """What one source line's instructions on one pipe add up to."""

    place: Place
    pipe: str
    count: int
    """Over all cores."""
    busy_us: float
    """The mean over the cores that ran it, as is `stalled_us`."""
    stalled_us: float
    critical_us: float
    uses: tuple[LineUse, ...] = ()
    """A report from an earlier release has none."""


@attrs.frozen
class Stall:
    """A wait that the critical path passes through, and how long its pipe stood idle there."""

    flag: str
    pipe: str
    place: Place
    stalled_us: float


@attrs.frozen
class Advice:
    topic: str
    message: str
    saving_us: float
    """An estimate of what following it takes off the task time."""
    places: tuple[Place, ...] = ()


@attrs.frozen
class Unmeasured:
    """A part of the critical path whose rate no measurement on a chip supports."""

    name: str
    critical_us: float
    places: tuple[Place, ...]


@attrs.frozen
class Trust:
    kind: str
    """The kind of kernel, such as "memory-bound"."""
    error: float
    """The fraction by which the task time is likely to be off, the unmeasured parts included."""
    unmeasured_share: float
    """Of the critical path."""
    unmeasured: tuple[Unmeasured, ...]


@attrs.frozen
class Timing:
    launch_us: float
    critical_us: float
    """The length of the critical path, which the lines' `critical_us` add up to."""
    roofline: Roofline
    l2_hit_rate: float | None
    """Of the loads' requests, if there were any."""
    working_set_bytes: int
    refetched_bytes: int
    """What L2 had held and evicted."""
    balance: tuple[Balance, ...]
    lines: tuple[LineTime, ...]
    """The most critical come first, as they do in `stalls` and `advice`."""
    stalls: tuple[Stall, ...]
    advice: tuple[Advice, ...]
    l2: str = "cold"
    """The option of that name."""
    trust: Trust | None = None
    """A report from an earlier release has none."""
    fixpipe_waiting_us: float = 0.0
    """The part of `fixpipe_us` in which Fixpipe waits, as it does for a unit flag."""


@attrs.frozen
class Summary:
    kernel: str
    target: str
    clock_mhz: float
    blocks: int
    task_us: float | None
    rows: tuple[Row, ...] = attrs.field(validator=attrs.validators.min_len(1))
    warnings: tuple[Diagnostic, ...]
    memory: tuple[BufferUse, ...]
    timing: Timing | None
