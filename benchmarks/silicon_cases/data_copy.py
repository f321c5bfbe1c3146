"""Read-only sweeps of a matrix of halves, to UB or as Nz to L1."""

from dataclasses import dataclass

import numpy as np

import ascdsl as asc
from silicon_cases.streaming import in_gm

SIZE = 12288


@dataclass(frozen=True)
class Walk:
    tile_rows: int
    tile_columns: int
    columns: int = SIZE
    strips: int = 1
    """Ranges of columns that are read one after the other, each `passes` times."""
    passes: int = 1
    every_band: bool = False
    """Each core reads the bands of all cores, past L2."""
    rotated: bool = False


WALKS = {
    "ub_1": Walk(1, 64),
    "ub_2": Walk(64, 64),
    "ub_3": Walk(64, 1024),
    "ub_4": Walk(64, 1024, SIZE - 1),
    "ub_5": Walk(64, 1024, passes=4),
    "ub_6": Walk(64, 1024, strips=4, passes=4),
    "ub_7": Walk(128, 64, 512, every_band=True),
    "ub_8": Walk(128, 64, 512, every_band=True, rotated=True),
    "l1_1": Walk(64, 64),
    "l1_2": Walk(64, 256),
    "l1_3": Walk(64, 256, SIZE - 1),
    "l1_4": Walk(64, 1024, passes=4),
    "l1_5": Walk(64, 1024, strips=4, passes=4),
    "l1_6": Walk(256, 64, 512, every_band=True),
    "l1_7": Walk(256, 64, 512, every_band=True, rotated=True),
}


@asc.jit
def read_tile(tile, source, columns, walk):
    if tile.get_position() == asc.TPosition.A1:
        shape = asc.Nd2NzParams(
            n_value=walk.tile_rows,
            d_value=columns,
            src_d_value=walk.columns,
            dst_nz_c0_stride=walk.tile_rows,
        )
        asc.data_copy(tile, source, shape)
    else:
        bursts = asc.DataCopyExtParams(walk.tile_rows, 2 * columns, 2 * (walk.columns - columns))
        asc.data_copy_pad(tile, source, bursts)


@asc.jit
def sweep(matrix, band_rows, position: asc.ConstExpr[asc.TPosition], walk: asc.ConstExpr[Walk]):
    source = in_gm(matrix, walk.every_band)
    tile = asc.LocalTensor(asc.half, position, 0, walk.tile_rows * walk.tile_columns)
    first = asc.get_block_idx() if walk.rotated or not walk.every_band else 0
    width = walk.columns // walk.strips
    for turn in range(asc.get_block_num() if walk.every_band else walk.strips * walk.passes):
        band = (first + turn) % asc.get_block_num() if walk.every_band else first
        left = turn // walk.passes % walk.strips * width
        for row in range(band * band_rows, (band + 1) * band_rows, walk.tile_rows):
            for column in range(left, left + width, walk.tile_columns):
                columns = min(walk.tile_columns, walk.columns - column)
                read_tile(tile, source[row * walk.columns + column :], columns, walk)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(case, cores, shrink):
    walk = WALKS[case]
    band_rows = walk.tile_rows if walk.every_band else SIZE // cores // shrink
    matrix = np.zeros((cores * band_rows, walk.columns), np.float16)
    position = asc.TPosition.A1 if case.startswith("l1") else asc.TPosition.VECIN
    return sweep[cores](matrix, band_rows, position, walk)
