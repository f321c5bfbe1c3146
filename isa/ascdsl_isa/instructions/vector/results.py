"""The registers in which vector instructions leave results, and the calls that read them."""

from __future__ import annotations

from ascdsl_isa.instructions.definition.instruction import instruction
from ascdsl_isa.instructions.definition.regions import Tensor
from ascdsl_isa.instructions.scalar_unit import GetValue
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.core import Space


def _register(name: str, dtype: dtypes.DType, address: int, size: int) -> Tensor:
    return Tensor(name, name, Space.SPR, dtype, address, address, size)


COMPARE_MASK = _register("compare_mask", dtypes.uint8, 0, 16)
REDUCED_SUM = _register("reduced_sum", dtypes.float32, 32, 8)
REMAIN_COUNT = _register("remain_count", dtypes.int64, 64, 8)
MERGED_COUNTS = _register("merged_counts", dtypes.uint64, 96, 8)


@instruction("get_reduce_repeat_sum_spr", "GetReduceRepeatSumSpr<src.dtype>()")
class GetReducedSum(GetValue):
    """Reads the result of the last reduce_sum with a count."""


@instruction("get_gather_mask_remain_count", "GetGatherMaskRemainCount()")
class GetRemainCount(GetValue):
    """Reads how many elements the last gather_mask kept."""


@instruction("get_mrg_sort_result", "get_vms4_sr()")
class GetMergedCounts(GetValue):
    """Reads how many records of each list the last mrg_sort took, in 16 bits each."""
