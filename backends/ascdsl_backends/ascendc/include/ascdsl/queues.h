// TPipe, TQue and TBuf. A queue is a pair of flags between the pipe that fills its buffers and the
// pipe that empties them.
#ifndef ASCDSL_QUEUES_H
#define ASCDSL_QUEUES_H

#include "ascdsl/tensors.h"

namespace AscendC {
using TEventID = int8_t;
}

namespace ascdsl {

using AscendC::HardEvent;
using AscendC::TPosition;

constexpr int kMostBuffers = 64;

// A flag that has been set and not yet waited for.
struct Signal {
    HardEvent event;
    int id = -1;

    void Set(HardEvent on);
    void Wait();
};

struct Buffer {
    enum State { kFree, kHeld, kQueued };

    Tensor place;
    const void* pool = nullptr;
    State state = kFree;
    Signal signal;
};

// The flags for EnQue and for FreeTensor.
struct Route {
    HardEvent forward, back;
};

constexpr Route RouteOf(TPosition from, TPosition to)
{
    const Space source = SpaceOf(from), destination = SpaceOf(to);
    if (from == TPosition::VECIN && to == TPosition::VECOUT) {
        return {HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2};
    }
    if (source == Space::UB) {
        return {HardEvent::V_MTE3, HardEvent::MTE3_V};
    }
    if (source == Space::L0C) {
        return {HardEvent::M_FIX, HardEvent::FIX_M};
    }
    if (source == Space::L1) {
        return {HardEvent::MTE1_M, HardEvent::M_MTE1};
    }
    return destination == Space::L1 ? Route{HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2}
                                    : Route{HardEvent::MTE2_V, HardEvent::V_MTE2};
}

// Data waits in a queue at the far end of its trip in, and at the near end of its trip out.
constexpr bool IsOutward(TPosition position)
{
    return position == TPosition::VECOUT || position == TPosition::CO1;
}

constexpr TPosition SourceOf(TPosition position)
{
    const Space space = SpaceOf(position);
    const bool fromGm = space == Space::UB || space == Space::L1;
    return IsOutward(position) ? position : fromGm ? TPosition::GM : TPosition::A1;
}

// Buffers of equal size in one space: what a queue and a TBuf share.
class Buffers {
public:
    explicit Buffers(Space space) : space_(space) {}

    Space GetSpace() const { return space_; }
    void InitStartBufHandle(Buffer* first, int count, uint32_t) { first_ = first, count_ = count; }
    void InitBufHandle(const void* pool, int index, Buffer*, int64_t address, int64_t bytes);

protected:
    // Fails unless InitBuffer has been called.
    Buffer& At(int index) const;

    template <class T>
    static AscendC::LocalTensor<T> TensorOf(const Buffer& buffer)
    {
        AscendC::LocalTensor<T> tensor;
        static_cast<Tensor&>(tensor) = buffer.place;
        tensor.dtype = Element<T>::name;
        return tensor;
    }

    Space space_;
    Buffer* first_ = nullptr;
    int count_ = 0;
};

class Queue : public Buffers {
public:
    Queue(Space space, Route route, int depth) : Buffers(space), route_(route), depth_(depth) {}

    template <class T>
    AscendC::LocalTensor<T> AllocTensor() { return TensorOf<T>(Take()); }
    template <class T>
    AscendC::LocalTensor<T> DeQue() { return TensorOf<T>(Pop()); }

    template <class T>
    bool EnQue(const AscendC::LocalTensor<T>& tensor)
    {
        Push(tensor);
        return true;
    }

    template <class T>
    void FreeTensor(const AscendC::LocalTensor<T>& tensor) { Release(tensor); }

    void FreeAllEvent();
    bool HasIdleBuffer() const;
    bool HasTensorInQue() const { return length_ > 0; }
    bool VacantInQue() const { return length_ < depth_; }
    int32_t GetTensorCountInQue() const { return length_; }

private:
    Buffer& Take();
    Buffer& Pop();
    void Push(const Tensor& tensor);
    void Release(const Tensor& tensor);
    Buffer& Held(const Tensor& tensor, const char* call) const;

    Route route_;
    int depth_;
    int next_ = 0;
    int length_ = 0;
    Buffer* queued_[kMostBuffers];
};

// A stretch of one space.
struct Extent {
    Space space = Space::NOWHERE;
    int64_t start = 0;
    int64_t bytes = 0;
};

// What a TPipe and a pool share: handing out memory to buffers and to smaller pools.
class Provider {
public:
    bool InitBuffer(Buffers& queue, int count, int64_t bytes);
    bool InitBuffer(Buffers& buffer, int64_t bytes) { return InitBuffer(buffer, 1, bytes); }

    template <class Pool>
    bool InitBufPool(Pool& pool, int64_t bytes)
    {
        pool.Place(Reserve(Pool::kSpace, bytes));
        return true;
    }

    template <class Pool, class Shared>
    bool InitBufPool(Pool& pool, int64_t bytes, Shared& shared)
    {
        pool.Place(Share(shared.GetExtent(), bytes));
        return true;
    }

protected:
    // The next `bytes`, rounded up to whole blocks.
    virtual Extent Reserve(Space space, int64_t bytes) = 0;

private:
    static Extent Share(Extent shared, int64_t bytes);
};

}  // namespace ascdsl

namespace AscendC {

using TBufHandle = ascdsl::Buffer*;

class TPipe : public ascdsl::Provider {
public:
    TPipe() { Init(); }
    TPipe(const TPipe&) = delete;
    ~TPipe() { Destroy(); }

    void Init();
    void Reset();
    void Destroy();
    void DestroyWithoutPipeAll();

    TEventID AllocEventID(HardEvent event);
    TEventID FetchEventID(HardEvent event);
    void ReleaseEventID(HardEvent event, TEventID id);

    template <HardEvent event>
    TEventID AllocEventID() { return AllocEventID(event); }
    template <HardEvent event>
    TEventID FetchEventID() { return FetchEventID(event); }
    template <HardEvent event>
    void ReleaseEventID(TEventID id) { ReleaseEventID(event, id); }

    ascdsl::Buffer* NewBuffers(int count);

    // Waits for the flags that FreeTensor has left set in one pool's buffers, or in all.
    void Drain(const void* pool = nullptr);

private:
    ascdsl::Extent Reserve(ascdsl::Space space, int64_t bytes) override;

    ascdsl::Buffer buffers_[ascdsl::kMostBuffers];
    int count_ = 0;
    int64_t next_[static_cast<int>(ascdsl::Space::NOWHERE)] = {};
    uint32_t eventsTaken_[64] = {};
};

// Fails if the kernel has no TPipe.
TPipe* GetTPipePtr();

template <TPosition from, TPosition to, int32_t depth, auto mask = 0>
class TQueBind : public ascdsl::Queue {
    static_assert(depth > 0, "ascdsl does not model in-place queues, whose depth is 0");
    static_assert(ascdsl::SpaceOf(to) != ascdsl::Space::FB, "ascdsl has no queue in C2PIPE2GM");

public:
    TQueBind()
        : Queue(ascdsl::SpaceOf(to == TPosition::GM ? from : to), ascdsl::RouteOf(from, to), depth) {}
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<ascdsl::SourceOf(position),
                             ascdsl::IsOutward(position) ? TPosition::GM : position, depth, mask> {};

template <TPosition position = TPosition::LCM>
class TBuf : public ascdsl::Buffers {
public:
    TBuf() : Buffers(ascdsl::SpaceOf(position)) {}

    template <class T>
    LocalTensor<T> Get() const { return TensorOf<T>(At(0)); }
    template <class T>
    LocalTensor<T> Get(int64_t count) const { return GetWithOffset<T>(count, 0); }

    template <class T>
    LocalTensor<T> GetWithOffset(int64_t count, int64_t byteOffset) const
    {
        LocalTensor<T> tensor = Get<T>();
        tensor.base += byteOffset;
        tensor.SetSize(count);
        if (byteOffset + tensor.size > At(0).place.size) {
            ascdsl::Fail("bounds", "the tensor ends at byte %ld of a TBuf of %ld bytes; take fewer "
                         "elements, or give InitBuffer more", byteOffset + tensor.size, At(0).place.size);
        }
        return tensor;
    }
};

}  // namespace AscendC

using AscendC::GetTPipePtr;

#endif
