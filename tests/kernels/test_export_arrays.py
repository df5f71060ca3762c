"""Every target against the library, on models with arrays and on long formulas."""

import json
import re
import subprocess
import sys
from functools import cache

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import symreg
from tests.kernels.array_models import CASES, CLASSES, N, X
from tests.kernels.targets import module_of, numbers_in, output_of

RNG = np.random.default_rng(17)
WIDE = {f"x{k}": RNG.uniform(1, 2, 60) for k in range(1, 21)}
WIDE |= {"g": np.array([f"g{k % 20:02}" for k in range(60)]), "h": np.array([*"abc" * 20])}
WIDE |= {"y": np.arange(60) // 3 % 2}
ANSWERS = np.array(["no", "yes"])[CLASSES % 2]
MODELS = {name: (case.model, case.data, case.options) for name, case in CASES.items()} | {
    "named classes": (
        "y = softmax(W @ x)",
        {"x": X, "y": np.array([*"uvw"])[CLASSES]},
        {"loss": "cross_entropy"},
    ),
    "groups": (
        "y = sigmoid(w @ x + b[h])",
        {"x": X, "h": WIDE["h"][:N], "y": ANSWERS},
        {"loss": "bce"},
    ),
    "multinomial": ("h ~ g + x1 + y", WIDE, {"family": "multinomial"}),
    "levels": ("y ~ g*x1 + h", WIDE, {}),
    "terms": ("y ~ . - g + log(x1):h", WIDE, {"loss": "bce"}),
}
PARTS = {
    "predict": "predict",
    "loss": "value",
    "gradient": "grad",
    "hessian": "hessian",
    "residuals": "residuals",
    "jacobian": "jacobian",
}
SAMPLE = ("ridge", "relu", "covariance", "groups", "multinomial", "levels")


@cache
def library(name):
    """A point, and what each function gives there."""
    model, data, options = MODELS[name]
    bound = symreg.bind(model, data, **options)
    if name in CASES:
        theta = CASES[name].flat(bound.parameters)
    else:
        theta = (
            RNG.normal(
                size=bound.layout.size if hasattr(bound, "layout") else len(bound.parameters)
            )
            / 4
        )
    wanted = {}
    for part, member in PARTS.items():
        try:
            wanted[part] = np.asarray(getattr(bound, member)(theta))
        except symreg.ModelError:
            continue
    return theta, wanted


def source_of(name, to):
    model, data, options = MODELS[name]
    return symreg.export(model, data, to=to, **options)


def assert_agrees(name, found):
    wanted = library(name)[1]
    both = [*wanted.values(), wanted["loss"], wanted["gradient"]]
    assert_allclose(found, np.concatenate(both, axis=None), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "to"),
    [(name, "numpy") for name in MODELS]
    + [(name, "torch") for name in SAMPLE]
    + [(name, "jax") for name in ("covariance", "groups")],
)
def test_python_agrees_with_the_library(name, to):
    pytest.importorskip(to)
    module, (theta, wanted), data = module_of(source_of(name, to)), library(name), MODELS[name][1]

    def everything(theta):
        found = [getattr(module, part)(theta, **data) for part in wanted]
        return [*found, *module.value_and_grad(theta, **data)]

    found = (jax.jit(everything) if to == "jax" else everything)(theta)
    assert [np.shape(array) for array in found[:-2]] == [array.shape for array in wanted.values()]
    assert_agrees(name, np.concatenate(list(map(np.asarray, found)), axis=None))


def test_the_python_modules_pass_ruff(tmp_path):
    for name in ("relu", "covariance", "levels"):
        for to in ("numpy", "jax", "torch"):
            (tmp_path / f"{name}_{to}.py").write_text(source_of(name, to))
    rules = ["--isolated", "--select", "E,F,W,I,B,UP,SIM,C4", "--line-length", "100"]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *rules, tmp_path], capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode()


@pytest.mark.parametrize("name", SAMPLE)
def test_javascript_agrees_with_the_library(name):
    theta, wanted = library(name)
    data = json.dumps({key: values.tolist() for key, values in MODELS[name][1].items()})
    parts = ", ".join([*wanted, "value_and_grad"])
    driver = f'console.log([{parts}].map((f) => f({theta.tolist()}, {data})).flat(3).join(" "));'
    assert_agrees(name, numbers_in(output_of("node", source_of(name, "js") + driver, ".mjs")))


@pytest.mark.parametrize(
    ("name", "tool"),
    [*((name, "gcc") for name in SAMPLE), ("covariance", "g++")],
)
def test_c_agrees_with_the_library(name, tool):
    (theta, wanted), data, source = library(name), MODELS[name][1], source_of(name, "c")
    lines = ["#include <stdio.h>", "int main(void) {"]
    for key, values in (data | {"theta": theta}).items():
        kind = "char *const" if values.dtype.kind == "U" else "double"
        lines.append(f"const {kind} {key}[] = {{{json.dumps(values.ravel().tolist())[1:-1]}}};")
        lines.append(f"(void){key};")
    lines.append(f"const size_t n = {len(data.get('y', ()))}; (void)n;")
    for part, result in (wanted | {"value_and_grad": wanted["gradient"]}).items():
        kind, declared = re.search(rf"^(double|void) {part}\(([^)]*)\)", source, re.M).groups()
        names = (argument.split()[-1].partition("[")[0] for argument in declared.split(","))
        call = f"{part}({', '.join(names)})"
        is_table = "out[][" in declared or re.search(r"out\[\d+\]\[", declared)
        shape = "".join(f"[{n}]" for n in (result.shape if is_table else [result.size]))
        shown = f'printf("%.17g ", {call});' if kind == "double" else f"{call};"
        entry = f"out[j / {result.shape[-1]}][j % {result.shape[-1]}]" if is_table else "out[j]"
        every = f'for (int j = 0; j < {result.size}; j++) printf("%.17g ", {entry});'
        lines.append(shown if part == "loss" else f"{{ double out{shape}; {shown} {every} }}")
    assert_agrees(name, numbers_in(output_of(tool, source + "\n".join([*lines, "}\n"]), ".c")))


def test_with_no_data_the_sizes_come_from_the_arguments():
    case = CASES["relu"]
    wanted = symreg.bind(case.model, case.data, loss="cross_entropy").grad(case.theta)
    sources = {
        to: symreg.export(case.model, loss="cross_entropy", to=to) for to in ("numpy", "js", "c")
    }
    module = module_of(sources["numpy"])
    given = [{key: v.tolist() for key, v in table.items()} for table in (case.theta, case.data)]
    driver = f"console.log(JSON.stringify(gradient(...{json.dumps(given)})));"
    for found in (
        module.gradient(case.theta, **case.data),
        json.loads(output_of("node", sources["js"] + driver, ".mjs")),
    ):
        for key, slope in wanted.items():
            assert_allclose(found[key], slope, atol=1e-14)
    flat = case.flat(module.PARAMETERS)
    assert_allclose(module.loss(flat, **case.data, sizes={"m": 5, "k": 3}), case.loss(**case.theta))
    with pytest.raises(ValueError, match="give theta by name"):
        module.loss(flat, **case.data)
    with pytest.raises(ValueError, match="'W2' must have shape"):
        module.loss(case.theta | {"W2": case.theta["W2"].T}, **case.data)
    assert np.isnan(module.loss(case.theta, x=X, y=np.full(N, 3)))
    arrays = [f"(const double[]){{{str(a.ravel().tolist())[1:-1]}}}" for a in (flat, X, CLASSES)]
    call = "loss({}, 11, 5, 4, 3, {}, {})".format(*arrays)
    driver = f'#include <stdio.h>\nint main(void) {{ printf("%.17g", {call}); }}\n'
    assert_allclose(float(output_of("gcc", sources["c"] + driver, ".c")), case.loss(**case.theta))


@pytest.mark.parametrize("to", ["numpy", "c", "js"])
def test_more_levels_add_nothing_but_their_names(to):
    def code(levels):
        data = {"g": [f"g{k % levels}" for k in range(200)], "y": np.arange(200.0)}
        lines = symreg.export("y ~ g", data, to=to).splitlines()
        return [re.sub(r"\d+", "#", line) for line in lines if not re.search(r"\bg\d", line)]

    assert len(code(100)) == len(code(20))


def test_the_gradient_of_a_layer_is_matrix_code():
    source = symreg.export("y = softmax(W @ x + b)", loss="cross_entropy")
    assert "z = x @ W.T + b\n" in source
    assert re.search(r"grad_W = -?\w+\.T @ x / n\n", source)


def test_gathered_columns_are_passed_whole_or_by_their_names():
    table = {"a": [1, 0], "c": [5, 5], "y": [0, 0]}
    model = symreg.Model("y = w @ x + b", columns={"x": "a,c"})
    module = module_of(symreg.export(model, table))
    assert module.predict([1, 2, 3], **table).tolist() == [14, 13]
    assert module.predict([1, 2, 3], [[1, 5]]).tolist() == [14]
    driver = f"console.log(...predict([1, 2, 3], {table}), ...predict([1, 2, 3], {{x: [[1, 5]]}}));"
    assert output_of("node", symreg.export(model, table, to="js") + driver, ".mjs") == "14 13 14\n"


def test_the_constant_arrays_of_an_objective_are_arguments():
    module = module_of(symreg.export("norm(A @ x - b)^2", params="x"))
    assert module.gradient([1, 1], A=[[1, 2], [0, 1], [1, 0]], b=[0, 0, 0]).tolist() == [8, 14]
