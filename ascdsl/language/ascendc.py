"""How a library function is called from C++."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function")

SPELLED: list[tuple[Any, str]] = []
"""Each function that C++ can call, once for each of its spellings."""


def ascendc(*spellings: str) -> Callable[[_Function], _Function]:
    """Declares a function or a method in `kernel_operator.h`. A call there runs this function.

    A spelling lists the function's own parameters in the order that C++ has them:

        @ascendc("Tanh<T, is_reuse_source>(dst, src, [temp_buffer], [count])")

    | Written | Meaning |
    |---|---|
    | `name` | The parameter. Its C++ type follows from its annotation |
    | `[name]` | There are overloads with and without it |
    | `<name>` | A template parameter. It is a constant, and has the Python default |
    | `<T>` | A type that the function does not take, since its tensors show it |
    | `name[length]` | A C array. `length` is a number or an earlier parameter |
    | `&name` | The function changes it. If it is not a parameter, it is the next result |
    | `name: type` | The same with this C++ type. It is dropped if it is not a parameter |

    `Int`, `Bool` and `Number` are run-time values. For `int`, `bool`, `float` and enums, the
    function is compiled once for each value. The enums and structs that it uses are declared too.
    """

    def register(function: _Function) -> _Function:
        SPELLED.extend((function, spelling) for spelling in spellings)
        return function

    return register
