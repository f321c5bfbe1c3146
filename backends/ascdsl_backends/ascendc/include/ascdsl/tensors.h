// Typed views of memory, and the allocator that places them.
#ifndef ASCDSL_TENSORS_H
#define ASCDSL_TENSORS_H

#include "ascdsl/shapes.h"
#include "ascdsl/system.h"

namespace AscendC {

enum class TPosition {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, TSCM = 13, C2PIPE2GM,
    MAX = 16
};
using QuePosition = TPosition;
enum class Hardware { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF };
enum class CacheMode {
    CACHE_MODE_NORMAL, CACHE_MODE_DISABLE, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4
};
enum class CacheRwMode { READ = 1, WRITE, RW };

// A place in an on-chip buffer, in bytes. A length of 0 means that it has none.
struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    void* bufferHandle = nullptr;
    uint8_t logicPos = 0;
};

}  // namespace AscendC

namespace ascdsl {

constexpr Space SpaceOf(AscendC::TPosition position)
{
    using P = AscendC::TPosition;
    switch (position) {
        case P::A1: case P::B1: case P::C1: case P::TSCM: return Space::L1;
        case P::A2: return Space::L0A;
        case P::B2: return Space::L0B;
        case P::C2: return Space::BT;
        case P::CO1: return Space::L0C;
        case P::C2PIPE2GM: return Space::FB;
        case P::VECIN: case P::VECOUT: case P::VECCALC: return Space::UB;
        default: return Space::GM;
    }
}

constexpr AscendC::TPosition PositionIn(AscendC::Hardware buffer)
{
    using P = AscendC::TPosition;
    constexpr P positions[] = {P::GM, P::VECCALC, P::A1, P::A2, P::B2, P::CO1, P::C2, P::C2PIPE2GM};
    return positions[static_cast<int>(buffer)];
}

// Lets a register call find the tensor that its pointer came from.
void NoteAddressOf(const Tensor& tensor);

// A core's copies of memory, which save a scalar read its round trip. See runtime/pages.cpp.
bool Recall(const Tensor& element, void* value, size_t bytes);
void Remember(const Tensor& element, const void* value, size_t bytes);
int64_t AnswerWithPage(const Tensor& element);

// What the latest scalar access read.
template <class T>
T Loaded(int64_t word = Answer())
{
    if constexpr (std::is_integral_v<T>) {
        return static_cast<T>(word);
    } else if constexpr (std::is_convertible_v<double, T>) {
        return static_cast<T>(__builtin_bit_cast(double, word));
    } else {
        return T{static_cast<uint8_t>(word)};
    }
}

// `tensor(i)`, which can be read or assigned.
template <class T>
class ElementAt {
public:
    explicit ElementAt(const Tensor& place) : place_(place) {}

    operator T() const
    {
        isa::get_value(place_);
        std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> copy;
        return Recall(place_, &copy, sizeof copy) ? T(copy) : Loaded<T>(AnswerWithPage(place_));
    }

    T operator=(T value) const
    {
        isa::set_value(place_, value);
        Remember(place_, &value, sizeof value);
        return value;
    }

    T operator=(const ElementAt& other) const { return *this = static_cast<T>(other); }
    T operator+=(T value) const { return *this = static_cast<T>(*this) + value; }

private:
    Tensor place_;
};

// What local and global tensors share. `Self` is the template that derives from it.
template <template <class> class Self, class T>
class View : public Tensor {
    static_assert(Element<T>::bits > 0, "ascdsl does not model tensors of this element type");

public:
    using PrimType = T;

    View() { dtype = Element<T>::name; }

    Self<T> operator[](int64_t index) const
    {
        Self<T> moved = static_cast<const Self<T>&>(*this);
        moved.offset += BytesOf(index);
        return moved;
    }

    template <class Other>
    Self<Other> ReinterpretCast() const
    {
        Self<Other> other;
        static_cast<Tensor&>(other) = *this;
        other.dtype = Element<Other>::name;
        return other;
    }

    ElementAt<T> operator()(int64_t index) const { return ElementAt<T>((*this)[index]); }
    T GetValue(int64_t index) const { return (*this)(index); }

    template <class Value>
    void SetValue(int64_t index, Value value) const { (*this)(index) = static_cast<T>(value); }

    uint32_t GetSize() const { return GetLength() * int64_t{8} / Element<T>::bits; }

    uint32_t GetLength() const
    {
        if (size == kUnsized) {
            Note("uninitialized", "the kernel asks for the size of a tensor that was given none, "
                 "which on the chip may be anything; give SetGlobalBuffer the number of elements");
        }
        return size == kUnsized ? 0 : size - offset;
    }

    void SetShapeInfo(const AscendC::ShapeInfo& shape) { shape_ = shape; }
    AscendC::ShapeInfo GetShapeInfo() const { return shape_; }

protected:
    static constexpr int64_t BytesOf(int64_t count) { return count * Element<T>::bits / 8; }

private:
    AscendC::ShapeInfo shape_;
};

}  // namespace ascdsl

namespace AscendC {

template <class T>
class LocalTensor : public ascdsl::View<LocalTensor, T> {
public:
    LocalTensor() = default;

    LocalTensor(TPosition position, int64_t address, int64_t count)
    {
        this->space = ascdsl::SpaceOf(position);
        if (this->space == ascdsl::Space::GM) {
            ascdsl::Fail("type", "a LocalTensor cannot lie in GM; use a GlobalTensor");
        }
        this->base = address;
        this->size = (count * ascdsl::Element<T>::bits + 7) / 8;
        this->origin = ascdsl::Here();
        ascdsl::isa::declare(*this);
    }

    template <class Expression, class = typename Expression::IsExpression>
    void operator=(const Expression& expression) { expression.storeIn(*this); }

    void SetAddr(const TBuffAddr& address)
    {
        *this = LocalTensor(static_cast<TPosition>(address.logicPos), address.bufferAddr, 0);
        this->size = address.dataLen ? address.dataLen : ascdsl::kUnsized;
    }

    template <class Other>
    void SetAddrWithOffset(const LocalTensor<Other>& src, uint32_t offset)
    {
        *this = src[offset].template ReinterpretCast<T>();
    }

    uint64_t GetPhyAddr(int64_t index = 0) const
    {
        ascdsl::NoteAddressOf(*this);
        return this->base + this->offset + this->BytesOf(index);
    }

    void SetBufferLen(int64_t bytes) { this->size = this->offset + bytes; }
    void SetSize(int64_t count) { SetBufferLen(this->BytesOf(count)); }
};

template <class T>
class GlobalTensor : public ascdsl::View<GlobalTensor, T> {
public:
    void SetGlobalBuffer(const T* pointer)
    {
        this->space = ascdsl::Space::GM;
        this->base = reinterpret_cast<int64_t>(pointer);
        this->size = ascdsl::kUnsized;
        this->offset = 0;
        this->origin = ascdsl::Here();
    }

    void SetGlobalBuffer(const T* pointer, int64_t count)
    {
        SetGlobalBuffer(pointer);
        this->size = (count * ascdsl::Element<T>::bits + 7) / 8;
    }

    T* GetPhyAddr(int64_t index = 0) const
    {
        return reinterpret_cast<T*>(this->base + this->offset + this->BytesOf(index));
    }

    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode mode) { this->bypassL2 = mode == CacheMode::CACHE_MODE_DISABLE; }
};

// Hands out one buffer from address 0 up. As on the chip, it never rounds an address up.
template <Hardware buffer = Hardware::UB>
class LocalMemAllocator {
public:
    template <TPosition position, class T>
    LocalTensor<T> Alloc(int64_t count)
    {
        static_assert(ascdsl::SpaceOf(position) == ascdsl::SpaceOf(ascdsl::PositionIn(buffer)),
                      "this position is not in the allocator's buffer");
        LocalTensor<T> tensor(position, next_, count);
        next_ += tensor.size;
        return tensor;
    }

    template <class T>
    LocalTensor<T> Alloc(int64_t count) { return Alloc<ascdsl::PositionIn(buffer), T>(count); }
    template <TPosition position, class T, uint32_t count>
    LocalTensor<T> Alloc() { return Alloc<position, T>(count); }
    template <class T, uint32_t count>
    LocalTensor<T> Alloc() { return Alloc<T>(count); }

    uint32_t GetCurAddr() const { return next_; }

private:
    int64_t next_ = 0;
};

}  // namespace AscendC

#endif
