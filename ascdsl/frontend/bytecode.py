"""What the code of a plain Python function may do, read from its bytecode."""

from __future__ import annotations

import builtins
import dis
import functools
import itertools
import types
from typing import Any, TypeAlias

import attrs

Operand: TypeAlias = "tuple[Any, ...] | None"
"""("name", x), ("constant", x), ("attribute", operand, x), ("item", operand, operand) or
("tuple", *operands).

None stands for anything more complicated.
"""

_TYPE_TESTS = ("callable", "dir", "hasattr", "id", "isinstance", "type", "vars")
_NOT_NUMBERS = ("dict", "list", "range", "set", "slice", "str", "tuple")
_WITHOUT_EFFECT = ("EXTENDED_ARG", "NOP", "PRECALL", "PUSH_NULL")
_COMPARING = ("BINARY_SUBSCR", "BINARY_SLICE", "COMPARE_OP", "CONTAINS_OP", "FOR_ITER")
_SHOWING = frozenset(["append", "format", "join", "print", "repr", "str"])


@attrs.frozen
class Test:
    """A look at an object that the object cannot answer for itself: `is`, or a builtin's name."""

    what: str
    operands: tuple[Operand, ...] = (None,)


@attrs.frozen
class Summary:
    loads: tuple[str, ...]
    stores: tuple[str, ...]
    """Both are global variables."""
    names: frozenset[str]
    """Every name that it might look up in a module."""
    imports: tuple[str, ...]
    only_appended: frozenset[str]
    """The globals of which it uses nothing but `append`, `extend` or `add`."""
    sets_attributes: bool
    sets_items: bool
    examines_text: bool
    """Whether it does more with any value than pass it on, or build and print text."""
    tests: dict[int, Test]
    """By the offset of the instruction."""


@functools.lru_cache(maxsize=4096)
def summary(code: types.CodeType) -> Summary:
    steps = [each for each in dis.get_instructions(code) if each.opname not in _WITHOUT_EFFECT]
    used = {each.opname for each in steps}

    def named(*opnames: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.argval for each in steps if each.opname in opnames))

    loads = named("LOAD_GLOBAL", "LOAD_NAME")
    read = {
        step.argval
        for step, following in itertools.pairwise(steps)
        if step.opname == "LOAD_GLOBAL" and following.argval not in ("add", "append", "extend")
    }
    strings = (each for each in code.co_consts if isinstance(each, str) and each.isidentifier())
    return Summary(
        loads=loads,
        stores=named("STORE_GLOBAL", "DELETE_GLOBAL"),
        names=frozenset([*code.co_names, *strings]),
        imports=named("IMPORT_NAME"),
        only_appended=frozenset(loads) - read,
        sets_attributes="STORE_ATTR" in used or "setattr" in loads,
        sets_items="STORE_SUBSCR" in used or "setdefault" in code.co_names,
        examines_text=not used.isdisjoint(_COMPARING) or not _only_shows(code, loads),
        tests=_tests(steps),
    )


def _only_shows(code: types.CodeType, loads: tuple[str, ...]) -> bool:
    """Whether it calls no builtin, and no method of a string or a container, that reads text."""
    builtin = vars(builtins)
    reading = {name for name in loads if name in builtin and not name[0].isupper()}
    reading |= {name for name in code.co_names if any(hasattr(c, name) for c in (str, dict, list))}
    return reading <= _SHOWING


def _tests(steps: list[dis.Instruction]) -> dict[int, Test]:
    tests: dict[int, Test] = {}
    stack: list[Operand] = []
    """The top of the stack, as far as the last few simple instructions tell."""
    pending: tuple[int, int] | None = None
    """The offset of a builtin that is about to be called, and where its arguments start."""
    for step, following in itertools.pairwise([*steps, steps[-1]]):
        if step.is_jump_target:
            stack, pending = [], None
        name, top = step.opname, (None, None, *stack)[-2:]
        if name == "LOAD_GLOBAL" and step.argval in _TYPE_TESTS:
            tests[step.offset], pending = Test(step.argval), (step.offset, len(stack) + 1)
        if name == "IS_OP":
            tests[step.offset] = Test("is", top)
        elif name.endswith(("_IF_NONE", "_IF_NOT_NONE")):
            tests[step.offset] = Test("is", (top[1], ("constant", None)))
        elif name == "CALL" and pending and len(stack) - pending[1] <= step.argval:
            test, operands = tests.pop(pending[0]), tuple(stack[pending[1] :])
            harmless = test.what == "type" and following.argval in _NOT_NUMBERS
            tests[pending[0]] = Test("callable" if harmless else test.what, operands)
        if not _push(stack, step, top):
            stack, pending = [None], None
    return tests


def _push(stack: list[Operand], step: dis.Instruction, top: tuple[Operand, ...]) -> bool:
    """Returns whether the instruction is simple enough to follow."""
    if step.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL")):
        names = step.argval if isinstance(step.argval, tuple) else [step.argval]
        stack += [("name", name) for name in names]
    elif step.opname == "LOAD_CONST":
        stack.append(("constant", step.argval))
    elif step.opname == "LOAD_ATTR":
        stack[-1:] = [("attribute", top[1], step.argval)]
    elif step.opname == "BINARY_SUBSCR":
        stack[-2:] = [("item", *top)]
    elif step.opname == "BUILD_TUPLE" and 0 < step.argval <= len(stack):
        stack[-step.argval :] = [("tuple", *stack[-step.argval :])]
    elif step.opname == "BINARY_OP" and step.argrepr == "|":  # of classes, as a tuple is
        stack[-2:] = [("tuple", *top)]
    else:
        return False
    return True
