"""The 8192-cubed matmuls, all as settings of samples/matmul.py.

The vendor's high-level Matmul is ported with the basic API. That matches its traffic, tiles and
flags, but not the scalar work of the vendor's library.
"""

import numpy as np

import ascdsl as asc
import matmul

SIZE = 8192


def operands(m):
    return np.zeros((m, SIZE), np.float16), np.zeros((SIZE, SIZE), np.float16)


def run_basic(case, cores, shrink):
    m = SIZE // shrink
    tiling = matmul.make_tiling(m, SIZE, SIZE, scenario=1 if case == "case1" else 2)
    return matmul.run(*operands(m), tiling)[1]


def run_high_level(case, cores, shrink):
    number, m = int(case.removeprefix("case")), SIZE // shrink
    if number > 3:
        tiling = matmul.make_tiling(m, SIZE, SIZE, scenario=2 if number > 5 else 1)
        pipeline = matmul.Pipeline(unit_flag=number == 8, constant_tiling=number > 6)
        return matmul.run(*operands(m), tiling, pipeline)[1]

    # The Norm template holds one block of each operand in L1.
    base_m = 64 if number == 0 else 128 if asc.get_target().arch == 2201 else 256
    base_n = 64 if number == 0 else 256
    grid_m = (1, 1, 2, 4)[number]
    columns = asc.ceildiv(SIZE, cores // grid_m)
    if number == 3:
        columns = asc.ceildiv(columns, base_n) * base_n
    tiling = matmul.Tiling(m, SIZE, SIZE, base_m, base_n, 64, 1, 1, m // grid_m, columns, grid_m)
    return matmul.run(*operands(m), tiling, matmul.Pipeline(l1_buffers=1, b_first=False))[1]
