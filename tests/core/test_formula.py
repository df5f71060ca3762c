import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import symreg

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        **{name: rng.uniform(1, 2, 90) for name in "yxz"},
        "g": rng.choice(["b", "a", "c d"], 90),
        "h": rng.choice(["No", "Yes"], 90),
        "k": rng.choice([2, 10, 5], 90),
    }
)


@pytest.mark.parametrize(
    "terms",
    [
        *("1", "x*z", "x - 1", "0 + x + g", "x*g", "x:g", "g*h", "g:h", "g:h - 1", "h + g:h"),
        *("C(k) + x", "(x + z + h)**2", "x*z - x", "x + I(x**2) + I(x*z)", "log(x) + z:log(x)"),
        *("np.log(x) + I(z**-1)", "log(I(x*z))", "(x*z)**2", "x - 1 - 0", "g*h*C(k)"),
    ],
)
def test_a_formula_has_the_keys_and_values_of_statsmodels(terms):
    log = np.log  # noqa: F841 (the formula looks it up)
    expected = smf.ols(f"y ~ {terms}", TABLE).fit().params.to_dict()
    assert dict(symreg.fit(f"y ~ {terms}", TABLE).params) == pytest.approx(expected, rel=1e-7)


def test_the_dot_is_every_other_column():
    assert list(symreg.fit("y ~ . - k", TABLE).params) == [
        *("Intercept", "x", "z", "g[T.b]", "g[T.c d]", "h[T.Yes]")
    ]


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("x + x^2", "I(x^2)"),
        ("x + x*x", "I(x*x)"),
        ("x + (x - 1)^2", "I((x - 1)^2)"),
        ("z + (x - 1)", "I(x - 1)"),
        ("g/x", "a + a:b"),
        ("x z", "is missing"),
        ("{x + z}", "round"),
        (". - kk", 'no column "kk"'),
        ("x + y", "both sides"),
    ],
)
def test_a_term_that_would_be_dropped_or_misread_is_refused(terms, cause):
    with pytest.raises(symreg.ModelError, match=re.escape(cause)):
        symreg.fit(f"y ~ {terms}", TABLE)


@pytest.mark.parametrize(("loss", "link"), [("bce", "sigmoid"), ("poisson", "exp")])
def test_the_loss_chooses_the_link(loss, link):
    assert symreg.Model("y ~ x", loss).resolve().model_text == f"y = {link}(beta_0 + beta_1*x)"
