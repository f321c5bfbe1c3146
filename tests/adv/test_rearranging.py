import numpy as np
import pytest

import ascdsl as asc
from adv_rig import UNTOUCHED, normal, out, run
from ascdsl import adv
from ascdsl.lib import host


def numbered(shape, dtype):
    return (np.arange(np.prod(shape)) % 2039 + 1).astype(dtype).reshape(shape)


def broadcast(y, x, *sizes):
    adv.broadcast(y, x, sizes[:2], sizes[2:])


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_broadcast(target, dtype):
    for shape in (5, 64), (37, 7):
        for own in shape, (1, 1), (1, shape[1]), (shape[0], 1):
            x, y = numbered(own, dtype), out(np.prod(shape) + 1, dtype)
            run(broadcast, y, x, *shape, *own)
            np.testing.assert_array_equal(y, [*np.broadcast_to(x, shape).flat, UNTOUCHED])


def test_broadcast_along_several_axes():
    x, y = normal((3, 1, 5, 1)), out((3, 2, 5, 3))
    run(lambda y, x: adv.broadcast(y, x, (3, 2, 5, 3), (3, 1, 5, 1)), y, x)
    np.testing.assert_array_equal(y, np.broadcast_to(x, y.shape))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_pad_and_unpad(target, dtype):
    def both(widened, overwritten, narrowed, ragged, even, rows):
        tiling = adv.PadTiling(src_height=rows, src_width=29, src_ori_width=29)
        adv.pad(widened, ragged, adv.PadParams(1, 2, -3), tiling)
        tiling = adv.PadTiling(src_height=rows, src_width=32, src_ori_width=29)
        adv.pad(overwritten, even, adv.PadParams(0, 3, -3), tiling)
        tiling = adv.UnPadTiling(src_height=rows, src_width=32)
        adv.unpad(narrowed, even, adv.UnPadParams(0, 3), tiling)

    ragged, even = numbered((9, 29), dtype), numbered((9, 32), dtype)
    widened, overwritten, narrowed = out((3, 9, 32), dtype)
    run(both, widened, overwritten, narrowed, ragged, even, 9)
    np.testing.assert_array_equal(widened, np.pad(ragged, ((0, 0), (1, 2)), constant_values=-3))
    np.testing.assert_array_equal(overwritten, np.where(np.arange(32) < 29, even, -3))
    np.testing.assert_array_equal(narrowed.flat[: 9 * 29], even[:, :29].flat)


@pytest.mark.parametrize("dtype", [np.int16, np.float16, np.int32, np.float32])
def test_arange(target, dtype):
    def progression(y, count):
        adv.arange(y, -5, 3, count)

    for count in 3, 333:
        y = out(count + 1, dtype)
        run(progression, y, count)
        np.testing.assert_array_equal(y, [*range(-5, 3 * count - 5, 3), UNTOUCHED])


@pytest.mark.parametrize("name", ["NDC1HWC0", "FRACTAL_Z_3D"])
def test_trans_data_there_and_back(target, name):
    formats, shape = (asc.DataFormat.NCDHW, asc.DataFormat[name]), (3, 20, 2, 2, 3)
    x = np.zeros((3, 20, 2, 16), np.int16)
    x[..., :6] = np.arange(1, 721).reshape(3, 20, 2, 6)
    whole = np.pad(x[..., :6], ((0, 13), (0, 12), (0, 0), (0, 0))).reshape(1, 16, 2, 16, 2, 2, 3)
    if name == "NDC1HWC0":
        expected = whole[0, :3].transpose(0, 3, 1, 4, 5, 2)
    else:
        expected = whole.transpose(4, 2, 5, 6, 0, 1, 3)

    def body(blocked, again, x):
        adv.trans_data(blocked, x, shape, expected.shape, adv.TransDataConfig(*formats))
        adv.trans_data(again, blocked, expected.shape, shape, adv.TransDataConfig(*formats[::-1]))

    blocked, again = out(expected.shape, np.int16), out(x.shape, np.int16)
    run(body, blocked, again, x)
    assert np.array_equal(blocked, expected)
    assert np.array_equal(again, x)


def in_nz(x):
    """The last two axes, as columns that are 16 elements wide."""
    return x.reshape(*x.shape[:-1], -1, 16).swapaxes(-2, -3)


HEADS = np.arange(2 * 2 * 32 * 32, dtype=np.int16).reshape(2, 2, 32, 32)  # [B, N, S, H / N]
TOKENS = HEADS.swapaxes(1, 2).reshape(2, 32, 64)
MANY_HEADS, CUBOID = HEADS.reshape(1, 16, 16, 16), HEADS.ravel()[:240].reshape(3, 5, 16)
TRANSPOSES = {
    "NZ2ND_0213": (HEADS.shape, in_nz(HEADS), HEADS.swapaxes(1, 2)),
    "NZ2NZ_0213": (MANY_HEADS.shape, in_nz(MANY_HEADS), in_nz(MANY_HEADS.swapaxes(1, 2))),
    "NZ2NZ_012_WITH_N": (HEADS.shape, in_nz(TOKENS), in_nz(HEADS)),
    "NZ2ND_012_WITH_N": (HEADS.shape, in_nz(TOKENS), HEADS),
    "NZ2ND_012_WITHOUT_N": (HEADS.shape, in_nz(HEADS), TOKENS),
    "NZ2NZ_012_WITHOUT_N": (HEADS.shape, in_nz(HEADS), in_nz(TOKENS)),
    "ND2ND_ONLY": (TOKENS[0].shape, TOKENS[0], TOKENS[0].T),
    "ND2ND_021": (CUBOID.shape, CUBOID, CUBOID.transpose(0, 2, 1)),
    "ND2ND_102": (CUBOID.shape, CUBOID, CUBOID.transpose(1, 0, 2)),
    "ND2ND_210": (CUBOID.shape, CUBOID, CUBOID.transpose(2, 1, 0)),
}


@pytest.mark.parametrize("name", TRANSPOSES)
def test_transpose(name):
    (shape, x, expected), kind = TRANSPOSES[name], asc.TransposeType[f"TRANSPOSE_{name}"]
    tiling, y = adv.ConfusionTransposeTiling(), out(expected.shape, np.int16)
    host.get_transpose_tiling_info(shape, 0, 2, kind, tiling)
    run(lambda y, x: adv.transpose(y, x, kind, tiling), y, x.copy())
    assert np.array_equal(y, expected)
