"""Bitmaps of defined bytes, with the numbers of the origins of the undefined ones."""

from __future__ import annotations

import numpy as np

from ascdsl_backends.interpreter.check.bitmaps import GRAIN
from ascdsl_backends.interpreter.native.tables import zeros
from ascdsl_backends.interpreter.stream.memory import Argument
from ascdsl_isa.instructions.definition.steps import NDArray


class Plane:
    """A bit for each byte of some memory, and for each grain the number of its origin."""

    def __init__(self, bits: NDArray) -> None:
        self.bits = bits
        self.origins = np.zeros(len(bits) * 8 // GRAIN + 1, np.int32)
        """They count from 1."""


class ChipPlane(Plane):
    def __init__(self, bits: NDArray) -> None:
        super().__init__(bits)
        self.blocks = np.zeros(len(self.origins), np.int32)
        """For each grain, the block that gave it its origin. It means nothing to a later block."""


class GmPlane(Plane):
    def __init__(self, bits: NDArray) -> None:
        super().__init__(bits)
        self.read_back = np.zeros(len(bits), np.uint8)
        """A bit for each undefined byte that the kernel has read since it stored it."""


def new_bits(size: int) -> NDArray:
    """A clear bit for each of `size` bytes, in whole 64-bit words."""
    return zeros(np.uint64, size // 64 + 1).view(np.uint8)


def mark(bits: NDArray, argument: Argument) -> None:
    """Sets the bit of each byte that belongs to the argument."""
    if argument.dense:
        _set_bits(bits, argument.low, argument.high)
        return
    array, first = argument.array, argument.low // 8
    held = np.zeros(argument.high - 8 * first, np.bool_)
    shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
    np.ndarray(shape, np.bool_, held, argument.start - 8 * first, strides)[...] = True
    packed = np.packbits(held, bitorder="little")
    bits[first : first + len(packed)] |= packed


def _set_bits(bits: NDArray, low: int, high: int) -> None:
    first, last = low // 8, high // 8
    head, tail = 0xFF << low % 8 & 0xFF, (1 << high % 8) - 1
    if first == last:
        bits[first] |= head & tail
    else:
        bits[first] |= head
        bits[first + 1 : last] = 0xFF
        bits[last] |= tail
