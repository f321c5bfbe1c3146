"""What a load leaves in L0 is read back by multiplying it with an identity matrix."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition
from cube_rig import (
    NEW,
    OLD,
    both_targets,
    in_l0,
    launch,
    left_layout,
    multiplied,
    nibbles,
    nz,
    padded,
    refusal,
    staged,
    store,
    sync,
    zz,
)

A2, B2 = TPosition.A2, TPosition.B2
WIDTHS = pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])


def numbers(shape, dtype=np.float16):
    return np.random.default_rng(3).integers(-120, 120, shape).astype(dtype)


def loaded(target, position, load, source, shape, *, from_gm=False, int4=False):
    """The matrix that Mmad sees after `load(l0, l1)`: M x K in L0A, or K x N in L0B."""
    k, dtype = shape[position is A2], asc.int4 if int4 else None
    eye = nibbles(np.eye(k)) if int4 else np.eye(k).astype(source.dtype)
    eye = nz(eye) if position is A2 else left_layout(target, eye)
    out = np.zeros(shape, np.float32 if source.dtype.kind == "f" else np.int32)

    def body(gm, eye_gm, to):
        l0 = asc.LocalTensor(dtype or gm.dtype, position, 0)
        load(l0, (gm if from_gm else staged(gm, source.nbytes)).reinterpret_cast(l0.dtype))
        other = in_l0(B2 if position is A2 else A2, eye_gm, eye.nbytes, dtype)
        a, b = (l0, other) if position is A2 else (other, l0)
        store(to, multiplied(a, b, asc.MmadParams(*shape, k)), *shape)

    launch(target, body, source, eye, out)
    return out


def with_params(params, function=asc.load_data):
    return lambda l0, l1: function(l0, l1, params)


@both_targets
@pytest.mark.parametrize("transpose", [False, True])
def test_2d_takes_a_pitch_and_leaves_a_gap(target, transpose):
    fractals = numbers((6, 16, 16))

    def load(l0, l1):
        params = asc.LoadData2DParams(0, 2, 3, dst_gap=1, if_transpose=transpose)
        asc.load_data(l0, l1, params)
        asc.load_data(l0[256:], l1[256:], params)

    expected = np.hstack([each.T if transpose else each for each in fractals[[0, 1, 3, 4]]])
    assert np.array_equal(loaded(target, A2, load, fractals, (16, 64)), expected)


@pytest.mark.parametrize(("target", "first"), [(OLD, 1), (NEW, 2)])
def test_3510_scales_the_start_index_of_its_emulated_2d_load(target, first):
    fractals = numbers((6, 16, 16))
    got = loaded(target, A2, with_params(asc.LoadData2DParams(1, 2, 2)), fractals, (16, 32))
    assert np.array_equal(got, np.hstack(fractals[[first, first + 2]]))


def test_gm_reaches_l0_only_on_2201():
    b, load = numbers((32, 32)), with_params(asc.LoadData2DParams(0, 4, 1))
    assert np.array_equal(loaded(OLD, B2, load, nz(b.T), b.shape, from_gm=True), b)
    with pytest.raises(asc.KernelError, match="no path from GM"):
        loaded(NEW, B2, load, nz(b.T), b.shape, from_gm=True)


def via_l1(target, fill_l1, source, shape):
    """The Nz matrix that `fill_l1(l1, gm)` leaves. On dav-2201 it must be 16 rows high."""

    def load(l0, gm):
        l1 = asc.LocalTensor(gm.dtype, TPosition.A1, 0)
        fill_l1(l1, gm)
        sync()
        count = shape[0] * shape[1] * source.itemsize // 512
        asc.load_data(l0, l1, asc.LoadData2DParams(0, count, 1))

    return loaded(target, A2, load, source, shape, from_gm=True)


def test_a_load_from_gm_to_l1_can_step_backwards():
    fractals, params = numbers((5, 16, 16)), asc.LoadData2DParams(4, 3, 2, addr_mode=1)
    got = via_l1(OLD, with_params(params), fractals, (16, 48))
    assert np.array_equal(got, np.hstack(fractals[[4, 2, 0]]))


def test_2dv2_takes_a_window_from_gm():
    x, params = numbers((64, 64)), asc.LoadData2DParamsV2(1, 2, 2, 2, 4, 2)
    assert np.array_equal(via_l1(NEW, with_params(params), nz(x), (32, 32)), x[16:48, 32:])


@WIDTHS
def test_dn2nz_transposes_and_fills_with_zeros(dtype):
    stored, params = numbers((27, 40), dtype), asc.Dn2NzParams(1, 32, 27, 0, 40, 32)
    got = via_l1(NEW, with_params(params, asc.data_copy), stored, (32, 32))
    assert np.array_equal(got, padded(stored[:, :32].T, 32, 32))


@both_targets
def test_fill_of_l1_counts_blocks_of_32_bytes(target):
    def fill(l1, gm):
        asc.data_copy(l1, gm, 256)
        sync()
        asc.init_const_value(l1, asc.InitConstValueParams(3, 2, 4, 1.5))

    x = numbers((16, 16))
    expected = np.where(np.arange(16)[:, None] % 6 < 2, 1.5, x)
    assert np.array_equal(via_l1(target, fill, x, (16, 16)), expected)


def test_fill_of_l0_counts_fractals_and_exists_only_on_2201():
    def fill(l0, l1):
        asc.fill(l0, asc.InitConstValueParams(2, 1, 1, 2))
        asc.fill(l0[256:], asc.InitConstValueParams(1, 1, 0, -3))

    assert (loaded(OLD, A2, fill, numbers(16), (16, 48)) == np.repeat([2, -3, 2], 16)).all()
    with pytest.raises(asc.KernelError, match="cannot fill L0A"):
        loaded(NEW, A2, fill, numbers(16), (16, 48))


@WIDTHS
@pytest.mark.parametrize("position", [A2, B2])
@pytest.mark.parametrize("transpose", [False, True])
def test_2dv2_moves_a_window_or_its_transpose(dtype, position, transpose):
    x, c0 = numbers((96, 160), dtype), 32 // np.dtype(dtype).itemsize
    window = x[16:80, 32:128].T if transpose else x[16:80, 32:128]
    params = asc.LoadData2DParamsV2(1, 32 // c0, 4, 96 // c0, 6, len(window) // 16, transpose)
    expected = window if position is A2 else window.T
    got = loaded(NEW, position, with_params(params), nz(x), expected.shape)
    assert np.array_equal(got, expected)


def test_a_wrong_source_stride_reads_the_wrong_fractals():
    x = numbers((48, 32))
    got = loaded(NEW, A2, with_params(asc.LoadData2DParamsV2(0, 0, 2, 2, 2, 2)), nz(x), (32, 32))
    assert np.array_equal(got, np.block([[x[:16, :16], x[32:, :16]], [x[16:32, :16], x[:16, 16:]]]))


@both_targets
@WIDTHS
def test_with_transpose_flips_squares(target, dtype):
    side, pieces = (32 if dtype == np.int8 else 16), (1 if dtype == np.float16 else 2)
    b = numbers((side, 3 * side), dtype)
    squares = np.concatenate([nz(square) for square in np.hsplit(b, 3)])
    gaps = (0, 1) if dtype == np.float32 else (pieces - 1, 0)
    load = with_params(asc.LoadData2dTransposeParams(1, 2, 1, *gaps), asc.load_data_with_transpose)
    assert np.array_equal(loaded(target, B2, load, squares, (side, 2 * side)), b[:, side:])


def test_with_transpose_flips_int4():
    b = numbers((64, 128), np.int8) % 16 - 8
    load = with_params(asc.LoadData2dTransposeParams(0, 2, 1, 3), asc.load_data_with_transpose)
    assert np.array_equal(loaded(OLD, B2, load, nz(nibbles(b)), b.shape, int4=True), b)


def test_with_transpose_v2_joins_fractals_that_lie_apart():
    b, params = numbers((32, 64), np.int8), asc.LoadData2dTransposeParamsV2(0, 2, 1, 1, 0, 1)
    load = with_params(params, asc.load_data_with_transpose)
    assert np.array_equal(loaded(NEW, B2, load, zz(b), b.shape), b)


@pytest.mark.parametrize(
    ("target", "dtype"),
    [(OLD, np.float16), (OLD, np.float32), (NEW, np.int8), (NEW, np.float16), (NEW, np.float32)],
)
@pytest.mark.parametrize(("position", "transpose"), [(A2, False), (A2, True), (B2, False)])
@pytest.mark.parametrize("height", [112, 75])
def test_3d_with_a_unit_filter_moves_a_window(target, dtype, position, transpose, height):
    x = numbers((height, 160), dtype)
    window = x[16:80, 32:128]
    params = asc.LoadData3DParamsV2((0,) * 4, 1, height, 160, 96, len(window), 32, 16)
    params.en_transpose = transpose
    expected = window.T if transpose else window
    got = loaded(target, position, with_params(params), nz(x, rows=1), expected.shape)
    assert np.array_equal(got, expected)


@both_targets
def test_3d_transposes_half_a_square_of_floats(target):
    b, params = numbers((32, 24), np.float32), asc.LoadData3DParamsV2((0,) * 4, 1, 32, 24, 24, 32)
    assert np.array_equal(loaded(target, B2, with_params(params), nz(b), b.shape), b)


def unfolded(image, width):
    """im2col of [H, W, C] for the filter of `convolution`, in blocks of `width` channels."""
    framed = np.pad(image, ((2, 0), (1, 3), (0, 0)), constant_values=7)
    patches = [
        framed[y : y + 2, x : x + 5 : 2]
        for y in range(0, framed.shape[0] - 1, 2)
        for x in range(framed.shape[1] - 4)
    ]
    blocks = range(0, image.shape[2], width)
    return np.array(
        [np.concatenate([p[..., c : c + width].ravel() for c in blocks]) for p in patches]
    )


def convolution(channels, rows, columns, **window):
    filters = {"stride_h": 2, "filter_w": 3, "filter_h": 2, "dilation_filter_w": 2, "pad_value": 7}
    return asc.LoadData3DParamsV2([1, 3, 2, 0], 8, 8, channels, columns, rows, **filters, **window)


def nc1hwc0(image, width):
    return np.concatenate(
        [image[..., c : c + width].ravel() for c in range(0, image.shape[2], width)]
    )


@both_targets
@pytest.mark.parametrize(
    ("dtype", "channels"), [(np.float16, 32), (np.float16, 4), (np.float16, 24), (np.int8, 32)]
)
def test_3d_unfolds_a_convolution(target, dtype, channels):
    image, c0 = numbers((8, 8, channels), dtype), 32 // np.dtype(dtype).itemsize
    expected = unfolded(image, c0)[8:, c0:]
    params = convolution(channels, *expected.shape, m_start_pt=8, k_start_pt=c0)
    got = loaded(target, A2, with_params(params), nc1hwc0(image, c0), expected.shape)
    assert np.array_equal(got, expected)


@both_targets
def test_the_packed_3d_form_uses_the_sticky_map_and_padding(target):
    def load(l0, l1):
        asc.set_fmatrix(8, 8, [1, 3, 2, 0], asc.FmatrixMode.FMATRIX_LEFT)
        asc.set_load_data_padding_value(7.0)
        params = asc.LoadData3DParamsV2Pro(16, ext_config=32 << 16 | 96)
        params.filter_config = int.from_bytes(bytes([1, 2, 3, 2, 2, 1]), "little")
        asc.load_data(l0, l1, params)

    image = numbers((8, 8, 16))
    assert np.array_equal(loaded(target, A2, load, image, (32, 96)), unfolded(image, 16)[:32])


@both_targets
@pytest.mark.parametrize("along_k", [0, 1])
def test_3d_repeats_join_into_one_matrix(target, along_k):
    def load(l0, l1):
        asc.set_load_data_repeat(asc.LoadDataRepeatParam(2, 3, along_k))
        asc.load_data(l0, l1, asc.LoadData3DParamsV2((0,) * 4, 1, 80, 80, 32, 32))

    x = numbers((80, 80))
    expected = (
        np.hstack([x[:32, :32], x[:32, 48:]]) if along_k else np.vstack([x[:32, :32], x[48:, :32]])
    )
    assert np.array_equal(loaded(target, A2, load, nz(x), expected.shape), expected)


def test_with_stride_interleaves_two_loads():
    def load(l0, l1):
        asc.set_load_data_repeat_with_stride(asc.LoadDataRepeatParamWithStride(dst_stride=2))
        for half in range(2):
            params = asc.LoadData3DParamsV2((0,) * 4, 1, 32, 48, 48, 16, 0, 16 - 16 * half)
            asc.load_data_with_stride(l0[256 * half :], l1, params)

    x = numbers((32, 48))
    assert np.array_equal(loaded(NEW, A2, load, nz(x), x.shape), np.roll(x, 16, axis=0))


def test_a_3d_load_goes_on_from_the_start_of_l1_at_the_boundary():
    def load(l0, l1):
        asc.set_load_data_boundary(3 * 1024)
        asc.load_data(l0, l1[2 * 512 :], asc.LoadData3DParamsV2((0,) * 4, 1, 32, 32, 32, 32))

    x = numbers((32, 64))  # Each column of fractals has 1,024 bytes.
    expected = np.hstack([x[:, 32:48], x[:, :16]])
    assert np.array_equal(loaded(OLD, A2, load, nz(x), expected.shape), expected)


def attempt(params, dtype=asc.half, position=A2, function=asc.load_data):
    return lambda: function(
        asc.LocalTensor(dtype, position, 0, 1024),
        asc.LocalTensor(dtype, TPosition.A1, 0, 4096),
        params,
    )


def window(**fields):
    return asc.LoadData3DParamsV2(
        **{"l1_w": 64, "channel_size": 32, "k_extension": 32, "m_extension": 16} | fields
    )


TRANSPOSE = {"function": asc.load_data_with_transpose}


@pytest.mark.parametrize(
    ("target", "body", "kind", "words"),
    [
        (OLD, attempt(asc.LoadData2DParams(0, 5, 1)), "bounds", "2560"),
        (OLD, attempt(asc.LoadData2DParams(0, 256, 1)), "range", "255"),
        (OLD, attempt(asc.LoadData2DParams(if_transpose=True), asc.int8), "type", "16-bit"),
        (OLD, attempt(asc.LoadData2DParamsV2(0, 0, 1, 1, 1, 1)), "type", "3510"),
        (
            NEW,
            attempt(asc.LoadData2DParamsV2(0, 0, 1, 1, 1, 1, True), asc.int8),
            "alignment",
            "m_step",
        ),
        (NEW, attempt(asc.LoadData2dTransposeParams(), **TRANSPOSE), "type", "L0B only"),
        (NEW, attempt(asc.LoadData2DParams(), **TRANSPOSE), "type", "LoadData2dTransposeParams"),
        (OLD, attempt(window(), asc.int8, B2), "type", "cannot transpose int8"),
        (OLD, attempt(window(k_start_pt=8)), "alignment", "k_start_pt is 8"),
        (OLD, attempt(window(m_extension=20)), "alignment", "m_extension is 20"),
        (OLD, attempt(window(channel_size=19)), "alignment", "channel_size is 19"),
        (OLD, attempt(window(m_start_pt=64)), "range", "64 rows"),
        (OLD, attempt(window(pad_list=[1, 1])), "type", "four"),
        (OLD, attempt(window(f_matrix_ctrl=True)), "range", "f_matrix_ctrl"),
        (NEW, attempt(window(), function=asc.load_data_with_stride), "uninitialized", "dst_stride"),
        (OLD, lambda: asc.set_load_data_boundary(512), "range", "at least 1024"),
        (NEW, lambda: asc.set_load_data_boundary(1024), "range", "no boundary"),
    ],
)
def test_refusals(target, body, kind, words):
    finding = refusal(target, body)
    assert finding.kind == kind
    assert words in finding.message
