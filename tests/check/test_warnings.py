"""Warnings, and the patterns of the vendor's samples that a stricter checker would refuse."""

import numpy as np
import pytest

import ascdsl as asc
from checked_kernels import OPERANDS, assert_one, errors, findings

LOAD = "data_copy(ub, x, count=128)"
WORK = "adds(ub + 512, ub, scalar=1, count=128)"
STORE = "data_copy(y, ub + 512, count=128)"
SLOT = "ub + i % 2 * 256"
ALL = "pipe_barrier(PIPE_ALL)"


def accumulate(size, between="", flags=(0, 0)):
    mmad = f"mmad(c, a, b, m={size[0]}, n={size[1]}, k=16, cmatrix_init_val={{}}, unit_flag={{}})"
    return f"{mmad.format('true', flags[0])}; {between}; {mmad.format('false', flags[1])}"


@pytest.mark.parametrize(
    ("size", "between", "warnings"),
    [
        ((30, 40), "", 1),
        ((48, 48), "", 1),
        ((32, 80), "", 0),
        ((30, 40), "pipe_barrier(PIPE_M)", 0),
    ],
)
def test_small_accumulating_mmads(size, between, warnings):
    found = findings(f"{OPERANDS}; {accumulate(size, between)}", "cube")
    assert [each.warning and "PIPE_M" in each.message for each in found] == [True] * warnings


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (f"{LOAD}; MTE2 > V; {WORK}; V > MTE3; {STORE}; MTE3 > MTE2", "MTE3_MTE2 flag pair"),
        (f"{LOAD}; MTE2 > V; MTE2 > V; {WORK}", "MTE2_V flag pair"),
        (f"{LOAD}; S > V; MTE2 > V; {WORK}", "S_V flag pair"),
        (f"{LOAD}; MTE2 > V; duplicate(ub + 512, scalar=1, count=16)", "MTE2_V flag pair"),
        (f"{LOAD}; pipe_barrier(PIPE_MTE2); data_copy(ub + 256, x, count=16)", "barrier on MTE2"),
        (f"{LOAD}; {ALL}; duplicate(ub + 512, scalar=1, count=16)", "barrier on all"),
        ("for i in range(8) {; data_copy(ub + i * 32, x, count=16); MTE2 > MTE3; }", "MTE2_MTE3"),
    ],
)
def test_sync_that_orders_nothing(body, words):
    found = findings(body)
    assert_one(found, "flag", words, "is unnecessary")
    assert found[0].warning


@pytest.mark.parametrize("trips", [0, 1, 2, 7])
@pytest.mark.parametrize(
    "body",
    [
        f"LOOP {LOAD}; {ALL}; {WORK}; {ALL}; {STORE}; {ALL}; }}; {ALL}",
        f"LOOP {LOAD}; MTE2 > V; {WORK}; V > MTE3; {STORE}; MTE3 > MTE2; }}",
        f"set V_MTE2 0; set V_MTE2 1; LOOP wait V_MTE2 i % 2; {LOAD.replace('ub', SLOT)}; MTE2 > V;"
        f"{WORK.replace('ub,', SLOT + ',')}; set V_MTE2 i % 2; }}; wait V_MTE2 0; wait V_MTE2 1",
        f"{LOAD}; MTE2 > V; LOOP {WORK}; }}",
        f"LOOP {LOAD}; MTE2 > S; v = get_value(ub); S > V;"
        f"duplicate(ub + 512, scalar=v, count=8); }}",
        f"{LOAD}; MTE2 > V; V > MTE3; data_copy(y, ub, count=128)",
        f"{LOAD}; MTE2 > V; {WORK}; pipe_barrier(PIPE_V); add(ub, ub, ub + 512, count=128)",
    ],
)
def test_idioms_draw_no_warning_at_any_trip_count(body, trips):
    assert not findings(body.replace("LOOP", f"for i in range({trips}) {{;"))


@pytest.mark.parametrize(("end", "warnings"), [(184 * 1024, 0), (184 * 1024 + 32, 1)])
def test_the_reserved_top_of_ub(end, warnings):
    found = findings(
        f"tensor t: half in UB at {end - 64} size 64; duplicate(t, scalar=1, count=32)"
    )
    assert [each.warning and "toolkit" in each.message for each in found] == [True] * warnings


@pytest.mark.parametrize(("kind", "warnings"), [("cube", 0), ("mix_1_2", 1)])
def test_only_a_mixed_kernel_loses_the_top_of_l1(kind, warnings):
    body = "tensor t: half in L1 at 523776 size 512; data_copy(t, x, count=256)"
    assert len(findings(body, kind)) == warnings


def test_a_k_loop_with_unit_flags_run_time_ids_and_round_trips():
    body = """
    for n in range(2) {; set MTE1_MTE2 n; set M_MTE1 n; }
    for i in range(12) {
        s = i % 2; k = i % 4
        wait MTE1_MTE2 s; data_copy(l1 + s * 2048, x, count=1024); set MTE2_MTE1 s
        wait MTE2_MTE1 s; wait M_MTE1 s
        load_data_2d(a + s * 2048, l1 + s * 2048, repeat_times=4, src_stride=1)
        load_data_2d(b + s * 2048, l1 + s * 2048, repeat_times=4, src_stride=1)
        set MTE1_MTE2 s; set MTE1_M s; wait MTE1_M s
        mmad(c, a + s * 2048, b + s * 2048, m=64, n=64, k=16, cmatrix_init_val=k == 0, unit_flag=2 + k // 3)
        set M_MTE1 s
        if k == 3 {
            fixpipe(z + i // 4 * 16384, c, n_size=64, m_size=64, src_stride=64, dst_stride=64, unit_flag=3)
        }
    }
    for n in range(2) {; wait MTE1_MTE2 n; wait M_MTE1 n; }
    """  # noqa: E501
    assert not findings(body, "cube")


def test_forty_columns_of_a_padded_product_handed_over_with_a_default_wait():
    load = (
        "data_copy_nd2nz(l1 + {}, x, n_value={}, d_value=70, src_d_value=70, dst_nz_c0_stride={})"
    )
    body = f"""if is_aic {{
        {load.format(0, 30, 32)}; {load.format(8192, 40, 48)}; MTE2 > MTE1
        load_data_2d(a, l1, repeat_times=5, src_stride=2)
        load_data_2d(a + 2560, l1 + 512, repeat_times=5, src_stride=2)
        load_data_2d(b, l1 + 8192, repeat_times=15, src_stride=1)
        MTE1 > M; mmad(c, a, b, m=30, n=40, k=70); M > FIX
        fixpipe(z, c, n_size=40, m_size=30, src_stride=32, dst_stride=40)
        cross_core_set_flag(mode=2, on=PIPE_FIX, flag_id=0)
    }} else {{
        cross_core_wait_flag(flag_id=0); data_copy(ub, z as half, count=2400)
    }}"""
    assert not findings(body, "mix_1_2")


def test_a_barrier_among_the_cores_of_a_vector_kernel():
    barrier = (
        "cross_core_set_flag(mode=0, on=PIPE_MTE3, flag_id=14); cross_core_wait_flag(flag_id=14)"
    )
    store = "data_copy(y + block_idx * 32, ub, count=16)"
    load = f"data_copy(ub, y, count=128); {ALL}"
    body = f"for i in range(20) {{; {load}; {barrier}; {store}; {barrier}; }}"
    assert not errors(body, blocks=8)


def test_a_barrier_after_a_high_level_call_is_not_needless():
    @asc.jit(auto_sync=False)
    def kernel(y: asc.GlobalAddress):
        asc.init_soc_state()
        a, b = (asc.LocalTensor(y.dtype, asc.TPosition.VECIN, at, 64) for at in (0, 256))
        asc.duplicate(a, 0, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.adv.sigmoid(b, a, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.muls(b, b, 2, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(asc.GlobalTensor(y), b, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    assert not kernel[1](np.zeros(64, np.float32)).warnings
