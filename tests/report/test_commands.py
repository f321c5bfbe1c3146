"""Reports from `ascdsl run`, and `ascdsl compare`."""

import csv
import html
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl.cli import main

MARKUP = "</script><img src=x onerror=alert(1)>"
SCRIPT = f"""\
import sys
import numpy as np
import ascdsl as asc

@asc.jit
def load(x, count):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(x)
    tile = asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 4096)
    asc.data_copy(tile, gm, count)  # 搬入 {MARKUP}

for count in sys.argv[1:]:
    print(load[2](np.zeros(4096, np.float16), int(count)))
"""
FLAGS = ["--json", "r.json", "--csv", "csv", "--trace", "t.json", "--html", "r.html"]


def ascdsl(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(SCRIPT, "utf-8")


def test_several_launches_with_every_flag():
    output = ascdsl("run", "k.py", *FLAGS, "--", "128", "4096", "128")
    assert [output.count(text) for text in ("==== launch", "Roofline", "unit  cores")] == [3, 2, 3]
    times = [asc.Report.from_json(Path("r.json").read_bytes(), n).task_us for n in (1, 2, 3)]
    assert times[0] == times[2] < times[1]
    with Path("csv/Memory.csv").open() as file:
        assert [row["launch"] for row in csv.DictReader(file)] == list("112233")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    starts = [event["ts"] for event in events if event["name"].startswith("load on")]
    assert starts == pytest.approx([0, times[0], times[0] + times[1]])
    assert Path("r.html").read_text("utf-8").count("<option ") == 3


def test_an_isa_program_with_every_flag_on_the_other_target():
    ascdsl("compile", "k.py", "-Dx=half", "-Dcount=128", "--target", "dav-3510", "-o", "k.isa")
    assert "k.py:10" in ascdsl("run", "k.isa", "--blocks", "2", "--shape", "x=128", *FLAGS)
    assert "data_copy" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("arguments", [[], ["--no-timing", "--", "128"]])
def test_every_flag_with_nothing_timed(arguments):
    ascdsl("run", "k.py", *FLAGS, *arguments)
    assert len(list(Path("csv").iterdir())) == 8
    assert len(json.loads(Path("r.json").read_text("utf-8"))["launches"]) == bool(arguments)


def test_the_users_text_stays_text():
    ascdsl("run", "k.py", "--html", "r.html", "--", "128")
    text = Path("r.html").read_text("utf-8")
    assert "<img" not in text and f"搬入 {html.escape(MARKUP)}" in text


def test_a_fault_gets_a_page_but_overwrites_nothing():
    ascdsl("run", "k.py", *FLAGS, "--", "128", "8192", status=1)
    failed = Path("r.html").read_text("utf-8")
    assert (
        "error[bounds]" in failed and 'id="fault-file-1-line-10"' in failed and "Roofline" in failed
    )
    assert not Path("r.json").exists()
    Path("r.html").write_text("old")
    assert "r.failed.html" in ascdsl("run", "k.py", *FLAGS, "--", "8192", status=1)
    assert Path("r.html").read_text() == "old"
    assert "error[bounds]" in Path("r.failed.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("ending", "status", "shown"),
    [
        (f"assert False, {MARKUP!r}", 1, f"AssertionError: {html.escape(MARKUP)}"),
        ("sys.exit(3)", 3, "exited with status 3"),
        ("load[0]", 2, "needs at least one block"),
    ],
)
def test_a_script_that_fails_by_itself_gets_a_page(ending, status, shown):
    Path("k.py").write_text(f"{SCRIPT}{ending}\n", "utf-8")
    assert "r.html was not written" in ascdsl("run", "k.py", *FLAGS, status=status)
    assert not Path("r.html").exists()
    assert "r.html shows this failure" in ascdsl("run", "k.py", *FLAGS, "--", "128", status=status)
    text = Path("r.html").read_text("utf-8")
    assert "The script failed" in text and shown in text and "Roofline" in text
    assert "<img" not in text and not Path("r.json").exists()


def test_the_overview_has_the_arguments_that_differ():
    script = SCRIPT.replace("load(x, count)", "load(x, count, SHAPE: asc.ConstExpr)")
    script = script.replace("int(count))", f"int(count), Shape(1, count + {MARKUP[9:]!r}))")
    shape = "import collections; Shape = collections.namedtuple('Shape', 'rows note')\n"
    Path("k.py").write_text(shape + script, "utf-8")
    ascdsl("run", "k.py", "--html", "r.html", "--", "4096", "128", "256")
    text = Path("r.html").read_text("utf-8")
    rows = re.findall(r"<tr data-launch.*?</tr>", text, re.S)
    assert [re.findall(r">([\w.]+)=", row) for row in rows] == [["count", "SHAPE.note"]] * 3
    assert ["fastest" in row for row in rows] == [False, True, False]
    assert "count=128" in rows[1] and "<img" not in text


def test_compare():
    ascdsl("run", "k.py", "--json", "a.json", "--", "4096")
    ascdsl("run", "k.py", "--json", "b.json", "--", "4096", "128")
    assert "--launches" in ascdsl("compare", "a.json", "b.json", status=2)
    assert "B is 1." in ascdsl("compare", "a.json", "b.json", "--launches", "1", "2")
    assert ascdsl("compare", "b.json", "b.json").count("the same time") == 2
    assert "no launch 3" in ascdsl("compare", "a.json", "b.json", "--launches", "1", "3", status=2)
    assert "k.py: it is not JSON" in ascdsl("compare", "a.json", "k.py", status=2)
