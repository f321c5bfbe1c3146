// What the parts of the runtime share. It is linked into the user's program.
#ifndef ASCDSL_RUNTIME_H
#define ASCDSL_RUNTIME_H

#include <ucontext.h>

#include <memory>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "ascdsl/generated_protocol.h"
#include "ascdsl/library.h"

namespace ascdsl {

using Key = std::vector<int64_t>;

struct KeyHash {
    size_t operator()(const Key& key) const
    {
        uint64_t hash = 0;
        for (const uint64_t word : key) {
            hash = (hash << 7 | hash >> 57) + word * 0x9E3779B97F4A7C15;
        }
        return hash;
    }
};

// The link to the simulator.

// The start of the file that both processes map.
char* Shared();
void Send(const std::string& jsonLine);
// Hands over to the simulator, and returns its next command.
char Converse();
std::string Quoted(const char* text);
std::string Listed(const std::vector<int64_t>& numbers);

// Describes a form to the simulator, with the present chain of calls, and returns its number.
int32_t NewForm(const std::string& members);

// Keeps a host call's error for aclrtGetLastError, and returns it.
aclError Refuse(const char* message, aclError error = ACL_ERROR_INVALID_PARAM);

// Device memory.

// Returns null if device memory is used up. `ofHost` lets the host use it between launches.
void* Allocate(size_t bytes, int32_t origin, bool ofHost);
// The bytes from a pointer to the end of its allocation.
int64_t BytesLeft(const void* pointer);
// The live allocations, as JSON.
std::string Allocations();
// A pointer as the simulator numbers it, or 0 if it is not in device memory.
int64_t ModelledAddress(int64_t pointer);
// Where a tensor's allocation starts, for the simulator.
int64_t BaseOf(const Tensor& tensor);
bool IsDeviceMemory(const void* pointer);
// A kernel may read memory directly until an instruction writes it. The host never may.
void OpenDeviceMemory(bool readable);
void SealAllocation(int64_t modelledAddress);

// Operators.

// Whether Python has loaded the program, and launches its kernels as the vendor's framework would.
extern bool isLoaded;

// The system's workspace during one launch.
struct Workspace {
    explicit Workspace(bool ofDebugLibrary);
    ~Workspace();

    void* own = nullptr;
    uint8_t* given = nullptr;  // by the kernel
    bool fixed;                // the debug library ignores what the kernel gives
};

// The files that the host could not find since the last launch, as JSON.
std::string MissingFiles();
// Lets each place have a finding of `Note` again.
void ForgetNotes();

// Libraries.

struct Call::Buffers {
    Key constants, values, names, registers, results;
    std::vector<Object*> objects;
};

// Runs the routine whose code starts at this word.
void RunRoutine(int64_t start, Call::Buffers& call);
// Does what the libraries have left for the end of the block.
void EndLibraries();

// Register vectors.

namespace reg {
// Whether this is an address in UB that the running core has taken with GetPhyAddr.
bool IsInAddressedTensor(const void* pointer);
}

// Cores.

// A core's copies of what its scalar unit reads. They hold while `records` is the core's count.
struct Pages {
    struct Page {
        int64_t low, high;
        char bytes[kPageBytes];
    };
    std::unique_ptr<Page[]> slots;
    uint64_t held = 0;
    int64_t records = 0;
};

// Lets them outlive the latest record, apart from those that it may write.
void KeepPages();
void ForgetPages(const Tensor& written);

struct Core {
    Pages pages;
    int64_t records = 0;
    ucontext_t context;
    char* stack;
    Ring* ring;
    CoreState state;
    bool cube;
    Object shared{Object::Unmade()};  // what the libraries keep for the whole block
    Call::Buffers call;
    enum { kRunning, kAwaitsAnswer, kStopped } status;
};

// The core whose turn it is, or null on the host.
extern Core* running;

// Appends the return addresses from this frame outwards.
void AppendCallers(std::vector<int64_t>& addresses, const void* frame);
// The same for all launches of one kernel.
int64_t KernelNumber();
// Appends a record to this core's ring.
void Publish(int64_t form, const int64_t* words, int64_t count, const int64_t* last = nullptr);
[[noreturn]] void StopCore();

// Records a finding in this core's order, or ends the program if it is the host's.
[[noreturn]] void FailWith(const char* kind, const std::string& message);

}  // namespace ascdsl

#endif
