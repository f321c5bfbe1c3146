"""The copies from L1 to the bias table and to the Fixpipe buffer."""

from __future__ import annotations

from typing import Any

from ascdsl.language import copy
from ascdsl.language.builder import get_target, require
from ascdsl.language.scalars import ceildiv, select
from ascdsl.te.copy_in import common, no_route, require_equal_batches
from ascdsl.te.layouts import Storage
from ascdsl.te.tensors import Location, Tensor
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.instructions.copy.copies import BIAS_DTYPES
from ascdsl_isa.machine.dtypes import BLOCK_BYTES

# For each table: the bytes that its rows are a multiple of, and the unit of the copy's fields.
_GRANULES = {Location.BIAS: (64, 32), Location.FIXBUF: (128, 128)}


def require_bias_dtypes(dst: Tensor, src: Tensor) -> None:
    pairs = ", ".join(f"{held} to {widened}" for held, widened in BIAS_DTYPES.items())
    require(
        BIAS_DTYPES.get(src.dtype) is dst.dtype,
        Kind.TYPE,
        f"te.copy: the bias table cannot take {src.dtype} ({src.name}) as {dst.dtype} "
        f"({dst.name}); it takes {pairs}",
    )


def l1_to_table(dst: Tensor, src: Tensor) -> None:
    """One copy moves every row, or every matrix of a batch."""
    patterns = (dst.frame.pattern, src.frame.pattern)
    if any(pattern.storage is not Storage.PLAIN or pattern.by_columns for pattern in patterns):
        raise no_route(dst, src, "ND to ND")
    require_equal_batches(dst, src)
    row, unit = _GRANULES[dst.location]
    _require_whole(src, src.frame.columns, BLOCK_BYTES, "has rows of")
    _require_whole(dst, dst.frame.columns, row, "has rows of")

    batch, rows, columns = common(dst, src)
    require(
        (batch == 1) | (rows == 1),
        Kind.RANGE,
        f"te.copy: a batch for {dst.location.name} holds matrices of one row, not of {rows}",
    )
    count = batch * rows
    written = ceildiv(columns * dst.dtype.sizeof(), row) * row
    capacity = get_target().sizes[dst.location.value]
    require(
        count * written <= capacity,
        Kind.BOUNDS,
        f"te.copy: {count} rows of {written} bytes do not fit the {capacity} bytes of "
        f"{dst.location.name}; copy fewer at a time",
    )
    read = written * src.dtype.sizeof() // dst.dtype.sizeof()
    gaps = [
        _gap(tensor, batch, count, length, multiple)
        for tensor, length, multiple in ((src, read, BLOCK_BYTES), (dst, written, row))
    ]
    bursts = copy.DataCopyParams(count, read // unit, gaps[0] // BLOCK_BYTES, gaps[1] // unit)
    copy.data_copy(dst.memory, src.memory, bursts)


def _require_whole(tensor: Tensor, elements: Any, multiple: int, verb: str) -> None:
    size = tensor.dtype.sizeof()
    require(
        elements * size % multiple == 0,
        Kind.ALIGNMENT,
        f"te.copy: {tensor.name} {verb} {elements} {tensor.dtype} elements, or {elements * size} "
        f"bytes, but in {tensor.location.name} that must be a multiple of {multiple} bytes; round "
        f"its columns up to a multiple of {multiple // size}",
    )


def _gap(tensor: Tensor, batch: Any, count: Any, length: Any, multiple: int) -> Any:
    """The bytes between one row's `length` bytes and the next row."""
    size = tensor.dtype.sizeof()
    pitch = select(batch == 1, tensor.frame.pitch, tensor.frame.batch_pitch)
    pitch = select(count == 1, length // size, pitch)
    _require_whole(tensor, pitch, multiple, "has a pitch of")
    require(
        pitch * size >= length,
        Kind.ALIGNMENT,
        f"te.copy: each row of {tensor.name} is copied as {length} bytes, but they are only "
        f"{pitch * size} apart; round its columns up to {length // size}",
    )
    return pitch * size - length
