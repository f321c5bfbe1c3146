"""Each sample runs as a script, at a small size, and says that its result is right."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from ascdsl.cli import main

SAMPLES = Path(__file__).parent.parent / "samples"
PATHS = {path.stem: path for path in SAMPLES.rglob("*.py") if path.stem != "common"}
SMALL = {
    "add": "--size 100",
    "add_rmsnorm": "--tokens 3 --hidden 128",
    "batched_bias": "--batch 6",
    "blaze_matmul": "--shape 70 90 40",
    "decoder_layer": "--tokens 2 --kv-heads 1 --longest 130",
    "flash_attention": "--queries 33 --keys 65 --depth 16",
    "gelu": "--size 100",
    "grouped_matmul": "--shape 48 32",
    "grouped_mx_matmul": "--shape 48 64",
    "matmul": "--size 100",
    "moe": "--tokens 8 --experts 3",
    "mx_matmul": "--shape 40 50 64",
    "paged_attention": "--sequences 2 --longest 300",
    "rope": "--tokens 5 --heads 3",
    "softmax": "--rows 9",
    "topk_gating": "--tokens 19",
    "w8a8": "--shape 64 1024 --tokens 1 --tokens 19",
}
LAST_WORDS = {
    "aicpu_operators": "60 rows for the experts",
    "property_testing": "sync mutants",
    "rmsnorm_model": "gives the same result",
    "tune_matmul": "matches the reference",
}


@pytest.mark.parametrize("name", sorted(PATHS))
def test_sample(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if PATHS[name].parent.name == "pytorch":
        pytest.importorskip("torch", reason="torch is optional, and is not installed")
    path = str(PATHS[name])
    call = ["run", path, "-q", "--", *SMALL.get(name, "").split()]
    if name == "tune_matmul":
        call = ["tune", path, "--budget", "4", "--workers", "0", "--store", "trials"]
    result = CliRunner().invoke(main, call)
    assert result.exit_code == 0, result.output
    assert LAST_WORDS.get(name, "numpy") in result.output
    assert "warning[" not in result.output
    assert f"({PATHS[name].relative_to(SAMPLES).as_posix()})" in (SAMPLES / "README.md").read_text(
        "utf-8"
    )
