"""What `-D NAME=VALUE` means for a Python kernel."""

from __future__ import annotations

import ast
import enum
import types
import typing
from collections.abc import Mapping
from typing import Any

import ascdsl
from ascdsl.cli.failures import WrongCall
from ascdsl.cli.parameters import check_names
from ascdsl.language.tensors import GlobalAddress
from ascdsl.runtime.kernels import Kernel
from ascdsl_isa.machine.dtypes import ALIASES, DTYPES, DType

_WORDS = {"true": True, "false": False, "int": int, "bool": bool, **ALIASES, **DTYPES}
_ACCEPTED: dict[object, tuple[tuple[type, ...], str]] = {
    GlobalAddress: ((DType,), "a dtype, such as half"),
    int: ((int,), "an integer"),
    float: ((int, float), "a number"),
    bool: ((int,), "true or false"),
}
_LONGEST_VALUE = 10_000


def kernel_arguments(
    kernel: Kernel[Any, Any], definitions: Mapping[str, str], module: types.ModuleType
) -> dict[str, Any]:
    """`tiling.m=4` gives one field of a struct; the rest keep their defaults."""
    owners = [name.partition(".")[0] for name in definitions]
    check_names("-D", owners, kernel.signature.parameters, f"{kernel.name} has no parameter")
    arguments: dict[str, Any] = {}
    structs: dict[str, dict[str, Any]] = {}
    for name, text in definitions.items():
        owner, _, field = name.partition(".")
        try:
            value = _value(text, None if field else _kind(kernel, owner), module)
        except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else error
            raise WrongCall(f"-D {name}={text[:80]}: {reason}") from None
        (structs.setdefault(owner, {}) if field else arguments)[field or owner] = value
    for owner, fields in structs.items():
        if owner in arguments or not isinstance(kind := _kind(kernel, owner), type):
            raise WrongCall(f"-D {owner}: give it whole, as in -D '{owner}=Tiling(m=4)'")
        try:
            arguments[owner] = kind(**fields)
        except (TypeError, ValueError, AttributeError) as error:
            raise WrongCall(f"-D {owner}: {error}") from None
    return arguments


def _kind(kernel: Kernel[Any, Any], name: str) -> Any:
    """The class that the annotation asks for, if it names one."""
    hint = kernel.annotations.get(name)
    if name in kernel.constants:
        return next(iter(typing.get_args(hint)), None)
    return typing.get_origin(hint) or hint


def _value(text: str, kind: Any, module: types.ModuleType) -> Any:
    if kind is str:
        return text
    if isinstance(kind, enum.EnumType) and text in kind.__members__:
        return kind[text]
    if len(text) > _LONGEST_VALUE:
        raise ValueError(f"a value has at most {_LONGEST_VALUE} characters")
    value = _evaluated(ast.parse(text.strip(), mode="eval").body, module)
    classes, needed = _ACCEPTED.get(kind, ((object,), ""))
    if not isinstance(value, classes):
        raise ValueError(f"it needs {needed}")
    return kind(value) if kind in (float, bool) else value


def _evaluated(node: ast.expr, module: types.ModuleType) -> Any:
    """Literals, names, and calls of what the kernel's own file defines. Nothing else runs."""
    match node:
        case ast.Name(id=name):
            for names in (_WORDS, vars(module), vars(ascdsl)):
                if name in names and not name.startswith("_"):
                    return names[name]
            raise ValueError(f"{name} is not a dtype, nor a name in {module.__file__}")
        case ast.Attribute(attr=name) if not name.startswith("_"):
            return getattr(_evaluated(node.value, module), name)
        case ast.Tuple() | ast.List():
            return tuple(_evaluated(each, module) for each in node.elts)
        case ast.Call():
            function = _evaluated(node.func, module)
            if getattr(function, "__module__", None) != module.__name__:
                raise ValueError(f"only what {module.__file__} defines can be called")
            named = {str(each.arg): _evaluated(each.value, module) for each in node.keywords}
            return function(*(_evaluated(each, module) for each in node.args), **named)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError("give a literal, a dtype, a name, or a call of a name") from None
