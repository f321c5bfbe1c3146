"""RmsNorm, LayerNorm, DeepNorm and Welford's steps. They compute in float32."""

from __future__ import annotations

from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import ALL_FLOATS, FLOATS
from ascdsl.adv.lanewise.control import provided
from ascdsl.adv.lanewise.evaluate import SUM, Formula, apply, copy, reduce_rows, widened
from ascdsl.adv.lanewise.operands import Operand, matrix, per_row
from ascdsl.adv.lanewise.scratch import Area, begin, each_row, expect, expect_struct
from ascdsl.adv.lanewise.values import Value, filled, negative, position, sqrt, where
from ascdsl.adv.structs import (
    DeepNormTiling,
    LayerNormConfig,
    LayerNormPara,
    LayerNormSeparateTiling,
    LayerNormTiling,
    NormalizeConfig,
    NormalizePara,
    ReducePattern,
    RmsNormTiling,
    WelfordFinalizeConfig,
    WelfordFinalizePara,
    WelfordUpdateConfig,
    WelfordUpdateParam,
)
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Int, Number, convert, maximum, saved, select
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import float32, int32

LNCFG_NORM = LayerNormConfig()
NLCFG_NORM = NormalizeConfig()
WFUPDATE_DEFAULT_CFG = WelfordUpdateConfig()
WFFINALIZE_DEFAULT_CFG = WelfordFinalizeConfig()


def shape_in(call: str, tiling: Any) -> tuple[Any, Any, Any]:
    """The number of rows, their pitch and their width."""
    pitch, original = tiling.h_length, tiling.original_h_length
    width = saved(select(original > 0, original, pitch), "width")
    require(
        (width > 0) & (width <= pitch),
        Kind.RANGE,
        f"{call}: the tiling has h_length {pitch} and original_h_length {original}; fill it in "
        "with its function in ascdsl.lib.host",
    )
    return saved(tiling.b_length * tiling.s_length, "rows"), pitch, width


def _on_2201(least: Int) -> Int:
    """The vendor's calls for dav-3510 work in registers."""
    return least if get_target().arch == 2201 else 0


def _rstd(variance: Value, epsilon: Number) -> Value:
    return 1 / sqrt(variance + epsilon)


@ascendc("RmsNorm<T=dst, basic_block>(dst, src, gamma, temp_buffer?, epsilon, tiling)")
def rmsnorm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: Number,
    tiling: RmsNormTiling,
    temp_buffer: LocalTensor | None = None,
    basic_block: bool = False,
) -> None:
    """dst = src / sqrt(mean(src ** 2) + epsilon) * gamma, for each row of half or float32."""
    expect("rmsnorm", FLOATS, dst=dst, src=src, gamma=gamma)
    expect_struct("rmsnorm", RmsNormTiling, tiling=tiling)
    rows, pitch, width = shape_in("rmsnorm", tiling)
    least = sizes.rmsnorm(1, pitch, src.dtype.sizeof())
    (scale,), room = begin("rmsnorm", temp_buffer, least, beside=(dst, src, gamma)).keep(rows)
    x, epsilon = matrix(src, pitch), convert(epsilon, src.dtype)
    share = select(tiling.reciprocal_of_h_length > 0, tiling.reciprocal_of_h_length, 1 / width)
    reduce_rows(SUM, widened(lambda x: x * x), scale, [x], width, room, rows)
    apply(lambda total: _rstd(total * share, epsilon), scale, [scale], rows, room)
    scaled = widened(lambda x, scale, gamma: x * scale * gamma)
    apply(scaled, matrix(dst, pitch), [x, per_row(scale), gamma], pitch, room, rows)


rms_norm = rmsnorm


def _moments(
    mean: LocalTensor,
    variance: LocalTensor,
    sources: list[Operand],
    rows: Int,
    width: Int,
    room: Area,
    formula: Formula = lambda x: x,
) -> None:
    """Those of each row of formula(*sources)."""

    def squared_distance(mean: Value, *terms: Value) -> Value:
        distance = formula(*terms) - mean
        return distance * distance

    reduce_rows(SUM, widened(formula), mean, sources, width, room, rows)
    apply(lambda total: total / width, mean, [mean], rows, room)
    sources = [per_row(mean), *sources]
    reduce_rows(SUM, widened(squared_distance), variance, sources, width, room, rows)
    apply(lambda total: total / width, variance, [variance], rows, room)


@widened
def _normalised(x: Value, mean: Value, rstd: Value, gamma: Any, beta: Any) -> Value:
    y = (x - mean) * rstd
    y = y if gamma is None else y * gamma
    return y if beta is None else y + beta


def _affine(
    call: str,
    src: LocalTensor,
    config: LayerNormConfig | NormalizeConfig,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
) -> list[LocalTensor | None]:
    used = {"gamma": gamma} if not config.is_no_gamma else {}
    used |= {"beta": beta} if not config.is_no_beta else {}
    expect(call, tuple({src.dtype: None, float32: None}), **used)
    return [used.get("gamma"), used.get("beta")]


@ascendc(
    "LayerNorm<T=dst, is_reuse_source>"
    "(dst, mean, variance, src, gamma, beta, temp_buffer?, epsilon, tiling)"
)
def layer_norm(
    dst: LocalTensor,
    mean: LocalTensor,
    variance: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: Number,
    tiling: LayerNormTiling,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = (src - mean) / sqrt(variance + epsilon) * gamma + beta, for each row.

    `mean` and `variance` get one element for each row.
    """
    call = "layer_norm"
    expect(call, FLOATS, dst=dst, mean=mean, variance=variance, src=src, gamma=gamma, beta=beta)
    expect_struct(call, LayerNormTiling, tiling=tiling)
    rows, pitch, width = shape_in(call, tiling)
    least = sizes.layer_norm(rows, 1, pitch, 2 if is_reuse_source and src.dtype is float32 else 3)
    (centre, spread), room = begin(call, temp_buffer, least, beside=(dst, src, gamma, beta)).keep(
        rows, rows
    )
    x = matrix(src, pitch)
    _moments(centre, spread, [x], rows, width, room)
    apply(lambda x: x, mean, [centre], rows, room)
    apply(lambda x: x, variance, [spread], rows, room)
    apply(_rstd, spread, [spread, convert(epsilon, src.dtype)], rows, room)
    sources = [x, per_row(centre), per_row(spread), gamma, beta]
    apply(_normalised, matrix(dst, pitch), sources, pitch, room, rows)


@ascendc(
    "DeepNorm<T=dst, is_reuse_source, basic_block>"
    "(dst, mean, variance, src, gx, beta, gamma, temp_buffer?, alpha, epsilon, tiling)"
)
def deep_norm(
    dst: LocalTensor,
    mean: LocalTensor,
    variance: LocalTensor,
    src: LocalTensor,
    gx: LocalTensor,
    beta: LocalTensor,
    gamma: LocalTensor,
    alpha: Number,
    epsilon: Number,
    tiling: DeepNormTiling,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    basic_block: bool = False,
) -> None:
    """`layer_norm` of alpha * src + gx.

    The manual calls the third output rstd, but the vendor's code writes the variance there.
    """
    call = "deep_norm"
    expect(call, FLOATS, dst=dst, mean=mean, variance=variance, src=src, gamma=gamma, beta=beta)
    expect(call, None, src=src, gx=gx)
    expect_struct(call, DeepNormTiling, tiling=tiling)
    rows, pitch, width = shape_in(call, tiling)
    least = sizes.layer_norm(rows, 1, pitch, 2 if is_reuse_source and src.dtype is float32 else 3)
    (centre, spread), room = begin(
        call, temp_buffer, least, beside=(dst, src, gx, beta, gamma)
    ).keep(rows, rows)
    alpha, terms = convert(alpha, src.dtype), [matrix(src, pitch), matrix(gx, pitch)]
    residual = widened(lambda x, gx: x * alpha + gx)
    _moments(centre, spread, terms, rows, width, room, residual)
    apply(lambda x: x, mean, [centre], rows, room)
    apply(lambda x: x, variance, [spread], rows, room)
    apply(_rstd, spread, [spread, convert(epsilon, src.dtype)], rows, room)

    def result(x: Value, gx: Value, *others: Value) -> Value:
        return _normalised(residual(x, gx), *others)

    sources = [*terms, per_row(centre), per_row(spread), gamma, beta]
    apply(result, matrix(dst, pitch), sources, pitch, room, rows)


@ascendc(
    "LayerNorm<U=gamma, T=dst, is_reuse_source, config>"
    "(dst, mean, rstd, src, gamma, beta, epsilon, temp_buffer?, para, tiling)"
)
def layer_norm_rstd(
    dst: LocalTensor,
    mean: LocalTensor,
    rstd: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: Number,
    para: LayerNormPara,
    tiling: LayerNormSeparateTiling,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: LayerNormConfig = LNCFG_NORM,
) -> None:
    """The LayerNorm that gives each row's mean and 1 / sqrt(variance + epsilon), as float32."""
    call = "layer_norm_rstd"
    expect(call, ALL_FLOATS, dst=dst, src=src)
    expect_struct(call, LayerNormPara, para=para)
    affine = _affine(call, src, config, gamma, beta)
    rows, width, pitch = para.a_length, para.r_length, para.r_length_with_padding
    (centre, spread, scale), room = begin(
        call, temp_buffer, _on_2201(pitch * 8), beside=(dst, src, gamma, beta)
    ).keep(*[rows] * 3)
    x = matrix(src, pitch)
    _moments(centre, spread, [x], rows, width, room)
    apply(_rstd, scale, [spread, epsilon], rows, room)
    if not config.is_only_output:
        expect(call, (float32,), mean=mean, rstd=rstd)
        copy(mean, centre, rows)
        copy(rstd, scale if config.is_output_rstd else spread, rows)
    sources = [x, per_row(centre), per_row(scale), *affine]
    apply(_normalised, matrix(dst, pitch), sources, width, room, rows)


@ascendc(
    "Normalize<U=gamma, T=dst, is_reuse_source, config>"
    "(dst, rstd, mean, variance, src, gamma, beta, temp_buffer?, epsilon, para)"
)
def normalize(
    dst: LocalTensor,
    rstd: LocalTensor,
    mean: LocalTensor,
    variance: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor | None,
    beta: LocalTensor | None,
    epsilon: Number,
    para: NormalizePara,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: NormalizeConfig = NLCFG_NORM,
) -> None:
    """The last step of `layer_norm_rstd`, for rows whose mean and variance are known."""
    expect("normalize", ALL_FLOATS, dst=dst, src=src)
    expect("normalize", (float32,), mean=mean, variance=variance)
    expect_struct("normalize", NormalizePara, para=para)
    if config.reduce_pattern is not ReducePattern.AR:
        raise Fault(Kind.TYPE, "normalize takes only ReducePattern.AR")
    affine = _affine("normalize", src, config, gamma, beta)
    rows, pitch = para.a_length, para.r_length_with_padding
    (scale,), room = begin(
        "normalize", temp_buffer, _on_2201(pitch * 8), beside=(dst, src, gamma, beta)
    ).keep(rows)
    apply(_rstd, scale, [variance, epsilon], rows, room)
    sources = [matrix(src, pitch), each_row(mean, rows), per_row(scale), *affine]
    apply(_normalised, matrix(dst, pitch), sources, para.r_length, room, rows)
    if not config.is_only_output:
        expect("normalize", (float32,), rstd=rstd)
        copy(rstd, scale, rows)


@ascendc(
    "WelfordUpdate<T=src, U=mean, is_reuse_source, config>"
    "(mean, variance, in_mean, in_variance, src, temp_buffer?, para)"
)
def welford_update(
    mean: LocalTensor,
    variance: LocalTensor,
    in_mean: LocalTensor,
    in_variance: LocalTensor,
    src: LocalTensor,
    para: WelfordUpdateParam,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: WelfordUpdateConfig = WFUPDATE_DEFAULT_CFG,
) -> None:
    """Each lane takes one more value into its running mean and its sum of squared distances."""
    call = "welford_update"
    expect(call, (float32,), mean=mean, variance=variance, in_mean=in_mean, in_variance=in_variance)
    expect(call, ALL_FLOATS, src=src)
    expect_struct(call, WelfordUpdateParam, para=para)
    require(para.rn_length == 1, Kind.RANGE, f"{call}: rn_length is {para.rn_length}; give 1")
    scratch = begin(
        call,
        temp_buffer,
        _on_2201(sizes.REPEAT_BYTES),
        beside=(mean, variance, in_mean, in_variance, src),
    )
    for _ in provided((not config.is_inplace) & (para.ab_compute_length < para.ab_length)):
        copy(mean, in_mean, para.ab_length)
        copy(variance, in_variance, para.ab_length)

    def moved(x: Value, mean: Value) -> Value:
        return (x - mean) * para.n_rec + mean

    def grown(x: Value, mean: Value, squares: Value) -> Value:
        return (x - moved(x, mean)) * (x - mean) + squares

    count = para.ab_compute_length
    apply(widened(grown), variance, [src, in_mean, in_variance], count, scratch)
    apply(widened(moved), mean, [src, in_mean], count, scratch)


@ascendc(
    "WelfordFinalize<is_reuse_source, config>"
    "(mean, variance, in_mean, in_variance, temp_buffer?, para)",
    "WelfordFinalize<is_reuse_source, config>"
    "(mean, variance, in_mean, in_variance, counts, temp_buffer?, para)",
)
def welford_finalize(
    mean: LocalTensor,
    variance: LocalTensor,
    in_mean: LocalTensor,
    in_variance: LocalTensor,
    para: WelfordFinalizePara,
    counts: LocalTensor | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: WelfordFinalizeConfig = WFFINALIZE_DEFAULT_CFG,
) -> None:
    """Combines the lanes of `welford_update` into mean[0] and variance[0].

    `counts` may say, as int32, how many values each lane has taken.
    """
    call = "welford_finalize"
    expect(call, (float32,), mean=mean, variance=variance, in_mean=in_mean, in_variance=in_variance)
    expect_struct(call, WelfordFinalizePara, para=para)
    even: Any = (para.tail_count == 0) | (para.tail_count_length == 0)
    if counts is not None:
        expect(call, (int32,), counts=counts)
        even = False
    head, tail = (select(even, para.rn_length, each) for each in (para.head_count, para.tail_count))

    def taken(count: Value | None) -> Value:
        if count is not None:
            return count.to(float32)
        return where(negative(position() - para.head_count_length), head, tail)

    def weighted(x: Value, count: Value | None) -> Value:
        return x * taken(count)

    def squares(x: Value, own: Value, count: Value | None, centre: Value) -> Value:
        distance = x - centre
        return distance * distance * taken(count) + own

    (centre, spread), room = begin(
        call,
        temp_buffer,
        _on_2201(sizes.WELFORD_FINALIZE),
        beside=(mean, variance, in_mean, in_variance, counts),
    ).keep(1, 1)
    lanes = para.ab_length
    reduce_rows(SUM, weighted, centre, [in_mean, counts], lanes, room)
    share = select(even, para.ab_rec / maximum(para.rn_length, 1), para.r_rec)
    apply(Value.__mul__, centre, [centre, share], 1, room)
    sources = [in_mean, in_variance, counts, per_row(centre)]
    reduce_rows(SUM, squares, spread, sources, lanes, room)
    share = para.r_rec_with_correction if config.is_correction else para.r_rec
    for dst, total, factor in ((mean, centre, 1), (variance, spread, share)):
        if get_target().arch == 2201:  # as the vendor's does
            apply(lambda: filled(0.0), dst, [], float32.c0, room)
        apply(Value.__mul__, dst, [total, factor], 1, room)
