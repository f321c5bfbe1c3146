"""The kernels that the vendor measured on real chips, written in the DSL, and their figures."""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "samples"))

import ascdsl as asc
from silicon_cases import (
    add,
    bank_conflicts,
    data_copy,
    gelu,
    matmul_gelu,
    matmul_mx,
    matmuls,
    nd_to_nz,
)

SAMPLES = {
    "add_high_performance": add.run,
    "bank_conflict_nd2nz": nd_to_nz.run,
    "bank_conflict_ub": bank_conflicts.run,
    "data_copy": data_copy.run,
    "gelu_eltwise_high_performance": gelu.run_extended,
    "gelu_high_performance": gelu.run,
    "matmul_basic_api_high_performance": matmuls.run_basic,
    "matmul_gelu_high_performance": matmul_gelu.run,
    "matmul_high_performance": matmuls.run_high_level,
    "matmul_mxfp4_basic_api_high_performance": matmul_mx.run,
}
"""Each takes a case, a number of cores and a divisor of the problem's size."""

PIPES = ("mac_us", "vec_us", "scalar_us", "mte1_us", "mte2_us", "mte3_us", "fixpipe_us")
TIMES = ("task_us", "core_us", *PIPES)


@dataclass(frozen=True)
class Row:
    sample: str
    case: str
    target: str
    unit: str
    cores: int
    measured: dict[str, float]
    """The published times, by column. A row to predict has none."""

    @property
    def name(self):
        return f"{self.sample.removesuffix('_high_performance')} {self.case}"

    def launch(self, shrink=1):
        """Some of these kernels have races on the chip too, so nothing is checked."""
        with asc.options(target=self.target, numerics=False, check=False):
            return SAMPLES[self.sample](self.case, self.cores, shrink)

    def times(self, report):
        (row,) = (row for row in report.rows() if row["unit"] == self.unit)
        return {column: row[column] for column in TIMES}


def read_rows(table):
    """The rows of `calibration`, `predict` or `cycles`, whose one time is the vector pipe's."""
    with (Path(__file__).parent / "measured" / f"{table}.csv").open(encoding="utf-8") as file:
        lines = [{"vec_us": line.get("derived_us")} | line for line in csv.DictReader(file)]
    return [
        Row(
            *(line[column] for column in ("sample", "case", "target", "unit")),
            int(line["cores"]),
            {column: float(line[column]) for column in TIMES if line.get(column)},
        )
        for line in lines
    ]
