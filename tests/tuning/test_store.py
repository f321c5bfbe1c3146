"""A search resumes from its store, and never from a stale entry."""

import numpy as np
import pytest

import ascdsl as asc
from tunable import SPACE, X, double, trial


@pytest.fixture
def tune(tmp_path):
    return lambda *args: asc.tune(*args, workers=0, store=tmp_path / "trials.sqlite")


def stored(result):
    return sum(each.stored for each in result.trials)


def test_an_interrupted_search_loses_nothing(tune):
    started = []

    def interrupted(**config):
        started.append(config)
        if len(started) == 5:
            raise KeyboardInterrupt
        return trial(**config)

    with pytest.raises(KeyboardInterrupt):
        tune(interrupted, SPACE)
    resumed = tune(trial, SPACE)
    assert stored(resumed) == 4
    fresh = asc.tune(trial, SPACE, workers=0, store=False)
    assert [each.task_us for each in resumed.trials] == [each.task_us for each in fresh.trials]


def test_rejections_are_stored_too(tune):
    space = {"tile": [256], "cores": [1], "flaw": [None, "race"]}
    first, second = tune(trial, space), tune(trial, space)
    assert stored(second) == 2
    assert second.trials[1].reason == first.trials[1].reason


def test_another_program_argument_or_target_is_run_afresh(tune, tmp_path):
    def variant(length=X.size, flaw=None, blocks=2):
        return lambda tile: double[blocks](X, np.zeros_like(X), length, tile, flaw)

    space = {"tile": [256]}
    assert [stored(tune(variant(), space)) for _ in range(2)] == [0, 1]
    for changed in (variant(flaw="skips work"), variant(length=4096), variant(blocks=3)):
        assert stored(tune(changed, space)) == 0
    for clock in (1000, 1100):
        (tmp_path / "chip.toml").write_text(f'extends = "dav-2201"\nclock_mhz = {clock}\n')
        with asc.options(target=tmp_path / "chip.toml"):
            assert stored(tune(variant(), space)) == 0


@asc.jit
def as_told(lengths, x, y, TILE: asc.ConstExpr[int], CACHED: asc.ConstExpr[bool]):
    told = asc.GlobalTensor()
    told.set_global_buffer(lengths)
    double(x, y, told.get_value(0) if CACHED else asc.read_gm_by_pass_dcache(lengths), TILE)


@pytest.mark.parametrize("cached", [True, False])
def test_data_that_steers_the_kernel_is_part_of_the_key(tune, cached):
    def told(length, garbage):
        lengths = np.array([length], np.int32)
        return lambda tile: as_told[1](lengths, X, np.full_like(X, garbage), tile, cached)

    searches = [told(1024, 0), told(1024, 7), told(2048, 0)]
    assert [stored(tune(each, {"tile": [256]})) for each in searches] == [0, 1, 0]


def test_a_file_that_is_no_store_is_named_and_left_alone(tune, tmp_path):
    (tmp_path / "trials.sqlite").write_text("my notes, which are long enough to be noticed")
    with pytest.raises(asc.TuningError, match=r"trials\.sqlite"):
        tune(trial, SPACE)
    assert (tmp_path / "trials.sqlite").read_text().startswith("my notes")
