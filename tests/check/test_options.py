"""`strict`, `allow`, the line comment, `asc.output` and `asc.workspace`, as a user meets them."""

import types

import numpy as np
import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl import testing
from ascdsl.cli import main
from ascdsl_isa.allowances import kinds_allowed_at
from cpp_rig import Rig, kernel


def tile(count=8, address=0):
    return asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, address, count)


def floats(count=8):
    return np.arange(count, dtype=np.float32)


def kinds(launch):
    with pytest.raises(asc.KernelError) as caught:
        launch()
    assert not any(each.warning for each in caught.value.diagnostics)
    return [each.kind for each in caught.value.diagnostics]


@asc.jit(insert_sync=True)
def copy(x, y, count: int):
    asc.init_soc_state()
    t = tile(64)
    asc.data_copy(t, asc.GlobalTensor(x), count)
    asc.data_copy(asc.GlobalTensor(y), t, count)


@asc.jit
def racy(x, y, ALLOWED: asc.ConstExpr[str]):
    asc.init_soc_state()
    t = tile()
    asc.data_copy(t, asc.GlobalTensor(x), 8)
    if ALLOWED == "race":
        asc.data_copy(asc.GlobalTensor(y), t, 8)  # ascdsl: allow bounds, race (an old kernel)
    else:
        asc.data_copy(asc.GlobalTensor(y), t, 8)  # ascdsl: allow bounds


@pytest.mark.parametrize(
    "text, expected",
    [
        ('f("# ascdsl: allow race")', set()),
        ("f('// ascdsl: allow race')", set()),
        ('f("(")\ng()  # ascdsl: allow race', set()),
        ('f("#",\n  1)  # ascdsl: allow race', {"race"}),
        ("f()  # it's old  # ascdsl: allow race, and that's all", {"race"}),
        ("f(a /* core's */); // ascdsl: allow race, it's old", {"race"}),
        ("f(1'000); // ascdsl: allow race, it's old", {"race"}),
    ],
)
def test_a_string_is_neither_a_comment_nor_a_bracket(tmp_path, text, expected):
    (tmp_path / "k").write_text(text)
    assert kinds_allowed_at(types.SimpleNamespace(file=str(tmp_path / "k"), line=1)) == expected


def test_strict_fails_on_a_warning_unless_its_kind_is_allowed():
    def launch():
        return [each.kind for each in copy[1](floats(16), floats(16), 9).warnings]

    assert set(launch()) == {"truncated"}
    with asc.options(strict=True):
        assert set(kinds(launch)) == {"truncated"}
        with asc.options(allow={"truncated"}):
            assert set(launch()) == {"truncated"}


def test_allow_makes_warnings_of_that_kind_only():
    with asc.options(allow={"race"}):
        [finding] = racy[1](floats(), floats(), "").warnings
    assert (finding.kind, finding.warning) == ("race", True)
    with asc.options(allow={"bounds"}):
        assert kinds(lambda: racy[1](floats(), floats(), "")) == ["race"]


def test_a_comment_silences_its_kinds_only():
    with asc.options(strict=True):
        assert not racy[1](floats(), floats(), "race").warnings
    assert kinds(lambda: racy[1](floats(), floats(), "")) == ["race"]


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="did you mean bounds"), asc.options(allow={"bound"}):
        pass


@pytest.mark.parametrize("count", [32, 128], ids=["past the arguments", "past the tensor too"])
def test_an_allowed_overrun_leaves_the_neighbours_alone(count):
    whole = np.zeros(256, np.float32)
    with asc.options(allow={"bounds"}):
        report = copy[1](floats(16), whole[:16], count)
    assert {each.kind for each in report.warnings} == {"bounds"}
    assert np.array_equal(whole, np.pad(floats(16), (0, 240)))
    assert kinds(lambda: copy[1](floats(16), floats(16), count)) == ["bounds"]
    assert kinds(lambda: copy[1](floats(128), floats(128), 128)) == ["bounds"]


def test_a_launch_stops_where_it_cannot_go_on():
    with asc.options(allow={"bounds"}), pytest.raises(asc.KernelError, match="cannot go on"):
        copy[1](floats(), floats(), 1 << 16)


@pytest.mark.parametrize("numerics", [True, False])
def test_an_output_must_be_written_whole(numerics):
    with asc.options(numerics=numerics):
        assert not copy[1](floats(16), asc.output(floats(16)), 16).warnings
        assert not copy[1](floats(16), asc.workspace(floats(16)), 8).warnings
        with pytest.raises(asc.KernelError, match=r"bytes 32 to 64 of argument y .* never written"):
            copy[1](floats(16), asc.output(floats(16)), 8)


@asc.jit(insert_sync=True)
def accumulate(w, y, CLEAR: asc.ConstExpr[bool], ATOMIC: asc.ConstExpr[bool]):
    asc.init_soc_state()
    t, total = tile(), tile(address=32)
    asc.duplicate(t, 1, 8)
    if CLEAR:
        asc.data_copy(asc.GlobalTensor(w), t, 8)
    if ATOMIC:
        asc.set_atomic_add(asc.float32)
        asc.data_copy(asc.GlobalTensor(w), t, 8)
        asc.disable_dma_atomic()
    asc.data_copy(total, asc.GlobalTensor(w), 8)
    asc.data_copy(asc.GlobalTensor(y), total, 8)


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("mark", [asc.workspace, asc.output])
def test_a_marked_array_starts_undefined(mark, atomic):
    y = floats()
    assert not accumulate[1](mark(floats()), asc.output(y), True, atomic).warnings
    assert (y == 1 + atomic).all()
    assert not accumulate[1](floats(), y, False, atomic).warnings
    assert set(kinds(lambda: accumulate[1](mark(floats()), y, False, atomic))) == {"uninitialized"}


@asc.jit
def branch(w, y):
    if asc.GlobalTensor(w).get_value(0) > 0:
        asc.GlobalTensor(y).set_value(0, 1.0)


def test_the_scalar_unit_sees_an_undefined_workspace():
    assert kinds(lambda: branch[1](asc.workspace(floats()), floats())) == ["uninitialized"]
    with asc.options(allow={"uninitialized"}):
        [finding] = branch[1](asc.workspace(floats()), floats()).warnings
    assert "a branch" in finding.message


@asc.jit(insert_sync=True)
def through(w, y):
    asc.init_soc_state()
    junk, t = tile(), tile(address=32)
    asc.data_copy(asc.GlobalTensor(w), junk, 8)
    asc.sync_all()
    asc.data_copy(t, asc.GlobalTensor(w), 8)
    asc.data_copy(asc.GlobalTensor(y), t, 8)


def test_undefined_data_keeps_its_origin_through_gm():
    with pytest.raises(asc.KernelError) as caught:
        through[1](asc.workspace(floats()), floats())
    [finding] = caught.value.diagnostics
    assert "argument y" in finding.message
    assert "of junk in UB" in finding.message


def test_marks_work_on_a_stream_in_the_tuner_and_in_assertions():
    def trial(count, stream=None):
        return copy[1, stream](floats(16), asc.output(np.zeros(16, np.float32)), count)

    assert kinds(lambda: trial(8, asc.Stream())) == ["uninitialized"]
    testing.assert_finds("uninitialized", lambda: trial(8))
    testing.assert_schedule_independent(lambda: trial(16))
    result = asc.tune(trial, {"count": [8, 16]}, reference={"y": floats(16)}, workers=1)
    assert result.best == {"count": 16}


@asc.jit
def loads_twice(x):
    asc.init_soc_state()
    l1 = asc.LocalTensor(asc.half, asc.TPosition.A1, 0, 256)
    l0 = asc.LocalTensor(asc.half, asc.TPosition.A2, 0, 256)
    asc.data_copy(l1, asc.GlobalTensor(x), 256)
    asc.set_flag(asc.HardEvent.MTE2_MTE1, 0)
    asc.wait_flag(asc.HardEvent.MTE2_MTE1, 0)
    asc.load_data(l0, l1, asc.LoadData2DParams(repeat_times=1))
    asc.pipe_barrier(asc.PipeID.PIPE_MTE1)
    asc.load_data(l0, l1, asc.LoadData2DParams(repeat_times=1))


def test_a_barrier_that_only_prevents_a_warning_is_needed():
    testing.assert_sync_needed(lambda: loads_twice[1](np.ones(256, np.float16)))


def test_only_arrays_can_be_marked():
    with pytest.raises(TypeError, match="numpy array"):
        asc.output([1, 2])


CPP = kernel("""
    LocalTensor<float> t(TPosition::VECIN, 0, 32);
    DataCopy(t, x, 32);
    DataCopy(y, t, 32); // ascdsl: allow race
""")


def test_the_options_and_the_comment_in_cpp(tmp_path):
    rig = Rig(tmp_path)
    rig.run(CPP, np.ones(30, np.float32), np.zeros(30, np.float32))
    assert [each.kind for each in rig.reports[0].warnings] == ["bounds", "bounds"]

    def status(length, *flags):
        data = [str(tmp_path / name) for name in ("x.bin", "y.bin")]
        for path in data:
            floats(length).tofile(path)
        return CliRunner().invoke(main, ["check", str(rig.file), *flags, "--", *data]).exit_code

    assert (status(30), status(30, "--strict"), status(32, "--strict")) == (0, 1, 0)
    assert (status(8), status(8, "--allow", "bounds"), status(8, "--allow", "typo")) == (1, 0, 2)
