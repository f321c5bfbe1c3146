import re

import pytest

from ascdsl_backends.emit import emit_ascendc, emit_cmake
from ascdsl_backends.emit.names import Names, comment, string_literal
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.instructions.definition.operands import Role
from ascdsl_isa.instructions.definition.spelling import spelling_of
from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.text import parse_program
from isa_snippets import kernel_text


def test_every_spelling_passes_every_operand():
    missing = {}
    for mnemonic, definition in INSTRUCTIONS.items():
        call = spelling_of(definition)
        reads_a_result_register = call is not None and not call.arguments and mnemonic[:4] == "get_"
        if call is not None and not reads_a_result_register:
            needed = {each.name for each in definition.operands if each.role is not Role.STATE}
            missing[mnemonic] = needed - {operand.name for operand in call.operands()}
    assert {mnemonic: names for mnemonic, names in missing.items() if names} == {
        "dump_tensor": {"shape"},
        "reg.create_mask": {"dst"},
        "reg.pair_reduce_elem": {"reduction"},
        "reg.update_mask": {"dst"},
    }


def emitted(body, **kernel):
    return emit_ascendc(parse_program(kernel_text(body, **kernel), "k.isa"))


CUBE = "tensor l1: half in L1 at 0; tensor a: half in L0A at 0; tensor c: float32 in L0C at 0; "


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("muls(ub + n * 2, ub + n, scalar=2, count=n)", "Muls(ub[n], ub[n / 2], half(2.0f), n);"),
        ("v = get_value(gm + 6)", "const float v = float(gm.GetValue(3));"),
        ("duplicate(ub as bfloat16, scalar=n, count=1)", "(ub, AscendC::Cast(float(n)), 1);"),
        ("set_value(ub + 4 as int4, 0)", "ub.SetValue(4 * 2, "),
        ("p = x + n * 2; tensor t: half in GM at p; flush_cache(t)", "__gm__ half* p = x + n;"),
        (
            "abs.bits(ub, ub, mask=[-1, n], repeat_times=1)",
            "mask[] = {0xffffffffffffffff, uint64_t(n)};",
        ),
        ("cast(ub as float32, ub, round_mode=n, count=1)", "AscendC::RoundMode(n), 1);"),
        ("shift_left(ub as int16, ub as int16, scalar=3, count=1)", "(ub, ub, int16_t(3), 1);"),
        ('printf("{:#x} {}", [n + 1, true])', 'printf("%lx %ld", int64_t(n + 1), int64_t(true));'),
        ("mrg_sort(ub, ub, ub, element_lengths=[1, 1, 0, 0])", "src2 = ub;\n    AscendC::MrgSort4"),
        ("if is_aiv {; pipe_barrier(PIPE_V); }", "if ASCEND_IS_AIV {"),
        ('assert n, "100% {{x}} \\"{}\\"", scale', r'(n, "100%% {x} \"%f\"\n", scale);'),
        (CUBE + "fill(a, repeat_times=1, block_num=1, init_value=1)", "initValue = half(1.0f);"),
        (CUBE + "set_fmatrix(l1_h=1, l1_w=1, pad_list=[0, 0, 1, 1])", "uint8_t padList[] = {0, 0,"),
        (
            CUBE
            + "fixpipe(gm, c, n_size=16, m_size=1, src_stride=1, dst_stride=16, quant_pre=F322F16)",
            "fixpipeParamsV220.quantPre = QuantMode_t::F322F16;",
        ),
        (
            CUBE + "fixpipe(gm, c, n_size=16, m_size=16, src_stride=16, dst_stride=16)",
            "kFixpipeConfig = AscendC::FixpipeConfig{AscendC::CO2Layout::ROW_MAJOR};",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_operands_are_spelled_as_the_vendor_takes_them(body, expected):
    assert expected in emitted(body)


def test_a_params_object_is_used_again_only_while_it_holds():
    copy = "data_copy_blocks(ub, gm, block_len=n)"
    text = emitted(f"{copy}; {copy}; n = 2; {copy}; while n {{; {copy}; n = 0; }}; {copy}")
    used = re.findall(r"DataCopy\(ub, gm, dataCopyParams(\w*)\)", text)
    assert used == ["", "", "_2", "_3", "_4"]


def test_what_ascendc_cannot_say_is_refused_at_its_line():
    with pytest.raises(KernelError, match="float exponent") as raised:
        emitted("m = 1; power = n ** scale")
    assert raised.value.diagnostics[0].locations[0].line == 6


def test_names_are_kept_as_far_as_cpp_allows():
    names = Names()
    wanted = ["i", "i", "i_2", "tiling.m", "new", "new", "half", "行", "__x__", "2d", "", "PIPE_V"]
    assert [names.fresh(name) for name in wanted] == [
        *["i", "i_2", "i_2_2", "tiling_m", "new_", "new_2", "half_", "行", "x", "v2d", "v"],
        "pipe_v",
    ]


def test_text_stays_text():
    assert string_literal('"\\\t??/行\n') == r'"\"\\\011?\?/行\n"'
    assert comment("a\n#error\\") == "// a_#error_"
    program = parse_program(kernel_text("").replace("vector {", "vector no_auto_sync {"))
    cmake = emit_cmake(program, 'a");${b}.asc')
    assert r'add_executable(kernel "a\")\;\${b}.asc")' in cmake
    assert "--npu-arch=dav-2201 --cce-auto-sync=off" in cmake


VECTOR_FUNCTION = """ascdsl-isa 1
function f(at: int) for dav-3510 on vector {
    tensor moving: float32 in UB at at
    reg.create_mask(dtype=float32, dst="all")
    reg.unroll(factor=2)
    for i in range(4) {
        reg.load_align(moving + i * 256, dst="x")
        reg.cast(dst="y", src="x", mask="all", dtype=half, from_dtype=float32, round_mode=CAST_RINT)
        reg.bitwise_not(dst="y", src="y", mask="all", dtype=int16)
    }
}
kernel k(n: int) for dav-3510 on vector {
    vf_call([], [], f, scalars=[n], values=[])
}"""


def test_a_vector_function_declares_its_registers_and_keeps_hardware_loops():
    text = emit_ascendc(parse_program(VECTOR_FUNCTION))
    for expected in (
        "__simd_vf__ inline void f(__ubuf__ float* moving)",
        "AscendC::Reg::RegTensor<half> y;",
        "all = AscendC::Reg::CreateMask<float, AscendC::Reg::MaskPattern::ALL>();",
        "#pragma unroll 2\n",
        "for (uint16_t i = 0; i < 4; ++i) {",
        "(x, moving + i * 64);",
        "AscendC::Reg::Cast<half, float, kCastTrait>(y, x, all);",
        "(AscendC::Reg::RegTensor<int16_t>&)y",
        "AscendC::TPosition::VECCALC, n,",
    ):
        assert expected in text
