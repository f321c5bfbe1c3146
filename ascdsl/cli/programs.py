"""Runs an `.isa` program on data files."""

from __future__ import annotations

import contextlib
import copy
import io
import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import attrs
import numpy as np

from ascdsl.cli.arrays import Shape, likely_shape, load_array
from ascdsl.cli.failures import WrongCall, accessing
from ascdsl.cli.parameters import check_names
from ascdsl.runtime.kernels import KernelLaunch
from ascdsl_backends.settings import Settings
from ascdsl_isa.instructions.definition.steps import NDArray
from ascdsl_isa.machine.dtypes import ALIASES, DType
from ascdsl_isa.machine.granules import ceil_div
from ascdsl_isa.machine.target import Target, load_target
from ascdsl_isa.program.ir import Program
from ascdsl_isa.program.scalar import INT_MAX, INT_MIN, Reg, Type
from ascdsl_isa.program.verify import verify

LARGEST_UNSTATED_OUTPUT = 1 << 31
"""Bytes. The host commits only the pages that the kernel touches."""

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def load_program(
    path: Path, target: Target | None, allow: Collection[str] = ()
) -> tuple[Program, Target]:
    from ascdsl_isa.text import read_program

    with accessing(path, "read"):
        program = read_program(path)
    if target is not None and target.base != program.target:
        raise WrongCall(
            f"{path} is compiled for {program.target}, not for {target.name}; "
            "compile it again with that --target"
        )
    target = target or load_target(program.target)
    verify(program, target, allow)
    return program, target


@attrs.frozen
class DataFlags:
    """The options that give a program its arguments, each by parameter name."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    shapes: Mapping[str, str]
    definitions: Mapping[str, str]


def plan(
    program: Program, target: Target, blocks: int, flags: DataFlags, settings: Settings
) -> KernelLaunch:
    pointers = {p.register.name: p.pointee for p in program.parameters if p.pointee}
    _check_flags(program, pointers, flags)
    numbers = {
        p.register.name: _number(p.register, flags.definitions)
        for p in program.parameters
        if not p.pointee
    }
    inputs = {name: load_array(Path(f), name, pointers[name]) for name, f in flags.inputs.items()}
    stated = {name: _zeros(_shape(name, t), pointers[name]) for name, t in flags.shapes.items()}
    launch = KernelLaunch(program, target, blocks, {**numbers, **inputs, **stated}, settings)
    unsized = {name: dtype for name, dtype in pointers.items() if name not in launch.arguments}
    derived = {
        name: _zeros(likely_shape(count, Path(flags.outputs[name]), inputs.values()), unsized[name])
        for name, count in _elements_reached(launch, unsized).items()
    }
    arguments = {**launch.arguments, **derived}
    in_order = {p.register.name: arguments[p.register.name] for p in program.parameters}
    return attrs.evolve(launch, arguments=in_order)


def _check_flags(program: Program, pointers: Mapping[str, DType], flags: DataFlags) -> None:
    what = f"{program.name} has no pointer"
    for flag, given in (
        ("--in", flags.inputs),
        ("--out", flags.outputs),
        ("--shape", flags.shapes),
    ):
        check_names(flag, given, pointers, what)
    names = [parameter.register.name for parameter in program.parameters]
    check_names("-D", flags.definitions, names, f"{program.name} has no run-time parameter")
    for name, dtype in pointers.items():
        stated = flags.definitions.get(name, dtype.name)
        if stated != dtype.name and ALIASES.get(stated) is not dtype:
            raise WrongCall(f"-D {name}={stated}: the program is compiled for {name}={dtype}")
        if name in flags.inputs and name in flags.shapes:
            raise WrongCall(f"--shape {name}: it already has the shape of its --in file")
        if not (name in flags.inputs or name in flags.outputs or name in flags.shapes):
            raise WrongCall(f"{program.name} needs --in {name}=FILE or --out {name}=FILE")


def _number(register: Reg, definitions: Mapping[str, str]) -> int | float:
    name, kind = register.name, register.type.value
    if name not in definitions:
        raise WrongCall(f"the {kind} {name} needs a value: -D {name}=VALUE")
    text = definitions[name].strip().lower()
    with contextlib.suppress(ValueError, KeyError):
        if register.type is not Type.INT:
            return float(text) if register.type is Type.FLOAT else _TRUTHS[text]
        if INT_MIN <= (number := int(text, 16 if "0x" in text else 10)) <= INT_MAX:
            return number
    needed = {"int": "an integer of 64 bits", "float": "a number", "bool": "true or false"}[kind]
    raise WrongCall(f"-D {name}={definitions[name][:80]}: it needs {needed}")


def _shape(name: str, text: str) -> Shape:
    if not re.fullmatch(r"[1-9][0-9]{0,17}([x,][1-9][0-9]{0,17}){0,31}", text):
        raise WrongCall(f"--shape {name}={text}: give a count, or a shape such as 128x256")
    return tuple(map(int, re.split("[x,]", text)))


def _zeros(shape: Shape, dtype: DType) -> NDArray:
    try:
        return np.zeros(shape, dtype.numpy)
    except (MemoryError, ValueError):
        raise WrongCall(
            f"there is no memory for {math.prod(shape)} {dtype} elements; "
            "give each output its size with --shape"
        ) from None


def _elements_reached(launch: KernelLaunch, unsized: Mapping[str, DType]) -> dict[str, int]:
    """Rehearses the launch, silently and on copies, with outputs too large to overrun."""
    if not unsized:
        return {}
    from ascdsl_backends.interpreter.driver import bytes_reached

    arguments = {name: copy.copy(given) for name, given in launch.arguments.items()}
    for name, dtype in unsized.items():
        arguments[name] = _zeros((LARGEST_UNSTATED_OUTPUT // dtype.sizeof(),), dtype)
    settings = attrs.evolve(launch.settings, numerics=True, timing=False, check=False)
    with contextlib.redirect_stdout(io.StringIO()):
        assert isinstance(launch.program, Program)
        reached = bytes_reached(launch.program, launch.target, launch.blocks, arguments, settings)
    for name in unsized:
        if not reached[name]:
            raise WrongCall(
                f"{launch.program.name} never touches {name}, so its size is unknown; "
                f"state it with --shape {name}=COUNT"
            )
    return {name: ceil_div(reached[name], dtype.sizeof()) for name, dtype in unsized.items()}
