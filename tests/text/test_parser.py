import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from ascdsl_isa.diagnostics import Frame, KernelError
from ascdsl_isa.text import format_program, parse_program, parser, read_program
from isa_snippets import assert_refused, findings, kernel_text


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("set_flg(MTE2_V, 0) # here", "syntax", "did you mean set_flag?"),
        ("set_flag(MTE2_VV, 0) # here", "syntax", "did you mean MTE2_V?"),
        ("set_flag(MTE2_V, event_idd=0) # here", "syntax", "did you mean event_id?"),
        ("set_flag(MTE2_V) # here", "type", "needs event_id"),
        ("set_flag(MTE2_V, 0, 1) # here", "syntax", "no place"),
        ("set_flag(event_id=0, MTE2_V) # here", "syntax", "no place"),
        ("set_flag(MTE2_V, 0, event_id=1) # here", "syntax", "event_id twice"),
        ("V: set_flag(MTE2_V, 0) # here", "type", "runs on MTE2, not on V"),
        ("cross_core_set_flag(n, PIPE_V, 0) # here", "type", "constant int"),
        ("set_value(tile, 1) # here", "syntax", "unknown tensor tile"),
        ("set_value(ub[4], 1) # here", "syntax", "in bytes"),
        ("set_value(ub as haf, 1) # here", "syntax", "did you mean half?"),
        ("tensor ub: half in UB at 0 # here", "syntax", "already declared"),
        ("tensor t: half in L2 at 0 # here", "syntax", "unknown buffer L2"),
        ("tensor t: half at 0 # here", "syntax", "expected 'in', but found 'at'"),
        ("m = total + 1 # here", "syntax", "unknown register total"),
        ("block_idx = 1 # here", "syntax", "built in"),
        ("m = n[0] # here", "type", "not an array"),
        ("var a: int[2]; a = 1 # here", "type", "is an array"),
        ("m = min(n) # here", "syntax", "takes 2 arguments"),
        ("m = 0 < n < 4 # here", "syntax", "'<'"),
        ("m = n ， 1 # here", "syntax", "unexpected character '，'"),  # noqa: RUF001
        ("m = " + "9" * 5000 + " # here", "syntax", "999"),
        ('assert n, "\\q" # here', "syntax", "escapes"),
        ("for i in n { # here; }", "syntax", "range(stop)"),
        ("n # here", "syntax", "expected an instruction"),
        ("m = " + "-" * 5000 + "n # here", "limit", "nest"),
        (
            "while n {; " * 101 + "while n { # here; " + "while n {; " * 900 + "}; " * 1002,
            "limit",
            "nest",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_errors_are_located(body, kind, words):
    assert_refused(kernel_text(body), kind, words)


def test_the_deepest_legal_nesting_round_trips():
    body = "while n {; " * 100 + "m = " + "1 - (" * 99 + "n" + ")" * 99 + "; }" * 100
    text = format_program(parse_program(kernel_text(body)))
    assert findings(text) == []
    assert format_program(parse_program(text)) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "first line is: ascdsl-isa 1"),
        ("import ascdsl", "first line is: ascdsl-isa 1"),
        ("# new\nascdsl-isa 2\n$", "version 2"),
        ("ascdsl-isa 1", "ends too early"),
        (kernel_text("if n {"), "ends too early"),
    ],
)
def test_other_files_are_named_as_such(text, words):
    ((_, kind, message),) = findings(text)
    assert kind == "syntax"
    assert words in message


def test_length_has_a_limit(monkeypatch):
    monkeypatch.setattr(parser, "MAX_TEXT_LENGTH", 10)
    assert findings(kernel_text(""))[0][1] == "limit"


def test_a_line_that_names_no_source_is_its_own_site():
    text = kernel_text("call f { @ my.py:3;   return; break @ my.py:9:2 ...; }")
    own, annotated = parse_program(text.replace("\nreturn", "\n  return"), "k.isa").body[0].body
    assert own.site.frames == (Frame("k.isa", 6, 3, "f"),)
    assert annotated.site.frames == (Frame("my.py", 9, 2, "f"), Frame("my.py", 3, 0, "k"))


def test_windows_files_read_the_same(tmp_path):
    path = tmp_path / "k.isa"
    text = kernel_text("行\t= n  # 注释; set_flag(;MTE2_V,;行;)")
    path.write_bytes(text.strip().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_program(path) == parse_program(text, str(path))


SAMPLE = kernel_text(
    "var a: int[2]; for i in range(1, n) {; a[i] = min(-i, 2) if n else 0; "
    'S: v = get_value([ub, ub][i] + 2 as int16) @ k.py:1 < j.py:2 in f; assert v, "{}", i; }'
)


@settings(max_examples=120)
@given(
    st.integers(0, len(SAMPLE)), st.integers(0, 12), st.integers(0, len(SAMPLE)), st.integers(0, 6)
)
def test_damaged_text_is_read_or_refused(start, cut, donor, length):
    damaged = SAMPLE[:start] + SAMPLE[donor : donor + length] + SAMPLE[start + cut :]
    for line, _, message in findings(damaged):
        assert line >= 0
        assert message
    with contextlib.suppress(KernelError):
        program = parse_program(damaged)
        assert parse_program(format_program(program)) == program


def test_a_stored_file_of_version_1_reads_and_prints_unchanged():
    text = (Path(__file__).parent / "version_1.isa").read_text(encoding="utf-8")
    assert findings(text) == []
    assert format_program(parse_program(text)) == text.partition("\n")[2]
