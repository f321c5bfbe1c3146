"""The softmax family. It computes in float32, whatever the types of its tensors."""

from __future__ import annotations

import math
from typing import Any

import attrs

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import FLOATS
from ascdsl.adv.lanewise.control import barrier, order, provided
from ascdsl.adv.lanewise.evaluate import MAX, SUM, Formula, Reduction, apply, reduce_rows, widened
from ascdsl.adv.lanewise.operands import Operand, blocks, matrix, per_row
from ascdsl.adv.lanewise.scratch import Area, Scratch, begin, expect, expect_struct
from ascdsl.adv.lanewise.values import Value, exp, ln
from ascdsl.adv.structs import (
    LogSoftMaxTiling,
    SoftmaxConfig,
    SoftmaxMode,
    SoftMaxShapeInfo,
    SoftmaxTiling,
)
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require
from ascdsl.language.core import HardEvent, LocalTensor, ascend_is_aiv
from ascdsl.language.scalars import Bool, Int, Number, round_up, saved, select
from ascdsl.runtime import jit
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import float32, half, uint16, uint32

SOFTMAX_DEFAULT_CFG = SoftmaxConfig()
_LEAST_BYTES = 256
"""The vendor asks for a row more, but kernels that give only this much have always run here."""


@attrs.frozen
class _Rows:
    """The shape of a call, and its work on one float32 for each row."""

    count: Any
    pitch: Any
    width: Any
    packed: bool
    """Whether the caller keeps one element for each row, rather than one block."""

    def of(self, tensor: LocalTensor) -> Operand:
        return matrix(tensor, self.pitch)

    def map(self, formula: Formula, dst: LocalTensor, sources: list[Any], room: Area) -> None:
        """As on the chip, the padding is computed too."""
        apply(widened(formula), self.of(dst), sources, self.pitch, room, self.count)

    def reduce(
        self, how: Reduction, formula: Formula, dst: LocalTensor, sources: list[Any], room: Area
    ) -> None:
        reduce_rows(how, widened(formula), dst, sources, self.width, room, self.count)

    def update(self, formula: Formula, dst: LocalTensor, sources: list[Any], room: Area) -> None:
        apply(widened(formula), dst, sources, self.count, room)

    def load(self, dst: LocalTensor, kept: LocalTensor, room: Area) -> None:
        if self.packed:
            self.update(_same, dst, [kept], room)
        else:
            reduce_rows(MAX, _same, dst, [matrix(kept, kept.dtype.c0)], 1, room, self.count)

    def store(self, kept: LocalTensor | None, src: LocalTensor, room: Area) -> None:
        if kept is not None and self.packed:
            self.update(_same, kept, [src], room)
        elif kept is not None:
            c0 = kept.dtype.c0
            apply(_same, matrix(kept, c0), [per_row(src)], c0, room, self.count)


def _same(x: Value) -> Value:
    return x


def _power(x: Value, peak: Value) -> Value:
    return exp(x - peak)


def _rows(
    call: str,
    src: LocalTensor,
    info: SoftMaxShapeInfo | None,
    data_format_nz: bool = False,
    config: SoftmaxConfig = SOFTMAX_DEFAULT_CFG,
) -> _Rows:
    """The shape comes from the config, or else from `info`, or else from the tensor."""
    if data_format_nz:
        raise Fault(Kind.TYPE, f"{call} in the NZ format is not modelled; use ND")
    info = SoftMaxShapeInfo() if info is None else info
    expect_struct(call, SoftMaxShapeInfo, shape_info=info)
    expect_struct(call, SoftmaxConfig, config=config)
    shape: Any = info.src_m, info.src_k, select(info.ori_src_k > 0, info.ori_src_k, info.src_k)
    if config.ori_src_m and config.ori_src_k:
        shape = config.ori_src_m, round_up(config.ori_src_k, src.dtype.c0), config.ori_src_k
    elif (own := src.get_shape_info()).sizes:
        given = info.src_m * info.src_k > 0
        others = math.prod(own.sizes[:-1]), own.sizes[-1], own.original_sizes[-1]
        shape = [select(given, one, other) for one, other in zip(shape, others, strict=True)]
    else:
        require(
            info.src_k > 0,
            Kind.UNINITIALIZED,
            f"{src.name} has no shape; call its set_shape_info first, or give a SoftMaxShapeInfo",
        )
    count, pitch, width = (saved(each, "shape") for each in shape)
    require(
        pitch % src.dtype.c0 == 0,
        Kind.ALIGNMENT,
        f"rows of {pitch} elements do not start at multiples of 32 bytes; pad them to a multiple "
        f"of {src.dtype.c0}, and give the true width as the original shape",
    )
    require(width <= pitch, Kind.RANGE, f"{call}: rows of {pitch} elements cannot hold {width}")
    return _Rows(count, pitch, width, config.mode is SoftmaxMode.SOFTMAX_OUTPUT_WITHOUT_BRC)


def _expect(call: str, dst: LocalTensor, src: LocalTensor, **kept: LocalTensor | None) -> None:
    expect(call, FLOATS, dst=dst, src=src)
    given = {name: tensor for name, tensor in kept.items() if tensor is not None}
    expect(call, FLOATS if src.dtype is half else (float32,), **given)


def _statistics(
    rows: _Rows, dst: LocalTensor, src: LocalTensor, scratch: Scratch
) -> tuple[LocalTensor, LocalTensor, Area]:
    """Each row's maximum and its sum of powers. A float32 dst gets those powers."""
    (peak, total), room = scratch.keep(rows.count, rows.count)
    rows.reduce(MAX, _same, peak, [rows.of(src)], room)
    _sum_powers(rows, total, dst, src, peak, room)
    return peak, total, room


def _sum_powers(
    rows: _Rows,
    total: LocalTensor,
    dst: LocalTensor,
    src: LocalTensor,
    peak: LocalTensor,
    room: Area,
) -> None:
    """A float32 dst gets the powers. Those of a half are summed before they are rounded."""
    sources = [rows.of(src), per_row(peak)]
    if dst.dtype is float32:
        rows.map(Value.__sub__, dst, sources, room)
        apply(exp, dst, [dst], rows.count * rows.pitch, room)
        rows.reduce(SUM, _same, total, [rows.of(dst)], room)
    else:
        rows.reduce(SUM, _power, total, sources, room)


@ascendc(
    "SoftMax<T=dst, reuse_source, basic_block, data_format_nz, config>"
    "(dst, sum, max, src, temp_buffer?, tiling, shape_info?)",
    "SoftMax<T=dst, reuse_source, basic_block, config>"
    "(dst, src, temp_buffer?, tiling, shape_info?)",
)
def softmax(
    dst: LocalTensor,
    sum: LocalTensor | None,
    max: LocalTensor | None,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
    config: SoftmaxConfig = SOFTMAX_DEFAULT_CFG,
) -> None:
    """The softmax of each row of src. `shape_info` or `src.set_shape_info` gives the rows.

    `max` and `sum` get one 32-byte block for each row, filled with its maximum and its divisor.
    They may be None.
    """
    _expect("softmax", dst, src, sum=sum, max=max)
    rows = attrs.evolve(_rows("softmax", src, shape_info, data_format_nz, config), packed=False)
    peak, total, room = _statistics(
        rows, dst, src, begin("softmax", temp_buffer, _LEAST_BYTES, beside=(dst, sum, max, src))
    )
    if dst.dtype is float32:
        rows.map(Value.__truediv__, dst, [rows.of(dst), per_row(total)], room)
    else:
        rows.map(_share, dst, [rows.of(src), per_row(peak), per_row(total)], room)
    rows.store(max, peak, room)
    rows.store(sum, total, room)


def _share(x: Value, peak: Value, total: Value) -> Value:
    return _power(x, peak) / total


@ascendc(
    "LogSoftMax<T=dst, reuse_source, data_format_nz>"
    "(dst, sum, max, src, temp_buffer, tiling, shape_info?)"
)
def log_softmax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    tiling: LogSoftMaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
) -> None:
    """As `softmax`, but dst gets its logarithm. As on the chip, the base is 10."""
    _expect("log_softmax", dst, src, sum=sum, max=max)
    rows = _rows("log_softmax", src, shape_info, data_format_nz)
    scratch = begin(
        "log_softmax", temp_buffer, sizes.softmax_row(rows.pitch, 4), beside=(dst, sum, max, src)
    )
    (peak, total, log), room = scratch.keep(*[rows.count] * 3)
    rows.reduce(MAX, _same, peak, [rows.of(src)], room)
    rows.reduce(SUM, _power, total, [rows.of(src), per_row(peak)], room)
    rows.update(ln, log, [total], room)
    sources = [rows.of(src), per_row(peak), per_row(log)]
    rows.map(lambda x, peak, log: (x - peak - log) * (1 / math.log(10)), dst, sources, room)
    rows.store(max, peak, room)
    rows.store(sum, total, room)


@ascendc(
    "SimpleSoftMax<T=dst, reuse_source, basic_block, data_format_nz, config>"
    "(dst, in_sum, in_max, src, temp_buffer?, tiling, shape_info?)"
)
def simple_softmax(
    dst: LocalTensor,
    in_sum: LocalTensor,
    in_max: LocalTensor,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
    config: SoftmaxConfig = SOFTMAX_DEFAULT_CFG,
) -> None:
    """dst = exp(src - in_max) / in_sum, where the last two have one block for each row."""
    _expect("simple_softmax", dst, src, in_sum=in_sum, in_max=in_max)
    rows = _rows("simple_softmax", src, shape_info, data_format_nz, config)
    scratch = begin("simple_softmax", temp_buffer, _LEAST_BYTES, beside=(dst, in_sum, in_max, src))
    sources = [rows.of(src), blocks(in_max), blocks(in_sum)]
    apply(widened(_share), rows.of(dst), sources, rows.pitch, scratch, rows.count)


_FLASH_V2 = "SoftmaxFlashV2<T=dst, is_update, reuse_source, basic_block, data_format_nz, config>"
_FLASH_TENSORS = "exp_sum, max, src, exp_max, in_exp_sum, in_max, temp_buffer?, tiling"


@ascendc(
    f"{_FLASH_V2}(dst, {_FLASH_TENSORS}, shape_info?)",
    f"{_FLASH_V2}(dst, reduce_max, {_FLASH_TENSORS}, shape_info?)",
)
def softmax_flash_v2(
    dst: LocalTensor,
    exp_sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor | None,
    in_exp_sum: LocalTensor | None,
    in_max: LocalTensor | None,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    is_update: bool = False,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
    config: SoftmaxConfig = SOFTMAX_DEFAULT_CFG,
    reduce_max: LocalTensor | None = None,
) -> None:
    """One step of FlashAttention-2: dst = exp(src - max), and `exp_sum` sums each row of it.

    With `is_update`, `max` also covers `in_max`, exp_max = exp(in_max - max), and `exp_sum` also
    gets exp_max * in_exp_sum. `reduce_max` then gets the maximum of src alone. Each of these has
    one block for each row, and an output may be its input. `is_update` may be a run-time value.
    """
    call = "softmax_flash_v2"
    _expect(call, dst, src, exp_sum=exp_sum, max=max)
    rows = _rows(call, src, shape_info, data_format_nz, config)
    least = sizes.softmax_flash_v2_row(rows.pitch, src.dtype.sizeof(), max.dtype.sizeof())
    (peak, total, old), room = begin(call, temp_buffer, least, beside=(dst, src)).keep(
        *[rows.count] * 3
    )
    rows.reduce(MAX, _same, peak, [rows.of(src)], room)
    for _ in provided(is_update):
        expect(call, None, max=max, in_exp_sum=in_exp_sum, in_max=in_max)
        expect(call, None, src=src, exp_max=exp_max)
        assert in_max is not None and in_exp_sum is not None
        rows.store(reduce_max, peak, room)
        rows.load(old, in_max, room)
        rows.load(total, in_exp_sum, room)
        rows.update(Value.at_least, peak, [peak, old], room)
        rows.update(_power, old, [old, peak], room)
        rows.store(exp_max, old, room)
        rows.update(Value.__mul__, old, [old, total], room)
    _sum_powers(rows, total, dst, src, peak, room)
    if dst.dtype is half:
        rows.map(_power, dst, [rows.of(src), per_row(peak)], room)
    for _ in provided(is_update):
        rows.update(Value.__add__, total, [total, old], room)
    rows.store(max, peak, room)
    rows.store(exp_sum, total, room)


@ascendc(
    "SoftmaxFlash<T=dst, reuse_source, basic_block>(dst, sum, max, src, exp_max, in_sum, in_max, "
    "temp_buffer?, tiling, is_update?, shape_info?)"
)
def softmax_flash(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor | None,
    in_sum: LocalTensor | None,
    in_max: LocalTensor | None,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    is_update: Bool = False,
    reuse_source: bool = False,
    basic_block: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
) -> None:
    """One step of the first FlashAttention, which divides dst by `sum` at every step.

    With `is_update`, `max` and `sum` also cover `in_max` and `in_sum`, and `exp_max` gets the
    factor for the earlier results: exp(in_max - max) * in_sum / sum.
    """
    call = "softmax_flash"
    _expect(call, dst, src, sum=sum, max=max)
    rows = _rows(call, src, shape_info)
    scratch = begin(call, temp_buffer, sizes.softmax_row(rows.pitch, 4), beside=(dst, src))
    (peak, total, old), room = scratch.keep(*[rows.count] * 3)
    rows.reduce(MAX, _same, peak, [rows.of(src)], room)
    for _ in provided(is_update):
        expect(call, None, max=max, in_sum=in_sum, in_max=in_max)
        expect(call, FLOATS, exp_max=exp_max)
        assert in_max is not None and in_sum is not None
        rows.load(old, in_max, room)
        rows.load(total, in_sum, room)
        rows.update(Value.at_least, peak, [peak, old], room)
        rows.update(lambda x, peak, s: _power(x, peak) * s, old, [old, peak, total], room)
    rows.reduce(SUM, _power, total, [rows.of(src), per_row(peak)], room)
    for _ in provided(is_update):
        rows.update(Value.__add__, total, [total, old], room)
        rows.update(Value.__truediv__, old, [old, total], room)
        rows.store(exp_max, old, room)
    rows.map(_share, dst, [rows.of(src), per_row(peak), per_row(total)], room)
    rows.store(max, peak, room)
    rows.store(sum, total, room)


@ascendc(
    "SoftmaxGrad<T=dst, reuse_source, data_format_nz>"
    "(dst, grad, src, temp_buffer?, tiling, is_front?, shape_info?)"
)
def softmax_grad(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    is_front: Bool = False,
    reuse_source: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
) -> None:
    """dst = (grad - s) * src, where s sums a row of grad * src. `is_front` gives blocks of s."""
    expect("softmax_grad", FLOATS, dst=dst, grad=grad, src=src)
    rows = _rows("softmax_grad", src, shape_info, data_format_nz)
    (total,), room = begin("softmax_grad", temp_buffer, _LEAST_BYTES, beside=(dst, grad, src)).keep(
        rows.count
    )
    sources = [rows.of(grad), rows.of(src)]
    rows.reduce(SUM, Value.__mul__, total, sources, room)
    for _ in provided(is_front):
        rows.store(dst, total, room)
    for _ in provided(is_front == 0):
        rows.map(lambda g, x, s: (g - s) * x, dst, [*sources, per_row(total)], room)


@ascendc(
    "SoftmaxGradFront<T=dst, basic_block, data_format_nz>"
    "(dst, grad, src, temp_buffer?, tiling, shape_info?)"
)
def softmax_grad_front(
    dst: LocalTensor,
    grad: LocalTensor,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    basic_block: bool = False,
    data_format_nz: bool = False,
    shape_info: SoftMaxShapeInfo | None = None,
) -> None:
    """dst gets one block for each row, filled with the sum of that row of grad * src."""
    softmax_grad(dst, grad, src, tiling, temp_buffer, True, False, data_format_nz, shape_info)


@ascendc(
    "AdjustSoftMaxRes<T1=result, T2=max, data_format_nz, step_size_mode>"
    "(result, max, from_bits, to, shape_info)"
)
@jit
def adjust_softmax_res(
    result: LocalTensor,
    max: LocalTensor,
    from_bits: Int,
    to: Number,
    shape_info: SoftMaxShapeInfo,
    data_format_nz: bool = False,
    step_size_mode: int = 0,
) -> Bool:
    """Fills each row whose maximum has the bits `from_bits` with `to`.

    Returns whether there was such a row.

    `max` has one block for each row, or one element if `step_size_mode` is not 0.
    """
    expect("adjust_softmax_res", FLOATS, result=result)
    expect("adjust_softmax_res", FLOATS, max=max)
    rows = _rows("adjust_softmax_res", result, shape_info, data_format_nz)
    bits = max.reinterpret_cast(uint16 if max.dtype is half else uint32)
    found = False
    if ascend_is_aiv():
        order(HardEvent.V_S)
        for row in range(rows.count):
            if bits.get_value(row * (1 if step_size_mode else max.dtype.c0)) == from_bits:
                vector.duplicate(result[row * rows.pitch], to, rows.pitch)
                found = True
        barrier()
    return found
