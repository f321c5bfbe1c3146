"""y = gelu(x) on the vector cores, written twice: on tensors in UB, and in registers.

The tanh approximation of GELU equals x / (1 + exp(-SCALE * (x + CUBIC * x**3))). The count form
sends each of its eight steps through UB. The register form, for dav-3510, loads and stores once.

    python samples/gelu.py --size 2048 --target dav-3510 --form register
"""

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition, reg

CUBIC, SCALE = 0.044715, 1.595769
BUFFERS = 2


@asc.jit
def gelu_on_tensors(y: asc.LocalTensor, x: asc.LocalTensor, count: int):
    asc.mul(y, x, x, count)
    asc.mul(y, y, x, count)
    asc.muls(y, y, CUBIC, count)
    asc.add(y, x, y, count)
    asc.muls(y, y, -SCALE, count)
    asc.exp(y, y, count)
    asc.adds(y, y, 1.0, count)
    asc.div(y, x, y, count)


@asc.jit
def gelu_in_registers(dst: asc.LocalTensor, src: asc.LocalTensor, count: int):
    lanes = reg.get_vec_len() // src.dtype.sizeof()
    x, y = reg.RegTensor(src.dtype), reg.RegTensor(src.dtype)
    for i in range(asc.ceildiv(count, lanes)):
        mask, count = reg.update_mask(count, src.dtype)
        reg.load_align(x, src[i * lanes :])
        reg.mul(y, x, x, mask)
        reg.mul(y, y, x, mask)
        reg.muls(y, y, CUBIC, mask)
        reg.add(y, x, y, mask)
        reg.muls(y, y, -SCALE, mask)
        reg.exp(y, y, mask)
        reg.adds(y, y, 1.0, mask)
        reg.div(y, x, y, mask)
        reg.store_align(dst[i * lanes :], y, mask)


@asc.jit
def gelu(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    length: int,
    REGISTERS: asc.ConstExpr[bool] = False,
    TILE: asc.ConstExpr[int] = 8192,
):
    asc.init_soc_state()
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, length)
    y_gm.set_global_buffer(y, length)

    ub = asc.LocalMemAllocator()
    x_slots = [ub.alloc(TPosition.VECIN, x.dtype, TILE) for _ in asc.static_range(BUFFERS)]
    y_slots = [ub.alloc(TPosition.VECOUT, x.dtype, TILE) for _ in asc.static_range(BUFFERS)]
    for slot in asc.static_range(BUFFERS):
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.MTE3_V, slot)

    share = asc.ceildiv(length, asc.get_block_num() * TILE) * TILE
    first = asc.get_block_idx() * share
    for start in range(first, min(first + share, length), TILE):
        slot = start // TILE % BUFFERS
        count = min(TILE, length - start)
        burst = asc.DataCopyExtParams(block_len=count * x.dtype.sizeof())

        asc.wait_flag(HardEvent.V_MTE2, slot)
        asc.data_copy_pad(x_slots[slot], x_gm[start:], burst)
        asc.set_flag(HardEvent.MTE2_V, slot)

        asc.wait_flag(HardEvent.MTE2_V, slot)
        asc.wait_flag(HardEvent.MTE3_V, slot)
        if REGISTERS:
            reg.vf_call(gelu_in_registers, y_slots[slot], x_slots[slot], count)
        else:
            gelu_on_tensors(y_slots[slot], x_slots[slot], count)
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.V_MTE3, slot)

        asc.wait_flag(HardEvent.V_MTE3, slot)
        asc.data_copy_pad(y_gm[start:], y_slots[slot], burst)
        asc.set_flag(HardEvent.MTE3_V, slot)

    for slot in asc.static_range(BUFFERS):
        asc.wait_flag(HardEvent.V_MTE2, slot)
        asc.wait_flag(HardEvent.MTE3_V, slot)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(x, registers=False, tile=8192):
    """Returns gelu(x) and the launch's report."""
    y = np.empty_like(x)
    blocks = max(min(2 * asc.get_target().cube_cores, asc.ceildiv(x.size, tile)), 1)
    return y, gelu[blocks](x, y, x.size, registers, tile)


def reference(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x)))


@click.command()
@click.option("--size", type=click.IntRange(1), default=2048, help="Rows and columns (2048).")
@click.option("--form", type=click.Choice(["count", "register"]), default="count")
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
def main(size, form, target):
    """Applies GELU to a square matrix of floats, and checks the result against numpy's."""
    x = np.random.default_rng(0).standard_normal((size, size), np.float32)
    with asc.options(target=target or ("dav-3510" if form == "register" else None)) as options:
        y, report = run(x, form == "register")
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.allclose(y, reference(x), rtol=1e-5, atol=1e-6):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
