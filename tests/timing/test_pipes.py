"""The cube, the on-chip paths, the scalar unit and the orderings between them."""

import numpy as np
import pytest

import ascdsl as asc
from timing_snippets import busy, round_chip, timed, total

MMAD = "mmad(l0c, l0a, l0b, m=128, n=128, k=64)"  # 256 cycles, and 60 to start
LOAD_A = "load_data_2d(l0a, l1, repeat_times=32, src_stride=1)"  # 64 cycles, and 40 to start
LOAD_B = "load_data_2d(l0b, l1, repeat_times=32, src_stride=1)"
FIXPIPE = (
    "fixpipe(gm, l0c, n_size=128, m_size=128, src_stride=128, dst_stride=128, quant_pre=F322F16"
)


def hand_over(event):
    return f"set_flag({event}, event_id=0); wait_flag({event}, event_id=0)"


@pytest.mark.parametrize(
    ("base", "setup", "dtype", "cycles"),
    [
        ("dav-2201", "", "half", 2 * 3 * 4),
        ("dav-2201", "", "float32", 2 * 3 * 16),
        ("dav-3510", "", "float32", 2 * 3 * 64),
        ("dav-3510", "set_hf32_mode(enable=true)", "float32", 2 * 3 * 8),
    ],
)
def test_mmad_rounds_up_to_blocks(base, setup, dtype, cycles):
    body = f"{setup}; mmad(l0c, l0a as {dtype}, l0b as {dtype}, m=17, n=48, k=64)"
    profile = timed(body, kind="cube", base=base)
    assert busy(profile, "M") == cycles + 60
    assert profile.cores[0]["macs"] == 17 * 48 * 64


def test_only_an_idle_cube_pays_its_start():
    assert timed(f"{MMAD}; {MMAD}", kind="cube").cycles == 2 * 256 + 60
    assert timed(f"{MMAD}; pipe_barrier(PIPE_M); {MMAD}", kind="cube").cycles == 2 * (256 + 60)


@pytest.mark.parametrize(("base", "cycles"), [("dav-2201", 64 + 128), ("dav-3510", 64 + 64)])
def test_l0_loads_run_at_their_paths_rates(base, cycles):
    assert timed(f"{LOAD_A}; {LOAD_B}", kind="cube", base=base).cycles == cycles + 40


def test_a_copy_into_l1_slows_reads_of_it():
    body = f"data_copy(l1 + 65536, gm, count=16384); {LOAD_A}"
    assert busy(timed(body, {"scalar.issue_cycles": 1}, kind="cube"), "MTE1") == 64 * 1.25 + 40


def test_reads_of_l1_slow_the_copies_into_it():
    copy = "data_copy(l1 + 65536, gm, count=16384); pipe_barrier(PIPE_MTE2)"
    profile = timed(f"{copy}; {LOAD_A}; {copy}", {"scalar.issue_cycles": 1}, kind="cube")
    assert busy(profile, "MTE2") == (128 + 300) + (128 + 100) + 64 * 0.5


def test_pipes_overlap_unless_a_flag_orders_them():
    assert timed(f"{LOAD_A}; {MMAD}", kind="cube").cycles == 316
    profile = timed(f"{LOAD_A}; {hand_over('MTE1_M')}; {MMAD}", kind="cube")
    assert profile.cycles == 104 + 10 + 316
    assert (busy(profile, "MTE1"), busy(profile, "M")) == (104, 316)
    assert total(profile, "stalled", "wait_flag") == 114


def test_a_set_does_not_hold_back_its_own_pipe():
    body = f"{LOAD_A}; {hand_over('MTE1_M')}; {LOAD_A}"
    assert timed(body, kind="cube").cycles == 2 * 64 + 40


def test_a_wait_may_come_before_its_set():
    body = f"wait_flag(MTE1_M, event_id=0); {MMAD}; {LOAD_A}; set_flag(MTE1_M, event_id=0)"
    assert timed(body, kind="cube").cycles == 104 + 10 + 316


def test_a_unit_flag_lets_fixpipe_trail_the_cube():
    flagged = timed(f"{MMAD}; {hand_over('M_FIX')}; {FIXPIPE})", kind="cube")
    assert flagged.cycles == 316 + 10 + 256 + 50
    trailing = timed(f"{MMAD[:-1]}, unit_flag=3); {FIXPIPE}, unit_flag=3)", kind="cube")
    assert trailing.cycles == 316 + 10


def test_a_full_queue_stops_the_scalar_unit():
    """The load is issued once all but 32 of the Mmads have started."""
    profile = timed(f"for i in range(40) {{; {MMAD}; }}; {LOAD_A}", kind="cube")
    rows = profile.timeline().rows
    assert rows[40]["start"] == (40 - 32 - 1) * 256


def test_issuing_takes_the_scalar_unit_time():
    profile = timed(f"{LOAD_A}; {LOAD_A}; {LOAD_A}", {"scalar.issue_cycles": 100}, kind="cube")
    assert (profile.cycles, busy(profile, "S")) == (300 + 104, 300)


def test_scalar_operations_cost_in_proportion():
    def cycles(trips):
        body = f"v = 0; for i in range({trips}) {{; v = v + i; }}"
        return timed(f"var v: int; {body}", {"scalar.operation_cycles": 1}).cycles

    assert cycles(300) - cycles(200) == cycles(200) - cycles(100) >= 100


def test_scalar_reads_of_gm_miss_once_per_line():
    profile = timed("var v: float; for i in range(64) {; v = get_value(gm + 2 * i); }")
    assert profile.cycles == 64 * 10 + 2 * 100


def test_a_barrier_stops_the_scalar_unit():
    assert timed(f"{MMAD}; pipe_barrier(PIPE_ALL); {LOAD_A}", kind="cube").cycles == 316 + 104


@pytest.mark.parametrize("base", ["dav-2201", "dav-3510"])
def test_vector_cores_wait_for_their_cube_core(base):
    body = (
        f"if is_aic {{; {MMAD}; cross_core_set_flag(mode=2, on=PIPE_M, flag_id=1); }} else {{; "
        "cross_core_wait_flag(mode=2, on=PIPE_MTE3, flag_id=1); data_copy(gm, ub, count=6400); }"
    )
    profile = timed(body, kind="mix_1_2", base=base)
    assert list(profile.ends) == [316, 316 + 70 + 150, 316 + 70 + 150]
    assert [row["unit"] for row in profile.rows()] == ["aic", "aiv"]


def test_blocks_beyond_the_cores_take_turns():
    assert list(timed(MMAD, kind="cube", blocks=25).ends) == [632] + [316] * 23


@pytest.mark.parametrize(("base", "core_us"), [("dav-2201", 0.444), ("dav-3510", 0.572)])
def test_uneven_cores_are_reported_as_each_profiler_does(base, core_us):
    body = f"for i in range(block_idx + 1) {{; {MMAD}; }}"
    (row,) = timed(body, kind="cube", blocks=2, base=base).rows()
    assert row["task_us"] == pytest.approx(1 + 0.572)
    assert (row["core_us"], row["mac_us"]) == pytest.approx((core_us, core_us))


def test_launching_more_cores_takes_longer():
    rates = {"launch.all_blocks_us": 24}
    assert [timed("", rates, kind="cube", blocks=n).task_us for n in (1, 5, 24)] == [1, 5, 24]


def test_the_system_counter_reads_the_modelled_time():
    """It counts at 50 MHz, and only a barrier makes it wait for the pipes."""

    @asc.jit
    def stopwatch(ticks):
        out, tile = asc.GlobalTensor(), asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 12800)
        out.set_global_buffer(ticks + 8 * asc.get_block_idx())
        asc.exp(tile, tile, 12800)
        queued = asc.get_system_cycle()
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        out.set_value(1, asc.get_system_cycle())
        out.set_value(0, queued)

    ticks = np.ones((3, 8), np.int64)
    with asc.options(target=round_chip(), check=False):
        stopwatch[3](ticks)
    assert ticks[:, :2].tolist() == [[0, (100 * 4 + 20) // 20]] * 3


def test_scalar_code_costs_more_the_first_time_and_on_many_cores():
    """The address takes three operations, and the loop one to start, one to step and one to end."""
    body = "for i in range(9) {; data_copy(ub, gm + ((i + block_idx * 9) * 512), count=16); }"
    rates = {"scalar.fetch_cycles": 100, "scalar.fetch_growth": 0.5}
    assert busy(timed(body, rates), "S") == 6 * 100
    assert timed(body, rates, blocks=3).cores["fetching"].tolist() == [6 * 200] * 3
