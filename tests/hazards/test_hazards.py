"""Each kernel here has a fault that people really hit, and a mended twin.

A comment marks every line that a finding points at. `# error: kind, words, ...` or `# warning: ...`
stands on a finding's first line, and `# note: words, ...` on its others.
"""

import re
import runpy
from pathlib import Path

import pytest

import ascdsl as asc

KERNELS = sorted(set(Path(__file__).parent.glob("*.py")) - {Path(__file__)})
FAULTY = [path for path in KERNELS if not path.stem.endswith("_mended")]


def marks(path):
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        if mark := re.search(r"# (error|warning|note): (.*)", line):
            yield number, mark[1], mark[2].split(", ")


def findings(path):
    try:
        return list(runpy.run_path(str(path))["launch"]().warnings)
    except asc.KernelError as error:
        return list(error.diagnostics)


@pytest.mark.parametrize("path", FAULTY, ids=lambda path: path.stem)
def test_the_findings_are_the_marked_ones(path):
    found, expected = findings(path), list(marks(path))
    shown = "\n".join(map(str, found))
    assert sorted(
        (each.locations[0].line, "warning" if each.warning else "error", each.kind)
        for each in found
    ) == [(line, level, words[0]) for line, level, words in expected if level != "note"], shown
    assert {at.line for each in found for at in each.locations} == {m[0] for m in expected}, shown
    for line, level, words in expected:
        said = [at.note for each in found for at in each.locations if at.line == line]
        said += [each.message for each in found if each.locations[0].line == line]
        for phrase in words if level == "note" else words[1:]:
            assert phrase in " ".join(said), shown


@pytest.mark.parametrize("path", FAULTY, ids=lambda path: path.stem)
def test_the_mended_twin_is_clean(path):
    found = findings(path.with_stem(f"{path.stem}_mended"))
    assert not found, "\n".join(map(str, found))
