"""The cube's product, computed straight into L0C's own layout.

Both operands are first widened to floats: a row by row, and b in blocks of 16 columns. A row of
an L0C block is then exactly one vector of accumulators, so no BLAS and no copy of L0C is needed.
"""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.execute import simd
from ascdsl_backends.interpreter.execute.plan import Matrix, Place, Product
from ascdsl_backends.interpreter.execute.simd import (
    LANES,
    NARROW_ROWS,
    ROW_BYTES,
    WIDE_BLOCKS,
    WIDE_ROWS,
)
from ascdsl_backends.interpreter.native import intrinsics as raw
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.elements import HALF
from ascdsl_backends.interpreter.native.tables import Array
from ascdsl_backends.interpreter.stream.records import Shifts

_SQUARE_BYTES = LANES * ROW_BYTES
_EXACT_CHUNKS = 64
"""A float holds the sum of 64 * 16 products of int8 exactly."""


@inlined
def _address(bases: Array[Array[int]], shifts: Shifts, place: Place) -> int:
    return bases[place.space, place.sub_block] + shifts.address[place.relocation] + place.start


@inner
def multiply(
    step: Product,
    bases: Array[Array[int]],
    shifts: Shifts,
    code_values: Array[float],
    scratch: int,
) -> None:
    row_blocks, column_blocks = -(-step.m // LANES), -(-step.n // LANES)
    chunks = -(-step.k // LANES)
    pitch, panel = chunks * ROW_BYTES, chunks * _SQUARE_BYTES
    a = scratch + _SQUARE_BYTES
    b = a + row_blocks * panel
    for side in range(2):
        matrix, blocks = (step.b, column_blocks) if side else (step.a, row_blocks)
        for block in range(blocks):
            for chunk in range(chunks):
                to = b + chunk * _SQUARE_BYTES if side else a + chunk * ROW_BYTES
                square = to + block * panel, ROW_BYTES if side else pitch
                _widen(
                    step, matrix, bases, shifts, code_values, block, chunk, square, side, scratch
                )

    c, c_pitch = _address(bases, shifts, step.dst), row_blocks * _SQUARE_BYTES
    if not step.accumulate:
        _start(step, c, c_pitch, column_blocks, _address(bases, shifts, step.bias))
    for first in range(0, chunks, _EXACT_CHUNKS):
        depth, block = min(chunks - first, _EXACT_CHUNKS) * LANES, 0
        while block < column_blocks:
            wide = block + WIDE_BLOCKS <= column_blocks
            right, row = b + block * panel + first * _SQUARE_BYTES, 0
            wide_rows = _rows_in_wide_tiles(step.m) if wide else 0
            while row < step.m:
                left = a + row * pitch + first * ROW_BYTES
                out = c + block * c_pitch + row * ROW_BYTES
                if row < wide_rows:
                    simd.multiply_wide_tile(out, c_pitch, left, right, pitch, depth, step.whole)
                    row += WIDE_ROWS
                else:
                    simd.multiply_narrow_tile(out, c_pitch, left, right, pitch, depth, step.whole)
                    row += NARROW_ROWS
            block += WIDE_BLOCKS if wide else 1


@inlined
def _rows_in_wide_tiles(m: int) -> int:
    """Tiles must end on a multiple of four rows, so tiles of six come in pairs."""
    together = WIDE_ROWS if WIDE_ROWS % 4 == 0 else 2 * WIDE_ROWS
    return (m + 3 & -4) // together * together


@inlined
def _start(step: Product, c: int, c_pitch: int, column_blocks: int, bias: int) -> None:
    raw.fill_bytes(c, 0, column_blocks * c_pitch)
    for block in range(column_blocks if step.biased else 0):
        size = max(min(step.bias_bytes - block * ROW_BYTES, ROW_BYTES), 0)
        for row in range(0, c_pitch, ROW_BYTES):
            raw.copy_bytes(c + block * c_pitch + row, bias + block * ROW_BYTES, size)


@inlined
def _widen(
    step: Product,
    matrix: Matrix,
    bases: Array[Array[int]],
    shifts: Shifts,
    code_values: Array[float],
    block: int,
    chunk: int,
    square: tuple[int, int],
    transposed: int,
    spare: int,
) -> None:
    """16 rows by 16 values of K, as floats. What lies beyond k or the rows counts as zero.

    They go to the address `square[0]`, in rows that are `square[1]` bytes apart.
    """
    start = _address(bases, shifts, matrix.place) + block * matrix.row_pitch
    rows, depth = min(matrix.rows - block * LANES, LANES), min(step.k - chunk * LANES, LANES)
    bit = chunk * LANES * matrix.bits
    source = start + (bit >> 8) * matrix.depth_pitch + (bit >> 3 & 31)
    if transposed and matrix.bits == 16 and rows == LANES and depth == LANES:
        simd.transpose_shorts(spare, 32, source, 32)  # cheaper before widening than after
        source, transposed = spare, 0
    out, pitch = (spare, ROW_BYTES) if transposed else square
    if matrix.element == HALF:
        for row in range(rows):
            simd.widen_halves(out + row * pitch, source + 32 * row)
    elif matrix.bits == 16:
        for row in range(rows):
            simd.widen_bfloats(out + row * pitch, source + 32 * row)
    else:
        for row in range(rows):
            _widen_row(step, matrix, code_values, out + row * pitch, source + 32 * row, depth)
    if matrix.scaled:
        scales = _address(bases, shifts, matrix.scales) + block * matrix.scale_row_pitch
        scales += (chunk >> 2) * matrix.scale_depth_pitch + (chunk >> 1 & 1)
        for row in range(rows):
            scale = code_values[step.scale_table + raw.load8(scales + 2 * row)]
            simd.scale_floats(out + row * pitch, scale)
    if rows < LANES or depth < LANES:
        for row in range(LANES):
            kept = 4 * depth if row < rows else 0
            raw.fill_bytes(out + row * pitch + kept, 0, ROW_BYTES - kept)
    if transposed:
        simd.transpose_floats(square[0], square[1], spare, ROW_BYTES)


@inlined
def _widen_row(
    step: Product, matrix: Matrix, code_values: Array[float], out: int, source: int, depth: int
) -> None:
    if matrix.bits == 32:
        simd.copy_block(out, source)
        simd.copy_block(out + 32, source + (matrix.depth_pitch if depth > 8 else 0))
        for k in range(LANES if step.dropped_bits else 0):
            raw.store32(out + 4 * k, _rounded(step, raw.load32(out + 4 * k)))
    elif matrix.bits == 8 and step.whole:
        simd.widen_int8(out, source)
    else:
        bits, table = matrix.bits, matrix.table
        for k in range(LANES):
            code = raw.load8(source + (k * bits >> 3)) >> (k * bits & 7) & (1 << bits) - 1
            raw.store32(out + 4 * k, raw.bits_of_float(code_values[np.uint64(table + code)]))


@inlined
def _rounded(step: Product, bits: int) -> int:
    """A float's bits in HF32."""
    dropped: int = step.dropped_bits
    if bits & 0x7F800000 == 0x7F800000:
        return bits
    up_on_tie = 1 if step.ties_away else bits >> dropped & 1
    return (bits + (1 << dropped - 1) - 1 + up_on_tie) >> dropped << dropped
