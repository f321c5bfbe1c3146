"""Softmax of the rows of float[128, 128] on one vector core of dav-3510, in six ways."""

from dataclasses import dataclass

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, reg
from ascdsl.reg import MaskMergeMode, MemType, ReduceType
from silicon_cases.streaming import in_gm, in_ub

ROWS = WIDTH = 128
LANES = 64
PARTS = WIDTH // LANES
SEEDS = {ReduceType.MAX: -3e38, ReduceType.SUM: 0.0}
COMBINE = {ReduceType.MAX: reg.max, ReduceType.SUM: reg.add}


@asc.jit
def on_ub(y, x, exps, sums):
    """The vendor's duplicates spread the first element of their tensors, at the same cost."""
    for row in range(ROWS):
        y_row, x_row, e, s = (each[row * WIDTH :] for each in (y, x, exps, sums))
        asc.reduce_max(e, x_row, s, WIDTH)
        asc.duplicate(e, 0.0, WIDTH)
        asc.sub(e, x_row, e, WIDTH)
        asc.exp(e, e, WIDTH)
        asc.reduce_sum(s, e, y_row, WIDTH)
        asc.duplicate(s, 1.0, WIDTH)
        asc.div(y_row, e, s, WIDTH)


@asc.jit
def reduce_row(dst, src, kind):
    total, part = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32)
    every, left = reg.create_mask(asc.float32), WIDTH
    first = reg.create_mask(asc.float32, reg.MaskPattern.VL1)
    reg.duplicate(total, SEEDS[kind], every)
    for j in range(PARTS):
        mask, left = reg.update_mask(left, asc.float32)
        reg.load_align(part, src[j * LANES :])
        COMBINE[kind](total, total, part, mask, MaskMergeMode.MERGING)
    reg.reduce(total, total, every, kind)
    reg.store_align(dst, total, first, dist=reg.StoreDist.DIST_FIRST_ELEMENT_B32)
    reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL)


@asc.jit
def spread_first(row):
    value, left = reg.RegTensor(asc.float32), WIDTH
    reg.load_align(value, row)
    reg.duplicate(value, value, reg.create_mask(asc.float32))
    for j in range(PARTS):
        mask, left = reg.update_mask(left, asc.float32)
        reg.store_align(row[j * LANES :], value, mask)
    reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL)


@asc.jit
def map_row(operation, dst, sources):
    values, left = [reg.RegTensor(asc.float32) for _ in sources], WIDTH
    for j in range(PARTS):
        mask, left = reg.update_mask(left, asc.float32)
        for value, source in zip(values, sources, strict=True):
            reg.load_align(value, source[j * LANES :])
        operation(values[0], *values, mask)
        reg.store_align(dst[j * LANES :], values[0], mask)
    reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL)


@asc.jit
def step_by_step(y, x, exps, sums):
    """Each of the seven steps goes from UB to UB, and ends with a barrier."""
    for row in range(ROWS):
        reduce_row(exps[row * WIDTH :], x[row * WIDTH :], ReduceType.MAX)
    for row in range(ROWS):
        e = exps[row * WIDTH :]
        spread_first(e)
        map_row(reg.sub, e, (x[row * WIDTH :], e))
        map_row(reg.exp, e, (e,))
        reduce_row(sums[row * WIDTH :], e, ReduceType.SUM)
    for row in range(ROWS):
        s = sums[row * WIDTH :]
        spread_first(s)
        map_row(reg.div, y[row * WIDTH :], (exps[row * WIDTH :], s))


@dataclass(frozen=True)
class Fused:
    """Two sweeps, each of which reduces a row and then maps it."""

    together: int = 1
    """Rows in each iteration, in registers of their own."""
    updates_mask: bool = True

    @asc.jit
    def sweep(self, dst, src, kind, operation):
        every, rows = reg.create_mask(asc.float32), ROWS // self.together
        mode = MaskMergeMode.MERGING if self.updates_mask else MaskMergeMode.ZEROING
        totals = [reg.RegTensor(asc.float32) for _ in asc.static_range(self.together)]
        parts = [reg.RegTensor(asc.float32) for _ in totals]
        for row in range(rows):
            for total in totals:
                reg.duplicate(total, SEEDS[kind], every)
            left = WIDTH
            for j in range(PARTS):
                mask, left = self.load(parts, src[row * WIDTH + j * LANES :], every, left)
                for total, part in zip(totals, parts, strict=True):
                    COMBINE[kind](total, total, part, mask, mode)
            for total in totals:
                reg.reduce(total, total, every, kind)
            for total in totals:
                reg.duplicate(total, total, every)
            left = WIDTH
            for j in range(PARTS):
                mask, left = self.load(parts, src[row * WIDTH + j * LANES :], every, left)
                for total, part in zip(totals, parts, strict=True):
                    operation(part, part, total, mask)
                for which, part in enumerate(parts):
                    reg.store_align(dst[(which * rows + row) * WIDTH + j * LANES :], part, mask)

    @asc.jit
    def load(self, parts, src, mask, left):
        if self.updates_mask:
            mask, left = reg.update_mask(left, asc.float32)
        for which, part in enumerate(parts):
            reg.load_align(part, src[which * (ROWS // self.together) * WIDTH :])
        return mask, left


@asc.jit
def in_two_sweeps(y, x, exps, plan):
    """The vendor's barrier names its two kinds the other way round, which is a race."""
    plan.sweep(exps, x, ReduceType.MAX, reg.exp_sub)
    reg.local_mem_bar(MemType.VEC_STORE, MemType.VEC_LOAD)
    plan.sweep(y, exps, ReduceType.SUM, reg.div)


FUSED = {"case2": Fused(), "case3": Fused(2), "case4": Fused(1, False), "case5": Fused(2, False)}


@asc.jit
def softmax(x, y, case: asc.ConstExpr[str]):
    asc.init_soc_state()
    x_gm, y_gm, count = in_gm(x), in_gm(y), ROWS * WIDTH
    x_ub, y_ub, exps, sums = in_ub(asc.float32, tuple(range(0, 16 * count, 4 * count)), count)
    for row in range(ROWS):
        asc.data_copy(x_ub[row * WIDTH :], x_gm[row * WIDTH :], WIDTH)
    asc.set_flag(HardEvent.MTE2_V, 0)
    asc.wait_flag(HardEvent.MTE2_V, 0)
    if case == "case0":
        on_ub(y_ub, x_ub, exps, sums)
    elif case == "case1":
        reg.vf_call(step_by_step, y_ub, x_ub, exps, sums)
    else:
        reg.vf_call(in_two_sweeps, y_ub, x_ub, exps, FUSED[case])
    asc.set_flag(HardEvent.V_MTE3, 0)
    asc.wait_flag(HardEvent.V_MTE3, 0)
    for row in range(ROWS):
        asc.data_copy(y_gm[row * WIDTH :], y_ub[row * WIDTH :], WIDTH)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(case, cores, shrink):
    x, y = (np.zeros((ROWS, WIDTH), np.float32) for _ in range(2))
    return softmax[cores](x, y, case)
