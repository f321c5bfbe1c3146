"""What a TPipe keeps for one core."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require, shared, when
from ascdsl.language.context import current
from ascdsl.language.core import (
    HardEvent,
    LocalTensor,
    TPosition,
    ascend_is_aic,
    ceildiv,
    get_sub_block_idx,
    get_sub_block_num,
    set_flag,
    wait_flag,
)
from ascdsl.language.scalars import Int, describe, integer, saved, select
from ascdsl.queues.events import Events, place
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType

MAX_BUFFERS = 64
MATMUL_FLAGS = 3
"""On a cube core of dav-2201, a pipe takes and sets so many ids of M_MTE1."""


class Resources:
    changes_often = True

    def __init__(self) -> None:
        self.events = Events()
        self.alive: Any = False
        self.life: Any = 0
        """Counts resets, each of which takes back all memory."""
        self.buffers: Any = 0
        self.tscm_used: Any = 0
        """TSCM buffers lie at the top of L1."""
        self.primed: Any = False
        """Whether the flags that the pipe keeps for a Matmul are set."""
        self.used: dict[Space, Any] = dict.fromkeys(Space, 0)
        self.kept_at_top: Any = 0
        """The bytes at the end of UB that the scratch space of high-level calls must avoid."""

    def forget(self) -> None:
        self.events.release_all()
        self.life += 1
        self.buffers = self.tscm_used = 0
        for space in Space:
            self.used[space] = 0

    def prime(self) -> None:
        self._on_matmul_flags(set_flag)
        self.primed = True

    @jit
    def unprime(self) -> None:
        if self.primed:
            self._on_matmul_flags(wait_flag)
            self.primed = False

    def _on_matmul_flags(self, action: Callable[[HardEvent, Int], None]) -> None:
        with when(ascend_is_aic()):
            for event_id in range(MATMUL_FLAGS):
                action(HardEvent.M_MTE1, event_id)

    def take_tscm(self, size: Int, name: str) -> Int:
        """Each vector core of a block gets bytes of its own."""
        room, cores = get_target().sizes[Space.L1], get_sub_block_num()
        self.tscm_used = saved(self.tscm_used + cores * size, "tscm_used")
        require(
            self.used[Space.L1] + self.tscm_used <= room,
            Kind.BOUNDS,
            f"with {name}, the buffers in L1 need {self.used[Space.L1] + self.tscm_used} bytes, "
            f"and there are {room}; use smaller or fewer buffers",
        )
        address: Int = room - self.tscm_used + get_sub_block_idx() * size
        return address

    def take(self, space: Space, size: Int, name: str) -> Int:
        """The address of the next `size` bytes."""
        target = get_target()
        address: Int = self.used[space]
        room = target.sizes[space] - (self.tscm_used if space is Space.L1 else 0)
        require(
            address + size <= room,
            Kind.BOUNDS,
            f"{name} needs {size} bytes of {space.name}, but only {room - address} "
            f"of its {target.sizes[space]} on {target.name} are free; use smaller or fewer buffers",
        )
        self.used[space] = saved(address + size, f"{space.name.lower()}_used")
        return address


def resources() -> Resources:
    return shared(Resources)


def has_pipe() -> bool:
    """Whether the kernel has made a TPipe so far."""
    return Resources in current().shared


def whole_blocks(length: Int, name: str) -> Any:
    require(
        integer(length, f"the length of {name}") > 0,
        Kind.RANGE,
        f"the length of {name} is {length}; give a positive number of bytes",
    )
    return saved(ceildiv(length, BLOCK_BYTES) * BLOCK_BYTES, f"{name}_bytes")


class BufferSpace:
    """Equal buffers, side by side, that a pipe or a pool has handed out."""

    def __init__(self, position: TPosition, name: str) -> None:
        self.position = position
        self.name = name
        self.address: Any = 0
        self.length: Any = 0
        self.count: Any = 0
        self._life: Any = -1

    @property
    def size(self) -> Any:
        return self.count * self.length

    def assign(self, address: Int, length: Int, count: Int) -> None:
        self.address, self.length, self.count = address, length, count
        self._life = resources().life

    def require_assigned(self) -> None:
        require(
            self._life == resources().life,
            Kind.UNINITIALIZED,
            f"{self.name} has no memory; give it some with the TPipe's init_buffer or "
            "init_buf_pool, and again after each reset or destroy",
        )

    def place(self, slot: Int) -> Int:
        """Where a buffer starts, as `Events` knows it."""
        return place(self.position.space, self.address + slot * self.length)

    def offset_of(self, tensor: object, call: str) -> Any:
        """Bytes from the first buffer to a tensor, which has to lie in one of them."""
        if not isinstance(tensor, LocalTensor):
            raise Fault(Kind.TYPE, f"{call} takes a LocalTensor, not {describe(tensor)}")
        self.require_assigned()
        offset = place(tensor.space, tensor.address) - self.place(0)
        require(
            (offset >= 0) & (offset < self.size),
            Kind.BOUNDS,
            f"{tensor.name} is not one of the buffers of {self.name}; {call} a tensor on the "
            "queue that allocated it",
        )
        return offset

    def tensor(self, dtype: DType, offset: Int, count: Int | None = None) -> LocalTensor:
        """A tensor at a byte offset. By default it fills one buffer."""
        count = self.length * 8 // dtype.bits if count is None else count
        return LocalTensor(dtype, self.position, self.address + offset, count)


class Buffers:
    """What a queue and a TBuf have in common."""

    memory: BufferSpace

    def assign(self, address: Int, length: Int, count: Int) -> None:
        """Takes the memory that `init_buffer` found for it."""
        self.memory.assign(address, length, count)

    @ascendc("InitStartBufHandle(_: void*, count, length)")
    def _expect(self, count: Int, length: Int) -> None:
        """With `_place`, it serves a pool whose `InitBuffer` the user has written in C++."""
        self.assign(0, whole_blocks(length, self.memory.name), count)

    @ascendc("InitBufHandle(_: void*, index, _: void*, address, _)")
    def _place(self, index: Int, address: Int) -> None:
        memory = self.memory
        memory.address = select(index == 0, address, memory.address)
        require(
            address == memory.address + index * memory.length,
            Kind.TYPE,
            f"ascdsl models only buffers that lie side by side, and those of {memory.name} do not",
        )
