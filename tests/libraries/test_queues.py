"""Every test runs in Python, and again on its twin in queues.asc."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import ascdsl as asc
from ascdsl import HardEvent, TPosition
from library_rig import tensor

GM, VECIN, VECOUT, VECCALC = TPosition.GM, TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC


def doubled(launch, kernel, size, *args):
    x = np.arange(size, dtype=np.float32)
    y = np.zeros_like(x)
    report = launch(kernel, x, y, *args)
    np.testing.assert_array_equal(y, 2 * x)
    assert not report.warnings
    return report


@asc.jit
def load(queue, x, start, count):
    tile = queue.alloc_tensor(x.dtype)
    asc.data_copy(tile, tensor(x + start), count)
    queue.enque(tile)


@asc.jit
def double_and_store(inputs, outputs, y, start, count):
    source, result = inputs.deque(y.dtype), outputs.alloc_tensor(y.dtype)
    asc.add(result, source, source, count)
    inputs.free_tensor(source)
    outputs.enque(result)
    result = outputs.deque(y.dtype)
    asc.data_copy(tensor(y + start), result, count)
    outputs.free_tensor(result)


@asc.jit
def prefetching(x, y, tiles, count, buffers, ahead):
    pipe, inputs, outputs = asc.TPipe(), asc.TQue(VECIN, 4), asc.TQue(VECOUT, 1)
    pipe.init_buffer(inputs, buffers, count * 4)
    pipe.init_buffer(que=outputs, num=buffers, len=count * 4)
    for i in range(tiles + ahead):
        if i < tiles:
            load(inputs, x, i * count, count)
        if i >= ahead:
            double_and_store(inputs, outputs, y, (i - ahead) * count, count)


@settings(max_examples=12)
@given(st.integers(1, 9), st.integers(1, 5), st.integers(1, 4), st.data())
def test_tensors_come_out_in_order_for_any_run_time_sizes(launch, tiles, blocks, buffers, data):
    ahead = data.draw(st.integers(0, buffers - 1))
    doubled(launch, prefetching, tiles * blocks * 8, tiles, blocks * 8, buffers, ahead)


def test_a_second_buffer_overlaps_copies_with_computing(launch, target):
    single, double = (
        doubled(launch, prefetching, 16 * 4096, 16, 4096, n, 0).task_us for n in (1, 2)
    )
    assert double < 0.85 * single


def test_a_tensor_may_be_carried_into_the_next_iteration(launch):
    @asc.jit
    def carrying(x, y):
        pipe, tiles = asc.TPipe(), asc.TQue(VECIN, 1)
        pipe.init_buffer(tiles, 2, 32)
        load(tiles, x, 0, 8)
        previous = tiles.deque(x.dtype)
        for i in range(4):
            current = previous
            if i < 3:
                load(tiles, x, (i + 1) * 8, 8)
                previous = tiles.deque(x.dtype)
            asc.add(current, current, current, 8)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(tensor(y + i * 8), current, 8)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            tiles.free_tensor(current)

    doubled(launch, carrying, 32)


def test_queues_of_depth_zero_work_in_place(launch):
    @asc.jit
    def in_place(x, y):
        pipe, inputs, outputs = asc.TPipe(), asc.TQue(VECIN, 0), asc.TQue(VECOUT, 0)
        pipe.init_buffer(inputs, 2, 64)
        pipe.init_buffer(outputs, 2, 64)
        source, result = asc.LocalTensor(x.dtype), asc.LocalTensor(x.dtype)
        for start in range(0, 80, 16):
            inputs.alloc_tensor(source)
            asc.data_copy(source, tensor(x + start), 16)
            inputs.enque(source)
            inputs.deque(source)
            outputs.alloc_tensor(tensor=result)
            asc.add(result, source, source, 16)
            inputs.free_tensor(source)
            outputs.enque(result)
            outputs.deque(result)
            asc.data_copy(tensor(y + start), result, 16)
            outputs.free_tensor(result)

    doubled(launch, in_place, 80)


def test_one_bound_queue_carries_a_tile_in_through_the_vector_unit_and_out(launch):
    @asc.jit
    def bound(x, y):
        pipe, tiles = asc.TPipe(), asc.TQueBind(VECIN, VECOUT, 1)
        pipe.init_buffer(tiles, 2, 64)
        for start in range(0, 80, 16):
            tile = tiles.alloc_tensor(x.dtype)
            asc.data_copy(tile, tensor(x + start), 16)
            tiles.enque(tile, GM, VECIN)
            tile = tiles.deque(x.dtype, GM, VECIN)
            asc.add(tile, tile, tile, 16)
            tiles.enque(tile, VECOUT, GM)
            tile = tiles.deque(x.dtype, VECOUT, GM)
            asc.data_copy(tensor(y + start), tile, 16)
            tiles.free_tensor(tile)

    doubled(launch, bound, 80)


def test_a_queue_at_veccalc_leads_from_mte2_to_mte3(launch, target):
    @asc.jit
    def passing_through(x, y):
        pipe, tiles = asc.TPipe(), asc.TQue(VECCALC, 1)
        pipe.init_buffer(tiles, 1, 64)
        for start in range(0, 48, 16):
            load(tiles, x, start, 16)
            tile = tiles.deque(x.dtype)
            asc.data_copy(tensor(y + start), tile, 16)
            tiles.free_tensor(tile)

    x, y = np.arange(48, dtype=np.float32), np.zeros(48, np.float32)
    assert not launch(passing_through, x, y).warnings
    np.testing.assert_array_equal(y, x)


def test_cube_queues_order_a_whole_matmul(launch, target):
    @asc.jit
    def through(queue, tile):
        queue.enque(tile)
        return queue.deque(tile.dtype)

    @asc.jit
    def multiplying(a, b, c):
        pipe = asc.TPipe()
        queues = [asc.TQue(TPosition[name]) for name in ("A1", "B1", "A2", "B2", "CO1")]
        for queue in queues:
            pipe.init_buffer(queue, 1, 1024)
        for start in range(0, 768, 256):
            operands = []
            for source, l1, l0 in ((a, queues[0], queues[2]), (b, queues[1], queues[3])):
                staged, fractal = l1.alloc_tensor(asc.half), l0.alloc_tensor(asc.half)
                asc.data_copy(staged, tensor(source + start), 256)
                staged = through(l1, staged)
                asc.load_data(fractal, staged, asc.LoadData2DParams(repeat_times=1))
                l1.free_tensor(staged)
                operands.append(through(l0, fractal))
            sums = queues[4].alloc_tensor(asc.float32)
            asc.mmad(sums, *operands, asc.MmadParams(16, 16, 16))
            queues[2].free_tensor(operands[0])
            queues[3].free_tensor(operands[1])
            sums = through(queues[4], sums)
            asc.fixpipe(tensor(c + start), sums, asc.FixpipeParamsV220(16, 16, 16, 16))
            queues[4].free_tensor(sums)

    a, b = np.random.default_rng(0).integers(-4, 5, (2, 3, 16, 16)).astype(np.float16)
    c = np.zeros((3, 16, 16), np.float32)
    launch(multiplying, a, b, c)
    np.testing.assert_array_equal(c, a @ b.transpose(0, 2, 1))


def answers(launch, kernel, count):
    out = np.zeros(count, np.int64)
    launch(kernel, out)
    return out.tolist()


@asc.jit
def note(out, values):
    for index, value in enumerate(values):
        tensor(out).set_value(index, value)


def test_buffers_lie_side_by_side_in_whole_blocks(launch):
    @asc.jit
    def placing(out):
        pipe, queue, scratch = asc.TPipe(), asc.TQue(VECIN, 1), asc.TBuf(VECCALC)
        pipe.init_buffer(queue, 2, 33)
        pipe.init_buffer(scratch, 100)
        first, second = queue.alloc_tensor(asc.half), queue.alloc_tensor(asc.int8)
        tensors = (first, second, scratch.get(asc.int32), scratch.get_with_offset(5, 64, asc.half))
        note(out, [n for each in tensors for n in (each.get_phy_addr(), each.get_size())])
        queue.free_tensor(first)
        queue.free_tensor(second)

    assert answers(launch, placing, 8) == [0, 32, 64, 64, 128, 32, 192, 5]


def test_a_queue_tells_how_full_it_is(launch):
    @asc.jit
    def state(queue):
        waiting = queue.get_tensor_count_in_que()
        return [waiting, queue.has_tensor_in_que(), queue.vacant_in_que(), queue.has_idle_buffer()]

    @asc.jit
    def asking(out):
        pipe, queue = asc.TPipe(), asc.TQue(VECIN, 1)
        pipe.init_buffer(queue, 1, 32)
        before = state(queue)
        queue.enque(queue.alloc_tensor(asc.half))
        note(out, before + state(queue))
        queue.free_tensor(queue.deque(asc.half))

    assert answers(launch, asking, 8) == [0, 0, 1, 1, 1, 1, 0, 0]


def test_event_ids_are_the_lowest_that_no_queue_or_caller_holds(launch):
    @asc.jit
    def taking_ids(out):
        pipe, queue = asc.TPipe(), asc.TQue(VECIN, 1)
        pipe.init_buffer(queue, 1, 32)
        queue.enque(queue.alloc_tensor(asc.half))
        ids = [asc.get_tpipe_ptr().alloc_event_id(HardEvent.MTE2_V) for _ in asc.static_range(7)]
        pipe.release_event_id(ids[3], HardEvent.MTE2_V)
        fetched = [pipe.fetch_event_id(HardEvent.MTE2_V) for _ in asc.static_range(2)]
        note(out, [*ids, *fetched, pipe.fetch_event_id(HardEvent.V_MTE2)])
        pipe.release_event_id(0, HardEvent.V_MTE2)  # releasing a fetched id does no harm
        queue.free_tensor(queue.deque(asc.half))

    assert answers(launch, taking_ids, 10) == [1, 2, 3, 4, 5, 6, 7, 4, 4, 0]


def test_free_all_event_lets_more_queues_follow(launch):
    @asc.jit
    def many_queues(x, y):
        pipe = asc.TPipe()
        for i in asc.static_range(10):
            inputs, outputs = asc.TQue(VECIN), asc.TQue(VECOUT)
            pipe.init_buffer(inputs, 1, 32)
            pipe.init_buffer(outputs, 1, 32)
            load(inputs, x, i * 8, 8)
            double_and_store(inputs, outputs, y, i * 8, 8)
            inputs.free_all_event()
            outputs.free_all_event()

    doubled(launch, many_queues, 80)


STAGE = 16384


@asc.jit
def stage(owner, x, y, start):
    """It takes two thirds of UB, so two stages fit only by sharing it."""
    inputs, outputs = asc.TQue(VECIN), asc.TQue(VECOUT)
    owner.init_buffer(inputs, 1, STAGE * 4)
    owner.init_buffer(outputs, 1, STAGE * 4)
    load(inputs, x, start, STAGE)
    double_and_store(inputs, outputs, y, start, STAGE)


@asc.jit
def resetting(x, y):
    pipe = asc.TPipe()
    for i in range(3):
        stage(pipe, x, y, i * STAGE)
        pipe.reset()


@asc.jit
def one_pipe_after_another(x, y):
    for i in range(3):
        stage(asc.TPipe(), x, y, i * STAGE)


@asc.jit
def sharing_pools(x, y):
    pipe, pools = asc.TPipe(), [asc.TBufPool(VECCALC, 2), asc.TBufPool(VECCALC, 2)]
    pipe.init_buf_pool(pools[0], STAGE * 8)
    pipe.init_buf_pool(pools[1], STAGE * 8, pools[0])
    for i in asc.static_range(3):
        stage(pools[i % 2], x, y, i * STAGE)
        pools[i % 2].reset()


@pytest.mark.parametrize("kernel", [resetting, one_pipe_after_another, sharing_pools])
def test_memory_is_handed_out_again(launch, kernel):
    doubled(launch, kernel, 3 * STAGE)


@pytest.mark.parametrize("launch", ["c++"], indirect=True)
def test_a_pool_may_place_its_buffers_itself(launch):
    doubled(launch, "own_pool", 3 * STAGE)


def test_flags_are_drained_on_an_early_return(launch):
    @asc.jit
    def returning_early(x, y, stop):
        pipe = asc.TPipe()
        stage(pipe, x, y, 0)
        if stop:
            return
        asc.trap()

    doubled(launch, returning_early, STAGE, 1)


@asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
def pipes_own_flag(out, sets_first):
    pipe, event = asc.TPipe(), HardEvent.M_MTE1
    tensor(out).set_value(0, pipe.alloc_event_id(event))
    if sets_first:
        asc.set_flag(event, 2)
    asc.wait_flag(event, 2)
    if not sets_first:
        asc.set_flag(event, 2)


def test_a_pipe_keeps_three_flags_set_on_the_older_cube_core(launch, target):
    out, older = np.zeros(1, np.int64), target == "dav-2201"
    launch(pipes_own_flag, out, not older)
    assert out[0] == (3 if older else 0)
    if older:
        with pytest.raises(asc.KernelError, match=r"error\[flag\]"):
            launch(pipes_own_flag, out, True)
