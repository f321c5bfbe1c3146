// Pools, which let several sets of queues take turns in the same memory.
#ifndef ASCDSL_POOLS_H
#define ASCDSL_POOLS_H

#include "ascdsl/queues.h"

namespace ascdsl {

class Pool : public Provider {
public:
    void Place(Extent extent) { extent_ = extent, next = extent.start; }
    Extent GetExtent() const { return extent_; }

    int64_t next = 0;

private:
    Extent Reserve(Space space, int64_t bytes) override;

    Extent extent_;
};

}  // namespace ascdsl

namespace AscendC {

template <TPosition position, uint32_t buffers = 4>
class TBufPool : public ascdsl::Pool {
public:
    static constexpr ascdsl::Space kSpace = ascdsl::SpaceOf(position);

    // Its buffers stay, so the kernel can come back to them.
    void Reset()
    {
        GetTPipePtr()->Drain(static_cast<ascdsl::Provider*>(this));
        next = GetExtent().start;
    }
};

}  // namespace AscendC

// The members of a pool whose InitBuffer the user writes.
#define EXTERN_IMPL_BUFPOOL(Class, position, buffers)                                          \
public:                                                                                        \
    static constexpr ::ascdsl::Space kSpace = ::ascdsl::SpaceOf(position);                     \
    void Init() { ascdslUsed_ = 0; }                                                           \
    void Place(::ascdsl::Extent extent)                                                        \
    {                                                                                          \
        ascdslPool_.Place(extent);                                                             \
        ascdslBuffers_ = ::AscendC::GetTPipePtr()->NewBuffers(buffers);                        \
    }                                                                                          \
    void Reset()                                                                               \
    {                                                                                          \
        ::AscendC::GetTPipePtr()->Drain(this);                                                 \
        ascdslPool_.Place(GetExtent());                                                        \
        Init();                                                                                \
    }                                                                                          \
    ::ascdsl::Extent GetExtent() const { return ascdslPool_.GetExtent(); }                     \
    ::AscendC::TBufHandle GetBufHandle(uint8_t index) { return ascdslBuffers_ + index; }       \
    uint32_t GetCurAddr() const { return ascdslPool_.next; }                                   \
    void SetCurAddr(uint32_t address) { ascdslPool_.next = address; }                          \
    uint8_t GetCurBufSize() const { return ascdslUsed_; }                                      \
    void SetCurBufSize(uint8_t count) { ascdslUsed_ = count; }                                 \
                                                                                               \
private:                                                                                       \
    ::ascdsl::Pool ascdslPool_;                                                                \
    ::ascdsl::Buffer* ascdslBuffers_ = nullptr;                                                \
    uint8_t ascdslUsed_ = 0

#endif
