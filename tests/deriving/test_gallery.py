import re
import shutil

import pytest

from derivations import build
from derivations.build import GALLERY, SOURCE, chapters, contents

CHAPTERS = chapters()


@pytest.mark.parametrize("name", CHAPTERS)
def test_each_chapter_is_current(name):
    kept = {path.name: path.read_text("utf-8") for path in CHAPTERS[name].files_on_disk()}
    made = CHAPTERS[name].files()
    stale = sorted(file for file in {*kept, *made} if kept.get(file) != made.get(file))
    assert not stale, f"run python derivations/build.py {name}"


def test_the_contents_are_current_and_every_link_leads_to_a_file():
    assert (GALLERY / "README.md").read_text("utf-8") == contents()
    for page in GALLERY.rglob("README.md"):
        links = re.findall(r"\]\((.+?)\)", page.read_text("utf-8"))
        assert links
        assert [link for link in links if not (page.parent / link).is_file()] == []


def test_building_one_chapter_removes_its_stale_files_and_leaves_the_others(tmp_path, monkeypatch):
    for name in ("notations", "losses"):
        (tmp_path / name).mkdir()
        shutil.copy(GALLERY / name / SOURCE, tmp_path / name)
        (tmp_path / name / "stale.md").touch()
    monkeypatch.setattr(build, "GALLERY", tmp_path)
    build.main(["notations"])
    built = {path.name for path in (tmp_path / "notations").iterdir()}
    assert {SOURCE, "README.md", "ml.md", "ml.tex"} <= built
    assert "stale.md" not in built
    assert {path.name for path in (tmp_path / "losses").iterdir()} == {SOURCE, "stale.md"}


def test_the_gallery_compiles_with_no_line_too_wide(tex_faults):
    pages = {f"{p.parent.name}_{p.name}": p.read_text("utf-8") for p in GALLERY.glob("*/*.tex")}
    assert pages
    assert tex_faults(pages) == []
