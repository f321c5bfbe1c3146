"""The schema of a kernel's operator, which the simulator and the card share."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import math
import re
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import attrs

from ascdsl.language.scalars import PYTHON_TYPES
from ascdsl.language.tensors import GlobalAddress
from ascdsl.runtime.arguments import NOT_GIVEN, Arguments, is_struct
from ascdsl.runtime.kernels import Kernel
from ascdsl.runtime.settings import options
from ascdsl_isa.diagnostics import KernelError, suggestion
from ascdsl_isa.machine import dtypes
from ascdsl_isa.machine.dtypes import DType
from ascdsl_isa.machine.target import TARGET_NAMES
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import Type
from ascdsl_isa.program.traversal import written_parameters

_NAME = re.compile(r"[A-Za-z_]\w*::[A-Za-z_]\w*", re.ASCII)
_TRIAL_DTYPES = (dtypes.float32, dtypes.half, dtypes.bfloat16, dtypes.int32, dtypes.int8)
_TRIAL_NUMBERS = (256, 32, 1)
"""What a kernel is compiled with, where nothing is given, only to see what it writes."""


@attrs.frozen
class Argument:
    name: str
    """The kernel's name for it."""
    kind: type
    """GlobalAddress, int, float, bool, or the class of a struct."""
    constant: bool = False
    default: Any = NOT_GIVEN
    dtype: DType | None = None
    """The one that its annotation asks for."""
    mutated: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.kind is GlobalAddress

    @property
    def is_required(self) -> bool:
        """A schema cannot spell an infinity or a NaN as a default."""
        return self.default is NOT_GIVEN or (self.kind is float and not math.isfinite(self.default))

    @property
    def keyword(self) -> str:
        """Its name in the schema, which torch reads as ASCII."""
        return "".join(each if each.isascii() else f"u{ord(each):x}" for each in self.name)

    @property
    def fields(self) -> dict[str, Type]:
        """A struct's numbers, by their names in the Program."""
        return {} if self.is_tensor or not is_struct(self.kind) else _fields(self.name, self.kind)

    @property
    def type(self) -> str:
        if self.is_tensor:
            return "Tensor"
        if self.fields:
            return "float[]" if Type.FLOAT in self.fields.values() else "int[]"
        return "SymInt" if self.kind is int and not self.constant else self.kind.__name__

    def for_kernel(self, value: Any) -> Any:
        """A struct arrives as the list of its numbers."""
        if not self.fields:
            return value
        if len(value) != len(self.fields):
            raise ValueError(
                f"argument {self.name} has {len(value)} values, but a {self.kind.__name__} has "
                f"{len(self.fields)}; pass asc.struct_values({self.name})"
            )
        numbers = iter(value)
        build = Arguments("").declared(self.name, NOT_GIVEN, self.kind)
        return build(lambda _, type_, __: PYTHON_TYPES[type_](next(numbers)))


@attrs.frozen
class Schema:
    """The kernel's parameters in their order, and then the number of blocks."""

    kernel: Any
    """A Kernel, which a type checker would take for a method here."""
    name: str
    arguments: tuple[Argument, ...]
    fixed: Mapping[str, Any]
    """Constants that torch cannot pass, such as a dtype or a function."""

    @classmethod
    def of(
        cls,
        kernel: Kernel[Any, Any],
        name: str,
        defines: Mapping[str, Any],
        mutates: Collection[str] | None = None,
    ) -> Schema:
        if not _NAME.fullmatch(name):
            raise ValueError(f'an operator\'s name has the form "namespace::name", not {name!r}')
        check_names(defines, kernel.signature.parameters, f"{kernel.name} has no parameter")
        described = {key: _argument(kernel, key, defines) for key in kernel.signature.parameters}
        arguments = [each for each in described.values() if each is not None]
        fixed = {key: value for key, value in defines.items() if described[key] is None}
        draft = cls(kernel, name, tuple(arguments), fixed)
        if mutates is None:
            mutates = written_parameters(draft._trial_program(defines))
        draft.check_tensors(mutates)
        marked = (attrs.evolve(each, mutated=each.name in mutates) for each in arguments)
        return attrs.evolve(draft, arguments=tuple(marked))

    @property
    def blocks(self) -> str:
        """The name of the last argument, which must differ from the kernel's own."""
        taken = {each.keyword for each in self.arguments}
        return next(name for n in itertools.count() if (name := "blocks" + "_" * n) not in taken)

    @property
    def text(self) -> str:
        """The schema without the operator's name."""
        parts = []
        # In a schema, no argument with a default comes before one without.
        required = [index for index, each in enumerate(self.arguments) if each.is_required]
        for index, each in enumerate(self.arguments):
            alias = f"(a{index}!)" if each.mutated else ""
            optional = "?" if each.default is None else ""
            default = f"={each.default!r}" if index > max(required, default=-1) else ""
            parts.append(f"{each.type}{alias}{optional} {each.keyword}{default}")
        return f"({', '.join([*parts, '*', f'SymInt {self.blocks}'])}) -> ()"

    def check_tensors(self, names: Collection[str]) -> None:
        if isinstance(names, str):
            raise TypeError(f"give a list of names, as in [{names!r}]")
        tensors = [each.name for each in self.arguments if each.is_tensor]
        check_names(names, tensors, f"{self.kernel.name} has no tensor")

    def compile(self, given: Mapping[str, Any]) -> Program:
        """`given` has a dtype or None for a tensor, and a value for a constant."""
        arguments = dict(self.fixed)
        for each in self.arguments:
            value = given.get(each.name, each.dtype or NOT_GIVEN)
            if value is not NOT_GIVEN:
                arguments[each.name] = value
            elif not (each.is_tensor or each.constant):
                arguments[each.name] = each.kind
        program: Program = self.kernel.compile(**arguments)
        return program

    def _trial_program(self, defines: Mapping[str, Any]) -> Program:
        first, *others = self._trials(defines)
        try:
            return self.compile(first)
        except KernelError as error:
            # The kernel may be for the other chip, which only its launches will name.
            for target, trial in itertools.product((None, *TARGET_NAMES), (*others, first)):
                with contextlib.suppress(KernelError), options(target=target):
                    return self.compile(trial)
            if others:
                error.add_note(
                    f"{self.kernel.name} was compiled to see which tensors it writes. Say which "
                    "dtypes and constants it needs with defines={...}, or with -D on the command "
                    "line."
                )
            raise error.with_traceback(None) from None

    def _trials(self, defines: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        unknown = [each for each in self.arguments if each.name not in defines]
        tensors = [each.name for each in unknown if each.is_tensor and not each.dtype]
        constants = [each for each in unknown if each.constant and each.default is NOT_GIVEN]
        for number in _TRIAL_NUMBERS[: None if constants else 1]:
            for dtype in _TRIAL_DTYPES[: None if tensors else 1]:
                guessed = {each.name: each.kind(number) for each in constants}
                yield {**defines, **dict.fromkeys(tensors, dtype), **guessed}


def struct_values(struct: object) -> list[int | float]:
    """The numbers of a tiling struct, as the list that an operator takes in its place."""
    if not is_struct(type(struct)):
        raise TypeError(f"struct_values takes a tiling struct, not a {type(struct).__name__}")
    given = Arguments("struct_values")
    given.given("struct", struct)
    fields = _fields("struct", type(struct))
    kind = float if Type.FLOAT in fields.values() else int
    for name in fields:
        if isinstance(value := given.numbers[name], int) and kind(value) != value:
            raise ValueError(
                f"{name} is {value}, which a float cannot hold exactly; a struct with a float "
                "field is passed as floats, so make this field a parameter of its own"
            )
    return [kind(given.numbers[name]) for name in fields]


def check_names(names: Collection[str], known: Collection[str], problem: str) -> None:
    for name in names:
        if name not in known:
            raise TypeError(f"{problem} {name}{suggestion(name, known)}")


def _fields(name: str, cls: type) -> dict[str, Type]:
    found: dict[str, Type] = {}

    def note(field: str, type_: Type, pointee: DType | None) -> Any:
        if pointee:
            raise TypeError(f"{field} is a pointer in a struct; make it a parameter of its own")
        found[field] = type_
        return 0

    Arguments(name).declared(name, NOT_GIVEN, cls)(note)
    return found


def _argument(kernel: Kernel[Any, Any], name: str, defines: Mapping[str, Any]) -> Argument | None:
    """None for a constant that torch cannot pass."""
    hint, default = kernel.annotations.get(name), kernel.signature.parameters[name].default
    default = NOT_GIVEN if default is inspect.Parameter.empty else default
    example, constant = defines.get(name, default), name in kernel.constants
    inner = next(iter(typing.get_args(hint)), None)
    if (typing.get_origin(hint) or hint) is GlobalAddress:
        return Argument(name, GlobalAddress, default=default, dtype=inner)
    if hint is None and isinstance(example, DType):
        return Argument(name, GlobalAddress, default=default)
    kind = inner if constant else hint
    if isinstance(kind, DType):
        kind = float if kind.floating else int
    elif kind is None and constant and example is NOT_GIVEN:
        kind = int
    elif kind is None:
        kind = example if isinstance(example, type) and not constant else type(example)
    if kind in (int, float, bool):
        return Argument(name, kind, constant, default if default is NOT_GIVEN else kind(default))
    if is_struct(kind) and not constant and (example is NOT_GIVEN or example is kind):
        return Argument(name, kind)
    if example is NOT_GIVEN:
        raise TypeError(
            f"an operator needs to know what argument {name} of {kernel.name} is; annotate it as "
            "asc.GlobalAddress, int, float, bool or a struct, or give it a value with defines={...}"
            " or -D"
        )
    return None
