"""The report as one HTML file that needs nothing else."""

from __future__ import annotations

import base64
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np

from ascdsl_backends.interpreter.timing import records
from ascdsl_backends.interpreter.timing.profile import Profile, fair_shares
from ascdsl_backends.report import formatting
from ascdsl_backends.report.figures import Figures
from ascdsl_backends.report.listing import Listing, listing
from ascdsl_backends.report.overview import Overviewed, chosen, overview
from ascdsl_backends.report.sections import Bar, headline, sections
from ascdsl_backends.report.summary import BufferUse, Place, Placed
from ascdsl_backends.report.tracks import Tracks, lay_out
from ascdsl_isa.diagnostics import Diagnostic
from ascdsl_isa.instructions.definition.steps import NDArray

VERSION = 2
_MOST_ROWS = 1 << 17
_ROWS_IN_A_NOTEBOOK = 1 << 14
_MOST_LAUNCHES = 24
_MOST_IN_THE_OVERVIEW = 500
_MOST_LINES = 6000
_MOST_TENSORS = 200


def page(
    reports: Sequence[Figures],
    faults: Sequence[Diagnostic] = (),
    most_rows: int = _MOST_ROWS,
    *,
    arguments: Sequence[Mapping[str, str]] = (),
    failure: str = "",
) -> str:
    """`faults` are the findings of launches that failed, and `failure` is the script's own error.

    `arguments` has those of each launch, as text.
    """
    launches = overview(reports, arguments)
    shown = chosen(launches, _MOST_LAUNCHES)
    profiles = [each.report.profile for each in shown]
    rows = fair_shares(np.array([each.kept.sum() if each else 0 for each in profiles]), most_rows)
    lines = fair_shares(np.array([_lines_wanted(each.report) for each in shown]), _MOST_LINES)
    return _template().render(
        version=VERSION,
        count=len(launches),
        overview=chosen(launches, _MOST_IN_THE_OVERVIEW),
        launches=list(map(_launch, shown, rows.tolist(), lines.tolist())),
        faults=faults,
        faulty_source=listing("fault", faults),
        failure=failure,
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


def _lines_wanted(report: Figures) -> int:
    """No fewer than the lines of source that the page can link to."""
    if report.profile:
        sites = {entry.site for entry in report.profile.entries}
        return len({(frame.file, frame.line) for site in sites for frame in site.user_frames})
    return _MOST_LINES if report.summary.timing else 0


def _launch(launch: Overviewed, most_rows: int, most_lines: int) -> dict[str, Any]:
    summary, profile = launch.report.summary, launch.report.profile
    layout = lay_out(profile, most_rows) if profile else None
    labels = layout.labels if layout else []
    places = list(dict.fromkeys(p for label in labels for p in (label.place, *label.callers)))
    times = summary.timing.lines if summary.timing else ()
    source = listing(f"launch-{launch.number}", summary.warnings, times, places, most_lines)
    return {
        "entry": launch,
        "summary": summary,
        "headline": headline(summary),
        "sections": sections(summary),
        "source": source,
        "timeline": _timeline(profile, layout, places, source) if profile and layout else None,
        "omission": layout.omission if layout else "",
    }


def _timeline(
    profile: Profile, layout: Tracks, places: list[Place], source: Listing
) -> dict[str, Any]:
    """What timeline.js draws. Times are in cycles."""
    rows, numbers = layout.rows, {place: number for number, place in enumerate(places)}
    return {
        "cycles": profile.cycles,
        "mhz": profile.target.clock_mhz,
        "binCycles": layout.bin_cycles,
        "set": records.SIGNAL,
        "wait": records.WAIT,
        "places": [
            {"where": formatting.where(p), "text": p.text, "anchor": source.anchor(p.file, p.line)}
            for p in places
        ],
        "labels": [
            {"name": name, "places": [numbers[each] for each in (place, *callers)]}
            for name, place, callers in layout.labels
        ],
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
