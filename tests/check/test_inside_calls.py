"""The flags, barriers, masks and modes that the vendor's headers put inside a call."""

import numpy as np
import pytest

import ascdsl as asc
from checked_kernels import OPERANDS, assert_one, errors, findings
from cube_rig import NEW, OLD, both_targets, counting, launch, sync, warnings_of
from vector_rig import run

LOADED = "data_copy(ub, x, count=256); MTE2 > V"
STORE = "data_copy_pad_out(y, ub + 2048, block_count=1, block_len=2)"
DRAIN = "fixpipe(z, c, n_size=16, m_size=16, src_stride=16, dst_stride=16)"


@pytest.mark.parametrize("name", ["reduce_sum", "reduce_max", "reduce_min"])
def test_a_reduction_orders_the_store_of_its_result_on_dav_2201_only(name):
    body = f"{LOADED}; {name}(ub + 2048, ub, ub + 4096, count=256); {STORE}"
    assert not errors(body)
    assert [each.kind for each in errors(body, target=NEW)] == ["race"] * (name != "reduce_sum")


def test_a_reduction_that_stays_on_pipe_v_orders_nothing():
    body = f"{LOADED}; reduce_max(ub + 2048, ub, ub + 4096, count=64, cal_index=true); {STORE}"
    assert_one(errors(body), "race", "reduce_max")


@both_targets
def test_fixpipe_begins_with_a_barrier(target):
    body = f"{OPERANDS}; mmad(c, a, b, m=16, n=16, k=16); M > FIX; {DRAIN}; {DRAIN}"
    assert not errors(body, "cube", target=target)


def lanes_left_by(call, target=OLD):
    def body(src, dst, work, marks):
        call(dst, src, work)
        asc.duplicate(marks, 1, asc.MASK_PLACEHOLDER, 1, 1, 8, is_set_mask=False)

    arrays = {name: np.zeros(256, np.float32) for name in ("src", "dst", "work", "marks")}
    return np.flatnonzero(run(body, target, **arrays).marks).tolist()


@pytest.mark.parametrize(
    ("call", "target", "lanes"),
    [
        (lambda *t: asc.reduce_max(*t, 256), OLD, [0]),
        (lambda *t: asc.reduce_max(*t, 256, cal_index=True), OLD, [0, 2, 4, 6]),
        (lambda *t: asc.reduce_max(*t, 70), OLD, [0, 1]),
        (lambda *t: asc.reduce_min(*t, 5), OLD, range(5)),
        (lambda *t: asc.reduce_sum(*t, 256), OLD, range(64)),
        (lambda d, s, w: asc.duplicate(d, 0, 3, 1, 1, 8), OLD, range(3)),
        (lambda d, s, w: asc.duplicate(d, 0, 3, 1, 1, 8), NEW, range(64)),
        (lambda d, s, w: asc.duplicate(d, 0, [5, 0], 1, 1, 8), NEW, [0, 2]),
    ],
)
def test_the_mask_that_a_call_leaves(call, target, lanes):
    assert lanes_left_by(call, target) == list(lanes)


@pytest.mark.parametrize(("target", "warnings"), [(OLD, 0), (NEW, 1)])
def test_a_count_form_ends_counter_mode_on_dav_2201_only(target, warnings):
    found = findings("set_mask_count(); duplicate(ub, scalar=1, count=8)", target=target)
    assert ["counter mode" in each.message for each in found] == [True] * warnings


def test_select_overwrites_the_compare_mask_on_dav_2201():
    def body(a, bits, out):
        asc.compare(a, a, asc.CMPMODE.EQ, 64, asc.BinaryRepeatParams())
        asc.select(a, bits, a, a, asc.SELMODE.VSEL_CMPMASK_SPR, 64)
        asc.get_cmp_mask(out)
        asc.duplicate(out.reinterpret_cast(asc.uint16), 0, [0xF0, 0], 1, 1, 8)

    bits = np.arange(32, dtype=np.uint8)
    done = run(body, a=np.ones(64, np.float32), bits=bits, out=np.zeros(32, np.uint8))
    assert done.out[:8].tolist() == list(range(8))


def test_init_soc_state_ends_the_loop_mode_and_sets_the_scale_on_dav_3510():
    def body(x, y):
        asc.set_loop_mode_para(asc.LoopModeParams(2, 1, 32, 0, 0, 0), asc.DataCopyMVType.OUT_TO_UB)
        asc.set_deq_scale(4.0)
        asc.init_soc_state()
        wide = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 16)
        narrow = asc.LocalTensor(asc.half, asc.TPosition.VECOUT, 64, 16)
        asc.data_copy(wide, x, 16)
        sync()
        asc.cast(narrow, wide, asc.RoundMode.CAST_RINT, 16)
        sync()
        asc.data_copy(y, narrow, 16)

    y = np.zeros(16, np.float16)
    assert not warnings_of(launch(NEW, body, counting(16, np.int32), y))
    assert np.array_equal(y, counting(16))


@asc.jit
def store(y: asc.GlobalAddress, FIRST: asc.ConstExpr):
    FIRST()
    y_gm, tile = asc.GlobalTensor(), asc.LocalTensor(asc.float32, asc.TPosition.VECOUT, 0, 8)
    y_gm.set_global_buffer(y)
    asc.duplicate(tile, 1, 8)
    sync()
    asc.data_copy(y_gm, tile, 8)
    asc.data_copy(y_gm[8:], tile, 8)


@pytest.mark.parametrize(
    ("target", "first", "words"),
    [
        (OLD, lambda: None, ["data_copy relies on the atomic mode"]),
        (OLD, asc.set_atomic_none, []),
        (NEW, asc.set_atomic_none, ["data_copy relies on the loop mode"]),
        (NEW, asc.init_soc_state, []),
    ],
)
def test_a_store_relies_on_modes_that_it_did_not_set(target, first, words):
    with asc.options(target=target):
        for _ in range(2):
            found = store[1](np.zeros(16, np.float32), first).warnings
            assert [each.message[: len(words[0])] for each in found] == words


@pytest.mark.parametrize(
    ("line", "kind", "words"),
    [
        ("set_hf32_mode(enable=true)", "cube", "HF32 on"),
        ("set_atomic_add(half)", "vector", "atomic stores on"),
        ("set_vector_mask(half, length=3)", "vector", "reset_mask()"),
    ],
)
def test_a_mode_that_is_left_changed(line, kind, words):
    assert_one(findings(line, kind), "uninitialized", "exits with", words)
