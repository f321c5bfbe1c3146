// A core's place in the launch, and synchronisation that is made of flags.
#ifndef ASCDSL_SYSTEM_H
#define ASCDSL_SYSTEM_H

#include "ascdsl/constants.h"
#include "ascdsl/core.h"
#include "ascdsl/generated_calls.h"
#include "ascdsl/keywords.h"
#include "ascdsl/launch.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace ascdsl {

template <class>
inline const bool announcesClock = (readsClock = true);

// Marks the lowest free id of `count` as taken.
inline int TakeId(uint32_t& taken, int count, const char* what)
{
    const int id = __builtin_ctz(~taken);
    if (id >= count) {
        Fail("limit", "all %d %s are in use; release some first", count, what);
    }
    taken |= 1U << id;
    return id;
}

}  // namespace ascdsl

namespace AscendC {

using ::g_coreType;
using MutexID = uint8_t;

inline int64_t GetSubBlockIdx() { return ascdsl::ThisCore().subBlock; }
inline int64_t GetSubBlockNum() { return ascdsl::ThisCore().subBlocks; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetBlockIdx() { return block_idx * GetSubBlockNum() + GetSubBlockIdx(); }
inline int64_t GetBlockNum() { return block_num; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }

// A template, so that only a program that calls it announces it.
template <class Unused = void>
int64_t GetSystemCycle()
{
    static_cast<void>(ascdsl::announcesClock<Unused>);
    ascdsl::isa::get_system_cycle();
    return ascdsl::Answer();
}

[[noreturn]] inline void Trap() { ascdsl::Fail("range", "the kernel called Trap()"); }

inline MutexID AllocMutexID()
{
    return ascdsl::TakeId(ascdsl::ThisCore().mutexesTaken, 28, "mutexes");
}

inline void ReleaseMutexID(MutexID id) { ascdsl::ThisCore().mutexesTaken &= ~(1U << id); }

// These two only act between the parts of a fused SuperKernel.
template <auto...>
void WaitPreTaskEnd() {}
template <auto...>
void SetNextTaskStart() {}

}  // namespace AscendC

#endif
