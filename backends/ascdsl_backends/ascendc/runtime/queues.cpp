// The bookkeeping behind TPipe, its pools and its queues.
#include "ascdsl/pools.h"

namespace ascdsl {
namespace {

int64_t WholeBlocks(int64_t bytes)
{
    return (bytes + AscendC::ONE_BLK_SIZE - 1) / AscendC::ONE_BLK_SIZE * AscendC::ONE_BLK_SIZE;
}

}  // namespace

void Signal::Set(HardEvent on)
{
    event = on;
    id = GetTPipePtr()->AllocEventID(event);
    isa::set_flag(event, id);
}

void Signal::Wait()
{
    if (id >= 0) {
        isa::wait_flag(event, id);
        GetTPipePtr()->ReleaseEventID(event, id);
        id = -1;
    }
}

void Buffers::InitBufHandle(const void* pool, int index, Buffer*, int64_t address, int64_t bytes)
{
    Buffer& buffer = At(index);
    buffer = {{Element<uint8_t>::name, space_, false, Here(), address, bytes}, pool};
    isa::declare(buffer.place);
}

Buffer& Buffers::At(int index) const
{
    if (index >= count_) {
        Fail("uninitialized", "this queue or TBuf has no memory yet; pass it to InitBuffer first");
    }
    return first_[index];
}

Buffer& Queue::Take()
{
    At(0);
    for (int tries = 0; tries < count_; ++tries) {
        Buffer& buffer = At(next_ % count_);
        next_ = (next_ + 1) % count_;
        if (buffer.state == Buffer::kFree) {
            buffer.signal.Wait();
            buffer.state = Buffer::kHeld;
            return buffer;
        }
    }
    Fail("deadlock", "AllocTensor would wait for ever, since all %d buffers of the queue are in "
         "use; call FreeTensor first, or give InitBuffer more buffers", count_);
}

Buffer& Queue::Held(const Tensor& tensor, const char* call) const
{
    for (int index = 0; index < count_; ++index) {
        Buffer& buffer = At(index);
        if (buffer.state == Buffer::kHeld && buffer.place.base == tensor.base && space_ == tensor.space) {
            return buffer;
        }
    }
    Fail("flag", "%s is given a tensor that the kernel does not hold from this queue; pass one from "
         "its AllocTensor or DeQue", call);
}

void Queue::Push(const Tensor& tensor)
{
    Buffer& buffer = Held(tensor, "EnQue");
    if (length_ == depth_) {
        Fail("flag", "EnQue overfills a queue of depth %d; call DeQue first, or raise the depth", depth_);
    }
    buffer.signal.Set(route_.forward);
    buffer.state = Buffer::kQueued;
    queued_[length_++] = &buffer;
}

Buffer& Queue::Pop()
{
    if (!length_) {
        Fail("deadlock", "DeQue would wait for ever, since the queue is empty; call EnQue first");
    }
    Buffer& buffer = *queued_[0];
    --length_;
    for (int index = 0; index < length_; ++index) {
        queued_[index] = queued_[index + 1];
    }
    buffer.signal.Wait();
    buffer.state = Buffer::kHeld;
    return buffer;
}

void Queue::Release(const Tensor& tensor)
{
    Buffer& buffer = Held(tensor, "FreeTensor");
    buffer.signal.Set(route_.back);
    buffer.state = Buffer::kFree;
}

void Queue::FreeAllEvent()
{
    for (int index = 0; index < count_; ++index) {
        if (At(index).state == Buffer::kFree) {
            At(index).signal.Wait();
        }
    }
}

bool Queue::HasIdleBuffer() const
{
    bool any = false;
    for (int index = 0; index < count_; ++index) {
        any |= At(index).state == Buffer::kFree;
    }
    return any;
}

bool Provider::InitBuffer(Buffers& queue, int count, int64_t bytes)
{
    if (count < 1 || bytes < 1) {
        Fail("range", "InitBuffer is asked for %d buffers of %ld bytes; both must be positive", count, bytes);
    }
    Buffer* first = GetTPipePtr()->NewBuffers(count);
    queue.InitStartBufHandle(first, count, bytes);
    for (int index = 0; index < count; ++index) {
        const Extent extent = Reserve(queue.GetSpace(), bytes);
        queue.InitBufHandle(this, index, first, extent.start, extent.bytes);
    }
    return true;
}

Extent Provider::Share(Extent shared, int64_t bytes)
{
    if (WholeBlocks(bytes) > shared.bytes) {
        Fail("bounds", "a pool of %ld bytes cannot share one of %ld; make it smaller", bytes, shared.bytes);
    }
    return {shared.space, shared.start, WholeBlocks(bytes)};
}

Extent Pool::Reserve(Space space, int64_t bytes)
{
    const int64_t left = space == extent_.space ? extent_.start + extent_.bytes - next : 0;
    const Extent extent{space, next, WholeBlocks(bytes)};
    if (extent.bytes > left) {
        Fail("bounds", "the pool has %ld bytes left in this buffer, not %ld; give InitBufPool more",
             left, bytes);
    }
    next += extent.bytes;
    return extent;
}

}  // namespace ascdsl

namespace AscendC {

TPipe* GetTPipePtr()
{
    if (!ascdsl::ThisCore().pipe) {
        ascdsl::Fail("uninitialized", "the kernel has no TPipe; declare one before its queues");
    }
    return ascdsl::ThisCore().pipe;
}

void TPipe::Init()
{
    TPipe*& present = ascdsl::ThisCore().pipe;
    if (present && present != this) {
        ascdsl::Fail("type", "a kernel has one TPipe at a time; call Destroy() on the first");
    }
    present = this;
    Reset();
    InitSocState();
}

void TPipe::Reset()
{
    Drain();
    count_ = 0;
    __builtin_memset(next_, 0, sizeof next_);
    __builtin_memset(eventsTaken_, 0, sizeof eventsTaken_);
}

void TPipe::Destroy()
{
    if (ascdsl::ThisCore().pipe == this) {
        DestroyWithoutPipeAll();
        PipeBarrier<PIPE_ALL>();
    }
}

void TPipe::DestroyWithoutPipeAll()
{
    Reset();
    ascdsl::ThisCore().pipe = nullptr;
}

TEventID TPipe::AllocEventID(HardEvent event)
{
    return ascdsl::TakeId(eventsTaken_[static_cast<int>(event)], 8, "event ids of this pair of pipes");
}

TEventID TPipe::FetchEventID(HardEvent event)
{
    const TEventID id = AllocEventID(event);
    ReleaseEventID(event, id);
    return id;
}

void TPipe::ReleaseEventID(HardEvent event, TEventID id)
{
    eventsTaken_[static_cast<int>(event)] &= ~(1U << id);
}

ascdsl::Buffer* TPipe::NewBuffers(int count)
{
    if (count_ + count > ascdsl::kMostBuffers) {
        ascdsl::Fail("limit", "a TPipe has %d buffers, and the kernel asks for %d; use fewer",
                     ascdsl::kMostBuffers, count_ + count);
    }
    count_ += count;
    return buffers_ + count_ - count;
}

void TPipe::Drain(const void* pool)
{
    for (int index = 0; index < count_; ++index) {
        ascdsl::Buffer& buffer = buffers_[index];
        if (buffer.state == ascdsl::Buffer::kFree && (!pool || buffer.pool == pool)) {
            buffer.signal.Wait();
        }
    }
}

ascdsl::Extent TPipe::Reserve(ascdsl::Space space, int64_t bytes)
{
    int64_t& next = next_[static_cast<int>(space)];
    const ascdsl::Extent extent{space, next, ascdsl::WholeBlocks(bytes)};
    next += extent.bytes;
    return extent;
}

}  // namespace AscendC
