"""Write the browser version, a static site that runs symreg under Pyodide.

python web/build.py [FOLDER]     It needs npm and Node.js. The folder is web/dist by default.
"""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYODIDE = "314.0.8"
RUNTIME = (
    *("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm"),
    *("python_stdlib.zip", "pyodide-lock.json"),
)
PURE = ("sympy", "mpmath", "lark", "rich", "webencodings")  # at the locked versions
UNUSED = ("tests", "benchmarks", "__pycache__", "*.pyi", "bin")


def build(target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        runtime = _pyodide(Path(scratch))
        libraries = {name: Path(scratch, name) for name in ("algebra", "numpy")}
        _install(libraries["algebra"], *map(_locked, PURE))
        shutil.copytree(HERE.parent / "symreg", libraries["algebra"] / "symreg")
        shutil.copy(HERE / "bridge.py", libraries["algebra"])
        _install(libraries["numpy"], *_numpy_for(runtime))
        shutil.copytree(HERE / "site", target, dirs_exist_ok=True)
        (target / "pyodide").mkdir(exist_ok=True)
        for name in RUNTIME:
            shutil.copy(runtime / name, target / "pyodide")
        for name, folder in libraries.items():
            _prune(folder)
            _run("node", HERE / "compile.mjs", runtime, folder, target.resolve() / f"{name}.zip")


def _run(*command: str | Path) -> None:
    subprocess.run([shutil.which(str(command[0])) or command[0], *command[1:]], check=True)


def _pyodide(scratch: Path) -> Path:
    _run("npm", "pack", "--silent", f"pyodide@{PYODIDE}", "--pack-destination", scratch)
    with tarfile.open(scratch / f"pyodide-{PYODIDE}.tgz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / "package"


def _locked(package: str) -> str:
    lock = (HERE.parent / "requirements.lock").read_text("utf-8")
    return re.findall(rf"^{package}==\S+", lock, re.MULTILINE)[0]


def _numpy_for(runtime: Path) -> list[str]:
    """pip's options for NumPy's own wheel for this Pyodide."""
    info = json.loads((runtime / "pyodide-lock.json").read_text("utf-8"))["info"]
    platform = f"pyemscripten_{info['abi_version']}_wasm32"
    python = ["--python-version", info["python"], "--ignore-requires-python"]
    return ["--platform", platform, *python, "numpy>=2,<3"]


def _install(folder: Path, *wanted: str) -> None:
    options = ("--quiet", "--no-deps", "--no-compile", "--only-binary=:all:", "--target", folder)
    _run(sys.executable, "-m", "pip", "install", *options, *wanted)


def _prune(folder: Path) -> None:
    for path in [path for pattern in UNUSED for path in folder.rglob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else HERE / "dist")
