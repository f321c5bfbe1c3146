"""The Matmul with 4-bit, MX and sparse operands, and with results that the kernel takes apart."""

import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CubeFormat, TPosition
from ascdsl.adv import Matmul, MatmulConfig, MatmulImpl, MatmulType, TCubeTiling
from library_rig import GM, ND, small_integers, workspace

at = asc.GlobalTensor
M, N, K = 70, 150, 320


def by_hand(m=M, n=N, k=K, **fields):
    """Tiles of 64 x 64, with two packets of K and part of a third."""
    shape = {"m": m, "n": n, "k_a": k, "k_b": k}
    share = {"single_core_m": m, "single_core_n": n, "single_core_k": k}
    steps = {"step_k_a": 2, "step_k_b": 2, "depth_a1": 4, "depth_b1": 4}
    return TCubeTiling(**shape, **share, **steps, **fields, base_m=64, base_n=64, base_k=64)


def nibbles(matrix):
    codes = np.ascontiguousarray(matrix).view(np.uint8) & 15
    return codes[:, ::2] | codes[:, 1::2] << 4


@asc.jit
def multiply(a, b, c, extra, tiling, flips, dtype: asc.ConstExpr, how: asc.ConstExpr):
    pipe, mx = asc.TPipe(), how == "mx"
    left = MatmulType(GM, ND, dtype, mx, has_scales=mx)
    right = MatmulType(GM, ND, dtype, True, has_scales=mx, is_sparse=how == "sparse")
    matmul = MatmulImpl(left, right, MatmulType(GM, ND, c.dtype))
    matmul.init(tiling, pipe)
    matmul.set_tensor_a(at(a.reinterpret_cast(dtype)), flips[0])
    matmul.set_tensor_b(at(b.reinterpret_cast(dtype)), flips[1])
    if mx:
        matmul.set_tensor_scale_a(at(extra[0].reinterpret_cast(asc.fp8_e8m0)), flips[2])
        matmul.set_tensor_scale_b(at(extra[1].reinterpret_cast(asc.fp8_e8m0)), flips[3])
    elif how == "sparse":
        matmul.set_sparse_index(at(extra[0]))
        matmul.set_bias(at(extra[1]))
    matmul.iterate_all(at(c))


@pytest.mark.parametrize("transposed", [False, True])
def test_int4(transposed):
    a, b = small_integers(0, (M, K), np.int8), small_integers(1, (K, N), np.int8)
    c, given = np.zeros((M, N), np.int32), (nibbles(a), nibbles(b.T if transposed else b))
    multiply[1](*given, asc.output(c), (), by_hand(), (False, transposed), asc.int4, "")
    np.testing.assert_array_equal(c, a.astype(int) @ b)


@pytest.mark.parametrize(
    ("dtype", "held"),
    [(asc.fp8_e5m2, ml_dtypes.float8_e5m2), (asc.fp4_e2m1, ml_dtypes.float4_e2m1fn)],
)
def test_mx_scales(dtype, held):
    a, b = small_integers(0, (M, K), held), small_integers(1, (K, N), held)
    powers = np.random.default_rng(2).integers(-1, 3, (M + N, K // 32))
    factors = 2.0 ** powers.repeat(32, 1)
    expected = (a.astype(float) * factors[:M]) @ (b.astype(float) * factors[M:].T)

    def data(matrix):
        return nibbles(matrix) if dtype.bits == 4 else np.ascontiguousarray(matrix).view(np.uint8)

    def scales(lines, along_k):
        pairs = (lines + 127).astype(np.uint8).reshape(len(lines), -1, 2)
        return np.ascontiguousarray(pairs if along_k else pairs.swapaxes(0, 1))

    for flips in [(False, True, False, True), (True, False, True, False)]:
        given = data(a.T if flips[0] else a), data(b.T if flips[1] else b)
        extra = scales(powers[:M], not flips[2]), scales(powers[M:], flips[3])
        c = np.zeros((M, N), np.float32)
        with asc.options(target="dav-3510"):
            multiply[1](*given, asc.output(c), extra, by_hand(), flips, dtype, "mx")
        np.testing.assert_array_equal(c, expected)


def test_packets_that_fill_all_of_l1_leave_room_for_a_bias():
    a, b = small_integers(0, (M, K), np.int8), small_integers(1, (K, N), np.int8)
    tiling, c = by_hand(is_bias=1), np.zeros((M, N), np.int32)
    tiling.step_k_a = tiling.step_k_b = 32
    tiling.depth_a1 = tiling.depth_b1 = 64
    multiply[1](a, b, asc.output(c), (), tiling, (False, False), asc.int8, "")
    np.testing.assert_array_equal(c, a.astype(int) @ b)


def test_sparse_weights():
    a, weights = small_integers(0, (M, K), np.int8), small_integers(1, (N, K // 2), np.int8)
    random = np.random.default_rng(2)
    places = np.sort(random.random((N, K // 4, 4)).argsort(2)[..., :2], 2)
    dense = np.zeros((N, K // 4, 4), int)
    np.put_along_axis(dense, places, weights.reshape(N, -1, 2), 2)
    codes = (places - [0, 1]).reshape(N, -1, 4) @ [1, 4, 16, 64]
    index = np.pad(codes, [(0, -N % 16), (0, 0)]).reshape(-1, K // 64, 8).swapaxes(0, 1)
    extra = np.ascontiguousarray(index, np.uint8), small_integers(3, N, np.int32)
    c, tiling = np.zeros((M, N), np.int32), by_hand(is_bias=1)
    multiply[1](a, weights, asc.output(c), extra, tiling, (False, True), asc.int8, "sparse")
    np.testing.assert_array_equal(c, a.astype(int) @ dense.reshape(N, K).T + extra[1])


HALF, FLOAT = MatmulType(GM, ND, asc.half), MatmulType(GM, ND, asc.float32)
A, B = small_integers(0, (64, 192), np.float16), small_integers(1, (192, 128), np.float16)
TILING = by_hand(64, 128, 192)
TILES = np.einsum("mpk,pktn->tpmn", A.reshape(64, 3, 64), B.reshape(3, 64, 2, 64), dtype=float)
"""By tile, and then by part of K."""


@asc.jit
def ready(matmul, a, b):
    matmul.init(TILING)
    matmul.set_tensor_a(at(a))
    matmul.set_tensor_b(at(b))
    return matmul


def test_partial_output():
    @asc.jit
    def kernel(a, b, c):
        asc.init_soc_state()
        config = MatmulConfig(is_partial_output=True)
        matmul = ready(MatmulImpl(HALF, HALF, FLOAT, None, config), a, b)
        with matmul.iterate() as i:
            matmul.get_tensor_c(at(c + i * 64 * 64), en_sequential_write=True)

    kernel[1](A, B, asc.output(c := np.zeros(TILES.shape, np.float32)))
    np.testing.assert_array_equal(c, TILES)


def test_tiles_in_the_kernels_own_l0c():
    @asc.jit
    def kernel(a, b, c):
        pipe, queue = asc.TPipe(), asc.TQue(TPosition.CO1)
        pipe.init_buffer(queue, 1, 64 * 128 * 4)
        sums = queue.alloc_tensor(asc.float32)
        in_l0c = MatmulType(TPosition.CO1, CubeFormat.NZ, asc.float32)
        matmul = ready(MatmulImpl(HALF, HALF, in_l0c), a, b)
        for tile in range(2):
            matmul.iterate(local_c_matrix=sums[tile * 64 * 64])
        queue.enque(sums)
        asc.fixpipe(at(c), queue.deque(asc.float32), asc.FixpipeParamsV220(128, 64, 64, 128))

    kernel[1](A, B, asc.output(c := np.zeros((64, 128), np.float32)))
    np.testing.assert_array_equal(c, A.astype(float) @ B)


def test_each_vector_core_gets_half_of_the_rows():
    @asc.jit
    def kernel(a, b, c, space):
        shared = MatmulType(GM, ND, asc.half, ib_share=True)
        in_ub = MatmulType(TPosition.VECIN, ND, asc.float32)
        matmul = Matmul(shared, shared, in_ub, matmul_policy=asc.MatmulPolicy.SplitMMatmulPolicy)
        asc.adv.register_matmul(asc.TPipe(), space, matmul)
        half = asc.LocalTensor(asc.float32, TPosition.VECIN, 0, 32 * 64)
        with ready(matmul, a, b).iterate() as tile:
            matmul.get_tensor_c(half, en_sequential_write=True)
            asc.data_copy(at(c + (2 * tile + asc.get_sub_block_idx()) * 32 * 64), half, 32 * 64)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    with asc.options(target="dav-3510"):
        kernel[1](A, B, asc.output(c := np.zeros((2, 64, 64), np.float32)), workspace())
    np.testing.assert_array_equal(c, TILES.sum(1))


def test_several_batches_in_one_call():
    @asc.jit
    def kernel(a, b, c, tiling):
        asc.init_soc_state()
        kinds = [MatmulType(GM, ND, p.dtype, layout=asc.LayoutMode.NORMAL) for p in (a, b, c)]
        matmul = MatmulImpl(*kinds, None, MatmulConfig(is_n_batch=True))
        matmul.init(tiling)
        matmul.set_tensor_a(at(a))
        matmul.set_tensor_b(at(b))
        matmul.set_workspace(c)
        matmul.iterate_n_batch(3, 2, 1, False)

    a, b = small_integers(0, (3, 2, 8, 16), "f2"), small_integers(1, (3, 1, 16, 24), "f2")
    kernel[1](a, b, asc.output(c := np.zeros((3, 2, 8, 24), np.float32)), by_hand(8, 24, 16))
    np.testing.assert_array_equal(c, a.astype(float) @ b)


def test_a_vector_core_fills_l1_from_its_ub(target):
    @asc.jit
    def kernel(a, b, c, space):
        pipe, queue = asc.TPipe(), asc.TQueBind(TPosition.VECOUT, TPosition.TSCM, 1)
        matmul = Matmul(MatmulType(TPosition.TSCM, CubeFormat.NZ, asc.half), HALF, FLOAT)
        asc.adv.register_matmul(pipe, space, matmul, by_hand(32, 128, 192))
        size, core = 32 * 192, asc.get_block_idx()
        pipe.init_buffer(queue, 1, size * 2)
        rows = asc.LocalTensor(asc.half, TPosition.VECOUT, 0, size)
        asc.data_copy(rows, at(a + core * size), size)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        left = queue.alloc_tensor(asc.half)
        asc.data_copy(left, rows, size)
        queue.enque(left)
        left = queue.deque(asc.half)
        matmul.set_tensor_a(left)
        matmul.set_tensor_b(at(b))
        matmul.iterate_all(at(c + core * 32 * 128))
        queue.free_tensor(left)

    as_nz = np.ascontiguousarray(A.reshape(2, 32, 12, 16).swapaxes(1, 2))
    kernel[1](as_nz, B, asc.output(c := np.zeros((64, 128), np.float32)), workspace())
    np.testing.assert_array_equal(c, A.astype(float) @ B)
