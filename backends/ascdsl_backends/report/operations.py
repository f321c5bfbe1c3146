"""The operations that a launch ran, as the user knows them."""

from __future__ import annotations

import collections
import itertools
import linecache
from collections.abc import Callable, Hashable
from pathlib import PurePath
from typing import TypeVar

import numpy as np

from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report.summary import Place
from ascdsl_isa.diagnostics import Frame
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.core import Pipe, Unit

_Key = TypeVar("_Key", bound=Hashable)
_LONGEST_LINE = 200

DATA_ORDER = [Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.V, Pipe.FIX, Pipe.MTE3, Pipe.S]
"""The pipes as data passes through them, and then the scalar unit."""


def place_of(entry: Entry) -> Place:
    """The innermost line that the user wrote."""
    return _place(entry.site.user_frames[0])


def callers_of(entry: Entry) -> tuple[Place, ...]:
    """The user's lines through which that one was called, innermost first."""
    return tuple(map(_place, entry.site.user_frames[1:]))


def _place(frame: Frame) -> Place:
    text = linecache.getline(frame.file, frame.line).strip()
    return Place(frame.file, frame.line, text[:_LONGEST_LINE])


def high_level_call(entry: Entry) -> str | None:
    """The vector call of `asc.adv` that an instruction belongs to, if there is one."""
    frames = list(itertools.takewhile(lambda frame: frame.library, entry.site.frames))
    if entry.pipe is Pipe.V and frames and PurePath(frames[-1].file).match("adv/*.py"):
        return f"asc.adv.{frames[-1].function}"
    return None


def label_of(entry: Entry) -> str:
    """The mnemonic, and for a set or a wait, its flag."""
    mnemonic = entry.mnemonic
    match entry.sync:
        case sync.Flag() as flag:
            return f"{mnemonic} {flag}"
        case sync.CrossCore(id=number) | sync.Mutex(id=number):
            return f"{mnemonic} id {number}"
        case _:
            return mnemonic


def awaited_by(entry: Entry) -> str:
    """What holds its pipe up. A flag's ids count as one, since they take turns."""
    match entry.sync:
        case sync.Flag() as flag:
            return f"{flag.source.name}_{flag.destination.name}"
        case sync.CrossCore():
            return "cross-core flag"
        case sync.Mutex():
            return "mutex"
        case sync.Drain(ends_block=True):
            return "end of block"
        case sync.Drain():
            return "PIPE_ALL"
        case sync.UnitFlag():
            return "unit flag"
        case _:
            return "an earlier instruction"


def grouped(
    profile: Profile, chosen: NDArray, key: Callable[[Entry], _Key]
) -> dict[_Key, list[int]]:
    """The indices of the entries whose element of `chosen` is not zero, by key."""
    groups = collections.defaultdict(list)
    for index in np.flatnonzero(chosen).tolist():
        groups[key(profile.entries[index])].append(index)
    return groups


def pipes_of(profile: Profile) -> NDArray:
    """Per entry."""
    return np.array([entry.pipe for entry in profile.entries])


def critical_cycles(profile: Profile) -> NDArray:
    """Per entry, its part of the critical path, with the scalar work that leads up to it."""
    return np.asarray(profile.tallies["critical_cycles"] + profile.tallies["critical_issue"])


def worst_places(profile: Profile, weights: NDArray) -> tuple[Place, ...]:
    """The few lines that carry most of the entries' weights."""
    totals = {
        place: weights[group].sum() for place, group in grouped(profile, weights, place_of).items()
    }
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)
    return tuple(place for place in ranked[:3] if totals[place] > totals[ranked[0]] / 5)


def cores_running(profile: Profile, entry: Entry) -> int:
    """How many of the launch's cores are of a kind that runs it."""
    units = entry.model.instruction.units(profile.target)
    return max(sum(unit in units for unit in profile.cores["unit"].tolist()), 1)


def runs_per_block(profile: Profile) -> NDArray:
    """Per entry, how often one core runs it for one block, on average."""
    rounds = max(profile.blocks / profile.target.parallel_blocks(profile.kind), 1)
    cores = np.array([cores_running(profile, entry) for entry in profile.entries])
    return np.asarray(profile.tallies["count"] / (cores * rounds))


def working_cores(profile: Profile, unit: Unit) -> NDArray:
    """The cores of this kind that did more than find that there was nothing for them."""
    busy = profile.busy
    computing = busy[:, Pipe.S] - profile.cores["fetching"]
    working = busy[:, Pipe.S + 1 :].any(axis=1) | (computing > profile.cycles / 10)
    return np.flatnonzero(working & (profile.cores["unit"] == unit))
