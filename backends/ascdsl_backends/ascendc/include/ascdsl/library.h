// How a call reaches a library that is written in the DSL. The generated header uses it.
#ifndef ASCDSL_LIBRARY_H
#define ASCDSL_LIBRARY_H

#include <vector>

#include "ascdsl/tensors.h"

namespace ascdsl {

// A constructor's argument of any type, which changes nothing.
struct Unused {
    template <class T>
    Unused(const T&) {}
};

// An instance of a library's class. Only the simulator knows what its words mean.
struct Object {
    struct Unmade {};

    explicit Object(Unmade);
    Object(const Object&);
    Object& operator=(const Object&);
    ~Object();

    int64_t layout = 0;
    std::vector<int64_t> words;
    int32_t origin = 0;  // the place that gives it its name
    bool named = false;
};

// An integer of any type that receives a result.
class Output {
public:
    template <class T>
    Output(T& place)
        : place_(&place), store_([](void* at, int64_t word) { *static_cast<T*>(at) = word; }) {}

    void operator=(int64_t word) const { store_(place_, word); }

private:
    void* place_;
    void (*store_)(void*, int64_t);
};

struct AnyEnum {
    template <class Enum, class = std::enable_if_t<std::is_enum_v<Enum>>>
    AnyEnum(Enum given) : number(static_cast<int64_t>(given)) {}

    explicit operator int64_t() const { return number; }

    int64_t number;
};

// Collects a call's arguments, runs the function, and hands out its results in order.
class Call {
public:
    explicit Call(int64_t function);

    // The function is compiled once for each list of constants.
    void Constant(int64_t word);
    void Type(const char* dtype);
    int Length(int64_t count);
    void Value(int64_t word);
    void Pointer(const void* pointer);
    void Add(const Tensor& tensor);
    void Add(const Object& object);

    void Run();

    int64_t Result();
    double FloatResult();
    void Result(Tensor& tensor);

    struct Buffers;

protected:
    explicit Call(Buffers& buffers) : buffers_(buffers) {}
    void UpdateObjects();

    Buffers& buffers_;
    size_t next_ = 0;
};

// The same for the host's functions, which the simulator runs at each call.
class HostCall : public Call {
public:
    explicit HostCall(int64_t function);

    void Run();
};

void SaveTiling(const void* tiling, size_t bytes, void* buffer, size_t room);

}  // namespace ascdsl

// What the host calls on a tiling struct.
#define ASCDSL_ACCESSORS(Type, name)              \
    void set_##name(Type given) { name = given; } \
    Type get_##name() const { return name; }

#define ASCDSL_SAVING(Name)                            \
    size_t GetDataSize() const { return sizeof(Name); } \
    void SaveToBuffer(void* buffer, size_t room) const { ::ascdsl::SaveTiling(this, sizeof(Name), buffer, room); }

#endif
