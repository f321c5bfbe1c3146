// Runs a launch. Each core is a coroutine that fills its ring of records, and yields when the ring
// is full or it needs an answer. The two processes take turns, so nothing here is concurrent.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <map>

#include "ascdsl/generated_calls.h"
#include "ascdsl/launch.h"
#include "ascdsl/operators.h"
#include "runtime.h"

int64_t block_idx = 0;
int64_t block_num = 0;
int32_t g_coreType = 0;

namespace ascdsl {

Core* running = nullptr;
bool readsClock = false;

namespace {

constexpr size_t kStackBytes = 8 << 20;
constexpr size_t kGuardBytes = 1 << 20;

ucontext_t scheduler;
void (*runBlock)(void*);
void* closure;
int64_t kernelNumber;

Control& Controls() { return *reinterpret_cast<Control*>(Shared()); }

void Yield() { swapcontext(&running->context, &scheduler); }

void RunBlocks()
{
    const CoreState first = running->state;
    for (int64_t block = first.block; block < block_num; block += Controls().groups) {
        running->state = first;
        block_idx = running->state.block = block;
        runBlock(closure);
        EndLibraries();
        isa::end_block();
    }
    StopCore();
}

char* StackOf(size_t index)
{
    static char* stacks[kMostCores];
    if (!stacks[index]) {
        void* area = mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        mprotect(area, kGuardBytes, PROT_NONE);
        stacks[index] = static_cast<char*>(area) + kGuardBytes;
    }
    return stacks[index];
}

// A group's cores are consecutive, the cube core first.
std::vector<Core> StartCores()
{
    const Control& control = Controls();
    const int64_t perGroup = control.cubes + control.vectors;
    std::vector<Core> cores(control.groups * perGroup);
    for (size_t index = 0; index < cores.size(); ++index) {
        Core& core = cores[index];
        const int64_t place = index % perGroup;
        core.cube = place < control.cubes;
        core.state.block = index / perGroup;
        core.state.subBlock = core.cube ? 0 : place - control.cubes;
        core.state.subBlocks = core.cube ? 1 : control.vectors;
        core.ring = reinterpret_cast<Ring*>(Shared() + kRingsStart) + index;
        core.stack = StackOf(index);
        getcontext(&core.context);
        core.context.uc_stack = {core.stack, 0, kStackBytes};
        makecontext(&core.context, RunBlocks, 0);
    }
    return cores;
}

void SetWatchdog(int64_t microseconds)
{
    const itimerval timer{{}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void TakeTurn(std::vector<Core>& cores)
{
    SetWatchdog(Controls().turn_microseconds);
    for (Core& core : cores) {
        Ring& ring = *core.ring;
        const int64_t unread = ring.written - ring.read;
        const int64_t tolerated = core.status == Core::kRunning ? kRingWords / 2 : 0;
        if (core.status != Core::kStopped && unread <= tolerated) {
            std::copy_n(ring.words + ring.read, unread, ring.words);
            ring.read = 0, ring.written = unread;
            running = &core;
            block_idx = core.state.block;
            g_coreType = core.cube ? AscendC::AIC : AscendC::AIV;
            swapcontext(&scheduler, &core.context);
        }
    }
    running = nullptr;
}

struct HostStack {
    const char* low = nullptr;
    size_t bytes = 0;

    HostStack()
    {
        pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_getstack(&attributes, reinterpret_cast<void**>(const_cast<char**>(&low)), &bytes);
        pthread_attr_destroy(&attributes);
    }
};

thread_local const HostStack hostStack;

}  // namespace

void AppendCallers(std::vector<int64_t>& addresses, const void* frame)
{
    const char* low = running ? running->stack : hostStack.low;
    const char* high = low + (running ? kStackBytes : hostStack.bytes) - 2 * sizeof(void*);
    for (int count = 0; count < kMostFrames && frame >= low && frame <= high; ++count) {
        const auto* words = static_cast<const int64_t*>(frame);
        addresses.push_back(words[1]);
        low = static_cast<const char*>(frame) + 1;
        frame = reinterpret_cast<const void*>(words[0]);
    }
}

CoreState& ThisCore()
{
    if (!running) {
        FailWith("type", "the host calls a kernel's function; launch the kernel with <<<blocks>>>");
    }
    return running->state;
}

int64_t KernelNumber() { return kernelNumber; }

void Publish(int64_t form, const int64_t* words, int64_t count, const int64_t* last)
{
    Ring& ring = *running->ring;
    const int64_t length = 2 + count + (last != nullptr);
    while (ring.written + length > kRingWords) {
        Yield();
    }
    int64_t* record = ring.words + ring.written;
    record[0] = length, record[1] = form;
    std::copy_n(words, count, record + 2);
    std::copy_n(last, last != nullptr, record + 2 + count);
    ring.written += length;
    running->records += 1;
}

int64_t Answer()
{
    running->status = Core::kAwaitsAnswer;
    while (running->ring->read < running->ring->written) {
        Yield();
    }
    running->status = Core::kRunning;
    return running->ring->answer;
}

void StopCore()
{
    running->status = Core::kStopped;
    Yield();
    __builtin_unreachable();
}

void Launch::Run(void (*block)(void*), void* arguments) const
{
    if (running) {
        FailWith("type", "a kernel cannot launch another");
    }
    runBlock = block, closure = arguments, block_num = blocks_;
    const int mode = ofDebugLibrary_ ? kernelMode : -1;
    static auto& kernels = *new std::map<std::string, int64_t>;
    kernelNumber = kernels.try_emplace(kernel_, kernels.size()).first->second;
    mprotect(Shared(), kDeviceStart / 2, PROT_READ | PROT_WRITE);
    const Workspace workspace(ofDebugLibrary_);
    std::cout.flush();
    fflush(nullptr);
    Send("{\"launch\":" + Quoted(kernel_) + ",\"blocks\":" + std::to_string(blocks_) +
         ",\"reads_clock\":" + std::to_string(readsClock) + ",\"allocations\":" + Allocations() +
         ",\"of_debug_library\":" + std::to_string(ofDebugLibrary_) + ",\"mode\":" + std::to_string(mode) +
         ",\"key\":" + std::to_string(g_tilingKey) + ",\"missing\":" + MissingFiles() +
         ",\"place\":" + std::to_string(Here()) + "}");
    std::vector<Core> cores;
    for (char command; (command = Converse()) != kFinish;) {
        if (command == kStart) {
            cores = StartCores();
            OpenDeviceMemory(true);
            ForgetNotes();
        }
        TakeTurn(cores);
    }
    SetWatchdog(0);
    OpenDeviceMemory(false);
}

}  // namespace ascdsl
