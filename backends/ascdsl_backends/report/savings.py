"""What removing a cost from the critical path gains, given all that the launch must still do."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.operations import pipes_of
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Space


def hbm_us(profile: Profile, spared_bytes: int = 0) -> float:
    hbm, cores = profile.target.rates.hbm, profile.cores
    reading = (cores["hbm_read_bytes"].sum() - spared_bytes) / hbm.read_tb_per_s
    return float(reading + cores["hbm_write_bytes"].sum() / hbm.write_tb_per_s) / 1e6


def memory_floor(profile: Profile, spared_bytes: int = 0) -> float:
    """The cycles that HBM or L2 needs for this traffic, however well it is spread out."""
    cores, moved = profile.cores, profile.cores["moved"]
    filled = cores["hbm_read_bytes"].sum() + cores["hbm_write_bytes"].sum() - spared_bytes
    served = moved[:, Space.GM].sum() + moved[:, :, Space.GM].sum()
    l2_us = float(served + filled) / profile.target.rates.l2.tb_per_s / 1e6
    return max(hbm_us(profile, spared_bytes), l2_us) * profile.target.clock_mhz


def saving_us(profile: Profile, shares: NDArray, floor: float | None = None) -> float:
    """The gain if each entry took less time on its pipe, by its element of `shares`.

    The critical path shrinks only until another pipe, or the memory, becomes the limit. `floor` is
    the memory's limit afterwards, if that changes.
    """
    tallies, pipes = profile.tallies, pipes_of(profile)
    before = np.bincount(pipes, tallies["cycles"], len(Pipe))
    spared = np.bincount(pipes, tallies["cycles"] * shares, len(Pipe))
    busy = profile.busy.max(axis=0) * (1 - spared / np.maximum(before, 1))
    limit = max(busy[Pipe.S + 1 :].max(), memory_floor(profile) if floor is None else floor)
    return profile.microseconds(min(shares @ tallies["critical_cycles"], profile.cycles - limit))
