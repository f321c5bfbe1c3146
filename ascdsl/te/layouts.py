"""Layouts, which map a matrix's coordinates to offsets in memory."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

import attrs

from ascdsl.language.builder import require
from ascdsl.language.scalars import Int, ceildiv, describe, integer, is_constant, minimum
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.granules import FRACTAL


class Storage(enum.Enum):
    """How the stored lines of a matrix lie in memory."""

    PLAIN = enum.auto()
    """Line after line."""
    COLUMNS = enum.auto()
    """Fractals of 16 lines by C0 elements, one column of them after another."""
    ROWS = enum.auto()
    """The same fractals, one row of them after another."""
    PAIRS = enum.auto()
    """Two elements of every line, then the next two."""


@attrs.frozen(repr=False)
class LayoutPattern:
    """A family of layouts. Each is one of a few storages, applied to a matrix or its transpose."""

    name: str
    storage: Storage
    by_columns: bool = False
    """A stored line is a column of the matrix."""
    nested: bool = True
    c0: int = FRACTAL

    def __repr__(self) -> str:
        return self.name


NDLayoutPtn = LayoutPattern("ND", Storage.PLAIN, nested=False)
DNLayoutPtn = LayoutPattern("DN", Storage.PLAIN, by_columns=True, nested=False)
NDExtLayoutPtn = LayoutPattern("NDExt", Storage.PLAIN)
DNExtLayoutPtn = LayoutPattern("DNExt", Storage.PLAIN, by_columns=True)
NZLayoutPtn = LayoutPattern("NZ", Storage.COLUMNS)
ZNLayoutPtn = LayoutPattern("ZN", Storage.COLUMNS, by_columns=True)
ZZLayoutPtn = LayoutPattern("ZZ", Storage.ROWS, c0=2)
NNLayoutPtn = LayoutPattern("NN", Storage.ROWS, by_columns=True, c0=2)
ScaleANDLayoutPtn = LayoutPattern("ScaleAND", Storage.PLAIN)
ScaleBDNLayoutPtn = LayoutPattern("ScaleBDN", Storage.PLAIN, by_columns=True)
ScaleADNLayoutPtn = LayoutPattern("ScaleADN", Storage.PAIRS, c0=2)
ScaleBNDLayoutPtn = LayoutPattern("ScaleBND", Storage.PAIRS, by_columns=True, c0=2)


@attrs.frozen
class LayoutTraitDefault:
    """Asks for fractals that are 32 bytes of this dtype wide. The dtype alone does the same."""

    dtype: DType


class _Axis(NamedTuple):
    """One coordinate: groups of `inner` elements, and the strides within and between groups."""

    extent: Any
    inner: int
    inner_stride: int
    outer_stride: Any

    @property
    def outer(self) -> Any:
        return ceildiv(self.extent, self.inner)

    def offset(self, index: Any) -> Any:
        within = index % self.inner * self.inner_stride if self.inner > 1 else 0
        return index // self.inner * self.outer_stride + within


@attrs.frozen
class Layout:
    """A matrix, or a batch of them. Sizes and pitches count elements, at compile or run time."""

    pattern: LayoutPattern
    rows: Any
    columns: Any
    c0: int
    pitch: Any
    """Between stored lines, or between columns or rows of fractals."""
    batched: bool = False
    batch: Any = 1
    batch_pitch: Any = 0

    def _stored(self, first: Any, second: Any) -> tuple[Any, Any]:
        return (second, first) if self.pattern.by_columns else (first, second)

    @property
    def lines(self) -> Any:
        """How many lines are stored."""
        return self._stored(self.rows, self.columns)[0]

    @property
    def length(self) -> Any:
        """The elements in a stored line."""
        return self._stored(self.rows, self.columns)[1]

    @property
    def _axes(self) -> tuple[_Axis, _Axis]:
        c0, pitch = self.c0, self.pitch
        down, along = {
            Storage.PLAIN: ((1, 0, pitch), (1, 0, 1)),
            Storage.COLUMNS: ((FRACTAL, c0, FRACTAL * c0), (c0, 1, pitch)),
            Storage.ROWS: ((FRACTAL, c0, pitch), (c0, 1, FRACTAL * c0)),
            Storage.PAIRS: ((1, 0, c0), (c0, 1, pitch)),
        }[self.pattern.storage]
        return self._stored(_Axis(self.lines, *down), _Axis(self.length, *along))

    def _nest(self, of_batch: Any, pairs: list[tuple[Any, Any]]) -> tuple[Any, ...]:
        matrix = tuple(pair if self.pattern.nested else pair[1] for pair in pairs)
        return (of_batch, matrix) if self.batched else matrix

    def shape(self) -> tuple[Any, ...]:
        """(rows, columns) for ND and DN. For the rest each is (inside a fractal, fractals)."""
        return self._nest(self.batch, [(axis.inner, axis.outer) for axis in self._axes])

    def stride(self) -> tuple[Any, ...]:
        """The stride of each number in `shape()`."""
        strides = [(axis.inner_stride, axis.outer_stride) for axis in self._axes]
        return self._nest(self.batch_pitch, strides)

    def size(self) -> Any:
        """The elements that `shape()` covers, with the padding of the last fractals."""
        rows, columns = (axis.inner * axis.outer for axis in self._axes)
        return self.batch * rows * columns

    def capacity(self) -> Any:
        """The elements of memory from its first to its last, with that padding."""
        last = sum(axis.offset(axis.inner * axis.outer - 1) for axis in self._axes)
        return (self.batch - 1) * self.batch_pitch + last + 1

    def parts(self, given: Any, what: str) -> tuple[Any, Any, Any]:
        """The batch, row and column of a coordinate or shape. Without a batch, that is None."""
        match self.batched, given:
            case True, (batch, (row, column)):
                return integer(batch, what), integer(row, what), integer(column, what)
            case False, (row, column) if not isinstance(column, tuple):
                return None, integer(row, what), integer(column, what)
        form = "(batch, (row, column))" if self.batched else "(row, column)"
        raise Fault(Kind.TYPE, f"{what} must have the form {form}, but is {describe(given)}")

    def __call__(self, coord: tuple[Any, ...]) -> Any:
        """The offset of the element at a coordinate."""
        batch, row, column = self.parts(coord, "a coordinate of this layout")
        down, across = self._axes
        return down.offset(row) + across.offset(column) + self.batch_pitch * _or(batch, 0)

    def window(self, coord: tuple[Any, ...], shape: tuple[Any, ...] | None) -> Layout:
        """The part that starts at `coord` and has the size `shape`.

        It keeps the strides, and ends at the edge.
        """
        starts = self.parts(coord, "the start of a slice")
        sizes = (None,) * 3 if shape is None else self.parts(shape, "the shape of a slice")
        axes = (_Axis(self.batch, 1, 0, 0), *self._axes)
        extents = {}
        for name, axis, start, size in zip(
            ("batch", "rows", "columns"), axes, starts, sizes, strict=True
        ):
            if start is None:
                continue
            where = (
                f"a slice starts at {start} in the {axis.extent} {name} of an {self.pattern} layout"
            )
            require((start >= 0) & (start < axis.extent), Kind.BOUNDS, f"{where}, outside it")
            require(
                axis.inner == 1 or start % axis.inner == 0,
                Kind.ALIGNMENT,
                f"{where}, inside a fractal; start at a multiple of {axis.inner}",
            )
            require(_or(size, 0) >= 0, Kind.RANGE, f"{where}, with a size of {size}")
            left = axis.extent - start
            extents[name] = left if size is None else minimum(size, left)
        return attrs.evolve(self, **extents)


def _or(given: Any, default: int) -> Any:
    return default if given is None else given


def make_frame_layout(
    pattern: LayoutPattern,
    *sizes: Int | DType | LayoutTraitDefault,
    trait: DType | LayoutTraitDefault | int | None = None,
) -> Layout:
    """A dense layout: `make_frame_layout(pattern, [trait,] [batch,] rows, columns)`.

    The trait gives the width of an NZ or ZN fractal: a dtype for 32 bytes of it, or by keyword a
    number of elements. Without one it is 16, which suits L0C and 16-bit types.
    """
    if not isinstance(pattern, LayoutPattern):
        raise Fault(
            Kind.TYPE,
            f"make_frame_layout starts with a pattern such as NZLayoutPtn, not {describe(pattern)}",
        )
    if sizes and isinstance(sizes[0], DType | LayoutTraitDefault):
        trait, sizes = sizes[0], sizes[1:]
    if len(sizes) not in (2, 3):
        raise Fault(
            Kind.TYPE,
            f"make_frame_layout needs rows and columns, after an optional batch count, but got "
            f"{len(sizes)} sizes",
        )
    *batch, rows, columns = (integer(size, "a size of a layout") for size in sizes)
    for size in (*batch, rows, columns):
        require(size > 0, Kind.RANGE, f"a layout's sizes must be positive, but one is {size}")
    c0 = _c0(trait) if pattern.storage is Storage.COLUMNS else pattern.c0
    loose = Layout(pattern, rows, columns, c0, 0)
    pitch = {
        Storage.PLAIN: loose.length,
        Storage.COLUMNS: ceildiv(loose.lines, FRACTAL) * FRACTAL * c0,
        Storage.ROWS: ceildiv(loose.length, c0) * c0 * FRACTAL,
        Storage.PAIRS: loose.lines * c0,
    }[pattern.storage]
    matrix = attrs.evolve(loose, pitch=pitch)
    if not batch:
        return matrix
    return attrs.evolve(matrix, batched=True, batch=batch[0], batch_pitch=matrix.size())


def _c0(trait: object) -> int:
    match trait:
        case None:
            return FRACTAL
        case DType() as dtype:
            return dtype.c0
        case LayoutTraitDefault(dtype=DType() as dtype):
            return dtype.c0
        case int() if trait > 0:
            return trait
    raise Fault(Kind.TYPE, f"a layout's trait is a dtype or a positive int, not {describe(trait)}")


def make_layout(shape: tuple[Any, ...], stride: tuple[Any, ...]) -> Layout:
    """An ND or DN layout with any pitches: `(rows, columns)`, or `(batch, (rows, columns))`."""
    batched = isinstance(shape, tuple) and bool(shape) and isinstance(shape[-1], tuple)
    form = Layout(NDLayoutPtn, 0, 0, FRACTAL, 0, batched)
    batch, rows, columns = form.parts(shape, "make_layout's shape")
    batch_pitch, down, across = form.parts(stride, "make_layout's stride")
    for pattern, unit, pitch in ((NDLayoutPtn, across, down), (DNLayoutPtn, down, across)):
        if is_constant(unit) and unit == 1:
            batches = (batched, _or(batch, 1), _or(batch_pitch, 0))
            return Layout(pattern, rows, columns, FRACTAL, pitch, *batches)
    raise Fault(
        Kind.TYPE,
        f"make_layout: the strides are {down} and {across}, but one must be the constant 1; use "
        "make_frame_layout for fractal layouts",
    )


def make_shape(*parts: Any) -> tuple[Any, ...]:
    """A shape, a stride or a coordinate. All three are plain tuples."""
    return parts


make_stride = make_coord = make_shape
