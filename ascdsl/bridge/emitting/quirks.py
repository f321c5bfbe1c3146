"""Where a call in Python and the vendor's call differ in more than their spelling can say."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Scalar
from ascdsl.language.tensors import BaseTensor
from ascdsl.queues import TBuf
from ascdsl_backends.emit.scalars import element_type
from ascdsl_isa.machine.dtypes import DType, bfloat16, float32, half

_ONLY_IN_OUR_HEADER = (
    "SetSparseIndex",
    "SetTensorScaleA",
    "SetTensorScaleB",
    "SetWorkspace",
    "TransData",
)
"""The vendor's forms need a size, a layout or a MatmulType that the DSL's call does not show."""
RENAMED = {"PhiloxWords": "PhiloxRandom"}
CHANGE_THEIR_TENSOR = ("DeQue", "Fill", "FreeTensor", "InitOutput")
"""They take a reference that is not const."""
_TAKE_FLOATS = (
    *("AntiQuantize", "AscendDequant", "AscendQuant", "Dequantize", "DropOut", "Normalize"),
    *("Quantize", "SwiGLU"),
)


def as_spelled(function: str, given: dict[str, Any]) -> dict[str, Any]:
    """Some functions take an argument in the place of another, or work one out."""
    if function == "init_buffer":
        taker, length = given["buf"] or given["que"], given["len"]
        if isinstance(taker, TBuf):
            length = given["num"] if length is None else length
            given |= {"que": None, "num": 0, "buf": taker, "len": length}
    elif function in ("alloc_tensor", "deque") and isinstance(given["dtype"], LocalTensor):
        if "tensor" in given:
            given |= {"dtype": None, "tensor": given["dtype"]}
    elif function == "sync_all" and not given["workspaces"] and len(given["given"]) < 2:
        return {"is_aiv_only": next(iter(given["given"]), given["is_aiv_only"])}
    elif function == "broadcast" and len(shape := given["src_shape"]) <= 2:
        axes = [at for at, size in enumerate(shape) if not isinstance(size, Scalar) and size == 1]
        if len(axes) == 1:
            given |= {"dim": len(shape), "axis": axes[0]}
    elif function == "mean" and given["acc_type"] is None:
        given["acc_type"] = float32
    return given


def vendor_lacks(name: str, given: Mapping[str, Any], arch: int) -> bool:
    """Such a call is written as its instructions."""
    if name in ("Cos", "Sin"):
        return arch == 2201 and given["config"] is not None
    if name == "IsNan":
        return given["src"].dtype is bfloat16
    if name in ("ReduceMax", "ReduceMin"):
        return arch == 2201 and given["src"].dtype not in (half, float32)
    if name == "AscendDequant":
        return given["dst"].dtype is half and not isinstance(given["deq_scale"], BaseTensor)
    if name in ("Transpose", "ConfusionTranspose"):
        return arch == 2201 and given["transpose_type"].name.endswith(("021", "102", "210"))
    return name in _ONLY_IN_OUR_HEADER or "::" in name


def element_of(name: str, parameter: str, dtype: DType) -> str:
    """The type that a call wants for a tensor. The DSL keeps bools as bytes."""
    tests = name.startswith(("Logical", "Is")) and parameter == "dst"
    if dtype.bits == 8 and (
        tests or (name, parameter) in (("Where", "condition"), ("TopK", "finish"))
    ):
        return "bool"
    return "uint8_t" if parameter == "temp_buffer" else element_type(dtype)


def scalar_type(name: str, parameter: str, given: Mapping[str, Any]) -> DType | None:
    """For a scalar that Python takes in any type. Most have that of the data."""
    if name in _TAKE_FLOATS or (name == "LayerNorm" and "rstd" in given):
        return float32
    first = ("dst",) if name in ("AscendAntiQuant", "Where") else ("src", "src0", "src1", "dst")
    tensors = (given.get(each) for each in (*first, *given) if each != parameter)
    return next((each.dtype for each in tensors if isinstance(each, BaseTensor)), None)
