"""The loss and gradient of each distribution, and of three other losses, on one input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import erfc, gammaln, log_ndtr
from scipy import special

import symreg
from benchmarks.timing import Result, best

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

SIZES = (500, 10_000, 1_000_000)
BLOCK = 10_000
TRIALS = 10


@dataclass(frozen=True)
class Case:
    """Each spelling is a row's loss, of z = w·x + b, the third parameter s, y, and `known`(y)."""

    name: str
    model: str
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray]  # y, given z
    spellings: Sequence[Callable]
    known: Callable[[np.ndarray], np.ndarray] = np.zeros_like  # what JAX is given beforehand
    options: dict = field(default_factory=dict)


def normal(z, s, y):
    return jnp.log(s) + np.log(2 * np.pi) / 2 + (y - z) ** 2 * (0.5 / s**2)


def student(z, s, y, _):
    constant = gammaln(s / 2) - gammaln((s + 1) / 2) + jnp.log(np.pi * s) / 2
    return constant + (s + 1) / 2 * jnp.log(1 + (y - z) ** 2 * (1 / s))


def negative_binomial(z, s, y, log_factorial):
    constant = gammaln(s) - s * jnp.log(s) + log_factorial
    return constant - gammaln(y + s) - y * z + (y + s) * jnp.log(jnp.exp(z) + s)


def beta(z, s, y, log_y):
    a = jnp.exp(z)
    return gammaln(a) + gammaln(s) - gammaln(a + s) - (a - 1) * log_y - (s - 1) * jnp.log(1 - y)


def weibull(z, s, y, log_y):
    return log_y - jnp.log(s) - s * (log_y - z) + jnp.exp(s * (log_y - z))


def softplus(z):
    return jnp.log(1 + jnp.exp(z))


def bits(rng, z):
    return rng.binomial(1, special.expit(z))


def log_factorial(y):
    return special.gammaln(y + 1)


BCE = {"loss": "bce"}
CASES = (
    Case(
        "Normal",
        "y ~ Normal(w*x + b, s)",
        lambda rng, z: rng.normal(z),
        [lambda z, s, y, _: normal(z, s, y)],
    ),
    Case(
        "LogNormal",
        "y ~ LogNormal(w*x + b, s)",
        lambda rng, z: rng.lognormal(z),
        [lambda z, s, y, log_y: normal(z, s, log_y) + log_y],
        np.log,
    ),
    Case(
        "Laplace",
        "y ~ Laplace(w*x + b, s)",
        lambda rng, z: rng.laplace(z),
        [lambda z, s, y, _: jnp.log(2 * s) + jnp.abs(y - z) * (1 / s)],
    ),
    Case(
        "StudentT",
        "y ~ StudentT(s, w*x + b, 1)",
        lambda rng, z: z + rng.standard_t(4, len(z)),
        [student],
    ),
    Case(
        "Bernoulli",
        "y ~ Bernoulli(sigmoid(w*x + b))",
        bits,
        [lambda z, s, y, _: softplus(z) - y * z],
    ),
    Case(
        "Binomial",
        f"y ~ Binomial({TRIALS}, sigmoid(w*x + b))",
        lambda rng, z: rng.binomial(TRIALS, special.expit(z)),
        [lambda z, s, y, log_ways: TRIALS * softplus(z) - y * z - log_ways],
        lambda y: np.log(special.comb(TRIALS, y)),
    ),
    Case(
        "Geometric",
        "y ~ Geometric(sigmoid(w*x + b))",
        lambda rng, z: rng.geometric(special.expit(z)) - 1,
        [lambda z, s, y, _: (y + 1) * softplus(z) - z],
    ),
    Case(
        "Poisson",
        "y ~ Poisson(exp(w*x + b))",
        lambda rng, z: rng.poisson(np.exp(z)),
        [lambda z, s, y, log_factorial: jnp.exp(z) - y * z + log_factorial],
        log_factorial,
    ),
    Case(
        "NegativeBinomial",
        "y ~ NegativeBinomial(exp(w*x + b), s)",
        lambda rng, z: rng.poisson(rng.gamma(2, np.exp(z) / 2)),
        [negative_binomial],
        log_factorial,
    ),
    Case(
        "Exponential",
        "y ~ Exponential(exp(w*x + b))",
        lambda rng, z: rng.exponential(np.exp(-z)),
        [lambda z, s, y, _: y * jnp.exp(z) - z],
    ),
    Case(
        "Gamma",
        "y ~ Gamma(s, exp(w*x + b))",
        lambda rng, z: rng.gamma(2, np.exp(-z)),
        [lambda z, s, y, log_y: gammaln(s) - s * z - (s - 1) * log_y + y * jnp.exp(z)],
        np.log,
    ),
    Case(
        "Weibull",
        "y ~ Weibull(s, exp(w*x + b))",
        lambda rng, z: np.exp(z) * rng.weibull(2, len(z)),
        [weibull],
        np.log,
    ),
    Case(
        "Beta", "y ~ Beta(exp(w*x + b), s)", lambda rng, z: rng.beta(np.exp(z), 2), [beta], np.log
    ),
    Case(
        "probit",
        "y = Phi(w*x + b)",
        bits,
        [
            lambda z, s, y, _: -log_ndtr((2 * y - 1) * z),
            lambda z, s, y, _: -jnp.log(erfc((1 - 2 * y) * z * 0.5**0.5) / 2),
        ],
        options=BCE,
    ),
    Case(
        "complementary log-log",
        "y = 1 - exp(-exp(w*x + b))",
        bits,
        [lambda z, s, y, _: (1 - y) * jnp.exp(z) - y * jnp.log(1 - jnp.exp(-jnp.exp(z)))],
        options=BCE,
    ),
    Case(
        "log-log",
        "y = exp(-exp(-(w*x + b)))",
        bits,
        [lambda z, s, y, _: y * jnp.exp(-z) - (1 - y) * jnp.log(1 - jnp.exp(-jnp.exp(-z)))],
        options=BCE,
    ),
    Case(
        "Cauchy",
        "y = w*x + b",
        lambda rng, z: z + rng.standard_cauchy(len(z)),
        [lambda z, s, y, _: jnp.log(1 + (y - z) ** 2)],
        options={"loss": "sum(log(1 + residual^2))"},
    ),
)
POINT = {"w": 0.3, "b": -1.2, "s": 2.1}


def against_jax(case: Case, n: int) -> Result:
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 10, n)
    y = case.draw(rng, 0.25 * x - 1).astype(float)
    bound = symreg.bind(case.model, {"x": x, "y": y}, **case.options)
    theta = np.array([POINT[name] for name in bound.parameters])
    point, *columns = map(jnp.asarray, (theta, x, y, case.known(y)))

    @partial(jax.value_and_grad, argnums=1)
    def loss(spelling, flat, x, y, known):
        t = dict(zip(bound.parameters, flat, strict=True))
        total = jnp.sum(spelling(t["w"] * x + t["b"], t.get("s"), y, known))
        return total / (n if case.options is BCE else 1)

    def in_blocks(spelling, flat, *blocks):
        parts = jax.lax.map(lambda block: loss(spelling, flat, *block), blocks)
        return tuple(part.sum(axis=0) for part in parts)

    peers = [partial(jax.jit(partial(loss, f)), point, *columns) for f in case.spellings]
    if n > BLOCK:
        blocks = [column.reshape(-1, BLOCK) for column in columns]
        peers += [partial(jax.jit(partial(in_blocks, f)), point, *blocks) for f in case.spellings]
    ours = partial(bound.value_and_grad, theta)
    for peer in peers:
        np.testing.assert_allclose(np.hstack(ours()), np.hstack(peer()), rtol=1e-8)
    seconds, *others = best(ours, *peers, rounds=3)
    return Result(f"{case.name}, {n:,} rows", seconds, "JAX", min(others), 3)


def run() -> Iterator[Result]:
    return (against_jax(case, n) for case in CASES for n in SIZES)
