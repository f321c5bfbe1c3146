import functools
import importlib
import inspect
from pathlib import Path

from ascdsl.reference.pages import PAGES, pages

FOLDER = Path(__file__).parents[1] / "docs" / "api"
written = functools.cache(pages)


def test_the_pages_are_up_to_date():
    stored = {each.name: each.read_text(encoding="utf-8") for each in FOLDER.iterdir()}
    stale = stored != written()
    assert not stale, "run: python -m ascdsl.reference docs/api"


def test_every_public_name_is_on_a_page():
    text = "".join(written().values())
    for page in PAGES:
        package = importlib.import_module(page.package)
        names = [name for name in package.__all__ if not inspect.ismodule(getattr(package, name))]
        assert [name for name in names if f"`{page.prefix}.{name}`" not in text] == []


def test_types_and_units_are_the_manuals():
    def entry(page, name):
        return written()[page].partition(f"### `{name}`")[2].partition("\n#")[0]

    assert "| dav-2201 | half, float32 |" in entry("vector.md", "asc.reduce_sum")
    assert "AscendC: `ReduceSum`." in entry("vector.md", "asc.reduce_sum")
    assert "int8 to int32" in entry("cube.md", "asc.mmad")
    assert "1 to 65535 (elements)" in entry("copies.md", "asc.Nd2NzParams")
    assert "| Both | `dst`, `src`: half, float32 |" in entry("adv.md", "asc.adv.tanh")
