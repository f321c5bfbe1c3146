"""Strided moves between two operands, in as few axes as they allow."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.regions import Axis, Region, Tensor
from ascdsl_isa.instructions.definition.steps import Move
from ascdsl_isa.machine.dtypes import DType, hifloat8
from ascdsl_isa.machine.granules import round_up


class Stride(NamedTuple):
    """One axis of a transfer: how many pieces, and their pitch in bytes on either side."""

    pieces: int
    dst: int
    src: int


def at(tensor: Tensor, offset: int = 0) -> Region:
    """The place `offset` bytes into an operand, as a region that is still empty."""
    return tensor.region(0, offset=offset)


def shifted(region: Region, offset: int) -> Region:
    return region.reshaped(region.start + offset, region.run, region.axes)


def with_slack(tensor: Tensor, granule: int) -> Tensor:
    """The operand with the rest of its last granule, in which no aligned tensor can start."""
    if tensor.size is None or (tensor.base + tensor.size) % granule == 0:
        return tensor
    return attrs.evolve(tensor, size=round_up(tensor.base + tensor.size, granule) - tensor.base)


def regions(dst: Region, src: Region, run: int, strides: Iterable[Stride]) -> tuple[Region, Region]:
    """Both sides of a transfer of `run` source bytes at a time, with every axis kept."""
    dst_axes: tuple[Axis, ...] = ()
    src_axes = dst_axes
    for pieces, dst_pitch, src_pitch in strides:
        dst_axes, src_axes = (*dst_axes, (pieces, dst_pitch)), (*src_axes, (pieces, src_pitch))
    dst_run = run * dst.dtype.sizeof() // src.dtype.sizeof()
    return dst.reshaped(dst.start, dst_run, dst_axes), src.reshaped(src.start, run, src_axes)


def move(dst: Region, src: Region, run: int, *strides: Stride, relu: bool = False) -> Move:
    """A transfer of `run` source bytes at a time. Axes that are contiguous on both sides join."""
    axes = _joined([stride for stride in strides if stride.pieces != 1])
    adjacent = (run * dst.dtype.sizeof() // src.dtype.sizeof(), run)
    for axis in axes:
        if axis[1:] == adjacent:
            axes.remove(axis)
            run *= axis.pieces
            break
    return Move(*regions(dst, src, run, axes), relu=relu)


def _joined(axes: list[Stride]) -> list[Stride]:
    if len(axes) < 2:
        return axes
    for (i, outer), (j, inner) in itertools.permutations(enumerate(axes), 2):
        if (outer.dst, outer.src) == (inner.dst * inner.pieces, inner.src * inner.pieces):
            axes[j] = inner._replace(pieces=inner.pieces * outer.pieces)
            return _joined(axes[:i] + axes[i + 1 :])
    return axes


def element_bytes(number: int | float, dtype: DType) -> bytes:
    """One element, converted as a C++ cast converts it. A 4-bit one fills both halves of a byte."""
    if dtype.bits == 4:
        return bytes([(int(number) & 0xF) * 0x11])
    if dtype is hifloat8 and number:
        raise Fault(Kind.TYPE, f"converting {number} to {dtype} is not modelled; use 0, or uint8")
    with np.errstate(all="ignore"):
        return np.array(number).astype(dtype.numpy).tobytes()
