"""The vendor's high-level API, written in the DSL."""

from ascdsl import exports
from ascdsl.adv import enums as enums
from ascdsl.adv.activation import (
    faster_gelu as faster_gelu,
    faster_gelu_v2 as faster_gelu_v2,
    geglu as geglu,
    gelu as gelu,
    reglu as reglu,
    sigmoid as sigmoid,
    silu as silu,
    swiglu as swiglu,
    swish as swish,
)
from ascdsl.adv.elementwise import (
    acos as acos,
    acosh as acosh,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atanh as atanh,
    axpy as axpy,
    ceil as ceil,
    cos as cos,
    cosh as cosh,
    digamma as digamma,
    erf as erf,
    erfc as erfc,
    exp as exp,
    floor as floor,
    fma as fma,
    fmod as fmod,
    frac as frac,
    hypot as hypot,
    lgamma as lgamma,
    log as log,
    log2 as log2,
    log10 as log10,
    power as power,
    rint as rint,
    round as round,
    sign as sign,
    sin as sin,
    sin_cos as sin_cos,
    sinh as sinh,
    tan as tan,
    tanh as tanh,
    trunc as trunc,
)
from ascdsl.adv.filling import (
    fill as fill,
    init_global_memory as init_global_memory,
    init_output as init_output,
)
from ascdsl.adv.filters import (
    DROPOUT_MODE_BIT_ALIGN as DROPOUT_MODE_BIT_ALIGN,
    DROPOUT_MODE_BIT_MISALIGN as DROPOUT_MODE_BIT_MISALIGN,
    DROPOUT_MODE_BYTE_ALIGN as DROPOUT_MODE_BYTE_ALIGN,
    DROPOUT_MODE_BYTE_MISALIGN as DROPOUT_MODE_BYTE_MISALIGN,
    drop_out as drop_out,
    dropout as dropout,
    select as select,
    select_with_bytes_mask as select_with_bytes_mask,
)
from ascdsl.adv.gradients import (
    layer_norm_grad as layer_norm_grad,
    layer_norm_grad_beta as layer_norm_grad_beta,
)
from ascdsl.adv.logic import (
    bitwise_and as bitwise_and,
    bitwise_not as bitwise_not,
    bitwise_or as bitwise_or,
    bitwise_xor as bitwise_xor,
    clamp as clamp,
    clamp_max as clamp_max,
    clamp_min as clamp_min,
    is_finite as is_finite,
    is_inf as is_inf,
    is_nan as is_nan,
    logical_and as logical_and,
    logical_ands as logical_ands,
    logical_not as logical_not,
    logical_or as logical_or,
    logical_ors as logical_ors,
    logical_xor as logical_xor,
    where as where,
    xor as xor,
)
from ascdsl.adv.matmul.client import Matmul as Matmul, MatmulImpl as MatmulImpl
from ascdsl.adv.matmul.config import (
    CFG_IBSHARE_NORM as CFG_IBSHARE_NORM,
    CFG_MDL as CFG_MDL,
    CFG_NORM as CFG_NORM,
    MatmulBatchParams as MatmulBatchParams,
    MatmulConfig as MatmulConfig,
    MatmulFuncParams as MatmulFuncParams,
    MatmulQuantParams as MatmulQuantParams,
    MatmulShapeParams as MatmulShapeParams,
    MatmulType as MatmulType,
    get_basic_config as get_basic_config,
    get_ib_share_norm_config as get_ib_share_norm_config,
    get_mdl_config as get_mdl_config,
    get_mm_config as get_mm_config,
    get_normal_config as get_normal_config,
    get_special_basic_config as get_special_basic_config,
    get_special_mdl_config as get_special_mdl_config,
)
from ascdsl.adv.matmul.registration import register_matmul as register_matmul
from ascdsl.adv.matmul.static_tiling import (
    MatmulApiStaticTiling as MatmulApiStaticTiling,
    get_matmul_api_tiling as get_matmul_api_tiling,
)
from ascdsl.adv.normalization import (
    LNCFG_NORM as LNCFG_NORM,
    NLCFG_NORM as NLCFG_NORM,
    WFFINALIZE_DEFAULT_CFG as WFFINALIZE_DEFAULT_CFG,
    WFUPDATE_DEFAULT_CFG as WFUPDATE_DEFAULT_CFG,
    deep_norm as deep_norm,
    layer_norm as layer_norm,
    layer_norm_rstd as layer_norm_rstd,
    normalize as normalize,
    rms_norm as rms_norm,
    rmsnorm as rmsnorm,
    welford_finalize as welford_finalize,
    welford_update as welford_update,
)
from ascdsl.adv.philox import philox_random as philox_random
from ascdsl.adv.policies import (
    anti_quant_by_policy as anti_quant_by_policy,
    anti_quantize as anti_quantize,
    dequant_by_policy as dequant_by_policy,
    dequantize as dequantize,
    quant_by_policy as quant_by_policy,
    quantize as quantize,
)
from ascdsl.adv.quantization import (
    ASCEND_QUANT_DEFAULT_CFG as ASCEND_QUANT_DEFAULT_CFG,
    anti_quant as anti_quant,
    dequant as dequant,
    quant as quant,
)
from ascdsl.adv.rearranging import (
    arange as arange,
    arith_progression as arith_progression,
    broadcast as broadcast,
    pad as pad,
    trans_data as trans_data,
    transpose as transpose,
    un_pad as un_pad,
    unpad as unpad,
)
from ascdsl.adv.reductions import (
    Pattern as Pattern,
    cum_sum as cum_sum,
    cumsum as cumsum,
    mean as mean,
    reduce_all as reduce_all,
    reduce_any as reduce_any,
    reduce_max as reduce_max,
    reduce_mean as reduce_mean,
    reduce_min as reduce_min,
    reduce_prod as reduce_prod,
    reduce_sum as reduce_sum,
    sum as sum,
)
from ascdsl.adv.shifted_softmax import softmax_flash_v3 as softmax_flash_v3
from ascdsl.adv.softmaxes import (
    SOFTMAX_DEFAULT_CFG as SOFTMAX_DEFAULT_CFG,
    adjust_softmax_res as adjust_softmax_res,
    log_softmax as log_softmax,
    simple_softmax as simple_softmax,
    softmax as softmax,
    softmax_flash as softmax_flash,
    softmax_flash_v2 as softmax_flash_v2,
    softmax_grad as softmax_grad,
    softmax_grad_front as softmax_grad_front,
)
from ascdsl.adv.sorting import (
    DEFAULT_SORT_CONFIG as DEFAULT_SORT_CONFIG,
    concat as concat,
    extract as extract,
    get_sort_len as get_sort_len,
    get_sort_offset as get_sort_offset,
    sort as sort,
    sort_values as sort_values,
    top_k as top_k,
    topk as topk,
)
from ascdsl.adv.structs import *
from ascdsl.adv.tiling import TCubeTiling as TCubeTiling
from ascdsl.runtime.names import library_name as _library_name

exports.declare(globals(), _library_name)
