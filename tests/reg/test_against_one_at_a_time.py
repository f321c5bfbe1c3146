"""Random register loops against the same loops in numpy, one instruction at a time."""

import numpy as np
from hypothesis import given, settings, strategies as st

import ascdsl as asc
from ascdsl import CMPMODE, reg
from ascdsl.reg import MaskMergeMode, MemType, ReduceType
from vector_rig import assert_same, run, sample

ROWS, COLUMNS, LANES = 3, 3, np.arange(64)
KINDS = [
    "load",
    "store",
    "store",
    "strided",
    "sub",
    "merge",
    "select",
    "compare",
    "count",
    "sum",
    "zip",
]
REGISTER, SMALL = st.integers(0, 2), st.sampled_from([0, 1, 4, 8, 24])
STEP = st.tuples(st.sampled_from(KINDS), REGISTER, REGISTER, st.integers(0, 1), SMALL, SMALL, SMALL)


def issue(step, t, registers, masks, i, j):
    kind, d, s, m, start, down, across = step
    d, s, mask, at = registers[d], registers[s], masks[m], (start + i * down + j * across) * 8
    if kind in ("load", "store", "strided"):
        reg.local_mem_bar(MemType.VEC_ALL, MemType.VEC_ALL)
    {
        "load": lambda: reg.load_align(d, t[at:]),
        "store": lambda: reg.store_align(t[at:], s, mask),
        "strided": lambda: reg.store_align(
            t[at:], s, 2, mask, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY
        ),
        "sub": lambda: reg.sub(d, s, registers[0], mask),
        "merge": lambda: reg.add(d, d, s, mask, MaskMergeMode.MERGING),
        "select": lambda: reg.select(d, s, registers[0], mask),
        "compare": lambda: reg.compare(mask, d, s, masks[1 - m], CMPMODE.LE),
        "count": lambda: reg.bitwise_not(mask, reg.update_mask(at // 4, asc.int32)[0], masks[2]),
        "sum": lambda: reg.reduce(d, s, mask, ReduceType.SUM),
        "zip": lambda: reg.interleave(registers[1], registers[2], d, s),
    }[kind]()


def perform(step, t, registers, masks, i, j):
    kind, d, s, m, start, down, across = step
    dst, src, mask, at = registers[d], registers[s], masks[m], (start + i * down + j * across) * 8
    match kind:
        case "load":
            registers[d] = t[at + LANES]
        case "store" | "strided":
            t[(at + LANES + (LANES // 8 * 8 if kind == "strided" else 0))[mask]] = src[mask]
        case "sub":
            registers[d] = (src - registers[0]) * mask
        case "merge":
            registers[d] = dst + src * mask
        case "select":
            registers[d] = np.where(mask, src, registers[0])
        case "compare":
            masks[m] = (dst <= src) & masks[1 - m]
        case "count":
            masks[m] = at // 4 <= LANES
        case "sum":
            registers[d] = src[mask].sum(dtype=np.int32) * (LANES == 0)
        case "zip":
            registers[1:] = np.ravel([dst, src], "F").reshape(2, 64)


@asc.jit
def loops(t, steps):
    registers = [reg.RegTensor(asc.int32) for _ in asc.static_range(3)]
    masks = [
        reg.create_mask(asc.int32, pattern)
        for pattern in (reg.MaskPattern.M3, reg.MaskPattern.ALL, reg.MaskPattern.ALL)
    ]
    for k in asc.static_range(3):
        reg.load_align(registers[k], t[k * 64 :])
    for i in range(ROWS):
        for j in range(COLUMNS):
            for step in steps:
                issue(step, t, registers, masks, i, j)


@settings(max_examples=20)
@given(st.lists(STEP, min_size=3, max_size=8))
def test_skipping_unused_lanes_changes_no_result(steps):
    t = sample("int32", 1152)
    found = run(lambda t: reg.vf_call(loops, t, tuple(steps)), "dav-3510", t=t).t
    registers, masks = list(t[:192].reshape(3, 64).copy()), [LANES % 3 == 0, LANES >= 0]
    for i, j in np.ndindex(ROWS, COLUMNS):
        for step in steps:
            perform(step, t, registers, masks, i, j)
    assert_same(found, t)
