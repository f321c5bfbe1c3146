"""The Matmul as inference uses it: other formats and places, and the cube core's own form."""

import numpy as np
import pytest

import ascdsl as asc
from ascdsl import CubeFormat, TPosition
from ascdsl.adv import Matmul, MatmulImpl, MatmulType, TCubeTiling
from library_rig import GM, ND, small_integers, tiler_for, tiling_of, workspace

NZ, COLUMN_MAJOR = CubeFormat.NZ, CubeFormat.COLUMN_MAJOR
at = asc.GlobalTensor


def as_nz(matrix, c0=None, side=16):
    """Columns of `c0` elements, each with its rows padded to a multiple of `side`."""
    c0 = c0 or 32 // matrix.itemsize
    padded = np.pad(matrix, [(0, -len(matrix) % side), (0, -matrix.shape[1] % c0)])
    return np.ascontiguousarray(padded.reshape(len(padded), -1, c0).swapaxes(0, 1))


def stored(matrix, form, transposed):
    matrix = matrix.T if transposed != (form == COLUMN_MAJOR) else matrix
    return as_nz(matrix) if form == NZ else np.ascontiguousarray(matrix)


def factors(m, n, k, dtype=np.float16):
    a, b = small_integers(0, (m, k), dtype), small_integers(1, (k, n), dtype)
    return a, b, a.astype(np.float64) @ b.astype(np.float64)


def small_tiling(m, n, k, dtype=np.float16, result=np.float32, base=(32, 32, 32)):
    tiler = tiler_for(m, n, k, dtype, result)
    tiler.set_fix_split(*base)
    return tiling_of(tiler)


@asc.jit
def with_formats(a, b, c, tiling, trans_a, trans_b, forms: asc.ConstExpr, config: asc.ConstExpr):
    asc.init_soc_state()
    kinds = [MatmulType(GM, form, p.dtype, True) for form, p in zip(forms, (a, b, c), strict=True)]
    matmul = MatmulImpl(*kinds, matmul_config=config)
    matmul.set_sub_block_idx(0)
    matmul.init(tiling)
    matmul.set_tensor_a(at(a), trans_a)
    matmul.set_tensor_b(at(b), trans_b)
    matmul.iterate_all(at(c))
    matmul.end()


@pytest.mark.parametrize(
    ("chip", "dtype", "result", "forms", "c0"),
    [
        ("dav-2201", np.int8, np.int32, (NZ, NZ, ND), 0),
        ("dav-2201", np.float32, np.float32, (ND, NZ, NZ), 8),
        ("dav-3510", np.float16, np.float16, (NZ, NZ, NZ), 16),
        ("dav-3510", np.float16, np.float32, (COLUMN_MAJOR,) * 3, 0),
    ],
)
def test_formats(chip, dtype, result, forms, c0):
    a, b, product = factors(48, 80, 75, dtype)
    expected = as_nz(product, c0) if c0 else stored(product, forms[2], False)
    config = asc.adv.MatmulConfig(is_enable_channel_split=c0 == 8)
    with asc.options(target=chip):
        tiling = small_tiling(48, 80, 75, dtype, result)
        for flips in np.ndindex(2, 2):
            given = stored(a, forms[0], flips[0]), stored(b, forms[1], flips[1])
            c = np.zeros(expected.shape, result)
            report = with_formats[1](*given, asc.output(c), tiling, *flips, forms, config)
            np.testing.assert_array_equal(c, expected)
            assert not report.warnings


@asc.jit
def from_l1(a, b, c, tiling, sizes, transposed, position: asc.ConstExpr, which: asc.ConstExpr):
    pipe, kinds, tensors = asc.TPipe(), [], []
    queues = [asc.TQue(position, 1) for _ in which]
    for name, pointer, size in zip("ab", (a, b), sizes, strict=True):
        place = (position, NZ) if name in which else (GM, ND)
        kinds.append(MatmulType(*place, a.dtype, True))
        tensor = at(pointer)
        if name in which:
            queue = queues[which.index(name)]
            pipe.init_buffer(queue, 1, size * a.dtype.sizeof())
            tensor = queue.alloc_tensor(a.dtype)
            asc.data_copy(tensor, at(pointer), size)
            queue.enque(tensor)
            tensor = queue.deque(a.dtype)
        tensors.append(tensor)
    matmul = MatmulImpl(*kinds, MatmulType(GM, ND, c.dtype))
    matmul.init(tiling, pipe)
    matmul.set_tensor_a(tensors[0], transposed)
    matmul.set_tensor_b(tensors[1], transposed)
    while matmul.iterate():
        matmul.get_tensor_c(at(c))
    for name, queue in zip(which, queues, strict=True):
        queue.free_tensor(tensors["ab".index(name)])


@pytest.mark.parametrize(
    ("chip", "dtype", "result", "position", "which"),
    [
        ("dav-2201", np.float16, np.float32, TPosition.A1, "a"),
        ("dav-2201", np.int8, np.int32, TPosition.TSCM, "ab"),
        ("dav-3510", np.float16, np.float32, TPosition.B1, "b"),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_operands_in_l1(chip, dtype, result, position, which, transposed):
    a, b, product = factors(45, 70, 96, dtype)
    given = [stored(x, NZ if name in which else ND, transposed) for name, x in (("a", a), ("b", b))]
    c, sizes = np.zeros(product.shape, result), tuple(each.size for each in given)
    with asc.options(target=chip):
        tiling = small_tiling(45, 70, 96, dtype, result)
        from_l1[1](*given, asc.output(c), tiling, sizes, transposed, position, which)
    np.testing.assert_array_equal(c, product)


def test_operands_in_ub_may_change_after_they_are_set(target):
    @asc.jit
    def kernel(a, b, bias, c, space, tiling):
        kinds = [MatmulType(TPosition.VECOUT, ND, p.dtype) for p in (a, b, bias)]
        matmul = Matmul(*kinds[:2], MatmulType(GM, ND, c.dtype), kinds[2])
        asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
        setters = matmul.set_tensor_a, matmul.set_tensor_b, matmul.set_bias
        for setter, pointer, size in zip(
            setters, (a, b, bias), (40 * 48, 48 * 64, 64), strict=True
        ):
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            tensor = asc.LocalTensor(pointer.dtype, TPosition.VECOUT, 0, size)
            asc.data_copy(tensor, at(pointer), size)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.muls(tensor, tensor, 1 + asc.get_block_idx(), size)
            setter(tensor)
        matmul.iterate_all(at(c + asc.get_block_idx() * 40 * 64))

    a, b, product = factors(40, 64, 48)
    bias, c = small_integers(2, 64, np.float32), np.zeros((2, 40, 64), np.float32)
    tiling = small_tiling(40, 64, 48)
    tiling.is_bias = 1
    report = kernel[1](a, b, bias, asc.output(c), asc.workspace(workspace()), tiling)
    np.testing.assert_array_equal(c, [product + bias, 4 * product + 2 * bias])
    assert not report.warnings


def test_partial_sums_with_a_static_tiling_in_a_mixed_kernel():
    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def kernel(a, b, bias, c, depth):
        asc.init_soc_state()
        kinds = [MatmulType(GM, ND, p.dtype) for p in (a, b, c, bias)]
        shape = asc.adv.MatmulShapeParams(30, 40, 48, 32, 48, 32)
        config = asc.adv.get_mm_config(asc.MatmulConfigMode.CONFIG_NORM, shape)
        matmul = MatmulImpl(*kinds, asc.adv.get_matmul_api_tiling(config, *kinds))
        matmul.init()
        matmul.set_org_shape(30, 40, depth)
        matmul.set_bias(at(bias))
        for done in range(0, depth, 48):
            matmul.set_tail(tail_k=min(48, depth - done))
            matmul.set_tensor_a(at(a + done))
            matmul.set_tensor_b(at(b + done * 40))
            matmul.iterate(done != 0)
        matmul.get_tensor_c(at(c))

    (a, b, product), bias = factors(30, 40, 150), small_integers(2, 40, np.float32)
    c = np.zeros((30, 40), np.float32)
    assert not kernel[1](a, b, bias, asc.output(c), 150).warnings
    np.testing.assert_array_equal(c, product + bias)


def test_a_vector_core_may_wait_for_the_other_ones_product(target):
    """Core 1 waits for a flag that core 0 sets only after its twenty requests."""

    @asc.jit
    def kernel(a, c, space, tiling):
        matmul = Matmul(*[MatmulType(GM, ND, asc.float32)] * 3)
        asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
        late = asc.get_sub_block_idx()
        for turn in range(2):
            if turn == late:
                matmul.set_tensor_a(at(c + 19 * 256 if late else a))
                matmul.set_tensor_b(at(a))
                for index in range(1 if late else 20):
                    matmul.iterate_all(at(c + (20 * late + index) * 256))
            if turn == 0:
                asc.cross_core_set_flag(5, 1, asc.PipeID.PIPE_MTE3)
                asc.cross_core_wait_flag(5, 1)

    a, c = small_integers(0, (16, 16), np.float32), np.zeros((21, 16, 16), np.float32)
    tiling = tiling_of(tiler_for(16, 16, 16, np.float32))
    assert not kernel[1](a, asc.output(c), asc.workspace(workspace()), tiling).warnings
    np.testing.assert_array_equal(c, [a @ a] * 20 + [a @ a @ a])


def test_a_shared_triangular_product_is_computed_once():
    @asc.jit
    def kernel(a, b, c, space, tiling):
        shared = MatmulType(GM, ND, asc.half, ib_share=True)
        policy = asc.MatmulPolicy.TrianLowerMatmulPolicy
        matmul = Matmul(shared, shared, MatmulType(GM, ND, c.dtype), matmul_policy=policy)
        asc.adv.register_matmul(asc.TPipe(), space, matmul, tiling)
        matmul.set_tensor_a(at(a))
        matmul.set_tensor_b(at(b))
        matmul.iterate_all(at(c), en_atomic=1)

    (a, b, product), c = factors(96, 96, 20), np.ones((96, 96), np.float32)
    kernel[1](a, b, c, workspace(), small_tiling(96, 96, 20))
    np.testing.assert_array_equal(c, 1 + product * np.kron(np.tri(3), np.ones((32, 32))))


def test_batch_layouts():
    @asc.jit
    def kernel(a, b, c, tiling: TCubeTiling):
        layouts = asc.LayoutMode.BSNGD, asc.LayoutMode.SBNGD, asc.LayoutMode.BSNGD
        pairs = zip((a, b, c), layouts, strict=True)
        matmul = MatmulImpl(*[MatmulType(GM, ND, p.dtype, True, layout) for p, layout in pairs])
        matmul.init(tiling, asc.TPipe())
        matmul.set_tensor_a(at(a))
        matmul.set_tensor_b(at(b), True)
        matmul.set_batch_num(6, 6)
        matmul.iterate_batch(at(c), False, 0, False)

    q, k = small_integers(0, (2, 9, 3, 24), np.float16), small_integers(1, (20, 2, 3, 24), "f2")
    tiler, c = tiler_for(9, 20, 24), np.zeros((2, 9, 3, 20), np.float32)
    tiler.set_a_layout(2, 9, 1, 3, 24)
    tiler.set_b_layout(2, 20, 1, 3, 24)
    tiler.set_c_layout(2, 9, 1, 3, 20)
    kernel[1](q, k, asc.output(c), tiling_of(tiler))
    np.testing.assert_array_equal(c, np.einsum("bsgd,tbgd->bsgt", q, k))
