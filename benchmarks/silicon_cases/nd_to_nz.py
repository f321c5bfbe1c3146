"""Rewrites half[8192, 8192] as Nz through UB, with and without bank conflicts."""

import numpy as np

import ascdsl as asc
from ascdsl import reg
from silicon_cases.streaming import in_gm, in_ub, stream

SIZE, HEIGHT, WIDTH, BLOCK = 8192, 144, 128, 16
ACROSS = 8  # tile columns per core, and cores per row of tiles


@asc.jit
def spread_rows(y, x, rows, pitch):
    row, mask = reg.RegTensor(asc.half), reg.create_mask(asc.half, reg.MaskPattern.ALL)
    for i in range(rows):
        reg.load_align(row, x[i * WIDTH :])
        reg.store_align(
            y[i * BLOCK :], row, pitch, mask, data_mode=reg.DataCopyMode.DATA_BLOCK_COPY
        )


class Tiles:
    @asc.jit
    def __init__(self, x, y, first_row, first_column, pitch, outputs):
        self.x_gm, self.y_gm, self.pitch = in_gm(x), in_gm(y), pitch
        self.first_row, self.first_column = first_row, first_column
        self.x = in_ub(asc.half, (0, 2 * HEIGHT * WIDTH), HEIGHT * WIDTH)
        self.y = in_ub(asc.half, outputs, pitch * WIDTH)

    @asc.jit
    def place(self, tile):
        row = self.first_row + tile // ACROSS * HEIGHT
        return row, self.first_column + tile % ACROSS * WIDTH, min(HEIGHT, SIZE - row)

    @asc.jit
    def load(self, tile, slot):
        row, column, rows = self.place(tile)
        bursts = asc.DataCopyParams(rows, WIDTH // BLOCK, (SIZE - WIDTH) // BLOCK, 0)
        asc.data_copy(self.x[slot], self.x_gm[row * SIZE + column :], bursts)

    @asc.jit
    def compute(self, tile, slot):
        rows = self.place(tile)[2]
        if asc.get_target().arch == 2201:
            strides = asc.CopyRepeatParams(self.pitch, 1, 1, WIDTH // BLOCK)
            asc.copy(self.y[slot], self.x[slot], WIDTH, rows, strides)
        else:
            reg.vf_call(spread_rows, self.y[slot], self.x[slot], rows, self.pitch)

    @asc.jit
    def store(self, tile, slot):
        row, column, rows = self.place(tile)
        bursts = asc.DataCopyParams(WIDTH // BLOCK, rows, self.pitch - rows, SIZE - rows)
        asc.data_copy(self.y_gm[row * BLOCK + column * SIZE :], self.y[slot], bursts)


@asc.jit
def nd_to_nz(x, y, pitch: asc.ConstExpr[int], outputs: asc.ConstExpr[tuple]):
    asc.init_soc_state()
    share, shares = asc.get_block_idx() // ACROSS, asc.get_block_num() // ACROSS
    each, extra = asc.ceildiv(SIZE, HEIGHT) // shares, asc.ceildiv(SIZE, HEIGHT) % shares
    first_row = (share * each + min(share, extra)) * HEIGHT
    first_column = asc.get_block_idx() % ACROSS * ACROSS * WIDTH
    tiles = (each + (1 if share < extra else 0)) * ACROSS
    stream(Tiles(x, y, first_row, first_column, pitch, outputs), tiles, 2)


def run(case, cores, shrink):
    pitch, outputs = 144, (73728, 110592)
    if case == "case2":
        pitch, outputs = 145, (73728, 110848) if asc.get_target().arch == 2201 else (73984, 111360)
    x, y = (np.zeros((SIZE, SIZE), np.float16) for _ in range(2))
    return nd_to_nz[cores](x, y, pitch, outputs)
