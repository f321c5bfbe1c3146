#include "tikicpulib.h"

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling);

int main(int argc, char** argv)
{
    if (argc > 1) {
        std::ifstream input(argv[1]);
    }
    auto* x = static_cast<half*>(AscendC::GmAlloc(200));
    auto* y = static_cast<half*>(AscendC::GmAlloc(200));
    auto* tiling = static_cast<uint8_t*>(AscendC::GmAlloc(sizeof(ScaleTilingData)));
    ScaleTilingData data;
    data.set_count(100), data.tiles.set_length(32), data.set_factor(FACTOR);
    data.SaveToBuffer(tiling, data.GetDataSize());
    std::fill_n(x, 100, 3);
    AscendC::SetKernelMode(KernelMode::AIV_MODE);
    ICPU_SET_TILING_KEY(1);
    ICPU_RUN_KF(scale, 2, (uint8_t*)x, (uint8_t*)y, nullptr, tiling);
    printf("product %g\n", static_cast<float>(y[99]));
    auto wrapper = [](GM_ADDR x, GM_ADDR y, GM_ADDR tiling) { scale(x, y, nullptr, tiling); };
    ICPU_SET_TILING_KEY(2);
    ICPU_RUN_KF(wrapper, 2, (uint8_t*)x, (uint8_t*)y, tiling);
    printf("sum %g\n", static_cast<float>(y[99]));
    AscendC::GmFree(x);
}
