"""Each kind's kernel fails with the message that its page shows, and the page's diff fixes it."""

import re
import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

import ascdsl as asc
from ascdsl import explanations
from ascdsl.cli import main
from ascdsl_isa.diagnostics import Kind


def block(kind, language):
    [text] = re.findall(rf"^```{language}\n(.*?)^```", explanations.page(kind), re.DOTALL | re.M)
    return text


def patched(script, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    assert script.count(old) == 1
    return script.replace(old, new)


@pytest.mark.parametrize("kind", Kind)
def test_the_kernel_fails_and_the_fix_is_clean(kind, tmp_path):
    failing, fixed = tmp_path / "failing.py", tmp_path / "fixed.py"
    failing.write_text(block(kind, "python fails"))
    fixed.write_text(patched(block(kind, "python fails"), block(kind, "diff")))
    with pytest.raises(asc.KernelError) as caught:
        runpy.run_path(str(failing))
    assert {each.kind for each in caught.value.diagnostics} == {kind}
    assert str(caught.value).splitlines()[0].split() == block(kind, "text").split()
    assert str(caught.value).count(f"ascdsl explain {kind}") == 1
    with asc.options(strict=True):
        assert runpy.run_path(str(fixed))["y"].any()


def test_the_command():
    def explain(*words):
        return CliRunner().invoke(main, ["explain", *words])

    assert explain("race").output.startswith("# race\n")
    assert [line.split()[0] for line in explain().output.splitlines()] == sorted(Kind)
    assert explain("rase").exit_code == 2
    assert "did you mean race?" in explain("rase").output


def test_the_manual_is_current():
    page = Path(__file__).parent.parent / "docs" / "reference/findings.md"
    assert page.read_text("utf-8") == explanations.manual()
