"""The HTML page in Chromium, used as a person uses it. It needs the `dev` extra."""

import re
import shutil

import pytest

from ascdsl_backends.report.page import page
from report_kernels import mixed

playwright = pytest.importorskip("playwright.sync_api", reason="needs the package playwright")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

WIDTH, HEIGHT = 1024, 600
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def window():
    with playwright.sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=offline)
        expect.set_options(timeout=30_000)
        yield browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, offline=True)
        browser.close()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    arguments = [{"unit_flag": "False", "note": MARKUP}, {"unit_flag": "True"}]
    text = page([mixed(), mixed(unit_flag=True)], arguments=arguments)
    # The timeline's data gets markup too, as if the source had it.
    path.write_text(text.replace('"asc.fixpipe(', '"<img src=x>asc.fixpipe('), "utf-8")
    return path.as_uri()


@pytest.fixture
def tab(window, address):
    errors = []

    def note(error):
        errors.append(error)

    window.on("pageerror", note)
    window.mouse.move(0, 0)
    window.goto("about:blank")
    window.goto(address)
    yield window
    window.remove_listener("pageerror", note)
    assert errors == []


def shown(tab, selector):
    return tab.locator(f".launch:not([hidden]) {selector}")


def press(tab, *keys):
    """Returns what the page then says of the selected instruction."""
    for key in keys:
        tab.keyboard.press(key)
    return shown(tab, ".selection").inner_text()


def test_the_keyboard_follows_a_wait_to_its_cause_and_to_the_source_and_back(tab):
    shown(tab, ".lanes").focus()
    assert "on AIC 0, pipe MTE2" in press(tab, "ArrowRight")
    assert "on AIV 0, pipe S" in press(tab, *["ArrowDown"] * 8, "Home")
    waits = (text for _ in range(9) if "idle for" in (text := press(tab, "ArrowRight")))
    wait, cause = next(waits).split("Released by ")
    assert "cross_core_wait_flag(READY" in wait
    assert re.match(r"cross_core_set_flag .* on AIC 0, pipe FIX\n.*ladder.py:\d+ .*READY", cause)
    assert press(tab, "r").startswith(cause.split("\n")[0])

    before = tab.evaluate("scrollY")
    tab.keyboard.press("Enter")
    expect(tab.locator(".marked")).to_contain_text("cross_core_set_flag(READY")
    expect(tab.locator(".marked")).to_be_in_viewport()
    tab.keyboard.press("Escape")
    expect(shown(tab, ".lanes")).to_be_focused()
    assert tab.evaluate("scrollY") == before and tab.locator(".back").is_hidden()
    assert "<img src=x>asc.fixpipe" in press(tab, "ArrowLeft", "ArrowLeft")
    assert tab.locator("img").count() == 0


def test_the_selection_comes_into_view_and_the_keyboard_returns_to_a_chosen_launch(tab):
    tab.locator("select").select_option("launch-2")
    lanes = shown(tab, ".lanes")
    lanes.focus()
    lanes.evaluate("lanes => lanes.scrollIntoView({block: 'end'})")
    press(tab, "ArrowRight")
    expect(shown(tab, ".selection")).to_be_in_viewport()
    tab.keyboard.press("Enter")
    tab.keyboard.press("Escape")
    expect(tab.locator(".back")).to_be_hidden()
    tab.wait_for_timeout(100)
    expect(lanes).to_be_focused()


def test_the_tooltip_follows_a_pan_and_stays_in_the_window(tab):
    canvas, tip = shown(tab, "canvas"), shown(tab, ".tip")
    tab.evaluate("top => scrollTo(0, top)", canvas.bounding_box()["y"] - HEIGHT + 40)
    box = canvas.bounding_box()
    tab.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 28)
    for _ in range(5):
        tab.keyboard.press("w")
    for _ in range(3):
        before = tip.inner_text()
        for _ in range(5):
            tab.keyboard.press("a")
        left, right = map(float, re.findall(r"[\d.]+", shown(tab, "output").inner_text()))
        pointed = left + (right - left) * (box["width"] * 0.9 - 104) / (box["width"] - 104)
        text, place = tip.inner_text(), tip.bounding_box()
        assert text != before and "AIC 0, pipe MTE2" in text
        length, start = map(float, re.search(r"for ([\d.]+) us from ([\d.]+)", text).groups())
        assert start - 0.01 < pointed < start + length + 0.01
        assert place["x"] + place["width"] <= WIDTH and place["y"] + place["height"] <= HEIGHT


def test_the_picker_and_the_page_agree_after_back(tab):
    def check(number):
        expect(shown(tab, "h1")).to_contain_text(f"Launch {number}: ")
        expect(tab.locator("select")).to_have_value(f"launch-{number}")
        expect(tab.locator(".overview [aria-current]")).to_contain_text(f"{number}: ")

    expect(tab.locator(".overview")).to_contain_text(f"note={MARKUP}")
    tab.select_option("select", "launch-2")
    check(2)
    whole = mixed(unit_flag=True).summary.timing.critical_us
    assert shown(tab, "output").inner_text() == f"0.000 us to {whole:.3f} us"
    shown(tab, ".lanes").focus()
    wait = press(tab, "ArrowRight", *["ArrowDown"] * 3, "Home")
    assert re.match(r"(?s)fixpipe waits \(unit flag\).*idle for.*Released by mmad", wait)
    tab.goto("about:blank")
    tab.go_back()
    check(2)
    tab.go_back()
    check(1)


def test_nothing_is_cut_off_in_a_narrow_window(tab):
    cut = tab.eval_on_selector_all(
        "html, .card, .scrolled, td, code",
        "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)",
    )
    assert cut == []
    listed = " ".join(shown(tab, ".tensors").all_inner_texts())
    assert all(each.name in listed for buffer in mixed().summary.memory for each in buffer.tensors)


def test_a_jump_stays_inside_a_notebooks_frame(tab, tmp_path):
    (tmp_path / "notebook.html").write_text(mixed()._repr_html_(), "utf-8")
    tab.goto((tmp_path / "notebook.html").as_uri())
    frame = tab.frame_locator("iframe")
    link = frame.locator(".advice a").first
    link.click()
    expect(frame.locator(".marked .note")).to_have_text(link.inner_text().split(":")[1])
    frame.locator(".back").click()
    expect(frame.locator(".marked")).to_have_count(0)
    expect(link).to_be_focused()
