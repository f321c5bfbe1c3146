"""Measures the error of the element-wise calls of asc.adv against float64.

python tests/adv_accuracy.py        writes the table in docs/guides/high-level-api.md
"""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import ascdsl as asc
from adv_rig import UNTOUCHED, out, run, wide
from ascdsl import adv

PAGE = Path(__file__).parents[1] / "docs" / "guides/high-level-api.md"
TABLE = re.compile(r"(?<=\| float32 \| Notes \|\n\|---\|---\|---\|---\|\n)(\|.*\n)*")
COUNT = 4093
SPECIAL = [0.0, -0.0, 1, -1, 2, -2, 0.5, -0.5, 3, -3, np.inf, -np.inf, np.nan]


class Case(NamedTuple):
    exact: Callable
    bound: float
    """The error that float32 may have, in units in the last place."""
    floor: float = 0
    """Smaller results are measured in the last place of this number."""
    limit: float = np.inf
    call: Callable | None = None
    sources: int = 1
    target: str = "dav-2201"


def each(function):
    return np.vectorize(function, otypes=[float])


@each
def lgamma(x):
    return math.inf if x <= 0 and x == np.floor(x) else math.lgamma(x)


@each
def digamma(x):
    if x == 0:
        return -math.copysign(math.inf, x)
    if x < 0:
        return (
            math.nan
            if x == np.floor(x)
            else digamma(1 - x) - np.pi / np.tan(np.pi * (x - round(x)))
        )
    far = x + 50
    return np.log(far) - 1 / (2 * far) - 1 / (12 * far**2) - (1 / (x + np.arange(50))).sum()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * sigmoid(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))


def faster_gelu_v2(x):
    parabola = -0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5
    return x * (np.sign(x + 1e-12) * parabola + 0.5)


def any_angle(call, config):
    return lambda y, x, count: call(y, x, count, config=config)


CASES = {
    "acos": Case(np.arccos, 4),
    "acosh": Case(np.arccosh, 4),
    "asin": Case(np.arcsin, 4),
    "asinh": Case(np.arcsinh, 4),
    "atan": Case(np.arctan, 4),
    "atanh": Case(np.arctanh, 4),
    "ceil": Case(np.ceil, 0),
    "cos": Case(np.cos, 4, limit=65504),
    "cos, RADIAN_REDUCTION": Case(
        np.cos, 4, 1, call=any_angle(adv.cos, adv.CosConfig(adv.CosAlgo.RADIAN_REDUCTION))
    ),
    "cosh": Case(np.cosh, 8),
    "digamma": Case(digamma, 32, 1),
    "erf": Case(each(math.erf), 4),
    "erfc": Case(each(math.erfc), 8),
    "exp": Case(np.exp, 4, call=lambda y, x, count: adv.exp(y, x, count, 10)),
    "faster_gelu": Case(lambda x: x * sigmoid(1.702 * x), 4, 0.125),
    "faster_gelu_v2": Case(faster_gelu_v2, 8, 0.25),
    "floor": Case(np.floor, 0),
    "fma": Case(lambda a, b, c: a * b + c, 0.5, sources=3, target="dav-3510"),
    "fmod": Case(np.fmod, 0, sources=2),
    "frac": Case(lambda x: x - np.trunc(x), 0),
    "geglu": Case(lambda a, b: a * gelu(b), 32, limit=4, sources=2),
    "gelu": Case(gelu, 4, 0.125),
    "hypot": Case(np.hypot, 4, sources=2),
    "lgamma": Case(lgamma, 16, 1),
    "log": Case(np.log, 4),
    "log10": Case(np.log10, 8),
    "log2": Case(np.log2, 4),
    "power": Case(np.power, 256, sources=2),
    "reglu": Case(lambda a, b: a * np.maximum(b, 0), 0.5, sources=2),
    "rint": Case(np.rint, 0),
    "round": Case(np.rint, 0),
    "sigmoid": Case(sigmoid, 4, 2.0**-100),
    "sign": Case(np.sign, 0),
    "silu": Case(lambda x: x * sigmoid(x), 4, 2.0**-90),
    "sin": Case(np.sin, 4, limit=65504),
    "sinh": Case(np.sinh, 8),
    "swiglu": Case(
        lambda a, b: a * b * sigmoid(2 * b),
        4,
        limit=32,
        call=lambda y, a, b, count: adv.swiglu(y, a, b, 2.0, count),
        sources=2,
    ),
    "swish": Case(
        lambda x: x * sigmoid(x / 2), 4, 2.0**-90, call=lambda y, x, n: adv.swish(y, x, n, 0.5)
    ),
    "tan": Case(np.tan, 8, limit=65504),
    "tanh": Case(np.tanh, 4),
    "trunc": Case(np.trunc, 0),
}


def inputs(dtype, limit, which):
    """Every pair of special values, random bits from the whole range, and numbers near 0."""
    random, size = np.random.default_rng(which), np.dtype(dtype).itemsize
    special = (np.tile, np.repeat, np.tile)[which](SPECIAL, len(SPECIAL))
    ends = [np.finfo(dtype).max, np.finfo(dtype).min, np.finfo(dtype).smallest_subnormal]
    bits = random.integers(0, 256, 1500 * size, np.uint8).view(dtype)
    near = [random.uniform(-end, end, 808) for end in (1.1, 8, 100)]
    x = np.concatenate([special, ends, wide(bits), *near])
    return np.where(np.isfinite(x) & (abs(x) > limit), np.fmod(x, limit), x).astype(dtype)


def units_off(found, exact, floor):
    """A wrong NaN or infinity is infinitely far off."""
    info, rounded = np.finfo(found.dtype), exact.astype(found.dtype)
    size = np.clip(abs(exact), max(floor, float(info.tiny)), float(info.max))
    error = abs(wide(found) - exact) / 2.0 ** (np.floor(np.log2(size)) - info.nmant)
    same = np.where(np.isnan(exact), np.isnan(found), np.isinf(found) & (found == rounded))
    return np.where(same, 0, np.nan_to_num(error, nan=np.inf))


@np.errstate(all="ignore")
def worst_error(name, dtype):
    """The error, and the inputs that give it."""
    case = CASES[name]
    sources = [inputs(dtype, case.limit, which) for which in range(case.sources)]
    y = out(sources[0].shape, dtype)
    run(case.call or getattr(adv, name), y, *sources, COUNT)
    assert (y[COUNT:] == UNTOUCHED).all()
    floor = case.floor if dtype is np.float32 else 0
    errors = units_off(y, case.exact(*map(wide, sources)), floor)[:COUNT]
    at = errors.argmax()
    return errors[at], [x[at] for x in (*sources, y)]


def row(name, errors):
    case, (call, _, algorithm) = CASES[name], name.partition(", ")
    floor = f"2^{math.log2(case.floor):.0f}" if 0 < case.floor < 0.1 else case.floor
    notes = [f"With {algorithm}."] * bool(algorithm)
    notes += [f"On {case.target}."] * (case.target != "dav-2201")
    notes += [f"Inputs within {case.limit}."] * (case.limit < np.inf)
    notes += [f"Absolute below {floor}."] * bool(floor)
    figures = " | ".join(f"{error:.1f}" for error in errors)
    return f"| `{call}` | {figures} | {' '.join(notes)} |\n"


def measure(name):
    with asc.options(target=CASES[name].target):
        return [worst_error(name, dtype) for dtype in (np.float16, np.float32)]


if __name__ == "__main__":
    rows = "".join(row(name, [error for error, _ in measure(name)]) for name in CASES)
    PAGE.write_text(TABLE.sub(rows, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
