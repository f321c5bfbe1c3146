"""Writes the C++ headers that declare the libraries."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ascdsl.bridge.passing import DTypePassing, EnumPassing, Passing, StructPassing, TensorPassing
from ascdsl.bridge.signatures import NO_DEFAULT, Parameter, Signature, signatures
from ascdsl.language.core import Struct

_OWN = "ascdsl::library"
"""Holds the classes with the methods, and all that only a hand-written header makes public."""

_Numbered = list[tuple[int, Signature]]


def headers(declared: Collection[str]) -> dict[str, str]:
    """`declared` names the enums and structs that other headers have."""
    parts: dict[str, _Numbered] = {"library": []}
    for index, each in enumerate(signatures()):
        parts.setdefault(each.header, []).append((index, each))
    lines = {name: list(_callables(part)) for name, part in parts.items()}
    public = _kinds(parts["library"])
    types = [f"namespace AscendC {{}} namespace {_OWN} {{ using namespace AscendC; }}"]
    for name, kind in _kinds([each for part in parts.values() for each in part]).items():
        if isinstance(kind, StructPassing) and issubclass(kind.kind, Struct):
            types += _tiling(kind)
        elif name not in declared:
            types += _within("AscendC" if name in public else _OWN, _type(kind))
    lines["library"][:0] = types
    return {name: "".join(f"{line}\n" for line in lines[name]) for name in lines}


def _kinds(numbered: _Numbered) -> dict[str, Passing]:
    """The enums and structs that these functions use, each after its own parts."""
    used = (
        part
        for _, each in numbered
        for kind in (*(parameter.passing for parameter in each.parameters), each.result)
        if isinstance(kind, Passing)
        for part in kind.parts()
    )
    return {each.cpp: each for each in used if isinstance(each, EnumPassing | StructPassing)}


def _callables(numbered: _Numbered) -> Iterator[str]:
    owners = dict.fromkeys(each.owner for _, each in numbered if each.owner)
    for owner in sorted(owners, key=lambda each: len(each.__mro__)):
        base = next((each.__name__ for each in owner.__mro__[1:] if each in owners), "Object")
        yield from _class(owner.__name__, base, [e for e in numbered if e[1].owner is owner])
    for index, signature in _distinct(each for each in numbered if not each[1].owner):
        namespace, name = _split(signature.name)
        constexpr = signature.constexpr
        lines = _constexpr(signature, name) if constexpr else _function(index, signature, name)
        if signature.header == "library":
            yield from _within(namespace, lines)
        else:  # the types of its parameters are not public yet
            yield from _within(_OWN, lines)
            yield from _within(namespace, [f"using {_OWN}::{name};"] * (namespace != _OWN))


def _split(qualified: str) -> tuple[str, str]:
    namespace, scoped, name = qualified.rpartition("::")
    return namespace if scoped else "AscendC", name


def _within(namespace: str, lines: Iterable[str]) -> list[str]:
    return [f"namespace {namespace} {{", *lines, "}"] if namespace else list(lines)


def _distinct(numbered: Iterable[tuple[int, Signature]]) -> Iterable[tuple[int, Signature]]:
    """Leaves out those that C++ could not tell from an earlier one."""
    first: dict[object, tuple[int, Signature]] = {}
    for index, each in numbered:
        types = tuple((p.in_template, p.passing.cpp) for p in each.parameters)
        first.setdefault((each.name, types), (index, each))
    return first.values()


def _type(kind: Passing) -> Iterator[str]:
    if isinstance(kind, EnumPassing):
        named = (f"{name} = {number}" for name, number in kind.numbers.items())
        yield f"enum class {kind.cpp} {{ {', '.join(named)} }};"
    elif isinstance(kind, StructPassing):
        yield f"struct {kind.cpp} {{"
        yield from (f"    {field};" for field in _fields(kind))
        if _is_mutable(kind.kind):  # a frozen one stays an aggregate
            values = ", ".join(f"{each.cpp_name}({each.cpp_name})" for each in kind.members)
            yield f"    constexpr {kind.cpp}({', '.join(_fields(kind))}) : {values} {{}}"
        yield "};"


def _is_mutable(kind: Any) -> bool:
    return kind.__setattr__ is object.__setattr__


def _fields(kind: StructPassing) -> list[str]:
    return [f"{e.passing.cpp} {e.cpp_name} = {e.passing.literal(e.default)}" for e in kind.members]


def _tiling(kind: StructPassing) -> Iterator[str]:
    """The vendor's struct for the kernel and its class for the host are one type here."""
    body = [f"    {field};" for field in _fields(kind)]
    body += [f"    ASCDSL_ACCESSORS({each.passing.cpp}, {each.cpp_name})" for each in kind.members]
    body.append(f"    ASCDSL_SAVING({kind.cpp})")
    yield from _within("AscendC::tiling", [f"struct {kind.cpp} {{", *body, "};"])
    for namespace in ("", "AscendC", "optiling"):
        yield from _within(namespace, [f"using ::AscendC::tiling::{kind.cpp};"])


def _class(name: str, base: str, methods: _Numbered) -> Iterator[str]:
    body = [f"explicit {name}(Unmade unmade) : {base}(unmade) {{}}"]
    public = []
    for index, method in _distinct(methods):
        if method.name.startswith("~"):
            body += [f"{name}(const {name}&) = delete;", f"~{name}()", _body(index, method)]
        elif method.constructs:
            given = ", ".join(_argument(each) for each in method.parameters)
            given = given.replace("auto ", "Unused ")  # C++17 has `auto` only in templates
            body += [f"{name}({given}) : {base}(Unmade())", _body(index, method)]
            public.append(method)
        else:
            body += _function(index, method, method.name)
    yield from _within(_OWN, [f"struct {name} : {base} {{", *body, "};"])
    for constructor in {each.name: each for each in public}.values():
        namespace, alias = _split(constructor.name)
        if namespace != _OWN:
            yield from _within(namespace, _public_class(alias, name, constructor))


def _public_class(name: str, base: str, constructor: Signature) -> Iterator[str]:
    template = [each for each in constructor.parameters if each.in_template]
    if not template:
        yield f"struct {name} : {_OWN}::{base} {{ using {_OWN}::{base}::{base}; }};"
        return
    given = ", ".join(each.name for each in constructor.parameters)
    own = ", ".join(_argument(each) for each in constructor.parameters if not each.in_template)
    yield f"template <{', '.join(_template_parameter(each, '') for each in template)}>"
    yield f"struct {name} : {_OWN}::{base} {{ {name}({own}) : {_OWN}::{base}({given}) {{}} }};"


def _function(index: int, signature: Signature, name: str) -> Iterator[str]:
    template = [each for each in signature.parameters if each.in_template]
    for each in template:
        if isinstance(each.passing, StructPassing) and each.default is not NO_DEFAULT:
            value = each.passing.literal(each.default)
            yield f"static constexpr {each.passing.cpp} kDefault{index}{each.name}{value};"
    declared = [_template_parameter(each, f"kDefault{index}") for each in template]
    given = ", ".join(_argument(each) for each in signature.parameters if not each.in_template)
    yield f"template <{', '.join([*declared, 'typename...'])}>"
    yield f"{_result_type(signature)} {name}({given}){' const' if signature.owner else ''}"
    yield _body(index, signature)


class _Text(NamedTuple):
    """Stands for a value that only C++ knows."""

    cpp: str


def _constexpr(signature: Signature, name: str) -> Iterator[str]:
    """Calls the function with the names of its arguments, to see where it puts each."""

    def named(kind: Passing, text: str) -> Any:
        if not isinstance(kind, StructPassing):
            return _Text(text)
        held = {e.keyword: named(e.passing, f"{text}.{e.cpp_name}") for e in kind.members}
        return kind.kind(**held)

    def written(kind: Any, value: Any) -> str:
        if isinstance(kind, StructPassing):
            held = (written(each.passing, getattr(value, each.name)) for each in kind.members)
            return f"{{{', '.join(held)}}}"
        return value.cpp if isinstance(value, _Text) else str(kind.literal(value))

    made = signature.function(**{e.name: named(e.passing, e.name) for e in signature.sent})
    given = ", ".join(map(_argument, signature.parameters))
    yield f"constexpr {_result_type(signature)} {name}({given})"
    yield f"{{ return {written(signature.result, made)}; }}"


def _template_parameter(parameter: Parameter, default_object: str) -> str:
    kind, name = parameter.passing, parameter.name
    struct = isinstance(kind, StructPassing)
    declared = f"const {kind.cpp}& {name}" if struct else f"{kind.cpp} {name}"
    if parameter.default is NO_DEFAULT or (
        isinstance(kind, EnumPassing) and parameter.default is None
    ):
        return declared
    return f"{declared} = {default_object + name if struct else kind.literal(parameter.default)}"


def _argument(parameter: Parameter) -> str:
    kind = parameter.passing
    default = f" = {kind.literal(parameter.default)}" if parameter.has_cpp_default else ""
    return f"{kind.output if parameter.output else kind.argument} {parameter.name}{default}"


def _result_type(signature: Signature) -> str:
    result = signature.result
    if isinstance(result, TensorPassing):
        dtypes = (each for each in signature.parameters if isinstance(each.passing, DTypePassing))
        return f"LocalTensor<{next(dtypes).name}>"
    if isinstance(result, Passing):
        return result.cpp
    return "void" if result is None else "bool" if isinstance(result, bool) else "int"


def _body(index: int, signature: Signature) -> str:
    maker = "HostCall" if signature.header == "host" else "Call"
    statements = [f"ascdsl::{maker} call({index});", *["call.Add(*this);"] * bool(signature.owner)]
    for each in signature.sent:
        statements += each.passing.send(each.name, each.in_template)
    statements.append("call.Run();")
    for each in signature.parameters:
        statements += each.passing.receive(each.name) if each.output else ()
    if isinstance(signature.result, Passing):
        statements += [f"{_result_type(signature)} made;", *signature.result.receive("made")]
        statements.append("return made;")
    elif signature.result is not None:
        statements.append(f"return {int(signature.result)};")
    return f"{{ {' '.join(statements)} }}"
