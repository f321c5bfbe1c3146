// What the host can ask about the chip.
#ifndef ASCDSL_PLATFORM_ASCENDC_H
#define ASCDSL_PLATFORM_ASCENDC_H

#include "kernel_operator.h"
#include "ascdsl/generated_host.h"

enum class NpuArch : uint32_t { DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3510 = 3510 };

namespace platform_ascendc {

using ascdsl::library::CoreMemType;

enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_95 = ASCEND950, ASCEND910_93 = 12
};

struct PlatformAscendC : ascdsl::library::PlatformAscendC {
    NpuArch GetCurNpuArch() const { return NpuArch(__NPU_ARCH__); }
    SocVersion GetSocVersion() const { return __NPU_ARCH__ == 2201 ? SocVersion::ASCEND910B : SocVersion::ASCEND950; }
};

struct PlatformAscendCManager {
    // Whatever it is called, the chip is the target that the program runs on.
    static PlatformAscendC* GetInstance(const char* = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc

#endif
