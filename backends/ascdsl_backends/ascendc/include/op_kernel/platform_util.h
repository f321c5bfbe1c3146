// The chip's sizes, as the vendor's operator base library names them.
#ifndef ASCDSL_OP_KERNEL_PLATFORM_UTIL_H
#define ASCDSL_OP_KERNEL_PLATFORM_UTIL_H

#include "kernel_operator.h"

namespace Ops::Base {

constexpr uint32_t GetUbBlockSize() { return AscendC::ONE_BLK_SIZE; }
constexpr uint32_t GetVRegSize() { return AscendC::ONE_REPEAT_BYTE_SIZE; }

}  // namespace Ops::Base

#endif
