import json
import subprocess
import sys

import pytest


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("x,one,g,y\n1,1,a,3\n2,1,b,4\n4,1,a,9\n7,1,b,14\n8,1,a,\n")
    return path


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_has_the_promised_keys(run, table):
    found = strict(run("fit", "y = m*x + b", table, "--json").out)
    assert found["params"] == {"m": 40 / 21, "b": 5 / 6}
    assert found["stderr"]["m"] == pytest.approx((17 / 42 / 21) ** 0.5)
    assert found["loss"] == pytest.approx(17 / 21)
    assert [found[k] for k in ("n", "dropped", "converged", "method")] == [
        4,
        1,
        True,
        "closed-form",
    ]


@pytest.mark.parametrize("model", ["x = m*x2 + b", "one = m*x + b", "x = a*exp(k*lx)"])
def test_an_exact_fit_prints_and_has_no_nan_in_its_json(run, tmp_path, model):
    path = tmp_path / "exact.csv"
    path.write_text("x,x2,lx,one\n1,2,0,1\n2,4,1,1\n4,8,2,1\n8,16,3,1\n")
    assert strict(run("fit", model, path, "--json").out)["loss"] < 1e-25
    assert "nan" not in run("fit", model, path).out


@pytest.mark.parametrize(
    ("lang", "words"),
    [("en", ["std. error", "Adjusted R²", "extrapolated"]), ("ko", ["표준오차", "외삽"])],
)
def test_the_summary_speaks_each_language(run, table, lang, words):
    done = run("fit", "y = m*x + b", table, "--lang", lang, "--predict", "x=9", "--folds", 4)
    assert (done.status, done.err) == (0, "")
    assert all(word in done.out for word in [*words, "1.90476", "17.9762"])


@pytest.mark.parametrize(
    "points", [["x=0,21"], ["x=0", "x=21"], ["0,21"], ["0", "21"], ["new.csv"]]
)
def test_predict_takes_values_or_a_file(run, table, points, monkeypatch):
    monkeypatch.chdir(table.parent)
    table.with_name("new.csv").write_text("x\n0\n21\n")
    options = [word for point in points for word in ("--predict", point)]
    found = strict(run("fit", "y = m*x + b", table, "--json", *options).out)["predictions"]
    assert [point["mean"] for point in found] == pytest.approx([5 / 6, 40 + 5 / 6])


@pytest.mark.parametrize(("model", "point"), [("y ~ g", "g=b"), ("y ~ C(one2)", "one2=2")])
def test_predict_takes_a_level(run, tmp_path, model, point):
    path = tmp_path / "levels.csv"
    path.write_text("g,one2,y\na,1,3\nb,2,4\na,1,9\nb,2,14\n")
    assert strict(run("fit", model, path, "--json", "--predict", point).out)["predictions"][0][
        "mean"
    ] == pytest.approx(9)


def test_a_narrow_interval_shows_digits_that_differ(run, tmp_path):
    path = tmp_path / "narrow.csv"
    path.write_text("y\n1000.0001\n1000.0002\n1000.0003\n")
    assert "1000.0002" in (out := run("fit", "y ~ 1", path).out)
    assert "[999.999952, 1000.00045]" in out


def test_a_fit_that_has_not_converged_prints_its_result_and_fails(run, table):
    done = run("fit", "y = m*x + b", table, "--rate", 1e-4, "--max-steps", 5)
    assert done.status == 1
    assert "NOT CONVERGED" in done.out
    assert done.err.startswith("error: not converged")


def test_undetermined_parameters_fail_with_status_1(run, table):
    done = run("fit", "y = m*x + c*one + b", table)
    assert (done.status, done.out) == (1, "")
    assert "only b + c" in done.err


def test_a_bare_objective_is_minimised(run):
    found = strict(run("fit", "(x - 3)^2 + 4", "--json").out)
    assert (found["params"], found["stderr"]) == ({"x": pytest.approx(3)}, None)


def test_the_summary_can_be_saved(run, table):
    assert run("fit", "y = m*x + b", table, "-o", table.with_name("fit.md")).status == 0
    assert "1.90476" in table.with_name("fit.md").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method closedform", 'Did you mean "closed-form"'),
        ("--method qr --loss mae", "needs least squares"),
        ("--method qr --rate 0.1", "takes no --rate"),
        ("--start m=fast", "no number"),
        ("--start k=1", "not a parameter"),
        ("--bounds m=3", "LOW:HIGH"),
        ("--bounds m=3:1", "not below"),
        ("--split 80", "shares"),
        ("--split 99,1", "none of the 4 rows"),
        ("--folds 9", "between 2 and"),
        ("--level 95", "between 0 and 1"),
        ("--seed -1", "negative"),
        ("--predict z=1", 'needs a value for "x"'),
        ("--predict x=1 --predict z=2", "same inputs"),
        ("--predict absent.csv", "absent.csv"),
        ("--loss sse+lambda*m^2", "--set lambda"),
    ],
)
def test_a_bad_option_gets_one_line(run, table, options, message):
    done = run("fit", "y = m*x + b", table, *options.split())
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err


def test_a_small_fit_loads_no_heavy_library(table):
    script = (
        "import sys, symreg\n"
        f"str(symreg.fit('y = m*x + b', {str(table)!r}))\n"
        "print({'numba', 'pandas', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_korean_names_the_intercept(run, table):
    out = run("fit", "y ~ x", table, "--lang", "ko").out
    assert "절편" in out
    assert "Intercept" not in out
