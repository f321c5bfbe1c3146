// Other names and forms of the generated calls.
#ifndef ASCDSL_SYNONYMS_H
#define ASCDSL_SYNONYMS_H

#include "ascdsl/tensors.h"

enum pad_t { PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5, PAD_MODE6, PAD_MODE7, PAD_MODE8 };

namespace AscendC {

inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR = {CO2Layout::COLUMN_MAJOR};

template <CO2Layout layout = CO2Layout::ROW_MAJOR>
using FixpipeParamsC310 = FixpipeParamsArch3510<layout>;

using BinaryDefaultType = void;
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

using LoadData2dParams = LoadData2DParams;
using MultiCopyConfig = NdDmaConfig;
template <uint8_t dim>
using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <class T, uint8_t dim>
using MultiCopyParams = NdDmaParams<T, dim>;

inline void SetAtomicNone() { DisableDmaAtomic(); }
inline void SetMMRowMajor() { SetMMLayoutTransform(true); }
inline void SetMMColumnMajor() { SetMMLayoutTransform(false); }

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

template <class T = void, bool isSetMask = true, class U = void>
void RepeatReduceSum(const ascdsl::Tensor& dst, const ascdsl::Tensor& src, int64_t repeats,
                     int64_t mask, int64_t, int64_t srcBlkStride, int64_t dstRepStride,
                     int64_t srcRepStride)
{
    ReduceRepeat<ReduceType::SUM, U, T, isSetMask>(dst, src, mask, repeats, dstRepStride,
                                                   srcBlkStride, srcRepStride);
}

#define ASCDSL_OLDER_NAME(Name, Newer)                                                \
    template <class... Types>                                                         \
    void Name(const ascdsl::Tensor& dst, const ascdsl::Tensor& src0,                  \
              const ascdsl::Tensor& src1, int64_t count)                              \
    {                                                                                 \
        Newer(dst, src0, src1, count);                                                \
    }

ASCDSL_OLDER_NAME(FusedAbsSub, AbsSub)
ASCDSL_OLDER_NAME(FusedExpSub, ExpSub)
ASCDSL_OLDER_NAME(FusedMulAddRelu, MulAddRelu)
#undef ASCDSL_OLDER_NAME

template <class T = void, bool isSetMask = true, class Mask>
void FusedMulAddRelu(const ascdsl::Tensor& dst, const ascdsl::Tensor& src0, const ascdsl::Tensor& src1,
                     const Mask& mask, int64_t repeats, const BinaryRepeatParams& params)
{
    MulAddRelu<T, isSetMask>(dst, src0, src1, mask, repeats, params);
}

// The model's results are correctly rounded, so they meet every precision that a config asks for.
#define ASCDSL_PRECISIONS(Name, DEFAULT, ...)                                             \
    enum class Name##Algo { INTRINSIC, __VA_ARGS__ };                                     \
    struct Name##Config { Name##Algo algo = Name##Algo::INTRINSIC; };                     \
    inline constexpr Name##Config DEFAULT_##DEFAULT##_CONFIG;                             \
    template <class T, const Name##Config&, class... Rest>                                \
    void Name(const Rest&... rest) { Name<T>(rest...); }                                  \
    template <class T, bool isSetMask, const Name##Config&, class... Rest>                \
    void Name(const Rest&... rest) { Name<T, isSetMask>(rest...); }
#define ASCDSL_ONE_ULP PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE

ASCDSL_PRECISIONS(Exp, EXP, ASCDSL_ONE_ULP)
ASCDSL_PRECISIONS(Ln, LN, ASCDSL_ONE_ULP)
ASCDSL_PRECISIONS(Reciprocal, RECIPROCAL, ASCDSL_ONE_ULP)
ASCDSL_PRECISIONS(Sqrt, SQRT, FAST_INVERSE, PRECISION_0ULP_FTZ_FALSE, ASCDSL_ONE_ULP)
ASCDSL_PRECISIONS(Rsqrt, RSQRT, FAST_INVERSE, PRECISION_0ULP_FTZ_FALSE, ASCDSL_ONE_ULP)
ASCDSL_PRECISIONS(Div, DIV, DIFF_COMPENSATION, PRECISION_0ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
                  ASCDSL_ONE_ULP)
#undef ASCDSL_ONE_ULP
#undef ASCDSL_PRECISIONS

// These chips ignore the enhanced fields, except on paths that the model refuses.
enum class BlockMode {
    BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE
};
enum class DeqScale { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    pad_t padMode = PAD_NONE;
    uint64_t padValue = 0, deqTensorAddr = 0;
};

template <class... Types>
void DataCopy(const ascdsl::Tensor& dst, const ascdsl::Tensor& src, const DataCopyParams& params,
              const DataCopyEnhancedParams& enhanced)
{
    using ascdsl::Space;
    if (src.space == Space::L0C || dst.space == Space::L0C || enhanced.padMode != PAD_NONE) {
        ascdsl::Fail("type", "DataCopy: ascdsl models DataCopyEnhancedParams without L0C and "
                     "without a padMode; use Fixpipe or DataCopyPad");
    }
    DataCopy(dst, src, params);
}

}  // namespace AscendC

#endif
