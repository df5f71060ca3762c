import os
import re
import shutil
import subprocess
import tomllib
from html.parser import HTMLParser
from importlib.resources import files
from string import Formatter

import pytest

import symreg
from symreg.core import tree as t
from symreg.document import render
from symreg.document.blocks import Display, Document, Paragraph
from symreg.document.catalogue import catalogue, entries, wording

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
NAMES = ["a_b & 50%", "$x$", "</script>", r"\input{x}", "[b]*#~^|", "é α² Ж"]
DATA = {"y": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]}
DATA |= {
    name: [(k * k * (j + 2) + j * k) % (13 + j) for k in range(12)] for j, name in enumerate(NAMES)
}
MODEL = "y = " + " + ".join(f"c{k}*`{name}`" for k, name in enumerate(NAMES))


@pytest.fixture(scope="module")
def awkward():
    return symreg.derive(MODEL, DATA)


def pdf_text(path):
    return subprocess.run(["pdftotext", path, "-"], capture_output=True, text=True).stdout


@needs_tex
def test_names_stay_text_in_a_pdf(awkward, tmp_path):
    awkward.save(tmp_path / "page.pdf")
    text = pdf_text(tmp_path / "page.pdf").replace(" ", "")
    assert all(name.replace(" ", "") in text for name in NAMES[:4])
    assert os.listdir(tmp_path) == ["page.pdf"]


def test_names_stay_text_in_html(awkward):
    class Reader(HTMLParser):
        words, scripts = "", 0

        def handle_data(self, data):
            self.words += data

        def handle_endtag(self, tag):
            self.scripts += tag == "script"

    reader = Reader()
    reader.feed(awkward.render("html"))
    assert all(name in reader.words for name in NAMES)
    assert reader.scripts == 1


def test_names_stay_text_in_markdown(awkward):
    page = awkward.render("md")
    prose = re.sub(r"```math.*?```|\$`.*?`\$", "", page, flags=re.DOTALL)
    assert r"a\_b \& 50%" in prose
    assert "</script>" not in page
    assert "$x$" not in page
    assert r"\operatorname" not in page


def test_a_name_cannot_send_the_terminal_a_command():
    name = "\x1b[2Jx"
    shown = str(symreg.fit(f"y = m*`{name}`", {name: [1, 2, 3], "y": [2, 4, 7]}))
    assert "\x1b" not in shown
    assert r"\x1b[2Jx" in shown


@needs_tex
def test_a_korean_derivation_compiles(tmp_path):
    if not subprocess.run(["kpsewhich", "kotex.sty"], capture_output=True).stdout:
        pytest.skip("needs ko.TeX")
    data = {"광고비": [1, 2, 4, 7, 8], "매출": [3, 4, 9, 14, 15]}
    derivation = symreg.derive("매출 = m*광고비 + b", data, topic="all", lang="ko")
    derivation.save(tmp_path / "page.pdf")
    text = re.sub(r"\s", "", pdf_text(tmp_path / "page.pdf"))
    terms = (
        "손실함수",
        "편미분",
        "연쇄법칙",
        "정규방정식",
        "경사하강법",
        "학습률",
        "잔차",
        "최대우도추정",
        "예측구간",
    )
    assert [term for term in (*terms, "광고비") if term not in text] == []


@needs_tex
def test_a_fragment_can_be_input_twice(tmp_path):
    symreg.derive("y = m*x + b").save(tmp_path / "line.tex", fragment=True)
    needs = (tmp_path / "line.tex").read_text().splitlines()[0].removeprefix("% Needs ")
    body = r"\begin{document}\input{line}\input{line}\end{document}"
    (tmp_path / "notes.tex").write_text(r"\documentclass{article}" + needs + body)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "notes.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert pdf_text(tmp_path / "notes.pdf").count("Least squares") == 2


def test_without_tex_the_message_offers_html(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(symreg.OptionError, match=r"\.html"):
        symreg.derive("y = m*x").save(tmp_path / "page.pdf")


def test_markdown_keeps_its_figures_in_a_folder(tmp_path):
    symreg.demo().save(tmp_path / "my notes.md")
    links = re.findall(r"!\[\]\((.*?)\)", (tmp_path / "my notes.md").read_text())
    assert links == ["my-notes-figures/fit.png", "my-notes-figures/contour.png"]
    assert all((tmp_path / link).read_bytes().startswith(b"\x89PNG") for link in links)


def test_a_long_formula_is_split_to_fit_mathjax():
    terms = [t.Name(f"long_name_{k}") for k in range(300)]
    page = render(Document("", (Display((t.add(*terms),)),)), "md")
    assert max(map(len, re.findall(r"```math(.*?)```", page, flags=re.DOTALL))) < 5120
    assert page.count("long") == 300


def test_both_languages_have_the_same_phrases_and_slots():
    def slots(lang):
        parse = Formatter().parse
        return {key: {p[1] for p in parse(text)} - {None} for key, text in catalogue(lang).items()}

    assert slots("ko") == slots("en")


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_a_phrase_stands_in_one_file(lang):
    pages = files("symreg.document").joinpath("text", lang).iterdir()
    keys = [key for page in pages for key, _ in entries(tomllib.loads(page.read_text("utf-8")))]
    assert sorted(keys) == sorted(catalogue(lang))
    assert {key: wording(lang, key) for key in keys} == catalogue(lang)


def test_a_figure_that_fails_leaves_a_note_and_the_rest_of_the_page(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("matplotlib.font_manager.fontManager.ttflist", [])
    symreg.demo(lang="ko").save(tmp_path / "page.md")
    assert all(words in (tmp_path / "page.md").read_text() for words in ("fonts-nanum", "편미분"))
    assert "fonts-nanum" in caplog.text


def test_prose_does_not_break_inside_a_short_formula():
    words = Paragraph(("x" * 94, t.Name("m", accent="hat") - t.Name("m")))
    assert "\nm̂ − m\n" in render(Document("", (words,)))


def compiled(folder, name, engine="pdflatex"):
    command = [engine, "-halt-on-error", "-interaction=nonstopmode", f"{name}.tex"]
    log = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
    return pdf_text(folder / f"{name}.pdf"), log.decode(errors="replace")


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex", "xelatex"])
def test_every_engine_prints_accented_names(tmp_path, engine):
    if not shutil.which(engine):
        pytest.skip(f"needs {engine}")
    title = "„a“ «b» € £ ¥ ₩ ‰ § © ½"
    page = symreg.derive("größe = m*łączny + `b (€)`", inputs="łączny", title=title)
    page.save(tmp_path / "page.tex")
    text, _ = compiled(tmp_path, "page", engine)
    assert title.replace(" ", "") in text.replace(" ", "")
    assert "U+" not in text
    assert "größe" in text
    assert "łączny" in text


@needs_tex
def test_a_fragment_fits_a_slide(tmp_path):
    data = {"łączny": range(12), "größe": DATA["y"]}
    derivation = symreg.derive("größe = m*łączny + b", data, topic="uncertainty")
    derivation.save(tmp_path / "line.tex", fragment=True)
    needs = derivation._repr_latex_().splitlines()[0].removeprefix("% Needs ")
    frame = r"\begin{frame}[allowframebreaks]\input{line}\end{frame}"
    talk = rf"\documentclass{{beamer}}\usepackage{{lmodern}}{needs}\begin{{document}}{frame}"
    (tmp_path / "talk.tex").write_text(talk + r"\end{document}")
    text, log = compiled(tmp_path, "talk")
    assert "Set the gradient to zero" in text
    assert "Overfull" not in log


def test_no_line_of_a_formula_starts_with_a_comma():
    names = ["petal length (cm)", "sepal width (cm)"]
    page = symreg.derive("y = a*`{}` + b*`{}`".format(*names), inputs=names).render("html")
    assert '<mo form="infix">,</mo></math>' in page
    assert not re.search('<math[^>]*><mo form="infix">,', page)


def test_a_wrong_line_stands_out_in_html():
    report = symreg.check("y = m*x", gradient={"m": "2*sum(x*(y - m*x))"})
    assert '<span class="false">✗</span>' in report.render("html")


def test_no_slide_ends_in_the_middle_of_an_equation():
    fragment = symreg.derive("`petal width (cm)` ~ `petal length (cm)`").render("fragment")
    rows = re.findall(r"^(.*&.*) \\\\(\*?)$", fragment, re.MULTILINE)
    steps = [(row, kept) for row, kept in rows if not row.startswith("& ")]
    assert {(r"\why" in row, kept) for row, kept in steps} == {(True, ""), (False, "*")}
    assert not any(row.rstrip().endswith("= 2") for row, _ in steps)


def test_a_korean_particle_stays_with_its_formula():
    page = symreg.derive("y = m*x + b", lang="ko").render("html")
    assert "</math>의</span> 값을 구한다" in page
