// Small kernels, one for each thing that test_load.py looks at.
#include "ascendc/host_api/tiling/template_argument.h"
#include "kernel_operator.h"
using AscendC::GlobalTensor, AscendC::LocalTensor, AscendC::TPosition;

template <class T>
__aicore__ void Put(GM_ADDR y, T value, int at = 0)
{
    GlobalTensor<T> result;
    result.SetGlobalBuffer((__gm__ T*)y);
    AscendC::WriteGmByPassDCache(result.GetPhyAddr(at), value);
}

namespace shapes {
enum class Mode : uint8_t { kFirst, kSecond };
template <int kCount>
struct Sizes {
    int16_t of[kCount];
};
struct Base {
    bool flag = true;
};
#pragma pack(push, 1)
struct Packed : Base {
    int64_t big = 7;
    Mode mode;
    Sizes<2> sizes[2];
    half small;
};
#pragma pack(pop)
}  // namespace shapes

struct FirstTiling {
    int32_t first;
};
struct SecondTiling {
    int32_t unused, second;
};

__global__ __vector__ void by_value(GM_ADDR y, shapes::Packed given, uint8_t small, float real)
{
    const int64_t seen[] = {given.flag, given.big, (int)given.mode, given.sizes[1].of[1], (int)given.small, small, (int)real};
    for (int at = 0; at < 7; ++at) {
        Put(y, seen[at], at);
    }
}

__global__ __vector__ void first(GM_ADDR y, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    Put<int64_t>(y, data.first);
}

__global__ __vector__ void second(GM_ADDR y, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    Put<int64_t>(y, data.second);
}

template <class T, int kTimes = 1>
__global__ __vector__ void width(GM_ADDR y, __gm__ T* x)
{
    Put<int64_t>(y, sizeof(T) * kTimes);
}

ASCENDC_TPL_ARGS_DECL(Keyed, ASCENDC_TPL_UINT_DECL(size, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_LIST, 10, 20, 30),
                      ASCENDC_TPL_BOOL_DECL(mixed, 0, 1));
ASCENDC_TPL_SEL(
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(mixed, 0), ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(mixed, 1), ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_MIX_AIC_1_2)));

template <uint32_t size, bool mixed>
__global__ __aicore__ void keyed(GM_ADDR y)
{
    if ASCEND_IS_AIV {
        Put<int64_t>(y, size, AscendC::GetBlockIdx());
    }
}

__global__ __vector__ void listed(GM_ADDR y, GM_ADDR list)
{
    AscendC::ListTensorDesc tensors(list);
    for (uint32_t at = 0; at < tensors.GetSize(); ++at) {
        uint64_t shape[2];
        AscendC::TensorDesc<int32_t> each;
        each.SetShapeAddr(shape);
        tensors.GetDesc(each, at);
        Put<int64_t>(y, each.GetDataObj().GetValue(shape[0] * shape[1] - 1), at);
    }
}

__global__ __vector__ void faulty(__gm__ float* x, int32_t fault, int32_t rows)
{
    GlobalTensor<float> data;
    data.SetGlobalBuffer(x);
    LocalTensor<float> tile(TPosition::VECIN, 0, 64);
    AscendC::InitSocState();
    Duplicate<float>(tile, 1, 64);
    if (fault == 1) {
        Add(tile, tile, tile, 64);  // needs auto_sync
    } else if (fault == 2) {
        AscendC::PipeBarrier<PIPE_ALL>();
        DataCopy(tile, data[rows * rows], 64);  // overflow
    } else if (fault == 3) {
        data.GetSize();  // unsized
    } else if (fault == 4) {
        int32_t counts[4] = {};
        rows = counts[rows];  // index
    } else if (fault == 5) {
        data.SetValue(fault / rows, 0);
    } else if (fault == 6) {
        rows = 1 << rows;  // shift
    }
    AscendC::PipeBarrier<PIPE_ALL>();
}

__global__ __vector__ void chip(GM_ADDR y, GM_ADDR workspace)
{
#if __CCE_AICORE__ == 220
    Put<int64_t>(y, 2201);
#elif __CCE_AICORE__ == 310 && defined(__DAV_C310__)
    Put<int64_t>(y, 3510);
#endif
    Put<int64_t>(AscendC::GetUserWorkspace(workspace), 5);
    Put<int64_t>(GetSysWorkSpacePtr(), 6);
}

// Each read follows another way of changing what an earlier read has seen.
__global__ __vector__ void rereads(GM_ADDR y, __gm__ int32_t* x)
{
    GlobalTensor<int32_t> data;
    data.SetGlobalBuffer(x);
    LocalTensor<int32_t> tile(TPosition::VECIN, 0, 64), other(TPosition::VECIN, 256, 64);
    int64_t digits = 0;
    const auto read = [&](auto& tensor) {
        AscendC::PipeBarrier<PIPE_ALL>();
        digits = 10 * digits + tensor.GetValue(0) * tensor.GetValue(5) / tensor.GetValue(0);
        AscendC::PipeBarrier<PIPE_ALL>();
    };
    AscendC::InitSocState();
    read(data);
    DataCopy(tile, data, 64), read(tile);
    tile.SetValue(5, 2), read(tile);
    Duplicate(other, 9, 64), read(tile);
    Adds(tile, tile, 1, 64), read(tile);
    AscendC::SyncAll();
    if (AscendC::GetBlockIdx() == 1) {
        DataCopy(data, other, 64);
    }
    AscendC::SyncAll();
    DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::ENTIRE_DATA_CACHE>(data), read(data);
    Put(y, digits, 8 * AscendC::GetBlockIdx());
}
