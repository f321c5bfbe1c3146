// Stands in for the vendor's CPU debug library. Its launches run on the modelled chip.
#ifndef ASCDSL_TIKICPULIB_H
#define ASCDSL_TIKICPULIB_H

// Tests rely on the vendor's header to include these.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <map>
#include <sstream>

#include "kernel_operator.h"
#include "securec.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {

using ::KernelMode;

// Device memory that the host may read and write between launches.
void* GmAlloc(size_t bytes);
void GmFree(void* pointer);

inline void SetKernelMode(KernelMode mode) { ascdsl::kernelMode = static_cast<int>(mode); }

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) (::g_tilingKey = (key))

#define ICPU_RUN_KF(kernel, blocks, ...)                  \
    ::ascdsl::Launch(#kernel, blocks).OfDebugLibrary()(   \
        [&](auto&... ascdslArguments) { kernel(ascdslArguments...); }, ##__VA_ARGS__)

#endif
