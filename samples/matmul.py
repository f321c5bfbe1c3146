"""C = A @ B on the cube cores, with every optimisation of the vendor's fastest basic-API matmul.

A is half[M, K], B is stored transposed as half[N, K], and C is half[M, N], summed in float32.
Any M and N will do, and any K up to 65535. Four pipes work at once, each on other data:

    GM --MTE2--> L1 --MTE1--> L0A, L0B --M--> L0C --FIX--> GM
       packets      one K step        Mmad        Fixpipe

Switch an optimisation off to see what it buys:

    python samples/matmul.py --size 2048 --target dav-3510 --no-l0-ping-pong
"""

from dataclasses import dataclass

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition, ceildiv

FRACTAL = 16  # The cube works on blocks of 16 x 16 halves.
HALF_BYTES = 2
L0_BYTES = 64 * 1024


@dataclass(frozen=True)
class Tiling:
    """How the problem is cut up. It may be a compile-time constant or a run-time argument."""

    m: int
    n: int
    k: int
    base_m: int
    """The shape of one Mmad. All three are multiples of 16."""
    base_n: int
    base_k: int
    step_ka: int
    """K steps in one packet of A, which is what one copy brings from GM."""
    step_kb: int
    single_core_m: int
    """The part of C that a core computes in one round."""
    single_core_n: int
    grid_m: int
    """Rows of the grid of cores. If they do not cover M, the cores take further rounds."""

    @property
    def blocks(self):
        return self.grid_m * ceildiv(self.n, self.single_core_n)


@dataclass(frozen=True)
class Pipeline:
    """How the pipes overlap. These choices shape the code, so they are always constants."""

    l1_buffers: int = 2
    """Packets of each operand that L1 holds, 1 to 3."""
    l0_buffers: int = 2
    """K steps that L0A and L0B hold."""
    unit_flag: bool = True
    """Lets Fixpipe follow the last Mmad block by block, instead of waiting for all of it."""
    b_first: bool = True
    """Fetches B's next packet before A's. B's packets are shorter, so it is needed sooner."""
    single_load: bool = True
    """Loads a K step with one instruction where the chip can, which spares MTE1's queue."""
    constant_tiling: bool = True
    """Compiles the tiling in, which spares the scalar unit."""


def make_tiling(m, n, k, *, scenario=1, grid=None, **sizes):
    """The tiling for the current target. `sizes` overrides the base sizes and the steps.

    `grid` is the rows and columns of cores. Scenario 2 covers M in two rounds, so that less of A
    competes with B for L2 at any time.
    """
    base_m, step_ka = (128, 8) if asc.get_target().arch == 2201 else (256, 4)
    sizes = {
        "base_m": base_m,
        "base_n": 256,
        "base_k": 64,
        "step_ka": step_ka,
        "step_kb": 4,
    } | sizes
    grid_m, grid_n = grid or (4, asc.get_target().cube_cores // 4)
    single_core_m = ceildiv(m, grid_m * scenario * sizes["base_m"]) * sizes["base_m"]
    single_core_n = ceildiv(n, grid_n * sizes["base_n"]) * sizes["base_n"]
    grid_m = min(grid_m, ceildiv(m, single_core_m))
    return Tiling(
        m, n, k, **sizes, single_core_m=single_core_m, single_core_n=single_core_n, grid_m=grid_m
    )


class Operand:
    """The way of A or B from GM through L1 to L0. Both are stored with K along their rows.

    Each L1 slot has two flags with one id: MTE2_MTE1 says that it is full, and MTE1_MTE2 that it
    is free again.
    """

    @asc.jit
    def __init__(self, gm, l1, l0, first_flag, base_rows, step, tiling):
        self.gm, self.l1, self.l0, self.first_flag = gm, l1, l0, first_flag
        self.base_rows, self.step, self.tiling = base_rows, step, tiling
        self.packets = ceildiv(tiling.k, step * tiling.base_k)
        self.first_row, self.rows, self.fetched = 0, 0, 0

    @asc.jit
    def start_tile(self, first_row, end_row):
        self.first_row = first_row
        self.rows = min(self.base_rows, end_row - first_row)
        self.fetched = 0
        self.fetch()

    @asc.jit
    def fetch(self):
        """Copies the next packet to L1, where it becomes columns of fractals (Nz)."""
        k, depth = self.tiling.k, self.step * self.tiling.base_k
        slot, first_k = self.fetched % len(self.l1), self.fetched * depth
        packet = asc.Nd2NzParams(
            n_value=self.rows,
            d_value=min(depth, k - first_k),
            src_d_value=k,
            dst_nz_c0_stride=self.base_rows,
        )
        asc.wait_flag(HardEvent.MTE1_MTE2, self.first_flag + slot)
        asc.data_copy(self.l1[slot], self.gm[self.first_row * k + first_k :], packet)
        asc.set_flag(HardEvent.MTE2_MTE1, self.first_flag + slot)
        self.fetched += 1

    @asc.jit
    def fetch_ahead(self, k_step):
        """Refills every slot that the steps up to this one have finished with."""
        finished = (k_step + 1) // self.step
        for _ in range(self.fetched, min(finished + len(self.l1), self.packets)):
            self.fetch()

    @asc.jit
    def slot_of(self, k_step):
        return k_step // self.step % len(self.l1)

    @asc.jit
    def acquire(self, k_step):
        """Only the first step of a packet has to wait for it."""
        if k_step % self.step == 0:
            asc.wait_flag(HardEvent.MTE2_MTE1, self.first_flag + self.slot_of(k_step))

    @asc.jit
    def release(self, k_step, is_last):
        if (k_step + 1) % self.step == 0 or is_last:
            asc.set_flag(HardEvent.MTE1_MTE2, self.first_flag + self.slot_of(k_step))

    @asc.jit
    def load(self, k_step, depth, l0_slot, single_load):
        """Moves one K step from L1 to L0, packed for this tile's size, as Mmad expects."""
        dst = self.l0[l0_slot]
        src = self.l1[self.slot_of(k_step)][
            k_step % self.step * self.tiling.base_k * self.base_rows :
        ]
        down, across = ceildiv(self.rows, FRACTAL), ceildiv(depth, FRACTAL)
        is_3510 = asc.get_target().arch == 3510
        # L0A of dav-2201 stores fractals row by row (Zz); everything else, column by column.
        by_rows = not is_3510 and self.l0[0].get_position() == TPosition.A2

        if single_load and is_3510:
            window = asc.LoadData2DParamsV2(
                m_step=down, k_step=across, src_stride=self.base_rows // FRACTAL, dst_stride=down
            )
            asc.load_data(dst, src, window)
        elif single_load and by_rows:
            # To the 3D load, an Nz matrix is an image of one line, seen through a 1 x 1 filter.
            image = asc.LoadData3DParamsV2(
                l1_h=1,
                l1_w=self.base_rows,
                channel_size=self.tiling.base_k,
                m_extension=down * FRACTAL,
                k_extension=across * FRACTAL,
            )
            asc.load_data(dst, src, image)
        else:
            column = asc.LoadData2DParams(
                repeat_times=down, src_stride=1, dst_gap=across - 1 if by_rows else 0
            )
            pitch = FRACTAL * FRACTAL * (1 if by_rows else down)
            for j in range(across):
                asc.load_data(dst[j * pitch :], src[j * FRACTAL * self.base_rows :], column)


@asc.jit
def slots(name, position, address, count, elements, min_pitch=0):
    """`count` tensors of halves, one after another from a byte address."""
    pitch = max(elements * HALF_BYTES, min_pitch)
    return [
        asc.LocalTensor(asc.half, position, address + i * pitch, elements, name=f"{name}[{i}]")
        for i in asc.static_range(count)
    ]


class Matmul:
    """What one core does."""

    @asc.jit
    def __init__(self, a, b, c, tiling, pipeline):
        t, depth = tiling, pipeline.l1_buffers
        self.tiling, self.pipeline = tiling, pipeline
        a_gm, b_gm, self.c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
        a_gm.set_global_buffer(a, t.m * t.k)
        b_gm.set_global_buffer(b, t.n * t.k)
        self.c_gm.set_global_buffer(c, t.m * t.n)

        a_step, b_step = t.base_m * t.base_k, t.base_n * t.base_k
        a_l1 = slots("a_l1", TPosition.A1, 0, depth, t.step_ka * a_step)
        b_start = depth * t.step_ka * a_step * HALF_BYTES
        b_l1 = slots("b_l1", TPosition.B1, b_start, depth, t.step_kb * b_step)
        l0_pitch = L0_BYTES // pipeline.l0_buffers // 512 * 512
        a_l0 = slots("a_l0", TPosition.A2, 0, pipeline.l0_buffers, a_step, l0_pitch)
        b_l0 = slots("b_l0", TPosition.B2, 0, pipeline.l0_buffers, b_step, l0_pitch)
        self.sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, t.base_m * t.base_n)
        self.a = Operand(a_gm, a_l1, a_l0, 0, t.base_m, t.step_ka, t)
        self.b = Operand(b_gm, b_l1, b_l0, depth, t.base_n, t.step_kb, t)

    @asc.jit
    def process(self):
        t = self.tiling
        row, column = asc.get_block_idx() % t.grid_m, asc.get_block_idx() // t.grid_m
        left = column * t.single_core_n
        right = min(left + t.single_core_n, t.n)
        for top in range(row * t.single_core_m, t.m, t.grid_m * t.single_core_m):
            bottom = min(top + t.single_core_m, t.m)
            self.each_reverse_flag(asc.set_flag)  # all is free at first, or the first waits hang
            for first_column in range(left, right, t.base_n):
                for first_row in range(top, bottom, t.base_m):
                    self.a.start_tile(first_row, bottom)
                    self.b.start_tile(first_column, right)
                    self.accumulate()
                    self.store()
            self.each_reverse_flag(asc.wait_flag)  # a flag left set would outlive the kernel

    @asc.jit
    def each_reverse_flag(self, action):
        """Sets, or waits for, every flag with which a consumer tells its producer to go on."""
        for slot in asc.static_range(2 * self.pipeline.l1_buffers):
            action(HardEvent.MTE1_MTE2, slot)
        for slot in asc.static_range(self.pipeline.l0_buffers):
            action(HardEvent.M_MTE1, slot)
        if not self.pipeline.unit_flag:
            action(HardEvent.FIX_M, 0)

    @asc.jit
    def accumulate(self):
        """The K loop of one tile of C."""
        t, p, a, b = self.tiling, self.pipeline, self.a, self.b
        if not p.unit_flag:
            asc.wait_flag(HardEvent.FIX_M, 0)
        # With m = 1 the cube would read A as a plain vector, so a lone row gets a dummy partner.
        m, n = max(a.rows, 2), b.rows
        too_small_to_chain = (m // FRACTAL) * (n // FRACTAL) < 10
        k_steps = ceildiv(t.k, t.base_k)
        for k_step in range(k_steps):
            slot, is_last = k_step % p.l0_buffers, k_step == k_steps - 1
            depth = min(t.base_k, t.k - k_step * t.base_k)

            asc.wait_flag(HardEvent.M_MTE1, slot)
            a.acquire(k_step)
            b.acquire(k_step)
            a.load(k_step, depth, slot, p.single_load)
            b.load(k_step, depth, slot, p.single_load)
            a.release(k_step, is_last)
            b.release(k_step, is_last)
            asc.set_flag(HardEvent.MTE1_M, slot)

            asc.wait_flag(HardEvent.MTE1_M, slot)
            shape = asc.MmadParams(m, n, depth, cmatrix_init_val=k_step == 0)
            if p.unit_flag:
                shape.unit_flag = 3 if is_last else 2  # 3 hands the sums over to Fixpipe
            asc.mmad(self.sums, a.l0[slot], b.l0[slot], shape)
            if too_small_to_chain:
                asc.pipe_barrier(asc.PipeID.PIPE_M)
            asc.set_flag(HardEvent.M_MTE1, slot)

            for operand in (b, a) if p.b_first else (a, b):
                operand.fetch_ahead(k_step)

    @asc.jit
    def store(self):
        """Rounds the tile to half and writes it to C."""
        a, b, n, unit_flag = self.a, self.b, self.tiling.n, self.pipeline.unit_flag
        tile = asc.FixpipeParamsV220(
            n_size=b.rows,
            m_size=a.rows,
            src_stride=ceildiv(a.rows, FRACTAL) * FRACTAL,
            dst_stride=n,
            quant_pre=asc.QuantModes.F322F16,
            unit_flag=3 if unit_flag else 0,
        )
        if not unit_flag:
            asc.set_flag(HardEvent.M_FIX, 0)
            asc.wait_flag(HardEvent.M_FIX, 0)
        asc.fixpipe(self.c_gm[a.first_row * n + b.first_row :], self.sums, tile)
        if not unit_flag:
            asc.set_flag(HardEvent.FIX_M, 0)


@asc.jit
def matmul_with_run_time_tiling(
    a: asc.GlobalAddress[asc.half],
    b: asc.GlobalAddress[asc.half],
    c: asc.GlobalAddress[asc.half],
    tiling: Tiling,
    pipeline: asc.ConstExpr[Pipeline],
):
    asc.init_soc_state()
    Matmul(a, b, c, tiling, pipeline).process()
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@asc.jit
def matmul(
    a: asc.GlobalAddress[asc.half],
    b: asc.GlobalAddress[asc.half],
    c: asc.GlobalAddress[asc.half],
    tiling: asc.ConstExpr[Tiling | None] = None,
    pipeline: asc.ConstExpr[Pipeline | None] = None,
):
    """The same with the tiling compiled in; by default, that of the 8192-cubed problem."""
    tiling = tiling or make_tiling(8192, 8192, 8192)
    matmul_with_run_time_tiling(a, b, c, tiling, pipeline or Pipeline())


def run(a, b, tiling=None, pipeline=None):
    """Returns a @ b.T and the launch's report."""
    (m, k), n = a.shape, len(b)
    tiling, pipeline = tiling or make_tiling(m, n, k), pipeline or Pipeline()
    kernel = matmul if pipeline.constant_tiling else matmul_with_run_time_tiling
    c = np.empty((m, n), np.float16)
    return c, kernel[tiling.blocks](a, b, c, tiling, pipeline)


def random_halves(rows, columns, seed):
    values = np.random.default_rng(seed).integers(-1024, 1024, (rows, columns), np.int16)
    return (np.arange(-1024, 1024) / 1024).astype(np.float16)[values]


def mismatches(c, a, b):
    """How many elements of C differ from numpy's by more than the rounding to half explains."""
    right, count = b.astype(np.float32).T, 0
    for top in range(0, len(a), 1024):
        exact = a[top : top + 1024].astype(np.float32) @ right
        close = np.isclose(c[top : top + 1024].astype(np.float32), exact, rtol=1e-3, atol=1e-3)
        count += np.count_nonzero(~close)
    return count


@click.command()
@click.option("--size", type=click.IntRange(1), default=8192, help="M, N and K (8192).")
@click.option("--shape", type=click.IntRange(1), nargs=3, metavar="M N K", help="Each by itself.")
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
@click.option("--scenario", type=click.IntRange(1, 2), default=1, help="2 splits M for L2's sake.")
@click.option("--no-l1-ping-pong", is_flag=True, help="Keep one packet of each operand in L1.")
@click.option("--no-l0-ping-pong", is_flag=True, help="Keep one K step in L0.")
@click.option("--no-big-packets", is_flag=True, help="Copy one K step at a time.")
@click.option("--no-single-load", is_flag=True, help="Load L0 with a loop of 2D loads.")
@click.option("--no-multi-core", is_flag=True, help="Use one core.")
@click.option("--no-constant-tiling", is_flag=True, help="Pass the tiling at run time.")
@click.option("--no-unit-flag", is_flag=True, help="Order Mmad and Fixpipe with flags.")
@click.option("--no-b-first", is_flag=True, help="Fetch A's next packet before B's.")
def main(size, shape, target, scenario, **off):
    """Multiplies two matrices of halves, and checks the product against numpy's."""
    m, n, k = shape or (size, size, size)
    steps = {"step_ka": 1, "step_kb": 1} if off["no_big_packets"] else {}
    grid = (1, 1) if off["no_multi_core"] else None
    pipeline = Pipeline(
        l1_buffers=1 if off["no_l1_ping_pong"] else 2,
        l0_buffers=1 if off["no_l0_ping_pong"] else 2,
        unit_flag=not off["no_unit_flag"],
        b_first=not off["no_b_first"],
        single_load=not off["no_single_load"],
        constant_tiling=not off["no_constant_tiling"],
    )
    a, b = random_halves(m, k, seed=1), random_halves(n, k, seed=2)
    with asc.options(target=target) as options:
        tiling = make_tiling(m, n, k, scenario=scenario, grid=grid, **steps)
        c, report = run(a, b, tiling, pipeline)
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif wrong := mismatches(c, a, b):
        raise click.ClickException(f"{wrong} of {c.size} elements differ from numpy's")
    else:
        print("The result matches numpy.")


if __name__ == "__main__":
    main()
