"""Each sample runs as a script, at a small size, and says that its result is right."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from ascdsl.cli import main

SAMPLES = Path(__file__).parent.parent / "samples"
SMALL = {
    "add": "--size 100",
    "batched_bias": "--batch 6",
    "blaze_matmul": "--shape 70 90 40",
    "flash_attention": "--queries 33 --keys 65 --depth 16",
    "gelu": "--size 100",
    "grouped_matmul": "--shape 48 32",
    "grouped_mx_matmul": "--shape 48 64",
    "matmul": "--size 100",
    "moe": "--tokens 8 --experts 3",
    "mx_matmul": "--shape 40 50 64",
    "softmax": "--rows 9",
}
LAST_WORDS = {
    "aicpu_operators": "60 rows for the experts",
    "property_testing": "sync mutants",
    "tune_matmul": "matches the reference",
}


@pytest.mark.parametrize("name", sorted(path.stem for path in SAMPLES.glob("*.py")))
def test_sample(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = str(SAMPLES / f"{name}.py")
    call = ["run", path, "-q", "--", *SMALL.get(name, "").split()]
    if name == "tune_matmul":
        call = ["tune", path, "--budget", "4", "--workers", "0", "--store", "trials"]
    result = CliRunner().invoke(main, call)
    assert result.exit_code == 0, result.output
    assert LAST_WORDS.get(name, "numpy") in result.output
    assert "warning[" not in result.output
    assert f"({name}.py)" in (SAMPLES / "README.md").read_text("utf-8")
