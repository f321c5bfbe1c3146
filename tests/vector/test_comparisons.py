"""Comparing and selecting, against numpy."""

import operator

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CMPMODE, SelMode
from vector_rig import TARGETS, addresses, assert_same, refused, run, sample

DENSE = asc.BinaryRepeatParams()


def bits(packed):
    return np.unpackbits(packed.view(np.uint8), bitorder="little").astype(bool)


@pytest.mark.parametrize("dtype", ["half", "float32"])
def test_each_relation_sets_one_bit_per_element(dtype):
    x, y = np.round(sample(dtype, 256, 1)), np.round(sample(dtype, 256, 2))
    x[5] = np.nan

    def body(x, y, out):
        for mode in CMPMODE:
            asc.compare(out[mode * 64 :], x, y, mode, 256)
            asc.compare_scalar(out[mode * 64 + 32 :], x, 1, mode, 256)

    out = run(body, "dav-3510", x=x, y=y, out=np.zeros((6, 2, 32), np.uint8)).out
    for mode in CMPMODE:
        relation = getattr(operator, mode.name.lower())
        assert (bits(out[mode]) == np.concatenate([relation(x, y), relation(x, 1)])).all()


@pytest.mark.parametrize(("target", "lanes"), [("dav-2201", 64), ("dav-3510", 10)])
def test_only_dav_3510_obeys_the_mask_of_a_comparison(target, lanes):
    x, params = sample("float32", 512), asc.UnaryRepeatParams(1, 2, 8, 17)
    done = run(
        lambda x, out: asc.compare_scalar(out, x, 0, CMPMODE.GT, 10, 3, params),
        target,
        x=x,
        out=np.full(24, 255, np.uint8),
    )
    expected = x[addresses(x.dtype, range(64), 3, 2, 17)].reshape(3, 64) > 0
    assert (bits(done.out) == (expected & (np.arange(64) < lanes)).ravel()).all()


def test_a_count_is_cut_to_whole_repeats_with_a_warning():
    arrays = {"x": np.zeros(128, np.float32), "out": np.zeros(16, np.uint8)}
    done = run(lambda x, out: asc.compare(out, x, x, CMPMODE.EQ, 100), **arrays)
    assert bits(done.out).sum() == 64
    assert [(each.kind, "round it up to 128" in each.message) for each in done.warnings] == [
        ("truncated", True)
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_select_in_each_mode_and_form(target):
    x, y, old = (sample("float32", 512, seed) for seed in range(3))
    chooser, params = sample("uint16", 16), asc.BinaryRepeatParams(2, 1, 1, 16, 8, 0)

    def body(x, y, chooser, tensors, scalar, reused, strided):
        asc.select(tensors, chooser, x, y, SelMode.VSEL_TENSOR_TENSOR_MODE, 250)
        asc.select(scalar, chooser, x, -1.5, SelMode.VSEL_TENSOR_SCALAR_MODE, count=250)
        asc.select(reused, chooser, x, y, SelMode.VSEL_CMPMASK_SPR, 250)
        asc.select(strided, chooser, x, y, SelMode.VSEL_TENSOR_TENSOR_MODE, 20, 3, params)

    outputs = dict.fromkeys(["tensors", "scalar", "reused", "strided"], old)
    done, chosen = run(body, target, x=x, y=y, chooser=chooser, **outputs), bits(chooser)
    for found, where, other in [
        (done.tensors, chosen, y[:256]),
        (done.scalar, chosen, -1.5),
        (done.reused, np.tile(chosen[:64], 4), y[:256]),
    ]:
        assert_same(found, np.concatenate([np.where(where, x[:256], other)[:250], old[250:]]))
    dense = addresses(x.dtype, range(20), 3)
    old[addresses(x.dtype, range(20), 3, 2, 16)] = np.where(
        chosen[dense], x[dense], np.tile(y[:20], 3)
    )
    assert_same(done.strided, old)


def test_the_compare_mask_is_stored_loaded_and_selected_by():
    x, y = sample("half", 128, 1), sample("half", 128, 2)

    def body(x, y, saved, low):
        asc.compare(x, y, CMPMODE.LT, 128, DENSE)
        asc.get_cmp_mask(saved)
        asc.compare(x, y, CMPMODE.GT, [2**64 - 1] * 2, DENSE)
        asc.set_cmp_mask(saved)
        asc.select(low, x, y, 1, DENSE, SelMode.VSEL_CMPMASK_SPR)

    done = run(body, x=x, y=y, saved=np.zeros(16, np.uint8), low=np.zeros_like(x))
    assert (bits(done.saved) == (x < y)).all()
    assert_same(done.low, np.minimum(x, y))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x, n, b: asc.compare_scalar(b, n, 0, CMPMODE.LT, 64), "EQ only"),
        (lambda x, n, b: asc.compare(n, x, x, CMPMODE.LT, 64), "must hold uint8"),
        (lambda x, n, b: asc.select(x, b, x, 0, SelMode.VSEL_TENSOR_TENSOR_MODE, 8), "SCALAR_MODE"),
    ],
)
def test_a_wrong_combination_is_refused(call, words):
    with refused("type", words):
        run(call, x=np.zeros(64, np.float32), n=np.zeros(64, np.int32), b=np.zeros(32, np.uint8))
