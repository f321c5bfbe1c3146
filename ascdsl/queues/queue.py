"""Queues of buffers, which pass from the pipe that fills them to the pipe that reads them."""

from __future__ import annotations

from typing import Any, overload

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require, suggested_name
from ascdsl.language.core import HardEvent, LocalTensor, TPosition, static_assert
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Bool, Int, describe, is_constant, saved
from ascdsl.language.tensors import checked_dtype
from ascdsl.queues.resources import Buffers, BufferSpace, resources
from ascdsl.queues.routes import ends, route
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.sync import EVENT_IDS
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

_FREE, _HELD, _QUEUED = range(3)


class TQueBind(Buffers):
    """A queue whose data comes from position `src` and goes to `dst`.

    `depth` tensors may wait in it at once. With a depth of 0 it works in place: `alloc_tensor`
    and `deque` take the tensor instead of returning one.
    """

    @ascendc("TQueBind<src, dst, depth, _>()")
    def __init__(
        self,
        src: TPosition = TPosition.VECIN,
        dst: TPosition = TPosition.VECIN,
        depth: int = 0,
        mask: int = 0,
    ) -> None:
        if not (is_constant(depth) and depth >= 0):
            raise Fault(
                Kind.TYPE, f"a queue's depth must be a constant from 0 up, not {describe(depth)}"
            )
        static_assert(mask == 0, "a queue cannot convert formats on these chips; leave mask at 0")
        self._route = route(src, dst)
        self._depth = depth
        self._name = suggested_name("queue")
        self.memory = BufferSpace(self._route.position, self._name)
        self._states = Array(dtypes.int64, EVENT_IDS)
        self._flags = Array(dtypes.int64, EVENT_IDS)
        """The id of the latest flag that was set for each buffer."""
        self._line = Array(dtypes.int64, max(depth, 1))
        self._cursor: Any = 0
        self._in_use: Any = 0
        self._front: Any = 0
        self._waiting: Any = 0

    def assign(self, address: Int, length: Int, count: Int) -> None:
        require(
            (count >= 1) & (count <= EVENT_IDS),
            Kind.RANGE,
            f"{self._name} cannot have {count} buffers; each needs an event id, so give 1 to "
            f"{EVENT_IDS}",
        )
        super().assign(address, length, count)
        self._states.fill(_FREE)
        self._cursor = self._in_use = self._front = self._waiting = 0

    @overload
    def alloc_tensor(self, dtype: DType) -> LocalTensor: ...
    @overload
    def alloc_tensor(self, tensor: LocalTensor) -> None: ...
    @ascendc(  # type: ignore[misc]
        "AllocTensor<dtype: DType>() -> LocalTensor",
        "AllocTensor<T=tensor>(&tensor: LocalTensor) -> None",
    )
    def alloc_tensor(self, dtype: Any = None, *, tensor: Any = None) -> Any:
        """Returns the next free buffer. The pipe that fills it waits for its last reader."""
        given = self._argument("alloc_tensor", dtype if tensor is None else tensor)
        offset = self._claim() * self.memory.length
        if isinstance(given, DType):
            return self.memory.tensor(given, offset)
        given.set_addr_with_offset(self.memory.tensor(given.dtype, offset), 0)
        return None

    @ascendc(
        "EnQue<T=tensor>(tensor) -> True",
        "EnQue<src_user_pos, dst_user_pos, T=tensor>(tensor) -> True",
    )
    @jit
    def enque(
        self,
        tensor: LocalTensor,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> None:
        """Signals that the tensor is filled.

        Give two positions to use other pipes than the queue's.
        """
        slot = self._held_slot(tensor, "enque")
        if self._depth:
            require(
                self._waiting < self._depth,
                Kind.LIMIT,
                f"{self._name} is full: its depth is {self._depth}; deque a tensor first, or give "
                "the queue a greater depth",
            )
            self._line[(self._front + self._waiting) % self._depth] = slot
        self._waiting += 1
        self._states[slot] = _QUEUED
        self._flags[slot] = resources().events.signal(self._filled(src_user_pos, dst_user_pos))

    @overload
    def deque(
        self,
        dtype: DType,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> LocalTensor: ...
    @overload
    def deque(self, tensor: LocalTensor) -> None: ...
    @ascendc(  # type: ignore[misc]
        "DeQue<dtype: DType>() -> LocalTensor",
        "DeQue<src_user_pos, dst_user_pos, dtype: DType>() -> LocalTensor",
        "DeQue<T=tensor>(tensor: LocalTensor) -> None",
    )
    def deque(
        self,
        dtype: Any = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        *,
        tensor: Any = None,
    ) -> Any:
        """Returns the oldest tensor. The pipe that reads it waits until it is filled."""
        given = self._argument("deque", dtype if tensor is None else tensor)
        require(
            self._waiting > 0,
            Kind.DEADLOCK,
            f"{self._name} is empty, so deque has nothing to return; enque a tensor first",
        )
        slot = self._leave_line() if self._depth else self._queued_slot(given)
        self._waiting -= 1
        self._states[slot] = _HELD
        resources().events.wait(self._filled(src_user_pos, dst_user_pos), self._flags[slot])
        return self.memory.tensor(given, slot * self.memory.length) if self._depth else None

    @ascendc("FreeTensor<T=tensor>(tensor)")
    def free_tensor(self, tensor: LocalTensor) -> None:
        """Gives the buffer back. It is filled again only after the reads issued so far."""
        slot = self._held_slot(tensor, "free_tensor")
        self._states[slot] = _FREE
        self._in_use -= 1
        self._flags[slot] = resources().events.guard(self._route.freed, self.memory.place(slot))

    @ascendc("FreeAllEvent()")
    def free_all_event(self) -> None:
        """Waits for the flags of its freed buffers, so that other queues can have their ids."""
        resources().events.reclaim_all(self.memory.place(0), self.memory.place(self.memory.count))

    @ascendc("GetTensorCountInQue()")
    def get_tensor_count_in_que(self) -> Int:
        """The number of tensors that are waiting in the queue."""
        count: Int = self._waiting
        return count

    @ascendc("HasTensorInQue()")
    def has_tensor_in_que(self) -> Bool:
        """Whether `deque` has a tensor to return."""
        return self.get_tensor_count_in_que() > 0

    @ascendc("VacantInQue()")
    def vacant_in_que(self) -> Bool:
        """Whether `enque` has room for another tensor."""
        return self.get_tensor_count_in_que() < self._depth

    @ascendc("HasIdleBuffer()")
    def has_idle_buffer(self) -> Bool:
        """Whether `alloc_tensor` has a free buffer to return."""
        idle: Bool = self._in_use < self.memory.count
        return idle

    def _argument(self, call: str, given: object) -> Any:
        """The dtype of the tensor to return, or the tensor to work on in place."""
        self.memory.require_assigned()
        if isinstance(given, LocalTensor) == bool(self._depth):
            wanted = "a dtype" if self._depth else "the tensor, which it sets in place"
            raise Fault(
                Kind.TYPE, f"{self._name} has depth {self._depth}, so {call} takes {wanted}"
            )
        return checked_dtype(given) if self._depth else given

    def _filled(self, src: TPosition | None, dst: TPosition | None) -> HardEvent:
        if src is None and dst is None:
            return self._route.filled
        return route(src, dst).filled  # type: ignore[arg-type]

    @jit
    def _claim(self) -> Any:
        count = self.memory.count
        require(
            self._in_use < count,
            Kind.DEADLOCK,
            f"{self._name} has no free buffer: {self._in_use} of {count} are in use, so "
            "alloc_tensor would wait for ever; free_tensor each tensor after its last use, or "
            "give init_buffer more buffers",
        )
        slot = self._cursor
        while self._states[slot] != _FREE:
            slot = (slot + 1) % count
        self._cursor = (slot + 1) % count
        self._states[slot] = _HELD
        self._in_use += 1
        buffer = self.memory.place(slot)
        resources().events.reclaim(self._route.freed, self._flags[slot], buffer, buffer + 1)
        return slot

    def _leave_line(self) -> Any:
        slot = self._line[self._front]
        self._front = (self._front + 1) % self._depth
        return slot

    def _slot(self, tensor: object, call: str) -> Any:
        return saved(self.memory.offset_of(tensor, call) // self.memory.length, "slot")

    @jit
    def _held_slot(self, tensor: LocalTensor, call: str) -> Any:
        slot = self._slot(tensor, call)
        state = self._states[slot]
        if state == _FREE:
            raise Fault(Kind.FLAG, f"{call}: {tensor.name} is already freed; alloc_tensor again")
        if state == _QUEUED:
            raise Fault(Kind.FLAG, f"{call}: {tensor.name} waits in {self._name}; deque it first")
        return slot

    def _queued_slot(self, tensor: LocalTensor) -> Any:
        slot = self._slot(tensor, "deque")
        require(
            self._states[slot] == _QUEUED,
            Kind.DEADLOCK,
            f"{tensor.name} is not in the queue {self._name}; enque it first",
        )
        return slot


class TQue(TQueBind):
    """A queue at one position: VECIN leads from GM to the vector unit, and VECOUT back."""

    @ascendc("TQue<pos, depth, _>()")
    def __init__(self, pos: TPosition = TPosition.VECIN, depth: int = 1) -> None:
        super().__init__(*ends(pos), depth)
