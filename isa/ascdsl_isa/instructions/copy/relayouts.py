"""Copies that change a matrix's layout on the way."""

from __future__ import annotations

from collections.abc import Iterable

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.atomics import GmStore
from ascdsl_isa.instructions.copy.rules import (
    U12,
    U16,
    U21,
    U32,
    U40,
    DmaTransfer,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.copy.strides import Stride, at, move, with_slack
from ascdsl_isa.instructions.definition.implied import V_MTE3, Implied
from ascdsl_isa.instructions.definition.instruction import instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import captured, destination, number, source
from ascdsl_isa.instructions.definition.params import (
    Int,
    Params,
    member,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Fill, Step
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL
from ascdsl_isa.machine.target import Target

__all__ = ["Dn2NzParams", "Nd2NzParams", "Nz2NdParamsFull"]


@struct()
class Nd2NzParams(Params):
    """Row-major matrices that become Nz. For 4-bit data, an element here is a byte.

    A stride is the distance from one start to the next.
    """

    nd_num: Int = member(number(0, U12, "matrices", default=1), cpp=0)
    n_value: Int = number(0, 16384, "rows")
    d_value: Int = number(0, U16, "elements")
    """Columns of a matrix."""
    src_nd_matrix_stride: Int = number(0, U16, "elements", default=0)
    src_d_value: Int = number(1, U16, "elements")
    """Pitch of the source's rows."""
    dst_nz_c0_stride: Int = number(1, 16384, "32 bytes")
    """Pitch of the destination's 32-byte columns: its padded height."""
    dst_nz_n_stride: Int = member(number(1, 16384, "32 bytes", default=1), cpp=0)
    """Pitch of the destination's rows."""
    dst_nz_matrix_stride: Int = number(0, U16, "elements", default=0)


@struct()
class Dn2NzParams(Params):
    """Column-major matrices that become Nz, on dav-3510. The strides are as in Nd2NzParams."""

    dn_num: Int = member(number(0, U12, "matrices", default=1), cpp=0)
    n_value: Int = number(0, 16384, "rows")
    """This is also the length of a stored line."""
    d_value: Int = number(0, U21, "elements")
    """Columns of a matrix, which is the number of stored lines."""
    src_dn_matrix_stride: Int = number(0, U40, "elements", default=0)
    src_d_value: Int = number(1, U40, "elements")
    """Pitch of the stored lines."""
    dst_nz_c0_stride: Int = number(1, 16384, "32 bytes")
    dst_nz_n_stride: Int = member(number(1, 16384, "32 bytes", default=1), cpp=0)
    dst_nz_matrix_stride: Int = number(0, U32, "elements", default=0)


@struct()
class Nz2NdParamsFull(Params):
    """Nz matrices in UB, in columns 16 elements wide, that become row-major in GM."""

    nd_num: Int = number(0, U12, "matrices", default=1)
    n_value: Int = number(1, 8192, "rows")
    d_value: Int = number(1, 8192, "elements")
    """Columns of a matrix: a multiple of 16."""
    src_nd_matrix_stride: Int = number(1, 512, "256 elements", default=1)
    src_n_stride: Int = number(0, 4096, "16 elements")
    """Pitch of the source's 16-element columns."""
    dst_d_stride: Int = number(1, U16, "elements")
    """Pitch of the destination's rows."""
    dst_nd_matrix_stride: Int = number(1, U16, "elements", default=1)


@shared_operands
class _ToNz(DmaTransfer):
    """Lays out `n_value` rows of `d_value` elements as Nz. 4-bit data is described as bytes."""

    dst: Tensor = destination(Space.L1, Space.UB)
    src: Tensor = source(Space.GM, Space.UB)
    n_value: Int
    d_value: Int
    dst_nz_c0_stride: Int
    dst_nz_n_stride: Int
    dst_nz_matrix_stride: Int

    def source_pitches(self) -> tuple[int, int, int, int]:
        """How many matrices, and the pitches of matrices, rows and columns in elements."""
        raise NotImplementedError

    def check(self, target: Target) -> None:
        elements = self.source_pitches()[0] * self.n_value * self.d_value
        size, capacity = elements * self.src.dtype.sizeof(), target.sizes[self.dst.space]
        if size > capacity:
            raise Fault(
                Kind.BOUNDS,
                f"{self.mnemonic}: it copies {size} bytes to {self.dst.name}, but all of "
                f"{self.dst.space.name} has {capacity}; copy fewer rows, columns or matrices",
            )

    def steps(self, target: Target) -> Iterable[Step]:
        matrices, matrix, row, column = self.source_pitches()
        size = self.src.dtype.sizeof()
        width = BLOCK_BYTES // size
        blocks, rest = divmod(self.d_value, width)
        each_matrix = Stride(matrices, self.dst_nz_matrix_stride * size, matrix * size)
        each_row = Stride(self.n_value, self.dst_nz_n_stride * BLOCK_BYTES, row * size)
        each_block = Stride(blocks, self.dst_nz_c0_stride * BLOCK_BYTES, width * column * size)
        outer = (each_matrix, each_row)
        dst_end, src_end = blocks * each_block.dst, blocks * each_block.src
        whole, part = Stride(width, size, column * size), Stride(rest, size, column * size)
        yield move(at(self.dst), at(self.src), size, *outer, each_block, whole)
        if rest:
            yield move(at(self.dst, dst_end), at(self.src, src_end), size, *outer, part)
            rows = [(axis.pieces, axis.dst) for axis in outer]
            zeros, after = (width - rest) * size, dst_end + rest * size
            yield Fill(with_slack(self.dst, BLOCK_BYTES).region(zeros, *rows, offset=after))


@instruction("data_copy_nd2nz", "DataCopy(dst, src, Nd2NzParams{...})")
class DataCopyNd2Nz(Nd2NzParams, _ToNz):
    """Copies row-major matrices to Nz. Zeros fill each row's last block; no rows are added."""

    listed_last = "nd_num src_nd_matrix_stride"

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.src.space is self.dst.space:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: there is no Nd2Nz within UB; copy one column of blocks at a "
                "time with DataCopyParams",
            )

    def check(self, target: Target) -> None:
        super().check(target)
        if self.src.space is Space.UB:
            require_range(self, "nd_num", 1, 1, "from UB")
            require_multiple(self, "d_value", BLOCK_BYTES // self.src.dtype.sizeof(), "from UB")

    def source_pitches(self) -> tuple[int, int, int, int]:
        return self.nd_num, self.src_nd_matrix_stride, self.src_d_value, 1

    def implied(self, target: Target) -> Implied:
        """From UB: V_MTE3 before it."""
        return Implied((V_MTE3,)) if self.src.space is Space.UB else Implied()


@instruction("data_copy_dn2nz", "DataCopy(dst, src, Dn2NzParams{...})", archs=(3510,))
class DataCopyDn2Nz(Dn2NzParams, _ToNz):
    """Copies column-major matrices to Nz: a stored line of `n_value` elements is one column."""

    listed_last = "dn_num d_value src_dn_matrix_stride src_d_value dst_nz_matrix_stride"
    dst: Tensor = destination(Space.L1)
    src: Tensor = source(Space.GM)

    def source_pitches(self) -> tuple[int, int, int, int]:
        return self.dn_num, self.src_dn_matrix_stride, 1, self.src_d_value


@instruction("data_copy_nz2nd", "DataCopy(dst, src, Nz2NdParamsFull{...})")
class DataCopyNz2Nd(Nz2NdParamsFull, GmStore):
    """Copies Nz matrices from UB to row-major. A column of blocks is 16 elements wide."""

    dst: Tensor = destination(Space.GM)
    src: Tensor = source(Space.UB)
    atomic_op: int = captured(State.ATOMIC_OP)
    atomic_dtype: int = captured(State.ATOMIC_DTYPE)

    def check(self, target: Target) -> None:
        super().check(target)
        require_multiple(self, "d_value", FRACTAL, "for Nz2Nd")

    def steps(self, target: Target) -> Iterable[Step]:
        size = self.src.dtype.sizeof()
        line = FRACTAL * size
        matrix = self.src_nd_matrix_stride * FRACTAL * line
        strides = (
            Stride(self.nd_num, self.dst_nd_matrix_stride * size, matrix),
            Stride(self.n_value, self.dst_d_stride * size, line),
            Stride(self.d_value // FRACTAL, line, self.src_n_stride * line),
        )
        yield self.stored(move(at(self.dst), at(self.src), line, *strides))
