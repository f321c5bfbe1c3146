from pathlib import Path

from ascdsl_isa.program.instruction_set import INSTRUCTIONS
from ascdsl_isa.reference import reference

PAGE = Path(__file__).parents[2] / "docs" / "reference/isa-reference.md"


def test_the_reference_is_current():
    stale = PAGE.read_text(encoding="utf-8") != reference()
    assert not stale, "run: python -m ascdsl_isa.reference > docs/reference/isa-reference.md"


def test_the_reference_names_every_instruction():
    text = reference()
    assert [name for name in INSTRUCTIONS if f"**`{name.partition('.')[0]}" not in text] == []
    assert "**`set_flag`** (any pipe; SetFlag)" in text
    assert "Mutex::Lock; dav-3510 only" in text
    assert "`event_id`: 0 to 7" in text
