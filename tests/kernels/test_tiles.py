from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import symreg
from symreg.api.prepare import prepare
from symreg.kernels import bind_block
from symreg.kernels.arrays.interpreter import Interpreted
from symreg.kernels.compiled import team
from symreg.kernels.compiled.processor import host
from symreg.kernels.compiled.tiles import runner

# Each is a model, its loss, the kind of its response, and the parameter that gives a hidden size.
MODELS = [
    ("y = sigmoid(w @ x + b)", "bce + norm(w)^2", "bits", None),
    ("y = softmax(W @ x + b)", "cross_entropy", "classes", None),
    ("h = tanh(W @ x + b); y = v @ h + c", "sse", "real", "b"),
    ("h = relu(W @ x + b); y = softmax(V @ h)", "cross_entropy", "classes", "b"),
    ("y ~ NegativeBinomial(exp(w @ x + b), exp(s))", None, "classes", None),
    ("y = Phi(w @ x + b)", "bce", "bits", None),
    ("y = x^T Q x + w @ x", "sqrt(mean(u*residual^2))", "real", None),
    ("y = logsumexp(W @ x + b)", "mean(log(1 + residual^2))", "real", "b"),
    ("y = W @ x + b", "sum(norm(residual))", "vector", None),
    ("y = w @ log(1 + x^2) + (exp(k*u) - 1)/(k*u)", "huber(1)", "real", None),
    ("y = a @ exp(-(W @ x)^2)", "mse + trace(W^T W)", "real", "a"),
    ("y ~ Binomial(9, sigmoid(w @ x))", None, "classes", None),
    ("y = sum(softplus(W @ x + b))/u", "mae", "real", "b"),
    ("y = a @ softmax(W @ x)", "sse", "real", "a"),
]


def drawn(case, seed):
    """Compiled and interpreted, at sizes that leave every kind of remainder."""
    (model, loss, kind, hidden), rng = case, np.random.default_rng(seed)
    n = int(rng.choice([7, 16, 31, 32, 33, 129, 257, 700]))
    p, k, m = (int(rng.integers(*limits)) for limits in ((1, 15), (2, 8), (2, 15)))
    y = {
        "bits": np.arange(n) % 2,
        "classes": np.arange(n) % k,
        "real": rng.normal(size=n),
        "vector": rng.normal(size=(n, k)),
    }
    data = {"x": rng.normal(size=(n, p)), "u": rng.uniform(0.1, 2, n), "y": y[kind]}
    options = ({"loss": loss} if loss else {}) | ({"shape": {hidden: m}} if hidden else {})
    problem, rows = prepare(model, data, **options)
    pair = [bind_block(problem, rows.load(), compiled=compiled) for compiled in (True, False)]
    return *pair, rng.normal(size=pair[0].layout.size) / 3


def assert_compiled_equals_interpreted(case, seed, orders, monkeypatch):
    compiled, interpreted, theta = drawn(case, seed)
    wanted = interpreted.derivatives(theta, max(orders))
    for order in orders:
        compiled.derivatives(theta, order)
        with monkeypatch.context() as patch:
            patch.delattr(Interpreted, "run")  # so that no fault is hidden by falling back
            found = compiled.derivatives(theta, order)
        for ours, theirs in zip(found, wanted[: order + 1], strict=True):
            assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12 * np.abs(theirs).max())


@pytest.mark.parametrize("k", range(len(MODELS)))
def test_tiled_loops_equal_the_interpreter(k, monkeypatch):
    assert_compiled_equals_interpreted(MODELS[k], k, [1, 2] if k < 3 else [1], monkeypatch)


@pytest.mark.parametrize("k", range(3))
def test_they_do_with_narrower_and_fewer_registers(k, monkeypatch):
    monkeypatch.setattr(runner, "host", lambda: host()._replace(lanes=4, registers=16))
    assert_compiled_equals_interpreted(MODELS[k], 100 + k, [2 - k % 2], monkeypatch)


@pytest.mark.parametrize(("features", "classes"), [(9, 2), (2, 9), (5, 5), (133, 3)])
def test_a_softmax_hessian_is_whole_whichever_axis_is_longer(features, classes):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(70, features)), rng.normal(size=(classes, features))
    data = {"x": x, "y": np.arange(70) % classes}
    bound = symreg.bind("y = softmax(W @ x)", data, loss="cross_entropy")
    p = special.softmax(x @ w.T, axis=1)
    curvature = np.einsum("nk,kl->nkl", p, np.eye(classes)) - np.einsum("nk,nl->nkl", p, p)
    wanted = np.einsum("nkl,ni,nj->kilj", curvature, x, x).reshape(w.size, -1) / len(x)
    for _ in range(2):  # a second call goes straight to the machine code
        assert_allclose(bound.hessian(w.ravel()), wanted, atol=1e-14)


@pytest.mark.parametrize("lanes", [{}, {"lanes": 4, "registers": 16}])
@pytest.mark.parametrize("features", [72, 131, 157])
def test_a_wide_hessian_counts_each_product_once(features, lanes, monkeypatch):
    monkeypatch.setattr(runner, "host", lambda: host()._replace(**lanes))
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(301, features)), rng.normal(size=features) / 20
    bound = symreg.bind("y = exp(w @ x)", {"x": x, "y": np.arange(301) % 4}, loss="poisson")
    monkeypatch.delattr(Interpreted, "run")
    assert_allclose(bound.hessian(w), x.T * np.exp(x @ w) @ x / len(x), atol=1e-13)


def test_wide_blocks_on_and_off_the_diagonal_are_the_same_on_any_count_of_cores(monkeypatch):
    rng = np.random.default_rng(0)
    x, y, theta = rng.normal(size=(9001, 75)), rng.normal(size=9001), rng.normal(size=150) / 30
    model, loss, found = "y = (a @ x)*(b @ x)", "sse + 3*norm(a)^2", []
    monkeypatch.delattr(Interpreted, "run")
    for cores in (1, 2, 3):
        monkeypatch.setattr(team, "workers", lambda cores=cores: (None, cores))
        found.append(symreg.bind(model, {"x": x, "y": y}, loss=loss).hessian(theta))
        assert_array_equal(found[-1], found[0].T)
    u, v = theta.reshape(2, -1) @ x.T
    aa, ab, bb = (2 * x.T * weights @ x for weights in (v * v, 2 * u * v - y, u * u))
    assert_allclose(found[0], np.block([[aa + 6 * np.eye(75), ab], [ab, bb]]), atol=1e-10)


@pytest.mark.parametrize("features", [3, 9, 75])
def test_a_hessian_that_alone_is_not_finite_is_left_to_the_interpreter(features):
    x = np.ones((40, features))
    x[-1, -1] = 1e200
    bound = symreg.bind("y = w @ x", {"x": x, "y": np.ones(40)})
    assert bound.hessian(np.zeros(features))[-1, -1] == np.inf
    assert bound._runners[2].run(np.zeros(features)) is None


@pytest.mark.parametrize("kind", [np.int8, np.float32, float])
def test_a_table_too_large_for_the_cache_gives_the_same_gradient(kind, monkeypatch):
    monkeypatch.setattr(runner, "_LAST_CACHE", 0)
    rng = np.random.default_rng(0)
    x, w = (3 * rng.normal(size=(101, 301))).astype(kind), rng.normal(size=301) / 99
    bound = symreg.bind("y = exp(w @ x)", {"x": x, "y": np.ones(101)}, loss="poisson")
    monkeypatch.delattr(Interpreted, "run")
    assert_allclose(bound.grad(w), np.expm1(x @ w) @ x / len(x), atol=1e-14)


def test_threads_share_the_rows_and_give_one_result():
    rng = np.random.default_rng(0)
    x, y, theta = rng.normal(size=(20_001, 41)), rng.integers(0, 2, 20_001), rng.normal(size=41) / 9
    problem, rows = prepare("y = sigmoid(w @ x)", {"x": x, "y": y}, loss="bce")
    bound, p = bind_block(problem, rows.load(), compiled=True), 1 / (1 + np.exp(-x @ theta))
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(bound.hessian, [theta] * 6)
    assert_allclose(first, x.T * p * (1 - p) @ x / len(x), atol=1e-14)
    for other in others:
        assert_array_equal(other, first.T)


@pytest.mark.parametrize(
    ("model", "theta"),
    [
        ("y = log(w @ x)", [1, 1]),  # the rows that fill up a panel have no logarithm
        ("y = log(w @ x)", [1, -1]),
        ("y = exp(w @ x)", [400, 400]),
        ("y = exp(-(w @ x))", [400, 400]),
        ("y = sin(w @ x)", [1e15, 1]),
        ("y = tanh(w @ x)", [np.inf, 1]),
        ("y = max(w @ x, 1)", [np.nan, 1]),
        ("y = abs(w @ x)", [0, 0]),
        ("y = logsumexp(w*x)", [800, -800]),
    ],
)
def test_at_an_edge_they_give_what_the_interpreter_gives(model, theta):
    data = {"x": np.array([[1.0, 2], [3, 1], [2, 2]]), "y": [1, 2, 3]}
    problem, rows = prepare(model, data, shape={"w": 2})
    ours, theirs = (bind_block(problem, rows.load(), compiled=c) for c in (True, False))
    assert_allclose(*(np.hstack(bound.value_and_grad(theta)) for bound in (ours, theirs)), 1e-12)


@pytest.mark.parametrize("lanes", [{}, {"lanes": 4, "registers": 16}])
def test_a_long_product_of_tails_does_not_overflow(lanes, monkeypatch):
    monkeypatch.setattr(runner, "host", lambda: host()._replace(**lanes))
    monkeypatch.setattr(runner, "_MOST_SEGMENTS", 2)
    x, y = np.ones((100_001, 2)), np.arange(100_001) % 2
    problem, rows = prepare("y = sigmoid(w @ x)", {"x": x, "y": y}, loss="bce")
    monkeypatch.delattr(Interpreted, "run")
    found = bind_block(problem, rows.load(), compiled=True).value(np.zeros(2))
    assert_allclose(found, np.log(2), rtol=1e-14)


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        *((last, "i8") for last in (127, -128)),
        *((last, "float") for last in (128, -129, 0.5, -0.0, 2**24)),
        *((last, "double") for last in (2**24 + 1, 0.1, 1e300, 1e-300)),
    ],
)
def test_data_are_kept_in_fewer_bytes_only_if_that_changes_none(last, kind, monkeypatch):
    x = np.random.default_rng(0).integers(-9, 9, (5000, 3)).astype(float)
    x[-1, -1], w, y = last, np.array([2**0.5, -np.pi, 1e-3]), 1 + np.arange(5000) % 7
    assert runner._narrowest_kind(x) == kind
    bound = symreg.bind("y = w @ x", {"x": x, "y": y}, loss="mae")
    monkeypatch.delattr(Interpreted, "run")
    assert_allclose(bound.grad(w), np.sign(x @ w - y) @ x / len(x), rtol=1e-12)


def test_theta_may_be_any_real_vector_on_a_later_call():
    bound = symreg.bind("y = exp(w @ x)", {"x": np.eye(2), "y": [0, 0]}, loss="sum(prediction)")
    for theta in (
        np.array([1.0, 2]),
        np.array([1, 2]),
        np.array([2.0, 1])[::-1],
        np.r_[1, 2].astype(">f8"),
    ):
        assert_allclose(bound.grad(theta), np.exp([1, 2]))
    with pytest.raises(symreg.OptionError, match="2 real numbers"):
        bound.grad(np.ones(3))
