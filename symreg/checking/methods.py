"""The agreement table: the derivation against numerical derivatives, and solver against solver."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from symreg.checking.cases import Block, Case, generated_cases, real_cases
from symreg.checking.conditioning import EPSILON, Conditioning, conditioning
from symreg.checking.descent import descend, gradient_on
from symreg.checking.points import point_on
from symreg.checking.report import Finding, Report, paragraphs
from symreg.core import tree as t
from symreg.core.errors import MathError
from symreg.core.functions import Signum
from symreg.core.problem import Problem
from symreg.data import Rows, from_block
from symreg.document import blocks as b
from symreg.fitting import Settings, linear, minimise
from symreg.kernels import bind_block

FEWEST_DIGITS = 4
MOST_DIGITS = 15
SAMPLE = 5000
SIDE_BY_SIDE = 3  # with more parameters than this, each has a row of the table


@dataclass(frozen=True)
class Comparison:
    """One method's value for each parameter, against a reference."""

    method: str
    values: np.ndarray | None  # None if they are not worth showing
    errors: np.ndarray  # relative
    allowed: np.ndarray  # what rounding may explain, likewise
    independent: bool = False  # it shares no sums and no solver with the reference

    @property
    def digits(self) -> np.ndarray:
        errors = np.clip(np.nan_to_num(self.errors, nan=1), 10.0**-MOST_DIGITS, 1)
        return np.floor(1e-9 - np.log10(errors)).astype(int)

    @property
    def verdict(self) -> str:
        decisive = self.allowed < 10.0**-FEWEST_DIGITS
        if (decisive & ~(self.errors <= self.allowed)).any():
            return "disagrees"
        return "agrees" if self.digits.min() >= FEWEST_DIGITS else "inconclusive"


def agreement(problem: Problem, rows: Rows | None) -> Report:
    """With no data, the comparisons are made on generated rows."""
    problem.require_numbers()
    notes, faults = [], []
    if rows is None and problem.columns:
        notes.append(b.say("check.table.generated"))
        if problem.is_quadratic:
            rows = from_block(_independent_rows(problem))
    block = rows.sample(max(SAMPLE, 20 * len(problem.theta))) if rows else None
    derivatives = _derivatives(problem, block)
    reference: Comparison | None = None
    solutions: list[Comparison] = []
    if rows and block and problem.is_quadratic:
        reference, solutions = _exact_solutions(problem, rows, block)
    elif block or not problem.columns:
        fit = minimise(problem, rows, Settings())
        if fit.converged:
            reference = _reference("fitted", fit.theta)
            solutions = [_from_nearby(problem, rows, block or (), fit.theta)]
        else:
            faults.append(
                Finding(False, "unconfirmed", (b.say("check.table.unfitted", why=fit.reason),))
            )
    if rows and block and len(block[0]) < rows.count:
        notes.append(b.say("check.table.sample", count=f"{len(block[0]):,}"))
    findings = [_finding(problem, c) for c in (*derivatives, *solutions)] + faults
    for group in filter(None, (derivatives, solutions)):
        if not any(c.independent and c.verdict == "agrees" for c in group):
            findings.append(Finding(False, "unconfirmed", (b.say("check.table.unconfirmed"),)))
    blocks = (
        b.Paragraph((b.say("check.table.legend"), *notes)),
        _table(problem, [*derivatives, *filter(None, [reference]), *solutions], reference),
        *paragraphs([finding for finding in findings if not finding.ok]),
    )
    return Report(problem, tuple(findings), blocks)


def _independent_rows(problem: Problem) -> Block:
    """Generated rows, enough to determine every parameter."""
    case, chance = next(generated_cases(problem, 12)), np.random.default_rng(0)
    size = 20 + 4 * len(problem.theta)
    return tuple(chance.uniform(column.min(), column.max(), size) for column in case.block)


def _derivatives(problem: Problem, block: Block | None) -> list[Comparison]:
    """The compiled derivatives, against differences of the loss as typed in 150 digits."""
    size = len(problem.theta)
    n = max(2, min(16, 1000 // size**2))
    few = block and tuple(column[:: -(-len(column) // n)] for column in block)
    case = next(chain(real_cases(problem, few, 1) if few else [], generated_cases(problem, n)))
    point = point_on(problem, case.theta, case.block)

    def compared(method: str, order: int, trees: dict[tuple[int, ...], t.Node]) -> Comparison:
        def compiled(at: Case) -> np.ndarray:
            return bind_block(problem, at.block).derivatives(at.theta, order)[order]  # type: ignore[arg-type]

        ours, scale = compiled(case), case.sensitivity(compiled)
        errors, allowed = np.zeros(size), np.zeros(size)
        for place, tree in trees.items():
            truth = float(point(tree))
            unit = abs(truth) if abs(truth) > 1e-50 else scale[place] or 1.0
            for k in place:
                errors[k] = np.maximum(errors[k], abs(ours[place] - truth) / unit)
                allowed[k] = max(allowed[k], 1e4 * EPSILON * max(1, scale[place] / unit))
        return Comparison(method, None, errors, allowed, independent=True)

    loss, theta = problem.written_out, problem.theta
    found = [compared("gradient", 1, {(k,): t.Partial(loss, (theta[k],)) for k in range(size)})]
    if not problem.is_quadratic:
        # Of a large Hessian, a band.
        pairs = [(j, k) for j in range(size) for k in range(j, size) if size <= 10 or k - j < 2]
        second = {(j, k): t.Partial(loss, (theta[j], theta[k])) for j, k in pairs}
        found.append(compared("hessian", 2, second))  # type: ignore[arg-type]
    return found


def _exact_solutions(
    problem: Problem, rows: Rows, block: Block
) -> tuple[Comparison, list[Comparison]]:
    """Of a stream, only the closed form and QR make a pass. The others use the sample."""
    exact = conditioning(problem, block, minimise(problem, rows, Settings("closed-form")).theta)
    sample, on_sample = rows, exact
    if len(block[0]) < rows.count:
        sample = from_block(block)
        try:
            on_sample = conditioning(problem, block, minimise(problem, sample, Settings()).theta)
        except MathError:  # a rare category is not in the sample
            return _reference("exact", exact.theta), [_solved("qr", problem, rows, exact)]
    used, limits = (rows, exact) if rows.in_memory else (sample, on_sample)
    theta = descend(gradient_on(problem, block), np.zeros(len(problem.theta)), on_sample.units)
    found = [
        _solved("inverse", problem, used, limits),
        _solved("qr", problem, rows, exact),
        _solved("gd", problem, used, limits),
        Comparison("rows", theta, on_sample.errors(theta), on_sample.allowed(on_sample.raw), True),
    ]
    sampled = [used is not rows, False, used is not rows, sample is not rows]
    found = [replace(c, values=None) if hide else c for c, hide in zip(found, sampled, strict=True)]
    return _reference("exact", exact.theta), found


def _solved(method: str, problem: Problem, rows: Rows, limits: Conditioning) -> Comparison:
    allowed = limits.allowed(0 if method == "qr" else limits.centred, iterative=method == "gd")
    try:
        if method == "gd":
            outcome = minimise(problem, rows, Settings("gd"))
            # Descent gains a digit in about as many steps as the Hessian's condition number.
            allowed += not outcome.converged and outcome.steps < MOST_DIGITS * limits.centred**2
            theta = outcome.theta
        else:
            theta = (linear.by_qr if method == "qr" else linear.by_inverse)(problem, rows)
    except MathError:
        theta = np.full(len(allowed), np.nan)
    return Comparison(method, theta, limits.errors(theta), allowed, independent=method == "qr")


def _from_nearby(
    problem: Problem, rows: Rows | None, block: Block, fitted: np.ndarray
) -> Comparison:
    """Descent from beside the fitted minimum: from afar it may rightly find another."""
    best = fitted
    if rows and len(block[0]) < rows.count:
        best = minimise(problem, from_block(block), Settings(start=dict(enumerate(best)))).theta
    limits = conditioning(problem, block, best)
    theta = descend(gradient_on(problem, block), best + limits.aside, limits.units * 0.1)
    allowed = limits.allowed(limits.raw, iterative=True)
    found = Comparison(
        "near", theta if best is fitted else None, limits.errors(theta), allowed, True
    )
    loss = bind_block(problem, block).value
    excess = (loss(theta) - loss(best)) / (abs(loss(best)) or 1.0)
    if any(entry.has(Signum) for entry in problem.gradient) and found.verdict != "agrees":
        # A loss with corners may be least on a whole face, so only its value can agree.
        errors = np.full(len(best), abs(excess))
        found = replace(found, method="corner", errors=errors, allowed=np.full(len(best), 1e-7))
    if excess > 1e-9:
        found = replace(found, allowed=np.ones(len(best)))  # it stopped short, or strayed
    return found


def _reference(method: str, theta: np.ndarray) -> Comparison:
    return Comparison(method, theta, np.zeros(len(theta)), np.zeros(len(theta)))


def _finding(problem: Problem, comparison: Comparison) -> Finding:
    verdict, worst = comparison.verdict, int(np.argmin(comparison.digits))
    said = b.say(
        f"check.finding.{verdict}",
        method=b.say(f"check.method.{comparison.method}"),
        digits=str(comparison.digits[worst]),
        name=problem.parameters[worst],
    )
    return Finding(verdict != "disagrees", verdict, (said,))


def _table(problem: Problem, lines: list[Comparison], reference: Comparison | None) -> b.Table:
    def cells(line: Comparison, k: int) -> tuple[b.Inline, b.Inline]:
        finite = line.values is not None and np.isfinite(line.values[k])
        value = t.decimal(float(line.values[k]), 6) if finite else ""  # type: ignore[index]
        return value, "" if line is reference else str(line.digits[k])

    def verdict(line: Comparison) -> b.Inline:
        return "" if line is reference else b.say(f"check.verdict.{line.verdict}")

    places, digits = range(len(problem.theta)), b.say("check.table.digits")
    if len(places) <= SIDE_BY_SIDE:
        header = ("", *(cell for name in problem.theta for cell in (name, digits)), "")
        rows = [
            (
                b.say(f"check.method.{line.method}"),
                *(cell for k in places for cell in cells(line, k)),
                verdict(line),
            )
            for line in lines
        ]
        return b.Table(header, tuple(rows))
    header = ("", *(b.say(f"check.short.{line.method}") for line in lines))
    rows = [
        (problem.parameters[k], *(cells(line, k)[line is not reference] for line in lines))
        for k in places
    ]
    return b.Table(header, (*rows, ("", *map(verdict, lines))))
