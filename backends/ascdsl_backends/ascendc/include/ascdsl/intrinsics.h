// The compiler's own flags and barriers, the vendor's helpers over them, and hints.
#ifndef ASCDSL_INTRINSICS_H
#define ASCDSL_INTRINSICS_H

#include "ascdsl/scalars.h"

inline void pipe_barrier(pipe_t pipe) { ascdsl::isa::pipe_barrier(pipe); }

inline void set_flag(pipe_t from, pipe_t to, int64_t id)
{
    ascdsl::isa::set_flag(ascdsl::EventBetween(from, to), id);
}

inline void wait_flag(pipe_t from, pipe_t to, int64_t id)
{
    ascdsl::isa::wait_flag(ascdsl::EventBetween(from, to), id);
}

inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_atomic_none() { AscendC::DisableDmaAtomic(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }

inline int64_t get_vms4_sr()
{
    ascdsl::isa::get_mrg_sort_result(ascdsl::kMergedCounts);
    return ascdsl::Answer();
}

namespace ascdsl {

template <class T>
Tensor TensorAt(Space space, const T* address)
{
    return {Element<T>::name, space, false, Here(), reinterpret_cast<int64_t>(address)};
}

}  // namespace ascdsl

namespace AscendC {

template <class Count>
void GetMrgSortResult(Count& first, Count& second, Count& third, Count& fourth)
{
    const uint64_t counts = get_vms4_sr();
    first = uint16_t(counts), second = uint16_t(counts >> 16);
    third = uint16_t(counts >> 32), fourth = uint16_t(counts >> 48);
}

template <class T, bool suspends = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& lists, const uint16_t lengths[4],
             uint32_t taken[4], int64_t validBit, int64_t repeats)
{
    const uint16_t each[] = {lengths[0], lengths[1], lengths[2], lengths[3]};
    MrgSort(dst, lists, MrgSort4Info(each, suspends, validBit, repeats));
    if constexpr (suspends) {
        GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    }
}

template <pipe_t from, pipe_t to>
struct TQueSync {
    void SetFlag(int64_t id) { ::set_flag(from, to, id); }
    void WaitFlag(int64_t id) { ::wait_flag(from, to, id); }
};

struct AscendCUtils {
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return DEFAULT_C0_SIZE / elementBytes; }
    static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }
    static int64_t GetRsvdCnt() { return GetGatherMaskRemainCount(); }
    static void SetOverflow(uint64_t toInfinity) { SetCtrlSpr<48, 48>(toInfinity == 1); }
    static void ResetMask() { AscendC::ResetMask(); }

    template <class T = void>
    static void SetMaskCount() { AscendC::SetMaskCount(); }
    template <class T = void>
    static void SetMaskNorm() { AscendC::SetMaskNorm(); }

    template <class T, bool isSetMask = true, class... Mask>
    static void SetMask(Mask... mask)
    {
        if (isSetMask && ASCEND_IS_AIV) {
            SetVectorMask<T>(mask...);
        }
    }
};

template <int count = 1>
void Nop()
{
    if (count > 0) {
        PipeBarrier<PIPE_ALL>();
    }
}

enum class EngineType { AIC = 1, AIV };

template <EngineType engine, auto function, class... Arguments>
void Async(Arguments... arguments)
{
    if (engine == EngineType::AIC ? ASCEND_IS_AIC : ASCEND_IS_AIV) {
        function(arguments...);
    }
}

// Hints that change no result. The clock does not see them.
template <class Offset>
void DataCachePreload(const GlobalTensor<uint64_t>&, Offset) {}
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
template <class T>
void OOMCheckAddrRange(T*, uint64_t) {}

}  // namespace AscendC

#endif
