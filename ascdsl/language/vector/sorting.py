"""Sorting scores with their indices."""

from __future__ import annotations

from collections.abc import Sequence

from ascdsl.language.builder import emit, require
from ascdsl.language.params import params
from ascdsl.language.scalars import Bool, Int, describe
from ascdsl.language.tensors import LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.vector import sorting
from ascdsl_isa.machine.dtypes import DType

__all__ = ["MrgSort4Info", "MrgSortSrcList", "mrg_sort", "sort32"]


@params
class MrgSortSrcList:
    """Two to four sorted lists of records whose scores have this dtype."""

    dtype: DType
    src1: LocalTensor
    src2: LocalTensor
    src3: LocalTensor | None = None
    src4: LocalTensor | None = None


@params
class MrgSort4Info:
    """What `mrg_sort` merges."""

    element_lengths: Sequence[Int]
    """Records of 8 bytes in each of the four lists, 0 to 4095."""
    if_exhausted_suspension: Bool = False
    """Stopping at the end of the first list to run out is not modelled."""
    valid_bit: Int = 15
    """3, 7 or 15, for two, three or four lists."""
    repeat_times: Int = 1
    """0 to 255. More than 1 needs four lists of one length, back to back."""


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
    require(
        params.if_exhausted_suspension == 0,
        Kind.TYPE,
        "mrg_sort: if_exhausted_suspension is not modelled; leave it off",
    )
    emit(
        sorting.MrgSort,
        dst=dst,
        **{name: getattr(sort_list, name) for name in ("src1", "src2", "src3", "src4")},
        element_lengths=params.element_lengths,
        valid_bit=params.valid_bit,
        repeat_times=params.repeat_times,
    )
