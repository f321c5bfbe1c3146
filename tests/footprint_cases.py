"""A use of every instruction that names memory, with strides and tails that leave gaps.

A vector instruction whose operands all have the usual names needs no entry here: `usual_case`
writes its line. Any other instruction needs a line in `WRITTEN`.
"""

import dataclasses
import re

import attrs

from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.machine.core import Space
from ascdsl_isa.program.instruction_set import INSTRUCTIONS

OLD, NEW = "dav-2201", "dav-3510"
TENSORS = {
    "gm": (Space.GM, 0, 4096),
    "offsets": (Space.UB, 0, 512),
    **{f"u{n}": (Space.UB, 512 + 2048 * n, 2048) for n in range(5)},
    "spr": (Space.SPR, 0, 256),
    "l1": (Space.L1, 0, 8192),
    "a": (Space.L0A, 0, 4096),
    "b": (Space.L0B, 0, 4096),
    "c": (Space.L0C, 0, 8192),
    "bt": (Space.BT, 0, 512),
    "fb": (Space.FB, 0, 512),
    "a_mx": (Space.L0A_MX, 0, 512),
    "b_mx": (Space.L0B_MX, 0, 512),
}
"""Each holds half unless a line says otherwise. `offsets` holds distinct multiples of 32."""


@dataclasses.dataclass(frozen=True)
class Case:
    lines: str
    target: str = NEW
    unit: str = "aiv"
    function: str = ""
    loose: str = ""
    """The tensors of which the footprint may hold more than the result shows."""

    @property
    def mnemonics(self):
        return set(re.findall(r"([\w.]+)\(", f"{self.lines} {self.function}"))

    @property
    def tensors(self):
        """Those that it names, and those that a core of its kind uses without naming them."""
        names = {*re.findall(r"\w+", f"{self.lines} {self.function}")}
        names |= {"spr"} if self.unit == "aiv" else {"fb"}
        names |= {"a_mx", "b_mx"} if "_mx(" in self.lines else set()
        names |= {"b_mx"} if "_sparse(" in self.lines else set()
        return {name: place for name, place in TENSORS.items() if name in names}


def cube(lines, target=NEW, **more):
    return Case(lines, target, "aic", **more)


def registers(function, **more):
    mask = 'reg.update_mask(dtype=half, dst="m", count=37)'
    return Case(
        "vf_call([u0, offsets], [u1], f, values=[])", function=f"{mask}; {function}", **more
    )


_USUAL = {
    "count": "150", "mask": "37", "repeat_times": "2", "scalar": "2", "src_base": "64",
    "dst_base": "64", "dst_blk_stride": "2", "src_blk_stride": "3", "src0_blk_stride": "3",
    "dst_rep_stride": "17", "src_rep_stride": "25", "src0_rep_stride": "25", "src1_rep_stride": "9",
    "cmp_mode": "LT", "sel_mode": "VSEL_TENSOR_TENSOR_MODE",
}  # fmt: skip
_BITS = 0x30F00FF3
_INDEXED = {"count": "20", "mask": "20", "repeat_times": "1"}
_SPECIAL = {
    "compare": {"dst": "u0 as uint8", "count": "256"},
    "compare_scalar": {"dst": "u0 as uint8", "count": "256", "scalar": "0"},
    "select": {"sel_mask": "u4 as uint8"},
    "select_scalar": {"sel_mask": "u4 as uint8", "sel_mode": "VSEL_TENSOR_SCALAR_MODE"},
    "select_by_register": {"sel_mode": "VSEL_CMPMASK_SPR"},
    "gather": {"src_offset": "offsets as uint32", **_INDEXED},
    "scatter": {"dst_offset": "offsets as uint32", **_INDEXED},
    "bilinear_interpolation": {
        "src0_offset": "offsets as uint32", "h_repeat": "2", "v_r_offset": "256",
    },
    "cast": {"round_mode": "CAST_NONE"},
    "pair_reduce_sum": {"dst_rep_stride": "2"},
    "maxs": {"scalar": "0"},
    "mins": {"scalar": "0"},
    "ands": {"scalar": "-3"},
}  # fmt: skip
_LOOSE = {"gather": "u1", "scatter": "u0", "bilinear_interpolation": "u1 offsets"}
"""Their addresses are data, so their footprint is the whole tensor."""
_SETUP = {"add_deq_relu": "set_deq_scale(1.0)"}


def usual_case(mnemonic):
    """The case of a vector instruction, or None if it has an operand of an unknown name."""
    definition, family = INSTRUCTIONS[mnemonic], mnemonic.split(".")[0]
    if not hasattr(definition, "types") or family == "reg":
        return None
    pairs = definition.types.on(3510, counted=definition.has_count)
    source, result = min(pairs, key=lambda pair: (pair[0].bits != 16, not pair[0].floating))
    known, given = _USUAL | _SPECIAL.get(family, {}), []
    tensors = [each.name for each in definition.operands if each.role is Role.TENSOR]
    for operand in definition.operands:
        name = operand.name
        if name == "mask" and operand.many:
            given.append(f"mask=[{_BITS}, 0]")
        elif name in known:
            given.append(f"{name}={known[name]}")
        elif name in tensors and not operand.many:
            dtype = result if name.startswith("dst") else source
            given.append(f"{name}=u{tensors.index(name)} as {dtype}")
        elif operand.default is attrs.NOTHING:
            return None
    lines = [_SETUP.get(family, ""), f"{mnemonic}({', '.join(given)})"]
    if mnemonic.endswith(".preset"):
        lines.insert(0, f"set_vector_mask.bits({source}, NORMAL, mask_high=0, mask_low={_BITS})")
    return Case("; ".join(filter(None, lines)), loose=_LOOSE.get(family, ""))


_BLOCKS = "block_count=3, block_len=2, src_stride=1, dst_stride=2"
_PADDED = "block_count=3, block_len=42, src_stride=6, dst_stride=1"
_PADDED_OUT = "block_count=3, block_len=42, src_stride=1, dst_stride=6"
_MATRIX = "n_value=5, d_value=21, src_d_value=40, dst_nz_c0_stride=16"
_FIXPIPE = "c as float32, n_size=32, m_size=21, src_stride=48"
_MMAD = "c as float32, a, b, m=32, n=16, k=32"
_IMAGE = (
    "pad_list=[1, 0, 0, 1], l1_h=6, l1_w=6, channel_size=16, k_extension=32, m_extension=16, "
    "filter_w=2, filter_h=2, stride_w=2, stride_h=1"
)
_STEPS = "m_start_position=1, k_start_position=1, m_step=1, k_step=2, src_stride=3, dst_stride=2"
_GATHER_MASK = "reduce_mode=true, mask=50, repeat_times=2, src0_repeat_stride=9"
_LOAD, _STORE = 'reg.load_align(u0, "x")', 'reg.store_align(u1, "x", "m")'
_ALL = 'reg.create_mask(dtype=half, dst="m")'
_INDICES = (
    'reg.load_align(offsets as uint32, "i"); reg.update_mask(dtype=float32, dst="n", count=7)'
)


def _listed(tensor, pitch):
    return f"[{', '.join(f'{tensor} + {pitch * n}' for n in range(16))}]"


# fmt: off
WRITTEN = [
    Case('declare(u0); flush_cache(gm); printf(""); dump_tensor(u1, desc=0, dump_size=0)'),
    Case("v = get_value(u0 + 6); set_value(gm + 10, v)"),
    Case("v = get_value(gm + 6); set_value(u0 + 10, v)"),
    Case("v = read_gm_by_pass_dcache(gm + 8 as int32); "
         "write_gm_by_pass_dcache(gm + 76 as int32, v)"),
    *(Case(f"v = atomic_{name}(gm + 8 as uint32, {given}); set_value(u0 as uint32, v)", loose="gm")
      for name, given in [*((each, "scalar=77") for each in ("add", "max", "min", "exch")),
                          ("cas", "scalar=77, expected=5")]),
    Case("v = get_reduce_repeat_sum_spr(spr + 32 as float32); set_value(u0 as float32, v)"),
    Case("v = get_mrg_sort_result(spr + 96 as uint64); set_value(u0 as uint64, v)"),
    Case("v = get_gather_mask_remain_count(spr + 64 as int64); set_value(u0 as int64, v)"),
    Case("get_cmp_mask(u0 as uint8)"),
    Case("set_cmp_mask(u0 as uint8)"),
    Case("brcb(u0, u1, repeat_times=2, dst_blk_stride=2, dst_rep_stride=17)"),
    Case("transpose(u0, u1)"),
    Case("transpose.ext(u0, u1, u2 as uint8, n_size=1, c_size=2, h_size=4, w_size=4, "
         "transpose_type=TRANSPOSE_NCHW2NHWC)"),
    Case(f"trans_data_to_5hd(dst_list={_listed('u0', 96)}, src_list={_listed('u1', 64)}, "
         "repeat_times=2, dst_rep_stride=1, src_rep_stride=1)"),
    Case(f"declare(u1); trans_data_to_5hd.addresses(dtype=half, dst_list={_listed(512, 96)}, "
         f"src_list={_listed(2560, 64)}, repeat_times=2, dst_rep_stride=1, src_rep_stride=1)"),
    Case("gatherb(u0, u1, offsets as uint32, repeat_times=2, dst_blk_stride=2, dst_rep_stride=17)",
         loose="u1"),
    Case(f"gather_mask.fixed(u0, u1, src1_pattern=7, {_GATHER_MASK})"),
    Case(f"gather_mask(u0, u1, u2 as uint16, src1_repeat_stride=1, {_GATHER_MASK})", loose="u0"),
    Case("sort32(u0, u1, u2 as uint32, repeat_times=2)"),
    Case("mrg_sort(u0, u1, u2 + 8, u3, element_lengths=[5, 9, 2], valid_bit=7)"),
    *(Case(f"shift_{way}.tensor(u0 as uint16, u1 as uint16, offsets as int16, count=150)",
           loose="u1 offsets") for way in ("left", "right")),
    Case("compare_scalar.element(u0 as uint8, u1, u2 + 64, count=256, cmp_mode=LT)"),

    *(Case(f"data_copy({route}, count=80)") for route in ("u0, gm + 6", "gm + 6, u0", "u0, u1")),
    *(Case(f"data_copy_blocks({route}, {_BLOCKS})") for route in ("u0, gm", "gm, u0", "l1, u0")),
    *(cube(f"data_copy_blocks({route}, {_BLOCKS})") for route in ("l1, gm", "bt as float32, l1")),
    cube("data_copy(fb as uint64, l1 as uint64, count=32)"),
    Case(f"set_atomic_add(half); data_copy_blocks(gm, u0, {_BLOCKS})"),
    Case("set_loop_mode_para(2, 2, 256, 128, 1024, 512, direction=OUT_TO_UB); "
         "data_copy_pad_in(u0, gm, block_count=1, block_len=64)"),
    cube("data_copy_l1_to_ub(u0, l1, count=80)"),
    cube(f"data_copy_l1_to_ub_blocks(u0, l1, {_BLOCKS})"),
    Case("data_copy_nd_dma(u0, gm, dim=2, loop_src_stride=[3, 50], loop_dst_stride=[1, 32], "
         "loop_size=[7, 4], loop_lp_size=[2, 0], loop_rp_size=[1, 1])"),
    Case(f"data_copy_pad_in(u0, gm + 2, {_PADDED}, is_pad=true, left_padding=2, right_padding=3)"),
    Case(f"data_copy_pad_in_short(u0, gm + 2, {_PADDED})", OLD, loose="u0"),
    Case(f"data_copy_pad_in_mode(u0, gm + 2, {_PADDED}, mode=Compact)"),
    Case(f"data_copy_pad_out(gm + 2, u0, {_PADDED_OUT})"),
    Case(f"data_copy_pad_out_short(gm + 2, u0, {_PADDED_OUT})", OLD),
    Case(f"data_copy_pad_out_mode(gm + 2, u0, {_PADDED_OUT}, mode=Compact)"),
    *(cube(f"data_copy_nd2nz(l1, gm, {_MATRIX}, nd_num=2, src_nd_matrix_stride=400, "
           "dst_nz_matrix_stride=1024)", target) for target in (OLD, NEW)),
    cube(f"data_copy_dn2nz(l1, gm, {_MATRIX})"),
    Case("data_copy_nz2nd(gm, u0, n_value=5, d_value=32, src_n_stride=16, dst_d_stride=48)", OLD),

    *(cube(f"mmad({_MMAD}, cmatrix_init_val={fresh})", target)
      for fresh in ("true", "false") for target in (OLD, NEW)),
    cube(f"mmad({_MMAD}, bias=bt as float32, cmatrix_source=true, cmatrix_init_val=false)"),
    cube("mmad(c as float32, a, b, m=1, n=32, k=48)", OLD),
    cube("mmad_mx(c as float32, a as fp4_e2m1, b as fp4_e2m1, m=16, n=32, k=128)"),
    cube(f"fixpipe(gm as float32, {_FIXPIPE}, dst_stride=40)", OLD),
    cube(f"fixpipe(gm, {_FIXPIPE}, dst_stride=30, quant_pre=F322F16, "
         "config=FixpipeConfig(layout=NZ))", OLD),
    cube(f"fixpipe_nd(gm as float32, {_FIXPIPE}, dst_stride=40)"),
    cube(f"fixpipe_nd(u0, {_FIXPIPE}, dst_stride=48, quant_pre=F322F16, "
         "config=FixpipeConfig(is_to_ub=true))"),
    cube(f"fixpipe_nz(l1, {_FIXPIPE}, dst_stride=512, quant_pre=F322F16, "
         "config=FixpipeConfig(layout=NZ))"),
    cube(f"fixpipe_dn(gm as float32, {_FIXPIPE}, dst_stride=24, src_nz_c0_stride=1, "
         "config=FixpipeConfig(layout=COLUMN_MAJOR))"),
    cube("set_fix_pipe_config(fb as uint64); set_fixpipe_nz2nd_flag(1, 1, 1); "
         f"data_copy_co1({_FIXPIPE}, dst=gm as float32, dst_stride=40, nz2nd_en=true)", OLD),
    *(cube(f"load_data_2d({route}, start_index=1, repeat_times=2, src_stride=3, dst_gap=1, "
           f"if_transpose={turned})", OLD)
      for route, turned in (("a, l1", "false"), ("b, l1", "true"), ("l1, gm", "false"))),
    *(cube(f"load_data_2dv2(b, l1, {_STEPS}, if_transpose={turned})")
      for turned in ("true", "false")),
    cube(f"load_data_mx(a as fp8_e4m3fn, l1 as fp8_e4m3fn, l1 + 7168 as fp8_e8m0, {_STEPS}, "
         "x_step=2, y_step=1, mx_src_stride=3, mx_dst_stride=2)"),
    cube("load_data_with_transpose(a as int8, l1 as int8, start_index=1, repeat_times=2, "
         "src_stride=2, dst_gap=3, dst_frac_gap=1)", OLD),
    cube("load_data_with_transpose_v2(b as int8, l1 as int8, start_index=1, repeat_times=2, "
         "src_stride=4, dst_gap=3, dst_frac_gap=1, src_frac_gap=1)"),
    *(cube(f"fill({dst}, repeat_times=2, block_num=2, dst_gap=1, init_value=7)", OLD)
      for dst in ("l1", "a")),
    cube(f"load_data_3d(a, l1, {_IMAGE})", OLD, loose="l1"),
    cube("load_data_with_sparse(b as int8, l1 as int8, l1 + 7168 as uint8, start_index=1, "
         "repeat_times=2)", OLD),
    cube("mmad_with_sparse(c as int32, a as int8, b as int8, m=16, n=32, k=128)", OLD, loose="a"),
    cube("set_load_data_repeat_with_stride(repeat_time=1, dst_stride=2); "
         f"load_data_with_stride(a, l1, {_IMAGE})", loose="l1"),

    registers(f"{_LOAD}; {_STORE}", loose="u0"),
    registers(f'{_ALL}; reg.load_align(u0, "x", dist=DIST_BLK); {_STORE}'),
    registers(f'{_ALL}; reg.load(u0 + 6, "x"); {_STORE}'),
    registers('reg.load_align.pair(u0, "x", dist=DIST_DINTLV_B16, dst1="y"); '
              'reg.store_align.pair(u1, "y", "m", dist=DIST_INTLV_B16, src1="x")'),
    registers(f'{_ALL}; reg.load_align.blocks(u0, "x", data_block_stride=3, mask="m"); '
              'reg.store_align.blocks(u1, "x", data_block_stride=2, mask="m")'),
    registers('reg.load_align.mask(u0 as uint32, "k"); reg.store_align.mask(u1 as uint32, "k")'),
    registers('reg.load_align.mask(u0, "k", dist=DIST_DS); '
              'reg.store.mask(u1 + 16, "k")', loose="u0"),
    registers('reg.duplicate.all(dtype=uint32, dst="i", scalar=64); '
              f'{_ALL}; reg.gather_b(u0, "x", "i", "m"); {_STORE}', loose="u0"),
    registers(f'{_LOAD}; reg.store(u1 + 6, "x", count=21)', loose="u0"),
    registers(f'{_INDICES}; reg.gather(u0 as float32, "x", "i", "n"); '
              'reg.scatter(u1 as float32, "x", "i", "n")', loose="u0 u1 offsets"),
]
# fmt: on

_COVERED = set().union(*(case.mnemonics for case in WRITTEN))
CASES = WRITTEN + [
    case for name in INSTRUCTIONS if name not in _COVERED if (case := usual_case(name))
]
