"""An Operation, boiled down to the numbers that compiled code needs to issue and order it."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ascdsl_backends.interpreter.native.elements import element_code
from ascdsl_backends.interpreter.stream import records
from ascdsl_backends.interpreter.stream.poll_records import FLUSHES_ALL, FLUSHES_LINE, Polling
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition import sync
from ascdsl_isa.instructions.definition.operation import Access, Operation
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Show
from ascdsl_isa.instructions.scalar_unit import ScalarAccess
from ascdsl_isa.instructions.uncached import ScalarAtomic, Uncached
from ascdsl_isa.machine.core import Pipe, Space, State
from ascdsl_isa.machine.granules import ceil_div, gcd, signed_word
from ascdsl_isa.machine.target import Target

_EVERY_PIPE = sum(1 << pipe for pipe in Pipe if pipe is not Pipe.S)
_END_OF_BLOCK = sync.Drain(ends_block=True)
_FULL_FLUSHES = sync.Flush(True), _END_OF_BLOCK


def has_dynamic_address(region: Region) -> bool:
    """Whether its start is relative to a row's address."""
    return region.space is Space.GM or (region.tensor is not None and region.tensor.dynamic)


def _seen(operation: Operation) -> list[Access]:
    """Its footprint, and what it shows."""
    watched = [view for step in operation.steps if isinstance(step, Show) for view in step.views]
    return [*operation.footprint, *(Access(view, writes=False) for view in watched)]


def digest(operation: Operation, target: Target) -> tuple[dict[str, Any], list[tuple[int, ...]]]:
    """The fields of its IssuedOp record, and its Extent records.

    Two more fields, "state" and "blocks", hold words that the record only refers to.
    """
    accesses = _seen(operation)
    extents: list[tuple[int, ...]] = [
        (region.space, region.sub_block, access.writes, region.relocation, *region.hull)
        for access in accesses
        if not has_dynamic_address(region := access.region)
    ]
    fields = {
        "pipe": operation.pipe,
        "works": operation.sync == _END_OF_BLOCK
        or (bool(accesses) and not isinstance(operation.instruction, ScalarAccess)),
        # Unit flags belong to fixed blocks of L0C.
        "relocatable": operation.instruction.relocatable(target)
        and not isinstance(operation.sync, sync.UnitFlag),
        "relied_on": sum({1 << state for state in operation.instruction.relies_on(target)}),
        **_changes(operation.instruction.changes(target)),
        **_dynamic(operation, accesses, target),
        **sync_fields(operation.sync),
    }
    return fields, extents


def _changes(changes: Mapping[State, int]) -> dict[str, Any]:
    if not changes:
        return {}
    words = [signed_word(changes[state]) for state in sorted(changes)]
    return {"changed": sum(1 << state for state in changes), "state": words}


def dynamic_fields(operation: Operation, target: Target) -> dict[str, Any]:
    return _dynamic(operation, _seen(operation), target)


def _dynamic(operation: Operation, seen: list[Access], target: Target) -> dict[str, Any]:
    accesses = [each for each in seen if has_dynamic_address(each.region)]
    if not accesses:
        return {}
    instruction = operation.instruction
    tensor = next(tensor for tensor in instruction.tensors() if tensor.dynamic)
    scalar = isinstance(instruction, ScalarAccess)
    lows, highs = zip(*[access.region.hull for access in accesses], strict=True)
    writes = any(access.writes for access in accesses)
    return {
        "dynamic_space": tensor.space,
        "dynamic_in_gm": tensor.space is Space.GM,
        "dynamic_reads": any(not access.writes for access in accesses)
        or isinstance(operation.instruction, ScalarAtomic),
        "dynamic_writes": writes,
        "dynamic_alignment": instruction.alignment(tensor, target),
        "dynamic_low": min(lows),
        "dynamic_high": max(highs),
        "element": element_code(tensor.dtype) if scalar else 0,
        # The vendor's compiler does not cover a scalar store to GM.
        "auto_synced": scalar and not (writes and tensor.space is Space.GM),
    }


def on_chip_operands(operation: Operation) -> list[tuple[Tensor, int, int]]:
    """Each with the hull of what is touched, counted from its address.

    Operands that share a relocation count as one. They come first, in its order.
    """

    def identity(tensor: Tensor) -> object:
        return tensor.relocation or (tensor.operand, tensor.address)

    tensors = [tensor for tensor in operation.instruction.tensors() if not tensor.dynamic]
    hulls: dict[object, tuple[int, int]] = {}
    for access in operation.footprint:
        if tensor := access.region.tensor:
            low, high = access.region.hull
            known = hulls.get(identity(tensor), (low, high))
            hulls[identity(tensor)] = min(low, known[0]), max(high, known[1])
    distinct = {identity(tensor): tensor for tensor in tensors}
    found = []
    for key, tensor in sorted(distinct.items(), key=lambda item: not item[1].relocation):
        low, high = hulls.get(key, (tensor.address, tensor.address))
        found.append((tensor, low - tensor.address, high - tensor.address))
    return found


def is_cached(operation: Operation) -> bool:
    """Whether it is a scalar access that reaches GM, if at all, through the scalar cache."""
    instruction = operation.instruction
    return isinstance(instruction, ScalarAccess) and not isinstance(instruction, Uncached)


def gm_use(operation: Operation, polling: Polling) -> tuple[int, ...]:
    """Its GmUse record."""
    instruction, rule = operation.instruction, operation.sync
    flushes = FLUSHES_LINE if isinstance(rule, sync.Flush) else 0
    if rule in _FULL_FLUSHES:
        flushes = FLUSHES_ALL
    stores = [each for each in operation.footprint if each.writes and each.region.space is Space.GM]
    regions = [each.region for each in stores]
    run = max((region.run for region in regions), default=1)
    pitches = [pitch for region in regions for _, pitch in region.axes]
    pitch = gcd(*pitches, *(region.start - regions[0].start for region in regions))
    update = instruction.update if isinstance(instruction, ScalarAtomic) else 0
    atomic = any(each.atomic for each in stores)
    return polling, flushes, update, is_cached(operation), atomic, run, max(pitch, run)


def channel_of(waited: sync.Flag | sync.Mutex | sync.CrossCore) -> int:
    """Where, on its own core, a wait of this kind looks for signals."""
    match waited:
        case sync.Flag():
            pair = waited.source * records.PIPES + waited.destination
            if waited.id == sync.PRIVATE_ID:
                return records.PRIVATE_CHANNELS + pair
            return records.FLAG_CHANNELS + pair * sync.EVENT_IDS + waited.id
        case sync.Mutex():
            return records.MUTEX_CHANNELS + waited.id
        case sync.CrossCore():
            first = records.PAIR_CHANNELS if waited.mode == 4 else records.COUNTER_CHANNELS
            return first + waited.id


def sync_fields(rule: sync.Sync | None) -> dict[str, Any]:
    match rule:
        case sync.Flag():
            action = records.AWAIT if rule.wait else records.SIGNAL
            return {"sync": action, "channel": channel_of(rule), "cause": records.BY_FLAG}
        case sync.Mutex():
            action = records.LOCK if rule.lock else records.SIGNAL
            return {"sync": action, "channel": channel_of(rule), "cause": records.BY_MUTEX}
        case sync.CrossCore(wait=True):
            cause = records.BY_CROSS_CORE_FLAG
            return {"sync": records.AWAIT, "channel": channel_of(rule), "cause": cause}
        case sync.CrossCore():
            channel = records.GATHER_CHANNELS + 32 * rule.mode + rule.id
            return {
                "sync": records.GATHER,
                "channel": channel,
                "mode": rule.mode,
                "flag_id": rule.id,
            }
        case sync.UnitFlag():
            return {
                "sync": records.UNIT_FLAG,
                "needs_full": rule.needs_full,
                "flips": rule.flips,
                "blocks": _unit_flag_mask(rule.blocks),
            }
        case sync.Drain():
            return {"drains": _EVERY_PIPE}
        case _:
            return {}


def _unit_flag_mask(blocks: Region) -> Any:
    mask = 0
    region = blocks.merged()
    if blocks.size > 0:
        for steps in itertools.product(*(range(0, n * pitch, pitch) for n, pitch in region.axes)):
            start = region.start + sum(steps)
            end = ceil_div(start + region.run, sync.UNIT_FLAG_BYTES)
            mask |= (1 << end) - (1 << (start // sync.UNIT_FLAG_BYTES))
    if mask.bit_length() > 64 * records.UNIT_FLAG_WORDS:
        covered = 64 * records.UNIT_FLAG_WORDS * sync.UNIT_FLAG_BYTES
        raise Fault(Kind.LIMIT, f"unit flags are modelled only in the first {covered} bytes of L0C")
    return np.frombuffer(mask.to_bytes(8 * records.UNIT_FLAG_WORDS, "little"), "<u8")
