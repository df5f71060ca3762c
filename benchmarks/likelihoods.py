"""Maximum-likelihood fits with standard errors, beside SciPy's and statsmodels's.

SciPy gives no errors, so its time is that of the estimates alone. Peers are handed a ready matrix.
"""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

import symreg
from benchmarks.timing import Result, best

SIZES = (200, 10**4, 10**6)
TERMS = 5

Case = tuple[str, dict[str, str], np.ndarray, str, Callable[[], object]]


def cases(x: np.ndarray, rng: np.random.Generator) -> Iterator[Case]:
    import statsmodels.api as sm
    from scipy import stats

    n, design = len(x), sm.add_constant(x)
    z = x @ rng.normal(size=TERMS) / 4
    y = 3 * rng.weibull(1.5, n)
    yield "y ~ Weibull(k, s)", {}, y, "SciPy", lambda: stats.weibull_min.fit(y, floc=0)
    y = rng.standard_t(4, n)
    yield "y ~ StudentT(df, m, s)", {}, y, "SciPy", lambda: stats.t.fit(y)
    y = rng.poisson(np.exp(1 + z)).astype(float)
    peer = "statsmodels"
    yield "y ~ .", {"family": "poisson"}, y, peer, lambda: sm.Poisson(y, design).fit(disp=0).bse
    y = 1.0 * (z > rng.normal(size=n))
    probit = {"family": "binomial", "link": "probit"}
    yield "y ~ .", probit, y, peer, lambda: sm.Probit(y, design).fit(disp=0).bse
    y = rng.gamma(3, np.exp(z))
    gamma, family = {"family": "gamma", "link": "log"}, sm.families.Gamma(sm.families.links.Log())
    yield "y ~ .", gamma, y, peer, lambda: sm.GLM(y, design, family).fit().bse
    y = rng.poisson(rng.gamma(3, np.exp(z))).astype(float)
    negbin = {"family": "negbin"}
    yield "y ~ .", negbin, y, peer, lambda: sm.NegativeBinomial(y, design).fit(disp=0).bse


def run() -> Iterator[Result]:
    for n in SIZES:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n, TERMS))
        inputs = {f"x{j}": x[:, j].copy() for j in range(TERMS)}
        for text, options, y, peer, job in cases(x, rng):
            model, data = symreg.Model(text, **options), inputs | {"y": y}
            with warnings.catch_warnings(action="ignore"):
                jobs = (lambda: symreg.fit(model, data).stderr), job  # noqa: B023
                ours, theirs = best(*jobs, rounds=1 if n > 10**5 else 5)
            yield Result(
                f"{' '.join([text, *options.values()])}, {n:,} rows", ours, peer, theirs, 2
            )
