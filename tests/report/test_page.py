"""The HTML page as text: its figures, and what it leaves out."""

import base64
import collections
import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
from ascdsl_backends.interpreter.timing import clock
from ascdsl_backends.report import page as pages
from ascdsl_backends.report.page import page
from report_kernels import added, launch, mixed, multiplied

COLUMNS = {"M": "mac_us", "V": "vec_us", "FIX": "fixpipe_us"} | {
    pipe: f"{pipe.lower()}_us" for pipe in ("MTE1", "MTE2", "MTE3")
}


def slices(report, folder):
    """Those of the trace, each with its core and its pipe."""
    report.write_trace(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if "_name" in e["name"]}
    return [
        (names[e["pid"], None], names[e["pid"], e["tid"]], e)
        for e in events
        if e["ph"] == "X" and "args" in e
    ]


def source_rows(text):
    """The cells from "busy us" to "cores" of each row of the source view that has them."""
    cells = r"\s*".join([r"<td[^>]*>([^<]*)</td>"] * 4 + [r"<td>(\d+ AI[CV])</td>"])
    return re.findall(cells, text)


def timelines(text):
    return list(map(json.loads, re.findall(r'application/json">(.*?)</script>', text)))


@pytest.mark.parametrize("target", ["dav-2201", "dav-3510"])
@pytest.mark.parametrize("unit_flag", [False, True])
def test_each_line_has_the_times_of_its_slices_in_the_trace(tmp_path, target, unit_flag):
    report, traced = mixed(target, unit_flag=unit_flag), collections.defaultdict(list)
    for core, pipe, event in slices(report, tmp_path):
        key = event["args"]["source"], event["args"].get("called from", ""), core[:3], pipe
        traced[key].append((core, event["cat"], event["dur"]))
    shown = source_rows(page([report]))
    uses = [(line, use) for line in report.summary.timing.lines for use in line.uses]
    timed = [(line, use) for line, use in uses if use.busy_us + use.stalled_us]
    assert len(timed) > 15 and {use.cores for _, use in timed} == {2, 4}
    for line, use in timed:
        here, *callers = (f"{each.file}:{each.line}" for each in (line.place, *use.callers))
        own = traced.pop((here, ", ".join(callers), use.unit.upper(), line.pipe))
        cores = len({core for core, _, _ in own})
        sums = [sum(us for _, cat, us in own if cat == kind) / cores for kind in ("work", "wait")]
        rounding = 0.002 * len(own) / cores  # a slice is a whole number of nanoseconds, and not 0
        assert (use.cores, [use.busy_us, use.stalled_us]) == (
            cores,
            pytest.approx(sums, abs=rounding),
        )
        times = [f"{us:.3f}" if us else "" for us in (use.busy_us, use.stalled_us)]
        assert (*times, f"{use.count:,}", line.pipe, f"{cores} {use.unit.upper()}") in shown
    assert max(us for rest in traced.values() for _, _, us in rest) <= 0.002


@pytest.mark.parametrize("unit_flag", [False, True])
def test_the_source_view_and_the_timeline_add_up_to_the_pipe_table(unit_flag):
    report = mixed(unit_flag=unit_flag)
    text, waiting = page([report]), report.summary.timing.fixpipe_waiting_us
    (data,) = timelines(text)
    length, kind = (
        np.frombuffer(base64.b64decode(data[name]), dtype)
        for name, dtype in (("length", "<f4"), ("kind", "u1"))
    )
    in_source, in_timeline = collections.Counter(), collections.Counter()
    for busy, idle, _, pipe, cores in source_rows(text):
        assert float(busy or 0) + float(idle or 0) < report.task_us
        in_source[cores[-3:], pipe] += float(busy or 0) * int(cores[:-4])
    for track in data["tracks"]:
        own = slice(track["first"], track["last"])
        work = length[own][kind[own] != data["wait"]].sum() / data["mhz"]
        in_timeline[track["core"][:3], track["pipe"]] += work
    for row in report.rows():
        for pipe, column in COLUMNS.items():
            key, figure = (row["unit"].upper(), pipe), row[column]
            work = figure - waiting if key == ("AIC", "FIX") else figure
            sums = [in_source[key] / row["cores"], in_timeline[key] / row["cores"]]
            assert sums == pytest.approx([work, work], abs=0.003)


def test_a_wait_for_a_unit_flag_is_no_work():
    plain, flagged = mixed(), mixed(unit_flag=True)
    work, waiting = plain.rows()[0]["fixpipe_us"], flagged.summary.timing.fixpipe_waiting_us
    assert waiting > work
    assert flagged.rows()[0]["fixpipe_us"] - waiting == pytest.approx(work, rel=0.05)
    assert "of which waiting" in flagged.details() and "of which waiting" not in plain.details()


@asc.jit
def first_core_fills():
    tile = asc.LocalTensor(asc.half, asc.TPosition.VECOUT, 0, 8192)
    if asc.get_block_idx() == 0:
        asc.duplicate(tile, 1.0, 8192)


def test_a_line_is_not_divided_by_cores_that_skip_it():
    alone, among_four = (launch(first_core_fills, blocks) for blocks in (1, 4))
    expected = (f"{alone.rows()[0]['vec_us']:.3f}", "", "1", "V", "1 AIV")
    assert expected in source_rows(page([among_four]))


def test_launches_and_cores_with_few_instructions_leave_room_to_the_others():
    reports = [mixed(), *[added(8192)] * 4]
    needed = sum(report.profile.cores["serial"].sum() for report in reports)
    assert "leaves out" not in page(reports, most_rows=needed)
    assert page(reports, most_rows=needed - 10).count("leaves out") == 1


def test_a_cube_core_gets_the_room_that_its_vector_cores_leave(monkeypatch):
    issued = mixed().profile.cores["serial"]
    assert issued.max() > 2 * issued.min()
    monkeypatch.setattr(clock, "TIMELINE_ROWS", int(issued.sum()))
    assert "leaves out" not in page([mixed.__wrapped__()])


def test_the_parts_without_a_measurement_link_to_their_lines():
    report = mixed("dav-3510", ub_buffers=2)
    text, trust = page([report]), report.summary.timing.trust
    assert f"A chip may differ by about {trust.error:.0%}" in text
    part = trust.unmeasured[0]
    row = re.search(rf"<td>unmeasured: {part.name}</td>.*?</tr>", text, re.S)[0]
    assert f'line-{part.places[0].line}">' in row


def test_the_source_view_says_what_it_leaves_out(monkeypatch):
    assert "no room for" not in page([mixed()])
    monkeypatch.setattr(pages, "_MOST_LINES", 2)
    text = page([mixed()])
    assert re.search(r"no room for \d+ more lines", text)
    links = {*re.findall(r'href="#(.*?)"', text), *re.findall(r'"anchor": "([^"]+)"', text)}
    assert links and links <= set(re.findall(r' id="(.*?)"', text))


def test_a_report_of_the_release_gets_a_page():
    text = (Path(__file__).parents[1] / "released/report.json").read_text("utf-8")
    report = asc.Report.from_json(text, 1)
    shown = page([report])
    assert "comes from an earlier release" in shown
    for line in report.summary.timing.lines:
        assert f'line-{line.place.line}"' in shown


def test_the_page_needs_no_other_file():
    assert re.findall(r"""(?:src|href)="(?!#)|url\(|@import""", page([multiplied()])) == []


def test_a_long_launch_stays_small_and_says_what_it_left_out():
    text = page([multiplied(4096, 4096, 2048, grid=(4, 6))])
    assert len(text.encode()) < 5 << 20
    assert re.search(r"leaves out the other [\d,]+", text)


def test_many_launches_share_the_page():
    text = page([*[added(2 * 8192)] * 29, added(8192)])
    shown = re.findall(r'<article class="launch" id="launch-(\d+)"', text)
    assert shown == [*map(str, range(1, 24)), "30"] and "those of the other 6" in text
    assert text.count("<tr data-launch") == 30 and text.count('class="fastest"') == 1


def test_a_notebook_gets_the_page_in_a_frame():
    frame = multiplied()._repr_html_()
    inner = html.unescape(re.fullmatch(r'<iframe srcdoc="([^"]*)".*></iframe>', frame)[1])
    assert inner == page([multiplied()])
