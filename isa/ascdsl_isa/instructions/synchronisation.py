"""Flags, barriers and mutexes."""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterable, Iterator

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction
from ascdsl_isa.instructions.definition.operands import constant, number
from ascdsl_isa.instructions.definition.sync import (
    CROSS_CORE_IDS,
    EVENT_IDS,
    PRIVATE_ID,
    CrossCore,
    Drain,
    Fence,
    Flag,
    Mutex,
    Sync,
)
from ascdsl_isa.machine.core import Pipe, Unit
from ascdsl_isa.machine.target import Target

FREE_EVENT_IDS = 6
"""Static-Tensor code may use the ids below this. The vendor's compiler keeps the other two."""


class HardEvent(enum.IntEnum):
    """A pair of pipes: the one that sets a flag, then the one that waits for it."""

    MTE2_MTE1 = 0
    MTE1_MTE2 = 1
    MTE1_M = 2
    M_MTE1 = 3
    MTE2_V = 4
    V_MTE2 = 5
    MTE3_V = 6
    V_MTE3 = 7
    M_V = 8
    V_M = 9
    V_V = 10
    MTE3_MTE1 = 11
    MTE1_MTE3 = 12
    MTE1_V = 13
    MTE2_M = 14
    M_MTE2 = 15
    V_MTE1 = 16
    M_FIX = 17
    FIX_M = 18
    MTE3_MTE2 = 19
    MTE2_MTE3 = 20
    S_V = 21
    V_S = 22
    S_MTE2 = 23
    MTE2_S = 24
    S_MTE3 = 25
    MTE3_S = 26
    MTE2_FIX = 27
    FIX_MTE2 = 28
    FIX_S = 29
    M_S = 30
    FIX_MTE3 = 31
    MTE1_FIX = 32
    FIX_MTE1 = 33
    FIX_FIX = 34

    @property
    def pipes(self) -> tuple[Pipe, Pipe]:
        source, destination = self.name.split("_")
        return Pipe[source], Pipe[destination]


class PipeID(enum.IntEnum):
    """A pipe, as barriers, mutexes and cross-core flags name it."""

    PIPE_S = 0
    PIPE_V = 1
    PIPE_M = 2
    PIPE_MTE1 = 3
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6
    PIPE_FIX = 10

    @property
    def pipe(self) -> Pipe:
        """PIPE_ALL stops the scalar unit."""
        return Pipe.S if self is PipeID.PIPE_ALL else Pipe[self.name.removeprefix("PIPE_")]


def pipes_of(unit: Unit, target: Target) -> frozenset[Pipe]:
    if unit is Unit.AIV:
        return frozenset([Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3])
    cube = frozenset([Pipe.S, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.FIX])
    return cube | {Pipe.MTE3} if target.arch == 2201 else cube


@functools.lru_cache(maxsize=256)
def units_with(target: Target, *pipes: Pipe) -> frozenset[Unit]:
    return frozenset(unit for unit in Unit if pipes_of(unit, target).issuperset(pipes))


class _FlagInstruction(Instruction):
    event: HardEvent

    def units(self, target: Target) -> frozenset[Unit]:
        return units_with(target, *self.event.pipes)


@instruction("set_flag", "SetFlag<event>(event_id)")
class SetFlag(_FlagInstruction):
    """Raises a flag once the source pipe's earlier work is done. Later work does not wait."""

    event: HardEvent = constant(HardEvent)
    event_id: int = number(0, EVENT_IDS - 1)

    def pipe(self, target: Target) -> Pipe:
        return self.event.pipes[0]

    def sync(self, target: Target) -> Sync:
        return Flag(*self.event.pipes, self.event_id, wait=False)


@instruction("wait_flag", "WaitFlag<event>(event_id)")
class WaitFlag(_FlagInstruction):
    """Stalls the destination pipe until the flag is raised, then lowers it."""

    event: HardEvent = constant(HardEvent)
    event_id: int = number(0, EVENT_IDS - 1)

    def pipe(self, target: Target) -> Pipe:
        return self.event.pipes[1]

    def sync(self, target: Target) -> Sync:
        return Flag(*self.event.pipes, self.event_id, wait=True)


class _OnNamedPipe(Instruction):
    on: PipeID

    def pipe(self, target: Target) -> Pipe:
        return self.on.pipe

    def units(self, target: Target) -> frozenset[Unit]:
        return units_with(target, self.pipe(target))

    def refuse(self, *pipes: PipeID) -> None:
        if self.on in pipes:
            raise Fault(
                Kind.FLAG,
                f"{self.mnemonic} cannot name {self.on.name}; name the pipe whose work it orders",
            )


@instruction("pipe_barrier", "PipeBarrier<on>()")
class PipeBarrier(_OnNamedPipe):
    """Orders one pipe against itself. With PIPE_ALL, the scalar unit waits for every pipe."""

    on: PipeID = constant(PipeID)

    def check_form(self, target: Target) -> None:
        self.refuse(PipeID.PIPE_S)

    def sync(self, target: Target) -> Sync:
        return Drain() if self.on is PipeID.PIPE_ALL else Fence()


def spelled_out(implied: Iterable[tuple[Pipe, Pipe]]) -> Iterator[Instruction]:
    """The instructions that one side of an `Implied` stands for."""
    for source, destination in implied:
        if source is destination:
            yield PipeBarrier(on=PipeID[f"PIPE_{source.name}"])
        else:
            event = HardEvent[f"{source.name}_{destination.name}"]
            yield from (half(event=event, event_id=PRIVATE_ID) for half in (SetFlag, WaitFlag))


class _CrossCoreInstruction(_OnNamedPipe):
    mode: int
    flag_id: int

    def check_form(self, target: Target) -> None:
        modes = (0, 1, 2, 4) if target.arch == 3510 else (0, 1, 2)
        if self.mode not in modes:
            listed = ", ".join(map(str, modes))
            raise Fault(
                Kind.RANGE, f"{target.name} has no cross-core mode {self.mode}; use one of {listed}"
            )

    def check(self, target: Target) -> None:
        if self.mode != 4 and self.flag_id >= CROSS_CORE_IDS:
            raise Fault(
                Kind.RANGE,
                f"flag_id is {self.flag_id}, but mode {self.mode} has ids 0 to "
                f"{CROSS_CORE_IDS - 1}; the chip would keep only its low four bits",
            )


@instruction("cross_core_set_flag", "CrossCoreSetFlag<mode, on>(flag_id)")
class CrossCoreSetFlag(_CrossCoreInstruction):
    """Signals other cores once the named pipe's earlier work is done.

    Mode 0 joins all cores of one kind, 1 the two vector cores of a block, 2 a cube core and its
    vector cores, and 4 a cube core and one vector core (the second has ids from 16).
    """

    mode: int = constant(int)
    on: PipeID = constant(PipeID)
    flag_id: int = number(0, 2 * CROSS_CORE_IDS - 1)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        self.refuse(PipeID.PIPE_ALL, *([] if self.mode == 4 else [PipeID.PIPE_S]))

    def sync(self, target: Target) -> Sync:
        return CrossCore(self.mode, self.flag_id, wait=False)


@instruction("cross_core_wait_flag", "CrossCoreWaitFlag<mode, on>(flag_id)")
class CrossCoreWaitFlag(_CrossCoreInstruction):
    """Takes one from a counter. It stalls the named pipe, or on dav-2201 the scalar unit."""

    mode: int = constant(int, default=0)
    on: PipeID = constant(PipeID, default=PipeID.PIPE_S)
    flag_id: int = number(0, 2 * CROSS_CORE_IDS - 1)

    def pipe(self, target: Target) -> Pipe:
        return Pipe.S if target.arch == 2201 else self.on.pipe

    def sync(self, target: Target) -> Sync:
        return CrossCore(self.mode, self.flag_id, wait=True)


@instruction("lock", "Mutex::Lock<on>(mutex_id)", archs=(3510,))
class Lock(_OnNamedPipe):
    """Stalls a pipe until the previous unlock of this mutex, in program order, has fired."""

    on: PipeID = constant(PipeID)
    mutex_id: int = number(0, 27)

    def check_form(self, target: Target) -> None:
        self.refuse(PipeID.PIPE_ALL)

    def sync(self, target: Target) -> Sync:
        return Mutex(self.mutex_id, lock=True)


@instruction("unlock", "Mutex::Unlock<on>(mutex_id)", archs=(3510,))
class Unlock(_OnNamedPipe):
    """Releases a mutex once the pipe's earlier work is done."""

    on: PipeID = constant(PipeID)
    mutex_id: int = number(0, 27)

    def check_form(self, target: Target) -> None:
        self.refuse(PipeID.PIPE_ALL)

    def sync(self, target: Target) -> Sync:
        return Mutex(self.mutex_id, lock=False)
