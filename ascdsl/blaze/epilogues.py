"""What the vector cores do with the cube's sums: add the parts of K, apply an epilogue, store."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ascdsl.adv.matmul.ring import Ring
from ascdsl.blaze.walks import Tile
from ascdsl.language import copy, vector
from ascdsl.language.builder import get_target
from ascdsl.language.core import (
    GlobalAddress,
    GlobalTensor,
    HardEvent,
    LocalMemAllocator,
    LocalTensor,
    TPosition,
)
from ascdsl.language.scalars import Int, ceildiv, round_up
from ascdsl.runtime import jit
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType, float32
from ascdsl_isa.machine.granules import FRACTAL

WIDEST = 256
"""Columns in one piece of C."""
MAX_INPUTS = 8
_TALLEST, _LANES, _SLOTS = 32, 64, 2
_LEFT_FREE = 16384
"""Bytes at the top of UB, for the scratch of the high-level calls in an epilogue."""


class Extent(enum.Enum):
    """What an input of an epilogue holds a number for."""

    ELEMENT = enum.auto()
    COLUMN = enum.auto()
    ROW = enum.auto()


class Epilogue(NamedTuple):
    """What the vector cores are compiled for."""

    extents: tuple[Extent, ...] = ()
    operations: tuple[Callable[..., None], ...] = ()
    """Each combines C with the next input: the scales, and the bias."""
    function: Callable[..., None] | None = None
    """The user's, which takes the other inputs."""


class Input(NamedTuple):
    pointer: Any
    pitch: Any
    """Elements from one matrix of a batch to the next, or from one group to the next."""


class Sums(NamedTuple):
    """The sums of one tile in GM, from its first element on."""

    pointer: Any
    pitch: Any
    parts: Any = 1
    part_pitch: Any = 0


class Finisher:
    """Works on pieces of C in float32, which it keeps in UB as rows of whole blocks."""

    def __init__(
        self, epilogue: Epilogue, c: GlobalAddress, n: Int, sums: DType, inputs: Sequence[Input]
    ) -> None:
        self._epilogue, self._c, self._n, self._inputs = epilogue, c, n, inputs
        whole = [each is Extent.ELEMENT for each in epilogue.extents]
        per_element = 4 + _SLOTS * (4 + c.dtype.sizeof()) + 4 * (len(whole) + _SLOTS * sum(whole))
        room = get_target().usable(Space.UB, KernelKind.MIX_1_2) - _LEFT_FREE
        room -= 4 * WIDEST * (2 + _SLOTS * len(whole))
        self.height = min(room // (per_element * WIDEST), _TALLEST)
        self._size = self.height * WIDEST
        ub = LocalMemAllocator()

        def tensor(name: str, dtype: DType, count: int) -> LocalTensor:
            made = ub.alloc(TPosition.VECCALC, dtype, count)
            return LocalTensor(dtype, TPosition.VECCALC, made.address, count, name=name)

        self._loaded_sums = tensor("loaded_sums", sums, _SLOTS * self._size)
        self._values = tensor("c_values", float32, self._size)
        self._results = tensor("c_results", c.dtype, _SLOTS * self._size)
        self._line = tensor("line", float32, WIDEST)
        self._blocks = tensor("row_blocks", float32, WIDEST)
        self._loaded = [
            tensor("loaded_input", each.pointer.dtype, _SLOTS * (self._size if big else WIDEST))
            for each, big in zip(inputs, whole, strict=True)
        ]
        self._spread = [tensor(f"input_{i}", float32, self._size) for i in range(len(inputs))]
        self._loads, self._stores = Ring(HardEvent.MTE2_V), Ring(HardEvent.V_MTE3)

    @jit
    def finish(self, tile: Tile, sums: Sums, c_offset: Int) -> None:
        """`c_offset` is where the tile's matrix starts in C."""
        for left in range(0, tile.n, WIDEST):
            for top in range(0, tile.m, self.height):
                m, n = min(self.height, tile.m - top), min(WIDEST, tile.n - left)
                piece = Tile(tile.row + top, tile.column + left, m, n, tile.group)
                self._gather(piece, sums._replace(pointer=sums.pointer + top * sums.pitch + left))
                self._apply(m * _pitch(piece))
                self._store(piece, c_offset)

    def close(self) -> None:
        self._loads.close()
        self._stores.close()

    @jit
    def _gather(self, piece: Tile, sums: Sums) -> None:
        """Parts are added in one order, so a result never depends on which core was first."""
        count, total = piece.m * _pitch(piece), self._values.reinterpret_cast(sums.pointer.dtype)
        for part in range(sums.parts):
            self._loads.acquire(_SLOTS)
            loaded = self._loaded_sums[self._loads.slot * self._size]
            _load(loaded, sums.pointer + part * sums.part_pitch, piece.m, piece.n, sums.pitch)
            if part == 0:
                self._each_input(self._load_input, piece)
            self._loads.hand_over()
            if part == 0:
                vector.muls(total, loaded, 1, count)
                self._each_input(self._spread_input, piece)
            else:
                vector.add(total, total, loaded, count)
            self._loads.release()
        if total.dtype is not float32:
            _convert(self._values, total, count)

    def _each_input(self, step: Callable[[int, LocalTensor, Tile], None], piece: Tile) -> None:
        for index, loaded in enumerate(self._loaded):
            step(index, loaded[self._loads.slot * (loaded.get_size() // _SLOTS)], piece)

    def _load_input(self, index: int, loaded: LocalTensor, piece: Tile) -> None:
        extent, (pointer, pitch) = self._epilogue.extents[index], self._inputs[index]
        pointer += piece.group * pitch
        if extent is Extent.ELEMENT:
            _load(loaded, pointer + piece.row * self._n + piece.column, piece.m, piece.n, self._n)
        else:
            first, count = (piece.row, piece.m) if extent is Extent.ROW else (piece.column, piece.n)
            burst = copy.DataCopyExtParams(1, count * pointer.dtype.sizeof())
            copy.data_copy_pad(loaded, GlobalTensor(pointer + first, name="input"), burst)

    @jit
    def _spread_input(self, index: int, loaded: LocalTensor, piece: Tile) -> None:
        """Gives an input the layout of the piece, so that an epilogue goes element by element."""
        extent, spread, pitch = self._epilogue.extents[index], self._spread[index], _pitch(piece)
        if extent is Extent.ELEMENT:
            _convert(spread, loaded, piece.m * pitch)
            return
        by_row = extent is Extent.ROW
        _convert(self._line, loaded, piece.m if by_row else piece.n)
        if by_row:
            vector.brcb(self._blocks, self._line, ceildiv(piece.m, 8), vector.BrcbRepeatParams())
        strides = vector.UnaryRepeatParams(1, int(not by_row), pitch // float32.c0, int(by_row))
        for left in range(0, piece.n, _LANES):
            source = self._blocks if by_row else self._line[left]
            vector.muls(spread[left], source, 1, min(_LANES, pitch - left), piece.m, strides)
        vector.reset_mask()

    def _apply(self, count: Int) -> None:
        operations, function = self._epilogue.operations, self._epilogue.function
        for operation, operand in zip(operations, self._spread, strict=False):
            operation(self._values, self._values, operand, count)
        if function is not None:
            function(self._values, *self._spread[len(operations) :], count)

    def _store(self, piece: Tile, c_offset: Int) -> None:
        self._stores.acquire(_SLOTS)
        results, size = self._results[self._stores.slot * self._size], self._c.dtype.sizeof()
        _convert(results, self._values, piece.m * _pitch(piece))
        self._stores.hand_over()
        ub_gap, gm_gap = (_pitch(piece) - piece.n) * size // BLOCK_BYTES, (self._n - piece.n) * size
        c = GlobalTensor(self._c + c_offset + piece.row * self._n + piece.column, name="c")
        copy.data_copy_pad(
            c, results, copy.DataCopyExtParams(piece.m, piece.n * size, ub_gap, gm_gap)
        )
        self._stores.release()


def _pitch(piece: Tile) -> Any:
    return round_up(piece.n, FRACTAL)


def _load(dst: LocalTensor, src: GlobalAddress, rows: Int, columns: Int, pitch: Int) -> None:
    size = src.dtype.sizeof()
    ub_gap = (round_up(columns, FRACTAL) - columns) * size // BLOCK_BYTES
    bursts = copy.DataCopyExtParams(rows, columns * size, (pitch - columns) * size, ub_gap)
    copy.data_copy_pad(dst, GlobalTensor(src, name="input"), bursts)


def _convert(dst: LocalTensor, src: LocalTensor, count: Int) -> None:
    if dst.dtype is src.dtype:
        vector.muls(dst, src, 1, count)
    else:
        exact = src.dtype.bits < dst.dtype.bits
        vector.cast(dst, src, vector.RoundMode["CAST_NONE" if exact else "CAST_RINT"], count)
