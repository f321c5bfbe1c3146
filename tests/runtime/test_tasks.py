"""AICPU operators, the seven stages, and streams."""

import itertools
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ascdsl as asc
from aicpu_operators import nonzero, route, unique
from ascdsl.runtime import launcher
from frontend_support import finding, source_of

STAGES = [
    "FindTask",
    "UpdateShape",
    "ShapeH2D",
    "UpdateArgs",
    "Launch",
    "CopyShapeD2H",
    "UpdateOutputShape",
]
BLOCK = re.compile(
    r"test case opType: (\w+), index: (\d+)\n" + "".join(rf"{s} : ([0-9.]+) \n" for s in STAGES)
)


@asc.jit
def store(out, value):
    results = asc.GlobalTensor()
    results.set_global_buffer(out)
    results.set_value(0, value)


@asc.jit
def leaves_a_flag():
    asc.set_flag(asc.HardEvent.MTE2_V, 1)


def test_output_shapes_follow_the_data():
    values, inverse = unique(np.array([5, 3, 5, 5, 9]))
    assert (values.tolist(), inverse.tolist()) == ([3, 5, 9], [1, 0, 1, 1, 2])
    assert nonzero(np.eye(3)[:, ::-1]).tolist() == [[0, 2], [1, 1], [2, 0]]
    assert nonzero(np.zeros((2, 2))).shape == (0, 2)


def test_the_router_groups_rows_by_expert_and_drops_light_choices():
    scores = np.log([[0.1, 0.6, 0.2], [0.9, 0.01, 0.05], [0.3, 0.1, 0.3]])
    routing = route(scores, min_weight=0.2)
    assert routing.tokens.tolist() == [1, 2, 0, 0, 2]
    assert routing.group_sizes.tolist() == [2, 1, 2]
    assert routing.rows.tolist() == [[2, 3], [0, -1], [1, 4]]
    np.testing.assert_allclose(routing.weights, [0.9 / 0.95, 0.5, 0.75, 0.25, 0.5], rtol=1e-6)


def test_any_number_of_outputs_and_none_shares_an_input():
    x = np.arange(6).reshape(2, 3)
    assert asc.aicpu(lambda x: None)(x) is None
    same, total = asc.aicpu(lambda x: (x, x.sum()))(x=x)
    assert total.shape == () and total == 15
    assert same.tolist() == x.tolist() and not np.shares_memory(same, x)


def test_an_operator_cannot_write_its_inputs():
    x = np.ones(3)
    with pytest.raises(ValueError, match="read-only"):
        asc.aicpu(lambda x: x.fill(0))(x)
    assert x.flags.writeable and x.all()


def test_wrong_calls_name_the_operator():
    with pytest.raises(TypeError, match=r"unique\(\): missing"):
        unique()
    with pytest.raises(TypeError, match=r"output 0 of .* is a dict"):
        asc.aicpu(dict)()


def test_tasks_are_found_by_operator_dtypes_and_attributes():
    @asc.aicpu
    def scaled(x, factor):
        return x * factor

    def cached(*args):
        scaled(*args)
        return asc.last_task().cached

    calls = [(np.ones(2), 2), (np.ones((3, 4)), 2), (np.ones(2, np.int8), 2), (np.ones(2), 2.0)]
    assert [cached(*call) for call in calls] == [False, True, False, False]


def test_the_cache_forgets_what_was_used_least_recently():
    cache = launcher.TaskCache(2)
    hits = [cache.find(key, object)[1] for key in "abacab"]
    assert hits == [False, False, True, False, True, False]
    assert len(cache) == 2


def test_stage_times_print_only_when_switched_on(monkeypatch, capsys):
    monkeypatch.setenv("GE_PROFILING_TO_STD_OUT", "0")
    unique(np.arange(3))
    assert capsys.readouterr().out == ""
    monkeypatch.setenv("GE_PROFILING_TO_STD_OUT", "1")
    unique(np.arange(3))
    report = store[1](np.zeros(1), 1.0)
    first, second = BLOCK.findall(capsys.readouterr().out)
    assert (first[0], second[0], int(second[1]) - int(first[1])) == ("unique", "store", 1)
    task = asc.last_task()
    assert list(task.host_us) == STAGES
    assert list(task.host_us.values()) == pytest.approx(list(map(float, second[2:])))
    assert task.device_us == report.task_us
    assert len(task.timestamps_ns) == 10 and sorted(task.timestamps_ns) == [*task.timestamps_ns]


def test_a_stage_of_several_seconds(monkeypatch):
    now = [999_999_000]
    monkeypatch.setattr(launcher.time, "monotonic_ns", lambda: now[0])
    asc.aicpu(lambda: now.__setitem__(0, now[0] + 3_000_002_000))()
    assert asc.last_task().host_us == dict.fromkeys(STAGES, 0) | {"Launch": 3_000_002}


def test_concurrent_tasks_keep_their_own_timestamps_and_lines(monkeypatch, capsys):
    """Each thread's clock ticks by a step of its own, and all the bodies overlap."""
    clocks, together = threading.local(), threading.Barrier(4)
    monkeypatch.setattr(launcher.time, "monotonic_ns", lambda: next(clocks.ticks))
    monkeypatch.setenv("GE_PROFILING_TO_STD_OUT", "1")

    def run(step):
        def body():
            together.wait(30)

        body.__name__, clocks.ticks = f"step{step}", itertools.count(0, 1000 * step)
        for _ in range(20):
            asc.aicpu(body)()
        return set(asc.last_task().host_us.values())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, [1, 2, 3, 4])) == [{1}, {2}, {3}, {4}]
    printed = capsys.readouterr().out
    assert BLOCK.sub("", printed) == ""
    blocks = BLOCK.findall(printed)
    assert len({index for _, index, *_ in blocks}) == 80
    assert all(set(map(float, times)) == {int(name[4:])} for name, _, *times in blocks)


def test_a_stream_lists_its_tasks_and_survives_failures(tmp_path):
    stream, out = asc.Stream(), np.zeros(1, np.int32)
    values, _ = unique[stream](np.array([7, 7]))
    found = finding(leaves_a_flag[1, stream])
    with stream:
        with pytest.raises(ZeroDivisionError):
            asc.aicpu(lambda: 1 // 0)()
        launched = store[1](out, values[0])
    unique(out)

    assert (found.kind, source_of(found)) == ("flag", "asc.set_flag(asc.HardEvent.MTE2_V, 1)")
    assert out[0] == 7 and not launched.warnings
    report = stream.report()
    assert [(row["name"], row["unit"], row["status"]) for row in report.rows()] == [
        ("unique", "aicpu", "ok"),
        ("leaves_a_flag", "aicore", "failed"),
        ("<lambda>", "aicpu", "failed"),
        ("store", "aicore", "ok"),
    ]
    assert report.device_us == launched.task_us
    assert "modelled device us" in str(report) and "leaves_a_flag" in str(report)

    report.write_trace(tmp_path / "stream.json")
    events = json.loads((tmp_path / "stream.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X" and event["pid"] == 1]
    assert [event["name"] for event in slices] == [row["name"] for row in report.rows()]
    assert all(b["ts"] == a["ts"] + a["dur"] for a, b in itertools.pairwise(slices))
    assert slices[-1]["dur"] == launched.task_us


def test_threads_take_turns_on_one_stream():
    stream, inside = asc.Stream(), []

    @asc.aicpu
    def exclusive():
        inside.append(None)
        threading.Event().wait(0.002)
        count = len(inside)
        inside.pop()
        return count

    with ThreadPoolExecutor(4) as pool:
        assert set(map(int, pool.map(lambda _: exclusive[stream](), range(12)))) == {1}
    assert len(stream.report().tasks) == 12
