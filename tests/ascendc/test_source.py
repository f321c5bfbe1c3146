"""Finding kernels and launches in preprocessed text, and what the header is generated from."""

import pytest

from ascdsl_backends.ascendc.overloads import api
from ascdsl_backends.ascendc.rewriting import plain_launches
from ascdsl_backends.ascendc.source import Source
from ascdsl_backends.ascendc.vocabulary import VENDOR
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.core import KernelKind
from ascdsl_isa.program.instruction_set import INSTRUCTIONS

GLOBAL, CUBE = "__attribute__((ascdsl_kernel))", "__attribute__((ascdsl_cores(1, 0)))"


def rewritten(text):
    source = Source(text)
    return source.edited(plain_launches(source))


@pytest.mark.parametrize(
    "text",
    [
        'puts("k<<<1>>>(x)");',
        'auto s = R"a(" k<<<1>>>(x) )a";',
        'char c = \'"\'; auto s = "k<<<1>>>(x)";',
        "friend S& operator<<<T>(S&, V<V<V<T>>>(x));",
    ],
)
def test_what_only_looks_like_a_launch_is_left_alone(text):
    assert rewritten(text) == text


def test_a_launch_keeps_its_lines():
    before = "return a::b<T<1'000>, (1 > 2)>\n<<<n >> 1,\n0>>>\n(x,\ny); int marker;"
    after = rewritten(before)
    assert after.startswith('return ::ascdsl::Launch("b", n >> 1,')
    assert "{ a::b<T<1'000>, (1 > 2)>\n(ascdslArguments...); }, x,\ny);" in after
    assert after.count("\n") == before.count("\n")


def test_chevrons_need_a_name():
    with pytest.raises(KernelError, match=r"(?s)must follow the name.*f\.asc:5"):
        rewritten('# 4 "f.asc"\n\n(*k)<<<1>>>();')


def test_kernels_are_found_with_their_kinds():
    text = f"""# 1 "核.asc"
extern "C" {CUBE} {GLOBAL} void before(int (*f)(int));
template <class T = S<1>> {GLOBAL} void \\U000065e0(T x) {{ if (x) {{}} }}
template <> {GLOBAL} void inside<int>(int) {{ {CUBE} typedef void marker; }}"""
    found = [(k.name, k.kind, str(k.site.frames[0])) for k in Source(text).kernels()]
    assert found == [
        ("before", KernelKind.CUBE, "核.asc:1"),
        ("无", None, "核.asc:2"),
        ("inside", KernelKind.CUBE, "核.asc:3"),
    ]


def test_every_spelled_instruction_can_be_called():
    callable_ = {each.definition for overload in api().overloads for each in overload.candidates}
    left_out = tuple(VENDOR["left_out"])
    spelled = {each for each in INSTRUCTIONS.values() if each.ascendc}
    assert all(each.ascendc.startswith(left_out) for each in spelled - callable_)


def test_every_struct_has_a_positional_order():
    assert [name for name, layout in api().vocabulary.structs.items() if not layout.orders] == []
