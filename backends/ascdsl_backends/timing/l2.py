"""What L2 holds: least-recently-used replacement with write-back, in constant time per line.

Each line of GM notes the epoch of its latest use, and each epoch counts its lines. Evicting the
oldest epoch as a whole then takes one step.
"""

from __future__ import annotations

from ascdsl_backends.native.compiler import inlined, inner
from ascdsl_backends.native.tables import Record, Records
from ascdsl_backends.stream.records import BUFFER_SHIFT
from ascdsl_backends.timing.records import LINE_BYTES, LINE_SHIFT, SECTOR_SHIFT, Shared
from ascdsl_isa.machine import Space
from ascdsl_isa.regions import MAX_AXES

EPOCHS_PER_FILL = 512
"""How finely age is told apart: so many epochs fill the cache."""

_GM = int(Space.GM)
_DIRTY, _SECTORS, _EPOCH_SHIFT = 16, 15, 5
_BITS_SET = 0x4332_3221_3221_2110  # one hex digit for each set of sectors


@inner
def _evict_oldest(head: Record, epochs: Records) -> None:
    oldest = epochs[head.oldest_epoch & (len(epochs) - 1)]
    head.free_lines += oldest.lines
    head.unwritten += oldest.dirty
    oldest.lines = oldest.dirty = 0
    head.oldest_epoch += 1


@inlined
def _touch(head: Record, lines: Records, epochs: Records, line: int, bits: int) -> tuple[int, int]:
    """Makes a line the most recent. Returns the sectors that it had, and its former epoch."""
    state = lines[line]
    epoch, mask = state >> _EPOCH_SHIFT, len(epochs) - 1
    held = 0
    if epoch >= head.oldest_epoch:
        held = state & (_DIRTY | _SECTORS)
        epochs[epoch & mask].lines -= 1
        epochs[epoch & mask].dirty -= held >> 4
    else:
        head.free_lines -= 1
        head.touched_lines += epoch == 0
    bits |= held
    lines[line] = head.epoch << _EPOCH_SHIFT | bits
    epochs[head.epoch & mask].lines += 1
    epochs[head.epoch & mask].dirty += bits >> 4
    return held, epoch


@inner
def _make_room(head: Record, chip: Record, epochs: Records, free_before: int) -> int:
    """Evicts until the new lines fit. Returns the dirty bytes that they displaced."""
    mask = len(epochs) - 1
    if epochs[head.epoch & mask].lines * EPOCHS_PER_FILL >= chip.l2_lines:
        head.epoch += 1
    taken = free_before - head.free_lines
    while head.free_lines < 0 or head.epoch - head.oldest_epoch > mask:
        _evict_oldest(head, epochs)
        head.epoch = max(head.epoch, head.oldest_epoch)
    written = head.unwritten * taken / max(head.free_lines + taken, 1)
    head.unwritten -= written
    return int(written * LINE_BYTES)


@inner
def visit(head: Record, chip: Record, shared: Shared, cost: Record, address: int) -> None:
    """Passes each burst of a copy through L2, and leaves the totals in `shared.traffic`."""
    lines, epochs = shared.lines, shared.epochs
    offset = address & ((1 << BUFFER_SHIFT) - 1)
    base = (shared.first_lines[(address >> BUFFER_SHIFT) - 1] << LINE_SHIFT) + offset
    stores = cost.destination == _GM
    fetches = cost.atomic or not stores
    rounding = 0 if stores or cost.bypass_l2 else (chip.fill_bytes >> SECTOR_SHIFT) - 1
    unit = chip.alignment_bytes - 1
    bursts = misaligned = size = misaligned_size = requests = misses = absent = evicted = 0
    free_before = head.free_lines
    for index in range(cost.first_walk, cost.first_walk + cost.walks):
        walk = shared.walks[index]
        outer, run = 1, walk.run
        for axis in range(1, MAX_AXES):
            outer *= walk.counts[axis]
        bursts += outer * walk.counts[0]
        size += outer * walk.counts[0] * run
        for position in range(outer):
            low, rest = base + walk.start, position
            for axis in range(1, MAX_AXES):
                if rest:
                    low += rest % walk.counts[axis] * walk.pitches[axis]
                    rest //= walk.counts[axis]
            for _ in range(walk.counts[0]):
                if (low & unit) + ((run - 1) & unit) > unit:
                    misaligned += 1
                    misaligned_size += run
                first, last = low >> SECTOR_SHIFT & ~rounding, (low + run - 1) >> SECTOR_SHIFT
                last |= rounding
                for line in range(first >> 2, (last >> 2) + 1):
                    wanted = _SECTORS << max(first - 4 * line, 0) & _SECTORS
                    wanted &= _SECTORS >> max(4 * line + 3 - last, 0)
                    epoch = 0
                    if not cost.bypass_l2:
                        held, epoch = _touch(head, lines, epochs, line, wanted | stores * _DIRTY)
                        wanted &= ~held
                    requests += 1
                    if wanted:
                        sectors = _BITS_SET >> 4 * wanted & 7
                        misses += 1
                        absent += sectors
                        evicted += sectors * (0 < epoch < head.oldest_epoch)
                low += walk.pitches[0]

    traffic = shared.traffic[0]
    traffic.bursts, traffic.misaligned = bursts, misaligned
    traffic.bytes, traffic.misaligned_bytes = size, misaligned_size
    traffic.requests, traffic.misses = requests, misses
    traffic.fetched = fetches * absent << SECTOR_SHIFT
    traffic.refetched = fetches * evicted << SECTOR_SHIFT
    traffic.written = _make_room(head, chip, epochs, free_before)
    if stores and cost.bypass_l2:
        traffic.written += absent << SECTOR_SHIFT
