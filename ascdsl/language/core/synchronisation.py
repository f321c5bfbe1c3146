"""Flags, barriers and mutexes."""

from __future__ import annotations

from typing import overload

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import emit, when
from ascdsl.language.core.system import ascend_is_aic, ascend_is_aiv
from ascdsl.language.scalars import Int
from ascdsl.language.tensors import GlobalTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions import synchronisation as isa
from ascdsl_isa.instructions.synchronisation import HardEvent, PipeID

# The cross-core ids that the vendor's SyncAll owns.
_AMONG_CUBES, _TO_CUBE, _TO_VECTORS, _AMONG_VECTORS = 11, 12, 13, 14


def set_flag(event: HardEvent, event_id: Int = 0) -> None:
    """Sets a flag when the first pipe of `event` has finished its earlier work."""
    emit(isa.SetFlag, event=event, event_id=event_id)


def wait_flag(event: HardEvent, event_id: Int = 0) -> None:
    """Makes the second pipe of `event` wait until the flag is set, and then clears the flag."""
    emit(isa.WaitFlag, event=event, event_id=event_id)


def pipe_barrier(pipe: PipeID) -> None:
    """Makes a pipe finish its earlier work before it starts later work.

    With PIPE_ALL, the scalar unit waits for every pipe.
    """
    emit(isa.PipeBarrier, on=pipe)


def cross_core_set_flag(flag_id: Int, mode_id: int, pipe: PipeID) -> None:
    """Signals other cores once `pipe` has finished its earlier work.

    Mode 0 is for all cores of one kind, and mode 1 for the vector cores of a block. Mode 2 is for a
    cube core and its vector cores. Mode 4, on dav-3510, is for a cube core and one vector core.
    """
    emit(isa.CrossCoreSetFlag, mode=mode_id, on=pipe, flag_id=flag_id)


def cross_core_wait_flag(flag_id: Int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None:
    """Makes `pipe` wait for a signal from other cores. On dav-2201, the scalar unit waits."""
    emit(isa.CrossCoreWaitFlag, mode=mode_id, on=pipe, flag_id=flag_id)


@overload
def sync_all(is_aiv_only: bool = True, /) -> None: ...
@overload
def sync_all(*, is_aiv_only: bool) -> None: ...
@overload
def sync_all(
    gm_workspace: GlobalTensor,
    ub_workspace: LocalTensor,
    used_cores: Int = 0,
    is_aiv_only: bool = True,
) -> None: ...
@ascendc("SyncAll<is_aiv_only>()")
def sync_all(*given: object, is_aiv_only: bool = True, **workspaces: object) -> None:
    """Waits until every vector core, or every core, has finished all its earlier work."""
    if workspaces or len(given) > 1:
        raise Fault(
            Kind.TYPE,
            "the software form of sync_all, with workspaces, is called soft_sync_all here",
        )
    pipe_barrier(PipeID.PIPE_ALL)
    if given[0] if given else is_aiv_only:
        with when(ascend_is_aiv()):
            cross_core_set_flag(_AMONG_VECTORS, 0, PipeID.PIPE_MTE3)
            cross_core_wait_flag(_AMONG_VECTORS, 0)
        return
    with when(ascend_is_aiv()):
        cross_core_set_flag(_TO_CUBE, 2, PipeID.PIPE_MTE3)
        cross_core_wait_flag(_TO_VECTORS, 2)
    with when(ascend_is_aic()):
        cross_core_wait_flag(_TO_CUBE, 2)
        cross_core_set_flag(_AMONG_CUBES, 0, PipeID.PIPE_FIX)
        cross_core_wait_flag(_AMONG_CUBES, 0)
        cross_core_set_flag(_TO_VECTORS, 2, PipeID.PIPE_FIX)


class Mutex:
    """The mutexes of dav-3510, with ids 0 to 27. The first lock passes at once."""

    @staticmethod
    def lock(mutex_id: Int, pipe: PipeID) -> None:
        """Makes `pipe` wait for the previous unlock of this mutex, in program order."""
        emit(isa.Lock, on=pipe, mutex_id=mutex_id)

    @staticmethod
    def unlock(mutex_id: Int, pipe: PipeID) -> None:
        """Releases the mutex once `pipe` has finished its earlier work."""
        emit(isa.Unlock, on=pipe, mutex_id=mutex_id)
