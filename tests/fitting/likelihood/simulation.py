"""How often 95% intervals hold the truth. For the whole study, run this file with no arguments."""

import numpy as np
from scipy import special

import symreg

ROWS, REPEATS = 200, 1000
A, B = 0.5, 0.8


def clustered(rng, x):
    return A + B * x + rng.normal(size=len(x)) + rng.normal(size=len(x) // 5).repeat(5)


# Each model, its options, the true parameters, and how to draw a response at the inputs x.
STUDIES = [
    ("y ~ Normal(a + b*x, s)", {}, [A, B, 2], lambda r, x: r.normal(A + B * x, 2)),
    ("y ~ Normal(a + b*x, 2 + x)", {}, [A, B], lambda r, x: r.normal(A + B * x, 2 + x)),
    ("y ~ LogNormal(a + b*x, s)", {}, [A, B, 2], lambda r, x: r.lognormal(A + B * x, 2)),
    ("y ~ Laplace(a + b*x, s)", {}, [A, B, 2], lambda r, x: r.laplace(A + B * x, 2)),
    ("y ~ StudentT(k, m, s)", {}, [3, A, 2], lambda r, x: A + 2 * r.standard_t(3, len(x))),
    ("y ~ Exponential(k)", {}, [2], lambda r, x: r.exponential(1 / 2, len(x))),
    ("y ~ Gamma(k, r)", {}, [3, 2], lambda r, x: r.gamma(3, 1 / 2, len(x))),
    ("y ~ Beta(a, b)", {}, [3, 2], lambda r, x: r.beta(3, 2, len(x))),
    ("y ~ Bernoulli(p)", {}, [0.2], lambda r, x: r.binomial(1, 0.2, len(x))),
    ("y ~ Geometric(p)", {}, [0.2], lambda r, x: r.geometric(0.2, len(x)) - 1),
    (
        "y ~ Categorical(p)",
        {},
        [0.2, 0.3, 0.5],
        lambda r, x: r.choice(3, len(x), p=[0.2, 0.3, 0.5]),
    ),
    (
        "y ~ Weibull(k, exp(a + b*x))",
        {"event": "y < 2"},
        [1.5, A, B],
        lambda r, x: np.minimum(np.exp(A + B * x) * r.weibull(1.5, len(x)), 2),
    ),
    (
        "y/9 ~ x",
        {"family": "binomial", "link": "probit"},
        [A, B],
        lambda r, x: r.binomial(9, special.ndtr(A + B * x)),
    ),
    ("y ~ x", {"family": "poisson"}, [A, B], lambda r, x: r.poisson(np.exp(A + B * x))),
    (
        "y ~ x",
        {"family": "gamma", "link": "log"},
        [A, B, 3],
        lambda r, x: r.gamma(3, np.exp(A + B * x) / 3),
    ),
    (
        "y ~ x",
        {"family": "negbin"},
        [A, B, 1],
        lambda r, x: r.poisson(r.exponential(np.exp(A + B * x))),
    ),
    (
        "y ~ x",
        {"family": "poisson", "errors": "robust"},
        [A, B],
        lambda r, x: r.poisson(r.exponential(np.exp(A + B * x))),
    ),
    ("y ~ x", {"errors": "cluster=group"}, [A, B], clustered),
    (
        "y ~ x",
        {"family": "gamma", "link": "log", "event": "y < 2"},
        [A, B, 3],
        lambda r, x: np.minimum(r.gamma(3, np.exp(A + B * x) / 3), 2),
    ),
    (
        "y ~ Laplace(a + b*x, s)",
        {"event": "y < 2"},
        [A, B, 2],
        lambda r, x: np.minimum(r.laplace(A + B * x, 2), 2),
    ),
]


def coverage(text, options, truth, draw, repeats, rows=ROWS):
    """For each parameter, the share of its intervals that hold it."""
    rng, model = np.random.default_rng(0), symreg.Model(text, **options)
    x, held = np.linspace(-1, 1, rows), []
    for _ in range(repeats):
        data = {"x": x, "y": draw(rng, x), "group": np.arange(rows) // 5}
        fit = symreg.fit(model, data, summary_rows="keep")
        low, high = map(np.hstack, zip(*fit.conf_int().values(), strict=True))
        held.append((low <= truth) & (truth <= high))
    return np.mean(held, axis=0)


if __name__ == "__main__":
    for study in STUDIES:
        print(study[0], *study[1].values(), coverage(*study, REPEATS), flush=True)
