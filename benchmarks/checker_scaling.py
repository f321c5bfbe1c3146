"""Measures what checking costs per instruction, at one size and at ten times that size.

    python benchmarks/checker_scaling.py

A ratio near 1 means that the cost is linear. The time is the CPU time spent inside the checker.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition
from ascdsl_backends.interpreter import driver
from ascdsl_backends.interpreter.check import Checker

sys.path.insert(0, str(Path(__file__).parent.parent / "samples"))
import add
import matmul


class TimedChecker(Checker):
    seconds, rows = 0.0, 0

    def find_races(self, batch):
        self.timed(super().find_races, batch)
        TimedChecker.rows += len(batch.rows)

    def follow_data(self, batch):
        self.timed(super().follow_data, batch)

    def timed(self, check, batch):
        start = time.thread_time()
        check(batch)
        spent = time.thread_time() - start
        TimedChecker.seconds += spent


@asc.jit
def scatter(y: asc.GlobalAddress, count: int, pitch: int, WAITS: asc.ConstExpr[bool]):
    """Updates single elements in place, each far from the one before."""
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 8)
    one = asc.DataCopyExtParams(block_len=4)
    for i in range(count):
        at = i * pitch % count * asc.get_block_num() + asc.get_block_idx()
        asc.data_copy_pad(tile, y_gm[at:], one)
        if WAITS:
            asc.set_flag(HardEvent.MTE2_MTE3, 0)
            asc.wait_flag(HardEvent.MTE2_MTE3, 0)
        asc.data_copy_pad(y_gm[at:], tile, one)
        asc.set_flag(HardEvent.MTE3_MTE2, 0)
        asc.wait_flag(HardEvent.MTE3_MTE2, 0)


@asc.jit
def rounds(y: asc.GlobalAddress, count: int):
    """Every core reads what all the others wrote before a barrier."""
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    tile = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 48 * 8)
    for _ in range(count):
        asc.data_copy(tile, y_gm, 48 * 8)
        asc.sync_all()
        asc.data_copy(y_gm[asc.get_block_idx() * 8 :], tile, 8)
        asc.sync_all()


def halves(*shape):
    return np.empty(shape, np.float16)


def scattering(scale, waits):
    try:
        scatter[8](np.empty(8 * 2500 * scale, np.float32), 2500 * scale, 1021, waits)
    except asc.KernelError:
        if waits:
            raise


CASES = {
    "matmul, up to 8192 cubed": lambda n: matmul.run(halves(8192, 819 * n), halves(8192, 819 * n)),
    "add, up to 8192 x 8192": lambda n: add.run(halves(819 * n, 8192), halves(819 * n, 8192)),
    "4-byte updates of GM": lambda n: scattering(n, waits=True),
    "the same, with a race": lambda n: scattering(n, waits=False),
    "barriers among 48 cores": lambda n: rounds[48](np.empty(48 * 8, np.float32), 30 * n),
}


def measure(case, scale):
    """The better of two runs: seconds and rows."""
    runs = []
    for _ in range(2):
        TimedChecker.seconds, TimedChecker.rows = 0.0, 0
        case(scale)
        runs.append((TimedChecker.seconds, TimedChecker.rows))
    return min(runs)


def main():
    print(f"{'':26}{'rows':>9}{'seconds':>9}{'rows':>10}{'seconds':>9}  cost per row, ratio")
    patched = mock.patch.object(driver, "Checker", TimedChecker)
    with patched, asc.options(numerics=False, timing=False):
        for name, case in CASES.items():
            (small, few), (large, many) = measure(case, 1), measure(case, 10)
            ratio = large / many / (small / few)
            print(f"{name:26}{few:9}{small:9.3f}{many:10}{large:9.3f}  {ratio:.2f}")


if __name__ == "__main__":
    main()
