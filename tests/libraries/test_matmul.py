import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import ascdsl as asc
import library_rig as rig
from ascdsl.lib import host
from library_rig import small_integers, tensor, tiler_for, tiling_of, workspace

HALF = (np.float16, np.float32, np.float32)
FLOAT = (np.float32, np.float32, np.float16)
BYTES = (np.int8, np.int32, np.int32)
NARROWED = (ml_dtypes.bfloat16, np.float16, np.float32)
FP8 = (ml_dtypes.float8_e4m3fn, np.float32, ml_dtypes.bfloat16)
SIDES = st.integers(1, 3) | st.integers(1, 140)


@st.composite
def tilings(draw, dtype, result, position):
    """The host's tiling of any shape, with a small block, and then perhaps other buffers."""
    tiler = tiler_for(*draw(st.tuples(SIDES, SIDES, SIDES)), dtype, result, c_position=position)
    tiler.set_dim(draw(st.integers(1, 4)))
    tiler.enable_bias(draw(st.booleans()))
    tiler.set_traverse(draw(st.sampled_from(host.MatrixTraverse)))
    tiler.set_fix_split(*(draw(st.sampled_from(sides)) for sides in ([16, 48, -1],) * 2 + ([32],)))
    tiling = tiling_of(tiler)
    for name in ("step_k_a", "step_k_b", "depth_a1", "depth_b1", "db_l0a", "db_l0c"):
        setattr(tiling, name, draw(st.integers(1, getattr(tiling, name))))
    return tiling


@pytest.mark.parametrize(
    ("chip", "kernel", "dtypes"),
    [
        ("dav-2201", "cube_to_gm", FLOAT),
        ("dav-2201", "cube_to_gm", BYTES),
        ("dav-2201", "mixed_to_gm", HALF),
        ("dav-2201", "through_ub", NARROWED),
        ("dav-3510", "cube_to_gm", FLOAT),
        ("dav-3510", "one_to_one_to_gm", FP8),
        ("dav-3510", "through_ub", HALF),
    ],
)
@settings(max_examples=15)
@given(data=st.data(), trans_a=st.booleans(), trans_b=st.booleans())
def test_any_shape_gives_numpys_product(chip, kernel, dtypes, data, trans_a, trans_b):
    dtype, result, bias_dtype = dtypes
    position = asc.TPosition.VECIN if kernel == "through_ub" else asc.TPosition.GM
    with asc.options(target=chip):
        tiling = data.draw(tilings(dtype, result, position))
        m, n, k = tiling.m, tiling.n, tiling.k_a
        a, b = small_integers(0, (m, k), dtype), small_integers(1, (k, n), dtype)
        bias = small_integers(2, n, bias_dtype)
        c, _ = rig.multiply(getattr(rig, kernel), tiling, a, b, bias, result, trans_a, trans_b)
    expected = a.astype(float) @ b.astype(float) + bias.astype(float) * tiling.is_bias
    np.testing.assert_array_equal(c, expected.astype(result))


def test_rows_may_be_further_apart_than_one_copy_can_stride():
    a, b = small_integers(0, (3, 70_000), np.float32), small_integers(1, (70_000, 2), np.float32)
    tiling = tiling_of(tiler_for(3, 2, 70_000, np.float32))
    c, _ = rig.multiply(rig.cube_to_gm, tiling, a, b, np.zeros(2, np.float16), np.float32)
    np.testing.assert_array_equal(c, a @ b)


def test_double_buffers_keep_the_cube_unit_busy():
    a, b = np.ones((512, 1024), np.float32), np.ones((1024, 256), np.float32)

    def idle_share(tiling):
        with asc.options(numerics=False):
            _, report = rig.multiply(rig.cube_to_gm, tiling, a, b, np.zeros(1, np.float16), "f4")
        (row,) = report.rows()
        return 1 - row["mac_us"] / row["core_us"]

    tiling = tiling_of(tiler_for(512, 256, 1024, np.float32))
    assert idle_share(tiling) < 0.15
    tiling.depth_a1, tiling.depth_b1, tiling.db_l0a = tiling.step_k_a, tiling.step_k_b, 1
    assert idle_share(tiling) > 0.25


@pytest.fixture
def operands():
    return small_integers(0, (40, 48), np.float16), small_integers(1, (48, 40), np.float16)


def small_blocks(m=40, n=40, k=48, **kinds):
    tiler = tiler_for(m, n, k, **kinds)
    tiler.set_fix_split(32, 16, -1)
    return tiling_of(tiler)


@asc.jit
def set_operands(matmul, a, b):
    matmul.set_tensor_a(tensor(a))
    matmul.set_tensor_b(tensor(b))


def test_a_cube_only_matmul_serves_one_product_after_another(operands):
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, bias, c, space, tiling, atomics):
        matmul = rig.matmul_of(a, b, c, config=asc.adv.get_mdl_config())
        asc.adv.register_matmul(asc.TPipe(), space, matmul)
        matmul.init(tiling)
        matmul.set_bias(tensor(bias))
        for atomic in range(atomics):
            set_operands(matmul, a, b)
            while matmul.iterate():
                matmul.get_tensor_c(tensor(c + atomic * 1600), en_atomic=atomic)
            matmul.disable_bias()
        matmul.set_org_shape(40, 40, 48, 48, 7)
        matmul.set_single_shape(5, 7, 9)
        matmul.iterate_all(tensor(c + 6400))

    (a, b), bias, tiling = operands, small_integers(2, 40, np.float32), small_blocks()
    c, tiling.is_bias = np.full((5, 40, 40), 3, np.float32), 1
    kernel[1](a, b, bias, c, workspace(), tiling, 4)
    product = a.astype(np.float32) @ b
    expected = [product + bias, product + 3, np.maximum(product, 3), np.minimum(product, 3)]
    np.testing.assert_array_equal(c[:4], expected)
    np.testing.assert_array_equal(c[4].ravel()[:36], [*(a[:5, :9] @ b[:9, :7]).ravel(), 3])


def test_vector_cores_may_ask_unequally_and_then_meet(operands):
    """Core 0 chains two Matmuls through GM, core 2 asks once, and the others never do."""

    @asc.jit
    def kernel(a, b, first, second, space, tiling, square):
        one, other = rig.matmul_of(a, b, first), rig.matmul_of(first, first, second)
        asc.adv.register_matmul(asc.TPipe(), space, one, tiling, other, square)
        index = asc.get_block_idx()
        if index % 2 == 0:
            set_operands(one, a, b)
            one.iterate_all(tensor(first + index * 800), sync=False, wait_iterate_all=True)
            one.wait_iterate_all()
        asc.sync_all()
        if index == 0:
            set_operands(other, first, first + 1600)
            other.iterate_all(tensor(second))

    a, b = operands
    first, second = np.zeros((2, 40, 40), np.float16), np.zeros((40, 40), np.float32)
    kernel[2](a, b, first, second, workspace(), small_blocks(), small_blocks(k=40))
    product = a.astype(np.float32) @ b
    np.testing.assert_array_equal(second, product @ product)


def test_tiles_land_in_their_places_in_ub(target, operands):
    @asc.jit
    def kernel(a, b, c, space, tiling):
        pipe, share = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        matmul = rig.matmul_of(a, b, c, c_position=asc.TPosition.VECCALC)
        asc.adv.register_matmul(pipe, space, matmul, tiling)
        pipe.init_buffer(share, 1600 * 4)
        result = share.get(asc.float32)
        set_operands(matmul, a, b)
        if asc.get_block_idx() == 0:
            matmul.iterate_all(result)
        else:
            matmul.iterate(sync=False)
            for _ in range(6):
                matmul.get_tensor_c(result, sync=False)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(tensor(c + asc.get_block_idx() * 1600), result, 1600)

    (a, b), c = operands, np.zeros((2, 40, 40), np.float32)
    kernel[1](a, b, c, workspace(), small_blocks())
    np.testing.assert_array_equal(c, [a.astype(np.float32) @ b] * 2)


def test_scales_apply_to_the_whole_result_or_to_each_column():
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, words, c, space, tiling, word):
        matmul = rig.matmul_of(a, b, c)
        asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
        set_operands(matmul, a, b)
        matmul.set_quant_scalar(word)
        for i in range(2):
            matmul.iterate_all(tensor(c + i * 1600))
            matmul.set_quant_vector(tensor(words))

    a, b = small_integers(0, (40, 48), np.int8), small_integers(1, (48, 40), np.int8)
    scales = np.arange(1, 41, dtype=np.float32) / 8
    words, c = scales.view(np.uint32).astype(np.uint64), np.zeros((2, 40, 40), np.float16)
    tiling = small_blocks(dtype=np.int8, result=np.float16)
    kernel[1](a, b, words, c, workspace(), tiling, int(words[2]))
    product = a.astype(np.float32) @ b
    np.testing.assert_array_equal(c, np.float16([product * scales[2], product * scales]))


def test_a_batch_repeats_its_shorter_side_and_can_round_to_hf32():
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, bias, c, space, tiling):
        matmul = rig.matmul_of(a, b, c)
        asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
        set_operands(matmul, a, b)
        matmul.set_bias(tensor(bias))
        matmul.set_hf32(True)
        matmul.set_batch_num(4, 2)
        matmul.iterate_batch(tensor(c), False, 0, False)

    a, b = small_integers(0, (4, 9, 20), np.float32), small_integers(1, (2, 20, 33), np.float32)
    bias, c = small_integers(2, (4, 1, 33), np.float32), np.zeros((4, 9, 33), np.float32)
    tiler = tiler_for(9, 33, 20, np.float32)
    tiler.enable_bias(True)
    tiler.set_batch_info_for_normal(4, 2, 9, 33, 20)
    below_hf32 = np.float32(1 + 2**-15)
    kernel[1](a * below_hf32, b, bias, c, workspace(), tiling_of(tiler))
    np.testing.assert_array_equal(c, a @ b.repeat(2, axis=0) + bias)


def test_a_config_is_put_together_from_its_parts():
    config = asc.adv.get_mm_config(
        asc.adv.MatmulShapeParams(basic_m=32),
        asc.MatmulConfigMode.CONFIG_MDL,
        asc.adv.MatmulFuncParams(intrinsics_limit=True),
    )
    assert (config.basic_m, config.intrinsics_check) == (32, True)
    assert (config.do_norm, config.do_multi_data_load, config.en_unit_flag) == (False, True, False)
