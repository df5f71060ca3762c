"""The value, gradient and Hessian of a problem from each target, at a list of points."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from symreg.kernels import bind_block
from symreg.kernels.export import export_source

WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
FLAGS = {"gcc": ["-std=c99", *WARNINGS], "g++": ["-std=c++17", *WARNINGS]}


def module_of(source):
    module = ModuleType("exported")
    exec(source, vars(module))
    return module


def output_of(tool, source, suffix):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        path, program = Path(folder, "main" + suffix), Path(folder, "main")
        path.write_text(source, encoding="utf-8")
        if tool in FLAGS:
            built = subprocess.run(
                [tool, *FLAGS[tool], path, "-o", program, "-lm"], capture_output=True
            )
            assert built.returncode == 0, built.stderr.decode()
        done = subprocess.run([program] if tool in FLAGS else [tool, path], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def numbers_in(text):
    return np.array([float(word) for word in text.split()])


def in_library(compiled):
    def run(problem, points):
        return [
            bind_block(problem, block, compiled=compiled).derivatives(theta, 2)
            for theta, block in points
        ]

    return run


def table_of(problem, block):
    return {c.source: list(map(float, v)) for c, v in zip(problem.columns, block, strict=True)}


def in_python(to):
    def run(problem, points):
        pytest.importorskip(to)
        module = module_of(export_source(problem, to))
        functions = (module.loss, module.gradient, module.hessian)
        return [
            [np.asarray(f(theta, **table_of(problem, block))) for f in functions]
            for theta, block in points
        ]

    return run


def split(problem, text):
    size = len(problem.theta)
    rows = numbers_in(text).reshape(-1, 1 + size + size**2)
    return [(row[0], row[1 : size + 1], row[size + 1 :].reshape(size, size)) for row in rows]


def in_c(problem, points):
    def array(values):
        return f"(const double[]){{{', '.join(repr(float(v)) for v in values)}}}"

    p = len(problem.theta)
    lines = ["#include <stdio.h>", "int main(void) {", f"double g[{p}], h[{p}][{p}];"]
    for theta, block in points:
        args = ", ".join([array(theta), *[str(len(c)) for c in block[:1]], *map(array, block)])
        lines += [
            f'printf("%.17g ", loss({args})); gradient({args}, g); hessian({args}, h);',
            f'for (int j = 0; j < {p}; j++) printf("%.17g ", g[j]);',
            f'for (int j = 0; j < {p * p}; j++) printf("%.17g ", h[j / {p}][j % {p}]);',
        ]
    source = export_source(problem, "c") + "\n".join([*lines, "}\n"])
    return split(problem, output_of("gcc", source, ".c"))


def in_js(problem, points):
    calls = json.dumps([[list(map(float, t)), table_of(problem, block)] for t, block in points])
    driver = f"""for (const args of {calls})
        console.log([loss, gradient, hessian].map((f) => f(...args)).flat(2).join(" "));"""
    return split(problem, output_of("node", export_source(problem, "js") + driver, ".mjs"))


LIBRARY = {"interpreted": in_library(False), "compiled": in_library(True)}
ALL = LIBRARY | {"numpy": in_python("numpy"), "c": in_c, "js": in_js}
AUTODIFF = {to: in_python(to) for to in ("jax", "torch")}
