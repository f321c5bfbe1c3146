"""The full report as text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from ascdsl_backends.report.formatting import aligned, figure, percent, size, title, us, where
from ascdsl_backends.report.sections import Bar, Cell, Section, headline, sections
from ascdsl_backends.report.summary import Advice, BufferUse, Place, Summary
from ascdsl_isa.diagnostics import further_reading

_WIDTH = 100
_BAR_WIDTH = 16
_MAP_WIDTH = 32
_SOURCE_WIDTH = 44
_TENSORS_SHOWN = 12


def full_text(summary: Summary, label: str = "", *, brief: bool = False) -> str:
    """Rules above and below set it apart from whatever else a script prints."""
    tables = sections(summary)
    parts = [_section(each) for each in (tables[:1] if brief else tables)]
    if summary.memory and not brief:
        parts.append(_block("On-chip memory", _memory(summary.memory)))
    if summary.timing and not brief:
        advice = [line for each in summary.timing.advice for line in _advice(each)]
        parts.append(_block("Advice", advice or ["None of the known causes costs much here."]))
    top = f"==== {label}{title(summary)} ".ljust(_WIDTH, "=")
    parts += [*map(str, summary.warnings), *further_reading(summary.warnings)]
    return "\n\n".join([f"{top}\n{headline(summary)}", *parts]) + "\n" + "=" * _WIDTH


def _block(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def _section(section: Section) -> str:
    longest = section.longest_row
    left = [column for column, cell in enumerate(longest) if not isinstance(cell, int | float)]
    lines = aligned([section.headings, *([_cell(c) for c in row] for row in section.rows)], left)
    return _block(section.title, lines + textwrap.wrap(section.note, _WIDTH - 2))


def _cell(cell: Cell) -> str:
    if isinstance(cell, Bar):
        bar = "#" * round(cell.share * _BAR_WIDTH)
        return f"{bar:.<{_BAR_WIDTH}} {percent(cell.part, cell.whole):>4}"
    return _source(cell, _SOURCE_WIDTH) if isinstance(cell, Place) else figure(cell)


def _source(place: Place, width: int) -> str:
    text = " ".join(place.text.split())
    return f"{where(place)}  {text if len(text) <= width else text[: width - 3] + '...'}"


def _memory(buffers: tuple[BufferUse, ...]) -> list[str]:
    rows = [row for buffer in buffers for row in _buffer(buffer)]
    return aligned([("buffer", "tensor", "from byte", "size", "place"), *rows], left=(0, 1, 4))


def _buffer(buffer: BufferUse) -> Iterator[tuple[str, ...]]:
    use = f"{percent(buffer.used, buffer.size)} used of {size(buffer.size)}"
    yield buffer.name, "", "", size(buffer.used), use
    for tensor in buffer.tensors[:_TENSORS_SHOWN]:
        first = tensor.start * _MAP_WIDTH // buffer.size
        extent = "." * first + "#" * max(tensor.end * _MAP_WIDTH // buffer.size - first, 1)
        yield "", tensor.name, str(tensor.start), size(tensor.size), extent.ljust(_MAP_WIDTH, ".")
    if others := buffer.tensors[_TENSORS_SHOWN:]:
        yield "", f"and {len(others)} more"


def _advice(advice: Advice) -> list[str]:
    text = f"[{advice.topic}, saves about {us(advice.saving_us)}] {advice.message}"
    lines = textwrap.wrap(text, _WIDTH - 2, subsequent_indent="  ", break_on_hyphens=False)
    return lines + [f"    {_source(place, 72)}" for place in advice.places]
