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
    division,
    gelu,
    library,
    matmul_gelu,
    matmul_mx,
    matmuls,
    nd_to_nz,
    quant_matmul,
    softmax,
)

SAMPLES = {
    "add_high_performance": add.run,
    "bank_conflict_nd2nz": nd_to_nz.run,
    "bank_conflict_ub": bank_conflicts.run,
    "data_copy": data_copy.run,
    "gelu_eltwise_high_performance": gelu.run_extended,
    "gelu_high_performance": gelu.run,
    "library_add": library.add,
    "library_matmul": library.matmul,
    "matmul_basic_api_high_performance": matmuls.run_basic,
    "matmul_gelu_high_performance": matmul_gelu.run,
    "matmul_high_performance": matmuls.run_high_level,
    "matmul_mxfp4_basic_api_high_performance": matmul_mx.run,
    "quant_group_matmul_high_performance": quant_matmul.run,
    "reg_trait": division.run,
    "softmax_high_performance": softmax.run,
}
"""Each takes a case, a number of cores and a divisor of the problem's size."""

NOT_PORTED = {("reg_trait", "case2")}
"""It uses pairs of registers, which only C++ kernels have."""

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
    """The published times, by column."""

    @property
    def name(self):
        return f"{self.sample.removesuffix('_high_performance')} {self.case}"

    @property
    def is_short_matmul(self):
        return self.sample == "library_matmul" and self.measured["task_us"] < 100

    @property
    def is_large_add(self):
        return self.sample == "library_add" and self.measured["task_us"] > 40

    def launch(self, shrink=1):
        """Some of these kernels have races on the chip too, so nothing is checked."""
        with asc.options(target=self.target, numerics=False, check=False):
            return SAMPLES[self.sample](self.case, self.cores, shrink)

    def times(self, report):
        (row,) = (row for row in report.rows() if row["unit"] == self.unit)
        return {column: row[column] for column in TIMES}


def read_rows(table):
    """The rows of `calibration`, `validation`, `library` or `cycles`, which has only `vec_us`."""
    if table == "library":
        lines = list(library.lines())
    else:
        with (Path(__file__).parent / "measured" / f"{table}.csv").open(encoding="utf-8") as file:
            lines = [{"vec_us": line.get("derived_us")} | line for line in csv.DictReader(file)]
    return [
        Row(
            *(line[column] for column in ("sample", "case", "target", "unit")),
            int(line["cores"]),
            {column: float(line[column]) for column in TIMES if line.get(column)},
        )
        for line in lines
        if (line["sample"], line["case"]) not in NOT_PORTED
    ]
