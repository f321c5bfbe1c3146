"""How reports write their figures."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import starmap, zip_longest
from pathlib import PurePath

from rich.cells import cell_len

from ascdsl_backends.report.summary import Place, Summary


def us(time: float) -> str:
    return f"{time:.3f} us" if time < 10 else f"{time:.1f} us"


def percent(part: float, whole: float) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"


def size(count: float) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def where(place: Place) -> str:
    return f"{PurePath(place.file).name}:{place.line}"


def title(summary: Summary) -> str:
    return f"{summary.kernel} on {summary.target}, {counted(summary.blocks, 'block')}"


def figure(value: object) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def aligned(rows: Sequence[Sequence[str]], left: Container[int] = ()) -> list[str]:
    """Lines of columns, flush right except those listed. A row may stop short."""
    widths = [max(map(cell_len, column)) for column in zip_longest(*rows, fillvalue="")]

    def padded(column: int, text: str) -> str:
        gap = " " * (widths[column] - cell_len(text))
        return text + gap if column in left else gap + text

    return ["  ".join(starmap(padded, enumerate(row))).rstrip() for row in rows]
