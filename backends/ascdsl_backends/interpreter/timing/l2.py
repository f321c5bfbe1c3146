"""What L2 holds: least-recently-used replacement with write-back, in constant time per line.

Each line of GM notes the epoch of its latest use, and each epoch counts its lines. Evicting the
oldest epoch as a whole then takes one step.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_backends.interpreter.timing.records import (
    LINE_BYTES,
    LINE_SHIFT,
    SECTOR_SHIFT,
    Chip,
    Cost,
    L2Epoch,
    L2Head,
    Shared,
    Walk,
)
from ascdsl_isa.machine.core import Space

EPOCHS_PER_FILL = 512
"""How finely age is told apart: so many epochs fill the cache."""

_GM = int(Space.GM)

# A line's state is its epoch, then a dirty bit, then a bit for each of its four sectors.
EPOCH_SHIFT, _DIRTY, SECTORS = 5, 16, 15
_BITS_SET = 0x4332_3221_3221_2110  # one hex digit for each set of sectors


@inner
def _pass_bursts(chip: Chip, shared: Shared, cost: Cost, walk: Walk, low: int) -> None:
    """Visits the lines of the bursts along a walk's innermost axis."""
    lines, epochs, traffic = shared.lines, shared.epochs, shared.traffic[0]
    head, mask = shared.l2[0], len(epochs) - 1
    now, oldest, launched = head.epoch, head.oldest_epoch, head.first_epoch
    run, pitch, cached = walk.run, walk.pitches[0], not cost.bypass_l2
    dirty = _DIRTY if cost.destination == _GM else 0
    fill = (chip.fill_bytes >> SECTOR_SHIFT) - 1 if cached and not dirty else 0
    unit = chip.alignment_bytes - 1
    misaligned = requests = dirty_lines = were_dirty = touched = 0
    for _ in range(walk.counts[0]):
        misaligned += (low & unit) + ((run - 1) & unit) > unit
        first, last = low >> SECTOR_SHIFT & ~fill, (low + run - 1) >> SECTOR_SHIFT | fill
        low += pitch
        for line in range(first >> 2, (last >> 2) + 1):
            wanted = SECTORS if line > first >> 2 else SECTORS << (first & 3) & SECTORS
            wanted &= SECTORS if line < last >> 2 else SECTORS >> (~last & 3)
            requests += 1
            epoch = held = 0
            if cached:
                state = lines[np.uint64(line)]
                epoch = state >> EPOCH_SHIFT
                if epoch >= oldest:
                    held = state & (_DIRTY | SECTORS)
                    epochs[epoch & mask].lines -= 1
                    if held & _DIRTY:
                        epochs[epoch & mask].dirty -= 1
                        were_dirty += 1
                else:
                    head.free_lines -= 1
                touched += epoch < launched
                lines[np.uint64(line)] = now << EPOCH_SHIFT | held | wanted | dirty
                dirty_lines += (held | dirty) >> 4
            if wanted & ~held:
                absent = (_BITS_SET >> 4 * (wanted & ~held) & 7) << SECTOR_SHIFT
                traffic.misses += 1
                traffic.fetched += absent
                traffic.refetched += absent if launched <= epoch < oldest else 0
    epochs[now & mask].lines += cached * requests
    epochs[now & mask].dirty += dirty_lines
    head.touched_lines += touched
    traffic.dirtied += dirty_lines - were_dirty
    traffic.requests += requests
    traffic.bursts += walk.counts[0]
    traffic.bytes += walk.counts[0] * run
    traffic.misaligned += misaligned
    traffic.misaligned_bytes += misaligned * run


@inlined
def _make_room(head: L2Head, chip: Chip, epochs: Array[L2Epoch], taken: int) -> int:
    """Evicts until the lines just taken fit. Returns the dirty bytes that they displaced."""
    mask = len(epochs) - 1
    head.epoch += epochs[head.epoch & mask].lines * EPOCHS_PER_FILL >= chip.l2_lines
    while head.free_lines < 0 or head.epoch - head.oldest_epoch > mask:
        oldest = epochs[head.oldest_epoch & mask]
        head.free_lines += oldest.lines
        head.unwritten += oldest.dirty
        oldest.lines = oldest.dirty = 0
        head.oldest_epoch += 1
    written = head.unwritten * taken / (head.free_lines + taken) if taken else 0.0
    head.unwritten -= written
    return int(written * LINE_BYTES)


@inlined
def visit(chip: Chip, shared: Shared, cost: Cost, address: int) -> None:
    """Passes each burst of a copy through L2, and leaves the totals in `shared.traffic`."""
    head, traffic = shared.l2[0], shared.traffic[0]
    traffic.bursts = traffic.misaligned = traffic.bytes = traffic.misaligned_bytes = 0
    traffic.requests = traffic.misses = traffic.fetched = traffic.refetched = traffic.dirtied = 0
    offset = address & ((1 << BUFFER_SHIFT) - 1)
    base = (shared.first_lines[(address >> BUFFER_SHIFT) - 1] << LINE_SHIFT) + offset
    free_before = head.free_lines
    for index in range(cost.first_walk, cost.first_walk + cost.walks):
        walk = shared.walks[index]
        for position in range(walk.outer):
            low, rest, axis = base + walk.start, position, 1
            while rest:
                low += rest % walk.counts[axis] * walk.pitches[axis]
                rest, axis = rest // walk.counts[axis], axis + 1
            _pass_bursts(chip, shared, cost, walk, low)
    traffic.written = _make_room(head, chip, shared.epochs, free_before - head.free_lines)
    if head.steady:  # each dirty line is written back some time, so a launch pays for its own
        traffic.written = traffic.dirtied * LINE_BYTES
    if cost.destination == _GM:
        traffic.written += cost.bypass_l2 * traffic.fetched
        if not cost.atomic:  # a plain store needs nothing of what it replaces
            traffic.fetched = traffic.refetched = 0
    traffic.waits_for_hbm = traffic.fetched > 0 or cost.bypass_l2
