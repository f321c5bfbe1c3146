// The link to the simulator, and the report of a crash.
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "runtime.h"

namespace ascdsl {
namespace {

int memoryFile, logFile, bell;
char signalStack[1 << 17];

void WriteAll(const char* text, size_t count)
{
    for (ssize_t done = 0; count > 0 && done >= 0; text += done, count -= done) {
        done = write(logFile, text, count);
    }
}

// It allocates nothing, since the heap may be what is broken.
void OnSignal(int number, siginfo_t* info, void*)
{
    void* frames[kMostFrames];
    const int count = backtrace(frames, kMostFrames);
    char text[128];
    const bool device = number == SIGSEGV && IsDeviceMemory(info->si_addr);
    const bool onChip = number == SIGSEGV && running && reg::IsInAddressedTensor(info->si_addr);
    WriteAll(text, snprintf(text, sizeof text,
                            "{\"signal\":%d,\"in_kernel\":%d,\"device\":%d,\"on_chip\":%d,\"frames\":[0",
                            number, running != nullptr, device, onChip));
    for (int at = 0; at < count; ++at) {
        WriteAll(text, snprintf(text, sizeof text, ",%ld", reinterpret_cast<int64_t>(frames[at])));
    }
    WriteAll("]}\n", 3);
    if (!ftrylockfile(stdout)) {
        fflush(stdout);
    }
    _exit(EXIT_FAILURE);
}

// Runs before the user's own static constructors, which may already call the device.
__attribute__((constructor(101))) void Connect()
{
    const char* files = getenv(kFilesVariable);
    if (!files || sscanf(files, "%d %d %d", &memoryFile, &logFile, &bell) != 3) {
        fputs("this program only runs under ascdsl\n", stderr);
        _exit(EXIT_FAILURE);
    }
    for (const int file : {memoryFile, logFile, bell}) {
        fcntl(file, F_SETFD, FD_CLOEXEC);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    void* frame;
    backtrace(&frame, 1);  // the first call loads the unwinder, which allocates
    const stack_t stack{signalStack, 0, sizeof signalStack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGVTALRM}) {
        sigaction(number, &action, nullptr);
    }
}

}  // namespace

char* Shared()
{
    static void* const start = mmap(nullptr, kSharedBytes, PROT_NONE, MAP_SHARED, memoryFile, 0);
    if (start == MAP_FAILED) {
        FailWith("limit", "the address space for device memory cannot be reserved; raise ulimit -v");
    }
    return static_cast<char*>(start);
}

void Send(const std::string& jsonLine)
{
    const std::string line = jsonLine + "\n";
    WriteAll(line.data(), line.size());
}

char Converse()
{
    char command = 0;
    ssize_t done = write(bell, &command, 1);
    while (done == 1 && (done = read(bell, &command, 1)) < 0 && errno == EINTR) {
        done = 1;
    }
    if (done != 1) {
        _exit(EXIT_FAILURE);
    }
    return command;
}

std::string Quoted(const char* text)
{
    if (!text) {
        return "null";
    }
    std::string quoted = "\"";
    for (; *text; ++text) {
        char escape[8];
        const bool plain = static_cast<unsigned char>(*text) >= ' ' && *text != '"' && *text != '\\';
        snprintf(escape, sizeof escape, plain ? "%c" : "\\u%04x", *text);
        quoted += escape;
    }
    return quoted + '"';
}

std::string Listed(const std::vector<int64_t>& numbers)
{
    std::string list = "[";
    for (const int64_t number : numbers) {
        list += (list.size() > 1 ? "," : "") + std::to_string(number);
    }
    return list + "]";
}

}  // namespace ascdsl
