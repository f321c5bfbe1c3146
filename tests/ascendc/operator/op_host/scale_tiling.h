#pragma once
#include "log/log.h"  // one of the vendor's host headers, which kernels do not need
#include "register/tilingdata_base.h"

namespace optiling {
constexpr int MOST_AXES = 2 * 2;

BEGIN_TILING_DATA_DEF(Tiles)
TILING_DATA_FIELD_DEF(uint16_t, length);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(TilesOp, Tiles)

BEGIN_TILING_DATA_DEF(ScaleTilingData)
TILING_DATA_FIELD_DEF(uint32_t, count);
TILING_DATA_FIELD_DEF_STRUCT(Tiles, tiles);
TILING_DATA_FIELD_DEF(float, factor);
TILING_DATA_FIELD_DEF_ARR(int64_t, MOST_AXES, axes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Scale, ScaleTilingData)
}  // namespace optiling
