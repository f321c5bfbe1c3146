"""What single things cost: a new address, a new count, a scalar read, a compilation, a start.

Each function takes a clock and returns one figure. `speed.py` prints them.
"""

import functools
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import timeit

import numpy as np

import add
import ascdsl as asc
import flash_attention
from ascdsl import TPosition, reg
from ascdsl.runtime import launcher

LANES, CALLS = 64, 2000


def least(job, clock):
    return min(timeit.repeat(job, timer=clock, number=1, repeat=3))


def new_against_repeated(kernel, clock):
    """The kernel's argument says how far each of its calls differs from the one before.

    Each trial has a kernel of its own, since an equal one would find all its operations ready.
    With insert_sync, an argument that places tensors would compile the kernel again.
    """
    repeated, new = [], []
    for trial in range(5):
        launch = functools.partial(asc.jit(kernel)[1], FILL=trial)
        launch(0)
        repeated.append(timeit.timeit(functools.partial(launch, 0), timer=clock, number=1))
        new.append(timeit.timeit(functools.partial(launch, 1), timer=clock, number=1))
    return statistics.median(new) / statistics.median(repeated)


def new_address(clock):
    def kernel(step: int, FILL: asc.ConstExpr[int]):
        ub = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, CALLS * 8 + LANES)
        asc.duplicate(ub, FILL, CALLS * 8 + LANES)
        for i in range(CALLS):
            asc.adds(ub[8 * i * step :], ub[8 * i * step :], 1, LANES)

    return new_against_repeated(kernel, clock)


def new_count(clock):
    """In microseconds, beyond what a repeated count costs."""

    @asc.jit(insert_sync=True)
    def kernel(step: int):
        ub = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 8192)
        asc.duplicate(ub, 0, 8192)
        for i in range(CALLS):
            asc.adds(ub, ub, 1, 4000 + (i - CALLS // 2) * step)

    kernel[1](0)
    first = timeit.timeit(lambda: kernel[1](1), timer=clock, number=1)
    return (first - least(lambda: kernel[1](1), clock)) / CALLS * 1e6


@asc.jit
def increment(ub, count):
    values = reg.RegTensor(asc.float32)
    for i in range(asc.ceildiv(count, LANES)):
        mask, count = reg.update_mask(count, asc.float32)
        reg.load_align(values, ub[i * LANES :])
        reg.adds(values, values, 1, mask)
        reg.store_align(ub[i * LANES :], values, mask)


def new_count_in_registers(clock):
    def kernel(step: int, FILL: asc.ConstExpr[int]):
        ub = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 8192)
        asc.duplicate(ub, FILL, 8192)
        for i in range(CALLS):
            reg.vf_call(increment, ub, 4000 + (i - CALLS // 2) * step)

    with asc.options(target="dav-3510"):
        return new_against_repeated(kernel, clock)


@asc.jit(insert_sync=True)
def count_up(reads: int):
    counter = asc.LocalTensor(asc.int32, TPosition.VECCALC, 0, 8)
    asc.duplicate(counter, 0, 8)
    for i in range(reads):
        asc.adds(counter, counter, 1, 8)
        assert counter.get_value(0) == i + 1


def scalar_read(clock):
    """In microseconds, with the instruction that computes the value and the flags around it."""
    reads = 20_000
    return least(lambda: count_up[1](reads), clock) / reads * 1e6


def compile_flash_attention(clock):
    """In seconds, after another kernel has loaded the compiler."""
    count_up.compile()
    gc.collect()  # or what the imports have left would be collected on the compiler's time
    start = clock()
    flash_attention.flash_attention.compile(DEPTH=64)
    return clock() - start


def insert_sync(clock):
    """The first launch of 500 unrolled branches, as a multiple of that without insert_sync."""

    def kernel(x, y, used: int, BRANCHES: asc.ConstExpr[int]):
        ub = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 2 * LANES)
        for i in asc.static_range(BRANCHES):
            if i < used:
                slot = ub[i % 2 * LANES :]
                asc.data_copy(slot, asc.GlobalTensor(x + i * LANES), LANES)
                asc.adds(slot, slot, 1, LANES)
                asc.data_copy(asc.GlobalTensor(y + i * LANES), slot, LANES)

    def seconds(branches, inserts):
        x, start = np.ones(branches * LANES, np.float32), clock()
        asc.jit(insert_sync=inserts)(kernel)[1](x, x.copy(), 2, branches)
        return clock() - start

    with asc.options(check=False):
        seconds(2, inserts=True)
        return seconds(500, inserts=True) / seconds(500, inserts=False)


def small_launch(clock):
    """In milliseconds, for 7 tiles of 12 instructions and 16 instructions around them."""
    x, y, z = np.ones((3, 7 * 256), np.float16)
    launch = functools.partial(add.add[1], x, y, z, x.size, 256)
    return min(timeit.repeat(launch, timer=clock, number=1, repeat=50)) * 1000


class IdleTask(launcher.Task):
    name, unit = "idle", "aicpu"

    def find(self):
        pass

    update_shape = shape_to_device = update_args = launch = update_output_shape = find


def launcher_share(clock):
    """What timestamps and task records cost, in per cent of a small launch."""
    os.environ.pop("GE_PROFILING_TO_STD_OUT", None)
    idle, runs = functools.partial(launcher.run, IdleTask()), 10_000
    milliseconds = min(timeit.repeat(idle, timer=clock, number=runs)) / runs * 1000
    return 100 * milliseconds / small_launch(clock)


def start(environment):
    """The wall-clock seconds of a program that launches a small kernel."""
    command = [sys.executable, add.__file__, "--size", "64"]
    run = functools.partial(subprocess.run, env=environment, check=True, capture_output=True)
    return timeit.timeit(lambda: run(command), number=1)


def first_start(clock):
    with tempfile.TemporaryDirectory() as cache:
        return start(os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache})


def later_start(clock):
    return min(start(os.environ) for _ in range(3))


COSTS = {
    "new-address": (new_address, "x a repeated one", 1),
    "new-count": (new_count, "us", None),
    "new-count-in-registers": (new_count_in_registers, "x a repeated one", 2),
    "scalar-read": (scalar_read, "us", 10),
    "small-launch": (small_launch, "ms", 5),
    "launcher": (launcher_share, "% of a small launch", 1),
    "compile-flash-attention": (compile_flash_attention, "s", 0.7),
    "insert-sync": (insert_sync, "x the compile without it", 3),
    "first-start": (first_start, "s", 30),
    "later-start": (later_start, "s", 2),
}
