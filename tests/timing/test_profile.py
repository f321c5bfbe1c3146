"""What the clock keeps for reports, and that none of it depends on the batches."""

import numpy as np
import pytest

from ascdsl_backends.interpreter import driver
from ascdsl_backends.interpreter.timing import clock
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.target import load_target
from timing_snippets import busy, timed, total

SERIAL = (
    "data_copy(ub, gm, count=6400); set_flag(MTE2_V, event_id=0); wait_flag(MTE2_V, event_id=0); "
    "relu(ub, ub, count=6400); data_copy(gm + 65536, ub + 65536, count=16)"
)

# Uneven blocks on every pipe, with flags, unit flags, both kinds of cross-core flag and L2 misses.
TANGLED = """
for i in range(ROUNDS) {
    if is_aic {
        data_copy(l1, gm + (block_idx % 3 + i * 5 % 200) * 32768, count=4096 * (1 + block_idx))
        set_flag(MTE2_MTE1, event_id=0); wait_flag(MTE2_MTE1, event_id=0)
        load_data_2d(l0a, l1, repeat_times=32, src_stride=1)
        set_flag(MTE1_M, event_id=0); wait_flag(MTE1_M, event_id=0)
        mmad(l0c, l0a, l0b, m=64, n=64, k=64, unit_flag=3)
        fixpipe(gm + i % 99 * 8192, l0c, n_size=64, m_size=64, src_stride=64, dst_stride=64, \
            quant_pre=F322F16, unit_flag=3)
        cross_core_set_flag(mode=2, on=PIPE_FIX, flag_id=1)
        cross_core_wait_flag(mode=2, on=PIPE_MTE2, flag_id=2)
    } else {
        cross_core_wait_flag(mode=2, on=PIPE_MTE2, flag_id=1)
        data_copy(ub, gm + i % 99 * 8192 + 2 * block_idx, count=2048)
        cross_core_set_flag(mode=2, on=PIPE_MTE2, flag_id=2)
        set_flag(MTE2_V, event_id=0); wait_flag(MTE2_V, event_id=0)
        exp(ub, ub, count=128 * (1 + block_idx))
        if i % 7 == 0 {
            cross_core_set_flag(mode=0, on=PIPE_V, flag_id=3)
            cross_core_wait_flag(mode=0, on=PIPE_MTE3, flag_id=3)
        }
        data_copy(uncached + block_idx * 4096, ub, count=2048)
    }
}
"""


def tangled(base, rounds=150):
    body = TANGLED.replace("ROUNDS", str(rounds))
    return timed(body, kind="mix_1_2", blocks=4, base=base, target=load_target(base))


@pytest.mark.parametrize("base", ["dav-2201", "dav-3510"])
def test_times_do_not_depend_on_the_batches(base, monkeypatch):
    whole = tangled(base)
    monkeypatch.setattr(driver, "BATCH_ROWS", 1)  # each core issues at most 64 rows at a time
    cut = tangled(base)
    assert np.array_equal(whole.ends, cut.ends)
    assert np.array_equal(whole.busy, cut.busy)
    assert np.array_equal(whole.cores, cut.cores)
    for field in ("start", "end", "source"):
        assert np.array_equal(whole.timeline().rows[field], cut.timeline().rows[field])
    for field in whole.tallies.dtype.names:
        assert np.array_equal(np.sort(whole.tallies[field]), np.sort(cut.tallies[field])), field


def test_memory_does_not_grow_with_the_launch(monkeypatch):
    sizes = []
    finish = clock.Clock.finish

    def measured(self):
        sizes.append(sum(table.nbytes for table in self._pipes))
        return finish(self)

    monkeypatch.setattr(clock.Clock, "finish", measured)
    monkeypatch.setattr(driver, "BATCH_ROWS", 4096)
    for rounds in (400, 4000):
        profile = tangled("dav-3510", rounds)
        assert (
            total(profile, "critical_cycles") + total(profile, "critical_issue") == profile.cycles
        )
    assert sizes[1] < 1.2 * sizes[0]


def test_the_critical_path_skips_work_that_is_hidden():
    profile = timed(SERIAL)
    shares = {
        (entry.operation.instruction.mnemonic, entry.operation.pipe): tally["critical_cycles"]
        for entry, tally in zip(profile.entries, profile.tallies, strict=True)
        if tally["critical_cycles"]
    }
    assert shares == {
        ("data_copy", Pipe.MTE2): 400,
        ("wait_flag", Pipe.V): 10,
        ("relu", Pipe.V): 70,
    }
    assert total(profile, "critical_stalled", "wait_flag") == 410


def test_a_wait_that_passes_at_once_does_not_take_the_blame():
    """It is issued while the copy before it is still under way."""
    body = (
        "set_flag(V_MTE2, event_id=0); data_copy(ub, gm, count=16); wait_flag(V_MTE2, event_id=0)"
    )
    profile = timed(body, {"scalar.issue_cycles": 50})
    assert total(profile, "critical_cycles", "data_copy") == 20 + 300


def test_the_timeline_joins_a_wait_to_its_set():
    timeline = timed(SERIAL).timeline()
    spans = [(row["start"], row["end"], row["source"]) for row in timeline.rows[:4]]
    assert spans == [(0, 400, -1), (400, 400, -1), (0, 410, 1), (410, 480, -1)]
    assert timeline.left_out == 0


def test_a_long_timeline_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(clock, "TIMELINE_ROWS", 8)
    timeline = timed(SERIAL, blocks=2).timeline()
    assert (len(timeline.rows), timeline.left_out) == (2 * 4, 2 * 2)


def test_activity_covers_the_whole_launch():
    profile = tangled("dav-2201")
    width, shares = profile.activity()
    assert 0 <= shares.min() <= shares.max() <= 1.0001
    assert shares.shape[2] <= 256
    working = shares.sum(axis=2) * width
    working[:, Pipe.FIX] += profile.cores["fixpipe_waiting"]
    assert working == pytest.approx(profile.busy, rel=1e-4)
    assert total(profile, "cycles", "exp") == sum(busy(profile, "V", core) for core in range(12))
