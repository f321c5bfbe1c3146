"""The processor time of C++ kernels that call the libraries, as a multiple of their Python twins'.

python benchmarks/libraries_from_cpp.py

The tiles are small, so the calls dominate. Each kernel is launched once before it is timed.
"""

import time
from pathlib import Path

import numpy as np
import psutil

import ascdsl as asc
from ascdsl.adv import Matmul, MatmulType
from ascdsl.lib import host

at, GM, ND = asc.GlobalTensor, asc.TPosition.GM, asc.CubeFormat.ND
CORES, TILES = 48, 500
M, N, K = CORES * 64, 2048, 256


@asc.jit
def each_tile(x, y, tiles, high_level: asc.ConstExpr):
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN), asc.TQue(asc.TPosition.VECOUT)
    pipe.init_buffer(inputs, 2, 1024)
    pipe.init_buffer(outputs, 2, 1024)
    for i in range(tiles):
        start = (asc.get_block_idx() * tiles + i) * 256
        source = inputs.alloc_tensor(x.dtype)
        asc.data_copy(source, at(x + start), 256)
        inputs.enque(source)
        source, result = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
        if high_level:
            asc.adv.tanh(result, source, 256)
        else:
            asc.add(result, source, source, 256)
        inputs.free_tensor(source)
        outputs.enque(result)
        result = outputs.deque(x.dtype)
        asc.data_copy(at(y + start), result, 256)
        outputs.free_tensor(result)


@asc.jit
def mixed_matmul(a, b, c, workspace, tiling):
    matmul = Matmul(*[MatmulType(GM, ND, each.dtype) for each in (a, b, c)])
    asc.adv.register_matmul(asc.TPipe(), workspace, matmul, tiling)
    row = asc.get_block_idx() * tiling.single_core_m
    matmul.set_tensor_a(at(a + row * tiling.k_a))
    matmul.set_tensor_b(at(b))
    while matmul.iterate():
        matmul.get_tensor_c(at(c + row * tiling.n))


def processor_time():
    children = (each.cpu_times() for each in psutil.Process().children())
    return time.process_time() + sum(each.user + each.system for each in children)


def timed(launch, *arguments):
    """The first launch and the second."""
    seconds = []
    for _ in range(2):
        start = processor_time()
        launch(*arguments)
        seconds.append(processor_time() - start)
    return seconds


def compare(name, python, cpp):
    print(
        f"{name:8} Python {python[1]:.2f} s, C++ {cpp[1]:.2f} s: {cpp[1] / python[1]:.2f} times. "
        f"The first launches took {python[0]:.2f} s and {cpp[0]:.2f} s."
    )


def main():
    twins = asc.load(Path(__file__).with_suffix(".cpp"))
    x = np.random.default_rng(0).random(CORES * TILES * 256, np.float32)
    given = x, np.zeros_like(x), TILES
    timed(each_tile[1], x, np.zeros_like(x), 1, False)  # starts the simulator
    for name, twin in (("queues", twins.queues), ("tanh", twins.tanh_tiles)):
        compare(name, timed(each_tile[CORES], *given, name == "tanh"), timed(twin[CORES], *given))

    tiler, tiling = host.MultiCoreMatmulTiling(), asc.adv.TCubeTiling()
    tiler.set_dim(CORES)
    tiler.set_org_shape(M, N, K)
    tiler.set_single_shape(M // CORES, N, K)
    tiler.set_fix_split(64, 64, 64)
    tiler.get_tiling(tiling)
    room = np.zeros(host.get_ascendc_platform().get_lib_api_work_space_size(), np.uint8)
    given = np.ones((M, K), "f2"), np.ones((K, N), "f2"), np.zeros((M, N), "f4"), room, tiling
    blocks = CORES // 2
    compare(
        "Matmul", timed(mixed_matmul[blocks], *given), timed(twins.mixed_matmul[blocks], *given)
    )


if __name__ == "__main__":
    main()
