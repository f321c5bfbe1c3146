"""What a TPipe keeps for one core."""

from __future__ import annotations

from typing import Any

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require, shared
from ascdsl.language.core import LocalTensor, TPosition, ceildiv
from ascdsl.language.scalars import Int, describe, integer, saved, select
from ascdsl.queues.events import Events, place
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType

MAX_BUFFERS = 64


class Resources:
    changes_often = True

    def __init__(self) -> None:
        self.events = Events()
        self.alive: Any = False
        self.life: Any = 0
        """Counts resets, each of which takes back all memory."""
        self.buffers: Any = 0
        self.used: dict[Space, Any] = dict.fromkeys(Space, 0)
        self.kept_at_top: Any = 0
        """The bytes at the end of UB that the scratch space of high-level calls must avoid."""

    def forget(self) -> None:
        self.events.release_all()
        self.life += 1
        self.buffers = 0
        for space in Space:
            self.used[space] = 0

    def take(self, space: Space, size: Int, name: str) -> Any:
        """The address of the next `size` bytes."""
        target, address = get_target(), self.used[space]
        require(
            address + size <= target.sizes[space],
            Kind.BOUNDS,
            f"{name} needs {size} bytes of {space.name}, but only {target.sizes[space] - address} "
            f"of its {target.sizes[space]} on {target.name} are free; use smaller or fewer buffers",
        )
        self.used[space] = saved(address + size, f"{space.name.lower()}_used")
        return address


def resources() -> Resources:
    return shared(Resources)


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
