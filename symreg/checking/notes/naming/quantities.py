"""The standard quantities of a problem, each as a tree, whatever the notes may call them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile

from symreg.checking.notes.naming.spelling import canonical
from symreg.checking.notes.worlds.nodes import (
    ONE,
    Definitions,
    Estimate,
    Moment,
    Stack,
    at,
    transposed,
)
from symreg.checking.notes.worlds.values import Undecided
from symreg.core import tree as t
from symreg.core.arrays.algebra import is_array, is_constant, shape_of
from symreg.core.arrays.normal import covariance_of
from symreg.core.distributions import CATEGORICAL, LAPLACE, NORMAL, Distribution
from symreg.core.family import P
from symreg.core.functions import Sigmoid
from symreg.core.problem import PREDICTION, Problem
from symreg.core.symbolic import from_sympy, symbol


def centred_products(u: t.Node, v: t.Node) -> t.Node:
    """Σ (u - ū)(v - v̄)"""
    return t.Sum((u - t.mean(u)) * (v - t.mean(v)))


def correlation(u: t.Node, v: t.Node) -> t.Node:
    spread = centred_products(u, u) * centred_products(v, v)
    return centred_products(u, v) / t.call("sqrt", spread)


def inverse(matrix: t.Node) -> t.Node:
    return t.Pow(matrix, -ONE)


def column(*entries: t.Node) -> t.Node:
    return t.Matrix(entries, 1) if entries[1:] else entries[0]


def of_one_row(tree: t.Node) -> t.Node:
    """As it would be on a table of one row."""
    if isinstance(tree, t.Sum) and tree.index == t.ROW:
        return t.Add((of_one_row(tree.body),))
    return ONE if tree == t.COUNT else t.map_children(tree, of_one_row)


class Quantities:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.definitions = problem, Definitions()
        self.theta, self.name = problem.theta, self.definitions.name
        self.words = {name.text for name in problem.names}
        self.own: dict[str, t.Node] = {canonical(k): t.decimal(v) for k, v in problem.fixed}
        self.own |= {
            canonical(k): name for k, name in zip(problem.parameters, self.theta, strict=True)
        }
        names = t.names(problem.written_out, *(column.name for column in problem.columns))
        self.own |= {canonical(name.text): name for name in names if not is_constant(name)}
        self.sigma = self.own_scale or t.Name("σ", sub=(t.Name("ε"),) * ("σ" in self.words))
        self.variance: t.Node | None = None  # of the errors, if the notes have supposed one
        self._formulas: dict[tuple[str, t.Node], t.Node] = {}  # of its family, found by SymPy
        self.parts: dict[t.Node, t.Node] = {}  # the model's defined names
        for name, body in problem.definitions:
            self.parts[name] = self.name(name.text, t.substitute(body, self.parts))
        for source, (baseline, *others) in problem.levels:  # its indicator is no column
            found = {c.level: c.name for c in problem.columns if c.source == source and c.level}
            if others and set(found) == set(others):
                name = t.Name(f"{source}[{baseline}]", row=True)
                self.parts[name] = self.name(name.text, 1 - t.add(*found.values()))

    @property
    def own_scale(self) -> t.Name | None:
        """The standard deviation of a normal likelihood, if that is a parameter."""
        law = self.problem.likelihood and self.problem.likelihood.law
        spread = law.arguments["sd"] if law and law.distribution is NORMAL else None
        return spread if spread in self.theta else None

    @property
    def trials(self) -> t.Node | None:
        """Their number, in a binomial likelihood."""
        likelihood = self.problem.likelihood
        return likelihood.law.arguments.get("trials") if likelihood else None

    @cached_property
    def columns(self) -> dict[str, t.Name]:
        """The data by name. X and Y will do for x and y, and y for any response."""
        found = {canonical(c.name.text): c.name for c in self.problem.columns if c.name.row}
        spare = {}
        if isinstance(self.problem.response, t.Name):
            spare["y"] = self.problem.response
        if len(self.inputs) == 1:
            spare["x"] = self.inputs[0]
        if len(self.weights) == 1 and not self.trials:
            spare["w"] = self.weights[0]
        spare |= {key.swapcase(): name for key, name in (spare | found).items() if len(key) == 1}
        return {key: name for key, name in spare.items() if key not in self.own} | found

    @cached_property
    def inputs(self) -> list[t.Name]:
        return [column.name for column in self.problem.input_columns]

    @cached_property
    def weights(self) -> list[t.Name]:
        """The columns that are neither an input nor the response."""
        others = (*self.inputs, *t.names(self.problem.response or ONE))
        return [c.name for c in self.problem.columns if c.name.row and c.name not in others]

    @cached_property
    def families(self) -> dict[str, tuple[int, tuple[t.Name, ...]]]:
        """Parameters that are numbered in a run, by their stem, with the first number."""
        found: dict[str, dict[int, t.Name]] = {}
        for name in self.theta:
            if (parts := re.fullmatch(r"(\D+)(\d+)", canonical(name.text))) and not name.shape:
                found.setdefault(parts[1], {})[int(parts[2])] = name
        return {
            stem: (min(run), tuple(run[k] for k in sorted(run)))
            for stem, run in found.items()
            if max(run) - min(run) == len(run) - 1 > 0
        }

    @cached_property
    def layers(self) -> list[t.Name]:
        """The scores z1, z2 and so on of a network."""
        names = {canonical(name.text): name for name, _ in self.problem.definitions}
        return [names[key] for key in takewhile(names.__contains__, map("z{}".format, count(1)))]

    # The model and its loss, with the parameters free.

    @cached_property
    def prediction(self) -> t.Node | None:
        stated = self.problem.prediction and (self.problem.stated or self.problem.prediction)
        return stated and self.name("y", t.substitute(stated, self.parts), "hat")

    @cached_property
    def score(self) -> t.Node | None:
        """What a sigmoid or a softmax makes the prediction from."""
        match self.definitions.get(self.prediction):  # type: ignore[call-overload]
            case t.Call("sigmoid" | "softmax", (inner,)):
                return self.name("z", inner)
        is_linked = not self.problem.has_arrays and isinstance(self.problem.model, Sigmoid)
        return self.name("z", from_sympy(self.problem.analysis.predictor)) if is_linked else None

    @cached_property
    def residual(self) -> t.Node | None:
        response = self.problem.response
        return response and self.prediction and self.name("r", response - self.prediction)

    @cached_property
    def objective(self) -> t.Node:
        problem = self.problem
        if not (self.prediction and self.residual):
            return t.substitute(problem.stated or problem.objective, self.parts)
        parts = {problem.residual: self.residual, problem.predicted: self.prediction}
        return t.substitute(problem.objective, parts)

    @cached_property
    def loss(self) -> t.Name:
        return self.name("L", self.objective)

    @cached_property
    def row_losses(self) -> list[t.Node]:
        """The loss on one example, with and without a penalty."""
        terms = [
            u.body for u in t.walk(self.objective) if isinstance(u, t.Sum) and u.index == t.ROW
        ]
        rows = [of_one_row(self.objective), *terms[:1] * (len(t.terms_of(self.objective)) > 1)]
        return [self.name("L", row) for row in rows] if self.problem.response else []

    @cached_property
    def penalty(self) -> list[t.Node]:
        """The terms of the loss that hold parameters and no data."""
        data = {column.name for column in self.problem.columns}
        held = ((u, self.definitions.leaves(u)) for u in t.terms_of(self.objective))
        return [u for u, names in held if data and not names & data and names & {*self.theta}]

    @property
    def has_free_scale(self) -> bool:
        """Whether notes may scale the loss: it is only named, or its penalty needed a formula."""
        return self.problem.loss_text.isidentifier() or bool(self.penalty)

    def is_fitted_by(self, estimator: str) -> bool:
        """False if it names a penalty that the loss does not have."""
        calls = {getattr(part, "function", "") for u in self.penalty for part in t.walk(u)}
        own = "lasso" if calls & {"abs", "norm1"} else "ridge" if self.penalty else ""
        return estimator == own or estimator not in ("ridge", "lasso")

    # Vectors and matrices.

    @cached_property
    def coefficients(self) -> dict[t.Name, t.Node]:
        """What multiplies each parameter in the linear predictor, if there is one."""
        if self.problem.has_arrays:
            terms = self.problem.array_predictor.terms if self.problem.array_predictor else ()
            return {u.parameter: u.column for u in terms if u.transposed or not u.parameter.shape}
        affine = self.problem.analysis.single_index if self.problem.prediction else None
        slopes = zip(self.theta, affine.coefficients, strict=True) if affine else ()
        return {name: from_sympy(slope) for name, slope in slopes}

    @cached_property
    def orders(self) -> list[tuple[t.Name, ...]]:
        """Those in which a vector may list the parameters."""
        own = tuple(name for name in self.theta if name != self.own_scale) or self.theta
        runs = [run for _, run in self.families.values() if len(run) == len(own)]
        first = tuple(sorted(own, key=lambda name: self.coefficients.get(name) != ONE))
        last = tuple(sorted(own, key=lambda name: self.coefficients.get(name) == ONE))
        return list(t.unique([*runs, own, first, last]))

    def design_row(self, order: tuple[t.Name, ...]) -> t.Node | None:
        known = all(name in self.coefficients for name in order)
        return column(*(self.coefficients[name] for name in order)) if known else None

    def table(self, row: t.Node, text: str = "X") -> t.Name:
        return self.name(text, Stack(row))

    @cached_property
    def projection(self) -> t.Node | None:
        """X (XᵀX)⁻¹ Xᵀ"""
        if (row := self.design_row(self.orders[0])) is None:
            return None
        table = self.table(row)
        return self.name("P", t.Mul((table, inverse(transposed(table) * table), transposed(table))))

    @cached_property
    def parameter_count(self) -> t.Node:
        shapes = [shape_of(name) for name in self.orders[0]]
        sizes = [rows if columns == ONE else rows * columns for rows, columns in shapes]
        return t.add(*sizes) if self.problem.has_arrays else t.node(len(sizes))

    # The errors, and the likelihood.

    @cached_property
    def distribution(self) -> Distribution | None:
        problem = self.problem
        if problem.likelihood:
            return problem.likelihood.law.distribution
        if covariance_of(problem):
            return None
        if problem.has_arrays and (problem.response is None or is_array(problem.response)):
            logs = any(getattr(u, "function", "") == "log" for u in t.walk(problem.objective))
            return CATEGORICAL if logs and problem.response else None
        family = self._as_scalar.analysis.family
        return family.distribution if family else None

    @cached_property
    def _as_scalar(self) -> Problem:
        """With the same loss on a row, and no arrays."""
        problem = self.problem
        if not problem.has_arrays:
            return problem
        terms = [u for u in t.terms_of(problem.objective) if not any(k.shape for k in t.names(u))]
        mean = t.Name("`mean`")
        return Problem(("mean",), (mean,), t.add(*terms), problem.response, mean)

    def _of_family(self, formula: str, dispersion: t.Node) -> t.Node | None:
        family = self._as_scalar.analysis.family if self.distribution else None
        if family is None or self.prediction is None:
            return None
        if (formula, dispersion) not in self._formulas:
            phi = t.Name("`dispersion`")
            arguments = [family.mean(P), *[symbol(phi)] * (formula != "variance")]
            tree = from_sympy(getattr(family, formula)(*arguments))
            values = {PREDICTION: self.prediction, phi: dispersion}
            self._formulas[formula, dispersion] = t.substitute(tree, values)
        return self._formulas[formula, dispersion]

    def log_density(self, dispersion: t.Node) -> t.Node | None:
        """Of one row."""
        problem = self.problem
        if problem.likelihood and self.distribution is not CATEGORICAL:
            return problem.likelihood.row
        if self.distribution is CATEGORICAL and problem.response and self.prediction:
            return transposed(problem.response) * t.call("log", self.prediction)
        return self._of_family("log_density", dispersion)

    def log_likelihood(self, dispersion: t.Node) -> t.Node | None:
        if self.variance is None or self.residual is None or not is_array(self.variance):
            row = self.log_density(dispersion if self.variance is None else self.variance)
            return row and t.Sum(row)
        errors = self.table(self.residual, "r")
        form = t.Mul((transposed(errors), inverse(self.variance), errors))
        return -(t.COUNT * t.call("log", 2 * t.PI) + t.call("logdet", self.variance) + form) / 2

    @property
    def row_variance(self) -> t.Node:
        if self.variance is not None:
            return self.variance
        if self.distribution is CATEGORICAL and (shares := self.prediction):
            return t.call("diag", shares) - t.Mul((shares, transposed(shares)))
        if self.problem.likelihood:
            law = self.problem.likelihood.law
            if law.variable != self.problem.response:
                raise Undecided("moment")
            return law.formula(law.distribution.variance)
        spread = self._of_family("variance", ONE)
        if spread is None or self.distribution is NORMAL:
            return self.sigma**2 if spread in (None, ONE) else self.sigma**2 * spread
        if self.distribution and self.distribution.takes("phi"):
            raise Undecided("moment")
        return spread

    def moment(self, *args: t.Node, mean: t.Node | None = None) -> t.Node:
        response, mean = self.problem.response, mean or self.prediction
        match response:
            case t.Add((t.Name() as name, t.Neg(t.Num() as shift))) if mean:  # trials, less one
                response, mean = name, mean + shift
        if not isinstance(response, t.Name) or mean is None:
            raise Undecided("moment")
        if response.shape and self.distribution is not CATEGORICAL:
            raise Undecided("moment")
        return Moment(args, response, mean, self.row_variance)

    def informations(self, rows: t.Node, columns: t.Node) -> list[t.Node]:
        """The Fisher information for two parameters, or vectors of them: expected, and observed."""
        whole = self.log_likelihood(self.sigma**2)
        if whole is None:
            return []
        if self.problem.likelihood and self.problem.likelihood.priors:
            whole = -self.loss
        if any(getattr(part, "function", "") == "abs" for part in t.walk(whole)):
            return [self._mean_square_score(rows, columns)]  # a corner has no second derivative
        observed = -t.Partial(whole, (rows, columns))  # type: ignore[arg-type]
        likelihood = self.problem.likelihood
        if likelihood and likelihood.event:
            return [observed]
        with suppress(Undecided):
            return [self.moment(observed), observed]
        return [observed]

    def _mean_square_score(self, rows: t.Node, columns: t.Node) -> t.Node:
        """Of Laplace errors, by Gauss and Laguerre's rule of two points on each side.

        That is exact, since the score is linear in the response on each side.
        """
        likelihood = self.problem.likelihood
        if not likelihood or self.distribution is not LAPLACE or likelihood.priors:
            raise Undecided("moment")
        law, root = likelihood.law, t.call("sqrt", t.node(2))
        if likelihood.event or not isinstance(law.variable, t.Name):
            raise Undecided("moment")
        first, second = (t.Partial(law.log_density, (by,)) for by in (rows, columns))  # type: ignore[arg-type]
        square, (centre, scale) = t.Mul((first, transposed(second))), law.arguments.values()
        terms = (
            (2 - shift) / 8 * at(square, {law.variable: centre + side * scale * (2 + shift)})
            for shift in (root, -root)
            for side in (1, -1)
        )
        return t.Sum(t.add(*terms))

    # At the minimum.

    def estimates(self, objective: t.Node | None = None) -> dict[t.Name, t.Name]:
        objective = objective or self.loss
        found = {name: Estimate(objective, self.theta, name) for name in self.theta}
        return {name: self.name(name.text, body, "hat") for name, body in found.items()}

    def objectives(self) -> Iterator[t.Node]:
        """What an estimate may minimise: the loss, or its form for errors of unequal spread."""
        yield self.loss
        if self.variance is not None and self.residual is not None:
            errors = self.table(self.residual, "r")
            if is_array(self.variance):
                precision = self.name("P", inverse(self.variance))
                yield self.name("L", t.Mul((transposed(errors), precision, errors)))
            elif t.varies(self.variance):
                yield self.name("L", t.Sum(self.residual**2 / self.variance))

    def fitted(self, tree: t.Node, objective: t.Node | None = None) -> t.Node:
        """With the parameters at their estimates."""
        if self.definitions.leaves(tree).isdisjoint(self.theta):
            return tree
        estimates = self.estimates(objective)
        if tree in estimates:
            return estimates[tree]
        return self.name(getattr(tree, "text", "u"), at(tree, estimates), "hat")

    def variance_estimates(self, objective: t.Node | None = None) -> list[t.Node]:
        """Of σ²: by maximum likelihood, and unbiased."""
        if self.residual is None:
            return []
        weighted = objective not in (None, self.loss)
        total = objective if objective and weighted else t.Sum(self.residual**2)
        if weighted or self.distribution is NORMAL:
            unit = t.substitute(self.row_variance, {self.sigma: ONE})
            total = at(total, {self.sigma: ONE}) if weighted else total
            if not weighted and t.varies(unit):
                total = t.Sum(self.residual**2 / unit)
        total = self.fitted(total, objective)
        return [total / t.COUNT, total / (t.COUNT - self.parameter_count)]
