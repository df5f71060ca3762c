"""The lecturer's controls."""

import re

import pytest

import symreg
from symreg.document.blocks import Figure, Heading

LINE = "y = m*x + b"
DATA = {"x": [1, 2, 3, 4], "y": [55, 58, 70, 76]}


def outline(derivation):
    blocks = (b for b in derivation.document().blocks if isinstance(b, Heading | Figure))
    return [b.name if isinstance(b, Figure) else b.title.key.partition(".")[0] for b in blocks]


@pytest.mark.parametrize(("format", "title"), [("html", "&lt;b&gt; 5%"), ("tex", r"5\%")])
def test_a_title_stays_text(format, title):
    page = symreg.derive(LINE, title="<b> 5%").render(format)
    assert title in page
    assert "Least squares for" not in page


def test_an_exercise_keeps_its_answers_for_the_end():
    sheet, solutions = str(symreg.derive(LINE, DATA, exercise=True)).split("Solutions")
    for answer in ("−2 Σ xᵢ rᵢ", "S_xy/S_xx", "ȳ − m x̄", "= 7.5"):
        assert answer not in sheet
        assert answer in solutions
    assert sheet.count("Exercise") == solutions.count("Exercise") > 3
    assert not any("✓" in line for line in sheet.splitlines() if "____" in line)


@pytest.mark.parametrize("format", ["tex", "md", "html"])
def test_every_format_has_blanks(format):
    page = symreg.derive("y = w @ x + b", exercise=True, lang="ko").render(format)
    assert r"\underline" in page or 'class="blank"' in page


def test_topics_come_as_asked_each_with_its_figures():
    found = outline(symreg.derive(LINE, DATA, topic=["descent", "matrix"]))
    places = [found.index(name) for name in ("fit", "descent_topic", "contour", "rates", "matrix")]
    assert places == sorted(places)
    assert "contour" not in outline(symreg.derive(LINE, DATA, topic="uncertainty"))


def test_columns_label_the_figures_and_leave_the_algebra():
    data = {"cups": DATA["x"], "score": DATA["y"]}
    derivation = symreg.derive(LINE, data, columns={"x": "cups", "y": "score"})
    assert derivation.gradient["m"] == "-2*sum(x*(y - (m*x + b)))"
    axes = next(b for b in derivation.blocks if isinstance(b, Figure)).draw().axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("cups", "score")


def test_qr_is_a_topic_of_its_own():
    assert "QR" not in str(symreg.derive(LINE, topic="matrix"))
    assert "R β = Qᵀ y" in str(symreg.derive(LINE, topic="qr"))


def test_full_detail_centres_the_sums():
    assert "= Σ xᵢ yᵢ − ȳ Σ xᵢ − x̄ Σ yᵢ + n x̄ ȳ" in str(symreg.derive(LINE, detail="full"))


def test_the_page_says_which_column_each_letter_stands_for():
    data = {"cups": DATA["x"], "score": DATA["y"]}
    page = str(symreg.derive(LINE, data, columns={"x": "cups", "y": "score"}))
    assert "Inputs: x (cups). Response: y (score)." in page


def test_the_label_of_an_exercise_does_not_split_a_sentence():
    sheet = str(symreg.derive(LINE, exercise=True)).split("Solutions")[0]
    assert re.search(r"Exercise \d\. Provided that", sheet)


def test_the_path_of_a_search_stands_with_its_result_and_before_the_topics():
    found = outline(symreg.derive("y = a*exp(k*x)", DATA, topic="newton"))
    assert found.index("fit") < found.index("contour") < found.index("newton")
