"""Loads from L1 to L0A and L0B, in the layout that Mmad reads on each chip."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.language import cube
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor, PipeID, pipe_barrier
from ascdsl.language.scalars import Bool, Int, ceildiv, describe, round_up
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import DType, int8
from ascdsl_isa.machine.granules import FRACTAL


def square(dtype: DType) -> int:
    """The side of the smallest square of whole fractals, which is what a load can transpose."""
    return max(FRACTAL, dtype.c0)


@jit
def load_matrix(
    dst: LocalTensor,
    src: LocalTensor,
    rows: Int,
    columns: Int,
    *,
    transpose: bool = False,
    height: Int | None = None,
) -> None:
    """Loads an Nz matrix of `rows` by `columns` from L1 as an operand of `mmad` (MTE1).

    In L0A it becomes A, of m by k. In L0B it becomes B, of k by n. With `transpose`, the operand
    is the transpose of the matrix. `height` is the `dst_nz_c0_stride` that the matrix was copied
    to L1 with; by default it is `rows` rounded up to 16. To load a part, start `src` at element
    `left * height + top * dtype.c0`. Give `mmad` the same m, n and k.

    The chips transpose 8-bit data in squares of 32. So for a transposed A or a plain B of 8 bits,
    `height` is a multiple of 32, also by default, and `columns` may have to be rounded up to one.
    """
    _check_route(dst, src)
    k_in_rows = transpose != (dst.space is Space.L0B)
    side = square(dst.dtype) if k_in_rows else FRACTAL
    pitch = round_up(rows, side) if height is None else height
    require(
        (pitch >= rows) & (pitch % side == 0),
        Kind.RANGE,
        f"load_matrix: height is {pitch}; give a multiple of {side} that is at least {rows}",
    )
    lines, depth = (columns, rows) if k_in_rows else (rows, columns)
    padded = round_up(lines, side)
    require(
        padded == round_up(lines, FRACTAL),
        Kind.RANGE,
        f"load_matrix: columns is {columns}, but the chips transpose {dst.dtype} in squares of "
        f"{side}; give {padded}, here and as the m or n of the mmad",
    )
    if k_in_rows and dst.space is Space.L0A and dst.dtype.bits == 32 and get_target().arch == 2201:
        _load_stripes(dst, Window(src, pitch, padded, 0, depth))
    else:
        load_part(dst, Window(src, pitch, padded, 0, depth), k_in_rows)


def _check_route(dst: object, src: object) -> None:
    for tensor, spaces in ((dst, (Space.L0A, Space.L0B)), (src, (Space.L1,))):
        if not isinstance(tensor, LocalTensor) or tensor.space not in spaces:
            place = " or ".join(space.name for space in spaces)
            raise Fault(Kind.TYPE, f"load_matrix needs a tensor in {place}, not {describe(tensor)}")


class Window(NamedTuple):
    """`depth` of K, from `first`, in an Nz matrix. `lines` is M or N, padded to whole squares."""

    matrix: LocalTensor
    height: Any
    lines: Any
    first: Any
    depth: Any
    stored_lines: Any = None
    """The lines to read, if K runs along the matrix's rows and it lacks the padding."""

    @property
    def read_lines(self) -> Any:
        return self.lines if self.stored_lines is None else self.stored_lines


@jit
def load_part(dst: LocalTensor, window: Window, k_in_rows: Bool) -> None:
    """`load_window` for a window of any height."""
    _, height, lines, first, depth, _ = window
    one_run = dst.space is Space.L0B and get_target().arch == 2201 and not k_in_rows
    if one_run and (lines != height or lines != window.read_lines):
        c0 = dst.dtype.c0
        for left in range(0, depth, c0):
            _load_whole_columns(dst[left * lines], window._replace(first=first + left, depth=c0))
    else:
        load_window(dst, window, k_in_rows)


@jit
def load_window(dst: LocalTensor, window: Window, k_in_rows: Bool) -> None:
    """On dav-2201, a window for L0B with K in its columns must be as high as its matrix."""
    if get_target().arch == 3510:
        if k_in_rows:
            _load_2d_transposed(dst, window)
        else:
            _load_2d(dst, window)
    elif not k_in_rows:
        (_load_3d if dst.space is Space.L0A else _load_whole_columns)(dst, window)
    elif dst.dtype.bits <= 8:
        _load_squares(dst, window)
    else:
        _load_3d_transposed(dst, window)


def _load_2d(dst: LocalTensor, window: Window) -> None:
    matrix, height, lines, first, depth, _ = window
    c0, down = dst.dtype.c0, window.read_lines // FRACTAL
    params = cube.LoadData2DParamsV2(
        0, first // c0, down, ceildiv(depth, c0), height // FRACTAL, lines // FRACTAL
    )
    cube.load_data(dst, matrix, params)


def _load_2d_transposed(dst: LocalTensor, window: Window) -> None:
    matrix, height, lines, first, depth, _ = window
    params = cube.LoadData2DParamsV2(
        m_start_position=first // FRACTAL,
        m_step=round_up(depth, square(dst.dtype)) // FRACTAL,
        k_step=lines // dst.dtype.c0,
        src_stride=height // FRACTAL,
        dst_stride=lines // FRACTAL,
        if_transpose=True,
    )
    cube.load_data(dst, matrix, params)


def _load_whole_columns(dst: LocalTensor, window: Window) -> None:
    """L0B is Nz like the matrix, so a window is one run of fractals."""
    matrix, height, _, first, depth, _ = window
    fractals = window.read_lines // FRACTAL * ceildiv(depth, dst.dtype.c0)
    cube.load_data(dst, matrix[first * height], cube.LoadData2DParams(0, fractals, 1))


def _load_3d(dst: LocalTensor, window: Window) -> None:
    matrix, height, _, first, depth, _ = window
    if dst.dtype.bits == 4:
        dst, matrix = dst.reinterpret_cast(int8), matrix.reinterpret_cast(int8)
        first, depth = first // 2, ceildiv(depth, 2)
    columns = round_up(depth, dst.dtype.c0)
    params = cube.LoadData3DParamsV2(
        l1_w=height, channel_size=columns, k_extension=columns, m_extension=window.read_lines
    )
    cube.load_data(dst, matrix[first * height], params)


def _load_3d_transposed(dst: LocalTensor, window: Window) -> None:
    matrix, height, lines, first, depth, _ = window
    params = cube.LoadData3DParamsV2(
        l1_w=height,
        channel_size=lines,
        k_extension=lines,
        m_extension=round_up(depth, FRACTAL),
        m_start_pt=first,
        en_transpose=dst.space is Space.L0A,  # a load to L0B always transposes
    )
    cube.load_data(dst, matrix, params)


@jit
def _load_stripes(dst: LocalTensor, window: Window) -> None:
    """A transposing load pads K to 16, where Mmad expects float32 to be padded to 8.

    If those differ, each row of fractals is loaded alone, over the padding of the one before.
    """
    matrix, height, lines, _, depth, _ = window
    pitch = round_up(depth, dst.dtype.c0)
    if pitch % FRACTAL == 0:
        _load_3d_transposed(dst, window)
    else:
        for line in range(0, lines, FRACTAL):
            stripe = window._replace(matrix=matrix[line * height], lines=FRACTAL)
            _load_3d_transposed(dst[line * pitch], stripe)
            pipe_barrier(PipeID.PIPE_MTE1)


@jit
def _load_squares(dst: LocalTensor, window: Window) -> None:
    """Each load fills one column of fractals, two or four of which come from each square."""
    matrix, height, lines, first, depth, _ = window
    side = square(dst.dtype)
    columns = ceildiv(depth, side)
    down, across = (columns, 1) if dst.space is Space.L0A else (1, lines // FRACTAL)
    gap = side // FRACTAL * down - 1
    for column in range(columns):
        params = cube.LoadData2dTransposeParams(
            first // side + column, lines // side, height // side, gap, down - 1
        )
        cube.load_data_with_transpose(dst[column * across * FRACTAL * side], matrix, params)
