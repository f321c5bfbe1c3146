"""The struct in which the host tells a Matmul how its work is cut up."""

from __future__ import annotations

from ascdsl.adv.matmul.shapes import BlockTiling
from ascdsl.language.core import Field, Struct
from ascdsl.language.scalars import maximum, minimum
from ascdsl_isa.machine import dtypes


def _field(name: str) -> Field:
    return Field(dtypes.int32, 0, name)


class TCubeTiling(Struct):
    """All sizes count elements. `lib.host` fills it in, or it may be written by hand.

    m, n, k_a and k_b are the whole matrices' sizes; `single_core_*` one core's share; and `base_*`
    one Mmad's. L1 holds `depth_a1` base blocks of A, copied `step_k_a` at a time, and likewise of
    B. `db_*` is 2 for a double buffer. `iterate_order` is 0 for M first, or 1 for N first.
    """

    used_core_num = _field("usedCoreNum")
    m = _field("M")
    n = _field("N")
    k_a = _field("Ka")
    k_b = _field("Kb")
    single_core_m = _field("singleCoreM")
    single_core_n = _field("singleCoreN")
    single_core_k = _field("singleCoreK")
    base_m = _field("baseM")
    base_n = _field("baseN")
    base_k = _field("baseK")
    depth_a1 = _field("depthA1")
    depth_b1 = _field("depthB1")
    step_m = _field("stepM")
    step_n = _field("stepN")
    is_bias = _field("isBias")
    trans_length = _field("transLength")
    iterate_order = _field("iterateOrder")
    share_mode = _field("shareMode")
    share_l1_size = _field("shareL1Size")
    share_l0c_size = _field("shareL0CSize")
    share_ub_size = _field("shareUbSize")
    batch_m = _field("batchM")
    batch_n = _field("batchN")
    single_batch_m = _field("singleBatchM")
    single_batch_n = _field("singleBatchN")
    step_k_a = _field("stepKa")
    step_k_b = _field("stepKb")
    depth_a_l1_cache_ub = _field("depthAL1CacheUB")
    depth_b_l1_cache_ub = _field("depthBL1CacheUB")
    db_l0a = _field("dbL0A")
    db_l0b = _field("dbL0B")
    db_l0c = _field("dbL0C")
    a_layout_info_b = _field("ALayoutInfoB")
    a_layout_info_s = _field("ALayoutInfoS")
    a_layout_info_n = _field("ALayoutInfoN")
    a_layout_info_g = _field("ALayoutInfoG")
    a_layout_info_d = _field("ALayoutInfoD")
    b_layout_info_b = _field("BLayoutInfoB")
    b_layout_info_s = _field("BLayoutInfoS")
    b_layout_info_n = _field("BLayoutInfoN")
    b_layout_info_g = _field("BLayoutInfoG")
    b_layout_info_d = _field("BLayoutInfoD")
    c_layout_info_b = _field("CLayoutInfoB")
    c_layout_info_s1 = _field("CLayoutInfoS1")
    c_layout_info_n = _field("CLayoutInfoN")
    c_layout_info_g = _field("CLayoutInfoG")
    c_layout_info_s2 = _field("CLayoutInfoS2")
    batch_num = _field("BatchNum")
    mx_type_para = _field("mxTypePara")


def block_tiling(tiling: TCubeTiling) -> BlockTiling:
    """The part that concerns one tile. A step or a number of buffers that is left at 0 means 1."""
    a_steps, b_steps = maximum(tiling.step_k_a, 1), maximum(tiling.step_k_b, 1)
    buffers = (
        tiling.depth_a1 // a_steps,
        tiling.depth_b1 // b_steps,
        minimum(tiling.db_l0a, tiling.db_l0b),
        tiling.db_l0c,
    )
    return BlockTiling(
        tiling.base_m,
        tiling.base_n,
        tiling.base_k,
        a_steps,
        b_steps,
        *(1 + (count >= 2) for count in buffers),
    )
