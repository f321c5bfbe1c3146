"""However a pipeline is spelled, inserted flags cost as little as hand-written ones."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import HardEvent, TPosition
from without_sync import sync_inserted

TILE = 2048


@asc.jit
def gm(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit
def tail_length(rest, tile, STYLE):
    count = tile
    if STYLE == "clamped":
        count = rest
        if count > tile:
            count = tile
    elif STYLE == "min":
        count = min(tile, rest)
    elif rest < tile:
        count = rest
    return count


@asc.jit(insert_sync=True)
def doubling(x, y, length, tile, STYLE: asc.ConstExpr[str]):
    asc.init_soc_state()
    both = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 2 * tile)
    for i in range(asc.ceildiv(length, tile)):
        slot, count = both[i % 2 * tile :], tail_length(length - i * tile, tile, STYLE)
        if STYLE == "padded":
            lengths = asc.DataCopyExtParams(1, count * 4, 0, 0)
            asc.data_copy_pad(slot, gm(x)[i * tile :], lengths, asc.DataCopyPadExtParams(x.dtype))
        else:
            asc.data_copy(slot, gm(x)[i * tile :], count)
        if STYLE == "masked":
            asc.muls(slot, slot, 2, 64, count // 64, asc.UnaryRepeatParams(1, 1, 8, 8))
        else:
            asc.muls(slot, slot, 2, count)
        asc.data_copy(gm(y)[i * tile :], slot, count)


@asc.jit
def doubling_by_hand(x, y, length):
    both = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 2 * TILE)
    for turn in range(2):
        asc.set_flag(HardEvent.MTE3_MTE2, turn)
    for i in range(asc.ceildiv(length, TILE)):
        slot, count = both[i % 2 * TILE :], min(TILE, length - i * TILE)
        asc.wait_flag(HardEvent.MTE3_MTE2, i % 2)
        asc.data_copy(slot, gm(x)[i * TILE :], count)
        asc.set_flag(HardEvent.MTE2_V, i % 2)
        asc.wait_flag(HardEvent.MTE2_V, i % 2)
        asc.muls(slot, slot, 2, count)
        asc.set_flag(HardEvent.V_MTE3, i % 2)
        asc.wait_flag(HardEvent.V_MTE3, i % 2)
        asc.data_copy(gm(y)[i * TILE :], slot, count)
        asc.set_flag(HardEvent.MTE3_MTE2, i % 2)
    for turn in range(2):
        asc.wait_flag(HardEvent.MTE3_MTE2, turn)


@pytest.mark.parametrize("style", ["min", "branch", "clamped", "padded", "masked"])
def test_halves_of_one_tensor_overlap_with_a_run_time_tile_and_any_tail(style):
    x = np.arange(40 * TILE + 64, dtype=np.float32)
    y = np.zeros_like(x)
    inserted = doubling[1](x, y, x.size, TILE, style)
    assert np.array_equal(y, 2 * x)
    assert inserted.task_us < 1.05 * doubling_by_hand[1](x, y, x.size).task_us


def test_only_the_numbers_that_place_tensors_are_compiled_in():
    x = np.zeros(8, np.float32)
    program, _, _ = doubling.prepare((x, x, 8, 64, "min"), {}, asc.get_target())
    assert [each.register.name for each in program.parameters] == ["x", "y", "length"]


@asc.jit(insert_sync=True)
def sometimes_longer(x, y, longer):
    whole = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 192)
    for i in range(6):
        count = longer if i == 2 else 64
        asc.data_copy(whole[i % 2 * 64 :], gm(x)[i * 64 :], count)
        asc.data_copy(gm(y)[i * 64 :], whole[i % 2 * 64 :], count)


def test_a_tail_that_runs_into_the_next_slot_is_still_ordered():
    x = np.arange(6 * 64, dtype=np.float32)
    y = np.zeros_like(x)
    sometimes_longer[1](x, y, 128)
    assert np.array_equal(y, x)


@asc.jit(insert_sync=True)
def in_loop_mode(x, y):
    whole = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 128)
    asc.set_loop_mode_para(asc.LoopModeParams(2, 1, 256, 256, 0, 0), asc.DataCopyMVType.OUT_TO_UB)
    asc.data_copy(whole, gm(x), asc.DataCopyParams(1, 8))
    asc.reset_loop_mode_para(asc.DataCopyMVType.OUT_TO_UB)
    asc.data_copy(gm(y), whole[64:], 64)


def test_a_copy_that_the_loop_mode_repeats_is_ordered_in_full():
    x, y = np.arange(128, dtype=np.float32), np.zeros(64, np.float32)
    with asc.options(target="dav-3510"):
        in_loop_mode[1](x, y)
    assert np.array_equal(y, x[64:])


SIDE, DEPTH = 128, 64
L0, L1 = SIDE * DEPTH, 2 * SIDE * DEPTH


@asc.jit
def k_loop(a, b, c, k):
    """The rows' pitch is a run-time value, and A goes to L0 a row of fractals at a time."""
    a1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 2 * L1)
    b1 = asc.LocalTensor(asc.half, TPosition.B1, 4 * L1, 2 * L1)
    a2 = asc.LocalTensor(asc.half, TPosition.A2, 0, 2 * L0)
    b2 = asc.LocalTensor(asc.half, TPosition.B2, 0, 2 * L0)
    sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, SIDE * SIDE)
    for turn in range(2):
        asc.set_flag(HardEvent.MTE1_MTE2, turn)
        asc.set_flag(HardEvent.M_MTE1, turn)
    for outer in range(k // (2 * DEPTH)):
        turn, packet = outer % 2, asc.Nd2NzParams(1, SIDE, 2 * DEPTH, 0, k, SIDE, 1, 0)
        asc.wait_flag(HardEvent.MTE1_MTE2, turn)
        asc.data_copy(a1[turn * L1 :], gm(a)[outer * 2 * DEPTH :], packet)
        asc.data_copy(b1[turn * L1 :], gm(b)[outer * 2 * DEPTH :], packet)
        asc.set_flag(HardEvent.MTE2_MTE1, turn)
        asc.wait_flag(HardEvent.MTE2_MTE1, turn)
        for inner in range(2):
            here, there = inner * L0, turn * L1 + inner * L0
            asc.wait_flag(HardEvent.M_MTE1, inner)
            for row in range(SIDE // 16):
                across = asc.LoadData2DParams(0, DEPTH // 16, SIDE // 16)
                asc.load_data(a2[here + row * 16 * DEPTH :], a1[there + row * 256 :], across)
            asc.load_data(b2[here:], b1[there:], asc.LoadData2DParams(0, L0 // 256, 1))
            asc.set_flag(HardEvent.MTE1_M, inner)
            asc.wait_flag(HardEvent.MTE1_M, inner)
            sizes = asc.MmadParams(SIDE, SIDE, DEPTH, cmatrix_init_val=outer + inner == 0)
            asc.mmad(sums, a2[here:], b2[here:], sizes)
            asc.set_flag(HardEvent.M_MTE1, inner)
        asc.set_flag(HardEvent.MTE1_MTE2, turn)
    asc.set_flag(HardEvent.M_FIX, 0)
    asc.wait_flag(HardEvent.M_FIX, 0)
    asc.fixpipe(gm(c), sums, asc.FixpipeParamsV220(SIDE, SIDE, SIDE, SIDE))
    for turn in range(2):
        asc.wait_flag(HardEvent.MTE1_MTE2, turn)
        asc.wait_flag(HardEvent.M_MTE1, turn)


def test_a_k_loop_over_offset_views_stays_double_buffered():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, SIDE, 2048)).astype(np.float16)
    c = np.zeros((SIDE, SIDE), np.float32)
    with sync_inserted():
        inserted = k_loop[1](a, b, c, 2048)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32).T)
    assert inserted.task_us < 1.05 * k_loop[1](a, b, c, 2048).task_us


@asc.jit(insert_sync=True)
def tile_by_tile(x, y, starts: asc.ConstExpr[tuple], pitch):
    """Doubles tiles of 8 rows by 256 columns."""
    both = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 2 * TILE)
    gap = (pitch - 256) // 8
    for i in range(len(starts)):
        slot = both[i % 2 * TILE :]
        asc.data_copy(slot, gm(x)[starts[i] :], asc.DataCopyParams(8, 32, gap, 0))
        asc.muls(slot, slot, 2, TILE)
        asc.data_copy(gm(y)[starts[i] :], slot, asc.DataCopyParams(8, 32, 0, gap))


@asc.jit(insert_sync=True)
def in_place(x, starts: asc.ConstExpr[tuple], pitch):
    tile_by_tile(x, x, starts, pitch)


@pytest.mark.parametrize("pitch", [256, 1024])
def test_an_update_in_place_overlaps_as_a_copy_does(pitch):
    x = np.ones((64, pitch), np.float32)
    starts = tuple(r * pitch + c for r in range(0, 64, 8) for c in range(0, pitch, 256))
    copying = tile_by_tile[1](x, x.copy(), starts, pitch)
    assert in_place[1](x, starts, pitch).task_us < 1.1 * copying.task_us
    assert (x == 2).all()


@pytest.mark.parametrize("step", [0, 255, 256, 769, 1023, 7 * 1024 + 255, 8 * 1024 - 1])
def test_tiles_that_share_bytes_in_place_stay_in_order(step):
    starts = (0, step, 0, 2 * step, step, step, 512, 0)
    x, expected = np.ones((2, 24 * 1024), np.float32)
    for start in starts:
        expected[start : start + 8 * 1024].reshape(8, 1024)[:, :256] *= 2
    in_place[1](x, starts, 1024)
    assert np.array_equal(x, expected)


@asc.jit(insert_sync=True)
def wrapping(x, y, tiles, STYLE: asc.ConstExpr[str]):
    both = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 2 * TILE)
    turn = 0
    for i in range(tiles):
        slot = both[turn * TILE :]
        asc.data_copy(slot, gm(x)[i * TILE :], TILE)
        asc.muls(slot, slot, 2, TILE)
        asc.data_copy(gm(y)[i * TILE :], slot, TILE)
        if STYLE == "conditional":
            turn = turn + 1 if turn < 1 else 0
        else:
            turn += 1
            if turn == 2:
                turn = 0


@pytest.mark.parametrize("style", ["conditional", "reset"])
def test_a_turn_that_a_branch_wraps_round_picks_between_two_slots(style):
    x = np.arange(40 * TILE, dtype=np.float32)
    y = np.zeros_like(x)
    inserted = wrapping[1](x, y, 40, style)
    assert np.array_equal(y, 2 * x)
    assert inserted.task_us < 1.05 * doubling_by_hand[1](x, y, x.size).task_us
