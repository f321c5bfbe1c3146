"""The host's names for the choices in a tiling."""

import enum

from ascdsl_isa.machine import dtypes


class DataType(enum.Enum):
    """An element type, as the host's tiling functions name it."""

    DT_FLOAT = dtypes.float32
    DT_FLOAT16 = dtypes.half
    DT_BF16 = DT_BFLOAT16 = dtypes.bfloat16
    DT_INT8 = dtypes.int8
    DT_INT32 = dtypes.int32
    DT_INT16 = dtypes.int16
    DT_INT64 = dtypes.int64
    DT_UINT8 = dtypes.uint8
    DT_UINT16 = dtypes.uint16
    DT_UINT32 = dtypes.uint32
    DT_UINT64 = dtypes.uint64
    DT_INT4 = dtypes.int4
    DT_FLOAT8_E4M3FN = dtypes.fp8_e4m3fn
    DT_FLOAT8_E5M2 = dtypes.fp8_e5m2
    DT_HIFLOAT8 = dtypes.hifloat8
    DT_FLOAT4_E2M1 = dtypes.fp4_e2m1
    DT_FLOAT4_E1M2 = dtypes.fp4_e1m2


class MatrixTraverse(enum.IntEnum):
    """The axis along which a Matmul moves from one tile to the next."""

    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


class DequantType(enum.IntEnum):
    """One scale for the whole result, or one for each column."""

    SCALAR = 0
    TENSOR = 1


class MatrixMadType(enum.IntEnum):
    """The kind of multiply: plain, HF32, or with MX scales."""

    NORMAL = 0
    HF32 = 1
    MXMODE = 2
