"""The Stream of one launch, as its producer and the interpreter see it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array, empty, grown, typed, zeros
from ascdsl_backends.interpreter.stream import implied, overruns, records
from ascdsl_backends.interpreter.stream.batch import Batch, Launch
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.digest import has_dynamic_address
from ascdsl_backends.interpreter.stream.memory import Memory
from ascdsl_backends.interpreter.stream.poll_records import (
    WRITES_LOGGED,
    Change,
    LoggedWrite,
    Poller,
    PollHead,
    Polling,
)
from ascdsl_backends.interpreter.stream.records import Channel, Core, Edge, Head, Link, Row, Token
from ascdsl_backends.interpreter.stream.sites import IssueSite
from ascdsl_backends.interpreter.stream.wiring import Lookup, Order
from ascdsl_backends.settings import Settings
from ascdsl_backends.uses import Use
from ascdsl_isa.diagnostics import Fault, KernelError, Kind, Site
from ascdsl_isa.instructions.definition.operation import overrun
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.instructions.definition.sync import UNIT_FLAG_BYTES
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program.scalar import INT_MAX

BATCH_ROWS = 1 << 16
_SIGNALS = 1 << 19
_OPEN_RUNS = 16
_PLACEMENT_BUCKETS = 1 << 13
_EAGERNESS = np.array([0, 1, 4, 12, 32, 96, 255])
"""Under an arbitrary schedule, how often in 256 tries a pipe moves when it could."""


class NumericsNeeded(Exception):
    """The scalar unit wants data that was not computed, so the launch has to start again."""


class Consuming(Protocol):
    """What a scalar access may have to wait for."""

    def catch_up(self, batch: Batch) -> Sequence[BoundLoop[Any]]:
        """Checks and executes a partial batch. Returns the loops that can do so next time."""

    def await_execution(self) -> None:
        """Waits until every whole batch has been checked and executed."""


def plan_launch(
    name: str,
    site: Site,
    catalog: Catalog,
    blocks: int,
    arrays: Mapping[str, NDArray],
    settings: Settings,
    auto_sync: bool,
    uses: Mapping[str, Use] | None = None,
) -> Launch:
    """Places the blocks on cores and the arguments in memory."""
    if not 1 <= blocks <= settings.max_blocks:
        kind = Kind.RANGE if blocks < 1 else Kind.LIMIT
        remedy = "" if blocks < 1 else "; loop inside the kernel, or raise the option max_blocks"
        message = f"{name} is launched with {blocks} blocks, not 1 to {settings.max_blocks}{remedy}"
        raise KernelError([Fault(kind, message).at(site)])
    units = catalog.kind.cores
    groups = min(blocks, catalog.target.parallel_blocks(catalog.kind))
    cores = zeros(Core, groups * len(units))
    cores["unit"] = units * groups
    cores["sub_block"] = [units[:at].count(unit) for at, unit in enumerate(units)] * groups
    cores["group"] = cores["block"] = np.arange(len(cores)) // len(units)
    memory = Memory(catalog.target, catalog.kind, groups, arrays, uses or {})
    return Launch(name, site, blocks, auto_sync, settings, catalog, memory, cores)


class InstructionStream:
    """A producer issues into `order` and `lookup`, and the interpreter takes batches out."""

    def __init__(self, launch: Launch, *, computes: bool, scalar_accesses: bool) -> None:
        self.launch = launch
        self.computes = computes
        for field in ("uses", "inherited", "slack"):
            launch.catalog.ops.array[field][: launch.catalog.ops.count] = 0
        self.order = _new_order(launch, computes, scalar_accesses)
        self.lookup = _new_lookup(launch)
        self.head = self.order.head[0]
        self.consumers: Consuming | None = None
        self._spare: dict[str, Array[Any]] = {}
        self._rewire()

    def log_writes(self) -> None:
        """A producer whose kernel may poll GM calls this before it issues anything."""
        self.order = self.order._replace(
            pollers=zeros(Poller, len(self.launch.cores)),
            writes=zeros(LoggedWrite, 2, WRITES_LOGGED),
            changes=zeros(Change, WRITES_LOGGED),
        )
        self.order.polls[0].active = True
        self.order.pollers["op"] = self.order.pollers["marked_op"] = -1

    def stale_poll(self, index: int) -> Fault | None:
        """Explains a loop that a core does not leave, if it waits for a word in its own cache."""
        core, memory = self.launch.cores[index], self.launch.memory
        entries = self.launch.catalog.entries
        if not core.access_address or entries[core.access_op].origin.polling is not Polling.STALE:
            return None
        buffer, offset = memory.buffer_at(core.access_address)
        end = offset + self.order.ops[core.access_op].dynamic_high
        return Fault(
            Kind.DEADLOCK,
            f"this loop waits for ever for a change of bytes {offset} to {end} of argument "
            f"{' or '.join(memory.gm[buffer].names)} in GM; get_value reads the core's own cache, "
            "so call data_cache_clean_and_invalid in the loop, and check that a core writes there",
        )

    def log_accesses(self) -> None:
        """Gives each scalar access a row of its own, and an entry in `order.accesses`."""
        room = len(self.order.rows) + len(self.launch.cores)
        self.order = self.order._replace(accesses=empty(records.LoggedAccess, room))

    def take(self) -> Batch:
        """The rows released since the previous call."""
        head, batch = self.head, self._released(partial=False)
        head.rows = head.edges = head.cuts = head.caught_up = head.following = 0
        head.stretch, head.awaited = head.stretch + 1, False
        return batch

    def _released(self, partial: bool) -> Batch:
        head, cores = self.head, self.launch.cores
        return Batch(
            self.order.rows[: head.rows],
            self.order.edges[: head.edges],
            self.order.cuts[: head.cuts],
            head.tokens,
            finished=cores["finished"] & (cores["holding"] == 0),
            waiting=cores["stuck"].copy(),
            partial=partial,
        )

    def spare_the_batch(self) -> None:
        """Issues into other arrays from now on, so the latest batch lasts one more round."""
        used = {name: getattr(self.order, name) for name in ("rows", "edges", "cuts")}
        spare = self._spare or _batch_arrays()
        self.order, self._spare = self.order._replace(**spare), used

    def held(self, core: int) -> list[Array[Row]]:
        """For each pipe of a core, the rows that it has issued and that cannot move yet."""
        state, queues = self.launch.cores[core], self.order.queues[core]
        return [
            queue[np.arange(released + 1, issued + 1) % len(queue)]
            for queue, released, issued in zip(queues, state.released, state.issued, strict=True)
        ]

    def serve(self, status: int) -> None:
        """Does what `issue` or `access` asked for, or raises the Fault that it met."""
        launch = self.launch
        self.head.following = 0  # their tables may be out of date now
        if self.consumers and status not in (records.NEW_OPERATION, records.NEEDS_ROOM):
            self.consumers.await_execution()
        if status == records.NEEDS_CATCHING_UP:
            assert self.consumers
            loops = self.consumers.catch_up(self._released(partial=True))
            self.head.followers[: len(loops)] = [(each.function, each.argument) for each in loops]
            self.head.following = len(loops)
        elif status == records.NEW_OPERATION:
            if len(launch.catalog.entries) >= launch.settings.max_operations:
                raise Fault(
                    Kind.LIMIT,
                    f"the kernel has issued {launch.settings.max_operations} instructions that "
                    "differ in their sizes or strides; raise the option max_operations",
                )
            launch.catalog.define(launch.settings.allow)
            self._rewire()
        elif status == records.NEEDS_ROOM:
            launch.memory.placements = grown(
                launch.memory.placements, 2 * self.head.placements + 64
            )
            self._rewire()
        elif status == records.NEEDS_COPY:
            launch.memory.make_private(launch.memory.buffer_at(self.head.address)[0])
        elif status == records.NEEDS_NUMERICS:
            raise NumericsNeeded
        elif status != records.NEEDS_EXECUTION:
            fault = self._dynamic_fault(status)
            if status != records.OUT_OF_BOUNDS or not overruns.goes_on(launch, self.head, fault):
                raise fault

    def add_site(self, site: IssueSite) -> int:
        """For a producer that meets its sites as it runs."""
        index = self.launch.catalog.add_site(site)
        self._rewire()
        return index

    def _rewire(self) -> None:
        catalog = self.launch.catalog
        ops, block_words = catalog.ops.array, catalog.block_words.array
        if self.order.ops is not ops or self.order.block_words is not block_words:
            self.order = self.order._replace(ops=ops, block_words=block_words)
        self.lookup = self.lookup._replace(**_growing(self.launch))

    def _dynamic_fault(self, status: int) -> Fault:
        operation = self.launch.catalog.entries[self.head.op].operation
        instruction, memory = operation.instruction, self.launch.memory
        tensor = next(tensor for tensor in instruction.tensors() if tensor.dynamic)
        address, base, size = self.head.address, self.head.base, self.head.size
        what = f"{instruction.mnemonic}: {tensor.operand} ({tensor.name})"
        if status == records.MISALIGNED:
            multiple = instruction.alignment(tensor, self.launch.target)
            return Fault(
                Kind.ALIGNMENT,
                f"{what} starts {address % multiple} bytes past a multiple of {multiple} in "
                f"{tensor.space.name}; keep its address and offset aligned",
            )
        owners = [(tensor.name, base, size)] if size != -1 else []
        if tensor.space is Space.GM:
            index, offset = memory.buffer_at(base)
            if not 0 <= index < len(memory.gm):
                return Fault(Kind.BOUNDS, f"{what} points at {base:#x}, which is in no argument")
            buffer = memory.gm[index]
            if status == records.READ_ONLY:
                return Fault(
                    Kind.TYPE,
                    f"{what} is written, but argument {buffer.name} is read-only; pass a writable "
                    "array, such as its .copy()",
                )
            owners.append((f"argument {buffer.name}", base - offset, buffer.size))
        else:
            owners.append((tensor.space.name, 0, self.launch.target.sizes[tensor.space]))
        regions = [
            access.region for access in operation.footprint if has_dynamic_address(access.region)
        ]
        for owner, start, extent in owners:
            for region in regions:
                low, high = (address + end - start for end in region.hull)
                if low < 0 or high > extent:
                    return overrun(instruction, region, low, owner, extent)
        return Fault(Kind.BOUNDS, f"{what} reaches outside {owners[-1][0]}; show fewer elements")


def _batch_arrays() -> dict[str, Array[Any]]:
    kinds: dict[str, type] = {"rows": Row, "edges": Edge, "cuts": np.int64}
    return {name: empty(kind, BATCH_ROWS) for name, kind in kinds.items()}


def _new_order(launch: Launch, computes: bool, scalar_accesses: bool) -> Order:
    cores, target, settings = launch.cores, launch.target, launch.settings
    groups = len(cores) // len(launch.kind.cores)
    heads = zeros(Head, 1)
    head = heads[0]
    head.stretch, head.free_token = 1, -1
    head.blocks, head.groups = launch.blocks, groups
    head.cores_per_group, head.depth = len(launch.kind.cores), target.queue_depth
    head.local, head.defined = launch.memory.local.ctypes.data, launch.memory.defined.ctypes.data
    head.max_operations = min(settings.max_operations, INT_MAX)
    head.computes, head.checks = computes, settings.check
    head.auto_sync = launch.auto_sync and scalar_accesses
    if settings.schedule is not None:
        # Two consecutive seeds rank the pipes in opposite orders, so few seeds cover much.
        pair, reverse = divmod(abs(settings.schedule), 2)
        random = np.random.default_rng(pair)
        head.random = np.uint64(random.integers(1, 1 << 63))
        ranks = random.permutation(records.PIPES)
        head.eagerness[:] = _EAGERNESS[-1 - ranks if reverse else ranks]
    ring = 1 << (target.queue_depth + implied.MOST_ROWS).bit_length()
    unit_flags = min(target.sizes[Space.L0C] // UNIT_FLAG_BYTES, 64 * records.UNIT_FLAG_WORDS)
    return Order(
        head=heads,
        cores=cores,
        ops=launch.catalog.ops.array,
        block_words=launch.catalog.block_words.array,
        queues=empty(Row, len(cores), records.PIPES, ring),
        channels=zeros(Channel, len(cores), records.CHANNELS),
        nodes=empty(Link, _SIGNALS),
        tokens=empty(Token, _SIGNALS),
        full_blocks=zeros(np.uint64, groups, records.UNIT_FLAG_WORDS),
        block_tokens=zeros(np.int32, groups, unit_flags),
        **_batch_arrays(),
        accesses=zeros(records.LoggedAccess, 0),
        polls=zeros(PollHead, 1),
        pollers=zeros(Poller, 0),
        writes=zeros(LoggedWrite, 2, 0),
        changes=zeros(Change, 0),
    )


def _growing(launch: Launch) -> dict[str, Array[Any]]:
    """The arrays of a Lookup that Python replaces with longer ones."""
    catalog = launch.catalog
    return {
        "sites": catalog.site_records.array,
        "keys": catalog.keys.array,
        "slots": catalog.slots,
        "key": catalog.key,
        "templates": catalog.templates.code.array,
        "registers": catalog.templates.registers.array,
        "extents": catalog.extents.array,
        "relocations": catalog.relocations.array,
        "placements": launch.memory.placements,
    }


def _new_lookup(launch: Launch) -> Lookup:
    memory, cores = launch.memory, len(launch.cores)
    sizes = np.array([launch.target.sizes.get(space, 0) for space in Space], np.int64)
    activity_words = (sizes[Space.UB] + sizes[Space.SPR]) // (32 * 64) + 1
    return Lookup(
        **_growing(launch),
        catalog=launch.catalog.heads,
        buckets=zeros(np.int32, _PLACEMENT_BUCKETS),
        buffers=memory.buffers,
        offsets=memory.offsets,
        sizes=typed(sizes),
        poisoned=zeros(np.int32, len(memory.local) // 512 + 1),
        activity=zeros(np.int64, cores, records.PIPES, 2, activity_words),
        runs=zeros(np.int64, cores, _OPEN_RUNS),
    )
