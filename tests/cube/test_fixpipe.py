import numpy as np
import pytest

import ascdsl as asc
from ascdsl import (
    FixpipeParamsArch3510 as Params3510,
    FixpipeParamsV220 as Params,
    QuantModes,
    TPosition,
)
from cube_rig import (
    BF16,
    E4M3,
    NEW,
    OLD,
    both_targets,
    exact,
    in_l0,
    launch,
    left_layout,
    multiplied,
    nz,
    refusal,
    small,
    staged,
    sync,
)

M, N = 32, 64
INTEGERS = small((M, 32), np.int8, 1) * 9, small((32, N), np.int8, 2) * 7
FLOATS = tuple((each / 8).astype(np.float16) for each in INTEGERS)
SUMS, WHOLE_SUMS = exact(*FLOATS), exact(*INTEGERS)


def drained(target, drain, shape, dtype, operands=FLOATS, words=None, unit_flag=0, **options):
    """What `drain(gm, l0c, [words in L1])` leaves in an array of ones."""
    out, (a, b) = np.ones(shape, dtype), operands

    def body(a_gm, b_gm, to, *words_gm):
        left, right = in_l0(TPosition.A2, a_gm, a.nbytes), in_l0(TPosition.B2, b_gm, b.nbytes)
        scales = [staged(gm, words.nbytes, 1024) for gm in words_gm]
        drain(to, multiplied(left, right, asc.MmadParams(M, N, 32, unit_flag)), *scales)

    extra = [] if words is None else [words]
    launch(target, body, left_layout(target, a), nz(b.T), out, *extra, **options)
    return out


def fixpipe(params, *config):
    return lambda gm, l0c, *scales: asc.fixpipe(gm, l0c, *scales, params, *config)


@both_targets
@pytest.mark.parametrize(
    ("mode", "dtype"),
    [
        (QuantModes.NoQuant, np.float32),
        (QuantModes.F322F16, np.float16),
        (QuantModes.F322BF16, BF16),
    ],
)
@pytest.mark.parametrize("relu", [False, True])
def test_row_major_output_writes_exactly_its_rectangle(target, mode, dtype, relu):
    expected = np.ones((M, 50), dtype)
    expected[:30, :40] = (np.maximum(SUMS, 0) if relu else SUMS)[:30, :40].astype(dtype)
    got = drained(target, fixpipe(Params(40, 30, M, 50, mode, relu_en=relu)), (M, 50), dtype)
    assert np.array_equal(got, expected)


@both_targets
def test_a_wrong_source_stride_reads_the_wrong_rows(target):
    got = drained(target, fixpipe(Params(32, 16, 16, 32)), (16, 32), np.float32)
    assert np.array_equal(got, np.hstack([SUMS[:16, :16], SUMS[16:, :16]]))


@pytest.mark.parametrize(
    ("target", "params"),
    [
        (OLD, Params(32, M, M, 32, nd_num=2, src_nd_stride=4, dst_nd_stride=M * 32)),
        (NEW, Params(32, M, M, 32, nd_num=2, src_nd_stride=64, dst_nd_stride=M * 32)),
        (NEW, Params3510(32, M, M, 32, params=asc.Nz2NdParams(2, 64, M * 32))),
    ],
)
def test_the_matrix_stride_has_the_unit_of_its_chip(target, params):
    assert np.array_equal(
        drained(target, fixpipe(params), (2, M, 32), np.float32), np.hsplit(SUMS, 2)
    )


@pytest.mark.parametrize(
    ("target", "struct", "pitch"), [(OLD, Params, 24), (NEW, Params, 24), (NEW, Params3510, 384)]
)
def test_the_nz_stride_has_the_unit_of_its_struct(target, struct, pitch):
    drain = fixpipe(struct(N, 20, M, pitch, QuantModes.F322F16), asc.FixpipeConfig.cfg_nz)
    expected = np.ones((24, N), np.float16)
    expected[:20] = SUMS[:20]
    assert np.array_equal(drained(target, drain, 24 * N, np.float16), nz(expected, rows=8))


@both_targets
@pytest.mark.parametrize(("split", "n"), [(False, 32), (True, 32), (True, 24)])
def test_channel_split_halves_the_blocks(target, split, n):
    width = 8 if split else 16
    drain = fixpipe(Params(n, M, M, M * width // 8, is_channel_split=split), asc.CFG_NZ)
    assert np.array_equal(drained(target, drain, M * n, np.float32), nz(SUMS[:, :n], width))


def test_column_major_output():
    params = Params3510(20, 15, M, 15, QuantModes.F322F16, params=asc.Nz2DnParams(2, 64, 300, 2))
    got = drained(NEW, fixpipe(params, asc.CFG_COLUMN_MAJOR), (2, 20, 15), np.float16)
    assert np.array_equal(got, np.float16([SUMS[:30:2, :20].T, SUMS[:30:2, 32:52].T]))


def word(scale, offset=0, signed=True):
    bits = np.asarray(scale, np.float32).view(np.uint32).astype(np.uint64)
    return bits | np.uint64((offset % 512) << 37 | signed << 46)


def cut(scale):
    """A scale as the chip holds it, with 10 bits after the leading one."""
    fraction, exponent = np.frexp(np.float32(scale))
    return np.ldexp(np.trunc(fraction * 2048) / 2048, exponent).astype(np.float32)


def to_bytes(sums, scale, offset, dtype):
    limits = np.iinfo(dtype)
    whole = np.clip(np.round(sums.astype(np.float32) * cut(scale)), -256, 255)
    return np.clip(whole + offset, limits.min, limits.max).astype(dtype)


@both_targets
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("mode", "operands", "scale"), [("REQ8", INTEGERS, 0.0513), ("QF322B8_PRE", FLOATS, 3.21)]
)
def test_8_bit_results_are_scaled_clamped_and_offset(target, dtype, mode, operands, scale):
    sums, signed = exact(*operands), dtype == np.int8
    one = Params(N, M, M, N, QuantModes[mode], int(word(scale, -20, signed)), relu_en=not signed)
    expected = to_bytes(sums if signed else np.maximum(sums, 0), scale, -20, dtype)
    assert np.array_equal(drained(target, fixpipe(one), (M, N), dtype, operands), expected)

    scales = scale * np.linspace(-1, 1, N)
    each = fixpipe(Params(40, M, M, 40, QuantModes["V" + mode]))
    got = drained(target, each, (M, 40), dtype, operands, word(scales, 30, signed))
    assert np.array_equal(got, to_bytes(sums, scales, 30, dtype)[:, :40])


@both_targets
def test_8_bit_nz_output_merges_pairs_of_blocks(target):
    scales = np.linspace(0.01, 0.03, N)
    drain = fixpipe(Params(48, M, M, M, QuantModes.VREQ8), asc.CFG_NZ)
    expected = to_bytes(WHOLE_SUMS, scales, 0, np.int8)
    got = drained(target, drain, M * 48, np.int8, INTEGERS, word(scales))
    assert np.array_equal(got, np.append(expected[:, :32], expected[:, 32:48]))


@pytest.mark.parametrize(
    ("target", "mode", "dtype"),
    [
        (OLD, "DEQF16", np.float16),
        (NEW, "DEQF16", np.float16),
        (NEW, "QS322BF16_PRE", BF16),
        (NEW, "QF322F16_PRE", np.float16),
        (NEW, "QF322BF16_PRE", BF16),
        (NEW, "QF322F32_PRE", np.float32),
        (NEW, "QF322FP8_PRE", E4M3),
    ],
)
def test_floating_results_are_scaled(target, mode, dtype):
    operands, scales = FLOATS if mode.startswith("QF") else INTEGERS, np.linspace(0.1, 0.9, N)
    sums = exact(*operands).astype(np.float32)
    one = fixpipe(Params(N, M, M, N, QuantModes[mode], int(word(0.3))))
    each = fixpipe(Params(N, M, M, N, QuantModes["V" + mode]))
    got = drained(target, one, (M, N), dtype, operands)
    assert np.array_equal(got, (sums * cut(0.3)).astype(dtype))
    got = drained(target, each, (M, N), dtype, operands, word(scales))
    assert np.array_equal(got, (sums * cut(scales)).astype(dtype))


@pytest.mark.parametrize(("target", "shift"), [(OLD, 4), (NEW, 0)])
def test_only_2201_shifts_its_input(target, shift):
    params = Params(N, M, M, N, QuantModes.DEQF16, int(word(1.0)) | 3 << 32 | 1 << 36)
    got = drained(target, fixpipe(params), (M, N), np.float16, INTEGERS)
    assert np.array_equal(got, (WHOLE_SUMS >> shift).astype(np.float16))


@both_targets
def test_the_data_copy_form_reads_its_settings(target):
    def drain(gm, l0c, scales):
        table = asc.LocalTensor(asc.uint64, TPosition.C2PIPE2GM, 128, N)
        asc.data_copy(table, scales, asc.DataCopyParams(1, N * 8 // 128))
        asc.pipe_barrier(asc.PipeID.PIPE_FIX)
        asc.set_fix_pipe_config(table)
        asc.set_fix_pipe_pre_quant_flag(int(word(0.5)))
        asc.set_fixpipe_nz2nd_flag(2, 4 if target == OLD else 64, 32)
        asc.data_copy(gm, l0c, asc.DataCopyCO12DstParams(32, M, N, M, QuantModes.DEQF16, 1, 0, 1))
        asc.data_copy(gm[M * N :], l0c, asc.DataCopyCO12DstParams(N, M, M, M, QuantModes.VDEQF16))
        asc.fixpipe(gm[2 * M * N :], l0c, Params(N, M, M, N, QuantModes.VDEQF16))

    scales = 2.0 ** (np.arange(N) % 5 - 4)
    one, each, rows = drained(target, drain, (3, M * N), np.float16, INTEGERS, word(scales))
    assert np.array_equal(rows, np.float16(WHOLE_SUMS * scales).ravel())
    assert np.array_equal(one, np.float16(np.maximum(WHOLE_SUMS, 0) / 2).ravel())
    assert np.array_equal(each, nz(np.float16(WHOLE_SUMS * scales)))


@both_targets
def test_an_atomic_fixpipe_adds_what_it_converted(target):
    def drain(gm, l0c):
        asc.set_atomic_add(asc.half)
        asc.fixpipe(gm, l0c, Params(40, M, M, 40, QuantModes.F322F16, relu_en=True))
        asc.disable_dma_atomic()

    expected = np.maximum(SUMS[:, :40], 0).astype(np.float16) + np.float16(1)
    assert np.array_equal(drained(target, drain, (M, 40), np.float16), expected)


@both_targets
def test_a_result_in_l1_feeds_the_next_multiply(target):
    def drain(gm, l0c):
        l1 = asc.LocalTensor(asc.half, TPosition.A1, 0, 256)
        asc.fixpipe(l1, l0c, Params(16, 16, M, 16, QuantModes.F322F16), asc.CFG_NZ)
        sync()
        a, b = (asc.LocalTensor(asc.half, place, 0, 256) for place in (TPosition.A2, TPosition.B2))
        asc.load_data(a, l1, asc.LoadData2DParams())
        asc.load_data(b, l1, asc.LoadData2DParams())
        asc.fixpipe(gm, multiplied(a, b, asc.MmadParams(16, 16, 16)), Params(16, 16, 16, 16))

    first = SUMS[:16, :16].astype(np.float16)
    got = drained(target, drain, (16, 16), np.float32)
    np.testing.assert_allclose(got, exact(first, first.T), rtol=1e-5, atol=1e-2)


@pytest.mark.parametrize(
    ("split", "core", "halves"),
    [(1, 0, np.vsplit(SUMS, 2)), (2, 0, np.hsplit(SUMS, 2)), (0, 1, [np.ones((M, N)), SUMS])],
)
def test_results_go_to_the_ub_of_one_or_both_vector_cores(split, core, halves):
    rows, columns = halves[0].shape

    @asc.jit
    def drain(gm, l0c):
        ub = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, rows * columns)
        if asc.ascend_is_aic():
            params = Params3510(N, M, M, columns, dual_dst_ctl=split, sub_block_id=core)
            asc.fixpipe(ub, l0c, params, asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True))
            asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_FIX)
        else:
            asc.cross_core_wait_flag(0, 2)
            if asc.get_sub_block_idx() >= core:
                asc.data_copy(gm[asc.get_sub_block_idx() * rows * columns :], ub, rows * columns)

    mixed = asc.KernelType.MIX_AIC_1_2
    got = drained(NEW, drain, (2, rows, columns), np.float32, kernel_type=mixed)
    assert np.array_equal(got, halves)


@both_targets
def test_the_unit_flag_alone_orders_mmad_and_fixpipe(target):
    a, out = small((32, 16), np.float16), np.zeros((2, 20, 32), np.float32)

    def with_flags(last, drain):
        def body(gm, to):
            left, right = in_l0(TPosition.A2, gm, 1024), in_l0(TPosition.B2, gm, 1024)
            sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 1024)
            for tile in range(2):
                asc.mmad(sums, left, right, asc.MmadParams(20, 32, 16, last))
                asc.fixpipe(to[tile * 640 :], sums, Params(32, 20, 32, 32, unit_flag=drain))
                asc.set_fix_pipe_config(sums, is_unit_flag=True)

        return body

    launch(target, with_flags(3, 3), a, out)
    assert np.array_equal(out, [exact(a[:20], a.T)] * 2)
    assert refusal(target, with_flags(2, 3), a, out).kind == "deadlock"
    assert refusal(target, with_flags(3, 2), a, out).kind == "deadlock"
    assert refusal(target, with_flags(0, 0), a, out).kind == "race"


def attempt(params, *config, dtype=asc.float32, position=None):
    def body(gm):
        dst = asc.LocalTensor(dtype, position, 0) if position else gm.reinterpret_cast(dtype)
        asc.fixpipe(dst, asc.LocalTensor(asc.float32, TPosition.CO1, 0, 1024), params, *config)

    return body


TO_UB, UB = asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR, True), {"position": TPosition.VECIN}


@pytest.mark.parametrize(
    ("target", "body", "kind", "words"),
    [
        (OLD, attempt(Params(16, 16, 16, 16), dtype=asc.half), "type", "F322F16"),
        (OLD, attempt(Params(16, 16, 16, 16, QuantModes.QF322F32_PRE)), "type", "NoQuant"),
        (OLD, attempt(Params(16, 16, 16, 16), dtype=asc.int16), "type", "int16"),
        (OLD, attempt(Params(16, 16, 16, 16), position=TPosition.A1), "type", "in L1 on dav-2201"),
        (OLD, attempt(Params(16, 16, 16, 0)), "range", "dst_stride is 0"),
        (OLD, attempt(Params(48, 32, 32, 48)), "bounds", "6144"),
        (OLD, attempt(Params(24, 16, 16, 32), asc.CFG_NZ), "alignment", "n_size is 24"),
        (OLD, attempt(Params(16, 16, 16, 16, is_channel_split=True)), "range", "Nz output"),
        (OLD, attempt(Params(16, 16, 16, 16), TO_UB, **UB), "type", "no path from L0C"),
        (OLD, attempt(Params3510(16, 16, 16, 16)), "type", "3510"),
        (NEW, attempt(Params(16, 16, 16, 16), asc.CFG_COLUMN_MAJOR), "type", "Arch3510"),
        (NEW, attempt(Params(16, 16, 16, 16, QuantModes.VQF322F32_PRE)), "type", "per column"),
        (NEW, attempt(Params3510(16, 16, 16, 16), **UB), "type", "is_to_ub=True"),
        (NEW, attempt(Params3510(16, 15, 16, 16, dual_dst_ctl=1), TO_UB, **UB), "alignment", "15"),
        (NEW, attempt(Params3510(16, 16, 16, 16, dual_dst_ctl=2), TO_UB, **UB), "alignment", "32"),
        (NEW, attempt(Params3510(32, 16, 16, 16, 0, 0, 1, 0, 1), TO_UB, **UB), "range", "ReLU"),
        (OLD, attempt(Params(16, 16, 16, 16, src_nd_stride=513)), "range", "512"),
        (NEW, attempt(asc.MmadParams()), "type", "FixpipeParamsV220"),
    ],
)
def test_refusals(target, body, kind, words):
    finding = refusal(target, body, np.zeros(4096, np.float32))
    assert finding.kind == kind
    assert words in finding.message
