import json
import subprocess
import sys

import pytest

LINE = "y = m*x + b"


def test_json_holds_the_gradient_the_solution_and_the_steps(run):
    result = json.loads(run("derive", LINE, "--json").out)
    assert (result["parameters"], result["inputs"]) == (["m", "b"], ["x"])
    assert result["gradient"]["m"] == "-2*sum(x*(y - (m*x + b)))"
    assert set(result["solution"]) == {"m", "b"}
    assert result["steps"][0]["rule"] == "term_by_term"
    assert all(step["verdict"] == "proved" and "=" in step["latex"] for step in result["steps"])


def test_a_fragment_has_no_preamble(run, tmp_path):
    assert run("derive", LINE, "-o", tmp_path / "whole.tex").out == ""
    assert r"\documentclass" in (tmp_path / "whole.tex").read_text()
    fragment = run("derive", LINE, "--fragment").out
    assert r"\partial" in fragment
    assert r"\documentclass" not in fragment


def test_single_choices_are_laid_over_a_preset(run):
    choices = ("--notation", "cost", "--count-name", "K", "--index-name", "j")
    out = run(
        "derive", "H(x) = Wx + b", "--loss", "mse", *choices, "--index-style", "superscript"
    ).out
    assert "Cost(W, b) = (1/K) Σ (H(x⁽ʲ⁾) − y⁽ʲ⁾)²" in out


def test_every_topic_is_worded_in_korean(run):
    out = run("derive", LINE, "--topic", "all", "--lang", "ko").out
    assert all(term in out for term in ("연쇄 법칙", "정규방정식", "학습률"))
    assert " the " not in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--topic", "matrx"], 'Did you mean "matrix"?'),
        (["--detail", "0"], "Use full, normal, results."),
        (["--notation", "0"], "Use default, ml, cost, stats."),
        (["--count-name", "m"], "which is in use"),
        (["--count-name", "K", "--loss-name", "K"], "which is in use"),
        (["--loss-name", r"\input{x}"], "takes a name"),
        (["--index-style", "up"], "subscript or superscript"),
        (["-o", "line.docx"], "must end in"),
    ],
)
def test_a_bad_option_gets_one_line(run, options, message):
    result = run("derive", LINE, *options)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_deriving_without_data_loads_no_numerical_library():
    code = f"import sys, symreg; str(symreg.derive({LINE!r})); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "sympy" in loaded.split()
    assert {"numpy", "scipy", "numba", "matplotlib", "pyarrow"}.isdisjoint(loaded.split())


def test_an_objective_may_start_with_a_minus_sign(run):
    result = json.loads(run("derive", "-logdet(X) + trace(S @ X)", "--params", "X", "--json").out)
    assert result["solution"] == {"X": "S**(-1)"}
