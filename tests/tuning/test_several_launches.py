"""The tuner ranks only runs that really happen."""

import itertools

import numpy as np
import pytest

import ascdsl as asc
from tunable import X, double

TILES = {"tile": [64, 1024]}


@asc.jit
def add_to(cell, amount):
    words = asc.GlobalTensor()
    words.set_global_buffer(cell)
    words.set_value(0, words.get_value(0) + amount)


@asc.jit
def double_counted(count, x, y, TILE: asc.ConstExpr[int]):
    words = asc.GlobalTensor()
    words.set_global_buffer(count)
    double(x, y, words.get_value(0), TILE)


def counted(steps):
    count = np.zeros(1, np.int32)
    for _ in range(steps):
        add_to[1](count, X.size // steps)
    return count


def read_by_the_kernel(tile):
    return double_counted[1](counted(1), X, np.zeros_like(X), tile)


def third_launch(tile):
    return double_counted[1](counted(2), X, np.zeros_like(X), tile)


def read_by_the_host(tile):
    return double[1](X, np.zeros_like(X), int(counted(1)[0]), tile)


def fails_without_the_output(tile):
    return double[X.size // int(counted(1)[0])](X, np.zeros_like(X), X.size, tile)


def launched_only_if_there_is_work(tile):
    count = np.zeros(1, np.int32)
    report = add_to[1](count, X.size)
    return double[1](X, np.zeros_like(X), X.size, tile) if count[0] else report


@pytest.mark.parametrize(
    "trial",
    [
        read_by_the_kernel,
        third_launch,
        read_by_the_host,
        fails_without_the_output,
        launched_only_if_there_is_work,
    ],
)
def test_every_ranked_time_is_the_real_one(trial, tmp_path):
    real = {tile: trial(tile).task_us for tile in TILES["tile"]}
    for _first_and_from_the_store in range(2):
        result = asc.tune(trial, TILES, workers=0, store=tmp_path / "store")
        assert {each.config["tile"]: each.task_us for each in result.trials} == real
        assert result.best == {"tile": 1024}
    assert result.trials[0].stored


def test_a_trial_does_not_see_what_an_earlier_one_wrote():
    count = np.zeros(1, np.int32)

    def trial(tile):
        add_to[1](count, X.size)
        return double_counted[1](count, X, np.zeros_like(X), tile)

    result = asc.tune(trial, TILES, workers=0, store=False)
    assert [each.task_us for each in result.trials] == [
        read_by_the_kernel(tile).task_us for tile in (1024, 64)
    ]


def test_a_time_that_never_repeats_gives_a_warning():
    lengths = itertools.count(1024, 1024)

    def trial(tile):
        return double[1](X, np.zeros_like(X), next(lengths), tile)

    with pytest.warns(UserWarning, match="give every trial the same data"):
        asc.tune(trial, TILES, workers=0, store=False)


def test_a_torch_tensor_as_the_reference():
    torch = pytest.importorskip("torch")
    reference = {"y": (2 * torch.from_numpy(X).requires_grad_()).to(torch.bfloat16)}
    result = asc.tune(
        read_by_the_kernel, TILES, reference=reference, tolerance=0.01, workers=0, store=False
    )
    assert result.verified
