"""Structs that the host fills and a kernel reads, such as a tiling."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Never, Self

import attrs

from ascdsl.language.builder import compiling
from ascdsl.language.scalars import convert, is_number, plain
from ascdsl_isa.machine.dtypes import DType


@attrs.frozen
class Field:
    """A scalar member of a Struct. `name` is its spelling in C++."""

    dtype: DType
    default: Any = None
    name: str | None = None

    def checked(self, value: Any, what: str) -> Any:
        if compiling():
            return value
        if not is_number(value):
            raise TypeError(f"{what} must be a number, but is {value!r}")
        held = convert(plain(value), self.dtype)
        if not self.dtype.floating and held != value:
            raise ValueError(f"{what} is {value}, which {self.dtype} cannot hold")
        return held

    def __get__(self, instance: object, owner: type) -> Any:
        return self


@attrs.frozen
class StructField:
    """A member of a Struct that is itself a Struct."""

    struct_cls: type[Struct]
    default: Any = attrs.field()
    name: str | None = None

    @default.default
    def _empty(self) -> Struct:
        return self.struct_cls()

    def checked(self, value: Any, what: str) -> Any:
        if not isinstance(value, self.struct_cls):
            raise TypeError(f"{what} must be a {self.struct_cls.__name__}, but is {value!r}")
        return copy.deepcopy(value)

    def __get__(self, instance: object, owner: type) -> Any:
        return self


class Struct:
    """A struct whose members are declared as `m = asc.Field(asc.int32, default=0)`.

    As a kernel's argument its members are run-time values, or constants under `ConstExpr`.
    """

    struct_fields: ClassVar[dict[str, Field | StructField]] = {}

    def __init_subclass__(cls, pack: int = 8) -> None:
        own = {name: v for name, v in vars(cls).items() if isinstance(v, Field | StructField)}
        cls.struct_fields = cls.struct_fields | own

    def __init__(self, *unnamed: Never, **fields: Any) -> None:
        if unnamed:
            first = next(iter(self.struct_fields), "name")
            raise TypeError(f"{type(self).__name__} takes its fields by name, as in {first}=1")
        for name, field in self.struct_fields.items():
            if name not in fields and field.default is None:
                raise TypeError(f"{type(self).__name__} needs a value for {name}")
            setattr(self, name, fields.pop(name, field.default))
        for name, value in fields.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        owner = type(self).__name__
        if name not in self.struct_fields:
            raise AttributeError(f"{owner} has no field {name!r}", name=name, obj=self)
        super().__setattr__(name, self.struct_fields[name].checked(value, f"{owner}.{name}"))

    def create_local(self) -> Self:
        """A copy that the kernel may change."""
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({members})"
