"""The backward pass of LayerNorm. It computes in float32."""

from __future__ import annotations

from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import FLOATS
from ascdsl.adv.lanewise.control import pieces, provided
from ascdsl.adv.lanewise.evaluate import SUM, apply, reduce_rows, widened
from ascdsl.adv.lanewise.operands import matrix, per_row
from ascdsl.adv.lanewise.scratch import WORKING_BYTES, begin, expect, expect_struct
from ascdsl.adv.lanewise.values import Value, filled, sqrt
from ascdsl.adv.normalization import shape_in
from ascdsl.adv.structs import LayerNormGradBetaTiling, LayerNormGradShapeInfo, LayerNormGradTiling
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import DataFormat, LocalTensor
from ascdsl.language.scalars import Number, convert, saved
from ascdsl_isa.diagnostics import Fault, Kind


@ascendc(
    "LayerNormGrad<T=pd_x, is_reuse_source>"
    "(pd_x, res_for_gamma, dy, x, variance, mean, gamma, temp_buffer?, epsilon, tiling, "
    "shape_info?)"
)
def layer_norm_grad(
    pd_x: LocalTensor,
    res_for_gamma: LocalTensor,
    dy: LocalTensor,
    x: LocalTensor,
    variance: LocalTensor,
    mean: LocalTensor,
    gamma: LocalTensor,
    epsilon: Number,
    tiling: LayerNormGradTiling,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    shape_info: LayerNormGradShapeInfo | None = None,
) -> None:
    """pd_x is the gradient of `layer_norm` with respect to x, where dy is that of its result.

    res_for_gamma = (x - mean) / sqrt(variance + epsilon), which `layer_norm_grad_beta` takes.
    """
    call = "layer_norm_grad"
    expect(call, FLOATS, pd_x=pd_x, res_for_gamma=res_for_gamma, dy=dy, x=x, gamma=gamma)
    expect(call, None, x=x, variance=variance, mean=mean)
    expect_struct(call, LayerNormGradTiling, tiling=tiling)
    if shape_info is not None and shape_info.data_format is not DataFormat.ND:
        raise Fault(Kind.TYPE, f"{call} takes only DataFormat.ND")
    overwrites_x = saved(pd_x.address == x.address, "overwrites_x")
    require(
        (overwrites_x & (res_for_gamma.address == dy.address)) == 0,
        Kind.RANGE,
        f"{call} with pd_x in place of x and res_for_gamma in place of dy is not modelled; "
        "swap the two outputs",
    )
    rows, pitch, width = shape_in(call, tiling)
    least = sizes.layer_norm_grad(rows, pitch, x.dtype.sizeof(), is_reuse_source, get_target().arch)
    kept, room = begin(
        call, temp_buffer, least[1], beside=(pd_x, res_for_gamma, dy, x, gamma)
    ).keep(*[rows] * 5, working=2 * WORKING_BYTES)
    centre, rstd, slope, offset, drift = kept
    apply(lambda mean: mean, centre, [mean], rows, room)
    epsilon = convert(epsilon, x.dtype)
    apply(widened(lambda variance: 1 / sqrt(variance + epsilon)), rstd, [variance], rows, room)

    sources = [matrix(dy, pitch), gamma, matrix(x, pitch), per_row(centre)]
    weighted = widened(lambda dy, gamma, x, mean: dy * gamma * (x - mean))
    reduce_rows(SUM, weighted, slope, sources, width, room, rows)
    reduce_rows(SUM, widened(Value.__mul__), offset, sources[:2], width, room, rows)
    reduce_rows(SUM, widened(Value.__sub__), drift, sources[2:], width, room, rows)

    def through_variance(total: Value, rstd: Value) -> Any:
        return total * rstd * rstd * rstd * (-1 / width)

    def through_mean(total: Value, rstd: Value, slope: Value, drift: Value) -> Any:
        return (total * rstd + slope * drift) * (-1 / width)

    def gradient(dy: Value, gamma: Value, x: Value, mean: Value, *of_row: Value) -> Value:
        rstd, slope, offset = of_row
        return dy * gamma * rstd + (x - mean) * slope + offset

    def normalise() -> None:
        formula = widened(lambda x, mean, rstd: (x - mean) * rstd)
        given = [*sources[2:], per_row(rstd)]
        apply(formula, matrix(res_for_gamma, pitch), given, pitch, room, rows)

    apply(through_variance, slope, [slope, rstd], rows, room)
    apply(through_mean, offset, [offset, rstd, slope, drift], rows, room)
    for _ in provided(overwrites_x):
        normalise()
    given = [*sources, *map(per_row, (rstd, slope, offset))]
    apply(widened(gradient), matrix(pd_x, pitch), given, pitch, room, rows)
    for _ in provided(overwrites_x == 0):
        normalise()


@ascendc(
    "LayerNormGradBeta<T=pd_gamma, is_reuse_source>"
    "(pd_gamma, pd_beta, res_for_gamma, dy, temp_buffer?, tiling)"
)
def layer_norm_grad_beta(
    pd_gamma: LocalTensor,
    pd_beta: LocalTensor,
    res_for_gamma: LocalTensor,
    dy: LocalTensor,
    tiling: LayerNormGradBetaTiling,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """pd_gamma sums the rows of dy * res_for_gamma, and pd_beta sums the rows of dy."""
    call = "layer_norm_grad_beta"
    expect(call, FLOATS, pd_gamma=pd_gamma, pd_beta=pd_beta, res_for_gamma=res_for_gamma, dy=dy)
    expect_struct(call, LayerNormGradBetaTiling, tiling=tiling)
    rows, pitch, _ = shape_in(call, tiling)
    least = sizes.layer_norm_grad_beta(1, pitch, dy.dtype.sizeof())
    (gamma, beta), room = begin(
        call, temp_buffer, least, beside=(pd_gamma, pd_beta, res_for_gamma, dy)
    ).keep(pitch, pitch)
    for total in (gamma, beta):
        apply(lambda: filled(0.0), total, [], pitch, room)
    for row, _ in pieces(rows, 1, "row"):
        sources = [each[row * pitch] for each in (dy, res_for_gamma)]
        apply(widened(lambda a, b, total: a * b + total), gamma, [*sources, gamma], pitch, room)
        apply(widened(Value.__add__), beta, [sources[0], beta], pitch, room)
    apply(lambda total: total, pd_gamma, [gamma], pitch, room)
    apply(lambda total: total, pd_beta, [beta], pitch, room)
