"""The C++ overloads of the libraries' functions, from their spellings and their annotations."""

from __future__ import annotations

import collections.abc
import enum
import functools
import inspect
import itertools
import re
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

import attrs

from ascdsl.bridge import passing
from ascdsl.bridge.passing import Member, NumberPassing, Passing
from ascdsl.language.ascendc import SPELLED, vendor_case
from ascdsl.language.core import Field, Struct
from ascdsl.language.scalars import Scalar
from ascdsl.language.tensors import BaseTensor, GlobalAddress
from ascdsl.lib.host import DataType
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.program.scalar import Type

_SPELLING = re.compile(
    r"(?P<constexpr>constexpr )?(?P<name>[\w:~]+)\s*(?:<(?P<template>.*)>)?\s*"
    r"\((?P<arguments>.*)\)\s*(?:->\s*(?P<result>.+))?",
    re.DOTALL,
)
_PARAMETER = re.compile(
    r"(?P<output>&)?(?P<name>\w*)(?:\[(?P<length>\w+)\])?(?P<optional>\?)?"
    r"(?:=(?P<deduced>\w*))?(?::\s*(?P<annotation>.+))?"
)
_CPP_INTEGER = re.compile(r"u?int\d+_t")
_HEADERS = {"ascdsl.lib.host": "host", "ascdsl.adv.matmul": "matmul"}
_CPP_TENSOR = re.compile(r"LocalTensor<\w+>")
NO_DEFAULT: Any = inspect.Parameter.empty
_DTYPE, _TENSOR, _OBJECT = passing.DTypePassing(), passing.TensorPassing(), passing.ObjectPassing()


@attrs.frozen
class Parameter:
    name: str
    passing: Passing
    taken: bool
    """Whether the Python function has it."""
    in_template: bool
    output: bool
    default: Any
    has_cpp_default: bool
    shown_by: str | None
    """For a type, the tensor that has such elements."""


@attrs.frozen
class Signature:
    """One overload."""

    function: Any
    name: str
    owner: type | None
    parameters: tuple[Parameter, ...]
    result: Passing | int | None
    constexpr: bool

    @property
    def header(self) -> str:
        """Every kernel sees "library". The vendor's headers for the others have to be included."""
        module = self.function.__module__
        return next((_HEADERS[each] for each in _HEADERS if module.startswith(each)), "library")

    @property
    def constructs(self) -> bool:
        return bool(self.function.__name__ == "__init__")

    @property
    def sent(self) -> list[Parameter]:
        return [each for each in self.parameters if each.taken]

    def arguments(self, reader: passing.Reader) -> dict[str, Any]:
        """A parameter that has no default and that this overload lacks is None."""
        own = _parameters(inspect.unwrap(self.function)).values()
        named = (each for each in own if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
        lacking = {each.name: None for each in named if each.default is each.empty}
        lacking.pop("self", None)
        return lacking | {p.name: p.passing.read(reader, p.in_template) for p in self.sent}

    def results(self, arguments: dict[str, Any], value: Any) -> Iterator[Any]:
        """The words that C++ receives after a call that has returned `value`."""
        received = [each for each in self.parameters if each.output and not each.taken]
        values = iter(value if len(received) > 1 else [value])
        for each in self.parameters:
            if each.output:
                yield from each.passing.words(arguments[each.name] if each.taken else next(values))
        if isinstance(self.result, Passing):
            yield from self.result.words(value)


@functools.cache
def signatures() -> tuple[Signature, ...]:
    """Everything that C++ can call. A call refers to its overload by index."""
    # The order of imports must not matter, or the header would be built again.
    ordered = sorted(SPELLED, key=lambda each: each[0].__module__)
    return tuple(each for spelled in ordered for each in _overloads(*spelled))


def _overloads(function: Any, spelling: str) -> Iterator[Signature]:
    found = _SPELLING.fullmatch(spelling.strip())
    if found is None:
        raise ValueError(f"cannot read the spelling {spelling!r}")
    python = inspect.unwrap(function)
    written = [(text, True) for text in _split(found["template"])]
    written += [(text, False) for text in _split(found["arguments"])]
    choices = [_choices(python, at, *each) for at, each in enumerate(written)]
    for chosen in itertools.product(*choices):
        parameters = tuple(each for each in chosen if each is not None)
        result = _evaluated(python, found["result"] or python.__annotations__.get("return"))
        if not found["result"] and any(each.output and not each.taken for each in parameters):
            result = None
        if not (result is None or isinstance(result, int)):
            result = passings(result)[0]
        owner, constexpr = _owner(python), bool(found["constexpr"])
        yield Signature(function, found["name"], owner, parameters, result, constexpr)


def _split(text: str | None) -> list[str]:
    return [each.strip() for each in (text or "").split(",") if each.strip()]


@functools.cache
def _parameters(python: Any) -> collections.abc.Mapping[str, inspect.Parameter]:
    return inspect.signature(python).parameters


def _choices(python: Any, at: int, text: str, in_template: bool) -> list[Parameter | None]:
    found = _PARAMETER.fullmatch(text)
    if found is None:
        raise ValueError(f"cannot read {text!r} in the spelling of {python.__name__}")
    own, output = _parameters(python).get(found["name"]), bool(found["output"])
    name = found["name"] if found["name"].strip("_") else f"unused{at}"
    default = own.default if own else None
    if found["name"] == "_":
        cpp = found["annotation"] or ("auto" if in_template else "int64_t")
        kinds: list[Passing] = [NumberPassing(cpp, Type.INT, False)]
    elif annotation := found["annotation"] or (own and own.annotation):
        kinds = passings(_evaluated(python, annotation), found["length"])
    elif output:
        kinds = [NumberPassing("int64_t", Type.INT, False)]
    elif in_template and (name[0].isupper() or name.endswith("T")):
        kinds, default = [_DTYPE], None if found["deduced"] else NO_DEFAULT
    else:
        raise ValueError(f"{python.__name__} has no parameter {name}")
    traits = (
        bool(own),
        in_template,
        output,
        default,
        found["deduced"] == "",
        found["deduced"] or None,
    )
    given = [Parameter(name, kind, *traits) for kind in kinds]
    return [*given, None] if found["optional"] else [*given]


def _evaluated(owner: Any, annotation: Any) -> Any:
    return _in_module(owner.__module__, annotation) if isinstance(annotation, str) else annotation


@functools.cache
def _in_module(module: str, annotation: str) -> Any:
    if _CPP_INTEGER.fullmatch(annotation):
        return NumberPassing(annotation, Type.INT, False)
    if _CPP_TENSOR.fullmatch(annotation):
        return passing.TensorPassing(f"AscendC::{annotation}")
    return eval(annotation, vars(sys.modules[module]))


def _owner(python: Any) -> type | None:
    """The class of a method."""
    outer = python.__qualname__.rpartition(".")[0]
    return getattr(sys.modules[python.__module__], outer, None) if outer else None


def passings(annotation: Any, length: str | None = None) -> list[Passing]:
    """One for each C++ type that an annotation allows."""
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if union else (annotation,)
    numbers = [each for each in options if each in (bool, int, float, Scalar)]
    others = (each for each in options if each not in (*numbers, type(None)))
    kinds = [_passing(each, length) for each in others]
    return list(dict.fromkeys([*kinds, *([_number(numbers)] if numbers else [])]))


def _number(options: list[type]) -> NumberPassing:
    run_time = Scalar in options
    if float in options:
        either = int in options
        return NumberPassing(
            "ascdsl::Number" if either else "float", None if either else Type.FLOAT, run_time
        )
    if bool in options and int not in options:
        return NumberPassing("bool", Type.BOOL, run_time)
    return NumberPassing("int64_t", Type.INT, run_time)


@functools.cache
def _passing(kind: Any, length: str | None) -> Passing:
    if isinstance(kind, Passing):
        return kind
    if typing.get_origin(kind) in (collections.abc.Sequence, list, tuple):
        if length is None:
            return passing.ShapePassing()
        item = passings(typing.get_args(kind)[0])[0]
        if isinstance(item, NumberPassing):
            item = attrs.evolve(item, cpp="uint32_t")
        return passing.ArrayPassing(item, length)
    if kind is DType:
        return _DTYPE
    name = getattr(kind, "cpp_name", kind.__name__)
    if isinstance(kind, enum.EnumType):
        return (passing.DataTypePassing if kind is DataType else passing.EnumPassing)(name, kind)
    if kind is GlobalAddress:
        return passing.PointerPassing()
    if issubclass(kind, BaseTensor):
        return _TENSOR
    if any(_owner(inspect.unwrap(function)) in kind.__mro__ for function, _ in SPELLED):
        return _OBJECT
    return passing.StructPassing(name, kind, tuple(_members(kind)))


def _members(kind: Any) -> Iterator[Member]:
    if not issubclass(kind, Struct):
        for each in attrs.fields(kind):
            default = each.metadata.get("default") or each.default
            default = None if default is attrs.NOTHING else default
            held = passings(_evaluated(kind, each.type))[0]
            held = passing.DTypePassing("const char*") if held is _DTYPE else held
            name = each.metadata.get("name") or vendor_case(each.name)
            yield Member(each.name, name, held, default, each.alias)
        return
    for name, field in kind.struct_fields.items():
        if isinstance(field, Field):
            number = Type.FLOAT if field.dtype.floating else Type.INT
            held = NumberPassing(field.dtype.ascendc, number, run_time=True)
        else:
            held = passings(field.struct_cls)[0]
        yield Member(name, field.name or vendor_case(name), held, field.default, name)
