"""Writes the parts of the C++ headers that follow from the instruction definitions."""

from __future__ import annotations

import enum
import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import attrs
import numpy as np

from ascdsl_backends.ascendc import protocol
from ascdsl_backends.ascendc.libraries import Libraries
from ascdsl_backends.ascendc.overloads import DIRECT, TYPENAME, CppParameter, Overload, Slot, api
from ascdsl_backends.ascendc.register_header import register_calls, register_enums
from ascdsl_backends.ascendc.vocabulary import LIST, TENSOR, VENDOR, StructLayout, Vocabulary
from ascdsl_backends.interpreter.bytecode.operations import Op, Stop
from ascdsl_backends.interpreter.native import elements
from ascdsl_backends.interpreter.native.tables import dtype_of
from ascdsl_backends.interpreter.stream.records import BUFFER_SHIFT
from ascdsl_isa.instructions.definition.operands import MAX_VALUES
from ascdsl_isa.instructions.definition.spelling import camel_case
from ascdsl_isa.instructions.synchronisation import HardEvent
from ascdsl_isa.instructions.vector.results import MERGED_COUNTS, REDUCED_SUM, REMAIN_COUNT
from ascdsl_isa.machine.core import KernelKind, Space
from ascdsl_isa.machine.dtypes import DTYPES
from ascdsl_isa.machine.target import Target

_OTHER_SPELLINGS = {
    "bool": "uint8",
    "char": "int8",
    "long long": "int64",
    "unsigned long long": "uint64",
}


def generated_headers() -> dict[str, str]:
    """The text of each, by the name that includes it."""
    return {
        "ascdsl/generated_types.h": _text(_element_types()),
        "ascdsl/generated_protocol.h": _guarded("PROTOCOL", _protocol()),
        "ascdsl/generated_calls.h": _guarded("CALLS", _calls()),
        "ascdsl/generated_operators.h": _guarded("OPERATORS", _operator_names()),
        "ascdsl/generated_register_enums.h": _guarded("REGISTER_ENUMS", register_enums()),
        "ascdsl/generated_registers.h": _guarded("REGISTERS", register_calls()),
    }


def library_headers(libraries: Libraries, declared: Collection[str]) -> dict[str, str]:
    return {
        f"ascdsl/generated_{name}.h": _guarded(name.upper(), ['#include "ascdsl/library.h"', text])
        for name, text in libraries.headers(declared).items()
    }


def target_header(target: Target) -> str:
    """The little that differs between targets. It is not precompiled."""
    usable = target.usable(Space.UB, KernelKind.VECTOR)
    lines = [f"#define __NPU_ARCH__ {target.arch}"]
    lines.append('#include "ascdsl/chip.h"')
    if target.arch == 3510:
        names = ("GetUBSizeInBytes", "GetRuntimeUBSize")
        sizes = (f"constexpr uint32_t {name}() {{ return {usable}; }}" for name in names)
        lines += _within("AscendC", sizes)
    return _text(lines)


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _guarded(name: str, lines: Iterable[str]) -> str:
    guard = f"ASCDSL_GENERATED_{name}_H"
    return _text([f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"])


def _within(namespace: str, lines: Iterable[str]) -> list[str]:
    return [f"namespace {namespace} {{", *lines, "}"]


def _element_types() -> Iterator[str]:
    yield f"enum class Space : int8_t {{ {', '.join(space.name for space in Space)}, NOWHERE }};"
    spellings = {dtype.ascendc: name for name, dtype in DTYPES.items()} | _OTHER_SPELLINGS
    for cpp_type, name in spellings.items():
        yield (
            f"template <> struct Element<{cpp_type}> {{ static constexpr const char* name = "
            f'"{name}"; static constexpr int bits = {DTYPES[name].bits}; }};'
        )


def _operator_names() -> Iterator[str]:
    """The numbers that an operator's build gives to kernel types, dtypes and formats."""
    for name, (number, cubes, vectors) in VENDOR["kernel_types"].items():
        yield f"#define ASCENDC_TPL_{name} {number}"
        yield f"#define ASCDSL_KERNEL_TYPE_{name} __mix__({cubes}, {vectors})"
    dtypes = {name: each[0] for name, each in VENDOR["data_types"].items()}
    yield f"enum {{ {', '.join(f'C_{name} = {number}' for name, number in dtypes.items())} }};"
    for name, members in {"DataType": dtypes, "Format": VENDOR["formats"]}.items():
        body = ", ".join(f"{member} = {number}" for member, number in members.items())
        yield from _within("ascdsl::numbered", [f"enum {name} {{ {body} }};"])


def _protocol() -> list[str]:
    constants = {
        "kStart": protocol.START,
        "kFinish": protocol.FINISH,
        "kMostCores": protocol.MOST_CORES,
        "kMostFrames": protocol.MOST_FRAMES,
        "kMostValues": MAX_VALUES,
        "kPlain": protocol.PLAIN,
        "kReads": protocol.READS,
        "kHalfCode": elements.HALF,
        "kBfloat16Code": elements.BFLOAT16,
        "kFloat32Code": elements.FLOAT32,
        "kRoutinesStart": protocol.ROUTINES_START,
        "kRequestStart": protocol.REQUEST_START,
        "kSystemWorkspace": protocol.SYSTEM_WORKSPACE,
        "kPageBytes": protocol.PAGE_BYTES,
        "kRingWords": protocol.RING_WORDS,
        "kRingsStart": protocol.RINGS_START,
        "kDeviceStart": protocol.DEVICE_START,
        "kSharedBytes": protocol.SHARED_BYTES,
        "kBufferShift": BUFFER_SHIFT,
    }

    effects = "".join(map(_effect_on_pages, api().overloads))

    def struct(name: str, layout: np.dtype[Any]) -> str:
        fields = (
            f"int64_t {field}" + "".join(f"[{count}]" for count in layout[field].shape[:1])
            for field in layout.names or ()
        )
        return f"struct {name} {{ {'; '.join(fields)}; }};"

    return _within(
        "ascdsl",
        [
            f'constexpr char kFilesVariable[] = "{protocol.FILES_VARIABLE}";',
            *(f"constexpr int64_t {name} = {value};" for name, value in constants.items()),
            struct("Control", dtype_of(protocol.Control)),
            *map(_enum, (Op, Stop)),
            f"constexpr const char* kDTypes[] = {{{', '.join(map(json.dumps, DTYPES))}}};",
            struct("Ring", dtype_of(protocol.Ring)),
            f'constexpr char kEffectOnPages[] = "{effects}";',
        ],
    )


def _effect_on_pages(overload: Overload) -> str:
    """A call leaves a core's copies of memory `k`ept, or drops the `w`ritten ones or `a`ll."""
    definitions = [each.definition for each in overload.candidates]
    if all(each.mnemonic in VENDOR["keep_pages"] for each in definitions):
        return "k"
    families = {each.__module__.split(".")[2] for each in definitions}
    listed = any(operand.many for each in definitions for operand in each.operands)
    return "w" if families <= {"copy", "vector"} and not listed else "a"


def _enum(kind: type[enum.IntEnum]) -> str:
    members = ", ".join(f"{each.name} = {each.value}" for each in kind)
    return f"enum class {kind.__name__} : int64_t {{ {members} }};"


def _calls() -> Iterator[str]:
    vocabulary, overloads = api().vocabulary, api().overloads
    yield '#include "ascdsl/calls.h"'
    for name, members in vocabulary.enums.items():
        body = ", ".join(f"{member} = {value}" for member, value in members.items())
        body += "".join(f", {member}" for member in VENDOR["more_members"].get(name, ()))
        if name in VENDOR["built_in"].values():
            yield f"enum {name} {{ {body} }};"
            yield from _within("AscendC", [f"using ::{name};"])
        else:
            yield from _within("AscendC", [f"enum class {name} {{ {body} }};"])
    layouts = vocabulary.structs.values()
    structs = (line for layout in layouts for line in _struct(vocabulary, layout))
    results = (f"inline int64_t {call};" for call in VENDOR["results"].values())
    yield from _within("AscendC", [*structs, *results])
    yield from _within("ascdsl::isa", ["using namespace AscendC;"])
    for register in (MERGED_COUNTS, REDUCED_SUM, REMAIN_COUNT):
        name = camel_case(f"k_{register.name}")
        fields = f'"{register.dtype}", Space::SPR, false, 0, {register.base}, {register.size}'
        yield from _within("ascdsl", [f"constexpr Tensor {name}{{{fields}}};"])
    yield from _within("ascdsl", _event_between())
    for index, overload in enumerate(overloads):
        yield from _function(vocabulary, index, overload)


def _event_between() -> Iterator[str]:
    yield "inline AscendC::HardEvent EventBetween(pipe_t from, pipe_t to) {"
    for event in HardEvent:
        source, destination = (f"PIPE_{pipe.name}" for pipe in event.pipes)
        yield f"if (from == {source} && to == {destination})"
        yield f"    return AscendC::HardEvent::{event.name};"
    yield 'Fail("flag", "there is no flag between these two pipes"); }'


def _struct(vocabulary: Vocabulary, layout: StructLayout) -> Iterator[str]:
    types = {field: vocabulary.cpp_type(kind) for field, kind in layout.types.items()}
    stem, specialised, _ = layout.cpp_type.partition("<")
    if specialised and layout.name == next(n for n in vocabulary.structs if f"{stem}<" in n):
        yield f"template <{layout.template}> struct {stem};"
    yield f"{'template <> ' if specialised else ''}struct {layout.cpp_type} {{"
    for field, cpp_type in types.items():
        default = f"{cpp_type}({number})" if (number := layout.defaults.get(field)) else ""
        declaration = f"{_declared(cpp_type, field)}{{{default}}};"
        if alias := layout.aliases.get(field):
            declaration = f"union {{ {declaration} {_declared(cpp_type, alias)}; }};"
        yield f"    {declaration}"
    yield f"    constexpr {stem}() = default; {VENDOR['members'].get(stem, '')}"
    for order in layout.orders:
        parameters = (f"const {_declared(types[field], f'(&{field})')}" for field in order)
        values = (f"{field}{{{_items(types[field], field)}}}" for field in order)
        yield f"    constexpr {stem}({', '.join(parameters)}) : {', '.join(values)} {{}}"
    yield "};"
    if layout.generic:
        name, base = layout.name, layout.cpp_type
        yield f"template <{layout.template}> struct {name} : {base} {{ using {base}::{base}; }};"
        if layout.template == "typename T":  # the type makes no difference, so any may be deduced
            yield f"template <class... Fields> {name}(Fields...) -> {name}<float>;"


def _declared(cpp_type: str, name: str) -> str:
    element, bracket, length = cpp_type.partition("[")
    return f"{element} {name}{bracket}{length}"


def _items(cpp_type: str, name: str) -> str:
    length = cpp_type.partition("[")[2].removesuffix("]")
    return ", ".join(f"{name}[{at}]" for at in range(int(length))) if length else name


def _function(vocabulary: Vocabulary, index: int, overload: Overload) -> Iterator[str]:
    direct = overload.function.startswith(DIRECT)
    qualified = overload.function if direct else f"AscendC::{overload.function}"
    namespace, _, name = qualified.rpartition("::")
    lines, template = [], []
    for each in overload.template:
        if each.cpp_type in vocabulary.structs:
            lines.append(_default_object(vocabulary, each, f"kDefault{index}"))
            template.append(f"const {each.cpp_type}& {each.label} = kDefault{index}")
        else:
            template.append(f"{each.cpp_type} {each.label}{_default(each)}")
    arguments = ", ".join(_argument(vocabulary, each) for each in overload.arguments)
    terms = ", ".join(_term(overload, slot) for slot in overload.slots)
    results = (
        f" {each.label} = {VENDOR['results'][name]};"
        for each in overload.arguments
        if each.cpp_type.endswith("&")
    )
    lines.append(f"template <{', '.join([*template, 'typename...'])}>")
    lines.append(f"void {name}({arguments})")
    lines.append(f"{{ ascdsl::Issue({index}, {{{terms}}});{''.join(results)} }}")
    yield from _within(namespace, lines)


def _default(parameter: CppParameter) -> str:
    if parameter.cpp_type == TYPENAME:
        return " = void"
    if parameter.default is None:
        return ""
    number = int(parameter.default)
    return f" = {number}" if parameter.cpp_type == "auto" else f" = {parameter.cpp_type}({number})"


def _default_object(vocabulary: Vocabulary, parameter: CppParameter, name: str) -> str:
    types = vocabulary.structs[parameter.cpp_type].types.values()
    given = attrs.astuple(parameter.default) if parameter.default else ()
    values = (f"{kind}({int(value)})" for kind, value in zip(types, given, strict=False))
    return f"inline constexpr {parameter.cpp_type} {name}{{{', '.join(values)}}};"


def _argument(vocabulary: Vocabulary, parameter: CppParameter) -> str:
    if parameter.cpp_type in (TENSOR, LIST, *vocabulary.structs):
        return f"const {vocabulary.cpp_type(parameter.cpp_type)}& {parameter.label}"
    return f"{parameter.cpp_type} {parameter.label}"


def _term(overload: Overload, slot: Slot) -> str:
    text, operands = overload.label(slot.path), overload.operands_in(slot)
    if any(each.name == slot.path and each.cpp_type == TYPENAME for each in overload.template):
        return f"ascdsl::Element<{text}>::name"
    if "." in slot.path and any(operand.many for operand in operands):
        return f"ascdsl::List({text})"
    if any(operand.writes for operand in operands):
        text = f"ascdsl::Written({text})"
    return f"ascdsl::Varying({text})" if overload.varies(slot) else text
