"""Calls of compiled loops, with their inputs and their results in memory.

In a Trace they are recorded too, so a template makes the same calls. The loops and their arrays
must then be among what the Trace keeps.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from ascdsl_backends.interpreter.bytecode.operations import Op
from ascdsl_backends.interpreter.native.bound import BoundLoop
from ascdsl_backends.interpreter.native.tables import Array, Record
from ascdsl_backends.interpreter.symbolic.symbols import TRACE, value_of

_Record = TypeVar("_Record", bound=Record)


def call(loop: BoundLoop[Any], inputs: Array[int], words: Sequence[int]) -> None:
    """Runs a loop, with these words at the start of its array of inputs."""
    inputs[: len(words)] = [*map(value_of, words)]
    loop()
    if trace := TRACE.get():
        earlier, address = trace.latest_call, inputs.ctypes.data
        stores = (
            trace.expression(Op.STORE, address, word, 8, 8 * at, after=earlier)
            for at, word in enumerate(words)
        )
        after = *earlier, *stores
        trace.latest_call = (trace.expression(Op.CALL, loop.function, loop.argument, after=after),)


def result(records: Array[_Record], index: int = 0) -> _Record:
    """A copy of a record that the latest call has left. Each of its fields is a word."""
    fields = dict(zip(records.dtype.names or (), records.item(index), strict=True))
    if trace := TRACE.get():
        first = records.ctypes.data + int(index) * records.itemsize
        for at, (name, value) in enumerate(fields.items()):
            load = trace.expression(Op.LOAD, first + 8 * at, after=trace.latest_call)
            fields[name] = trace.symbol(load, value)
    return cast(_Record, SimpleNamespace(**fields))
