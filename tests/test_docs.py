"""The manual's examples run, in the order in which each page gives them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import symreg
from symreg import cli

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return tmp_path


def commands(block):
    """A block with a here-document is one command. Otherwise each line is."""
    return [block] if "<<" in block else block.replace("\\\n", "").splitlines()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, scratch, monkeypatch, run):
    monkeypatch.chdir(scratch / page.parent.relative_to(ROOT))
    monkeypatch.syspath_prepend(Path.cwd())
    names = {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for command in filter(str.strip, commands(block)) if language == "sh" else ():
            expected = re.search(r"# status (\d)\s*$", command)
            if command.startswith("symreg ") and not re.search(r" (\||>|<|&&) ", command):
                done = run(*shlex.split(command, comments=True)[1:])
                status, errors = done.status, done.err
            else:
                done = subprocess.run(["bash", "-ec", command], capture_output=True, text=True)
                status, errors = done.returncode, done.stderr
            assert status == (int(expected[1]) if expected else 0), f"{command}\n{errors}"


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"(?:\]\(|src=\")(?!https?:)([^)\"]+)", page.read_text()):
        path, _, heading = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not heading or heading in anchors(target), link


def test_the_reference_pages_name_every_option_and_public_name():
    options = {
        spelling
        for command in cli.symreg.commands.values()
        for option in command.params
        for spelling in option.opts
        if spelling.startswith("-")
    }
    listed = re.findall(r"`(-[\w-]+)", (ROOT / "docs" / "commands.md").read_text())
    assert options - set(listed) == set()
    named = re.findall(r"`(?:symreg\.)?(\w+)", (ROOT / "docs" / "python.md").read_text())
    assert set(symreg.__all__) - set(named) == set()


def test_the_notebook_runs_and_its_results_typeset_themselves(scratch):
    import nbclient
    import nbformat

    notebook = nbformat.read(scratch / "docs" / "tutorial.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=scratch / "docs", kernel_name="python3")
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert sum("<math" in data.get("text/html", "") for data in shown) >= 4
    assert any("image/png" in data for data in shown)
