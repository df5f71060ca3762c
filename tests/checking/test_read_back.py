"""What is printed is what was proved: symreg's own LaTeX, read as a stranger's notes would be."""

import re
from dataclasses import replace

import pytest
from hypothesis import assume, given, settings

import symreg
from derivations.build import GALLERY, chapters
from symreg.api.model import prepare
from symreg.checking.notes.lines import check_text, read_chains
from symreg.checking.notes.naming.meaning import interpret
from symreg.checking.notes.naming.spelling import readings
from symreg.checking.notes.naming.vocabulary import Vocabulary
from symreg.checking.notes.reading.syntax import Applied
from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.document import latex, render, steps_in
from symreg.document.blocks import Document, Steps
from symreg.proof import equal
from tests.strategies import expressions

EXAMPLES = {f"{c.name}/{e.name}": e for c in chapters().values() for e in c.examples}


class Symbols(Vocabulary):
    """Each name of one step, known by how it is printed and meaning nothing more."""

    def __init__(self, problem, statement, notation):
        super().__init__(problem)
        variables = (name for part in t.walk(statement) for name in getattr(part, "wrt", ()))
        self.table, self.merged, self.functions = {}, {}, set()
        for name in t.names(statement, *variables):
            plain = replace(
                name,
                args=(),
                row=name.row and not name.args,
                sup=tuple(k for k in name.sup if isinstance(k, t.Num)),
            )
            (chain,) = read_chains(problem, f"$${latex(plain, notation)}$$")
            options = readings(chain.sides[0].tree, {})
            key = next((key for key, index in options if bool(index) == plain.row), None)
            self.merged[name] = self.table.setdefault((key, plain.row), plain)
            if name.args:
                self.functions.add(chain.sides[0].tree.text)

    def read(self, tree):
        """In h(x_i) and L(m, b), the bracket is part of the name."""

        def bare(part):
            named = isinstance(part, Applied) and part.name.text in self.functions
            return part.name if named else t.map_children(part, bare)

        return interpret(bare(tree), self)

    def of_model(self, key, index):
        return self.table.get((key, bool(index))) or self.table.get((key, True))

    def unknown(self, tree):
        return []

    def unfold(self, tree, **_):
        return tree


def inert(tree):
    """With each derivative as some other function, since the names depend on nothing."""
    tree = t.map_children(tree, inert)
    for name in getattr(tree, "wrt", ()):
        tree = t.call("atan", getattr(tree, "body", tree) + name)
    return tree


def sides_of(statement):
    if not isinstance(statement, t.Relation):
        return [statement]
    return [statement.left, *sides_of(statement.right)]


def is_scalar_algebra(statement):
    """It has no matrix, expectation, distribution or factorial, which the reader leaves unread."""
    return not any(
        isinstance(part, t.Matrix)
        or getattr(part, "shape", None)
        or getattr(part, "sign", "=") in "∼±"
        or getattr(part, "function", "") in (*t.OPERATORS, "factorial")
        for part in t.walk(statement)
    )


def misprints(derivation, tamper=lambda text: text):
    """The printed lines that do not say what their steps do, and how many were compared."""
    problem, notation = derivation.context.problem, derivation.context.notation
    steps = [step for step in steps_in(derivation.blocks) if is_scalar_algebra(step.statement)]
    found = []
    for step in steps:
        alone = Steps((replace(step, rule="definition", about=()),))
        page = tamper(render(Document("", (alone,), notation), "fragment"))
        (chain,) = read_chains(problem, page)
        symbols = Symbols(problem, step.statement, notation)
        for printed, side in zip(chain.sides, sides_of(step.statement), strict=True):
            assert isinstance(printed.tree, t.Node), (printed.tree, page)
            read, meant = symbols.read(printed.tree), t.substitute(side, symbols.merged)
            if equal(inert(read), inert(meant), Scope()) == "false":
                found.append(page)
    return found, len(steps)


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_each_line_of_the_gallery_says_what_its_step_does(example):
    found, compared = misprints(symreg.derive(example.model, example.table, **example.options))
    assert compared >= 4
    assert not found


@pytest.mark.parametrize(
    "page",
    [
        "least_squares/line_on_data.tex",
        "least_squares/weighted.md",
        "nonlinear/decay.md",
        "losses/logistic.tex",
    ],
)
def test_a_page_of_the_gallery_passes_as_a_user_s_notes(page):
    example = EXAMPLES[page.split(".")[0]]
    text = (GALLERY / page).read_text("utf-8")
    prepared = prepare(example.model, example.table, **example.model_options)
    findings = check_text(*prepared, text, ".md" in page)
    assert len(findings) > 10
    assert not [finding for finding in findings if not finding.ok]


@settings(max_examples=15)
@given(expressions)
def test_random_models_are_printed_as_they_were_proved(expression):
    assume(re.search(r"\bx\b", expression))
    try:
        derivation = symreg.derive(f"y = c*({expression})", inputs="x", detail="full")
    except symreg.SymregError:
        assume(False)
    assert not misprints(derivation)[0]


def test_a_lost_bracket_would_be_noticed():
    derivation = symreg.derive("y = a*exp(-k*t) + c", detail="full")
    assert misprints(derivation, lambda page: re.sub(r"\(([^()]*[+-][^()]*)\)", r"\1", page))[0]


@pytest.mark.parametrize("model", ["y = Phi(b*x + c*(x > 5))", "y = lgamma(a*x) + digamma(b*x)"])
def test_a_page_with_special_functions_passes_as_a_user_s_notes(model, tmp_path):
    symreg.derive(model).save(page := tmp_path / "page.tex")
    findings = check_text(*prepare(model, None), page.read_text("utf-8"), False)
    assert len(findings) > 8
    assert not [finding for finding in findings if not finding.ok]
