// Notices the files that the host code looks for in vain. Many programs then launch regardless.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>
#include <mutex>
#include <set>

#include "runtime.h"

namespace ascdsl {
namespace {

std::mutex soughtLock;

std::set<std::string>& Sought()
{
    static auto& paths = *new std::set<std::string>;
    return paths;
}

template <class Result, class... Rest>
Result Watched(const char* function, bool reads, Result failure, const char* path, Rest... rest)
{
    const Result result = reinterpret_cast<Result (*)(const char*, Rest...)>(dlsym(RTLD_NEXT, function))(path, rest...);
    if (reads && result == failure && errno == ENOENT) {
        const std::lock_guard<std::mutex> held(soughtLock);
        Sought().insert(path);
        errno = ENOENT;
    }
    return result;
}

}  // namespace

std::string MissingFiles()
{
    const std::lock_guard<std::mutex> held(soughtLock);
    std::string list;
    for (const std::string& path : std::exchange(Sought(), {})) {
        list += access(path.c_str(), F_OK) ? (list.empty() ? "" : ",") + Quoted(path.c_str()) : "";
    }
    return "[" + list + "]";
}

// These take the place of the C library's functions, also for the C++ library's streams.
void* Fopen(const char* path, const char* mode) asm("fopen");
void* Fopen64(const char* path, const char* mode) asm("fopen64");
int Open(const char* path, int flags, int mode) asm("open");
int Stat(const char* path, void* status) asm("stat");

void* Fopen(const char* path, const char* mode) { return Watched<void*>("fopen", *mode == 'r', nullptr, path, mode); }
void* Fopen64(const char* path, const char* mode) { return Fopen(path, mode); }
int Open(const char* path, int flags, int mode) { return Watched("open", !(flags & O_CREAT), -1, path, flags, mode); }
int Stat(const char* path, void* status) { return Watched("stat", true, -1, path, status); }

}  // namespace ascdsl
