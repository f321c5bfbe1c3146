"""The scalar unit's own functions, in Python at compile time and at run time, and in C++."""

import math
import shutil

import ml_dtypes
import numpy as np
import pytest

import ascdsl as asc
from ascdsl import RoundMode
from cpp_rig import Rig, kernel
from cube_rig import both_targets, launch, sync

needs_cpp = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")

WORDS = [0, 1, 6, 2**63, 2**64 - 1, 2**63 - 1, 0x0100000000000020, 0xFFFF0000FF00F0F7]
FLOATS = np.array([0, 0.5, 1.5, -2.5, 2.7, -0.3, 2049, 2050.5, 1e5, 3e9, -3e9, 1e-9], np.float32)
DIVISORS = [1, 2, 3, 7, 640, 2**31 - 1]
MODES = [RoundMode.CAST_RINT, RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL, RoundMode.CAST_ROUND]


def counted_by_hand(word):
    bits = f"{word:064b}"
    repeated = len(bits) - len(bits.lstrip(bits[0]))
    leading = len(bits) - len(bits.lstrip("0"))
    found = [bits[::-1].find(bit) for bit in "01"]
    return [bits.count("0"), bits.count("1"), *found, leading, repeated % 64 - 1]


def counted(word):
    counts = [asc.get_bit_count(word, bit) for bit in (0, 1)]
    found = [asc.get_sff_value(word, bit) for bit in (0, 1)]
    return [
        *counts,
        *found,
        asc.count_leading_zero(word),
        asc.count_bits_cnt_same_as_sign_bit(word),
    ]


def cast_by_hand(value):
    wholes = [round(value), math.floor(value), math.ceil(value)]
    wholes.append(math.copysign(math.floor(abs(value) + 0.5), value))
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(float)
    below = np.searchsorted(halves, abs(value), "right") - 1
    odd = halves[below if halves[below] == abs(value) else below | 1]
    return [*np.clip(wholes, -(2**31), 2**31 - 1), math.copysign(odd, value)]


def cast(value):
    wholes = [asc.scalar_cast(value, asc.int32, mode) for mode in MODES]
    return [*wholes, asc.scalar_cast(value, asc.half, RoundMode.CAST_ODD)]


def at_run_time(function, values, width, dtype):
    out = np.zeros((len(values), width), dtype)

    @asc.jit
    def body(x, y):
        for at in range(len(values)):
            results = function(x.get_value(at))
            for column in asc.static_range(width):
                y.set_value(at * width + column, results[column])
        asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, y)

    launch("dav-2201", body, values, out)
    return out.tolist()


def test_counting_bits():
    expected = list(map(counted_by_hand, WORDS))
    assert list(map(counted, WORDS)) == expected
    assert at_run_time(counted, np.array(WORDS, np.uint64).view("i8"), 6, np.int64) == expected


def test_scalar_cast():
    expected = list(map(cast_by_hand, FLOATS.tolist()))
    assert list(map(cast, FLOATS.tolist())) == expected
    assert at_run_time(cast, FLOATS, 5, np.float64) == expected


def assert_divides(pairs, bits):
    for divisor, (magic, shift) in zip(DIVISORS, pairs, strict=True):
        for n in (0, divisor - 1, divisor, 123456789, 2 ** (bits - 1) - 1):
            assert (n + (n * magic >> bits)) >> shift == n // divisor


def test_the_magic_number_divides():
    assert_divides(at_run_time(asc.get_uint_div_magic_and_shift, np.array(DIVISORS), 2, "i8"), 32)


def limits_by_numpy(held_as):
    info = ml_dtypes.finfo(held_as)
    return [*map(float, (info.max, info.min, info.smallest_normal, info.smallest_subnormal))]


FLOAT_TYPES = [(asc.half, np.float16), (asc.bfloat16, ml_dtypes.bfloat16), (asc.float32, "f4")]


def test_numeric_limits():
    for dtype, held_as in FLOAT_TYPES:
        of = asc.NumericLimits(dtype)
        assert [of.max(), of.lowest(), of.min(), of.de_norm_min()] == limits_by_numpy(held_as)
    assert [asc.NumericLimits(each).max() for each in (asc.int8, asc.uint16)] == [127, 65535]


@both_targets
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_filling_gm(target, dtype):
    def body(first, second):
        asc.adv.init_output(first, 9001, -3)
        asc.adv.fill(second[1], 5, 7)
        sync()

    first, second = np.ones(9004, dtype), np.ones(8, dtype)
    launch(target, body, first, second)
    assert first.tolist() == [-3] * 9001 + [1] * 3
    assert second.tolist() == [1, 7, 7, 7, 7, 7, 1, 1]


CPP = """
int at = 0;
auto put = [&](auto... values) { (y.SetValue(at++, static_cast<double>(values)), ...); };
for (uint64_t word : std::initializer_list<uint64_t>{WORDS}) {
    put(GetBitCount<0>(word), ScalarGetCountOfValue<1>(word), GetSFFValue<0>(word),
        GetSFFValue<1>(word), CountLeadingZero(word), CountBitsCntSameAsSignBit(word));
}
using M = RoundMode;
for (float v : std::initializer_list<float>{FLOATS}) {
    put(Cast<float, int32_t, M::CAST_RINT>(v), Cast<float, int32_t, M::CAST_FLOOR>(v),
        Cast<float, int32_t, M::CAST_CEIL>(v), ScalarCast<float, int32_t, M::CAST_ROUND>(v),
        Cast<float, half, M::CAST_ODD>(v));
}
auto limits = [&](auto of) { put(of.Max(), of.Lowest(), of.Min(), of.DeNormMin()); };
limits(NumericLimits<half>()), limits(NumericLimits<bfloat16_t>()), limits(NumericLimits<float>());
put(NumericLimits<half>::NegativeInfinity(), std::isnan(NumericLimits<float>::QuietNaN()));
for (uint64_t divisor : {DIVISORS}) {
    uint32_t magic, shift;
    uint64_t wide, places;
    GetUintDivMagicAndShift<uint32_t>(magic, shift, divisor);
    GetUintDivMagicAndShift(wide, places, divisor);
    put(magic, shift, wide >> 32, uint32_t(wide), places);
}
uint64_t shape[2];
TensorDesc<float> desc;
desc.SetShapeAddr(shape);
ListTensorDesc list(px);
list.GetDesc(desc, 1);
put(list.GetSize(), desc.GetDim(), desc.GetShape(0), desc.GetShape(1), (uint64_t)desc.GetDataPtr());
DataCacheCleanAndInvalid<double, CacheLine::ENTIRE_DATA_CACHE>(y);
"""


@needs_cpp
def test_the_same_in_cpp(tmp_path):
    code = CPP.replace("WORDS", ", ".join(f"{word}ULL" for word in WORDS))
    code = code.replace("FLOATS", str(FLOATS.tolist())[1:-1])
    code = code.replace("DIVISORS", str(DIVISORS)[1:-1])
    expected = [each for word in WORDS for each in counted_by_hand(word)]
    expected += [each for value in FLOATS.tolist() for each in cast_by_hand(value)]
    expected += [each for _, held_as in FLOAT_TYPES for each in limits_by_numpy(held_as)]
    expected += [-math.inf, 1]
    tensor_list = np.array([56, 2, 3, 4, 1 << 32 | 2, 5, 6, 1000, 2000], np.uint64)
    y = Rig(tmp_path).run(kernel(code, "double"), tensor_list, np.zeros(len(expected) + 35))
    assert y[: len(expected)].tolist() == expected
    magic = y[len(expected) : -5].astype(np.int64).reshape(-1, 5).tolist()
    assert_divides([row[:2] for row in magic], 32)
    assert_divides([(high << 32 | low, shift) for _, _, high, low, shift in magic], 64)
    assert y[-5:].tolist() == [2, 2, 5, 6, 2000]


OLDER_NAMES = """
LocalTensor<float> a(TPosition::VECCALC, 0, 64), b;
b.SetAddr({256, 256, nullptr, static_cast<uint8_t>(TPosition::VECCALC)});
DataCopy(a, x, DataCopyParams{1, 8, 0, 0}, DataCopyEnhancedParams());
set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
TQueSync<PIPE_MTE2, PIPE_V>().WaitFlag(0);
static constexpr SqrtConfig exact{SqrtAlgo::PRECISION_0ULP_FTZ_FALSE};
Sqrt<float, exact>(b, a, VECTOR_REG_WIDTH / B32_BYTE_SIZE);
pipe_barrier(PIPE_V);
FusedAbsSub(b, b, a, 64);
AscendCUtils::SetMask<float>(4);
RepeatReduceSum<float, false>(b, a, 1, MASK_PLACEHOLDER, 0, 1, 1, 8);
AscendCUtils::ResetMask();
Nop();
DataCopy(y, b, 64);
"""


@needs_cpp
def test_older_names_and_intrinsics_in_cpp(tmp_path):
    x = np.arange(64, dtype=np.float32) ** 2
    y = Rig(tmp_path).run(kernel(OLDER_NAMES), x, np.zeros_like(x), target="dav-3510")
    assert y.tolist() == [x[:4].sum(), *abs(np.sqrt(x) - x)[1:]]
