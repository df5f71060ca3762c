"""Claims written as text, with the operators that the model grammar does not read."""

import re
from functools import partial

from symreg.core import tree as t
from symreg.core.steps import Scope, identity
from symreg.core.symbolic import FUNCTIONS

K, TWO = t.Name("k"), t.node(2)
SHAPES = {
    (t.COUNT, K): "X Q",
    (t.COUNT, TWO): "Z",
    (t.COUNT, t.COUNT): "W H",
    (t.COUNT, t.node(1)): "Y P U err",
    (K, K): "A B R",
    (K, t.node(1)): "beta best u v",
    (TWO, t.node(1)): "theta",
}
WORDS = {
    **{name: t.Name(name, row=True) for name in ("x", "y", "w", "r", "p", "z", "c", "eps")},
    **{name: t.Name(name, shape=shape) for shape, text in SHAPES.items() for name in text.split()},
    **{function: partial(t.call, function) for function in (*FUNCTIONS, *t.OPERATORS)},
    "T": partial(t.call, "transpose"),
    "I": identity,
    "n": t.COUNT,
    "pi": t.PI,
    "sum": t.Sum,
    "mean": t.mean,
    "prod": t.Product,
    "d": lambda body, *wrt: t.Partial(body, wrt),
    "row": lambda *entries: t.Matrix(entries, len(entries)),
    "column": lambda *entries: t.Matrix(entries, 1),
    "square": lambda *entries: t.Matrix(entries, 2),
    "number": t.node,
}


def read(text):
    if signs := re.search("[=<>≤≥≈]", text):
        return t.Relation(read(text[: signs.start()]), read(text[signs.end() :]), signs[0])
    names = {word: t.Name(word) for word in re.findall(r"[A-Za-z]\w*", text)}
    return eval(re.sub(r"\b\d+", r"number(\g<0>)", text).replace("^", "**"), names | WORDS)


def scope(
    positive=(), noise=(), orthonormal=(), known=(), symmetric=(), sum_to_one=(), **definitions
):
    def pairs(texts):
        return tuple((read(name), read(text)) for name, text in texts)

    return Scope(
        pairs(definitions.items()),
        tuple(map(read, positive)),
        pairs(noise),
        tuple(map(read, orthonormal)),
        tuple(map(read, symmetric)),
        tuple(map(read, sum_to_one)),
        pairs(known),
    )


CENTRED = {
    "xbar": "mean(x)",
    "ybar": "mean(y)",
    "Sxx": "sum((x - xbar)^2)",
    "Syy": "sum((y - ybar)^2)",
    "Sxy": "sum((x - xbar)*(y - ybar))",
    "slope": "Sxy/Sxx",
    "intercept": "ybar - slope*xbar",
}
