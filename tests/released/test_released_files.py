"""The files in this folder were written by commit 75b8bb3, and must open in every later release.

Never write them again. Each `.npz` file holds a launch's arguments, and the results at that commit.
"""

import json
import re
import shutil
import sqlite3
import tomllib
from pathlib import Path

import numpy as np
import pytest

import ascdsl as asc
import tunable
from ascdsl.runtime.kernels import KernelLaunch, interpret
from ascdsl_backends.settings import Settings
from ascdsl_isa.target import load_target
from ascdsl_isa.text import format_program, parse_program, read_program

HERE = Path(__file__).parent


def text_of(name):
    return (HERE / name).read_text(encoding="utf-8")


def holds(new, old):
    """Whether a document still has all that an older one had."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items() if key != "version")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_instruction_keeps_its_operands():
    def words(text):
        return [set(re.findall(r"[\w.]+", line)) for line in text.splitlines()[1:]]

    text = text_of("every_instruction.isa")
    again = format_program(parse_program(text))
    lost = [old - new for old, new in zip(words(text), words(again), strict=True)]
    assert not any(lost)


@pytest.mark.parametrize("name", ["batched_bias", "gelu", "matmul_leakyrelu", "softmax"])
def test_a_program_gives_the_same_results(name):
    program, stored = read_program(HERE / f"{name}.isa"), np.load(HERE / f"{name}.npz")

    def arrays(prefix):
        return {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}

    arguments = {key: each if each.ndim else each.item() for key, each in arrays("before.").items()}
    target, blocks = load_target(program.target), int(stored["blocks"])
    interpret(KernelLaunch(program, target, blocks, arguments, Settings()))
    assert arrays("after.")
    for key, wanted in arrays("after.").items():
        np.testing.assert_array_equal(arguments[key], wanted)


def test_reports_keep_every_figure():
    text = text_of("report.json")
    for number, launch in enumerate(json.loads(text)["launches"], 1):
        report = asc.Report.from_json(text, number)
        assert holds(json.loads(report.to_json())["launches"], [launch])
        assert launch["kernel"] in report.details()


def test_a_tuning_result_keeps_every_trial():
    text = text_of("tuning.json")
    assert holds(json.loads(asc.TuningResult.from_json(text).to_json()), json.loads(text))


def test_a_tuning_store_is_added_to(tmp_path):
    def keys(path):
        with sqlite3.connect(path) as database:
            return set(database.execute("SELECT key FROM launches"))

    store = shutil.copy(HERE / "tuning.sqlite", tmp_path)
    before = keys(store)
    result = asc.tune(tunable.trial, {"tile": [256], "cores": [4]}, workers=0, store=store)
    assert result.best == {"tile": 256, "cores": 4}
    assert len(before) == 6
    assert before < keys(store)


@pytest.mark.parametrize("name", ["dav-2201", "dav-3510"])
def test_a_target_file_that_sets_every_key_is_used(name):
    stated = tomllib.loads(text_of(f"{name}.toml"))
    with asc.options(target=HERE / f"{name}.toml"):
        assert asc.get_target().rates.hbm.read_tb_per_s == stated["rates"]["hbm"]["read_tb_per_s"]
        assert tunable.trial(256, 4).task_us > 0
