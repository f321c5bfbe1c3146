"""Stories across cores, launches and the cube, and what a wrong question gets."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition
from ascdsl.testing import assert_close
from sample_launches import noise
from traced_kernels import CASES, arrays, in_ub, line_of, scale, scaled, settle


def test_each_step_has_its_line_core_loops_tensors_and_values():
    replay, x, y = scaled()
    left = y.copy()
    story = replay.why(y, 2500)
    lines = [line_of("# store"), line_of("out, tile, factor") - 1, line_of("# load")]
    assert [each.line for each in story.locations] == lines
    assert [(s.instruction, s.core, s.loops) for s in story.steps] == [
        (name, "AIV 2", {"i": 1}) for name in ("data_copy", "muls", "data_copy")
    ]
    for text in ("y[2500] = 5002", "out[196] = 5002", "tile[196] = 2501", "the scalar 2", "i = 1"):
        assert text in str(story)
    assert story.inputs == {"x": {2500}}
    assert (y == left).all() and (y == 2 * x).all()


def test_an_array_may_be_a_view_or_a_name_and_may_change_later():
    replay, x, y = scaled()
    assert replay.why(y.reshape(16, 256)[1:, ::2], (1, -1)).inputs == {"x": {766}}
    assert replay.why("y", -1).inputs == {"x": {4095}}
    x[:], y[:] = 0, 0
    assert "y[3] = 8 after the trial, but the array now holds 0" in str(replay.why(y, 3))
    assert "x[3] = 4" in str(replay.why(y, 3))


def test_an_element_that_nothing_wrote_says_so():
    replay, _, y = scaled("short")
    story = replay.why(y, 230)
    assert (story.locations, story.inputs) == ([], {})
    assert "Nothing wrote" in str(story)


def test_a_workspace_that_was_read_first_is_called_unwritten():
    x, y = np.full((2, 256), np.nan, np.float32)
    replay = asc.debug(lambda: scale[1](asc.workspace(x), y, 2.0, 1))
    assert "Nothing wrote x[3] in GM" in str(replay.why(y, 3))
    assert "x[0], which nothing wrote" in str(replay.first_nonfinite(y))


def test_wrong_questions_get_clear_errors():
    replay, _, y = scaled()
    with pytest.raises(IndexError, match=r"y has no element 4096: it has shape \(4096,\)"):
        replay.why(y, 4096)
    with pytest.raises(IndexError, match=r"no element \(1, 2\)"):
        replay.why(y, (1, 2))
    with pytest.raises(TypeError, match="whole number"):
        replay.why(y, 1.5)
    with pytest.raises(ValueError, match="was not an argument of any launch"):
        replay.why(y.copy(), 0)
    with pytest.raises(ValueError, match="they are x, y"):
        replay.why("out", 0)
    with pytest.raises(ValueError, match="launched no kernel"):
        asc.debug(lambda: None)
    with pytest.raises(TypeError, match="lambda"):
        asc.debug(scale[1](y, y.copy(), 1.0, 1))


def test_a_story_runs_through_launches_as_far_as_the_host_has_left_the_data():
    x = np.arange(512, dtype=np.float32)
    between, y = np.zeros((2, 512), np.float32)

    def trial():
        scale[2](x, between, 2.0, 1)
        between[7] = -1
        scale[1](x.copy(), x.copy(), 1.0, 1)
        scale[1](between[4:], y, 3.0, 1)

    replay = asc.debug(trial)
    story = replay.why(y, 255)
    assert (story.inputs, story.value) == ({"x": {259}}, 6 * 259)
    assert [(s.launch, s.core) for s in story.steps] == [(3, "AIV 0")] * 3 + [(1, "AIV 1")] * 3
    changed = replay.why(y, 3)
    assert (changed.inputs, len(changed.steps)) == ({"x": {3}}, 3)


def test_an_element_may_have_been_written_before_the_last_launch():
    x, y = np.ones(512, np.float32), np.zeros(512, np.float32)
    replay = asc.debug(lambda: (scale[2](x, y, 2.0, 1), scale[1](y, y, 2.0, 1)))
    assert [s.launch for s in replay.why(y, 300).steps] == [1] * 3
    assert [s.launch for s in replay.why(y, 3).steps] == [2] * 3 + [1] * 3
    assert replay.why(y, 3).inputs == {"x": {3}}


def test_launches_may_each_have_a_part_of_an_array():
    x, cache = np.arange(512, dtype=np.float32), np.zeros((4, 256), np.float32)
    x[300] = 3e38

    def trial():
        scale[2](x, cache[:2], 1.0, 1)
        scale[1](x[256:], cache[1], 2.0, 1)
        scale[1](x, cache[2], 3.0, 1)
        scale[1](cache[0], x.copy(), 1.0, 1)

    replay = asc.debug(trial)
    for array, row, launch in ((cache, 0, 1), (cache, 1, 2), (cache, 2, 3), (cache[:2], 1, 2)):
        story = replay.why(array, np.array([row, 5]))
        assert (story.value, story.steps[0].launch) == (cache[row, 5], launch)
    assert "Nothing wrote" in str(replay.why(cache, (3, 0)))
    assert replay.first_nonfinite(cache).step.launch == 2
    assert replay.why(cache, np.where(np.isinf(cache))).inputs == {"x": {44}}
    with pytest.raises(AssertionError, match=r"(?s)Nothing wrote 256 of them.*AIV 0, in launch 3"):
        assert_close(replay, cache, -1)


def test_an_array_is_named_after_the_parameter_that_was_written():
    x, between, y = np.ones((3, 256), np.float32)
    replay = asc.debug(lambda: [scale[1](x, between, 2.0, 1), scale[1](between, y, 2.0, 1)])
    assert str(replay.why(between, 3)).startswith("y[3] = 2")


def test_different_arrays_under_one_name_are_kept_apart():
    first, second = arrays(0), arrays(1)
    second["a"], body = first["y"], CASES["strided"].body
    replay = asc.debug(lambda: [in_ub[1](**each, BODY=body) for each in (first, second)])
    assert replay.why(second["y"], 9).inputs == {"a": {9}, "b": {17}, "b (launch 2)": {17}}


@asc.jit
def column_sums(x, y):
    asc.init_soc_state()
    row = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 8)
    asc.data_copy(row, asc.GlobalTensor(x + 8 * asc.get_block_idx()), 8)
    settle()
    asc.set_atomic_add(asc.float32)
    asc.data_copy(asc.GlobalTensor(y), row, 8)
    asc.set_atomic_none()
    settle()


def test_an_atomic_sum_has_every_core_and_the_old_value():
    x, y = noise(60, 8, dtype=np.float32), np.ones(8, np.float32)
    story = asc.debug(lambda: column_sums[60](x, y)).why(y, 5)
    assert story.inputs == {"x": set(range(5, 480, 8)), "y": {5}}
    assert "and 59 earlier runs" in str(story)


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_a_product_needs_a_row_a_column_and_a_bias(target):
    a, b, bias = noise(40, 600), noise(600, 30), noise(30)
    with asc.options(target=target):
        replay = asc.debug(lambda: asc.blaze.matmul(a, b, bias=bias))
    story = replay.why(replay.result[0], (33, 17))
    assert list(story.inputs.values()) == [
        set(range(33 * 600, 34 * 600)),
        set(range(17, 600 * 30, 30)),
        {17},
    ]
    assert "a[33, 0:600]" in str(story) and "b[0:600, 17]" in str(story)
    assert len(str(story).splitlines()) < 80


def test_a_launch_can_be_followed_as_far_as_it_got():
    replay, _, y = scaled("bounds", cores=1)
    assert replay.error.diagnostics[0].kind == "bounds"
    assert replay.why(y, 8).inputs == {"x": {0}}
    assert not replay.why(y, 1000).steps


def test_a_launch_ends_where_an_instruction_has_refused_its_data():
    given = arrays(0)
    given["at"][5] = 1 << 20
    replay = asc.debug(lambda: in_ub[1](**given, BODY=CASES["gathered"].body))
    assert replay.error.diagnostics[0].kind == "bounds"
    assert not replay.why(given["y"], 0).steps
    assert replay.at(line_of("asc.gather("))["at"][5] == 1 << 20


@asc.jit
def _ratio(y, a, b, at, tmp):
    asc.duplicate(tmp, float("inf"), 256)  # this one never reaches y
    settle()
    asc.exp(tmp, a, 200)  # overflows
    settle()
    asc.div(y, tmp, tmp, 200)


@asc.jit
def _scaled_in_registers(y, a, b, at, tmp):
    CASES["registers"].body(y, a, b, at, tmp)


def _nonfinite(body, target="dav-2201", **changes):
    given = arrays(0)
    for name, (index, value) in changes.items():
        given[name][index] = value
    with asc.options(target=target):
        return asc.debug(lambda: in_ub[1](**given, BODY=body)).first_nonfinite(given["y"])


def test_the_first_nonfinite_number_is_traced_to_where_it_was_made():
    assert _nonfinite(_ratio, a=(230, 100)) is None
    origin = _nonfinite(_ratio, a=([17, 40], 100))
    assert (origin.instruction, origin.index, origin.file) == ("exp", 17, __file__)
    assert "overflows" in str(origin) and "a_ub[17] = 100" in str(origin)

    came_in = _nonfinite(_ratio, a=(3, np.nan))
    assert came_in.instruction == "data_copy" and "came in as a[3] = nan" in str(came_in)

    large = {"a": (70, 1e30), "b": (9, 1e30)}
    inside = _nonfinite(_scaled_in_registers, "dav-3510", **large)
    assert (inside.line, inside.index) == (line_of("reg.muls(left"), 70)

    scalar = _nonfinite(CASES["scalar_moves"].body, a=(15, 3e38))
    assert (scalar.instruction, scalar.line) == ("set_value", line_of("a.get_value(15 - i)"))


def test_an_overflow_in_fixpipe_is_found():
    a, b = np.full((16, 32), 100, np.float16), np.full((32, 16), 100, np.float16)
    replay = asc.debug(lambda: asc.blaze.matmul(a, b))
    origin = replay.first_nonfinite(replay.result[0])
    assert "fixpipe" in origin.instruction and origin.operands[0].values.tolist() == [320000]


def test_the_indices_of_a_strided_argument_are_its_own():
    whole, y = np.arange(1024, dtype=np.float32).reshape(64, 16), np.zeros(256, np.float32)
    x = whole.T  # the kernel reads it in the order of its addresses
    story = asc.debug(lambda: scale[1](x, y, 1.0, 1)).why(y, 37)
    assert story.inputs == {"x": {5 * 64 + 2}} and "x[5, 2] = 37" in str(story)
