import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "derivations"


@pytest.fixture(scope="module")
def gallery():
    return runpy.run_path(str(FOLDER / "build.py"))["gallery"]()


def test_the_gallery_is_current(gallery):
    files = (path for path in FOLDER.iterdir() if path.suffix in (".md", ".tex", ".py"))
    kept = {path.name: path.read_text("utf-8") for path in files if path.name != "build.py"}
    stale = sorted(name for name in {*kept, *gallery} if kept.get(name) != gallery.get(name))
    assert not stale, "run python derivations/build.py"


def test_the_gallery_compiles_with_no_line_too_wide(gallery, tex_faults):
    assert tex_faults({name: text for name, text in gallery.items() if name.endswith(".tex")}) == []
