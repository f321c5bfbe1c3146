"""A kernel of a loaded file: from the arguments of its launch to its C++ parameters."""

from __future__ import annotations

import inspect
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ascdsl.loading.structs import CppStruct, CppType, library_tiling, size_of, store
from ascdsl.runtime.arguments import Arguments, as_array
from ascdsl.runtime.kernels import launch_of
from ascdsl.runtime.marks import use_of
from ascdsl.runtime.streams import Stream
from ascdsl_isa.diagnostics import Fault, KernelError
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import ALIASES, DTYPES, DType, dtype_of
from ascdsl_isa.machine.target import Target

if TYPE_CHECKING:
    from ascdsl_backends.ascendc.loaded import LoadedKernel
    from ascdsl_backends.ascendc.modules import CppModule
    from ascdsl_backends.ascendc.source import KernelDeclaration
    from ascdsl_backends.report import Report

_NULL = bytes(8)
_ANY_POINTEE = (None, "uint8", "int8")


class CppKernel:
    """A `__global__` function. `kernel[blocks](...)` launches it."""

    def __init__(self, name: str, module_for: Callable[[Target], CppModule]) -> None:
        self.name, self._module_for = name, module_for

    def __getitem__(self, grid: int | tuple[int, Stream | None]) -> Callable[..., Report]:
        """The launch on `blocks` blocks, or on `(blocks, stream)`."""
        return launch_of(self, grid)

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        raise TypeError(f"{self.name} is a C++ kernel; launch it as {self.name}[blocks](...)")

    def __repr__(self) -> str:
        return f"<C++ kernel {self.name}>"

    def prepare(
        self, args: tuple[Any, ...], kwargs: Mapping[str, Any], target: Target
    ) -> tuple[LoadedKernel, Arguments, bool]:
        """What a launch runs, its arguments, and whether it was built before."""
        from ascdsl_backends.ascendc.loaded import LoadedKernel

        module = self._module_for(target)
        declared = self._declaration(module, target)
        template = {each.name for each in declared.template}
        chosen = {name: value for name, value in kwargs.items() if name in template}
        rest = {name: value for name, value in kwargs.items() if name not in template}
        has_own_key = any(each.name == "tiling_key" for each in declared.parameters)
        key = None if has_own_key else rest.pop("tiling_key", None)
        if key is not None and not (isinstance(key, numbers.Integral) and 0 <= int(key) < 1 << 64):
            raise ValueError(f"tiling_key must be a whole number that is not negative, not {key!r}")
        values = self._bound(declared, args, rest)
        key = key if key is None else int(key)
        try:
            instance = _template_arguments(module, declared, chosen, values, key)
            kind = module.template_keys.kind(instance)
        except Fault as fault:
            raise KernelError([fault.at(declared.site)]) from None
        structs = [each.cpp_name for each in values.values() if isinstance(each, CppStruct)]
        spelled = tuple(map(str, instance))
        variant = module.variant(self.name, spelled, structs[-1] if structs else None, key or 0)
        build, types, cached = module.build(variant)
        passing = _Passing(self.name)
        passing.arguments.written = values | dict(kwargs)
        passed = tuple(map(passing.argument, values, values.values(), types))
        kernel = LoadedKernel(
            self.name, declared.site, build, kind, key or 0, passed, passing.lists
        )
        return kernel, passing.arguments, cached

    def _declaration(self, module: CppModule, target: Target) -> KernelDeclaration:
        found = module.kernels.get(self.name, [])
        if not found:
            raise TypeError(f"the loaded files do not define {self.name} for {target.name}")
        if found[1:]:
            raise TypeError(f"several kernels are called {self.name}; give each its own name")
        return found[0]

    def _bound(
        self, declared: KernelDeclaration, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        names = [each.name or f"argument_{at}" for at, each in enumerate(declared.parameters, 1)]
        values = dict(zip(names, args, strict=False))
        problems = [
            *(["too many positional arguments"] if len(args) > len(names) else []),
            *(f"there is no parameter {name}" for name in kwargs if name not in names),
            *(f"{name} is given twice" for name in kwargs if name in values),
            *(f"{name} is missing" for name in names[len(args) :] if name not in kwargs),
        ]
        if problems:
            raise TypeError(f"{self.name}({', '.join(names)}): {problems[0]}")
        return {name: (values | dict(kwargs))[name] for name in names}


def _template_arguments(
    module: CppModule,
    declared: KernelDeclaration,
    chosen: Mapping[str, Any],
    values: Mapping[str, Any],
    key: int | None,
) -> list[int | str]:
    """Each is a keyword of the launch, or in the tiling key, or the dtype of an array."""
    keyed = key is not None and module.template_keys and len(chosen) < len(declared.template)
    from_key = module.template_keys.arguments(key) if key is not None and keyed else []
    found: list[int | str] = []
    for at, each in enumerate(declared.template):
        pointers = (
            as_array(name, value)
            for (name, value), parameter in zip(values.items(), declared.parameters, strict=True)
            if re.fullmatch(rf"(const )?{each.name}( const)? ?\*.*", parameter.type)
        )
        array = next((each for each in pointers if each is not None), None)
        if each.name in chosen:
            found.append(_spelled(chosen[each.name], f"{each.name} of {declared.name}"))
        elif at < len(from_key):
            found.append(from_key[at])
        elif array is not None:
            found.append(_spelled(array.dtype, f"{each.name} of {declared.name}"))
        elif each.default:
            later = {other.name for other in declared.template[at:]} & chosen.keys()
            if not later:
                break
            found.append(each.default)
        else:
            example = "asc.half" if each.type in ("typename", "class") else "1"
            also = ", or give tiling_key" if module.template_keys else ""
            raise TypeError(
                f"{declared.name} is a template; give the launch {each.name} as a keyword, as in "
                f"{each.name}={example}{also}"
            )
    return found


def cpp_spelling(value: Any) -> str | None:
    """A number, a dtype or a piece of C++, as C++. None for anything else."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    if isinstance(value, str | numbers.Real):
        return str(value)
    if type(value).__module__ == "torch":
        name = str(value).removeprefix("torch.")
        value = (DTYPES | ALIASES).get(name)
    if isinstance(value, np.dtype) or (inspect.isclass(value) and issubclass(value, np.generic)):
        value = dtype_of(np.dtype(value))
    return value.ascendc if isinstance(value, DType) else None


def _spelled(value: Any, what: str) -> int | str:
    if isinstance(value, numbers.Integral):
        return int(value)
    if (text := cpp_spelling(value)) is None:
        raise TypeError(f"the template argument {what} must be a dtype or a number, not {value!r}")
    return text


class _Passing:
    def __init__(self, kernel: str) -> None:
        self.arguments = Arguments(kernel)
        self.lists: dict[str, tuple[str, ...]] = {}

    def argument(self, name: str, value: Any, type_: CppType) -> str | bytes:
        what = f"argument {name} of {self.arguments.kernel}"
        if not (isinstance(type_, dict) and "pointer" in type_):
            data = np.zeros(size_of(type_), np.uint8)
            store(type_, data, value, what)
            return data.tobytes()
        if value is None:
            return _NULL
        if isinstance(value, CppStruct | bytes):
            self.arguments.arrays[name] = np.frombuffer(bytearray(bytes(value)), np.uint8)
        elif (tiling := library_tiling(value)) is not None:
            self.arguments.arrays[name] = tiling
        elif isinstance(value, list | tuple) and value:
            self._list(name, value)
        else:
            self._array(name, value, type_["pointer"])
        return name

    def _array(self, name: str, value: Any, pointee: str | None = None) -> NDArray:
        what = f"argument {name} of {self.arguments.kernel}"
        if (array := as_array(name, value)) is None:
            raise TypeError(
                f"{what} is a pointer, but is given a {type(value).__name__}; pass a numpy array, "
                "a CPU torch tensor, a list of them, a struct of the loaded files or None"
            )
        if array.dtype.hasobject or not array.dtype.isnative:
            raise TypeError(
                f"{what} has dtype {array.dtype}, which the chip does not have; use astype"
            )
        if pointee not in _ANY_POINTEE and array.dtype != (wanted := DTYPES[str(pointee)].numpy):
            raise TypeError(
                f"{what} must hold {pointee}, but holds {array.dtype}; convert it with "
                f"astype({wanted.name!r})"
            )
        self.arguments.arrays[name], self.arguments.uses[name] = array, use_of(value)
        return array

    def _list(self, name: str, items: Sequence[Any]) -> None:
        """The layout that ListTensorDesc reads. The launch fills in the pointers."""
        names = self.lists[name] = tuple(f"{name}[{at}]" for at in range(len(items)))
        shapes = [self._array(*each).shape for each in zip(names, items, strict=True)]
        rank = max(1, *map(len, shapes))
        words = [
            word
            for at, shape in enumerate(shapes)
            for word in ((at or len(shapes)) << 32 | rank, *[1] * (rank - len(shape)), *shape)
        ]
        listed = [8 * (1 + len(words)), *words, *[0] * len(shapes)]
        self.arguments.arrays[name] = np.array(listed, np.uint64)
