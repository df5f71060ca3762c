import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import symreg
from symreg.sklearn import Regressor

rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (30, 2))
Y = 1 + X @ [2, -1] + rng.normal(size=30)


def test_the_default_scores_as_linear_regression_in_a_pipeline():
    ours, theirs = (make_pipeline(StandardScaler(), e) for e in (Regressor(), LinearRegression()))
    assert cross_val_score(ours, X, Y) == pytest.approx(cross_val_score(theirs, X, Y))


def test_a_grid_search_over_a_penalty_agrees_with_ridge():
    ridge = Regressor("y = a*u + c*v + b", "sse + lambda*(a^2 + c^2)", inputs="u,v")
    ours = GridSearchCV(ridge, {"set": [{"lambda": v} for v in (0, 1, 30)]}, error_score="raise")
    theirs = GridSearchCV(Ridge(), {"alpha": [0, 1, 30]})
    scores = [search.fit(X, Y).cv_results_["mean_test_score"] for search in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_frame_keeps_its_names_and_its_categories():
    frame = pd.DataFrame({"area": X[:, 0], "kind": ["flat", "house"] * 15}, index=range(30, 0, -1))
    price = pd.Series(3 * frame.area + 5 * (frame.kind == "house"))
    fitted = Regressor("price ~ area + kind").fit(frame, price)
    assert fitted.params_["kind[T.house]"] == pytest.approx(5)
    assert fitted.predict(frame) == pytest.approx(price.to_numpy())


@pytest.mark.parametrize("model", ["y = a*x^k", "h(x1) = a*x1^k", "a*x^k = rate"])
def test_a_single_column_is_x_or_x1(model):
    fitted = Regressor(model).fit(X[:, :1], 3 * X[:, 0] ** 1.5)
    assert fitted.params_ == pytest.approx({"a": 3, "k": 1.5})
    assert fitted.score(X[:, 1:], 3 * X[:, 1] ** 1.5) == pytest.approx(1)


def test_a_transformed_response_is_refused():
    with pytest.raises(symreg.ModelError, match="TransformedTargetRegressor"):
        Regressor("log(y) = a*x1 + b").fit(X, Y)


def test_without_scikit_learn_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r"Install symreg-derive\[sklearn\]"):
        runpy.run_path(symreg.sklearn.__file__)


@pytest.mark.parametrize("name", ["y", "Unnamed: 0", "Intercept", " x", "pi"])
def test_no_feature_is_lost_to_its_name(name):
    frame = pd.DataFrame({"x": X[:, 0], name: X[:, 1], "z": X[:, 0] ** 2})
    ours, theirs = Regressor().fit(frame, Y), LinearRegression().fit(frame, Y)
    assert list(ours.params_.values()) == pytest.approx([theirs.intercept_, *theirs.coef_])
    assert ours.predict(frame) == pytest.approx(theirs.predict(frame))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_passes_the_checks_of_scikit_learn():
    results = check_estimator(Regressor(), on_fail=None)
    assert len(results) > 40
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []
