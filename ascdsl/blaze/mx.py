"""MX scales. These kernels move fp8 and fp4 alike as bytes, and so count K in bytes."""

from __future__ import annotations

from typing import Any

from ascdsl.adv.matmul import companions
from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl_isa.instructions.cube.mmad import MX_K
from ascdsl_isa.machine import dtypes

AS_BYTES = dtypes.fp8_e4m3fn
SCALE_K = 32
"""Elements of K that share a scale."""


def check_mx_depth(k: int) -> None:
    if k % MX_K:
        raise ValueError(
            f"K is {k}, but with MX scales it must be a multiple of {MX_K}; pad with zeros"
        )


def scale_bytes(tiling: BlockTiling, scale_k: Any) -> tuple[Any, Any]:
    """The room in L1 for A's scales and for B's, in packets that cover `scale_k` elements."""
    return companions.scale_bytes(tiling, AS_BYTES, scale_k)
