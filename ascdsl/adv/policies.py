"""The quantisation calls of dav-3510, in which a policy says what shares a scale."""

from __future__ import annotations

import enum
from typing import Any

import attrs

from ascdsl.adv.elementwise import ALL_FLOATS
from ascdsl.adv.lanewise.evaluate import widened
from ascdsl.adv.lanewise.scratch import begin, expect, expect_struct
from ascdsl.adv.quantization import expect_factors, quantised, restored, scaled
from ascdsl.adv.structs import (
    AntiQuantizeConfig,
    AntiQuantizeParams,
    AscendAntiQuantConfig,
    AscendAntiQuantParam,
    AscendAntiQuantPolicy,
    AscendDeQuantConfig,
    AscendDeQuantParam,
    AscendDeQuantPolicy,
    AscendQuantParam,
    AscendQuantPolicy,
    DequantizeConfig,
    DequantizeParams,
    QuantConfig,
    QuantizeConfig,
    QuantizeParams,
)
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, Number, maximum
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType, float32, int8, int32

_NARROW = (int8, *dtypes.FP8, *dtypes.FP4)


@attrs.frozen
class _Direction:
    """What one of the three conversions takes."""

    dst_types: tuple[DType, ...]
    src_types: tuple[DType, ...]

    def run(
        self,
        call: str,
        tensors: tuple[LocalTensor, LocalTensor, Any, Any],
        shape: tuple[Int, Int, Int],
        temp_buffer: LocalTensor | None,
        config: Any,
        policy: enum.IntEnum,
        k_dim: int,
    ) -> None:
        dst, src, scale, offset = tensors
        expect(call, self.dst_types, dst=dst)
        expect(call, self.src_types, src=src)
        offset = offset if config.has_offset and min(dst.dtype.bits, src.dtype.bits) > 4 else None
        if self is _DEQUANTIZING and offset is not None:
            raise Fault(Kind.TYPE, f"{call} has no offset on the chip; leave has_offset off")
        expect_factors(call, ALL_FLOATS, scale=scale, offset=offset)
        formula = widened(restored)
        if self is _QUANTIZING:
            formula = quantised(dst.dtype, float32, config.round_mode)
        rows, width, group = shape
        scratch = begin(call, temp_buffer, beside=tensors)
        factors = [scale, offset]
        scaled(formula, dst, src, factors, (rows, width), policy.name, scratch, group, k_dim)


_QUANTIZING = _Direction(_NARROW, ALL_FLOATS)
_DEQUANTIZING = _Direction(ALL_FLOATS, (int32, float32))
_ANTI_QUANTIZING = _Direction(ALL_FLOATS, _NARROW)


@ascendc("Quantize<config, DstT=dst, SrcT=src>(dst, src, temp_buffer?, scale, offset, params)")
def quantize(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number | None,
    params: QuantizeParams,
    config: QuantizeConfig,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src * scale + offset, rounded to int8, fp8 or fp4, computed in float32."""
    expect_struct("quantize", QuantizeParams, params=params)
    expect_struct("quantize", QuantizeConfig, config=config)
    tensors, shape = (dst, src, scale, offset), (params.m, params.n, params.group_size)
    _QUANTIZING.run("quantize", tensors, shape, temp_buffer, config, config.policy, config.k_dim)


@ascendc("Dequantize<config, DstT=dst, SrcT=src>(dst, src, scale, offset, temp_buffer?, params)")
def dequantize(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number | None,
    params: DequantizeParams,
    config: DequantizeConfig,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src * scale, from int32 or float32, computed in float32."""
    expect_struct("dequantize", DequantizeParams, params=params)
    expect_struct("dequantize", DequantizeConfig, config=config)
    tensors, shape = (dst, src, scale, offset), (params.m, params.n, params.group_size)
    _DEQUANTIZING.run(
        "dequantize", tensors, shape, temp_buffer, config, config.policy, config.k_dim
    )


@ascendc("AntiQuantize<config, DstT=dst, SrcT=src>(dst, src, scale, offset, temp_buffer?, params)")
def anti_quantize(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number | None,
    params: AntiQuantizeParams,
    config: AntiQuantizeConfig,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = (src + offset) * scale, from int8, fp8 or fp4, computed in float32."""
    expect_struct("anti_quantize", AntiQuantizeParams, params=params)
    expect_struct("anti_quantize", AntiQuantizeConfig, config=config)
    tensors, shape = (dst, src, scale, offset), (params.m, params.n, params.group_size)
    _ANTI_QUANTIZING.run(
        "anti_quantize", tensors, shape, temp_buffer, config, config.policy, config.k_dim
    )


def _shape(call: str, para: Any, kind: type) -> tuple[Int, Int, Int]:
    expect_struct(call, kind, para=para)
    require(
        (para.n > 0) & (para.cal_count % maximum(para.n, 1) == 0),
        Kind.RANGE,
        f"{call}: cal_count is {para.cal_count}, which is not a multiple of n, {para.n}",
    )
    return para.cal_count // para.n, para.n, para.group_size


@ascendc(
    "AscendQuant<dstT=dst, srcT=src, scaleT=scale, _, config, policy>"
    "(dst, src, temp_buffer?, scale, offset, para)"
)
def quant_by_policy(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor,
    offset: LocalTensor | Number | None,
    para: AscendQuantParam,
    config: QuantConfig,
    policy: AscendQuantPolicy,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The older spelling of `quantize`."""
    call, tensors = "quant_by_policy", (dst, src, scale, offset)
    shape = _shape(call, para, AscendQuantParam)
    _QUANTIZING.run(call, tensors, shape, temp_buffer, config, policy, config.k_dim)


@ascendc(
    "AscendDequant<dstT=dst, srcT=src, scaleT=scale, config, policy>"
    "(dst, src, scale, offset, temp_buffer?, para)"
)
def dequant_by_policy(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor,
    offset: LocalTensor | Number | None,
    para: AscendDeQuantParam,
    config: AscendDeQuantConfig,
    policy: AscendDeQuantPolicy,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The older spelling of `dequantize`."""
    call, tensors = "dequant_by_policy", (dst, src, scale, offset)
    shape = _shape(call, para, AscendDeQuantParam)
    _DEQUANTIZING.run(call, tensors, shape, temp_buffer, config, policy, config.k_dim)


@ascendc(
    "AscendAntiQuant<dstT=dst, srcT=src, scaleT=scale, config, policy>"
    "(dst, src, scale, offset, temp_buffer?, para)"
)
def anti_quant_by_policy(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor,
    offset: LocalTensor | Number | None,
    para: AscendAntiQuantParam,
    config: AscendAntiQuantConfig,
    policy: AscendAntiQuantPolicy,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """The older spelling of `anti_quantize`."""
    call, tensors = "anti_quant_by_policy", (dst, src, scale, offset)
    shape = _shape(call, para, AscendAntiQuantParam)
    _ANTI_QUANTIZING.run(
        call, tensors, shape, temp_buffer, config, policy, config.k_dim ^ config.is_transpose
    )
