"""Fits with no start values: NIST's problems, and generated ones in arbitrary units."""

import json
import os
import re
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sympy as sp

import symreg
from benchmarks.timing import Result

# A model, the range of x, and each parameter as "name lowest highest unit". The ranges hold
# before x is multiplied by X and y by Y.
Family = tuple[str, tuple[float, float], str]
FAMILIES: tuple[Family, ...] = (
    ("a*x/(k + x)", (0.05, 10), "a 1 5 Y, k .3 4 X"),
    ("a*x**h/(k**h + x**h)", (0.05, 10), "a 1 5 Y, k 1 5 X, h .8 4 1"),
    ("d + (a - d)/(1 + (x/c)**h)", (0.05, 10), "d 3 5 Y, a 0 1 Y, c 1 4 X, h 1 4 1"),
    ("a*exp(-b*exp(-c*x))", (0, 10), "a 1 5 Y, b 2 12 1, c .4 1.2 1/X"),
    ("a*(1 - exp(-(x/s)**k))", (0.1, 10), "a 1 5 Y, s 2 6 X, k .8 4 1"),
    ("a*sin(w*x + p) + c", (0, 10), "a 1 3 Y, w .6 9 1/X, p -3 3 1, c -3 3 Y"),
    ("a*exp(-k*x)*cos(w*x + p)", (0, 10), "a 1 3 Y, k .1 .5 1/X, w 1 8 1/X, p -3 3 1"),
    (
        "a*sin(2*pi*x/s + p) + b*sin(2*pi*x/u + q)",
        (0, 10),
        "a 1 3 Y, s 2 6 X, p -3 3 1, b .5 2 Y, u .6 1.5 X, q -3 3 1",
    ),
    ("a/(1 + ((x - m)/w)**2) + c", (100, 110), "a 1 5 Y, m 102 108 X, w .2 1.5 X, c -1 1 Y"),
    (
        "a/(1 + ((x - m)/w)**2) + b/(1 + ((x - u)/v)**2) + c + d*x",
        (0, 10),
        "a 1 5 Y, m 2 4.5 X, w .2 .7 X, b 1 5 Y, u 5.5 8 X, v .2 .7 X, c 0 1 Y, d -.1 .1 Y/X",
    ),
    ("a*(exp(-k*x) - exp(-j*x))", (0, 10), "a 1 5 Y, k .15 .5 1/X, j 1.5 4 1/X"),
    ("a*x**b*exp(-x/s)", (0.1, 10), "a 1 3 Y/X**b, b .7 3 1, s .8 2.5 X"),
    ("a*exp(-(log(x) - m)**2/(2*s**2))/x", (0.1, 10), "a 1 5 Y*X, m .3 1.5 +log(X), s .2 .7 1"),
    ("a*tanh((x - m)/w) + c", (1990, 2020), "a -4 -1 Y, m 1998 2012 X, w 1 5 X, c -3 3 Y"),
    ("a*erf(k*(x - m)) + b*x + c", (-5, 5), "a 2 5 Y, k .7 3 1/X, m -2 2 X, b -.3 .3 Y/X, c 0 1 Y"),
    ("a*log(1 + b*x) + c", (0, 10), "a 1 3 Y, b 1 8 1/X, c -2 2 Y"),
    ("a*x/(k + x + x**2/j)", (0.05, 10), "a 2 6 Y, k .3 1.5 X, j 1 5 X"),
    ("a/sqrt((w**2 - x**2)**2 + (g*x)**2)", (0.1, 10), "a 1 5 Y*X**2, w 3 7 X, g .4 2 X"),
    ("a + b*x + c*max(0, x - k)", (0, 10), "a -2 2 Y, b -1 1 Y/X, c 1 3 Y/X, k 3 7 X"),
    ("a*(1 - exp(-b*(x - r)))**2 + c", (0.7, 5), "a 1 5 Y, b .9 1.6 1/X, r 1.1 1.6 X, c -5 0 Y"),
)
# Written once the search was finished, and never used to tune it.
FRESH: tuple[Family, ...] = (
    ("a*(k*x)/((1 - k*x)*(1 + (c - 1)*k*x))", (0.2, 6), "a 1 3 Y, k .08 .14 1/X, c 10 80 1"),
    ("a*(k*x)**m/(1 + (k*x)**m) + b*x", (0.05, 10), "a 2 5 Y, k .4 2 1/X, m 1.5 4 1, b .05 .3 Y/X"),
    ("a/x**5/(exp(b/x) - 1)", (0.3, 6), "a 1 5 Y*X**5, b 3 8 X"),
    ("a*((s/x)**12 - (s/x)**6) + c", (0.97, 2.5), "a 1 5 Y, s .95 1.05 X, c -1 1 Y"),
    ("a*exp(-(x/s)**b) + c", (0.05, 10), "a 1 5 Y, s 1 3 X, b .5 1.8 1, c 0 1 Y"),
    ("a*(1 - exp(-k*(x - u)))**3", (1, 12), "a 1 5 Y, k .25 .8 1/X, u -1 .8 X"),
    ("a/cosh((x - m)/w)**2 + b*x + c", (0, 10), "a 2 5 Y, m 2 8 X, w .3 1 X, b 0 .2 Y/X, c 0 1 Y"),
    ("a*atan(k*(x - m)) + c", (50, 60), "a 1 3 Y, k .7 5 1/X, m 52 58 X, c -3 3 Y"),
    ("a*(q + (x - m)/g)**2/(1 + ((x - m)/g)**2)", (0, 10), "a 1 2 Y, q 1 3 1, m 3 7 X, g .2 1 X"),
    (
        "a/(1 + exp(-k*(x - m))) + b/(1 + exp(-j*(x - u)))",
        (0, 10),
        "a 1 3 Y, k 2 5 1/X, m 2 3.5 X, b 1 3 Y, j 2 5 1/X, u 6.5 8 X",
    ),
    ("a*exp(-(x/s)**2)*cos(w*x) + c", (0, 10), "a 1 3 Y, s 3 7 X, w 2 8 1/X, c -1 1 Y"),
    ("a*(1 + b*cos(v*x))*sin(w*x)", (0, 10), "a 1 3 Y, b .3 .8 1, v .7 1.5 1/X, w 4 9 1/X"),
    ("a*exp(-(x - m)/s - exp(-(x - m)/s))", (0, 10), "a 1 5 Y, m 2 6 X, s .4 1.2 X"),
    ("c + (a - c)*(1 + (k*x)**2)**(-m)", (0, 10), "c 0 1 Y, a 3 6 Y, k .6 2 1/X, m .4 1 1"),
    ("a*sqrt(1 + (x - m)**2/z**2)", (0, 10), "a 1 3 Y, m 3 7 X, z .7 3 X"),
    ("a*abs(x - m)**b + c", (0, 10), "a 1 3 Y/X**b, m 3 7 X, b .6 2 1, c -1 1 Y"),
    (
        "a*exp(-(x - m)**2/w**2)*(1 + erf((x - m)/s))",
        (0, 10),
        "a 1 3 Y, m 3 5 X, w 1.5 2.5 X, s .4 1 X",
    ),
    ("a/((1 + x/s)*sqrt(1 + x/(25*s))) + c", (0.01, 10), "a 1 3 Y, s .2 1.5 X, c 0 1 Y"),
    ("a*x*(x - u)*sqrt(v - x)", (1, 9), "a 1 3 Y/X**2.5, u 0 1 X, v 9.1 10 X"),
    ("a*x**b + c*exp(-k*x)", (0.1, 10), "a .2 .5 Y/X**b, b .8 1.6 1, c 3 6 Y, k .8 2 1/X"),
)


@dataclass(frozen=True)
class Generated:
    model: str
    data: dict[str, np.ndarray]
    truth: dict[str, float]
    loss: float  # at the true parameters


def generated(count: int, seed: int, families: Sequence[Family] = FAMILIES) -> Iterator[Generated]:
    """Problems of 40 to 400 rows with 0.3% to 5% noise, in units from 10⁻⁶ to 10⁶."""
    rng = np.random.default_rng(seed)
    for k in range(count):
        text, (first, last), parameters = families[k % len(families)]
        units = dict(zip("XY", 10 ** rng.uniform(-6, 6, 2), strict=True))
        entries = [entry.split() for entry in parameters.split(", ")]
        plain = {name: rng.uniform(float(low), float(high)) for name, low, high, _ in entries}
        truth = {
            name: _value(f"{name}{'' if unit[0] == '+' else '*'}{unit}", plain | units)
            for name, _, _, unit in entries
        }
        size = int(10 ** rng.uniform(1.6, 2.6))
        even = np.linspace(0, 1, size) if rng.random() < 0.5 else rng.random(size)
        x = (first + (last - first) * even) * units["X"]
        clean = _value(text, truth | {"x": x})
        noise = rng.normal(size=size) * clean.std() * 10 ** rng.uniform(-2.5, -1.3)
        yield Generated(f"y = {text}", {"x": x, "y": clean + noise}, truth, float(noise @ noise))


# Line shapes in u = (x - m)/s, with height a. Each # is the term's number.
_GAUSS, _LORENTZ = "exp(-(x - m#)**2/(2*s#**2))", "1/(1 + ((x - m#)/s#)**2)"
SHAPES = {
    "Gaussian": f"a#*{_GAUSS}",
    "Lorentzian": "a#*s#**2/((x - m#)**2 + s#**2)",
    "pseudo-Voigt": f"a#*(f*{_LORENTZ} + (1 - f)*{_GAUSS})",
    "sech²": "a#/cosh((x - m#)/s#)**2",
    "Gaussian of one width": f"a#*{_GAUSS}".replace("s#", "s"),
}
BASELINES = ("", " + c", " + c + b*x", " + c*exp(-x/d)")


def spectra(count: int, seed: int, sizes: Sequence[int] = range(2, 21)) -> Iterator[Generated]:
    """Sums of separated peaks, or in one case of five of dips, in units from 10⁻³ to 10³.

    Heights span a factor of 5 and widths one of 3. Neighbours stand 2.5 to 6 times the sum of their
    widths apart. There are 30 to 80 rows to a peak, and the noise is 1% to 10% of the least height.
    """
    rng = np.random.default_rng(seed)
    for k in range(count):
        size, shape = sizes[k % len(sizes)], [*SHAPES.values()][k % len(SHAPES)]
        across, up = 10 ** rng.uniform(-3, 3, 2)
        widths = across * (rng.uniform(1, 3, size) if "s#" in shape else np.full(size, 2.0))
        gaps = rng.uniform(2.5, 6, size + 1) * (np.r_[0, widths] + np.r_[widths, 0])
        *centres, span = np.cumsum(gaps)
        heights = up * rng.uniform(1, 5, size) * (-1 if rng.random() < 0.2 else 1)
        baseline = BASELINES[rng.integers(len(BASELINES))]
        origin = 0 if "d" in baseline else span * rng.uniform(0, 3)
        values = {"f": rng.uniform(0.2, 0.8), "s": widths[0], "c": up * rng.uniform(1, 4)}
        values |= {"b": up * rng.uniform(-2, 2) / span, "d": span * rng.uniform(0.2, 0.6)}
        for j in range(size):
            values |= {f"a{j}": heights[j], f"m{j}": origin + centres[j], f"s{j}": widths[j]}
        text = " + ".join(shape.replace("#", str(j)) for j in range(size)) + baseline
        truth = {name: values[name] for name in re.findall(r"\b[abcdfms]\d*\b", text)}
        x = origin + np.linspace(0, span, size * rng.integers(30, 81))
        noise = rng.normal(size=len(x)) * up * 10 ** rng.uniform(-2, -1)
        with np.errstate(over="ignore"):
            y = _value(text, truth | {"x": x}) + noise
        yield Generated(f"y = {text}", {"x": x, "y": y}, truth, float(noise @ noise))


def _value(text: str, values: dict) -> np.ndarray:
    names = {name: sp.Symbol(name) for name in values}
    return sp.lambdify(list(names.values()), sp.sympify(text, names))(*values.values())


def digits(found: dict[str, float], certified: dict[str, dict[str, str]]) -> float:
    """The digits to which the worst parameter agrees with its certified value."""
    errors = (abs(found[name] / float(entry["value"]) - 1) for name, entry in certified.items())
    return float(-np.log10(max(*errors, 1e-11)))


def reaches(model: str, data: object, loss: float) -> tuple[bool, float]:
    """Whether a fit with no start values converges to a loss no worse, and its seconds."""
    began = time.perf_counter()
    try:
        fit = symreg.fit(model, data)
        reached = fit.converged and fit.loss <= loss * (1 + 1e-8) + 1e-24
    except symreg.SymregError:
        reached = False
    return reached, time.perf_counter() - began


def verdict(problem: Generated) -> tuple[str, float]:
    """How a fit with no start values ends, and its seconds of processor time.

    The problem has a minimum near its true parameters. So a fit that converges above their loss
    has converged falsely, and any error is a false diagnosis.
    """
    began = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=symreg.NotConverged):
            fit = symreg.fit(problem.model, problem.data)
        ending = "reached" if fit.loss <= problem.loss else "falsely converged"
        ending = ending if fit.converged else "not converged"
    except symreg.SymregError:
        ending = "falsely diagnosed"
    return ending, time.process_time() - began


def of_spectra(count: int = 200, seed: int = 2718) -> Result:
    endings, seconds = zip(*map(verdict, spectra(count, seed)), strict=True)
    counts = Counter(endings)
    met = counts["reached"] >= 0.98 * count and set(counts) <= {"reached", "not converged"}
    note = ", ".join(f"{number} {ending}" for ending, number in counts.most_common())
    note += f"; median {np.median(seconds):.1f} s" + ", **missed**" * (not met)
    return Result("Spectra of 2 to 20 peaks: the slowest fit", max(seconds), note=note)


def tally(case: str, runs: list[tuple[bool, float]], needed: float) -> Result:
    reached = sum(reached for reached, _ in runs)
    note = f"{reached} of {len(runs)} reach the minimum" + ", **missed**" * (reached < needed)
    return Result(f"{case}: the slowest fit", max(s for _, s in runs), target=5, note=note)


def nist(folder: Path) -> Iterator[Result]:
    problems = json.loads((folder / "certified.json").read_text())
    problems = {folder / f"{k}.csv": p for k, p in problems.items() if p["kind"] == "nonlinear"}
    runs, found = [], []
    for path, problem in problems.items():
        for start in ("start1", "start2"):
            began = time.perf_counter()
            fit = symreg.fit(problem["model"], path, start=problem[start])
            found.append(digits(fit.params, problem["parameters"]))
            runs.append((found[-1] >= 10, time.perf_counter() - began))
    yield tally(f"NIST from its starts, to {min(found):.1f} digits or more", runs, len(runs))
    runs = [reaches(p["model"], path, float(p["rss"])) for path, p in problems.items()]
    yield tally("NIST with no starts", runs, len(runs))


def run() -> Iterator[Result]:
    if "SYMREG_REFERENCE_DATA" in os.environ:
        yield from nist(Path(os.environ["SYMREG_REFERENCE_DATA"]) / "nist")
    for case, families in (("Generated", FAMILIES), ("Generated, from fresh families", FRESH)):
        runs = [reaches(g.model, g.data, g.loss) for g in generated(200, 1, families)]
        yield tally(case, runs, 0.98 * len(runs))
    yield of_spectra()
