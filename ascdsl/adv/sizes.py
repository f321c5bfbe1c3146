"""The bytes of temporary space that the vendor's calls ask for. Sizes may be run-time values."""

from __future__ import annotations

from typing import Any

import attrs

from ascdsl.language.scalars import Int, ceildiv, maximum, minimum, round_up
from ascdsl_isa.machine.dtypes import BLOCK_BYTES
from ascdsl_isa.machine.granules import REPEAT_BYTES as REPEAT_BYTES

FLOAT_LANES = 64
RECORD_BYTES = 8

DROP_OUT = 512
PAD = SELECT = WELFORD_FINALIZE = 1024


@attrs.frozen
class Factors:
    """An element-wise call asks for so many times its source, and at least so many repeats."""

    of_half: int
    of_float: int
    least_of_half: int | None = None
    """The least bytes for 16 bits, where the rule does not hold."""

    def factor(self, type_size: int) -> int:
        return self.of_float if type_size == 4 else self.of_half

    def least(self, type_size: int) -> int:
        if type_size != 4 and self.least_of_half is not None:
            return self.least_of_half
        return self.factor(type_size) * REPEAT_BYTES

    def most(self, count: int, type_size: int) -> int:
        return max(self.factor(type_size) * count * type_size, self.least(type_size))


NO_SPACE = Factors(0, 0)
FACTORS = {
    **dict.fromkeys(("Acos", "Asin", "Cosh"), Factors(6, 2)),
    **dict.fromkeys(("Acosh", "Ceil", "Trunc"), Factors(2, 1)),
    **dict.fromkeys(("Asinh", "Sign"), Factors(3, 3)),
    **dict.fromkeys(("Atanh", "Sinh", "Tanh"), Factors(4, 1)),
    **dict.fromkeys(("Axpy", "Frac", "GeGLU"), Factors(4, 0)),
    **dict.fromkeys(("Cos", "Erf", "Sin"), Factors(8, 3)),
    **dict.fromkeys(("Sigmoid", "Xor"), Factors(1, 1)),
    **dict.fromkeys(("ReGlu", "SwiGLU"), Factors(6, 0)),
    "Atan": Factors(12, 5),
    "Digamma": Factors(16, 7),
    "Erfc": Factors(16, 7),
    "Exp": Factors(8, 3, 1024),
    "Floor": Factors(2, 0),
    "Fmod": Factors(8, 1),
    "Gelu": Factors(6, 3, 768),
    "Lgamma": Factors(26, 8),
    "Log2": Factors(2, 0, 256),
    "Round": Factors(1, 0),
    "SinCos": Factors(4, 2),
    "Tan": Factors(10, 4),
}
_IN_REGISTERS = ("Digamma", "Lgamma", "Round", "SinCos")


def least(name: str, type_size: int, arch: int) -> int:
    """The minimum of the element-wise call with this name in C++."""
    if arch == 3510 and name in _IN_REGISTERS:
        return 0
    return FACTORS.get(name, NO_SPACE).least(type_size)


def softmax_row(width: Int, type_size: int) -> Any:
    """For each row that a softmax takes at a time."""
    return (BLOCK_BYTES // type_size + width + FLOAT_LANES) * 4


def softmax_flash_v2_row(width: Int, type_size: int, sum_type_size: int) -> Any:
    block = BLOCK_BYTES // sum_type_size
    return ((2 * block + width if type_size == 2 else block) + FLOAT_LANES) * 4


def softmax_flash_v3_row(width: Int) -> Any:
    return (5 * 8 + 2 * width + FLOAT_LANES) * 4


def rmsnorm(rows: Int, width: Int, type_size: int) -> Any:
    """For so many rows at a time."""
    return (rows * width * (4 // type_size) + round_up(rows, 8)) * 4


def layer_norm(rows: Int, at_a_time: Int, width: Int, copies: int) -> Any:
    return (copies * round_up(at_a_time * width, 8) + 2 * round_up(rows, 8)) * 4


def layer_norm_grad(
    rows: Int, width: Int, type_size: int, reuses_source: bool, arch: int
) -> tuple[Any, Any]:
    """The most and the least."""
    reuses = reuses_source and type_size == 4
    if arch == 3510:
        return (0, 0) if reuses else (8 * round_up(width, 8),) * 2
    row = width * type_size * (9 if type_size == 2 else 4 if reuses else 6)
    return row * maximum(rows, width), row * minimum(rows, width)


def layer_norm_grad_beta(rows: Int, width: Int, type_size: int) -> Any:
    """For so many rows at a time."""
    return rows * width * (32 // type_size)


def dequant(rows: Int, width: Int) -> Any:
    """For so many rows at a time."""
    return ((rows + 1) * width + 72) * 4


def topk(rows: Int, inner: Int, small: bool, has_index: bool, negates: bool) -> Any:
    index_bytes = 0 if has_index else 4
    if small:
        return maximum(rows, 1) * inner * (RECORD_BYTES + index_bytes + 4 * negates)
    return inner * (2 * RECORD_BYTES + index_bytes)


def sum(width: Int, type_size: int) -> Any:
    return round_up(ceildiv(width, REPEAT_BYTES // type_size) * type_size, BLOCK_BYTES)
