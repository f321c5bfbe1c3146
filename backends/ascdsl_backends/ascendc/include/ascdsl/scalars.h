// Work of the scalar unit: its cache, its result registers, and plain arithmetic.
#ifndef ASCDSL_SCALARS_H
#define ASCDSL_SCALARS_H

#include <tuple>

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

// The pointers that follow a table of shapes in GM. The first word says where they start.
class ListTensorDesc {
public:
    ListTensorDesc() = default;
    explicit ListTensorDesc(void* data, uint32_t = 0, uint32_t = 0) { Init(data); }

    void Init(void* data, uint32_t = 0, uint32_t = 0)
    {
        words_.SetGlobalBuffer(static_cast<uint64_t*>(data));
    }

    template <class T>
    T* GetDataPtr(uint32_t index) const
    {
        return reinterpret_cast<T*>(words_.GetValue(words_.GetValue(0) / sizeof(uint64_t) + index));
    }

private:
    GlobalTensor<uint64_t> words_;
};

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <class A, class B>
using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B>
using Conditional = std::conditional<condition, A, B>;

namespace Std {
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::forward, std::get, std::make_tuple, std::tuple;
using std::is_array, std::is_const, std::is_integral, std::is_pointer, std::is_reference;
using std::is_same, std::is_same_v, std::is_void;
using std::add_const, std::add_const_t, std::add_cv, std::add_cv_t, std::add_pointer;
using std::add_lvalue_reference_t, std::add_rvalue_reference_t, std::add_volatile, std::add_volatile_t;
using std::remove_const, std::remove_const_t, std::remove_cv, std::remove_cv_t, std::remove_pointer;
using std::remove_pointer_t, std::remove_reference, std::remove_reference_t, std::remove_volatile;
using std::remove_volatile_t;

template <class T, class Plain = std::remove_cv_t<T>>
using is_floating_point = std::bool_constant<
    std::is_floating_point_v<T> || std::is_same_v<Plain, half> || std::is_same_v<Plain, bfloat16_t>>;
}  // namespace Std

}  // namespace AscendC

#endif
