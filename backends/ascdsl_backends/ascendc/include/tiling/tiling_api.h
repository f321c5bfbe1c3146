// The host's tilings and temporary sizes for the high-level API.
#ifndef ASCDSL_TILING_API_H
#define ASCDSL_TILING_API_H

#include <map>

#include "register/tilingdata_base.h"
#include "securec.h"
#include "tiling/platform/platform_ascendc.h"

namespace ge {

using namespace ascdsl::numbered;

struct Shape : std::vector<int64_t> {
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& sizes) : vector(sizes) {}

    size_t GetDimNum() const { return size(); }
    int64_t GetDim(size_t axis) const { return axis < size() ? (*this)[axis] : 0; }
    std::vector<int64_t> GetDims() const { return *this; }

    int64_t GetShapeSize() const
    {
        int64_t count = !empty();
        for (const int64_t each : *this) {
            count *= each;
        }
        return count;
    }
};

}  // namespace ge

namespace AscendC {
using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;
}  // namespace AscendC

namespace matmul_tiling {

using AscendC::TPosition;
using ascdsl::library::CubeFormat, ascdsl::library::DataType, ascdsl::library::DequantType;
using ascdsl::library::MatmulConfigParams, ascdsl::library::MatrixMadType;
using ascdsl::library::MatrixTraverse, ascdsl::library::ScheduleType;
using BatchMatmulTiling = MatmulApiTiling;
using MatmulApiTilingBase = ascdsl::library::MatmulApiTiling;

}  // namespace matmul_tiling

#endif
