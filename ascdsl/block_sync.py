"""Synchronisation of vector cores through words of GM, written in the DSL.

Each call does what the vendor's header does, so it orders the same work and takes as long.
"""

from __future__ import annotations

import enum
from typing import Any

from ascdsl.language import copy, core, vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import HardEvent, PipeID
from ascdsl.language.scalars import Int
from ascdsl.language.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascdsl.queues.resources import resources
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

__all__ = [
    "GroupBarrier",
    "PipeMode",
    "ib_set",
    "ib_wait",
    "init_determine_compute_workspace",
    "notify_next_block",
    "soft_sync_all",
    "wait_pre_block",
]

_WORD_BYTES = 4
_BLOCK_WORDS = BLOCK_BYTES // _WORD_BYTES
_MOST_MEMBERS = 50
_MEMBER_BYTES = 512
_MEMBER_WORDS = _MEMBER_BYTES // _WORD_BYTES
_ARRIVALS, _DEPARTURES = 0, 16
"""The two counters among each member's words."""


def _order(event: HardEvent) -> None:
    resources().events.order(event)


def _require_words(*workspaces: GlobalTensor | LocalTensor) -> None:
    for each in workspaces:
        if each.dtype != core.int32:
            raise Fault(Kind.TYPE, f"{each.name} holds {each.dtype}; give a workspace of int32")


@jit
def _exchange(
    gm: GlobalTensor, ub: LocalTensor, block_idx: Int, event_id: Int, is_aiv_only: bool, old: int
) -> None:
    """Waits until a flag in GM holds `old`, and then flips it."""
    _require_words(gm, ub)
    if core.ascend_is_aiv():
        cores = core.get_block_num() * (1 if is_aiv_only else 2)
        flag = gm[(cores * event_id + block_idx) * _BLOCK_WORDS :]
        core.pipe_barrier(PipeID.PIPE_ALL)
        while True:
            copy.data_copy(ub, flag, _BLOCK_WORDS)
            _order(HardEvent.MTE2_S)
            if ub.get_value(0) == old:
                break
        ub.set_value(0, 1 - old)
        _order(HardEvent.S_MTE3)
        copy.data_copy(flag, ub, _BLOCK_WORDS)
        core.pipe_barrier(PipeID.PIPE_ALL)


@ascendc("IBSet<is_aiv_only>(gm_workspace, ub_workspace, block_idx, event_id)")
def ib_set(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    block_idx: Int,
    event_id: Int,
    is_aiv_only: bool = True,
) -> None:
    """Finishes this core's work, then sets a flag in `gm_workspace`, which must start as zeros.

    If the flag is still set, it first waits for an `ib_wait` to clear it.
    """
    _exchange(gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only, 0)


@ascendc("IBWait<is_aiv_only>(gm_workspace, ub_workspace, block_idx, event_id)")
def ib_wait(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    block_idx: Int,
    event_id: Int,
    is_aiv_only: bool = True,
) -> None:
    """Waits for the `ib_set` with the same `block_idx` and `event_id`, and clears its flag."""
    _exchange(gm_workspace, ub_workspace, block_idx, event_id, is_aiv_only, 1)


@ascendc("SyncAll<is_aiv_only>(gm_workspace, ub_workspace, used_cores=)")
@jit
def soft_sync_all(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    used_cores: Int = 0,
    is_aiv_only: bool = True,
) -> None:
    """A barrier through GM for the first `used_cores` vector cores, or for all of them.

    Both workspaces need 32 bytes for each core. The one in GM must start as zeros.
    """
    _require_words(gm_workspace, ub_workspace)
    if core.ascend_is_aiv():
        launched = core.get_block_num() * (1 if is_aiv_only else core.get_task_ratio())
        words = (used_cores or launched) * _BLOCK_WORDS
        own = core.get_block_idx() // (core.get_task_ratio() if is_aiv_only else 1) * _BLOCK_WORDS
        core.pipe_barrier(PipeID.PIPE_ALL)
        copy.data_copy(ub_workspace[own:], gm_workspace[own:], _BLOCK_WORDS)
        _order(HardEvent.MTE2_S)
        this_round = ub_workspace.get_value(own) + 1
        ub_workspace.set_value(own, this_round)
        _order(HardEvent.S_MTE3)
        copy.data_copy(gm_workspace[own:], ub_workspace[own:], _BLOCK_WORDS)
        _order(HardEvent.MTE3_MTE2)
        all_here: Any = False
        while not all_here:
            copy.data_copy(ub_workspace, gm_workspace, words)
            _order(HardEvent.MTE2_S)
            all_here = True
            for word in range(0, words, _BLOCK_WORDS):
                if ub_workspace.get_value(word) < this_round:
                    all_here = False
                    break
            _order(HardEvent.S_MTE2)


def _all_words() -> Any:
    """Each block has 32 bytes, for the last round that it ended. In UB, this round follows."""
    return core.get_block_num() * _BLOCK_WORDS


def _store(gm: GlobalTensor, ub: LocalTensor, value: Int, count: Int) -> None:
    vector.duplicate(ub, value, count)
    _order(HardEvent.V_MTE3)
    copy.data_copy(gm, ub, count)


@ascendc("InitDetermineComputeWorkspace(gm_workspace, ub_workspace)")
@jit
def init_determine_compute_workspace(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Prepares for `wait_pre_block`. GM needs 32 bytes for each block, and UB 32 bytes more."""
    _require_words(gm_workspace, ub_workspace)
    if core.ascend_is_aiv():
        core.pipe_barrier(PipeID.PIPE_ALL)
        if core.get_block_idx() == 0:
            _store(gm_workspace, ub_workspace, 0, _all_words())
        ub_workspace.set_value(_all_words(), 1)
        core.pipe_barrier(PipeID.PIPE_ALL)


@ascendc("WaitPreBlock(gm_workspace, ub_workspace)")
@jit
def wait_pre_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Waits until all earlier blocks have called `notify_next_block` in this round."""
    _require_words(gm_workspace, ub_workspace)
    if core.ascend_is_aiv():
        core.pipe_barrier(PipeID.PIPE_ALL)
        its_turn: Any = False
        while not its_turn:
            copy.data_copy(ub_workspace, gm_workspace, _all_words())
            _order(HardEvent.MTE2_S)
            this_round = ub_workspace.get_value(_all_words())
            its_turn = True
            for block in range(core.get_block_num()):
                expected = this_round if block < core.get_block_idx() else 0
                if ub_workspace.get_value(block * _BLOCK_WORDS) != expected:
                    its_turn = False
                    break
            _order(HardEvent.S_MTE2)
        core.pipe_barrier(PipeID.PIPE_ALL)


@ascendc("NotifyNextBlock(gm_workspace, ub_workspace)")
@jit
def notify_next_block(gm_workspace: GlobalTensor, ub_workspace: LocalTensor) -> None:
    """Finishes this core's work, and lets the next block pass its `wait_pre_block`."""
    _require_words(gm_workspace, ub_workspace)
    if core.ascend_is_aiv():
        core.pipe_barrier(PipeID.PIPE_ALL)
        this_round = ub_workspace.get_value(_all_words())
        own = core.get_block_idx() * _BLOCK_WORDS
        if own + _BLOCK_WORDS == _all_words():
            _store(gm_workspace, ub_workspace, 0, _all_words())
        else:
            _order(HardEvent.S_V)
            _store(gm_workspace[own:], ub_workspace[own:], this_round, _BLOCK_WORDS)
        ub_workspace.set_value(_all_words(), this_round + 1)
        core.pipe_barrier(PipeID.PIPE_ALL)


class PipeMode(enum.IntEnum):
    """The pipe through which a GroupBarrier signals."""

    SCALAR_MODE = 0
    MTE3_MODE = 1


def _ones() -> LocalTensor:
    """What a member adds to the counters of all members."""
    address = get_target().sizes[Space.UB] - _MOST_MEMBERS * BLOCK_BYTES
    words = _MOST_MEMBERS * _BLOCK_WORDS
    return LocalTensor(core.int32, core.TPosition.VECCALC, address, words)


class GroupBarrier:
    """Lets `wait_size` vector cores wait until `arrive_size` have arrived.

    The workspace must start as zeros. The barrier also uses the last 1600 bytes of UB.
    """

    @ascendc("GroupBarrier<pipe_mode>(group_workspace, arrive_size, wait_size)")  # type: ignore[misc]
    @jit
    def __init__(
        self,
        group_workspace: GlobalAddress,
        arrive_size: Int,
        wait_size: Int,
        pipe_mode: PipeMode = PipeMode.MTE3_MODE,
    ) -> None:
        require(pipe_mode == PipeMode.MTE3_MODE, Kind.TYPE, "GroupBarrier has only MTE3_MODE")
        for size in (arrive_size, wait_size):
            require(
                (size > 0) & (size <= _MOST_MEMBERS),
                Kind.RANGE,
                f"a group has {size} cores; give 1 to {_MOST_MEMBERS}",
            )
        resources().kept_at_top = _MOST_MEMBERS * BLOCK_BYTES
        counters = GlobalTensor(group_workspace.reinterpret_cast(core.int32))
        self._counters = counters
        self._arrive_size, self._wait_size = arrive_size, wait_size
        self._round: Any = 1
        self._has_arrived: Any = 0
        if core.ascend_is_aiv():
            for member in range(_MOST_MEMBERS):
                _ones().set_value(member * _BLOCK_WORDS, 1)

    @ascendc("Arrive(arrive_index)")
    @jit
    def arrive(self, arrive_index: Int) -> None:
        """Signals once this core's MTE3 pipe gets here. The previous round must have ended."""
        if core.ascend_is_aiv():
            if self._round > 1:
                self._poll(arrive_index, _DEPARTURES, (self._round - 1) * self._wait_size)
            self._count(_ARRIVALS)
            self._round += 1
            self._has_arrived = 1

    @ascendc("Wait(wait_index)")
    @jit
    def wait(self, wait_index: Int) -> None:
        """Makes the scalar unit wait until the whole group has arrived."""
        if core.ascend_is_aiv():
            self._poll(wait_index, _ARRIVALS, (self._round - self._has_arrived) * self._arrive_size)
            self._count(_DEPARTURES)
            self._round += 1 - self._has_arrived
            self._has_arrived = 0

    @ascendc("GetWorkspaceLen()")
    def get_workspace_len(self) -> Int:
        """The bytes of GM that the barrier uses."""
        size: Int = self._members() * _MEMBER_BYTES
        return size

    @jit
    def _members(self) -> Any:
        return max(self._arrive_size, self._wait_size)

    @jit
    def _poll(self, member: Int, counter: int, least: Int) -> None:
        word = self._counters[member * _MEMBER_WORDS + counter :]
        while True:
            core.data_cache_clean_and_invalid(core.CacheLine.SINGLE_CACHE_LINE, word)
            seen = word.get_value(0)
            if seen == least or (counter == _ARRIVALS and seen > least):
                break

    def _count(self, counter: int) -> None:
        """The vendor adds whole blocks, but nothing sets or reads their other words."""
        _order(HardEvent.S_MTE3)
        copy.set_atomic_add(core.int32)
        words = copy.DataCopyExtParams(self._members(), _WORD_BYTES, 0, _MEMBER_BYTES - _WORD_BYTES)
        copy.data_copy_pad(self._counters[counter:], _ones(), words)
        copy.disable_dma_atomic()
