"""Small kernels, each of which can be slow in one known way."""

import functools

import numpy as np

import add
import ascdsl as asc
import matmul
import matmul_leakyrelu_ladder as ladder
from ascdsl import HardEvent, TPosition


def halves(*shape):
    return np.zeros(shape, np.float16)


def launch(kernel, blocks, *arguments, target=None):
    with asc.options(numerics=False, target=target):
        return kernel[blocks](*arguments)


def followed(topic, before, after):
    """The advice that `before` gets and `after` has taken."""
    (advice,) = [each for each in before.advice if each.topic == topic]
    saved = before.task_us - after.task_us
    assert advice.saving_us / 1.5 < saved < advice.saving_us * 1.5, (advice.saving_us, saved)
    assert all(each.saving_us < advice.saving_us for each in after.advice if each.topic == topic)
    return advice


def topics(report):
    return {advice.topic for advice in report.advice}


def added(length=1 << 18, *, tile=8192, buffers=2, cores=1, target=None):
    x, y, z = halves(3, length)
    return launch(add.add, cores, x, y, z, length, tile, buffers, target=target)


@functools.cache
def multiplied(m=512, n=512, k=1024, *, grid=(2, 2), target=None, **pipeline):
    with asc.options(numerics=False, target=target):
        tiling = matmul.make_tiling(m, n, k, grid=grid)
        return matmul.run(halves(m, k), halves(n, k), tiling, matmul.Pipeline(**pipeline))[1]


@functools.cache
def mixed(target=None, **design):
    """Two blocks of a cube core and two vector cores each. Their waits are in a helper."""
    with asc.options(numerics=False, target=target):
        return ladder.run(halves(256, 128), halves(128, 128), ladder.Design(**design))[1]


@asc.jit
def read(x, copies, rows, width, pitch, offset, period, spacing, advance):
    """Each core loads round and round `period` tiles. These move on every two rounds."""
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    slots = [asc.LocalTensor(asc.half, TPosition.VECIN, n * 32768, 16384) for n in (0, 1)]
    shape = asc.DataCopyExtParams(rows, 2 * width, 2 * (pitch - width), 0)
    for i in range(copies):
        tile = (i + asc.get_block_idx() * spacing) % period + i // (2 * period) * advance
        asc.data_copy_pad(slots[i % 2], gm[offset + tile * rows * pitch :], shape)
        if i % 2:
            asc.pipe_barrier(asc.PipeID.PIPE_MTE2)


def reading(blocks=1, target=None, **changes):
    walk = {"copies": 32, "period": 32, "spacing": 0, "advance": 0}
    tiles = {"rows": 64, "width": 256, "pitch": 512, "offset": 0}
    with asc.options(numerics=False, target=target):
        return read[blocks](halves(1 << 24), **walk | tiles | changes)


@asc.jit
def combine(gap: asc.ConstExpr[int], stride: asc.ConstExpr[int]):
    asc.init_soc_state()
    left = asc.LocalTensor(asc.half, TPosition.VECIN, 0, 8192)
    right = asc.LocalTensor(asc.half, TPosition.VECIN, 16384 + gap, 8192)
    total = asc.LocalTensor(asc.half, TPosition.VECOUT, 65536 + gap, 8192)
    asc.duplicate(left, 1.0, 8192)
    asc.duplicate(right, 1.0, 8192)
    for _ in range(40):
        if stride == 1:
            asc.add(total, left, right, 8192)
        else:
            asc.adds(total, left, 1.0, 128, 64, asc.UnaryRepeatParams(1, stride, 8, 1))


@asc.jit
def combine_parts(gap):
    ub = asc.LocalTensor(asc.half, TPosition.VECIN, 0, 92 * 1024)
    asc.duplicate(ub, 1.0, 20000)
    for _ in range(40):
        asc.add(ub[40960:], ub, ub[8192 + gap // 2 :], 8192)


@asc.jit
def clear(piece):
    """Visits the pieces in an order that takes the scalar unit a while to work out."""
    tile = asc.LocalTensor(asc.half, TPosition.VECOUT, 0, 16384)
    for i in range(16384 // piece):
        place = i
        for _ in range(4):
            place = (place * 5 + 1) % (16384 // piece)
        asc.duplicate(tile[place * piece :], 0.0, piece)


@asc.jit
def fill(by_element: asc.ConstExpr[bool]):
    tile = asc.LocalTensor(asc.half, TPosition.VECOUT, 0, 1024)
    if by_element:
        for i in range(1024):
            tile.set_value(i, 1.0)
    else:
        asc.duplicate(tile, 1.0, 1024)


@asc.jit
def in_lockstep(x, y, tiles):
    source, destination = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    destination.set_global_buffer(y)
    tile = asc.LocalTensor(asc.half, TPosition.VECIN, 0, 8192)
    for i in range(tiles):
        asc.data_copy(tile, source[i * 8192 :], 8192)
        asc.set_flag(HardEvent.MTE2_MTE3, 0)
        asc.wait_flag(HardEvent.MTE2_MTE3, 0)
        asc.data_copy(destination[i * 8192 :], tile, 8192)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def overlapped(x, y, tiles):
    source, destination = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    destination.set_global_buffer(y)
    slots = [asc.LocalTensor(asc.half, TPosition.VECIN, n * 16384, 8192) for n in (0, 1)]
    for i in range(tiles):
        if i >= 2:
            asc.wait_flag(HardEvent.MTE3_MTE2, i % 2)
        asc.data_copy(slots[i % 2], source[i * 8192 :], 8192)
        asc.set_flag(HardEvent.MTE2_MTE3, 0)
        asc.wait_flag(HardEvent.MTE2_MTE3, 0)
        asc.data_copy(destination[i * 8192 :], slots[i % 2], 8192)
        if i < tiles - 2:
            asc.set_flag(HardEvent.MTE3_MTE2, i % 2)


@asc.jit(insert_sync=True)
def polynomial(x, y, tile: asc.ConstExpr[int], buffers: asc.ConstExpr[int]):
    """Each block works on 65,536 numbers, with separate buffers for loads and stores."""
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    inputs = [ub.alloc(TPosition.VECIN, asc.float32, tile + 64) for _ in asc.static_range(buffers)]
    outputs = [ub.alloc(TPosition.VECOUT, asc.float32, tile) for _ in asc.static_range(buffers)]
    for i in range(65536 // tile):
        at = asc.get_block_idx() * 65536 + i * tile
        source, result = inputs[i % buffers], outputs[i % buffers]
        asc.data_copy(source, asc.GlobalTensor(x + at), tile)
        asc.muls(result, source, 2.0, tile)
        for _ in asc.static_range(3):
            asc.adds(result, result, 1.0, tile)
        asc.data_copy(asc.GlobalTensor(y + at), result, tile)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def evaluated(tile=8192, buffers=2, blocks=8, target=None):
    x, y = np.zeros((2, blocks * 65536), np.float32)
    return launch(polynomial, blocks, x, y, tile, buffers, target=target)
