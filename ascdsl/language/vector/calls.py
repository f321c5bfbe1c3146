"""From a call's arguments to the instruction of its form."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, get_overloads

from ascdsl.language.builder import emit
from ascdsl.language.scalars import Int, Scalar, describe, is_number
from ascdsl.language.tensors import BaseTensor, LocalTensor
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.instructions.definition.params import Params, operands_in
from ascdsl_isa.instructions.vector.forms import Forms

__all__ = ["MASK_PLACEHOLDER"]

_Result = TypeVar("_Result")

Mask: TypeAlias = Int | Sequence[Int]
"""How many lanes of each repeat work, or their bits as `[low, high]`."""

MASK_PLACEHOLDER = 0

OPERAND_NAMES = {
    "repeat": "repeat_times",
    "repeat_time": "repeat_times",
    "dst_block_stride": "dst_blk_stride",
    "dst_repeat_stride": "dst_rep_stride",
    "first_value": "scalar",
}
"""Calls spell one thing in several ways. Instructions have one name for it."""


def overloaded(body: Callable[..., _Result]) -> Callable[..., _Result]:
    """Follows a function's overloads. `body` gets the arguments of the one that fits, by name."""

    @functools.wraps(body)
    def call(*args: Any, **kwargs: Any) -> _Result:
        return body(**bind(body.__name__, body, args, kwargs))

    _document(call, body)
    return call


def _document(call: Any, declared: Callable[..., Any]) -> None:
    """Lists the forms for `help`. The signature is the first, and the others' keywords."""
    first, *others = forms = _signatures(declared)
    shown = {each.name: each for each in first.parameters.values()}
    for each in (parameter for form in others for parameter in form.parameters.values()):
        shown.setdefault(each.name, each.replace(kind=each.KEYWORD_ONLY))
    optional = False
    for name, each in shown.items():
        optional |= any(name not in form.parameters for form in forms)
        if optional and each.default is each.empty:
            shown[name] = each.replace(default=...)
    call.__signature__ = first.replace(parameters=list(shown.values()))
    if others:
        call.__doc__ = "\n    ".join(
            [f"{inspect.getdoc(call)}\n", *_calls(call.__name__, declared)]
        )


def _calls(name: str, function: Callable[..., Any]) -> list[str]:
    return [f"{name}({', '.join(signature.parameters)})" for signature in _signatures(function)]


def bind(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments by name, according to the first overload of `function` that they fit."""
    misfit = None
    for signature in _signatures(function):
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            continue
        bound.apply_defaults()
        wrong = [
            (key, value)
            for key, value in bound.arguments.items()
            if not _fits(value, signature.parameters[key].annotation)
        ]
        if not wrong:
            return dict(bound.arguments)
        misfit = misfit or f"{wrong[0][0]} cannot be {describe(wrong[0][1])}"
    problem = misfit or "these arguments fit none of its forms"
    raise Fault(Kind.TYPE, f"{name}: {problem}; call {' or '.join(_calls(name, function))}")


@functools.cache
def _signatures(function: Callable[..., Any]) -> list[inspect.Signature]:
    found = [
        inspect.signature(each, eval_str=True) for each in get_overloads(function) or [function]
    ]
    return [
        each.replace(parameters=[p for p in each.parameters.values() if p.name != "self"])
        for each in found
    ]


def _fits(value: object, annotation: Any) -> bool:
    """Tells overloads apart. Numbers and enums get their exact check when they are emitted."""
    if annotation is LocalTensor:
        return isinstance(value, BaseTensor)
    if isinstance(annotation, type) and not issubclass(annotation, int):
        return isinstance(value, annotation)
    return value is None or is_number(value) or isinstance(value, Sequence)


def flattened(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as operands: a params struct gives its fields."""
    flat = {}
    for key, value in arguments.items():
        flat.update(operands_in(value) if isinstance(value, Params) else {key: value})
    return {OPERAND_NAMES.get(key, key): value for key, value in flat.items()}


def issue(forms: Forms, arguments: Mapping[str, Any]) -> None:
    """Emits the form that the arguments ask for."""
    operands = flattened(arguments)
    _check_scalar(forms.name, operands)
    sets_mask = operands.pop("is_set_mask", True)
    if isinstance(sets_mask, Scalar):
        raise Fault(Kind.TYPE, f"{forms.name}: is_set_mask must be known at compile time")
    if not sets_mask:
        if operands.pop("count", None) is not None:
            operands["repeat_times"] = 1
        operands.pop("mask", None)
        form, kind = forms.preset, "is_set_mask=False"
    elif "count" in operands:
        form, kind = forms.counted, "a count"
    elif isinstance(operands["mask"], Sequence):
        operands["mask"] = _two_words(forms.name, operands["mask"])
        form, kind = forms.bits, "a mask"
    else:
        form, kind = forms.masked, "a mask"
    if form is None:
        raise Fault(Kind.TYPE, f"{forms.name} has no form with {kind}")
    emit(form, **operands)


def _two_words(name: str, mask: Sequence[Int]) -> tuple[Int, ...]:
    if len(mask) not in (1, 2):
        raise Fault(Kind.TYPE, f"{name}: a bit mask is [low, high], but has {len(mask)} items")
    return (*mask, 0)[:2]


def _check_scalar(name: str, operands: Mapping[str, Any]) -> None:
    scalar = operands.get("scalar")
    tensor = next(operands[key] for key in ("src", "src0", "dst") if key in operands)
    if isinstance(scalar, float) and not scalar.is_integer() and not tensor.dtype.floating:
        raise Fault(
            Kind.TYPE,
            f"{name}: the scalar is {scalar}, but the elements are {tensor.dtype}; give an "
            "integer, or cast the tensor",
        )


class VectorCall:
    """A vector function of the DSL. A subclass states the signatures that several share."""

    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self.__name__ = forms.name
        self.__doc__ = forms.doc
        _document(self, type(self).__call__)

    def __repr__(self) -> str:
        return f"asc.{self.__name__}"

    def run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        issue(self.forms, bind(self.__name__, type(self).__call__, args, kwargs))
