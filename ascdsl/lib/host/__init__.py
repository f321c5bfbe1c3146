"""Tiling for the high-level Matmul, computed on the host."""

from ascdsl.adv.enums import CubeFormat, ScheduleType
from ascdsl.language.core import TPosition
from ascdsl.lib.host.enums import DataType, DequantType, MatrixMadType, MatrixTraverse
from ascdsl.lib.host.platform import (
    CoreMemType,
    PlatformAscendC,
    PlatformAscendCManager,
    get_ascendc_platform,
)
from ascdsl.lib.host.tilers import (
    BatchMatmulTiling,
    MatmulApiTiling,
    MatmulConfigParams,
    MultiCoreMatmulTiling,
    TilingWarning,
)

__all__ = [
    "BatchMatmulTiling",
    "CoreMemType",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatmulConfigParams",
    "MatrixMadType",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "PlatformAscendC",
    "PlatformAscendCManager",
    "ScheduleType",
    "TPosition",
    "TilingWarning",
    "get_ascendc_platform",
]
