"""The copies between GM, UB and L1, and from L1 to the cube's operands.

Each moves the rows and columns that both tensors have.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ascdsl.language import copy, cube
from ascdsl.language.builder import require
from ascdsl.language.places import TPosition
from ascdsl.language.scalars import ceildiv, minimum
from ascdsl.language.tensors import LocalTensor
from ascdsl.runtime import jit
from ascdsl.te.layouts import Storage
from ascdsl.te.tensors import Location, Tensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import FRACTAL

_MAX_MATRIX_STRIDE = 65535
_MAX_BURSTS = 4095
_SCALE_STORE_RATIO = 16


class Extent(NamedTuple):
    """What two tensors have in common, as the first one stores it."""

    batch: Any
    lines: Any
    length: Any


def common(first: Tensor, second: Tensor) -> Extent:
    a, b = first.frame, second.frame
    rows, columns = minimum(a.rows, b.rows), minimum(a.columns, b.columns)
    stored = (columns, rows) if a.pattern.by_columns else (rows, columns)
    return Extent(minimum(a.batch, b.batch), *stored)


def flips(dst: Tensor, src: Tensor) -> bool:
    return dst.frame.pattern.by_columns != src.frame.pattern.by_columns


def no_route(dst: Tensor, src: Tensor, legal: str) -> Fault:
    return Fault(
        Kind.TYPE,
        f"te.copy: {src.frame.pattern} in {src.location.name} ({src.name}) cannot become "
        f"{dst.frame.pattern} in {dst.location.name} ({dst.name}); this path takes {legal}",
    )


def require_equal_batches(dst: Tensor, src: Tensor) -> None:
    require(
        dst.frame.batch == src.frame.batch,
        Kind.RANGE,
        f"te.copy: {src.name} has a batch of {src.frame.batch} and {dst.name} a batch of "
        f"{dst.frame.batch}; on this path they must be equal, so slice the larger one",
    )


def gm_to_l1(dst: Tensor, src: Tensor) -> None:
    storages = (src.frame.pattern.storage, dst.frame.pattern.storage)
    flipped, scales = flips(dst, src), src.dtype is dtypes.fp8_e8m0
    if storages == (Storage.PLAIN, Storage.COLUMNS) and not (flipped and src.dtype.bits == 4):
        _to_fractals(dst, src)
    elif storages[0] is storages[1] is not Storage.PAIRS and not flipped:
        unchanged(dst, src)
    elif (
        scales
        and storages[1] is Storage.ROWS
        and storages[0] is not Storage.COLUMNS
        and not flipped
    ):
        _to_scale_blocks(dst, src)
    else:
        raise no_route(
            dst,
            src,
            "ND or DN to NZ or ZN (4-bit: ND to NZ and DN to ZN), ScaleA layouts to ZZ, ScaleB "
            "layouts to NN, and a layout to itself",
        )


def between_gm_and_ub(dst: Tensor, src: Tensor) -> None:
    if dst.frame.pattern.storage is not src.frame.pattern.storage or flips(dst, src):
        raise no_route(dst, src, "a layout to itself")
    unchanged(dst, src)


@jit
def unchanged(dst: Tensor, src: Tensor) -> None:
    batch, lines, length = common(dst, src)
    to, held, storage = dst.frame, src.frame, dst.frame.pattern.storage
    if storage is not Storage.PLAIN:
        require(to.c0 == held.c0, Kind.TYPE, f"te.copy: fractals {held.c0} and {to.c0} wide differ")
        down = lines if storage is Storage.PAIRS else ceildiv(lines, FRACTAL) * FRACTAL
        across = ceildiv(length, to.c0) * to.c0
        if storage is Storage.ROWS:
            lines, length = down // FRACTAL, across * FRACTAL
        else:
            lines, length = across // to.c0, down * to.c0
    if lines == 1:
        _bursts(dst.memory, src.memory, batch, length, to.batch_pitch, held.batch_pitch)
    else:
        for i in range(batch):
            _bursts(dst.matrix(i), src.matrix(i), lines, length, to.pitch, held.pitch)


@jit
def _bursts(dst: Any, src: Any, count: Any, length: Any, dst_pitch: Any, src_pitch: Any) -> None:
    """Copies `count` runs of `length` elements between GM and a local buffer."""
    inward, bits = isinstance(dst, LocalTensor), dst.dtype.bits
    if count == 1 or (dst_pitch == length and src_pitch == length):
        copy.data_copy_pad(dst, src, copy.DataCopyExtParams(1, count * length * bits // 8))
        return
    size = length * bits // 8
    local = (dst_pitch if inward else src_pitch) * bits // 8
    require(
        local % BLOCK_BYTES == 0,
        Kind.ALIGNMENT,
        f"te.copy: the lines of {(dst if inward else src).name} are {local} bytes apart, which "
        f"must be a multiple of 32; round its columns up to a multiple of {dst.dtype.c0}",
    )
    local_gap = (local - size) // BLOCK_BYTES
    gm_gap = (src_pitch if inward else dst_pitch) * bits // 8 - size
    gaps = (gm_gap, local_gap) if inward else (local_gap, gm_gap)
    for first in range(0, count, _MAX_BURSTS):
        bursts = copy.DataCopyExtParams(min(count - first, _MAX_BURSTS), size, gaps[0], gaps[1])
        copy.data_copy_pad(dst[first * dst_pitch :], src[first * src_pitch :], bursts)


@jit
def _to_fractals(dst: Tensor, src: Tensor) -> None:
    batch, lines, length = common(dst, src)
    to, held = dst.frame, src.frame
    packed = 2 if src.dtype.bits == 4 else 1  # The copy counts 4-bit data in bytes.
    convert = copy.Dn2NzParams if flips(dst, src) else copy.Nd2NzParams
    shape = convert(1, lines, ceildiv(length, packed), 0, held.pitch // packed, to.pitch // to.c0)
    if max(to.batch_pitch, held.batch_pitch) // packed > _MAX_MATRIX_STRIDE:
        for i in range(batch):
            copy.data_copy(dst.matrix(i), src.matrix(i), shape)
    else:
        together = convert(
            batch,
            lines,
            shape.d_value,
            held.batch_pitch // packed,
            shape.src_d_value,
            shape.dst_nz_c0_stride,
            dst_nz_matrix_stride=to.batch_pitch // packed,
        )
        copy.data_copy(dst.memory, src.memory, together)


@jit
def _to_scale_blocks(dst: Tensor, src: Tensor) -> None:
    """Taken two at a time as 16-bit elements, the scales are an Nz matrix with K down its rows."""
    batch, lines, length = common(dst, src)
    require(
        src.frame.pitch % 2 == 0,
        Kind.ALIGNMENT,
        f"te.copy: {src.name} has {src.frame.pitch} scales per line; K must be a multiple of 64",
    )
    convert = copy.Nd2NzParams if src.frame.pattern.storage is Storage.PAIRS else copy.Dn2NzParams
    height = dst.frame.pitch // BLOCK_BYTES
    pairs = convert(1, ceildiv(length, 2), lines, 0, src.frame.pitch // 2, height)
    for i in range(batch):
        to, held = dst.matrix(i), src.matrix(i)
        copy.data_copy(to.reinterpret_cast(dtypes.half), held.reinterpret_cast(dtypes.half), pairs)


@jit
def l1_to_l0(dst: Tensor, src: Tensor) -> None:
    to, held, c0 = dst.frame, src.frame, src.dtype.c0
    wants_columns = dst.location is Location.L0B
    fractals = to.pattern.storage is Storage.COLUMNS and held.pattern.storage is Storage.COLUMNS
    if not fractals or to.pattern.by_columns != wants_columns:
        raise no_route(dst, src, f"NZ or ZN to {'ZN' if wants_columns else 'NZ'}")
    require_equal_batches(dst, src)
    batch, lines, length = common(src, dst)
    if flips(dst, src):
        fine, square = min(c0, FRACTAL), max(c0, FRACTAL)
        require(
            (ceildiv(lines, fine) * fine % square == 0)
            & (ceildiv(length, fine) * fine % square == 0),
            Kind.ALIGNMENT,
            f"te.copy: {src.dtype} is transposed in squares of {square}, which {lines} x {length} "
            f"of {src.name} does not fill; round both sizes up to a multiple of {square}",
        )
    window = cube.LoadData2DParamsV2(
        m_step=ceildiv(lines, FRACTAL),
        k_step=ceildiv(length, c0),
        src_stride=held.pitch // (FRACTAL * c0),
        dst_stride=to.pitch // (FRACTAL * c0),
        if_transpose=flips(dst, src),
    )
    for i in range(batch):
        cube.load_data(dst.matrix(i), src.matrix(i), window)


@jit
def l1_to_scale_store(dst: Tensor, src: Tensor) -> None:
    """The MX load with an empty window of data moves only the scales."""
    to, held, for_b = dst.frame, src.frame, dst.location is Location.L0ScaleB
    if to.pattern is not held.pattern or to.pattern.name != ("NN" if for_b else "ZZ"):
        raise no_route(dst, src, "NN to NN" if for_b else "ZZ to ZZ")
    require_equal_batches(dst, src)
    batch, lines, length = common(dst, src)
    blocks = cube.LoadData2DMxParams(
        x_step=ceildiv(lines, FRACTAL),
        y_step=ceildiv(length, 2),
        src_stride=held.pitch // BLOCK_BYTES,
        dst_stride=to.pitch // BLOCK_BYTES,
    )
    position, data = TPosition.B2 if for_b else TPosition.A2, dtypes.fp8_e4m3fn
    for i in range(batch):
        address = dst.matrix(i).address * _SCALE_STORE_RATIO
        operand = LocalTensor(data, position, address, name=dst.name)
        scales = src.matrix(i)
        nothing = cube.LoadData2DParamsV2()
        cube.load_data(operand, scales.reinterpret_cast(data), scales, nothing, blocks)
