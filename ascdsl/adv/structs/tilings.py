"""The structs that the host's tiling functions fill in, with the vendor's fields."""

from __future__ import annotations

from typing import ClassVar

from ascdsl.language.core import Field, Struct
from ascdsl_isa.machine.dtypes import float32, int32, uint16, uint32

__all__ = [
    "ConfusionTransposeTiling",
    "DeepNormTiling",
    "LayerNormGradBetaTiling",
    "LayerNormGradTiling",
    "LayerNormSeparateTiling",
    "LayerNormTiling",
    "LogSoftMaxTiling",
    "PadTiling",
    "RmsNormTiling",
    "SoftmaxTiling",
    "TopkTiling",
    "UnPadTiling",
]


class SoftmaxTiling(Struct):
    """How the vendor splits the rows of a softmax. The calls do not read their shape from it."""

    cpp_name: ClassVar[str] = "SoftMaxTiling"

    src_m = Field(int32, 0, "srcM")
    src_k = Field(int32, 0, "srcK")
    src_size = Field(int32, 0, "srcSize")
    out_max_m = Field(int32, 0, "outMaxM")
    out_max_k = Field(int32, 0, "outMaxK")
    out_max_size = Field(int32, 0, "outMaxSize")
    split_m = Field(int32, 0, "splitM")
    split_k = Field(int32, 0, "splitK")
    split_size = Field(int32, 0, "splitSize")
    reduce_m = Field(int32, 0, "reduceM")
    reduce_k = Field(int32, 0, "reduceK")
    reduce_size = Field(int32, 0, "reduceSize")
    range_m = Field(int32, 0, "rangeM")
    tail_m = Field(int32, 0, "tailM")
    tail_split_size = Field(int32, 0, "tailSplitSize")
    tail_reduce_size = Field(int32, 0, "tailReduceSize")


class LogSoftMaxTiling(SoftmaxTiling):
    """The same as `SoftmaxTiling`, for `log_softmax`."""

    cpp_name = "LogSoftMaxTiling"


class RmsNormTiling(Struct):
    """`rmsnorm` reads the first five fields. Rows have `h_length` elements with their padding."""

    b_length = Field(int32, 0, "bLength")
    s_length = Field(int32, 0, "sLength")
    h_length = Field(int32, 0, "hLength")
    original_h_length = Field(int32, 0, "originalHLength")
    reciprocal_of_h_length = Field(float32, 0, "reciprocalOfHLength")
    main_bsh_length = Field(int32, 0, "mainBshLength")
    main_bs_length = Field(int32, 0, "mainBsLength")
    main_bs_length_align = Field(int32, 0, "mainBsLengthAlign")
    loop_round = Field(int32, 0, "loopRound")
    input_tail_pos = Field(int32, 0, "inputTailPos")
    tail_bsh_length = Field(int32, 0, "tailBshLength")
    tail_bs_length = Field(int32, 0, "tailBsLength")


class LayerNormTiling(Struct):
    """`layer_norm` reads the first four fields. `h_length` includes the padding of a row."""

    b_length = Field(uint32, 0, "bLength")
    s_length = Field(uint32, 0, "sLength")
    h_length = Field(uint32, 0, "hLength")
    original_h_length = Field(uint32, 0, "originalHLength")
    input_x_size = Field(uint32, 0, "inputXSize")
    mean_var_size = Field(uint32, 0, "meanVarSize")
    number_of_tmp_buf = Field(uint32, 0, "numberOfTmpBuf")
    mean_tmp_pos = Field(uint32, 0, "meanTmpPos")
    mean_tmp_size = Field(uint32, 0, "meanTmpSize")
    variance_tmp_pos = Field(uint32, 0, "varianceTmpPos")
    variance_tmp_size = Field(uint32, 0, "varianceTmpSize")
    tmp_buf_size = Field(uint32, 0, "tmpBufSize")
    one_tmp_size = Field(uint32, 0, "oneTmpSize")
    first_tmp_start_pos = Field(uint32, 0, "firstTmpStartPos")
    second_tmp_start_pos = Field(uint32, 0, "secondTmpStartPos")
    third_tmp_start_pos = Field(uint32, 0, "thirdTmpStartPos")
    loop_round = Field(uint32, 0, "loopRound")
    input_round_size = Field(uint32, 0, "inputRoundSize")
    input_tail_size = Field(uint32, 0, "inputTailSize")
    input_tail_pos = Field(uint32, 0, "inputTailPos")
    mean_var_round_size = Field(uint32, 0, "meanVarRoundSize")
    mean_var_tail_size = Field(uint32, 0, "meanVarTailSize")
    mean_var_tail_pos = Field(uint32, 0, "meanVarTailPos")
    bsh_cur_length = Field(uint32, 0, "bshCurLength")
    bs_cur_length = Field(uint32, 0, "bsCurLength")
    last_dim_value_back = Field(float32, 0, "lastDimValueBack")


class DeepNormTiling(LayerNormTiling):
    """The same as `LayerNormTiling`, for `deep_norm`."""


class LayerNormGradTiling(Struct):
    """`layer_norm_grad` reads the four lengths. `h_length` includes the padding of a row."""

    stack_buffer_size = Field(uint32, 0, "stackBufferSize")
    b_length = Field(uint32, 0, "bLength")
    s_length = Field(uint32, 0, "sLength")
    h_length = Field(uint32, 0, "hLength")
    original_h_length = Field(uint32, 0, "originalHLength")
    one_cal_size = Field(uint32, 0, "oneCalSize")
    noh_cal_size = Field(uint32, 0, "nohCalSize")
    loop_num = Field(uint32, 0, "loopNum")
    tail_size = Field(uint32, 0, "tailSize")
    noh_tail_size = Field(uint32, 0, "nohTailSize")
    tmp_tensor_bsh_pos = Field(uint32, 0, "tmpTensorBSHPos")
    tmp_tensor_bsh_size = Field(uint32, 0, "tmpTensorBSHSize")
    pd_var_tensor_pos = Field(uint32, 0, "pdVarTensorPos")
    pd_var_tensor_size = Field(uint32, 0, "pdVarTensorSize")
    pd_mean_tensor_pos = Field(uint32, 0, "pdMeanTensorPos")
    pd_mean_tensor_size = Field(uint32, 0, "pdMeanTensorSize")
    x1_tensor_pos = Field(uint32, 0, "x1TensorPos")
    x1_tensor_size = Field(uint32, 0, "x1TensorSize")
    x2_tensor_pos = Field(uint32, 0, "x2TensorPos")
    x2_tensor_size = Field(uint32, 0, "x2TensorSize")
    x3_tensor_pos = Field(uint32, 0, "x3TensorPos")
    x3_tensor_size = Field(uint32, 0, "x3TensorSize")
    tmp_tensor_pos = Field(uint32, 0, "tmpTensorPos")
    tmp_tensor_size = Field(uint32, 0, "tmpTensorSize")
    tmp_tensor1_pos = Field(uint32, 0, "tmpTensor1Pos")
    tmp_tensor1_size = Field(uint32, 0, "tmpTensor1Size")
    tmp_tensor2_pos = Field(uint32, 0, "tmpTensor2Pos")
    tmp_tensor2_size = Field(uint32, 0, "tmpTensor2Size")
    last_dim_value_back = Field(uint32, 0, "lastDimValueBack")
    last_dim_value_back_mul_two = Field(uint32, 0, "lastDimValueBackMulTwo")


class LayerNormGradBetaTiling(Struct):
    """`layer_norm_grad_beta` reads `b_length`, `s_length` and the two lengths of a row."""

    stack_buffer_size = Field(uint32, 0, "stackBufferSize")
    b_length = Field(uint32, 0, "bLength")
    s_length = Field(uint32, 0, "sLength")
    h_length = Field(uint32, 0, "hLength")
    original_h_length = Field(uint32, 0, "originalHLength")
    bsh_length = Field(uint32, 0, "bshLength")
    bs_length = Field(uint32, 0, "bsLength")
    one_cal_size = Field(uint32, 0, "oneCalSize")
    number_of_tmp_buf = Field(uint32, 0, "numberOfTmpBuf")
    loop_round = Field(uint32, 0, "loopRound")
    input_tail_size = Field(uint32, 0, "inputTailSize")
    input_tail_pos = Field(uint32, 0, "inputTailPos")
    bs_tail_size = Field(uint32, 0, "bsTailSize")
    bsh_cur_length = Field(uint32, 0, "bshCurLength")
    bs_cur_length = Field(uint32, 0, "bsCurLength")
    gamma_temp_tensor_pos = Field(uint32, 0, "gammaTempTensorPos")
    beta_temp_tensor_pos = Field(uint32, 0, "betaTempTensorPos")
    input_dy_tmp_tensor_pos = Field(uint32, 0, "inputDyTmpTensorPos")
    res_for_gamma_tmp_tensor_pos = Field(uint32, 0, "resForGammaTmpTensorPos")
    reserved = Field(uint32, 0, "reserved")


class LayerNormSeparateTiling(Struct):
    """The tiling of `layer_norm_rstd`, which takes its shape from its `LayerNormPara`."""

    a_length = Field(uint32, 0, "aLength")
    r_length = Field(uint32, 0, "rLength")
    half_add_repeat_times = Field(uint32, 0, "halfAddRepeatTimes")
    r_head_length = Field(uint32, 0, "rHeadLength")
    k2_rec = Field(float32, 0, "k2Rec")
    k2_r_rec = Field(float32, 0, "k2RRec")
    input_x_size = Field(uint32, 0, "inputXSize")
    mean_var_size = Field(uint32, 0, "meanVarSize")
    number_of_tmp_buf = Field(uint32, 0, "numberOfTmpBuf")
    variance_tmp_pos = Field(uint32, 0, "varianceTmpPos")
    variance_tmp_size = Field(uint32, 0, "varianceTmpSize")
    tmp_buf_size = Field(uint32, 0, "tmpBufSize")
    one_tmp_size = Field(uint32, 0, "oneTmpSize")
    first_tmp_start_pos = Field(uint32, 0, "firstTmpStartPos")
    second_tmp_start_pos = Field(uint32, 0, "secondTmpStartPos")
    third_tmp_start_pos = Field(uint32, 0, "thirdTmpStartPos")
    loop_round = Field(uint32, 0, "loopRound")
    input_round_size = Field(uint32, 0, "inputRoundSize")
    input_tail_size = Field(uint32, 0, "inputTailSize")
    input_tail_pos = Field(uint32, 0, "inputTailPos")
    mean_var_round_size = Field(uint32, 0, "meanVarRoundSize")
    mean_var_tail_size = Field(uint32, 0, "meanVarTailSize")
    mean_var_tail_pos = Field(uint32, 0, "meanVarTailPos")
    ar_cur_length = Field(uint32, 0, "arCurLength")
    a_cur_length = Field(uint32, 0, "aCurLength")
    r_value_back = Field(float32, 0, "rValueBack")


class PadTiling(Struct):
    """`pad` reads the first three fields."""

    src_height = Field(uint32, 0, "srcHeight")
    src_width = Field(uint32, 0, "srcWidth")
    src_ori_width = Field(uint32, 0, "srcOriWidth")
    width_without_last_block = Field(uint32, 0, "widthWithoutLastBlock")
    blocks_per_row = Field(uint32, 0, "blocksPerRow")
    height_tiling = Field(uint32, 0, "heightTiling")
    height_fractal = Field(uint32, 0, "heightFractal")
    height_fractal_tail = Field(uint32, 0, "heightFractalTail")
    main_loop_offset = Field(uint32, 0, "mainLoopOffset")
    tail_block_offset = Field(uint32, 0, "tailBlockOffset")
    tmp_buffer1_block_num = Field(uint32, 0, "tmpBuffer1BlockNum")
    tmp_buffer1_row_num = Field(uint32, 0, "tmpBuffer1RowNum")
    tmp_buffer2_offset = Field(uint32, 0, "tmpBuffer2Offset")
    width_tiling = Field(uint32, 0, "widthTiling")
    width_fractal = Field(uint32, 0, "widthFractal")
    width_fractal_tail = Field(uint32, 0, "widthFractalTail")
    width_fractal_tail_alingned = Field(uint32, 0, "widthFractalTailAlingned")
    brcb_tiling = Field(uint32, 0, "brcbTiling")
    brcb_fractal = Field(uint32, 0, "brcbFractal")
    brcb_fractal_tail = Field(uint32, 0, "brcbFractalTail")
    max_repeat_times = Field(uint32, 0, "maxRepeatTimes")
    brcb_tiling_repeat_times = Field(uint32, 0, "brcbTilingRepeatTimes")
    brcb_tiling_repeat_times_tail = Field(uint32, 0, "brcbTilingRepeatTimesTail")
    brcb_fractal_tail_repeat_times = Field(uint32, 0, "brcbFractalTailRepeatTimes")
    brcb_fractal_tail_repeat_times_tail = Field(uint32, 0, "brcbFractalTailRepeatTimesTail")
    reserved = Field(uint32, 0, "reserved")


class UnPadTiling(Struct):
    """`un_pad` reads the first two fields."""

    src_height = Field(uint32, 0, "srcHeight")
    src_width = Field(uint32, 0, "srcWidth")
    tmp_buffer1_block_num = Field(uint32, 0, "tmpBuffer1BlockNum")
    tmp_buffer1_row_num = Field(uint32, 0, "tmpBuffer1RowNum")
    tmp_buffer2_offset = Field(uint32, 0, "tmpBuffer2Offset")
    width_tiling = Field(uint32, 0, "widthTiling")
    width_fractal = Field(uint32, 0, "widthFractal")
    width_fractal_tail = Field(uint32, 0, "widthFractalTail")


class TopkTiling(Struct):
    """The tiling of `topk`, which takes its shape from its `TopKInfo`."""

    tmp_local_size = Field(int32, 0, "tmpLocalSize")
    all_data_size = Field(int32, 0, "allDataSize")
    inner_data_size = Field(int32, 0, "innerDataSize")
    sort_repeat = Field(int32, 0, "sortRepeat")
    mrg_sort_repeat = Field(int32, 0, "mrgSortRepeat")
    k_align_four_bytes = Field(int32, 0, "kAlignFourBytes")
    k_align_two_bytes = Field(int32, 0, "kAlignTwoBytes")
    mask_offset = Field(int32, 0, "maskOffset")
    mask_vreducev2_four_bytes = Field(int32, 0, "maskVreducev2FourBytes")
    mask_vreducev2_two_bytes = Field(int32, 0, "maskVreducev2TwoBytes")
    mrg_sort_src1offset = Field(int32, 0, "mrgSortSrc1offset")
    mrg_sort_src2offset = Field(int32, 0, "mrgSortSrc2offset")
    mrg_sort_src3offset = Field(int32, 0, "mrgSortSrc3offset")
    mrg_sort_two_queue_src1_offset = Field(int32, 0, "mrgSortTwoQueueSrc1Offset")
    mrg_four_queue_tail_para1 = Field(int32, 0, "mrgFourQueueTailPara1")
    mrg_four_queue_tail_para2 = Field(int32, 0, "mrgFourQueueTailPara2")
    src_index_offset = Field(int32, 0, "srcIndexOffset")
    copy_ub_to_ub_block_count = Field(uint32, 0, "copyUbToUbBlockCount")
    topk_mrg_src1_mask_size_offset = Field(int32, 0, "topkMrgSrc1MaskSizeOffset")
    topk_nsmall_src_index_offset = Field(int32, 0, "topkNSmallSrcIndexOffset")
    vreduce_val_mask0 = Field(uint32, 0, "vreduceValMask0")
    vreduce_val_mask1 = Field(uint32, 0, "vreduceValMask1")
    vreduce_idx_mask0 = Field(uint32, 0, "vreduceIdxMask0")
    vreduce_idx_mask1 = Field(uint32, 0, "vreduceIdxMask1")
    vreducehalf_val_mask0 = Field(uint16, 0, "vreducehalfValMask0")
    vreducehalf_val_mask1 = Field(uint16, 0, "vreducehalfValMask1")
    vreducehalf_val_mask2 = Field(uint16, 0, "vreducehalfValMask2")
    vreducehalf_val_mask3 = Field(uint16, 0, "vreducehalfValMask3")
    vreducehalf_val_mask4 = Field(uint16, 0, "vreducehalfValMask4")
    vreducehalf_val_mask5 = Field(uint16, 0, "vreducehalfValMask5")
    vreducehalf_val_mask6 = Field(uint16, 0, "vreducehalfValMask6")
    vreducehalf_val_mask7 = Field(uint16, 0, "vreducehalfValMask7")


class ConfusionTransposeTiling(Struct):
    """The shape of a `transpose`. What each field means depends on the `TransposeType`."""

    param0 = Field(uint32, 0, "param0")
    param1 = Field(uint32, 0, "param1")
    param2 = Field(uint32, 0, "param2")
    param3 = Field(uint32, 0, "param3")
    param4 = Field(uint32, 0, "param4")
    param5 = Field(uint32, 0, "param5")
    param6 = Field(uint32, 0, "param6")
    param7 = Field(uint32, 0, "param7")
    param8 = Field(uint32, 0, "param8")
    param9 = Field(uint32, 0, "param9")
    param10 = Field(uint32, 0, "param10")
    param11 = Field(uint32, 0, "param11")
    param12 = Field(uint32, 0, "param12")
    param13 = Field(uint32, 0, "param13")
    param14 = Field(uint32, 0, "param14")
    param15 = Field(uint32, 0, "param15")
    param16 = Field(uint32, 0, "param16")
    param17 = Field(uint32, 0, "param17")
