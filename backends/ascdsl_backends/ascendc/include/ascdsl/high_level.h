// The constants of the high-level calls, and the calls that take types where the DSL's take values.
#ifndef ASCDSL_HIGH_LEVEL_H
#define ASCDSL_HIGH_LEVEL_H

#include <array>
#include <tuple>

#include "ascdsl/generated_library.h"

namespace AscendC {

constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2;
constexpr uint32_t DROPOUT_MODE_BIT_ALIGN = 3, DROPOUT_MODE_BIT_MISALIGN = 4;
constexpr uint32_t FMOD_ITERATION_NUM_MAX = FmodConfig().iterationNum;
constexpr uint32_t PHILOX_KEY_SIZE = 2, PHILOX_COUNTER_SIZE = 4;
constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};
constexpr LayerNormConfig LNCFG_NORM{};
constexpr NormalizeConfig NLCFG_NORM{};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};
constexpr SortConfig DEFAULT_SORT_CONFIG{};
constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG{};
constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG{};

namespace Pattern::Reduce {
struct AR : std::integral_constant<ReducePattern, ReducePattern::AR> {};
struct RA : std::integral_constant<ReducePattern, ReducePattern::RA> {};
}  // namespace Pattern::Reduce

#define ASCDSL_OVER_PATTERN(Name)                                                       \
    template <class T, class Axes, bool isReuseSource = false, class... Rest,           \
              ReducePattern pattern = Axes::value>                                      \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest) \
    {                                                                                   \
        Name<T, pattern, isReuseSource>(dst, src, rest...);                             \
    }

ASCDSL_OVER_PATTERN(ReduceAll)
ASCDSL_OVER_PATTERN(ReduceAny)
ASCDSL_OVER_PATTERN(ReduceMax)
ASCDSL_OVER_PATTERN(ReduceMean)
ASCDSL_OVER_PATTERN(ReduceMin)
ASCDSL_OVER_PATTERN(ReduceProd)
ASCDSL_OVER_PATTERN(ReduceSum)

using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];

// References to arrays let a caller write the words in braces.
template <uint16_t rounds = 7, class T, class Extent = PhiloxRandomParams>
void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                  const Extent& extent)
{
    PhiloxWords<rounds>(dst, key, counter, extent);
}

template <class... Sizes>
constexpr std::tuple<Sizes...> MakeShape(const Sizes&... sizes) { return {sizes...}; }
template <class... Steps>
constexpr std::tuple<Steps...> MakeStride(const Steps&... steps) { return {steps...}; }

template <class... Indices>
using Coord = std::tuple<Indices...>;
template <class... Indices>
constexpr Coord<Indices...> MakeCoord(const Indices&... indices) { return {indices...}; }

template <class ShapeType, class StrideType>
struct Layout {
    constexpr Layout(const ShapeType& shape = {}, const StrideType& stride = {})
        : shape_(shape), stride_(stride) {}
    constexpr const ShapeType& GetShape() const { return shape_; }
    constexpr const StrideType& GetStride() const { return stride_; }

    // The offset of an element. Only a layout that is not nested has it.
    template <class... Indices>
    constexpr int64_t operator()(const Coord<Indices...>& at) const
    {
        return Offset(at, std::index_sequence_for<Indices...>());
    }

private:
    template <class At, size_t... axes>
    constexpr int64_t Offset(const At& at, std::index_sequence<axes...>) const
    {
        static_assert(sizeof...(axes) == std::tuple_size_v<StrideType>, "give an index for each axis");
        return ((int64_t(std::get<axes>(at)) * std::get<axes>(stride_)) + ...);
    }

    ShapeType shape_;
    StrideType stride_;
};

template <class ShapeType, class StrideType>
constexpr Layout<ShapeType, StrideType> MakeLayout(const ShapeType& shape, const StrideType& stride)
{
    return {shape, stride};
}

template <class Source, class Destination>
struct TransDataParams {
    Source srcLayout;
    Destination dstLayout;
};

template <const TransDataConfig& config, class T, class U, class S, class... Scratch>
void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const TransDataParams<U, S>& params, const Scratch&... scratch)
{
    const auto listed = [](auto... sizes) { return std::array{uint32_t(sizes)...}; };
    const auto from = std::apply(listed, params.srcLayout.GetShape());
    const auto to = std::apply(listed, params.dstLayout.GetShape());
    TransData<config, from.size(), to.size()>(dst, src, from.data(), to.data(), scratch...);
}

template <const TransDataConfig& config, class T, class U, class S>
void TransData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
               const LocalTensor<uint8_t>& scratch, const TransDataParams<U, S>& params)
{
    TransData<config>(dst, src, params, scratch);
}

}  // namespace AscendC

#endif
