"""Array models, each with data, a point, and its loss as JAX computes it."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import nn

jax.config.update("jax_enable_x64", True)

rng = np.random.default_rng(14)
N, P, K, M = 11, 4, 3, 5
X, Y, TARGETS = rng.normal(size=(N, P)), rng.normal(size=N), rng.normal(size=(N, K))
BITS, CLASSES, WEIGHTS = np.arange(N) % 2, np.arange(N) % K, rng.uniform(1, 2, N)
A, SQUARE = rng.normal(size=(M, P)), rng.normal(size=(P, P))
B, SCATTER = rng.normal(size=M), X.T @ X / N


@dataclass
class Case:
    model: str
    data: dict
    shapes: dict
    loss: object
    options: dict = field(default_factory=dict)
    shift: float = 0  # added to the diagonal of each matrix

    def __post_init__(self):
        self.theta = {name: rng.normal(size=shape) / 2 for name, shape in self.shapes.items()}
        if self.shift:
            self.theta = {
                name: value + self.shift * np.eye(len(value)) if value.ndim == 2 else value
                for name, value in self.theta.items()
            }

    def expected(self, order):
        """The loss, the gradient and the Hessian, with the parameters flat in this order."""
        ends = np.cumsum([self.theta[name].size for name in order])[:-1]

        def loss(flat):
            parts = zip(order, jnp.split(flat, ends), strict=True)
            return self.loss(**{name: part.reshape(self.shapes[name]) for name, part in parts})

        def all_three(flat):
            return loss(flat), jax.grad(loss)(flat), jax.hessian(loss)(flat)

        return jax.jit(all_three)(self.flat(order))

    def flat(self, order):
        return np.concatenate([self.theta[name] for name in order], axis=None)


def entropy(z):
    return -nn.log_softmax(z)[np.arange(N), CLASSES].mean()


def normalised(z):
    centred = z - z.mean(axis=1, keepdims=True)
    return centred / jnp.sqrt((centred**2).mean(axis=1, keepdims=True) + 0.01)


CASES = {
    "ridge": Case(
        "y = w @ x + b",
        {"x": X, "y": Y},
        {"w": (P,), "b": ()},
        lambda w, b: ((Y - X @ w - b) ** 2).mean() + 0.5 * w @ w,
        {"loss": "mse + 0.5*norm(w)^2"},
    ),
    "table": Case(
        "y = X @ beta + ε",
        {"X": X, "y": Y, "v": WEIGHTS},
        {"beta": (P,)},
        lambda beta: jnp.sqrt((WEIGHTS * (Y - X @ beta) ** 2).sum()),
        {"loss": "sqrt(sum(v*residual^2))"},
    ),
    "logistic": Case(
        "y = 1/(1 + exp(-(w @ x + b)))",
        {"x": X, "y": BITS},
        {"w": (P,), "b": ()},
        lambda w, b: (nn.softplus(X @ w + b) - BITS * (X @ w + b)).mean() + jnp.abs(w).sum(),
        {"loss": "bce + norm1(w)"},
    ),
    "softmax": Case(
        "y = softmax(W @ x + b)",
        {"x": X, "y": CLASSES},
        {"W": (K, P), "b": (K,)},
        lambda W, b: entropy(X @ W.T + b),
        {"loss": "cross_entropy"},
    ),
    "outputs": Case(
        "y = W @ x + b",
        {"x": X, "y": TARGETS},
        {"W": (K, P), "b": (K,)},
        lambda W, b: ((TARGETS - X @ W.T - b) ** 2).sum(),
    ),
    "tanh": Case(
        "h = tanh(W @ x + b); y = v @ h + c",
        {"x": X, "y": Y},
        {"W": (M, P), "b": (M,), "v": (M,), "c": ()},
        lambda W, b, v, c: ((Y - jnp.tanh(X @ W.T + b) @ v - c) ** 2).sum(),
        {"shape": {"b": M}},
    ),
    "relu": Case(
        "h = relu(W1 @ x + b1); y = softmax(W2 @ h + b2)",
        {"x": X, "y": CLASSES},
        {"W1": (M, P), "b1": (M,), "W2": (K, M), "b2": (K,)},
        lambda W1, b1, W2, b2: entropy(nn.relu(X @ W1.T + b1) @ W2.T + b2),
        {"loss": "cross_entropy", "shape": {"b1": M}},
    ),
    "layer norm": Case(
        "z = W @ x; d = z - mean(z); y = v @ (d/sqrt(mean(d^2) + 0.01))",
        {"x": X, "y": Y},
        {"W": (M, P), "v": (M,)},
        lambda W, v: ((Y - normalised(X @ W.T) @ v) ** 2).sum(),
        {"shape": {"v": M}},
    ),
    "norm": Case(
        "norm(A @ x - b) + x^T Q x + logsumexp(x)",
        {"A": A, "b": B, "Q": SQUARE},
        {"x": (P,)},
        lambda x: jnp.linalg.norm(A @ x - B) + x @ SQUARE @ x + nn.logsumexp(x),
    ),
    "factors": Case(
        "norm(A - U @ V^T)^2",
        {"A": A},
        {"U": (M, 2), "V": (P, 2)},
        lambda U, V: ((A - U @ V.T) ** 2).sum(),
        {"shape": {"U": (M, 2)}},
    ),
    "covariance": Case(
        "logdet(C) + trace(inv(C) @ S) + det(C + diag(d))/100",
        {"S": SCATTER},
        {"C": (P, P), "d": (P,)},
        lambda C, d: (
            jnp.linalg.slogdet(C)[1]
            + jnp.trace(jnp.linalg.inv(C) @ SCATTER)
            + jnp.linalg.det(C + jnp.diag(d)) / 100
        ),
        shift=3,
    ),
}
