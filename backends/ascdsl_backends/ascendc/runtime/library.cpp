// A call into a library. The simulator compiles each function into a routine when it is first
// called with some constants, and from then on the call stays in this process.
#include <sys/mman.h>

#include <cstring>
#include <iostream>
#include <unordered_map>

#include "ascdsl/queues.h"
#include "runtime.h"

namespace ascdsl {
namespace {

constexpr int64_t kBlockEnd = -1;
constexpr int kLongestArray = 64;

Call::Buffers& BuffersOfThisCore()
{
    ThisCore();
    return running->call;
}

Call::Buffers& BuffersOfTheHost()
{
    if (running) {
        Fail("type", "a kernel calls a function of the host; call it before the launch, and pass its result");
    }
    static auto& buffers = *new Call::Buffers;
    return buffers;
}

// Asks the simulator for the routine. Cores that ask in the same turn share the request.
int64_t RoutineFor(const Call::Buffers& call)
{
    struct Known {
        int32_t form;
        int64_t start = -1;
    };
    static auto& routines = *new std::unordered_map<Key, Known, KeyHash>;
    const auto [found, isNew] = routines.try_emplace(call.constants);
    Known& known = found->second;
    if (isNew) {
        const Key request(call.constants.begin() + 1, call.constants.end());
        known.form = NewForm("\"compile\":" + Listed(request) + ",\"names\":" + Listed(call.names));
    }
    if (known.start < 0) {
        Publish(known.form, nullptr, 0);
        known.start = Answer();
    }
    return known.start;
}

}  // namespace

Object::Object(Unmade) {}
Object::Object(const Object&) = default;
Object& Object::operator=(const Object&) = default;
Object::~Object() = default;

Call::Call(int64_t function) : buffers_(BuffersOfThisCore())
{
    buffers_.constants = {KernelNumber(), function, running->cube, running->shared.layout};
    buffers_.values = running->shared.words;
    buffers_.names.clear();
    buffers_.objects = {&running->shared};
}

void Call::Constant(int64_t word) { buffers_.constants.push_back(word); }
void Call::Value(int64_t word) { buffers_.values.push_back(word); }

void Call::Type(const char* dtype)
{
    static auto& numbers = *new std::unordered_map<const char*, int64_t>;
    const auto [found, isNew] = numbers.try_emplace(dtype, -1);
    for (size_t at = 0; isNew && dtype && at < std::size(kDTypes); ++at) {
        found->second = strcmp(kDTypes[at], dtype) ? found->second : at;
    }
    Constant(found->second);
}

int Call::Length(int64_t count)
{
    if (count < 0 || count > kLongestArray) {
        Fail("range", "an array of %ld items is too long for this call", count);
    }
    Constant(count);
    return count;
}

void Call::Pointer(const void* pointer)
{
    Tensor tensor{};
    tensor.space = Space::GM, tensor.base = reinterpret_cast<int64_t>(pointer);
    Value(BaseOf(tensor));
}

void Call::Add(const Tensor& tensor)
{
    Type(tensor.dtype);
    Constant(static_cast<int64_t>(tensor.space));
    Constant(tensor.bypassL2);
    buffers_.values.insert(buffers_.values.end(), {BaseOf(tensor), tensor.size, tensor.offset});
    buffers_.names.push_back(tensor.origin);
}

void Call::Add(const Object& given)
{
    // The vendor's methods are const or not at random, so ours are all const.
    Object& object = const_cast<Object&>(given);
    // A member's name does not show where it is constructed, but it does in InitBuffer(name, ...).
    const bool isArgument = buffers_.objects.size() > 1;
    if (!object.origin || (isArgument && !object.named)) {
        object.origin = Here(), object.named = isArgument;
    }
    Constant(object.layout);
    buffers_.values.insert(buffers_.values.end(), object.words.begin(), object.words.end());
    buffers_.names.push_back(object.origin);
    buffers_.objects.push_back(&object);
}

void Call::Run()
{
    buffers_.names.push_back(Here());
    RunRoutine(RoutineFor(buffers_), buffers_);
    UpdateObjects();
}

HostCall::HostCall(int64_t function) : Call(BuffersOfTheHost())
{
    buffers_.constants = {function};
    buffers_.values = buffers_.names = {};
    buffers_.objects.clear();
}

void HostCall::Run()
{
    mprotect(Shared(), kDeviceStart / 2, PROT_READ | PROT_WRITE);
    std::cout.flush();
    fflush(nullptr);
    Send("{\"host_call\":" + Listed(buffers_.constants) + ",\"values\":" + Listed(buffers_.values) +
         ",\"place\":" + std::to_string(Here()) + "}");
    Converse();
    const int64_t* words = reinterpret_cast<int64_t*>(Shared() + kRingsStart);
    buffers_.results.assign(words + 1, words + 1 + words[0]);
    UpdateObjects();
}

void Call::UpdateObjects()
{
    for (Object* object : buffers_.objects) {
        object->layout = Result();
        const int64_t length = Result();
        const auto first = buffers_.results.begin() + next_;
        object->words.assign(first, first + length);
        next_ += length;
    }
}

int64_t Call::Result() { return buffers_.results[next_++]; }
double Call::FloatResult() { return __builtin_bit_cast(double, Result()); }

void Call::Result(Tensor& tensor)
{
    tensor.space = static_cast<Space>(Result());
    tensor.base = Result();
    tensor.size = Result();
    tensor.offset = Result();
    tensor.origin = buffers_.names.front();
}

void SaveTiling(const void* tiling, size_t bytes, void* buffer, size_t room)
{
    if (room < bytes) {
        Fail("bounds", "SaveToBuffer is given %zu bytes, but the tiling has %zu; give it GetDataSize() bytes",
             room, bytes);
    }
    memcpy(buffer, tiling, bytes);
}

void EndLibraries()
{
    if (running->shared.layout) {
        Call(kBlockEnd).Run();
        running->shared = Object(Object::Unmade());
    }
}

}  // namespace ascdsl

AscendC::TPipe* AscendC::GetTPipePtr()
{
    static TPipe* const handle = new TPipe(ascdsl::Object::Unmade());
    if (!handle->layout && ascdsl::running) {
        handle->BecomeHandle();
    }
    return handle;
}
