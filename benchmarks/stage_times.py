"""What timestamps and task records cost a small launch while their printing is switched off.

A task whose stages do nothing leaves only the launcher's own work, which is set against a whole
launch of about 100 instructions.
"""

import os
import sys
import time
import timeit

import numpy as np

import ascdsl as asc
from ascdsl.runtime import launcher

LIMIT = 0.01


@asc.jit
def copy_tiles(x: asc.GlobalAddress, y: asc.GlobalAddress):
    src, dst = asc.GlobalTensor(), asc.GlobalTensor()
    src.set_global_buffer(x)
    dst.set_global_buffer(y)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 128)
    for i in range(25):
        asc.data_copy(tile, src[i * 128 :], 128)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(dst[i * 128 :], tile, 128)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


class IdleTask(launcher.Task):
    name, unit = "idle", "aicpu"

    def find(self):
        pass

    update_shape = shape_to_device = update_args = launch = update_output_shape = find


def microseconds(action, number):
    action()
    return min(timeit.repeat(action, timer=time.process_time, number=number)) / number * 1e6


def main():
    os.environ.pop("GE_PROFILING_TO_STD_OUT", None)
    x, idle = np.ones(25 * 128, np.float16), IdleTask()
    launch = microseconds(lambda: copy_tiles[1](x, np.empty_like(x)), 50)
    overhead = microseconds(lambda: launcher.run(idle), 10_000)
    print(f"small launch  {launch:8.1f} us")
    print(f"launcher      {overhead:8.1f} us, {overhead / launch:.2%} (limit {LIMIT:.0%})")
    return int(overhead / launch >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
