import io
import sys

import pytest

from ascdsl.cli import progress


@pytest.mark.parametrize(("terminal", "seconds", "shown"), [(1, 5, 1), (1, 0, 0), (0, 5, 0)])
def test_only_a_long_launch_on_a_terminal_shows_progress(monkeypatch, terminal, seconds, shown):
    stream, now = io.StringIO(), [100.0]
    monkeypatch.setattr(stream, "isatty", lambda: bool(terminal), raising=False)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    monkeypatch.setenv("TERM", "xterm")
    display = progress.Progress()
    display("matmul", 10)
    now[0] += seconds
    display("[matmul]", 1234567)
    display.clear()
    assert ("[matmul]: 1,234,567 instructions" in stream.getvalue()) == bool(shown)
