// The vendor's named numbers that differ by chip. This file is read after the precompiled header.
#ifndef ASCDSL_CHIP_H
#define ASCDSL_CHIP_H

namespace AscendC {

#if __NPU_ARCH__ == 2201
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024, TMP_UB_OFFSET = 184 * 1024;
constexpr uint32_t TOTAL_L1_SIZE = 512 * 1024 - 128, TOTAL_L0C_SIZE = 128 * 1024;
constexpr uint32_t GetVecLen() { return 0; }
#else
constexpr uint32_t TOTAL_UB_SIZE = 248 * 1024, TMP_UB_OFFSET = 248 * 1024;
constexpr uint32_t TOTAL_L1_SIZE = 512 * 1024, TOTAL_L0C_SIZE = 256 * 1024;
constexpr uint32_t VECTOR_REG_WIDTH = 256, VECTOR_REG_WIDTH_2XVL = 512, ONE_BLOCK_SIZE = 32;
constexpr uint32_t B64_DATA_NUM_PER_REPEAT = 32;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
#endif
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = TMP_UB_OFFSET;

}  // namespace AscendC

#endif
