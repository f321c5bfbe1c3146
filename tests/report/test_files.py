"""The CSV files and the trace."""

import collections
import csv
import itertools
import json

import pytest

import ascdsl as asc
from ascdsl.runtime.kernels import interpret
from ascdsl_backends.report import trace
from report_kernels import added, multiplied
from sample_launches import launch_of

FILES = (
    "OpBasicInfo PipeUtilization ArithmeticUtilization L2Cache Memory MemoryL0 MemoryUB "
    "ResourceConflictRatio"
)


def tables(report, folder):
    report.write_csv(folder)
    return {
        path.stem: list(csv.DictReader(path.read_text("utf-8").splitlines()))
        for path in folder.iterdir()
    }


def total(rows, column):
    return sum(float(row[column]) for row in rows)


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
def test_the_files_of_a_matmul(tmp_path, target):
    report = multiplied(512, 512, 1024, target=target)
    files, (row,) = tables(report, tmp_path), report.rows()
    assert set(files) == set(FILES.split())
    (task,) = files["OpBasicInfo"]
    assert (task["Op Name"], task["Op Type"], task["Block Dim"]) == ("matmul", "cube", "4")
    assert {"Device Id", "Pid"} <= task.keys()
    assert float(task["Task Duration(us)"]) == pytest.approx(report.task_us)
    pipes = files["PipeUtilization"]
    assert total(pipes, "aic_cube_time(us)") / 4 == pytest.approx(row["mac_us"], rel=0.05)
    assert {core["aiv_vec_time(us)"] for core in pipes} == {"NA"}
    assert {core["aic_icache_miss_rate"] for core in pipes} == {"NA"}
    assert total(files["ArithmeticUtilization"], "aic_cube_fops") == 2 * 512 * 512 * 1024
    assert total(files["Memory"], "L0C_to_GM_datas(KB)") == 512 * 512 * 2 / 1024


def test_the_files_of_an_addition(tmp_path):
    files = tables(added(1 << 16), tmp_path)
    (memory,), (l2,), (ub,) = files["Memory"], files["L2Cache"], files["MemoryUB"]
    assert (memory["GM_to_UB_datas(KB)"], memory["sub_block_id"]) == ("256.000000", "vector0")
    speed = 4 * (1 << 16) / 2**30 / (float(memory["aiv_time(us)"]) / 1e6)
    assert float(memory["aiv_gm_to_ub_bw(GB/s)"]) == pytest.approx(speed, rel=1e-5)
    assert float(ub["aiv_ub_write_bw_vector(GB/s)"]) == pytest.approx(speed / 2, rel=1e-5)
    assert (float(l2["aiv_read_hit_rate(%)"]), l2["aiv_write_cache_miss_allocate"]) == (0, "256")


def test_a_mixed_kernel_has_a_row_per_core(tmp_path):
    files = tables(interpret(launch_of("matmul_leakyrelu_basic", "dav-2201")), tmp_path)
    names = [(core["block_id"], core["sub_block_id"]) for core in files["Memory"]]
    assert names[:3] == [("0", "cube0"), ("0", "vector0"), ("0", "vector1")]
    (task,) = files["OpBasicInfo"]
    assert (task["Op Type"], int(task["Mix Block Dim"])) == ("mix", 2 * int(task["Block Dim"]))


def test_a_name_is_no_formula(tmp_path):
    report = added()
    report.name = '=1+"a",b'
    assert tables(report, tmp_path)["OpBasicInfo"][0]["Op Name"] == '\'=1+"a",b'


class Loaded:
    """A trace's slices by group and track, with times in whole nanoseconds."""

    def __init__(self, path):
        self.document = json.loads(path.read_text())
        self.events = self.document["traceEvents"]
        named = [event for event in self.events if event["name"].endswith("_name")]
        self.names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in named}
        self.tracks = collections.defaultdict(list)
        for event in self.of("X"):
            times = {"start": round(1000 * event["ts"]), "length": round(1000 * event["dur"])}
            self.tracks[self.track(event)].append(event | times)

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def track(self, event):
        return self.names[event["pid"], None], self.names[event["pid"], event["tid"]]

    def arrows(self):
        starts = {(key, e["ts"]): e for key, slices in self.tracks.items() for e in slices}
        ends = zip(self.of("s"), self.of("f"), strict=True)
        return [[starts[self.track(event), event["ts"]] for event in pair] for pair in ends]

    def overlaps(self):
        ordered = [sorted(each, key=lambda e: e["start"]) for each in self.tracks.values()]
        pairs = [pair for slices in ordered for pair in itertools.pairwise(slices)]
        return [(a, b) for a, b in pairs if a["start"] + a["length"] > b["start"]]


def traced(report, folder):
    report.write_trace(folder / "trace.json")
    return Loaded(folder / "trace.json")


def test_a_track_per_core_and_pipe(tmp_path):
    report = multiplied()
    loaded = traced(report, tmp_path)
    pipes = {(f"AIC {n}", pipe) for n in range(4) for pipe in ("MTE2", "MTE1", "M", "FIX", "S")}
    assert set(loaded.tracks) == pipes | {("tasks", "AI Core")}
    assert loaded.overlaps() == []
    mmads = [event for event in loaded.of("X") if event["name"] == "mmad"]
    assert len(mmads) == 4 * 2 * 16 and "matmul.py:" in mmads[0]["args"]["source"]
    assert sum(e["dur"] for e in mmads) / 4 == pytest.approx(report.rows()[0]["mac_us"], rel=0.02)


def test_an_arrow_leads_from_each_set_to_its_wait(tmp_path):
    arrows = traced(added(4 * 8192, buffers=1), tmp_path).arrows()
    assert len(arrows) == 4 * 4 + 2
    for source, target in arrows:
        assert target["name"].startswith(source["name"].replace("set_flag", "wait_flag"))
        assert source["start"] < target["start"]


def test_a_long_launch_ends_in_summaries(tmp_path, monkeypatch):
    monkeypatch.setattr(trace, "_MOST_ROWS", 400)
    report = multiplied()
    loaded = traced(report, tmp_path)
    assert "leaves out" in loaded.document["otherData"]["left_out"]
    assert loaded.overlaps() == []
    last = loaded.tracks["AIC 0", "FIX"][-1]
    assert last["name"].endswith("% busy")
    assert last["ts"] + last["dur"] == pytest.approx(report.task_us, rel=0.05)


def test_a_streams_kernels_lie_under_their_tasks(tmp_path):
    with asc.Stream() as stream:
        first, second = added(8192), added(8192)
    loaded = traced(stream.report(), tmp_path)
    early, late = (e for e in loaded.tracks["AIV 0", "V"] if e["name"] == "add")
    assert 0 < early["ts"] < first.task_us < late["ts"] < first.task_us + second.task_us


@asc.jit
def nothing():
    pass


def test_a_kernel_that_does_nothing(tmp_path):
    report = nothing[3]()
    assert report.advice == [] and "0 of 48" in report.details()
    assert len(tables(report, tmp_path / "csv")["Memory"]) == 3
    assert traced(report, tmp_path).overlaps() == []
    assert "0 of 48" in report._repr_html_()
