"""SoftmaxFlashV3, which shifts each part of a row by its mean before the softmax (PASA)."""

from __future__ import annotations

import functools

from ascdsl.adv import sizes
from ascdsl.adv.lanewise.control import pieces
from ascdsl.adv.lanewise.evaluate import MAX, SUM, apply, copy, reduce_rows
from ascdsl.adv.lanewise.operands import blocks, matrix, per_row
from ascdsl.adv.lanewise.scratch import Area, begin, expect, expect_struct
from ascdsl.adv.lanewise.values import Value, exp, filled
from ascdsl.adv.softmaxes import SOFTMAX_DEFAULT_CFG
from ascdsl.adv.structs import SoftmaxConfig, SoftMaxParams, SoftmaxTiling
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, saved
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import float32, half

_PARTS, _LANES, _BLOCK = 8, sizes.FLOAT_LANES, float32.c0


def _sum_parts(
    sums: LocalTensor, x: LocalTensor, width: Int, folded: LocalTensor, room: Area
) -> None:
    """As the vendor groups them: part i is repeat i, and block i of each repeat after the last."""
    apply(lambda: filled(0.0), folded, [], _LANES, room)
    for start, _ in pieces(width - _PARTS * _LANES, _LANES):
        apply(Value.__add__, folded, [folded, x[_PARTS * _LANES + start]], _LANES, room)
    reduce_rows(SUM, lambda x: x, sums, [matrix(folded, _BLOCK)], _BLOCK, room, _PARTS)
    reduce_rows(SUM, lambda x: x, folded, [matrix(x, _LANES)], _LANES, room, _PARTS)
    apply(Value.__add__, sums, [sums, folded], _PARTS, room)


@ascendc(
    "SoftmaxFlashV3<T=dst, U=mean, is_update, reuse_source, basic_block, data_format_nz, config>"
    "(dst, mean, exp_sum, max, src, exp_max, in_mean, in_exp_sum, in_max, temp_buffer?, tiling, "
    "params)"
)
def softmax_flash_v3(
    dst: LocalTensor,
    mean: LocalTensor,
    exp_sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor,
    in_mean: LocalTensor,
    in_exp_sum: LocalTensor,
    in_max: LocalTensor,
    tiling: SoftmaxTiling,
    params: SoftMaxParams,
    temp_buffer: LocalTensor | None = None,
    is_update: bool = False,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    config: SoftmaxConfig = SOFTMAX_DEFAULT_CFG,
) -> None:
    """`softmax_flash_v2` for half, after each eighth of a row is shifted by its own mean.

    The shift is (the eighth's mean - the row's mean) * alpha / (1 - alpha). With `is_update`,
    `mean` averages `loop_cnt` steps, and both maxima are shifted in the same way. `mean`,
    `exp_sum` and `max` have one block of float32 for each row, and each may be its input.
    """
    call = "softmax_flash_v3"
    expect(call, (half,), dst=dst, src=src)
    expect(call, (float32,), mean=mean, exp_sum=exp_sum, max=max)
    if is_update:
        expect(call, (half,), exp_max=exp_max)
        expect(call, (float32,), in_mean=in_mean, in_exp_sum=in_exp_sum, in_max=in_max)
    expect_struct(call, SoftMaxParams, params=params)
    if data_format_nz:
        raise Fault(Kind.TYPE, f"{call} takes only the ND format")
    width, steps = saved(params.src_k, "width"), params.loop_cnt
    require(
        (width >= _PARTS * _LANES) & (width % _LANES == 0) & (params.split_mean_cnt == _PARTS),
        Kind.RANGE,
        f"{call}: src_k is {width} and split_mean_cnt is {params.split_mean_cnt}; give a multiple "
        f"of {_LANES} from {_PARTS * _LANES} up, and {_PARTS}",
    )
    gain, part = saved(params.alpha / (1 - params.alpha), "gain"), width // _PARTS
    scratch = begin(call, temp_buffer, sizes.softmax_flash_v3_row(width), beside=(dst, src))
    (x, folded, sums, one, centre, peak, old), room = scratch.keep(width, _LANES, *[_BLOCK] * 5)
    block = functools.partial(apply, width=_BLOCK, scratch=room)
    for row, _ in pieces(params.src_m, 1, "row"):
        own = row * _BLOCK
        apply(lambda x: x, x, [src[row * width]], width, room)
        _sum_parts(sums, x, width, folded, room)
        reduce_rows(SUM, lambda x: x, one, [sums], _PARTS, room)
        block(lambda total: total / width, centre, [per_row(one)])
        block(lambda total, mean: (mean - total / part) * gain, sums, [sums, centre])
        apply(Value.__sub__, matrix(x, part), [matrix(x, part), per_row(sums)], part, room, _PARTS)
        reduce_rows(MAX, lambda x: x, one, [x], width, room)
        block(lambda peak: peak, peak, [per_row(one)])
        if is_update:
            before = in_mean[own]
            block(lambda now, then: (then * (steps - 1) + now) / steps, sums, [centre, before])
            block(lambda x, then, new: (then - new) * gain + x, old, [in_max[own], before, sums])
            block(lambda now, new: (now - new) * gain, centre, [centre, sums])
            block(lambda x, shift, old: (x + shift).at_least(old), max[own], [peak, centre, old])
            block(Value.__sub__, peak, [max[own], centre])
            block(lambda old, new: exp(old - new), old, [old, max[own]])
            apply(lambda x: x, exp_max[row * half.c0], [blocks(old)], half.c0, room)
            block(Value.__mul__, old, [old, in_exp_sum[own]])
        else:
            copy(max[own], peak, _BLOCK)
            block(lambda: filled(0.0), old, [])
        copy(mean[own], sums if is_update else centre, _BLOCK)
        apply(lambda x, peak: exp(x - peak), x, [x, blocks(peak)], width, room)
        apply(lambda x: x, dst[row * width], [x], width, room)
        reduce_rows(SUM, lambda x: x, one, [x], width, room)
        block(Value.__add__, exp_sum[own], [old, per_row(one)])
