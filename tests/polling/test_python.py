"""Cores that wait for each other through GM: what is ordered, when, and what is not."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import HardEvent, PipeID

WORK = 200
SCHEDULES = [None, 1, 2]


@asc.jit
def then(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


def ub(address, count=8):
    return asc.LocalTensor(asc.int32, asc.TPosition.VECCALC, address, count)


@asc.jit
def increment(data, trips=1):
    """Adds `trips` to eight words of GM. It is neither atomic nor quick."""
    tile = ub(4096, 4096)
    asc.duplicate(tile, 0, 4096)
    asc.pipe_barrier(PipeID.PIPE_ALL)
    asc.data_copy(tile, asc.GlobalTensor(data), 8)
    then(HardEvent.MTE2_V)
    for _ in range(trips):
        asc.adds(tile, tile, 1, 4096)
    then(HardEvent.V_MTE3)
    asc.data_copy(asc.GlobalTensor(data), tile, 8)
    asc.pipe_barrier(PipeID.PIPE_ALL)


@asc.jit
def uncached(flag):
    while asc.read_gm_by_pass_dcache(flag) == 0:
        pass


@asc.jit
def first_try_outside(flag):
    seen = asc.read_gm_by_pass_dcache(flag)
    while seen < 1:
        seen = asc.read_gm_by_pass_dcache(flag)


@asc.jit
def flushed(flag):
    word = asc.GlobalTensor(flag)
    while True:
        asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, word)
        if word.get_value(0) >= 1:
            break


@asc.jit
def copied(flag):
    seen = 0
    while seen != 1:
        asc.data_copy(ub(0), asc.GlobalTensor(flag), 8)
        then(HardEvent.MTE2_S)
        seen = ub(0).get_value(0)
        then(HardEvent.S_MTE2)


@asc.jit
def queued(flag):
    pipe, queue = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1)
    pipe.init_buffer(queue, 2, 32)
    seen = 0
    while seen == 0:
        tile = queue.alloc_tensor(asc.int32)
        asc.data_copy(tile, asc.GlobalTensor(flag), 8)
        queue.enque(tile)
        tile = queue.deque(asc.int32)
        seen = tile.get_value(0)
        queue.free_tensor(tile)
    pipe.destroy()


@asc.jit
def never_flushed(flag):
    while asc.GlobalTensor(flag).get_value(0) == 0:
        pass


@asc.jit
def read_once(flag):
    asc.read_gm_by_pass_dcache(flag)


@asc.jit
def timed_out(flag):
    tries = 0
    while tries < 100 and asc.read_gm_by_pass_dcache(flag) == 0:
        tries += 1


@asc.jit
def hand_over(flag, data, writer: int, value: int, wait: asc.ConstExpr, early: asc.ConstExpr = 0):
    asc.init_soc_state()
    if asc.get_block_idx() != writer:
        wait(flag)
    elif early:
        asc.write_gm_by_pass_dcache(flag, value)
    increment(data, WORK)
    if asc.get_block_idx() == writer and not early:
        asc.write_gm_by_pass_dcache(flag, value)


def words(count=16, dtype=np.int32):
    return np.zeros(count, dtype)


def findings(launch):
    with pytest.raises(asc.KernelError) as caught:
        launch()
    return caught.value.diagnostics


@pytest.mark.parametrize("wait", [uncached, first_try_outside, flushed, copied, queued])
def test_a_poll_orders_the_work_and_the_time(wait):
    alone = hand_over[1](words(), words(), 0, 1, wait).task_us
    launch = hand_over[1](words(), words(), 0, 1, read_once).task_us - _work_us()
    for writer in (0, 1):
        for check in (True, False):
            data = words()
            with asc.options(check=check):
                report = hand_over[2](words(), data, writer, 1, wait)
            assert data[0] == 2 * WORK
            assert report.task_us == pytest.approx(2 * alone - launch, rel=0.1)


def _work_us():
    @asc.jit
    def repeated(data, times: int):
        asc.init_soc_state()
        for _ in range(times):
            increment(data, WORK)

    return repeated[1](words(), 2).task_us - repeated[1](words(), 1).task_us


@pytest.mark.parametrize(("wait", "early"), [(read_once, 0), (timed_out, 0), (uncached, 1)])
@pytest.mark.parametrize("writer", [0, 1])
def test_what_does_not_wait_for_the_work_is_a_race(wait, early, writer):
    found = findings(lambda: hand_over[2](words(), words(), writer, 1, wait, early))
    assert any(each.kind == "race" and "data" in each.message for each in found)


@pytest.mark.parametrize("wait", [uncached, flushed, copied, never_flushed])
@pytest.mark.parametrize("check", [True, False])
def test_a_poll_that_nothing_ends_names_its_word(wait, check):
    with asc.options(check=check, max_while_trips=50_000):
        first = findings(lambda: hand_over[2](words(), words(), 0, 0, wait))[0]
    assert first.kind == "deadlock"
    assert "of argument flag" in str(first)


def test_the_barrier_before_a_cached_store_is_needed():
    @asc.jit
    def kernel(flag, data):
        asc.init_soc_state()
        if asc.get_block_idx() == 0:
            flushed(flag)
        increment(data)
        if asc.get_block_idx() == 1:
            asc.GlobalTensor(flag).set_value(0, 1)
            asc.data_cache_clean_and_invalid(
                asc.CacheLine.ENTIRE_DATA_CACHE, asc.GlobalTensor(flag)
            )

    assert not kernel[2](words(), words()).warnings


@asc.jit
def ticket_lock(lock, data):
    ticket = asc.atomic_add(lock, 1)
    while asc.read_gm_by_pass_dcache(lock + 16) != ticket:
        pass
    increment(data)
    asc.atomic_add(lock + 16, 1)


@asc.jit
def swap_lock(lock, data):
    while asc.atomic_cas(lock, 0, 1) != 0:
        pass
    increment(data)
    asc.atomic_exch(lock, 0)


@asc.jit
def in_block_order(lock, data):
    while asc.atomic_add(lock, 0) < asc.get_block_idx():
        pass
    increment(data)
    asc.atomic_add(lock, 1)


@asc.jit
def by_block_sync(lock, data):
    gm = asc.GlobalTensor(lock.reinterpret_cast(asc.int32))
    asc.wait_pre_block(gm, ub(0, 64))
    increment(data)
    asc.notify_next_block(gm, ub(0, 64))


@asc.jit
def by_flags(lock, data):
    gm, block = asc.GlobalTensor(lock.reinterpret_cast(asc.int32)), asc.get_block_idx()
    if block > 0:
        asc.ib_wait(gm, ub(0), block - 1, 0)
    increment(data)
    if block < asc.get_block_num() - 1:
        asc.ib_set(gm, ub(0), block, 0)
    asc.sync_all()


@pytest.mark.parametrize("turn", [ticket_lock, swap_lock, in_block_order, by_block_sync, by_flags])
def test_cores_take_turns(turn):
    rounds = 1 if turn is in_block_order else 3

    @asc.jit
    def kernel(lock, data):
        asc.init_soc_state()
        if turn is by_block_sync:
            gm = asc.GlobalTensor(lock.reinterpret_cast(asc.int32))
            asc.init_determine_compute_workspace(gm, ub(0, 64))
        for _ in range(rounds):
            turn(lock, data)

    for schedule in SCHEDULES:
        data = words()
        with asc.options(target="dav-3510", schedule=schedule):
            kernel[5](words(64, np.uint32), data)
        assert data[0] == 5 * rounds


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_a_group_barrier_separates_rounds(target):
    @asc.jit
    def kernel(workspace, data, waits: int):
        asc.init_soc_state()
        block = asc.get_block_idx()
        barrier = asc.GroupBarrier(workspace, 4, 4)
        for step in range(3):
            increment(data + (block + step) % 4 * 8)
            if waits:
                barrier.arrive(block)
                barrier.wait(block)

    for schedule in SCHEDULES:
        data = words(32)
        with asc.options(target=target, schedule=schedule):
            kernel[4](words(2048, np.uint8), data, 1)
        assert (data == 3).all()
    assert findings(lambda: kernel[4](words(2048, np.uint8), data, 0))[0].kind == "race"


def test_the_last_core_to_count_sees_the_work_of_all():
    @asc.jit
    def kernel(count, data):
        asc.init_soc_state()
        increment(data + asc.get_block_idx() * 8)
        if asc.atomic_add(count, 1) == 3:
            for block in range(4):
                increment(data + block * 8)

    data = words(32)
    with asc.options(target="dav-3510"):
        kernel[4](words(), data)
    assert (data == 2).all()


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64, np.float32])
def test_atomics_compute_as_numpy_does(dtype):
    @asc.jit
    def kernel(x, given):
        value = asc.GlobalTensor(given).get_value(asc.get_block_idx())
        asc.atomic_add(x, value)
        asc.atomic_max(x + 1, value)
        asc.atomic_min(x + 2, value)

    given, x = np.array([3, -2, 7, 1]).astype(dtype), np.full(3, 2, dtype)
    with asc.options(target="dav-3510"):
        kernel[4](x, given)
    everything = np.append(given, dtype(2))
    assert x.tolist() == [everything.sum(dtype=dtype), everything.max(), everything.min()]
