"""Element types, under the names that pyasc gives them."""

import abc
from typing import TYPE_CHECKING, Any

from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType

if TYPE_CHECKING:
    DataType = DType
else:

    class DataType(abc.ABC):  # noqa: B024
        """The class of every dtype. `DataType("int32")` finds one by name."""

        def __new__(cls, name):
            return dtypes.dtype_named(name)

    DataType.register(DType)

# Typed as Any, since a type checker takes no other value in `GlobalAddress[asc.half]`.
int4: Any = dtypes.int4
int8: Any = dtypes.int8
int16: Any = dtypes.int16
int32: Any = dtypes.int32
int64: Any = dtypes.int64
uint8: Any = dtypes.uint8
uint16: Any = dtypes.uint16
uint32: Any = dtypes.uint32
uint64: Any = dtypes.uint64
half: Any = dtypes.half
bfloat16: Any = dtypes.bfloat16
float32: Any = dtypes.float32
float64: Any = dtypes.float64
fp8_e4m3fn: Any = dtypes.fp8_e4m3fn
fp8_e5m2: Any = dtypes.fp8_e5m2
hifloat8: Any = dtypes.hifloat8
fp8_e8m0: Any = dtypes.fp8_e8m0
fp4_e2m1: Any = dtypes.fp4_e2m1
fp4_e1m2: Any = dtypes.fp4_e1m2

float16: Any = half
float_: Any = float32
double: Any = float64
int_: Any = int32
