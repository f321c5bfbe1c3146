"""The way of one operand: from GM to L1 in packets, and from there to L0 in steps."""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.adv.matmul.formats import Format
from ascdsl.adv.matmul.ring import Ring
from ascdsl.language import copy
from ascdsl.language.core import GlobalAddress, GlobalTensor, HardEvent, LocalTensor, TPosition
from ascdsl.language.core.arrays import Array
from ascdsl.language.scalars import Bool, Int, ceildiv, round_up, select
from ascdsl.language.views import byte_offset
from ascdsl.runtime import jit
from ascdsl.tiles.matrices import Window, load_part, load_window, square
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL

_MAX_PITCH = 65535


def tensor_at(address: Int, dtype: DType, name: str) -> GlobalTensor:
    return GlobalTensor(GlobalAddress(address, dtype), name=name)


class Matrix(NamedTuple):
    """A matrix whose stored rows start `pitch` elements apart.

    In the Nz format, `pitch` is the number of rows in a column of fractals instead. A matrix in L1
    is always Nz.
    """

    tensor: Any
    pitch: Int
    transposed: Bool = False
    """Whether the stored rows are its columns."""
    nz: bool = False

    def at(self, row: Int, column: Int) -> Matrix:
        """The part that starts at this element."""
        stored = Format(self.pitch, self.transposed, self.tensor.dtype.c0 * self.nz)
        return self._replace(tensor=self.tensor[stored.offset(row, column)])

    @property
    def flipped(self) -> Matrix:
        return self._replace(transposed=select(self.transposed, False, True))


class Feed:
    """Brings a matrix of `lines` rows by K columns to L0A or L0B. B is given flipped."""

    def __init__(self, dtype: DType, l1: TPosition, l0: TPosition, first_id: int) -> None:
        name = l1.name[0].lower()
        self._l1 = LocalTensor(dtype, l1, 0, name=f"matmul_{name}_l1")
        self.l0 = LocalTensor(dtype, l0, 0, name=f"matmul_{name}_l0")
        self.ring = Ring(HardEvent.MTE2_MTE1, first_id)
        self._origins, self._shapes = Array(dtypes.int64, 2), Array(dtypes.int64, 2)
        """What each slot holds."""
        self._start: Any = 0
        self._height: Any = 0
        """Rows in one column of fractals of the current packet."""

    def forget(self) -> None:
        self._shapes[0] = self._shapes[1] = 0

    @jit
    def fetch(self, start: Int, matrix: Matrix, lines: Int, depth: Int) -> None:
        """Copies a packet to the acquired slot, `start` elements into L1, unless it is there."""
        rows, columns = (depth, lines) if matrix.transposed else (lines, depth)
        self._start, self._height = start, round_up(rows, square(self.l0.dtype))
        slot, origin = self.ring.slot, matrix.tensor.address
        shape = (matrix.pitch << 16 | rows) << 16 | columns
        if self._origins[slot] != origin or self._shapes[slot] != shape:
            self._origins[slot], self._shapes[slot] = origin, shape
            bring = _copy_fractals if matrix.nz else _copy_as_nz
            dst, source, width = _in_bytes(self._l1[start], matrix, columns)
            bring(dst, source, rows, width, self._height)
        self.ring.hand_over()

    @jit
    def load(self, dst: LocalTensor, transposed: Bool, lines: Int, first: Int, depth: Int) -> None:
        """Loads `depth` of K, from `first` within the packet, in the layout that Mmad reads."""
        lines = round_up(lines, square(dst.dtype))
        load_window(
            dst, Window(self._l1[self._start], self._height, lines, first, depth), transposed
        )


def _in_bytes(dst: LocalTensor, matrix: Matrix, columns: Int) -> tuple[LocalTensor, Matrix, Int]:
    """A copy moves 4-bit elements in pairs."""
    if (dtype := matrix.tensor.dtype).bits > 4:
        return dst, matrix, columns
    pitch = matrix.pitch if matrix.nz else byte_offset(matrix.pitch, dtype, "a stored row")
    pairs = matrix._replace(tensor=matrix.tensor.reinterpret_cast(dtypes.int8), pitch=pitch)
    return dst.reinterpret_cast(dtypes.int8), pairs, ceildiv(columns, 2)


def load_from_l1(dst: LocalTensor, matrix: Matrix, lines: Int, first: Int, depth: Int) -> None:
    """As `Feed.load`, for a matrix that the kernel has brought to L1 itself."""
    padded = round_up(lines, square(dst.dtype))
    window = Window(matrix.tensor, matrix.pitch, padded, first, depth, round_up(lines, FRACTAL))
    load_part(dst, window, matrix.transposed)


@jit
def _copy_fractals(dst: LocalTensor, matrix: Matrix, rows: Int, columns: Int, height: Int) -> None:
    c0, length = dst.dtype.c0, round_up(rows, FRACTAL)
    if matrix.pitch <= _MAX_PITCH:
        gaps = matrix.pitch - length, height - length
        copy.data_copy(dst, matrix.tensor, copy.DataCopyParams(ceildiv(columns, c0), length, *gaps))
    else:
        for left in range(0, columns, c0):
            copy.data_copy(dst[left * height], matrix.tensor[left * matrix.pitch], length * c0)


@jit
def _copy_as_nz(dst: LocalTensor, matrix: Matrix, rows: Int, columns: Int, height: Int) -> None:
    if matrix.pitch <= _MAX_PITCH:
        whole = copy.Nd2NzParams(1, rows, columns, 0, matrix.pitch, height)
        copy.data_copy(dst, matrix.tensor, whole)
    else:
        one_row = copy.Nd2NzParams(1, 1, columns, 0, columns, height)
        for row in range(rows):
            copy.data_copy(dst[row * dst.dtype.c0], matrix.tensor[row * matrix.pitch], one_row)
