"""The CSV files of the vendor's profiler, with the columns that it publishes for Atlas A2."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.interpreter.timing.records import TimedCore
from ascdsl_backends.report.figures import Figures
from ascdsl_isa.machine.core import Pipe, Space, Unit

VERSION = 2
_GB = 2**30

_BASIC_INFO = (
    "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,Current Freq,"
    "Rated Freq,ascdsl_version"
)
_EVERY_CORE = "block_id sub_block_id aic_time(us) aic_total_cycles aiv_time(us) aiv_total_cycles"
_PER_CORE = {
    "PipeUtilization": """
        aic_cube_time(us) aic_cube_ratio aiv_vec_time(us) aiv_vec_ratio ai*_scalar_time(us)
        ai*_scalar_ratio aic_mte1_time(us) aic_mte1_ratio ai*_mte2_time(us) ai*_mte2_ratio
        ai*_mte3_time(us) ai*_mte3_ratio aic_fixpipe_time(us) aic_fixpipe_ratio
        ai*_icache_miss_rate aic_mte1_active_bw(GB/s) ai*_mte2_active_bw(GB/s)
        ai*_mte3_active_bw(GB/s) aic_fixpipe_active_bw(GB/s)""",
    "ArithmeticUtilization": """
        aic_cube_ratio aic_cube_fp16_ratio aic_cube_int8_ratio aic_cube_fops
        aic_cube_total_instr_number aic_cube_fp_instr_number aic_cube_int_instr_number
        aiv_vec_ratio aiv_vec_fp32_ratio aiv_vec_fp16_ratio aiv_vec_int32_ratio
        aiv_vec_int16_ratio aiv_vec_misc_ratio aiv_vec_fops""",
    "L2Cache": """
        ai*_write_cache_hit ai*_write_cache_miss_allocate ai*_r0_read_cache_hit
        ai*_r0_read_cache_miss_allocate ai*_r1_read_cache_hit ai*_r1_read_cache_miss_allocate
        ai*_write_hit_rate(%) ai*_read_hit_rate(%) ai*_total_hit_rate(%)""",
    "Memory": """
        aiv_ub_to_gm_bw(GB/s) aiv_gm_to_ub_bw(GB/s) aic_l1_read_bw(GB/s) aic_l1_write_bw(GB/s)
        ai*_main_mem_read_bw(GB/s) ai*_main_mem_write_bw(GB/s) aic_mte1_instructions
        aic_mte1_ratio ai*_mte2_instructions ai*_mte2_ratio ai*_mte3_instructions ai*_mte3_ratio
        read_main_memory_datas(KB) write_main_memory_datas(KB) GM_to_L1_datas(KB)
        L1_to_GM_datas(KB)(estimate) L0C_to_L1_datas(KB) L0C_to_GM_datas(KB) GM_to_UB_datas(KB)
        UB_to_GM_datas(KB) GM_to_L1_bw_usage_rate(%) L1_to_GM_bw_usage_rate(%)(estimate)
        L0C_to_L1_bw_usage_rate(%) L0C_to_GM_bw_usage_rate(%) GM_to_UB_bw_usage_rate(%)
        UB_to_GM_bw_usage_rate(%)""",
    "MemoryL0": """
        aic_l0a_read_bw(GB/s) aic_l0a_write_bw(GB/s) aic_l0b_read_bw(GB/s) aic_l0b_write_bw(GB/s)
        aic_l0c_read_bw_cube(GB/s) aic_l0c_write_bw_cube(GB/s)""",
    "MemoryUB": """
        aiv_ub_read_bw_vector(GB/s) aiv_ub_write_bw_vector(GB/s) aiv_ub_read_bw_scalar(GB/s)
        aiv_ub_write_bw_scalar(GB/s)""",
    "ResourceConflictRatio": """
        aic_cube_wait_ratio aiv_vec_total_cflt_ratio aiv_vec_bankgroup_cflt_ratio
        aiv_vec_bank_cflt_ratio aiv_vec_resc_cflt_ratio aiv_vec_mte_cflt_ratio aiv_vec_wait_ratio
        aic_mte1_wait_ratio ai*_mte2_wait_ratio ai*_mte3_wait_ratio""",
}
"""`ai*` stands for `aic` and `aiv`."""

_PIPE_NAMES = {Pipe.M: "cube", Pipe.V: "vec", Pipe.S: "scalar", Pipe.FIX: "fixpipe"}
_PATHS = ["GM_to_L1", "L1_to_GM", "L0C_to_L1", "L0C_to_GM", "GM_to_UB", "UB_to_GM"]


def write_csv(folder: Path, reports: Sequence[Figures]) -> None:
    """Every file ends in a column `launch`, which counts from 1."""
    folder.mkdir(exist_ok=True)
    numbered = list(enumerate(reports, 1))
    tasks = [_basic_info(report) | {"launch": number} for number, report in numbered]
    _write(folder / "OpBasicInfo.csv", _BASIC_INFO.split(","), tasks)
    cores = [
        row | {"launch": number}
        for number, report in numbered
        if report.profile
        for row in _cores(report.profile)
    ]
    for name, patterns in _PER_CORE.items():
        words = f"{_EVERY_CORE} {patterns}".split()
        columns = dict.fromkeys(word.replace("*", unit) for word in words for unit in "cv")
        _write(folder / f"{name}.csv", list(columns), cores)


def _write(path: Path, columns: list[str], rows: list[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns := [*columns, "launch"])
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
        return f"'{value}"  # or a spreadsheet would take it for a formula
    return "NA" if value is None else f"{value:.6f}" if isinstance(value, float) else value


def _basic_info(report: Figures) -> dict[str, Any]:
    cores = {row["unit"]: row["cores"] for row in report.rows()}
    mixed = len(cores) > 1
    return {
        "Op Name": report.name,
        "Op Type": "mix" if mixed else "cube" if "aic" in cores else "vector",
        "Task Duration(us)": report.task_us,
        "Block Dim": report.blocks,
        "Mix Block Dim": report.blocks * cores["aiv"] // cores["aic"] if mixed else None,
        "Current Freq": round(report.target.clock_mhz),
        "Rated Freq": round(report.target.clock_mhz),
        "ascdsl_version": VERSION,
    }


def _cores(profile: Profile) -> Iterator[dict[str, Any]]:
    """A core that runs several blocks has one row, named after the first."""
    units = profile.kind.cores
    for index in range(len(profile.cores)):
        block, position = divmod(index, len(units))
        unit = units[position]
        sub_block = f"{'cube' if unit is Unit.AIC else 'vector'}{position - units.index(unit)}"
        own = _times(profile, index) | _rates(profile, index) | _l2(profile.cores[index])
        yield {
            "block_id": block,
            "sub_block_id": sub_block,
            **{f"{unit.name.lower()}_{name}": value for name, value in own.items()},
            **_volumes(profile, index),
        }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _pipe_name(pipe: Pipe) -> str:
    return _PIPE_NAMES.get(pipe, pipe.name.lower())


def _times(profile: Profile, index: int) -> dict[str, Any]:
    core, cycles = profile.cores[index], profile.ends[index]
    figures = {
        "time(us)": profile.microseconds(cycles),
        "total_cycles": round(cycles),
        "cube_fops": 2 * core.macs,
        "vec_fops": core.vector_elements,
        "vec_total_cflt_ratio": _ratio(core.bank_cycles, cycles),
    }
    for pipe, busy in zip(Pipe, profile.busy[index], strict=True):
        figures[f"{_pipe_name(pipe)}_time(us)"] = profile.microseconds(busy)
        figures[f"{_pipe_name(pipe)}_ratio"] = _ratio(busy, cycles)
    return figures


def _rates(profile: Profile, index: int) -> dict[str, Any]:
    core, moved = profile.cores[index], profile.cores[index].moved
    read, written = moved.sum(axis=1), moved.sum(axis=0)
    overall = {
        "ub_to_gm_bw": moved[Space.UB, Space.GM],
        "gm_to_ub_bw": moved[Space.GM, Space.UB],
        "l1_read_bw": read[Space.L1],
        "l1_write_bw": written[Space.L1],
        "main_mem_read_bw": read[Space.GM],
        "main_mem_write_bw": written[Space.GM],
        "l0a_write_bw": written[Space.L0A],
        "l0b_write_bw": written[Space.L0B],
        "ub_read_bw_vector": core.ub_read_bytes,
        "ub_write_bw_vector": core.ub_write_bytes,
    }
    active = {
        Pipe.MTE1: moved[Space.L1, [Space.L0A, Space.L0B]].sum(),
        Pipe.MTE2: read[Space.GM],
        Pipe.MTE3: moved[[Space.L1, Space.UB], Space.GM].sum(),
        Pipe.FIX: read[Space.L0C],
    }
    flows = {name: (count, profile.ends[index]) for name, count in overall.items()}
    for pipe, count in active.items():
        flows[f"{_pipe_name(pipe)}_active_bw"] = count, profile.busy[index, pipe]
    return {
        f"{name}(GB/s)": _ratio(count * 1e6 / _GB, profile.microseconds(cycles))
        for name, (count, cycles) in flows.items()
    }


def _l2(core: TimedCore) -> dict[str, Any]:
    hits = {"read": core.l2_read_hits, "write": core.l2_write_hits}
    misses = {"read": core.l2_read_misses, "write": core.l2_write_misses}
    hits["total"], misses["total"] = sum(hits.values()), sum(misses.values())
    return {
        "write_cache_hit": hits["write"],
        "write_cache_miss_allocate": misses["write"],
        **{f"{way}_hit_rate(%)": _ratio(100 * hits[way], hits[way] + misses[way]) for way in hits},
    }


def _volumes(profile: Profile, index: int) -> dict[str, Any]:
    moved = profile.cores[index].moved
    figures: dict[str, Any] = {
        "read_main_memory_datas(KB)": moved[Space.GM].sum() / 1024,
        "write_main_memory_datas(KB)": moved[:, Space.GM].sum() / 1024,
    }
    for path in _PATHS:
        source, destination = path.split("_to_")
        count, suffix = moved[Space[source], Space[destination]], "(estimate)" * (source == "L1")
        rate = profile.target.rates.bytes_per_cycle.get(f"{source}_{destination}", 0)
        figures[f"{path}_datas(KB){suffix}"] = count / 1024
        usage = _ratio(100 * count, rate * profile.ends[index])
        figures[f"{path}_bw_usage_rate(%){suffix}"] = usage
    return figures
