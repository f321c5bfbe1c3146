"""What wins, what is rejected, and what is refused."""

import json
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
from tunable import SPACE, X, double, trial

STORED = Path(__file__).with_name("version-1.json")


def tune(*args, **keywords):
    return asc.tune(*args, **{"workers": 0, "store": False} | keywords)


def test_a_small_space_is_searched_whole_and_ranked():
    result = tune(trial, SPACE, reference={"y": 2 * X})
    by_hand = {
        (tile, cores): trial(tile, cores).task_us
        for tile in SPACE["tile"]
        for cores in SPACE["cores"]
    }
    assert {tuple(each.config.values()): each.task_us for each in result.trials} == by_hand
    assert [each.task_us for each in result.trials] == sorted(by_hand.values())
    assert tuple(result.best.values()) == min(by_hand, key=by_hand.get)
    assert result.verified
    assert result.model_error == result.report.summary.timing.trust.error > 0.1
    close = [
        time for time in by_hand.values() if time < min(by_hand.values()) * (1 + result.model_error)
    ]
    assert len(result.ties) == len(close) < len(by_hand)


@pytest.mark.parametrize(
    ("flaw", "kind"),
    [
        ("race", "race"),
        ("deadlock", "deadlock"),
        ("too big", "bounds"),
        ("cut short", "truncated"),
        ("raises", "error"),
    ],
)
def test_a_flawed_candidate_is_rejected_with_its_reason(flaw, kind):
    with asc.options(check=False):
        result = tune(trial, {"tile": [256], "cores": [4], "flaw": [flaw, None]})
    winner, loser = result.trials
    assert winner.config["flaw"] is None
    assert (loser.task_us, loser.kind) == (None, kind)
    assert loser.reason in str(result)


def test_a_faster_candidate_with_wrong_numbers_loses_to_the_reference():
    space = {"tile": [256], "cores": [4], "flaw": ["skips work", None]}
    assert tune(trial, space).best["flaw"] == "skips work"
    result = tune(trial, space, reference={"y": 2 * X})
    assert result.best["flaw"] is None
    assert result.trials[1].kind == "mismatch"


def test_only_the_winner_writes_its_outputs():
    outputs = {tile: np.zeros_like(X) for tile in (64, 512)}
    result = tune(lambda tile: double[1](X, outputs[tile], X.size, tile), {"tile": outputs})
    assert result.best == {"tile": 512}
    assert np.array_equal(outputs[512], 2 * X)
    assert not outputs[64].any()


def test_a_large_space_is_searched_within_the_budget_and_repeatably():
    def varied(cores, a, b):
        return trial(256, cores if (a, b) != (0, 0) else 0)

    space = {"cores": range(1, 33), "a": range(10**6), "b": ["x", 0]}
    first, second = (tune(varied, space, budget=24) for _ in range(2))
    assert len({str(each.config) for each in first.trials}) == 24
    assert first.trials == second.trials
    assert first.trials[0].task_us < 1.1 * min(trial(256, cores).task_us for cores in range(1, 33))


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ({}, "map each parameter"),
        ({"tile": [], "cores": [1]}, "tile has no candidates"),
        ({"tile": 256, "cores": [1]}, "give it a list"),
        ({"tiles": [256], "cores": [1]}, "cannot be called with tiles"),
        ({"tile": [256], "cores": [1, 2], "flaw": ["too big"]}, "none of the 2 candidates"),
    ],
)
def test_a_hopeless_search_says_why(space, words):
    with pytest.raises(asc.TuningError, match=words):
        tune(trial, space)


def test_json_and_plot(tmp_path):
    result = tune(trial, SPACE | {"flaw": [None, "race"]})
    assert asc.TuningResult.from_json(result.to_json()) == result
    assert json.loads(result.to_json())["best"] == result.best
    result.plot(tmp_path / "plot.svg")
    assert "cores" in (tmp_path / "plot.svg").read_text()


def test_version_1_still_opens():
    result = asc.TuningResult.from_json(STORED.read_text())
    assert result.best == {"tile": 256}
    assert [each.kind for each in result.trials] == [None, "bounds"]


@pytest.mark.parametrize(
    "wrong", [{"reference": [1.0]}, {"budget": 1.5}, {"workers": "2"}, {"seed": -1}]
)
def test_a_wrong_option_is_named_before_any_trial(wrong):
    with pytest.raises(asc.TuningError, match=next(iter(wrong))):
        asc.tune(lambda tile: pytest.fail("it ran"), {"tile": [64]}, **{"workers": 0} | wrong)


def test_json_holds_a_dtype_by_its_name():
    result = asc.tune(lambda dtype: trial(256, 1), {"dtype": [asc.half]}, workers=0, store=False)
    assert asc.TuningResult.from_json(result.to_json()).best == {"dtype": "half"}


def test_damaged_json_is_named():
    with pytest.raises(ValueError, match=r"damaged.*trials"):
        asc.TuningResult.from_json('{"format": "ascdsl-tuning", "version": 1}')


def test_the_winner_has_numerics_although_the_trial_turns_them_off():
    def hurried(tile):
        with asc.options(numerics=False):
            return trial(tile, 1)

    result = asc.tune(hurried, {"tile": [256]}, reference={"y": 2 * X}, workers=0, store=False)
    assert result.verified
