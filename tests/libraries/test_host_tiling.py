import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import ascdsl as asc
from ascdsl.lib import host
from ascdsl.runtime import config, settings as defaults
from library_rig import GM, ND, tiler_for, tiling_of

KB = 1024
L0C = {"dav-2201": 128 * KB, "dav-3510": 256 * KB}
BIAS_TABLE = {"dav-2201": KB, "dav-3510": 4 * KB}
SIDES = st.integers(1, 40) | st.integers(1, 20_000)


def parts(size, share):
    return -(-size // share)


@settings(max_examples=40)
@given(
    shape=st.tuples(SIDES, SIDES, SIDES),
    chip=st.sampled_from(sorted(L0C)),
    dtypes=st.sampled_from([("f2", "f4"), ("f4", "f4"), ("i1", "i4")]),
    cores=st.integers(1, 48),
    bias=st.booleans(),
    l1=st.sampled_from([8 * KB, 100 * KB, 500 * KB]),
    ub=st.sampled_from([None, 4 * KB, 100 * KB]),
)
def test_a_tiling_keeps_the_manuals_rules(shape, chip, dtypes, cores, bias, l1, ub):
    with asc.options(target=chip):
        tiler = tiler_for(*shape, *dtypes, cores, asc.TPosition.VECIN if ub else GM)
    tiler.enable_bias(bias)
    tiler.set_buffer_space(l1, -1, ub or -1)
    t, size = tiling_of(tiler), np.dtype(dtypes[0]).itemsize
    assert (t.m, t.n, t.k_a, t.k_b, t.single_core_k) == (*shape, shape[2], shape[2])
    assert t.used_core_num == parts(t.m, t.single_core_m) * parts(t.n, t.single_core_n) <= cores
    assert t.single_core_m <= t.m and t.single_core_n <= t.n
    assert t.base_m % 16 == t.base_n % 16 == t.base_k % max(16, 32 // size) == 0
    assert t.base_m * t.base_k * size * t.db_l0a <= 64 * KB
    assert t.base_n * t.base_k * size * t.db_l0b <= 64 * KB
    assert t.base_m * t.base_n * 4 * t.db_l0c <= L0C[chip]
    assert t.base_n * 4 * bias <= BIAS_TABLE[chip]
    assert t.base_m * t.base_n * 4 <= (ub or L0C[chip])
    assert {t.depth_a1 / (t.step_m * t.step_k_a), t.depth_b1 / (t.step_n * t.step_k_b)} <= {1, 2}
    in_l1 = (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * size
    assert in_l1 + t.base_n * 4 * bias <= l1


def test_a_large_product_gets_the_recommended_block_and_double_buffers():
    t = tiling_of(tiler_for(6144, 4096, 4096, cores=24))
    assert (t.base_m, t.base_n, t.base_k, t.used_core_num) == (128, 256, 64, 24)
    assert (t.db_l0a, t.db_l0b, t.depth_a1, t.depth_b1) == (2, 2, 2 * t.step_k_a, 2 * t.step_k_b)


def test_a_fixed_block_is_kept_and_a_tie_is_split_along_its_shorter_side():
    tiler = tiler_for(512, 128, 128, cores=2)
    tiler.set_fix_split(128, 64, 128)
    tiling_of(tiler)
    assert (tiler.get_base_m(), tiler.get_base_n(), tiler.get_base_k()) == (128, 64, 128)
    assert (tiler.get_single_shape(), tiler.get_core_num()) == ((512, 64, 128), (2, 1, 2))
    assert tiling_of(tiler_for(512, 512, 128, cores=2)).single_core_m == 256


@pytest.mark.parametrize(("shape", "cores"), [((1024, 512, 256), 16), ((1024, 640, 256), 2)])
def test_round_sizes_are_divided_without_tails(shape, cores):
    t = tiling_of(tiler_for(*shape, cores=cores, c_position=asc.TPosition.VECIN))
    assert t.used_core_num == cores
    assert t.m % t.single_core_m == t.n % t.single_core_n == 0
    assert t.single_core_m % t.base_m == t.single_core_n % t.base_n == 0


def test_shares_follow_what_is_asked():
    tiler = tiler_for(1000, 1000, 64, cores=16)
    tiler.set_single_shape(500, -1, -1)
    tiler.set_align_split(-1, 48, -1)
    tiler.set_single_range(min_n=200)
    t = tiling_of(tiler)
    assert t.single_core_m == 500 and t.single_core_n % 48 == 0 and t.single_core_n >= 200


def test_k_is_split_only_when_allowed():
    tiler = tiler_for(16, 16, 8192, cores=8)
    assert tiling_of(tiler).used_core_num == 1
    tiler.enable_multi_core_split_k(True)
    t = tiling_of(tiler)
    assert (t.used_core_num, t.single_core_k) == (8, 1024)


def test_a_part_of_the_matrices_is_tiled_for_one_core():
    tiler = host.MatmulApiTiling(host.get_ascendc_platform())
    tiler.set_org_shape(100, 200, 310, 300)
    tiler.set_shape(-1, 50, -1)
    tiler.set_matmul_config_params(traverse_in=host.MatrixTraverse.FIRSTN)
    t = tiling_of(tiler)
    assert (t.n, t.k_a, t.k_b, t.used_core_num, t.iterate_order) == (200, 310, 300, 1, 1)
    assert (t.single_core_m, t.single_core_n, t.single_core_k) == (100, 50, 300)


@pytest.mark.parametrize(
    ("call", "arguments", "reason"),
    [
        ("set_fix_split", (256, 256, -1), "262144 bytes of L0C"),
        ("set_fix_split", (256, 16, 256), "131072 bytes of L0A"),
        ("set_fix_split", (16, 512, -1), "2048 bytes of BT"),
        ("set_fix_split", (100, -1, -1), "base_m is 100"),
        ("set_fix_split", (0, -1, -1), "the base of M is 0"),
        ("set_buffer_space", (512,), "bytes of L1, and there are 512"),
        ("set_buffer_space", (-1, -1, 1000), "1024 bytes of UB, and there are 1000"),
        ("set_single_shape", (64, 64, -1), "over 4 cores"),
        ("set_single_shape", (-1, -1, 64), "enable_multi_core_split_k"),
        ("set_single_range", (64, 64), "over 4 cores"),
        ("set_dim", (0,), "set_dim is 0"),
        ("set_dim", (49,), "dav-2201 has 48"),
        ("set_shape", (0, 1, 1), "M is 0"),
        ("set_shape", (1, 1, 513), "K is 513 of a whole 512"),
        ("set_b_type", (GM, ND, host.DataType.DT_INT8), "B holds int8"),
        ("set_c_type", (GM, ND, host.DataType.DT_INT32), "C holds int32"),
        ("set_bias_type", (GM, ND, host.DataType.DT_BF16), "the bias holds bfloat16"),
        ("set_a_type", (GM, host.CubeFormat.ZN, host.DataType.DT_FLOAT16), "ZN format"),
        ("set_sparse", (True,), "sparse"),
        ("enable_multi_core_split_k", (True,), "a bias with K split"),
    ],
)
def test_without_a_tiling_the_reason_is_given(call, arguments, reason):
    tiler = tiler_for(512, 512, 512, cores=4, c_position=asc.TPosition.VECIN)
    tiler.enable_bias(True)
    getattr(tiler, call)(*arguments)
    tiling = asc.adv.TCubeTiling()
    with pytest.warns(host.TilingWarning, match=reason):
        assert tiler.get_tiling(tiling) == -1
    assert reason in tiler.reason
    assert (tiling.used_core_num, tiler.get_core_num()) == (0, None)


def test_a_shape_is_needed():
    with pytest.warns(host.TilingWarning, match="set_org_shape"):
        assert host.MultiCoreMatmulTiling().get_tiling(asc.adv.TCubeTiling()) == -1


def test_set_platform_chooses_the_default_target(monkeypatch):
    monkeypatch.setattr(defaults, "_defaults", dict(defaults._defaults))
    config.set_platform(config.Backend.Model, config.Platform.Ascend950PR_9589)
    config.set_platform("Model")
    assert host.get_ascendc_platform().get_core_num_aic() == 32
    with asc.options(target="dav-2201"):
        assert host.get_ascendc_platform().get_core_mem_size(host.CoreMemType.L0_C) == 128 * KB
    with pytest.raises(ValueError, match=r"use Backend\.Model"):
        config.set_platform(config.Backend.NPU)
