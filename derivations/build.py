"""Regenerate the gallery: python derivations/build.py"""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import symreg

GALLERY = Path(__file__).resolve().parent
LINE = "y = m*x + b"
LOGISTIC = "y = 1/(1 + exp(-(w*x + b)))"
FEATURES = "y = b0 + b1*x1 + b2*x2 + b3*x3"
RIDGE = "sse + lambda*(b1^2 + b2^2 + b3^2)"


@dataclass(frozen=True)
class Entry:
    name: str
    model: str
    data: str | None = None  # a file of docs/data
    options: dict[str, Any] = field(default_factory=dict)  # what `export` takes as well
    style: dict[str, Any] = field(default_factory=dict)  # what only `derive` takes

    @property
    def command(self) -> str:
        flags = [(f"--{key}", value) for key, value in (self.options | self.style).items()]
        data = [f"docs/data/{self.data}"] if self.data else []
        return shlex.join(["symreg", "derive", self.model, *data, *sum(flags, ())])


def entry(name: str, model: str, data: str | None = None, **options: str) -> Entry:
    style = {key: options.pop(key) for key in ("topic", "notation", "detail") if key in options}
    return Entry(name, model, data, options, style)


CHAPTERS = {
    "Least squares": [
        entry("line", LINE),
        entry("line_on_data", "score = m*cups + b", "coffee.csv"),
        entry("two_features", "y = b0 + b1*x1 + b2*x2"),
        entry("several_features", FEATURES),
        entry("weighted", LINE, loss="sum(w*residual^2)", inputs="x,w"),
        entry("ridge", LINE, loss="sse + lambda*m^2"),
        entry("categories", "price ~ area + district", "homes.csv"),
    ],
    "Nonlinear models": [
        entry("decay", "y = A*exp(-k*t) + c"),
        entry("michaelis_menten", "v = V*s/(K + s)", inputs="s"),
        entry("hill", "y = V*x^n/(K^n + x^n)"),
        entry("sinusoid", "y = A*sin(omega*t + phi) + c"),
        entry("gaussian_peak", "y = A*exp(-(x - mu)^2/(2*sigma^2))"),
        entry("neuron", "y = tanh(w*x + b)", detail="full"),
        entry("objective", "(x - 3)^2 + 4", topic="descent"),
    ],
    "Other losses": [
        entry("mae", LINE, loss="mae"),
        entry("huber", LINE, loss="huber(delta)"),
        entry("logistic", LOGISTIC, loss="bce"),
        entry("poisson", "y = exp(a + b*x)", loss="poisson"),
        entry("lasso", LINE, loss="mse + lambda*abs(m)"),
    ],
    "Topics": [
        entry("expand", LINE, topic="expand"),
        entry("matrix", LINE, topic="matrix"),
        entry("matrix_ridge", FEATURES, loss=RIDGE, topic="matrix"),
        entry("matrix_logistic", LOGISTIC, loss="bce", topic="matrix"),
        entry("descent", "score = m*cups + b", "coffee.csv", topic="descent"),
        entry("likelihood", LINE, topic="likelihood"),
        entry("likelihood_bernoulli", LOGISTIC, loss="bce", topic="likelihood"),
        entry("likelihood_poisson", "y = exp(a + b*x)", loss="poisson", topic="likelihood"),
        entry("likelihood_laplace", LINE, loss="mae", topic="likelihood"),
        entry("correlation", LINE, topic="correlation"),
        entry("uncertainty", LINE, topic="uncertainty"),
        entry("uncertainty_features", FEATURES, topic="uncertainty"),
    ],
    "Notations": [
        entry("notation_ml", "h(x) = ax + b", loss="mse/2", notation="ml"),
        entry("notation_cost", "H(x) = Wx + b", loss="mse", notation="cost"),
        entry("notation_stats", "y = β₀ + β₁x + ε", notation="stats"),
    ],
}


ENTRIES = [entry for chapter in CHAPTERS.values() for entry in chapter]


def module(entry: Entry) -> str:
    """Pages on the same problem share the first one's module."""
    return next(e.name for e in ENTRIES if replace(e, name=entry.name, style=entry.style) == entry)


def pages(entry: Entry) -> Iterator[tuple[str, str]]:
    data = entry.data and GALLERY.parent / "docs" / "data" / entry.data
    derivation = symreg.derive(entry.model, data, **entry.options, **entry.style)
    # The digits of agreement depend on the machine's rounding.
    derivation = replace(derivation, evidence=())
    yield f"{entry.name}.md", derivation.render("md")
    yield f"{entry.name}.tex", derivation.render("tex")
    if module(entry) != entry.name:
        return
    ones = {constant.text: 1 for constant in derivation.context.problem.constants}
    yield (
        f"{entry.name}.py",
        symreg.export(entry.model, data, to="numpy", set=ones, **entry.options),
    )


def index() -> str:
    lines = [
        "# Gallery",
        "",
        "Each derivation is here as Markdown and as LaTeX, with the NumPy module that",
        "`symreg export` writes for the same model; there a constant such as λ is set to 1.",
        "With data, the commands also print a table of how well the methods agree.",
        "`python derivations/build.py` regenerates every file.",
    ]
    for title, entries in CHAPTERS.items():
        lines += ["", f"## {title}", "", "| Derivation | Also as | Command |", "|---|---|---|"]
        for entry in entries:
            page = f"[{entry.name.replace('_', ' ')}]({entry.name}.md)"
            others = f"[LaTeX]({entry.name}.tex), [NumPy]({module(entry)}.py)"
            lines.append(f"| {page} | {others} | `{entry.command}` |")
    return "\n".join(lines) + "\n"


def gallery() -> dict[str, str]:
    """The text of every file, by name."""
    return {"README.md": index()} | {name: text for e in ENTRIES for name, text in pages(e)}


if __name__ == "__main__":
    for name, text in gallery().items():
        (GALLERY / name).write_text(text, encoding="utf-8", newline="\n")
