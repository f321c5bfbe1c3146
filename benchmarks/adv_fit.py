"""Fits the polynomials of asc.adv, and writes ascdsl/adv/coefficients.py.

    python benchmarks/adv_fit.py

Each fit minimises the largest relative error on its interval, by Lawson's reweighted least squares.
"""

import math
from pathlib import Path

import numpy as np

OUTPUT = Path(__file__).parents[1] / "ascdsl" / "adv" / "coefficients.py"


def odd(function):
    """P, for function(x) = x + x ** 3 * P(x ** 2)."""
    return lambda z: (function(math.sqrt(z)) / math.sqrt(z) - 1) / z


def scaled_erfc(t):
    x = 2 / t - 2
    return math.erfc(x) * math.exp(x * x) / t


def lgamma_without_roots(t):
    return math.lgamma(t + 2) / (t * (t + 1))


FITS = {
    "SIN": ("sin(x) = x + x^3 P(x^2), for |x| < 1.6", odd(math.sin), 0, 1.6**2, 4),
    "SINH": ("sinh(x) = x + x^3 P(x^2), for |x| < 1", odd(math.sinh), 0, 1, 3),
    "TANH": ("tanh(x) = x + x^3 P(x^2), for |x| < 0.6", odd(math.tanh), 0, 0.36, 4),
    "ASIN": ("asin(x) = x + x^3 P(x^2), for |x| < 0.5", odd(math.asin), 0, 0.25, 4),
    "ATAN": ("atan(x) = x + x^3 P(x^2), for |x| < 1", odd(math.atan), 0, 1, 8),
    "ERF": ("erf(x) = x P(x^2), for |x| < 1", lambda z: math.erf(z**0.5) / z**0.5, 0, 1, 6),
    "LN_ERFC": (
        "ln(erfc(x)) = P(x - 1), for 1 < x < 4",
        lambda t: math.log(math.erfc(t + 1)),
        *(0, 3, 8),
    ),
    "ERFC": (
        "erfc(x) = t exp(-x^2) P(t - 0.5), where t = 2 / (2 + x), for 0 < x < 10.25",
        lambda u: scaled_erfc(u + 0.5),
        *(2 / 12.25 - 0.5, 0.5, 9),
    ),
    "LGAMMA": ("lgamma(2 + t) = t (t + 1) P(t), for |t| < 1", lgamma_without_roots, -1, 1, 12),
}


def fit(function, low, high, degree):
    """The coefficients, with the constant term first."""
    x = (low + high + (high - low) * np.cos(np.pi * (np.arange(400) + 0.5) / 400)) / 2
    y = np.array([function(each) for each in x])
    powers = np.vander(x, degree + 1, increasing=True) / y[:, None]
    weights = np.ones_like(x)
    for _ in range(60):
        root = np.sqrt(weights)
        coefficients = np.linalg.lstsq(powers * root[:, None], root)[0]
        weights *= np.abs(powers @ coefficients - 1) + 1e-14
        weights /= weights.sum()
    return coefficients


def main():
    lines = ['"""Polynomials, constant term first. benchmarks/adv_fit.py writes this file."""', ""]
    for name, (meaning, *problem) in FITS.items():
        terms = [f"    {np.float32(each)!s}," for each in fit(*problem)]
        lines += [f"{name} = (", *terms, ")", f'"""{meaning}."""', ""]
    OUTPUT.write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
