"""The code that is added to a loaded source, so that it describes its kernels and its structs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ascdsl_backends.ascendc.rewriting import appended
from ascdsl_backends.ascendc.source import Edit, Source
from ascdsl_backends.ascendc.structs import Declarations, Struct

FLAGS = ("-fno-access-control", "-Wl,--wrap=main")


def description(
    source: Source, kernels: Mapping[str, str], with_structs: bool, library: str
) -> Iterator[Edit]:
    """`kernels` holds the template arguments of each one that Python may launch, in brackets."""
    declarations, lines = Declarations(source), []
    for kernel in source.kernels():
        if kernel.body and kernel.name in kernels and not kernel.specialised:
            address = f"&{declarations.scope_at(kernel.body.start)}{kernel.name}"
            address += kernels[kernel.name]
            lines.append(f'::ascdsl::TellKernel<{address}>("{kernel.name}", {address});')
    for struct in declarations.data_structs() if with_structs else ():
        lines.append(_struct(struct, declarations.field_names(struct, library)))
    body = "\n".join(lines)
    yield appended(source, f"static const ::ascdsl::Description ascdslOwn([] {{\n{body}\n}});")


def emptied(source: Source, kept: str = "") -> Iterator[Edit]:
    """Leaves out the body of every kernel but one. Line markers stay, so no line moves."""
    for kernel in source.kernels():
        if kernel.body and kernel.name != kept:
            start, end = kernel.body.start + 1, kernel.body.stop - 1
            lines = source.text[start:end].split("\n")
            yield Edit(start, end, "\n".join(each * each.startswith("# ") for each in lines))


def _struct(struct: Struct, names: Iterable[str]) -> str:
    """A name that is no field fails to substitute, and so is passed over."""
    member = "&::std::remove_pointer_t<decltype(of)>::"
    fields = "".join(
        f'\n::ascdsl::TellField(value, "{name}", '
        f"[](auto* of) -> decltype({member}{name}) {{ return {member}{name}; }}, fields);"
        for name in names
    )
    return (
        f'::ascdsl::TellStruct<{struct.qualified}>("{struct.name}", "{struct.qualified}", '
        f"[](auto* value, auto fields) -> void {{{fields}}});"
    )
