// What the compiler's check of signed overflow calls. The operation then goes on, and wraps.
#include "ascdsl/calls.h"
#include "runtime.h"

namespace ascdsl {
namespace {

// The records that GCC and clang pass.
struct CheckedType {
    uint16_t kind, traits;
    int Bits() const { return 1 << (traits >> 1); }
};

struct CheckedPlace {
    const char* file;
    uint32_t line, column;
    const CheckedType* type;
};

void NoteOverflow(const CheckedPlace& place, uint64_t left, const char* operation, uint64_t right)
{
    const int bits = place.type->Bits();
    if (running && bits <= 64) {
        const auto value = [&](uint64_t word) { return static_cast<int64_t>(word << (64 - bits)) >> (64 - bits); };
        Note("range", "%ld %s %ld overflows a signed %d-bit integer; %s", value(left), operation, value(right), bits,
             bits < 64 ? "convert an operand to int64_t first" : "check the operands");
    }
}

}  // namespace
}  // namespace ascdsl

#define ASCDSL_ON_OVERFLOW(name, sign)                                                       \
    extern "C" __attribute__((weak)) void __ubsan_handle_##name##_overflow(void* place, void* left, void* right) \
    {                                                                                        \
        ascdsl::NoteOverflow(*static_cast<ascdsl::CheckedPlace*>(place), (uint64_t)left, sign, (uint64_t)right); \
    }

ASCDSL_ON_OVERFLOW(add, "+")
ASCDSL_ON_OVERFLOW(sub, "-")
ASCDSL_ON_OVERFLOW(mul, "*")
ASCDSL_ON_OVERFLOW(divrem, "/")

extern "C" __attribute__((weak)) void __ubsan_handle_negate_overflow(void* place, void* value)
{
    ascdsl::NoteOverflow(*static_cast<ascdsl::CheckedPlace*>(place), 0, "-", (uint64_t)value);
}
