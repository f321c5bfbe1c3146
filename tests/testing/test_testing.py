"""The strategies reach the awkward cases and shrink; each assertion can fail."""

import numpy as np
import pytest
from hypothesis import find, given, settings

import ascdsl as asc
import property_testing as sample
from ascdsl import HardEvent, testing

TILE = sample.TILE
THOROUGH = settings(max_examples=300)


def test_sizes_favour_the_edges():
    seen = []
    THOROUGH(given(testing.sizes(1000))(lambda size: seen.append(size)))()
    edges = [size for size in seen if size % 1000 in (0, 1, 999)]
    assert {0, 1, 999, 1000, 1001, 2000} <= set(seen)
    assert 0.1 * len(seen) < len(edges) < len(seen)


@given(testing.tilings([16, 48], [32], multiple_of=8, min_size=8, max_trips=2))
def test_tilings_keep_their_constraints(tiled):
    assert tiled.tiles in [(16, 32), (48, 32)]
    for size, tile in zip(*tiled, strict=True):
        assert size % 8 == 0
        assert 8 <= size < 3 * tile


def test_a_failure_shrinks_to_the_smallest_shape():
    assert find(testing.sizes(TILE), sample.first_finding, settings=THOROUGH) == TILE + 1
    awkward = find(
        testing.shapes(16, 16), lambda s: s[0] > 20 and s[1] % 16 == 15, settings=THOROUGH
    )
    assert awkward == (21, 15)


def test_clean_and_faulty_trials_are_told_apart():
    def faulty():
        sample.trial(TILE + 1, faulty=True)

    testing.assert_clean(lambda: sample.trial(TILE + 1))
    assert testing.assert_finds("race", faulty).locations
    with pytest.raises(AssertionError, match="race"):
        testing.assert_clean(faulty)
    with pytest.raises(AssertionError, match="no deadlock finding"):
        testing.assert_finds("deadlock", faulty)
    with pytest.raises(ValueError, match="launched no kernel"):
        testing.assert_clean(lambda: None)


@asc.jit
def through_ub(x, y, ORDERED: asc.ConstExpr[bool]):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, TILE)
    asc.data_copy(tile, x_gm, TILE)
    if ORDERED:
        asc.set_flag(HardEvent.MTE2_MTE3, 0)
        asc.wait_flag(HardEvent.MTE2_MTE3, 0)
    asc.data_copy(y_gm, tile, TILE)


def test_other_schedules_expose_a_race_without_the_checker():
    x, y = np.ones(TILE, np.float32), np.zeros(TILE, np.float32)
    testing.assert_schedule_independent(lambda: through_ub[1](x, y, True))
    assert y.all()
    with asc.options(check=False), pytest.raises(AssertionError, match="other elements in y"):
        testing.assert_schedule_independent(lambda: through_ub[1](x, y, False))


def test_each_kind_of_mutant_gives_its_finding():
    found = {}
    for mutant in testing.sync_mutants(lambda: sample.trial(4 * TILE)):
        found.setdefault(mutant.kind, []).append({each.kind for each in mutant.findings()})
    assert [len(found[kind]) for kind in ("drop pair", "drop preset", "move wait")] == [3, 2, 3]
    assert all("race" in kinds for kinds in found["drop pair"] + found["move wait"])
    assert all("deadlock" in kinds for kinds in found["drop preset"])
    assert any(found["swap id"])


def test_a_trial_too_small_to_need_its_flags_is_reported():
    testing.assert_sync_needed(lambda: sample.trial(3 * TILE))
    with pytest.raises(AssertionError, match="MTE3_MTE2"):
        testing.assert_sync_needed(lambda: sample.trial(2 * TILE))
