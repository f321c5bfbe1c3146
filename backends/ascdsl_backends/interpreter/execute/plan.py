"""Each operation's steps, as records that compiled code carries out."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np

from ascdsl_backends.interpreter.formulas.calls import BASES_BYTES, Calls, Constants, calls_of
from ascdsl_backends.interpreter.native.elements import element_code
from ascdsl_backends.interpreter.native.tables import Array, Record, Table, f64, i8, i32, i64
from ascdsl_backends.interpreter.stream.catalog import Catalog
from ascdsl_backends.interpreter.stream.entries import Entry
from ascdsl_isa.instructions.definition.regions import MAX_AXES, Region
from ascdsl_isa.instructions.definition.steps import Accumulate, Compute, Fill, Move, Multiply, Show
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL, round_up

COPY, TRANSPOSE, CONVERT, ADD, FILL, MULTIPLY, CALLS, IN_PYTHON = range(8)


class Place(Record):
    space: i8
    sub_block: i8
    relocation: i8
    start: i64


class Matrix(Record):
    place: Place
    row_pitch: i64  # between blocks of 16 rows
    depth_pitch: i64  # between 32-byte columns
    rows: i64  # that are read
    element: i64
    bits: i64
    table: i64  # where the values of its codes start, for 8 bits or fewer
    scaled: bool
    scales: Place
    scale_row_pitch: i64
    scale_depth_pitch: i64


class StepRecord(Record):
    kind: i8
    anchors: i32
    first_anchor: i64
    first: i64  # its MoveRecord, its Product, or the first word of its calls
    words: i64


class MoveRecord(Record):
    kind: i8
    relu: bool
    dst: Place
    src: Place
    counts: Annotated[Array[i64], MAX_AXES + 1]
    dst_pitches: Annotated[Array[i64], MAX_AXES + 1]
    src_pitches: Annotated[Array[i64], MAX_AXES + 1]
    run: i64  # bytes; for CONVERT and ADD, elements; for TRANSPOSE, the source's row pitch
    dst_row_pitch: i64  # for TRANSPOSE
    dst_element: i64
    src_element: i64
    pattern: i64


class Product(Record):
    dst: Place
    bias: Place
    bias_bytes: i64
    a: Matrix
    b: Matrix
    m: i64
    n: i64
    k: i64
    accumulate: bool
    biased: bool
    whole: bool  # the result is int32
    ties_away: bool
    dropped_bits: i64
    scale_table: i64


class Routine(Record):
    """An operation's steps, and a rough idea of what they cost the host."""

    first: i32
    end: i32
    nanoseconds: f64
    scratch_bytes: i64
    in_python: bool
    ordered: bool
    shows: bool


_Axes = list[tuple[int, int, int]]
"""A count, a destination pitch and a source pitch each, outermost first."""


class StepTables:
    def __init__(self, catalog: Catalog) -> None:
        self.routines: Table[Routine] = catalog.table(Routine)
        self.steps: Table[StepRecord] = catalog.table(StepRecord)
        """Those of an operation, in their order. The scalar unit carries out a Touch itself."""
        self.moves: Table[MoveRecord] = catalog.table(MoveRecord)
        self.products: Table[Product] = catalog.table(Product)
        self.words: Table[int] = catalog.table(np.int64)
        self.anchors: Table[Place] = catalog.table(Place)
        self.code_values = Table(np.float32, 256)
        self._tables: dict[DType, int] = {}
        self._constants: Constants = {}

    def add(self, entry: Entry) -> None:
        first, steps, nanoseconds, scratch = self.steps.count, entry.operation.steps, 0.0, 0
        in_python = False
        for step in steps:
            match step:
                case Move():
                    self._add_move(_move(step))
                    nanoseconds += step.dst.size / 8
                case Fill():
                    self._add_move(_fill(step))
                case Multiply():
                    product = self.products.append(**self._multiply(step))
                    self.steps.append(kind=MULTIPLY, first=product)
                    nanoseconds += step.m * step.n * step.k / 32
                    scratch = max(scratch, _scratch_bytes(step))
                case Compute(function=Accumulate(dtype=dtype)):
                    self._add_move(_add(step.writes[0], step.reads[0], dtype))
                    nanoseconds += step.writes[0].size / 4
                case Compute() if calls := calls_of(step, entry.origin.values, self._constants):
                    self.steps.append(**self._calls(calls))
                    nanoseconds += calls.nanoseconds
                    scratch = max(scratch, BASES_BYTES + calls.scratch_bytes)
                case Compute() | Show():
                    in_python = True
                    self.steps.append(kind=IN_PYTHON)
        self.routines.append(
            first=first,
            end=self.steps.count,
            nanoseconds=nanoseconds,
            scratch_bytes=scratch,
            in_python=in_python,
            ordered=any(access.atomic for access in entry.operation.footprint),
            shows=any(isinstance(step, Show) for step in steps),
        )

    def _add_move(self, fields: dict[str, Any]) -> None:
        self.steps.append(kind=fields["kind"], first=self.moves.append(**fields))

    def _calls(self, calls: Calls) -> dict[str, Any]:
        first = self.words.extend(calls.words)
        return {
            "kind": CALLS,
            "first": first,
            "words": self.words.count - first,
            "first_anchor": self.anchors.extend([(*each, 0) for each in calls.anchors]),
            "anchors": len(calls.anchors),
        }

    def _multiply(self, step: Multiply) -> dict[str, Any]:
        a_scales, b_scales = step.scales or (None, None)
        return {
            "dst": _place(step.c),
            "bias": _place(step.bias),
            "a": self._matrix(step.a, a_scales),
            "b": self._matrix(step.b, b_scales),
            "m": step.m,
            "n": step.n,
            "k": step.k,
            "bias_bytes": step.bias.run if step.bias else 0,
            "accumulate": step.accumulate,
            "biased": step.bias is not None,
            "whole": not step.a.dtype.floating,
            "ties_away": step.ties_away,
            "dropped_bits": 23 - step.mantissa_bits if step.a.dtype is dtypes.float32 else 0,
            "scale_table": self._table(dtypes.fp8_e8m0) if step.scales else 0,
        }

    def _matrix(self, region: Region, scales: Region | None) -> tuple[Any, ...]:
        (blocks, row_pitch), (_, depth_pitch) = region.axes
        (_, scale_row_pitch), (_, scale_depth_pitch) = scales.axes if scales else ((0, 0), (0, 0))
        dtype = region.dtype
        return (
            *(_place(region), row_pitch, depth_pitch, blocks * region.run // dtypes.BLOCK_BYTES),
            *(element_code(dtype), dtype.bits, self._table(dtype) if dtype.bits <= 8 else 0),
            *(scales is not None, _place(scales), scale_row_pitch, scale_depth_pitch),
        )

    def _table(self, dtype: DType) -> int:
        if dtype not in self._tables:
            self._tables[dtype] = self.code_values.extend(dtypes.code_values(dtype))
        return self._tables[dtype]


def _scratch_bytes(step: Multiply) -> int:
    m, n, k = (round_up(size, FRACTAL) for size in (step.m, step.n, step.k))
    return 4 * ((m + n) * k + 1024)


def _place(region: Region | None) -> tuple[int, int, int, int]:
    if region is None:
        return 0, 0, 0, 0
    return region.space, region.sub_block, region.relocation, region.start


def _fill(step: Fill) -> dict[str, Any]:
    pattern = int.from_bytes((step.pattern * 8)[:8], "little", signed=True)
    axes = [(count, pitch, 0) for count, pitch in step.dst.axes]
    fields = {"kind": FILL, "dst": _place(step.dst), "run": step.dst.run}
    return fields | {"pattern": pattern if step.defined else -1} | _loops(axes)


def _move(step: Move) -> dict[str, Any]:
    dst, src = step.dst, step.src
    paired = zip(dst.axes, src.axes, strict=True)
    axes = [(count, to, pitch) for (count, to), (_, pitch) in paired if count > 1]
    fields = {"dst": _place(dst), "src": _place(src)}
    converts = step.relu or dst.dtype is not src.dtype
    if not converts and dst.run == 2 and (square := _square(axes)):
        rest = [axis for axis in axes if not any(axis is side for side in square)]
        pitches = {"dst_row_pitch": square[1][1], "run": square[0][2]}
        return fields | {"kind": TRANSPOSE} | pitches | _loops(rest)
    axes, dst_run = _fuse(axes, dst.run, src.run)
    if not _overlaps_itself(axes, dst_run):
        axes = _for_the_cache(axes, dst_run)
    if not converts:
        return fields | {"kind": COPY, "run": dst_run} | _loops(axes)
    return fields | _loops(axes) | {
        "kind": CONVERT,
        "run": dst_run // dst.dtype.sizeof(),
        "relu": step.relu,
        "dst_element": element_code(dst.dtype),
        "src_element": element_code(src.dtype),
    }  # fmt: skip


def _add(dst: Region, src: Region, dtype: DType) -> dict[str, Any]:
    paired = zip(dst.axes, src.axes, strict=True)
    axes, run = _fuse([(n, to, pitch) for (n, to), (_, pitch) in paired], dst.run, src.run)
    fields = {"kind": ADD, "dst": _place(dst), "src": _place(src), "run": run // dtype.sizeof()}
    return fields | {"dst_element": element_code(dtype)} | _loops(axes)


def _square(axes: _Axes) -> _Axes:
    """The two axes of a 16 x 16 transpose: along the destination's rows, then the source's."""
    along_dst = [axis for axis in axes if axis[:2] == (16, 2) and axis[2] != 2]
    along_src = [axis for axis in axes if axis[::2] == (16, 2) and axis[1] != 2]
    return [along_dst[-1], along_src[-1]] if along_dst and along_src else []


def _fuse(axes: _Axes, dst_run: int, src_run: int) -> tuple[_Axes, int]:
    """Folds into the run the innermost axes that continue it on both sides."""
    while axes and axes[-1][1:] == (dst_run, src_run):
        *axes, (count, _, _) = axes
        dst_run, src_run = dst_run * count, src_run * count
    return axes, dst_run


def _overlaps_itself(axes: _Axes, run: int) -> bool:
    for pitch, count in sorted((abs(to), count) for count, to, _ in axes):
        if pitch < run:
            return True
        run += (count - 1) * pitch
    return False


def _for_the_cache(axes: _Axes, run: int) -> _Axes:
    """Reads in address order, but writes a few neighbouring runs together, to fill cache lines."""
    axes = sorted(axes, key=lambda axis: -abs(axis[2]))
    for index, (count, to, pitch) in enumerate(axes[:-1]):
        if to == run < 256 and (together := _together(count)) > 1:
            axes[index] = count // together, to * together, pitch * together
            return [*axes, (together, to, pitch)]
    return axes


def _together(count: int) -> int:
    """The greatest of 1, 2, 4 and 8 that divides it."""
    return (count | 8) & -(count | 8)


def _loops(axes: _Axes) -> dict[str, Any]:
    counts, dst_pitches, src_pitches = zip(
        *[(1, 0, 0)] * (MAX_AXES + 1 - len(axes)), *axes, strict=True
    )
    return {"counts": counts, "dst_pitches": dst_pitches, "src_pitches": src_pitches}
