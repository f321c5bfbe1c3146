"""z = x + y on the vector cores, with loading, adding and storing overlapped.

Each core takes one stretch of the arrays and works through it in tiles. While the vector unit adds
one tile, the next is loaded into a second slot and the previous one is stored.

    python samples/add.py --size 2048 --target dav-3510 --no-double-buffer
"""

from dataclasses import dataclass

import click
import numpy as np

import ascdsl as asc
from ascdsl import HardEvent, TPosition


@dataclass(frozen=True)
class Tiling:
    tile: int = 8192
    """Elements that one instruction handles."""
    buffers: int = 2
    """Slots in UB for each of x, y and z."""
    cores: int | None = None
    """Vector cores to use; by default, all."""


@asc.jit
def add(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    length: int,
    TILE: asc.ConstExpr[int] = 8192,
    BUFFERS: asc.ConstExpr[int] = 2,
):
    asc.init_soc_state()
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x, length)
    y_gm.set_global_buffer(y, length)
    z_gm.set_global_buffer(z, length)

    ub = asc.LocalMemAllocator()
    x_slots = [ub.alloc(TPosition.VECIN, x.dtype, TILE) for _ in asc.static_range(BUFFERS)]
    y_slots = [ub.alloc(TPosition.VECIN, x.dtype, TILE) for _ in asc.static_range(BUFFERS)]
    z_slots = [ub.alloc(TPosition.VECOUT, x.dtype, TILE) for _ in asc.static_range(BUFFERS)]

    # Every slot starts out free. Without these, the first waits below would never pass.
    for slot in asc.static_range(BUFFERS):
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.MTE3_V, slot)

    share = asc.ceildiv(length, asc.get_block_num() * TILE) * TILE
    first = asc.get_block_idx() * share
    for start in range(first, min(first + share, length), TILE):
        slot = start // TILE % BUFFERS
        count = min(TILE, length - start)
        # The padded copy moves any number of bytes, so the last tile needs no special case.
        burst = asc.DataCopyExtParams(block_len=count * x.dtype.sizeof())

        asc.wait_flag(HardEvent.V_MTE2, slot)  # the slot's previous inputs have been added
        asc.data_copy_pad(x_slots[slot], x_gm[start:], burst)
        asc.data_copy_pad(y_slots[slot], y_gm[start:], burst)
        asc.set_flag(HardEvent.MTE2_V, slot)

        asc.wait_flag(HardEvent.MTE2_V, slot)  # the inputs have arrived
        asc.wait_flag(HardEvent.MTE3_V, slot)  # the slot's previous sum has been stored
        asc.add(z_slots[slot], x_slots[slot], y_slots[slot], count)
        asc.set_flag(HardEvent.V_MTE2, slot)
        asc.set_flag(HardEvent.V_MTE3, slot)

        asc.wait_flag(HardEvent.V_MTE3, slot)  # the sum is ready
        asc.data_copy_pad(z_gm[start:], z_slots[slot], burst)
        asc.set_flag(HardEvent.MTE3_V, slot)

    # A flag left set would outlive the kernel, and release a wait in the next one.
    for slot in asc.static_range(BUFFERS):
        asc.wait_flag(HardEvent.V_MTE2, slot)
        asc.wait_flag(HardEvent.MTE3_V, slot)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(x, y, tiling=None):
    """Returns x + y and the launch's report."""
    tiling, z = tiling or Tiling(), np.empty_like(x)
    cores = tiling.cores or 2 * asc.get_target().cube_cores
    blocks = max(min(cores, asc.ceildiv(x.size, tiling.tile)), 1)
    return z, add[blocks](x, y, z, x.size, tiling.tile, tiling.buffers)


@click.command()
@click.option("--size", type=click.IntRange(1), default=8192, help="Rows and columns (8192).")
@click.option("--tile", type=click.IntRange(1), default=Tiling.tile, help="Elements per tile.")
@click.option("--target", type=click.Choice(["dav-2201", "dav-3510"]), help="The chip.")
@click.option("--no-double-buffer", is_flag=True, help="Use one slot per array.")
@click.option("--no-multi-core", is_flag=True, help="Use one core.")
def main(size, tile, target, no_double_buffer, no_multi_core):
    """Adds two square matrices of halves, and checks the sum against numpy's."""
    x, y = np.random.default_rng(0).random((2, size, size), np.float32).astype(np.float16)
    tiling = Tiling(tile, 1 if no_double_buffer else 2, 1 if no_multi_core else None)
    with asc.options(target=target) as options:
        z, report = run(x, y, tiling)
    print(report)
    if not options.numerics:
        print("Numerics are off, so the result is not verified.")
    elif np.array_equal(z, x + y):
        print("The result matches numpy.")
    else:
        raise click.ClickException("the result differs from numpy's")


if __name__ == "__main__":
    main()
