import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import MmadParams, TPosition
from cube_rig import (
    BF16,
    E4M3,
    E5M2,
    NEW,
    OLD,
    both_targets,
    exact,
    in_l0,
    launch,
    left_layout,
    multiplied,
    nibbles,
    nz,
    padded,
    refusal,
    small,
    staged,
    store,
    sync,
    warnings_of,
    zz,
)


def product(target, left, right, params, result=np.float32, dtype=None, before=lambda: None):
    """Multiplies operands that are already packed for L0A and L0B."""
    out = np.zeros((params.m, params.n), result)

    def body(a, b, to):
        before()
        a, b = (
            in_l0(TPosition.A2, a, left.nbytes, dtype),
            in_l0(TPosition.B2, b, right.nbytes, dtype),
        )
        store(to, multiplied(a, b, params), params.m, params.n)

    launch(target, body, left, right, out)
    return out


@both_targets
@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32, np.int8])
def test_padding_beyond_the_shape_is_ignored(target, dtype):
    c0 = 32 // np.dtype(dtype).itemsize
    a, b = small((32, -(-70 // c0) * c0), dtype, 1), small((-(-70 // c0) * c0, 48), dtype, 2)
    expected = exact(a[:30, :70], b[:70, :40])
    got = product(target, left_layout(target, a), nz(b.T), MmadParams(30, 40, 70), expected.dtype)
    assert np.array_equal(got, expected)


@pytest.mark.parametrize(("left", "right"), [(E4M3, E4M3), (E4M3, E5M2), (E5M2, E4M3)])
def test_fp8_types_mix_on_3510(left, right):
    a, b = small((20, 64), left, 1), small((64, 32), right, 2)
    assert np.array_equal(product(NEW, nz(a), nz(b.T), MmadParams(20, 32, 64)), exact(a, b))


def test_hifloat8_on_3510():
    values = {0x00: 0, 0x08: 1, 0x0C: 1.5, 0x88: -1, 0x10: 2, 0x18: 0.5, 0x20: 4, 0x41: 20}
    values |= {0x60: 256, 0x6E: 2**15, 0x7E: 2**-15, 0x07: 2**-16, 0x01: 2**-22}
    a = np.resize(np.array(list(values), np.uint8), (16, 32))
    identity = (np.eye(32) * 0x08).astype(np.uint8)
    got = product(NEW, nz(a), nz(identity), MmadParams(16, 32, 32), dtype=asc.hifloat8)
    assert np.array_equal(got, np.resize(list(values.values()), a.shape))


@pytest.mark.parametrize(("m", "n", "k"), [(32, 48, 128), (20, 16, 72)])
def test_sparse_weights(m, n, k):
    a, stored = small((m, k), np.int8, 1), small((n, k // 4, 2), np.int8, 2)
    places = np.sort(np.random.default_rng(3).random((n, k // 4, 4)).argsort()[..., :2])
    b = np.zeros((n, k // 4, 4), np.int8)
    np.put_along_axis(b, places, stored, axis=-1)
    index = ((places - [0, 1]).reshape(n, -1, 4) << [0, 2, 4, 6]).sum(axis=-1).astype(np.uint8)
    left, weights, index = zz(a), nz(stored.reshape(n, -1)), nz(index, 8)
    out = np.zeros((m, n), np.int32)

    def body(a_gm, b_gm, index_gm, to):
        fm = in_l0(TPosition.A2, a_gm, left.nbytes)
        l0b = asc.LocalTensor(asc.int8, TPosition.B2, 1024, weights.nbytes)
        l1 = staged(b_gm, weights.nbytes), staged(index_gm, index.nbytes, 8192)
        asc.load_data_with_sparse(l0b, *l1, asc.LoadData2DParams(0, weights.nbytes // 512))
        sums = asc.LocalTensor(asc.int32, TPosition.CO1, 0)
        for fresh in (True, False):
            sync()
            asc.mmad_with_sparse(sums, fm, l0b, MmadParams(m, n, k, cmatrix_init_val=fresh))
        sync()
        store(to, sums, m, n)

    assert not warnings_of(launch(OLD, body, left, weights, index, out))
    assert np.array_equal(out, 2 * exact(a, b.reshape(n, k).T))


def test_sparse_weights_need_their_indices():
    def body(data, to):
        a, b = (in_l0(position, data, 1024) for position in (TPosition.A2, TPosition.B2))
        sums = asc.LocalTensor(asc.int32, TPosition.CO1, 0)
        asc.mmad_with_sparse(sums, a, b, MmadParams(16, 16, 64))
        sync()
        store(to, sums, 16, 16)

    finding = refusal(OLD, body, np.ones(1024, np.int8), np.zeros(256, np.int32))
    assert "use load_data_with_sparse" in finding.message


def test_int4_on_2201():
    a, b = small((32, 128), np.int8, 1), small((128, 32), np.int8, 2)
    left, right = zz(nibbles(a)), nz(nibbles(b.T))
    got = product(OLD, left, right, MmadParams(32, 32, 128), np.int32, asc.int4)
    assert np.array_equal(got, exact(a, b))


def test_the_other_chips_layout_gives_the_wrong_numbers_that_the_chip_would():
    a, b = small((32, 32), np.float16, 1), small((32, 16), np.float16, 2)
    misread = np.block([[a[:16, :16], a[16:, :16]], [a[:16, 16:], a[16:, 16:]]])
    for target, left in ((OLD, nz(a)), (NEW, zz(a))):
        got = product(target, left, nz(b.T), MmadParams(32, 16, 32))
        assert np.array_equal(got, exact(misread, b))


@both_targets
def test_one_row_is_read_as_a_vector(target):
    a, b = small((1, 256), np.float16, 1), small((256, 40), np.float16, 2)
    assert np.array_equal(product(target, a, nz(b.T), MmadParams(1, 40, 256)), exact(a, b))


def test_gemv_can_be_turned_off_only_on_3510():
    a, b = small((1, 64), np.float16, 1), small((64, 16), np.float16, 2)
    params = MmadParams(1, 16, 64, disable_gemv=True)
    assert np.array_equal(product(NEW, nz(a), nz(b.T), params), exact(a, b))
    with pytest.raises(asc.KernelError, match="no disable_gemv"):
        product(OLD, nz(a), nz(b.T), params)


def test_k_direction_align_pads_the_left_operand_to_16_where_it_is_zz():
    a, b = small((32, 36), np.float32, 1), small((36, 16), np.float32, 2)
    params = MmadParams(32, 16, 36, k_direction_align=True)
    assert np.array_equal(product(OLD, zz(padded(a, 16, 16)), nz(b.T), params), exact(a, b))
    assert np.array_equal(product(NEW, nz(a), nz(b.T), params), exact(a, b))


@pytest.mark.parametrize(("target", "bits"), [(OLD, 11), (NEW, 10)])
@pytest.mark.parametrize("away", [False, True])
def test_hf32_rounds_the_inputs(target, bits, away):
    def modes():
        asc.set_hf32_mode(asc.HF32Mode.ENABLE)
        asc.set_hf32_trans_mode(away)

    steps = np.array([0.25, 0.5, 0.75, 1.5] * 4)
    a = np.diag(1 + steps / 2**bits).astype(np.float32)
    operands = (left_layout(target, a), nz(np.eye(16, dtype=np.float32)), MmadParams(16, 16, 16))
    rounded = np.floor(steps + 0.5) if away else np.rint(steps)
    assert np.array_equal(product(target, *operands, before=modes), np.diag(1 + rounded / 2**bits))
    assert np.array_equal(product(target, *operands), a)


@pytest.mark.parametrize(
    ("target", "dtype", "bias_dtype"),
    [
        *[(target, np.float16, bias) for target in (OLD, NEW) for bias in (np.float16, np.float32)],
        (OLD, np.int8, np.int32),
        (NEW, np.int8, np.int32),
        (NEW, BF16, BF16),
    ],
)
def test_a_sum_starts_from_the_bias_and_then_accumulates(target, dtype, bias_dtype):
    a, b, bias = small((32, 32), dtype, 1), small((32, 64), dtype, 2), small(64, bias_dtype, 3)
    expected = 2 * exact(a, b) + bias.astype(np.int32)
    out = np.zeros((32, 64), exact(a, b).dtype)

    def body(a_gm, b_gm, bias_gm, to):
        table = asc.LocalTensor(to.dtype, TPosition.C2, 128, 64)
        unit = 64 if target == OLD else 32
        asc.data_copy(
            table, staged(bias_gm, bias.nbytes), asc.DataCopyParams(1, bias.nbytes // unit)
        )
        left, right = in_l0(TPosition.A2, a_gm, a.nbytes), in_l0(TPosition.B2, b_gm, b.nbytes)
        params = MmadParams(32, 64, 32, cmatrix_init_val=False)
        multiplied(left, right, params, table)
        store(to, multiplied(left, right, params), 32, 64)

    assert not warnings_of(launch(target, body, left_layout(target, a), nz(b.T), bias, out))
    assert np.array_equal(out, expected)


@both_targets
def test_cmatrix_init_val_overrides_a_bias_and_says_so(target):
    a, bias = small((16, 16), np.float16), np.ones(16, np.float32)
    out = np.zeros((2, 16, 16), np.float32)

    def body(a_gm, bias_gm, to):
        table = asc.LocalTensor(asc.float32, TPosition.C2, 0, 16)
        asc.data_copy(table, staged(bias_gm, 64), 16)
        left, right = in_l0(TPosition.A2, a_gm, 512), in_l0(TPosition.B2, a_gm, 512)
        store(to, multiplied(left, right, MmadParams(16, 16, 16), table), 16, 16)
        store(to[256:], multiplied(left, right, MmadParams(16, 16, 16, 0, True, False)), 16, 16)

    (warning,) = warnings_of(launch(target, body, a, bias, out))
    assert "is not added" in warning.message
    assert np.array_equal(out, [exact(a, a.T), exact(a, a.T) + 1])


FP4_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@pytest.mark.parametrize("bits", [8, 4])
def test_mx_scales_each_32_elements(bits):
    m, n, k, rng = 32, 48, 128, np.random.default_rng(5)
    if bits == 8:
        values = [small((rows, k), E4M3, rows) for rows in (m, n)]
        data, dtype = [nz(each).view(np.uint8) for each in values], asc.fp8_e4m3fn
    else:
        codes = [rng.integers(0, 16, (rows, k)) for rows in (m, n)]
        values, dtype = [FP4_E2M1[each] for each in codes], asc.fp4_e2m1
        data = [nz(nibbles(each)) for each in codes]
    powers = [rng.integers(-2, 3, (rows, k // 32)) for rows in (m, n)]
    scales = [
        zz((each + 127).astype(np.uint8), 2).view(ml_dtypes.float8_e8m0fnu) for each in powers
    ]
    out = np.zeros((m, n), np.float32)

    def load(position, gm, scale_gm, rows):
        l1 = staged(gm, rows * k * bits // 8).reinterpret_cast(dtype)
        l0, down = asc.LocalTensor(dtype, position, 4096, rows * k), rows // 16
        window = asc.LoadData2DParamsV2(0, 0, down, k // dtype.c0, down, down)
        blocks = asc.LoadData2DMxParams(0, 0, down, k // 64, k // 64, k // 64)
        asc.load_data(l0, l1, staged(scale_gm, rows * k // 32, 65536), window, blocks)
        sync()
        return l0

    def body(a, b, a_scales, b_scales, to):
        sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, m * n)
        left, right = load(TPosition.A2, a, a_scales, m), load(TPosition.B2, b, b_scales, n)
        asc.mmad_mx(sums, left, right, MmadParams(m, n, k))
        sync()
        store(to, sums, m, n)

    launch(NEW, body, *data, *scales, out)
    a, b = (v.astype(float) * 2.0 ** p.repeat(32, 1) for v, p in zip(values, powers, strict=True))
    assert np.array_equal(out, exact(a, b.T))


def attempt(
    a=asc.half, b=asc.half, c=asc.float32, address=0, multiply=asc.mmad, shape=(16, 16, 64)
):
    return lambda: multiply(
        asc.LocalTensor(c, TPosition.CO1, address, 256),
        asc.LocalTensor(a, TPosition.A2, 0, 1024),
        asc.LocalTensor(b, TPosition.B2, 0, 1024),
        MmadParams(*shape),
    )


FP8 = {"a": asc.fp8_e4m3fn, "b": asc.fp8_e4m3fn}


@pytest.mark.parametrize(
    ("target", "body", "kind", "words"),
    [
        (OLD, attempt(c=asc.half), "type", "float32"),
        (OLD, attempt(b=asc.bfloat16), "type", "to multiply half"),
        (OLD, attempt(**FP8), "type", "on dav-2201"),
        (NEW, attempt(asc.int4, asc.int4, asc.int32), "type", "on dav-3510"),
        (NEW, attempt(address=64), "alignment", "1024"),
        (NEW, attempt(shape=(17, 16, 16)), "bounds", "2048"),
        (OLD, attempt(shape=(16, 16, 65)), "bounds", "2560"),
        (OLD, attempt(shape=(16, 16, 4096)), "range", "4095"),
        (OLD, attempt(shape=(16, 16, 16, 1)), "range", "unit_flag is 1"),
        (NEW, attempt(multiply=asc.mmad_mx), "type", "fp8_e4m3fn"),
        (NEW, attempt(**FP8, multiply=asc.mmad_mx, shape=(16, 16, 32)), "alignment", "64"),
        (NEW, attempt(**FP8, multiply=asc.mmad_mx, shape=(1, 16, 64)), "range", "not modelled"),
    ],
)
def test_refusals(target, body, kind, words):
    finding = refusal(target, body)
    assert finding.kind == kind
    assert words in finding.message


@both_targets
def test_a_gemv_of_a_row_that_was_loaded_as_fractals_names_the_cause(target):
    def body(a, b, to):
        left, right = asc.LocalTensor(asc.half, TPosition.A2, 0, 512), in_l0(TPosition.B2, b, 1024)
        l1 = asc.LocalTensor(asc.half, TPosition.A1, 65536, 512)
        asc.data_copy(l1, a, asc.Nd2NzParams(1, 1, 32, 0, 32, 16, 1, 0))
        sync()
        asc.load_data(left, l1, asc.LoadData2DParams(repeat_times=2, src_stride=1))
        sync()
        store(to, multiplied(left, right, MmadParams(1, 16, 32)), 1, 16)

    arrays = small(32, np.float16), small(512, np.float16), np.zeros(16, np.float32)
    with pytest.raises(asc.KernelError, match=r"m is 1, so it reads .* \(GEMV\)"):
        launch(target, body, *arrays)
