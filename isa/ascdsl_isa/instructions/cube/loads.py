"""Loads that move whole fractals into L0A, L0B or L1, and the fill of those buffers."""

from __future__ import annotations

from collections.abc import Iterable

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import (
    U8,
    U16,
    U32,
    DmaTransfer,
    require_dtype,
    require_multiple,
    require_range,
)
from ascdsl_isa.instructions.copy.strides import Stride, at, element_bytes, move
from ascdsl_isa.instructions.cube.mmad import MX_DTYPES, scale_store
from ascdsl_isa.instructions.cube.transposes import flip_squares, flip_window, square_fractals
from ascdsl_isa.instructions.definition.instruction import Instruction, instruction, shared_operands
from ascdsl_isa.instructions.definition.operands import destination, number, scalar, source, switch
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Number,
    Params,
    member,
    reserved,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Fill, Step
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Pipe, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL_BYTES
from ascdsl_isa.machine.target import Target

__all__ = [
    "InitConstValueParams",
    "LoadData2DMxParams",
    "LoadData2DParams",
    "LoadData2DParamsV2",
    "LoadData2dTransposeParams",
    "LoadData2dTransposeParamsV2",
]


@shared_operands
class Load(DmaTransfer):
    dst: Tensor = destination(Space.L0A, Space.L0B, Space.L1)
    src: Tensor = source(Space.L1, Space.GM)

    def check_dtypes(self, target: Target) -> None:
        super().check_dtypes(target)
        if self.src.dtype.bits > 32:
            raise Fault(Kind.TYPE, f"{self.mnemonic}: there are no fractals of {self.src.dtype}")

    def require_transposable(self, transposed: bool) -> None:
        if transposed and self.src.space is Space.GM:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: if_transpose is on, but a load from GM cannot transpose; "
                "transpose on the way from L1 to L0",
            )


@struct()
class LoadData2DParams(Params):
    """Describes a load of a row of fractals. A fractal is 16 rows of 32 bytes: 512 bytes."""

    start_index: Int = number(0, U16, "fractals", default=0)
    repeat_times: Int = member(number(0, U8, "fractals", default=1), cpp=0)
    src_stride: Int = number(0, U16, "fractals", default=0)
    """A pitch, from one start to the next."""
    sid: Int = reserved()
    dst_gap: Int = number(0, U16, "fractals", default=0)
    if_transpose: Bool = switch()
    """True transposes each fractal. Only for 16-bit types, and only from L1."""
    addr_mode: Int = number(0, 1, "1 steps backwards", default=0)
    """It can be 1 only from GM to L1."""


@instruction("load_data_2d", "LoadData(dst, src, LoadData2DParams{...})")
class LoadData2D(LoadData2DParams, Load):
    """Repeat t moves fractal `start_index + t * src_stride` to fractal `t * (1 + dst_gap)`."""

    def check(self, target: Target) -> None:
        self.require_transposable(self.if_transpose)
        if self.dst.space is not Space.L1:
            require_range(self, "addr_mode", 0, 0, f"to {self.dst.space.name}")
        if self.if_transpose and self.src.dtype.bits != 16:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: if_transpose needs a 16-bit type, and {self.src.name} holds "
                f"{self.src.dtype}; use load_data_with_transpose",
            )

    def _first(self, target: Target) -> int:
        """dav-3510 lacks this load, and the vendor's emulation reads the index differently."""
        if target.arch == 2201:
            return self.start_index
        dropped = self.if_transpose and self.dst.space is Space.L0B
        return 0 if dropped else self.start_index * self.src_stride

    def warnings(self, target: Target) -> Iterable[Fault]:
        if (first := self._first(target)) != self.start_index:
            yield Fault(
                Kind.RANGE,
                f"{self.mnemonic}: start_index is {self.start_index}, but {target.name} emulates "
                f"this load and starts at fractal {first}; offset the source tensor instead, or "
                "use LoadData2DParamsV2",
            )

    def steps(self, target: Target) -> Iterable[Step]:
        pitch = (-1 if self.addr_mode else 1) * self.src_stride * FRACTAL_BYTES
        repeats = Stride(self.repeat_times, (1 + self.dst_gap) * FRACTAL_BYTES, pitch)
        dst, src = at(self.dst), at(self.src, self._first(target) * FRACTAL_BYTES)
        if self.if_transpose:
            yield flip_squares(dst, src, Stride(1, 0, 0), repeats)
        else:
            yield move(dst, src, FRACTAL_BYTES, repeats)


@struct()
class LoadData2DParamsV2(Params):
    """A window of an Nz matrix, on dav-3510. M and K mean the stored rows and columns."""

    m_start_position: Int = number(0, U32, "16 rows", default=0)
    k_start_position: Int = number(0, U32, "32 bytes", default=0)
    m_step: Int = number(0, U8, "16 rows")
    """The window's height. To transpose, even for 8 bits and a multiple of 4 for 4."""
    k_step: Int = number(0, U8, "32 bytes")
    """Its width. To transpose, even for 32-bit types."""
    src_stride: Int = number(-(1 << 31), (1 << 31) - 1, "fractals")
    """Pitch of the source's columns of fractals. `dst_stride` is the destination's."""
    dst_stride: Int = number(0, U16, "fractals")
    if_transpose: Bool = switch()
    """True transposes the whole window. Only from L1."""
    sid: Int = reserved()


@instruction("load_data_2dv2", "LoadData(dst, src, LoadData2DParamsV2{...})", archs=(3510,))
class LoadData2DV2(LoadData2DParamsV2, Load):
    """Moves a window of an Nz matrix, or its transpose. M and K mean stored rows and columns."""

    def check(self, target: Target) -> None:
        self.require_transposable(self.if_transpose)
        if self.if_transpose:
            dtype = self.src.dtype
            joined = "k_step" if dtype.bits == 32 else "m_step"
            require_multiple(self, joined, square_fractals(dtype), f"to transpose {dtype}")

    def steps(self, target: Target) -> Iterable[Step]:
        first = self.k_start_position * abs(self.src_stride) + self.m_start_position
        dst, src = at(self.dst), at(self.src, first * FRACTAL_BYTES)
        down = Stride(self.m_step, FRACTAL_BYTES, FRACTAL_BYTES)
        across = Stride(
            self.k_step, self.dst_stride * FRACTAL_BYTES, self.src_stride * FRACTAL_BYTES
        )
        if self.if_transpose:
            yield from flip_window(dst, src, down, across)
        else:
            yield move(dst, src, FRACTAL_BYTES, across, down)


@struct()
class LoadData2DMxParams(Params):
    """The scales of an MX window. A block is 32 bytes: 16 rows by 64 elements of K.

    A stride is the pitch of the rows of blocks.
    """

    x_start_position: Int = number(0, U16, "16 rows", default=0)
    y_start_position: Int = number(0, U16, "64 elements of K", default=0)
    x_step: Int = number(0, U8, "16 rows")
    y_step: Int = number(0, U8, "64 elements of K")
    src_stride: Int = member(number(0, U16, "32 bytes"), operand="mx_src_stride")
    dst_stride: Int = member(number(0, U16, "32 bytes"), operand="mx_dst_stride")


@instruction(
    "load_data_mx",
    "LoadData(dst, src, src_mx, LoadData2DParamsV2{...}, LoadData2DMxParams{...})",
    archs=(3510,),
)
class LoadDataMx(LoadData2DMxParams, LoadData2DV2):
    """The same, and moves the window's scales, in blocks of 16 rows by 2, to the scale store."""

    dst: Tensor = destination(Space.L0A, Space.L0B)
    src: Tensor = source(Space.L1)
    src_mx: Tensor = source(Space.L1)
    mx_src_stride: int
    mx_dst_stride: int

    def relocatable(self, target: Target) -> bool:
        """The scales go to a sixteenth of the destination's address."""
        return False

    def check_dtypes(self, target: Target) -> None:
        super().check_dtypes(target)
        require_dtype(self, self.src, MX_DTYPES, "with scales")
        require_dtype(self, self.src_mx, [dtypes.fp8_e8m0], "as scales")

    def steps(self, target: Target) -> Iterable[Step]:
        yield from super().steps(target)
        first = self.x_start_position * self.mx_src_stride + self.y_start_position
        rows = Stride(
            self.x_step, self.mx_dst_stride * BLOCK_BYTES, self.mx_src_stride * BLOCK_BYTES
        )
        scales = at(self.src_mx, first * BLOCK_BYTES)
        yield move(scale_store(self.dst), scales, self.y_step * BLOCK_BYTES, rows)


@struct(5, 6)
class LoadData2dTransposeParams(Params):
    """A row of squares. One is 1 fractal of 16-bit data, 2 of 8- or 32-bit, or 4 of 4-bit."""

    start_index: Int = number(0, U16, "squares", default=0)
    repeat_times: Int = member(number(0, U8, "squares", default=1), cpp=0)
    src_stride: Int = number(0, U16, "squares", default=0)
    dst_gap: Int = number(0, U16, "fractals", default=0)
    """Gap between the first fractals of two results."""
    dst_frac_gap: Int = number(0, U16, "fractals", default=0)
    """Gap between the fractals of one result."""
    addr_mode: Int = number(0, 1, "1 steps backwards", default=0)


@instruction(
    "load_data_with_transpose", "LoadDataWithTranspose(dst, src, LoadData2dTransposeParams{...})"
)
class LoadDataWithTranspose(LoadData2dTransposeParams, Load):
    """Transposes one square of neighbouring fractals per repeat.

    Piece f of repeat t goes to fractal `t * (1 + dst_gap) + f * (1 + dst_frac_gap)`.
    """

    dst: Tensor = destination(Space.L0A, Space.L0B)
    src: Tensor = source(Space.L1)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.dst.space is Space.L0A and (target.arch == 3510 or self.src.dtype.bits == 4):
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: on {target.name} it takes {self.src.dtype} to L0B only"
                + ("; use LoadData2DParamsV2 with if_transpose" if target.arch == 3510 else ""),
            )

    def source_pitches(self) -> tuple[int, int]:
        """In fractals: the unit of the index and stride, and the pitch within a square."""
        return square_fractals(self.src.dtype), 1

    def steps(self, target: Target) -> Iterable[Step]:
        unit, within = (pitch * FRACTAL_BYTES for pitch in self.source_pitches())
        pitch = (-1 if self.addr_mode else 1) * self.src_stride * unit
        yield flip_squares(
            at(self.dst),
            at(self.src, self.start_index * unit),
            Stride(
                square_fractals(self.src.dtype), (1 + self.dst_frac_gap) * FRACTAL_BYTES, within
            ),
            Stride(self.repeat_times, (1 + self.dst_gap) * FRACTAL_BYTES, pitch),
        )


@struct(6, 7)
class LoadData2dTransposeParamsV2(Params):
    """A row of squares whose fractals need not be neighbours, on dav-3510."""

    start_index: Int = number(0, U16, "fractals", default=0)
    repeat_times: Int = member(number(0, U8, "squares", default=1), python=0)
    src_stride: Int = number(0, U16, "fractals", default=0)
    dst_gap: Int = number(0, U16, "fractals", default=0)
    dst_frac_gap: Int = number(0, U16, "fractals", default=0)
    src_frac_gap: Int = number(0, U16, "fractals", default=0)
    """Gap between the fractals of one square in the source."""
    addr_mode: Int = number(0, 1, "1 steps backwards", default=0)


@instruction(
    "load_data_with_transpose_v2",
    "LoadDataWithTranspose(dst, src, LoadData2dTransposeParamsV2{...})",
    archs=(3510,),
)
class LoadDataWithTransposeV2(LoadData2dTransposeParamsV2, LoadDataWithTranspose):
    """The same, with the source counted in fractals, which need not be neighbours."""

    listed_last = "start_index src_stride src_frac_gap"

    def source_pitches(self) -> tuple[int, int]:
        return 1, 1 + self.src_frac_gap


@struct(4, "repeat_times init_value", template="typename T")
class InitConstValueParams(Params):
    """Runs of blocks to fill. A block is 32 bytes in L1, and a fractal in L0A and L0B."""

    repeat_times: Int = number(0, 32767, "repeats")
    block_num: Int = number(0, 32767, "blocks")
    dst_gap: Int = number(0, 32767, "blocks", default=0)
    init_value: Number = scalar(default=0)


@instruction("fill", "Fill(dst, InitConstValueParams<dst.dtype>{...})")
class FillBlocks(InitConstValueParams, Instruction):
    """Sets blocks to one value. A block is 32 bytes in L1, and a fractal in L0A and L0B."""

    dst: Tensor = destination(Space.L1, Space.L0A, Space.L0B)

    def relocatable(self, target: Target) -> bool:
        return True

    def pipe(self, target: Target) -> Pipe:
        return Pipe.MTE2 if self.dst.space is Space.L1 else Pipe.MTE1

    def check_form(self, target: Target) -> None:
        wide = [dtype for dtype in dtypes.DTYPES.values() if dtype.bits in (16, 32)]
        require_dtype(self, self.dst, wide, "for a fill (reinterpret_cast helps)")
        if target.arch == 3510 and self.dst.space is not Space.L1:
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {target.name} cannot fill {self.dst.space.name}; fill L1 and "
                "load from there",
            )

    def steps(self, target: Target) -> Iterable[Step]:
        block = BLOCK_BYTES if self.dst.space is Space.L1 else FRACTAL_BYTES
        repeats = (self.repeat_times, (self.block_num + self.dst_gap) * block)
        region = self.dst.region(self.block_num * block, repeats)
        yield Fill(region, element_bytes(self.init_value, self.dst.dtype))
