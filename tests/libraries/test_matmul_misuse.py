import numpy as np
import pytest

import ascdsl as asc
from ascdsl.adv import Matmul, MatmulType
from library_rig import (
    GM,
    ND,
    Misuses,
    expect_fault,
    matmul_of,
    tensor,
    tiler_for,
    tiling_of,
    workspace,
)

CASES = Misuses()
"""Each body gets a registered 32 x 32 x 32 Matmul and its three tensors."""
fails = CASES.fails


@asc.jit(matmul_cube_only=True)
def kernel(a, c, space, tiling: asc.ConstExpr, body: asc.ConstExpr):
    matmul = matmul_of(a, a, c)
    asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
    matmul.set_tensor_a(tensor(a))
    body(matmul, tensor(a), tensor(c), tiling)


@fails("uninitialized", "call set_tensor_b first")
def no_b(matmul, a, c, tiling):
    matmul.iterate_all(c)  # here


@fails("type", "holds float32, but this Matmul's B is half")
def wrong_dtype(matmul, a, c, tiling):
    matmul.set_tensor_b(c)  # here


@fails("type", "this Matmul's B lies in GM")
def input_in_ub(matmul, a, c, tiling):
    matmul.set_tensor_b(asc.LocalTensor(asc.half, asc.TPosition.VECOUT, 0, 1024))  # here


@fails("range", "is_bias is 0")
def bias_that_the_tiling_lacks(matmul, a, c, tiling):
    matmul.set_bias(c)  # here


@fails("bounds", "reaches 1024 elements into B, which has 1000")
def short_tensor(matmul, a, c, tiling):
    short = asc.GlobalTensor()
    short.set_global_buffer(a.get_phy_addr(), 1000)
    matmul.set_tensor_b(short)
    matmul.iterate_all(c)  # here


@fails("range", "this core's M is -8")
def negative_tail(matmul, a, c, tiling):
    matmul.set_tail(-8)  # here


@fails("deadlock", "no tile to wait for")
def no_iterate(matmul, a, c, tiling):
    matmul.get_tensor_c(c)  # here


@fails("type", "a cube-only kernel has no UB")
def result_in_ub(matmul, a, c, tiling):
    matmul.set_tensor_b(a)
    matmul.iterate_all(asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 1024))  # here


@fails("uninitialized", "the TCubeTiling is empty")
def empty_tiling(matmul, a, c, tiling):
    matmul.init(asc.adv.TCubeTiling())  # here


@fails("bounds", "needs 262144 bytes of L0C, and there are 131072")
def block_beyond_l0c(matmul, a, c, tiling):
    matmul.init(asc.adv.TCubeTiling(base_m=256, base_n=256, base_k=16))  # here


@fails("range", "base_n is 24")
def block_of_broken_fractals(matmul, a, c, tiling):
    matmul.init(asc.adv.TCubeTiling(base_m=16, base_n=24, base_k=16))  # here


@fails("uninitialized", "call register_matmul")
def not_registered(matmul, a, c, tiling):
    other = matmul_of(a, a, c)
    other.init(tiling)
    other.set_tensor_a(a)
    other.set_tensor_b(a)
    other.iterate_all(c)  # here


@fails("type", "needs is_trans=True")
def transposed_against_its_type(matmul, a, c, tiling):
    plain = MatmulType(GM, ND, asc.half)
    Matmul(plain, plain, plain).set_tensor_a(a, True)  # here


@fails("type", "B holds float32, but with A of half")
def mismatched_inputs(matmul, a, c, tiling):
    Matmul(MatmulType(GM, ND, a.dtype), *[MatmulType(GM, ND, c.dtype)] * 2)  # here


@fails("type", "A has the ND format, but in L1")
def nd_input_in_l1(matmul, a, c, tiling):
    in_gm = MatmulType(GM, ND, asc.half)
    Matmul(MatmulType(asc.TPosition.TSCM, ND, asc.half), in_gm, in_gm)  # here


@fails("type", "intra_block_part_sum is not modelled")
def unmodelled_config(matmul, a, c, tiling):
    config = asc.adv.MatmulConfig(intra_block_part_sum=True)
    Matmul(*[MatmulType(GM, ND, asc.half)] * 3, matmul_config=config)  # here


@fails("type", "Matmul.get_offset_c is not modelled")
def unmodelled_call(matmul, a, c, tiling):
    matmul.get_offset_c()  # here


@fails("type", "en_partial_sum of several tiles is not modelled")
def partial_sum_of_two_tiles(matmul, a, c, tiling):
    matmul.set_tensor_b(a)
    matmul.set_tail(tiling.base_m + 1)
    matmul.iterate(en_partial_sum=True)  # here


def arrays():
    return np.ones((32, 32), np.float16), np.zeros((32, 32), np.float32)


@pytest.mark.parametrize(("body", "kind", "text"), CASES)
def test_misuse_is_reported_at_the_users_line(body, kind, text):
    tiling = tiling_of(tiler_for(32, 32, 32))
    expect_fault(kind, text, lambda: kernel[1](*arrays(), workspace(), tiling, body))


@asc.jit
def mixed(a, c, space, tiling, cores):
    matmul = matmul_of(a, a, c)
    asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)  # here
    if asc.get_block_idx() < cores:
        matmul.set_tensor_a(tensor(a))
        matmul.set_tensor_b(tensor(a))
        matmul.set_tail(tail_k=32 - asc.get_block_idx())
        matmul.iterate_all(tensor(c))


def test_a_small_workspace_is_named():
    arguments = (*arrays(), np.zeros(256, np.uint8), tiling_of(tiler_for(32, 32, 32)), 1)
    expect_fault("bounds", "argument space, which has 256 bytes", lambda: mixed[1](*arguments))


def test_two_blocks_that_write_one_share_race():
    arguments = (*arrays(), workspace(), tiling_of(tiler_for(32, 32, 32)), 3)
    expect_fault("race", "C", lambda: mixed[2](*arguments))
