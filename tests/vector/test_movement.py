"""Filling, copying, gathering and rearranging, against numpy."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TransposeType
from vector_rig import TARGETS, addresses, assert_same, refused, run, sample

X, OLD = sample("uint16", 1024, 1), sample("uint16", 1024, 2)
ORDER = np.random.default_rng(0).permutation(1024).astype(np.uint32)


def changed(places, values, old=OLD):
    expected = old.copy()
    expected[places] = values
    return expected


def strided(lanes, repeats, *strides):
    return addresses(np.uint16, range(lanes), repeats, *strides)


def counter_copy(y, x, at):
    asc.set_mask_count()
    asc.copy(y, x, 150, 2, asc.CopyRepeatParams(1, 2, 11, 20))
    asc.set_mask_norm()


# A call on y, x and the byte offsets of ORDER; the places of y that it writes; their values.
CASES = {
    "duplicate": (lambda y, x, at: asc.duplicate(y, 7, 21), range(21), 7),
    "duplicate wraps": (lambda y, x, at: asc.duplicate(y, -1, 21), range(21), 65535),
    "duplicate masked": (
        lambda y, x, at: asc.duplicate(y, 7, 40, 2, 3, 1),
        strided(40, 2, 3, 1),
        7,
    ),
    "index": (
        lambda y, x, at: asc.create_vec_index(y.reinterpret_cast(asc.int16), 5, 300),
        range(300),
        range(5, 305),
    ),
    "index masked": (
        lambda y, x, at: asc.create_vec_index(y.reinterpret_cast(asc.int16), 0, 20, 2, 2, 9),
        strided(20, 2, 2, 9),
        strided(20, 2),
    ),
    "copy": (
        lambda y, x, at: asc.copy(y, x, 100, 3, asc.CopyRepeatParams(2, 0, 16, 1)),
        strided(100, 3, 2, 16),
        X[strided(100, 3, 0, 1)],
    ),
    "copy counts each repeat": (counter_copy, strided(150, 2, 1, 11), X[strided(150, 2, 2, 20)]),
    "brcb": (
        lambda y, x, at: asc.brcb(y, x, 2, asc.BrcbRepeatParams(2, 17)),
        strided(128, 2, 2, 17),
        X[:16].repeat(16),
    ),
    "gather": (lambda y, x, at: asc.gather(y, x, at, 0, 300), range(300), X[ORDER[:300]]),
    "gather masked": (
        lambda y, x, at: asc.gather(y, x, at, 0, 20, 3, 9),
        strided(20, 3, 1, 9),
        X[ORDER[strided(20, 3)]],
    ),
    "transpose": (
        lambda y, x, at: asc.transpose(y, x),
        range(256),
        X[:256].reshape(16, 16).T.ravel(),
    ),
    "transpose in place": (
        lambda y, x, at: asc.transpose(y, y),
        range(256),
        OLD[:256].reshape(16, 16).T.ravel(),
    ),
}
NEWER_CASES = {
    "copy with a count": (lambda y, x, at: asc.copy(y, x, 21), range(21), X[:21]),
    "scatter": (lambda y, x, at: asc.scatter(y, x, at, 0, 300), ORDER[:300], X[:300]),
    "scatter masked": (
        lambda y, x, at: asc.scatter(y, x, at, 0, 20, 3, 9),
        ORDER[strided(20, 3)],
        X[strided(20, 3, 1, 9)],
    ),
    "interleave": (
        lambda y, x, at: asc.interleave(y, y[48:], x, x[48:], 48),
        range(96),
        X[:96].reshape(2, 48).T.ravel(),
    ),
    "de_interleave": (
        lambda y, x, at: asc.de_interleave(y, y[48:], x, x[48:], 48),
        range(96),
        X[:96].reshape(48, 2).T.ravel(),
    ),
}


@pytest.mark.parametrize("name", CASES | NEWER_CASES)
def test_a_call_writes_these_places_only(name):
    call, places, values = (CASES | NEWER_CASES)[name]
    done = run(call, TARGETS[name in NEWER_CASES], y=OLD, x=X, at=ORDER * 2)
    assert_same(done.y, changed(places, values))


def test_gatherb_takes_whole_blocks():
    blocks = ORDER[:16] % 64
    params = asc.GatherRepeatParams(2, 17)
    done = run(lambda y, x, at: asc.gatherb(y, x, at, 2, params), y=OLD, x=X, at=blocks * 32)
    assert_same(done.y, changed(strided(128, 2, 2, 17), X.reshape(64, 16)[blocks].ravel()))


@pytest.mark.parametrize(
    ("kind", "call", "offset", "words"),
    [
        ("bounds", lambda y, x, at: asc.gather(y, x, at, 2, 8), 2046, "only 2046 bytes of x"),
        ("alignment", lambda y, x, at: asc.gather(y, x, at, 0, 8), 3, "multiply an index by 2"),
        ("alignment", lambda y, x, at: asc.gather(y, x, at, 1, 8), 0, "src_base is 1"),
        ("race", lambda y, x, at: asc.gather(x, x, at, 0, 8), 0, "in place"),
        ("race", lambda y, x, at: asc.scatter(y, x, at, 0, 8), 4, "two lanes have the offset 4"),
    ],
)
def test_a_wrong_offset_is_refused(kind, call, offset, words):
    with refused(kind, words):
        run(call, "dav-3510", y=OLD, x=X, at=np.full(8, offset, np.uint32))


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [
        (1, "10"),
        (2, "01"),
        (3, "1000"),
        (4, "0100"),
        (5, "0010"),
        (6, "0001"),
        (7, "1"),
        (None, "1001"),
    ],
)
def test_gather_mask_packs_and_counts(pattern, kept):
    def body(y, x, bits, counts):
        params = asc.GatherMaskParams(1, 2, 9, 0)
        counts.set_value(0, asc.gather_mask(y, x, pattern or bits, False, 0, params))
        counts.set_value(1, asc.gather_mask(y[512:], x, pattern or bits, True, 150, params))

    done = run(body, y=OLD, x=X, bits=np.full(16, 0x9999, np.uint16), counts=np.zeros(2, np.int32))
    expected = OLD
    for start, lanes, count in zip((0, 512), (128, 150), done.counts, strict=True):
        chosen = [lane for lane in range(lanes) if kept[lane % len(kept)] == "1"]
        assert count == 2 * len(chosen)
        expected = changed(
            range(start, start + count), X[addresses(X.dtype, chosen, 2, 1, 9)], expected
        )
    assert_same(done.y, expected)


@pytest.mark.parametrize(
    ("kind", "shape", "axes"),
    [
        (TransposeType.TRANSPOSE_NCHW2NHWC, (2, 3, 4, 8), (0, 2, 3, 1)),
        (TransposeType.TRANSPOSE_NHWC2NCHW, (2, 4, 8, 3), (0, 3, 1, 2)),
    ],
)
def test_the_extended_transpose_moves_the_channels(kind, shape, axes):
    def body(y, x, tmp):
        asc.transpose(y, x, tmp, asc.TransposeParamsExt(2, 3, 4, 8, kind))

    expected = changed(range(192), X[:192].reshape(shape).transpose(axes).ravel())
    assert_same(run(body, y=OLD, x=X, scratch=3584).y, expected)
    with refused("bounds", "shared_tmp_buffer"):
        run(body, y=OLD, x=X, scratch=2048)


@pytest.mark.parametrize("dtype", ["half", "float32"])
@pytest.mark.parametrize("given", ["tensors", "addresses", "a tensor of addresses"])
def test_trans_data_to_5hd_transposes_sixteen_rows(dtype, given):
    x = sample(dtype, 16 * 48).reshape(16, 48)
    block = 32 // x.itemsize

    def body(y, x, table):
        lists = [y[i * block :] for i in range(16)], [x[i * 48 :] for i in range(16)]
        if given != "tensors":
            lists = [[tensor.get_phy_addr() for tensor in each] for each in lists]
        if given == "a tensor of addresses":
            for place, address in enumerate(lists[0] + lists[1]):
                table.set_value(place, address)
            lists = table, table[16:]
        params = asc.TransDataTo5HDParams(False, False, 48 // block, 16, 1)
        asc.trans_data_to_5hd(*lists, params, dtype=x.dtype)

    assert_same(run(body, y=np.zeros_like(x.T), x=x, table=np.zeros(32, np.uint64)).y, x.T)


def test_trans_data_to_5hd_moves_half_blocks_of_bytes():
    x, old = sample("int8", 512, 1).reshape(16, 32), sample("int8", 512, 2).reshape(16, 32)

    def body(y, x):
        lists = ([tensor[i * 32 :] for i in range(16)] for tensor in (y, x))
        asc.trans_data_to_5hd(*lists, asc.TransDataTo5HDParams(src_high_half=True))

    assert_same(run(body, y=old, x=x).y, np.hstack([x[:, 16:].T, old[:, 16:]]))


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation_sums_weighted_blocks(per_block):
    x, weights, blocks = sample("half", 512, 1), sample("half", 32, 2), ORDER[:32] % 32

    def body(y, x, at, weights, tmp):
        asc.bilinear_interpolation(y, x, at, weights, 128, 2, per_block, 1, 144, 2, tmp)

    done = run(
        body, y=np.zeros((2, 144), x.dtype), x=x, at=blocks * 32, weights=weights, scratch=32
    )
    scale = weights if per_block else weights[:4].repeat(8)
    terms = (x.reshape(32, 16)[blocks] * scale[:, None]).reshape(2, 2, 128)
    assert_same(done.y, np.pad(terms[:, 0] + terms[:, 1], ((0, 0), (0, 16))))


def test_the_count_of_gather_mask_needs_no_flag():
    @asc.jit(auto_sync=False)
    def kernel(count: asc.GlobalAddress):
        asc.init_soc_state()
        x, y = (asc.LocalTensor(asc.half, asc.TPosition.VECCALC, at, 128) for at in (0, 256))
        asc.duplicate(x, 1, 128)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        gm = asc.GlobalTensor()
        gm.set_global_buffer(count)
        gm.set_value(0, asc.gather_mask(y, x, 3, False, 0, asc.GatherMaskParams()))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    count = np.zeros(1, np.int32)
    kernel[1](count)
    assert count[0] == 32
