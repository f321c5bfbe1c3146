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

        @ascendc("Tanh<T=dst, is_reuse_source>(dst, src, temp_buffer?, count?)")

    | Written | Meaning |
    |---|---|
    | `name` | The parameter. Its C++ type follows from its annotation |
    | `name: Type` | The same, with another annotation |
    | `name?` | There are overloads with and without it |
    | `name[length]` | A C array. `length` is a number, or the name of another parameter |
    | `&name` | The function changes it. If it is not a parameter, it receives the next result |
    | `<name>` | A template parameter. It is a constant, and has the Python default |
    | `<T=dst>` | A type that the function does not take, since a tensor shows it |
    | `_`, `_: type` | A number, or a value of this C++ type, that makes no difference |
    | `-> Type`, `-> True` | Another return annotation, or a constant result |

    `Int`, `Bool` and `Number` are run-time values. For `int`, `bool`, `float` and enums, the
    function is compiled once for each value. A union gives one overload for each member. The
    enums and structs that a function uses are declared too, under their `cpp_name` if they have
    one. On `__init__`, a spelling declares the class, and `~Name()` marks its destructor.
    """

    def register(function: _Function) -> _Function:
        SPELLED.extend((function, spelling) for spelling in spellings)
        return function

    return register
