// Register vectors: the calls that no single instruction spells.
#ifndef ASCDSL_REGISTERS_H
#define ASCDSL_REGISTERS_H

#include "ascdsl/generated_registers.h"

template <auto function, class... Arguments>
void asc_vf_call(Arguments&&... arguments)
{
    if ASCEND_IS_AIV {
        __VEC_SCOPE__ { function(arguments...); }
    }
}

namespace ascdsl::reg {

// An unaligned access goes through a register that holds one block of UB.
struct Stream {
    int64_t call = 0;
    intptr_t next = 0;  // where it expects the next access
    bool fresh = false;
    bool unwritten = false;
};

void StartLoading(Stream& stream, const void* at);
// These two return the rate of the access, or null for the rate of one that stands alone.
const char* GoOnLoading(Stream& stream, const void* at, int64_t bytes);
const char* GoOnStoring(Stream& stream, const void* at, int64_t bytes);
void FinishStoring(Stream& stream);

// The register AR counts the bytes that Squeeze has stored. It is modelled in vector registers.
struct Squeezed {
    int64_t call = 0;  // the one that cleared it
    size_t elementBytes = 0;
    AscendC::Reg::RegTensor<uint32_t> stored, ones;
    AscendC::Reg::MaskReg filled;
};

Squeezed& RegisterAR();

template <AscendC::Reg::PostLiteral mode>
void ExpectUpdate()
{
    if (mode != AscendC::Reg::PostLiteral::POST_MODE_UPDATE) {
        Fail("type", "this form of the call exists only with POST_MODE_UPDATE");
    }
}

template <class T>
using IndexOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;

// A pair of registers has as many lanes as one register of half their width.
template <class T, const AscendC::Reg::RegTrait& trait>
constexpr const char* kMaskLanes = kLanesOf<char[sizeof(T) / trait.REG_NUM]>;

}  // namespace ascdsl::reg

namespace AscendC {

template <auto function, class... Arguments>
void VF_CALL(Arguments&&... arguments) { asc_vf_call<function>(arguments...); }

template <SpecialPurposeReg>
int64_t GetSpr()
{
    ascdsl::Fail("type", "ascdsl does not model GetSpr; count the enabled lanes with Reduce, and "
                 "store the sum in UB");
}

namespace Reg {

using AscendC::GetSpr;

struct UnalignReg : ascdsl::reg::Stream {};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

struct AddrReg {
    int64_t bytes;

    template <class T>
    T* Past(T* start) const { return reinterpret_cast<T*>(reinterpret_cast<intptr_t>(start) + bytes); }
};

template <class T, class... Inner>
AddrReg CreateAddrReg(uint16_t index, uint32_t stride, Inner... inner)
{
    static_assert(sizeof...(inner) % 2 == 0 && sizeof...(inner) <= 6, "give one to four loops");
    AddrReg offset{int64_t{index} * stride * int64_t{sizeof(T)}};
    if constexpr (sizeof...(inner) > 0) {
        offset.bytes += CreateAddrReg<T>(inner...).bytes;
    }
    return offset;
}

template <class T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
MaskReg CreateMask()
{
    static constexpr ascdsl::reg::Form form{
        "reg.create_mask", ascdsl::reg::kMaskLanes<T, trait>, false, false, {{nullptr, 1}}, {int64_t(pattern)}};
    MaskReg mask;
    ascdsl::reg::Record(form, {&mask});
    return mask;
}

template <class T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& count)
{
    static constexpr ascdsl::reg::Form form{
        "reg.update_mask", ascdsl::reg::kMaskLanes<T, trait>, false, false, {{nullptr, 1}}};
    constexpr uint32_t lanes = 256 * trait.REG_NUM / sizeof(T);
    const uint32_t enabled = count < lanes ? count : lanes;
    MaskReg mask;
    ascdsl::reg::Record(form, {&mask}, enabled);
    count -= enabled;
    return mask;
}

template <class T = DefaultType, class U>
void Store(T* dst, U& src) { Store(dst, src, 256 * U::REG_NUM / sizeof(T)); }

template <ReduceType type, class T, MaskMergeMode mode, class U>
void ReduceDataBlock(U& dst, U src, MaskReg mask) { ReduceDataBlock<type, T, T, mode>(dst, src, mask); }

#define ASCDSL_OLD_REDUCTION(Old, ...)                                                       \
    template <class T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, class U>   \
    void Old(U& dst, U src, MaskReg mask) { __VA_ARGS__(dst, src, mask); }
ASCDSL_OLD_REDUCTION(ReduceMax, Reduce<ReduceType::MAX, T, T, mode>)
ASCDSL_OLD_REDUCTION(ReduceMin, Reduce<ReduceType::MIN, T, T, mode>)
ASCDSL_OLD_REDUCTION(ReduceSumWithDataBlock, ReduceDataBlock<ReduceType::SUM, T, T, mode>)
ASCDSL_OLD_REDUCTION(ReduceMaxWithDataBlock, ReduceDataBlock<ReduceType::MAX, T, T, mode>)
ASCDSL_OLD_REDUCTION(ReduceMinWithDataBlock, ReduceDataBlock<ReduceType::MIN, T, T, mode>)
ASCDSL_OLD_REDUCTION(PairReduceSum, PairReduceElem<PairReduce::SUM, T, mode>)
#undef ASCDSL_OLD_REDUCTION

template <class T = DefaultType, class U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING,
          class S, class V>
void ReduceSum(S& dst, V src, MaskReg mask) { Reduce<ReduceType::SUM, T, U, mode>(dst, src, mask); }

template <SpecialPurposeReg>
void ClearSpr()
{
    const ascdsl::reg::PricedAs nothing("");
    ascdsl::reg::Squeezed& ar = ascdsl::reg::RegisterAR();
    ar.call = ascdsl::reg::CallNumber(), ar.elementBytes = 0;
    Duplicate(ar.stored, 0);
}

template <class T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, class U>
void Squeeze(U& dst, U& src, MaskReg& mask)
{
    ascdsl::wrapped::Squeeze<T>(dst, src, mask);
    if constexpr (store == GatherMaskMode::STORE_REG) {
        using Index = ascdsl::reg::IndexOf<typename U::ActualT>;
        ascdsl::reg::Squeezed& ar = ascdsl::reg::RegisterAR();
        const bool sameType = !ar.elementBytes || ar.elementBytes == sizeof(Index);
        if (ar.call != ascdsl::reg::CallNumber() || sizeof(typename U::ActualT) == 1 || !sameType) {
            ascdsl::Fail("type", "ascdsl models Squeeze with STORE_REG only after a ClearSpr in the "
                         "same vector function, and for one width of 16 or 32 bits");
        }
        const ascdsl::reg::PricedAs nothing("");
        auto& ones = reinterpret_cast<RegTensor<Index>&>(ar.ones);
        MaskReg all = CreateMask<Index>();
        ar.elementBytes = sizeof(Index);
        Duplicate(ones, 1);
        ascdsl::wrapped::Squeeze(ones, ones, mask);
        Compares<Index, CMPMODE::NE>(ar.filled, ones, 0, all);
    }
}

template <class T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, class U>
void GatherMask(U& dst, U& src, MaskReg& mask) { Squeeze<T, store>(dst, src, mask); }

#include "ascdsl/register_transfers.h"

// The same again, under the older names.
#define LoadAlign DataCopy
#define StoreAlign DataCopy
#define LoadUnAlignPre DataCopyUnAlignPre
#define LoadUnAlign DataCopyUnAlign
#define StoreUnAlign DataCopyUnAlign
#define StoreUnAlignPost DataCopyUnAlignPost
#include "ascdsl/register_transfers.h"
#undef LoadAlign
#undef StoreAlign
#undef LoadUnAlignPre
#undef LoadUnAlign
#undef StoreUnAlign
#undef StoreUnAlignPost

}  // namespace Reg
}  // namespace AscendC

// The few of the compiler's own names that kernels mix with these calls.
using vector_bool = AscendC::Reg::MaskReg;
inline constexpr struct ascdsl_post_update {} POST_UPDATE;
inline vector_bool plt_b8(uint32_t& n, ascdsl_post_update) { return AscendC::Reg::UpdateMask<uint8_t>(n); }
inline vector_bool plt_b16(uint32_t& n, ascdsl_post_update) { return AscendC::Reg::UpdateMask<uint16_t>(n); }
inline vector_bool plt_b32(uint32_t& n, ascdsl_post_update) { return AscendC::Reg::UpdateMask<uint32_t>(n); }

#endif
