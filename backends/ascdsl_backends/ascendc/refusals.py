"""Turns the complaints of the compiler and the linker into a finding that says what is missing."""

from __future__ import annotations

import contextlib
import functools
import re
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ascdsl_backends.ascendc.macros import how_to_define
from ascdsl_backends.ascendc.project import UnusableSetup
from ascdsl_backends.ascendc.tiling import UNKNOWN_TYPE
from ascdsl_backends.ascendc.toolchain import Toolchain, ToolFailed
from ascdsl_isa.diagnostics import Diagnostic, KernelError, Kind, Location

_ERRORS_READ = 400
_ERRORS_SHOWN = 5
_LINES_SHOWN = 40
_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)
_VENDORS = r"(?:AscendC|matmul|matmul_tiling|platform_ascendc)(?:::\w+)*"
_QUALIFIED = re.compile(
    rf"'(\w+)' (?:is not a member of|in namespace) '{_VENDORS}'"
    rf"|'{_VENDORS}::(\w+)' has not been declared"
    rf"|named '(\w+)' in (?:namespace )?'{_VENDORS}'"
)
_MEMBER = re.compile(
    r"(?:class |struct |^')(?:AscendC|matmul_tiling|platform_ascendc)::(?:\w+::)*(\w+).*? has no "
    r"member named '(\w+)'"
)
_ASSERTED = re.compile(r"ascdsl does not model ([^\"]+)")
_UNQUALIFIED = re.compile(
    r"'(\w+)' (?:was not declared|does not name a type|has not been declared|is not a namespace)"
    r"|there are no arguments to '(\w+)'"
    r"|(?:undeclared identifier|unknown type name|no template named) '(\w+)'"
)
_NO_HEADER = re.compile(r"(.+): No such file or directory|'(.+)' file not found")


def error_limit(toolchain: Toolchain) -> str:
    return f"-f{'error-limit' if toolchain.is_clang else 'max-errors'}={_ERRORS_READ}"


def functions_as_values(failure: ToolFailed, toolchain: Toolchain) -> list[str]:
    """Our calls that the code gives as function pointers."""
    found = re.findall(r"(?:converting|address of overloaded) function '(\w+)'", failure.output)
    # For an argument, the compilers name the function only in the line that they quote.
    quoted = re.findall(r"cannot convert '<unresolved overloaded.*\n(.*)", failure.output)
    if "invalid explicitly-specified argument" in failure.output:
        quoted += re.findall(r"error: no matching .*\n(.*)", failure.output)
    found += re.findall(r"\w+", " ".join(quoted))
    return sorted(toolchain.functions.intersection(found))


def of_compiler(failure: ToolFailed) -> Diagnostic:
    return _finding(failure, [], failure.output)


def missing_headers(
    failure: ToolFailed, toolchain: Toolchain, arguments: Sequence[str | Path]
) -> list[str]:
    """The preprocessor stops at the first one. This finds them all."""
    first, rule = _found(_NO_HEADER, (each[2] for each in _ERROR.findall(failure.output))), ""
    if first:
        with contextlib.suppress(ToolFailed):  # an #error may follow from the header's absence
            rule = toolchain.compile("-M", "-MG", *arguments)[0].decode(errors="replace")
    needed = re.findall(r"(?:\\ |\S)+", rule.partition(":")[2].replace("\\\n", " "))
    others = (name for name in needed if not name.startswith("/") and not _exists(name))
    return list(dict.fromkeys([*first, *others]))


def of_preprocessor(
    failure: ToolFailed, headers: list[str], toolchain: Toolchain, arguments: Sequence[str | Path]
) -> Diagnostic:
    """If only the vendor's headers are missing, it also looks for the names that are."""
    output = ""
    if headers and all(map(_capability_of_header, headers)):
        with tempfile.TemporaryDirectory() as empty:
            for path in (Path(empty, name) for name in headers if ".." not in name):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            try:
                checking = ("-fsyntax-only", "-w", error_limit(toolchain), f"-idirafter{empty}")
                toolchain.compile(*arguments, *checking)
            except ToolFailed as further:
                output = further.output
    return _finding(failure, headers, output)


def of_linker(failure: ToolFailed) -> Exception:
    names = dict.fromkeys(re.findall(r"undefined reference to `(.*)'", failure.output))
    if "main" in names:
        return UnusableSetup(
            "the file has no main, so nothing launches its kernels; add one, or call them from "
            "Python with asc.load"
        )
    remedy = "give the file that defines it too, or its library in the linker's flags"
    listed = ", ".join(list(names)[:_ERRORS_SHOWN]) + ", ..." * (len(names) > _ERRORS_SHOWN)
    lacks = f"nothing defines {listed}; {remedy}. " if names else ""
    return KernelError([Diagnostic(Kind.SYNTAX, lacks + _quoted(failure))])


def _finding(failure: ToolFailed, headers: Sequence[str], output: str) -> Diagnostic:
    errors = [message for _, _, message in _ERROR.findall(output)]
    missing: dict[str, list[str]] = {}
    for name in headers:
        missing.setdefault(_capability_of_header(name), []).append(name)
    for name in _found(_QUALIFIED, errors):
        missing.setdefault(_capability_of(name) or _OTHER, []).append(name)
    for name in _found(_MEMBER, errors) + _found(_ASSERTED, errors):
        missing.setdefault(_OTHER, []).append(name)
    unknown = _found(_UNQUALIFIED, errors)
    for name in filter(_capability_of, unknown):
        missing.setdefault(_capability_of(name), []).append(name)
    own = missing.pop("", [])
    lines = [_lack(capability, names) for capability, names in missing.items()]
    if own:
        lines.append(f"cannot find {', '.join(own)}; name the folder with -I, or in include=[...]")
    macros = [n for n in unknown if re.fullmatch(r"[A-Z][A-Z\d_]{2,}", n) and not _capability_of(n)]
    # A header that is missing may be what defines the others.
    macros = [name for name in macros if not headers or "DTYPE_" in name]
    lines += [f"{name} is not defined; if it is a macro, {how_to_define(name)}" for name in macros]
    if UNKNOWN_TYPE in unknown and not headers:
        lines.append(
            "GET_TILING_DATA has no struct to read; give the header that defines the tiling data "
            "as another file, or name the struct in REGISTER_TILING_DEFAULT"
        )
    # A vendor's header that we lack is no mistake of the user's, as the compiler's words suggest.
    lines += [] if headers and not own else [_quoted(failure)]
    first = _ERROR.search(failure.output)
    locations = (Location(first[1], int(first[2])),) if first else ()
    return Diagnostic(Kind.TYPE if missing else Kind.SYNTAX, ".\n".join(lines), locations)


_OTHER = "other"


def _lack(capability: str, names: Iterable[str]) -> str:
    listed = ", ".join(dict.fromkeys(names))
    if _capabilities().get(capability, {}).get("in_part", True):
        return f"ascdsl does not model {listed}"
    return f"ascdsl does not model {capability}, which this program needs for {listed}"


def _found(pattern: re.Pattern[str], errors: Iterable[str]) -> list[str]:
    matches = filter(None, map(pattern.search, errors))
    return list(dict.fromkeys("::".join(filter(None, each.groups())) for each in matches))


def _quoted(failure: ToolFailed) -> str:
    ends = [each.start() for each in _ERROR.finditer(failure.output)][_ERRORS_SHOWN:]
    lines = failure.output[: ends[0] if ends else None].rstrip().splitlines()
    # Notes can run to hundreds of lines for one error.
    shown = [line for at, line in enumerate(lines) if at < _LINES_SHOWN or _ERROR.match(line)]
    more = [f"(and {len(ends)} more errors)"] if ends else []
    return "\n".join([f"{failure.tool} says:", *shown, *more])


def _exists(name: str) -> bool:
    return Path(name.replace("\\ ", " ")).exists()


@functools.cache
def _capabilities() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("not_modelled.toml").read_text("utf-8"))


def _capability_of(name: str) -> str:
    """Empty if it is not one of the vendor's names."""
    return _first_with("names", name)


def _capability_of_header(name: str) -> str:
    return _first_with("headers", name)


def _first_with(key: str, name: str) -> str:
    for capability, known in _capabilities().items():
        if any(re.fullmatch(pattern, name) for pattern in known.get(key, "").split()):
            return capability
    return ""
