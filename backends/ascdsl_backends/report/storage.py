"""Reports as JSON. One document holds any number of launches."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import attrs

from ascdsl_backends.report.summary import Summary
from ascdsl_backends.text_files import encodable

if TYPE_CHECKING:
    from cattrs import Converter

FORMAT = "ascdsl-report"
VERSION = 1
_LARGEST_NUMBER = 2**80


def dump(summaries: Iterable[Summary]) -> str:
    launches = [attrs.asdict(summary) for summary in summaries]
    document = {"format": FORMAT, "version": VERSION, "launches": launches}
    return encodable(json.dumps(document, indent=1, ensure_ascii=False)) + "\n"


def load(text: str | bytes) -> list[Summary]:
    """Raises a ValueError that says what is wrong with the text."""
    import cattrs

    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it is not a report; write one with ascdsl run --json or Report.to_json")
    if (version := document.get("version")) != VERSION:
        raise ValueError(f"it has version {version!r}, but this ascdsl reads version {VERSION}")
    try:
        return _converter().structure(document.get("launches"), list[Summary])
    except (cattrs.BaseValidationError, TypeError) as error:
        raise ValueError(f"it is damaged: {cattrs.transform_error(error, 'launches')[0]}") from None


@functools.cache
def _converter() -> Converter:
    import cattrs

    converter = cattrs.Converter()
    for kind in (int, float):
        converter.register_structure_hook(kind, _number)
    converter.register_structure_hook(str, lambda value, _: encodable(str(value)))
    return converter


def _number(value: object, kind: type[float]) -> float:
    """JSON also holds infinities and integers of any length, which no report has."""
    if not isinstance(value, int | float) or not abs(value) < _LARGEST_NUMBER:
        raise ValueError(value)
    return kind(value)
