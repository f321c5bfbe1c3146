// What TPipe and its queues need besides the generated declarations.
#ifndef ASCDSL_QUEUES_H
#define ASCDSL_QUEUES_H

#include "ascdsl/generated_library.h"

namespace AscendC {

template <TPosition source, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<source, TPosition::TSCM, depth, mask>;

using TEventID = int8_t;

// All of a pipe's state belongs to the core, so any handle on it will do.
TPipe* GetTPipePtr();

// A pool whose InitBuffer the user writes passes these on, but a queue here needs none.
struct TBufType {};
using TBufHandle = TBufType*;

}  // namespace AscendC

using AscendC::GetTPipePtr;

#define EXTERN_IMPL_BUFPOOL(Class, position, buffers)                                       \
public:                                                                                     \
    operator const ::ascdsl::Object&() const { return ascdslPool_; }                        \
    void Init() { ascdslBuffers_ = 0; }                                                     \
    void Reset() { ascdslPool_.Reset(), Init(); }                                           \
    ::AscendC::TBufHandle GetBufHandle(uint8_t index) { return ascdslHandles_ + index; }    \
    uint32_t GetCurAddr() const { return ascdslPool_.GetCurAddr(); }                        \
    void SetCurAddr(uint32_t address) { ascdslPool_.SetCurAddr(address); }                  \
    uint8_t GetCurBufSize() const { return ascdslBuffers_; }                                \
    void SetCurBufSize(uint8_t count) { ascdslBuffers_ = count; }                           \
                                                                                            \
private:                                                                                    \
    ::AscendC::TBufPool<position, buffers> ascdslPool_;                                     \
    ::AscendC::TBufType ascdslHandles_[buffers];                                            \
    uint8_t ascdslBuffers_ = 0

#endif
