"""A thousand Adds of 4096 floats on one vector core, with the operands in various banks."""

import ascdsl as asc
from silicon_cases.streaming import in_ub

# The addresses of src0, src1 and dst, then the block and repeat strides of src0.
CASES = {
    "case1": (0, 0x10100, 0x20000, 1, 8),
    "case2": (0, 0x4000, 0x10000, 1, 8),
    "case3": (0, 0x10000, 0x14100, 1, 8),
    "case4": (0, 0x10100, 0x4000, 1, 8),
    "case5": (0, 0x10100, 0x4020, 1, 8),
    "case6": (0, 0x10100, 0x10100, 1, 8),
    "case7": (0, 0x10100, 0x10100, 0, 1),
    "case8": (0, 0x10100, 0x10100, 0, 8),
}


@asc.jit
def adds(layout: asc.ConstExpr[tuple]):
    asc.init_soc_state()
    src0, src1, dst = in_ub(asc.float32, layout[:3], 4096)
    strides = asc.BinaryRepeatParams(src0_blk_stride=layout[3], src0_rep_stride=layout[4])
    for _ in range(1000):
        asc.add(dst, src0, src1, 64, 64, strides)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(case, cores, shrink):
    return adds[cores](CASES[case])
