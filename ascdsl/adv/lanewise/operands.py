"""Operands with rows, and one vector operation over all their rows."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs

from ascdsl.adv.lanewise.control import barrier, known, pieces, provided, same
from ascdsl.language import vector
from ascdsl.language.builder import emit, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, ceildiv, maximum, saved, truth
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.instructions.vector.gathers import GatherFixedMask
from ascdsl_isa.machine.dtypes import DType

REPEAT_BITS = 2048
MAX_REPEATS = 255
MAX_STRIDE = 255

Operation: TypeAlias = Callable[..., Any]
"""A vector call of the DSL, such as `asc.add`."""


class Layout(enum.Enum):
    ROWS = enum.auto()
    """Rows that are `pitch` elements apart. With a pitch of 0, all rows are the same."""
    PER_ROW = enum.auto()
    """One element for each row, side by side."""
    BLOCKS = enum.auto()
    """For each row, one 32-byte block that is filled with its element."""
    FOLDED = enum.auto()
    """For each row, one repeat's worth of lanes, on which all its columns land."""


@attrs.frozen
class Operand:
    tensor: LocalTensor
    pitch: Any = 0
    layout: Layout = Layout.ROWS

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    def at(self, row: Int, column: Int) -> Operand:
        offset = row * self.pitch + (column if self.layout is Layout.ROWS else 0)
        return attrs.evolve(self, tensor=self.tensor[offset])

    def viewed(self, dtype: DType) -> Operand:
        """The same bytes as elements of the same or a smaller size."""
        pitch = self.pitch * (self.dtype.bits // dtype.bits)
        return Operand(self.tensor.reinterpret_cast(dtype), pitch, self.layout)


def matrix(tensor: LocalTensor, pitch: Int) -> Operand:
    """Rows that start `pitch` elements apart."""
    c0 = tensor.dtype.c0
    require(
        pitch % c0 == 0,
        Kind.ALIGNMENT,
        f"the rows of {tensor.name} have {pitch} elements, so they do not start at multiples of "
        f"32 bytes; pad them to a multiple of {c0}",
    )
    return Operand(tensor, saved(pitch, "pitch"))


def per_row(tensor: LocalTensor) -> Operand:
    """Element `i` stands for every column of row `i`."""
    return Operand(tensor, 1, Layout.PER_ROW)


def blocks(tensor: LocalTensor) -> Operand:
    """Block `i`, which is filled with one value, stands for every column of row `i`."""
    return Operand(tensor, tensor.dtype.c0, Layout.BLOCKS)


def issue(
    operation: Operation, operands: Sequence[Operand], extra: Sequence[Any], rows: Int, width: Int
) -> None:
    """Runs `operation(dst, *sources, *extra)` over rows of `width` elements."""
    plain = all(each.layout is Layout.ROWS for each in operands)
    if plain and (known(rows == 1) or all(same(each.pitch, width) for each in operands)):
        operation(*(each.tensor for each in operands), *extra, rows * width)
    else:
        _Strided(operation, operands, extra, rows, width).issue()
    barrier()


def compact(
    dst: LocalTensor, src: LocalTensor, pattern: int, width: Int, rows: Int, stride: Int
) -> None:
    """`asc.gather_mask` with a fixed pattern, but the scalar unit does not wait for its count."""
    emit(
        GatherFixedMask,
        dst=dst,
        src0=src,
        src1_pattern=pattern,
        reduce_mode=True,
        mask=width,
        src0_block_stride=1,
        repeat_times=rows,
        src0_repeat_stride=stride,
        src1_repeat_stride=0,
    )
    barrier()


@attrs.frozen
class _Strided:
    operation: Operation
    operands: Sequence[Operand]
    extra: Sequence[Any]
    rows: Any
    width: Any

    @property
    def lanes(self) -> int:
        return REPEAT_BITS // max(each.dtype.bits for each in self.operands)

    def issue(self) -> None:
        """A repeat takes a row or the next lanes of one, whichever needs fewer instructions."""
        strides = [each.pitch // each.dtype.c0 for each in self.operands]
        fits = functools.reduce(maximum, strides) <= MAX_STRIDE
        narrow = ceildiv(self.width, self.lanes) <= self.rows
        by_column = fits and narrow if isinstance(fits, bool) else truth(fits & narrow)
        by_column = saved(by_column, "by_column")
        for _ in provided(by_column):
            self._by_column(strides)
        for _ in provided(by_column == 0):
            self._by_row()
        vector.reset_mask()

    def _by_column(self, strides: Sequence[Int]) -> None:
        vector.set_mask_norm()
        dst = self.operands[0]
        for row, repeats in pieces(self.rows, MAX_REPEATS, "row"):
            for column, mask in pieces(self.width, self.lanes, "column"):
                self._call(row, column, mask, repeats, strides)
                if dst.layout is Layout.FOLDED or known(dst.pitch == 0):
                    barrier()

    def _by_row(self) -> None:
        strides = [
            self.lanes // each.dtype.c0 if each.layout is Layout.ROWS else 0
            for each in self.operands
        ]
        vector.set_mask_count()
        for row, _ in pieces(self.rows, 1, "row"):
            self._call(row, 0, self.width, 1, strides)
            if known(self.operands[0].pitch == 0):
                barrier()
        vector.set_mask_norm()

    def _call(self, row: Int, column: Int, mask: Int, repeats: Int, apart: Sequence[Int]) -> None:
        tensors = [each.at(row, column).tensor for each in self.operands]
        within = [int(each.layout is not Layout.BLOCKS) for each in self.operands]
        strides: list[Any] = [*within, *apart]
        if len(tensors) > 1:
            kind = vector.UnaryRepeatParams if len(tensors) == 2 else vector.BinaryRepeatParams
            strides = [kind(*strides)]
        self.operation(*tensors, *self.extra, mask, repeats, *strides)
