"""The structs and enums of the high-level calls that work on rows.

A frozen struct is known at compile time. The fields of the others may be run-time values.
"""

from __future__ import annotations

import enum

import attrs

from ascdsl.language.scalars import Int, Number
from ascdsl.language.shapes import DataFormat

__all__ = [
    "CumSumAlgorithm",
    "CumSumConfig",
    "CumSumInfo",
    "DropOutShapeInfo",
    "LayerNormConfig",
    "LayerNormGradShapeInfo",
    "LayerNormPara",
    "MeanParams",
    "NormalizeConfig",
    "NormalizePara",
    "PadParams",
    "PhiloxRandomParams",
    "ReducePattern",
    "SelectWithBytesMaskShapeInfo",
    "SoftMaxParams",
    "SoftMaxShapeInfo",
    "SoftmaxConfig",
    "SoftmaxMode",
    "SortConfig",
    "SortType",
    "SumParams",
    "TopKAlgo",
    "TopKConfig",
    "TopKInfo",
    "TopKMode",
    "TopKOrder",
    "TransDataConfig",
    "UnPadParams",
    "WelfordFinalizeConfig",
    "WelfordFinalizePara",
    "WelfordUpdateConfig",
    "WelfordUpdateParam",
]


class SoftmaxMode(enum.IntEnum):
    """NORMAL keeps a 32-byte block for each row's maximum and sum; the other keeps one element."""

    SOFTMAX_NORMAL = 0
    SOFTMAX_OUTPUT_WITHOUT_BRC = 1


@attrs.frozen
class SoftmaxConfig:
    """An `ori_src_m` and an `ori_src_k` above 0 replace the shape of the call."""

    is_check_tiling: bool = True
    ori_src_m: int = 0
    ori_src_k: int = 0
    mode: SoftmaxMode = SoftmaxMode.SOFTMAX_NORMAL


@attrs.define(eq=False)
class SoftMaxShapeInfo:
    """`src_m` rows of `src_k` elements, of which the first `ori_src_k` are not padding."""

    src_m: Int = 0
    src_k: Int = 0
    ori_src_m: Int = 0
    ori_src_k: Int = 0


@attrs.define(eq=False)
class SoftMaxParams:
    """`src_m` rows of `src_k` elements. `loop_cnt` counts the steps so far, with this one."""

    src_m: Int = 0
    src_k: Int = 0
    ori_src_m: Int = 0
    ori_src_k: Int = 0
    loop_cnt: Int = 1
    split_mean_cnt: Int = 8
    alpha: Number = 0.9375


@attrs.frozen
class LayerNormGradShapeInfo:
    """The data format for `layer_norm_grad`, which must be ND."""

    data_format: DataFormat = DataFormat.ND


@attrs.frozen
class TransDataConfig:
    """One of the formats is NCDHW. The other is NDC1HWC0 or FRACTAL_Z_3D."""

    src_format: DataFormat = DataFormat.NCDHW
    dst_format: DataFormat = DataFormat.NDC1HWC0


@attrs.define(eq=False)
class PhiloxRandomParams:
    """The first `column` numbers of each of `row` rows, where a whole row has `stride`."""

    stride: Int = 0
    row: Int = 0
    column: Int = 0


class ReducePattern(enum.IntEnum):
    """The axes of a tensor, in order: R is reduced and A is kept."""

    AR = 0
    RA = 1


@attrs.frozen
class LayerNormConfig:
    """Without `is_output_rstd`, the variance is written instead."""

    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False
    is_output_rstd: bool = True


@attrs.frozen
class NormalizeConfig:
    """With `is_only_output`, the reciprocal of the standard deviation is not written."""

    reduce_pattern: ReducePattern = ReducePattern.AR
    a_length: int = -1
    is_no_beta: bool = False
    is_no_gamma: bool = False
    is_only_output: bool = False


@attrs.define(eq=False)
class LayerNormPara:
    """`a_length` rows of `r_length` elements, which start `r_length_with_padding` apart."""

    a_length: Int = 0
    r_length: Int = 0
    r_length_with_padding: Int = 0


@attrs.define(eq=False)
class NormalizePara:
    """`a_length` rows of `r_length` elements, which start `r_length_with_padding` apart."""

    a_length: Int = 0
    r_length: Int = 0
    r_length_with_padding: Int = 0


@attrs.frozen
class WelfordUpdateConfig:
    """With `is_inplace`, the outputs are the inputs."""

    is_inplace: bool = False


@attrs.define(eq=False)
class WelfordUpdateParam:
    """The first `ab_compute_length` of `ab_length` lanes take value n. `n_rec` is 1 / n."""

    rn_length: Int = 1
    ab_length: Int = 0
    ab_compute_length: Int = 0
    n_rec: Number = 0.0


@attrs.frozen
class WelfordFinalizeConfig:
    """With `is_correction`, the variance is scaled by `r_rec_with_correction`."""

    is_correction: bool = False


@attrs.define(eq=False)
class WelfordFinalizePara:
    """Each of `ab_length` lanes has taken `rn_length` values.

    If `tail_count` and `tail_count_length` are above 0, the first `head_count_length` lanes have
    taken `head_count` values, and the others `tail_count`. `ab_rec` is 1 / `ab_length`, and `r_rec`
    is 1 / the number of all values.
    """

    rn_length: Int = 0
    ab_length: Int = 0
    head_count: Int = 0
    head_count_length: Int = 0
    tail_count: Int = 0
    tail_count_length: Int = 0
    ab_rec: Number = 0.0
    r_rec: Number = 0.0
    r_rec_with_correction: Number = 0.0


@attrs.define(eq=False)
class SumParams:
    """`outter` rows of `n` elements, which start `inner` elements apart."""

    outter: Int = 1
    inner: Int = 0
    n: Int = 0


@attrs.define(eq=False)
class MeanParams:
    """`outter` rows of `n` elements, which start `inner` elements apart."""

    outter: Int = 1
    inner: Int = 0
    n: Int = 0


@attrs.define(eq=False)
class TopKInfo:
    """`outter` rows of `n` elements, which start `inner` elements apart."""

    outter: Int = 1
    inner: Int = 0
    n: Int = 0


class CumSumAlgorithm(enum.IntEnum):
    """An algorithm for `cumsum`."""

    CUMSUM_ALGORITHM_LINEBYLINE = 0
    CUMSUM_ALGORITHM_SKLANSKY = 1


@attrs.frozen
class CumSumConfig:
    """Whether to sum along each row or down each column, and whether to write `last_row`."""

    is_last_axis: bool = True
    is_reuse_source: bool = False
    output_last_row: bool = False
    algorithm: CumSumAlgorithm = CumSumAlgorithm.CUMSUM_ALGORITHM_LINEBYLINE


@attrs.define(eq=False)
class CumSumInfo:
    """`outter` rows of `inner` elements, which fill whole 32-byte blocks."""

    outter: Int = 0
    inner: Int = 0


@attrs.define(eq=False)
class PadParams:
    """The columns to add on each side, and their value."""

    left_pad: Int = 0
    right_pad: Int = 0
    pad_value: Int = 0


@attrs.define(eq=False)
class UnPadParams:
    """The columns to remove. As on the chip, `left_pad` has no effect."""

    left_pad: Int = 0
    right_pad: Int = 0


@attrs.define(eq=False)
class DropOutShapeInfo:
    """The number of rows, and the elements in a row of the source and in a row of the mask."""

    first_axis: Int = 0
    src_last_axis: Int = 0
    mask_last_axis: Int = 0


@attrs.define(eq=False)
class SelectWithBytesMaskShapeInfo:
    """The number of rows, and the elements in a row of the source and in a row of the mask."""

    first_axis: Int = 0
    src_last_axis: Int = 0
    mask_last_axis: Int = 0


class TopKMode(enum.IntEnum):
    """NSMALL takes rows of 32 elements, and does not pad the rows of its results."""

    TOPK_NORMAL = 0
    TOPK_NSMALL = 1


class TopKAlgo(enum.IntEnum):
    """An algorithm for `topk`."""

    RADIX_SELECT = 0
    MERGE_SORT = 1


class TopKOrder(enum.IntEnum):
    """UNSET leaves the order to `is_largest`."""

    UNSET = 0
    LARGEST = 1
    SMALLEST = 2


@attrs.frozen
class TopKConfig:
    """The choices of `topk` on dav-3510. Its results are always sorted here."""

    algo: TopKAlgo = TopKAlgo.MERGE_SORT
    order: TopKOrder = TopKOrder.UNSET
    sorted: bool = True


class SortType(enum.IntEnum):
    """An algorithm for `sort_values`."""

    RADIX_SORT = 0
    MERGE_SORT = 1


@attrs.frozen
class SortConfig:
    """The choices of `sort_values`."""

    type: SortType = SortType.RADIX_SORT
    is_descend: bool = False
