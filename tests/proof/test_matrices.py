import pytest

from symreg.core import tree as t
from symreg.core.steps import Scope
from symreg.proof import equal
from symreg.proof.meaning import Meaning
from symreg.proof.trials import vanishes
from tests.proof.shorthand import read, scope

FREE = scope(["w"], W="diag(U)", U="w", best="(T(X)*X)^-1*T(X)*Y", H="X*(T(X)*X)^-1*T(X)")
RIDGE = scope(["s"], A="T(X)*X + s*I(k)", best="A^-1*T(X)*Y")
QR = scope(orthonormal=["Q"], X="Q*R")
NOISY = scope(
    noise=[("err", "s^2*I(n)"), ("new", "s^2")], Y="X*beta + err", best="(T(X)*X)^-1*T(X)*Y"
)
TIED = scope(
    ["w"],
    Z="row(x, 1)",
    Y="y",
    P="p",
    U="w",
    W="diag(U)",
    theta="column(m, b)",
    p="sigmoid(m*x + b)",
    L="sum(w*(y - m*x - b)^2)",
    J="-mean(y*log(p) + (1 - y)*log(1 - p))",
)

TRUE = [
    (FREE, "norm(Y - X*beta)^2", "T(Y)*Y - 2*T(beta)*T(X)*Y + T(beta)*T(X)*X*beta"),
    (FREE, "d(norm(Y - X*beta)^2, beta)", "2*T(X)*(X*beta - Y)"),
    (FREE, "d(T(Y - X*beta)*W*(Y - X*beta)/n, beta, beta)", "2/n*T(X)*W*X"),
    (FREE, "d(X*beta, beta)", "X"),
    (FREE, "d(T(u)*A*u, u)", "(A + T(A))*u"),
    (FREE, "d(log(T(u)*u), u, u)", "2*I(k)/(T(u)*u) - 4*u*T(u)/(T(u)*u)^2"),
    (FREE, "d(norm(u + a*v)^2, a)", "2*T(v)*(u + a*v)"),
    (FREE, "T(X)*(Y - X*best)", "0"),
    (FREE, "H*T(H)", "H"),
    (FREE, "trace(I(n) - H)", "n - k"),
    (FREE, "A*T(u)*v", "T(v)*u*A"),
    (FREE, "(2*A*B)^-1", "B^-1*A^-1/2"),
    (RIDGE, "T(X)*(X*best - Y) + s*best", "0"),
    (RIDGE, "T(A^-1)", "(2*T(X)*X + 2*s*I(k))^-1*2"),
    (QR, "(T(X)*X)^-1*T(X)*Y", "R^-1*T(Q)*Y"),
    (NOISY, "E(best)", "beta"),
    (NOISY, "Var(best)", "s^2*(T(X)*X)^-1"),
    (NOISY, "E(norm(Y - X*best)^2)", "(n - k)*s^2"),
    (NOISY, "Var(new - T(u)*best)", "s^2*(1 + T(u)*(T(X)*X)^-1*u)"),
    (TIED, "L", "T(Y - Z*theta)*W*(Y - Z*theta)"),
    (TIED, "d(L, theta)", "2*T(Z)*W*(Z*theta - Y)"),
    (TIED, "T(Z)*Z", "square(sum(x^2), sum(x), sum(x), n)"),
    (TIED, "det(T(Z)*Z)", "n*sum((x - mean(x))^2)"),
    (TIED, "(T(Z)*Z)^-1*det(T(Z)*Z)", "square(n, -sum(x), -sum(x), sum(x^2))"),
    (TIED, "P", "sigmoid(Z*theta)"),
    (TIED, "d(J, theta)", "T(Z)*(P - Y)/n"),
    (TIED, "d(J, theta, theta)", "T(Z)*diag(hadamard(P, 1 - P))*Z/n"),
    (TIED, "d(P, theta)", "diag(hadamard(P, 1 - P))*Z"),
    (TIED, "d(T(theta)*theta, m)", "2*m"),
]

FALSE = [
    (FREE, "A*B", "B*A"),
    (FREE, "T(A*B)", "T(A)*T(B)"),
    (FREE, "(A*B)^-1", "A^-1*B^-1"),
    (FREE, "d(T(u)*A*u, u)", "2*A*u"),
    (FREE, "H", "I(n)"),
    (FREE, "X*T(X)", "T(X)*X"),
    (FREE, "X*Y", "X*Y"),
    (FREE, "A + 1", "A + I(k)"),
    (FREE, "trace(H)", "n"),
    (QR, "Q*T(Q)", "I(n)"),
    (NOISY, "E(norm(Y - X*best)^2)", "n*s^2"),
    (TIED, "d(L, theta)", "0"),
    (TIED, "d(T(theta)*theta, m)", "0"),
    (TIED, "d(T(P)*P, theta)", "0"),
    (TIED, "Y*T(Y)", "diag(hadamard(Y, Y))"),
    (TIED, "Y*Y", "hadamard(Y, Y)"),
    (TIED, "y*U", "w*Y"),
    (TIED, "d(J, theta)", "T(Z)*(Y - P)/n"),
]


@pytest.mark.parametrize(("names", "left", "right"), TRUE, ids=[case[1] for case in TRUE])
def test_a_true_matrix_identity_is_proved_and_passes_the_numerical_test(names, left, right):
    assert equal(read(left), read(right), names) == "proved"
    meaning = Meaning(names)
    assert vanishes(meaning.difference(read(left), read(right)), meaning)


@pytest.mark.parametrize(("names", "left", "right"), FALSE, ids=[case[1] for case in FALSE])
def test_a_false_matrix_identity_is_refused(names, left, right):
    assert equal(read(left), read(right), names) == "false"


def test_a_long_hessian_is_judged_without_its_entries():
    size = 60
    theta = tuple(t.Name(f"b{k}") for k in range(size))
    inputs = tuple(t.Name(f"x{k}", row=True) for k in range(size))
    design = t.Name("X", shape=(t.COUNT, t.node(size)))
    beta = t.Name("beta", shape=(t.node(size), t.node(1)))
    link = t.call("sigmoid", t.add(*map(t.mul, theta, inputs)))
    tied = (design, t.Matrix(inputs, size)), (beta, t.Matrix(theta, 1)), (read("p"), link)
    names = Scope((*TIED.definitions, *tied))
    hessian = t.Partial(read("J"), (beta, beta))

    def with_weights(weights):
        return t.mul(1 / t.COUNT, t.call("transpose", design), read(f"diag({weights})"), design)

    assert equal(hessian, with_weights("hadamard(P, 1 - P)"), names) == "proved"
    assert equal(hessian, with_weights("P"), names) == "false"
