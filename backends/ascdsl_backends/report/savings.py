"""What removing a cost from the critical path gains, given all that the launch must still do."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.operations import pipes_of
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Space

_HIDDEN_WHEN_HURRIED = 1 / 3
"""Of a copy's latency. Copies with time to spare overlap more once they are the limit."""


def hbm_us(profile: Profile) -> float:
    hbm, cores = profile.target.rates.hbm, profile.cores
    reading = cores["hbm_read_bytes"].sum() / hbm.read_tb_per_s
    return float(reading + cores["hbm_write_bytes"].sum() / hbm.write_tb_per_s) / 1e6


def memory_floor(profile: Profile) -> float:
    """The cycles that HBM or L2 needs for this traffic, however well it is spread out."""
    cores, moved = profile.cores, profile.cores["moved"]
    filled = cores["hbm_read_bytes"].sum() + cores["hbm_write_bytes"].sum()
    served = moved[:, Space.GM].sum() + moved[:, :, Space.GM].sum()
    l2_us = float(served + filled) / profile.target.rates.l2.tb_per_s / 1e6
    return max(hbm_us(profile), l2_us) * profile.target.clock_mhz


def exposed_latency(profile: Profile) -> NDArray:
    """Per entry, the share of its time that is not its own work on its pipe."""
    tallies = profile.tallies
    own = tallies["count"] * profile.costs["cycles"]
    own = own + tallies["short_burst_cycles"] + tallies["misaligned_cycles"]
    return np.asarray(np.maximum(tallies["cycles"] - own, 0) / np.maximum(tallies["cycles"], 1))


def occupancy(profile: Profile) -> NDArray:
    """Per pipe of the busiest core, its time if back-to-back instructions hid every latency."""
    return _busy_without(profile, exposed_latency(profile))


def _busy_without(profile: Profile, shares: NDArray) -> NDArray:
    cycles, pipes = profile.tallies["cycles"], pipes_of(profile)
    whole, spared = (np.bincount(pipes, each, len(Pipe)) for each in (cycles, cycles * shares))
    return np.asarray(profile.busy.max(axis=0) * (1 - spared / np.maximum(whole, 1)))


def saving_us(profile: Profile, shares: NDArray) -> float:
    """The gain if each entry took less time on its pipe, by its element of `shares`.

    The critical path shrinks only until another pipe, or the memory, becomes the limit.
    """
    tallies, pipes = profile.tallies, pipes_of(profile)
    on_path = np.bincount(pipes, tallies["critical_cycles"], len(Pipe))
    before = profile.busy.max(axis=0)
    has_slack = (on_path < before / 4) & (before < 0.9 * profile.cycles)
    unhurried = (tallies["bursts"] > 0) & has_slack[pipes]
    hidden = exposed_latency(profile) * unhurried * _HIDDEN_WHEN_HURRIED
    busy = _busy_without(profile, np.maximum(shares, hidden))
    limit = max(busy[Pipe.S + 1 :].max(), memory_floor(profile))
    gain = min(shares @ tallies["critical_cycles"], profile.cycles - limit)
    return profile.microseconds(gain)
