"""Serves the calls of a C++ program's host code. They are few, so Python runs each one."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from ascdsl.bridge.signatures import signatures
from ascdsl.language.scalars import expression
from ascdsl.runtime.settings import options
from ascdsl_backends.interpreter.bytecode.operations import as_number, as_word
from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.target import Target
from ascdsl_isa.program.scalar import Type


class Host:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._states: list[Any] = [None]
        """Each state that an object has had. C++ holds an index, so it may copy the object."""

    def call(self, function: int, constants: Sequence[int], values: Sequence[int]) -> list[int]:
        """Returns the words of its results. Raises a Fault if the function refuses."""
        signature = signatures()[function]
        reader = _Arguments(self._target, self._states, iter(constants), iter(values))
        try:
            with options(target=self._target):
                owner = [reader.instance(signature.owner)] if signature.owner else []
                arguments = signature.arguments(reader)
                value = signature.function(*owner, **arguments)
        except (TypeError, ValueError) as error:
            raise Fault(Kind.RANGE, f"{signature.name}: {error}") from None
        if value is None and any(e.output and not e.taken for e in signature.parameters):
            raise Fault(Kind.UNINITIALIZED, f"{signature.name} needs a tiling; get one first")
        words = []
        for each in reader.objects:
            words += [len(self._states), 0]
            self._states.append(each)
        results = signature.results(arguments, value)
        return [*words, *(as_word(each, expression(each).type) for each in results)]


class _Arguments:
    def __init__(
        self, target: Target, states: list[Any], constants: Iterator[int], values: Iterator[int]
    ) -> None:
        self.objects: list[Any] = []
        self._target, self._states = target, states
        self._constants, self._values = constants, values

    def constant(self) -> int:
        return next(self._constants)

    def value(self, kind: Type) -> Any:
        return as_number(next(self._values), kind)

    def name(self) -> str:
        return "a tensor"

    def instance(self, new: type | None = None) -> Any:
        state = copy.deepcopy(self._states[self.constant()], {id(self._target): self._target})
        if state is None and new is None:
            raise Fault(Kind.UNINITIALIZED, "this object is used before it is constructed")
        self.objects.append(object.__new__(new) if state is None and new else state)
        return self.objects[-1]
