// What `kernel<<<blocks, bytes, stream>>>(arguments)` is rewritten to.
#ifndef ASCDSL_LAUNCH_H
#define ASCDSL_LAUNCH_H

#include <cstddef>
#include <cstdint>

#include "ascdsl/graphs.h"

namespace ascdsl {

// The vendor's launch takes a `void*` for any pointer.
struct AnyPointer {
    void* pointer;
    template <class T>
    operator T*() const { return static_cast<T*>(pointer); }
};

inline AnyPointer Passed(void* pointer) { return {pointer}; }
template <class T>
const T& Passed(const T& argument) { return argument; }

class Launch {
public:
    template <class Unused = int>
    Launch(const char* kernel, int64_t blocks, Unused = {}, void* stream = nullptr)
        : kernel_(kernel), blocks_(blocks), stream_(stream) {}

    // Such a launch may name a function that calls the kernel, and it follows SetKernelMode.
    Launch& OfDebugLibrary() { return ofDebugLibrary_ = true, *this; }

    template <class Kernel, class... Arguments>
    void operator()(Kernel kernel, Arguments... arguments) const { (*this)(0, kernel, Passed(arguments)...); }

    void Run(void (*block)(void*), void* closure) const;

private:
    template <class Kernel, class... Arguments>
    void operator()(int, Kernel kernel, Arguments... arguments) const
    {
        Submit(stream_, kernel_, [=, *this]() mutable {
            auto block = [&] { kernel(arguments...); };
            Run([](void* closure) { (*static_cast<decltype(block)*>(closure))(); }, &block);
            return 0;
        });
    }

    const char* kernel_;
    int64_t blocks_;
    void* stream_;
    bool ofDebugLibrary_ = false;
};

// Where a program is built once for each kind of core, this calls a kernel of the cube's build.
template <auto kKernel>
struct OnCubeCore;
template <class... Parameters, void (*kKernel)(Parameters...)>
struct OnCubeCore<kKernel> {
    static void Run(Parameters... arguments);
};

// No call matches a function that takes this.
struct NoArgument;

// Set before `main` if any kernel can read the system counter, which needs the timing model.
extern bool readsClock;
// The same for the system's part of the workspace, which needs an allocation.
extern bool usesSystemWorkspace;
// What SetKernelMode was last given, or -1.
extern int kernelMode;

}  // namespace ascdsl

#endif
