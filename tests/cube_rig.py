"""Runs a few instructions between barriers, and packs matrices as the manual lays them out."""

import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import TPosition

OLD, NEW = "dav-2201", "dav-3510"
both_targets = pytest.mark.parametrize("target", [OLD, NEW])
BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def run_body(p0, p1, p2, p3, p4, count: asc.ConstExpr[int], body: asc.ConstExpr):
    asc.init_soc_state()
    body(*[tensor_at(pointer) for pointer in (p0, p1, p2, p3, p4)[:count]])
    sync()


def launch(target, body, *arrays, blocks=1, **options):
    """Calls `body` inside a kernel, with a GlobalTensor for each array."""
    unused = [np.zeros(8, np.uint8) for _ in range(5 - len(arrays))]
    with asc.options(target=target):
        return asc.jit(**options)(run_body)[blocks](*arrays, *unused, len(arrays), body)


def warnings_of(report):
    """Without the advice that a barrier or flag was not needed in so small a launch."""
    return [warning for warning in report.warnings if warning.kind != "flag"]


def refusal(target, body, *arrays, **options):
    with pytest.raises(asc.KernelError) as caught:
        launch(target, body, *arrays, **options)
    return caught.value.diagnostics[0]


def tensor_at(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


def sync():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def up(number, multiple):
    return -(-number // multiple) * multiple


def counting(count, dtype=np.float16):
    return np.arange(1, count + 1).astype(dtype)


def small(shape, dtype, seed=0):
    """Integers whose products and sums every type here holds exactly."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def padded(matrix, rows, columns):
    height, width = matrix.shape
    whole = np.zeros((up(height, rows), up(width, columns)), matrix.dtype)
    whole[:height, :width] = matrix
    return whole


def nz(matrix, width=None, rows=16):
    """Columns of blocks `width` elements wide, one after another."""
    width = width or 32 // matrix.itemsize
    whole = padded(matrix, rows, width)
    return np.concatenate([block.ravel() for block in np.hsplit(whole, whole.shape[1] // width)])


def zz(matrix, width=None):
    """Bands of 16 rows, each laid out as Nz."""
    whole = padded(matrix, 16, 1)
    return np.concatenate([nz(band, width) for band in np.vsplit(whole, len(whole) // 16)])


def left_layout(target, matrix):
    return zz(matrix) if target == OLD else nz(matrix)


def nibbles(matrix):
    """Two 4-bit codes to a byte, the first in the low half."""
    codes = matrix.astype(np.uint8) & 0xF
    return codes[..., 0::2] | codes[..., 1::2] << 4


def staged(gm, size, address=0, position=TPosition.A1):
    """A local copy of the first `size` bytes of `gm`."""
    local = asc.LocalTensor(asc.uint8, position, address, size)
    asc.data_copy(local, gm.reinterpret_cast(asc.uint8), size)
    sync()
    return local.reinterpret_cast(gm.dtype)


def in_l0(position, gm, size, dtype=None):
    """The bytes of `gm` as they are, in L0A or L0B."""
    l1 = staged(gm, size, 256 * 1024).reinterpret_cast(asc.uint8)
    l0 = asc.LocalTensor(asc.uint8, position, 0, size)
    asc.load_data(l0, l1, asc.LoadData2DParams(0, size // 512, 1))
    sync()
    return l0.reinterpret_cast(dtype or gm.dtype)


def multiplied(a, b, params, *bias):
    sums = asc.LocalTensor(asc.float32 if a.dtype.floating else asc.int32, TPosition.CO1, 0)
    sync()
    asc.mmad(sums, a, b, *bias, params)
    sync()
    return sums


def store(out, sums, m, n):
    asc.fixpipe(out, sums, asc.FixpipeParamsV220(n, m, up(m, 16), n))


def exact(a, b):
    integers = a.dtype.kind == "i"
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(
        np.int32 if integers else np.float32
    )
