"""Eight int8 matmuls, whose tiles the vector cores scale and pass through FasterGelu.

The cube side is a basic-API port of the vendor's high-level Matmul. The vector side calls the
same library functions as the vendor's kernel.
"""

import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, PipeID, TPosition
from silicon_cases.streaming import in_gm

GROUPS, GROUP_M, N, K = 8, 1024, 8192, 1024
BASE_N, BASE_K, ITEM_N, SLICE = 256, 128, 1024, 24
STEPS, B_STEPS, C0 = K // BASE_K, 4, 32
FULL, FREE = 5, 3


def base_m():
    return 128 if asc.get_target().arch == 2201 else 256


@asc.jit
def two_slots(position, address, size):
    return [asc.LocalTensor(asc.int8, position, address + i * size, size) for i in (0, 1)]


class Cube:
    """Each operand has two slots in L1. On dav-2201, one of them holds all of K for A."""

    @asc.jit
    def __init__(self, x, weights, m):
        self.x, self.weights, self.m = in_gm(x), in_gm(weights), m
        self.a_steps = STEPS if asc.get_target().arch == 2201 else B_STEPS
        a_size = m * self.a_steps * BASE_K
        self.a_l1 = two_slots(TPosition.A1, 0, a_size)
        self.b_l1 = two_slots(TPosition.B1, 2 * a_size, B_STEPS * BASE_K * BASE_N)
        self.a_l0, self.b_l0 = two_slots(TPosition.A2, 0, 32768), two_slots(TPosition.B2, 0, 32768)
        self.sums = asc.LocalTensor(asc.int32, TPosition.CO1, 0, m * BASE_N)
        self.items = 0

    @asc.jit
    def each_free_flag(self, action):
        for slot in asc.static_range(4):
            action(HardEvent.MTE1_MTE2, slot)
        for slot in asc.static_range(2):
            action(HardEvent.M_MTE1, slot)

    @asc.jit
    def multiply(self, group, row, column):
        """A stays in L1 for the four tiles of a work item."""
        first, last = column % ITEM_N == 0, (column + BASE_N) % ITEM_N == 0
        for step in range(STEPS):
            a_slot = self.items % 2 if self.a_steps == STEPS else step // B_STEPS
            b_slot, slot = step // B_STEPS, step % 2
            if first and step % self.a_steps == 0:
                packet = asc.Nd2NzParams(
                    n_value=self.m,
                    d_value=self.a_steps * BASE_K,
                    src_d_value=K,
                    dst_nz_c0_stride=self.m,
                )
                self.fetch(a_slot, self.a_l1[a_slot], self.x[row * K + step * BASE_K :], packet)
            if step % B_STEPS == 0:
                depth = B_STEPS * BASE_K
                source = self.weights[(group * N + column) * K + step * BASE_K * C0 :]
                bursts = asc.DataCopyParams(BASE_N // C0, depth, K - depth, 0)
                self.fetch(2 + b_slot, self.b_l1[b_slot], source, bursts)
            asc.wait_flag(HardEvent.M_MTE1, slot)
            self.load(self.a_l0[slot], self.a_l1[a_slot], self.m, step % self.a_steps)
            self.load(self.b_l0[slot], self.b_l1[b_slot], BASE_N, step % B_STEPS)
            if last and (step + 1) % self.a_steps == 0:
                asc.set_flag(HardEvent.MTE1_MTE2, a_slot)
            if (step + 1) % B_STEPS == 0:
                asc.set_flag(HardEvent.MTE1_MTE2, 2 + b_slot)
            asc.set_flag(HardEvent.MTE1_M, slot)
            asc.wait_flag(HardEvent.MTE1_M, slot)
            shape = asc.MmadParams(self.m, BASE_N, BASE_K, cmatrix_init_val=step == 0)
            shape.unit_flag = 3 if step == STEPS - 1 else 2
            asc.mmad(self.sums, self.a_l0[slot], self.b_l0[slot], shape)
            asc.set_flag(HardEvent.M_MTE1, slot)
        self.items += 1 if last else 0

    @asc.jit
    def fetch(self, flag, dst, src, params):
        asc.wait_flag(HardEvent.MTE1_MTE2, flag)
        asc.data_copy(dst, src, params)
        asc.set_flag(HardEvent.MTE2_MTE1, flag)
        asc.wait_flag(HardEvent.MTE2_MTE1, flag)

    @asc.jit
    def load(self, dst, src, rows, step):
        """It moves the right number of fractals. Their order does not matter to the time."""
        size = rows * BASE_K
        asc.load_data(dst, src[step * size :], asc.LoadData2DParams(0, size // 512, 1))


class Vector:
    @asc.jit
    def __init__(self, column_scales, row_scales, y, m):
        self.column_scales, self.row_scales = in_gm(column_scales), in_gm(row_scales)
        self.y, self.m, pipe, count = in_gm(y), m, asc.TPipe(), SLICE * BASE_N
        self.columns, self.rows, self.sums = (asc.TQue(TPosition.VECIN, 1) for _ in range(3))
        self.results, scratch = asc.TQue(TPosition.VECOUT, 1), asc.TBuf(TPosition.VECCALC)
        pipe.init_buffer(self.columns, 2, 4 * BASE_N)
        pipe.init_buffer(self.rows, 2, 4 * m)
        pipe.init_buffer(self.sums, 2, 4 * count)
        pipe.init_buffer(self.results, 2, 2 * count)
        pipe.init_buffer(scratch, 16 * count)
        self.areas = [scratch.get_with_offset(count, 4 * count * i, asc.float32) for i in range(4)]
        self.temps = [scratch.get_with_offset(8 * count, 8 * count * i, asc.uint8) for i in (0, 1)]

    @asc.jit
    def fetched(self, queue, source, count):
        tensor = queue.alloc_tensor(source.dtype)
        asc.data_copy(tensor, source, count)
        queue.enque(tensor)

    @asc.jit
    def finish_slice(self, sums_gm, scales, row, column, rows):
        (scaled, spread, product, activated), count = self.areas, rows * BASE_N
        self.fetched(self.sums, sums_gm, count)
        self.fetched(self.rows, self.row_scales[row:], rows)
        factors = self.rows.deque(asc.float32)
        asc.adv.broadcast(spread, factors, (rows, BASE_N), (rows, 1), self.temps[1])
        self.rows.free_tensor(factors)
        sums = self.sums.deque(asc.int32)
        shape = asc.adv.DequantParams(rows, BASE_N, BASE_N)
        asc.adv.dequant(scaled, sums, scales, shape, self.temps[1])
        asc.pipe_barrier(PipeID.PIPE_V)
        self.sums.free_tensor(sums)
        asc.mul(product, scaled, spread, count)
        asc.pipe_barrier(PipeID.PIPE_V)
        asc.adv.faster_gelu(activated, product, count=count, temp_buffer=self.temps[0])
        asc.pipe_barrier(PipeID.PIPE_V)
        result = self.results.alloc_tensor(asc.half)
        asc.cast(result, activated, asc.RoundMode.CAST_NONE, count)
        asc.pipe_barrier(PipeID.PIPE_V)
        self.results.enque(result)
        result = self.results.deque(asc.half)
        bursts = asc.DataCopyExtParams(rows, 2 * BASE_N, dst_stride=2 * (N - BASE_N))
        asc.data_copy_pad(self.y[row * N + column :], result, bursts)
        self.results.free_tensor(result)

    @asc.jit
    def finish_tile(self, sums_gm, group, row, column):
        self.fetched(self.columns, self.column_scales[group * N + column :], BASE_N)
        scales, slices = self.columns.deque(asc.float32), asc.ceildiv(self.m, SLICE)
        asc.cross_core_wait_flag(FULL, 2)
        for index in range(slices):
            number, top = column % ITEM_N // BASE_N * slices + index + 1, index * SLICE
            if number % asc.get_task_ratio() == asc.get_sub_block_idx():
                rows = min(SLICE, self.m - top)
                self.finish_slice(sums_gm[top * BASE_N :], scales, row + top, column, rows)
        self.columns.free_tensor(scales)
        asc.cross_core_set_flag(FREE, 2, PipeID.PIPE_MTE2)


@asc.jit
def tiles(block, rows, m, sums, depth, each):
    """Calls `each` with a tile's number, its slot of the workspace, and its place."""
    blocks, across, number = asc.get_block_num(), N // ITEM_N, 0
    for item in range(block, rows // m * across, blocks):
        row, left = item // across * m, item % across * ITEM_N
        for column in range(left, left + ITEM_N, BASE_N):
            slot = in_gm(sums)[(block + number % depth * blocks) * m * BASE_N :]
            each(number, slot, row // GROUP_M, row, column)
            number += 1


def quant_matmul(x, weights, column_scales, row_scales, y, sums, rows, depth: asc.ConstExpr[int]):
    asc.init_soc_state()
    m = base_m()
    if asc.ascend_is_aic():
        cube = Cube(x, weights, m)

        def produce(number, slot, group, row, column):
            cube.multiply(group, row, column)
            if number >= depth:
                asc.cross_core_wait_flag(FREE, 2)
            asc.fixpipe(slot, cube.sums, asc.FixpipeParamsV220(BASE_N, m, m, BASE_N, unit_flag=3))
            asc.cross_core_set_flag(FULL, 2, PipeID.PIPE_FIX)

        cube.each_free_flag(asc.set_flag)
        tiles(asc.get_block_idx(), rows, m, sums, depth, produce)
        cube.each_free_flag(asc.wait_flag)
        for _ in range(depth):
            asc.cross_core_wait_flag(FREE, 2)
    else:
        vector = Vector(column_scales, row_scales, y, m)

        def consume(number, slot, group, row, column):
            vector.finish_tile(slot, group, row, column)

        tiles(asc.get_block_idx() // asc.get_task_ratio(), rows, m, sums, depth, consume)
    asc.pipe_barrier(PipeID.PIPE_ALL)


ONE_VECTOR_CORE = asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_1)(quant_matmul)
TWO_VECTOR_CORES = asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)(quant_matmul)


def run(case, cores, shrink):
    rows, blocks, depth = GROUPS * GROUP_M, asc.get_target().cube_cores, 4 if case == "case2" else 1
    kernel = ONE_VECTOR_CORE if case == "case0" else TWO_VECTOR_CORES
    return kernel[blocks](
        np.zeros((rows, K), np.int8),
        np.zeros((GROUPS, K, N), np.int8),
        np.zeros((GROUPS, N), np.float32),
        np.zeros(rows, np.float32),
        np.zeros((rows, N), np.float16),
        np.zeros((depth, blocks, base_m(), BASE_N), np.int32),
        rows // shrink,
        depth,
    )
