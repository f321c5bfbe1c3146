"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import functools
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile
from ascdsl_backends.report import formatting
from ascdsl_backends.report.figures import Figures
from ascdsl_backends.report.listing import listings
from ascdsl_backends.report.sections import Bar, headline, sections
from ascdsl_backends.report.summary import BufferUse, Place, Placed
from ascdsl_backends.report.tracks import Tracks, lay_out
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.instructions.definition.steps import NDArray

VERSION = 1
_MOST_ROWS = 1 << 17
_ROWS_IN_A_NOTEBOOK = 1 << 14
_MOST_LAUNCHES = 24
_MOST_TENSORS = 200


def page(
    reports: Sequence[Figures], faults: Sequence[Diagnostic] = (), most_rows: int = _MOST_ROWS
) -> str:
    """`faults` are the findings of launches that failed."""
    shown = reports[:_MOST_LAUNCHES]
    return _template().render(
        version=VERSION,
        launches=[_launch(report, most_rows // len(shown)) for report in shown],
        launches_left_out=len(reports) - len(shown),
        faults=faults,
        faulty_source=listings((), faults),
    )


def inline(report: Figures) -> str:
    """A frame keeps the page's styles and script apart from the notebook's."""
    frame = _template().environment.from_string(
        '<iframe srcdoc="{{ page }}" sandbox="allow-scripts" title="ascdsl report" '
        'style="width: 100%; height: 760px; border: 1px solid #8884; resize: vertical"></iframe>'
    )
    return frame.render(page=page([report], most_rows=_ROWS_IN_A_NOTEBOOK))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"say": formatting, "Bar": Bar, "shelves": _shelves}
    environment.tests |= {
        "bar": lambda cell: isinstance(cell, Bar),
        "place": lambda cell: isinstance(cell, Place),
    }
    return environment.get_template("page.html")


def _launch(report: Figures, most_rows: int) -> dict[str, Any]:
    summary, profile = report.summary, report.profile
    layout = lay_out(profile, most_rows) if profile else None
    return {
        "summary": summary,
        "headline": headline(summary),
        "sections": sections(summary),
        "source": listings(summary.timing.lines if summary.timing else (), summary.warnings),
        "timeline": _timeline(profile, layout) if profile and layout else None,
        "omission": layout.omission if layout else "",
    }


def _timeline(profile: Profile, layout: Tracks) -> dict[str, Any]:
    """What timeline.js draws. Times are in cycles."""
    rows = layout.rows
    return {
        "cycles": profile.cycles,
        "mhz": profile.target.clock_mhz,
        "binCycles": layout.bin_cycles,
        "set": records.SIGNAL,
        "wait": records.WAIT,
        "labels": [[name, p.file, p.line, p.text] for name, p in layout.labels],
        "tracks": [
            {
                "core": track.core,
                "pipe": track.pipe.name,
                "first": track.rows.start,
                "last": track.rows.stop,
                "detailEnds": track.detail_ends,
                "activity": _packed(np.rint(np.minimum(track.activity, 1) * 255), "u1"),
            }
            for track in layout.tracks
        ],
        "start": _packed(rows["start"], "<f8"),
        "length": _packed(rows["end"] - rows["start"], "<f4"),
        "label": _packed(rows["op"], "<i4"),
        "source": _packed(rows["source"], "<i4"),
        "kind": _packed(rows["kind"], "u1"),
    }


def _packed(array: NDArray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def _shelves(buffer: BufferUse) -> list[list[Placed]]:
    """Its first tensors, in as few rows as keep those that overlap apart."""
    shelves: list[list[Placed]] = []
    for tensor in buffer.tensors[:_MOST_TENSORS]:
        shelf = next((each for each in shelves if each[-1].end <= tensor.start), None)
        if shelf is None:
            shelves.append(shelf := [])
        shelf.append(tensor)
    return shelves
