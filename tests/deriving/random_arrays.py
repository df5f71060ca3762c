"""Random models with arrays, each derived and held against JAX.

python -m tests.deriving.random_arrays [COUNT [FIRST_SEED]]
"""

import random
import re
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from rich.cells import cell_len

import symreg
from symreg.core import tree as t
from symreg.core.steps import identity, ones
from tests.deriving.typesetting import faults_in

SIZES = {"p": 3, "k": 4, "m": 2, "q": 5}  # all different, so that no transpose can be left out
ROWS, PAGE, SECONDS, SHARE_PROVED, TOLERANCE = 6, 100, 5, 0.95, 1e-8
ACTIVATIONS = ["tanh({})", "sigmoid({})", "relu({})", "sin({})", "log(1 + exp({}))", "({})**2"]
FUNCTIONS = {
    **{name: getattr(jnp, name) for name in ("tanh", "sin", "cos", "exp", "log", "sqrt", "sign")},
    **{name: getattr(jnp, name) for name in ("abs", "sum", "mean", "trace", "diag")},
    **{name: getattr(jax.nn, name) for name in ("sigmoid", "relu", "softplus", "logsumexp")},
    **{name: getattr(jnp.linalg, name) for name in ("norm", "inv", "det")},
    "softmax": lambda u: jax.nn.softmax(u, axis=0),
    "norm1": lambda u: jnp.abs(u).sum(),
    "logdet": lambda u: jnp.linalg.slogdet(u)[1],
}
IN_MATRIX_FORM = {
    "hadamard": np.multiply,
    "transpose": np.transpose,
    "diag": np.diagflat,
    "diagonal": lambda u: np.diag(u)[:, None],
    "step": lambda u: np.heaviside(u, 0.5),
    "max": np.maximum,
}


@dataclass
class Draft:
    """A model whose text is both symreg's grammar and Python."""

    chance: random.Random
    shapes: dict = field(default_factory=dict)
    definitions: list = field(default_factory=list)
    source: str = "x"  # the vector that everything is made from
    last: str = ""
    loss: str | None = None
    row_loss: str = ""
    penalty: str = "0"

    def name(self, *shape):
        """A new parameter, or now and then one that is already in use."""
        same = [name for name, known in self.shapes.items() if known == shape and name[1:]]
        if same and self.chance.random() < 0.2:
            return self.chance.choice(same)
        letter = self.chance.choice(["cg", "bvw", "AUW"][len(shape)])
        self.shapes[name := f"{letter}{len(self.shapes)}"] = shape
        return name

    def size(self):
        return self.chance.choice(list(SIZES))

    def pick(self, *ways):
        return self.chance.choice(ways)()

    def defined(self, letter, text):
        if self.chance.random() < 0.5:
            return f"({text})"
        self.definitions.append(f"{letter}{len(self.definitions) + 1} = {text}")
        return f"{letter}{len(self.definitions)}"

    def layer(self, size, depth):
        inner = self.size() if depth > 0 else "p"
        u = self.vector(inner, depth - 1) if depth > 0 else self.source
        product = self.pick(
            lambda: f"{self.name(size, inner)} @ {u}",
            lambda: f"{self.name(size, inner)} @ {u}",
            lambda: f"({self.name(inner, size)}.T) @ {u}",
        )
        return product + (f" + {self.name(size)}" if self.chance.random() < 0.6 else "")

    def vector(self, size, depth):
        def activated():
            return self.chance.choice(ACTIVATIONS).format(self.layer(size, depth))

        def standardised():
            z = self.defined("h", self.layer(size, depth - 1))
            centred = self.defined("h", f"{z} - mean({z})")
            return f"{centred}/" + self.defined("s", f"sqrt(mean({centred}**2) + 0.1)")

        ways = [activated] * 4 + [
            lambda: f"softmax({self.layer(size, depth)})",
            lambda: f"{self.name(size)}*{activated()}",
            lambda: f"{self.vector(size, depth - 1)}*{self.vector(size, depth - 1)}",
            lambda: f"{self.vector(size, depth - 1)} + {self.name()}*{activated()}",
            standardised,
        ]
        return self.defined("h", self.pick(*ways) if depth >= 0 else self.layer(size, 0))

    def scalar(self, depth):
        size = self.size()
        u = self.vector(size, depth)
        return self.pick(
            lambda: f"{self.name(size)} @ {u} + {self.name()}",
            lambda: f"{self.name(size)} @ {u}",
            lambda: f"{u} @ {self.name(size, size)} @ {u}",
            lambda: f"{self.chance.choice(['norm', 'logsumexp', 'sum', 'mean'])}({u})",
            lambda: f"norm({u} - {self.name(size)})**2",
        )

    def of_matrices(self):
        a, b, c = self.size(), self.size(), self.size()

        def definite():
            root = self.name(a, b)
            return self.defined("M", f"{root} @ ({root}.T) + diag(exp({self.name(a)}))")

        return self.pick(
            lambda: f"norm({self.name(a, b)} - {self.name(a, c)} @ ({self.name(b, c)}.T))**2",
            lambda: f"trace({self.name(a, b)} @ {self.name(b, c)} @ {self.name(c, a)})",
            lambda: f"logdet({definite()})",
            lambda: f"det({self.name(a, a)})",
            lambda: f"trace(inv({definite()}) @ {self.name(a, a)})",
            lambda: f"{self.name(a)} @ inv({self.name(a, a)}) @ {self.name(a)}",
            lambda: f"sum({self.name(a, b)}*tanh({self.name(a, c)} @ {self.name(c, b)}))",
            lambda: f"norm1({self.name(a, b)} @ {self.name(b)})",
            lambda: self.scalar(0),
        )

    @property
    def text(self):
        return "; ".join([*self.definitions, f"y = {self.last}" if self.loss else self.last])

    @property
    def parameters(self):
        return [name for name in self.shapes if name not in ("x", "y")]


def draft(seed):
    d = Draft(random.Random(seed))
    kind, depth = d.chance.choice("rrvbcoo"), d.chance.choice([0, 0, 1, 1, 2])
    if kind == "o":
        d.source = "w"
        d.last = d.chance.choice([" + ", " - ", " + 0.5*"]).join(
            d.of_matrices() for _ in range(d.chance.choice([1, 2]))
        )
        d.shapes |= {"w": ("p",)} if re.search(r"\bw\b", d.text) else {}
        return d
    d.shapes["x"] = ("p",)
    if kind == "r":
        d.last = d.scalar(depth)
        d.loss, d.row_loss = d.chance.choice(
            [("sse", f"{ROWS}*(y - f)**2"), ("mse/2", "(y - f)**2/2"), ("mae", "abs(y - f)")]
        )
    elif kind == "v":
        d.last, d.loss, d.row_loss = d.layer("k", depth + 1), "mse", "sum((y - f)**2)"
    elif kind == "b":
        d.last, d.loss = f"sigmoid({d.scalar(depth)})", "bce"
        d.row_loss = "-y*log(f) - (1 - y)*log(1 - f)"
    else:
        d.last, d.loss, d.row_loss = (
            f"softmax({d.layer('k', depth)})",
            "cross_entropy",
            "-y @ log(f)",
        )
    d.shapes["y"] = ("k",) if kind in "vc" else ()
    if d.chance.random() < 0.3:
        d.penalty = f"0.1*norm({next(name for name in d.parameters if d.shapes[name])})**2"
        d.loss += f" + {d.penalty}"
    return d


def by_jax(d, values):
    def loss(theta):
        def value(row):
            names = FUNCTIONS | theta | row
            exec("\n".join([*d.definitions, f"f = {d.last}"]), names)
            return eval(d.row_loss or "f", names)

        if not d.loss:
            return value({})
        rows = jax.vmap(value)({name: values[name] for name in "xy"})
        return rows.mean() + eval(d.penalty, FUNCTIONS | theta)

    return jax.jit(jax.grad(loss))({name: values[name] for name in d.parameters})


def value_of(tree, values, row=None):
    """A tree in matrix form, in which every array has two axes."""
    parts = [] if isinstance(tree, t.Sum) else [value_of(c, values, row) for c in t.children(tree)]
    match tree:
        case t.Num(number):
            return float(number)
        case t.Count() | t.Size():
            return SIZES[tree.letter] if isinstance(tree, t.Size) else ROWS
        case t.Name(text, shape=shape):
            sides = [int(value_of(side, values)) for side in shape or ()]
            if shape and tree in (identity(shape[0]), ones(shape)):
                return np.ones(sides) if tree == ones(shape) else np.eye(sides[0])
            return np.reshape(values[text][row] if tree.row else values[text], sides)
        case t.Sum(body):
            return sum(value_of(body, values, k) for k in range(ROWS))
        case t.Neg():
            return -parts[0]
        case t.Add():
            return sum(parts)
        case t.Mul():
            result = 1.0
            for part in parts:
                result = result @ part if np.ndim(result) and np.ndim(part) else result * part
                result = result.item() if np.shape(result) == (1, 1) else result
            return result
        case t.Div() | t.Call("quotient"):
            return parts[0] / parts[1]
        case t.Pow() if np.ndim(parts[0]):
            return np.linalg.matrix_power(parts[0], int(parts[1]))
        case t.Pow() | t.Call("power"):
            return parts[0] ** parts[1]
    return np.asarray((FUNCTIONS | IN_MATRIX_FORM)[tree.function](*parts))


def verdicts(steps):
    return [v for s in steps for v in (s.verdict, *verdicts(s.substeps)) if v != "given"]


@dataclass(frozen=True)
class Trial:
    model: str
    error: float  # the largest, relative to the largest entry of JAX's gradient
    verdicts: list
    width: int
    seconds: float
    article: str


def derived(d):
    shapes = {name: ",".join(shape) or "1" for name, shape in d.shapes.items()}
    return symreg.derive(d.text, loss=d.loss, params=d.parameters, shape=shapes)


def trial(seed):
    d, chance = draft(seed), np.random.default_rng(seed)
    start = time.process_time()
    derivation = derived(d)
    page = derivation.render("text")
    seconds = time.process_time() - start
    values = {
        name: chance.normal(0, 0.6, [ROWS] * (name in "xy") + [SIZES[s] for s in shape])
        for name, shape in d.shapes.items()
    }
    if d.loss and d.loss.startswith("cross_entropy"):
        values["y"] = np.eye(SIZES["k"])[chance.integers(SIZES["k"], size=ROWS)]
    with jax.enable_x64():
        theirs = by_jax(d, values)
        ours = {
            name.text: value_of(derivation.context.unfolded(step.statement.right), values)
            for name, step in derivation.minimum.gradient.items()
        }
    theirs = {name: np.ravel(np.asarray(value)) for name, value in theirs.items()}
    gaps = np.concatenate([np.ravel(ours[name]) - theirs[name] for name in theirs])
    error = np.abs(gaps).max() / max(1e-3, *(np.abs(value).max() for value in theirs.values()))
    width = max(map(cell_len, page.splitlines()))
    model = f"{d.text} --loss {d.loss}" if d.loss else d.text
    return Trial(model, error, verdicts(derivation.steps), width, seconds, derivation.render("tex"))


def faults(found):
    checks = {
        f"differs from JAX by {found.error:.1e}": found.error < TOLERANCE,
        f"{found.width} cells wide": found.width <= PAGE,
        f"{found.seconds:.1f} s": found.seconds <= SECONDS,
    }
    return [fault for fault, passed in checks.items() if not passed]


def main(count=100, first=0):
    every, failed, slowest, articles = [], set(), 0.0, {}
    for seed in range(first, first + count):
        try:
            found = trial(seed)
        except Exception as error:
            failed.add(seed)
            print(f"{seed}: {draft(seed).text}: {error!r:.150}", flush=True)
            continue
        every += found.verdicts
        failed |= {seed} if faults(found) else set()
        articles[seed] = found.article
        slowest = max(slowest, found.seconds)
        tested = found.verdicts.count("tested")
        if notes := faults(found) + [f"{tested} steps only tested"] * bool(tested):
            print(f"{seed}: {found.model}: {', '.join(notes)}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for seed, fault in faults_in(Path(folder), articles):
            failed.add(seed)
            print(f"{seed}: {fault}")
    share = every.count("proved") / len(every)
    print(f"{count - len(failed)} of {count} models pass.")
    print(f"{share:.2%} of {len(every):,} steps are proved.")
    print(f"The slowest takes {slowest:.1f} s.")
    return bool(failed) or share < SHARE_PROVED


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
