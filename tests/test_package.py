import os
import subprocess
import sys

import pytest

HEAVY = {"sympy", "numpy", "scipy", "numba", "matplotlib", "pyarrow", "pandas", "rich"}


def imported(*args):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from symreg.cli import main; main()",
        *args,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("args", "allowed"), [(["--help"], set()), (["derive", "y = m*x + b"], {"sympy", "rich"})]
)
def test_a_command_imports_only_what_it_uses(args, allowed):
    assert imported(*args) == allowed


def test_the_demo_derives_verifies_and_draws(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run("demo")
    assert done.status == 0
    assert done.out.count(f"{259 / 42:.6g}") >= 4  # Sxy/Sxx, by each method
    assert os.listdir() == ["symreg-demo.png"]


def test_bad_input_is_one_line_and_status_2(run):
    done = run("derive", "y = m*x +")
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("error: ")
    assert done.err.count("\n") == 1
