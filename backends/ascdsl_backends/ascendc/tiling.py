"""An operator's tiling data and tiling keys, for which the vendor's build generates code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascdsl_backends.ascendc.macros import CPP_TYPES, DATA_TYPES
from ascdsl_backends.ascendc.project import with_includes
from ascdsl_backends.ascendc.source import Edit, Source, split_arguments
from ascdsl_backends.ascendc.structs import Declarations
from ascdsl_backends.ascendc.vocabulary import VENDOR
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import KernelKind

UNKNOWN_TYPE = "ascdsl_tiling_data"
"""What GET_TILING_DATA declares, until an edit puts the struct's name in its place."""

_DEFINITION = re.compile(r"\bBEGIN_TILING_DATA_DEF\s*\(\s*(\w+).*?\bEND_TILING_DATA_DEF", re.DOTALL)
_REGISTRATION = re.compile(r"\bREGISTER_TILING_DATA_CLASS\s*\([^()]*\)")
_CONSTANT = re.compile(
    r"\b(?:constexpr|const)\s+[\w\s:]*?\b(\w+)\s*=\s*([^;{}\"]+);"
    r"|^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(\S.*)",
    re.MULTILINE,
)


def has_definitions(text: str) -> bool:
    return bool(_DEFINITION.search(text) or _REGISTRATION.search(text))


def is_host_file(text: str) -> bool:
    """Whether a source belongs to an operator's host side, of which kernels need only these."""
    return has_definitions(text) and not re.search(r"\bmain\s*\(|ICPU_RUN_KF|<<<", text)


def definitions_in(header: Path, includes: Sequence[Path], source: Path) -> str:
    """A header with the tiling definitions alone. The rest would need the vendor's host library.

    It leaves out those that the source defines for itself, as many unit tests do.
    """
    own = re.findall(
        r"\b(?:struct|class)\s+(\w+)\s*\{", "".join(with_includes(source, includes).values())
    )
    texts = with_includes(header, includes)
    found = (each for text in texts.values() for each in _CONSTANT.findall(text))
    values = {name or macro: value or body for name, value, macro, body in found}

    def spelled_out(text: str, within: tuple[str, ...] = ()) -> str:
        return re.sub(
            r"(?:\w+::)*(\w+)",
            lambda name: (
                f"({spelled_out(values[name[1]], (*within, name[1]))})"
                if name[1] in values and name[1] not in within
                else name[0]
            ),
            " ".join(text.split()),
        )

    lines = ['#include "register/tilingdata_base.h"']
    for file, text in texts.items():
        for each in (each for each in _DEFINITION.finditer(text) if each[1] not in own):
            body = re.sub(
                r"(TILING_DATA_FIELD_DEF_ARR\s*\([^,]*,)([^,]*)",
                lambda field: field[1] + spelled_out(field[2]) + "\n" * field[2].count("\n"),
                each[0],
            )
            guard, line = f"ASCDSL_DEFINED_{each[1]}", text.count("\n", 0, each.start()) + 1
            place = f"#line {line} {json.dumps(str(file), ensure_ascii=False)}"
            lines += [f"#ifndef {guard}", f"#define {guard}", place, body, "#endif"]
    return "\n".join([*lines, *_REGISTRATION.findall(texts[header]), ""])


def global_names(header: str) -> str:
    """Kernels know a tiling definition without the namespace that the host's header gives it."""
    names = _DEFINITION.findall(header) if re.search(r"namespace\s+optiling\b", header) else []
    lines = (f"namespace optiling {{ struct {name}; }} using optiling::{name};" for name in names)
    return "\n".join([*lines, ""]) + "\n"


def with_tiling_type(source: Source, chosen: str | None = None) -> Iterator[Edit]:
    """Gives each GET_TILING_DATA its struct: the chosen one, or else the registered one."""
    uses = list(re.finditer(rf"\b{UNKNOWN_TYPE}\b", source.code))
    notes = source.notes("tiling_default")
    general = chosen or (default_type(source) if uses and not notes else None)
    for use in uses:
        earlier = [each for each in notes if each.position < use.start()] or notes[:1]
        if name := general or (earlier and earlier[-1].text):
            yield Edit(*use.span(), name)


def default_type(source: Source) -> str | None:
    """The operator's registered tiling definition, or else the outermost struct named for it."""
    structs = Declarations(source).data_structs()
    named = {each.name: each for each in structs}
    classes = [split_arguments(note.text) for note in source.notes("tiling_class")]
    # A definition for one key is registered as Op_1001, and a nested one as NameOp.
    classes.sort(key=lambda each: (each[0] == f"{each[1]}Op", bool(re.search(r"_\d+$", each[0]))))
    for _, name in classes:
        if name in named:
            return named[name].qualified
    fitting = [each for each in structs if "tiling" in each.name.lower()] or structs
    inner = {
        name for each in fitting for name in re.findall(r"\w+", each.text) if name != each.name
    }
    return next((each.qualified for each in fitting if each.name not in inner), None)


def kind_for_key(source: Source, key: int) -> KernelKind | None:
    """What KERNEL_TASK_TYPE says of this tiling key."""
    for note in source.notes("task_type"):
        given, kind = split_arguments(note.text)
        if _number(given, source) == key:
            return _kind(kind.rpartition("KERNEL_TYPE_")[2])
    return None


class TemplateKeys:
    """How ASCENDC_TPL_ARGS_DECL packs a kernel's template arguments into a tiling key."""

    def __init__(self, source: Source) -> None:
        self._source = source
        declarations = source.notes("template_arguments")
        listed = split_arguments(declarations[-1].text)[1:] if declarations else []
        self._declared = [_call(each) for each in listed]
        selections = source.notes("template_selections")
        self._selections = [
            [_call(each) for each in _call(selection)[1]]
            for selection in (split_arguments(selections[-1].text) if selections else ())
        ]

    def __bool__(self) -> bool:
        return bool(self._declared)

    def arguments(self, key: int) -> list[int | str]:
        """In the template's order. Raises ValueError if the key stands for no declared value."""
        found: list[int | str] = []
        rest = key
        for macro, (name, *given) in self._declared:
            bits = 1 if macro == "BOOL" else self._numbers(given[:1])[0] if macro == "UINT" else 8
            rest, code = divmod(rest, 1 << bits)
            values = self._values(macro, given[macro == "UINT" :])
            if macro == "UINT" and code < len(values):
                found.append(values[code])
            elif macro == "DATATYPE" and (types := _types_numbered(code)):
                found += types
            elif macro != "UINT" and code in values:
                found.append(code)
            else:
                raise ValueError(f"tiling_key={key} gives {name} a value that is not declared")
        if rest:
            raise ValueError(f"tiling_key={key} has more bits than ASCENDC_TPL_ARGS_DECL declares")
        return found

    def kind(self, arguments: Sequence[int | str]) -> KernelKind | None:
        """What the first ASCENDC_TPL_ARGS_SEL that admits these arguments says."""
        chosen = {each[1][0]: value for each, value in zip(self._declared, arguments, strict=False)}
        for selection in self._selections:
            kinds = []
            for macro, given in selection:
                value = chosen.get(given[0])
                if macro == "KERNEL_TYPE":
                    kinds += self._numbers(given)
                elif isinstance(value, int) and value not in self._values(macro, given[1:]):
                    break
                elif macro == "SHARED_KERNEL_TYPE" and isinstance(value, int):
                    kinds.append(value)
            else:
                names = {each[0]: name for name, each in VENDOR["kernel_types"].items()}
                return _kind(names.get(kinds[0], str(kinds[0]))) if kinds else None
        return None

    def _values(self, macro: str, given: Sequence[str]) -> list[int]:
        numbers = self._numbers(given)
        if macro != "UINT":
            return numbers
        form, *rest = numbers
        if form == _LIST:
            return rest
        bounds, others = rest[1 : 1 + 2 * rest[0]], rest[1 + 2 * rest[0] :]
        ranges = zip(bounds[::2], bounds[1::2], strict=True)
        return [value for low, high in ranges for value in range(low, high + 1)] + others

    def _numbers(self, given: Sequence[str]) -> list[int]:
        return [_number(each, self._source) for each in given]


_LIST = 1
"""ASCENDC_TPL_UI_LIST. The other two forms begin with a number of ranges."""


def _types_numbered(code: int) -> list[str]:
    return [cpp for name, cpp in CPP_TYPES.items() if DATA_TYPES[name] == code]


def _call(text: str) -> tuple[str, list[str]]:
    """`ASCENDC_TPL_UINT_DECL(a, b)` gives UINT and its arguments."""
    name, _, rest = text.partition("(")
    macro = name.strip().removeprefix("ASCENDC_TPL_").rpartition("_")[0]
    return macro, split_arguments(rest.rpartition(")")[0])


def _number(text: str, source: Source) -> int:
    """An integer as macros are given it: a literal, a dtype, or the name of a constant."""
    bare = re.sub(r"[()'\s]", "", text).rpartition("::")[2]
    known = {"true": 1, "false": 0} | {f"C_{name}": each for name, each in DATA_TYPES.items()}
    if bare in known:
        return known[bare]
    if literal := re.fullmatch(r"(0[xXbB][\da-fA-F]+|\d+)[uUlL]*", bare):
        return int(literal[1], 8 if re.match(r"0\d", bare) else 0)
    constant = rf"\bconst(?:expr)?\s[\w\s:]*\b{bare}\s*=\s*((?!{bare}\b)[^;]+);"
    if bare.isidentifier() and (found := re.search(constant, source.own_code())):
        return _number(found[1], source)
    raise Fault(Kind.TYPE, f"ascdsl cannot evaluate {text} in a tiling key; write it as a number")


def _kind(name: str) -> KernelKind:
    if name not in VENDOR["kernel_types"]:
        raise Fault(Kind.TYPE, f"ascdsl does not model the kernel type {name}")
    return KernelKind(tuple(VENDOR["kernel_types"][name][1:]))
