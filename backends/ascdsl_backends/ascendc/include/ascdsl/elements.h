// The element types that C++ lacks.
#ifndef ASCDSL_ELEMENTS_H
#define ASCDSL_ELEMENTS_H

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ascdsl {

// A float of 16 bits. Arithmetic widens it to float, and storing rounds, ties to even.
template <int kFractionBits>
class Float16 {
public:
    Float16() = default;
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
    constexpr Float16(T value) : bits_(Narrow(static_cast<double>(value))) {}

    constexpr operator float() const
    {
        const uint32_t exponent = (bits_ & kInfinity) >> kFractionBits;
        const uint32_t fraction = bits_ & ((1 << kFractionBits) - 1);
        const uint32_t widened = (bits_ & kInfinity) == kInfinity ? 255 : exponent + 127 - kBias;
        const float size = exponent
            ? __builtin_bit_cast(float, widened << 23 | fraction << (23 - kFractionBits))
            : static_cast<float>(fraction * PowerOfTwo(1 - kBias - kFractionBits));
        return bits_ & kSign ? -size : size;
    }

    constexpr Float16 operator-() const { return -static_cast<float>(*this); }
    constexpr Float16& operator+=(float other) { return *this = *this + other; }
    constexpr Float16& operator-=(float other) { return *this = *this - other; }
    constexpr Float16& operator*=(float other) { return *this = *this * other; }
    constexpr Float16& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int kSign = 0x8000;
    static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
    static constexpr int kInfinity = 0x7FFF >> kFractionBits << kFractionBits;

    static constexpr double PowerOfTwo(int exponent)
    {
        return __builtin_bit_cast(double, static_cast<uint64_t>(exponent + 1023) << 52);
    }

    static constexpr uint16_t Narrow(double value)
    {
        const uint64_t bits = __builtin_bit_cast(uint64_t, value);
        const uint64_t fraction = bits & ((1ULL << 52) - 1);
        const int sign = bits >> 48 & kSign;
        const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + kBias;
        if (value != value) {
            return sign | kInfinity | fraction >> (52 - kFractionBits) | 1 << (kFractionBits - 1);
        }
        const int dropped = 52 - kFractionBits + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) {
            return sign;
        }
        const uint64_t significand = fraction | 1ULL << 52;
        const uint64_t nudge = (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
        // The leading bit, and any carry out of the fraction, add to the exponent.
        const int64_t size = ((significand + nudge) >> dropped) +
                             (static_cast<int64_t>(exponent < 1 ? 0 : exponent - 1) << kFractionBits);
        return sign | (size < kInfinity ? size : kInfinity);
    }

    uint16_t bits_;
};

// A byte that the scalar unit cannot compute with. `Name` only keeps the types apart.
template <class Name>
struct Opaque {
    uint8_t bits;
};

}  // namespace ascdsl

using half = ascdsl::Float16<10>;
using bfloat16_t = ascdsl::Float16<7>;
using float16_t = half;
using float32_t = float;
using fp8_e4m3fn_t = ascdsl::Opaque<struct ascdsl_e4m3fn>;
using fp8_e5m2_t = ascdsl::Opaque<struct ascdsl_e5m2>;
using fp8_e8m0_t = ascdsl::Opaque<struct ascdsl_e8m0>;
using fp4x2_e2m1_t = ascdsl::Opaque<struct ascdsl_e2m1>;
using fp4x2_e1m2_t = ascdsl::Opaque<struct ascdsl_e1m2>;
using hifloat8_t = ascdsl::Opaque<struct ascdsl_hifloat8>;
using int4b_t = ascdsl::Opaque<struct ascdsl_int4>;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;

// Kernels name these when they choose by type. A tensor of them is refused.
using int4x2_t = ascdsl::Opaque<struct ascdsl_int4x2>;
using int2b_t = ascdsl::Opaque<struct ascdsl_int2>;
using uint1b_t = ascdsl::Opaque<struct ascdsl_uint1>;
using mx_fp8_e4m3_t = ascdsl::Opaque<struct ascdsl_mx_e4m3>;
using mx_fp8_e5m2_t = ascdsl::Opaque<struct ascdsl_mx_e5m2>;
using mx_fp8_e8m0_t = ascdsl::Opaque<struct ascdsl_mx_e8m0>;

namespace AscendC {
template <class T>
struct Complex {
    T real, imag;
};
}  // namespace AscendC

using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;

namespace AscendC {
using ::int2b_t, ::int4x2_t, ::mx_fp8_e4m3_t, ::mx_fp8_e5m2_t, ::mx_fp8_e8m0_t, ::uint1b_t;
using ::fp4x2_e1m2_t, ::fp4x2_e2m1_t, ::fp8_e4m3fn_t, ::fp8_e5m2_t, ::fp8_e8m0_t, ::int4b_t;
using ::hifloat8_t;
}

#endif
