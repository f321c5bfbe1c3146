"""Times small programs on a chip whose rates are round, so that sums can be done by hand."""

import re
import tempfile
from pathlib import Path

import numpy as np

from ascdsl_backends.interpreter import driver
from ascdsl_backends.settings import Settings
from ascdsl_isa.machine.core import Pipe
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.text import parse_program

MIB = 1 << 20
ROUND = {
    "launch.one_block_us": 1,
    "launch.all_blocks_us": 1,
    "scalar.operation_cycles": 0,
    "scalar.fetch_cycles": 0,
    "scalar.issue_cycles": 0,
    "scalar.access_cycles": 10,
    "scalar.flag_cycles": 10,
    "scalar.cross_core_flag_cycles": 70,
    "cube.startup_cycles": 60,
    "cube.issue_cycles": 0,
    "on_chip.startup_cycles": 40,
    "on_chip.issue_cycles": 0,
    "on_chip.l1_read_delay": 0.25,
    "on_chip.l1_write_delay": 0.5,
    "bytes_per_cycle.GM_UB": 128,
    "bytes_per_cycle.UB_GM": 128,
    "copies.issue_cycles": 20,
    "copies.request_cycles": 2,
    "copies.cube_requests": 10**6,
    "copies.vector_requests": 10**6,
    "copies.nd_to_nz_bytes_per_cycle": 64,
    "copies.nd_to_nz_latency_cycles": 0,
    "copies.store_latency_cycles": 50,
    "copies.alignment_bytes": 512,
    "copies.misaligned_extra_bytes": 512,
    "copies.misaligned_port_share": 0.5,
    "copies.same_address_cycles": 0,
    "l2.size_bytes": MIB,
    "l2.fill_bytes": 512,
    "l2.tb_per_s": 1.024,
    "l2.write_back_lag_cycles": 100,
    "l2.latency_cycles": 100,
    "l2.loaded_cycles": 0,
    "hbm.read_tb_per_s": 0.512,
    "hbm.write_tb_per_s": 0.256,
    "hbm.latency_cycles": 200,
    "hbm.loaded_cycles": 0,
    "vector.startup_cycles": 20,
    "vector.issue_cycles": 0,
}
"""At 1000 MHz, L2 gives 1024 bytes per cycle, and HBM 512 for reads and 256 for writes."""


def round_chip(changes=None, base="dav-2201"):
    lines = [f"rates.{key} = {value}" for key, value in (ROUND | (changes or {})).items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "round.toml")
        path.write_text("\n".join([f'extends = "{base}"', "clock_mhz = 1000", *lines]))
        return load_target(path)


def timed(body, rates=None, *, kind="vector", blocks=1, base="dav-2201", target=None, l2="cold"):
    """The Profile of a kernel over 8 MiB of GM. Semicolons part the lines of `body`."""
    tensors = [
        f"tensor {space.lower()}: half in {space} at 0" for space in ("UB", "L1", "L0A", "L0B")
    ]
    text = "\n".join(
        [
            "ascdsl-isa 1",
            f"kernel k(x: *half) for {base} on {kind} {{",
            "tensor gm: half in GM at x",
            "tensor uncached: half in GM at x bypass_l2",
            "tensor l0c: float32 in L0C at 0",
            *tensors,
            re.sub(r";\s*", "\n", body),
            "}",
        ]
    )
    arguments = {"x": np.zeros(4 * MIB, np.float16)}
    settings = Settings(numerics=False, check=False, l2=l2)
    target = target or round_chip(rates, base)
    return driver.run(parse_program(text, "k.isa"), target, blocks, arguments, settings).profile


def busy(profile, pipe, core=0):
    return profile.busy[core, Pipe[pipe]]


def total(profile, field, mnemonic=None):
    """A tally, summed over the operations with this mnemonic, or over all."""
    chosen = [mnemonic in (None, e.operation.instruction.mnemonic) for e in profile.entries]
    return profile.tallies[field][chosen].sum()
