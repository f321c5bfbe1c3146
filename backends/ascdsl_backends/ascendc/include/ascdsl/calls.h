// How a call leaves the kernel: as a list of terms.
#ifndef ASCDSL_CALLS_H
#define ASCDSL_CALLS_H

#include <initializer_list>

#include "ascdsl/elements.h"

namespace ascdsl {

// The simulator's name for an element type, and its width. The generated header fills it in.
template <class T>
struct Element {
    static constexpr const char* name = nullptr;
    static constexpr int bits = 0;
};

#include "ascdsl/generated_types.h"

constexpr int64_t kUnsized = -1;

// A tensor of any element type. All three numbers are in bytes.
struct Tensor {
    const char* dtype = nullptr;
    Space space = Space::NOWHERE;
    bool bypassL2 = false;
    int32_t origin = 0;  // the place that made it, which gives it its name
    int64_t base = 0;    // in GM, a host pointer
    int64_t size = kUnsized;
    int64_t offset = 0;
};

// An integer or a float, which remembers the type that it was given in.
struct Number {
    const char* dtype = nullptr;
    bool floating = false;
    int64_t word = 0;  // a float is held as a double's bits

    constexpr Number() = default;
    template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
    constexpr Number(T value) : dtype(Element<T>::name), word(static_cast<int64_t>(value)) {}
    template <class Name>
    constexpr Number(Opaque<Name> value) : dtype(Element<Opaque<Name>>::name), word(value.bits) {}
    template <int kBits>
    constexpr Number(Float16<kBits> value) : Number(Element<Float16<kBits>>::name, value) {}
    constexpr Number(float value) : Number(Element<float>::name, value) {}
    constexpr Number(double value) : Number(Element<double>::name, value) {}

private:
    constexpr Number(const char* name, double value)
        : dtype(name), floating(true), word(__builtin_bit_cast(int64_t, value)) {}
};

class List;

// One argument, template argument or field of a call. It borrows from the caller.
struct Term {
    enum Kind : uint8_t { kNumber, kTensor, kList, kText };
    Kind kind = kNumber;
    bool varies = false;   // a data value or a scalar access's address: it goes with each record
    bool written = false;  // a destination
    Number number;
    const void* pointer = nullptr;

    Term() = default;
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, Number>>>
    Term(T value) : number(value) {}
    Term(const Tensor& tensor) : kind(kTensor), pointer(&tensor) {}
    Term(const List& list) : kind(kList), pointer(&list) {}
    Term(const char* lasting) : kind(kText), pointer(lasting) {}
};

// A C array of numbers or tensors.
class List {
public:
    static constexpr size_t kLongest = 16;

    List() : count_(0) {}

    template <class T, size_t kCount, class = std::enable_if_t<std::is_convertible_v<T, Term>>>
    List(const T (&items)[kCount]) : List(items, kCount < kLongest ? kCount : kLongest) {}

    // An array that has decayed to a pointer can only be a bit mask.
    template <class T, class = std::enable_if_t<
        std::is_same_v<T, uint64_t*> || std::is_same_v<T, const uint64_t*>>>
    List(const T& mask) : List(mask, 2) {}

    template <class T>
    List(const T* items, size_t count) : count_(count)
    {
        for (size_t i = 0; i < count; ++i) {
            items_[i] = items[i];
        }
    }

    const Term* begin() const { return items_; }
    const Term* end() const { return items_ + count_; }

private:
    Term items_[kLongest];
    size_t count_;
};

Term Varying(Term term);
Term Written(Term term);

// Records a call to the generated function with this index.
void Issue(int32_t overload, std::initializer_list<Term> terms);

// Waits until the simulator has carried out this core's latest call, and returns what it read.
int64_t Answer();

// Stops the launch with a finding of this kind at the caller's line. The message is printf's.
[[noreturn]] void Fail(const char* kind, const char* format, ...);

// The same, but the launch goes on. Only the first such finding at a place counts.
void Note(const char* kind, const char* format, ...);

// A number that stands for the present chain of calls.
int32_t Here();

}  // namespace ascdsl

#endif
