// What the parts of the runtime share. It is linked into the user's program.
#ifndef ASCDSL_RUNTIME_H
#define ASCDSL_RUNTIME_H

#include <ucontext.h>

#include <string>
#include <vector>

#include "ascdsl/calls.h"
#include "ascdsl/core.h"
#include "ascdsl/generated_protocol.h"

namespace ascdsl {

// The link to the simulator.

// The start of the file that both processes map.
char* Shared();
void Send(const std::string& jsonLine);
// Hands over to the simulator, and returns its next command.
char Converse();
std::string Quoted(const char* text);
std::string Listed(const std::vector<int64_t>& numbers);

// Device memory.

// The live allocations, as JSON.
std::string Allocations();
// A pointer as the simulator numbers it, or 0 if it is not in device memory.
int64_t ModelledAddress(int64_t pointer);
bool IsDeviceMemory(const void* pointer);
// A kernel may read memory directly until an instruction writes it. The host never may.
void OpenDeviceMemory(bool readable);
void SealAllocation(int64_t modelledAddress);

// Cores.

struct Core {
    ucontext_t context;
    char* stack;
    Ring* ring;
    CoreState state;
    bool cube;
    enum { kRunning, kAwaitsAnswer, kStopped } status;
};

// The core whose turn it is, or null on the host.
extern Core* running;

// Appends the return addresses from this frame outwards.
void AppendCallers(std::vector<int64_t>& addresses, const void* frame);
void Publish(const Record& record);
[[noreturn]] void StopCore();

// Records a finding in this core's order, or ends the program if it is the host's.
[[noreturn]] void FailWith(const char* kind, const std::string& message);

}  // namespace ascdsl

#endif
