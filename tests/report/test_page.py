"""The HTML page, as text and in a browser."""

import html
import json
import re
import shutil
import subprocess

import pytest

from ascdsl_backends.report.page import page
from report_kernels import added, multiplied

CHROMIUM = shutil.which("chromium")
PROBE = """
<script>
const lanes = document.querySelector(".timeline"), canvas = lanes.querySelector("canvas");
const range = () => lanes.querySelector("output").textContent.match(/[0-9.]+/g).map(Number);
const seen = { whole: range(), pictures: [canvas.toDataURL()] };
lanes.querySelector("[data-zoom]").click();
seen.zoomed = range();
seen.pictures.push(canvas.toDataURL());
const box = canvas.getBoundingClientRect();
seen.tips = [];
for (let x = 110; x < box.width; x += 5) {
  const point = { clientX: box.left + x, clientY: box.top + 60 };
  canvas.dispatchEvent(new PointerEvent("pointermove", point));
  seen.tips.push(lanes.querySelector(".tip").textContent);
}
document.querySelector(".advice a").click();
seen.marked = document.querySelector(".marked").textContent;
const select = document.querySelector("select");
select.selectedIndex = 1;
select.dispatchEvent(new Event("change"));
seen.second = document.querySelector(".launch:not([hidden]) output").textContent;
document.body.textContent = JSON.stringify(seen);
</script>
"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_in_a_browser(tmp_path):
    reports = multiplied(l1_buffers=1), added()
    path = tmp_path / "report.html"
    path.write_text(page(reports) + PROBE, "utf-8")
    flags = "headless", "no-sandbox", "disable-gpu", "disable-background-networking", "dump-dom"
    offline = "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"
    command = [CHROMIUM, *(f"--{flag}" for flag in flags), *offline, path.as_uri()]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", output.stdout, re.S)[1]))

    first, second = (report.summary.timing.critical_us for report in reports)
    assert seen["whole"] == pytest.approx([0, first], abs=0.001)
    assert seen["zoomed"] == pytest.approx([0.3 * first, 0.7 * first], abs=0.001)
    assert seen["pictures"][0] != seen["pictures"][1]
    assert any(re.match(r"mmad: .*\nmatmul.py:\d+  asc.mmad", tip) for tip in seen["tips"])
    assert "wait_flag(HardEvent.MTE1_MTE2" in seen["marked"]
    assert seen["second"] == f"0.000 us to {second:.3f} us"


def test_the_page_needs_no_other_file():
    assert re.findall(r"""(?:src|href)="(?!#")|url\(|@import""", page([multiplied()])) == []


def test_a_long_launch_stays_small_and_says_what_it_left_out():
    text = page([multiplied(4096, 4096, 2048, grid=(4, 6))])
    assert len(text.encode()) < 5 << 20
    assert re.search(r"leaves out the other [\d,]+", text)


def test_many_launches_share_the_page():
    text = page([added(8192)] * 30)
    assert text.count('<article class="launch"') == 24 and "the 6 after them are left out" in text


def test_a_notebook_gets_the_page_in_a_frame():
    frame = multiplied()._repr_html_()
    inner = html.unescape(re.fullmatch(r'<iframe srcdoc="([^"]*)".*></iframe>', frame)[1])
    assert inner == page([multiplied()])
