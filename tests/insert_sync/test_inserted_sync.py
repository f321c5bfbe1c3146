"""Kernels without flags come out clean, right and still overlapped."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import add
import ascdsl as asc
import matmul
from ascdsl import TPosition, testing
from ascdsl_isa.text import format_program
from without_sync import sync_inserted

TILE = 64
TARGETS = ["dav-2201", "dav-3510"]


@asc.jit
def gm(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit
def slots(ub, count, size=TILE):
    return [ub.alloc(TPosition.VECCALC, asc.float32, size) for _ in asc.static_range(count)]


@asc.jit(insert_sync=True)
def in_place(x, y, tiles, BUFFERS: asc.ConstExpr[int]):
    asc.init_soc_state()
    held = slots(asc.LocalMemAllocator(), BUFFERS)
    for i in range(tiles):
        tile = held[i % BUFFERS]
        asc.data_copy(tile, gm(x)[i * TILE :], TILE)
        asc.muls(tile, tile, 2, TILE)
        asc.data_copy(gm(y)[i * TILE :], tile, TILE)


@asc.jit(insert_sync=True)
def offset_views(x, y, tiles, BUFFERS: asc.ConstExpr[int]):
    asc.init_soc_state()
    source, result = slots(asc.LocalMemAllocator(), 2, BUFFERS * TILE)
    at = 0
    for i in range(tiles):
        asc.data_copy(source[at:], gm(x)[i * TILE :], TILE)
        asc.muls(result[at:], source[at:], 2, TILE)
        asc.data_copy(gm(y)[i * TILE :], result[at:], TILE)
        at = (at + TILE) % (BUFFERS * TILE)


@asc.jit(insert_sync=True)
def prefetching(x, y, tiles, BUFFERS: asc.ConstExpr[int]):
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    sources, results = slots(ub, BUFFERS), slots(ub, BUFFERS)
    for i in range(1 - BUFFERS, tiles):
        ahead = i + BUFFERS - 1
        if ahead < tiles:
            asc.data_copy(sources[ahead % BUFFERS], gm(x)[ahead * TILE :], TILE)
        if i < 0:
            continue
        asc.muls(results[i % BUFFERS], sources[i % BUFFERS], 2, TILE)
        asc.data_copy(gm(y)[i * TILE :], results[i % BUFFERS], TILE)
        if i == tiles - 1:
            return


@asc.jit(insert_sync=True, auto_sync=False)
def through_gm_and_scalars(x, y, tiles, BUFFERS: asc.ConstExpr[int]):
    asc.init_soc_state()
    held = slots(asc.LocalMemAllocator(), BUFFERS)
    for i in range(tiles):
        tile = held[i % BUFFERS]
        asc.data_copy(tile, gm(x)[i * TILE :], TILE)
        first = tile.get_value(0)
        asc.data_copy(gm(y)[i * TILE :], tile, TILE)
        asc.data_copy(tile, gm(y)[i * TILE :], TILE)
        asc.muls(tile, tile, 4, TILE)
        asc.muls(tile, tile, 0.5, TILE)
        tile.set_value(1, 0.0)
        tile.set_value(1, 2 * first + 2)
        asc.data_copy(gm(y)[i * TILE :], tile, TILE)
        gm(y).set_value(i * TILE, 2 * gm(x).get_value(i * TILE))


@pytest.mark.parametrize("kernel", [in_place, offset_views, prefetching, through_gm_and_scalars])
@given(
    tiles=testing.trip_counts(max_trips=12),
    buffers=st.sampled_from([1, 2, 3, 8]),
    target=st.sampled_from(TARGETS),
    schedule=testing.schedules(),
)
def test_clean_and_right_under_any_schedule(kernel, tiles, buffers, target, schedule):
    x = np.arange(tiles * TILE, dtype=np.float32)
    y = np.zeros_like(x)
    with asc.options(target=target, schedule=schedule):
        assert not kernel[1](x, y, tiles, buffers).warnings
    assert np.array_equal(y, 2 * x)


@asc.jit(insert_sync=True)
def in_branches(x, y, wanted: int):
    tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, TILE)
    for i in asc.static_range(4):
        if wanted >> i & 1:
            asc.data_copy(tile, gm(x)[i * TILE :], TILE)
            asc.muls(tile, tile, 2, TILE)
            asc.data_copy(gm(y)[i * TILE :], tile, TILE)
        elif wanted == 2:
            return


@pytest.mark.parametrize("wanted", [0, 2, 5, 15])
def test_rounds_in_separate_branches_share_one_handshake(wanted):
    x, y = np.ones((4, TILE), np.float32), np.zeros((4, TILE), np.float32)
    in_branches[1](x, y, wanted)
    assert y[:, 0].tolist() == [2 * (wanted >> i & 1) * (wanted != 2) for i in range(4)]
    assert "while" not in format_program(in_branches.compile(x, y))


def test_a_dump_shows_finished_data(capsys):
    @asc.jit(insert_sync=True)
    def kernel(x):
        tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, TILE)
        asc.data_copy(tile, gm(x), TILE)
        asc.muls(tile, tile, 3, TILE)
        asc.dump_tensor(tile, 0, 2)

    with asc.options(schedule=1):
        kernel[1](np.ones(TILE, np.float32))
    assert "[3.0, 3.0]" in capsys.readouterr().out


def test_a_count_that_nobody_reads_is_not_waited_for():
    @asc.jit(insert_sync=True)
    def kernel(x: asc.GlobalAddress[asc.float32], USED: asc.ConstExpr[bool]):
        a, b = slots(asc.LocalMemAllocator(), 2)
        params = asc.GatherMaskParams(1, 1, 8, 0)
        if USED:
            gm(x).set_value(0, asc.gather_mask(b, a, 1, True, TILE, params))
        else:
            asc.gather_mask(b, a, 1, True, TILE, params)

    assert "V_S" in format_program(kernel.compile(USED=True))
    assert "V_S" not in format_program(kernel.compile(USED=False))


def test_presets_and_drains_are_in_the_text():
    text = format_program(in_place.compile(asc.float32, asc.float32, int, BUFFERS=2))
    before, after = text[: text.index("for i ")], text[text.rindex("set_flag") :]
    assert before.count("set_flag(MTE3_MTE2") == 2
    assert after.count("wait_flag(MTE3_MTE2") == 2


@pytest.mark.parametrize("kernel", [in_place, offset_views, prefetching])
def test_a_second_buffer_buys_overlap(kernel):
    x = np.ones(200 * TILE, np.float32)
    one, two = (kernel[1](x, x.copy(), 200, buffers).task_us for buffers in (1, 2))
    assert two < 0.8 * one


@asc.jit(insert_sync=True)
def with_every_id_taken(x, y, tiles):
    for event in asc.static_range(6):
        asc.set_flag(asc.HardEvent.MTE2_V, event)
    in_place(x, y, tiles, 2)
    for event in asc.static_range(6):
        asc.wait_flag(asc.HardEvent.MTE2_V, event)


def test_without_free_ids_it_falls_back_to_barriers():
    x = np.arange(5 * TILE, dtype=np.float32)
    y = np.zeros_like(x)
    with_every_id_taken[1](x, y, 5)
    assert np.array_equal(y, 2 * x)


_STEP = st.tuples(
    st.sampled_from(["load", "store", "add", "peek"]),
    st.tuples(*[st.integers(0, 2)] * 4),  # two slots, each as a factor of i and a constant
    st.integers(1, 3),  # it runs on every n-th trip
)


@asc.jit(insert_sync=True)
def scripted(x, y, trips, STEPS: asc.ConstExpr[tuple]):
    held = slots(asc.LocalMemAllocator(), 3)
    for tile in held:
        asc.duplicate(tile, 1.0, TILE)
    for i in range(trips):
        for action, (p, q, r, s), every in STEPS:
            one, other = held[(p * i + q) % 3], held[(r * i + s) % 3]
            if i % every == 0:
                if action == "load":
                    asc.data_copy(one, gm(y if r else x)[s * TILE :], TILE)
                elif action == "store":
                    asc.data_copy(gm(y)[s * TILE :], one, TILE)
                elif action == "add":
                    asc.add(one, one, other, TILE)
                else:
                    one.set_value(0, other.get_value(1))


@given(
    st.lists(_STEP, min_size=2, max_size=7), testing.trip_counts(min_trips=1), testing.schedules()
)
def test_any_program_gives_its_sequential_result(steps, trips, schedule):
    x = np.arange(3 * TILE, dtype=np.float32).reshape(3, TILE)
    y, expected, held = np.zeros_like(x), np.zeros_like(x), np.ones_like(x)
    for i in range(trips):
        for action, (p, q, r, s), _ in (step for step in steps if i % step[2] == 0):
            one, other = held[(p * i + q) % 3], held[(r * i + s) % 3]
            if action == "load":
                one[:] = (expected if r else x)[s]
            elif action == "store":
                expected[s] = one
            elif action == "add":
                one += other
            else:
                one[0] = other[1]
    with asc.options(schedule=schedule):
        scripted[1](x, y, trips, tuple(steps))
    assert np.array_equal(y, expected)


def modelled_loss(trial):
    with asc.options(numerics=False):
        by_hand = trial()[1]
        with sync_inserted():
            inserted = trial()[1]
    assert not inserted.warnings
    return inserted.task_us / by_hand.task_us - 1


@pytest.mark.parametrize("target", TARGETS)
def test_the_add_sample_loses_under_five_per_cent(target):
    x, y = np.empty((2, 4096, 4096), np.float16)
    with asc.options(target=target):
        assert modelled_loss(lambda: add.run(x, y)) < 0.05


@pytest.mark.parametrize("unit_flag", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_the_matmul_sample_loses_under_five_per_cent(target, unit_flag):
    a, b = np.empty((2, 2048, 4096), np.float16)
    with asc.options(target=target):
        pipeline = matmul.Pipeline(unit_flag=unit_flag)
        assert modelled_loss(lambda: matmul.run(a, b, pipeline=pipeline)) < 0.05


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (40, 300, 700), (270, 17, 130)])
def test_the_matmul_sample_is_right_without_its_flags(target, shape):
    m, n, k = shape
    a, b = matmul.random_halves(m, k, seed=1), matmul.random_halves(n, k, seed=2)
    with asc.options(target=target, schedule=1), sync_inserted():
        tiling = matmul.make_tiling(
            m, n, k, grid=(1, 1), base_m=32, base_n=64, step_ka=2, step_kb=1
        )
        c, _ = matmul.run(a, b, tiling, matmul.Pipeline(unit_flag=False))
    assert matmul.mismatches(c, a, b) == 0
