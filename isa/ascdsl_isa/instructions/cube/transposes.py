"""Transposes of fractals. Neighbours join into a square, which is flipped and split again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ascdsl_isa.instructions.copy.strides import Stride, move, regions, shifted
from ascdsl_isa.instructions.definition.regions import Region
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import FRACTAL, FRACTAL_BYTES


def square_fractals(dtype: DType) -> int:
    """How many fractals make a square: side by side for 32-bit types, otherwise stacked."""
    return max(dtype.c0, FRACTAL) // min(dtype.c0, FRACTAL)


def flip_squares(dst: Region, src: Region, fractals: Stride, *squares: Stride) -> Step:
    """Transposes each square. `fractals` steps through the fractals of one square."""
    dtype, count = src.dtype, square_fractals(src.dtype)
    if dtype.bits == 4:
        out, held = regions(dst, src, FRACTAL_BYTES, (*squares, fractals))
        return Compute(_flip_nibbles, (out,), (held,), defined=_flip_defined)
    size, side = dtype.sizeof(), min(dtype.c0, FRACTAL)
    # A square is a grid of side x side blocks. This is the pitch of those that share a fractal.
    within = side * (BLOCK_BYTES if dtype.bits == 32 else size)
    return move(
        dst,
        src,
        size,
        *squares,
        Stride(count, fractals.dst, within),
        Stride(fractals.pieces, within, fractals.src),
        Stride(side, BLOCK_BYTES, size),
        Stride(side, size, BLOCK_BYTES),
    )


def flip_window(dst: Region, src: Region, down: Stride, across: Stride) -> Iterable[Step]:
    """Transposes a window of fractals, `down.pieces` high and `across.pieces` wide.

    The source pitches are those of the window, and the destination pitches those of the result:
    `down.dst` leads to its next row of fractals, and `across.dst` to its next column.
    """
    count = square_fractals(src.dtype)
    if src.dtype.bits < 32:
        tall = Stride(down.pieces // count, across.dst, count * down.src)
        wide = Stride(across.pieces, count * down.dst, across.src)
        yield flip_squares(dst, src, Stride(count, down.dst, down.src), tall, wide)
        return
    tall = Stride(down.pieces, count * across.dst, down.src)
    wide = Stride(across.pieces // count, down.dst, count * across.src)
    yield flip_squares(dst, src, Stride(count, across.dst, across.src), tall, wide)
    if across.pieces % count:
        dst, src = shifted(dst, wide.pieces * wide.dst), shifted(src, wide.pieces * wide.src)
        yield flip_squares(dst, src, Stride(1, across.dst, across.src), tall)


def _flipped_pairs(low: NDArray, high: NDArray) -> tuple[NDArray, NDArray]:
    """Transposes squares of 64 x 64 whose even and odd columns are given apart."""
    square = np.stack([low, high], axis=-1).reshape(*low.shape[:-2], 64, 64)
    pairs = square.swapaxes(-1, -2).reshape(*low.shape, 2)
    return pairs[..., 0], pairs[..., 1]


def _flip_nibbles(out: NDArray, packed: NDArray) -> None:
    low, high = _flipped_pairs(packed & 0xF, packed >> 4)
    out[...] = low | high << 4


def _flip_defined(defined: NDArray) -> Sequence[NDArray]:
    low, high = _flipped_pairs(defined, defined)
    return [low & high]
