"""A model and a loss with every name's role fixed: all that the layers above see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeVar

import sympy as sp

from symreg.core import calculus
from symreg.core import tree as t
from symreg.core.analysis import Analysis
from symreg.core.arrays import linear as linear_arrays
from symreg.core.arrays.algebra import holds_array, is_array, is_constant, shape_of
from symreg.core.columns import Column
from symreg.core.errors import ModelError, OptionError, quote, suggestion
from symreg.core.family import P
from symreg.core.functions import Absolute, Larger, RowSum, Signum, Smaller, UnitStep, real
from symreg.core.grouping import Grouping, indexed
from symreg.core.lexicon import fold
from symreg.core.likelihood.laws import Likelihood
from symreg.core.statements import Definitions
from symreg.core.symbolic import name_of, symbol, to_sympy
from symreg.core.text import to_text
from symreg.core.wrappers import unwrapped

T = TypeVar("T")
_LISTED = 6  # of the keys of many levels, in a message

# No user can type these: a backtick cannot stand inside a name.
RESIDUAL = t.Name("`residual`", row=True)
PREDICTION = name_of(P)
CLUSTER = t.Name("`cluster`", row=True)  # its column holds a code for each value, of text or not


@dataclass(frozen=True)
class Problem:
    parameters: tuple[str, ...]  # the keys that users see
    theta: tuple[t.Name, ...]  # their symbols; only a formula's differ from their keys
    objective: t.Node  # the loss, over RESIDUAL and PREDICTION
    response: t.Node | None = None  # None, like `prediction`, for a bare objective
    prediction: t.Node | None = None
    columns: tuple[Column, ...] = ()  # the inputs, then the response's, then the loss's own
    stated: t.Node | None = None  # the prediction, or a bare objective, in its defined names
    definitions: Definitions = ()  # each after those that it uses
    loss_text: str = ""  # as typed: "sse", "mse/2"
    label: t.Node | None = None  # a typed name for the prediction: Call("h", (x,))
    noise: t.Name | None = None  # a typed error term
    fixed: tuple[tuple[str, Fraction], ...] = ()  # what --set replaced with numbers
    levels: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each category column's; baseline first
    sizes: tuple[tuple[t.Node, int], ...] = ()  # the sizes that the data or --shape give a number
    likelihood: Likelihood | None = None  # if there is one, `prediction` is the response's mean
    errors: str | None = None  # the covariance that was asked for
    grouping: Grouping | None = None  # if there is one, the first column holds each row's level
    compact: Problem | None = None  # where Vm[state] is in indicators: the same with a grouping

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(self.__getstate__().values()))

    @cached_property
    def input_columns(self) -> tuple[Column, ...]:
        """The columns that a prediction needs. They come first in `columns`."""
        used = set(t.names(self.prediction)) if self.prediction else set()
        return tuple(c for c in self.columns if c.name in used or c.codes)

    @cached_property
    def response_column(self) -> Column | None:
        """None unless the response is one column, as it stands."""
        return next((c for c in self.columns if c.name == self.response), None)

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The labels of the response's classes, if it has any."""
        return column.classes if (column := self.response_column) else None

    @property
    def keys(self) -> tuple[str, ...]:
        """`parameters`, with one for each level where they are grouped."""
        return self.grouping.keys if self.grouping else self.parameters

    def count_of(self, places: Iterable[int]) -> int:
        """How many of the `keys` belong to some parameters."""
        heads = {self.parameters[k] for k in places}
        if not self.grouping:
            return len(heads)
        return len({key for head in heads for key in self.grouping.keys_of(head)} & {*self.keys})

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return t.unique(c.source for c in self.input_columns)

    @cached_property
    def constants(self) -> tuple[t.Name, ...]:
        """Names in the loss that stay symbolic until --set."""
        fixed = (n for n in t.names(self.objective) if not n.row and not is_constant(n))
        given = {column.name for column in self.columns}
        return tuple(name for name in fixed if name not in self.theta and name not in given)

    @cached_property
    def has_arrays(self) -> bool:
        """If so, its trees are in the matrix form of `arrays.algebra`, and have no SymPy form."""
        return holds_array(self.written_out)

    @property
    def residual(self) -> t.Name:
        """RESIDUAL, in the shape of the response."""
        return _shaped_as(RESIDUAL, self.response)

    @property
    def predicted(self) -> t.Name:
        return _shaped_as(PREDICTION, self.response)

    @cached_property
    def written_out(self) -> t.Node:
        """The loss with the model put in."""
        if self.response is None or self.prediction is None:
            return self.objective
        parts = {self.residual: self.response - self.prediction, self.predicted: self.prediction}
        return t.substitute(self.objective, parts)

    @property
    def model_text(self) -> str:
        priors = self.likelihood.priors if self.likelihood else ()
        statements = self.statements
        if self.grouping:  # there is no definition to say which column it is
            statements = tuple(indexed(tree, self.level_index) for tree in statements)
        return "; ".join(map(to_text, (*statements, *(law.statement for law in priors))))

    @cached_property
    def level_index(self) -> dict[str, str]:
        """The column of each name that has a value for each level: state, for Vm[state]."""
        marked = {column.name: column.source for column in self.columns if column.level}
        uses = ((name.text, part) for name, body in self.definitions for part in t.names(body))
        found = {name: marked[part] for name, part in uses if part in marked}
        own = self.grouping
        return found | dict.fromkeys(own.varying, own.source) if own else found

    @property
    def statements(self) -> tuple[t.Node, ...]:
        """The definitions, and then the model."""
        model = self.stated or self.prediction or self.objective
        last = t.Relation(self.response, model) if self.response else model
        last = self.likelihood.stated.statement if self.likelihood else last
        return (*(t.Relation(*pair) for pair in self.definitions), last)

    @cached_property
    def names(self) -> tuple[t.Name, ...]:
        """Every name that the user has taken, and the letter of each size."""
        own = t.names(self.written_out, *(name for name, _ in self.definitions))
        sides = t.unique(side for name in own for side in name.shape or ())
        return (*own, *(t.Name(side.letter) for side in sides if isinstance(side, t.Size)))

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(map(symbol, self.theta))

    @cached_property
    def model(self) -> sp.Expr:
        """One row's prediction, with a sigmoid recognised however it was typed."""
        return calculus.with_link(to_sympy(self.prediction)) if self.prediction else sp.S.Zero

    @cached_property
    def target(self) -> sp.Expr:
        """One row's response."""
        return to_sympy(self.response) if self.response else sp.S.Zero

    @cached_property
    def _outline(self) -> sp.Expr:
        residual = self.target - P
        return to_sympy(self.objective).xreplace({symbol(RESIDUAL): residual})

    @cached_property
    def loss(self) -> sp.Expr:
        """A function of the parameters, `N` and `RowSum`s."""
        return real(self._outline.xreplace({P: self.model}))

    @cached_property
    def sums(self) -> tuple[RowSum, ...]:
        return tuple(calculus.canonical(self.loss.atoms(RowSum)))

    @cached_property
    def gradient(self) -> tuple[sp.Expr, ...]:
        """The single source: kernels compile it, and derivations end at it."""
        return calculus.gradient(self._outline, P, self.model, self.symbols)

    @cached_property
    def hessian(self) -> sp.ImmutableMatrix:
        size = len(self.symbols)
        upper = {
            (j, k): calculus.partial(self.gradient[j], self.symbols[k])
            for j in range(size)
            for k in range(j, size)
        }
        return sp.ImmutableMatrix(size, size, lambda j, k: upper[min(j, k), max(j, k)])

    @cached_property
    def squares(self) -> calculus.Squares | None:
        """The loss as a sum of squares, if it is one."""
        parts = {symbol(RESIDUAL): self.target - self.model, P: self.model}
        return calculus.as_squares(to_sympy(self.objective), parts, self.symbols)

    @cached_property
    def linear(self) -> calculus.Affine | None:
        """The prediction as offset + Σ coefficient·parameter, if it is linear in the parameters."""
        return calculus.as_affine(self.model, self.symbols) if self.prediction else None

    @cached_property
    def array_predictor(self) -> linear_arrays.Predictor | None:
        """With arrays: the linear function of the parameters that the prediction is made from."""
        if not (self.has_arrays and self.prediction):
            return None
        return linear_arrays.linear_predictor(self.prediction, self.theta)

    @property
    def is_linear(self) -> bool:
        """Whether the prediction is linear in the parameters, be they scalars or arrays."""
        if not self.has_arrays:
            return self.linear is not None
        return self.array_predictor is not None and self.array_predictor.tree == self.prediction

    @cached_property
    def array_squares(self) -> linear_arrays.Squares | None:
        """With arrays: the loss as linear least squares, if it is that."""
        predictor, y = self.array_predictor, self.response
        if not (predictor and y and predictor.tree == self.prediction):
            return None
        errors = [e for f in (self.predicted, predictor.tree) for e in (y - f, f - y)]
        return linear_arrays.as_squares(self.objective, [self.residual, *errors], predictor)

    @cached_property
    def with_stand_ins(self) -> Problem:
        """With a scalar for each number that is made from arrays, such as wᵀx or ‖w‖.

        For a scalar response, that leaves the family, the weights and the corners as they were.
        """
        if not self.has_arrays:
            return self
        theta = [name for name in self.theta if not name.shape]

        def stand_in(tree: t.Node) -> t.Node:
            if not any(map(is_array, t.children(tree))):
                return t.map_children(tree, stand_in)
            factors = [t.Name(f"`{to_text(tree)}`", row=True)] * t.varies(tree)
            if not set(self.theta).isdisjoint(t.names(tree)):
                theta.append(t.Name(f"`{len(theta)}`"))
                factors.append(theta[-1])
            return t.mul(*factors) if factors else t.Name(f"`{to_text(tree)}`")

        objective, prediction = (
            stand_in(self.objective),
            self.prediction and stand_in(self.prediction),
        )
        keys = tuple(name.text for name in theta)
        return Problem(keys, tuple(theta), objective, self.response, prediction, self.columns)

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether the loss is a sum of squares of expressions linear in the parameters."""
        if self.squares is None:
            return False
        roots = (self.squares.rows.root, *(p.root for p in self.squares.penalties))
        return all(calculus.as_affine(root, self.symbols) for root in roots)

    @cached_property
    def analysis(self) -> Analysis:
        """The predictor, link, family, weights, penalty, linear parameters and intercept."""
        return Analysis(self.symbols, self.target, self.model, self._outline, self.squares)

    @property
    def row_square(self) -> calculus.Square | None:
        """What least squares adds up. A likelihood is not fitted as that, even a normal one."""
        return None if self.likelihood else self.analysis.square

    @cached_property
    def loss_only_places(self) -> list[int]:
        """Those of the parameters that the prediction lacks, such as a scale."""
        in_model = self.model.free_symbols
        return [k for k, parameter in enumerate(self.symbols) if parameter not in in_model]

    @cached_property
    def has_kinks(self) -> bool:
        return self.loss.has(Absolute, Larger, Smaller) or any(
            map(is_norm, t.walk(self.written_out))
        )

    @cached_property
    def has_steps(self) -> bool:
        """Whether the gradient jumps, as that of mae does and that of huber does not."""
        if not self.has_kinks:
            return False
        # One term of a lasso settles it, far sooner than the whole gradient.
        alone = self._outline.xreplace(dict.fromkeys(self._outline.atoms(RowSum), sp.Dummy()))
        first = (calculus.partial(alone, p) for p in self.symbols)
        return any(slope.has(Signum, UnitStep) for slope in first) or any(
            slope.has(Signum, UnitStep) for slope in self.gradient
        )

    @cached_property
    def unwrapped(self) -> Problem:
        """Without any increasing function around the loss: sqrt(mse) is least where mse is."""
        inner = unwrapped(self.objective) if self.prediction else None
        return replace(self, objective=inner) if inner else self

    def require_numbers(self) -> None:
        """Refuse to compute while the loss has a constant with no value."""
        if self.constants:
            name = self.constants[0].text
            if self.constants[0].shape and not self.prediction:
                raise ModelError(
                    f"the objective has the array {quote(name)}, which is no parameter. "
                    "Give its value among the data."
                )
            raise ModelError(
                f"the loss has {quote(name)}, which is neither a parameter nor a column. "
                f"Give it a value with --set {quote(name)[1:-1]}=..., or to fit it, list it with "
                "the other parameters in --params."
            )

    def by_position(self, values: Mapping[str, T], option: str) -> dict[int, T]:
        """A user's values for some of the parameters, keyed by their place in theta.

        Vm stands for each of its levels that is not named itself.
        """
        if not values:
            return {}
        places = {} if self.grouping else {fold(n.text): k for k, n in enumerate(self.theta)}
        places |= {fold(key): k for k, key in enumerate(self.keys)}
        whole = {fold(key): value for key, value in values.items() if fold(key) not in places}
        is_grouped = self.grouping or self.definitions
        heads = [fold(key.partition("[")[0]) for key in self.keys] if is_grouped else []
        for key in values:
            if fold(key) in whole and fold(key) not in heads:
                raise OptionError(
                    f"{option} names {quote(key)}, which is not a parameter."
                    + (suggestion(key, self.keys) or f" They are {self.parameter_list}.")
                )
        found = {k: whole[head] for k, head in enumerate(heads) if head in whole}
        return found | {places[fold(k)]: v for k, v in values.items() if fold(k) in places}

    @property
    def parameter_list(self) -> str:
        shown = self.keys[:_LISTED] if self.grouping else self.keys
        return ", ".join(map(quote, shown)) + " and more" * (shown != self.keys)


def _shaped_as(name: t.Name, response: t.Node | None) -> t.Name:
    return replace(name, shape=shape_of(response)) if response and is_array(response) else name


def is_norm(tree: t.Node) -> bool:
    """Whether this is √(a² + b² + ...) of parameters, which has a kink where all are zero."""
    match tree:
        case t.Call("sqrt", (inner,)) if not any(name.row for name in t.names(inner)):
            return bool(t.names(inner)) and bool(to_sympy(inner).is_nonnegative)
    return False
