"""c = leaky_relu(a @ b), made faster one optimisation at a time.

The kernel is matmul_leakyrelu_basic.py with loops over tiles and over K. It activates the float
sums and then rounds them to half, which gives register fusion two steps to fuse. Each rung keeps
those below it, and the last two need dav-3510. A rung shortens the task only if it relieves the
busiest pipe, so the table shows the pipes too.

    python samples/mixed/matmul_leakyrelu_ladder.py --target dav-3510
"""

from dataclasses import dataclass, replace

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, Hardware, PipeID, TPosition, reg
from matmul_leakyrelu_basic import CUBE_WITH_VECTORS, SLOPE, inputs, load_fractals, then, verify

M, N, K = 1024, 512, 256
BLOCKS = 2
READY, FREE = 0, 1  # cross-core flags
RELAY_SLOTS = 2
"""Tiles that a cube core may be ahead of its vector cores."""
KEEP, HAND_OVER = 2, 3  # unit flags


@dataclass(frozen=True)
class Design:
    side: int = 64
    """base_m, base_n and base_k."""
    l1_buffers: int = 1
    l0_buffers: int = 1
    ub_buffers: int = 1
    unit_flag: bool = False
    registers: bool = False
    direct_to_ub: bool = False


BASELINE = Design()
STEPS = [
    ("one buffer everywhere", {}),
    ("larger blocks", {"side": 128}),
    ("L1 double buffer", {"l1_buffers": 2}),
    ("L0 double buffer", {"l0_buffers": 2}),
    ("unit flag", {"unit_flag": True}),
    ("UB double buffer", {"ub_buffers": 2}),
    ("register fusion", {"registers": True}),
    ("L0C to UB", {"direct_to_ub": True}),
]


@asc.jit
def slots(allocator, position, dtype, size, count):
    return [allocator.alloc(position, dtype, size) for _ in asc.static_range(count)]


@asc.jit
def for_each_slot(flag_call, event, count):
    for slot in asc.static_range(count):
        flag_call(event, slot)


@asc.jit
def tiles_of(block, m, n, side):
    """The numbers of the tiles that one block computes. They count along rows."""
    each = m // side * (n // side) // asc.get_block_num()
    return range(block * each, (block + 1) * each)


@asc.jit
def cube_part(a, b, relay, sums_ub, m, n, k, design):
    side, size = design.side, design.side**2
    l1 = asc.LocalMemAllocator(Hardware.L1)
    a_l1 = slots(l1, TPosition.A1, asc.half, size, design.l1_buffers)
    b_l1 = slots(l1, TPosition.B1, asc.half, size, design.l1_buffers)
    l0a, l0b = asc.LocalMemAllocator(Hardware.L0A), asc.LocalMemAllocator(Hardware.L0B)
    a_l0 = slots(l0a, TPosition.A2, asc.half, size, design.l0_buffers)
    b_l0 = slots(l0b, TPosition.B2, asc.half, size, design.l0_buffers)
    sums = asc.LocalTensor(asc.float32, TPosition.CO1, 0, size)
    for_each_slot(asc.set_flag, HardEvent.MTE1_MTE2, design.l1_buffers)
    for_each_slot(asc.set_flag, HardEvent.M_MTE1, design.l0_buffers)

    step = 0
    for tile in tiles_of(asc.get_block_idx(), m, n, side):
        row, column = tile // (n // side) * side, tile % (n // side) * side
        for depth in range(0, k, side):
            i, j = step % design.l1_buffers, step % design.l0_buffers
            step += 1
            asc.wait_flag(HardEvent.MTE1_MTE2, i)
            asc.data_copy(a_l1[i], a[row * k + depth :], asc.Nd2NzParams(1, side, side, 0, k, side))
            asc.data_copy(
                b_l1[i], b[depth * n + column :], asc.Nd2NzParams(1, side, side, 0, n, side)
            )
            then(HardEvent.MTE2_MTE1)

            asc.wait_flag(HardEvent.M_MTE1, j)
            load_fractals(a_l0[j], a_l1[i], side, side, transposed=False)
            load_fractals(b_l0[j], b_l1[i], side, side, transposed=True)
            asc.set_flag(HardEvent.MTE1_MTE2, i)
            then(HardEvent.MTE1_M)

            params = asc.MmadParams(side, side, side, cmatrix_init_val=depth == 0)
            if design.unit_flag:
                params.unit_flag = HAND_OVER if depth + side == k else KEEP
            asc.mmad(sums, a_l0[j], b_l0[j], params)
            asc.set_flag(HardEvent.M_MTE1, j)
        pass_on(sums, relay, sums_ub, tile % RELAY_SLOTS, design)

    for_each_slot(asc.wait_flag, HardEvent.MTE1_MTE2, design.l1_buffers)
    for_each_slot(asc.wait_flag, HardEvent.M_MTE1, design.l0_buffers)
    for _ in range(RELAY_SLOTS):
        asc.cross_core_wait_flag(FREE, CUBE_WITH_VECTORS)


@asc.jit
def pass_on(sums, relay, sums_ub, slot, design):
    """Gives a finished tile to the vector cores: half of its rows to each."""
    side, unit_flag = design.side, HAND_OVER if design.unit_flag else 0
    asc.cross_core_wait_flag(FREE, CUBE_WITH_VECTORS, PipeID.PIPE_FIX)
    if not design.unit_flag:
        then(HardEvent.M_FIX)
    if design.direct_to_ub:
        by_rows = asc.FixpipeParamsArch3510(side, side, side, side, dual_dst_ctl=1)
        by_rows.unit_flag = unit_flag
        asc.fixpipe(sums_ub[slot], sums, by_rows, asc.FixpipeConfig(is_to_ub=True))
    else:
        whole = asc.FixpipeParamsV220(side, side, side, side, unit_flag=unit_flag)
        asc.fixpipe(relay[slot * side * side :], sums, whole)
    if not design.unit_flag:
        then(HardEvent.FIX_M)
    asc.cross_core_set_flag(READY, CUBE_WITH_VECTORS, PipeID.PIPE_FIX)


@asc.jit
def activate_in_registers(dst, src, count):
    lanes = reg.get_vec_len() // asc.float32.sizeof()
    sums, halves = reg.RegTensor(asc.float32), reg.RegTensor(asc.half)
    every_lane = reg.create_mask(asc.float32)
    to_even_lanes = reg.CastTrait(reg.RegLayout.ZERO, round_mode=asc.RoundMode.CAST_RINT)
    for i in range(count // lanes):
        reg.load_align(sums, src[i * lanes :])
        reg.leaky_relu(sums, sums, SLOPE, every_lane)
        reg.cast(halves, sums, every_lane, to_even_lanes)
        reg.store_align(dst[i * lanes :], halves, every_lane, dist=reg.StoreDist.DIST_PACK_B32)


@asc.jit
def vector_part(c, relay, sums_ub, results_ub, m, n, design):
    side, rows = design.side, design.side // 2
    count, half_index = rows * side, asc.get_sub_block_idx()
    to_c = asc.DataCopyParams(rows, side // asc.half.c0, 0, (n - side) // asc.half.c0)
    for_each_slot(asc.set_flag, HardEvent.V_MTE2, design.ub_buffers)
    for_each_slot(asc.set_flag, HardEvent.MTE3_V, design.ub_buffers)
    for _ in range(RELAY_SLOTS):
        asc.cross_core_set_flag(FREE, CUBE_WITH_VECTORS, PipeID.PIPE_MTE2)

    for tile in tiles_of(asc.get_block_idx() // 2, m, n, side):
        i = tile % design.ub_buffers
        sums, results = sums_ub[i], results_ub[i]
        if design.direct_to_ub:
            asc.cross_core_wait_flag(READY, CUBE_WITH_VECTORS, PipeID.PIPE_V)
        else:
            asc.cross_core_wait_flag(READY, CUBE_WITH_VECTORS, PipeID.PIPE_MTE2)
            asc.wait_flag(HardEvent.V_MTE2, i)
            asc.data_copy(sums, relay[(tile % RELAY_SLOTS * 2 + half_index) * count :], count)
            asc.cross_core_set_flag(FREE, CUBE_WITH_VECTORS, PipeID.PIPE_MTE2)
            then(HardEvent.MTE2_V)

        asc.wait_flag(HardEvent.MTE3_V, i)
        if design.registers:
            reg.vf_call(activate_in_registers, results, sums, count)
        else:
            asc.leaky_relu(sums, sums, SLOPE, count)
            asc.cast(results, sums, asc.RoundMode.CAST_RINT, count)
        if design.direct_to_ub:
            asc.cross_core_set_flag(FREE, CUBE_WITH_VECTORS, PipeID.PIPE_V)
        else:
            asc.set_flag(HardEvent.V_MTE2, i)
        then(HardEvent.V_MTE3)

        row, column = tile // (n // side) * side + half_index * rows, tile % (n // side) * side
        asc.data_copy(c[row * n + column :], results, to_c)
        asc.set_flag(HardEvent.MTE3_V, i)

    for_each_slot(asc.wait_flag, HardEvent.V_MTE2, design.ub_buffers)
    for_each_slot(asc.wait_flag, HardEvent.MTE3_V, design.ub_buffers)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def matmul_leakyrelu(
    a: asc.GlobalAddress[asc.half],
    b: asc.GlobalAddress[asc.half],
    c: asc.GlobalAddress[asc.half],
    workspace: asc.GlobalAddress[asc.float32],
    m: int,
    n: int,
    k: int,
    DESIGN: asc.ConstExpr[Design] = BASELINE,
):
    asc.init_soc_state()
    a_gm, b_gm, c_gm, relay = (asc.GlobalTensor(name=name) for name in ("a", "b", "c", "relay"))
    a_gm.set_global_buffer(a, m * k)
    b_gm.set_global_buffer(b, k * n)
    c_gm.set_global_buffer(c, m * n)
    block, size = asc.get_block_idx() // asc.get_sub_block_num(), DESIGN.side**2
    relay.set_global_buffer(workspace + block * RELAY_SLOTS * size, RELAY_SLOTS * size)

    ub = asc.LocalMemAllocator(Hardware.UB)
    sums_ub = slots(ub, TPosition.VECIN, asc.float32, size // 2, DESIGN.ub_buffers)
    results_ub = slots(ub, TPosition.VECOUT, asc.half, size // 2, DESIGN.ub_buffers)
    if asc.ascend_is_aic():
        cube_part(a_gm, b_gm, relay, sums_ub, m, n, k, DESIGN)
    else:
        vector_part(c_gm, relay, sums_ub, results_ub, m, n, DESIGN)
    asc.pipe_barrier(PipeID.PIPE_ALL)


def rungs():
    """Each rung's name and design, as far as the current target goes."""
    design = BASELINE
    for name, change in STEPS:
        design = replace(design, **change)
        if asc.get_target().arch == 3510 or not design.registers:
            yield name, design


def run(a, b, design):
    """Returns the result and the launch's report. Each block needs a whole, even run of tiles."""
    (m, k), n = a.shape, b.shape[1]
    c = np.empty((m, n), np.float16)
    workspace = np.zeros(BLOCKS * RELAY_SLOTS * design.side**2, np.float32)
    return c, matmul_leakyrelu[BLOCKS](a, b, c, workspace, m, n, k, design)


@click.command()
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(target):
    """Prints the modelled time of each rung, and checks its result against numpy's."""
    a, b = inputs(M, N, K)
    with asc.options(target=target, timing=True) as options:
        print(f"{M} x {N} x {K} on {options.target.name}, in microseconds")
        print(f"{'rung':<24}{'task':>8}{'mac':>8}{'load':>8}{'fixpipe':>8}{'vector':>8}")
        for name, design in rungs():
            c, report = run(a, b, design)
            if options.numerics:
                verify(c, a, b)
            cube, vector = report.rows()
            busy = (cube["mac_us"], cube["mte2_us"], cube["fixpipe_us"], vector["vec_us"])
            print(f"{name:<24}" + "".join(f"{time:8.1f}" for time in (report.task_us, *busy)))
    print("Every result matches numpy." if options.numerics else "Numerics are off.")


if __name__ == "__main__":
    main()
