// How a call reaches a library that is written in the DSL. The generated header uses it.
#ifndef ASCDSL_LIBRARY_H
#define ASCDSL_LIBRARY_H

#include <vector>

#include "ascdsl/tensors.h"

namespace ascdsl {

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

// Collects a call's arguments, runs the function, and hands out its results in order.
class Call {
public:
    explicit Call(int64_t function);

    // The function is compiled once for each list of constants.
    void Constant(int64_t word);
    void Type(const char* dtype);
    int Length(int64_t count);
    void Value(int64_t word);
    void Add(const Tensor& tensor);
    void Add(const Object& object);

    void Run();

    int64_t Result();
    double FloatResult();
    void Result(Tensor& tensor);

    struct Buffers;

private:
    Buffers& buffers_;
    size_t next_ = 0;
};

}  // namespace ascdsl

#endif
