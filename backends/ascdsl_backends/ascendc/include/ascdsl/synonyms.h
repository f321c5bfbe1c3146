// Constants, and other names and forms of the generated calls.
#ifndef ASCDSL_SYNONYMS_H
#define ASCDSL_SYNONYMS_H

#include "ascdsl/tensors.h"

namespace AscendC {

inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

template <CO2Layout layout = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<layout>;

using BinaryDefaultType = void;
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;
inline constexpr NdDmaConfig kDefaultNdDmaConfig;

inline void SetAtomicNone() { DisableDmaAtomic(); }

template <class T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params)
{
    Fill(dst, params);
}

template <class T = void, class U = void, bool isSetMask = true>
void CompareScalar(const ascdsl::Tensor& dst, const ascdsl::Tensor& src, ascdsl::Number scalar,
                   CMPMODE mode, int64_t count)
{
    Compares<T, U, isSetMask>(dst, src, scalar, mode, count);
}

template <class T = void, class U = void, bool isSetMask = true, class Mask>
void CompareScalar(const ascdsl::Tensor& dst, const ascdsl::Tensor& src, ascdsl::Number scalar,
                   CMPMODE mode, const Mask& mask, int64_t repeats, const UnaryRepeatParams& params)
{
    Compares<T, U, isSetMask>(dst, src, scalar, mode, mask, repeats, params);
}

#define ASCDSL_OLDER_REDUCTION(Name, Newer, type, first, second)                                \
    template <class T = void, bool isSetMask = true, class First, class Second, class... Rest>  \
    void Name(const ascdsl::Tensor& dst, const ascdsl::Tensor& src, const First& first,         \
              const Second& second, Rest... rest)                                               \
    {                                                                                           \
        Newer<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeats, rest...);             \
    }

ASCDSL_OLDER_REDUCTION(WholeReduceSum, ReduceRepeat, SUM, mask, repeats)
ASCDSL_OLDER_REDUCTION(WholeReduceMax, ReduceRepeat, MAX, mask, repeats)
ASCDSL_OLDER_REDUCTION(WholeReduceMin, ReduceRepeat, MIN, mask, repeats)
ASCDSL_OLDER_REDUCTION(BlockReduceSum, ReduceDataBlock, SUM, repeats, mask)
ASCDSL_OLDER_REDUCTION(BlockReduceMax, ReduceDataBlock, MAX, repeats, mask)
ASCDSL_OLDER_REDUCTION(BlockReduceMin, ReduceDataBlock, MIN, repeats, mask)
ASCDSL_OLDER_REDUCTION(PairReduceSum, ReducePairElem, SUM, repeats, mask)
#undef ASCDSL_OLDER_REDUCTION

// The scalar unit's conversions.
inline float Cast(bfloat16_t value) { return value; }
inline bfloat16_t Cast(float value) { return value; }

}  // namespace AscendC

#endif
