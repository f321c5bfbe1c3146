// The scalar unit's arithmetic: rounding up, counting bits, conversions and the limits of types.
#ifndef ASCDSL_ARITHMETIC_H
#define ASCDSL_ARITHMETIC_H

#include <algorithm>
#include <cstring>
#include <limits>

#include "ascdsl/tensors.h"
#include "ascdsl/traits.h"

namespace ascdsl {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;

// The bits of `value` that equal `bit`, as ones.
template <int bit>
constexpr uint64_t Matching(uint64_t value)
{
    static_assert(bit == 0 || bit == 1, "countValue must be 0 or 1");
    return bit ? value : ~value;
}

}  // namespace ascdsl

namespace AscendC {

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

template <int countValue>
int64_t GetBitCount(uint64_t value) { return __builtin_popcountll(ascdsl::Matching<countValue>(value)); }
template <int countValue>
int64_t GetSFFValue(uint64_t value) { return __builtin_ffsll(ascdsl::Matching<countValue>(value)) - 1; }
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }

inline int64_t CountBitsCntSameAsSignBit(int64_t value)
{
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <int countValue>
int64_t ScalarGetCountOfValue(uint64_t value) { return GetBitCount<countValue>(value); }
template <int countValue>
int64_t ScalarGetSFFValue(uint64_t value) { return GetSFFValue<countValue>(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

// Then n / divisor is (n + the high half of n * magic) >> shift.
template <class T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    static_assert(SupportType<T, uint32_t, uint64_t>(), "T must be uint32_t or uint64_t");
    if (static_cast<std::make_signed_t<T>>(divisor) <= 0) {
        ascdsl::Fail("range", "GetUintDivMagicAndShift: the divisor is %llu; it must be positive "
                     "as a signed number", static_cast<unsigned long long>(divisor));
    }
    shift = 64 - CountLeadingZero(divisor - 1);
    const unsigned __int128 excess = (uint64_t{1} << shift) - divisor;
    magic = static_cast<T>((excess << 8 * sizeof(T)) / divisor + 1);
}

// The same bits, as another type.
template <class T, class U = uint64_t>
constexpr U GetScalarBitcodeValue(T value)
{
    if constexpr (sizeof(T) == sizeof(U)) {
        return __builtin_bit_cast(U, value);
    } else {
        U bits{};
        std::memcpy(&bits, &value, std::min(sizeof(T), sizeof(U)));
        return bits;
    }
}

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }

template <class T, class U, RoundMode mode>
U Cast(T value)
{
    using M = RoundMode;
    static_assert(std::is_same_v<T, float> && (std::is_same_v<U, half> ? mode == M::CAST_ODD :
                  std::is_same_v<U, int32_t> && mode >= M::CAST_RINT && mode <= M::CAST_ROUND),
                  "a float becomes a half by CAST_ODD, or an int32_t by RINT, FLOOR, CEIL or ROUND");
    if constexpr (std::is_same_v<U, half>) {
        const half nearest = value;
        uint16_t bits = GetScalarBitcodeValue<half, uint16_t>(nearest);
        if (nearest != value && value == value && bits % 2 == 0) {
            bits += std::fabs(nearest) > std::fabs(value) ? -1 : 1;
        }
        return GetScalarBitcodeValue<uint16_t, half>(bits);
    } else {
        const double whole = mode == M::CAST_RINT    ? std::rint(value)
                             : mode == M::CAST_FLOOR ? std::floor(value)
                             : mode == M::CAST_CEIL  ? std::ceil(value) : std::round(value);
        return value == value ? static_cast<U>(std::clamp<double>(whole, INT32_MIN, INT32_MAX)) : 0;
    }
}

template <class T, class U, RoundMode mode>
U ScalarCast(T value) { return Cast<T, U, mode>(value); }

// Each limit has a form that returns it, and one that fills a tensor with it.
template <class T>
class NumericLimits {
    static constexpr bool kWhole = std::is_integral_v<T>;
    static constexpr int kFractionBits = sizeof(T) == 4 ? 23 : std::is_same_v<T, half> ? 10 : 7;
    static constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1);
    static constexpr uint64_t kLeastNormal = uint64_t{1} << kFractionBits;
    static constexpr uint64_t kInfinity = kSign - kLeastNormal;

    static constexpr T Float(uint64_t bits)
    {
        static_assert(SupportType<T, half, bfloat16_t, float>(), "this limit needs a float type");
        return __builtin_bit_cast(T, static_cast<ascdsl::BitsOf<T>>(bits));
    }

public:
#define ASCDSL_LIMIT(Name, whole, bits)                                                     \
    static constexpr T Name()                                                               \
    {                                                                                       \
        if constexpr (kWhole) {                                                             \
            return whole;                                                                   \
        } else {                                                                            \
            return Float(bits);                                                             \
        }                                                                                   \
    }                                                                                       \
    static void Name(const LocalTensor<T>& dst, uint32_t count) { Duplicate(dst, Name(), count); }
    ASCDSL_LIMIT(Max, std::numeric_limits<T>::max(), kInfinity - 1)
    ASCDSL_LIMIT(Lowest, std::numeric_limits<T>::min(), kSign | (kInfinity - 1))
    ASCDSL_LIMIT(Min, std::numeric_limits<T>::min(), kLeastNormal)
    ASCDSL_LIMIT(Infinity, Float(0), kInfinity)
    ASCDSL_LIMIT(NegativeInfinity, Float(0), kSign | kInfinity)
    ASCDSL_LIMIT(QuietNaN, Float(0), kInfinity | kLeastNormal / 2)
    ASCDSL_LIMIT(SignalingNaN, Float(0), kInfinity | kLeastNormal / 4)
    ASCDSL_LIMIT(DeNormMin, Float(0), 1)
#undef ASCDSL_LIMIT
};

}  // namespace AscendC

#endif
