"""The empty padding of a full tile is filled, at the first address beyond UB."""

import ascdsl as asc
from ascdsl import TPosition


@asc.jit
def kernel(valid: int):
    asc.init_soc_state()
    tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 192 * 1024 - 256, 64)
    asc.duplicate(tile, 1.0, valid)
    asc.duplicate(tile[valid:], 0.0, 64 - valid)  # error: bounds, byte 196608, outside


def launch():
    return kernel[1](64)
