import numpy as np
import pytest

import symreg
from symreg.fitting.validation import split_rows

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, 20)
DATA = {"x": X, "y": np.exp(X) + rng.normal(size=20) / 5}


def test_a_split_parts_the_rows_by_its_shares_and_its_seed():
    block = (np.arange(50.0),)
    first, again, other = (split_rows(block, [3, 1, 1], seed) for seed in (0, 0, 1))
    assert [len(part[0]) for part in first.values()] == [30, 10, 10]
    assert sorted(np.hstack([*first.values()])[0]) == [*range(50)]
    assert first["test"][0].tolist() == again["test"][0].tolist() != other["test"][0].tolist()


def test_a_split_fits_the_training_rows_and_scores_the_others():
    fit = symreg.fit("y = m*x + b", DATA, split=(0.75, 0.25), seed=3)
    parts = split_rows((DATA["x"], DATA["y"]), (0.75, 0.25), 3)
    line, (x, y) = np.polyfit(*parts["train"], 1), parts["test"]
    assert (fit.n, fit.theta) == (15, pytest.approx(line))
    assert fit.scores["test"].loss == pytest.approx(np.mean((y - np.polyval(line, x)) ** 2))


def test_leaving_one_out_gives_the_press_statistic():
    design = np.column_stack([X, X**0])
    hat = design @ np.linalg.pinv(design)
    press = np.sum(((DATA["y"] - hat @ DATA["y"]) / (1 - hat.diagonal())) ** 2)
    held_out = symreg.fit("y = m*x + b", DATA, folds=20).scores["folds_held_out"]
    assert held_out.rmse**2 * held_out.n == pytest.approx(press)


def test_overfitting_shows():
    wiggly = "y = b + " + " + ".join(f"a{k}*x^{k}" for k in range(1, 11))
    right, wrong = (symreg.fit(model, DATA, folds=5).scores for model in ("y = a*exp(k*x)", wiggly))
    assert wrong["folds_train"].rmse < right["folds_train"].rmse
    assert wrong["folds_held_out"].rmse > 3 * right["folds_held_out"].rmse


def test_descent_records_its_loss_on_the_validation_rows():
    fit = symreg.fit("y = m*x + b", DATA, loss="mse", method="gd", split="60,20,20")
    assert fit.outcome.validation_history[-1] == pytest.approx(fit.scores["validation"].loss)


def test_a_fold_that_leaves_a_level_unseen_is_named():
    with pytest.raises(symreg.MathError, match=r"without fold \d of 4, the data do not determine"):
        symreg.fit("y ~ x + g", DATA | {"g": ["a"] * 19 + ["b"]}, folds=4)


@pytest.mark.parametrize(
    "options",
    [{"epochs": 2.5}, {"folds": 2.5}, {"split": 0.2}, {"start": 3}, {"bounds": [(0, 1), (0, 1)]}],
)
def test_an_option_of_the_wrong_shape_is_named(options):
    with pytest.raises(symreg.SymregError, match=next(iter(options))):
        symreg.fit("y = m*x + b", {"x": [1, 2, 4, 7], "y": [3, 4, 9, 14]}, **options)
