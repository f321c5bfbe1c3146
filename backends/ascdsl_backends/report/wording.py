"""How reports write their figures."""

from __future__ import annotations

from pathlib import PurePath

from ascdsl_backends.report.summary import Place


def us(time: float) -> str:
    return f"{time:.3f} us" if time < 10 else f"{time:.1f} us"


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"


def size(count: float) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def where(place: Place) -> str:
    return f"{PurePath(place.file).name}:{place.line}"
