"""The inner loops that numba does not vectorise well, written as LLVM vector code."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ascdsl_backends.interpreter.native import halves, processor
from ascdsl_backends.interpreter.native.intrinsics import (
    F32,
    I8,
    I16,
    I32,
    I64,
    INT,
    VOID,
    broadcast,
    fetch_early,
    primitive,
    read,
    write,
)

LANES = 16
ROW_BYTES = 4 * LANES
_FLOATS, _INTS, _SHORTS, _BYTES = (ir.VectorType(kind, LANES) for kind in (F32, I32, I16, I8))

# A tile of accumulators has to fit the processor's vector registers.
_HAS_512_BITS = "avx512f" in processor.FEATURES
WIDE_ROWS, WIDE_BLOCKS, NARROW_ROWS = (4, 4, 8) if _HAS_512_BITS else (6, 1, 4)


@primitive(VOID, INT, INT)
def copy_block(builder: Any, destination: Any, source: Any) -> None:
    """32 bytes."""
    write(builder, destination, read(builder, source, _SHORTS))


@primitive(VOID, INT, INT)
def widen_halves(builder: Any, destination: Any, source: Any) -> None:
    write(builder, destination, halves.widen(builder, read(builder, source, _SHORTS)))


@primitive(VOID, INT, INT)
def widen_bfloats(builder: Any, destination: Any, source: Any) -> None:
    wide = builder.zext(read(builder, source, _SHORTS), _INTS)
    write(builder, destination, builder.shl(wide, _INTS([16] * LANES)))


@primitive(VOID, INT, INT)
def widen_int8(builder: Any, destination: Any, source: Any) -> None:
    write(builder, destination, builder.sitofp(read(builder, source, _BYTES), _FLOATS))


@primitive(VOID, INT, types.float32)
def scale_floats(builder: Any, address: Any, factor: Any) -> None:
    write(
        builder,
        address,
        builder.fmul(read(builder, address, _FLOATS), broadcast(builder, factor, LANES)),
    )


@primitive(VOID, INT, INT)
def narrow_to_halves(builder: Any, destination: Any, source: Any) -> None:
    write(builder, destination, halves.narrow(builder, read(builder, source, _FLOATS)))


def _interleave(width: int, high: bool) -> list[int]:
    """Alternates runs of `width` lanes from two vectors, within each 128-bit half."""
    if width == 8:
        return [side + 8 * high + lane for side in (0, LANES) for lane in range(8)]
    return [
        side + half + 4 * high + run + lane
        for half in (0, 8)
        for run in range(0, 4, width)
        for side in (0, LANES)
        for lane in range(width)
    ]


def _transposer(vector: Any) -> Any:
    @primitive(VOID, INT, INT, INT, INT)
    def transpose(builder: Any, destination: Any, to_pitch: Any, source: Any, pitch: Any) -> None:
        """16 x 16 elements, in four rounds of shuffles that processors do in one step."""
        rows = [
            read(builder, builder.add(source, builder.mul(pitch, I64(row))), vector)
            for row in range(LANES)
        ]
        columns = [list(range(LANES)) for _ in range(LANES)]  # what each lane holds
        for width in (1, 2, 4, 8):
            for row in (row for row in range(LANES) if not row & width):
                pair, held = (rows[row], rows[row + width]), columns[row] + columns[row + width]
                for place, high in ((row, False), (row + width, True)):
                    mask = _interleave(width, high)
                    rows[place] = builder.shuffle_vector(*pair, _INTS(mask))
                    columns[place] = [held[lane] for lane in mask]
        for values, (column, *_) in zip(rows, columns, strict=True):
            write(builder, builder.add(destination, builder.mul(to_pitch, I64(column))), values)

    return transpose


transpose_shorts, transpose_floats = _transposer(_SHORTS), _transposer(_INTS)


def _tile_multiplier(rows: int, blocks: int) -> Any:
    @primitive(VOID, INT, INT, INT, INT, INT, INT, INT)
    def multiply_tile(
        builder: Any, c: Any, c_pitch: Any, a: Any, b: Any, pitch: Any, depth: Any, whole: Any
    ) -> None:
        """Adds to `rows` rows of `blocks` column blocks of c, as int32 if `whole`.

        The rows of a are `pitch` bytes apart. A column block of b is [k][column], and takes as
        many bytes as 16 rows of a. `depth` is a multiple of 16.
        """
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fma = cgutils.get_or_insert_function(builder.module, signature, "llvm.fmuladd.v16f32")
        sums = {
            (row, block): cgutils.alloca_once_value(builder, _FLOATS([0.0] * LANES))
            for row in range(rows)
            for block in range(blocks)
        }
        for row, block in sums:
            fetch_early(builder, builder.add(c, builder.mul(c_pitch, I64(block))), row * ROW_BYTES)
        with cgutils.for_range(builder, builder.lshr(depth, I64(2))) as quad:
            a_at = builder.add(a, builder.shl(quad.index, I64(4)))
            b_at = builder.add(b, builder.shl(quad.index, I64(8)))
            lines = [builder.add(a_at, builder.mul(pitch, I64(row))) for row in range(rows)]
            panels = [builder.add(b_at, builder.mul(pitch, I64(LANES * n))) for n in range(blocks)]
            for k in range(4):
                right = [read(builder, panel, _FLOATS, k * ROW_BYTES) for panel in panels]
                for row in range(rows):
                    left = broadcast(builder, read(builder, lines[row], F32, 4 * k), LANES)
                    for block in range(blocks):
                        total = sums[row, block]
                        builder.store(
                            builder.call(fma, [left, right[block], builder.load(total)]), total
                        )
        with builder.if_else(builder.icmp_signed("!=", whole, I64(0))) as arms:
            for arm, integers in zip(arms, (True, False), strict=True):
                with arm:
                    for (row, block), total in sums.items():
                        at = builder.add(c, builder.mul(c_pitch, I64(block)))
                        _add_to(builder, at, row * ROW_BYTES, builder.load(total), integers)

    return multiply_tile


def _add_to(builder: Any, address: Any, offset: int, floats: Any, integers: bool) -> None:
    if integers:
        total = builder.add(read(builder, address, _INTS, offset), builder.fptosi(floats, _INTS))
    else:
        total = builder.fadd(read(builder, address, _FLOATS, offset), floats)
    write(builder, address, total, offset)


multiply_wide_tile = _tile_multiplier(WIDE_ROWS, WIDE_BLOCKS)
multiply_narrow_tile = _tile_multiplier(NARROW_ROWS, 1)
