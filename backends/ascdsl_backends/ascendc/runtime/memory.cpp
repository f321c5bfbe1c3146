// Device memory, which lies in the shared file, and the ACL calls that reach it.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "acl/acl.h"
#include "runtime.h"
#include "tikicpulib.h"

namespace ascdsl {
namespace {

// Allocations lie this far apart, so that a stray pointer still belongs to the right one.
constexpr int64_t kGap = kDeviceStart;

struct Allocation {
    int64_t start, bytes;
    int32_t origin;
    int atRest;  // the access between launches
    int access = PROT_NONE;

    void Allow(int wanted)
    {
        if (access != wanted) {
            mprotect(Shared() + start, bytes, access = wanted);
        }
    }
};

std::vector<Allocation>& Live()
{
    static auto* const allocations = new std::vector<Allocation>;
    return *allocations;
}

int64_t OffsetOf(const void* pointer) { return static_cast<const char*>(pointer) - Shared(); }

// The allocation nearest to an offset in the shared file.
Allocation* Near(int64_t offset)
{
    const auto found = std::partition_point(Live().begin(), Live().end(), [&](const Allocation& each) {
        return each.start + each.bytes + kGap / 2 <= offset;
    });
    return found != Live().end() && offset >= found->start - kGap / 2 ? &*found : nullptr;
}

// Lets an ACL call reach `count` bytes, if they are on the device.
class Reach {
public:
    Reach(const char* call, const void* pointer, size_t count) : allocation_(Near(OffsetOf(pointer)))
    {
        if (!IsDeviceMemory(pointer)) {
            return;
        }
        if (!allocation_) {
            Fail("bounds", "%s is given device memory that has been freed", call);
        }
        const int64_t first = OffsetOf(pointer) - allocation_->start;
        if (first < 0 || count > kSharedBytes || first + static_cast<int64_t>(count) > allocation_->bytes) {
            Fail("bounds", "%s reaches bytes %ld to %ld of an allocation of %ld bytes; give "
                 "aclrtMalloc more, or copy less", call, first, first + count, allocation_->bytes);
        }
        allocation_->Allow(PROT_READ | PROT_WRITE);
    }

    ~Reach()
    {
        if (allocation_) {
            allocation_->Allow(allocation_->atRest);
        }
    }

private:
    Allocation* allocation_;
};

aclError lastError = ACL_SUCCESS;
const char* lastMessage = nullptr;

}  // namespace

aclError Refuse(const char* message, aclError error)
{
    lastMessage = message;
    return lastError = error;
}

void* Allocate(size_t bytes, int32_t origin, bool ofHost)
{
    auto next = Live().begin();
    int64_t start = kDeviceStart;
    for (; next != Live().end() && start + bytes + kGap > static_cast<size_t>(next->start); ++next) {
        start = (next->start + next->bytes + 2 * kGap - 1) / kGap * kGap;
    }
    if (bytes > kSharedBytes || start + bytes + kGap > kSharedBytes) {
        return nullptr;
    }
    const int access = ofHost ? PROT_READ | PROT_WRITE : PROT_NONE;
    Live().insert(next, {start, static_cast<int64_t>(bytes), origin, access})->Allow(access);
    return Shared() + start;
}

int64_t BytesLeft(const void* pointer)
{
    const Allocation* found = Near(OffsetOf(pointer));
    return found ? found->start + found->bytes - OffsetOf(pointer) : 0;
}

std::string Allocations()
{
    std::string list;
    for (const Allocation& each : Live()) {
        list += (list.empty() ? "" : ",") + Listed({each.start, each.bytes, each.origin});
    }
    return "[" + list + "]";
}

int64_t ModelledAddress(int64_t pointer)
{
    const int64_t offset = OffsetOf(reinterpret_cast<void*>(pointer));
    const Allocation* found = Near(offset);
    return found ? ((found - Live().data() + 1) << kBufferShift) + offset - found->start : 0;
}

bool IsDeviceMemory(const void* pointer)
{
    return OffsetOf(pointer) >= kDeviceStart / 2 && OffsetOf(pointer) < kSharedBytes;
}

void OpenDeviceMemory(bool readable)
{
    for (Allocation& each : Live()) {
        each.Allow(readable ? PROT_READ : each.atRest);
    }
}

void SealAllocation(int64_t modelledAddress)
{
    const size_t index = ((modelledAddress + kGap) >> kBufferShift) - 1;
    if (index < Live().size()) {
        Live()[index].Allow(PROT_NONE);
    }
}

}  // namespace ascdsl

using namespace ascdsl;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy)
{
    if (!pointer || !size) {
        return Refuse("aclrtMalloc needs a pointer to fill and a size above 0");
    }
    *pointer = Allocate(size, Here(), false);
    return *pointer ? ACL_SUCCESS : Refuse("aclrtMalloc: device memory is used up", ACL_ERROR_BAD_ALLOC);
}

aclError aclrtFree(void* pointer)
{
    Allocation* found = Near(OffsetOf(pointer));
    if (!found || found->start != OffsetOf(pointer)) {
        return Refuse("aclrtFree is given a pointer that aclrtMalloc did not return");
    }
    found->Allow(PROT_READ | PROT_WRITE);
    madvise(pointer, found->bytes, MADV_REMOVE);
    found->Allow(PROT_NONE);
    Live().erase(Live().begin() + (found - Live().data()));
    return ACL_SUCCESS;
}

void* AscendC::GmAlloc(size_t bytes)
{
    void* pointer = Allocate(std::max<size_t>(bytes, 1), Here(), true);
    if (!pointer) {
        Fail("limit", "GmAlloc is asked for %zu bytes, which device memory cannot hold", bytes);
    }
    return pointer;
}

void AscendC::GmFree(void* pointer)
{
    if (pointer && aclrtFree(pointer)) {
        Fail("bounds", "GmFree is given a pointer that GmAlloc did not return, or one that is already free");
    }
}

aclError aclrtMallocHost(void** pointer, size_t size)
{
    if (!pointer || !size) {
        return Refuse("aclrtMallocHost needs a pointer to fill and a size above 0");
    }
    *pointer = calloc(size, 1);
    return *pointer ? ACL_SUCCESS : Refuse("aclrtMallocHost: out of memory", ACL_ERROR_BAD_ALLOC);
}

aclError aclrtFreeHost(void* pointer)
{
    if (IsDeviceMemory(pointer)) {
        return Refuse("aclrtFreeHost is given device memory");
    }
    free(pointer);
    return ACL_SUCCESS;
}

aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count, aclrtMemcpyKind)
{
    if (count && (!to || !from || count > room)) {
        return Refuse("aclrtMemcpy is given a null pointer, or a count above the destination's size");
    }
    if (count) {
        const Reach destination("aclrtMemcpy", to, count), source("aclrtMemcpy", from, count);
        memmove(to, from, count);
    }
    return ACL_SUCCESS;
}

aclError aclrtMemset(void* to, size_t room, int32_t byte, size_t count)
{
    if (!to || count > room) {
        return Refuse("aclrtMemset is given a null pointer, or a count above the destination's size");
    }
    const Reach destination("aclrtMemset", to, count);
    memset(to, byte, count);
    return ACL_SUCCESS;
}

aclError aclrtGetLastError(aclrtLastErrLevel) { return std::exchange(lastError, ACL_SUCCESS); }
const char* aclGetRecentErrMsg() { return std::exchange(lastMessage, nullptr); }
float aclFloat16ToFloat(aclFloat16 bits) { return __builtin_bit_cast(half, bits); }
aclFloat16 aclFloatToFloat16(float value) { return __builtin_bit_cast(aclFloat16, half(value)); }
