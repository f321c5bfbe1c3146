// What `kernel<<<blocks, bytes, stream>>>(arguments)` is rewritten to.
#ifndef ASCDSL_LAUNCH_H
#define ASCDSL_LAUNCH_H

#include <cstddef>
#include <cstdint>

namespace ascdsl {

class Launch {
public:
    // Launches run at once and in order, so the stream makes no difference.
    template <class... Rest>
    Launch(const char* kernel, int64_t blocks, Rest...) : kernel_(kernel), blocks_(blocks) {}

    template <class Kernel, class... Arguments>
    void operator()(Kernel kernel, Arguments... arguments) const
    {
        auto block = [&] { kernel(arguments...); };
        Run([](void* closure) { (*static_cast<decltype(block)*>(closure))(); }, &block);
    }

private:
    void Run(void (*block)(void*), void* closure) const;

    const char* kernel_;
    int64_t blocks_;
};

// Set before `main` if any kernel can read the system counter, which needs the timing model.
extern bool readsClock;

}  // namespace ascdsl

#endif
