"""The samples as AscendC. `python THIS_FILE`, on the tests' path, rewrites the golden files."""

import shutil
from collections import Counter
from pathlib import Path

import attrs
import pytest

from ascdsl.bridge import run_source
from ascdsl.runtime.kernels import interpret
from ascdsl_backends.emit import emit_ascendc
from ascdsl_backends.emit.simplifying import simplified
from ascdsl_backends.emit.static_rules import legal_kernel
from ascdsl_backends.interpreter.timing import Clock
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.text import format_program, parse_program
from sample_launches import POLLING, launch_of

GOLDEN = [
    ("add", "dav-2201"),
    ("batched_bias", "dav-3510"),
    ("gelu", "dav-3510"),
    ("matmul", "dav-2201"),
    ("matmul_leakyrelu_basic", "dav-3510"),
]
ROUND_TRIPS = [
    ("add", "dav-3510"),
    ("batched_bias", "dav-3510"),
    ("matmul", "dav-2201"),
    ("matmul", "dav-3510"),
    ("matmul_leakyrelu", "dav-2201"),
    ("matmul_leakyrelu_ladder", "dav-2201"),
    ("softmax", "dav-2201"),
    ("blaze_matmul", "dav-2201"),
    ("flash_attention", "dav-3510"),
    ("gelu", "dav-2201"),
    ("gelu", "dav-3510"),
    ("grouped_matmul", "dav-3510"),
    ("grouped_mx_matmul", "dav-3510"),
    ("matmul_leakyrelu_basic", "dav-3510"),
    ("moe_combine", "dav-2201"),
    ("mx_matmul", "dav-3510"),
]


def golden_file(sample, target):
    return Path(__file__).parent / "golden" / f"{sample}.{target}.asc"


@pytest.mark.parametrize(("sample", "target"), GOLDEN)
def test_golden(sample, target):
    program = launch_of(sample, target).program
    assert emit_ascendc(program) == golden_file(sample, target).read_text(encoding="utf-8")
    assert parse_program(format_program(program)) == program


@pytest.fixture
def issued(monkeypatch):
    """For each launch, how often each instruction ran on a pipe at each on-chip address."""
    launches, feed = {}, Clock.feed

    def counting(clock, batch):
        counts = launches.setdefault(clock, Counter())
        shifts = map(tuple, batch.rows["shifts"]["address"].tolist())
        for (op, moved), count in Counter(zip(batch.rows["op"], shifts, strict=True)).items():
            operation = clock._launch.catalog.entries[op].operation
            polls = operation.instruction.mnemonic == "flush_cache"  # as often as it comes early
            if (operation.pipe is not Pipe.S or operation.sync) and not polls:
                counts[placed(operation, moved)] += count
        feed(clock, batch)

    monkeypatch.setattr(Clock, "feed", counting)
    return launches.values()


def placed(operation, shifts):
    footprint = frozenset(
        (attrs.evolve(at, start=at.start + shifts[at.relocation], tensor=None), writes)
        for at, writes in ((each.region, each.writes) for each in operation.footprint)
    )
    numbers = tuple(v for v in vars(operation.instruction).values() if isinstance(v, int | float))
    return operation.instruction.mnemonic, numbers, footprint


def times(report):
    return {(row["unit"], key): row[key] for row in report.rows() for key in row if key != "unit"}


@pytest.mark.skipif(not (shutil.which("g++") or shutil.which("clang++")), reason="needs C++")
@pytest.mark.parametrize(("sample", "target"), ROUND_TRIPS)
def test_round_trip(sample, target, tmp_path, issued):
    chip = tmp_path / "free_scalar_arithmetic.toml"
    chip.write_text(
        f'extends = "{target}"\n[rates.scalar]\noperation_cycles = 0\nfetch_cycles = 0\n'
    )
    launch = attrs.evolve(launch_of(sample, target), target=load_target(chip))
    source = tmp_path / "kernel.asc"
    source.write_text(text := emit_ascendc(launch.program, main=True), encoding="utf-8")
    if "TPipe" not in text:  # it has gained InitSocState and a last barrier
        launch = attrs.evolve(launch, program=legal_kernel(simplified(launch.program)).program)
    words, files = [str(launch.blocks)], {}
    for parameter in launch.program.parameters:
        given = launch.arguments[name := parameter.register.name]
        if parameter.pointee:
            files[name] = tmp_path / f"{name}.bin"
            given.tofile(files[name])
        words.append(str(files[name] if parameter.pointee else given + 0))

    reports = []
    assert run_source(source, launch.target, launch.settings, reports.append, arguments=words) == 0
    (from_cpp,), from_python = reports, interpret(launch)

    if sample in POLLING:
        del files["workspace"]  # its mailbox holds pointers, and those of C++ are the host's
    assert [n for n in files if files[n].read_bytes() != launch.arguments[n].tobytes()] == []
    in_cpp, in_python = issued
    assert in_cpp == in_python != Counter()
    if sample in POLLING:  # the order in which the cube core serves depends on when it looks
        for key in (("aic", "mac_us"), ("aiv", "vec_us")):
            assert times(from_cpp)[key] == pytest.approx(times(from_python)[key], rel=1e-6)
    else:
        assert times(from_cpp) == pytest.approx(times(from_python), rel=1e-6)


if __name__ == "__main__":
    for each in GOLDEN:
        golden_file(*each).write_text(emit_ascendc(launch_of(*each).program), encoding="utf-8")
