"""`bind(...).value_and_grad` against JAX, and exported NumPy against `lambdify`."""

import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax.scipy.special import erf

import symreg
from benchmarks.timing import Result, best, process
from symreg.core.functions import N, RowSum, standard

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

SIZES = (100, 10_000, 1_000_000)
BLOCK = 10_000


@dataclass(frozen=True)
class Case:
    """`spellings` are JAX losses of (θ, x, log x, y). The fastest at each size is the peer."""

    name: str
    model: str
    theta: Sequence[float]
    spellings: Sequence[Callable]
    loss: str = "sse"


def squares(*models: Callable) -> list[Callable]:
    """The sum of squares of each model, as a reduction and as a dot product."""

    def spellings(f: Callable) -> list[Callable]:
        return [
            lambda t, x, lx, y: jnp.sum((y - f(t, x, lx)) ** 2),
            lambda t, x, lx, y: jnp.dot(r := y - f(t, x, lx), r),
        ]

    return [spelling for model in models for spelling in spellings(model)]


def peak(t, x):
    return t[0] * jnp.exp((x - t[1]) ** 2 * (-0.5 / t[2] ** 2))


def sine_by_tangent(z):
    """One call serves the sine and its derivative."""
    u = jnp.tan(z / 2)
    return 2 * u / (1 + u * u)


def cross_entropy(softplus: Callable) -> Callable:
    return lambda t, x, lx, y: jnp.mean(softplus(z := t[0] * x + t[1]) - y * z)


STANDARD = (
    Case(
        "exponential decay",
        "y = a*exp(-k*x) + c",
        (2, 0.4, 0.5),
        squares(lambda t, x, lx: t[0] * jnp.exp(-t[1] * x) + t[2]),
    ),
    Case(
        "Michaelis-Menten",
        "y = V*x/(K + x)",
        (2, 1.5),
        squares(
            lambda t, x, lx: t[0] * x / (t[1] + x), lambda t, x, lx: t[0] * x * (1 / (t[1] + x))
        ),
    ),
    Case(
        "three Gaussians",
        "y = " + " + ".join(f"a{k}*exp(-(x - m{k})^2/(2*s{k}^2))" for k in range(3)),
        (1, 2, 0.7, 2, 5, 1, 1.5, 8, 0.8),
        squares(lambda t, x, lx: peak(t[:3], x) + peak(t[3:6], x) + peak(t[6:], x)),
    ),
    Case(
        "sinusoid",
        "y = a*sin(w*x + p) + c",
        (2, 1.3, 0.4, 0.5),
        squares(
            lambda t, x, lx: t[0] * jnp.sin(t[1] * x + t[2]) + t[3],
            lambda t, x, lx: t[0] * sine_by_tangent(t[1] * x + t[2]) + t[3],
        ),
    ),
    Case(
        "logistic regression",
        "y = sigmoid(w*x + b)",
        (0.6, -3),
        [
            cross_entropy(jax.nn.softplus),
            cross_entropy(lambda z: jnp.log1p(jnp.exp(z))),
            cross_entropy(lambda z: jnp.log(1 + jnp.exp(z))),
        ],
        "bce",
    ),
    Case(
        "Hill curve",
        "y = V*x^h/(K^h + x^h)",
        (2, 1.7, 3),
        squares(
            lambda t, x, lx: t[0] / (1 + jnp.exp(t[1] * (jnp.log(t[2]) - lx))),
            lambda t, x, lx: t[0] * jax.nn.sigmoid(t[1] * (lx - jnp.log(t[2]))),
        ),
    ),
    Case(
        "tanh neuron",
        "y = a*tanh(w*x + b) + c",
        (2, 0.5, -2, 0.3),
        squares(
            lambda t, x, lx: t[0] * jnp.tanh(t[1] * x + t[2]) + t[3],
            lambda t, x, lx: t[0] * (1 - 2 / (1 + jnp.exp(2 * (t[1] * x + t[2])))) + t[3],
        ),
    ),
)
OTHERS = (
    Case(
        "Gompertz growth",
        "y = a*exp(-b*exp(-c*x))",
        (2, 3, 0.5),
        squares(lambda t, x, lx: t[0] * jnp.exp(-t[1] * jnp.exp(-t[2] * x))),
    ),
    Case(
        "Lorentzian",
        "y = a/(1 + ((x - m)/w)^2) + c",
        (2, 5, 1.2, 0.3),
        squares(lambda t, x, lx: t[0] / (1 + ((x - t[1]) * (1 / t[2])) ** 2) + t[3]),
    ),
    Case(
        "Weibull curve",
        "y = a*(1 - exp(-(x/l)^k))",
        (2, 4, 1.6),
        squares(lambda t, x, lx: t[0] * (1 - jnp.exp(-jnp.exp(t[2] * (lx - jnp.log(t[1])))))),
    ),
    Case(
        "error-function step",
        "y = a*erf((x - m)/s) + c",
        (2, 5, 2, 0.3),
        squares(lambda t, x, lx: t[0] * erf((x - t[1]) * (1 / t[2])) + t[3]),
    ),
    Case(
        "Poisson regression",
        "y = exp(w*x + b)",
        (0.2, 0.1),
        [lambda t, x, lx, y: jnp.mean(jnp.exp(z := t[0] * x + t[1]) - y * z)],
        "poisson",
    ),
)


def data_for(case: Case, n: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 10, n)
    mean = symreg.bind(case.model, {"x": x, "y": x * 0}, loss=case.loss).predict(case.theta)
    draw = {"bce": lambda p: rng.binomial(1, p), "poisson": rng.poisson}.get(case.loss)
    return {"x": x, "y": (draw(mean) if draw else rng.normal(mean, 0.1)).astype(float)}


def in_blocks(loss: Callable, columns: Sequence[jax.Array], merge: Callable) -> Callable:
    """On a long table JAX is several times as fast if its temporary arrays stay in cache."""
    blocks = [column.reshape(-1, BLOCK) for column in columns]

    def value_and_grad(t):
        parts = jax.lax.map(lambda block: jax.value_and_grad(loss)(t, *block), blocks)
        return tuple(merge(part, axis=0) for part in parts)

    return jax.jit(value_and_grad)


def against_jax(case: Case, n: int) -> Result:
    data, theta = data_for(case, n), np.array(case.theta) * 1.05
    bound = symreg.bind(case.model, data, loss=case.loss)
    point, *columns = map(jnp.asarray, (theta, data["x"], np.log(data["x"]), data["y"]))
    # A closure over the data is called a microsecond sooner than a function of them.
    losses = [lambda t, f=f: f(t, *columns) for f in case.spellings]
    peers = [jax.jit(jax.value_and_grad(loss)) for loss in losses]
    if n > BLOCK:
        merge = jnp.sum if case.loss == "sse" else jnp.mean
        peers += [in_blocks(spelling, columns, merge) for spelling in case.spellings]
    for peer in peers:
        ours, theirs = np.hstack(bound.value_and_grad(theta)), np.hstack(peer(point))
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    jobs = [partial(peer, point) for peer in peers]  # dispatch is synchronous: nothing to wait for
    seconds, *others = best(lambda: bound.value_and_grad(theta), *jobs, rounds=5)
    return Result(f"{case.name}, {n:,} rows", seconds, "JAX", min(others), 3)


def many_features(p: int, n: int) -> Result:
    """Logistic regression, which JAX runs as products of a matrix and a vector."""
    rng = np.random.default_rng(0)
    x, y, theta = rng.normal(size=(p, n)), rng.integers(0, 2, n) * 1.0, rng.normal(0, 0.1, p + 1)
    features = {f"x{k}": column for k, column in enumerate(x)}
    model = "y = sigmoid(b + " + " + ".join(f"w{k}*x{k}" for k in range(p)) + ")"
    bound = symreg.bind(model, features | {"y": y}, loss="bce")
    point, matrix, labels = map(jnp.asarray, (theta, x, y))

    @jax.jit
    @jax.value_and_grad
    def peer(t, x, y):
        return jnp.mean(jnp.log1p(jnp.exp(z := t[0] + t[1:] @ x)) - y * z)

    jobs = partial(bound.value_and_grad, theta), partial(peer, point, matrix, labels)
    np.testing.assert_allclose(*(np.hstack(job()) for job in jobs), rtol=1e-9)
    seconds, peer_seconds = best(*jobs, rounds=5)
    return Result(
        f"logistic regression on {p} features, {n:,} rows", seconds, "JAX", peer_seconds, 3
    )


def first_gradient() -> Result:
    start = "import numpy as np; x = np.linspace(0, 9, 100); y = np.exp(-x); t = np.ones(3)\n"
    check = "\nassert abs(float(g[2]) - 200) < 1e-9"
    ours = 'import symreg; g = symreg.bind("y = a*exp(-k*x) + c", {"x": x, "y": y}).grad(t)'
    theirs = (
        'import jax, jax.numpy as jnp; jax.config.update("jax_enable_x64", True)\n'
        "loss = lambda t, x, y: jnp.sum((y - t[0]*jnp.exp(-t[1]*x) - t[2])**2)\n"
        "g = np.asarray(jax.jit(jax.grad(loss))(t, x, y))"
    )
    jobs = [process([sys.executable, "-c", start + code + check]) for code in (ours, theirs)]
    seconds, peer_seconds = best(*jobs, rounds=5)
    return Result("first gradient in a new process", seconds, "JAX", peer_seconds, 1)


def against_lambdify(case: Case, n: int) -> Result:
    """The peer is given the terms of the same gradient, and NumPy adds them up."""
    data, theta = data_for(case, n), np.array(case.theta) * 1.05
    module = ModuleType("exported")
    exec(symreg.export(case.model, loss=case.loss), vars(module))
    problem = symreg.Model(case.model, case.loss).resolve()
    terms = [standard(g.replace(RowSum, lambda body: body).subs(N, n)) for g in problem.gradient]
    columns = sorted(problem.loss.free_symbols - {N, *problem.symbols}, key=str)
    rows = sp.lambdify([*problem.symbols, *columns], terms, cse=True)

    def peer() -> np.ndarray:
        return np.array([term.sum() for term in rows(*theta, data["x"], data["y"])])

    np.testing.assert_allclose(module.gradient(theta, **data), peer(), rtol=1e-9)
    seconds, peer_seconds = best(lambda: module.gradient(theta, **data), peer, rounds=5)
    return Result(f"exported {case.name}, {n:,} rows", seconds, "lambdify", peer_seconds, 1)


def run() -> Iterator[Result]:
    results = []
    for case in STANDARD:
        for n in SIZES:
            results.append(against_jax(case, n))
            yield results[-1]
    ours = statistics.geometric_mean(r.seconds for r in results)
    theirs = statistics.geometric_mean(r.peer_seconds or math.nan for r in results)
    yield Result(f"geometric mean of these {len(results)}", ours, "JAX", theirs, 8)
    yield from (against_jax(case, n) for case in OTHERS for n in SIZES)
    yield from (many_features(20, n) for n in SIZES)
    yield first_gradient()
    yield from (against_lambdify(case, n) for case in STANDARD for n in SIZES)
