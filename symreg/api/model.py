"""`Model`, and the step from any public function's arguments to a problem and its rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import sympy as sp

from symreg.core import functions as fn
from symreg.core import tree as t
from symreg.core.errors import ModelError, OptionError, SymregError, quote
from symreg.core.grammar import Formula, sides
from symreg.core.losses import parse_loss
from symreg.core.problem import Problem, Schema
from symreg.core.resolve import resolve
from symreg.core.statements import parse_model

if TYPE_CHECKING:
    from symreg.data import Rows

Names = str | Iterable[str] | None
Values = Mapping[str, float | str | Fraction] | Iterable[tuple[str, Fraction]] | None


class Options(TypedDict, total=False):
    """What every public function takes: `Model`'s options, and how to read a file."""

    loss: str | None
    inputs: Names
    params: Names
    set: Values
    sheet: str | None
    encoding: str | None
    decimal: str | None
    scheduler: str | None
    summary_rows: Literal["drop", "keep"] | None


@dataclass(frozen=True, init=False)
class Model:
    """A model's text and its options. The attributes read it with no data."""

    text: str
    loss_text: str | None
    listed_inputs: tuple[str, ...] | None
    listed_params: tuple[str, ...] | None
    values: tuple[tuple[str, Fraction], ...]

    def __init__(
        self,
        text: str,
        loss: str | None = None,
        *,
        inputs: Names = None,
        params: Names = None,
        set: Values = None,
    ) -> None:
        if not isinstance(text, str) or not isinstance(loss, str | None):
            raise ModelError('a model and its loss are text, such as "y = m*x + b" and "mse".')
        parse_model(text)
        if loss is not None:
            parse_loss(loss)
        vars(self).update(text=text, loss_text=loss, values=_values(set))
        vars(self).update(listed_inputs=_names(inputs), listed_params=_names(params))

    def __repr__(self) -> str:
        shown = {k: v for k, v in self._options().items() if v}
        return f"Model({', '.join([repr(self.text), *(f'{k}={v!r}' for k, v in shown.items())])})"

    def _repr_html_(self) -> str | None:
        """The model and its loss. Where the names need data to be read, Jupyter shows the text."""
        from symreg.document import opening, render
        from symreg.document.blocks import Document

        try:
            problem = self.resolve()
        except SymregError:
            return None
        blocks = (opening.reading(problem), opening.objective(problem))
        return render(
            Document(opening.equation(problem), blocks, opening.notation(problem)), "cell"
        )

    def _options(self) -> dict[str, Any]:
        listed = {"inputs": self.listed_inputs, "params": self.listed_params}
        return {"loss": self.loss_text, **listed, "set": {k: str(v) for k, v in self.values}}

    def resolve(self, schema: Schema | None = None) -> Problem:
        """Fix the role of each name, against a table's columns or against none."""
        if schema is None:
            return _remembered(self, None)
        if isinstance(parse_model(self.text), Formula):  # only a formula looks at the values
            return _resolved(self, schema)
        return _remembered(self, _Header(schema.label, schema.names))

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.resolve().parameters

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.resolve().inputs

    @property
    def loss(self) -> sp.Expr:
        problem = self.resolve()
        return _ordinary(problem.loss, problem)

    @property
    def gradient(self) -> sp.ImmutableMatrix:
        problem = self.resolve()
        return _ordinary(sp.ImmutableMatrix(problem.gradient), problem)

    @property
    def hessian(self) -> sp.ImmutableMatrix:
        problem = self.resolve()
        return _ordinary(problem.hessian, problem)


def prepare(
    model: str | Model, data: Any, **options: Unpack[Options]
) -> tuple[Problem, Rows | None]:
    """Resolve a model against its data, if there are any. Options override a `Model`'s own."""
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    own = {key: given.pop(key) for key in ("loss", "inputs", "params", "set") if key in given}
    if not isinstance(model, Model):
        model = Model(model, **own)
    elif own:
        own["set"] = dict(model.values) | dict(_values(own.get("set")))
        model = Model(model.text, **(model._options() | own))
    if (summary_rows := given.pop("summary_rows", None)) not in (None, "drop", "keep"):
        raise OptionError(f"--summary-rows takes drop or keep, not {quote(str(summary_rows))}.")
    if data is None:
        return model.resolve(), None
    from symreg.data import Adjustments, open_table

    table = open_table(data, mentions=mentions(model), **given)
    try:
        problem = model.resolve(table.glimpse())
    except SymregError:  # the first rows may lack a level that the model needs
        with table.blaming_encoding():
            problem = model.resolve(table)
    if summary_rows == "drop":
        table = table.without_summary_rows(problem.columns)
    if problem.levels:  # a level that occurs only in dropped rows gets no coefficient
        problem = model.resolve(table.complete(problem.columns))
    columns, levels = problem.columns, dict(problem.levels)
    outcomes: tuple[str, ...] = ()
    response = next((c for c in columns if c.name == problem.response), None)
    if response and problem.loss_text != "sse" and problem.analysis.is_probability:
        outcomes = table.outcomes(response.source)
    if response and outcomes:  # as in R, the second level is 1
        columns = tuple(replace(c, level=outcomes[1]) if c == response else c for c in columns)
        levels[response.source] = outcomes
    rows = table.select(columns, levels, refuse_summary_rows=summary_rows is None)
    rows.adjustments = Adjustments(sum(map(len, table.without.values())), outcomes)
    return problem, rows


@lru_cache(maxsize=128)
def mentions(model: Model) -> tuple[str, ...]:
    """Every name that may be a column, by which a file's header row is found."""
    trees = (*sides(parse_model(model.text)), parse_loss(model.loss_text or "sse"))
    return tuple(name.text for name in t.names(*trees))


@dataclass(frozen=True)
class _Header:
    label: str
    names: tuple[str, ...]

    def levels(self, column: str, force: bool = False) -> None:
        return None


def _resolved(model: Model, schema: Schema | None) -> Problem:
    listed = (model.listed_inputs, model.listed_params)
    return _shared(resolve(model.text, model.loss_text, *listed, dict(model.values), schema))


_remembered = lru_cache(maxsize=128)(_resolved)


@lru_cache(maxsize=128)
def _shared(problem: Problem) -> Problem:
    """Equal problems are one object, so that its derivatives are worked out once."""
    return problem


def _names(listed: Names) -> tuple[str, ...] | None:
    if listed is None:
        return None
    items = listed.split(",") if isinstance(listed, str) else listed
    return tuple(str(item).strip().strip("`") for item in items if str(item).strip())


def _values(given: Values) -> tuple[tuple[str, Fraction], ...]:
    try:
        pairs = dict(given or {})
    except (TypeError, ValueError):
        raise OptionError('set takes a mapping, such as {"lambda": 3}.') from None
    return tuple((str(name), _exact(str(name), value)) for name, value in pairs.items())


def _exact(name: str, value: object) -> Fraction:
    """The number as written: 0.1 is one tenth."""
    try:
        text = str(value)
        if "/" not in text and not 1e-300 < abs(float(text)) < 1e300:
            return Fraction(0) if float(text) == 0 else Fraction("out of range")
        return Fraction(text)
    except (ValueError, ZeroDivisionError):
        raise OptionError(f"--set gives {quote(name)} {quote(text)}, which is no number.") from None


def _ordinary(expr: Any, problem: Problem) -> Any:
    """In SymPy's own terms. Rows run from 0 to n - 1, as `lambdify` indexes them."""
    taken = {s.name for s in problem.loss.free_symbols if s != fn.N}
    count, index = (
        sp.Symbol(next(c for c in choices if c not in taken), integer=True)
        for choices in (("n", "N", "n_rows", "`n`"), ("i", "j", "i_row", "`i`"))
    )
    plain = {
        s: sp.IndexedBase(s.name)[index] if isinstance(s, fn.RowSymbol) else sp.Symbol(s.name)
        for s in problem.loss.free_symbols
    }
    summed = fn.standard(expr).xreplace(plain | {fn.N: count})
    return summed.replace(fn.RowSum, lambda body: sp.Sum(body, (index, 0, count - 1)))
