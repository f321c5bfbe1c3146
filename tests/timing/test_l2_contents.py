"""What L2 holds when a launch starts: the option l2, and the launches before it on a stream."""

import gc
import weakref

import numpy as np
import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl.cli import main
from report_kernels import halves, overlapped
from timing_snippets import MIB, round_chip

TILE = 8192
CHIP = round_chip()
"""Its L2 holds 1 MiB."""


def quarters(count):
    return [halves(MIB // 8) for _ in range(count)]


def copied(x, y, stream=None, target=CHIP, **options):
    """The bytes that a copy of x to y reads from HBM and writes to it."""
    with asc.options(target=target, numerics=False, **options):
        cores = overlapped[1, stream](x, y, x.size // TILE).profile.cores
    return cores["hbm_read_bytes"].sum(), cores["hbm_write_bytes"].sum()


@pytest.mark.parametrize(
    ("l2", "traffic"), [("cold", (MIB // 4, 0)), ("warm", (0, 0)), ("steady", (MIB // 4,) * 2)]
)
def test_one_launch(l2, traffic):
    assert copied(*quarters(2), l2=l2) == traffic


def test_a_warm_l2_holds_only_what_fits():
    read, _ = copied(*halves(2, MIB), l2="warm")
    assert MIB <= read <= 2 * MIB


def test_in_the_steady_state_each_dirty_line_is_paid_for_once():
    assert copied(*halves(2, MIB), l2="steady") == (2 * MIB, 2 * MIB)


def test_a_launch_finds_the_output_of_the_one_before_it_on_its_stream():
    (x, y, z), stream = quarters(3), asc.Stream()
    assert copied(x, y, stream) == (MIB // 4, 0)
    assert copied(y, z, stream) == (0, 0)
    assert copied(y, z) == copied(y, z, asc.Stream()) == (MIB // 4, 0)
    timing = stream.tasks[1].report.summary.timing
    assert (timing.working_set_bytes, timing.refetched_bytes) == (MIB // 2, 0)


def test_a_later_launch_writes_back_what_an_earlier_one_left_dirty():
    """Two launches fill L2. The third displaces all that the first used."""
    stream = asc.Stream()
    written = [copied(*quarters(2), stream)[1] for _ in range(3)]
    assert written == [0, 0, pytest.approx(MIB // 4, rel=0.05)]


def test_a_part_of_an_array_is_found():
    (x, y, z), stream, half = quarters(3), asc.Stream(), MIB // 16
    copied(x[half:], y[half:], stream)
    assert copied(x, z, stream) == (MIB // 8, 0)
    assert copied(y[half:], z[half:], stream) == (0, 0)


def test_a_new_array_is_never_taken_for_a_freed_one():
    stream = asc.Stream()
    assert {copied(*quarters(2), stream)[0] for _ in range(6)} == {MIB // 4}


def test_a_stream_lets_go_of_an_array_that_has_left_l2():
    (x, y), stream = quarters(2), asc.Stream()
    copied(x, y, stream)
    first = weakref.ref(x)
    del x
    for _ in range(4):
        copied(*quarters(2), stream)
    gc.collect()
    assert first() is None


def test_another_chip_starts_cold():
    arrays, stream = quarters(2), asc.Stream()
    copied(*arrays, stream)
    assert copied(*arrays, stream, "dav-2201") == (MIB // 4, 0)


def test_the_tuner_keeps_its_trials_apart_but_follows_a_trials_own_stream():
    x, y, z = np.zeros((3, 8 * TILE), np.float16)

    def trial(source):
        with asc.Stream():
            overlapped[1](x, y, 8)
            return overlapped[1]({"fresh": z, "cached": y}[source], x, 8)

    def alone(repeat):
        return overlapped[1](x, y, 8)

    result = asc.tune(trial, {"source": ["fresh", "cached"]}, workers=0, store=None)
    assert result.best == {"source": "cached"}
    with asc.Stream():
        times = {each.task_us for each in asc.tune(alone, {"repeat": [0, 1]}, workers=0).trials}
    assert times == {alone(0).task_us}


def test_the_report_and_the_command_name_the_state(tmp_path):
    script = tmp_path / "copy.py"
    script.write_text("from report_kernels import *\noverlapped[1](*halves(2, 16384), 2)")
    assert "with L2 warm" in CliRunner().invoke(main, ["run", str(script), "--l2", "warm"]).output


def test_an_unknown_state_is_refused():
    with pytest.raises(ValueError, match="l2 is 'hot', but must be one of 'cold'"):
        copied(*quarters(2), l2="hot")
