// The twins of the kernels in libraries_from_cpp.py.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;

template <class T>
GlobalTensor<T> At(T* pointer)
{
    GlobalTensor<T> x;
    x.SetGlobalBuffer(pointer);
    return x;
}

template <bool highLevel>
void Tiles(float* x, float* y, int tiles)
{
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, 1024);
    pipe.InitBuffer(outputs, 2, 1024);
    for (int i = 0; i < tiles; ++i) {
        const int start = (GetBlockIdx() * tiles + i) * 256;
        auto source = inputs.AllocTensor<float>();
        DataCopy(source, At(x + start), 256);
        inputs.EnQue(source);
        source = inputs.DeQue<float>();
        auto result = outputs.AllocTensor<float>();
        highLevel ? Tanh(result, source, 256) : Add(result, source, source, 256);
        inputs.FreeTensor(source);
        outputs.EnQue(result);
        result = outputs.DeQue<float>();
        DataCopy(At(y + start), result, 256);
        outputs.FreeTensor(result);
    }
}

__global__ __vector__ void queues(float* x, float* y, int tiles) { Tiles<false>(x, y, tiles); }
__global__ __vector__ void tanh_tiles(float* x, float* y, int tiles) { Tiles<true>(x, y, tiles); }

__global__ __mix__(1, 2) void mixed_matmul(half* a, half* b, float* c, GM_ADDR workspace, TCubeTiling tiling)
{
    using Half = MatmulType<TPosition::GM, CubeFormat::ND, half>;
    TPipe pipe;
    Matmul<Half, Half, MatmulType<TPosition::GM, CubeFormat::ND, float>> mm;
    REGIST_MATMUL_OBJ(&pipe, workspace, mm, &tiling);
    const int row = GetBlockIdx() * tiling.singleCoreM;
    mm.SetTensorA(At(a + row * tiling.Ka));
    mm.SetTensorB(At(b));
    while (mm.Iterate()) {
        mm.GetTensorC(At(c + row * tiling.N));
    }
}
