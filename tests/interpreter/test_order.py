"""Flags, queues, counters and mutexes decide what runs when, whatever the program order."""

import numpy as np
import pytest
from hypothesis import given

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition, testing

N = 64


@asc.jit
def gm(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit
def ub(slot):
    return asc.LocalTensor(asc.float32, TPosition.VECCALC, slot * N * 4, N)


@asc.jit
def pair(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def written_backwards(x, y, adds):
    tile = ub(0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(gm(y), tile, N)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    for _ in range(adds):
        asc.adds(tile, tile, 1, N)
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.data_copy(tile, gm(x), N)
    asc.set_flag(HardEvent.MTE2_V, 0)


def arrays(blocks=1):
    x = np.arange(blocks * N, dtype=np.float32)
    return x, np.zeros_like(x)


def test_a_wait_stalls_only_its_own_pipe():
    x, y = arrays()
    written_backwards[1](x, y, 30)
    assert np.array_equal(y, x + 30)


def test_a_full_queue_stops_the_scalar_unit():
    with pytest.raises(asc.KernelError) as raised:
        written_backwards[1](*arrays(), 31)
    assert raised.value.diagnostics[0].kind == "deadlock"


@asc.jit
def pass_round(x, y, rounds):
    """Each round, every core adds 1 to its neighbour's row."""
    tile, me = ub(0), asc.get_block_idx()
    for turn in range(rounds):
        source, sink = (gm(x), gm(y)) if turn % 2 == 0 else (gm(y), gm(x))
        asc.data_copy(tile, source[(me + 1) % asc.get_block_num() * N :], N)
        pair(HardEvent.MTE2_V)
        asc.adds(tile, tile, 1, N)
        pair(HardEvent.V_MTE3)
        asc.data_copy(sink[me * N :], tile, N)
        asc.sync_all()


@given(testing.schedules())
def test_an_all_core_barrier_holds_under_any_schedule(schedule):
    x, y = arrays(5)
    expected = np.roll(x, -3 * N) + 3
    with asc.options(schedule=schedule):
        pass_round[5](x, y, 3)
    assert np.array_equal(y, expected)


def test_barriers_hold_across_batches():
    x, y = arrays(48)
    expected = np.roll(x, -201 * N) + 201
    pass_round[48](x, y, 201)
    assert np.array_equal(y, expected)


@asc.jit
def own_row(x, y):
    tile, start = ub(0), asc.get_block_idx() * N
    asc.data_copy(tile, gm(x)[start:], N)
    pair(HardEvent.MTE2_MTE3)
    asc.data_copy(gm(y)[start:], tile, N)


def test_blocks_beyond_the_cores_run_in_waves():
    x, y = arrays(131)
    (row,) = own_row[131](x, y).rows()
    assert np.array_equal(y, x)
    assert row["cores"] == 48


@asc.jit
def under_a_mutex(x, y, tiles):
    for i in range(tiles):
        tile, slot = ub(i % 2), i % 2
        asc.Mutex.lock(slot, PipeID.PIPE_MTE2)
        asc.data_copy(tile, gm(x)[i * N :], N)
        asc.Mutex.unlock(slot, PipeID.PIPE_MTE2)
        asc.Mutex.lock(slot, PipeID.PIPE_V)
        asc.muls(tile, tile, 2, N)
        asc.Mutex.unlock(slot, PipeID.PIPE_V)
        asc.Mutex.lock(slot, PipeID.PIPE_MTE3)
        asc.data_copy(gm(y)[i * N :], tile, N)
        asc.Mutex.unlock(slot, PipeID.PIPE_MTE3)


@given(testing.schedules())
def test_a_mutex_is_granted_in_program_order(schedule):
    x, y = arrays(7)
    with asc.options(target="dav-3510", schedule=schedule):
        under_a_mutex[1](x, y, 7)
    assert np.array_equal(y, 2 * x)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def places(out):
    row = asc.get_block_idx() + (asc.get_block_num() if asc.ascend_is_aiv() else 0)
    for column, value in enumerate(
        [asc.get_block_num(), asc.get_sub_block_idx(), asc.ascend_is_aic()]
    ):
        gm(out).set_value(row * 16 + column, value)


def test_each_core_of_a_mixed_kernel_knows_its_place():
    out = np.full((6, 16), -1, np.int32)
    places[2](out)
    assert out[:, :3].tolist() == [[2, 0, 1]] * 2 + [[2, 0, 0], [2, 1, 0]] * 2


@asc.jit
def cube_fills_ub(a, y):
    """The cube core squares a matrix into UB, and a vector core is slow to store it."""
    tile, block = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 256), asc.get_block_idx()
    if asc.ascend_is_aic():
        staged = asc.LocalTensor(asc.half, TPosition.A1, 0, 256)
        left = asc.LocalTensor(asc.half, TPosition.A2, 0, 256)
        right = asc.LocalTensor(asc.half, TPosition.B2, 0, 256)
        sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 256)
        asc.data_copy(staged, gm(a)[block * 256 :], 256)
        pair(HardEvent.MTE2_MTE1)
        asc.load_data(left, staged, asc.LoadData2DParams())
        asc.load_data(right, staged, asc.LoadData2DParams())
        pair(HardEvent.MTE1_M)
        asc.mmad(sums, left, right, asc.MmadParams(16, 16, 16))
        pair(HardEvent.M_FIX)
        shape = asc.FixpipeParamsArch3510(n_size=16, m_size=16, src_stride=16, dst_stride=16)
        asc.fixpipe(tile, sums, shape, asc.FixpipeConfig(is_to_ub=True))
        asc.cross_core_set_flag(0, 2, PipeID.PIPE_FIX)
    else:
        asc.cross_core_wait_flag(0, 2, PipeID.PIPE_S)
        if asc.get_sub_block_idx() == 0:
            asc.data_copy(gm(y)[block // 2 * 256 :], tile, 256)


def test_a_group_ends_one_block_before_any_of_its_cores_starts_the_next():
    a = np.random.default_rng(0).integers(-3, 4, (70, 16, 16)).astype(np.float16)
    y = np.zeros(a.shape, np.float32)
    with asc.options(target="dav-3510"):
        cube_fills_ub[70](a, y)
    assert np.array_equal(y, a @ a.transpose(0, 2, 1))
