"""The high-level Matmul and other routines, written in the DSL."""

from typing import NoReturn

from ascdsl.adv import enums as enums
from ascdsl.adv.formulas import QuantConfig, SoftmaxTiling, quant, softmax
from ascdsl.adv.matmul.client import Matmul, register_matmul
from ascdsl.adv.matmul.config import (
    MatmulBatchParams,
    MatmulConfig,
    MatmulFuncParams,
    MatmulQuantParams,
    MatmulShapeParams,
    MatmulType,
    get_basic_config,
    get_ib_share_norm_config,
    get_mdl_config,
    get_mm_config,
    get_normal_config,
    get_special_basic_config,
    get_special_mdl_config,
)
from ascdsl.adv.tiling import TCubeTiling
from ascdsl_isa.diagnostics import suggestion

__all__ = [
    "Matmul",
    "MatmulBatchParams",
    "MatmulConfig",
    "MatmulFuncParams",
    "MatmulQuantParams",
    "MatmulShapeParams",
    "MatmulType",
    "QuantConfig",
    "SoftmaxTiling",
    "TCubeTiling",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_mdl_config",
    "get_mm_config",
    "get_normal_config",
    "get_special_basic_config",
    "get_special_mdl_config",
    "quant",
    "register_matmul",
    "softmax",
]


def __getattr__(name: str) -> NoReturn:
    remedy = suggestion(name, __all__) or "; asc.adv has Matmul, quant and softmax"
    raise AttributeError(f"asc.adv.{name} is not modelled{remedy}")
