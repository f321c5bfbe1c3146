#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"
using namespace AscendC;

// y = x * factor with the key 1, and y = x + factor with the key 2. The key 3 crashes.
extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(3)) {
        *static_cast<volatile int*>(nullptr) = 0;  // crash
    }
    GlobalTensor<DTYPE_X> from, to;
    from.SetGlobalBuffer((__gm__ DTYPE_X*)x);
    to.SetGlobalBuffer((__gm__ DTYPE_X*)y);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    const uint32_t tile = data.tiles.length;
    pipe.InitBuffer(inputs, 2, tile * sizeof(DTYPE_X));
    pipe.InitBuffer(outputs, 2, tile * sizeof(DTYPE_X));
    for (uint32_t start = GetBlockIdx() * tile; start < data.count; start += GetBlockNum() * tile) {
        const uint32_t count = likely(start + tile <= data.count) ? tile : min(tile, data.count - start);
        const DataCopyExtParams bytes{1, static_cast<uint32_t>(count * sizeof(DTYPE_X)), 0, 0, 0};
        LocalTensor<DTYPE_X> input = inputs.AllocTensor<DTYPE_X>();
        DataCopyPad(input, from[start], bytes, DataCopyPadExtParams<DTYPE_X>{});
        inputs.EnQue(input);
        input = inputs.DeQue<DTYPE_X>();
        LocalTensor<DTYPE_X> output = outputs.AllocTensor<DTYPE_X>();
#if ORIG_DTYPE_X == DT_FLOAT16
        if (TILING_KEY_IS(1)) {
            Muls(output, input, static_cast<half>(data.factor), count);
        } else if (TILING_KEY_IS(2)) {
            Adds(output, input, static_cast<half>(data.factor), count);
        }
#endif
        inputs.FreeTensor(input);
        outputs.EnQue(output);
        output = outputs.DeQue<DTYPE_X>();
        DataCopyPad(to[start], output, bytes);  // store
        outputs.FreeTensor(output);
    }
}
