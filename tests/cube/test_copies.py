import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition
from cube_rig import (
    BF16,
    NEW,
    OLD,
    both_targets,
    counting,
    launch,
    nz,
    refusal,
    staged,
    sync,
    warnings_of,
)

UB = TPosition.VECIN


def through_ub(target, copy_in, source, count):
    """What `copy_in(ub, gm)` leaves in `count` elements of UB that held -1."""
    out = np.full(count, -1, source.dtype)

    def body(gm, out_gm):
        ub = staged(out_gm, out.nbytes, position=UB)
        copy_in(ub, gm)
        sync()
        asc.data_copy(out_gm, ub, count)

    launch(target, body, source, out)
    return out


def from_ub(target, copy_out, source, count):
    """What `copy_out(gm, ub)` leaves in `count` elements of GM that held -1."""
    out = np.full(count, -1, source.dtype)
    launch(target, lambda gm, to: copy_out(to, staged(gm, source.nbytes, position=UB)), source, out)
    return out


def bursts(source, count, length, src_pitch, dst_pitch, size):
    expected = np.full(size, -1, source.dtype)
    for i in range(count):
        expected[i * dst_pitch :][:length] = source[i * src_pitch :][:length]
    return expected


@both_targets
@pytest.mark.parametrize(("count", "moved"), [(4, 0), (12, 8), (16, 16)])
def test_a_count_is_rounded_down_to_blocks_with_a_warning(target, count, moved):
    x, out = counting(16, np.float32), np.zeros(16, np.float32)
    report = launch(
        target, lambda gm, to: asc.data_copy(to, staged(gm, 64, position=UB), count), x, out
    )
    assert list(out) == [*x[:moved], *[0] * (16 - moved)]
    assert [warning.kind for warning in warnings_of(report)] == ["truncated"] * (moved < count)
    for warning in warnings_of(report):
        assert f"{count * 4} bytes" in warning.message
        assert "data_copy_pad" in warning.message


@both_targets
def test_strides_are_gaps_in_blocks_on_every_path_of_a_vector_core(target):
    x, params = counting(256), asc.DataCopyParams(3, 2, 1, 3)
    expected = bursts(x, 3, 32, 48, 80, 256)

    def within_ub(ub, gm):
        asc.data_copy(ub, staged(gm, 512, 1024, UB), repeat_params=params)

    def copy(dst, src):
        asc.data_copy(dst, src, params)

    assert np.array_equal(through_ub(target, copy, x, 256), expected)
    assert np.array_equal(from_ub(target, copy, x, 256), expected)
    assert np.array_equal(through_ub(target, within_ub, x, 256), expected)


def test_a_copy_within_ub_takes_time_on_the_vector_pipe():
    def body(gm):
        asc.data_copy(asc.LocalTensor(asc.half, UB, 8192, 4096), staged(gm, 8192, 0, UB), 4096)

    (row,) = launch(OLD, body, counting(4096)).rows()
    assert row["vec_us"] > 0
    assert row["mte3_us"] == 0


def test_l1_reaches_gm_only_on_2201():
    x, out = counting(64), np.zeros(64, np.float16)

    def body(gm, to):
        asc.data_copy(to, staged(gm, 128), 64)

    launch(OLD, body, x, out)
    assert np.array_equal(out, x)
    assert "no path from L1" in refusal(NEW, body, x, out).message


def test_data_goes_from_ub_to_l1_and_on_to_the_other_vector_core():
    x, out = counting(16 * 32).reshape(16, 32), np.zeros(16 * 32, np.float16)

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def relay(source, result):
        gm, to = asc.GlobalTensor(), asc.GlobalTensor()
        gm.set_global_buffer(source)
        to.set_global_buffer(result)
        ub, l1 = asc.LocalTensor(asc.half, UB, 0, 512), asc.LocalTensor(asc.half, TPosition.A1, 0)
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(0, 2)
            asc.data_copy_l1_to_ub(ub, l1, 256, sub_block_id=1)
            asc.data_copy_l1_to_ub(ub[256:], l1[256:], asc.DataCopyParams(2, 8), sub_block_id=1)
            asc.cross_core_set_flag(1, 2, asc.PipeID.PIPE_MTE1)
        else:
            if asc.get_sub_block_idx() == 0:
                asc.data_copy(ub, gm, 512)
                sync()
                asc.data_copy(l1, ub, asc.Nd2NzParams(1, 16, 32, 0, 32, 16, 1, 0))
            asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_MTE3)
            asc.cross_core_wait_flag(1, 2)
            if asc.get_sub_block_idx() == 1:
                asc.data_copy(to, ub, 512)
        sync()

    with asc.options(target=NEW):
        relay[1](x, out)
    assert np.array_equal(out, nz(x))
    with asc.options(target=OLD), pytest.raises(asc.KernelError, match="dav-2201"):
        relay[1](x, out)


@both_targets
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_nd2nz_follows_the_manuals_formula(target, dtype):
    x, c0 = (np.arange(700) % 100 + 1).astype(dtype), 32 // np.dtype(dtype).itemsize
    expected = np.full(160 * c0, -1, dtype)
    for p, r, c in np.ndindex(2, 5, -(-37 // c0) * c0):
        held = x[p * 300 + r * 50 + c] if c < 37 else 0
        expected[p * 11 * c0 + (c // c0 * 29 + r * 2) * c0 + c % c0] = held
    params = asc.Nd2NzParams(2, 5, 37, 300, 50, 29, 2, 11 * c0)
    got = through_ub(target, lambda ub, gm: asc.data_copy(ub, gm, params), x, len(expected))
    assert np.array_equal(got, expected)


@pytest.mark.parametrize(("height", "findings"), [(15, ["race"]), (16, [])])
def test_a_destination_that_overlaps_itself_is_pointed_out(height, findings):
    def body(gm):
        asc.data_copy(ub(512), gm, asc.Nd2NzParams(1, 16, 32, 0, 32, height))

    assert [each.kind for each in warnings_of(launch(OLD, body, counting(512)))] == findings


@both_targets
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_nz2nd_reads_columns_of_16_elements(target, dtype):
    x = counting(2 * 8 * 32, dtype).reshape(2, 8, 32)
    packed = np.concatenate([nz(matrix, 16, rows=8) for matrix in x])
    params = asc.Nz2NdParamsFull(2, 5, 32, 1, 8, 40, 240)
    expected = np.full((2, 6, 40), -1, dtype)
    expected[:, :5, :32] = x[:, :5]
    got = from_ub(target, lambda gm, ub: asc.data_copy(gm, ub, intri_params=params), packed, 480)
    assert np.array_equal(got, expected.ravel())


@both_targets
@pytest.mark.parametrize("is_pad", [False, True])
def test_an_unpadded_burst_is_filled_with_its_first_element_or_the_value(target, is_pad):
    x, params = counting(40), asc.DataCopyExtParams(2, 18, 2, 1)
    padding = asc.DataCopyPadExtParams(asc.half, is_pad, 0, 0, 7)
    got = through_ub(target, lambda ub, gm: asc.data_copy_pad(ub, gm, params, padding), x, 48)
    first, second = (7, 7) if is_pad and target == NEW else (x[0], x[10])
    assert list(got) == [*x[:9], *[first] * 7, *[-1] * 16, *x[10:19], *[second] * 7]


@both_targets
@pytest.mark.parametrize("source", ["value", "bits", "sticky"])
def test_padding_surrounds_each_burst(target, source):
    def copy(ub, gm):
        if source == "bits":
            bursts, padding = asc.DataCopyParams(2, 20), asc.DataCopyPadParams(True, 3, 1, 0xC100)
        else:
            asc.set_pad_value(-2.5 if source == "sticky" else 9)
            bursts = asc.DataCopyExtParams(2, 20)
            padding = asc.DataCopyPadExtParams(asc.half, source == "value", 3, 1, -2.5)
        asc.data_copy_pad(ub, gm, bursts, padding)

    x = counting(20)
    expected = np.pad(x.reshape(2, 10), ((0, 0), (3, 3)), constant_values=-2.5)
    assert np.array_equal(through_ub(target, copy, x, 32), expected.ravel())


def test_padding_that_nobody_set_is_undefined():
    def body(gm, to):
        ub = asc.LocalTensor(asc.half, UB, 0, 16)
        padding = asc.DataCopyPadExtParams(right_padding=6)
        asc.data_copy_pad(ub, gm, asc.DataCopyExtParams(1, 20), padding)
        sync()
        asc.data_copy(to, ub, 16)

    try:
        findings = warnings_of(launch(OLD, body, counting(10), counting(16)))
    except asc.KernelError as error:
        findings = error.diagnostics
    assert [finding.kind for finding in findings] == ["uninitialized"]


@both_targets
@pytest.mark.parametrize("struct", [asc.DataCopyExtParams, asc.DataCopyParams])
def test_a_padded_store_writes_exactly_its_bytes(target, struct):
    x = counting(96)
    got = from_ub(target, lambda gm, ub: asc.data_copy_pad(gm, ub, struct(3, 18, 1, 4)), x, 40)
    assert np.array_equal(got, bursts(x, 3, 9, 32, 11, 40))


def test_compact_mode_packs_the_bursts_and_pads_once():
    x, compact = counting(48), asc.PaddingMode.Compact
    padding = asc.DataCopyPadExtParams(is_pad=True, padding_value=5)

    def copy_in(ub, gm):
        asc.data_copy_pad(ub, gm, asc.DataCopyExtParams(3, 12, 4), padding, compact)

    def copy_out(gm, ub):
        asc.data_copy_pad(gm, ub, asc.DataCopyExtParams(3, 12, 0, 4), mode=compact)

    assert list(through_ub(NEW, copy_in, x, 32)) == [*x[:6], *x[8:14], *x[16:22], *[5] * 14]
    assert np.array_equal(from_ub(NEW, copy_out, x, 24), bursts(x, 3, 6, 6, 8, 24))
    with pytest.raises(asc.KernelError, match="3510"):
        through_ub(OLD, copy_in, x, 32)


def test_a_negative_gap_repeats_a_burst_on_3510():
    def copy(ub, gm):
        asc.data_copy_pad(ub, gm, asc.DataCopyExtParams(2, 32, -32))

    assert np.array_equal(through_ub(NEW, copy, counting(16), 32), np.tile(counting(16), 2))
    with pytest.raises(asc.KernelError, match="src_stride is -32"):
        through_ub(OLD, copy, counting(16), 32)


@both_targets
@pytest.mark.parametrize(
    ("mode", "combine", "dtype"),
    [
        (asc.set_atomic_add, np.add, np.float32),
        (asc.set_atomic_add, np.add, BF16),
        (asc.set_atomic_max, np.maximum, np.int8),
        (asc.set_atomic_min, np.minimum, np.float16),
    ],
)
def test_atomic_stores_of_many_cores_combine_without_a_race(target, mode, combine, dtype):
    x = np.random.default_rng(1).integers(-9, 9, (4, 32)).astype(dtype)
    out, plain = np.ones(32, dtype), np.ones((4, 32), dtype)

    def body(gm, to, own):
        offset = asc.get_block_idx() * 32
        ub = staged(gm[offset:], x[0].nbytes, position=UB)
        mode(gm.dtype)
        asc.data_copy(to, ub, 32)
        asc.set_atomic_none()
        asc.data_copy(own[offset:], ub, 32)

    assert not warnings_of(launch(target, body, x, out, plain, blocks=4))
    assert np.array_equal(out, combine.reduce([np.ones(32, dtype), *x]))
    assert np.array_equal(plain, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.int32, np.int16, np.int8])
def test_an_atomic_sum_rounds_and_wraps_as_numpy_does(dtype):
    x, out = np.random.default_rng(2).integers(0, 256, (2, 8192), np.uint8).view(dtype)
    with np.errstate(all="ignore"):
        wanted = out + x

    def body(gm, to):
        ub = staged(gm, x.nbytes, position=UB)
        asc.set_atomic_add(gm.dtype)
        asc.data_copy(to, ub, len(x))
        asc.set_atomic_none()

    launch("dav-2201", body, x, out)
    assert np.array_equal(out.astype(np.float64), wanted.astype(np.float64), equal_nan=True)


def ub(count=64, address=0, dtype=asc.half):
    return asc.LocalTensor(dtype, UB, address, count)


def atomic_of_another_type(gm):
    asc.set_atomic_add(asc.float32)
    asc.data_copy(gm, ub(), 16)


Ext, Padding = asc.DataCopyExtParams, asc.DataCopyPadExtParams
REFUSALS = [
    (lambda gm: asc.data_copy(ub(), gm, 80), "bounds", "160"),
    (lambda gm: asc.data_copy(ub(512), gm, 512), "bounds", "1024"),
    (lambda gm: asc.data_copy(ub()[8:], gm, 16), "alignment", "32"),
    (lambda gm: asc.data_copy(ub(dtype=asc.float32), gm, 16), "type", "float32"),
    (lambda gm: asc.data_copy(ub(), gm, asc.DataCopyParams(4096, 1)), "range", "4095"),
    (lambda gm: asc.data_copy(ub(), gm, Ext(1, 32)), "type", "DataCopyParams"),
    (lambda gm: asc.data_copy(ub(), gm), "type", "a count"),
    (lambda gm: asc.data_copy(gm, gm, 16), "type", "GM"),
    (lambda gm: asc.data_copy(ub(), gm, asc.Nd2NzParams(1, 1, 16, 0, 65536, 1)), "range", "65535"),
    (
        lambda gm: asc.data_copy(ub(None), gm, asc.Nd2NzParams(4095, 99, 99, 0, 1, 1)),
        "bounds",
        "UB",
    ),
    (lambda gm: asc.data_copy_pad(ub(18), gm, Ext(2, 18)), "bounds", "32 bytes apart"),
    (lambda gm: asc.data_copy_pad(ub(), gm, Ext(1, 19)), "alignment", "block_len is 19"),
    (lambda gm: asc.data_copy_pad(ub(), gm, Ext(1, 2), Padding(None, 1, 17)), "range", "17"),
    (lambda gm: asc.data_copy_pad(ub(), gm, Ext(1, 2), Padding(True, 0, 1)), "type", "dtype"),
    (lambda gm: asc.data_copy_pad(gm, ub(), Ext(1, 2), Padding()), "type", "pads nothing"),
    (lambda gm: asc.set_atomic_add(asc.int64), "type", "int64"),
    (atomic_of_another_type, "type", "atomic stores are on for float32"),
]


@both_targets
@pytest.mark.parametrize(("body", "kind", "words"), REFUSALS)
def test_refusals(target, body, kind, words):
    finding = refusal(target, body, counting(256))
    assert finding.kind == kind
    assert words in finding.message
