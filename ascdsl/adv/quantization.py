"""Scaling to and from few bits."""

from __future__ import annotations

from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import ALL_FLOATS, FLOATS, element_count
from ascdsl.adv.lanewise.control import pieces
from ascdsl.adv.lanewise.evaluate import Formula, apply, widened
from ascdsl.adv.lanewise.operands import matrix
from ascdsl.adv.lanewise.scratch import Area, Scratch, begin, each_row, expect, expect_struct, sized
from ascdsl.adv.lanewise.values import Term, Value, gathered, position
from ascdsl.adv.structs import (
    AntiQuantShapeInfo,
    DeQuantMode,
    DequantParams,
    QuantConfig,
)
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import (
    Int,
    Number,
    convert,
    is_number,
    maximum,
    minimum,
    round_up,
    saved,
    select,
)
from ascdsl.language.vector import RoundMode
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType, bfloat16, float32, half, int8, int32, uint64

ASCEND_QUANT_DEFAULT_CFG = QuantConfig()
_QUANT_LEAST_BYTES = 64
"""The vendor asks for 512, but kernels that give only this much have always run here."""


def expect_factors(call: str, types: tuple[DType, ...], **factors: object) -> None:
    tensors = {
        name: each for name, each in factors.items() if not (each is None or is_number(each))
    }
    expect(call, types, **tensors)


def scaled(
    formula: Formula,
    dst: LocalTensor,
    src: LocalTensor,
    factors: list[Any],
    shape: tuple[Int, Int],
    policy: str,
    scratch: Scratch | Area,
    group: Int = 0,
    k_dim: int = 1,
) -> None:
    """dst = formula(src, *factors), where the policy says which elements share a factor."""
    rows, width = shape
    tensors = [each for each in factors if isinstance(each, LocalTensor)]
    if not tensors:
        apply(formula, dst, [src, *factors], rows * width, scratch)
        return
    if policy == "PER_GROUP":
        require(group > 0, Kind.RANGE, f"group_size is {group}; give a multiple of 32")
    if policy == "PER_GROUP" and k_dim == 1:
        require(
            width % group == 0,
            Kind.RANGE,
            f"rows of {width} elements end in a part of a group of {group}, which is not "
            "modelled; pad them to whole groups",
        )
        policy, rows, width = "PER_TOKEN", rows * (width // group), group
    elif policy == "PER_TENSOR":
        policy, rows, width = "PER_TOKEN", 1, rows * width
    y, x = matrix(dst, width), matrix(src, width)
    for row, height in pieces(rows, group if policy == "PER_GROUP" else None, "row"):
        first = row // group * width if policy == "PER_GROUP" else 0
        shared = [
            (each_row(each, rows) if policy == "PER_TOKEN" else each[first])
            if each in tensors
            else each
            for each in factors
        ]
        apply(formula, y.at(row, 0), [x.at(row, 0), *shared], width, scratch, height)


def quantised(dtype: DType, wide: DType, mode: RoundMode = RoundMode.CAST_RINT) -> Formula:
    def formula(x: Value, scale: Term, offset: Term | None) -> Value:
        return (x * scale if offset is None else x * scale + offset).to(dtype, mode)

    return widened(formula, wide)


def restored(x: Value, scale: Term, offset: Term | None = None) -> Value:
    return (x if offset is None else x + offset) * scale


_QUANT_ARGUMENTS = (
    "(dst, src, temp_buffer?, scale: Number, offset: Number, count?)",
    "(dst, src, temp_buffer?, scale: LocalTensor, offset)",
    "(dst, src, temp_buffer?, scale: LocalTensor, offset: Number, scale_count, count)",
    "(dst, src, temp_buffer?, scale: LocalTensor, offset: LocalTensor, scale_count, offset_count, "
    "count)",
)


@ascendc(
    *(f"AscendQuant<T=src, reuse_source, config>{each}" for each in _QUANT_ARGUMENTS),
    *(f"AscendQuant<dstT, srcT, reuse_source>{each}" for each in _QUANT_ARGUMENTS),
)
def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | Number,
    offset: LocalTensor | Number,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
    scale_count: Int | None = None,
    offset_count: Int | None = None,
) -> None:
    """dst = src * scale + offset, computed in half and rounded to the nearest int8.

    A tensor of `scale_count` scales or offsets has one for each column. On dav-3510, src may be
    bfloat16 and dst may be fp8, and then the call computes in float32.
    """
    newer = get_target().arch == 3510
    expect("quant", (int8, *dtypes.FP8) if newer else (int8,), dst=dst)
    expect("quant", ALL_FLOATS if newer else FLOATS, src=src)
    expect_factors("quant", (src.dtype,), scale=scale, offset=offset)
    config = config or ASCEND_QUANT_DEFAULT_CFG
    total = config.calc_count or (src.get_size() if count is None else count)
    shape: tuple[Int, Int] = 1, total
    if columns := next((x for x in (scale, offset) if isinstance(x, LocalTensor)), None):
        width = config.scale_count or element_count("quant", scale_count, columns)
        require(
            (width > 0) & (total % maximum(width, 1) == 0),
            Kind.RANGE,
            f"quant: {total} elements are not whole rows of {width}, the number of scales",
        )
        shape = total // width, width
    wide = half if dst.dtype is int8 and src.dtype is not bfloat16 else float32
    scratch = begin("quant", temp_buffer, _QUANT_LEAST_BYTES, beside=(dst, src, scale, offset))
    scaled(quantised(dst.dtype, wide), dst, src, [scale, offset], shape, "PER_CHANNEL", scratch)


_DEQUANT = "AscendDequant<dstT=dst, scaleT=deq_scale, mode>"


@ascendc(
    f"{_DEQUANT}(dst, src, deq_scale, temp_buffer?, params)",
    f"{_DEQUANT}(dst, src, deq_scale: LocalTensor, temp_buffer?, count?)",
)
def dequant(
    dst: LocalTensor,
    src: LocalTensor,
    deq_scale: LocalTensor | Number,
    params: DequantParams | None = None,
    temp_buffer: LocalTensor | None = None,
    count: Int | None = None,
    mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW,
) -> None:
    """dst = src * deq_scale, from int32. A tensor has one scale for each column.

    The rows of dst are padded to 32 bytes. A uint64 scale holds a float32 in its low half. Without
    `params`, the rows are as long as deq_scale, and hold `count` elements in all.
    """
    expect("dequant", ALL_FLOATS, dst=dst)
    expect("dequant", (int32,), src=src)
    expect_factors("dequant", (float32, bfloat16, uint64), deq_scale=deq_scale)
    if params is None:
        total = element_count("dequant", count, src)
        width = deq_scale.get_size() if isinstance(deq_scale, LocalTensor) else total
        width = minimum(maximum(width, 1), total)
        params = DequantParams(total // maximum(width, 1), width, width)
    expect_struct("dequant", DequantParams, params=params)
    rows, pitch, width = params.m, params.n, params.cal_count
    require(
        (width > 0) & (width <= pitch),
        Kind.RANGE,
        f"dequant: cal_count is {width}, but must be from 1 to n, which is {pitch}",
    )
    if mode is DeQuantMode.DEQUANT_WITH_SINGLE_ROW:
        splits = (rows == 1) & (width % dst.dtype.c0 == 0) & (pitch % width == 0)
        rows, pitch = select(splits, pitch // width, rows), select(splits, width, pitch)
    scratch = begin("dequant", temp_buffer, sizes.dequant(1, width), beside=(dst, src, deq_scale))
    room: Scratch | Area = scratch
    if isinstance(deq_scale, LocalTensor) and deq_scale.dtype is uint64:
        words = sized(deq_scale.reinterpret_cast(float32), 2 * width)
        (deq_scale,), room = scratch.keep(width)
        apply(lambda: gathered(words, position() * 2), deq_scale, [], width, room)
    y, sources = matrix(dst, round_up(pitch, dst.dtype.c0)), [matrix(src, pitch), deq_scale]
    apply(widened(restored), y, sources, width, room, saved(rows, "rows"))


_ANTI_QUANT = "AscendAntiQuant<SrcT=src, DstT=dst, is_transpose>"


@ascendc(
    f"{_ANTI_QUANT}(dst, src, offset, scale, temp_buffer?, k, shape_info?)",
    f"{_ANTI_QUANT}(dst, src, scale, temp_buffer, k, shape_info?)",
)
def anti_quant(
    dst: LocalTensor,
    src: LocalTensor,
    offset: LocalTensor | Number | None,
    scale: LocalTensor | Number,
    k: Int,
    temp_buffer: LocalTensor | None = None,
    is_transpose: bool = False,
    shape_info: AntiQuantShapeInfo | None = None,
) -> None:
    """dst = (src + offset) * scale, for all of src. The offset may be None.

    src is [k, n], and a tensor of scales is [groups, n]. With `is_transpose`, src is [n, k], and
    the scales are [n, groups].
    """
    expect("anti_quant", (half, bfloat16), dst=dst)
    expect("anti_quant", (int8, dtypes.int4, *dtypes.FP8), src=src)
    expect_factors("anti_quant", (dst.dtype,), scale=scale, offset=offset)
    total = element_count("anti_quant", None, src)
    require(
        (k > 0) & (total % maximum(k, 1) == 0),
        Kind.RANGE,
        f"anti_quant: {src.name} has {total} elements, which is not a multiple of k, {k}",
    )
    n, groups = saved(total // k, "n"), 1
    factors = [convert(each, dst.dtype) if is_number(each) else each for each in (scale, offset)]
    if isinstance(scale, LocalTensor):
        info = shape_info or AntiQuantShapeInfo()
        stated = info.scale_width if is_transpose else info.scale_height
        by_size = select(scale.get_size() > round_up(n, scale.dtype.c0), scale.get_size() // n, 1)
        groups = select(stated > 0, stated, by_size)
    formula = widened(restored, half if dst.dtype is half and not src.dtype.floating else float32)
    shape, scratch = (
        (n, k) if is_transpose else (k, n),
        begin("anti_quant", temp_buffer, beside=(dst, src, offset, scale)),
    )
    scaled(formula, dst, src, factors, shape, "PER_GROUP", scratch, k // groups, int(is_transpose))
