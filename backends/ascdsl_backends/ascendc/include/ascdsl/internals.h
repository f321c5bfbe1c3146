// Names that the vendor's headers do not document, but that its operators use.
#ifndef ASCDSL_INTERNALS_H
#define ASCDSL_INTERNALS_H

#include "ascdsl/intrinsics.h"

namespace AscendC {

// The cross-core ids of SyncAll.
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;

// Older names for the signals between a cube core and its vector cores.
template <pipe_t pipe>
void NotifyEvent(uint16_t id) { CrossCoreSetFlag<2, pipe>(id); }
template <pipe_t pipe = PIPE_S>
void WaitEvent(uint16_t id) { CrossCoreWaitFlag<2, pipe>(id); }

template <class A, class B>
constexpr bool IsSameTypeV = std::is_same_v<A, B>;
template <class T, class... Others>
constexpr bool IsTypeOneOfV = (IsSameTypeV<T, Others> || ...);

// The empty pack makes a function of the user's with the same name the better match.
template <class A, class B, class... None>
constexpr auto CeilDiv(A value, B divisor, None...) -> std::enable_if_t<!sizeof...(None), A>
{
    return (value + divisor - 1) / divisor;
}

template <class A, class B, class... None>
constexpr auto CeilAlign(A value, B unit, None...) -> std::enable_if_t<!sizeof...(None), A>
{
    return (value + unit - 1) / unit * unit;
}

// What DataCopyPad calls. Kernels use these to copy elements as another type.
template <class T, class... Params>
void DataCopyPadGm2UBImpl(T* dst, const T* src, const Params&... params)
{
    DataCopyPad(ascdsl::TensorAt(ascdsl::Space::UB, dst), ascdsl::TensorAt(ascdsl::Space::GM, src), params...);
}

template <class T, class Params>
void DataCopyPadUB2GMImpl(T* dst, const T* src, const Params& params)
{
    DataCopyPad(ascdsl::TensorAt(ascdsl::Space::GM, dst), ascdsl::TensorAt(ascdsl::Space::UB, src), params);
}

// Lists of addresses that have decayed to pointers, which would otherwise be taken for bit masks.
template <class T>
void TransDataTo5HD(const uint64_t* dst, const uint64_t* src, const TransDataTo5HDParams& params)
{
    TransDataTo5HD<T>(ascdsl::List(dst, 16), ascdsl::List(src, 16), params);
}

template <class T>
void TransDataTo5HDImpl(T* const dst[16], T* const src[16], const TransDataTo5HDParams& params)
{
    ascdsl::Tensor to[16], from[16];
    for (int row = 0; row < 16; ++row) {
        to[row] = ascdsl::TensorAt(ascdsl::Space::UB, dst[row]);
        from[row] = ascdsl::TensorAt(ascdsl::Space::UB, src[row]);
    }
    TransDataTo5HD(to, from, params);
}

inline void PRELOAD(int64_t lines) { ICachePreLoad(lines); }

}  // namespace AscendC

#endif
