"""Finds the text that a function was compiled from, though its file may have been edited since."""

from __future__ import annotations
import __future__

import contextlib
import functools
import linecache
import sys
import time
import types
import warnings
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ascdsl.language.context import is_library

_STARTED = time.time()
_LONG_AGO = _STARTED - 3600
"""A file may have been loaded some time before this package was."""
_FUTURE = __future__.annotations.compiler_flag
_at_import: dict[str, list[str]] = {}
"""By file, its text each time that it imported this package."""


class _NotingSpec(ModuleSpec):
    """Python asks a module's spec this at each `import`, also when the module is loaded."""

    @property
    def _initializing(self) -> bool:
        _note(sys._getframe(1))
        return bool(vars(self).get("_initializing"))

    @_initializing.setter
    def _initializing(self, value: bool) -> None:
        vars(self)["_initializing"] = value


def note_importers(spec: ModuleSpec) -> None:
    """Keeps the text of each file that imports the package, since a kernel may be made later."""
    spec.__class__ = _NotingSpec
    for frame in _callers():
        _note(frame)


def _note(frame: types.FrameType) -> None:
    file = frame.f_code.co_filename
    if frame.f_code.co_name == "<module>" and not (file.startswith("<") or is_library(file)):
        texts = _at_import.setdefault(file, [])
        if (text := _text_of(file, frame.f_globals)) not in texts:
            texts.append(text)


def _text_of(file: str, namespace: dict[str, Any]) -> str:
    linecache.checkcache(file)
    return _joined(linecache.getlines(file, namespace))


def _joined(lines: Sequence[str]) -> str:
    return sys.intern("".join(lines))  # the functions of one file share it


def _callers() -> Iterator[types.FrameType]:
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def source_of(function: types.FunctionType) -> str | None:
    """The text of the function's whole file or cell. "" if it has none, and None if it is gone."""
    code = function.__code__
    file, text = code.co_filename, _text_of(code.co_filename, function.__globals__)
    if not text and file.startswith("<"):
        return next((each for each in _unsaved(code) if _compiles_to(each, code)), "")
    earlier = _at_import.get(file, [])
    if is_library(file) or (earlier in ([], [text]) and not _changed_after(file, _LONG_AGO)):
        return text
    for each in (text, *reversed(earlier)):
        if _compiles_to(each, code):
            return each
    # An import hook, such as pytest's, changes the code that a text compiles to.
    if len(earlier) == 1:
        return earlier[0]
    return text if text in earlier[-1:] or not _changed_after(file, _STARTED) else None


def _changed_after(file: str, moment: float) -> bool:
    try:
        return Path(file).stat().st_ctime > moment
    except OSError:
        return False


def _unsaved(code: types.CodeType) -> Iterator[str]:
    """Text that no file holds: the command of `python -c`, or a cell that a magic has compiled."""
    if code.co_filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1]
    elif code.co_filename not in ("<string>", "<stdin>"):
        for frame in _callers():
            texts = [each for each in frame.f_locals.values() if isinstance(each, str)]
            yield from (each for each in texts if f"def {code.co_name}" in each)


def _compiles_to(text: str, code: types.CodeType) -> bool:
    return code in _codes(text, code.co_flags & _FUTURE)


@functools.lru_cache(maxsize=64)
def _codes(text: str, flags: int) -> frozenset[types.CodeType]:
    codes = []
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        codes.append(compile(text, "<source>", "exec", flags, dont_inherit=True))
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return frozenset(codes)
