"""z = x + y on half[8192, 8192], from a scalar loop on one core to double buffering past L2."""

from dataclasses import dataclass

import numpy as np

import ascdsl as asc
from silicon_cases.streaming import in_gm, in_ub, stream

SIZE = 8192


@dataclass(frozen=True)
class Plan:
    chunk: int
    addresses: tuple[int, ...]
    """Of x, y and z in UB, for one set of buffers after the other."""
    sets: int = 1
    bypass_l2: bool = False
    scalar: bool = False


def plan_for(case):
    chunk, pitch = (16384, 32768) if asc.get_target().arch == 2201 else (21760, 43680)
    packed = tuple(range(0, 6 * pitch, pitch))
    return {
        "case0": Plan(4096, packed, scalar=True),
        "case1": Plan(4096, packed),
        "case2": Plan(4096, packed),
        "case3": Plan(chunk, packed),
        "case4": Plan(chunk, packed, sets=2),
        "case5": Plan(chunk, packed, sets=2, bypass_l2=True),
        "case6": Plan(16256, (0, 32512, 131072, 65536, 98048, 163584), sets=2, bypass_l2=True),
    }[case]


class Sum:
    @asc.jit
    def __init__(self, x, y, z, length, plan):
        self.plan, self.length = plan, length
        self.x_gm, self.y_gm = in_gm(x, plan.bypass_l2), in_gm(y, plan.bypass_l2)
        self.z_gm = in_gm(z)
        self.x = in_ub(asc.half, plan.addresses[0::3], plan.chunk)
        self.y = in_ub(asc.half, plan.addresses[1::3], plan.chunk)
        self.z = in_ub(asc.half, plan.addresses[2::3], plan.chunk)

    @asc.jit
    def load(self, tile, slot):
        count = min(self.plan.chunk, self.length - tile * self.plan.chunk)
        asc.data_copy(self.x[slot], self.x_gm[tile * self.plan.chunk :], count)
        asc.data_copy(self.y[slot], self.y_gm[tile * self.plan.chunk :], count)

    @asc.jit
    def compute(self, tile, slot):
        count = min(self.plan.chunk, self.length - tile * self.plan.chunk)
        x, y, z = self.x[slot], self.y[slot], self.z[slot]
        if self.plan.scalar:
            for i in range(count):
                z.set_value(i, x.get_value(i) + y.get_value(i))
        else:
            asc.add(z, x, y, count)

    @asc.jit
    def store(self, tile, slot):
        count = min(self.plan.chunk, self.length - tile * self.plan.chunk)
        asc.data_copy(self.z_gm[tile * self.plan.chunk :], self.z[slot], count)


@asc.jit
def add(x, y, z, columns, plan: asc.ConstExpr[Plan]):
    asc.init_soc_state()
    core, cores = asc.get_block_idx(), asc.get_block_num()
    first = (core * (SIZE // cores) + min(core, SIZE % cores)) * columns
    length = (SIZE // cores + (1 if core < SIZE % cores else 0)) * columns
    work = Sum(x + first, y + first, z + first, length, plan)
    stream(work, asc.ceildiv(length, plan.chunk), plan.sets)


def run(case, cores, shrink):
    x, y, z = (np.zeros((SIZE, SIZE // shrink), np.float16) for _ in range(3))
    return add[cores](x, y, z, SIZE // shrink, plan_for(case))
