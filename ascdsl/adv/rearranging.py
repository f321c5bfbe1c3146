"""Broadcasts, padding, transposes and progressions.

Where rows do not start at multiples of 32 bytes, each lane works out its own source and gathers it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ascdsl.adv import sizes
from ascdsl.adv.elementwise import element_count
from ascdsl.adv.lanewise.control import all_of, barrier, on_vector_core, order, pieces, provided
from ascdsl.adv.lanewise.evaluate import apply, copy
from ascdsl.adv.lanewise.operands import MAX_REPEATS, compact, matrix
from ascdsl.adv.lanewise.scratch import Scratch, begin, each_row, expect, expect_struct, sized
from ascdsl.adv.lanewise.values import Value, filled, gathered, negative, position, quotient, where
from ascdsl.adv.structs import (
    ConfusionTransposeTiling,
    PadParams,
    PadTiling,
    TransDataConfig,
    UnPadParams,
    UnPadTiling,
)
from ascdsl.language import vector
from ascdsl.language.ascendc import ascendc
from ascdsl.language.builder import get_target, require
from ascdsl.language.core import DataFormat, HardEvent, LocalTensor
from ascdsl.language.scalars import (
    Int,
    Number,
    ceildiv,
    convert,
    describe,
    maximum,
    minimum,
    round_up,
    saved,
    select,
)
from ascdsl.language.vector import TransposeType
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import (
    DTYPES,
    dtype_named,
    float32,
    half,
    int16,
    int32,
    int64,
    uint16,
)
from ascdsl_isa.machine.granules import FRACTAL

_WORDS = tuple(dtype for dtype in DTYPES.values() if dtype.bits in (16, 32))
_BLOCKED_AXES = {
    DataFormat.NDC1HWC0: ["n", "d", "c1", "hw", "c0"],
    DataFormat.FRACTAL_Z_3D: ["d", "c1", "hw", "n16", "c0"],
}


def _gather(
    dst: LocalTensor,
    src: LocalTensor,
    counts: tuple[Int, Int],
    source_of: Callable[[Value], Value],
    scratch: Scratch,
) -> None:
    """dst[i] = src[source_of(i)]. `counts` has the sizes of the two."""
    if src.dtype.bits == 8 and get_target().arch == 2201:  # it gathers no bytes
        (wide,), area = scratch.keep(counts[1], dtype=half)
        apply(lambda x: x, wide, [src], counts[1], area)
        apply(lambda: gathered(wide, source_of(position())), dst, [], counts[0], area)
    else:
        table = sized(src, counts[1])
        apply(lambda: gathered(table, source_of(position())), dst, [], counts[0], scratch)


def _coordinates(index: Value, shape: Sequence[Int]) -> list[Value]:
    """Where an element lies in a dense tensor of this shape."""
    inner = []
    for size in reversed(shape[1:]):
        outer = quotient(index, size)
        inner.append(index - outer * size)
        index = outer
    return [index, *reversed(inner)]


def _index(coordinates: Sequence[Value], shape: Sequence[Int]) -> Value:
    index = coordinates[0]
    for coordinate, size in zip(coordinates[1:], shape[1:], strict=True):
        index = index * size + coordinate
    return index


@ascendc(
    "Broadcast<T=dst, dim, axis, is_reuse_source>"
    "(dst, src, dst_shape[dim], src_shape[dim], temp_buffer?)",
    "BroadCast<T=dst, dim, axis, is_reuse_source>"
    "(dst, src, dst_shape[dim], src_shape[dim], temp_buffer?)",
)
def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: Sequence[Int],
    src_shape: Sequence[Int],
    temp_buffer: LocalTensor | None = None,
    dim: int | None = None,
    axis: int | None = None,
    is_reuse_source: bool = False,
) -> None:
    """Repeats src along each axis on which its size is 1. Neither tensor has padding.

    The shapes decide the axes. `dim` and `axis`, which C++ needs, must agree with them.
    """
    expect("broadcast", None, dst=dst, src=src)
    _check_shapes(dst_shape, src_shape, dim, axis)
    count, own = saved(math.prod(dst_shape), "count"), saved(math.prod(src_shape), "count")
    scratch, width = begin("broadcast", temp_buffer, beside=(dst, src)), dst_shape[-1]
    rows, src_width = count // maximum(width, 1), src_shape[-1]
    single = all_of(own == 1, count > 1)
    aligned = all_of(width % dst.dtype.c0 == 0, own != 1, own != count, count > 0)
    of_row = all_of(aligned, src_width == width, own == width)
    of_column = all_of(aligned, src_width == 1, own == rows, dst.dtype in _WORDS)
    for _ in provided(own == count):
        _copy_bytes(dst, src, count, scratch)
    for _ in provided(single):
        _fill_with_first(dst, src, count, scratch)
    for _ in provided(of_row):
        words = dst.dtype.bits * width // 16
        copy(matrix(dst.reinterpret_cast(uint16), words), src.reinterpret_cast(uint16), words, rows)
    for _ in provided(of_column):
        apply(lambda x: x, matrix(dst, width), [each_row(src, rows)], width, scratch, rows)
    for _ in provided(((own == count) | single | of_row | of_column | (count == 0)) == 0):

        def source_of(index: Value) -> Value:
            found = zip(_coordinates(index, dst_shape), src_shape, strict=True)
            return _index([each.at_most(size - 1) for each, size in found], src_shape)

        _gather(dst, src, (count, own), source_of, scratch)


def _check_shapes(
    dst_shape: Sequence[Int], src_shape: Sequence[Int], dim: int | None, axis: int | None
) -> None:
    shapes = dst_shape, src_shape
    if not all(isinstance(each, Sequence) and each for each in shapes) or (
        len({*map(len, shapes), dim or len(dst_shape)}) > 1
    ):
        raise Fault(Kind.TYPE, "broadcast: dst_shape and src_shape must each list `dim` sizes")
    for place, (wanted, size) in enumerate(zip(*shapes, strict=True)):
        require(
            (size == wanted)
            | ((size == 1) & ((axis in (None, place)) | (math.prod(src_shape) == 1))),
            Kind.RANGE,
            f"broadcast: axis {place} has {size} elements in src and {wanted} in dst; only a size "
            "of 1 on the chosen axis can be repeated",
        )


def _copy_bytes(dst: LocalTensor, src: LocalTensor, count: Int, scratch: Scratch) -> None:
    on_bits = dst.dtype.bits > 8 or get_target().arch == 3510
    apply(lambda x: x if on_bits else x.to(half), dst, [src], count, scratch)


def _fill_with_first(dst: LocalTensor, src: LocalTensor, count: Int, scratch: Scratch) -> None:
    """The scalar unit reads the element, as in the vendor's call, which needs no space."""
    bits = dtype_named(f"int{dst.dtype.bits}")
    wide = half if bits.bits == 8 else bits
    for _ in on_vector_core():
        order(HardEvent.V_S)
        value = src.reinterpret_cast(bits).get_value(0)
        apply(lambda x: filled(x, wide), dst.reinterpret_cast(bits), [value], count, scratch)


@ascendc("Pad<T=dst>(dst, src, params, temp_buffer?, tiling)")
def pad(
    dst: LocalTensor,
    src: LocalTensor,
    params: PadParams,
    tiling: PadTiling,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Widens each row of src to whole 32-byte blocks with `pad_value`.

    If its rows are that wide already, their last `right_pad` columns are overwritten instead.
    """
    expect("pad", _WORDS, dst=dst, src=src)
    expect_struct("pad", PadParams, params=params)
    expect_struct("pad", PadTiling, tiling=tiling)
    rows, width, left = tiling.src_height, tiling.src_width, params.left_pad
    pitch = saved(round_up(width, dst.dtype.c0), "pitch")
    kept = saved(select(pitch == width, width - params.right_pad, width), "kept")
    require(
        (kept > 0) & (left + kept + params.right_pad <= pitch),
        Kind.RANGE,
        f"pad: {left} and {params.right_pad} more columns do not fit around {kept} in {pitch}",
    )
    table, bits = sized(src, rows * width), dtype_named(f"int{dst.dtype.bits}")

    def padded() -> Value:
        row, column = _coordinates(position(), (rows, pitch))
        inner = (column - left).at_least(0).at_most(kept - 1)
        outside = negative(0.5 - abs(column - left - inner)).to(bits)
        return where(outside, params.pad_value, gathered(table, row * width + inner))

    apply(padded, dst, [], rows * pitch, begin("pad", temp_buffer, sizes.PAD, beside=(dst, src)))


@ascendc("UnPad<T=dst>(dst, src, params, temp_buffer?, tiling)")
def un_pad(
    dst: LocalTensor,
    src: LocalTensor,
    params: UnPadParams,
    tiling: UnPadTiling,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Drops the last `right_pad` columns of each row of src, and closes the gaps."""
    expect("un_pad", _WORDS, dst=dst, src=src)
    expect_struct("un_pad", UnPadParams, params=params)
    expect_struct("un_pad", UnPadTiling, tiling=tiling)
    width = matrix(src, tiling.src_width).pitch
    require(
        params.right_pad < width,
        Kind.RANGE,
        f"un_pad: right_pad is {params.right_pad}, but the rows have {width} elements",
    )
    begin("un_pad", temp_buffer)
    compact(dst, src, 7, width - params.right_pad, tiling.src_height, width // src.dtype.c0)


unpad = un_pad


@ascendc(
    "Transpose<T=dst>(dst, src, temp_buffer?, transpose_type, tiling)",
    "ConfusionTranspose<T=dst>(dst, src, temp_buffer?, transpose_type, tiling)",
)
def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    transpose_type: TransposeType,
    tiling: ConfusionTransposeTiling,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Swaps axes, or splits or joins attention heads, as `transpose_type` says."""
    expect("transpose", None, dst=dst, src=src)
    expect_struct("transpose", ConfusionTransposeTiling, tiling=tiling)
    if not isinstance(transpose_type, TransposeType):
        raise Fault(Kind.TYPE, f"transpose needs a TransposeType, not {describe(transpose_type)}")
    scratch = begin("transpose", temp_buffer, beside=(dst, src))
    if transpose_type is TransposeType.TRANSPOSE_ND2ND_ONLY:
        _transpose_matrix(dst, src, tiling.param1, tiling.param2)
        return
    dst_shape, src_shape, moved = _axes(transpose_type.name.removeprefix("TRANSPOSE_"), tiling)

    def source_of(index: Value) -> Value:
        return _index(moved(*_coordinates(index, dst_shape)), src_shape)

    _gather(dst, src, (math.prod(dst_shape), math.prod(src_shape)), source_of, scratch)


def _transpose_matrix(dst: LocalTensor, src: LocalTensor, rows: Int, width: Int) -> None:
    """Each repeat takes one block from each of 16 rows."""
    expect("transpose", _WORDS, src=src)
    require(
        (rows % FRACTAL == 0) & (width % FRACTAL == 0),
        Kind.RANGE,
        f"transpose: the shape is {rows} by {width}, but both must be multiples of {FRACTAL}",
    )
    c0 = src.dtype.c0
    parts = FRACTAL // c0
    for row, _ in pieces(rows, FRACTAL, "row"):
        for block, repeats in pieces(width // c0, MAX_REPEATS, "block"):
            sources = [src[(row + k) * width + block * c0] for k in range(FRACTAL)]
            first = block * c0 * rows + row
            results = [dst[first + k // parts * rows + k % parts * c0] for k in range(FRACTAL)]
            several = repeats > 1  # the chip would apply the strides even to a single repeat
            strides = select(several, rows, 0), select(several, 1, 0)
            params = vector.TransDataTo5HDParams(False, False, repeats, *strides)
            vector.trans_data_to_5hd(results, sources, params)
    barrier()


def _axes(
    kind: str, tiling: ConfusionTransposeTiling
) -> tuple[Sequence[Int], Sequence[Int], Callable[..., Sequence[Value]]]:
    """The shapes of dst and src, and the coordinates in src of an element of dst."""
    t, f = tiling, FRACTAL
    if kind in ("ND2ND_021", "ND2ND_102", "ND2ND_210"):
        shape, axes = (t.param0, t.param1, t.param2), [int(digit) for digit in kind[-3:]]
        return [shape[axis] for axis in axes], shape, lambda *at: [at[axis] for axis in axes]
    batch, heads, depth = t.param1, t.param2, t.param3
    tokens = (
        t.param4 if "0213" in kind else t.param9 if kind == "NZ2NZ_012_WITH_N" else t.param6 * f
    )
    own, joint = ceildiv(depth, f), ceildiv(heads * depth, f)
    apart, joined = (batch, heads, own, tokens, f), (batch, joint, tokens, f)

    def split(b: Value, n: Value, s: Value, d: Value) -> Sequence[Value]:
        """The padding of a head repeats its last column."""
        high, low = _coordinates(n * depth + d.at_most(depth - 1), (joint, f))
        return b, high, s, low

    def join(b: Value, s: Value, h: Value) -> Sequence[Value]:
        n, d = _coordinates(h.at_most(heads * depth - 1), (heads, depth))
        high, low = _coordinates(d, (own, f))
        return b, n, high, s, low

    table: dict[str, Any] = {
        "NZ2ND_0213": (
            (batch, tokens, heads, own, f),
            apart,
            lambda b, s, n, i, j: (b, n, i, s, j),
        ),
        "NZ2NZ_0213": (
            (batch, tokens, own, heads, f),
            apart,
            lambda b, s, i, n, j: (b, n, i, s, j),
        ),
        "NZ2NZ_012_WITH_N": (apart, joined, lambda b, n, i, s, j: split(b, n, s, i * f + j)),
        "NZ2ND_012_WITH_N": ((batch, heads, tokens, own * f), joined, split),
        "NZ2ND_012_WITHOUT_N": ((batch, tokens, joint * f), apart, join),
        "NZ2NZ_012_WITHOUT_N": (joined, apart, lambda b, i, s, j: join(b, s, i * f + j)),
    }
    if kind not in table:
        raise Fault(Kind.TYPE, f"asc.adv.transpose with TRANSPOSE_{kind} is not modelled")
    found: tuple[Any, Any, Any] = table[kind]
    return found


@ascendc(
    "Arange<T=dst>(dst, first_value, diff_value, count)",
    "ArithProgression<T=dst>(dst, first_value, diff_value, count)",
)
def arange(dst: LocalTensor, first_value: Number, diff_value: Number, count: Int) -> None:
    """dst[i] = first_value + i * diff_value.

    On dav-2201, as on the chip, the scalar unit writes the first 32 bytes.
    """
    expect("arange", (int16, half, int32, float32, int64), dst=dst)
    dtype, count = dst.dtype, element_count("arange", count, dst)
    first, step = convert(first_value, dtype), convert(diff_value, dtype)
    scratch, head = begin("arange"), 0
    if get_target().arch == 2201:
        head = dtype.c0
        for _ in on_vector_core():
            for _ in provided(count <= head):
                order(HardEvent.V_S)
            for index, _ in pieces(minimum(count, head), 1, "index"):
                dst.set_value(index, first + index * step)
            order(HardEvent.S_V)
    wide = float32 if dtype is half else dtype
    apply(lambda: (position(wide) + head) * step + first, dst[head], [], count - head, scratch)


arith_progression = arange


@ascendc(
    "TransData<config, src_rank: int, dst_rank: int>"
    "(dst, src, src_shape[src_rank], dst_shape[dst_rank], temp_buffer?)"
)
def trans_data(
    dst: LocalTensor,
    src: LocalTensor,
    src_shape: Sequence[Int],
    dst_shape: Sequence[Int],
    config: TransDataConfig,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Converts 16-bit data between NCDHW and NDC1HWC0 or FRACTAL_Z_3D. Padding becomes 0.

    In NCDHW each plane of H * W elements is padded to 32 bytes, but the shape leaves that out.
    The shape of FRACTAL_Z_3D is [D, C1, H, W, N1, 16, 16].
    """
    call = "trans_data"
    expect(call, tuple(each for each in _WORDS if each.bits == 16), dst=dst, src=src)
    expect_struct(call, TransDataConfig, config=config)
    packs = config.src_format is DataFormat.NCDHW
    plain, blocked = (src_shape, dst_shape) if packs else (dst_shape, src_shape)
    axes = _BLOCKED_AXES.get(config.dst_format if packs else config.src_format, [])
    if not (packs or config.dst_format is DataFormat.NCDHW) or not axes:
        raise Fault(Kind.TYPE, f"{call} converts between NCDHW and NDC1HWC0 or FRACTAL_Z_3D only")
    if (len(plain), len(blocked)) != (5, rank := 6 if "n" in axes else 7):
        raise Fault(Kind.TYPE, f"{call}: give 5 sizes for NCDHW, and {rank} for the other")
    n, c, d, h, w = (saved(each, "size") for each in plain)
    size = {"n": n, "c1": ceildiv(c, FRACTAL), "d": d, "hw": h * w, "c0": FRACTAL}
    size["n16"] = round_up(n, FRACTAL)
    shapes = [n, c, d, round_up(h * w, FRACTAL)], [size[axis] for axis in axes]
    counts = [saved(math.prod(shape), "count") for shape in shapes]
    given = math.prod(blocked)
    message = f"{call}: the blocked shape has {given} elements, but NCDHW needs {counts[1]}"
    require(given == counts[1], Kind.RANGE, message)
    table = sized(src, counts[not packs]).reinterpret_cast(int16)

    def element() -> Value:
        if packs:
            at = dict(zip(axes, _coordinates(position(), shapes[1]), strict=True))
            batch, channel = at["n" if "n" in at else "n16"], at["c1"] * FRACTAL + at["c0"]
            index = _index([batch, channel, at["d"], at["hw"]], shapes[0])
            real = negative(batch - n) & negative(channel - c)
        else:
            batch, channel, depth, pixel = _coordinates(position(), shapes[0])
            at = {"n": batch, "n16": batch, "d": depth, "hw": pixel}
            at["c1"], at["c0"] = _coordinates(channel, [size["c1"], FRACTAL])
            index, real = _index([at[axis] for axis in axes], shapes[1]), negative(pixel - h * w)
        return gathered(table, where(real, index, 0.0)) & real.to(int16)

    apply(
        element,
        dst.reinterpret_cast(int16),
        [],
        counts[packs],
        begin(call, temp_buffer, beside=(dst, src)),
    )
