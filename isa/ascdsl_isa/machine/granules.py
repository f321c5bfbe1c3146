"""The fixed sizes in which the chip works, and rounding up to them."""

from __future__ import annotations

from ascdsl_isa.machine.dtypes import BLOCK_BYTES

REPEAT_BLOCKS = 8
REPEAT_BYTES = REPEAT_BLOCKS * BLOCK_BYTES
"""What the vector unit takes at once."""
FRACTAL = 16
"""The rows of a fractal. A fractal of sums in L0C has as many columns."""
FRACTAL_BYTES = FRACTAL * BLOCK_BYTES


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def gcd(*numbers: int) -> int:
    """Unlike `math.gcd`, it uses only operators, so it can be traced."""
    common = 0
    for number in numbers:
        while common:
            number, common = common, number % common
        common = abs(number)
    return common


def signed_word(number: int) -> int:
    """Its lowest 64 bits, in two's complement."""
    return number if -1 << 63 <= number < 1 << 63 else (number + (1 << 63)) % (1 << 64) - (1 << 63)


def integer(number: int | float) -> int:
    """Unlike `int`, it leaves a number that is being traced as it is."""
    return +number if isinstance(number, int) else int(number)
