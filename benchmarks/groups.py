"""Curves with shared parameters and parameters for each level: are they found, and at what cost?"""

import time
import warnings
from contextlib import suppress
from statistics import median

import numpy as np

import symreg
from benchmarks.timing import Result

DOSES = np.r_[0, np.geomspace(1e-9, 1e-4, 11)]
# The model, its inputs, the range of each parameter, and the noise. A name that is followed by
# [g] is drawn for each level. Every range is drawn on a logarithmic scale.
CURVES = {
    "Michaelis-Menten": (
        "y = V[g]*x/(K[g] + x)",
        np.geomspace(0.02, 2, 12),
        {"V": (100, 250), "K": (0.03, 0.3)},
        5,
    ),
    "logistic, own EC50": (
        "y = a + (b - a)/(1 + (c[g]/x)^h)",
        DOSES,
        {"a": (1, 10), "b": (80, 120), "c": (1e-8, 1e-5), "h": (0.7, 2)},
        3,
    ),
    "logistic, own top and slope": (
        "y = a + (b[g] - a)/(1 + (c[g]/x)^h[g])",
        DOSES,
        {"a": (1, 10), "b": (50, 200), "c": (3e-8, 1e-6), "h": (0.7, 1.3)},
        1,
    ),
    "decay": (
        "y = c + A[g]*exp(-k[g]*x)",
        np.linspace(0, 50, 12),
        {"c": (1, 5), "A": (10, 1000), "k": (0.02, 0.4)},
        0.5,
    ),
    "peak": (
        "y = b + A[g]*exp(-((x - m[g])/w)^2)",
        np.linspace(400, 700, 40),
        {"b": (1, 5), "A": (10, 50), "m": (430, 670), "w": (12, 30)},
        0.5,
    ),
}
FORMULAS = {
    "Michaelis-Menten": lambda x, V, K: V * x / (K + x),
    "decay": lambda x, c, A, k: c + A * np.exp(-k * x),
    "peak": lambda x, b, A, m, w: b + A * np.exp(-(((x - m) / w) ** 2)),
}


def logistic(x, a, b, c, h):
    return a + (b - a) * x**h / (x**h + c**h)


def simulated(name, levels, seed):
    """The model, its data, and the values that made them."""
    model, inputs, ranges, noise = CURVES[name]
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(levels), len(inputs))
    labels, x = np.array([f"L{k:04}" for k in range(levels)]), np.tile(inputs, levels)
    truth, on_rows = {}, {}
    for key, ends in ranges.items():
        values = np.exp(rng.uniform(*np.log(ends), levels))
        is_own = f"{key}[g]" in model
        on_rows[key] = values[g] if is_own else values[0]
        keys = [f"{key}[{label}]" for label in labels] if is_own else [key]
        truth |= dict(zip(keys, values.tolist(), strict=False))
    y = FORMULAS.get(name, logistic)(x, **on_rows) + rng.normal(0, noise, len(x))
    return model, {"g": labels[g], "x": x, "y": y}, truth


def case(name, levels, tables=5):
    """A table counts as found if the fit is as good as the one from the true values."""
    found, own, pooled = 0, [], []
    for seed in range(tables):
        model, data, truth = simulated(name, levels, seed)
        start = time.process_time()
        fit = symreg.fit(model, data)
        own.append(time.process_time() - start)
        with suppress(symreg.MathError):
            symreg.fit(model.replace("[g]", ""), data)
        pooled.append(time.process_time() - start - own[-1])
        best = symreg.fit(model, data, start=truth)
        found += fit.converged and fit.loss <= best.loss * (1 + 1e-8)
    peer, note = "the same rows as one curve", f"found {found} of {tables}"
    return Result(f"{name}, {levels:,} levels", median(own), peer, median(pooled), note=note)


def run():
    with warnings.catch_warnings(action="ignore", category=symreg.NotConverged):
        return [case(name, levels) for name in CURVES for levels in (3, 25, 1000)]
