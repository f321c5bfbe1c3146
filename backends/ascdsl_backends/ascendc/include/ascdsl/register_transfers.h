// The loads and stores that move their pointer, take an AddrReg, or belong to an unaligned stream.
// registers.h includes this inside AscendC::Reg, once for each spelling.

template <class T = DefaultType, PostLiteral postMode, LoadDist dist = LoadDist::DIST_NORM, class U>
void LoadAlign(U& dst, T*& src, int32_t stride)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    LoadAlign<T, dist>(dst, src);
    src += stride;
}

template <class T = DefaultType, PostLiteral postMode, LoadDist dist, class U>
void LoadAlign(U& dst0, U& dst1, T*& src, int32_t stride)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    LoadAlign<T, dist>(dst0, dst1, src);
    src += stride;
}

template <class T = DefaultType, PostLiteral postMode, StoreDist dist = StoreDist::DIST_NORM, class U>
void StoreAlign(T*& dst, U& src, int32_t stride, MaskReg& mask)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    StoreAlign<T, dist>(dst, src, mask);
    dst += stride;
}

// A mask's pointer moves by bytes.
template <class T, PostLiteral postMode, MaskDist dist = MaskDist::DIST_NORM>
void LoadAlign(MaskReg& dst, T*& src, int32_t bytes)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    LoadAlign<T, dist>(dst, src);
    src = AddrReg{bytes}.Past(src);
}

template <class T, PostLiteral postMode, MaskDist dist = MaskDist::DIST_NORM>
void StoreAlign(T*& dst, MaskReg& src, int32_t bytes)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    StoreAlign<T, dist>(dst, src);
    dst = AddrReg{bytes}.Past(dst);
}

// Without an update, repeatStride offsets this access.
template <class T = DefaultType, DataCopyMode dataMode, PostLiteral postMode, class U>
void LoadAlign(U& dst, T*& src, uint32_t blockStride, uint32_t repeatStride, MaskReg& mask)
{
    constexpr bool updates = postMode == PostLiteral::POST_MODE_UPDATE;
    T* const moved = AddrReg{int64_t{32} * int32_t(repeatStride)}.Past(src);
    LoadAlign<T, dataMode>(dst, updates ? src : moved, blockStride, mask);
    src = updates ? moved : src;
}

template <class T = DefaultType, DataCopyMode dataMode, PostLiteral postMode, class U>
void StoreAlign(T*& dst, U& src, uint32_t blockStride, uint32_t repeatStride, MaskReg& mask)
{
    constexpr bool updates = postMode == PostLiteral::POST_MODE_UPDATE;
    T* const moved = AddrReg{int64_t{32} * int32_t(repeatStride)}.Past(dst);
    StoreAlign<T, dataMode>(updates ? dst : moved, src, blockStride, mask);
    dst = updates ? moved : dst;
}

template <class T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, class U>
void LoadAlign(U& dst, T* src, AddrReg offset) { LoadAlign<T, dist>(dst, offset.Past(src)); }

template <class T = DefaultType, LoadDist dist, class U>
void LoadAlign(U& dst0, U& dst1, T* src, AddrReg offset)
{
    LoadAlign<T, dist>(dst0, dst1, offset.Past(src));
}

template <class T, MaskDist dist = MaskDist::DIST_NORM>
void LoadAlign(MaskReg& dst, T* src, AddrReg offset) { LoadAlign<T, dist>(dst, offset.Past(src)); }

template <class T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, class U>
void StoreAlign(T* dst, U& src, AddrReg offset, MaskReg& mask)
{
    StoreAlign<T, dist>(offset.Past(dst), src, mask);
}

template <class T = DefaultType, StoreDist dist, class U>
void StoreAlign(T* dst, U& src0, U& src1, AddrReg offset, MaskReg& mask)
{
    StoreAlign<T, dist>(offset.Past(dst), src0, src1, mask);
}

template <class T, MaskDist dist = MaskDist::DIST_NORM>
void StoreAlign(T* dst, MaskReg& src, AddrReg offset) { StoreAlign<T, dist>(offset.Past(dst), src); }

template <class T>
void LoadUnAlignPre(UnalignReg& ureg, T* src) { ascdsl::reg::StartLoading(ureg, src); }

template <class T>
void LoadUnAlignPre(UnalignReg& ureg, T* src, AddrReg& offset) { LoadUnAlignPre(ureg, offset.Past(src)); }

template <class T = DefaultType, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE, class U>
void LoadUnAlign(U& dst, UnalignReg& ureg, T*& src, uint32_t stride)
{
    static_assert(postMode == PostLiteral::POST_MODE_UPDATE, "this form always moves its pointer");
    const ascdsl::reg::PricedAs rate(ascdsl::reg::GoOnLoading(ureg, src, stride * sizeof(T)));
    Load(dst, src);
    src += stride;
}

template <class T = DefaultType, class U>
void LoadUnAlign(U& dst, UnalignReg& ureg, T* src) { LoadUnAlign(dst, ureg, src, 256 / sizeof(T)); }

template <class T = DefaultType, class U>
void LoadUnAlign(U& dst, UnalignReg& ureg, T*& src, AddrReg& offset, uint32_t)
{
    LoadUnAlign(dst, ureg, offset.Past(src));
    ureg.next = -1;  // the AddrReg's stride decides which block it keeps
}

template <class T = DefaultType, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE, class U>
void StoreUnAlign(T*& dst, U& src, UnalignReg& ureg, uint32_t count)
{
    ascdsl::reg::ExpectUpdate<postMode>();
    const ascdsl::reg::PricedAs rate(ascdsl::reg::GoOnStoring(ureg, dst, count * sizeof(T)));
    Store(dst, src, count);
    dst += count;
}

template <class T>
void StoreUnAlign(T*& dst, MaskReg& src, UnalignReg& ureg)
{
    static constexpr ascdsl::reg::Form form{
        "reg.store.mask", ascdsl::Element<T>::name, true, false, {{nullptr, 1}}};
    const ascdsl::reg::PricedAs rate(ascdsl::reg::GoOnStoring(ureg, dst, 32 / sizeof(T)));
    ascdsl::reg::Record(form, {&src}, {}, dst);
    dst = AddrReg{32 / sizeof(T)}.Past(dst);
}

template <class T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, class U>
void StoreUnAlign(T*&, U&, UnalignReg&, AddrReg&)
{
    ascdsl::Fail("type", "ascdsl does not model StoreUnAlign with an AddrReg; give it a count");
}

// Stores what the latest Squeeze kept, after all that it kept before.
template <class T = DefaultType, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE, class U>
void StoreUnAlign(T* dst, U& src, UnalignReg& ureg)
{
    using Index = ascdsl::reg::IndexOf<T>;
    ascdsl::reg::Squeezed& ar = ascdsl::reg::RegisterAR();
    ascdsl::reg::ExpectUpdate<postMode>();
    if (ar.call != ascdsl::reg::CallNumber() || ar.elementBytes != sizeof(T)) {
        ascdsl::Fail("type", "this StoreUnAlign must follow a Squeeze with STORE_REG of the same type");
    }
    ascdsl::reg::GoOnStoring(ureg, nullptr, -1);
    const ascdsl::reg::PricedAs nothing("");
    auto& stored = reinterpret_cast<RegTensor<Index>&>(ar.stored);
    MaskReg all = CreateMask<Index>();
    RegTensor<Index> places;
    RegTensor<uint32_t> count;
    Unsqueeze(places, all);
    Add(places, places, stored, all);
    {
        const ascdsl::reg::PricedAs rate("store");
        Scatter(dst, src, places, ar.filled);
    }
    Reduce(count, reinterpret_cast<RegTensor<Index>&>(ar.ones), all);
    Duplicate(places, reinterpret_cast<RegTensor<Index>&>(count), all);
    Add(stored, stored, places, all);
}

template <class T, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE>
void StoreUnAlignPost(T*& dst, UnalignReg& ureg, int32_t stride)
{
    ascdsl::reg::FinishStoring(ureg);
    dst += postMode == PostLiteral::POST_MODE_UPDATE ? stride : 0;
}

template <class T>
void StoreUnAlignPost(T*&, UnalignReg& ureg, AddrReg&) { ascdsl::reg::FinishStoring(ureg); }

template <class T>
void StoreUnAlignPost(T*, UnalignReg& ureg) { ascdsl::reg::FinishStoring(ureg); }
