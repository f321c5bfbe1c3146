"""The text about one public name."""

from __future__ import annotations

import enum
import functools
import inspect
import re
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from ascdsl.language.core.structs import Struct
from ascdsl.reference import facts
from ascdsl_isa.instructions.definition.operands import Operand
from ascdsl_isa.instructions.definition.params import Params
from ascdsl_isa.machine.dtypes import DType

_WIDTH = 84
_FOR_LIBRARIES = frozenset(
    [
        "as_operand",
        "assign",
        "checked",
        "connect",
        "init_if_static",
        "place",
        "placed",
        "refuse_unmodelled",
        "with_view",
    ]
)
"""Methods through which our own packages talk to one another."""
_MARKUP = re.compile(r"(?<! )\*|\*(?=\*)|<(?=\w)|\[(?=[^]]*\][(\[])")


def is_constant(value: object) -> bool:
    return not (inspect.isclass(value) or hasattr(_unwrapped(value), "__name__"))


def constants(prefix: str, values: Mapping[str, object]) -> str:
    def described(value: object) -> str:
        if isinstance(value, DType):
            return f"An element type of {value.bits} bits, which is `{value.ascendc}` in AscendC"
        shown = _value(value)
        return f"A `{type(value).__name__}`" if shown == "..." else f"`{shown}`"

    rows = ((f"`{prefix}.{name}`", described(value)) for name, value in values.items())
    return _table(("Name", "Value"), rows)


@attrs.frozen
class Entry:
    prefix: str
    name: str
    value: Any

    @property
    def heading(self) -> str:
        if not inspect.isclass(self.value):
            return "Functions"
        if issubclass(self.value, enum.Enum):
            return "Enumerations"
        return "Structs" if self._is_struct else "Classes"

    @property
    def _is_struct(self) -> bool:
        only_fields = attrs.has(self.value) and not _members(self.value)
        return issubclass(self.value, Params | Struct) or only_fields

    def text(self) -> str:
        parts = {
            "Functions": self._function,
            "Classes": self._class,
            "Structs": self._struct,
            "Enumerations": self._enumeration,
        }[self.heading]()
        return "\n\n".join(filter(None, [f"### `{self.prefix}.{self.name}`", *parts]))

    def _function(self) -> Iterator[str]:
        function = _unwrapped(self.value)
        yield _code(_calls(self.name, function))
        yield _prose(function, self.name)
        definitions = facts.definitions(self.prefix, self.name, function)
        if names := facts.ascendc_names(self.value, definitions):
            yield f"AscendC: {', '.join(f'`{each}`' for each in names)}."
        if rows := facts.element_types(self.prefix, function, definitions):
            yield _table(("Target", "Element types"), rows)
        taken = {name for form in _signatures(function) for name in form.parameters}
        if rows := facts.ranges(taken, definitions):
            yield _table(("Argument", "Range and unit"), rows)

    def _class(self) -> Iterator[str]:
        if _is_ours(self.value.__init__) and self.value.__init__.__module__.startswith("ascdsl."):
            yield _code(_calls(self.name, self.value.__init__))
        yield _prose(self.value)
        lines = []
        for name, member in _members(self.value).items():
            function = _unwrapped(member)
            call = name if not callable(function) else _calls(name, function, short=True)[0]
            said = " ".join(_prose(function).split())
            lines.append(f"- `{call}`" + f": {said}" * bool(said))
        yield "\n".join(lines)

    def _struct(self) -> Iterator[str]:
        yield re.sub(r"(\n+- \w+: .*)+\Z", "", _prose(self.value))  # the table has the ranges
        rows = list(self._fields())
        ranged = any(row[2] for row in rows)
        yield _table(("Field", "Default", "Range and unit")[: 2 + ranged], rows) if rows else ""

    def _fields(self) -> Iterator[tuple[str, str, str]]:
        if issubclass(self.value, Struct):
            blank = self.value()
            for name in self.value.struct_fields:
                yield f"`{name}`", f"`{_value(getattr(blank, name))}`", ""
            return
        fields = {each.alias: each for each in attrs.fields(self.value)}
        for name, parameter in inspect.signature(self.value).parameters.items():
            operand = fields[name].metadata.get(Operand) if name in fields else None
            default = parameter.default
            shown = "required" if default is parameter.empty else f"`{_value(default)}`"
            yield f"`{name}`", shown, operand.described() if operand else ""

    def _enumeration(self) -> Iterator[str]:
        yield _prose(self.value)
        yield ", ".join(f"`{name}`" for name in self.value.__members__)


def _unwrapped(value: Any) -> Any:
    """The Python function behind a @jit function or a class method."""
    for attribute in ("python", "__func__"):
        if inspect.getattr_static(value, attribute, None) is not None:
            return getattr(value, attribute)
    return value


def _is_ours(value: object) -> bool:
    return (getattr(value, "__module__", None) or "").startswith("ascdsl")


def _members(cls: type) -> dict[str, Any]:
    """Its public methods and properties, the inherited ones too."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        if _is_ours(base)
        for name, member in vars(base).items()
        if not (name.startswith("_") or name in _FOR_LIBRARIES or inspect.isclass(member))
        if isinstance(member, property | functools.cached_property) or callable(_unwrapped(member))
    }


def _signatures(function: Any) -> list[inspect.Signature]:
    if not inspect.isroutine(function):
        function = type(function).__call__
    declared = typing.get_overloads(inspect.unwrap(function)) or [function]
    return [inspect.signature(each) for each in declared]


def _calls(name: str, function: Any, *, short: bool = False) -> list[str]:
    calls = []
    for signature in _signatures(function):
        words = list(_parameters(signature, short))
        result = _annotation(signature.return_annotation)
        tail = f" -> {result}" if result not in ("", "None", "Any") else ""
        line = f"{name}({', '.join(words)}){tail}"
        if len(line) > _WIDTH and not short:
            line = f"{name}(\n{_filled(words)}\n){tail}"
        calls.append(line)
    return calls


def _filled(words: Sequence[str]) -> str:
    lines = ["   "]
    for word in words:
        if len(lines[-1]) + len(word) + 2 > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {word},"
    return "\n".join(lines)


def _parameters(signature: inspect.Signature, short: bool) -> Iterator[str]:
    starred = False
    for each in signature.parameters.values():
        if each.name in ("self", "cls"):
            continue
        stars = "*" * (each.kind is each.VAR_POSITIONAL) + "**" * (each.kind is each.VAR_KEYWORD)
        if each.kind is each.KEYWORD_ONLY and not starred:
            yield "*"
        starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        hint = "" if short else _annotation(each.annotation)
        hint = f": {hint}" if hint not in ("", "Any") else ""
        equals = " = " if hint else "="
        default = "" if each.default is each.empty else equals + _value(each.default)
        yield f"{stars}{each.name}{hint}{default}"


def _annotation(hint: object) -> str:
    if hint is inspect.Parameter.empty:
        return ""
    text = hint if isinstance(hint, str) else inspect.formatannotation(hint)
    return re.sub(r"\b[a-z_][\w.]*\.(?=[A-Z])", "", text)


def _value(value: object) -> str:
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, DType):
        return str(value)
    plain = value is None or isinstance(value, int | float | str | tuple | list)
    return repr(value) if plain and len(repr(value)) < 40 else "..."


def _prose(documented: object, name: str = "") -> str:
    """The docstring, without the list of forms that `help` shows."""
    text = inspect.cleandoc(documented.__doc__ or "")
    text = re.sub(rf"(\n+ *{re.escape(name)}\(.*\))+\Z", "", text) if name else text
    pieces = re.split(r"(`[^`]*`|^ {4}.*$)", text, flags=re.MULTILINE)
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", each) for each in pieces[::2]]
    return "".join(pieces)


def _code(lines: Iterable[str]) -> str:
    return "\n".join(["```text", *lines, "```"])


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(row[: len(head)])} |" for row in rows)
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines])
