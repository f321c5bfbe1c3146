"""From a launch's arguments to a kernel's parameters."""

from __future__ import annotations

import dataclasses
import enum
import sys
import typing
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import attrs
import numpy as np

from ascdsl.frontend import objects
from ascdsl.frontend.kernels import NewParameter
from ascdsl.language.core.compile_time import Constant, unwrapped
from ascdsl.language.core.structs import Struct, StructField
from ascdsl.language.scalars import describe, is_number, plain
from ascdsl.language.tensors import GlobalAddress
from ascdsl.runtime.marks import Marked, use_of
from ascdsl_backends.uses import Use
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import DTYPES, DType, dtype_of
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Const, Type, type_holding

Build: TypeAlias = Callable[[NewParameter], Any]
"""Makes the value that the kernel sees."""

NOT_GIVEN: Any = object()
_SCALAR_TYPES = {bool: Type.BOOL, int: Type.INT, float: Type.FLOAT}
_MAX_DEPTH = 16
_TORCH_ONLY = {
    "torch.bfloat16": ("int16", "bfloat16"),
    "torch.float8_e4m3fn": ("uint8", "fp8_e4m3fn"),
    "torch.float8_e5m2": ("uint8", "fp8_e5m2"),
    "torch.float8_e8m0fnu": ("uint8", "fp8_e8m0"),
}


def as_array(name: str, value: object) -> NDArray | None:
    """A numpy array, or one that shares a torch tensor's memory. None for anything else."""
    if isinstance(value, Marked):
        value = value.array
    if isinstance(value, np.ndarray):
        return value
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return None
    if value.device.type != "cpu":
        raise TypeError(f"argument {name} is on {value.device}; pass a CPU tensor")
    if str(value.dtype) not in _TORCH_ONLY:
        return np.asarray(value.detach().numpy())
    carrier, ours = _TORCH_ONLY[str(value.dtype)]
    return np.asarray(value.detach().view(getattr(torch, carrier)).numpy()).view(DTYPES[ours].numpy)


def is_struct(cls: object) -> bool:
    return isinstance(cls, type) and (
        issubclass(cls, Struct) or dataclasses.is_dataclass(cls) or attrs.has(cls)
    )


def _is_pointer(hint: object) -> bool:
    return (typing.get_origin(hint) or hint) is GlobalAddress


@attrs.define
class Arguments:
    """Sorts arguments into what the Program depends on, and what it is given at launch."""

    kernel: str
    form: list[Hashable] = attrs.Factory(list)
    """The names and types of the run-time parameters."""
    constants: list[Any] = attrs.Factory(list)
    arrays: dict[str, NDArray] = attrs.Factory(dict)
    uses: dict[str, Use] = attrs.Factory(dict)
    numbers: dict[str, int | float] = attrs.Factory(dict)
    written: dict[str, Any] = attrs.Factory(dict)
    """As the launch was given them."""

    def constant(self, name: str, value: Any) -> Build:
        self.form.append(name)
        self.constants.append(value)
        return lambda _: unwrapped(value)

    def given(self, name: str, value: Any, hint: Any = None, depth: int = 0) -> Build:
        """An argument of a launch. Arrays and numbers are run-time values, also in a struct."""
        if hint in (int, float, bool) and not (is_number(value) or value is None):
            raise TypeError(
                f"argument {name} of {self.kernel} must be a number, but is {describe(value)}"
            )
        if (array := as_array(name, value)) is not None:
            self.arrays[name], self.uses[name] = array, use_of(value)
            return self._pointer(name, self._pointee(name, array, hint))
        if _is_pointer(hint) and value is not None:
            raise TypeError(
                f"argument {name} of {self.kernel} must be a numpy array or a CPU torch tensor, "
                f"but is a {type(value).__name__}"
            )
        if is_number(value) and not isinstance(value, enum.Enum):
            number = self.numbers[name] = plain(value)
            if isinstance(number, int) and not INT_MIN <= number <= INT_MAX:
                raise ValueError(f"argument {name} of {self.kernel} does not fit in 64 bits")
            return self._number(name, Const(number).type)
        is_record = is_struct(type(value)) and not isinstance(value, Constant)
        if not (isinstance(value, tuple | list) or (is_record and objects.is_tracked(value))):
            return self.constant(name, value)
        if depth > _MAX_DEPTH:
            raise ValueError(f"argument {name} is nested more than {_MAX_DEPTH} deep")
        held = dict(enumerate(value)) if isinstance(value, tuple) else objects.contents(value)
        labels = dict(enumerate(getattr(value, "_fields", ())))
        members = {
            key: self.given(_member_name(name, labels.get(key, key)), member, depth=depth + 1)
            for key, member in held.items()
        }
        return self._record(type(value), members)

    def declared(self, name: str, value: Any, hint: Any) -> Build:
        """An argument of `compile`: a dtype for a pointer, a type for a number, or a constant."""
        if value is NOT_GIVEN:
            return self._from_hint(name, hint)
        if isinstance(value, DType) and (hint is None or _is_pointer(hint)):
            return self._pointer(name, value)
        if isinstance(value, type):
            return self._from_hint(name, value)
        if as_array(name, value) is not None or _is_pointer(hint):
            return self.given(name, value, hint)
        return self.constant(name, value)

    def _from_hint(self, name: str, hint: Any) -> Build:
        if _is_pointer(hint) and typing.get_args(hint):
            return self._pointer(name, typing.get_args(hint)[0])
        if isinstance(hint, DType):
            return self._number(name, type_holding(hint))
        if isinstance(hint, type) and hint in _SCALAR_TYPES:
            return self._number(name, _SCALAR_TYPES[hint])
        if _is_pointer(hint) or not is_struct(hint):
            needed = f"a dtype, as in {name}=half" if _is_pointer(hint) else "a value or a type"
            raise TypeError(f"argument {name} of {self.kernel} needs {needed}")
        hints = typing.get_type_hints(hint)
        if issubclass(hint, Struct):
            hints = {
                key: field.struct_cls if isinstance(field, StructField) else field.dtype
                for key, field in hint.struct_fields.items()
            }
        members = {key: self._from_hint(f"{name}.{key}", each) for key, each in hints.items()}
        return self._record(hint, members)

    def _pointee(self, name: str, array: NDArray, hint: Any) -> DType:
        dtype = dtype_of(array.dtype)
        if dtype is None:
            raise TypeError(
                f"argument {name} of {self.kernel} has dtype {array.dtype}, which the chip does "
                "not have; convert it with astype"
            )
        wanted: DType = next(iter(typing.get_args(hint)), dtype) if _is_pointer(hint) else dtype
        if wanted.numpy != dtype.numpy:
            raise TypeError(
                f"argument {name} of {self.kernel} must hold {wanted}, but holds {dtype}; "
                f"convert it with astype({wanted.numpy.name!r})"
            )
        return wanted

    def _pointer(self, name: str, dtype: DType) -> Build:
        self.form.append((name, dtype))
        return lambda new: GlobalAddress(new(name, Type.INT, dtype), dtype)

    def _number(self, name: str, type_: Type) -> Build:
        self.form.append((name, type_))
        return lambda new: new(name, type_, None)

    def _record(self, cls: type[Any], members: dict[Any, Build]) -> Build:
        self.form.append(tuple(members))
        self.constants.append(cls)

        def build(new: NewParameter) -> Any:
            values = {key: member(new) for key, member in members.items()}
            if issubclass(cls, tuple | list):
                return getattr(cls, "_make", cls)(values.values())
            record = object.__new__(cls)  # its own checks have run on the host
            objects.write(record, values)
            return record

        return build


def _member_name(owner: str, key: int | str) -> str:
    return f"{owner}_{key}" if isinstance(key, int) else f"{owner}.{key}"
