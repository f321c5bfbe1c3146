import attrs
import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings, strategies as st

import ascdsl as asc
import blaze_matmul
import grouped_matmul
import grouped_mx_matmul
import mx_matmul
from ascdsl import blaze
from ascdsl.runtime.kernels import intercepting
from blaze_matmul import noise, tiling_for
from grouped_matmul import reference
from mx_matmul import FORMATS, restored

TARGETS = ["dav-2201", "dav-3510"]
HALF, BFLOAT16, E8M0 = np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu
sizes = st.integers(1, 40) | st.integers(1, 500)
group_sizes = st.lists(st.just(0) | st.integers(0, 200), min_size=1, max_size=5)


def assert_product(result, exact, dtype):
    c, report = result
    assert (c.dtype, c.shape, list(report.warnings)) == (dtype, exact.shape, [])
    rtol = max(float(ml_dtypes.finfo(dtype).eps), 1e-5)
    np.testing.assert_allclose(c.astype(np.float32), exact, rtol=rtol, atol=1e-3)


def wide(array):
    return array.astype(np.float32)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("trans_a", "trans_b", "dtype", "bias_dtype"),
    [
        (False, False, HALF, None),
        (False, True, BFLOAT16, BFLOAT16),
        (True, False, BFLOAT16, np.float32),
        (True, True, HALF, HALF),
    ],
)
@settings(max_examples=4)
@given(m=sizes, n=sizes, k=sizes)
@example(m=1, n=1, k=1)
def test_a_matmul_of_any_shape_matches_numpy(target, trans_a, trans_b, dtype, bias_dtype, m, n, k):
    a, b = noise((m, k), dtype, 1), noise((k, n), dtype, 2)
    bias = bias_dtype and noise(n, bias_dtype, 3)
    stored = a.T if trans_a else a, b.T if trans_b else b
    with asc.options(target=target):
        result = blaze.matmul(*stored, bias=bias, trans_a=trans_a, trans_b=trans_b)
    assert_product(result, wide(a) @ wide(b) + (0 if bias is None else wide(bias)), dtype)


@pytest.mark.parametrize("shape", [(2, 3, 66_000), (3, 66_000, 2), (1290, 1030, 300)])
def test_long_rows_and_several_rounds(shape):
    m, n, k = shape
    a, b = noise((m, k), HALF, 1), noise((k, n), HALF, 2)
    assert_product(blaze.matmul(a, b), wide(a) @ wide(b), HALF)


@pytest.mark.parametrize("buffers", [1, 2])
def test_a_tiling_of_ones_own_with_merged_and_split_tails(buffers):
    a, b = noise((200, 150), HALF, 1), noise((150, 140), HALF, 2)
    tiling = tiling_for(200, 140, 150).replace(
        **dict.fromkeys(("base_m", "base_n", "m_l1", "n_l1", "k_l1"), 64),
        **dict.fromkeys(("m_tail_cnt", "n_tail_cnt", "m_base_tail_split_cnt"), 2),
        **dict.fromkeys(("l1_buffer_num", "l0c_db"), buffers),
        m_tail_main=40,
        base_k=32,
        used_core_num=5,
    )
    assert_product(blaze.matmul(a, b, tiling=tiling), wide(a) @ wide(b), HALF)


def test_a_policy_may_bring_its_own_walk():
    class Backwards(blaze.MatmulBlockScheduler):
        def locate(self, index, rows, columns):
            return divmod(rows * columns - 1 - index, columns)

    a, b = noise((70, 9), HALF, 1), noise((9, 300), HALF, 2)
    assert_product(blaze.matmul(a, b, policy=Backwards), wide(a) @ wide(b), HALF)
    first = blaze.tiles_by_core(tiling_for(70, 300, 9), policy=Backwards)[0][0]
    assert (first.row + first.m, first.column + first.n) == (70, 300)


@pytest.mark.parametrize(("target", "dtype"), [("dav-2201", HALF), ("dav-3510", BFLOAT16)])
@settings(max_examples=7)
@given(groups=group_sizes, n=sizes, k=sizes)
@example(groups=[0, 0], n=3, k=3)
def test_a_grouped_matmul_matches_numpy(target, dtype, groups, n, k):
    a, b = noise((sum(groups), k), dtype, 1), noise((len(groups), k, n), dtype, 2)
    with asc.options(target=target):
        assert_product(blaze.grouped_matmul(a, b, groups), reference(a, b, groups), dtype)


def with_sizes_in_gm(sizes):
    def swap(launch, proceed):
        arguments = {**launch.arguments, "group_sizes": np.array(sizes, np.int64)}
        return proceed(attrs.evolve(launch, arguments=arguments))

    return intercepting(swap)


def test_the_kernel_reads_the_group_sizes_from_gm_and_checks_them():
    a, b = noise((50, 20), HALF, 1), noise((2, 20, 30), HALF, 2)
    with with_sizes_in_gm([7, 43]):
        assert_product(blaze.grouped_matmul(a, b, [50, 0]), reference(a, b, [7, 43]), HALF)
    for sizes, words in [([7, 44], r"group_sizes\[1\] is 44"), ([7, 42], "add up to 49")]:
        with with_sizes_in_gm(sizes), pytest.raises(asc.KernelError, match=words):
            blaze.grouped_matmul(a, b, [50, 0])


def scaled(shape, name, seed):
    """Small whole numbers under scales that vary, so that float32 sums are exact."""
    rng = np.random.default_rng(seed)
    exponents = rng.integers(-2, 3, (*shape[:-1], shape[-1] // 32))
    return rng.integers(-4, 5, shape).astype(FORMATS[name]), np.exp2(exponents).astype(E8M0)


@pytest.fixture
def on_3510():
    with asc.options(target="dav-3510"):
        yield


@pytest.mark.usefixtures("on_3510")
class TestMx:
    @pytest.mark.parametrize(
        ("formats", "trans_a", "trans_b"),
        [
            (("e4m3", "e5m2"), False, True),
            (("e5m2", "e5m2"), True, False),
            (("fp4", "fp4"), True, False),
        ],
    )
    @settings(max_examples=4)
    @given(m=sizes, n=sizes, pairs=st.integers(1, 24))
    def test_a_matmul_matches_numpy(self, formats, trans_a, trans_b, m, n, pairs):
        a, b = scaled((m, 64 * pairs), formats[0], 1), scaled((n, 64 * pairs), formats[1], 2)
        bias = noise(n, np.float32, 3)
        stored = a[0].T if trans_a else a[0], a[1], b[0] if trans_b else b[0].T, b[1]
        result = blaze.mx_matmul(
            *stored, bias=bias, trans_a=trans_a, trans_b=trans_b, out_dtype=asc.float32
        )
        assert_product(result, restored(*a) @ restored(*b).T + bias, np.float32)

    @pytest.mark.parametrize(("buffers", "scale_k"), [(1, 128), (2, 128), (2, 384)])
    def test_packets_of_scales_take_turns_across_tiles(self, buffers, scale_k):
        a, b = scaled((70, 832), "e4m3", 1), scaled((50, 832), "e4m3", 2)
        tiling = blaze.QuantMatmulTilingData(
            m=70, n=50, k=832, base_m=48, base_n=32, base_k=64, step_k=2, used_core_num=1
        ).replace(scale_k_l1=scale_k, n_buffer_num=buffers)
        result = blaze.mx_matmul(*a, *b, trans_b=True, tiling=tiling)
        assert_product(result, restored(*a) @ restored(*b).T, BFLOAT16)

    def test_packed_e1m2_has_its_first_element_in_the_low_bits(self):
        rng, scales = np.random.default_rng(0), scaled((20, 128), "fp4", 1)[1]
        codes = rng.integers(0, 16, (2, 20, 128), np.uint8)
        a, b = codes[..., ::2] + 16 * codes[..., 1::2]
        left, right = (restored(each, scales) for each in codes % 8 / np.where(codes < 8, 4, -4))
        result = blaze.mx_matmul(a, scales, b, scales, trans_b=True, packed=asc.fp4_e1m2)
        assert_product(result, left @ right.T, BFLOAT16)

    @pytest.mark.parametrize("name", ["e4m3", "fp4"])
    @settings(max_examples=4)
    @given(groups=group_sizes, n=sizes, pairs=st.integers(1, 12))
    def test_a_grouped_matmul_matches_numpy(self, name, groups, n, pairs):
        a = scaled((sum(groups), 64 * pairs), name, 1)
        b = scaled((len(groups), n, 64 * pairs), name, 2)
        result = blaze.grouped_mx_matmul(*a, b[0].swapaxes(1, 2), b[1], groups)
        exact = reference(restored(*a), restored(*b).swapaxes(1, 2), groups)
        assert_product(result, exact, BFLOAT16)


@pytest.mark.parametrize(
    ("sample", "arguments"),
    [
        (blaze_matmul, "--shape 70 90 33 --bfloat16 --trans-b"),
        (grouped_matmul, "--shape 40 33 20 0 7"),
        (mx_matmul, "--shape 40 33 128"),
        (grouped_mx_matmul, "--shape 40 128 --format fp4 20 0 7"),
    ],
)
def test_the_samples_match_numpy(sample, arguments):
    result = CliRunner().invoke(sample.main, arguments.split())
    assert "The result matches numpy." in result.output


def test_a_sample_writes_its_picture(tmp_path):
    arguments = ["--shape", "40", "33", "20", "0", "7", "--picture", str(tmp_path / "c.svg")]
    assert CliRunner().invoke(grouped_matmul.main, arguments).exit_code == 0
    assert "27 x 40" in (tmp_path / "c.svg").read_text()
