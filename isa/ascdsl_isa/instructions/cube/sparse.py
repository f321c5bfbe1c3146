"""The 4:2 sparse multiply of dav-2201, and the load of its weights.

Of every four weights along K, two are stored. Each has a 2-bit index, which picks its partner in
the left operand: the first among elements 0 to 2 of the four, and the second among 1 to 3.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.copy.rules import require_dtype, require_range
from ascdsl_isa.instructions.copy.strides import at, move
from ascdsl_isa.instructions.cube.loads import Load, LoadData2DParams
from ascdsl_isa.instructions.cube.mmad import Mmad
from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.operands import destination, source
from ascdsl_isa.instructions.definition.regions import Region, Tensor
from ascdsl_isa.instructions.definition.steps import Compute, NDArray, Step
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space
from ascdsl_isa.machine.dtypes import BLOCK_BYTES, DType
from ascdsl_isa.machine.granules import FRACTAL, FRACTAL_BYTES, ceil_div
from ascdsl_isa.machine.target import Target

_INDICES_PER_BYTE = 4
_INDEX_FRACTAL_BYTES = FRACTAL_BYTES // _INDICES_PER_BYTE


def _index_store(weights: Tensor) -> Region:
    """Where the indices of weights in L0B begin: at a quarter of their address."""
    return Region(Space.L0B_MX, dtypes.uint8, weights.address // _INDICES_PER_BYTE, 0)


@instruction(
    "load_data_with_sparse",
    "LoadDataWithSparse(dst, src, idx, LoadData2DParams{...})",
    archs=(2201,),
)
class LoadDataWithSparse(LoadData2DParams, Load):
    """Moves consecutive fractals of weights to L0B, and 128 bytes of indices with each.

    Of the params, it uses only `start_index` and `repeat_times`.
    """

    dst: Tensor = destination(Space.L0B)
    src: Tensor = source(Space.L1)
    idx: Tensor = source(Space.L1)

    def relocatable(self, target: Target) -> bool:
        """The indices go to a quarter of the destination's address."""
        return False

    def check_dtypes(self, target: Target) -> None:
        super().check_dtypes(target)
        require_dtype(self, self.src, [dtypes.int8], "as weights")
        require_dtype(self, self.idx, [dtypes.uint8], "as indices")

    def steps(self, target: Target) -> Iterable[Step]:
        for dst, src, size in (
            (at(self.dst), self.src, FRACTAL_BYTES),
            (_index_store(self.dst), self.idx, _INDEX_FRACTAL_BYTES),
        ):
            yield move(dst, at(src, self.start_index * size), self.repeat_times * size)


@instruction(
    "mmad_with_sparse", "MmadWithSparse(dst, fm, filter, bias, MmadParams{...})", archs=(2201,)
)
class MmadWithSparse(Mmad):
    """The same for int8, where `filter` holds k / 2 rows that `load_data_with_sparse` loaded."""

    def relocatable(self, target: Target) -> bool:
        """The indices lie at a quarter of the weights' address."""
        return False

    def inputs(self, target: Target) -> tuple[DType, ...]:
        return (dtypes.int8,)

    def check_form(self, target: Target) -> None:
        super().check_form(target)
        if self.bias is not None:
            raise Fault(Kind.TYPE, f"{self.mnemonic} takes no bias tensor; set cmatrix_source")

    def check(self, target: Target) -> None:
        super().check(target)
        require_range(self, "k_direction_align", 0, 0, "for sparse weights")
        if self.m == 1:
            raise Fault(
                Kind.RANGE,
                f"{self.mnemonic}: m is 1, but there is no sparse GEMV; give m = 2 and ignore the "
                "second row",
            )

    def why_unwritten(self, region: Region) -> str:
        indices = region.space is Space.L0B_MX
        return "they are the indices of the weights; use load_data_with_sparse" * indices

    def steps(self, target: Target) -> Iterable[Step]:
        dense = self.multiply(target)
        down, across = ceil_div(self.n, FRACTAL), ceil_div(self.k, 2 * BLOCK_BYTES)

        def fractals(start: Region, size: int) -> Region:
            return attrs.evolve(start, run=size, axes=((down, size), (across, down * size)))

        weights = fractals(at(self.filter), FRACTAL_BYTES)
        indices = fractals(_index_store(self.filter), _INDEX_FRACTAL_BYTES)
        reads = (dense.a, weights, indices, *dense.reads[2:])
        product, defined = functools.partial(_product, self.k), functools.partial(_defined, self.k)
        yield Compute(product, (dense.c,), reads, defined, timed_as=dense)


def _rows(fractals: NDArray) -> NDArray:
    """The matrix that an array of fractals holds."""
    down, across, _ = fractals.shape
    return fractals.reshape(down, across, FRACTAL, -1).swapaxes(1, 2).reshape(down * FRACTAL, -1)


def _as_nz(matrix: NDArray) -> NDArray:
    return matrix.reshape(len(matrix), -1, FRACTAL).swapaxes(0, 1).ravel()


def _starts(given: Sequence[NDArray], shape: tuple[int, ...]) -> Iterable[NDArray]:
    """What the sums start from, in Nz: the old result, a row of the bias table, or nothing."""
    for start in given:
        whole = start.size == shape[0] * shape[1]
        yield start if whole else _as_nz(np.broadcast_to(np.resize(start, shape[1]), shape))


def _product(k: int, out: NDArray, a: NDArray, b: NDArray, idx: NDArray, *start: NDArray) -> None:
    weights = _rows(b)[:, : ceil_div(k, 2)]
    place = np.arange(weights.shape[1])
    index = _rows(idx)[:, place // _INDICES_PER_BYTE] >> place % _INDICES_PER_BYTE * 2 & 3
    dense = np.zeros((len(weights), k + 4))
    partner = place // 2 * 4 + place % 2 + index
    np.add.at(dense, (np.arange(len(weights))[:, None], partner), weights)
    sums = (_rows(a)[:, :k] @ dense[:, :k].T).astype(np.int32)  # doubles hold them exactly
    out[...] = sum(_starts(start, sums.shape), _as_nz(sums))


def _defined(k: int, a: NDArray, b: NDArray, idx: NDArray, *start: NDArray) -> Sequence[NDArray]:
    stored = ceil_div(k, 2)
    columns = _rows(b)[:, :stored].all(axis=1)
    columns &= _rows(idx)[:, : ceil_div(stored, _INDICES_PER_BYTE)].all(axis=1)
    sums = np.outer(_rows(a)[:, :k].all(axis=1), columns)
    return [np.all([_as_nz(sums), *_starts(start, sums.shape)], axis=0)]
