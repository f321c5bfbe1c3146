"""Tilings and temporary sizes for the high-level API, computed on the host."""

from ascdsl import exports
from ascdsl.adv.enums import CubeFormat as CubeFormat, ScheduleType as ScheduleType
from ascdsl.language.core import TPosition as TPosition
from ascdsl.lib.host.enums import (
    DataType as DataType,
    DequantType as DequantType,
    MatrixMadType as MatrixMadType,
    MatrixTraverse as MatrixTraverse,
)
from ascdsl.lib.host.platform import (
    CoreMemType as CoreMemType,
    PlatformAscendC as PlatformAscendC,
    PlatformAscendCManager as PlatformAscendCManager,
    get_ascendc_platform as get_ascendc_platform,
)
from ascdsl.lib.host.tilers import (
    BatchMatmulTiling as BatchMatmulTiling,
    MatmulApiTiling as MatmulApiTiling,
    MatmulConfigParams as MatmulConfigParams,
    MultiCoreMatmulTiling as MultiCoreMatmulTiling,
    TilingWarning as TilingWarning,
)
from ascdsl.lib.host.vector import *

exports.declare(globals())
