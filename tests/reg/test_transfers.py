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
from vector_rig import assert_same, sample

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
