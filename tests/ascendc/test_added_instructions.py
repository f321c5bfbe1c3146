"""Sorting, scalars from tensors, copies in several dimensions and uncached accesses, in Python."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition
from ascdsl.bridge import run_source
from ascdsl_backends.emit import emit_ascendc
from cpp_rig import kernel
from cube_rig import NEW, OLD, both_targets, counting, launch, refusal, sync, tensor_at

RANDOM = np.random.default_rng(0)


def in_ub(compute, result, *sources, target=NEW, run=launch):
    """Calls `compute(dst, *sources)` on copies in UB."""
    arrays = (result, *sources)

    def body(*in_gm):
        tiles = []
        for at, (array, tensor) in enumerate(zip(arrays, in_gm, strict=True)):
            tiles.append(asc.LocalTensor(tensor.dtype, TPosition.VECIN, at << 14, array.size))
            asc.data_copy(tiles[-1], tensor, array.size)
        sync()
        compute(*tiles)
        sync()
        asc.data_copy(in_gm[0], tiles[0], result.size)

    outcome = run(target, body, *arrays)
    return result if run is launch else outcome


def records(array, dtype):
    return array.view(dtype).reshape(-1, 8 // np.dtype(dtype).itemsize)[:, 0], array.view("u4")[
        1::2
    ]


@both_targets
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sorting_and_merging_keep_ties_in_order(target, dtype):
    scores, indices = RANDOM.integers(-9, 9, 256).astype(dtype), np.arange(256, dtype=np.uint32)
    per_record = 8 // scores.itemsize

    def sort(dst, scores, indices, scratch):
        asc.sort32(dst, scores, indices, 8)
        lists = [dst[at * 32 * per_record] for at in range(4)]
        four = asc.MrgSort4Info([32] * 4, repeat_times=2)
        asc.mrg_sort(scratch, asc.MrgSortSrcList(dst.dtype, *lists), four)
        halves = asc.MrgSortSrcList(dst.dtype, scratch, scratch[128 * per_record])
        asc.mrg_sort(dst, halves, asc.MrgSort4Info([128, 128, 0, 0], valid_bit=3))

    room = np.zeros(256 * per_record, dtype)
    found = records(in_ub(sort, room, scores, indices, room.copy(), target=target), dtype)
    order = sorted(range(256), key=lambda at: -scores[at])
    np.testing.assert_array_equal(found[0], scores[order])
    np.testing.assert_array_equal(found[1], order)


def test_a_merge_may_stop_when_a_list_runs_out(rig):
    def merge(dst, src):
        lists = asc.MrgSortSrcList(dst.dtype, src, src[8], src[16])
        asc.mrg_sort(dst, lists, asc.MrgSort4Info([4, 2, 3, 0], True, 7))
        for at, count in enumerate(asc.get_mrg_sort_result()):
            dst.set_value(28 + at, count)

    scores = [9, 6, 5, 1, 8, 6, 0, 0, 7, 6, 2, 0, 0, 0, 0, 0]
    source = np.column_stack([scores, range(16)]).astype(np.float32).ravel()
    found = in_ub(merge, np.zeros(32, np.float32), source)
    assert found.tolist() == [9, 0, 8, 4, 7, 8, 6, 1, 6, 5] + [0] * 18 + [2, 2, 1, 0]
    code = """
        LocalTensor<float> ub(TPosition::VECIN, 0, 64), dst = ub[32];
        const uint16_t lengths[] = {4, 2, 3, 0};
        uint32_t taken[4];
        DataCopy(ub, x, 32), DataCopy(dst, y, 32), PipeBarrier<PIPE_ALL>();
        MrgSort<float, true>(dst, {ub, ub[8], ub[16], ub}, lengths, taken, 7, 1);
        for (int at = 0; at < 4; ++at) dst.SetValue(28 + at, taken[at]);
        PipeBarrier<PIPE_ALL>(), DataCopy(y, dst, 32);"""
    assert np.array_equal(rig.run(kernel(code), source, np.zeros(32, np.float32)), found)


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (asc.MrgSort4Info([4, 4, 4, 0], valid_bit=7), "a tensor and a length for each"),
        (asc.MrgSort4Info([4, 4, 0, 0], valid_bit=3, repeat_times=2), "needs four lists"),
    ],
)
def test_a_merge_that_the_chip_cannot_do_is_refused(info, words):
    def merge(dst, src):
        asc.mrg_sort(dst, asc.MrgSortSrcList(dst.dtype, src, src[8]), info)

    zeros = np.zeros(64, np.float32)
    assert words in in_ub(merge, zeros, zeros.copy(), run=refusal).message


def test_a_tensors_first_element_serves_as_the_scalar_on_either_side():
    a, b = (RANDOM.integers(-9, 9, 64).astype(np.float32) for _ in range(2))

    def compute(dst, a, b, bits):
        asc.subs(dst, a, b[5], 64)
        asc.subs(dst[64], a[5], b, 64, config=asc.BinaryConfig(0))
        asc.compare_scalar(bits, a, b[1], asc.CMPMODE.LT, 64)
        mode = asc.SELMODE.VSEL_TENSOR_SCALAR_MODE
        asc.select(dst[128], bits, a, b[2], mode, 64)

    result = in_ub(compute, np.zeros(192, np.float32), a, b, np.zeros(32, np.uint8))
    np.testing.assert_array_equal(result, np.r_[a - b[5], a[5] - b, np.where(a < b[1], a, b[2])])


def test_shifts_by_a_tensor():
    values = np.full(16, 0b1010101010101010, np.uint16)
    places = np.array([0, 1, 3, 16, 40] + [2] * 11, np.int16)

    def compute(dst, values, places):
        asc.shift_left(dst, values, places, 16)
        signed = (each.reinterpret_cast(asc.int16) for each in (dst[16], values))
        asc.shift_right(*signed, places, 16)

    result = in_ub(compute, np.zeros(32, np.uint16), values, places)
    assert result[:5].tolist() == [0xAAAA, 0x5554, 0x5550, 0, 0]
    assert result[16:21].tolist() == [0xAAAA, 0xD555, 0xF555, 0xFFFF, 0xFFFF]
    assert "shift by 0 or more" in in_ub(compute, result, values, -places, run=refusal).message
    assert "dav-3510" in in_ub(compute, result, values, places, target=OLD, run=refusal).message


def through_ub(copy_in, source, count, target=NEW):
    def body(src, dst):
        tile = asc.LocalTensor(src.dtype, TPosition.VECIN, 0, count)
        asc.duplicate(tile, -1, count)
        sync()
        copy_in(tile, src)
        sync()
        asc.data_copy(dst, tile, count)

    result = np.zeros(count, source.dtype)
    launch(target, body, source, result)
    return result


@pytest.mark.parametrize("nearest", [False, True])
def test_a_multidimensional_copy_transposes_and_pads(nearest):
    source = counting(30, np.float32).reshape(2, 3, 5)
    loops = asc.NdDmaLoopInfo([5, 1, 15], [1, 6, 48], [3, 5, 2], [1, 2, 1], [2, 1, 0])

    def copy_in(tile, src):
        asc.nd_dma_dci()
        asc.data_copy(tile, src, asc.NdDmaParams(loops, 99), config=asc.NdDmaConfig(nearest))

    how = {"mode": "edge"} if nearest else {"constant_values": 99}
    expected = np.pad(source.transpose(0, 2, 1), [(1, 0), (2, 1), (1, 2)], **how)
    np.testing.assert_array_equal(through_ub(copy_in, source, 144), expected.ravel())


@both_targets
def test_a_slice_is_copied(target):
    source = counting(2 * 4 * 30, np.float32).reshape(2, 4, 30)
    sparse = [
        asc.SliceInfo(2, 20, 3, 1, 30),
        asc.SliceInfo(1, 3, 1, 1, 4),
        asc.SliceInfo(0, 1, 0, 1),
    ]
    dense = [
        asc.SliceInfo(0, 15, 0, 1, 16),
        asc.SliceInfo(0, 1, 0, 1, 2),
        asc.SliceInfo(0, 1, 0, 1),
    ]
    result = through_ub(
        lambda tile, src: asc.data_copy(tile, src, dense, sparse, 3), source, 64, target
    )
    np.testing.assert_array_equal(result, source[:, 1::2, np.r_[2:10, 13:21]].ravel())


def test_the_loop_mode_repeats_copies_in_its_direction_until_it_is_reset():
    source = counting(200, np.float32)

    def copy_in(tile, src):
        inward = asc.DataCopyMVType.OUT_TO_UB
        asc.set_loop_mode_para(asc.LoopModeParams(2, 3, 4, 32, 200, 96), inward)
        asc.data_copy(tile, src, 8)
        asc.reset_loop_mode_para(inward)
        asc.data_copy(tile[16], src[190], 8)

    expected = np.full((3, 3, 8), -1, np.float32)
    for outer, inner in np.ndindex(3, 2):
        expected[outer, inner] = source[outer * 50 + inner :][:8]
    expected[0, 2] = source[190:198]
    np.testing.assert_array_equal(through_ub(copy_in, source, 72), expected.ravel())


@asc.jit
def add_block_index(x, y):
    block = asc.get_block_idx()
    value = asc.read_gm_by_pass_dcache(x + block)
    asc.data_sync_barrier(asc.MemDsbT.DDR)
    asc.write_gm_by_pass_dcache(y + block, value + block)


def test_cores_may_share_a_cache_line_that_they_pass_by():
    x, y = counting(4, np.int32), np.zeros(4, np.int32)
    add_block_index[4](x, y)
    assert y.tolist() == [1, 3, 5, 7]
    with pytest.raises(asc.KernelError, match="reinterpret it as integers"):
        add_block_index[4](x.view(np.float32), y)


@asc.jit
def uses_each(x, y):
    asc.init_soc_state()
    src, dst = tensor_at(x), tensor_at(y)
    a, b, c = (asc.LocalTensor(asc.float32, TPosition.VECIN, at << 10, 128) for at in range(3))
    loops = asc.NdDmaLoopInfo([8, 1], [1, 8], [7, 8], [1, 0], [0, 0])
    asc.data_copy(a, src, asc.NdDmaParams(loops), config=asc.NdDmaConfig(True))
    asc.set_loop_mode_para(asc.LoopModeParams(8, 1, 4, 32), asc.DataCopyMVType.OUT_TO_UB)
    asc.data_copy(a[64], src, 8)
    asc.reset_loop_mode_para(asc.DataCopyMVType.OUT_TO_UB)
    sync()
    asc.subs(b, a[9], a, 64, asc.BinaryConfig(0))
    asc.sort32(c, b, a[64].reinterpret_cast(asc.uint32), 2)
    lists = asc.MrgSortSrcList(asc.float32, c, c[64])
    asc.mrg_sort(a, lists, asc.MrgSort4Info([32, 32, 0, 0], valid_bit=3))
    sync()
    asc.data_copy(dst, a, 128)
    word = asc.read_gm_by_pass_dcache(x.reinterpret_cast(asc.int32) + 5)
    asc.write_gm_by_pass_dcache(y.reinterpret_cast(asc.int32) + 128, word)
    sync()


def test_they_go_out_to_cpp_and_come_back(rig, tmp_path):
    x, y = RANDOM.random(64, np.float32), np.zeros(129, np.float32)
    paths = [tmp_path / "x.bin", tmp_path / "y.bin"]
    x.tofile(paths[0])
    y.tofile(paths[1])
    with asc.options(target=NEW) as options:
        uses_each[1](x, y)
        text = emit_ascendc(uses_each.compile(x=x, y=y), main=True)
    assert "ReadGmByPassDCache" in text
    rig.file.write_text(text)
    run_source(rig.file, options.target, options.settings, print, arguments=["1", *map(str, paths)])
    assert paths[1].read_bytes() == y.tobytes()
    assert y[128] == x[5]
