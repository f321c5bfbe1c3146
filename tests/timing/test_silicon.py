"""The model against the times that the vendor measured. The rates were fitted to these rows."""

import csv
import sys
from pathlib import Path
from statistics import median

import pytest
from click.testing import CliRunner

import ascdsl as asc

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
sys.path.append(str(BENCHMARKS))

from silicon_cases import PIPES, read_rows  # noqa: E402

SLOW = ("add case0", "data_copy ub_1", "matmul case", "matmul_basic_api case2")
SLOW += ("quant_group_matmul case0", "quant_group_matmul case2")
QUICK_ROWS = [row for row in read_rows("calibration") if not row.name.startswith(SLOW)]


@pytest.mark.parametrize("row", QUICK_ROWS, ids=lambda row: f"{row.name} {row.target}")
def test_task_time_and_busiest_pipe(row):
    times = row.times(row.launch())
    assert times["task_us"] == pytest.approx(row.measured["task_us"], rel=0.12)
    busiest = max(PIPES, key=lambda pipe: row.measured.get(pipe, 0))
    if row.measured.get(busiest, 0) > 0.5 * row.measured["task_us"]:
        assert max(PIPES, key=times.get) == busiest


@pytest.mark.parametrize("row", read_rows("cycles"), ids=lambda row: row.name)
def test_vector_cycles(row):
    modelled = row.times(row.launch())["vec_us"]
    assert modelled == pytest.approx(row.measured["vec_us"], rel=0.12)


def test_the_short_library_matmuls():
    rows = [row for row in read_rows("library") if row.is_short_matmul]
    errors = [row.launch().task_us / row.measured["task_us"] - 1 for row in rows]
    assert median(map(abs, errors)) < 0.15


def test_large_adds_in_a_network_pay_for_their_write_backs():
    for row in (row for row in read_rows("library") if row.is_large_add):
        with asc.options(l2="steady"):
            assert row.launch().task_us == pytest.approx(row.measured["task_us"], rel=0.15)


def test_the_benchmark_writes_the_measured_tables_columns(tmp_path):
    import silicon

    arguments = ["--only", "add case3", "--csv", str(tmp_path / "out.csv")]
    assert CliRunner().invoke(silicon.main, arguments).exit_code == 0
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    measured = (BENCHMARKS / "silicon_cases" / "measured" / "calibration.csv").read_text()
    assert ",".join(header) == measured.splitlines()[0]
    assert [row[2:5] for row in rows] == [["dav-2201", "aiv", "48"], ["dav-3510", "aiv", "64"]]
    assert all(float(row[5]) > float(row[6]) > 0 for row in rows)
