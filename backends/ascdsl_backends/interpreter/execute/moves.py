"""Strided copies, conversions, sums and fills."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.execute import simd
from ascdsl_backends.interpreter.execute.plan import ADD, CONVERT, COPY, TRANSPOSE, MoveRecord
from ascdsl_backends.interpreter.native import elements, intrinsics as raw
from ascdsl_backends.interpreter.native.compiler import inlined, inner
from ascdsl_backends.interpreter.native.elements import BFLOAT16, FLOAT32, HALF


@inner
def move(step: MoveRecord, dst: int, src: int) -> None:
    """The two innermost axes are plain loops; the others are counted off from one index."""
    counts, last = step.counts, len(step.counts) - 1
    outer = 1
    for axis in range(last - 1):
        outer *= counts[axis]
    for index in range(outer):
        to, at, rest = dst, src, index
        for axis in range(last - 2, -1, -1):
            if counts[axis] > 1:
                position = rest % counts[axis]
                to += position * step.dst_pitches[axis]
                at += position * step.src_pitches[axis]
                rest //= counts[axis]
        _plane(step, to, at)


@inlined
def _plane(step: MoveRecord, dst: int, src: int) -> None:
    rows, dst_row, src_row = step.counts[-2], step.dst_pitches[-2], step.src_pitches[-2]
    count, dst_pitch, src_pitch = step.counts[-1], step.dst_pitches[-1], step.src_pitches[-1]
    kind, run, next_plane = step.kind, step.run, step.src_pitches[-3]
    for row in range(rows):
        to, at = dst + row * dst_row, src + row * src_row
        if kind == COPY and run == 32:
            for index in range(count):
                raw.prefetch(at + index * src_pitch + next_plane)  # the host cannot foresee it
                simd.copy_block(to + index * dst_pitch, at + index * src_pitch)
        elif kind == COPY and run <= 8 and run & (run - 1) == 0:
            for index in range(count):
                bits = elements.load(at + index * src_pitch, run)
                elements.store(to + index * dst_pitch, run, bits)
        else:
            for index in range(count):
                _one_run(step, to + index * dst_pitch, at + index * src_pitch)


@inlined
def _one_run(step: MoveRecord, dst: int, src: int) -> None:
    if step.kind == COPY:
        raw.copy_bytes(dst, src, step.run)
    elif step.kind == TRANSPOSE:
        simd.transpose_shorts(dst, step.dst_row_pitch, src, step.run)
    elif step.kind == CONVERT:
        _convert(step, dst, src)
    elif step.kind == ADD:
        _add(dst, src, step.run, step.dst_element)
    else:
        for word in range(step.run >> 3):
            raw.store64(dst + 8 * word, step.pattern)
        for byte in range(step.run & ~7, step.run):
            raw.store8(dst + byte, step.pattern >> 8 * (byte & 7))


@inner
def _add(dst: int, src: int, count: int, element: int) -> None:
    if element == FLOAT32:
        for at in range(0, 4 * count, 4):
            total = raw.float_from_bits(raw.load32(dst + at))
            total += raw.float_from_bits(raw.load32(src + at))
            raw.store32(dst + at, raw.bits_of_float(total))
    elif element in (HALF, BFLOAT16):
        for at in range(0, 2 * count, 2):
            total = _widened(raw.load16(dst + at), element) + _widened(
                raw.load16(src + at), element
            )
            bits = raw.bits_of_half(total) if element == HALF else elements.bits_of_bfloat16(total)
            raw.store16(dst + at, bits)
    else:
        size = abs(element) // 8
        for at in range(0, size * count, size):
            bits = elements.load(dst + at, size) + elements.load(src + at, size)
            elements.store(dst + at, size, bits)


@inlined
def _widened(bits: int, element: int) -> np.float32:
    wide: np.float32 = (
        raw.half_from_bits(bits) if element == HALF else raw.float_from_bits(bits << 16)
    )
    return wide


@inlined
def _convert(step: MoveRecord, dst: int, src: int) -> None:
    to, source, done = step.dst_element, step.src_element, 0
    if source == FLOAT32 and to == HALF and not step.relu:
        done = step.run & -simd.LANES
        for first in range(0, done, simd.LANES):
            simd.narrow_to_halves(dst + 2 * first, src + 4 * first)
    elif source == FLOAT32 and to == BFLOAT16 and not step.relu:
        done = step.run
        for index in range(done):  # without the branches below, this loop is vectorised
            wide = raw.float_from_bits(raw.load32(src + 4 * index))
            raw.store16(dst + 2 * index, elements.bits_of_bfloat16(wide))
    for index in range(done, step.run):
        if source == HALF:
            bits = raw.bits_of_float(raw.half_from_bits(raw.load16(src + 2 * index)))
        elif source == BFLOAT16:
            bits = raw.load16(src + 2 * index) << 16
        else:
            bits = raw.load32(src + 4 * index)
        value: np.float32 = raw.float_from_bits(bits)
        if step.relu and bits >> 31 and (source < 0 or value == value):
            bits, value = 0, np.float32(0)
        if to == HALF:
            raw.store16(dst + 2 * index, raw.bits_of_half(value))
        elif to == BFLOAT16:
            raw.store16(dst + 2 * index, elements.bits_of_bfloat16(value))
        else:
            raw.store32(dst + 4 * index, bits)
