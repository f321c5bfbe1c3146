"""The 3D load, which unfolds a feature map into the matrix of a convolution."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.padded_copies import bits_float, float_bits
from ascdsl_isa.instructions.copy.rules import U8, U16, require_multiple
from ascdsl_isa.instructions.copy.strides import Stride, at, element_bytes, move
from ascdsl_isa.instructions.cube.load_settings import FeatureMap, Repeat
from ascdsl_isa.instructions.cube.loads import Load
from ascdsl_isa.instructions.cube.transposes import flip_window
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import (
    captured,
    constant,
    destination,
    number,
    scalar,
    source,
    switch,
)
from ascdsl_isa.instructions.definition.params import (
    Bool,
    Int,
    Ints,
    Number,
    Params,
    member,
    reserved,
    struct,
)
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.definition.steps import Compute, Fill, NDArray, Step
from ascdsl_isa.machine.core import Space, State
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL, FRACTAL_BYTES, ceil_div, round_up
from ascdsl_isa.machine.target import Target

__all__ = ["IsResetLoad3dConfig", "LoadData3DParamsV2"]

_CALL = "<dst.dtype, config>(dst, src, LoadData3DParamsV2<dst.dtype>{...})"
_CONSTRUCTOR = (
    "pad_list l1_h l1_w channel_size k_extension m_extension k_start_pt m_start_pt stride_w "
    "stride_h filter_w filter_h dilation_filter_w dilation_filter_h en_transpose en_small_k "
    "pad_value"
)
_PADDING = -1


@attrs.frozen
class IsResetLoad3dConfig:
    """Whether a 3D load sets the feature map and the padding value, or uses those set before."""

    is_set_f_matrix: bool = True
    is_set_padding: bool = True


class _Side(NamedTuple):
    """How the filter slides along the height or the width."""

    size: int
    before: int
    after: int
    taps: int
    stride: int
    dilation: int

    @property
    def positions(self) -> int:
        reach = self.before + self.size + self.after - (self.taps - 1) * self.dilation - 1
        return max(reach // max(self.stride, 1) + 1, 0)

    def place(self, position: NDArray, tap: NDArray) -> tuple[NDArray, NDArray]:
        """The coordinate under a tap, and whether it lies in the map."""
        where = position * self.stride + tap * self.dilation - self.before
        return where, (where >= 0) & (where < self.size)


@struct(
    _CONSTRUCTOR, f"{_CONSTRUCTOR} filter_size_w filter_size_h f_matrix_ctrl", template="typename T"
)
class LoadData3DParamsV2(Params):
    """A window of the matrix that a filter unfolds an NC1HWC0 feature map to.

    With the default 1 x 1 filter the map is an Nz matrix of `l1_h * l1_w` rows.
    """

    pad_list: Ints = member(
        number(0, U8, "left, right, top, bottom", many=True),
        python=attrs.Factory(lambda: [0, 0, 0, 0]),
        cpp_type="uint8_t[4]",
    )
    l1_h: Int = member(number(0, 32767, "pixels"), python=1, cpp=0)
    l1_w: Int = member(number(0, 32767, "pixels"), python=1, cpp=0)
    channel_size: Int = member(number(0, U16, "elements"), python=1, cpp=0)
    """Whole 32-byte blocks, and perhaps 4, 8, 16 or 32 more."""
    k_extension: Int = member(number(0, U16, "columns"), python=1, cpp=0)
    """The window's width: whole 32-byte blocks, unless it reaches the last."""
    m_extension: Int = member(number(0, U16, "rows"), python=1, cpp=0)
    """Its height: a multiple of 16, unless it reaches the last fractal."""
    k_start_pt: Int = number(0, U16, "columns", default=0)
    """The window's first column, on a 32-byte boundary."""
    m_start_pt: Int = number(0, 32767, "rows", default=0)
    stride_w: Int = number(0, 63, "pixels", default=1)
    stride_h: Int = number(0, 63, "pixels", default=1)
    filter_w: Int = number(0, U8, "taps", default=1)
    filter_h: Int = number(0, U8, "taps", default=1)
    dilation_filter_w: Int = number(0, U8, "pixels", default=1)
    dilation_filter_h: Int = number(0, U8, "pixels", default=1)
    en_transpose: Bool = switch()
    """True transposes the window on its way to L0A. To L0B it is always transposed."""
    pad_value: Number = scalar(default=0)
    filter_size_w: Bool = switch()
    """True adds 256 to `filter_w`."""
    filter_size_h: Bool = switch()
    """True adds 256 to `filter_h`."""
    f_matrix_ctrl: Bool = reserved(False)
    """Must be False: there is one feature map setting."""


@instruction("load_data_3d", f"LoadData{_CALL}")
class LoadData3D(LoadData3DParamsV2, Load):
    """Unfolds an NC1HWC0 map into one row per filter position, and moves a window of that matrix.

    With a 1 x 1 filter the map is simply an Nz matrix. The window is transposed on its way to
    L0B, and to L0A if `en_transpose` is on.
    """

    dst: Tensor = destination(Space.L0A, Space.L0B)
    src: Tensor = source(Space.L1)
    config: IsResetLoad3dConfig = constant(IsResetLoad3dConfig, default=IsResetLoad3dConfig())
    sticky_repeat: int = captured(State.LOAD_REPEAT)
    sticky_map: int = captured(State.LOAD_FMATRIX)
    sticky_padding: int = captured(State.LOAD_PADDING)
    boundary: int = captured(State.LOAD_BOUNDARY)

    def relocatable(self, target: Target) -> bool:
        """Where it wraps around depends on the source's address."""
        return not self.boundary

    @property
    def _map(self) -> FeatureMap:
        if self.config.is_set_f_matrix:
            return FeatureMap(self.l1_h, self.l1_w, *self.pad_list)
        return FeatureMap.unpack(self.sticky_map)

    @property
    def _sides(self) -> tuple[_Side, _Side]:
        height, width, left, right, top, bottom = self._map
        tall = self.filter_h + 256 * self.filter_size_h
        wide = self.filter_w + 256 * self.filter_size_w
        return (
            _Side(height, top, bottom, tall, self.stride_h, self.dilation_filter_h),
            _Side(width, left, right, wide, self.stride_w, self.dilation_filter_w),
        )

    @property
    def _unfolded(self) -> tuple[int, int]:
        """The rows and columns of the whole matrix."""
        down, across = self._sides
        return down.positions * across.positions, down.taps * across.taps * self.channel_size

    @property
    def _transposed(self) -> bool:
        return self.en_transpose or self.dst.space is Space.L0B

    @property
    def _idle(self) -> bool:
        sizes = (self.m_extension, self.k_extension, Repeat.unpack(self.sticky_repeat).times)
        return not all((*sizes, self._map.height, self._map.width, self._unfolded[1]))

    @property
    def _padding(self) -> int:
        return float_bits(self.pad_value) if self.config.is_set_padding else self.sticky_padding

    def changes(self, target: Target) -> Mapping[State, int]:
        """It leaves its feature map and padding value for later 3D loads, as its config says."""
        padding = {State.LOAD_PADDING: self._padding} if self.config.is_set_padding else {}
        return {State.LOAD_FMATRIX: self._map.pack(), **padding}

    def relies_on(self, target: Target) -> Iterable[State]:
        pads = any(self._map[2:]) and not self.config.is_set_padding
        return (State.LOAD_PADDING,) if pads else ()

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        FeatureMap.check_pad_list(self, self.pad_list)

    def check(self, target: Target) -> None:
        dtype, (rows, columns) = self.src.dtype, self._unfolded
        if self._idle:
            return
        if self._transposed and dtype.bits < (16 if target.arch == 2201 else 8):
            raise Fault(
                Kind.TYPE,
                f"{self.mnemonic}: {target.name} cannot transpose {dtype} in a 3D load, and one "
                "to L0B always transposes; use load_data_with_transpose",
            )
        if 0 < self.boundary <= self.src.address:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: {self.src.name} starts at byte {self.src.address} of L1, which "
                f"is not below the boundary of {self.boundary}; call set_load_data_boundary(0)",
            )
        smallest = 8 if dtype.bits == 4 else 4
        if (rest := self.channel_size % dtype.c0) and (rest < smallest or rest & (rest - 1)):
            require_multiple(self, "channel_size", dtype.c0, f"(or exceed one by {smallest}, ...)")
        require_multiple(self, "k_start_pt", dtype.c0, f"for {dtype}")
        if self.k_start_pt + self.k_extension <= round_up(columns, dtype.c0) - dtype.c0:
            require_multiple(self, "k_extension", dtype.c0, "unless it reaches the last fractal")
        if dtype.bits < 32 and self.m_start_pt + self.m_extension <= round_up(rows, 16) - 16:
            require_multiple(self, "m_extension", FRACTAL, "unless it reaches the last fractal")
        self._check_window("m", self.m_start_pt, self.m_extension, rows, "rows")
        self._check_window("k", self.k_start_pt, self.k_extension, columns, "columns")

    def _check_window(self, axis: str, start: int, extension: int, size: int, noun: str) -> None:
        if start + extension > start + round_up(size - start, max(FRACTAL, self.src.dtype.c0)):
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: {axis}_start_pt {start} and {axis}_extension {extension} pass "
                f"the {size} {noun} that l1_h, l1_w, channel_size and the filter unfold to",
            )

    def _pitches(self, target: Target, rows: int, columns: int) -> tuple[int, int]:
        """Bytes to the next row and the next column of fractals, in a result of this many."""
        if target.arch == 2201 and self.dst.space is Space.L0A:
            return columns * FRACTAL_BYTES, FRACTAL_BYTES
        return FRACTAL_BYTES, (Repeat.unpack(self.sticky_repeat).dst_stride or rows) * FRACTAL_BYTES

    def steps(self, target: Target) -> Iterable[Step]:
        if self._idle:
            return ()
        c0, (pixels, channels) = self.src.dtype.c0, self._unfolded
        rows = round_up(self.m_extension, max(FRACTAL, c0 * self._transposed))
        columns = round_up(self.k_extension, c0)
        is_matrix = (
            all(side == _Side(side.size, 0, 0, 1, 1, side.dilation) for side in self._sides)
            and Repeat.unpack(self.sticky_repeat).times == 1
            and not self.boundary
            and self.m_start_pt + rows <= pixels
            and self.k_start_pt + columns <= channels
        )
        return (self._move_window if is_matrix else self._gather_window)(target, rows, columns)

    def _move_window(self, target: Target, rows: int, columns: int) -> Iterable[Step]:
        c0, column_pitch = self.src.dtype.c0, self._unfolded[0] * BLOCK_BYTES
        shape = (columns, rows) if self._transposed else (rows, columns)
        pitches = self._pitches(target, ceil_div(shape[0], FRACTAL), shape[1] // c0)
        down = Stride(rows // FRACTAL, pitches[0], FRACTAL_BYTES)
        across = Stride(columns // c0, pitches[1], column_pitch)
        src = at(self.src, self.k_start_pt // c0 * column_pitch + self.m_start_pt * BLOCK_BYTES)
        if self._transposed:
            return flip_window(at(self.dst), src, down, across)
        return [move(at(self.dst), src, FRACTAL_BYTES, down, across)]

    def _gather_window(self, target: Target, rows: int, columns: int) -> Iterable[Step]:
        dtype, repeat = self.src.dtype, Repeat.unpack(self.sticky_repeat)
        if dtype.bytes(rows * columns * repeat.times) > target.sizes[self.dst.space]:
            # Too large to be worth indexing: the bounds check refuses this region.
            return [Fill(self.dst.elements(rows * columns * repeat.times))]
        row, column = np.arange(rows), np.arange(0, columns, 2 if dtype.bits == 4 else 1)
        starts = np.arange(repeat.times)[:, None] * repeat.stride
        if repeat.along_k:
            column = (starts * dtype.c0 + column).ravel()
        else:
            row = (starts * FRACTAL + row).ravel()
        index = self._source_index(self.m_start_pt + row[:, None], self.k_start_pt + column)
        return self._gather(target, index.T if self._transposed else index)

    def _source_index(self, row: NDArray, column: NDArray) -> NDArray:
        """Where each element of the unfolded matrix is held in the source, or _PADDING."""
        (down, across), c0 = self._sides, self.src.dtype.c0
        taps, pixels = down.taps * across.taps, down.size * across.size
        block = np.minimum(column // (taps * c0), self.channel_size // c0)
        # Channels beyond the whole blocks form a last, narrower block.
        depth = np.where(block < self.channel_size // c0, c0, self.channel_size % c0 or c0)
        tap, channel = np.divmod(column - block * taps * c0, depth)
        y, y_inside = down.place(row // across.positions, tap // across.taps)
        x, x_inside = across.place(row % across.positions, tap % across.taps)
        element = block * pixels * c0 + (y * across.size + x) * depth + channel
        rows, columns = self._unfolded
        real = y_inside & x_inside & (row < rows) & (column < columns)
        return np.where(real, element // (2 if self.src.dtype.bits == 4 else 1), _PADDING)

    def _gather(self, target: Target, index: NDArray) -> Iterable[Step]:
        dtype = self.src.dtype
        size = dtype.sizeof()
        index = np.pad(index, ((0, -len(index) % FRACTAL), (0, 0)), constant_values=_PADDING)
        rows, columns = len(index) // FRACTAL, index.shape[1] * size // BLOCK_BYTES
        index = index.reshape(rows, FRACTAL, columns, -1).swapaxes(1, 2)
        index = index.reshape(rows, columns, -1)
        down, across = self._pitches(target, rows, columns)
        dst = self.dst.region(FRACTAL_BYTES, (rows, down), (columns, across))
        padding = element_bytes(bits_float(self._padding), dtype)
        real = index != _PADDING
        if not real.any():
            return [Fill(dst, padding)]
        start = self.src.address // size
        wraps = 0 < self.boundary // size <= start + int(index.max())
        if wraps:
            index = (start + index) % (self.boundary // size) - start
        first, last = int(index[real].min()), int(index[real].max())
        src = self.src.region((last + 1 - first) * size, offset=first * size)
        if wraps:
            src = attrs.evolve(src, tensor=None)
        index = np.where(real, index - first, _PADDING).astype(np.int32)
        gather = functools.partial(_gather, index, np.frombuffer(padding, dtype.numpy))
        return [Compute(gather, (dst,), (src,), functools.partial(_gather_defined, index))]


def _gather(index: NDArray, padding: NDArray, out: NDArray, source: NDArray) -> None:
    out[...] = np.concatenate([source, padding])[index]


def _gather_defined(index: NDArray, defined: NDArray) -> Sequence[NDArray]:
    return [np.append(defined, True)[index]]


@instruction("load_data_with_stride", f"LoadDataWithStride{_CALL}", archs=(3510,))
class LoadDataWithStride(LoadData3D):
    """The same, with the pitch of the result's columns always taken from the repeat setting."""

    def check(self, target: Target) -> None:
        super().check(target)
        if not self._idle and not Repeat.unpack(self.sticky_repeat).dst_stride:
            raise Fault(
                Kind.UNINITIALIZED,
                f"{self.mnemonic}: no destination stride is set; call "
                "set_load_data_repeat_with_stride() with a dst_stride first",
            )
