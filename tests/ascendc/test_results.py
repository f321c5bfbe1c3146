"""Kernels written in C++ compute what numpy does."""

import ml_dtypes
import numpy as np
import pytest

from cpp_rig import kernel


def test_double_buffered_queues_on_more_blocks_than_cores(rig):
    body = """
    TPipe pipe;
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(in, 2, 64 * sizeof(float));
    pipe.InitBuffer(out, 2, 64 * sizeof(float));
    for (int i = 0; i < TILES; ++i) {
        const int start = (GetBlockIdx() * TILES + i) * 64;
        auto tile = in.AllocTensor<float>();
        DataCopy(tile, x[start], 64);
        in.EnQue(tile);
        tile = in.DeQue<float>();
        auto result = out.AllocTensor<float>();
        Muls(result, tile, float(i), 64);
        in.FreeTensor(tile);
        out.EnQue(result);
        DataCopy(y[start], out.DeQue<float>(), 64);
        out.FreeTensor(result);
    }"""
    x = np.random.default_rng(0).random((50, 150, 64), np.float32)
    launch = "k<<<50, nullptr, nullptr>>>(x, y)"
    y = rig.run(kernel(body), x, np.zeros_like(x), launch=launch, defines={"TILES": "150"})
    np.testing.assert_array_equal(y, x * np.arange(150, dtype=np.float32)[:, None])
    (report,) = rig.reports
    assert (report.name, report.blocks, report.warnings) == ("k", 50, [])
    assert report.rows()[0]["vec_us"] > 0


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_a_mixed_kernel_multiplies_and_then_rectifies(rig, target):
    body = """
    GlobalTensor<float> c = y.ReinterpretCast<float>();
    if ASCEND_IS_AIC {
        LocalMemAllocator<Hardware::L1> l1;
        auto a1 = l1.Alloc<half, 512>();
        auto b1 = l1.Alloc<half>(512);
        LocalTensor<half> a2(TPosition::A2, 0, 512), b2(TPosition::B2, 0, 512);
        LocalTensor<float> sum(TPosition::CO1, 0, 1024);
        DataCopy(a1, x, Nd2NzParams{1, 32, 16, 0, 16, 32, 1, 0});
        DataCopy(b1, x[512], Nd2NzParams{1, 32, 16, 0, 16, 32, 1, 0});
        PipeBarrier<PIPE_ALL>();
#if __NPU_ARCH__ == 2201
        const LoadData2DParams whole{0, 2, 1, 0, 0, false, 0};
#else
        const LoadData2DParamsV2 whole{0, 0, 2, 1, 2, 2, false, 0};
#endif
        LoadData(a2, a1, whole);
        LoadData(b2, b1, whole);
        PipeBarrier<PIPE_ALL>();
        Mmad(sum, a2, b2, {32, 32, 16, 3, false, true});
        FixpipeParamsV220 out(32, 32, 32, 32, false);
        out.unitFlag = 3;
        Fixpipe<float, float, CFG_ROW_MAJOR>(c, sum, out);
        CrossCoreSetFlag<2, PIPE_FIX>(0);
    } else {
        LocalTensor<float> rows(TPosition::VECIN, 0, 512);
        CrossCoreWaitFlag(0);
        DataCopy(rows, c[GetSubBlockIdx() * 512], 512);
        PipeBarrier<PIPE_ALL>();
        Relu(rows, rows, 64, 8, {1, 1, 8, 8});
        PipeBarrier<PIPE_ALL>();
        DataCopy(c[GetBlockIdx() * 512], rows, 512);
    }
    PipeBarrier<PIPE_ALL>();"""
    x = np.random.default_rng(0).integers(-4, 5, (2, 32, 16)).astype(np.float16)
    # Its kind follows from its calls on one target, and is stated on the other.
    kind = "__mix__(1, 2)" if target == "dav-2201" else "__aicore__"
    y = rig.run(kernel(body, "half", kind), x, np.zeros((32, 32), np.float32), target=target)
    np.testing.assert_array_equal(y, np.maximum(x[0].astype(int) @ x[1].T.astype(int), 0))
    assert [(row["unit"], row["cores"]) for row in rig.reports[0].rows()] == [
        ("aic", 1),
        ("aiv", 2),
    ]


SCALAR_READS = """
    LocalTensor<float> t(TPosition::VECCALC, 0, 64);
    DataCopy(t, x, 64);
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
    const int64_t before = GetSystemCycle();
    int halvings = 0;
    for (; t.GetValue(63) > *(__gm__ float*)px + 1; ++halvings) {
        Muls(t, t, 0.5f, 64);
    }
    t(0) = halvings;
    t.SetValue(1, GetSystemCycle() > before);
    AscendC::printf("{%d} %.2f\\n", halvings, half(t.GetValue(63)));
    DataCopy(y, t, 64);
    PipeBarrier<PIPE_ALL>();"""


@pytest.mark.parametrize("numerics", [True, False])
def test_control_follows_computed_data(rig, capfd, numerics):
    x = np.arange(64, dtype=np.float32)
    y = rig.run(kernel(SCALAR_READS), x, np.zeros_like(x), numerics=numerics, timing=numerics)
    np.testing.assert_array_equal(y, np.r_[6, 1, x[2:] / 64] * numerics)
    assert capfd.readouterr().out == "[AIV 0] {6} 0.98\n"


def test_sixteen_bit_floats_round_as_numpy_does(rig):
    code = """
void Convert(uint8_t* x, uint8_t* y, size_t bytes)
{
    std::vector<float> numbers(bytes / 8), results;
    aclrtMemcpy(numbers.data(), bytes / 2, x, bytes / 2, ACL_MEMCPY_DEVICE_TO_HOST);
    for (const float each : numbers) {
        results.insert(results.end(), {half(each), bfloat16_t(each)});
    }
    aclrtMemcpy(y, bytes, results.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}"""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    anything = np.random.default_rng(0).integers(0, 1 << 32, 50_000, np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        x = np.r_[halves, (halves[1:] + halves[:-1]) / 2, anything, np.float32(65520)]
        expected = np.stack([x.astype(t).astype(x.dtype) for t in (np.half, ml_dtypes.bfloat16)], 1)
    y = rig.run(code, x, np.zeros_like(expected), launch="Convert(x, y, size)")
    np.testing.assert_array_equal(y, expected)


def test_masks_slices_pools_and_launches_from_a_header(rig, tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "launch.h").write_bytes(
        "\ufeff// 启动 <<<1>>>\r\n"
        "#define TWICE(x, y) for (int n : {1, 2}) ns::k<(2 > 1)><<<n>>>(x, y)\r\n".encode()
    )
    body = """
    if (GetBlockIdx() != GetBlockNum() - 1) return;
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBufPool(pool, 512);
    pool.InitBuffer(scratch, 256);
    auto t = scratch.Get<float>();
    const SliceInfo dense[] = {{0, 31, 0, 2, 32}, {0, 1, 0, 1, 2}};
    const SliceInfo sparse[] = {{1, 35, 3, 2, 40}, {1, 3, 1, 1, 4}};
    DataCopy(t, x, dense, sparse, 2);
    PipeBarrier<PIPE_ALL>();
    uint64_t even[] = {0x5555555555555555, 0};
    Adds(t, t, 1000.f, even, 1, {1, 1, 8, 8});
    SetVectorMask<float>(3);
    Muls<float, false>(t, t, -1.f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
    PipeBarrier<PIPE_ALL>();
    DataCopy(y[GetBlockIdx() * 64], t, 64);"""
    code = f'\n#include "launch.h"\nnamespace ns {{ template <bool> {kernel(body)} }}'
    x = np.arange(160, dtype=np.float32).reshape(4, 40)
    y = rig.run(
        code,
        x,
        np.zeros((2, 64), np.float32),
        launch="TWICE(x, y)",
        includes=[tmp_path / "headers"],
    )
    expected = x[1::2, np.r_[1:17, 20:36]].ravel()
    expected[::2] += 1000
    expected[:3] *= -1
    np.testing.assert_array_equal(y, [expected, expected])
    assert [report.blocks for report in rig.reports] == [1, 2]


def test_structs_with_arrays_tensors_and_configs_reach_their_instructions(rig):
    body = """
    LocalMemAllocator<> ub;
    auto scores = ub.Alloc<float, 64>(), sorted = ub.Alloc<float, 128>();
    auto all = ub.Alloc<float, 128>();
    auto indices = ub.Alloc<int32_t, 64>();
    NdDmaParams<float, 2> transposed{{{8, 1}, {1, 8}, {8, 8}, {}, {}}, 0};
    DataCopy(scores, x, transposed);
    PipeBarrier<PIPE_ALL>();
    CreateVecIndex(indices, 0, 64);
    Duplicate(all, 1.f, 8);
    static constexpr BinaryConfig onTheLeft = {0};
    Subs<BinaryDefaultType, true, onTheLeft>(scores, all[3], scores, 64);
    Sort32(sorted, scores, indices.ReinterpretCast<uint32_t>(), 2);
    MrgSortSrcList<float> lists;
    lists.src1 = sorted, lists.src2 = sorted[64];
    MrgSort(all, lists, {{32, 32}, false, 3, 1});
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, all, 128);
    PipeBarrier<PIPE_ALL>();"""
    x = np.random.default_rng(0).permutation(64).astype(np.float32).reshape(8, 8)
    y = rig.run(kernel(body), x, np.zeros(64, "f4,u4"), target="dav-3510")
    np.testing.assert_array_equal(y["f0"], 1 - np.arange(64))
    np.testing.assert_array_equal(y["f1"], np.argsort(x.T.ravel()))


def test_a_cube_core_does_not_run_ahead_into_its_next_block(rig):
    body = """
    LocalTensor<float> staged(TPosition::A1, 0, 64), tile(TPosition::VECIN, 0, 64);
    if ASCEND_IS_AIC {
        DataCopy(staged, x[block_idx * 64], 64);
        PipeBarrier<PIPE_ALL>();
        DataCopyL1ToUB(tile, staged, 64);
        CrossCoreSetFlag<2, PIPE_MTE1>(0);
    } else {
        CrossCoreWaitFlag<2>(0);
        DataCopy(y[block_idx * 64], tile, 64);
    }
    PipeBarrier<PIPE_ALL>();"""
    x = np.arange(70 * 64, dtype=np.float32)
    code, launch = kernel(body, kind="__mix__(1, 1)"), "k<<<70>>>(x, y)"
    y = rig.run(code, x, np.zeros_like(x), launch=launch, target="dav-3510")
    np.testing.assert_array_equal(y, x)


def test_a_kernel_may_be_launched_through_a_pointer(rig):
    y = rig.run(kernel("y.SetValue(1, 5);"), launch="auto chosen = k; chosen<<<1>>>(x, y)")
    assert y[1] == 5
