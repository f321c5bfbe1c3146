"""The mathematical functions, as formulas of one float32 lane."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator
from fractions import Fraction

from ascdsl.adv import coefficients
from ascdsl.adv.lanewise.values import (
    Value,
    exp,
    filled,
    is_finite,
    is_infinite,
    is_zero,
    ln,
    negative,
    polynomial,
    sign_bit,
    sqrt,
    where,
    with_sign,
)
from ascdsl.language.vector import RoundMode
from ascdsl_isa.machine.dtypes import float32, int32, uint32

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
_LARGEST = (2 - 2**-23) * 2.0**127
_FAR = 4096.0
"""From here on, asinh and acosh grow as ln does."""
_SIN_RANGE = 65504.0


def _odd(x: Value, terms: tuple[float, ...]) -> Value:
    square = x * x
    return polynomial(square, terms) * square * x + x


def _log1p(y: Value) -> Value:
    """For y >= 0. The second term makes up for the rounding of 1 + y."""
    near = y.at_most(2.0**24)
    total = near + 1
    return ln(y + 1) + (near - (total - 1)) / total


def tanh(x: Value) -> Value:
    a = abs(x)
    large = -2 / (exp(a * 2) + 1) + 1
    return with_sign(where(negative(a - 0.6), _odd(a, coefficients.TANH), large), x)


def _half_powers(a: Value) -> tuple[Value, Value]:
    """exp(a) / 2 and exp(-a) / 2. The first stays finite as long as it can."""
    root = exp(a * 0.5)
    rising = root * 0.5 * root
    return rising, 0.25 / rising


def sinh(x: Value) -> Value:
    a = abs(x)
    rising, falling = _half_powers(a)
    return with_sign(where(negative(a - 1), _odd(a, coefficients.SINH), rising - falling), x)


def cosh(x: Value) -> Value:
    rising, falling = _half_powers(abs(x))
    return rising + falling


def _growth(a: Value) -> Value:
    return ln(a.at_least(_FAR) * (1 / _FAR))


def asinh(x: Value) -> Value:
    a = abs(x)
    near = a.at_most(_FAR)
    square = near * near
    return with_sign(_log1p(square / (sqrt(square + 1) + 1) + near) + _growth(a), x)


def acosh(x: Value) -> Value:
    above = x.at_most(_FAR) - 1
    return _log1p(sqrt(above) * sqrt(above + 2) + above) + _growth(x)


def atanh(x: Value) -> Value:
    a = abs(x)
    return with_sign(_log1p(a * 2 / (1 - a)) * 0.5, x)


def _folded_asin(a: Value) -> Value:
    """asin(a) below 0.5, and half of acos(a) above."""
    return _odd(a.at_most(sqrt(a * -0.5 + 0.5)), coefficients.ASIN)


def asin(x: Value) -> Value:
    a = abs(x)
    angle = _folded_asin(a)
    return with_sign(where(negative(a - 0.5), angle, angle * -2 + math.pi / 2), x)


def acos(x: Value) -> Value:
    a = abs(x)
    angle = _folded_asin(a)
    at_ends = where(negative(x), angle * -2 + math.pi, angle * 2)
    return where(negative(a - 0.5), math.pi / 2 - with_sign(angle, x), at_ends)


def atan(x: Value) -> Value:
    a = abs(x)
    angle = _odd(a.at_most(1 / a), coefficients.ATAN)
    return with_sign(where(negative(a - 1), angle, math.pi / 2 - angle), x)


def _pieces(number: Fraction, highest: int, bits: int, count: int) -> Iterator[Fraction]:
    """A number below 2 ** highest, as `count` pieces of so many bits, and then the rest."""
    for place in range(highest - bits, highest - bits * (count + 1), -bits):
        piece = number // Fraction(2) ** place * Fraction(2) ** place
        number -= piece
        yield piece
    yield number


def _sine(x: Value, whole: Value, multiple: Value) -> Value:
    """(-1) ** whole * sin(x - multiple * pi). Four products are exact (Cody and Waite)."""
    for piece in _pieces(_PI, 2, 8, 4):
        x = x + multiple * -float(piece)
    flip = (whole.to(int32).view(uint32) << 31) | filled(1.0)
    return _odd(x, coefficients.SIN) * flip.view(float32)


def sin(x: Value) -> Value:
    whole = (x * (1 / math.pi)).rounded()
    return _sine(x, whole, whole)


def cos(x: Value) -> Value:
    whole = (x * (1 / math.pi) + 0.5).rounded()
    return _sine(x, whole, whole - 0.5)


def tan(x: Value) -> Value:
    return sin(x) / cos(x)


def _high_half(x: Value) -> Value:
    return (x.view(uint32) >> 12 << 12).view(float32)


def reduced_angle(x: Value) -> Value:
    """An angle within the range of `sin` that has the same sine and cosine (Payne and Hanek).

    Twelve bits of x times twelve of 1 / 2 pi are exact. Their fractions add up in an int32.
    """
    high = _high_half(x)
    fractions = []
    for part in (high, x - high):
        scaled = part * 2.0**-80  # the last pieces alone are too small for a float32
        for place, piece in enumerate(list(_pieces(1 / (2 * _PI), -2, 12, 14))[:-1]):
            turns = part * float(piece) if place < 7 else scaled * float(piece * 2**80)
            fractions.append(((turns - turns.rounded()) * 2.0**32).to(int32))
    angle = functools.reduce(operator.add, fractions).to(float32) * (math.pi / 2**31)
    return where(negative(abs(x) - _SIN_RANGE), x, angle + x * 0)


def erf(x: Value) -> Value:
    a = abs(x)
    small = polynomial(a * a, coefficients.ERF) * a
    large = 1 - exp(polynomial(a.at_most(4) - 1, coefficients.LN_ERFC))
    return with_sign(where(negative(a - 1), small, large), x)


def erfc(x: Value) -> Value:
    a = abs(x).at_most(10.25)
    t = 2 / (a + 2)
    coarse = (a * 256).rounded() * (1 / 256)  # its square is exact
    tail = polynomial(t - 0.5, coefficients.ERFC) * t * exp((coarse - a) * (coarse + a))
    tail = tail * exp(-coarse * coarse)
    return where(negative(x), 2 - tail, tail)


def _sin_pi(fraction: Value) -> Value:
    return _odd(fraction * math.pi, coefficients.SIN)


def lgamma(x: Value) -> Value:
    a = abs(x)
    below_one, log = negative(a - 1), ln(a)
    from_one = where(below_one, a, a - 1)
    from_two = where(below_one, a - 1, a - 2)
    small = polynomial(from_two, coefficients.LGAMMA) * from_one * from_two - (log & below_one)
    inverse = 1 / a
    series = polynomial(inverse * inverse, (1 / 12, -1 / 360, 1 / 1260, -1 / 1680)) * inverse
    stirling = (a - 0.5) * (log - 1) + (series + (math.log(2 * math.pi) - 1) / 2)
    positive = where(negative(a - 3), small, stirling)
    near = a.at_most(2.0**24)
    sine = _sin_pi(abs(near - near.rounded())) * (1 / math.pi)
    return where(negative(x), -(ln(sine) + ln(near) + positive.at_most(_LARGEST)), positive)


def digamma(x: Value) -> Value:
    reflects = negative(x + 0)  # not at -0
    a = where(reflects, 1 - x, x)
    inverse = 1 / (a + 6)
    square = inverse * inverse
    result = polynomial(square, (-1 / 12, 1 / 120, -1 / 252)) * square - inverse * 0.5 + ln(a + 6)
    one = filled(1.0)
    for step in range(5, -1, -1):
        result = result - one / (a + step if step else a)
    fraction = x - x.rounded()
    pole = _sin_pi(0.5 - abs(fraction)) / _sin_pi(fraction) * math.pi * (fraction / fraction)
    return result - (pole & reflects)


def taylor_exp(x: Value, terms: int) -> Value:
    """exp(floor(x)), times so many terms of the series for the rest."""
    if not terms:
        return exp(x)
    x = x.within(128)
    whole = x.rounded(RoundMode.CAST_FLOOR)
    series = [1 / math.factorial(power) for power in range(min(terms, 12) + 1)]
    return polynomial(x - whole, series) * exp(whole)


def power(base: Value, exponent: Value) -> Value:
    size = abs(base)
    log = ln(size)
    result = exp(log * exponent & ~(is_zero(log) | is_zero(exponent)))
    near = exponent.within(2.0**25)
    halved = near * 0.5
    odd = is_zero(abs(halved - halved.rounded()) - 0.5)
    no_root = negative(base + 0) & is_finite(base) & ~is_zero(near - near.rounded())
    return result | (sign_bit(base) & odd) | no_root


def integer_power(base: Value, exponent: Value) -> Value:
    """By squaring. Only 0, 1 and -1 have a 64th power, so a larger one needs only its parity."""
    bits = exponent.view(uint32)
    parity = (bits << 31 >> 31).view(int32)
    steps = abs(exponent.at_least(-64)).at_most(parity + 62).view(uint32)
    result, square = filled(1, int32), base
    for bit in range(6):
        result = where(negative(steps << 31 - bit), result * square, result)
        square = square * square
    vanishes = negative(exponent) & ~is_zero(abs(base.to(float32)) - 1)
    return result & ~vanishes


def fmod(x: Value, y: Value, rounds: int) -> Value:
    """Exact while the quotient has at most `11 * rounds` bits.

    Each round finds 11 of them, whose products with the two halves of the divisor are exact.
    """
    size, rest = abs(y), abs(x)
    for round_ in reversed(range(rounds)):
        divisor = size
        for places in range(11 * round_, 0, -110):
            divisor = divisor * 2.0 ** min(places, 110)
        times = (rest / divisor).rounded(RoundMode.CAST_TRUNC)
        divisor = divisor.at_most(_LARGEST)
        high = _high_half(divisor)
        rest = rest - times * high - times * (divisor - high)
    return with_sign(abs(rest + (size & negative(rest + 0))), x)


def hypot(x: Value, y: Value) -> Value:
    large, small = abs(x).at_least(abs(y)), abs(x).at_most(abs(y))
    ratio = small / large.at_least(2.0**-149)
    return where(is_infinite(x) | is_infinite(y), math.inf, sqrt(ratio * ratio + 1) * large)


def swish(x: Value, exponent: Value) -> Value:
    """x * sigmoid(-exponent)."""
    return x / (exp(exponent) + 1)


def gelu(x: Value) -> Value:
    """The tanh form, in which (1 + tanh(u)) / 2 is sigmoid(2 u)."""
    scale = -2 * math.sqrt(2 / math.pi)
    return swish(x, (x * x * (0.044715 * scale) + scale) * x)


def faster_gelu_v2(x: Value) -> Value:
    distance = abs(x * 0.7071).at_most(1.769) - 1.769
    sign = with_sign(filled(1.0), x + 1e-12)
    return ((distance * distance * -0.1444 + 0.5) * sign + 0.5) * x
