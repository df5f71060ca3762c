"""Claims about arrays of any size. Each true one must be proved, and pass the numerical test."""

import random
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

from symreg.core import tree as t
from symreg.core.steps import Identity, Scope, identity, ones
from symreg.proof import equal, judge
from symreg.proof.indices import Indexed
from symreg.proof.meaning import ONE, Meaning, Unsettled
from symreg.proof.trials import vanishes
from tests.proof.shorthand import WORDS

P, K, M = map(t.Size, "pkm")
SHAPES = {
    (P, ONE): "w u g beta",
    (K, ONE): "b",
    (M, ONE): "c",
    (K, P): "W",
    (M, P): "U",
    (K, M): "V",
    (M, M): "M",
    (P, P): "A B S C",
    (t.COUNT, P): "X",
    (t.COUNT, K): "Y Q",
}
BY_ROW = {(P, ONE): "x xhat out dout dx", (K, ONE): "y z q d2", (M, ONE): "a h d1 a2 h2"}
NAMES = {
    **WORDS,
    **{n: t.Name(n, shape=shape) for shape, text in SHAPES.items() for n in text.split()},
    **{n: t.Name(n, True, shape=shape) for shape, text in BY_ROW.items() for n in text.split()},
    **{n: t.Name(n, True) for n in ("mu", "sd", "ell", "r")},
    **{
        n: t.Index(n, size)
        for size, text in {P: "j l", K: "k k2", M: "m"}.items()
        for n in text.split()
    },
    "i": t.ROW,
    "p": P,
    "e": lambda array, *at: t.Entry(array, at),
    "over": lambda index, body: t.Sum(body, index),
    "delta": t.Delta,
    "o": partial(t.call, "hadamard"),
    "total": partial(t.call, "sum"),
    "average": partial(t.call, "mean"),
    "I": identity(P),
    "one": ones((P, ONE)),
}


def read(text):
    names = {word: t.Name(word) for word in re.findall(r"[A-Za-z]\w*", text)}
    return eval(re.sub(r"\b\d+", r"number(\g<0>)", text).replace("^", "**"), names | NAMES)


def scope(**definitions):
    pairs = tuple((read(name), read(text)) for name, text in definitions.items())
    return Scope(pairs, symmetric=(read("S"), read("C")), sum_to_one=(read("y"),))


FREE = scope(X="T(x)")
SOFTMAX = scope(
    z="W*x + b", q="softmax(z)", ell="-T(y)*log(q)", L="mean(ell)", X="T(x)", Y="T(y)", Q="T(q)"
)


def network(activation):
    return scope(
        a="U*x + c",
        h=f"{activation}(a)",
        z="V*h + b",
        q="softmax(z)",
        ell="-T(y)*log(q)",
        L="mean(ell)",
        d2="d(ell, z)",
        d1="d(ell, a)",
    )


DEEP = scope(
    a="U*x + c",
    h="tanh(a)",
    a2="M*h",
    h2="sigmoid(a2)",
    z="V*h2",
    ell="norm(y - z)^2",
    L="sum(ell)",
)
LAYER_NORM = scope(
    mu="average(x)",
    sd="sqrt(average(power(x - mu, 2)) + eps0)",
    xhat="(x - mu)/sd",
    out="o(g, xhat) + beta",
    ell="total(sin(out))",
    dout="d(ell, xhat)",
)

TRUE = [
    (FREE, "d(T(w)*x, e(w, j))", "over(l, delta(l, j)*e(x, l))"),
    (FREE, "d(over(j, e(w, j)*e(x, j)), e(w, j))", "e(x, j)"),
    (FREE, "e(T(X)*X, j, l)", "sum(e(x, j)*e(x, l))"),
    (FREE, "e(X*w, i)", "T(w)*x"),
    (FREE, "T(X)*X", "sum(x*T(x))"),
    (FREE, "d(sum((r - T(w)*x)^2), e(w, j), e(w, l))", "2*e(T(X)*X, j, l)"),
    (FREE, "d(T(u)*A*w, A)", "u*T(w)"),
    (FREE, "d(trace(A*B), A)", "T(B)"),
    (FREE, "d(norm(W - V*U)^2, V)", "2*(V*U - W)*T(U)"),
    (FREE, "d(norm(W), W)", "W/norm(W)"),
    (FREE, "d(norm1(w), w)", "sign(w)"),
    (FREE, "d(logdet(A), A)", "T(A^-1)"),
    (FREE, "d(det(A), A)", "det(A)*T(A)^-1"),
    (FREE, "d(logdet(T(W)*W + s*I), W)", "2*W*(T(W)*W + s*I)^-1"),
    (FREE, "d(logdet(S) + trace(S^-1*C), S)", "S^-1 - S^-1*C*S^-1"),
    (FREE, "d(T(w)*S*w, w)", "2*S*w"),
    (FREE, "d(logsumexp(w), w)", "softmax(w)"),
    (FREE, "d(total(quotient(u, w)), w)", "-quotient(u, power(w, 2))"),
    (FREE, "o(u, w)", "diag(u)*w"),
    (FREE, "T(one)*diagonal(A)", "trace(A)"),
    (FREE, "over(j, 1)", "p"),
    (SOFTMAX, "d(e(q, k), e(z, k2))", "e(q, k)*(delta(k, k2) - e(q, k2))"),
    (SOFTMAX, "d(q, z)", "diag(q) - q*T(q)"),
    (SOFTMAX, "d(ell, z)", "q - y"),
    (SOFTMAX, "d(ell, z, z)", "diag(q) - q*T(q)"),
    (SOFTMAX, "d(L, W)", "mean((q - y)*T(x))"),
    (SOFTMAX, "d(L, W)", "T(Q - Y)*X/n"),
    (SOFTMAX, "d(ell, e(W, k, j), e(b, k2))", "e(q, k)*(delta(k, k2) - e(q, k2))*e(x, j)"),
    (network("relu"), "d1", "o(T(V)*d2, step(a))"),
    (network("relu"), "d(L, U)", "mean(o(T(V)*(q - y), step(a))*T(x))"),
    (network("tanh"), "d(L, U)", "mean(o(T(V)*(q - y), 1 - power(h, 2))*T(x))"),
    (network("sigmoid"), "d(L, c)", "mean(o(T(V)*(q - y), o(h, 1 - h)))"),
    (DEEP, "d(L, U)", "2*sum(o(T(M)*o(T(V)*(z - y), o(h2, 1 - h2)), 1 - o(h, h))*T(x))"),
    (LAYER_NORM, "d(ell, x)", "(dout - average(dout) - average(o(dout, xhat))*xhat)/sd"),
]

FALSE = [
    (FREE, "d(trace(A*B), A)", "B"),
    (FREE, "d(T(u)*A*w, A)", "w*T(u)"),
    (FREE, "d(logdet(A), A)", "A^-1"),
    (FREE, "d(T(w)*A*w, w)", "2*A*w"),
    (FREE, "d(trace(A^-1*B), A)", "-A^-1*B*A^-1"),
    (FREE, "o(A, B)", "A*B"),
    (FREE, "e(A*w, j)", "over(l, e(A, l, j)*e(w, l))"),
    (FREE, "e(A*w, j)", "over(j, e(A, j, l)*e(w, l))"),
    (FREE, "e(W*w, k)", "over(k, e(W, k, j)*e(w, k))"),
    (FREE, "e(w, j)", "e(w, l)"),
    (FREE, "over(j, e(u, j)*e(w, j))", "total(u)*total(w)"),
    (FREE, "over(j, over(l, sign(e(w, j) - e(w, l))^2))", "p^2"),
    (FREE, "sign(delta(j, l))", "1"),
    (FREE, "d(T(w)*x, e(w, j))", "sum(e(x, j))"),
    (SOFTMAX, "d(q, z)", "diag(o(q, 1 - q))"),
    (SOFTMAX, "d(L, b)", "q - y"),
    (SOFTMAX, "d(L, W)", "mean(x*T(q - y))"),
    (SOFTMAX, "T(y)*y", "1"),
    (network("relu"), "d1", "T(V)*d2"),
    (network("tanh"), "d1", "o(T(V)*d2, 1 - power(a, 2))"),
    (DEEP, "d(L, U)", "2*sum(o(M*o(T(V)*(z - y), o(h2, 1 - h2)), 1 - o(h, h))*T(x))"),
    (LAYER_NORM, "d(ell, x)", "(dout - average(dout))/sd"),
]


@pytest.mark.parametrize(("names", "left", "right"), TRUE, ids=[case[1] for case in TRUE])
def test_a_true_identity_is_proved_and_passes_the_numerical_test(names, left, right, monkeypatch):
    monkeypatch.setattr("symreg.proof.trials.MOST_VALUES", 0)
    assert equal(read(left), read(right), names) == "proved"
    meaning = Meaning(names)
    assert vanishes(meaning.difference(read(left), read(right)), meaning)


@pytest.mark.parametrize(("names", "left", "right"), FALSE, ids=[case[2] for case in FALSE])
def test_a_false_identity_is_refused(names, left, right):
    assert equal(read(left), read(right), names) == "false"


LEAVES = [
    "e(w, j)",
    "e(w, l)",
    "e(x, j)",
    "e(A, j, l)",
    "e(A, l, j)",
    "e(S, l, j)",
    "e(A^-1, j, l)",
]
LEAVES += ["delta(j, l)", "e(softmax(w), j)", "p"]
FORMS = ["over(j, {})", "over(l, {})", "sum({})", "({})*({})", "({} - {})", "sign({})", "exp({})"]
FORMS += ["over(j, over(l, {}))", "over(l, ({})*({}))", "d({}, e(w, j))", "d({}, e(A, l, j))"]


def random_text(chance, depth):
    if depth == 0 or chance.random() < 0.15:
        return chance.choice(LEAVES)
    return chance.choice(FORMS).format(*(random_text(chance, depth - 1) for _ in range(2)))


def test_trees_with_one_normal_form_have_one_value(monkeypatch):
    monkeypatch.setattr("symreg.proof.trials.MOST_VALUES", 0)
    chance, meaning, alike = random.Random(1), Meaning(FREE), defaultdict(list)
    algebra = Indexed(meaning)
    for text in dict.fromkeys(random_text(chance, 3) for _ in range(1500)):
        algebra.ring.budget = 10_000
        with suppress(Unsettled):
            if text.count("d(") < 2:
                form = algebra.ring.expanded(algebra.scalar(algebra.form.of(read(text))))
                alike[form.key].append(text)
    pairs = [(texts[0], texts[-1]) for texts in alike.values() if len(texts) > 1]
    assert len(pairs) > 50
    for left, right in pairs:
        assert vanishes(read(left) - read(right), meaning), (left, right)


def test_the_chain_rule_by_one_row_is_refused_where_a_vector_holds_the_other_rows():
    w, x = t.Name("w", shape=(t.Size("p"), t.node(1))), t.Name("x", row=True)
    x, z, loss = replace(x, shape=w.shape), t.Name("z", row=True), t.Name("L", row=True)
    every = t.Name("Z", shape=(t.COUNT, t.node(1)))
    layers = (z, t.call("transpose", w) * x), (every, z)
    rule = Identity(t.Relation(t.Partial(loss, (w,)), t.Partial(loss, (z,)) * x))
    assert judge(rule, Scope((*layers, (loss, z**2)))) == "proved"
    assert judge(rule, Scope((*layers, (loss, z * t.call("norm", every) ** 2)))) == "false"
