"""Gradients and Hessians of models with many features, against JAX in its better layout."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import symreg
from benchmarks.timing import Result, best
from symreg.kernels import Bound

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

# Rows and features.
SIZES = ((500, 5), (500, 500), (10**4, 20), (10**4, 100), (10**5, 500), (10**6, 5), (10**6, 20))
HESSIAN_SIZES = (
    *((500, 20), (10**4, 20), (10**4, 100), (10**5, 100)),
    *((700, 333), (1000, 400), (500, 500), (2000, 500), (20_000, 500)),
)
CLASSES, UNITS = 10, 32
BLOCK = 2000
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    """Each spelling is the loss summed over rows, of the parameters, W·x + b, y and its axis.

    That axis holds the classes or the units, and is 0 where the rows are the last axis.
    """

    name: str
    model: str
    width: tuple[int, ...]  # of b
    response: Callable[[np.random.Generator, int], np.ndarray]
    spellings: Sequence[Callable]
    options: dict = field(default_factory=dict)
    is_mean: bool = True


def softmax_by_hand(t, z, y, axis):
    z = z - jax.lax.stop_gradient(z.max(axis, keepdims=True))
    chosen = jax.nn.one_hot(y, CLASSES, axis=axis)
    return jnp.log(jnp.exp(z).sum(axis)).sum() - (chosen * z).sum()


def softmax_by_label(t, z, y, axis):
    labels = jnp.expand_dims(y, axis)
    return -jnp.take_along_axis(jax.nn.log_softmax(z, axis), labels, axis).sum()


def network(tanh: Callable) -> Callable:
    return lambda t, z, y, axis: jnp.sum(
        (y - jnp.tensordot(t["v"], tanh(z), (0, axis)) - t["c"]) ** 2
    )


LOGISTIC = Case(
    "logistic",
    "y = sigmoid(W @ x + b)",
    (),
    lambda rng, n: rng.integers(0, 2, n) * 1.0,
    [
        lambda t, z, y, _: jnp.sum(jnp.log(1 + jnp.exp(z)) - y * z),
        lambda t, z, y, _: jnp.sum(jnp.log1p(jnp.exp(z)) - y * z),
    ],
    {"loss": "bce"},
)
POISSON = Case(
    "Poisson",
    "y = exp(W @ x + b)",
    (),
    lambda rng, n: rng.poisson(1.5, n) * 1.0,
    [lambda t, z, y, _: jnp.sum(jnp.exp(z) - y * z)],
    {"loss": "poisson"},
)
SOFTMAX = Case(
    f"softmax of {CLASSES} classes",
    "y = softmax(W @ x + b)",
    (CLASSES,),
    lambda rng, n: rng.permutation(n) % CLASSES,
    [softmax_by_hand, softmax_by_label],
    {"loss": "cross_entropy"},
)
NETWORK = Case(
    f"{UNITS} tanh units",
    "h = tanh(W @ x + b); y = v @ h + c",
    (UNITS,),
    lambda rng, n: rng.normal(size=n),
    [network(jnp.tanh), network(lambda z: 1 - 2 / (1 + jnp.exp(2 * z)))],
    {"shape": {"b": UNITS}},
    is_mean=False,
)


class Table:
    """Features in both layouts, whole and in blocks of rows."""

    def __init__(self, n: int, p: int) -> None:
        self.n, self.p = n, p
        self.x = np.random.default_rng(0).normal(size=(n, p))
        self.name = f"{n:,} × {p}"

    def layouts(self, y: np.ndarray) -> Iterator[tuple[int, bool, jax.Array, jax.Array]]:
        """The features' axis, whether the rows are in blocks, and the data."""
        yield 1, False, jnp.asarray(self.x), jnp.asarray(y)
        yield 0, False, jnp.asarray(self.x.T), jnp.asarray(y)
        if self.n > 2 * BLOCK:
            x, y = self.x.reshape(-1, BLOCK, self.p), y.reshape(-1, BLOCK)
            yield 1, True, jnp.asarray(x), jnp.asarray(y)
            yield 0, True, jnp.asarray(x.swapaxes(1, 2)), jnp.asarray(y)


def bound_to(case: Case, table: Table) -> tuple[Bound, np.ndarray, np.ndarray]:
    """With its response, and a flat point."""
    rng = np.random.default_rng(1)
    y, shape = case.response(rng, table.n), {"W": (*case.width, table.p)}
    options = case.options | {"shape": case.options.get("shape", {}) | shape}
    bound = symreg.bind(case.model, {"x": table.x, "y": y}, **options)
    size = sum(map(math.prod, bound.shapes.values()))
    return bound, y, rng.normal(size=size) / math.sqrt(2 * table.p)


def fastest_peer(
    case: Case, table: Table, shapes: dict, y: np.ndarray, theta: np.ndarray, derive: Callable
) -> Callable[[], object]:
    """`derive` of the loss, in the layout and the spelling that a short trial finds fastest."""
    ends = np.cumsum(list(map(math.prod, shapes.values())))[:-1]

    def loss(spelling, axis, flat, x, y):
        t = {k: a.reshape(shapes[k]) for k, a in zip(shapes, jnp.split(flat, ends), strict=True)}
        b = t["b"][:, None] if case.width and axis == 0 else t["b"]
        z = (x @ t["W"].T if axis else t["W"] @ x) + b
        return spelling(t, z, y, axis) / (table.n if case.is_mean else 1)

    def in_blocks(f, flat, x, y):
        return jax.tree.map(lambda a: a.sum(0), jax.lax.map(lambda pair: f(flat, *pair), (x, y)))

    point, found = jnp.asarray(theta), (math.inf, lambda: None)
    for axis, is_blocked, *data in table.layouts(y):
        jax.block_until_ready((point, data))  # until then, a call would only be queued
        for spelling in case.spellings:
            f = derive(partial(loss, spelling, axis))
            peer = partial(jax.jit(partial(in_blocks, f) if is_blocked else f), point, *data)
            found = min(found, (best(peer, rounds=1)[0], peer), key=lambda pair: pair[0])
    return found[1]


def gradient(case: Case, table: Table) -> Result:
    bound, y, theta = bound_to(case, table)
    ours = partial(bound.value_and_grad, theta)
    peer = fastest_peer(case, table, bound.shapes, y, theta, jax.value_and_grad)
    np.testing.assert_allclose(np.hstack(ours()), np.hstack(peer()), rtol=1e-7, atol=1e-9)
    seconds, peer_seconds = best(ours, peer, rounds=ROUNDS)
    note = ""
    if case is NETWORK:
        note = f"{4 * table.n * table.p * UNITS / seconds / blas_rate():.0%} of BLAS's rate"
    return Result(f"{case.name}, {table.name}", seconds, "JAX", peer_seconds, 2, note)


def blas_rate() -> float:
    """Operations in a second, on large square matrices."""
    a, b = np.ones((2, 1000, 1000))
    return 2e9 / best(lambda: a @ b, rounds=ROUNDS)[0]


def formula(table: Table) -> Result:
    """The logistic model with a column and a parameter for each feature."""
    _, y, theta = bound_to(LOGISTIC, table)
    columns = {f"x{k}": column for k, column in enumerate(table.x.T)}
    bound = symreg.bind("y ~ .", columns | {"y": y}, loss="bce")
    ours = partial(bound.value_and_grad, theta)
    peer = fastest_peer(LOGISTIC, table, {"b": (), "W": (table.p,)}, y, theta, jax.value_and_grad)
    np.testing.assert_allclose(np.hstack(ours()), np.hstack(peer()), rtol=1e-7, atol=1e-9)
    seconds, peer_seconds = best(ours, peer, rounds=ROUNDS)
    return Result(f"logistic formula, {table.name}", seconds, "JAX", peer_seconds, 2)


def hessian(table: Table) -> Iterator[Result]:
    bound, y, theta = bound_to(LOGISTIC, table)
    start = time.perf_counter()
    found = bound.hessian(theta)
    first = time.perf_counter() - start
    peer = fastest_peer(LOGISTIC, table, bound.shapes, y, theta, jax.hessian)
    np.testing.assert_allclose(found, peer(), rtol=1e-7, atol=1e-12)
    seconds, peer_seconds = best(partial(bound.hessian, theta), peer, rounds=ROUNDS)
    yield Result(f"Hessian, {table.name}", seconds, "jax.hessian", peer_seconds, 5)
    yield Result(f"Hessian, {table.name}: the first call's extra time", first - seconds, target=1)


def gradients(sizes: Sequence[tuple[int, int]]) -> Iterator[Result]:
    results = []
    for size in sizes:
        table = Table(*size)
        for case in (LOGISTIC, POISSON, SOFTMAX, NETWORK):
            results.append(gradient(case, table))
            yield results[-1]
    ours = statistics.geometric_mean(r.seconds for r in results)
    theirs = statistics.geometric_mean(r.peer_seconds or math.nan for r in results)
    yield Result(f"geometric mean of these {len(results)}", ours, "JAX", theirs, 4)


def run() -> Iterator[Result]:
    yield from gradients(SIZES)
    yield from (formula(Table(*size)) for size in ((500, 499), (10**4, 20), (10**4, 100)))
    for size in HESSIAN_SIZES:
        yield from hessian(Table(*size))
