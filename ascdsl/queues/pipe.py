"""The owners of on-chip memory: the pipe, and the pools that it is divided into."""

from __future__ import annotations

from typing import Any, NoReturn

from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import at_exit, get_target, require, shared, suggested_name
from ascdsl.language.core import (
    HardEvent,
    LocalTensor,
    PipeID,
    TPosition,
    init_soc_state,
    pipe_barrier,
)
from ascdsl.language.scalars import Int, describe, integer, saved
from ascdsl.queues.buffer import TBuf
from ascdsl.queues.queue import TQueBind
from ascdsl.queues.resources import MATMUL_FLAGS, MAX_BUFFERS, BufferSpace, resources, whole_blocks
from ascdsl.queues.routes import checked_position
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.sync import EVENT_IDS
from ascdsl_isa.machine.core import Space

_MESSAGE_BYTES = 128


class _Owner:
    def _take(self, taker: BufferSpace, size: Int, buffers: Int) -> Int:
        """The address of `size` bytes, which hold so many buffers."""
        raise NotImplementedError

    @ascendc("InitBuffer(que, num, len) -> True", "InitBuffer(buf, len) -> True")
    def init_buffer(
        self,
        que: TQueBind | TBuf | None = None,
        num: Int = 0,
        len: Int | None = None,
        *,
        buf: TBuf | None = None,
    ) -> None:
        """Gives a queue `num` buffers of `len` bytes, or a TBuf `num` bytes.

        Lengths are rounded up to 32 bytes, and may be run-time values.
        """
        taker = que if buf is None else buf
        if isinstance(taker, TBuf):
            length = whole_blocks(num if len is None else len, taker.memory.name)
            taker.memory.assign(self._take(taker.memory, length, 1), length, 1)
            return
        if not isinstance(taker, TQueBind):
            raise Fault(Kind.TYPE, f"init_buffer takes a queue or a TBuf, not {describe(taker)}")
        name = taker.memory.name
        if len is None:
            raise Fault(Kind.TYPE, f"{name} is a queue, so the call is init_buffer(que, num, len)")
        length, num = whole_blocks(len, name), integer(num, "num")
        taker.assign(self._take(taker.memory, num * length, num), length, num)

    @ascendc("InitBufPool(buf_pool, len, share_buf?) -> True")
    def init_buf_pool(
        self, buf_pool: TBufPool, len: Int = 0, share_buf: TBufPool | None = None
    ) -> None:
        """Gives a pool `len` bytes of its own, or the first `len` bytes of the pool `share_buf`."""
        for pool in (buf_pool, share_buf or buf_pool):
            if not isinstance(pool, TBufPool):
                raise Fault(Kind.TYPE, f"init_buf_pool takes TBufPools, not {describe(pool)}")
        length = whole_blocks(len, buf_pool.memory.name)
        if share_buf is None:
            buf_pool.assign(self._take(buf_pool.memory, length, 0), length)
            return
        _require_room(share_buf.memory, 0, buf_pool.memory, length)
        buf_pool.assign(share_buf.memory.address, length)


def _require_room(pool: BufferSpace, used: Int, taker: BufferSpace, size: Int) -> None:
    pool.require_assigned()
    if taker.position.space is not pool.position.space:
        raise Fault(
            Kind.TYPE,
            f"{taker.name} lies in {taker.position.space.name}, but {pool.name} is a pool in "
            f"{pool.position.space.name}",
        )
    require(
        used + size <= pool.length,
        Kind.BOUNDS,
        f"{taker.name} needs {size} bytes, but {used} of the {pool.length} in {pool.name} are "
        "taken; make the pool larger, or reset it first",
    )


class TBufPool(_Owner):
    """A part of UB or L1 that one stage of a kernel divides into at most `buf_id_size` buffers."""

    @ascendc("TBufPool<pos, buf_id_size>()")
    def __init__(self, pos: TPosition, buf_id_size: int = 4) -> None:
        self.memory = BufferSpace(checked_position(pos), suggested_name("pool"))
        self._most_buffers = buf_id_size
        self._buffers: Any = 0
        self._used: Any = 0

    def assign(self, address: Int, length: Int) -> None:
        """Takes the memory that `init_buf_pool` found for it."""
        self.memory.assign(address, length, 1)
        self._buffers = self._used = 0

    @ascendc("Reset()", "~TBufPool()")
    def reset(self) -> None:
        """Waits for the flags of its freed buffers. All its memory is then free again."""
        resources().events.reclaim_all(self.memory.place(0), self.memory.place(1))
        self._buffers = self._used = 0

    @ascendc("GetCurAddr()")
    def _next_address(self) -> Int:
        address: Int = self.memory.address + self._used
        return address

    @ascendc("SetCurAddr(address)")
    def _move_on(self, address: Int) -> None:
        """For a pool whose `InitBuffer` the user has written in C++."""
        _require_room(self.memory, self._used, self.memory, address - self._next_address())
        self._used = address - self.memory.address

    def _take(self, taker: BufferSpace, size: Int, buffers: Int) -> Int:
        _require_room(self.memory, self._used, taker, size)
        self._buffers += buffers
        require(
            self._buffers <= self._most_buffers,
            Kind.LIMIT,
            f"{taker.name} makes {self._buffers} buffers in {self.memory.name}, whose buf_id_size "
            f"is {self._most_buffers}; raise that",
        )
        address: Int = saved(self._next_address(), f"{taker.name}_address")
        self._used += size
        return address


class TPipe(_Owner):
    """Allocates a core's buffers, from address 0 up, and its event ids.

    When the kernel ends, it waits for the flags that freed buffers have left set. On a
    cube core of dav-2201 it keeps M_MTE1 ids 0 to 2 set, as the vendor's pipe does for its Matmul.
    """

    @ascendc("TPipe()")
    def __init__(self) -> None:
        init_soc_state()
        self.init()
        at_exit(shared(_ExistingPipe).destroy)

    @ascendc("Init()")
    def init(self) -> None:
        """Starts again with no buffers. A pipe that is still in use is destroyed first."""
        self.destroy()
        resources().forget()
        resources().alive = True
        if get_target().arch == 2201:
            for _ in range(MATMUL_FLAGS):
                resources().events.take(HardEvent.M_MTE1)
            resources().prime()

    @ascendc("Reset()")
    def reset(self) -> None:
        """Frees all memory and event ids. It has no barrier: the pipes keep running."""
        resources().events.reclaim_all()
        init_soc_state()
        resources().forget()

    @ascendc("Destroy()", "~TPipe()")
    def destroy(self) -> None:
        """Waits for the flags of freed buffers and then for every pipe, and frees everything."""
        self._destroy(waits_for_pipes=True)

    @ascendc("DestroyWithoutPipeAll()")
    def destroy_without_pipe_all(self) -> None:
        """The same as `destroy`, but the pipes keep running."""
        self._destroy(waits_for_pipes=False)

    @jit
    def _destroy(self, waits_for_pipes: bool) -> None:
        if resources().alive:
            resources().events.reclaim_all()
            resources().unprime()
            if waits_for_pipes:
                pipe_barrier(PipeID.PIPE_ALL)
            resources().forget()
            resources().alive = False

    @ascendc("AllocEventID<event>()", "AllocEventID(event)")
    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> Int:
        """Returns an id that no queue uses until it is released."""
        event_id: Int = resources().events.take(_checked_event(event))
        return event_id

    @ascendc("FetchEventID<event>()", "FetchEventID(event)")
    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> Int:
        """Returns an id that is free now. Set and wait for it before the next call on a queue."""
        event_id: Int = resources().events.fetch(_checked_event(event))
        return event_id

    @ascendc("ReleaseEventID<event>(id)", "ReleaseEventID(event, id)")
    def release_event_id(self, id: Int, event: HardEvent = HardEvent.V_S) -> None:
        """Frees an id that `alloc_event_id` has returned."""
        events = resources().events
        require(
            events.was_handed_out(_checked_event(event), id % EVENT_IDS) & (id // EVENT_IDS == 0),
            Kind.FLAG,
            f"id {id} of {event.name} is not allocated; release what alloc_event_id returned",
        )
        events.release(event, id)

    @ascendc("BecomeHandle()")
    def _become_handle(self) -> None:
        """`GetTPipePtr` calls this in place of the constructor."""

    def get_base_addr(self, logic_pos: TPosition | None = None) -> NoReturn:
        """Is refused, because it is not modelled. Every buffer starts at address 0."""
        raise Fault(Kind.TYPE, "get_base_addr is not modelled; every buffer starts at address 0")

    def _take(self, taker: BufferSpace, size: Int, buffers: Int) -> Int:
        state = resources()
        require(state.alive, Kind.UNINITIALIZED, "the pipe is destroyed; call its init() first")
        state.buffers += buffers
        require(
            state.buffers <= MAX_BUFFERS,
            Kind.LIMIT,
            f"{taker.name} makes {state.buffers} buffers, and a pipe holds {MAX_BUFFERS}; call "
            "init_buffer outside loops, or reset the pipe",
        )
        if taker.position is TPosition.TSCM:
            return state.take_tscm(size, taker.name)
        return state.take(taker.position.space, size, taker.name)


def _checked_event(event: object) -> HardEvent:
    if not isinstance(event, HardEvent):
        raise Fault(
            Kind.TYPE, f"expected an event such as asc.HardEvent.MTE2_V, not {describe(event)}"
        )
    return event


class _ExistingPipe(TPipe):
    def __init__(self) -> None:
        """A pipe's state belongs to the kernel, so another handle on it needs no setting up."""


def get_tpipe_ptr() -> TPipe:
    """The kernel's pipe."""
    require(resources().alive, Kind.UNINITIALIZED, "there is no pipe; make an asc.TPipe() first")
    return shared(_ExistingPipe)


@ascendc("PopStackBuffer<T=pop_local, pos>(&pop_local) -> True")
def pop_stack_buffer(pop_local: LocalTensor, pos: TPosition = TPosition.VECCALC) -> None:
    """Makes `pop_local` a view of all the memory at this position that the pipe has not allocated.

    The memory stays free, and high-level calls without a `temp_buffer` also work in it. As in the
    vendor's headers, it ends 128 bytes before the end of UB on dav-2201, and 8 KiB on dav-3510.
    """
    get_tpipe_ptr()
    space = checked_position(pos).space
    used = resources().used[space]
    target = get_target()
    kept = _MESSAGE_BYTES if target.arch == 2201 else target.reserved[Space.UB]
    free = target.sizes[space] - (kept if space is Space.UB else 0) - used
    require(
        free > 0,
        Kind.BOUNDS,
        f"pop_stack_buffer: the pipe has already allocated all of {space.name}",
    )
    rest = LocalTensor(pop_local.dtype, pos, used, free * 8 // pop_local.dtype.bits)
    pop_local.view, pop_local.position = rest.view, pos
