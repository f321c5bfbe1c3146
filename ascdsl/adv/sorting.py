"""Sorting, and the largest or smallest elements of each row. Ties keep their order."""

from __future__ import annotations

import math
from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import FLOATS, element_count
from ascdsl.adv.lanewise.control import barrier, known, on_vector_core, pieces, provided
from ascdsl.adv.lanewise.evaluate import apply, copy
from ascdsl.adv.lanewise.operands import MAX_REPEATS, Operand, compact, issue
from ascdsl.adv.lanewise.scratch import Area, begin, expect, expect_struct, sized
from ascdsl.adv.lanewise.values import Value, filled, gathered, is_nan, negative, position, where
from ascdsl.adv.sizes import RECORD_BYTES
from ascdsl.adv.structs import SortConfig, TopKConfig, TopKInfo, TopKMode, TopKOrder, TopkTiling
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import require
from ascdsl.language.copy import data_copy
from ascdsl.language.core import LocalTensor
from ascdsl.language.scalars import Bool, Int, ceildiv, maximum, minimum, round_up, saved, select
from ascdsl_isa.diagnostics import Kind
from ascdsl_isa.machine.dtypes import (
    DType,
    float32,
    int8,
    int16,
    int32,
    uint8,
    uint32,
)

DEFAULT_SORT_CONFIG = SortConfig()
_GROUP = 32
_RUNS = (32, 128, 512, 2048)
"""The lengths of the sorted lists that go into each pass of merges."""
_MOST = 4 * _RUNS[-1]


@ascendc("GetSortLen<dtype>(count)")
def get_sort_len(count: Int, dtype: DType) -> Int:
    """How many elements of `dtype` hold `count` sorted records."""
    return count * (RECORD_BYTES // dtype.sizeof())


@ascendc("GetSortOffset<dtype>(offset)")
def get_sort_offset(offset: Int, dtype: DType) -> Int:
    """The element of `dtype` at which the sorted record with this number starts."""
    return get_sort_len(offset, dtype)


def _sort_groups(records: LocalTensor, scores: LocalTensor, index: LocalTensor, count: Int) -> None:
    for start, size in pieces(count, MAX_REPEATS * _GROUP):
        at = get_sort_offset(start, records.dtype)
        vector.sort32(
            records[at], scores[start], index.reinterpret_cast(uint32)[start], size // _GROUP
        )
    barrier()


def _merge(records: LocalTensor, spare: LocalTensor, count: Int) -> None:
    """Merges sorted groups of 32 records into one list, four lists at a time."""
    dtype = records.dtype

    def merge(start: Int, run: int, lengths: list[Any], lists: Int, repeats: Int) -> None:
        starts = (start + run * minimum(each, lists - 1) for each in range(4))
        sources = vector.MrgSortSrcList(
            dtype, *(records[get_sort_offset(at, dtype)] for at in starts)
        )
        info = vector.MrgSort4Info(lengths, False, (1 << lists) - 1, repeats)
        vector.mrg_sort(spare[get_sort_offset(start, dtype)], sources, info)

    for run in _RUNS:
        for _ in provided(run < count):
            whole, rest = saved(count // (4 * run), "whole"), saved(count % (4 * run), "rest")
            for _ in provided(whole > 0):
                merge(0, run, [run] * 4, 4, whole)
            for _ in provided(rest > run):
                lengths = [minimum(maximum(rest - run * each, 0), run) for each in range(4)]
                merge(count - rest, run, lengths, ceildiv(rest, run), 1)
            barrier()
            merged = select(rest > run, count, count - rest)
            data_copy(records, spare, get_sort_len(merged, dtype))
            barrier()


def _unpack(
    dst: LocalTensor, records: LocalTensor, is_index: bool, count: Int, rows: Int = 1
) -> None:
    """Packs the scores or the indices of the first `count` records of each group of 32."""
    dtype = uint32 if is_index else records.dtype
    pattern = 2 if is_index else 1 if dtype is float32 else 3
    tensors = dst.reinterpret_cast(dtype), records.reinterpret_cast(dtype)
    compact(*tensors, pattern, get_sort_len(count, dtype), rows, 8)


@ascendc("Concat<T=src>(&dst, src, tmp, repeat_time)")
def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: Int) -> None:
    """Prepares scores for `sort`. On these chips, no data is moved: dst becomes a view of src."""
    expect("concat", FLOATS, src=src)
    dst.set_addr_with_offset(src, 0)


@ascendc("Sort<T=dst, is_full_sort>(dst, concat, index, tmp, repeat_time)")
def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: Int,
    is_full_sort: bool = True,
) -> None:
    """Sorts `32 * repeat_time` scores, greatest first, into 8-byte records with their indices.

    Without `is_full_sort`, each group of 32 is sorted separately. With it, `tmp` is as large as
    dst.
    """
    expect("sort", FLOATS, dst=dst, concat=concat)
    expect("sort", (uint32,), index=index)
    require(
        (repeat_time >= 0) & (repeat_time <= MAX_REPEATS),
        Kind.RANGE,
        f"sort: repeat_time is {repeat_time}; give 0 to {MAX_REPEATS}",
    )
    count = saved(repeat_time * _GROUP, "count")
    scratch = begin("sort", tmp if is_full_sort else None, count * RECORD_BYTES)
    _sort_groups(dst, concat, index, count)
    for _ in provided(is_full_sort & (count > _GROUP)):
        _merge(dst, scratch.claim(scratch.least, scratch.least).at(0, dst.dtype), count)


@ascendc("Extract<T=dst_value>(dst_value, dst_index, src, repeat_time)")
def extract(
    dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: Int
) -> None:
    """Splits `32 * repeat_time` sorted records into their scores and their indices."""
    expect("extract", FLOATS, dst_value=dst_value, src=src)
    expect("extract", (uint32, int32), dst_index=dst_index)
    begin("extract")
    for _ in provided(repeat_time > 0):
        _unpack(dst_value, src, False, _GROUP, repeat_time)
        _unpack(dst_index, src, True, _GROUP, repeat_time)


@ascendc(
    "TopK<T=dst_value, is_init_index, is_has_finish, is_reuse_src, topk_mode, config>"
    "(dst_value, dst_index, src, src_index, finish, temp_buffer?, k, tiling, info, is_largest?)"
)
def topk(
    dst_value: LocalTensor,
    dst_index: LocalTensor,
    src: LocalTensor,
    src_index: LocalTensor | None,
    finish: LocalTensor | None,
    k: Int,
    tiling: TopkTiling,
    info: TopKInfo,
    is_largest: Bool = True,
    temp_buffer: LocalTensor | None = None,
    is_init_index: bool = False,
    is_has_finish: bool = False,
    is_reuse_src: bool = False,
    topk_mode: TopKMode = TopKMode.TOPK_NORMAL,
    config: TopKConfig | None = None,
) -> None:
    """The k largest or smallest elements of each row of src, in order, with their int32 indices.

    All `info.inner` elements of a row take part, so pad it with values that cannot be among the k.
    The rows of the results are padded to 32 bytes, except in TOPK_NSMALL. With `is_init_index`, the
    indices come from `src_index`. With `is_has_finish`, a row whose bool in `finish` is true gets
    the index `info.n` throughout.
    """
    small = topk_mode == TopKMode.TOPK_NSMALL
    expect("topk", FLOATS, dst_value=dst_value, src=src)
    expect(
        "topk", (int32,), dst_index=dst_index, **{"src_index": src_index} if is_init_index else {}
    )
    _check_shape(k, info, small)
    if config is not None and config.order is not TopKOrder.UNSET:
        is_largest = config.order is TopKOrder.LARGEST
    sign = None if known(is_largest) else select(is_largest, 1, -1)
    size = sizes.topk(info.outter, info.inner, small, is_init_index, sign is not None)
    least = sizes.topk(info.outter, info.inner, small, is_init_index, known(is_largest == 0))
    area = begin("topk", temp_buffer, least, beside=(dst_value, dst_index, src, src_index)).claim(
        size, size
    )
    index = src_index if is_init_index else None
    (_top_of_groups if small else _top_of_rows)(
        dst_value, dst_index, src, index, k, info, sign, area
    )
    if is_has_finish:
        expect("topk", (uint8, int8), finish=finish)
        assert finish is not None
        pitch = k if small else round_up(k, int32.c0)
        for _ in on_vector_core():
            for row, _ in pieces(info.outter, 1, "row"):
                for _ in provided(finish.get_value(row)):
                    issue(vector.duplicate, [Operand(dst_index[row * pitch])], (info.n,), 1, k)


top_k = topk


def _check_shape(k: Int, info: TopKInfo, small: bool) -> None:
    expect_struct("topk", TopKInfo, info=info)
    most = _GROUP if small else _MOST
    require(
        (info.inner % _GROUP == 0) & (info.inner <= most),
        Kind.RANGE,
        f"topk: inner is {info.inner}, but must be a multiple of {_GROUP}, and at most {most}",
    )
    require(
        (k >= 1) & (k <= info.n) & (info.n <= info.inner),
        Kind.RANGE,
        f"topk needs 1 <= k <= n <= inner, but k is {k}, n is {info.n} and inner is {info.inner}",
    )


def _signed(dst: LocalTensor, src: LocalTensor, sign: Int | None, count: Int) -> LocalTensor:
    """The instructions sort the greatest first, so the smallest are found by their negatives."""
    if sign is None:
        return src
    issue(vector.muls, [Operand(dst), Operand(src)], (sign,), 1, count)
    return dst


def _top_of_rows(
    values: LocalTensor,
    indices: LocalTensor,
    src: LocalTensor,
    index: LocalTensor | None,
    k: Int,
    info: TopKInfo,
    sign: Int | None,
    area: Area,
) -> None:
    inner, dtype = info.inner, src.dtype
    records, spare = area.at(0, dtype), area.at(inner * RECORD_BYTES, dtype)
    if index is None:
        index = area.at(2 * inner * RECORD_BYTES, int32)
        apply(lambda: position(int32), index, [], inner, area)
    for row, _ in pieces(info.outter, 1, "row"):
        _sort_groups(records, _signed(spare, src[row * inner], sign, inner), index, inner)
        _merge(records, spare, inner)
        best = values[row * round_up(k, dtype.c0)]
        _unpack(best, records, False, k)
        _unpack(indices[row * round_up(k, int32.c0)], records, True, k)
        _signed(best, best, sign, k)


def _top_of_groups(
    values: LocalTensor,
    indices: LocalTensor,
    src: LocalTensor,
    index: LocalTensor | None,
    k: Int,
    info: TopKInfo,
    sign: Int | None,
    area: Area,
) -> None:
    rows, count = info.outter, info.outter * _GROUP
    records, used = area.at(0, src.dtype), count * RECORD_BYTES
    for _ in provided(rows > 0):
        if index is None:
            index, used = area.at(used, int32), used + count * int32.sizeof()
            apply(
                lambda: (position(int32).view(uint32) << 27 >> 27).view(int32),
                index,
                [],
                count,
                area,
                dst_is_free=True,
            )
        _sort_groups(records, _signed(area.at(used, src.dtype), src, sign, count), index, count)
        _unpack(values, records, False, k, rows)
        _unpack(indices, records, True, k, rows)
        _signed(values, values, sign, rows * k)


_SORT = "Sort<T=dst, is_reuse_source, config>"


@ascendc(
    f"{_SORT}(dst, src, temp_buffer?: LocalTensor<uint8_t>, count)",
    f"{_SORT}(dst, dst_index, src, temp_buffer?: LocalTensor<uint8_t>, count)",
    "Sort<T=dst, U=dst_index, is_reuse_source, config>"
    "(dst, dst_index, src, src_index, temp_buffer?, count)",
)
def sort_values(
    dst: LocalTensor,
    dst_index: LocalTensor | None,
    src: LocalTensor,
    src_index: LocalTensor | None = None,
    count: Int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
    config: SortConfig = DEFAULT_SORT_CONFIG,
) -> None:
    """Sorts floats or integers, the smallest first unless `config.is_descend`. This is C++'s Sort.

    `dst_index`, unless it is None, gets the position that each came from, or the element of
    `src_index` at that position. A NaN sorts as infinity does.
    """
    expect("sort_values", None, dst=dst, src=src)
    count = element_count("sort_values", count, src)
    require(count <= _MOST, Kind.LIMIT, f"sort_values: count is {count}; sort at most {_MOST}")
    padded = saved(round_up(count, _GROUP), "padded")
    (records, spare), room = begin(
        "sort_values", temp_buffer, beside=(dst, dst_index, src, src_index)
    ).keep(2 * padded, 2 * padded)
    scores, places = spare, spare[padded].reinterpret_cast(int32)
    table = sized(src, count)
    for _ in provided(count > 0):
        apply(lambda: position(int32), places, [], padded, room)
        for digit in range(1 if src.dtype.floating else ceildiv(src.dtype.bits, 16)):
            apply(lambda: filled(-math.inf), scores, [], padded, room)
            sources = [places, digit, 1 if config.is_descend else -1]
            apply(
                lambda at, digit, sign: _key(table, at, digit) * sign, scores, sources, count, room
            )
            _sort_groups(records, scores, places, padded)
            _merge(records, spare, padded)
            _unpack(places, records, True, padded)
        # The records are done with, so the results may be built there and then overwrite src.
        _permute(dst, table, places, count, records, room)
        if dst_index is not None and src_index is not None:
            expect("sort_values", None, dst_index=dst_index, src_index=src_index)
            _permute(dst_index, sized(src_index, count), places, count, records, room)
        elif dst_index is not None:
            expect("sort_values", (uint32, int32), dst_index=dst_index)
            copy(dst_index.reinterpret_cast(int32), places, count)


def _key(table: LocalTensor, at: Value, digit: int) -> Value:
    """A float, or 16 bits of an integer. Sorting by each digit in turn sorts the integers."""
    dtype = table.dtype
    if dtype.floating:
        x = gathered(table, at).to(float32)
        return where(is_nan(x), math.inf, x)
    if dtype.bits == 8:
        return gathered(table, at).to(float32)
    digits = dtype.bits // 16
    x = gathered(table.reinterpret_cast(int16), at * digits + digit).to(float32)
    if digit == digits - 1 and dtype.numpy.kind == "i":
        return x
    return x + (filled(65536.0) & negative(x))


def _permute(
    dst: LocalTensor,
    table: LocalTensor,
    places: LocalTensor,
    count: Int,
    work: LocalTensor,
    room: Area,
) -> None:
    work = work.reinterpret_cast(dst.dtype)
    apply(lambda at: gathered(table, at), work, [places], count, room)
    copy(dst, work, count)
