import attrs
import pytest

from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import load_target
from ascdsl_isa.program.ir import Assign, If
from ascdsl_isa.program.scalar import Binary, BinaryOp, Const, Reg, Type
from ascdsl_isa.program.verify import MAX_DIAGNOSTICS, verify
from ascdsl_isa.text import parse_program
from isa_snippets import assert_refused, findings, kernel_text

BAD_VALUE = "set_flag(MTE2_V, 8) # here"
CUBE_FLAG = "set_flag(M_FIX, 0) # here"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("break # here", "syntax", "outside a loop"),
        ("while n {; call f {; continue # here; }; }", "syntax", "outside a loop"),
        ("n = scale # here", "type", "convert it with int()"),
        ("done = n > 0; done = n # here", "type", "convert it with bool()"),
        ("m = scale & 1 # here", "type", "& cannot be a float"),
        ("m = ~scale # here", "type", "~ cannot be a float"),
        ("var a: int[2]; a[scale] = 1 # here", "type", "index into a"),
        ("var a: int[0]; a[0] = 1 # here", "limit", "a has 0 elements"),
        ("m = bitcast(n, int32, half) # here", "type", "keeps the width"),
        ("m = n + 0x8000000000000000 # here", "range", "64-bit"),
        ("for i in range(scale) { # here; }", "type", "cannot be a float"),
        ("for i in range(0, n, 0) { # here; }", "range", "step"),
        ('assert n, "too big", n # here', "type", "{}"),
        ('assert n, "{0} {", n # here', "type", "{}"),
        ("data_copy(gm, gm, 16) # here", "type", "several operands in GM"),
        ("abs(ub + 2, ub, count=16) # here", "alignment", "multiple of 32"),
        ("duplicate(ub, scalar=scale, count=256) # here", "bounds", "has 256 bytes"),
        ("get_value(ub) # here", "type", "assign it"),
        ("n = get_value(ub) # here", "type", "convert it with int()"),
        ("m = init_soc_state() # here", "type", "gives no result"),
        ("end_block() # here", "type", "use return"),
        ("set_value(none, 1) # here", "type", "needs dst"),
        ("set_value(ub + scale, 1) # here", "type", "offset"),
        ("set_value([ub, gm][n], 1) # here", "type", "share a buffer"),
        ("flush_cache(ub) # here", "type", "must be in GM, but ub is in UB"),
        ("if n {; set_flag(MTE2_V, scale) # here; }", "type", "must be an integer"),
        ("if n {; set_value(ub as int4, 1) # here; }", "type", "no int4"),
        ("if n {; lock(PIPE_V, 0) # here; }", "type", "dav-2201 has no lock"),
        ("pipe_barrier(PIPE_S) # here", "flag", "cannot name PIPE_S"),
        ("set_flag(M_V, 0) # here", "flag", "no core of dav-2201"),
        (f"if n {{; {CUBE_FLAG}; }}", "flag", "M_FIX needs a cube core"),
        (f"if is_aiv {{; {CUBE_FLAG}; }}", "flag", "M_FIX needs a cube core"),
        (f"if is_aic or n {{; {CUBE_FLAG}; }}", "flag", "M_FIX needs a cube core"),
        ("tensor t: half in L1 at 0 size 32; declare(t) # here", "type", "needs a cube core"),
        ("tensor t: half in UB at 0 size 999999; declare(t) # here", "bounds", "past the end"),
        ("cross_core_set_flag(2, PIPE_V, 16) # here", "range", "ids 0 to 15"),
    ],
)
def test_refused(body, kind, words):
    assert_refused(kernel_text(body), kind, words)


@pytest.mark.parametrize(
    "body",
    [
        "{}",
        "call f {{; {}; }}",
        "if is_aiv {{; {}; }}",
        "if is_aic {{; return; }}; {}",
        "for i in range(4, 0, -1) {{; {}; }}",
        "while true {{; {}; break; }}",
        "while n {{; break; }}; {}",
        "call f {{; if n {{; return; }}; }}; {}",
    ],
)
def test_a_bad_value_is_refused_where_a_core_surely_meets_it(body):
    assert_refused(kernel_text(body.format(BAD_VALUE)), "range", "event_id is 8")


@pytest.mark.parametrize(
    "body",
    [
        "if n {{; {}; }}",
        "if n {{; }} else {{; {}; }}",
        "if is_aic {{; {}; }}",
        "if is_aiv and n {{; {}; }}",
        "for i in range(n) {{; {}; }}",
        "for i in range(0) {{; {}; }}",
        "for i in range(4) {{; if n {{; continue; }}; {}; }}",
        "while n {{; {}; }}",
        "if n {{; return; }}; {}",
        "for i in range(n) {{; return; }}; {}",
    ],
)
def test_a_bad_value_is_left_to_the_run_where_it_may_be_skipped(body):
    assert findings(kernel_text(body.format(BAD_VALUE))) == []


@pytest.mark.parametrize(
    "body",
    [
        "pipe_barrier(PIPE_M)",
        f"if is_aic {{; {CUBE_FLAG}; }}",
        f"if n and not is_aiv {{; {CUBE_FLAG}; }}",
        f"if is_aic & n {{; {CUBE_FLAG}; }}",
        f"if is_aiv {{; }} else {{; {CUBE_FLAG}; }}",
        f"if is_aiv {{; return; }}; {CUBE_FLAG}",
    ],
)
def test_dead_cube_code_is_legal_in_a_vector_kernel(body):
    assert findings(kernel_text(body)) == []


def test_a_mixed_kernel_has_the_flags_of_both_cores():
    assert findings(kernel_text(f"{CUBE_FLAG}; set_flag(V_S, 0)", "mix_1_2")) == []


def test_faults_are_reported_together_once_each_and_up_to_a_limit():
    body = "; ".join(f"set_flag(MTE2_V, {8 + line // 2})" for line in range(100))
    lines = [line for line, _, _ in findings(kernel_text(body))]
    assert lines == list(range(5, 5 + 2 * MAX_DIAGNOSTICS, 2))


def refusal(target="dav-2201", body=lambda site: ()):
    program = parse_program(kernel_text(""))
    with pytest.raises(KernelError) as raised:
        verify(attrs.evolve(program, body=body(program.site)), load_target(target))
    return raised.value.diagnostics[0]


def test_a_program_runs_only_on_its_target():
    assert "written for dav-2201" in refusal("dav-3510").message


def test_a_name_has_one_type():
    clash = refusal(body=lambda site: (Assign(Reg("n", Type.FLOAT), Const(1), site),))
    assert "n names registers of two types" in clash.message


def test_nesting_has_a_limit():
    def statements(site, body=()):
        for _ in range(5000):
            body = (If(Const(True), body, (), site),)
        return body

    def expression(site):
        total = Const(1)
        for _ in range(5000):
            total = Binary(BinaryOp.ADD, total, total)
        return (Assign(Reg("n", Type.INT), total, site),)

    assert refusal(body=statements).kind == refusal(body=expression).kind == "limit"
