"""What keeps the start of a script short."""

import subprocess
import sys

import pytest

from ascdsl.frontend import parsing


def test_compiling_a_kernel_loads_no_heavy_library():
    script = (
        "import sys, ascdsl as asc\n"
        "@asc.jit\n"
        "def kernel():\n"
        "    asc.duplicate(asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 16), 1, 16)\n"
        "kernel.compile()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"hypothesis", "jinja2", "matplotlib", "ml_dtypes", "numba", "optuna", "torch"}
    assert heavy.isdisjoint(loaded)


@pytest.fixture
def parse_afresh(monkeypatch, tmp_path):
    """Parses as a new process would whose cache lies in `tmp_path / "cache"`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda: parsing._parser.__wrapped__().parse("\ndef f(x):\n  x += 1\n", "function")


def test_the_parser_is_kept_and_survives_a_damaged_file(parse_afresh, tmp_path):
    built = parse_afresh()
    (kept,) = (tmp_path / "cache/ascdsl/parser").glob("*/tables")
    written = kept.stat()
    assert parse_afresh() == built
    assert kept.stat().st_ino == written.st_ino

    kept.write_bytes(kept.read_bytes()[:100])
    assert parse_afresh() == built
    assert kept.stat().st_size > 100


def test_the_parser_needs_no_cache_folder(parse_afresh, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert parse_afresh().data == "definition"
