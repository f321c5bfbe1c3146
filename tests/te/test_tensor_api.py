import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
import batched_bias
from ascdsl import te
from ascdsl.te import (
    DNExtLayoutPtn as DN,
    Location,
    NDExtLayoutPtn as ND,
    NZLayoutPtn as NZ,
    ZNLayoutPtn as ZN,
)
from cube_rig import BF16, E4M3, NEW, OLD, exact, launch, nibbles, nz, refusal, small, sync, zz


def outside(gm, pattern, *sizes, trait=None):
    layout = te.make_frame_layout(pattern, *sizes, trait=trait or gm.dtype)
    return te.make_tensor(te.make_mem_ptr(gm.get_phy_addr()), layout)


def on_chip(location, dtype, pattern, *sizes, address=0):
    layout = te.make_frame_layout(pattern, *sizes, trait=16 if location is Location.L0C else dtype)
    return te.make_tensor(te.make_mem_ptr(location, dtype, address), layout)


def copy(path, dst, src, *quant, trait=None):
    te.copy(te.make_copy(path(), trait), dst, src, *quant)
    sync()
    return dst


def operands(a, b, m, n, k, batch=(), in_l1=(NZ, ZN)):
    """Brings two tensors from GM to L0A and L0B."""
    l1_a = copy(te.CopyGM2L1, on_chip(Location.L1, a.dtype, in_l1[0], *batch, m, k), a)
    l0_a = copy(te.CopyL12L0A, on_chip(Location.L0A, a.dtype, NZ, *batch, m, k), l1_a)
    l1_b = copy(te.CopyGM2L1, on_chip(Location.L1, b.dtype, in_l1[1], *batch, k, n), b)
    return l0_a, copy(te.CopyL12L0B, on_chip(Location.L0B, b.dtype, ZN, *batch, k, n), l1_b)


def sums_of(a, b, *bias, trait=None):
    dtype = asc.float32 if a.dtype.floating else asc.int32
    batch, sizes = a.layout().batch, (a.layout().rows, b.layout().columns)
    atom = te.make_mmad(te.MmadOperation(), trait)
    if not a.layout().batched:
        sums = on_chip(Location.L0C, dtype, NZ, *sizes)
        te.mmad(atom, sums, a, b, *bias)
    else:
        sums = on_chip(Location.L0C, dtype, NZ, batch, *sizes)
        for i in range(batch):
            te.mmad(atom, *(each(i, (0, 0)) for each in (sums, a, b, *bias)))
    sync()
    return sums


PACK = {ND: np.ravel, DN: lambda x: x.T.ravel(), NZ: nz, ZN: lambda x: nz(x.T)}


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize(
    ("in_gm", "in_l1"), [(ND, NZ), (ND, ZN), (DN, NZ), (DN, ZN), (NZ, NZ), (ZN, ZN)]
)
def test_every_layout_of_the_operands_gives_the_same_product(dtype, in_gm, in_l1):
    (m, n, k), a, b = (30, 61, 92), small((30, 92), dtype, 1), small((92, 61), dtype, 2)
    out = np.zeros_like(exact(a, b))

    def body(a_gm, b_gm, c_gm):
        both = outside(a_gm, in_gm, m, k), outside(b_gm, in_gm, k, n)
        sums = sums_of(*operands(*both, m, n, k, in_l1=(in_l1, in_l1)))
        copy(te.CopyL0C2GM, outside(c_gm, ND, m, n), sums)

    launch(NEW, body, PACK[in_gm](a), PACK[in_gm](b), out)
    assert np.array_equal(out, exact(a, b))


@asc.jit
def tiled(a, b, c, m: int, n: int, k: int):
    """Slices at run-time places, with tails on every side."""
    gm_a = te.make_tensor(te.make_mem_ptr(a), te.make_frame_layout(te.NDLayoutPtn, m, k))
    gm_b = te.make_tensor(te.make_mem_ptr(b), te.make_shape(k, n), te.make_stride(1, k))
    gm_c = te.make_tensor(te.make_mem_ptr(c), te.make_frame_layout(ND, m, n))
    for top in range(0, m, 32):
        rows = min(32, m - top)
        sums = on_chip(Location.L0C, asc.float32, NZ, rows, n)
        for first in range(0, k, 64):
            depth = min(64, k - first)
            left = te.slice(gm_a, te.make_coord(top, first), te.make_shape(32, 64))
            both = operands(left, gm_b(first, 0), rows, n, depth)
            params = te.MmadParams(rows, n, depth, 3 if first + 64 >= k else 2, first == 0)
            te.mmad(te.make_mmad(te.MmadOperation).with_(params), sums, *both)
            sync()
        store = te.make_copy(te.CopyL0C2GM, te.CopyL0C2GMTrait(enable_relu=True))
        te.copy(store.with_(te.FixpipeParams(unit_flag=3)), gm_c(top, 0), sums)
    sync()


def test_slices_take_run_time_places_and_sizes():
    a, b, c = small((65, 150), BF16, 1), small((40, 150), BF16, 2), np.zeros((65, 40), BF16)
    with asc.options(target=NEW):
        tiled[1](a, b, c, 65, 40, 150)
    assert np.array_equal(c, np.maximum(exact(a, b.T), 0).astype(BF16))


@pytest.mark.parametrize(
    ("dtype", "bias_dtype"),
    [(np.float16, np.float16), (BF16, BF16), (np.float32, np.float32), (np.int8, np.int32)],
)
@pytest.mark.parametrize("batch", [(), (3,)])
def test_the_bias_table_takes_its_four_dtype_pairs(dtype, bias_dtype, batch):
    a, b = small((*batch, 16, 32), dtype, 1), small((*batch, 32, 15), dtype, 2)
    bias, out = small((*batch, 1, 15), bias_dtype, 3), np.zeros_like(exact(a, b))

    def body(a_gm, b_gm, bias_gm, c_gm):
        l1 = on_chip(Location.L1, bias_gm.dtype, ND, *batch, 1, 16)
        copy(te.CopyGM2L1, l1, outside(bias_gm, ND, *batch, 1, 15))
        table = on_chip(Location.BIAS, c_gm.dtype, te.NDLayoutPtn, *batch, 1, 32, address=64)
        copy(te.CopyL12BT, table, l1, trait=te.CopyL12BTTraitDefault())
        both = outside(a_gm, ND, *batch, 16, 32), outside(b_gm, ND, *batch, 32, 15)
        sums = sums_of(*operands(*both, 16, 15, 32, batch), table)
        copy(te.CopyL0C2GM, outside(c_gm, ND, *batch, 16, 15), sums)

    launch(NEW, body, a, b, bias, out)
    assert np.array_equal(out, exact(a, b) + bias.astype(np.int32))


@pytest.mark.parametrize("pattern", [ND, DN, NZ])
@pytest.mark.parametrize("quant", ["scalar", "shared", "batched"])
def test_a_batch_leaves_l0c_in_any_layout_with_any_scales(pattern, quant):
    a, b = small((2, 16, 32), np.int8, 1), small((2, 32, 32), np.int8, 2)
    scales = {"scalar": np.full((1, 1, 32), 0.5), "shared": 2.0 ** -(np.arange(32) % 3)[None, None]}
    scales["batched"] = scales["shared"] * [[[1]], [[4]]]
    words = np.float32(scales[quant]).view(np.uint32).astype(np.uint64)
    out = np.zeros((2, 16 * 32), np.float16)

    def body(a_gm, b_gm, words_gm, c_gm):
        both = outside(a_gm, ND, 2, 16, 32), outside(b_gm, ND, 2, 32, 32)
        sums, sizes = sums_of(*operands(*both, 16, 32, 32, (2,))), (2, 1, 32)[quant != "batched" :]
        given = int(words.flat[0])
        if quant != "scalar":
            given = on_chip(Location.L1, asc.uint64, ND, *sizes)
            copy(te.CopyGM2L1, given, outside(words_gm, ND, *sizes))
            copy(te.CopyL12FB, on_chip(Location.FIXBUF, asc.uint64, ND, *sizes), given)
        copy(te.CopyL0C2GM, outside(c_gm, pattern, 2, 16, 32), sums, given)

    launch(NEW, body, a, b, words, out)
    assert np.array_equal(
        out, [PACK[pattern](each) for each in np.float16(exact(a, b) * scales[quant])]
    )


@pytest.mark.parametrize(
    "split", [te.DualDstMode.DUAL_DST_SPLIT_M, te.DualDstMode.DUAL_DST_SPLIT_N]
)
def test_each_vector_core_gets_half_of_a_result(split):
    a, b, out = (
        small((32, 16), np.float16, 1),
        small((16, 64), np.float16, 2),
        np.ones((32, 64), "f"),
    )
    shape, start = ((16, 64), (16, 0)) if split == 1 else ((32, 32), (0, 32))

    @asc.jit
    def body(a_gm, b_gm, c_gm):
        ub = on_chip(Location.UB, asc.float32, ND, *shape)
        if asc.ascend_is_aic():
            sums = sums_of(
                *operands(outside(a_gm, ND, 32, 16), outside(b_gm, ND, 16, 64), 32, 64, 16)
            )
            copy(te.CopyL0C2UB, ub, sums, trait=te.CopyL0C2UBTrait(dual_dst_ctl=split))
            asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_FIX)
        else:
            asc.cross_core_wait_flag(0, 2)
            half = asc.get_sub_block_idx()
            copy(te.CopyUB2GM, outside(c_gm, ND, 32, 64)(half * start[0], half * start[1]), ub)

    launch(NEW, body, a, b, out)
    assert np.array_equal(out, exact(a, b))


def test_the_scalar_unit_reaches_elements_by_coordinate():
    x = small((5, 12), np.float32)
    expected = x.copy()
    expected[2, 4] = x[4, 9]

    def body(gm):
        window = outside(gm, ND, 5, 12).slice((1, 3), (4, 7))
        ub = copy(te.CopyGM2UB, on_chip(Location.UB, asc.float32, ND, 4, 8), window)
        ub[1, 1] = ub[3, 6]
        sync()
        copy(te.CopyUB2GM, window, ub)

    launch(NEW, body, x)
    assert np.array_equal(x, expected)


@pytest.mark.parametrize(
    ("patterns", "pack"),
    [
        ((te.ScaleANDLayoutPtn, te.ScaleBDNLayoutPtn), np.ravel),
        ((te.ScaleADNLayoutPtn, te.ScaleBNDLayoutPtn), lambda x: nz(x, 2, rows=1)),
        ((te.ZZLayoutPtn, te.NNLayoutPtn), lambda x: zz(x, 2)),
    ],
)
def test_mx_scales_come_from_any_of_their_layouts(patterns, pack):
    m, n, k, e8m0 = 20, 40, 128, asc.fp8_e8m0
    a, b, out = small((m, k), E4M3, 1), small((n, k), E4M3, 2), np.zeros((m, n), np.float32)
    powers = [small((rows, k // 32), np.int64, rows) // 2 for rows in (m, n)]
    scales = [pack(np.uint8(each + 127)).view(ml_dtypes.float8_e8m0fnu) for each in powers]

    def body(a_gm, b_gm, a_scales, b_scales, c_gm):
        both = operands(outside(a_gm, ND, m, k), outside(b_gm, DN, k, n), m, n, k)
        sides = (
            (a_scales, te.ZZLayoutPtn, (m, k // 32), te.CopyL12L0ScaleA, Location.L0ScaleA),
            (b_scales, te.NNLayoutPtn, (k // 32, n), te.CopyL12L0ScaleB, Location.L0ScaleB),
        )
        for in_gm, (gm, pattern, sizes, path, store) in zip(patterns, sides, strict=True):
            l1 = on_chip(Location.L1, e8m0, pattern, *sizes)
            copy(te.CopyGM2L1, l1, outside(gm, in_gm, *sizes))
            copy(path, on_chip(store, e8m0, pattern, *sizes), l1)
        sums = sums_of(*both, trait=te.MmadTrait(mmad_type=te.MmadType.MX))
        copy(te.CopyL0C2GM, outside(c_gm, ND, m, n), sums)

    launch(NEW, body, a, b, *scales, out)
    left, right = (
        x.astype(float) * 2.0 ** p.repeat(32, 1) for x, p in zip((a, b), powers, strict=True)
    )
    assert np.array_equal(out, exact(left, right.T))


def test_fp4_operands_are_transposed_on_their_way_to_l0():
    size, values = 128, np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    a, b = np.random.default_rng(4).integers(0, 8, (2, size, size))
    out = np.zeros((size, size), np.float32)

    def body(a_gm, b_gm, ones_gm, c_gm):
        a_gm, b_gm = (gm.reinterpret_cast(asc.fp4_e2m1) for gm in (a_gm, b_gm))
        in_gm = outside(a_gm, DN, size, size), outside(b_gm, ND, size, size)
        both = operands(*in_gm, size, size, size, in_l1=(ZN, NZ))
        for path, pattern, sizes in (
            (te.CopyL12L0ScaleA, te.ZZLayoutPtn, (size, 4)),
            (te.CopyL12L0ScaleB, te.NNLayoutPtn, (4, size)),
        ):
            l1 = on_chip(Location.L1, asc.fp8_e8m0, pattern, *sizes)
            copy(te.CopyGM2L1, l1, outside(ones_gm, pattern, *sizes))
            copy(path, on_chip(path.destination, asc.fp8_e8m0, pattern, *sizes), l1)
        sums = sums_of(*both, trait=te.MmadTrait(mmad_type=te.MmadType.MX))
        copy(te.CopyL0C2GM, outside(c_gm, ND, size, size), sums)

    ones = np.ones(size * 4, ml_dtypes.float8_e8m0fnu)
    launch(NEW, body, nibbles(a.T).ravel(), nibbles(b), ones, out)
    assert np.array_equal(out, exact(values[a], values[b]))


def test_the_batched_bias_sample_handles_a_short_last_group():
    a, b = small((135, 20, 24), np.float16, 1), small((135, 24, 15), np.float16, 2)
    bias = small((135, 15), np.float16, 3)
    with asc.options(target=NEW):
        c, report = batched_bias.run(a, b, bias)
    assert np.array_equal(c, exact(a, b) + bias[:, None])
    assert not report.warnings


def bias_copy(src=(1, 16), dst=(1, 16), held=asc.half, table=asc.float32, at=(0, 0), pattern=ND):
    return lambda: copy(
        te.CopyL12BT,
        on_chip(Location.BIAS, table, ND, *dst, address=at[1]),
        on_chip(Location.L1, held, pattern, *src, address=at[0]),
    )


def unsized_table():
    pointer = te.make_mem_ptr(asc.LocalTensor(asc.float32, asc.TPosition.C2, 0))
    table = te.make_tensor(pointer, te.make_frame_layout(ND, 5, 1, 256))
    copy(te.CopyL12BT, table, on_chip(Location.L1, asc.half, ND, 5, 1, 256))


def l1(dtype=asc.half, pattern=NZ, sizes=(32, 32)):
    return on_chip(Location.L1, dtype, pattern, *sizes)


def l0a(dtype=asc.half, pattern=NZ, sizes=(32, 32)):
    return on_chip(Location.L0A, dtype, pattern, *sizes)


def tail_in_a_full_size_layout():
    sums, b = (
        on_chip(Location.L0C, asc.float32, NZ, 16, 32),
        on_chip(Location.L0B, asc.half, ZN, 32, 32),
    )
    te.mmad(te.make_mmad().with_(te.MmadParams(10, 32, 32)), sums, l0a(), b)


def floats_without_a_trait():
    te.make_tensor(te.make_mem_ptr(Location.L1, asc.float32), te.make_frame_layout(NZ, 16, 16))


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (bias_copy(held=asc.int8, src=(1, 32)), "type", "int8"),
        (bias_copy(table=asc.int32), "type", "float32"),
        (bias_copy(at=(16, 0)), "alignment", "multiple of 32"),
        (bias_copy(at=(0, 32)), "alignment", "multiple of 64"),
        (bias_copy(src=(1, 15)), "alignment", "multiple of 32 bytes"),
        (bias_copy(dst=(1, 24)), "alignment", "multiple of 64 bytes"),
        (bias_copy(src=(2, 1, 15), dst=(2, 1, 16)), "alignment", "round its columns up"),
        (bias_copy(src=(1, 1040), dst=(1, 1040)), "bounds", "4096"),
        (unsized_table, "bounds", "4096"),
        (bias_copy(src=(3, 1, 16), dst=(2, 1, 16)), "range", "must be equal"),
        (bias_copy(pattern=NZ), "type", "ND to ND"),
        (lambda: copy(te.CopyL12L0B, l0a(), l1()), "type", "must be in L0B"),
        (lambda: copy(te.CopyL12L0A, l0a(pattern=ZN), l1()), "type", "NZ or ZN to NZ"),
        (lambda: copy(te.CopyL12L0A, l0a(asc.bfloat16), l1()), "type", "converts nothing"),
        (lambda: copy(te.CopyL12L0A, l0a(asc.int8), l1(asc.int8, ZN, (32, 16))), "alignment", "32"),
        (lambda: l1().slice((8, 0), (16, 16)), "alignment", "multiple of 16"),
        (lambda: l1().slice((0, 32), (16, 16)), "bounds", "32 columns"),
        (lambda: te.make_copy(te.CopyGM2L1(), te.CopyL0C2GMTrait()), "type", "CopyL0C2GMTrait"),
        (tail_in_a_full_size_layout, "range", "laid out for 32 rows"),
        (lambda: te.Img2ColParams(), "type", "not modelled"),
        (floats_without_a_trait, "type", "pass it asc.float32"),
    ],
)
def test_refusals(body, kind, words):
    finding = refusal(NEW, body)
    assert finding.kind == kind
    assert words in finding.message


def test_2201_has_no_tensor_api():
    assert "dav-2201 has no Tensor API" in refusal(OLD, bias_copy()).message


def test_a_run_time_mistake_is_reported_at_the_users_line():
    @asc.jit
    def kernel(batch: int):
        biases = on_chip(Location.L1, asc.half, ND, batch, 1, 16)
        table = on_chip(Location.BIAS, asc.float32, ND, 2, 1, 16)
        te.copy(te.make_copy(te.CopyL12BT()), table, biases)

    with asc.options(target=NEW), pytest.raises(asc.KernelError) as caught:
        kernel[1](3)
    (finding,) = caught.value.diagnostics
    assert "a batch of 3" in finding.message
    assert finding.locations[0].file == __file__
    assert "te.copy(te.make_copy" in str(finding)
