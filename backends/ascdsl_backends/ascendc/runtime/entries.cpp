// The `main` of a program that Python has loaded. It launches the kernels that Python asks for.
#include <cxxabi.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>

#include "acl/acl.h"
#include "ascdsl/entries.h"
#include "ascdsl/operators.h"
#include "runtime.h"

namespace ascdsl {
namespace {

struct Entry {
    const char* name;
    void (*block)(void*);
};

std::vector<void (*)()>& Descriptions()
{
    static std::vector<void (*)()> descriptions;
    return descriptions;
}

std::string told;
std::vector<Entry> entries;

// The request is the entry, the blocks and the tiling key, and then two lists with their lengths:
// the sizes to allocate, and the places of the arguments, which Python fills in once it is asked.
void Serve(const int64_t* request)
{
    const Entry& entry = entries[request[0]];
    const int64_t* sizes = request + 4;
    const int64_t* places = sizes + request[3] + 1;
    std::vector<void*> allocations(request[3]), arguments(places[-1]);
    for (size_t at = 0; at < allocations.size(); ++at) {
        if (aclrtMalloc(&allocations[at], std::max<int64_t>(sizes[at], 1), ACL_MEM_MALLOC_HUGE_FIRST)) {
            FailWith("limit", "the launch has more arrays than device memory can hold");
        }
    }
    std::transform(places, places + arguments.size(), arguments.begin(), [](int64_t place) {
        return Shared() + place;
    });
    g_tilingKey = request[2];
    Launch(entry.name, request[1]).Run(entry.block, arguments.data());
    std::for_each(allocations.begin(), allocations.end(), aclrtFree);
}

}  // namespace

Description::Description(void (*tell)()) { Descriptions().push_back(tell); }
void AddEntry(const char* name, void (*block)(void*)) { entries.push_back({name, block}); }

void Tell(const char* text) { told += text; }
void TellNumber(int64_t number) { told += std::to_string(number); }
void TellName(const char* name) { told += Quoted(name); }

void TellClass(const std::type_info& type)
{
    char* name = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
    TellName(name ? name : type.name());
    free(name);
}

void TellBytes(const void* bytes, size_t count)
{
    told += '"';
    std::for_each_n(static_cast<const uint8_t*>(bytes), count, [](uint8_t byte) {
        told += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
    });
    told += '"';
}

}  // namespace ascdsl

// The linker's option --wrap=main starts the program here, even if it has a `main` of its own.
extern "C" int __wrap_main()
{
    using namespace ascdsl;
    // It must outlive the thread that started it. It ends when Python closes the socket.
    prctl(PR_SET_PDEATHSIG, 0);
    isLoaded = true;
    mprotect(Shared(), kDeviceStart / 2, PROT_READ | PROT_WRITE);
    for (const auto tell : Descriptions()) {
        tell();
    }
    const std::string base = std::to_string(reinterpret_cast<int64_t>(Shared()));
    Send("{\"base\":" + base + ",\"contents\":[null" + told + "]}");
    while (Converse()) {
        Serve(reinterpret_cast<int64_t*>(Shared() + kRequestStart));
    }
    return 0;
}
