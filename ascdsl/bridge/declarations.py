"""Writes the C++ header that declares the libraries."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ascdsl.bridge.passing import DTypePassing, EnumPassing, Passing, StructPassing, TensorPassing
from ascdsl.bridge.signatures import NO_DEFAULT, Parameter, Signature, signatures
from ascdsl.language.core import Struct
from ascdsl_backends.ascendc.vocabulary import members

_BASES = "ascdsl::library"
"""The namespace of the classes that hold the methods."""


def header(declared: Collection[str]) -> str:
    """`declared` names the enums and structs that other headers have."""
    numbered = list(enumerate(signatures()))
    used = (part for _, each in numbered for p in each.parameters for part in p.passing.parts())
    kinds = {each.cpp: each for each in used if each.cpp not in declared}
    lines = _within("AscendC", (line for each in kinds.values() for line in _type(each)))
    lines += _within(_BASES, ["using namespace AscendC;"])
    owners = dict.fromkeys(each.owner for _, each in numbered if each.owner)
    for owner in sorted(owners, key=lambda each: len(each.__mro__)):
        base = next((each.__name__ for each in owner.__mro__[1:] if each in owners), "Object")
        lines += _class(owner.__name__, base, [each for each in numbered if each[1].owner is owner])
    for index, signature in _distinct(each for each in numbered if not each[1].owner):
        namespace, _, name = signature.name.rpartition("::")
        lines += _within(namespace or "AscendC", _function(index, signature, name))
    return "".join(f"{line}\n" for line in lines)


def _within(namespace: str, lines: Iterable[str]) -> list[str]:
    return [f"namespace {namespace} {{", *lines, "}"]


def _distinct(numbered: Iterable[tuple[int, Signature]]) -> Iterable[tuple[int, Signature]]:
    """Leaves out those that C++ could not tell from an earlier one."""
    first: dict[object, tuple[int, Signature]] = {}
    for index, each in numbered:
        types = tuple((p.in_template, p.passing.cpp) for p in each.parameters)
        first.setdefault((each.name, types), (index, each))
    return first.values()


def _type(kind: Passing) -> Iterator[str]:
    if isinstance(kind, EnumPassing):
        numbers = {member: number for number, member in members(kind.kind).items()}
        named = (f"{name} = {numbers[each]}" for name, each in kind.kind.__members__.items())
        yield f"enum class {kind.cpp} {{ {', '.join(named)} }};"
    elif isinstance(kind, StructPassing):
        yield f"struct {kind.cpp} {{"
        fields = [
            f"{each.passing.cpp} {each.cpp_name} = {each.passing.literal(each.default)}"
            for each in kind.members
        ]
        yield from (f"    {field};" for field in fields)
        if not issubclass(kind.kind, Struct) and kind.kind.__setattr__ is object.__setattr__:
            values = ", ".join(f"{each.cpp_name}({each.cpp_name})" for each in kind.members)
            yield f"    constexpr {kind.cpp}({', '.join(fields)}) : {values} {{}}"
        yield "};"


def _class(name: str, base: str, methods: list[tuple[int, Signature]]) -> Iterator[str]:
    body = [f"explicit {name}(Unmade unmade) : {base}(unmade) {{}}"]
    public = []
    for index, method in _distinct(methods):
        if method.name.startswith("~"):
            body += [f"{name}(const {name}&) = delete;", f"~{name}()", _body(index, method)]
        elif method.constructs:
            given = ", ".join(_argument(each) for each in method.parameters)
            body += [f"{name}({given}) : {base}(Unmade())", _body(index, method)]
            public.append(method)
        else:
            body += _function(index, method, method.name)
    yield from _within(_BASES, [f"struct {name} : {base} {{", *body, "};"])
    for constructor in {each.name: each for each in public}.values():
        namespace, _, alias = constructor.name.rpartition("::")
        yield from _within(namespace or "AscendC", _public_class(alias, name, constructor))


def _public_class(name: str, base: str, constructor: Signature) -> Iterator[str]:
    template = [each for each in constructor.parameters if each.in_template]
    if not template:
        yield f"struct {name} : {_BASES}::{base} {{ using {_BASES}::{base}::{base}; }};"
        return
    given = ", ".join(each.name for each in template)
    yield f"template <{', '.join(_template_parameter(each, '') for each in template)}>"
    yield f"struct {name} : {_BASES}::{base} {{ {name}() : {_BASES}::{base}({given}) {{}} }};"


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
    if parameter.output:
        return f"{kind.cpp}& {parameter.name}"
    return f"{f'const {kind.cpp}&' if kind.by_reference else kind.cpp} {parameter.name}"


def _result_type(signature: Signature) -> str:
    result = signature.result
    if isinstance(result, TensorPassing):
        dtypes = (each for each in signature.parameters if isinstance(each.passing, DTypePassing))
        return f"LocalTensor<{next(dtypes).name}>"
    return result.cpp if isinstance(result, Passing) else "bool" if result else "void"


def _body(index: int, signature: Signature) -> str:
    statements = [f"ascdsl::Call call({index});", *["call.Add(*this);"] * bool(signature.owner)]
    for each in signature.sent:
        statements += each.passing.send(each.name, each.in_template)
    statements.append("call.Run();")
    for each in signature.parameters:
        statements += each.passing.receive(each.name) if each.output else ()
    if isinstance(signature.result, Passing):
        statements += [f"{_result_type(signature)} made;", *signature.result.receive("made")]
        statements.append("return made;")
    elif signature.result:
        statements.append("return true;")
    return f"{{ {' '.join(statements)} }}"
