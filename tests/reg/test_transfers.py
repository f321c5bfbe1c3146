"""Every load and store of a register, against numpy."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CMPMODE, reg
from ascdsl.reg import (
    LoadDist,
    StoreDist,
)
from register_rig import ON, at_front, every_other, in_function, loaded
from vector_rig import assert_same, refused, sample

X, OLD = sample("uint16", 1024, 1), sample("uint16", 1024, 2)


def dist_load(name):
    return lambda d, x, mask: reg.load_align(d, x[16:], dist=LoadDist[f"DIST_{name}"])


def gather_squares(d, x, mask):
    index = reg.RegTensor(asc.int16)
    reg.arange(index, 0)
    reg.mul(index, index, index, mask)
    reg.gather(d, x, index, mask)


def load_as_mask(d, x, mask):
    reg.load_align(mask, x)
    reg.duplicate(d, 1, mask)


LOADS = {
    "broadcast": (
        lambda d, x, m: reg.load_align(d, x[3:], dist=LoadDist.DIST_BRC_B16),
        np.full(128, X[3]),
    ),
    "upsample": (dist_load("US_B16"), X[16:80].repeat(2)),
    "downsample": (dist_load("DS_B16"), X[16:272:2]),
    "unpack": (dist_load("UNPACK_B16"), every_other(X[16:80], 0)),
    "unpack4": (
        dist_load("UNPACK4_B8"),
        every_other(X[16:48].view(np.uint8), 0, 4).view(np.uint16),
    ),
    "block": (dist_load("BLK"), np.tile(X[16:32], 8)),
    "element to block": (dist_load("E2B_B16"), X[16:24].repeat(16)),
    "pair": (
        lambda d, x, m: reg.load_align(reg.RegTensor(d.dtype), d, x, dist=LoadDist.DIST_DINTLV_B16),
        X[1:256:2],
    ),
    "blocks": (
        lambda d, x, m: reg.load_align(d, x, 3, m),
        at_front(np.r_[X[:16], X[48:64]], X[:128]),
    ),
    "unaligned": (lambda d, x, m: reg.load(d, x[5:]), X[5:133]),
    "gather": (gather_squares, at_front(X[np.arange(ON) ** 2], X[:128])),
    "mask": (load_as_mask, np.unpackbits(X[:16].view(np.uint8), bitorder="little")[::2]),
}


@pytest.mark.parametrize("name", LOADS)
def test_a_load(name):
    call, expected = LOADS[name]

    def body(out, x):
        register = reg.RegTensor(asc.uint16)
        call(register, x, reg.update_mask(ON, asc.uint16)[0])
        reg.store_align(out, register, reg.create_mask(asc.uint16))

    assert_same(in_function(body, out=OLD[:128], x=X).out, expected)


def dist_store(name):
    return lambda y, x, mask: reg.store_align(y[16:], x, mask, dist=StoreDist[f"DIST_{name}"])


def scatter_threes(y, x, mask):
    index = reg.RegTensor(asc.int16)
    reg.arange(index, 0)
    reg.muls(index, index, 3, mask)
    reg.scatter(y, x, index, mask)


def store_the_large(y, x, mask):
    reg.compares(mask, x, 30000, mask, CMPMODE.GT)
    reg.store_align(y[992:], x, mask)


BLOCKS = reg.DataCopyMode.DATA_BLOCK_COPY
LARGE = np.flatnonzero(X[:ON] > 30000)
STORES = {
    "masked": (dist_store("NORM"), range(16, 16 + ON), X[:ON]),
    "first": (
        lambda y, x, m: reg.store_align(y[3:], x, m, dist=StoreDist.DIST_FIRST_ELEMENT_B16),
        [3],
        X[0],
    ),
    "pack": (dist_store("PACK_B32"), range(16, 27), X[:ON:2]),
    "pair": (
        lambda y, x, m: reg.store_align(y, x, x, m, dist=StoreDist.DIST_INTLV_B16),
        range(256),
        X[:128].repeat(2),
    ),
    "blocks": (
        lambda y, x, m: reg.store_align(y, x, 5, m, data_mode=BLOCKS),
        np.r_[:16, 80:85],
        X[:ON],
    ),
    "blocks at an offset": (
        lambda y, x, m: reg.store_align(y, x, 5, 2, m, post_mode=reg.PostLiteral.POST_MODE_NORMAL),
        np.r_[32:48, 112:117],
        X[:ON],
    ),
    "unaligned": (lambda y, x, m: reg.store(y[3:], x, 9), range(3, 12), X[:9]),
    "scatter": (scatter_threes, range(0, 3 * ON, 3), X[:ON]),
    "mask": (lambda y, x, m: reg.store_align(y, m), range(16), [0x5555, 0x5555, 0x0155] + [0] * 13),
    "under a comparison": (store_the_large, 992 + LARGE, X[LARGE]),
}


@pytest.mark.parametrize("name", STORES)
def test_a_store_writes_these_places_only(name):
    call, places, values = STORES[name]
    expected = OLD.copy()
    expected[places] = values
    done = in_function(lambda y, x: call(y, loaded(x), reg.update_mask(ON, x.dtype)[0]), y=OLD, x=X)
    assert_same(done.y, expected)


def test_masks_are_resampled_as_they_move():
    def body(x, out):
        mask = reg.MaskReg()
        for row, dist in enumerate((reg.MaskDist.DIST_US, reg.MaskDist.DIST_DS)):
            reg.load_align(mask, x, dist=dist)
            reg.store_align(out[32 * row :], mask)
        reg.load_align(mask, x)
        reg.store_align(out[64:], mask, dist=reg.MaskDist.DIST_PACK)
        reg.store(out[88:].reinterpret_cast(asc.float32), mask)

    x = sample("uint8", 64)
    found, bits = (
        np.unpackbits(each, bitorder="little")
        for each in (in_function(body, x=x, out=np.zeros(96, np.uint8)).out, x)
    )
    assert_same(found, np.r_[bits[:128].repeat(2), bits[::2], bits[:256:2], [0] * 64, bits[:256:4]])


@pytest.mark.parametrize(("dtype", "lane"), [("int8", "int16"), ("uint64", "uint64")])
def test_gather_and_scatter_of_bytes_and_of_long_integers(dtype, lane):
    x = sample(dtype, 256)
    index = np.random.default_rng(0).permutation(256)[: 256 // np.dtype(lane).itemsize].astype(lane)

    def body(x, index, taken, put):
        places, held, mask = loaded(index), reg.RegTensor(index.dtype), reg.create_mask(index.dtype)
        reg.gather(held, x, places, mask)
        reg.store_align(taken, held, mask)
        reg.scatter(put, held.reinterpret_cast(x.dtype), places, mask)

    done = in_function(body, x=x, index=index, taken=0 * index, put=0 * x)
    assert_same(done.taken, x[index].view(f"u{x.itemsize}").astype(lane))
    assert_same(done.put, np.where(np.isin(np.arange(256), index), x, 0))


def test_gather_b_takes_whole_blocks_inside_its_tensor():
    def body(x, index, out):
        held = reg.RegTensor(x.dtype)
        reg.gather_b(held, x, loaded(index), reg.update_mask(3, asc.uint32)[0])
        reg.store_align(out, held, reg.create_mask(x.dtype))

    def gathered(*starts):
        return in_function(body, x=X, index=np.resize(np.uint32(starts), 64), out=OLD[:128]).out

    assert_same(gathered(64, 0, 2016, 9999), at_front(X[np.r_[32:48, :16, 1008:1024]], OLD[:128]))
    with refused("alignment", "an index is 48 bytes"):
        gathered(48)
    with refused("bounds", "an index is 2048, but only 2048 bytes"):
        gathered(2048)


def test_the_second_mask_of_an_interleave_limits_what_a_store_reaches():
    def body(out):
        (low, _), high, ones = (
            reg.update_mask(36, asc.int32),
            reg.MaskReg(),
            reg.RegTensor(out.dtype),
        )
        reg.interleave(low, high, low, low, asc.int32)
        reg.duplicate(ones, 1)
        reg.store_align(out, ones, high)

    assert in_function(body, out=np.zeros(8, np.int32)).out.all()
