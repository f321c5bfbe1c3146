"""The figures of the full report, their JSON, and comparisons."""

import json

import pytest

import ascdsl as asc
from report_kernels import added, halves, launch, multiplied


@pytest.mark.parametrize(
    ("target", "mhz", "base_m", "hbm"), [("dav-2201", 1850, 128, 1.8), ("dav-3510", 1650, 256, 1.6)]
)
def test_the_roofline_is_the_vendors(target, mhz, base_m, hbm):
    m, n, k = 512, 512, 1024
    roofline = multiplied(m, n, k, target=target).summary.timing.roofline
    first, loaded = 2 * (m * k + n * k), 2 * (n // 256 * m * k + m // base_m * k * n)
    assert roofline.cube_us == pytest.approx(m * n * k / (16**3 * 4 * mhz))
    assert (roofline.hbm_bytes, roofline.l2_bytes) == (first, loaded - first)
    assert roofline.loads_us == pytest.approx((first / hbm + (loaded - first) / 5) / 1e6)


def test_the_lines_add_up_to_the_task_and_to_the_pipes():
    report = multiplied()
    timing, (row,) = report.summary.timing, report.rows()
    path = sum(line.critical_us for line in timing.lines)
    assert timing.launch_us + path == pytest.approx(report.task_us)
    (mmad,) = [line for line in timing.lines if "asc.mmad(" in line.place.text]
    assert (mmad.pipe, mmad.count) == ("M", 4 * 2 * 16)
    assert mmad.busy_us == pytest.approx(row["mac_us"])


def test_the_critical_path_names_the_flags():
    stalls = added(buffers=1).summary.timing.stalls
    for pipe, flag in (("V", "MTE2_V"), ("MTE2", "V_MTE2")):
        longest = next(stall for stall in stalls if stall.pipe == pipe)
        assert longest.flag == flag and f"wait_flag(HardEvent.{flag}" in longest.place.text


def test_balance():
    (cores,) = added(9 * 8192, cores=4).summary.timing.balance
    assert (cores.unit, cores.working, cores.available) == ("aiv", 3, 48)
    assert cores.fastest_us < cores.slowest_us / 10 < cores.mean_us < cores.slowest_us


@asc.jit
def overlaid(x, start):
    张量 = asc.LocalTensor(asc.half, asc.TPosition.VECIN, start, 512)
    inside = asc.LocalTensor(asc.half, asc.TPosition.VECIN, start + 512, 1024)
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    asc.duplicate(张量, 1.0, 512)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(inside, gm, 24)


@pytest.mark.parametrize("timing", [True, False])
def test_the_memory_map_is_that_of_its_own_launch(timing):
    with asc.options(timing=timing):
        reports = {start: launch(overlaid, 1, halves(64), start) for start in (0, 4096)}
    for start, report in reports.items():
        (ub,) = report.summary.memory
        placed = [(tensor.name, tensor.start, tensor.size) for tensor in ub.tensors]
        assert placed == [("张量", start, 1024), ("inside", start + 512, 2048)]
        assert (ub.name, ub.size, ub.used) == ("UB", 192 * 1024, 2560)
        assert "张量" in report.details()


def test_printing_is_compact_and_details_has_every_part():
    report = multiplied(l1_buffers=1)
    assert len(str(report).splitlines()) == 3
    parts = "Pipe utilization", "Roofline", "Balance", "Critical path", "Flags", "a_l1[0]", "Advice"
    assert [part for part in parts if part not in report.details()] == []


@pytest.mark.parametrize("timing", [True, False])
def test_json_keeps_all_that_is_shown(timing):
    with asc.options(timing=timing):
        reports = launch(overlaid, 2, halves(64), 0), added(buffers=1)
    assert reports[0].warnings
    for report in reports:
        loaded = asc.Report.from_json(report.to_json())
        for name in ("name", "target", "blocks", "task_us", "warnings", "advice", "summary"):
            assert getattr(loaded, name) == getattr(report, name)
        for method in ("rows", "details", "to_json", "__str__"):
            assert getattr(loaded, method)() == getattr(report, method)()


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        (lambda good: good.update(version=2), "version 2"),
        (lambda good: good.pop("format"), "not a report"),
        (lambda good: good.update(launches=None), "damaged"),
        (lambda good: good.update(launches=2 * good["launches"]), "2 launches"),
        (lambda good: good["launches"][0].pop("memory"), r"launches\[0\].memory"),
        (lambda good: good["launches"][0].update(rows=[]), "damaged"),
        (lambda good: good["launches"][0]["rows"][0].update(mac_us="x"), "mac_us"),
        (lambda good: good["launches"][0]["rows"][0].update(mac_us=float("inf")), "mac_us"),
        (lambda good: good["launches"][0]["rows"][0].update(mac_us=float("nan")), "mac_us"),
        (lambda good: good["launches"][0]["rows"][0].update(cores=10**400), "cores"),
    ],
)
def test_wrong_json_is_named(damage, expected):
    document = json.loads(multiplied().to_json())
    damage(document)
    with pytest.raises(ValueError, match=expected):
        asc.Report.from_json(json.dumps(document))


@pytest.mark.parametrize("text", ["", "{", "[" * 100_000, b"\xff\xfe\xfd"])
def test_text_that_is_not_json(text):
    with pytest.raises(ValueError, match="not JSON"):
        asc.Report.from_json(text)


def test_a_stored_report_has_a_page_but_no_trace(tmp_path):
    loaded = asc.Report.from_json(multiplied().to_json())
    loaded.write_html(tmp_path / "r.html")
    assert "Roofline" in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(ValueError, match="JSON does not hold"):
        loaded.write_trace(tmp_path / "t.json")


def test_comparing():
    slow, fast = multiplied(l1_buffers=1), multiplied()
    comparison = slow.compare(asc.Report.from_json(fast.to_json()))
    rows = {row["figure"]: (row["a"], row["b"]) for row in comparison.rows()}
    assert comparison.speedup == slow.task_us / fast.task_us
    assert rows["L1 bytes used"] == (256 * 1024, 512 * 1024)
    assert f"B is {comparison.speedup:.3f} times as fast" in str(comparison)
    assert f"{fast.task_us / slow.task_us - 1:+.1%}" in str(comparison)


def test_comparing_unlike_launches():
    with asc.options(timing=False):
        untimed = added()
    comparison = multiplied().compare(untimed)
    assert comparison.speedup is None and "not both timed" in str(comparison)
    assert {"figure": "aiv cores", "a": None, "b": 1} in comparison.rows()
