"""Sorting scores with their indices."""

from __future__ import annotations

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Int, Scalar, describe
from ascdsl.language.tensors import LocalTensor
from ascdsl.language.vector.reductions import read_result
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.params import operands_in
from ascdsl_isa.instructions.vector import results, sorting
from ascdsl_isa.instructions.vector.sorting import MrgSort4Info, MrgSortSrcList

__all__ = ["get_mrg_sort_result", "mrg_sort", "sort32"]


def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: Int) -> None:
    """Sorts each 32 scores of src0, greatest first, into 8-byte records with src1's indices."""
    emit(sorting.Sort32, dst=dst, src0=src0, src1=src1, repeat_times=repeat_time)


def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList, params: MrgSort4Info) -> None:
    """Merges sorted lists of records, such as `sort32` writes."""
    if not (isinstance(sort_list, MrgSortSrcList) and isinstance(params, MrgSort4Info)):
        raise Fault(
            Kind.TYPE,
            f"mrg_sort needs a MrgSortSrcList and a MrgSort4Info, not {describe(sort_list)} and "
            f"{describe(params)}",
        )
    emit(sorting.MrgSort, dst=dst, **operands_in(sort_list), **operands_in(params))


def get_mrg_sort_result() -> tuple[Scalar, ...]:
    """How many records of each of its four lists the last `mrg_sort` that stopped early took."""
    register = results.MERGED_COUNTS
    counts = read_result(results.GetMergedCounts, register, register.dtype)
    return tuple(counts >> 16 * which & 0xFFFF for which in range(4))
