// Work of the scalar unit: its cache and its result registers.
#ifndef ASCDSL_SCALARS_H
#define ASCDSL_SCALARS_H

#include "ascdsl/tensors.h"

namespace ascdsl {

template <class T>
AscendC::GlobalTensor<T> TensorAt(const T* pointer)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

template <class T>
Tensor ResultRegister(Tensor place)
{
    place.dtype = Element<T>::name;
    return place;
}

}  // namespace ascdsl

namespace AscendC {

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

template <class T, CacheLine lines, DcciDst to = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst)
{
    static_assert(to == DcciDst::CACHELINE_OUT || to == DcciDst::CACHELINE_ALL,
                  "ascdsl models only CACHELINE_OUT and CACHELINE_ALL");
    ascdsl::isa::flush_cache(dst, lines);
}

template <class T>
T ReadGmByPassDCache(T* address)
{
    ascdsl::isa::read_gm_by_pass_dcache(ascdsl::TensorAt(address));
    return ascdsl::Loaded<T>();
}

template <class T>
void WriteGmByPassDCache(T* address, std::common_type_t<T> value)
{
    ascdsl::isa::write_gm_by_pass_dcache(ascdsl::TensorAt(address), value);
}

#define ASCDSL_ATOMIC(Name, mnemonic)                            \
    template <class T>                                           \
    T Name(T* address, std::common_type_t<T> value)              \
    {                                                            \
        ascdsl::isa::mnemonic(ascdsl::TensorAt(address), value); \
        return ascdsl::Loaded<T>();                              \
    }
ASCDSL_ATOMIC(AtomicAdd, atomic_add)
ASCDSL_ATOMIC(AtomicMax, atomic_max)
ASCDSL_ATOMIC(AtomicMin, atomic_min)
ASCDSL_ATOMIC(AtomicExch, atomic_exch)
#undef ASCDSL_ATOMIC

template <class T>
T AtomicCas(T* address, std::common_type_t<T> expected, std::common_type_t<T> value)
{
    ascdsl::isa::atomic_cas(ascdsl::TensorAt(address), value, expected);
    return ascdsl::Loaded<T>();
}

template <class T>
T GetReduceRepeatSumSpr()
{
    ascdsl::isa::get_reduce_repeat_sum_spr(ascdsl::ResultRegister<T>(ascdsl::kReducedSum));
    return ascdsl::Loaded<T>();
}

inline int64_t GetGatherMaskRemainCount()
{
    ascdsl::isa::get_gather_mask_remain_count(ascdsl::kRemainCount);
    return ascdsl::Answer();
}

template <class T>
T GetAccVal() { return GetReduceRepeatSumSpr<T>(); }

// The register's bits, which kernels reinterpret as the float that they summed.
inline int64_t GetReduceRepeatSumSpr() { return __builtin_bit_cast(uint32_t, GetAccVal<float>()); }
inline int64_t GetAccVal() { return GetReduceRepeatSumSpr(); }

}  // namespace AscendC

#endif
