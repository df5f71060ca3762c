"""The trial of `symreg.check`: right and wrong gradients, made by code that shares nothing with it.

A small differentiator over plain SymPy applies the chain rule by hand, and can be told to slip.
"""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import sympy as sp

import symreg
from benchmarks.timing import SYMREG, Result, best, process

a, b, c, x, z, y, w, n, p = sp.symbols("a b c x z y w n p")
total = sp.Function("sum")

MODELS = [
    a * x + b,
    a * x**2 + b * x + c,
    a * x + b * z + c,
    a * sp.exp(-b * x) + c,
    a * x / (b + x),
    a * x**b,
    a * sp.sin(b * x + c),
    a * sp.log(1 + b**2 * x),
    a * sp.exp(-((x - b) ** 2) / (2 * c**2)),
    a * sp.tanh(b * x) + c * z,
    a / (1 + sp.exp(-b * x - c)),
    sp.sqrt(a**2 + x) * b,
    (a * x + b) / (1 + c**2 * x),
]
# Each loss as text, one row's term in the prediction p, the factor before the sum, and the penalty.
LOSSES = [
    ("sse", (y - p) ** 2, sp.S.One, sp.S.Zero),
    ("mse", (y - p) ** 2, 1 / n, sp.S.Zero),
    ("mse/2", (y - p) ** 2, 1 / (2 * n), sp.S.Zero),
    ("sse + 3*a^2", (y - p) ** 2, sp.S.One, 3 * a**2),
    ("mse + 0.01*(a^2 + b^2)", (y - p) ** 2, 1 / n, (a**2 + b**2) / 100),
    ("sum(w*residual^2)", w * (y - p) ** 2, sp.S.One, sp.S.Zero),
    ("mean(log(1 + residual^2))", sp.log(1 + (y - p) ** 2), 1 / n, sp.S.Zero),
]
# Each mistake, and the words by which a report names it.
MISTAKES = {
    "sign": "sign is flipped",
    "factor": "constant factor",
    "mean": "1/n",
    "inner": "inner derivative",
    "term": "term is dropped",
    "penalty": "penalty",
    "other": "another parameter",
    "product": "product of sums",
}


def differentiate(expr: sp.Expr, wrt: sp.Symbol, forgotten: sp.Expr | None = None) -> sp.Expr:
    """The derivative, without the inner derivative of the function `forgotten`."""
    if not expr.has(wrt) or expr == wrt:
        return sp.S(int(expr == wrt))
    slots = [sp.Dummy() if arg.has(wrt) else arg for arg in expr.args]
    outer, slope = expr.func(*slots), sp.S.Zero
    for slot, arg in zip(slots, expr.args, strict=True):
        if arg.has(wrt):
            inner = 1 if expr == forgotten else differentiate(arg, wrt, forgotten)
            slope += outer.diff(slot).subs(zip(slots, expr.args, strict=True)) * inner
    return slope


@dataclass(frozen=True)
class Trial:
    model: sp.Expr
    loss: tuple[str, sp.Expr, sp.Expr, sp.Expr]
    wrt: sp.Symbol

    @property
    def parameters(self) -> list[sp.Symbol]:
        return [s for s in (a, b, c) if self.model.has(s)]

    def derivative(self, wrt: sp.Symbol, mistake: str, chance: random.Random) -> sp.Expr:
        _, row, factor, penalty = self.loss
        outer, inner = row.diff(p).subs(p, self.model), differentiate(self.model, wrt)
        summed, extra = total(outer * inner), penalty.diff(wrt)
        if mistake == "inner":
            whole = row.subs(p, self.model)
            calls = sorted(whole.atoms(sp.Function, sp.Pow), key=str)
            summed = total(
                differentiate(whole, wrt, chance.choice([f for f in calls if f.has(wrt)]))
            )
        elif mistake == "term":
            lost = chance.choice(sp.Add.make_args(self.model))
            summed = total(row.diff(p).subs(p, self.model - lost) * inner)
        elif mistake == "product" and inner.has(x, z):
            summed = total(outer) * total(inner)
        elif mistake == "mean":
            factor *= n if factor.has(n) else 1 / n
        elif mistake == "other":
            return self.derivative(
                chance.choice([s for s in self.parameters if s != wrt]), "", chance
            )
        elif not mistake and chance.random() < 0.5:  # right, in another form
            summed = sp.Add(*map(total, sp.Add.make_args(sp.expand_mul(outer * inner, deep=False))))
        scale = {"sign": -1, "factor": chance.choice([2, sp.S.Half, 3, 10])}.get(mistake, 1)
        return scale * (factor * summed + (0 if mistake == "penalty" else extra))


def as_function(exprs: list[sp.Expr], parameters: list[sp.Symbol]) -> Callable[..., np.ndarray]:
    marked = [e.replace(total, lambda body: sp.Function("added")(body, n)) for e in exprs]
    own = {"added": lambda terms, count: np.sum(terms * np.ones(count))}
    compiled = sp.lambdify([*parameters, x, z, y, w, n], marked, [own, "numpy"])
    return lambda theta, **data: np.array(
        compiled(*theta, *(data.get(k) for k in "xzyw"), len(data["y"]))
    )


def trial(seed: int) -> tuple[str, bool, bool]:
    """The mistake that was made, if any, whether the check passed, and whether it named it."""
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    mistake = "" if seed % 3 == 0 else chance.choice(list(MISTAKES))
    probe = {key: numbers.uniform(0.5, 2, 5) for key in "xzyw"}
    while True:
        model = chance.choice(MODELS)
        case = Trial(model, chance.choice(LOSSES), chance.choice([a, b]))
        exprs = [case.derivative(s, mistake * (s == case.wrt), chance) for s in case.parameters]
        right = [case.derivative(s, "", chance) for s in case.parameters]
        at = numbers.uniform(0.5, 2, len(exprs))
        values = [as_function(e, case.parameters)(at, **probe) for e in (exprs, right)]
        if not mistake or not np.allclose(*values):  # some slips change nothing
            break
    rows = chance.choice([5, 40, 300])
    data = {key: numbers.uniform(0.1, 3, rows) * 10 ** chance.uniform(-8, 8) for key in "xzyw"}
    formula = {str(case.wrt): str(exprs[case.parameters.index(case.wrt)])}
    report = symreg.check(
        f"y = {model}",
        data,
        loss=case.loss[0],
        params=map(str, case.parameters),
        gradient=formula if seed % 2 else as_function(exprs, case.parameters),
    )
    faults = [finding.message for finding in report.findings if not finding.ok]
    located = len(faults) == 1 and f"for {case.wrt} is wrong" in faults[0]
    return mistake, bool(report), located and MISTAKES.get(mistake, "") in faults[0]


def tally(seeds: range) -> Counter[str]:
    counts: Counter[str] = Counter()
    for mistake, passed, named in map(trial, seeds):
        if mistake:
            counts.update(wrong=1, accepted=passed, named=named)
        else:
            counts.update(right=1, rejected=not passed)
    return counts


def run() -> Iterator[Result]:
    start = time.perf_counter()
    counts = tally(range(600))
    note = (
        "{rejected} of {right} right ones rejected, {accepted} of {wrong} wrong ones accepted, "
        "{named} of them named"
    ).format_map(counts)
    yield Result("600 gradients, on data from 1e-8 to 1e8", time.perf_counter() - start, note=note)
    assert counts["rejected"] == counts["accepted"] == 0, note
    assert counts["named"] >= 0.9 * counts["wrong"], note
    line = [SYMREG, "check", "y = m*x + b"]
    formula = [*line, "--gradient", "m=-2*sum(x*(y - m*x - b))"]
    seconds = best(process(line), process(formula), rounds=3)
    yield Result("symreg check of the line, in a new process", seconds[0], target=1.2)
    yield Result("the same, with a gradient formula", seconds[1], target=1.2)
