"""GELU of float[8192, 8192] on dav-3510, as eight instructions on UB or as one register loop."""

from dataclasses import dataclass

import numpy as np

import ascdsl as asc
from ascdsl import reg
from silicon_cases.streaming import in_gm, in_ub, stream

SIZE, WIDTH = 8192, 4096
TILE = 2 * WIDTH
CUBIC, SLOPE = 0.044715, -1.595769


@asc.jit
def gelu_on_ub(y, x, count):
    steps = (
        (asc.mul, x, x),
        (asc.mul, y, x),
        (asc.muls, y, CUBIC),
        (asc.add, x, y),
        (asc.muls, y, SLOPE),
        (asc.exp, y),
        (asc.adds, y, 1.0),
    )
    for step in steps:
        step[0](y, *step[1:], count)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
    asc.div(y, x, y, count)


@asc.jit
def gelu(y, x, mask):
    reg.mul(y, x, x, mask)
    reg.mul(y, y, x, mask)
    reg.muls(y, y, CUBIC, mask)
    reg.add(y, x, y, mask)
    reg.muls(y, y, SLOPE, mask)
    reg.exp(y, y, mask)
    reg.adds(y, y, 1.0, mask)
    reg.div(y, x, y, mask)


@asc.jit
def five_more(y, x, mask):
    reg.adds(y, x, 1.0, mask)
    reg.mul(y, y, y, mask)
    reg.muls(y, y, -0.5, mask)
    reg.adds(y, y, 2.0, mask)
    reg.exp(y, y, mask)


@asc.jit
def both(y, x, mask):
    gelu(y, x, mask)
    five_more(y, y, mask)


@dataclass(frozen=True)
class InRegisters:
    """One vector function with a loop for each chain. Later loops work in place.

    The vendor's has no barrier between its loops, which is a race that ascdsl refuses.
    """

    chains: tuple = (gelu,)
    unroll: int = 1
    lanes: int = 64

    @asc.jit
    def __call__(self, y, x, count):
        reg.vf_call(loops, y, x, count, self)


@asc.jit
def loops(y, x, count, plan):
    given, result = reg.RegTensor(asc.float32), reg.RegTensor(asc.float32)
    for number, chain in enumerate(plan.chains):
        source = y if number else x
        if number:
            reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
        mask, left = reg.create_mask(asc.float32, reg.MaskPattern.VL32), count
        reg.unroll(plan.unroll)
        for i in range(count // plan.lanes):
            if plan.lanes == 64:
                mask, left = reg.update_mask(left, asc.float32)
            reg.load_align(given, source[i * plan.lanes :])
            chain(result, given, mask)
            reg.store_align(y[i * plan.lanes :], result, mask)


class Tiles:
    """Two rows of one half of the columns at a time."""

    @asc.jit
    def __init__(self, x, y, function):
        self.x_gm, self.y_gm, self.function = in_gm(x), in_gm(y), function
        self.x = in_ub(asc.float32, (0, 4 * TILE), None)  # a load of 32 lanes reads on past the end
        self.y = in_ub(asc.float32, (8 * TILE, 12 * TILE), TILE)

    @asc.jit
    def load(self, tile, slot):
        bursts = asc.DataCopyExtParams(2, 4 * WIDTH, src_stride=4 * (SIZE - WIDTH))
        asc.data_copy_pad(self.x[slot], self.x_gm[2 * tile * SIZE :], bursts)

    @asc.jit
    def compute(self, tile, slot):
        self.function(self.y[slot], self.x[slot], TILE)

    @asc.jit
    def store(self, tile, slot):
        bursts = asc.DataCopyExtParams(2, 4 * WIDTH, dst_stride=4 * (SIZE - WIDTH))
        asc.data_copy_pad(self.y_gm[2 * tile * SIZE :], self.y[slot], bursts)


@asc.jit
def elementwise(x, y, rows, function: asc.ConstExpr[object]):
    asc.init_soc_state()
    first = asc.get_block_idx() % 32 * rows * SIZE + asc.get_block_idx() // 32 * WIDTH
    stream(Tiles(x + first, y + first, function), rows // 2, 2)


def _launch(function, cores, shrink):
    x, y = (np.zeros((SIZE // shrink, SIZE), np.float32) for _ in range(2))
    return elementwise[cores](x, y, len(x) // 32, function)


def run(case, cores, shrink):
    functions = {"case0": gelu_on_ub, "case1": InRegisters(), "case2": InRegisters(unroll=6)}
    return _launch(functions[case], cores, shrink)


def run_extended(case, cores, shrink):
    functions = {
        "case0": InRegisters((both,), lanes=32),
        "case1": InRegisters((both,)),
        "case2": InRegisters((gelu, five_more)),
        "case3": InRegisters((gelu, five_more), unroll=6),
    }
    return _launch(functions[case], cores, shrink)
