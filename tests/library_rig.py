"""Kernels and hosts that drive the high-level Matmul, and a way to expect a fault on a line."""

import linecache
from typing import NamedTuple

import numpy as np
import pytest

import ascdsl as asc
from ascdsl.lib import host
from ascdsl_isa.machine.dtypes import dtype_of

GM, ND = asc.TPosition.GM, asc.CubeFormat.ND


def expect_fault(kind, text, launch):
    """The launch must fail first at a line that ends in `# here` or `// here`."""
    with pytest.raises(asc.KernelError) as caught:
        launch()
    first = caught.value.diagnostics[0]
    assert first.kind == kind, first
    assert text in first.message
    place = first.locations[0]
    assert linecache.getline(place.file, place.line).rstrip().endswith(("# here", "// here")), first


class Misuses(list):
    """Kernel bodies with the fault that each must give, as parameters for a test."""

    def fails(self, kind, text):
        def register(body):
            self.append(pytest.param(asc.jit(body), kind, text, id=body.__name__))

        return register


def workspace():
    return np.zeros(host.get_ascendc_platform().get_lib_api_work_space_size(), np.uint8)


def small_integers(seed, shape, dtype):
    """Their products sum exactly, in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def tiler_for(m, n, k, dtype=np.float16, result=np.float32, cores=1, c_position=GM):
    tiler = host.MultiCoreMatmulTiling(host.get_ascendc_platform())
    tiler.set_a_type(GM, ND, host.DataType(dtype_of(np.dtype(dtype))), False)
    tiler.set_b_type(GM, ND, host.DataType(dtype_of(np.dtype(dtype))), False)
    tiler.set_c_type(c_position, ND, host.DataType(dtype_of(np.dtype(result))))
    tiler.set_org_shape(m, n, k)
    tiler.set_shape(m, n, k)
    tiler.set_dim(cores)
    return tiler


def tiling_of(tiler):
    tiling = asc.adv.TCubeTiling()
    assert tiler.get_tiling(tiling) == 0
    return tiling


@asc.jit
def tensor(pointer):
    result = asc.GlobalTensor()
    result.set_global_buffer(pointer)
    return result


@asc.jit
def matmul_of(a, b, c, bias=None, c_position=GM, c_format=ND, config=None):
    return asc.adv.Matmul(
        asc.adv.MatmulType(GM, ND, a.dtype, is_trans=True),
        asc.adv.MatmulType(GM, ND, b.dtype, is_trans=True),
        asc.adv.MatmulType(c_position, c_format, c.dtype),
        None if bias is None else asc.adv.MatmulType(GM, ND, bias.dtype),
        config,
    )


class Share(NamedTuple):
    row: int
    column: int
    m: int
    n: int


@asc.jit
def take_share(matmul, tiling, a, b, bias, trans_a, trans_b):
    down = tiling.m.ceildiv(tiling.single_core_m)
    row = asc.get_block_idx() % down * tiling.single_core_m
    column = asc.get_block_idx() // down * tiling.single_core_n
    m, n = min(tiling.single_core_m, tiling.m - row), min(tiling.single_core_n, tiling.n - column)
    matmul.set_tensor_a(tensor(a + (row if trans_a else row * tiling.k_a)), trans_a)
    matmul.set_tensor_b(tensor(b + (column * tiling.k_b if trans_b else column)), trans_b)
    if tiling.is_bias:
        matmul.set_bias(tensor(bias + column))
    matmul.set_tail(m, n)
    return Share(row, column, m, n)


def _to_gm(a, b, c, bias, space, tiling, trans_a, trans_b, config: asc.ConstExpr = None):
    matmul = matmul_of(a, b, c, bias, config=config)
    asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
    if asc.get_block_idx() < tiling.used_core_num:
        share = take_share(matmul, tiling, a, b, bias, trans_a, trans_b)
        matmul.iterate_all(tensor(c + share.row * tiling.n + share.column))
        matmul.end()


mixed_to_gm = asc.jit(_to_gm)
cube_to_gm = asc.jit(matmul_cube_only=True)(_to_gm)
one_to_one_to_gm = asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1)(_to_gm)


@asc.jit
def through_ub(a, b, c, bias, space, tiling, trans_a, trans_b):
    """Takes each tile into UB, with padded rows, and copies it out from there."""
    pipe, tiles = asc.TPipe(), asc.TQue(asc.TPosition.VECOUT)
    matmul = matmul_of(a, b, c, bias, asc.TPosition.VECIN, asc.CubeFormat.ND_ALIGN)
    asc.adv.register_matmul(pipe, space, matmul, tiling)
    size = c.dtype.sizeof()
    pipe.init_buffer(tiles, 1, tiling.base_m * tiling.base_n * size)
    if asc.get_block_idx() < tiling.used_core_num:
        share = take_share(matmul, tiling, a, b, bias, trans_a, trans_b)
        down, across = asc.ceildiv(share.m, tiling.base_m), asc.ceildiv(share.n, tiling.base_n)
        with matmul.iterate() as count:
            i, j = divmod(count, across) if tiling.iterate_order else (count % down, count // down)
            row, column = i * tiling.base_m, j * tiling.base_n
            m, n = min(tiling.base_m, share.m - row), min(tiling.base_n, share.n - column)
            tile = tiles.alloc_tensor(c.dtype)
            matmul.get_tensor_c(tile, en_sequential_write=True)
            tiles.enque(tile)
            tile = tiles.deque(c.dtype)
            out = tensor(c + (share.row + row) * tiling.n + share.column + column)
            asc.data_copy_pad(
                out, tile, asc.DataCopyExtParams(m, n * size, 0, (tiling.n - n) * size)
            )
            tiles.free_tensor(tile)


def multiply(kernel, tiling, a, b, bias, result, trans_a=False, trans_b=False, **constants):
    """`a` and `b` are given as in the formula, and stored as the flags say."""
    c = np.full((len(a), b.shape[1]), 77, result)
    stored = [np.ascontiguousarray(x.T if t else x) for x, t in ((a, trans_a), (b, trans_b))]
    paired = kernel in (mixed_to_gm, through_ub)
    blocks = asc.ceildiv(tiling.used_core_num, 2) if paired else tiling.used_core_num
    report = kernel[blocks](*stored, c, bias, workspace(), tiling, trans_a, trans_b, **constants)
    assert not report.warnings
    return c, report
