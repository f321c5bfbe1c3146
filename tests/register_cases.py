"""A case for every operation on registers, with its result in numpy."""

import numpy as np

import ascdsl as asc
from ascdsl import CMPMODE, RoundMode, reg
from ascdsl.reg import (
    CastTrait,
    HighLowPart,
    MaskMergeMode,
    ReduceType,
    RegLayout,
    SatMode,
)
from register_rig import ON, at_front, every_other, loaded
from vector_rig import held_as, sample

MERGING = MaskMergeMode.MERGING


# The name, its arguments after dst (s is a scalar), types to try, and its formula.
LANEWISE = [
    ("add", "xy", "int8 bfloat16", lambda x, y, d: x + y),
    ("sub", "xy", "int64 half", lambda x, y, d: x - y),
    ("mul", "xy", "int16 float32", lambda x, y, d: x * y),
    ("div", "xy", "float32", lambda x, y, d: x / y),
    ("max", "xy", "uint32", lambda x, y, d: np.where(x > y, x, y)),
    ("min", "xy", "half", lambda x, y, d: np.where(x < y, x, y)),
    ("prelu", "xy", "float32", lambda x, y, d: x * y ** (x < 0)),
    ("abs_sub", "xy", "half", lambda x, y, d: abs(x - y)),
    ("exp_sub", "xy", "float32", lambda x, y, d: np.e ** (x - y)),
    ("mul_add_dst", "xy", "float32 int32", lambda x, y, d: x * y + d),
    ("mul_dst_add", "xy", "half", lambda x, y, d: x * d + y),
    ("bitwise_and", "xy", "uint8", lambda x, y, d: x & y),
    ("bitwise_or", "xy", "int32", lambda x, y, d: x | y),
    ("bitwise_xor", "xy", "uint16", lambda x, y, d: x ^ y),
    ("adds", "xs", "float32", lambda x, y, d: x + 3),
    ("muls", "xs", "int16", lambda x, y, d: x * 3),
    ("maxs", "xs", "half", lambda x, y, d: x.clip(3)),
    ("mins", "xs", "float32", lambda x, y, d: x.clip(None, 3)),
    ("leaky_relu", "xs", "float32", lambda x, y, d: x * 3 ** (x < 0)),
    ("axpy", "xs", "float32", lambda x, y, d: x * 3 + d),
    ("shift_lefts", "xs", "uint32", lambda x, y, d: x * 8),
    ("shift_rights", "xs", "int16", lambda x, y, d: x // 8),
    ("abs", "x", "int32", lambda x, y, d: x * np.sign(x)),
    ("neg", "x", "half", lambda x, y, d: 0 - x),
    ("relu", "x", "float32", lambda x, y, d: x * (x > 0)),
    ("exp", "x", "float32", lambda x, y, d: np.e**x),
    ("ln", "y", "float32", lambda x, y, d: np.log2(y) / np.log2(np.e)),
    ("log2", "y", "float32", lambda x, y, d: np.log(y) / np.log(2)),
    ("log10", "y", "float32", lambda x, y, d: np.log(y) / np.log(10)),
    ("sqrt", "y", "float32", lambda x, y, d: y**0.5),
    ("bitwise_not", "x", "int8", lambda x, y, d: -1 - x),
    ("duplicate", "s", "half", lambda x, y, d: x * 0 + 3),
    ("duplicate", "x", "float32", lambda x, y, d: x * 0 + x[0]),
]


def under(values, elsewhere=0):
    return np.where(np.arange(len(values)) < ON, values, elsewhere)


def smaller(d, x, y, mask):
    less, positive = reg.MaskReg(), reg.MaskReg()
    reg.compare(less, x, y, mask, CMPMODE.LT)
    reg.compares(positive, x, 0, mask, CMPMODE.GT)
    reg.bitwise_and(less, less, positive, mask)
    reg.bitwise_not(positive, positive, mask)
    reg.bitwise_xor(less, less, positive, mask)
    reg.select(d, x, y, less)


def shifted(shift):
    def call(d, x, y, mask):
        reg.arange(y.reinterpret_cast(asc.int32), 0)
        shift(d, x, y.reinterpret_cast(asc.int32), mask)

    return call


def reverse(d, x, y, mask):
    reg.arange(y.reinterpret_cast(asc.int32), 0, reg.IndexOrder.DECREASE_ORDER)
    reg.gather(d, x, y.reinterpret_cast(asc.uint32))


def cast_with(*trait):
    return lambda d, x, y, mask: reg.cast(d, x, mask, CastTrait(*trait))


def narrowing(layout, saturation, rounding=RoundMode.CAST_RINT):
    return cast_with(layout, saturation, MaskMergeMode.ZEROING, rounding)


def as_lanes(change):
    """Shows the mask that change(k, x < y, mask) makes, for elements of 32 bits."""

    def call(d, x, y, mask):
        made, less = reg.MaskReg(), reg.MaskReg()
        reg.compare(less, x, y, reg.create_mask(x.dtype), CMPMODE.LT)
        change(made, less, mask)
        reg.duplicate(d, 1, made)

    return call


def carrying(operation, chained, shown):
    """With `chained`, the carry that comes in is that of an earlier x + y."""

    def call(d, x, y, mask):
        carry = reg.MaskReg()
        if chained:
            reg.add_c(carry, d, x, y, None, mask)
        operation(carry, d, x, y, carry if chained else None, mask)
        if shown == "carry":
            reg.duplicate(d, 1, carry)

    return call


def squeeze_positive(d, x, y, mask):
    reg.compares(mask, x, 0, reg.create_mask(x.dtype), CMPMODE.GT)
    reg.squeeze(d, x, mask)


def from_bits(d, x, y, mask):
    reg.mask_gen_with_reg_tensor(mask, x, 3)
    reg.duplicate(d, 1, mask)


def histogram(*kind):
    return lambda d, x, y, m: reg.histograms(d, x, m, *kind)


def wide(values):
    return values.astype(np.int64)


def carry(x, y):
    return wide(x) + y >> 32


def ties_away(values):
    """The half nearest to a float32. A tie is moved just off it first."""
    return np.nextafter(values.astype(float), values * np.inf)


def in_nibbles(narrow, narrowing):
    trait = CastTrait(RegLayout.TWO, round_mode=RoundMode.CAST_RINT)
    if narrowing:
        return lambda d, x, y, m: reg.cast(d.reinterpret_cast(narrow), x, m, trait)
    return lambda d, x, y, m: reg.cast(d, x.reinterpret_cast(narrow), m, trait)


def packed(nibbles):
    return nibbles[::2] & 15 | (nibbles[1::2] & 15) << 4


E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]) * [[1], [-1]]
LANE = np.arange(64)
PLACES = np.arange(64, dtype=np.uint32)
OTHERS = {
    "add merges": (
        "half",
        lambda d, x, y, m: reg.add(d, x, y, m, MERGING),
        lambda x, y, d: under(x + y, d),
    ),
    "duplicate merges": (
        "int16",
        lambda d, x, y, m: reg.duplicate(d, 7, m, MERGING),
        lambda x, y, d: under(0 * x + 7, d),
    ),
    "duplicate all": ("int8", lambda d, x, y, m: reg.duplicate(d, -7), lambda x, y, d: 0 * x - 7),
    "move": ("int32", lambda d, x, y, m: reg.move(d, x, m), lambda x, y, d: under(x, d)),
    "move all": ("half", lambda d, x, y, m: reg.move(d, x), lambda x, y, d: x),
    "select": ("int8", lambda d, x, y, m: reg.select(d, x, y, m), lambda x, y, d: under(x, y)),
    "compare": ("half", smaller, lambda x, y, d: under(np.minimum(x, y), y)),
    "shift_left": ("uint32", shifted(reg.shift_left), lambda x, y, d: under(x * 2**PLACES)),
    "shift_right": ("uint32", shifted(reg.shift_right), lambda x, y, d: under(x // 2.0**PLACES)),
    "arange": ("half", lambda d, x, y, m: reg.arange(d, -3), lambda x, y, d: np.arange(-3, 125)),
    "gather": ("float32", reverse, lambda x, y, d: x[::-1]),
    "truncate": (
        "half",
        lambda d, x, y, m: reg.truncate(d, x, m, RoundMode.CAST_FLOOR),
        lambda x, y, d: under(x // 1),
    ),
    "sum": (
        "int32",
        lambda d, x, y, m: reg.reduce(d, x, m),
        lambda x, y, d: at_front([x[:ON].sum()], d),
    ),
    "max": (
        "int16",
        lambda d, x, y, m: reg.reduce(d, x, m, ReduceType.MAX),
        lambda x, y, d: at_front([x[:ON].max(), x[:ON].argmax()], d),
    ),
    "block minima": (
        "float32",
        lambda d, x, y, m: reg.reduce_data_block(d, x, m, ReduceType.MIN),
        lambda x, y, d: at_front(under(x, np.inf).reshape(8, 8).min(axis=1), d),
    ),
    "pairs": (
        "half",
        lambda d, x, y, m: reg.pair_reduce_elem(d, x, m),
        lambda x, y, d: at_front(under(x)[::2] + under(x)[1::2], d),
    ),
    "interleave": (
        "int16",
        lambda d, x, y, m: reg.interleave(x, d, x, y),
        lambda x, y, d: np.ravel([x[64:], y[64:]], "F"),
    ),
    "de_interleave": (
        "int8",
        lambda d, x, y, m: reg.de_interleave(d, x, x, y),
        lambda x, y, d: np.r_[x[::2], y[::2]],
    ),
    "pack": (
        "uint32>uint16",
        lambda d, x, y, m: reg.pack(d, x, HighLowPart.HIGHEST),
        lambda x, y, d: np.r_[0 * x, x % 65536],
    ),
    "unpack": (
        "int8>int16",
        lambda d, x, y, m: reg.unpack(d, x, HighLowPart.HIGHEST),
        lambda x, y, d: x[128:],
    ),
    "widen": ("half>float32", cast_with(RegLayout.ONE), lambda x, y, d: under(x)[1::2]),
    "narrow": (
        "float32>half",
        narrowing(RegLayout.ONE, SatMode.NO_SAT),
        lambda x, y, d: every_other(under(x), 1),
    ),
    "round": (
        "float32>int32",
        narrowing(RegLayout.UNKNOWN, SatMode.SAT, RoundMode.CAST_CEIL),
        lambda x, y, d: under(np.ceil(x)),
    ),
    "saturate": (
        "int32>uint8",
        narrowing(RegLayout.TWO, SatMode.SAT),
        lambda x, y, d: every_other(under(x.clip(0, 255)), 2, 4),
    ),
    "to int4": (
        "half>uint8",
        in_nibbles(asc.int4, narrowing=True),
        lambda x, y, d: every_other(packed(wide(x.round())) * (2 * LANE < ON), 2, 4),
    ),
    "from fp4": (
        "uint8>bfloat16",
        in_nibbles(asc.fp4_e2m1, narrowing=False),
        lambda x, y, d: E2M1.ravel()[np.ravel([under(x)[2::4] & 15, under(x)[2::4] >> 4], "F")],
    ),
    "widening sum": (
        "int16>int32",
        lambda d, x, y, m: reg.reduce(d, x, m),
        lambda x, y, d: at_front([wide(x[:ON]).sum()], d),
    ),
    "widening block sums": (
        "uint16>uint32",
        lambda d, x, y, m: reg.reduce_data_block(d, x, m),
        lambda x, y, d: at_front(wide(under(x)).reshape(8, 16).sum(axis=1), d),
    ),
    "exp_sub of halves": (
        "half>float32",
        lambda d, x, y, m: reg.exp_sub(d, x, y, m, layout=RegLayout.ONE),
        lambda x, y, d: under(np.exp((x - y).astype("f4")))[1::2],
    ),
    "muls_cast": (
        "float32>half",
        lambda d, x, y, m: reg.muls_cast(d, x, 3, m, RegLayout.ONE),
        lambda x, y, d: every_other(under(ties_away(x.astype("f4") * 3)), 1),
    ),
    "mull": (
        "int32",
        lambda d, x, y, m: reg.mull(x, d, x, y, m),
        lambda x, y, d: under(wide(x) * y >> 32),
    ),
    "carry": ("uint32", carrying(reg.add_c, False, "carry"), lambda x, y, d: under(carry(x, y))),
    "no borrow": ("uint32", carrying(reg.sub_c, False, "carry"), lambda x, y, d: under(x >= y)),
    "add_c": (
        "uint32",
        carrying(reg.add_c, True, "sum"),
        lambda x, y, d: under(x + y + carry(x, y)),
    ),
    "sub_c": (
        "uint32",
        carrying(reg.sub_c, True, "difference"),
        lambda x, y, d: under(wide(x) - y - 1 + carry(x, y)),
    ),
    "squeeze": ("int8", squeeze_positive, lambda x, y, d: at_front(x[x > 0], d)),
    "unsqueeze": (
        "int32",
        lambda d, x, y, m: reg.unsqueeze(d, m),
        lambda x, y, d: LANE.clip(0, ON),
    ),
    "histogram": (
        "uint8>uint16",
        histogram(reg.HistogramsBinType.BIN1, reg.HistogramsType.ACCUMULATE),
        lambda x, y, d: d + np.bincount(x[:ON], minlength=256).cumsum()[128:],
    ),
    "mask from bits": (
        "uint32",
        from_bits,
        lambda x, y, d: np.unpackbits(x[6:8].view("u1"), bitorder="little"),
    ),
    "move mask": ("int32", as_lanes(reg.move), lambda x, y, d: under(x < y)),
    "copy mask": ("int32", as_lanes(lambda k, a, m: reg.move(k, a)), lambda x, y, d: x < y),
    "or masks": (
        "int32",
        as_lanes(lambda k, a, m: reg.bitwise_or(k, a, m, reg.create_mask(asc.int8))),
        lambda x, y, d: (x < y) | (LANE < ON),
    ),
    "select masks": (
        "int32",
        as_lanes(lambda k, a, m: reg.select(k, a, reg.create_mask(asc.int8), m)),
        lambda x, y, d: under(x < y, 1),
    ),
    "interleave masks": (
        "int32",
        as_lanes(lambda k, a, m: reg.interleave(k, a, a, m, asc.int32)),
        lambda x, y, d: np.ravel([x < y, LANE < ON], "F")[:64],
    ),
    "de_interleave masks": (
        "int32",
        as_lanes(lambda k, a, m: reg.de_interleave(a, k, a, m, asc.int32)),
        lambda x, y, d: np.r_[x < y, LANE < ON][1::2],
    ),
    "pack mask": (
        "int32",
        as_lanes(lambda k, a, m: reg.pack(k, a, HighLowPart.HIGHEST)),
        lambda x, y, d: np.r_[[0] * 32, (x < y)[::2]],
    ),
    "unpack mask": (
        "int32",
        as_lanes(lambda k, a, m: reg.unpack(k, a, HighLowPart.HIGHEST)),
        lambda x, y, d: every_other((x < y)[32:], 0),
    ),
}


def lanewise(name, arguments):
    return lambda d, x, y, mask: getattr(reg, name)(
        d, *({"x": x, "y": y, "s": 3}[each] for each in arguments), mask
    )


def inputs_of(dtype, result=None):
    """Whole registers: the old d, and x and y."""
    lanes, result = 256 // held_as(dtype).itemsize, result or dtype
    old = sample(result, 256 // held_as(result).itemsize, 3)
    return {"d": old, "x": sample(dtype, lanes, 1), "y": sample(dtype, lanes, 2, True)}


def applied(call, d, x, y):
    """Runs call(d, x, y, mask) on the registers that these tensors hold, and stores d."""
    register = loaded(d)
    call(register, loaded(x), loaded(y), reg.update_mask(ON, x.dtype)[0])
    reg.store_align(d, register, reg.create_mask(d.dtype))
