"""Element types."""

from __future__ import annotations

import functools
import importlib
import math
from typing import Any

import attrs
import numpy as np

BLOCK_BYTES = 32
_HIFLOAT8_PREFIXES = (("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0))


def numpy_type(name: str) -> np.dtype[Any]:
    """A type of numpy or of ml_dtypes, which takes most of a second to load, so waits for a use."""
    package = np if hasattr(np, name) else importlib.import_module("ml_dtypes")
    held_as: np.dtype[Any] = np.dtype(getattr(package, name))
    return held_as


@attrs.frozen(eq=False, repr=False)
class DType:
    """An element type. There is one instance of each."""

    name: str
    bits: int
    floating: bool
    held_as: str
    """The name of the type in which arrays hold it. 4-bit pairs and hifloat8 are held as bytes."""
    ascendc: str

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        return numpy_type(self.held_as)

    def sizeof(self) -> int:
        """Bytes per element; 1 for a 4-bit type, as in C++."""
        return self.bits // 8 or 1

    def bytes(self, count: int) -> int:
        """Bytes that `count` packed elements occupy."""
        return -(-count * self.bits // 8)

    @functools.cached_property
    def c0(self) -> int:
        """Elements in one 32-byte block."""
        return BLOCK_BYTES * 8 // self.bits

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_named, (self.name,)


DTYPES: dict[str, DType] = {}


def _define(name: str, bits: int, floating: bool, held_as: str, ascendc: str) -> DType:
    DTYPES[name] = DType(name, bits, floating, held_as, ascendc)
    return DTYPES[name]


int8 = _define("int8", 8, False, "int8", "int8_t")
int16 = _define("int16", 16, False, "int16", "int16_t")
int32 = _define("int32", 32, False, "int32", "int32_t")
int64 = _define("int64", 64, False, "int64", "int64_t")
uint8 = _define("uint8", 8, False, "uint8", "uint8_t")
uint16 = _define("uint16", 16, False, "uint16", "uint16_t")
uint32 = _define("uint32", 32, False, "uint32", "uint32_t")
uint64 = _define("uint64", 64, False, "uint64", "uint64_t")
half = _define("half", 16, True, "float16", "half")
bfloat16 = _define("bfloat16", 16, True, "bfloat16", "bfloat16_t")
float32 = _define("float32", 32, True, "float32", "float")
float64 = _define("float64", 64, True, "float64", "double")
fp8_e4m3fn = _define("fp8_e4m3fn", 8, True, "float8_e4m3fn", "fp8_e4m3fn_t")
fp8_e5m2 = _define("fp8_e5m2", 8, True, "float8_e5m2", "fp8_e5m2_t")
fp8_e8m0 = _define("fp8_e8m0", 8, True, "float8_e8m0fnu", "fp8_e8m0_t")
hifloat8 = _define("hifloat8", 8, True, "uint8", "hifloat8_t")
int4 = _define("int4", 4, False, "uint8", "int4b_t")
fp4_e2m1 = _define("fp4_e2m1", 4, True, "uint8", "fp4x2_e2m1_t")
fp4_e1m2 = _define("fp4_e1m2", 4, True, "uint8", "fp4x2_e1m2_t")

FP8 = (fp8_e4m3fn, fp8_e5m2)
FP4 = (fp4_e2m1, fp4_e1m2)
ALIASES = {"float16": half, "float": float32, "double": float64, "bf16": bfloat16}


def dtype_named(name: str) -> DType:
    """The type with this name or alias. Raises KeyError if there is none."""
    return ALIASES[name] if name in ALIASES else DTYPES[name]


def dtype_of(held_as: np.dtype[Any]) -> DType | None:
    """The type of a numpy array's elements, or None if the chip has no such type."""
    if held_as == np.bool_:
        return uint8
    name = held_as.name if held_as.isnative else None
    return next((dtype for dtype in DTYPES.values() if dtype.held_as == name), None)


def code_values(dtype: DType) -> np.ndarray[Any, np.dtype[np.float32]]:
    """The value of every bit pattern of a 4- or 8-bit type."""
    codes = np.arange(1 << dtype.bits, dtype=np.uint8)
    if dtype is hifloat8:
        return np.array([_hifloat8_value(code) for code in range(256)], np.float32)
    if dtype is fp4_e1m2:
        return np.asarray(np.where(codes & 8, -0.25, 0.25) * (codes & 7), np.float32)
    unpacked = {int4: "int4", fp4_e2m1: "float4_e2m1fn"}.get(dtype, dtype.held_as)
    return np.asarray(codes.view(numpy_type(unpacked)), np.float32)


def _hifloat8_value(code: int) -> float:
    """After the sign, a prefix says how many of the other bits belong to the exponent."""
    sign, bits = -1 if code & 0x80 else 1, f"{code & 0x7F:07b}"
    if code & 0x7F < 8:
        return sign * 2.0 ** ((code & 7) - 23) if code & 7 else math.nan if code else 0.0
    if code & 0x7F == 0x6F:
        return sign * math.inf
    prefix, width = next(each for each in _HIFLOAT8_PREFIXES if bits.startswith(each[0]))
    exponent, mantissa = bits[len(prefix) :][:width], bits[len(prefix) + width :]
    # The exponent is a sign, and a magnitude whose leading 1 is not stored.
    power = (-1) ** int(exponent[0]) * int(f"1{exponent[1:]}", 2) if width else 0
    return sign * math.ldexp(int(f"1{mantissa}", 2), power - len(mantissa))


def four_bit_values(pairs: np.ndarray[Any, Any], dtype: DType) -> np.ndarray[Any, Any]:
    """The numbers in bytes that each hold two elements."""
    return code_values(dtype).take(np.stack([pairs & 15, pairs >> 4], axis=-1).ravel())
