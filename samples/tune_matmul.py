"""Searches the tilings of `matmul.py` for the shortest modelled time.

    ascdsl tune samples/tune_matmul.py --budget 60 --plot tilings.svg
    ascdsl tune samples/tune_matmul.py -P base_k=64 -P grid_m=2,4,8 --target dav-3510

Many candidates do not fit L1, L0 or L0C. They need no filter: each is rejected with its reason.
"""

import numpy as np

import ascdsl as asc
import matmul

SIZE = 2048
A, B = matmul.random_halves(SIZE, SIZE, seed=1), matmul.random_halves(SIZE, SIZE, seed=2)

SPACE = {
    "base_m": [64, 128, 256],
    "base_n": [64, 128, 256],
    "base_k": [32, 64, 128],
    "step_ka": [2, 4, 8],
    "step_kb": [2, 4, 8],
    "grid_m": [1, 2, 4, 8],
    "l1_buffers": [2, 3],
}


def trial(grid_m, l1_buffers, **sizes):
    grid = grid_m, asc.get_target().cube_cores // grid_m
    tiling = matmul.make_tiling(SIZE, SIZE, SIZE, grid=grid, **sizes)
    _, report = matmul.run(A, B, tiling, matmul.Pipeline(l1_buffers=l1_buffers))
    return report


def reference():
    return {"c": A.astype(np.float32) @ B.astype(np.float32).T}


if __name__ == "__main__":
    print(asc.tune(trial, SPACE, budget=60, reference=reference()))
