"""The edits that turn preprocessed AscendC into C++ that the host's compiler takes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ascdsl_backends.ascendc.source import Edit, Source
from ascdsl_isa.diagnostics import Fault, KernelError, Kind
from ascdsl_isa.machine.core import Unit

CUBE_ENTRY = "OnCubeCore"

_LAUNCH = re.compile(r"(?<!operator)<<<(?P<inside>[^;]*?)>>>\s*\((?P<none>\s*\))?")
_NAME_AT_END = re.compile(r"(?:::\s*)?(?:[^\W\d]\w*\s*::\s*)*([^\W\d]\w*)\s*\Z")
_AFTER_DECLARATOR = re.compile(r"[({;]")
_LONGEST_NAME = 1000


def plain_launches(source: Source) -> Iterator[Edit]:
    """`k<<<n>>>(x)` becomes `Launch("k", n)([=](auto&... a) { k(a...); }, x)`."""
    code, text = source.code, source.text
    for chevrons in _LAUNCH.finditer(code) if "<<<" in code else ():
        start, name = _callee(source, chevrons.start())
        callee, inside = text[start : chevrons.start()], text[slice(*chevrons.span("inside"))]
        gap = text[chevrons.end("inside") + 3 : code.index("(", chevrons.end("inside"))]
        yield Edit(
            start,
            chevrons.start("none") if chevrons["none"] else chevrons.end(),
            f'::ascdsl::Launch("{name}", {inside}){gap}'
            f"([=](auto&... ascdslArguments) {{ {callee}(ascdslArguments...); }}"
            + ("" if chevrons["none"] else ", "),
        )


def _callee(source: Source, end: int) -> tuple[int, str]:
    """Where the kernel's name starts, and that name without scope or template arguments."""
    code = source.code
    at = len(code[:end].rstrip())
    angles = rounds = 0
    while at and (angles or code[at - 1] == ">"):
        at -= 1
        rounds += (code[at] == ")") - (code[at] == "(")
        angles += 0 if rounds else (code[at] == ">") - (code[at] == "<")
    if not (name := _NAME_AT_END.search(code, max(at - _LONGEST_NAME, 0), at)):
        fault = Fault(Kind.SYNTAX, "<<< must follow the name of a kernel")
        raise KernelError([fault.at(source.site(end))])
    return name.start(), name[1]


def vector_scopes(source: Source) -> Iterator[Edit]:
    """Opens a scope in each __simd_vf__ function, since a kernel may call one directly."""
    for mark in re.finditer(r"ascdsl_vector_function\s*\)\)", source.code):
        found = _AFTER_DECLARATOR.search(source.code, mark.end())
        while found and found[0] == "(":
            found = _AFTER_DECLARATOR.search(source.code, source.closing(found.start()))
        if found and found[0] == "{":
            yield Edit(found.end(), found.end(), " const ::ascdsl::reg::Scope ascdslScope;")


def execution_spaces(source: Source) -> Iterator[Edit]:
    """Leaves out `[aicore]`, as which some projects define `__aicore__` for themselves."""
    for each in re.finditer(r"\[(?:host, ?)?aicore\](?=\s*[A-Za-z_])", source.own_code()):
        yield Edit(*each.span(), " ")


def template_names(source: Source, functions: frozenset[str]) -> Iterator[Edit]:
    """Lets `Duplicate<float>(t, ...)` find the function through its arguments, as clang does.

    In C++17 that takes some visible function template of the same name.
    """
    code = source.own_code()
    called = set(re.findall(r"(?<![\w:.>])([A-Z]\w*)\s*<", code)) & functions
    names = [
        name
        for name in sorted(called)
        if not re.search(rf"\b(?:struct|class|enum|namespace|using)\s+{name}\b|\b{name}\s*=", code)
    ]
    if names:
        start = len(code) - len(code.lstrip())
        text = "".join(f"template <class> void {name}(::ascdsl::NoArgument); " for name in names)
        yield Edit(start, start, text)


def function_values(source: Source, names: Iterable[str]) -> Iterator[Edit]:
    """Lets a call of ours be a function pointer of any type that it can be called with.

    Ours take any tensor, so they have none of the vendor's exact types, which `Unary<half, Sqrt>`
    needs. A forwarding template takes the place of each name that is not called.
    """
    code, declarations, definitions = source.own_code(), [], []
    for name in names:
        own, outer, inner = f"ascdslAny{name}", "<class T, auto... kRest>", "<class... A>"
        declarations += [
            f"template {inner} void {own}(A...);",
            f"template {outer} struct {own}Of {{ template {inner} static void Call(A...); }};",
        ]
        definitions += [
            f"template {inner} void {own}(A... a) {{ ::AscendC::{name}(a...); }}",
            f"template {outer} template {inner} void {own}Of<T, kRest...>::Call(A... a) "
            f"{{ ::AscendC::{name}<T, kRest...>(a...); }}",
        ]
        value = rf"(?<=[<,=&(])\s*((?:::)?(?:AscendC::)?{name})\s*(<[^<>()]*>)?(?=\s*[,>;)])"
        for each in re.finditer(value, code):
            yield Edit(*each.span(1), f"::{own}Of" if each[2] else f"::{own}")
            if each[2]:
                yield Edit(each.end(), each.end(), "::Call")
    start = len(code) - len(code.lstrip())
    yield Edit(start, start, " ".join(declarations))
    yield appended(source, "\n".join(definitions))


def core_dispatch(source: Source, unit: Unit) -> Iterator[Edit]:
    """Has each kernel of the vector cores' build hand a cube core over to the other build."""
    other = "AIC" if unit is Unit.AIV else "AIV"
    for kernel in source.kernels():
        if kernel.body:
            listed = ", ".join(each.name + "..." * ("..." in each.type) for each in kernel.template)
            own = kernel.name + (kernel.specialised or (f"<{listed}>" if listed else ""))
            arguments = ", ".join(each.name or "{}" for each in kernel.parameters)
            call = f"::ascdsl::{CUBE_ENTRY}<&{own}>::Run({arguments})"
            start = kernel.body.start + 1
            yield Edit(start, start, f" if (::g_coreType == ::AscendC::{other}) return {call};")
    if unit is Unit.AIC:
        definition = (
            "template <class... P, void (*kKernel)(P...)> void "
            f"ascdsl::{CUBE_ENTRY}<kKernel>::Run(P... given) {{ kKernel(given...); }}"
        )
        yield appended(source, definition)


def appended(source: Source, code: str) -> Edit:
    """No finding points into such code."""
    return Edit(len(source.text), len(source.text), f'\n# 1 "/usr/<generated>"\n{code}\n')
