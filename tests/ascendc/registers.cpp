// Vector functions as operators write them. Each case reads x and writes y, of 4096 bytes each.
#include "kernel_operator.h"

using namespace AscendC;
using namespace AscendC::MicroAPI;

constexpr uint32_t kBytes = 4096;
constexpr uint32_t kLanes = VECTOR_REG_WIDTH / sizeof(float);
constexpr auto kUpdate = PostLiteral::POST_MODE_UPDATE;

template <class T>
__simd_callee__ inline RegTensor<T> Cubed(RegTensor<T> x, MaskReg mask)
{
    RegTensor<T> result;
    Mul(result, x, x, mask);
    Mul(x, result, x, mask);  // changes only the copy
    return x;
}

template <class T>
__simd_vf__ inline void CubePlus(__ubuf__ T* y, __ubuf__ T* x, uint32_t count, T addend)
{
    RegTensor<T> held, cube;
    const uint16_t trips = (count + kLanes - 1) / kLanes;
    for (uint16_t i = 0; i < trips; ++i) {
        MaskReg mask = UpdateMask<T>(count);
        DataCopy<T, kUpdate>(held, x, kLanes);
        cube = Cubed(held, mask);
        Add(cube, cube, held, mask);
        Adds(cube, cube, addend, mask);
        DataCopy<T, kUpdate>(y, cube, kLanes, mask);
    }
}

// Rows of 5 elements become rows of 3.
__aicore__ inline void Unaligned(__local_mem__ float* y, __local_mem__ float* x, bool pre, bool post)
{
    __VEC_SCOPE__
    {
        RegTensor<float> row;
        UnalignReg in, out;
        x += 1;
        if (pre) {
            DataCopyUnAlignPre(in, x);
        }
        for (uint16_t i = 0; i < 7; ++i) {
            DataCopyUnAlign(row, in, x, 5);  // no pre
            StoreUnAlign(y, row, out, 3);
        }
        if (post) {
            StoreUnAlignPost(y, out, 0);
        }
    }  // no post
}

__simd_vf__ inline void Transposed(__ubuf__ float* y, __ubuf__ float* x)
{
    RegTensor<float> held[2];
    MaskReg all = CreateMask<float>();
    for (uint16_t i = 0; i < 3; ++i) {
        for (uint16_t j = 0; j < 2; ++j) {
            LoadAlign(held[j], x, CreateAddrReg<float>(i, 2 * kLanes, j, kLanes));
        }
        for (uint16_t j = 0; j < 2; ++j) {
            StoreAlign(y, held[j], CreateAddrReg<float>(i, kLanes, j, 3 * kLanes), all);
        }
    }
}

// y[i] = x[i] > 0 ? x[49 - i] * 3 + i : x[i], for 50 integers of 64 bits.
__simd_vf__ inline void InPairs(__ubuf__ int64_t* y, __ubuf__ int64_t* x)
{
    RegTensor<int64_t, RegTraitNumTwo> held, other, steps;
    RegTensor<int32_t> index;
    uint32_t count = 50;
    MaskReg positive, mask = UpdateMask<int64_t, RegTraitNumTwo>(count);
    LoadAlign(held, x);
    Arange<int32_t, IndexOrder::DECREASE_ORDER>(index, -14);
    DataCopyGather(other, x, (RegTensor<uint32_t>&)index, mask);
    Muls(other, other, 3, mask);
    Arange(steps, 0);
    Add(other, other, steps, mask);
    CompareScalar<int64_t, CMPMODE::GT>(positive, held, 0, mask);
    Select(held, other, held, positive);
    StoreAlign(y, held, mask);
    Store(y + 65, held, 40);
    RegTensor<int64_t> single;
    MaskReg all = CreateMask<int64_t>();
    Gather(single, x, (RegTensor<uint32_t>&)index, all);
    StoreAlign(y + 108, single, all);
}

__simd_vf__ inline void Positives(__ubuf__ float* y, __ubuf__ float* x)
{
    RegTensor<float> held;
    MaskReg positive, all = CreateMask<float>();
    UnalignRegForStore out;
    ClearSpr<SpecialPurposeReg::AR>();
    for (uint16_t i = 0; i < 3; ++i) {
        LoadAlign(held, x + i * kLanes);
        Compares<float, CMPMODE::GT>(positive, held, 0, all);
        Squeeze<float, GatherMaskMode::STORE_REG>(held, held, positive);
        StoreUnAlign(y, held, out);
    }
    StoreUnAlignPost(y, out);
}

__simd_vf__ inline void Halved(__ubuf__ float* y, __ubuf__ float* x)
{
    static constexpr DivSpecificMode keeps{MaskMergeMode::ZEROING, false, DivAlgo::PRECISION_0ULP_FTZ_FALSE};
    static constexpr DivSpecificMode flushes{MaskMergeMode::ZEROING, false, DivAlgo::PRECISION_0ULP_FTZ_TRUE};
    RegTensor<float> held, two, result;
    MaskReg all = CreateMask<float>();
    LoadAlign(held, x);
    Duplicate(two, 2);
    Div<float, &keeps>(result, held, two, all);
    StoreAlign(y, result, all);
    Div<float, &flushes>(result, held, two, all);
    StoreAlign(y + kLanes, result, all);
}

__simd_vf__ inline void Faulty(__ubuf__ float* y, __ubuf__ float* x, int which)
{
    RegTensor<float> first, second;
    MaskReg all = CreateMask<float>();
    LoadAlign(first, x);
    if (which == 0) {
        StoreAlign(y, first, all);  // race
        LoadAlign(second, y);
        StoreAlign(y + kLanes, second, all);
    } else if (which == 1) {
        StoreAlign(y + 1000, first, all);  // overrun
    } else if (which == 2) {
        StoreAlign(y, second, all);  // unwritten
    } else if (which == 3) {
        Adds(first, first, x[9], all);  // scalar
    } else {
        Sub<float, MaskMergeMode::MERGING>(first, first, first, all);  // merging
    }
}

__global__ __vector__ void registers(GM_ADDR x, GM_ADDR y, int which, uint32_t count)
{
    InitSocState();
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> xLocal(TPosition::VECIN, 0, kBytes / 4);
    LocalTensor<float> yLocal(TPosition::VECOUT, kBytes, kBytes / 4);
    DataCopy(xLocal, xGm, kBytes / 4);
    Duplicate(yLocal, 0.0f, kBytes / 4);
    PipeBarrier<PIPE_ALL>();
    auto *in = (__ubuf__ float*)xLocal.GetPhyAddr(), *out = (__ubuf__ float*)yLocal.GetPhyAddr();
    if (which == 0) {
        for (int row = 0; row < 4; ++row) {
            asc_vf_call<CubePlus<float>>(out + row % 2 * 512, in, count, 0.5f * row);
        }
    } else if (which <= 3) {
        Unaligned(out, in, which != 2, which != 3);
    } else if (which == 4) {
        Transposed(out, in);  // a direct call
    } else if (which == 5) {
        VF_CALL<InPairs>((__ubuf__ int64_t*)out, (__ubuf__ int64_t*)in);
    } else if (which == 6) {
        asc_vf_call<Positives>(out, in);
    } else if (which == 7) {
        asc_vf_call<Halved>(out, in);
    } else if (which == 8) {
        const int64_t before = GetCtrlSpr<60, 60>();
        SetCtrlSpr<60, 60>(0);
        const int64_t during = GetCtrlSpr<60, 60>();
        InitSocState();
        Duplicate(yLocal, float(100 * before + 10 * during + GetCtrlSpr<60, 60>()), 1);
    } else if (which == 9) {
        CreateMask<float>();  // outside
    } else {
        asc_vf_call<Faulty>(out, in, which - 10);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, yLocal, kBytes / 4);
    PipeBarrier<PIPE_ALL>();
}
