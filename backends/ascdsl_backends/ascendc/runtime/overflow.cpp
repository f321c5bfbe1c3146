// What the compiler's checks of integer arithmetic and of array indices call. The operation then goes on.
#include "ascdsl/calls.h"
#include "runtime.h"

namespace ascdsl {
namespace {

// The records that GCC and clang pass.
struct CheckedType {
    uint16_t kind, traits;
    char name[1];
    int Bits() const { return 1 << (traits >> 1); }
    int64_t Value(uint64_t word) const
    {
        const int unused = traits & 1 ? 64 - Bits() : 0;
        return static_cast<int64_t>(word << unused) >> unused;
    }
};

struct CheckedPlace {
    const char* file;
    uint32_t line, column;
    const CheckedType* type;
};

// An array and its index, or a number and the count of its shift.
struct CheckedPair {
    CheckedPlace first;
    const CheckedType* second;
};

void NoteOverflow(const CheckedPlace& place, uint64_t left, const char* operation, uint64_t right)
{
    const int bits = place.type->Bits();
    if (running && *operation == '/' && right == 0) {
        Fail("range", "the kernel divides an integer by zero; check the divisor, and the tiling data that it comes from");
    }
    if (running && bits <= 64) {
        Note("range", "%ld %s %ld overflows a signed %d-bit integer; %s", place.type->Value(left), operation,
             place.type->Value(right), bits, bits < 64 ? "convert an operand to int64_t first" : "check the operands");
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

extern "C" __attribute__((weak)) void __ubsan_handle_out_of_bounds(void* place, void* index)
{
    const auto& [array, type] = *static_cast<ascdsl::CheckedPair*>(place);
    if (ascdsl::running && type->Bits() <= 64) {
        ascdsl::Note("bounds", "the index %ld is outside an array of the type %s; check the index, or enlarge the array",
                     type->Value((uint64_t)index), array.type->name);
    }
}

extern "C" __attribute__((weak)) void __ubsan_handle_shift_out_of_bounds(void* place, void*, void* count)
{
    const auto& [number, type] = *static_cast<ascdsl::CheckedPair*>(place);
    const int bits = number.type->Bits();
    if (ascdsl::running && type->Bits() <= 64) {
        ascdsl::Note("range", "a %d-bit integer is shifted by %ld, which has no defined result; shift by 0 to %d%s", bits,
                     type->Value((uint64_t)count), bits - 1, bits < 64 ? ", or convert it to uint64_t first" : "");
    }
}
