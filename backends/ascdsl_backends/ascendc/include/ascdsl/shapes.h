// The shape that a tensor may carry. It does not change where elements lie.
#ifndef ASCDSL_SHAPES_H
#define ASCDSL_SHAPES_H

#include "ascdsl/calls.h"
#include "ascdsl/constants.h"

namespace AscendC {

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format) {}

    ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t originalRank, const uint32_t original[],
              DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format)
    {
        if (rank > K_MAX_DIM || originalRank > K_MAX_DIM) {
            ascdsl::Fail("range", "a ShapeInfo has at most %d dimensions", K_MAX_DIM);
        }
        __builtin_memcpy(shape, sizes, rank * sizeof *sizes);
        __builtin_memcpy(originalShape, original, originalRank * sizeof *sizes);
    }

    uint8_t shapeDim = 0, originalShapeDim = 0;
    DataFormat dataFormat = DataFormat::ND;
    uint32_t shape[K_MAX_DIM], originalShape[K_MAX_DIM];
};

inline uint64_t GetShapeSize(const ShapeInfo& info)
{
    uint64_t count = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) {
        count *= info.shape[axis];
    }
    return count;
}

}  // namespace AscendC

#endif
