"""Adds the residual, applies RMSNorm, and quantises each token to int8 with a scale of its own.

The kernel works on one row at a time. It is written twice: on tensors in UB, and for dav-3510 as
one vector function per row.

    python samples/llm/add_rmsnorm.py --tokens 64 --hidden 7168 --form register
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import RoundMode, TPosition, reg
from common import close, conclude, floats, noise, target_option, vector_cores

EPSILON = 1e-6
LANES = 64
WIDEN = reg.CastTrait(reg.RegLayout.ZERO)
NARROW = reg.CastTrait(reg.RegLayout.ZERO, reg.SatMode.NO_SAT, round_mode=RoundMode.CAST_RINT)


@asc.jit
def on_tensors(q, scale, total, x, residual, gamma, wide, work, width):
    asc.cast(wide, x, RoundMode.CAST_NONE, width)
    asc.cast(work, residual, RoundMode.CAST_NONE, width)
    asc.add(wide, wide, work, width)
    asc.cast(total, wide, RoundMode.CAST_RINT, width)

    asc.mul(work, wide, wide, width)
    asc.reduce_sum(scale, work, work, width)
    asc.muls(scale, scale, 1 / width, 1)
    asc.adds(scale, scale, EPSILON, 1)
    asc.sqrt(scale, scale, 1)
    asc.by_row(asc.div, wide, wide, scale, 1, width, temp_buffer=work)
    asc.mul(wide, wide, gamma, width)

    asc.abs(work, wide, width)
    asc.reduce_max(scale, work, work, width)
    asc.muls(scale, scale, 1 / 127, 1)
    asc.by_row(asc.div, wide, wide, scale, 1, width, temp_buffer=work)
    halves = work.reinterpret_cast(asc.half)  # no cast goes from float32 straight to int8
    asc.cast(halves, wide, RoundMode.CAST_ODD, width)
    asc.cast(q, halves, RoundMode.CAST_RINT, width)


@asc.jit
def in_registers(q, scale, total, x, residual, gamma, wide, width):
    a, b, squares, peak = (reg.RegTensor(asc.float32) for _ in asc.static_range(4))
    short, half, byte = (reg.RegTensor(dtype) for dtype in (asc.bfloat16, asc.half, asc.int8))
    every = reg.create_mask(asc.float32)
    reg.duplicate(squares, 0.0)
    for i in range(width // LANES):
        for register, row in ((a, x), (b, residual)):
            reg.load_align(short, row[i * LANES :], dist=reg.LoadDist.DIST_UNPACK_B16)
            reg.cast(register, short, every, WIDEN)
        reg.add(a, a, b, every)
        reg.store_align(wide[i * LANES :], a, every)
        reg.cast(short, a, every, NARROW)
        reg.store_align(total[i * LANES :], short, every, dist=reg.StoreDist.DIST_PACK_B32)
        reg.mul_add_dst(squares, a, a, every)
    reg.reduce(squares, squares, every, reg.ReduceType.SUM)
    reg.duplicate(squares, squares, every)
    reg.muls(squares, squares, 1 / width, every)
    reg.adds(squares, squares, EPSILON, every)
    reg.sqrt(squares, squares, every)

    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
    reg.duplicate(peak, 0.0)
    for i in range(width // LANES):
        reg.load_align(a, wide[i * LANES :])
        reg.load_align(b, gamma[i * LANES :])
        reg.div(a, a, squares, every)
        reg.mul(a, a, b, every)
        reg.store_align(wide[i * LANES :], a, every)
        reg.abs(a, a, every)
        reg.max(peak, peak, a, every)
    reg.reduce(peak, peak, every, reg.ReduceType.MAX)
    reg.duplicate(peak, peak, every)
    reg.muls(peak, peak, 1 / 127, every)
    reg.store_align(scale, peak, every, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32)

    reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
    for i in range(width // LANES):
        reg.load_align(a, wide[i * LANES :])
        reg.div(a, a, peak, every)
        reg.truncate(a, a, every, RoundMode.CAST_RINT)
        reg.cast(half, a, every, NARROW)
        reg.cast(byte, half, every, NARROW)
        reg.store_align(q[i * LANES :], byte, every, dist=reg.StoreDist.DIST_PACK4_B32)


@asc.jit(insert_sync=True)
def add_rmsnorm(
    q: asc.GlobalAddress[asc.int8],
    scales: asc.GlobalAddress[asc.float32],
    total: asc.GlobalAddress[asc.bfloat16],
    x: asc.GlobalAddress[asc.bfloat16],
    residual: asc.GlobalAddress[asc.bfloat16],
    gamma: asc.GlobalAddress[asc.bfloat16],
    tokens: int,
    WIDTH: asc.ConstExpr[int],
    REGISTERS: asc.ConstExpr[bool] = False,
):
    assert WIDTH % LANES == 0, f"a row of {WIDTH} elements is no multiple of {LANES}"
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    x_slots = [ub.alloc(TPosition.VECIN, asc.bfloat16, WIDTH) for _ in asc.static_range(2)]
    residual_slots = [ub.alloc(TPosition.VECIN, asc.bfloat16, WIDTH) for _ in asc.static_range(2)]
    weights = ub.alloc(TPosition.VECCALC, asc.float32, WIDTH)
    wide = ub.alloc(TPosition.VECCALC, asc.float32, WIDTH)
    work = ub.alloc(TPosition.VECCALC, asc.float32, WIDTH)
    total_row = ub.alloc(TPosition.VECOUT, asc.bfloat16, WIDTH)
    q_row = ub.alloc(TPosition.VECOUT, asc.int8, WIDTH)
    scale = ub.alloc(TPosition.VECOUT, asc.float32, 8)

    asc.data_copy(total_row, asc.GlobalTensor(gamma), WIDTH)
    asc.cast(weights, total_row, RoundMode.CAST_NONE, WIDTH)
    for token in range(asc.get_block_idx(), tokens, asc.get_block_num()):
        slot, at = token // asc.get_block_num() % 2, token * WIDTH
        asc.data_copy(x_slots[slot], asc.GlobalTensor(x + at), WIDTH)
        asc.data_copy(residual_slots[slot], asc.GlobalTensor(residual + at), WIDTH)
        tensors = q_row, scale, total_row, x_slots[slot], residual_slots[slot], weights, wide
        if REGISTERS:
            reg.vf_call(in_registers, *tensors, WIDTH)
        else:
            on_tensors(*tensors, work, WIDTH)
        asc.data_copy(asc.GlobalTensor(total + at), total_row, WIDTH)
        asc.data_copy(asc.GlobalTensor(q + at), q_row, WIDTH)
        asc.data_copy_pad(asc.GlobalTensor(scales + token), scale, asc.DataCopyExtParams(1, 4))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(x, residual, gamma, registers=False):
    """Returns the int8 rows, their scales and x + residual, and the launch's report."""
    results = np.empty(x.shape, np.int8), np.empty(len(x), np.float32), np.empty_like(x)
    launch = add_rmsnorm[vector_cores(len(x))]
    return results, launch(*results, x, residual, gamma, *x.shape, registers)


def reference(x, residual, gamma):
    total = floats(x) + floats(residual)
    rms = np.sqrt((total * total).mean(axis=1, keepdims=True) + EPSILON)
    normed = total / rms * floats(gamma)
    scales = np.abs(normed).max(axis=1) / 127
    return np.rint(normed / scales[:, None]).astype(np.int8), scales, total


def matches(results, wanted):
    (q, scales, total), (wanted_q, wanted_scales, wanted_total) = results, wanted
    return (
        close(q, wanted_q, 0, 1)
        and close(scales, wanted_scales, 1e-5, 0)
        and close(total, wanted_total)
    )


def inputs(tokens, hidden):
    return noise(tokens, hidden, seed=1), noise(tokens, hidden, seed=2), noise(hidden, seed=3)


@click.command()
@click.option("--tokens", type=click.IntRange(1), default=64, help="Rows (64).")
@click.option("--hidden", type=click.IntRange(64, 8192), default=7168, help="Columns (7168).")
@click.option("--form", type=click.Choice(["tensor", "register"]), default="tensor")
@target_option
def main(tokens, hidden, form, target):
    """Runs add + RMSNorm + quantisation, and checks the result against numpy's."""
    given = inputs(tokens, hidden)
    with asc.options(target=target or ("dav-3510" if form == "register" else None)) as options:
        results, report = run(*given, form == "register")
    conclude(report, options, lambda: matches(results, reference(*given)))


if __name__ == "__main__":
    main()
