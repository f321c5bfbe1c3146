"""How a library function is called from C++."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ascdsl.language.context import ACTIVE

_Function = TypeVar("_Function")

SPELLED: list[tuple[Any, str]] = []
"""Each function that C++ can call, once for each of its spellings."""

_CAPITALS = {
    word.lower(): word
    for word in (
        *("BroadCast", "CumSum", "GeGLU", "ReGlu", "RmsNorm", "SoftMax", "SwiGLU", "TopK", "UnPad"),
        *("A2B2", "CO1", "IB", "MDL", "MN", "MTE2", "ND", "ND2NZ", "UB"),
    )
}


def vendor_case(name: str) -> str:
    """`en_vec_nd2nz` becomes `enVecND2NZ`."""
    first, *rest = name.split("_")
    return first + "".join(_CAPITALS.get(word, word.capitalize()) for word in rest)


def in_cpp(name: str = "", default: object = None) -> dict[str, object]:
    """The metadata of a struct's field that has another name or default in C++."""
    return {"name": name, "default": default}


def ascendc(*spellings: str) -> Callable[[_Function], _Function]:
    """Declares a function or a method in `kernel_operator.h`. A call there runs this function.

    In emitted C++, a call of this function becomes that call. Without a spelling, it is one
    that `bridge/emitting` has a rule for.

    A spelling lists the function's own parameters in the order that C++ has them:

        @ascendc("Tanh<T=dst, is_reuse_source>(dst, src, temp_buffer?, count?)")

    | Written | Meaning |
    |---|---|
    | `name` | The parameter. Its C++ type follows from its annotation |
    | `name: Type` | The same, with another annotation, or with a C++ integer or tensor type |
    | `name?` | There are overloads with and without it |
    | `name=` | It has the Python default in C++ too |
    | `name[length]` | A C array. `length` is a number, or the name of another parameter |
    | `&name` | The function changes it. If it is not a parameter, it receives the next result |
    | `<name>` | A template parameter. It is a constant, and has the Python default |
    | `<T=dst>` | A type that the function does not take, since a tensor shows it |
    | `<T>` | The same, but a call must state it |
    | `_`, `_: type` | A number, or a value of this C++ type, that makes no difference |
    | `-> Type`, `-> True` | Another return annotation, or a constant result |
    | `constexpr Name(...)` | It only fills a struct from its arguments, which C++ does by itself |

    `Int`, `Bool` and `Number` are run-time values. For `int`, `bool`, `float` and enums, the
    function is compiled once for each value. A union gives one overload for each member. The
    enums and structs that a function uses are declared too, under their `cpp_name` if they have
    one. On `__init__`, a spelling declares the class, and `~Name()` marks its destructor.
    A function of `ascdsl.lib.host` runs in Python at each call.
    """

    def register(function: _Function) -> _Function:
        SPELLED.extend((function, spelling) for spelling in spellings)

        @functools.wraps(function, updated=())  # type: ignore[arg-type]
        def call(*args: Any, **kwargs: Any) -> Any:
            if (context := ACTIVE.get()) is not None and context.keep_call is not None:
                return context.keep_call(function, args, kwargs)
            return function(*args, **kwargs)  # type: ignore[operator]

        return cast(_Function, call)

    return register
