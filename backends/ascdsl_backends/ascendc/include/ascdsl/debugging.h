// Printing and assertions.
#ifndef ASCDSL_DEBUGGING_H
#define ASCDSL_DEBUGGING_H

#include <cassert>
#include <cstdio>

#include "ascdsl/intrinsics.h"

namespace ascdsl {

// C's variadic calls know nothing of 16-bit floats or of `tensor(i)`.
template <class T>
auto Printable(T value) { return value; }
template <int kBits>
double Printable(Float16<kBits> value) { return value; }
template <class T>
auto Printable(ElementAt<T> value) { return Printable(static_cast<T>(value)); }

template <class... Values>
void Assert(const char* condition, bool holds, const char* format = "", Values... values)
{
    if (!holds) {
        char note[512];
        snprintf(note, sizeof note, format, Printable(values)...);
        Fail("range", "the assertion %s fails%s%s", condition, *note ? ": " : "", note);
    }
}

template <class T>
void DumpAt(Space space, const T* address, uint32_t desc, uint32_t count)
{
    isa::dump_tensor(TensorAt(space, address), desc, count, {});
}

}  // namespace ascdsl

namespace AscendC {

// The runtime replaces C's printf, so that a kernel's text keeps its place among its dumps.
template <class... Values>
int printf(const char* format, Values... values)
{
    return ::printf(format, ascdsl::Printable(values)...);
}

template <class... Values>
void PRINTF(const char* format, Values... values) { AscendC::printf(format, values...); }

inline void DumpTensor(const ascdsl::Tensor& tensor, uint32_t desc, uint32_t count)
{
    ascdsl::isa::dump_tensor(tensor, desc, count, {});
}

inline void DumpTensor(const ascdsl::Tensor& tensor, uint32_t desc, uint32_t count, const ShapeInfo& info)
{
    ascdsl::isa::dump_tensor(tensor, desc, count, ascdsl::List(info.shape, info.shapeDim));
}

template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t desc, uint32_t start, uint32_t count)
{
    DumpTensor(tensor[start], desc, count);
}

}  // namespace AscendC

template <class T>
void asc_dump_gm(const T* address, uint32_t desc, uint32_t count)
{
    ascdsl::DumpAt(ascdsl::Space::GM, address, desc, count);
}

template <class T>
void asc_dump_ubuf(const T* address, uint32_t desc, uint32_t count)
{
    ascdsl::DumpAt(ascdsl::Space::UB, address, desc, count);
}

template <class T>
void asc_dump_l1buf(const T* address, uint32_t desc, uint32_t count)
{
    ascdsl::DumpAt(ascdsl::Space::L1, address, desc, count);
}

template <class T>
void asc_dump_cbuf(const T* address, uint32_t desc, uint32_t count)
{
    ascdsl::DumpAt(ascdsl::Space::L0C, address, desc, count);
}

#define ascendc_assert(condition, ...) \
    ::ascdsl::Assert(#condition, static_cast<bool>(condition), ##__VA_ARGS__)

// Older spellings. The second one's other argument is a block that only logs the failure.
#ifndef ASSERT
#define ASSERT(condition) ascendc_assert(condition)
#endif
#define ASCENDC_ASSERT(condition, ...) ascendc_assert(condition)

#endif
