"""A compiled loop together with its arrays, which Python and other compiled code call by address.

numba takes some tens of microseconds to hand a NamedTuple of arrays to an entry. A bound loop pays
that only when an array is replaced. A caller in compiled code need not import the loop.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from operator import is_
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ascdsl_backends.interpreter.native.intrinsics import I64, write
from ascdsl_backends.interpreter.native.references import Reference

_Arrays = TypeVar("_Arrays", bound=tuple[Any, ...])
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_WORDS_PER_ARRAY = 16
"""numba describes an array in five words, and two more for each axis."""
_RAISED = -1 << 63


class BoundLoop(Generic[_Arrays]):
    """The `binder` does nothing but return `bind(loop, arrays, room)`."""

    def __init__(self, binder: Callable[[_Arrays, int], int]) -> None:
        self._binder = binder
        self._leaves: list[object] = []
        self.function = self.argument = 0
        """Compiled code runs the loop with `call_with_two(function, argument, number)`."""

    def bind(self, arrays: _Arrays) -> None:
        """The loop works on these from now on. It must not be running."""
        leaves = _leaves(arrays)
        if len(leaves) == len(self._leaves) and all(map(is_, leaves, self._leaves)):
            return
        self._leaves, self._room = leaves, np.empty(_WORDS_PER_ARRAY * len(leaves), np.int64)
        self.argument = self._room.ctypes.data
        self.function = self._binder(arrays, self.argument)
        self._call = _SIGNATURE(self.function)

    def __call__(self, number: int = 0) -> int:
        """Runs the loop without the GIL."""
        result: int = self._call(self.argument, number)
        assert result != _RAISED, "a compiled loop raised an exception"
        return result


def _leaves(arrays: tuple[Any, ...]) -> list[object]:
    if isinstance(arrays[0], tuple):
        return list(itertools.chain(*arrays))
    return list(arrays)


def _bind(context: Any, loop: Any, arrays: Any, room: Any) -> Any:
    called = loop.get_call_type(context, (Reference(arrays), types.int64), {})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        write(builder, arguments[2], arguments[1])
        compiled = loop.dispatcher.overloads[called.args]
        context.add_linking_libs([compiled.library])
        module = builder.module
        thunk = ir.Function(module, ir.FunctionType(I64, [I64, I64]), module.get_unique_name("at"))
        thunk.linkage = "internal"
        inside, (address, number) = ir.IRBuilder(thunk.append_basic_block()), thunk.args
        reference = inside.inttoptr(address, arguments[1].type.as_pointer())
        status, result = context.call_internal_no_propagate(
            inside, compiled.fndesc, called, [reference, number]
        )
        result = context.cast(inside, result, called.return_type, types.int64)
        inside.ret(inside.select(status.is_error, I64(_RAISED), result))
        return builder.ptrtoint(thunk, I64)

    return types.int64(loop, arrays, room), generate


if TYPE_CHECKING:

    def bind(loop: Callable[[_Arrays, int], int], arrays: _Arrays, room: int) -> int:
        """Copies the description of the arrays to `room`, and returns the address of the loop."""

else:
    bind = intrinsic(_bind)
