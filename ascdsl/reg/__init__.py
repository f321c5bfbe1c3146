"""Register vectors, for dav-3510."""

from ascdsl import exports
from ascdsl.reg.operations import (
    CastTrait as CastTrait,
    abs as abs,
    abs_sub as abs_sub,
    add as add,
    add_c as add_c,
    adds as adds,
    arange as arange,
    axpy as axpy,
    bitwise_and as bitwise_and,
    bitwise_not as bitwise_not,
    bitwise_or as bitwise_or,
    bitwise_xor as bitwise_xor,
    cast as cast,
    compare as compare,
    compares as compares,
    create_mask as create_mask,
    de_interleave as de_interleave,
    div as div,
    duplicate as duplicate,
    exp as exp,
    exp_sub as exp_sub,
    histograms as histograms,
    interleave as interleave,
    leaky_relu as leaky_relu,
    ln as ln,
    log2 as log2,
    log10 as log10,
    mask_gen_with_reg_tensor as mask_gen_with_reg_tensor,
    max as max,
    maxs as maxs,
    min as min,
    mins as mins,
    move as move,
    mul as mul,
    mul_add_dst as mul_add_dst,
    mul_dst_add as mul_dst_add,
    mull as mull,
    muls as muls,
    muls_cast as muls_cast,
    neg as neg,
    pack as pack,
    pair_reduce_elem as pair_reduce_elem,
    prelu as prelu,
    reduce as reduce,
    reduce_data_block as reduce_data_block,
    relu as relu,
    select as select,
    shift_left as shift_left,
    shift_lefts as shift_lefts,
    shift_right as shift_right,
    shift_rights as shift_rights,
    sqrt as sqrt,
    squeeze as squeeze,
    sub as sub,
    sub_c as sub_c,
    truncate as truncate,
    unpack as unpack,
    unsqueeze as unsqueeze,
    update_mask as update_mask,
)
from ascdsl.reg.registers import (
    MaskReg as MaskReg,
    RegTensor as RegTensor,
    get_vec_len as get_vec_len,
    vf_call as vf_call,
)
from ascdsl.reg.transfers import (
    DataCopyMode as DataCopyMode,
    PostLiteral as PostLiteral,
    gather as gather,
    gather_b as gather_b,
    load as load,
    load_align as load_align,
    local_mem_bar as local_mem_bar,
    scatter as scatter,
    store as store,
    store_align as store_align,
    unroll as unroll,
)
from ascdsl_isa.instructions.register.base import MaskMergeMode as MaskMergeMode
from ascdsl_isa.instructions.register.conversions import RegLayout as RegLayout
from ascdsl_isa.instructions.register.counting import (
    HistogramsBinType as HistogramsBinType,
    HistogramsType as HistogramsType,
)
from ascdsl_isa.instructions.register.markers import MemType as MemType
from ascdsl_isa.instructions.register.masks import MaskPattern as MaskPattern
from ascdsl_isa.instructions.register.shuffles import (
    HighLowPart as HighLowPart,
    IndexOrder as IndexOrder,
)
from ascdsl_isa.instructions.register.transfers import (
    LoadDist as LoadDist,
    MaskDist as MaskDist,
    StoreDist as StoreDist,
)
from ascdsl_isa.instructions.vector.reductions import ReduceType as ReduceType
from ascdsl_isa.instructions.vector.saturation import SatMode as SatMode

_USE_INSTEAD = {
    "AddrReg create_addr_reg": "a view such as t[i * stride :]",
    "UnalignRegForLoad load_un_align load_un_align_pre": "load",
    "UnalignRegForStore store_un_align store_un_align_post": "store",
    "log": "ln",
    "reduce_sum reduce_max reduce_min": "reduce with a ReduceType",
    "RegTraitNumOne RegTraitNumTwo": "one RegTensor for each 256 bytes",
    "move_mask": "create_mask or update_mask",
    "clear_spr": "squeeze, and scatter from a count that you keep in a register",
}


def _explain(name: str) -> str | None:
    for names, remedy in _USE_INSTEAD.items():
        if name in names.split():
            return f"reg.{name} is part of AscendC, but is not modelled; use {remedy}"
    return None


exports.declare(globals(), _explain)
