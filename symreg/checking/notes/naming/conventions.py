"""The model's own names, and what other names mean in most books when the writer does not say."""

import re
from functools import cached_property

from symreg.checking.notes.naming.spelling import Key, canonical, readings
from symreg.core import tree as t
from symreg.core.problem import Problem

LOSSES = ("L", "Lcal", "J", "E", "Cost", "cost", "Loss", "loss")
RESIDUALS = ("r", "e", "epsilon", "residual", "error", "err", "res")
PREDICTIONS = ("h", "htheta", "hw", "hwb", "prediction", "pred")
OFTEN_PREDICTIONS = ("p", "f", "mu", "fw", "fwb", "ftheta")
COUNTS = ("n", "N", "m", "M")
# The problem's own loss, whatever the writer calls it. No one can type this name.
LOSS = t.Name("L", sub=(t.COUNT,))

_SLOPE = re.compile(r"(d(?:L|J|E|[Ll]oss|[Cc]ost)d|gradient|grad|[DdLJ])(.+)")  # dL_dm, grad_m, L_m


def is_residual(key: Key) -> bool:
    return (key.text in RESIDUALS and key.accent in ("", "hat")) or key == ("u", "hat")


def centred_products(u: t.Node, v: t.Node) -> t.Node:
    """Σ (u - ū)(v - v̄)"""
    return t.Sum((u - t.mean(u)) * (v - t.mean(v)))


class Conventions:
    """The meaning of a name before the notes define any."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.words = {name.text for name in t.names(problem.written_out)}
        keyed = zip(problem.parameters, problem.theta, strict=True)
        self.own: dict[str, t.Node] = {canonical(k): t.decimal(v) for k, v in problem.fixed}
        self.own |= {canonical(key): name for key, name in keyed}
        self.own |= {canonical(name.text): name for name in t.names(problem.written_out)}
        self.order = problem.theta  # of the entries of a gradient or a Hessian
        self.differentiated: set[Key] = set()  # a differentiated name is the loss, unless defined

    @cached_property
    def columns(self) -> dict[str, t.Name]:
        """The data by name. X and Y will do for x and y, and y for any response."""
        found = {canonical(column.name.text): column.name for column in self.problem.columns}
        spare = {key.swapcase(): name for key, name in found.items() if len(key) == 1}
        if isinstance(self.problem.response, t.Name):
            spare["y"] = self.problem.response
        if len(self.problem.input_columns) == 1:
            spare["x"] = self.problem.input_columns[0].name
        return {key: name for key, name in spare.items() if key not in self.own} | found

    def is_own(self, name: t.Name) -> bool:
        return any(self.of_model(key, index) for key, index in readings(name, {}))

    def of_model(self, key: Key, index: str) -> t.Node | None:
        """A parameter, a column or a constant. A hat or a star marks a parameter's best value."""
        found = self.own.get(key.text)
        if found is None or (index and not t.varies(found)):
            return None
        estimate = found in self.problem.theta and key.accent in ("hat", "star")
        return found if estimate or not key.accent else None

    def unknown(self, tree: t.Node) -> list[t.Name]:
        """The names of a tree that are not the model's."""
        own = set(self.own.values())
        return [name for name in t.names(tree) if name not in own]

    def conventional(self, key: Key, index: str = "") -> t.Node | None:
        column = self.columns.get(key.text)
        if key.accent == "bar":
            return column and t.mean(column)
        if found := self._of_rows(key):
            return found if t.varies(found) or not index else None
        if key.accent or index or column:
            return None if key.accent else column
        return self._of_loss(key) or self._of_data(key.text)

    def _of_rows(self, key: Key) -> t.Node | None:
        response, prediction = self.problem.response, self.problem.prediction
        if response is None or prediction is None:
            return None
        residual = t.Add((response, -prediction))
        match key:
            case (text, "hat") if text == "y" or self.columns.get(text) == response:
                return prediction
            case (text, "") if text in PREDICTIONS or text in OFTEN_PREDICTIONS:
                return prediction
            case _ if is_residual(key):
                return residual
            case ("SSE" | "RSS", ""):
                return t.Sum(residual**2)
            case ("SST" | "TSS", ""):
                return centred_products(response, response)
            case ("MSE", ""):
                return t.mean(residual**2)
        return None

    def _of_loss(self, key: Key) -> t.Node | None:
        slope = _SLOPE.fullmatch(key.text)
        if slope and slope[1] not in self.own and self.own.get(slope[2]) in self.problem.theta:
            return t.Partial(LOSS, t.names(self.own[slope[2]]))
        if key.text == "H":
            entries = (
                t.Partial(t.Partial(LOSS, (a,)), (b,)) for a in self.order for b in self.order
            )
            return t.Matrix(tuple(entries), len(self.order))
        named = key.text in LOSSES or (key.text == "f" and not self.problem.columns)
        return LOSS if named or key in self.differentiated else None

    def _of_data(self, text: str) -> t.Node | None:
        """n, and S_xy."""
        pair = text.lstrip("S") if text.startswith("S") else ""
        for cut in range(1, len(pair)):
            if (u := self.columns.get(pair[:cut])) and (v := self.columns.get(pair[cut:])):
                return centred_products(u, v)
        return t.COUNT if text in COUNTS else None
