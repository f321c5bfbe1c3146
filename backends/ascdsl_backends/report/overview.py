"""The launches of one run, side by side."""

from __future__ import annotations

import collections
from collections.abc import Mapping, Sequence

import attrs

from ascdsl_backends.report.figures import Figures


@attrs.frozen
class Overviewed:
    number: int
    report: Figures
    differences: dict[str, str]
    """Its value of each thing that differs between the launches of its kernel."""
    changed: frozenset[str]
    """Those that differ from the previous launch of its kernel."""
    fastest: bool
    """Of the launches of its kernel, if their times differ."""

    @property
    def changes(self) -> str:
        return ", ".join(f"{k}={v}" for k, v in self.differences.items() if k in self.changed)


def overview(
    reports: Sequence[Figures], arguments: Sequence[Mapping[str, str]]
) -> list[Overviewed]:
    """`arguments` has those of each launch as text, or is empty."""
    kernels = collections.defaultdict(list)
    given = arguments or [{}] * len(reports)
    for number, (report, own) in enumerate(zip(reports, given, strict=True), 1):
        facts = {"target": report.target.name, "blocks": str(report.blocks)}
        facts["L2"] = report.profile.l2 if report.profile else "cold"
        renamed = {f"argument {k}" if k in facts else k: value for k, value in own.items()}
        kernels[report.name].append((number, report, facts | renamed))
    launches = [each for group in kernels.values() for each in _compared(group)]
    return sorted(launches, key=lambda each: each.number)


def chosen(launches: list[Overviewed], most: int) -> list[Overviewed]:
    """The fastest, and as many of the first as there is then room for."""
    ranked = sorted(launches, key=lambda each: not each.fastest)
    return sorted(ranked[:most], key=lambda each: each.number)


def _compared(group: list[tuple[int, Figures, dict[str, str]]]) -> list[Overviewed]:
    values = [facts for _, _, facts in group]
    names = dict.fromkeys(name for facts in values for name in facts)
    differing = [name for name in names if len({facts.get(name) for facts in values}) > 1]
    times = {number: report.task_us for number, report, _ in group if report.task_us is not None}
    fastest = min(times, key=times.__getitem__) if len(set(times.values())) > 1 else None
    return [
        Overviewed(
            number,
            report,
            {name: facts[name] for name in differing if name in facts},
            frozenset(name for name in differing if facts.get(name) != before.get(name)),
            number == fastest,
        )
        for (number, report, facts), before in zip(group, [values[0], *values], strict=False)
    ]
