"""Two kernels whose addresses in UB and whose counts come from the data."""

import numpy as np

import ascdsl as asc
from ascdsl import TPosition

WIDTH, ENTRIES, TILE = 64, 512, 64
LONGEST_ROW, RING = 500, 40960


@asc.jit(insert_sync=True)
def add_into_table(table, rows, entries, count: int):
    """table[entries[i]] += rows[i], with the whole table in UB."""
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    sums = ub.alloc(TPosition.VECCALC, asc.float32, ENTRIES * WIDTH)
    tile = ub.alloc(TPosition.VECIN, asc.float32, TILE * WIDTH)
    places = ub.alloc(TPosition.VECIN, asc.int32, TILE)
    asc.duplicate(sums, 0, ENTRIES * WIDTH)
    for first in range(0, count, TILE):
        held = min(TILE, count - first)
        asc.data_copy(tile, asc.GlobalTensor(rows + first * WIDTH), held * WIDTH)
        burst = asc.DataCopyExtParams(1, 4 * held)
        asc.data_copy_pad(places, asc.GlobalTensor(entries + first), burst)
        for i in range(held):
            entry = sums[places.get_value(i) * WIDTH :]
            asc.add(entry, entry, tile[i * WIDTH :], WIDTH)
    asc.data_copy(asc.GlobalTensor(table), sums, ENTRIES * WIDTH)


def table_inputs(count):
    rng = np.random.default_rng(count)
    return rng.random((count, WIDTH), np.float32), rng.integers(0, ENTRIES, count, np.int32)


def run_table(rows, entries):
    table = np.empty((ENTRIES, WIDTH), np.float32)
    add_into_table[1](table, rows, entries, len(rows))
    return table


def table_reference(rows, entries):
    table = np.zeros((ENTRIES, WIDTH), np.float32)
    np.add.at(table, entries, rows)
    return table


@asc.jit(insert_sync=True)
def increment_rows(y, x, length: int):
    """Adds 1 to rows whose first element gives their length. In UB they lie back to back."""
    asc.init_soc_state()
    source, sink = asc.GlobalTensor(x), asc.GlobalTensor(y)
    ring = asc.LocalTensor(asc.int32, TPosition.VECCALC, 0, RING)
    start, place = 0, 0
    while start + LONGEST_ROW < length:
        count = source.get_value(start) % LONGEST_ROW + 1
        if place + count > RING - 8:
            place = 0
        row, burst = ring[place:], asc.DataCopyExtParams(1, 4 * count)
        asc.data_copy_pad(row, source[start:], burst)
        asc.adds(row, row, 1, count)
        asc.data_copy_pad(sink[start:], row, burst)
        start, place = start + count, place + asc.ceildiv(count, 8) * 8


def ragged_inputs(length):
    return (np.random.default_rng(length).integers(0, 1000, length, np.int32),)


def run_ragged(x):
    y = np.zeros_like(x)
    increment_rows[1](y, x, len(x))
    return y


def ragged_reference(x):
    y, start = np.zeros_like(x), 0
    while start + LONGEST_ROW < len(x):
        stop = start + int(x[start]) % LONGEST_ROW + 1
        y[start:stop] = x[start:stop] + 1
        start = stop
    return y
