"""Reductions along one axis of a matrix, and running sums."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Protocol

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import FLOATS, named
from ascdsl.adv.lanewise.control import barrier, pieces, provided
from ascdsl.adv.lanewise.evaluate import (
    MAX,
    MIN,
    SUM,
    Reduction,
    apply,
    copy,
    reduce_rows,
    widened,
)
from ascdsl.adv.lanewise.operands import REPEAT_BITS, Layout, Operand, issue, matrix
from ascdsl.adv.lanewise.scratch import Scratch, begin, expect, expect_struct, sized
from ascdsl.adv.lanewise.values import Value, filled, gathered, negative, position, quotient
from ascdsl.adv.structs import CumSumConfig, CumSumInfo, MeanParams, ReducePattern, SumParams
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import (
    Bool,
    Int,
    ceildiv,
    describe,
    maximum,
    minimum,
    round_up,
    saved,
    select,
    truth,
)
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import (
    BLOCK_BYTES,
    DType,
    bfloat16,
    float32,
    half,
    int8,
    int16,
    int32,
    uint8,
    uint16,
)

_PRODUCT = Reduction(vector.mul, None, 1)
_ORDERED = (half, float32, bfloat16, int8, uint8, int16, uint16, int32)
_SCANNED_AT_ONCE = 512
_WITH_LAST_ROW = CumSumConfig(output_last_row=True)


class Pattern:
    """`Pattern.Reduce.AR` is how C++ spells `ReducePattern.AR` in a kernel."""

    Reduce = ReducePattern


class OverPattern(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        src_shape: Sequence[Int],
        src_inner_pad: Bool = True,
        temp_buffer: LocalTensor | None = None,
        pattern: ReducePattern = ReducePattern.AR,
        is_reuse_source: bool = False,
    ) -> None: ...


def _over_pattern(
    word: str, meaning: str, how: Reduction, dtypes: tuple[DType, ...], averages: bool = False
) -> OverPattern:
    name = f"reduce_{word.lower()}"

    def call(
        dst: LocalTensor,
        src: LocalTensor,
        src_shape: Sequence[Int],
        src_inner_pad: Bool = True,
        temp_buffer: LocalTensor | None = None,
        pattern: ReducePattern = ReducePattern.AR,
        is_reuse_source: bool = False,
    ) -> None:
        newer = get_target().arch == 3510
        expect(name, tuple(each for each in dtypes if newer or each is not int32), dst=dst, src=src)
        if not isinstance(pattern, ReducePattern):
            raise Fault(Kind.TYPE, f"{name}: pattern is {describe(pattern)}; give a ReducePattern")
        if not isinstance(src_shape, Sequence) or len(src_shape) != 2:
            raise Fault(Kind.TYPE, f"{name}: src_shape must be (rows, columns)")
        rows, width = src_shape
        require((rows > 0) & (width > 0), Kind.RANGE, f"{name}: src_shape is {rows} by {width}")
        results, terms = (rows, width) if pattern is ReducePattern.AR else (width, rows)
        scratch = begin(name, temp_buffer, beside=(dst, src))
        _reduce(how, dst, src, rows, width, src_inner_pad, pattern, is_reuse_source, scratch)
        if averages:
            apply(Value.__mul__, dst, [dst, 1 / terms], results, scratch)

    doc = (
        f"dst gets {meaning} of each row of src with the pattern AR, or of each column with RA.\n\n"
        "`src_shape` is (rows, columns). With `src_inner_pad`, each row is padded to 32 bytes."
    )
    spelling = (
        f"Reduce{word}<T=dst, pattern, is_reuse_source>"
        "(dst, src, temp_buffer?, src_shape[2], src_inner_pad)"
    )
    function: OverPattern = named(call, name, doc, spelling)
    return function


def _reduce(
    how: Reduction,
    dst: LocalTensor,
    src: LocalTensor,
    rows: Int,
    width: Int,
    padded: Bool,
    pattern: ReducePattern,
    reuses: bool,
    scratch: Scratch,
) -> None:
    c0 = src.dtype.c0
    aligned = saved(truth(padded) | (width % c0 == 0), "aligned")
    if get_target().arch == 2201:
        require(
            aligned,
            Kind.ALIGNMENT,
            f"{scratch.call}: dav-2201 needs src_inner_pad; pad rows of {width} elements to "
            "32 bytes",
        )
        aligned = True
    for _ in provided(aligned):
        x = matrix(src, round_up(width, c0))
        if pattern is ReducePattern.RA:
            _reduce_columns(how, dst, x, rows, width, scratch)
        elif how is _PRODUCT:
            _multiply_rows(dst, x, rows, width, scratch)
        else:
            _reduce_rows(how, dst, x, rows, width, reuses, scratch)
    for _ in provided(aligned == 0):
        _reduce_unaligned(how, dst, src, rows, width, pattern, scratch)


def _working_type(dtype: DType) -> DType:
    """The reducing instructions take few types. These hold the values of the others."""
    return dtype if dtype in (half, float32, int32) else half if dtype.bits == 8 else float32


def _reduce_rows(
    how: Reduction,
    dst: LocalTensor,
    x: Operand,
    rows: Int,
    width: Int,
    reuses: bool,
    scratch: Scratch,
) -> None:
    wide, lanes = _working_type(dst.dtype), REPEAT_BITS // dst.dtype.bits
    if wide is not dst.dtype:
        (results,), room = scratch.keep(rows, dtype=wide)
        reduce_rows(how, lambda x: x, results, [x], width, room, rows)
        apply(lambda x: x, dst, [results], rows, room)
    elif reuses:
        totals = Operand(x.tensor, x.pitch, Layout.FOLDED)
        for _ in provided(width > lanes):
            issue(how.combine, [totals, x.at(0, lanes), totals], (), rows, width - lanes)
        how.finish(dst, x, rows, minimum(width, lanes))
    else:
        for _ in provided(width <= lanes):
            how.finish(dst, x, rows, width)
        for _ in provided(width > lanes):
            reduce_rows(how, lambda x: x, dst, [x], width, scratch, rows)


def _reduce_columns(
    how: Reduction, dst: LocalTensor, x: Operand, rows: Int, width: Int, scratch: Scratch
) -> None:
    if _working_type(dst.dtype) is dst.dtype:
        copy(dst, x.tensor, width)
        for _ in provided(rows > 1):
            issue(how.combine, [Operand(dst), x.at(1, 0), Operand(dst)], (), rows - 1, width)
        return
    wide = _working_type(dst.dtype)
    apply(lambda x: x.to(wide), dst, [x.tensor], width, scratch)
    for row, _ in pieces(rows - 1, 1, "row"):
        sources = [dst, x.at(row + 1, 0)]
        apply(lambda a, b: how.of(a.to(wide), b.to(wide)), dst, sources, width, scratch)


def _multiply_rows(dst: LocalTensor, x: Operand, rows: Int, width: Int, scratch: Scratch) -> None:
    """No instruction multiplies lanes together, so each row shrinks to a block that is gathered."""
    c0 = dst.dtype.c0
    (shrunk,), room = scratch.keep(rows * c0)
    apply(lambda: filled(1.0), shrunk, [], rows * c0, room)
    totals = matrix(shrunk, c0)
    for column, size in pieces(width, c0, "column"):
        issue(vector.mul, [totals, x.at(0, column), totals], (), rows, size)

    def product() -> Value:
        first = position() * c0
        return functools.reduce(operator.mul, (gathered(shrunk, first + k) for k in range(c0)))

    apply(product, dst, [], rows, room)


def _reduce_unaligned(
    how: Reduction,
    dst: LocalTensor,
    src: LocalTensor,
    rows: Int,
    width: Int,
    pattern: ReducePattern,
    scratch: Scratch,
) -> None:
    """Each lane gathers the terms of its own result, one at a time."""
    by_row = pattern is ReducePattern.AR
    results, terms = (rows, width) if by_row else (width, rows)
    apart, step = (width, 1) if by_row else (1, width)
    table, wide = sized(src, rows * width), _working_type(dst.dtype)

    def term(first: Int) -> Value:
        return gathered(table, position() * apart + first).to(wide)

    apply(term, dst, [0], results, scratch)
    for index, _ in pieces(terms - 1, 1, "term"):
        sources = [dst, (index + 1) * step]
        apply(lambda total, at: how.of(total.to(wide), term(at)), dst, sources, results, scratch)


reduce_sum = _over_pattern("Sum", "the sum", SUM, (float32, int32))
reduce_mean = _over_pattern("Mean", "the mean", SUM, (float32,), averages=True)
reduce_prod = _over_pattern("Prod", "the product", _PRODUCT, (float32,))
reduce_max = _over_pattern("Max", "the maximum", MAX, _ORDERED)
reduce_min = _over_pattern("Min", "the minimum", MIN, _ORDERED)
reduce_any = _over_pattern("Any", "the logical OR (of 0 and 1)", MAX, (uint8, float32))
reduce_all = _over_pattern("All", "the logical AND (of 0 and 1)", MIN, (uint8, float32))


def _require_rows(call: str, params: SumParams | MeanParams) -> None:
    require(
        (params.n >= 1) & (params.n <= params.inner),
        Kind.RANGE,
        f"{call}: n is {params.n}, but must be from 1 to inner, which is {params.inner}",
    )


def _tree_sum(dst: LocalTensor, x: Operand, rows: Int, width: Int, scratch: Scratch) -> None:
    """Adds neighbours level by level, which is the order that the manual promises."""
    dtype, lanes = dst.dtype, REPEAT_BITS // dst.dtype.bits
    for _ in provided(width <= lanes):
        SUM.finish(dst, x, rows, width)
    for _ in provided(width > lanes):
        count = saved(ceildiv(width, lanes), "partial_sums")
        size = round_up(count, dtype.c0) * dtype.sizeof()
        partial = scratch.claim(size, size).at(0, dtype)
        for row, _ in pieces(rows, 1, "row"):
            _sum_each_repeat(partial, x.at(row, 0).tensor, width)
            for _ in provided(count > lanes):
                _sum_each_repeat(partial, partial, count)
            left = select(count > lanes, ceildiv(count, lanes), count)
            SUM.finish(dst[row], Operand(partial), 1, left)


def _sum_each_repeat(dst: LocalTensor, src: LocalTensor, count: Int) -> None:
    vector.set_mask_count()
    vector.whole_reduce_sum(dst, src, count, 1, 1, 1, 8)
    vector.set_mask_norm()
    barrier()


@ascendc("Sum<T=dst, reduce_dim, is_reuse_source, basic_block>(dst, src, temp_buffer?, params)")
def sum(
    dst: LocalTensor,
    src: LocalTensor,
    params: SumParams,
    temp_buffer: LocalTensor | None = None,
    reduce_dim: int = -1,
    is_reuse_source: bool = False,
    basic_block: bool = False,
) -> None:
    """dst[i] is the sum of row i of src, added as a tree of pairs in the type of src."""
    expect("sum", FLOATS, dst=dst, src=src)
    expect_struct("sum", SumParams, params=params)
    _require_rows("sum", params)
    scratch = begin("sum", temp_buffer, sizes.sum(params.n, src.dtype.sizeof()), beside=(dst, src))
    _tree_sum(dst, matrix(src, params.inner), params.outter, params.n, scratch)


@ascendc(
    "Mean<T=dst, acc_type, is_reuse_source, basic_block, reduce_dim>"
    "(dst, src, temp_buffer?, params)"
)
def mean(
    dst: LocalTensor,
    src: LocalTensor,
    params: MeanParams,
    temp_buffer: LocalTensor | None = None,
    acc_type: DType | None = None,
    is_reuse_source: bool = False,
    basic_block: bool = False,
    reduce_dim: int = -1,
) -> None:
    """dst[i] is the mean of row i of src. With an `acc_type` of float32, halves cannot overflow."""
    expect("mean", FLOATS, dst=dst, src=src)
    expect_struct("mean", MeanParams, params=params)
    _require_rows("mean", params)
    scratch, rows = begin("mean", temp_buffer, BLOCK_BYTES, beside=(dst, src)), params.outter
    x = matrix(src, params.inner)
    if acc_type is float32 and src.dtype is half:
        (totals,), room = scratch.keep(rows)
        reduce_rows(SUM, lambda x: x, totals, [x], params.n, room, rows)
        apply(Value.__mul__, dst, [totals, 1 / params.n], rows, room)
    else:
        _tree_sum(dst, x, rows, params.n, scratch)
        apply(Value.__mul__, dst, [dst, 1 / params.n], rows, scratch)


@ascendc("CumSum<T=dst, config>(dst, last_row, src, temp_buffer?, info)")
def cum_sum(
    dst: LocalTensor,
    last_row: LocalTensor | None,
    src: LocalTensor,
    info: CumSumInfo,
    temp_buffer: LocalTensor | None = None,
    config: CumSumConfig = _WITH_LAST_ROW,
) -> None:
    """The running sums along each row of src, or down each column. They are kept in float32.

    With `config.output_last_row`, `last_row` gets a copy of the last row of dst.
    """
    expect("cum_sum", FLOATS, dst=dst, src=src)
    expect_struct("cum_sum", CumSumInfo, info=info)
    rows, width = info.outter, info.inner
    require((rows > 0) & (width > 0), Kind.RANGE, f"cum_sum: the shape is {rows} by {width}")
    y, x = matrix(dst, width), matrix(src, width)
    least = width * 32 * src.dtype.sizeof() if config.is_last_axis else 0
    scratch = begin("cum_sum", temp_buffer, least, beside=(dst, last_row, src))
    scan = _scan_rows if config.is_last_axis else _scan_columns
    scan(y, x, rows, width, scratch)
    if config.output_last_row and last_row is not None:
        expect("cum_sum", None, dst=dst, last_row=last_row)
        copy(last_row, y.at(rows - 1, 0), width)


cumsum = cum_sum


def _scan_columns(y: Operand, x: Operand, rows: Int, width: Int, scratch: Scratch) -> None:
    if y.dtype is float32:
        copy(y.tensor, x.tensor, width)
        for row, _ in pieces(rows - 1, 1, "row"):
            issue(vector.add, [y.at(row + 1, 0), y.at(row, 0), x.at(row + 1, 0)], (), 1, width)
        return
    (total,), room = scratch.keep(width)
    apply(lambda: filled(0.0), total, [], width, room)
    for row, _ in pieces(rows, 1, "row"):
        apply(widened(operator.add), total, [total, x.at(row, 0)], width, room)
        apply(lambda total: total, y.at(row, 0), [total], width, room)


def _scan_rows(y: Operand, x: Operand, rows: Int, width: Int, scratch: Scratch) -> None:
    """Each pass adds the element twice as far to the left as before (Hillis and Steele)."""
    height = saved(maximum(minimum(_SCANNED_AT_ONCE // width, rows), 1), "height")
    (totals, shifted), room = scratch.keep(height * width, height * width)

    def earlier(distance: Int) -> Value:
        index = position()
        column = index - quotient(index, width) * width
        return gathered(totals, (index - distance).at_least(0)) & ~negative(column - distance + 0)

    for row, count in pieces(rows, height, "row"):
        size = count * width
        apply(lambda x: x, totals, [x.at(row, 0)], size, room)
        for level, _ in pieces(16, 1, "level"):
            for _ in provided(1 << level < width):
                apply(earlier, shifted, [1 << level], size, room)
                apply(operator.add, totals, [totals, shifted], size, room)
        apply(lambda x: x, y.at(row, 0), [totals], size, room)
