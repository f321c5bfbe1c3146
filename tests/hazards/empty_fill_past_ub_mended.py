"""The fill is skipped when there is no padding."""

import ascdsl as asc
from ascdsl import TPosition


@asc.jit
def kernel(valid: int):
    asc.init_soc_state()
    tile = asc.LocalTensor(asc.float32, TPosition.VECCALC, 184 * 1024 - 256, 64)
    asc.duplicate(tile, 1.0, valid)
    if valid < 64:
        asc.duplicate(tile[valid:], 0.0, 64 - valid)


def launch():
    return kernel[1](64)
