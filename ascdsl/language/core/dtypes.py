"""Element types, under the names that pyasc gives them."""

import abc
from typing import TYPE_CHECKING

from ascdsl_isa.dtypes import (
    DType,
    bfloat16,
    dtype_named,
    float32,
    float64,
    fp4_e1m2,
    fp4_e2m1,
    fp8_e4m3fn,
    fp8_e5m2,
    fp8_e8m0,
    half,
    int4,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

if TYPE_CHECKING:
    DataType = DType
else:

    class DataType(abc.ABC):  # noqa: B024
        """The class of every dtype. `DataType("int32")` finds one by name."""

        def __new__(cls, name):
            return dtype_named(name)

    DataType.register(DType)

float16 = half
float_ = float32
double = float64
int_ = int32

__all__ = [
    "DataType",
    "bfloat16",
    "double",
    "float16",
    "float32",
    "float64",
    "float_",
    "fp4_e1m2",
    "fp4_e2m1",
    "fp8_e4m3fn",
    "fp8_e5m2",
    "fp8_e8m0",
    "half",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
