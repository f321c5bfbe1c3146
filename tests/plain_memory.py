"""A kernel_operator.h that is just enough for scalar code."""

PLAIN_MEMORY = """
#pragma once
#include <cmath>
#include <cstdint>
#include <cstdio>
#define __global__
#define __vector__
#define ascendc_assert(...)
#define __gm__
#define __aicore__
#define PIPE_ALL 0
namespace AscendC {
inline void InitSocState() {}
template <int pipe> void PipeBarrier() {}
enum class CacheMode { CACHE_MODE_DISABLE };
template <typename T> struct GlobalTensor {
    T* start;
    void SetGlobalBuffer(T* buffer) { start = buffer; }
    void SetL2CacheHint(CacheMode) {}
    void SetValue(uint64_t index, T value) { start[index] = value; }
};
}
"""
